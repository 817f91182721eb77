//! Profiles and the other reports, of a table here or on Spark.

use std::sync::{Arc, Mutex};

use arrow_schema::SchemaRef;
use pyo3::prelude::*;
use samefit_core::{Cause, Error, Result, Settings, Source};
use samefit_inspect::{Facets, Form, Local, Partial, Profile, Report, Thresholds};

use crate::call::{Failure, Limits, Outcome};
use crate::fitted::Fitted;
use crate::given::Given;
use crate::recipe::Recipe;
use crate::table::{Data, Table};

/// A report as text, JSON and HTML.
type Rendered = (String, String, String);

fn render(report: &impl Report) -> Rendered {
    [Form::Text, Form::Json, Form::Html].map(|form| report.render(form)).into()
}

/// One of `samefit.spark._inspect`'s tables.
#[derive(FromPyObject)]
pub struct OnSpark {
    like: Py<Table>,
    notes: Vec<String>,
    scan: Py<PyAny>,
    fit: Py<PyAny>,
}

struct Remote<'a> {
    table: &'a OnSpark,
    settings: &'a Settings,
}

/// Carries an exception through the core, to be raised again as it was.
fn carried(raised: PyErr) -> Error {
    let mut error = Error::data(raised.to_string());
    error.cause = Some(Cause(Arc::new(raised)));
    error
}

impl samefit_inspect::Table for Remote<'_> {
    fn schema(&self) -> SchemaRef {
        self.table.like.get().0.schema()
    }

    fn notes(&self) -> Vec<String> {
        self.table.notes.clone()
    }

    fn scan(&self, scan: &samefit_inspect::Scan) -> Result<Partial> {
        let schema = self.schema();
        let columns = scan.columns(&schema.fields().iter().map(|field| field.name().as_str()).collect::<Vec<_>>());
        let work = |py: Python| {
            let total = Py::new(py, Scanned::from(scan.start()))?;
            self.table.scan.call1(py, (&total, scan.to_bytes(), columns))?;
            Ok(total.get().take())
        };
        Python::attach(work).map_err(carried)
    }

    fn fit(&self, recipe: &samefit_core::Recipe) -> Result<samefit_core::Fitted> {
        let work = |py: Python| {
            let fitted = self.table.fit.call1(py, (Recipe(recipe.clone()),))?;
            Ok(fitted.bind(py).cast::<Fitted>()?.get().core.clone())
        };
        Python::attach(work).map_err(carried)
    }

    fn settings(&self) -> &Settings {
        self.settings
    }
}

#[derive(FromPyObject)]
pub enum Anywhere {
    Here(Data),
    OnSpark(OnSpark),
}

/// Like [`Limits::run`], raising what Spark raised as it was.
fn run<R: Report>(py: Python, limits: &Limits, work: impl FnOnce(&Settings) -> Result<R> + Send) -> Outcome<Rendered> {
    limits.run(py, |settings| work(settings).map(|report| render(&report))).map_err(|failure| match &failure {
        Failure::Core(error) if error.kind == samefit_core::ErrorKind::Data => {
            let raised = error.cause.as_ref().and_then(|cause| cause.0.downcast_ref::<PyErr>());
            raised.map(|raised| raised.clone_ref(py).into()).unwrap_or(failure)
        }
        _ => failure,
    })
}

/// A table, and how to read it: as the recipe says or, if there is one, as the fit was.
#[pyclass(frozen, module = "samefit._native")]
pub struct Inspector {
    data: Anywhere,
    recipe: Py<Recipe>,
    fitted: Option<Py<Fitted>>,
    limits: Py<Limits>,
}

impl Inspector {
    fn open(&self, data: &Data, settings: &Settings) -> Result<Box<dyn Source + Send>> {
        let fitted = self.fitted.as_ref().map(|fitted| &fitted.get().core);
        data.open(|location| samefit_io::open_input(location, &self.recipe.get().0, fitted, settings))
    }

    fn inspect<R: Report>(
        &self,
        py: Python,
        work: impl FnOnce(&dyn samefit_inspect::Table, &samefit_core::read::Read) -> Result<R> + Send,
    ) -> Outcome<Rendered> {
        let read = self.recipe.get().0.read();
        run(py, self.limits.get(), |settings| match &self.data {
            Anywhere::Here(data) => work(&Local { source: &*self.open(data, settings)?, settings }, read),
            Anywhere::OnSpark(table) => work(&Remote { table, settings }, read),
        })
    }
}

#[pymethods]
impl Inspector {
    #[new]
    fn new(data: Anywhere, recipe: Py<Recipe>, fitted: Option<Py<Fitted>>, limits: Py<Limits>) -> Self {
        Self { data, recipe, fitted, limits }
    }

    fn profile(&self, py: Python, by: Option<&str>, time: Option<&str>) -> Outcome<Rendered> {
        self.inspect(py, |table, read| samefit_inspect::profile(table, read, Facets { by, time }))
    }

