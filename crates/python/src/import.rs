//! Imports another library's pipeline, from the plain data that Python has read of it.

use pyo3::prelude::*;
use samefit_core::read::Read;
use samefit_core::{Error, Result};
use samefit_io::Request;
use samefit_migrate::import::{self, Imported, Stage};

use crate::call::{Limits, Outcome};
use crate::fitted::Fitted;
use crate::table::Data;

fn stage(text: &str) -> Result<Stage> {
    serde_json::from_str(text).map_err(|error| Error::recipe(format!("The pipeline can't be read: {error}.")))
}

fn with_notes(Imported { fitted, notes, .. }: Imported) -> (Fitted, Vec<String>) {
    (fitted.into(), notes)
}

#[pyfunction]
pub fn from_sklearn(
    py: Python,
    pipeline: &str,
    columns: Option<Vec<String>>,
    target: Option<String>,
) -> Outcome<(Fitted, Vec<String>)> {
    Ok(with_notes(py.detach(|| import::from_sklearn(&stage(pipeline)?, columns, target))?))
}

/// `model` is a stage or, if it `is_saved`, a folder.
#[pyfunction]
pub fn from_spark(
    py: Python,
    model: &str,
    is_saved: bool,
    like: Option<Data>,
    vector: Option<&str>,
    limits: &Limits,
) -> Outcome<(Fitted, Vec<String>)> {
    let imported = limits.run(py, |settings| {
        let request = Request { read: &Read::default(), fit: None, settings };
        let like =
            like.as_ref().map(|table| table.open(|location| samefit_io::open(location, &request))).transpose()?;
        let model = if is_saved { import::read_saved(model, settings) } else { stage(model) }?;
        import::from_spark(&model, like.map(|table| table.schema()).as_deref(), vector)
    });
    imported.map(with_notes)
}
