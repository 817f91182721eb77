//! Expressions in Spark SQL's spelling and meaning.
//!
//! `parse` makes a flat list, `functions` and `coerce` type it and lower it through a `Builder`, and `kernel` runs it.

mod builder;
mod coerce;
mod dialect;
mod functions;
mod kernel;
mod literal;
mod parse;
mod pushdown;
mod query;
#[cfg(test)]
mod tests;

use builder::Builder;
pub use kernel::{
    Arithmetic, Comparison, Field, Format, Function, HALVES, MONTHS, Math, Pattern, Piece, Reading, Replacement,
    Substituted, Text, Time, WEEKDAYS, spelt,
};
use parse::Item;
pub use pushdown::conditions;
pub use query::{Expression, Query, Selected};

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

pub fn compile(text: &str, scope: &mut dyn Scope) -> Result<Compiled> {
    lower(parse::parse(text)?, scope)
}

fn lower(items: Vec<Item>, scope: &mut dyn Scope) -> Result<Compiled> {
    let (mut builder, mut stack) = (Builder::new(scope), Vec::new());
    for item in items {
        let term = match item {
            Item::Column(name) => builder.column(&name).map_err(|error| functions::unfixed(&name).unwrap_or(error))?,
            Item::Literal(value) => builder.constant(value),
            Item::Interval(size, unit) => builder.integer(size).with_interval(Some(unit)),
            Item::Cast(name, lenient) => {
                builder.function = "cast".into();
                builder.cast_to_name(stack.pop().expect("a cast follows its argument"), &name, lenient)?
            }
            Item::Call(name, count) => {
                let args = stack.split_off(stack.len() - count);
                functions::call(&mut builder, name, &args)?
            }
        };
        stack.push(term);
    }
    builder.finish(stack[0])
}

/// `cast(column as to)`.
pub fn cast(column: NodeId, to: Type, scope: &mut dyn Scope) -> Result<Compiled> {
    let mut builder = Builder::new(scope);
    let column = builder.enter(column);
    let result = builder.cast(column, to, false)?;
    builder.finish(result)
}
