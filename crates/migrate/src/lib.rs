//! Moves in and out of samefit: imports fitted pipelines, and finds where two results differ.

pub mod diff;
pub mod import;
