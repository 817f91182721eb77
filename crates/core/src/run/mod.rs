//! Runs a plan's operations on rows.

mod ahead;
mod batches;
mod call;
mod doubts;
mod kept;
mod lanes;
mod load;
mod matrix;
mod number;
mod program;
mod row;
mod schedule;
mod share;
mod store;
mod tally;
mod transform;

pub use batches::{Piece, RowNumbers, Transformed};
pub use kept::{all_bits, positions};
pub use load::{Binding, load};
pub use matrix::{Dense, Element, Order, Sparse};
pub use program::{Input, Machine, Program};
pub use row::{Given, Output, RowProgram, RowTransform};
pub use schedule::Want;
pub use share::{Made, Product, Share, Sourced};
pub use tally::{Count, StepSummary, Summary, Tally, complaint};
pub use transform::{FORMULA_KEY, Purpose, Transform};
