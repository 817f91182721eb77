//! Compares two tables or two fitted recipes.

use pyo3::prelude::*;
use samefit_core::{Result, Settings};
use samefit_migrate::diff::{Options, Side};

use crate::call::{Limits, Outcome, report};
use crate::fitted::Fitted;
use crate::table::Data;

#[derive(FromPyObject)]
pub enum Compared {
    Fitted(Py<Fitted>),
    Data(Data),
}

impl Compared {
    fn open(&self, settings: &Settings) -> Result<Side> {
        match self {
            Self::Fitted(fitted) => Ok(Side::Fitted(fitted.get().core.clone())),
            Self::Data(Data::Location(location)) => Side::open(location, settings),
            Self::Data(Data::Table(table)) => Ok(Side::Table(Box::new(table.get().0.clone()))),
        }
    }
}

#[pyfunction]
pub fn diff(
    py: Python,
    sides: [Compared; 2],
    key: Vec<String>,
    tolerance: Option<f64>,
    show: Option<usize>,
    limits: &Limits,
) -> Outcome<(String, String)> {
    let (tolerance, show) = (tolerance.unwrap_or(Options::TOLERANCE), show.unwrap_or(Options::SHOWN));
    let (options, [a, b]) = (Options { key, tolerance, show }, &sides);
    let compare =
        |settings: &_| samefit_migrate::diff::diff(&a.open(settings)?, &b.open(settings)?, &options, settings);
    Ok(report(&limits.run(py, compare)?))
}
