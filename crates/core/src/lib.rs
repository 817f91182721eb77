//! Data preparation for machine learning: recipes, fitting and transforming. Arrow in, Arrow out.

#![allow(clippy::len_without_is_empty, reason = "the toolkit's types have only the methods that are used")]

mod column;
mod error;
mod explain;
mod expr;
mod fit;
mod fitted;
mod forest;
mod graph;
mod history;
mod host;
mod inverse;
mod keys;
mod levels;
mod math;
mod ops;
mod parallel;
mod plan;
mod probe;
mod recipe;
mod run;
mod schema;
mod simd;
mod source;
mod sql;
mod stats;
mod steps;
pub mod time;
#[doc(hidden)]
pub mod toolkit;
mod types;
mod words;

pub use error::{Cause, Error, ErrorKind, Result, did_you_mean};
pub use explain::{Explained, Explanation, Lesson};
pub use expr::{Expression, Query, Selected};
pub use fit::{Fitter, Partial};
pub use fitted::{Alternatives, Fitted};
pub use history::online;
pub use history::{Context, Findings, History, Next, Passes, Rows, Spread, Staged};
pub use host::{Format, Functions, HostFunction, Signature};
pub use inverse::Inverse;
pub use parallel::{Progress, Settings, map_in_order};
pub use plan::{Effect, Role};
pub use recipe::{Files, Recipe, read};
pub use run::{
    Count, Dense, Element, FORMULA_KEY, Given, Order, Output, Piece, Purpose, RowNumbers, RowTransform, Sparse,
    StepSummary, Summary, Transform, Transformed,
};
pub use run::{Made, Product, Share, Sourced, Tally};
pub use schema::recipe_schema;
pub use source::{AMBIGUOUS_KEY, Condition, Frame, Part, Parts, STRAYS_KEY, Source};
pub use words::{amount, grouped, is_unprintable, printable};

pub use sql::{Export, Target};
pub use types::{Type, Value};
