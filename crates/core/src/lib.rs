//! Data preparation for machine learning: recipes, fitting and transforming. Arrow in, Arrow out.
#![allow(dead_code)]

mod column;
mod error;
mod expr;
mod graph;
mod math;
mod ops;
mod parallel;
mod recipe;
mod simd;
mod source;
mod stats;
pub mod time;
mod types;

pub use error::{Error, ErrorKind, Result, did_you_mean};
pub use parallel::{Progress, Settings, map_in_order};
pub use recipe::read;
pub use source::{Condition, Frame, Part, Parts, STRAYS_KEY, Source};
pub use types::{Type, Value};
