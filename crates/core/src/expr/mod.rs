//! Expressions in Spark SQL's spelling and meaning.

use crate::column::Column;
use crate::error::Result;
use crate::graph::{Graph, NodeId};
use crate::time::Zone;
use crate::types::Type;

/// What an expression can see.
pub trait Scope {
    fn graph(&mut self) -> &mut Graph;
    /// The column with this name, or an error that suggests the nearest.
    fn column(&mut self, name: &str) -> Result<NodeId>;
    /// The recipe's `timezone`.
    fn zone(&self) -> Option<&Zone>;
}

/// A place where Spark would raise.
pub struct Failure {
    /// True on the rows that reach this place and fail there.
    pub rows: NodeId,
    /// The value to show as an example.
    pub example: NodeId,
    /// What went wrong, as in "3 values {problem}": "can't be read as integers".
    pub problem: String,
    /// An expression's own way out: "use try_cast".
    pub advice: String,
}

pub struct Compiled {
    /// Missing on every row that has a failure.
    pub value: NodeId,
    pub failures: Vec<Failure>,
    /// True where the value is missing because a function made it so without raising: `ln(0)`, `try_cast`, a NaN.
    pub made_missing: Option<NodeId>,
}

pub fn compile(_text: &str, _scope: &mut dyn Scope) -> Result<Compiled> {
    todo!()
}

/// `cast(column as to)`.
pub fn cast(_column: NodeId, _to: Type, _scope: &mut dyn Scope) -> Result<Compiled> {
    todo!()
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Function {
    And,
    Or,
    Not,
    IsNull,
    Coalesce,
    If,
}

impl Function {
    /// Overwrites `out`, which already has the result's variant, with one value for each row of `args`.
    pub fn apply(&self, _args: &[&Column], _out: &mut Column) {
        todo!()
    }
}

pub fn conditions(_: &Graph, _: NodeId, _: impl Fn(NodeId) -> Option<String>) -> Vec<crate::Condition> {
    Vec::new()
}
