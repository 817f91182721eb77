//! How a step declares the way back from its column. One that declares nothing counts as losing it.
//!
//! ```text
//! table.made(..).undone_by([Curve::Exp], "exp({})")
//! table.made(..).blurred("values past the limits come back as the limits")
//! ```

use std::sync::Arc;

use super::Field;
use crate::levels::Levels;
use crate::ops::Op;
use crate::types::Type;

/// What has been done to a column, latest first.
#[derive(Clone, Debug)]
pub enum Trail {
    /// The column came in, or was first made, under this name. Columns made from one share the allocation.
    Start(Arc<str>),
    Step(Arc<Link>),
}

#[derive(Clone, Debug)]
pub struct Link {
    pub step: Option<usize>,
    pub undo: Undo,
    /// What doesn't come back, although the rest does.
    pub loss: Option<&'static str>,
    /// The column's name and type before the step.
    pub column: String,
    pub ty: Type,
    pub before: Trail,
}

#[derive(Clone, Debug)]
pub enum Undo {
    Impossible,
    /// The values are still in the source's terms.
    Needless,
    /// Operations from one float to another, and their formula with `{}` for the argument.
    Floats(Vec<Op>, String),
    /// The values are positions among the levels, or codes that stand for none, such as an unseen level's.
    Codes(Levels, Vec<i32>),
    /// The column is this one of a group of flags. The values are what each flag means, then what all zeros mean.
    Flag(Levels, usize),
}

impl Field {
    fn declare(mut self, change: impl FnOnce(&mut Link)) -> Self {
        if let Trail::Step(link) = &mut self.trail {
            change(Arc::make_mut(link));
        }
        self
    }

    pub fn undone(self, undo: Undo) -> Self {
        self.declare(|link| link.undo = undo)
    }

    /// The step is undone by `ops`, in order. Each takes one float, and gives NaN for one that the step can't have made.
    /// In `formula`, `{}` stands for this column.
    pub fn undone_by(self, ops: impl IntoIterator<Item = impl Into<Op>>, formula: impl Into<String>) -> Self {
        self.undone(Undo::Floats(ops.into_iter().map(Into::into).collect(), formula.into()))
    }

    /// Some values can't be brought back, as `loss` says, but the steps before this one can still be undone.
    pub fn blurred(self, loss: &'static str) -> Self {
        self.declare(|link| {
            link.loss = Some(loss);
            if matches!(link.undo, Undo::Impossible) {
                link.undo = Undo::Needless;
            }
        })
    }
}
