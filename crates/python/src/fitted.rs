use numpy::{PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple};
use samefit_core::{Context, Element, FORMULA_KEY, Order, Purpose, Result, RowNumbers, Staged, Summary, Transform};

use crate::call::{Limits, Outcome, report};
use crate::given::Given;
use crate::recipe::Recipe;
use crate::row::{Shapes, as_row};
use crate::table::{Data, Table};

#[pyclass(frozen, module = "samefit._native")]
pub struct Fitted {
    pub core: samefit_core::Fitted,
    shapes: Shapes,
}

impl From<samefit_core::Fitted> for Fitted {
    fn from(core: samefit_core::Fitted) -> Self {
        Self { core, shapes: Shapes::default() }
    }
}

#[pymethods]
impl Fitted {
    #[staticmethod]
    fn from_json(py: Python, text: &str) -> Outcome<Self> {
        Ok(py.detach(|| samefit_core::Fitted::from_json(text))?.into())
    }

    #[staticmethod]
    fn load(py: Python, location: &str) -> Outcome<Self> {
        Ok(py.detach(|| samefit_io::load_fitted(location))?.into())
    }

    fn to_json(&self, py: Python) -> String {
        py.detach(|| self.core.to_json())
    }

    fn save(&self, py: Python, location: &str) -> Outcome<()> {
        Ok(py.detach(|| samefit_io::write_text(location, &self.core.to_json(), &[]))?)
    }

    fn recipe(&self) -> Recipe {
        Recipe(self.core.recipe().clone())
    }

    fn feature_names(&self) -> Vec<&str> {
        self.core.feature_names().collect()
    }

    fn explain(&self) -> (String, String) {
        report(&self.core.explain())
    }

    fn job(&self, py: Python, data: Data, given: Given, limits: &Limits, in_sample: bool) -> Outcome<Job> {
        let purpose = if in_sample { Purpose::InSample } else { Purpose::New };
        limits.run(py, |settings| {
            let source = data.open(|location| samefit_io::open_for_transform(location, &self.core, settings))?;
            let mut input = Staged::new(source, given.open(self.core.recipe(), Some(&self.core), settings)?);
            Ok(Job::new(self.core.ready_for(&mut input, purpose, settings)?, input, purpose))
        })
    }

    /// The job of undoing the recipe, and what it can't bring back.
    fn inverse_job(&self, py: Python, data: Data, limits: &Limits, predictions: bool) -> Outcome<(Job, Vec<String>)> {
        limits.run(py, |settings| {
            let source = data.open(|location| samefit_io::open_for_inverse(location, &self.core, settings))?;
            let purpose = if predictions { Purpose::Predictions } else { Purpose::Inverse };
            let job = Job::new(self.core.clone(), Staged::new(source, Context::default()), purpose);
            let losses = job.transform(false)?.notes().to_vec();
            Ok((job, losses))
        })
    }

    fn calibrate(&self, actual: PyReadonlyArray1<f64>, predicted: PyReadonlyArray1<f64>) -> Outcome<Self> {
        Ok(self.core.calibrate(&actual.as_array().to_vec(), &predicted.as_array().to_vec())?.into())
    }

    fn smearing(&self) -> Option<f64> {
        self.core.smearing()
    }

    fn transform_one<'py>(
        &self,
        row: &Bound<'py, PyAny>,
        functions: Option<&Bound<PyDict>>,
    ) -> Outcome<Option<Bound<'py, PyDict>>> {
        self.shapes.transform(&self.core, &as_row(row)?, functions)
    }
}

/// A fitted recipe and the rows to transform with it.
#[pyclass(module = "samefit._native")]
pub struct Job {
    fitted: samefit_core::Fitted,
    input: Staged<'static>,
    purpose: Purpose,
    /// Whether to give only the features, and of every row.
    #[pyo3(set)]
    every_row: bool,
}

/// The output, the rejects and the summary.
type Ran = (Table, Table, (String, String));

/// An output column's name, its formula, and the input column that it is if it comes out as it went in.
type Planned = (String, Option<String>, Option<usize>);

/// Of the rows kept, and of those rejected.
type Positions<'py> = [Bound<'py, PyArray1<u64>>; 2];

/// For the calls that return no summary.
fn warn_of_unseen(py: Python, summary: &Summary) -> PyResult<()> {
    summary.often_unseen().try_for_each(|(column, what)| {
        py.import("samefit._errors")?.call_method1("warn_of_unseen", (format!("`{column}` {what}"),)).map(drop)
    })
}

