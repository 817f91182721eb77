//! Lends Python functions to `call` steps.

use std::sync::Arc;

use arrow_array::{ArrayRef, RecordBatch};
use pyo3::exceptions::PyException;
use pyo3::prelude::*;
use pyo3::types::PyDict;
use samefit_core::{Cause, Error, ErrorKind, Functions, HostFunction, Result, Signature};

use crate::call::json;
use crate::table::{Column, Table};

pub fn lend(functions: Option<&Bound<PyDict>>) -> PyResult<Functions> {
    let lend = |(name, function): (Bound<PyAny>, Bound<PyAny>)| {
        let function = function.unbind();
        let host: HostFunction =
            Arc::new(move |signature, batch| Python::attach(|py| call(function.bind(py), signature, batch)));
        Ok((name.extract()?, host))
    };
    functions.map_or_else(|| Ok(Functions::default()), |functions| functions.iter().map(lend).collect())
}

fn call(function: &Bound<PyAny>, signature: &Signature, batch: RecordBatch) -> Result<Vec<ArrayRef>> {
    let (py, name) = (function.py(), &signature.function);
    let arguments = (function, json(signature), Table(batch.into()));
    let returned = py
        .import("samefit._functions")
        .and_then(|module| module.call_method1("call", arguments)?.extract::<Vec<Py<Column>>>());
    let columns = returned.map_err(|raised| {
        let mut error = Error::new(ErrorKind::Function, format!("The function `{name}` failed. {raised}"));
        error.cause = Some(Cause(Arc::new(raised)));
        error
    })?;
    columns.iter().map(|column| column.get().whole()).collect()
}

/// Gives an error the exception that caused it. One that isn't an error, such as Ctrl-C, is raised in its place.
pub fn with_cause(py: Python, built: PyErr, error: &Error) -> PyErr {
    match error.cause.as_ref().and_then(|cause| cause.0.downcast_ref::<PyErr>()).map(|cause| cause.clone_ref(py)) {
        Some(cause) if !cause.is_instance_of::<PyException>(py) => cause,
        cause => {
            built.set_cause(py, cause);
            built
        }
    }
}
