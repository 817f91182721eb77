//! A fitted stage of another library, as plain data.

use samefit_core::{Error, Result};
use serde::de::{self, DeserializeOwned};
use serde::{Deserialize, Deserializer};
use serde_json::{Map, Value as Json};

#[derive(Deserialize)]
pub struct Stage {
    /// With its package.
    pub class: String,
    /// What its pipeline calls it.
    pub name: String,
    /// Its parameters and what it learned, under the library's own names.
    pub values: Map<String, Json>,
    /// Those inside it.
    pub stages: Vec<Stage>,
}

impl Stage {
    /// Its class's own name.
    pub fn kind(&self) -> &str {
        self.class.rsplit('.').next().unwrap_or_default()
    }

    pub fn title(&self) -> String {
        if self.name.is_empty() { self.kind().into() } else { format!("`{}` ({})", self.name, self.kind()) }
    }

    pub fn get<T: DeserializeOwned>(&self, key: &str) -> Result<T> {
        let value = self.values.get(key).ok_or_else(|| Error::recipe(format!("It has no `{key}`. Is it fitted?")))?;
        T::deserialize(value).map_err(|_| {
            let shown: String = value.get("object").unwrap_or(value).to_string().chars().take(80).collect();
            Error::recipe(format!("Its `{key}` is {shown}, which samefit can't keep."))
        })
    }

    /// `None` if it is absent or null.
    pub fn maybe<T: DeserializeOwned>(&self, key: &str) -> Result<Option<T>> {
        if self.values.contains_key(key) { self.get(key) } else { Ok(None) }
    }
}

/// Fails unless a stage has one of these `values` for each of its columns.
pub fn one_each<T>(values: Vec<T>, columns: &[String]) -> Result<Vec<T>> {
    if values.len() == columns.len() {
        return Ok(values);
    }
    Err(Error::recipe(format!("It was fitted on {} columns, and {} reach it.", values.len(), columns.len())))
}

/// A float. JSON holds those that aren't finite as `"NaN"` or `{"float": "-inf"}`.
#[derive(Clone, Copy)]
pub struct Number(pub f64);

impl<'de> Deserialize<'de> for Number {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let json = Json::deserialize(deserializer)?;
        let spelt = || json.get("float").unwrap_or(&json).as_str()?.parse().ok();
        json.as_f64().or_else(spelt).map(Self).ok_or_else(|| de::Error::custom("expected a number"))
    }
}

pub fn floats(numbers: Vec<Number>) -> Vec<f64> {
    numbers.into_iter().map(|Number(x)| x).collect()
}
