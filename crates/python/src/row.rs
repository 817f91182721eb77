//! One dict in, one dict out.

use std::sync::Mutex;

use pyo3::exceptions::{PyTypeError, PyValueError};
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
    keys: Vec<Py<PyAny>>,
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
        functions: Functions,
    ) -> Outcome<Option<Bound<'py, PyDict>>> {
        let (mut keys, mut values) = (Vec::with_capacity(row.len()), Vec::with_capacity(row.len()));
        for (key, value) in row {
            keys.push(key);
            values.push(value);
        }
        let known = self.0.lock().ok().and_then(|mut shapes| {
            let found = shapes.iter().rposition(|shape| shape.has_keys(&keys))?;
            Some(shapes.remove(found))
        });
        let mut shape = known.map_or_else(|| Shape::new(row.py(), fitted, keys).map(Box::new), Ok)?;
        shape.transform.lend(functions);
        let out = shape.run(row.py(), &values);
        shape.transform.lend(Functions::default());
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
        let texts = keys.iter().map(|key| key.str()).collect::<PyResult<Vec<_>>>()?;
        let transform = fitted.bind_row(&texts.iter().map(|key| key.to_str()).collect::<PyResult<Vec<_>>>()?)?;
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
            keys: keys.into_iter().map(Bound::unbind).collect(),
            transform,
            names,
            template: template.unbind(),
            passed,
        })
    }

    fn has_keys(&self, keys: &[Bound<PyAny>]) -> bool {
        fn text<'a>(key: &'a Bound<PyAny>) -> Option<&'a str> {
            key.cast::<PyString>().ok()?.to_str().ok()
        }
        let is_same = |(ours, key): (&Py<PyAny>, &Bound<PyAny>)| {
            key.is(ours) || text(key).is_some_and(|name| text(ours.bind(key.py())) == Some(name))
        };
        self.keys.len() == keys.len() && self.keys.iter().zip(keys).all(is_same)
    }

    fn run<'py>(&mut self, py: Python<'py>, values: &[Bound<'py, PyAny>]) -> Outcome<Option<Bound<'py, PyDict>>> {
        let out = self.template.bind(py).copy()?;
        self.passed.iter().try_for_each(|&(at, position)| out.set_item(&self.names[at], &values[position]))?;
        let mut raised = None;
        let get = |position: usize| {
            given(&values[position]).ok().flatten().ok_or_else(|| {
                let (name, found) = (self.keys[position].to_string(), values[position].get_type());
                Error::data(format!("`{name}` is a {found}. Give a number, text, a boolean, a time or None."))
                    .in_column(&name)
            })
        };
        let set = |at: usize, value| {
            if let Err(error) = to_python(py, value).and_then(|value| out.set_item(&self.names[at], value)) {
                raised = Some(error);
            }
        };
        let stays = self.transform.run(get, set)?;
        raised.map_or(Ok(stays.then_some(out)), |error| Err(Failure::Python(error)))
    }
}
