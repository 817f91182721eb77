//! Calls into the core: without the GIL, stopping on Ctrl-C, and raising the package's exceptions.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use pyo3::prelude::*;
use pyo3::types::PyDict;
use samefit_core::{Error, ErrorKind, Settings};

use crate::host;

/// An error on its way to Python.
pub enum Failure {
    Core(Error),
    Python(PyErr),
}

pub type Outcome<T> = Result<T, Failure>;

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Core(error)
    }
}

impl From<PyErr> for Failure {
    fn from(error: PyErr) -> Self {
        Self::Python(error)
    }
}

impl From<Failure> for PyErr {
    fn from(failure: Failure) -> Self {
        let error = match failure {
            Failure::Core(error) => error,
            Failure::Python(error) => return error,
        };
        Python::attach(|py| {
            let record = (error.to_string(), json(&error));
            let built = py.import("samefit._errors").and_then(|errors| errors.call_method1("from_record", record));
            built.map_or_else(|failed| failed, |built| host::with_cause(py, PyErr::from_value(built), &error))
        })
    }
}

pub fn json(value: &impl serde::Serialize) -> String {
    serde_json::to_string(value).expect("plain data")
}

/// A report as text for people, and as JSON.
pub fn report(value: &(impl serde::Serialize + std::fmt::Display)) -> (String, String) {
    (value.to_string(), json(value))
}

#[derive(FromPyObject)]
enum Size {
    Bytes(u64),
    Text(String),
}

/// The threads, memory and functions that a call may use.
#[pyclass(frozen, module = "samefit._native")]
pub struct Limits(pub Settings);

#[pymethods]
impl Limits {
    #[new]
    #[pyo3(signature = (threads=None, memory=None, functions=None))]
    fn new(threads: Option<i64>, memory: Option<Size>, functions: Option<&Bound<PyDict>>) -> Outcome<Self> {
        let bytes = |size| match size {
            Size::Bytes(bytes) => Ok(bytes),
            Size::Text(text) => parse_size::parse_size(&text)
                .map_err(|_| Error::recipe(format!("`memory` is `{text}`. Write a size such as 2GB."))),
        };
        let defaults = Settings::default();
        let count = |threads: i64| {
            let wrong =
                || Error::recipe(format!("`threads` is {threads}. Give 1 or more, or None for one on each core."));
            usize::try_from(threads).ok().filter(|&threads| threads > 0).ok_or_else(wrong)
        };
        let threads = threads.map_or(Ok(defaults.threads), count)?;
        Ok(Self(Settings {
            threads,
            memory: memory.map(bytes).transpose()?,
            functions: host::lend(functions)?,
            ..defaults
        }))
    }
}

impl Limits {
    pub fn run<T: Send>(
        &self,
        py: Python,
        work: impl FnOnce(&Settings) -> samefit_core::Result<T> + Send,
    ) -> Outcome<T> {
        // Taking the GIL can mean waiting for another thread, so signals aren't looked for after every part.
        const INTERVAL: Duration = Duration::from_millis(50);
        let (looked, signal) = (Mutex::new(Instant::now()), Arc::new(Mutex::new(None)));
        let caught = signal.clone();
        let watch = move |_| {
            if let Ok(mut looked) = looked.lock()
                && looked.elapsed() > INTERVAL
            {
                *looked = Instant::now();
                if let (Err(raised), Ok(mut caught)) = (Python::attach(|py| py.check_signals()), caught.lock()) {
                    *caught = Some(raised);
                    return Err(Error::new(ErrorKind::Interrupted, "Interrupted."));
                }
            }
            Ok(())
        };
        let settings = Settings { watch: Some(Arc::new(watch)), ..self.0.clone() };
        let result = py.detach(|| work(&settings));
        match signal.lock().ok().and_then(|mut signal| signal.take()) {
            Some(raised) => Err(raised.into()),
            None => Ok(result?),
        }
    }
}
