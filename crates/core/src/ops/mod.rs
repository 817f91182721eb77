//! The operations that steps and expressions lower to. Each has one kernel, for batches and single rows.

use crate::expr::Function;
use crate::types::Value;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    /// A column of the input, by name.
    Input(String),
    Constant(Value),
    /// A value that waits for something not yet learned.
    Pending,
    Function(Function),
}