impl Job {
    pub fn new(fitted: samefit_core::Fitted, input: Staged<'static>, purpose: Purpose) -> Self {
        Self { fitted, input, purpose, every_row: false }
    }

    fn transform(&self, keeps_rejects: bool) -> Result<Transform> {
        let transform = self.fitted.bind(self.input.source().schema(), self.purpose)?;
        let transform = if self.every_row { transform.features_of_every_row()? } else { transform };
        Ok(if keeps_rejects { transform.keeping_rejects() } else { transform })
    }

    fn matrix<'py, T: Element + numpy::Element>(
        &self,
        py: Python<'py>,
        limits: &Limits,
        layout: &str,
        target: bool,
    ) -> Outcome<Bound<'py, PyTuple>> {
        let (transform, source) = (self.transform(false)?, self.input.source());
        if layout == "sparse" {
            let m = limits.run(py, |settings| transform.sparse::<T>(source, settings, target))?;
            warn_of_unseen(py, &m.summary)?;
            let arrays =
                (PyArray1::from_vec(py, m.values), PyArray1::from_vec(py, m.columns), PyArray1::from_vec(py, m.starts));
            return Ok((arrays, m.shape, m.target.map(Table)).into_pyobject(py)?);
        }
        let order = if layout == "C" { Order::Rows } else { Order::Columns };
        let m = limits.run(py, |settings| transform.dense::<T>(source, settings, order, target))?;
        warn_of_unseen(py, &m.summary)?;
        Ok((PyArray1::from_vec(py, m.values), m.shape, m.target.map(Table)).into_pyobject(py)?)
    }
}

#[pymethods]
impl Job {
    #[pyo3(signature = (limits, keeps_rejects, text_views=false))]
    fn run(&self, py: Python, limits: &Limits, keeps_rejects: bool, text_views: bool) -> Outcome<Ran> {
        let done = limits.run(py, |settings| {
            let transform = self.transform(keeps_rejects)?;
            if text_views { transform.with_text_views() } else { transform }.collect(self.input.source(), settings)
        })?;
        if !keeps_rejects {
            warn_of_unseen(py, &done.summary)?;
        }
        Ok((Table(done.output), Table(done.rejects), report(&done.summary)))
    }

    /// Whether the output's rows are the input's, or some of them.
    fn keeps_rows(&self) -> Outcome<bool> {
        Ok(self.transform(true)?.keeps_rows())
    }

    /// For a frame that keeps its own columns and index: gives only the columns that steps made, and the rejects'
    /// reasons. Then all the output's columns, and the positions of the rows kept and rejected, if any were removed.
    fn run_in_place<'py>(
        &self,
        py: Python<'py>,
        limits: &Limits,
        keeps_rejects: bool,
    ) -> Outcome<(Ran, Vec<Planned>, Option<Positions<'py>>)> {
        let all = self.transform(keeps_rejects)?;
        let schema = all.schema();
        let fields = schema.fields().iter().enumerate();
        let planned = fields
            .map(|(at, field)| (field.name().clone(), field.metadata().get(FORMULA_KEY).cloned(), all.passed(at)));
        let made = all.only(|at| all.passed(at).is_none()).numbering_rows();
        let done = limits.run(py, |settings| made.collect(self.input.source(), settings))?;
        if !keeps_rejects {
            warn_of_unseen(py, &done.summary)?;
        }
        let reasons = done.rejects.project(&[all.own_columns()])?;
        let RowNumbers { kept, rejected, rows } = done.numbers;
        let numbers = (rows > kept.len() as u64).then(|| [kept, rejected].map(|rows| PyArray1::from_vec(py, rows)));
        Ok(((Table(done.output), Table(reasons), report(&done.summary)), planned.collect(), numbers))
    }

    /// `layout` is "C", "F" or "sparse". Gives the values (for "sparse", CSR's three arrays), the shape and the target.
    fn to_matrix<'py>(
        &self,
        py: Python<'py>,
        limits: &Limits,
        layout: &str,
        narrow: bool,
        target: bool,
    ) -> Outcome<Bound<'py, PyTuple>> {
        if narrow {
            self.matrix::<f32>(py, limits, layout, target)
        } else {
            self.matrix::<f64>(py, limits, layout, target)
        }
    }
}
