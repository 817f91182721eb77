//! One dict in, one dict out.

use std::ptr::null_mut;
use std::sync::Mutex;

use prefetch_index::prefetch_index;
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyString};
use samefit_core::{Error, Fitted, Functions, Output, RowTransform};

use crate::call::{Failure, Outcome};
use crate::values::{given, to_python};

/// Services send a few shapes of row, over and over.
const MOST_SHAPES: usize = 16;

/// A row as a dict. Like `dict`, it takes whatever has `keys`, such as a pandas Series, or is a list of pairs.
#[pyfunction]
#[inline]
pub fn as_row<'py>(row: &Bound<'py, PyAny>) -> Outcome<Bound<'py, PyDict>> {
    if let Ok(dict) = row.cast_exact::<PyDict>() {
        return Ok(dict.clone());
    }
    let py = row.py();
    match py.get_type::<PyDict>().call1((row,)) {
        Ok(dict) => Ok(dict.cast_into().map_err(PyErr::from)?),
        Err(error) if error.is_instance_of::<PyTypeError>(py) || error.is_instance_of::<PyValueError>(py) => {
            let found = row.get_type().name()?;
            Err(Error::data(format!("A row maps names to values, as a dict does, and this is of type `{found}`."))
                .into())
        }
        Err(error) => Err(error.into()),
    }
}

/// A transform for the rows that have these keys, in this order.
struct Shape {
    /// Each as it was first given, and as text.
    keys: Vec<(Py<PyAny>, String)>,
    transform: RowTransform,
    names: Vec<Py<PyString>>,
    /// Every output's name, with 0. Copying it is far quicker than building a dict.
    template: Py<PyDict>,
    /// The outputs that are inputs, with their positions in the row.
    passed: Vec<(usize, usize)>,
}

/// The shapes seen lately, the latest last. One is taken out while in use, so no lock is held while Python code runs.
#[derive(Default)]
#[expect(clippy::vec_box, reason = "a shape is moved out and back for every row")]
pub struct Shapes(Mutex<Vec<Box<Shape>>>);

impl Shapes {
    pub fn transform<'py>(
        &self,
        fitted: &Fitted,
        row: &Bound<'py, PyDict>,
        functions: Option<&Bound<PyDict>>,
    ) -> Outcome<Option<Bound<'py, PyDict>>> {
        let mut values = Vec::with_capacity(row.len());
        let known = self.0.lock().ok().and_then(|mut shapes| {
            let found = shapes.iter().rposition(|shape| shape.read(row, &mut values))?;
            Some(shapes.remove(found))
        });
        let mut shape = match known {
            Some(shape) => shape,
            None => {
                let keys;
                (keys, values) = row.iter().unzip();
                Box::new(Shape::new(row.py(), fitted, keys)?)
            }
        };
        let out = match functions {
            None => shape.run(row.py(), &values),
            Some(functions) => {
                shape.transform.lend(crate::host::lend(Some(functions))?);
                let out = shape.run(row.py(), &values);
                shape.transform.lend(Functions::default());
                out
            }
        };
        if let Ok(mut shapes) = self.0.lock() {
            if shapes.len() == MOST_SHAPES {
                shapes.remove(0);
            }
            shapes.push(shape);
        }
        out
    }
}

impl Shape {
    fn new(py: Python, fitted: &Fitted, keys: Vec<Bound<PyAny>>) -> Outcome<Self> {
        let texts = keys.iter().map(|key| key.str()?.extract()).collect::<PyResult<Vec<String>>>()?;
        let transform = fitted.bind_row(&texts.iter().map(String::as_str).collect::<Vec<_>>())?;
        let (template, mut names, mut passed) = (PyDict::new(py), Vec::new(), Vec::new());
        for (at, (name, output)) in transform.outputs().into_iter().enumerate() {
            let name = PyString::intern(py, &name);
            template.set_item(&name, 0)?;
            names.push(name.unbind());
            if let Output::Passed(position) = output {
                passed.push((at, position));
            }
        }
        Ok(Self {
            keys: keys.into_iter().map(Bound::unbind).zip(texts).collect(),
            transform,
            names,
            template: template.unbind(),
            passed,
        })
    }

    /// If the row has just these keys, overwrites `values` with its own.
    #[inline(always)]
    fn read<'py>(&self, row: &Bound<'py, PyDict>, values: &mut Vec<Bound<'py, PyAny>>) -> bool {
        values.clear();
        let (mut position, mut key, mut value) = (0, null_mut(), null_mut());
        row.len() == self.keys.len()
            && self.keys.iter().all(|(ours, name)| {
                // PyO3's iterator counts a reference to each key, which costs a tenth of the row's time.
                // SAFETY: the GIL is held and no Python code runs here, so the dict keeps its size, and keeps alive what
                // it lends.
                let [key, value] = unsafe {
                    ffi::PyDict_Next(row.as_ptr(), &mut position, &mut key, &mut value);
                    [key, value].map(|object| Borrowed::from_ptr(row.py(), object))
                };
                // The value's contents are needed soon, and often lie in the cache line after its header.
                // SAFETY: an empty slice may start at any object.
                prefetch_index(unsafe { std::slice::from_raw_parts(value.as_ptr().cast::<u8>(), 0) }, 56);
                values.push(value.to_owned());
                key.is(ours) || key.cast::<PyString>().is_ok_and(|key| key.to_str().is_ok_and(|text| text == name))
            })
    }

    fn run<'py>(&mut self, py: Python<'py>, values: &[Bound<'py, PyAny>]) -> Outcome<Option<Bound<'py, PyDict>>> {
        let out = self.template.bind(py).copy()?;
        self.passed.iter().try_for_each(|&(at, position)| out.set_item(&self.names[at], &values[position]))?;
        let mut raised = None;
        let stays = self.transform.run(
            #[inline(always)]
            |position| match given(&values[position]) {
                Ok(Some(value)) => Ok(value),
                _ => Err(unusable(&self.keys[position].1, &values[position])),
            },
            #[inline(always)]
            |at, value| {
                if let Err(error) = to_python(py, value).and_then(|value| out.set_item(&self.names[at], &value)) {
                    raised = Some(error);
                }
            },
        )?;
        raised.map_or(Ok(stays.then_some(out)), |error| Err(Failure::Python(error)))
    }
}

#[cold]
fn unusable(name: &str, value: &Bound<PyAny>) -> Error {
    let found = value.get_type();
    Error::data(format!("`{name}` is a {found}. Give a number, text, a boolean, a time or None.")).in_column(name)
}