    fn suggest(&self, py: Python, target: Option<&str>) -> Outcome<Rendered> {
        self.inspect(py, |table, read| samefit_inspect::suggest(table, read, target))
    }

    fn compare(&self, py: Python, column: &str, metric: Option<&str>, by: Option<&str>) -> Outcome<Rendered> {
        self.inspect(py, |table, read| samefit_inspect::compare(table, read, column, metric, by))
    }

    /// `limits` are in the order of the command's options, and `None` for the default.
    fn drift(
        &self,
        py: Python,
        baseline: &Baseline,
        by: Option<&str>,
        time: Option<&str>,
        limits: [Option<f64>; 5],
    ) -> Outcome<Rendered> {
        let Thresholds { missing, psi, unseen, range, alpha } = Thresholds::DEFAULT;
        let usual = [missing, psi, unseen, range, alpha];
        let [missing, psi, unseen, range, alpha] = std::array::from_fn(|at| limits[at].unwrap_or(usual[at]));
        let thresholds = Thresholds { missing, psi, unseen, range, alpha }.checked()?;
        self.inspect(py, |table, read| {
            samefit_inspect::drift(&baseline.0, table, read, Facets { by, time }, thresholds)
        })
    }

    /// On Spark, `beside` is the table once the fit's passes have run.
    fn validate(&self, py: Python, fitted: &Fitted, beside: Beside) -> Outcome<Rendered> {
        let fitted = &fitted.core;
        run(py, self.limits.get(), |settings| match (&self.data, &beside) {
            (Anywhere::Here(data), Beside::Given(given)) => {
                let context = given.open(fitted.recipe(), Some(fitted), settings)?;
                samefit_inspect::validate_here(fitted, self.open(data, settings)?.into(), context, settings)
            }
            (Anywhere::OnSpark(table), Beside::Staged(staged)) => {
                samefit_inspect::validate(fitted, &Remote { table, settings }, &Remote { table: staged, settings })
            }
            _ => Err(Error::data("A table and its passes must be in one place.")),
        })
    }
}

#[derive(FromPyObject)]
enum Beside {
    Given(Given),
    Staged(OnSpark),
}

/// A profile, to compare with.
#[pyclass(frozen, module = "samefit._native")]
pub struct Baseline(Profile);

#[pymethods]
impl Baseline {
    #[new]
    fn new(text: &str) -> Outcome<Self> {
        Ok(Self(Profile::from_json(text)?))
    }

    /// `None` if the location is a table's.
    #[staticmethod]
    fn load(py: Python, location: &str) -> Outcome<Option<Self>> {
        Ok(py.detach(|| samefit::saved_profile(location))?.map(Self))
    }

    /// A fit that reads later files as the baseline was read, or as `recipe` says.
    fn reader(&self, recipe: Option<&Recipe>) -> Outcome<Fitted> {
        Ok(self.0.reader(recipe.map_or(self.0.read(), |recipe| recipe.0.read()))?.into())
    }
}

/// Writes the form of a report that the location's extension names.
#[pyfunction]
pub fn save_report(py: Python, location: &str, report: Rendered, inputs: Vec<String>) -> Outcome<()> {
    let text = match Form::of(location)? {
        Form::Text => report.0,
        Form::Json => report.1,
        Form::Html => report.2,
    };
    Ok(py.detach(|| samefit_io::write_text(location, &text, &inputs.iter().map(String::as_str).collect::<Vec<_>>()))?)
}

/// A scan, on an executor.
#[pyclass(frozen, module = "samefit._native")]
pub struct Scan(samefit_inspect::Scan);

#[pymethods]
impl Scan {
    #[new]
    fn new(bytes: &[u8]) -> Outcome<Self> {
        Ok(Self(samefit_inspect::Scan::from_bytes(bytes)?))
    }

    fn run(&self, py: Python, rows: &Table, limits: &Limits) -> Outcome<Scanned> {
        Ok(limits.run(py, |settings| self.0.run(&rows.0, settings))?.into())
    }
}

/// What a scan found in some of the rows.
#[pyclass(frozen, module = "samefit._native")]
pub struct Scanned(Mutex<Partial>);

impl From<Partial> for Scanned {
    fn from(partial: Partial) -> Self {
        Self(Mutex::new(partial))
    }
}

impl Scanned {
    fn with<T>(&self, work: impl FnOnce(&mut Partial) -> T) -> T {
        work(&mut self.0.lock().unwrap_or_else(std::sync::PoisonError::into_inner))
    }

    fn take(&self) -> Partial {
        self.with(std::mem::take)
    }
}

#[pymethods]
impl Scanned {
    #[staticmethod]
    fn from_bytes(bytes: &[u8]) -> Outcome<Self> {
        Ok(Partial::from_bytes(bytes)?.into())
    }

    fn to_bytes(&self) -> Vec<u8> {
        self.with(|partial| partial.to_bytes())
    }

    fn merge(&self, other: &Self) {
        let other = other.take();
        self.with(|partial| partial.merge(other));
    }
}
