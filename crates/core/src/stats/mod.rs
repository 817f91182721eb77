//! Statistics whose results never depend on how the rows were split.

mod exact;
mod moments;

pub use moments::Moments;
