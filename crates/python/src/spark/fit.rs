use pyo3::prelude::*;
use samefit_core::{Error, Purpose, Settings, Source};

use super::{Conditions, Files};
use crate::call::{Limits, Outcome};
use crate::fitted::Fitted;
use crate::given::Given;
use crate::recipe::Recipe;
use crate::table::Table;

fn used_up() -> Error {
    Error::data("This part of a fit has been used already.")
}

#[pyclass(module = "samefit._native")]
pub struct Fitter(Option<samefit_core::Fitter>);

impl Fitter {
    pub(super) fn core(&self) -> Outcome<&samefit_core::Fitter> {
        Ok(self.0.as_ref().ok_or_else(used_up)?)
    }
}

#[pymethods]
impl Fitter {
    /// `like` has the table's columns.
    #[new]
    fn new(recipe: &Recipe, like: &Table, files: Option<&Files>, given: Given) -> Outcome<Self> {
        let context = given.open(&recipe.0, None, &Settings::default())?;
        let inferred = files.map(|files| files.0.inferred()).unwrap_or_default();
        Ok(Self(Some(samefit_core::Fitter::new(&recipe.0, &like.0.schema(), inferred, &context)?)))
    }

    /// What must be learned of a table before `fitted` transforms it, if anything. `rows` is its length, if known.
    #[staticmethod]
    fn preparing(fitted: &Fitted, like: &Table, training: bool, rows: Option<u64>) -> Outcome<Option<Self>> {
        let purpose = if training { Purpose::Training } else { Purpose::New };
        Ok(fitted.core.preparation(&like.0.schema(), rows, purpose)?.map(|fitter| Self(Some(fitter))))
    }

    #[staticmethod]
    fn from_bytes(bytes: &[u8]) -> Outcome<Self> {
        Ok(Self(Some(samefit_core::Fitter::from_bytes(bytes)?)))
    }

    fn to_bytes(&self) -> Outcome<Vec<u8>> {
        Ok(self.core()?.to_bytes())
    }

    fn is_done(&self) -> Outcome<bool> {
        Ok(self.core()?.is_done())
    }

    fn columns(&self) -> Outcome<Vec<&str>> {
        Ok(self.core()?.columns())
    }

    fn conditions(&self, like: &Table) -> Outcome<String> {
        Ok(Conditions::write(self.core()?.conditions(&like.0.schema())))
    }

    fn scan(&self, py: Python, rows: &Table, limits: &Limits) -> Outcome<Partial> {
        let fitter = self.core()?;
        Ok(Partial(Some(limits.run(py, |settings| fitter.scan(&rows.0, settings))?)))
    }

    fn advance(&mut self, py: Python, found: &mut Partial) -> Outcome<()> {
        let (fitter, found) = (self.0.as_mut().ok_or_else(used_up)?, found.0.take().ok_or_else(used_up)?);
        Ok(py.detach(|| fitter.advance(found))?)
    }

    fn finish(&mut self) -> Outcome<Fitted> {
        Ok(self.0.take().ok_or_else(used_up)?.finish()?.into())
    }
}

#[pyclass(module = "samefit._native")]
pub struct Partial(Option<samefit_core::Partial>);

#[pymethods]
impl Partial {
    #[staticmethod]
    fn from_bytes(bytes: &[u8]) -> Outcome<Self> {
        Ok(Self(Some(samefit_core::Partial::from_bytes(bytes)?)))
    }

    fn to_bytes(&self) -> Outcome<Vec<u8>> {
        Ok(self.0.as_ref().ok_or_else(used_up)?.to_bytes())
    }

    fn merge(&mut self, other: &mut Self) -> Outcome<()> {
        self.0.as_mut().ok_or_else(used_up)?.merge(other.0.take().ok_or_else(used_up)?);
        Ok(())
    }
}
