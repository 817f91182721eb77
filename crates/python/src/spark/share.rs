use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_schema::Schema;
use numpy::PyArray1;
use pyo3::prelude::*;
use samefit_core::{Error, Frame, Product, Purpose, Source};

use super::{Conditions, Findings, from_json};
use crate::call::{Limits, Outcome, json, report};
use crate::fitted::Fitted;
use crate::table::Table;

/// A transform of these rows, of which the driver has none.
#[pyclass(frozen, module = "samefit._native")]
pub struct Share {
    core: samefit_core::Share,
    rows: Frame,
}

/// The columns made, the vectors, and the positions of the rows that they came from.
type Made<'py> = (Table, Option<Table>, Option<Bound<'py, PyArray1<u64>>>);

#[pymethods]
impl Share {
    /// `names` are all the table's columns, of which `rows` need hold only those that steps read.
    #[new]
    fn new(
        fitted: &Fitted,
        rows: &Table,
        names: Vec<String>,
        product: &str,
        purpose: &str,
        keeps_rejects: bool,
    ) -> Outcome<Self> {
        let rows = rows.0.widen(&names)?;
        let purpose = match purpose {
            "training" => Purpose::Training,
            "in_sample" => Purpose::InSample,
            "inverse" => Purpose::Inverse,
            "predictions" => Purpose::Predictions,
            _ => Purpose::New,
        };
        let transform = fitted.core.bind(rows.schema(), purpose)?;
        let product = match product {
            "columns" => Product::Columns,
            "vector" => Product::Vector,
            "rejects" => Product::Rejects,
            _ => Product::Counts,
        };
        let transform = if keeps_rejects { transform.keeping_rejects() } else { transform };
        Ok(Self { core: samefit_core::Share::new(transform, product)?, rows })
    }

    /// The product with no rows, and for each column the input column that it is.
    fn layout(&self) -> (Table, Vec<Option<usize>>) {
        let (fields, passed): (Vec<_>, _) = self.core.layout().into_iter().map(|c| (c.field, c.passed)).unzip();
        (Table(Frame::new(Arc::new(Schema::new(fields)), Vec::new())), passed)
    }

    fn columns(&self) -> Outcome<Vec<usize>> {
        Ok(self.core.columns()?)
    }

    fn conditions(&self) -> String {
        Conditions::write(self.core.conditions())
    }

    fn require_functions(&self, py: Python, limits: &Limits) -> Outcome<()> {
        limits.run(py, |settings| self.core.require_functions(settings))
    }

    fn vector_length(&self) -> Outcome<usize> {
        Ok(self.core.vector_length()?)
    }

    fn has_rules(&self) -> bool {
        self.core.has_rules()
    }

    fn quarantines(&self) -> bool {
        self.core.transform().quarantines()
    }

    fn notes(&self) -> &[String] {
        self.core.transform().notes()
    }

    fn make<'py>(&self, py: Python<'py>, limits: &Limits) -> Outcome<Made<'py>> {
        let made = limits.run(py, |settings| self.core.make(&self.rows, settings))?;
        let vectors = made.vectors.map(|vectors| RecordBatch::try_from_iter([("vector", vectors)]));
        let vectors = vectors.transpose().map_err(Error::from)?.map(|batch| Table(batch.into()));
        Ok((Table(made.columns), vectors, made.rows.map(|rows| PyArray1::from_vec(py, rows))))
    }

    fn count(&self, py: Python, limits: &Limits) -> Outcome<Tally> {
        Ok(Tally(limits.run(py, |settings| self.core.count(&self.rows, settings))?))
    }

    fn summary(&self, total: &Tally, notes: Vec<String>, passes: Vec<PyRef<Findings>>) -> Outcome<(String, String)> {
        let passes: Vec<_> = passes.iter().map(|findings| findings.0.clone()).collect();
        Ok(report(&self.core.summary(&total.0, notes, &passes)?))
    }
}

#[pyclass(module = "samefit._native")]
pub struct Tally(samefit_core::Tally);

#[pymethods]
impl Tally {
    #[staticmethod]
    fn from_bytes(bytes: &[u8]) -> Outcome<Self> {
        from_json(&String::from_utf8_lossy(bytes)).map(Self)
    }

    fn to_bytes(&self) -> Vec<u8> {
        json(&self.0).into_bytes()
    }

    fn merge(&mut self, other: &mut Self) {
        self.0.merge(std::mem::take(&mut other.0));
    }
}
