//! What Spark's driver and executors call.

mod files;
mod fit;
mod passes;
mod share;

use std::cmp::Ordering;

use pyo3::prelude::*;
use samefit_core::{Condition, Error, Type, Value};
use serde::de::DeserializeOwned;

pub use self::files::{Files, Reading};
pub use self::fit::{Fitter, Partial};
pub use self::passes::{Entities, Findings};
pub use self::share::{Share, Tally};
use crate::call::{Outcome, json};

fn from_json<T: DeserializeOwned>(text: &str) -> Outcome<T> {
    Ok(serde_json::from_str(text).map_err(|error| Error::data(format!("A message from Spark is damaged: {error}.")))?)
}

/// A column, and for each way to meet the condition: how a cell compares (-1, 0 or 1) with which value of which type.
type Written = (String, Vec<(i8, Value, Type)>);

/// Conditions as JSON.
pub struct Conditions(Vec<Condition>);

impl Conditions {
    fn write(conditions: Vec<Condition>) -> String {
        let way = |(order, value): (Ordering, Value)| (order as i8, value.clone(), value.ty());
        let write = |condition: Condition| (condition.column, condition.any_of.into_iter().map(way).collect());
        json(&conditions.into_iter().map(write).collect::<Vec<Written>>())
    }
}

impl FromPyObject<'_, '_> for Conditions {
    type Error = PyErr;

    fn extract(text: Borrowed<PyAny>) -> PyResult<Self> {
        let way = |(order, value, ty): (i8, Value, Type)| Some((order.cmp(&0), value.to_type(ty)?));
        let read = |(column, ways): Written| {
            Some(Condition { column, any_of: ways.into_iter().map(way).collect::<Option<_>>()? })
        };
        Ok(Self(from_json::<Vec<Written>>(text.extract()?)?.into_iter().filter_map(read).collect()))
    }
}
