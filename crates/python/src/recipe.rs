use pyo3::prelude::*;
use samefit_core::{Error, Purpose, Recipe as Core, Settings, Staged};
use samefit_io::Beside;

use crate::call::{Limits, Outcome, report};
use crate::fitted::{Fitted, Job};
use crate::given::Given;
use crate::table::Data;

#[pyclass(frozen, module = "samefit._native")]
pub struct Recipe(pub Core);

#[pymethods]
impl Recipe {
    #[staticmethod]
    fn from_json(text: &str) -> Outcome<Self> {
        let written =
            serde_json::from_str(text).map_err(|error| Error::recipe(format!("The recipe can't be read: {error}.")))?;
        Ok(Self(Core::from_json_including(written, &Beside(None))?))
    }

    #[staticmethod]
    fn from_yaml(text: &str) -> Outcome<Self> {
        Ok(Self(Core::draft(text, Some(&Beside(None)))?.complete()?))
    }

    #[staticmethod]
    fn load(location: &str) -> Outcome<Self> {
        Ok(Self(samefit_io::load_recipe(location)?.complete()?))
    }

    fn to_json(&self) -> String {
        self.0.to_json().to_string()
    }

    fn to_yaml(&self) -> String {
        self.0.to_yaml()
    }

    fn target(&self) -> Option<&str> {
        self.0.target()
    }

    fn require_any_order(&self) -> Outcome<()> {
        Ok(self.0.require_any_order()?)
    }

    fn check(&self, py: Python, data: Data, given: Given, limits: &Limits) -> Outcome<(String, String)> {
        limits.run(py, |settings| {
            let source = data.open(|location| samefit_io::open_for_fit(location, &self.0, settings))?;
            Ok(report(&self.0.check(&source.schema(), &given.open(&self.0, None, settings)?)?))
        })
    }

    fn fit(&self, py: Python, data: Data, given: Given, limits: &Limits) -> Outcome<Fitted> {
        Ok(limits.run(py, |settings| self.0.fit_staged(&mut self.open(&data, &given, settings)?, settings))?.into())
    }

    /// The fit, and the job of transforming its own rows, which needn't read them again. A caller that
    /// `will_run` that whole job leaves it to find invalid values.
    fn fit_with_job(
        &self,
        py: Python,
        data: Data,
        given: Given,
        limits: &Limits,
        will_run: bool,
    ) -> Outcome<(Fitted, Job)> {
        limits.run(py, |settings| {
            let mut input = self.open(&data, &given, settings)?;
            let fit = if will_run { Core::fit_before_transform } else { Core::fit_staged };
            let fitted = fit(&self.0, &mut input, settings)?;
            let ready = fitted.ready_for(&mut input, Purpose::Training, settings)?;
            Ok((fitted.into(), Job::new(ready, input, Purpose::Training)))
        })
    }
}

impl Recipe {
    fn open(&self, data: &Data, given: &Given, settings: &Settings) -> samefit_core::Result<Staged<'static>> {
        let source = data.open(|location| samefit_io::open_for_fit(location, &self.0, settings))?;
        Ok(Staged::new(source, given.open(&self.0, None, settings)?))
    }
}
