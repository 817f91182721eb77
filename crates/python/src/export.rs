//! A fitted recipe as SQL.

use pyo3::prelude::*;
use samefit_core::Error;

use crate::call::Outcome;
use crate::fitted::Fitted;

/// `options` is JSON.
#[pyfunction]
pub fn export(py: Python, fitted: &Fitted, options: &str) -> Outcome<String> {
    let options: serde_json::Value = serde_json::from_str(options).map_err(|error| Error::recipe(error.to_string()))?;
    let export = serde_json::from_value(options).map_err(|error| Error::recipe(error.to_string()))?;
    Ok(py.detach(|| fitted.core.export(&export))?)
}
