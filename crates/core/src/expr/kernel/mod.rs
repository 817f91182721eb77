//! The functions that expressions lower to, and their kernels. None fails: where Spark raises, it gives null.

mod cast;
mod compare;
mod format;
mod logic;
mod number;
mod pattern;
mod round;
mod text;
mod time;

use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

pub use compare::{Comparison, Members};
pub use format::{Format, HALVES, MONTHS, Piece, WEEKDAYS, spelt};
pub use logic::Nullable;
pub use number::{Arithmetic, Math};
pub use pattern::{Pattern, Piece as Substituted, Replacement};
pub use text::Text;
pub use time::{Field, Reading, Time, spark_time};

use crate::column::{Column, Texts, Truth};
use crate::simd::{map, zip as map2};
use crate::types::Type;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Function {
    And,
    Or,
    Not,
    IsNull,
    Coalesce,
    /// A null condition takes the third argument.
    If,
    /// NaN and blank text become null.
    MissingToNull,
    /// Whether the first argument is null and no other is.
    MadeNull,
    Compare(Comparison),
    In(Members),
    Arithmetic(Arithmetic),
    Math(Math),
    Round {
        places: i32,
        to_even: bool,
    },
    /// Any cast that needs no zone.
    Cast {
        from: Type,
        to: Type,
    },
    Text(Text),
    Matches(Pattern),
    /// A group of the first match, or empty text.
    Extract(Pattern, usize),
    Substitute(Pattern, Replacement),
    Time(Time),
    /// With no format, reads what a cast does.
    ReadTime(Option<Format>, Reading),
    /// Takes a clock reading and its instant.
    WriteTime(Format),
}

impl Function {
    /// Overwrites `out`, which already has the result's variant, with one value for each row of `args`.
    pub fn apply(&self, args: &[&Column], out: &mut Column) {
        out.clear();
        match self {
            Self::And => logic::fold(args, out.booleans_mut(), Truth::min),
            Self::Or => logic::fold(args, out.booleans_mut(), Truth::max),
            Self::Not => logic::not(args[0].booleans(), out.booleans_mut()),
            Self::IsNull => logic::is_null(args[0], out.booleans_mut()),
            Self::Coalesce => logic::coalesce(args, out),
            Self::If => logic::choose(args[0].booleans(), args[1], args[2], out),
            Self::MissingToNull => logic::missing_to_null(args[0], out),
            Self::MadeNull => logic::made_null(args, out.booleans_mut()),
            Self::Compare(comparison) => comparison.apply(args[0], args[1], out.booleans_mut()),
            Self::In(members) => members.apply(args[0], out.booleans_mut()),
            Self::Arithmetic(arithmetic) => arithmetic.apply(args[0], args[1], out),
            Self::Math(math) => math.apply(args[0], out),
            Self::Round { places, to_even } => round::apply(args[0], *places, *to_even, out),
            Self::Cast { from, to } => cast::apply(args[0], *from, *to, out),
            Self::Text(text) => text.apply(args, out),
            Self::Matches(pattern) => pattern.matches(args[0].texts(), out.booleans_mut()),
            Self::Extract(pattern, group) => pattern.extract(args[0].texts(), *group, out.texts_mut()),
            Self::Substitute(pattern, with) => pattern.substitute(args[0].texts(), with, out.texts_mut()),
            Self::Time(time) => time.apply(args, out.integers_mut()),
            Self::ReadTime(format, reading) => reading.apply(format.as_ref(), args[0].texts(), out.integers_mut()),
            Self::WriteTime(format) => format.apply(args[0].integers(), args[1].integers(), out.texts_mut()),
        }
    }

    /// Whether any null argument makes the result null.
    pub(super) fn is_strict(&self) -> bool {
        !matches!(
            self,
            Self::And | Self::Or | Self::IsNull | Self::Coalesce | Self::If | Self::MadeNull | Self::Text(Text::Join)
        )
    }

    /// Whether Spark evaluates the arguments that follow a null one.
    pub(super) fn is_eager(&self) -> bool {
        matches!(self, Self::Text(Text::Join))
    }

    /// Whether Spark evaluates the second argument first.
    pub(super) fn divides(&self) -> bool {
        use Arithmetic::{Divide, Modulo, Quotient, Remainder};
        matches!(self, Self::Arithmetic(Divide | Quotient | Remainder | Modulo))
    }
}

/// Something built once from a `source`, by which it is compared, hashed and shown.
pub struct Baked<S, T>(Arc<(S, T)>);

impl<S, T> Baked<S, T> {
    fn bake(source: S, built: T) -> Self {
        Self(Arc::new((source, built)))
    }

    pub fn source(&self) -> &S {
        &self.0.0
    }

    fn built(&self) -> &T {
        &self.0.1
    }
}

impl<S, T> Clone for Baked<S, T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<S: PartialEq, T> PartialEq for Baked<S, T> {
    fn eq(&self, other: &Self) -> bool {
        self.source() == other.source()
    }
}

impl<S: Eq, T> Eq for Baked<S, T> {}

impl<S: Hash, T> Hash for Baked<S, T> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.source().hash(state);
    }
}

impl<S: fmt::Debug, T> fmt::Debug for Baked<S, T> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.source().fmt(f)
    }
}

/// Expands `$plain` for each kind of column that is a plain vector, with `$view` reading another column of that kind.
macro_rules! with_values {
    ($column:expr, |$values:ident, $view:ident| $plain:block, |$texts:ident| $text:block) => {
        with_values!($column, $values, $view, $plain, $texts, $text, Floats floats, Integers integers, Booleans booleans)
    };
    ($column:expr, $values:ident, $view:ident, $plain:block, $texts:ident, $text:block, $($kind:ident $get:ident),*) => {
        match $column {
            $(Column::$kind($values) => {
                let $view = Column::$get;
                $plain
            })*
            Column::Texts($texts) => $text,
        }
    };
}
use with_values;

/// Appends the text that `write` leaves for each row, or null where it gives `None`.
fn write_texts(rows: usize, out: &mut Texts, mut write: impl FnMut(usize, &mut String) -> Option<()>) {
    let mut text = String::new();
    for row in 0..rows {
        text.clear();
        out.push(write(row, &mut text).map(|()| text.as_str()));
    }
}
