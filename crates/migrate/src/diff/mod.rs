//! Finds where two tables, or two fitted files, differ.

mod cause;
mod cells;
mod evidence;
mod fitted;
mod keyed;
mod report;
mod rows;
mod tables;

use std::fmt;

use samefit_core::{Error, Fitted, Result, Settings, Source};
use serde::Serialize;

pub use self::fitted::FittedDifference;
pub use self::report::TableDifference;

#[derive(Clone, Debug)]
pub struct Options {
    /// The columns that match rows up. With none, rows go by position.
    pub key: Vec<String>,
    /// Two floats agree if they differ by no more than this, times the larger of them if that is above 1.
    pub tolerance: f64,
    /// How many examples of each kind to give.
    pub show: usize,
}

impl Options {
    pub const TOLERANCE: f64 = 1e-9;
    pub const SHOWN: usize = 10;

    fn agree(&self, a: f64, b: f64) -> bool {
        let gap = (a - b).abs();
        a == b || (gap.is_finite() && gap <= self.tolerance * a.abs().max(b.abs()).max(1.0))
    }
}

/// One of the two things that are compared.
pub enum Side {
    Table(Box<dyn Source + Send>),
    Fitted(Fitted),
}

impl Side {
    /// A fitted file is told by how it begins. Anything else is a table.
    pub fn open(location: &str, settings: &Settings) -> Result<Self> {
        if samefit_io::is_fitted(location) {
            return samefit_io::load_fitted(location).map(Self::Fitted);
        }
        samefit_io::open(location, &samefit_io::Request { read: &Default::default(), fit: None, settings })
            .map(Self::Table)
    }
}

#[derive(Debug, Serialize)]
#[serde(tag = "of", rename_all = "snake_case")]
pub enum Difference {
    Tables(Box<TableDifference>),
    FittedFiles(FittedDifference),
}

impl Difference {
    pub fn is_same(&self) -> bool {
        match self {
            Self::Tables(difference) => difference.same,
            Self::FittedFiles(difference) => difference.same,
        }
    }
}

impl fmt::Display for Difference {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Tables(difference) => difference.fmt(f),
            Self::FittedFiles(difference) => difference.fmt(f),
        }
    }
}

pub fn diff(a: &Side, b: &Side, options: &Options, settings: &Settings) -> Result<Difference> {
    if !(0.0..f64::INFINITY).contains(&options.tolerance) {
        return Err(Error::recipe(format!(
            "`tolerance` is {}. Give 0 or a small number, such as 1e-9.",
            options.tolerance
        )));
    }
    match (a, b) {
        (Side::Table(a), Side::Table(b)) => {
            tables::compare([&**a, &**b], options, settings).map(Box::new).map(Difference::Tables)
        }
        (Side::Fitted(_), Side::Fitted(_)) if !options.key.is_empty() => {
            Err(Error::recipe("`key` matches the rows of tables, and these are fitted files."))
        }
        (Side::Fitted(a), Side::Fitted(b)) => Ok(Difference::FittedFiles(fitted::compare([a, b], options))),
        _ => Err(Error::data("One is a fitted file and the other a table. Give two of a kind.")),
    }
}

/// What the reports call the two sides.
const SIDES: [&str; 2] = ["A", "B"];
