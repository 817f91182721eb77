use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, de};
use serde_json::Value as Json;

use super::{Keys, Step};
use crate::error::Result;
use crate::plan::{Effect, Table, When};
use crate::recipe::options;

/// Keeps the rows for which a Spark SQL condition is true. A row where it is missing is dropped.
///
/// Example: `amount > 10 and plan <> 'trial'`
#[derive(JsonSchema)]
#[serde(untagged)]
pub enum Filter {
    Condition(String),
    Detailed(Options),
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a condition, or {where: CONDITION, when: always | fit}")]
pub struct Options {
    /// The condition.
    #[serde(rename = "where")]
    condition: String,
    /// With `fit`, it applies only to the fit and its output. That is the default for a condition on the target.
    #[serde(default)]
    when: Option<When>,
}

impl<'de> Deserialize<'de> for Filter {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match Json::deserialize(deserializer)? {
            Json::String(condition) => Ok(Self::Condition(condition)),
            detailed => options::parse(&detailed).map(Self::Detailed).map_err(de::Error::custom),
        }
    }
}

impl Filter {
    pub fn parts(&self) -> (&str, Option<When>) {
        match self {
            Self::Condition(condition) => (condition, None),
            Self::Detailed(options) => (&options.condition, options.when),
        }
    }
}

impl Step for Filter {
    fn plan(&self, table: &mut Table) -> Result<()> {
        let (condition, when) = self.parts();
        let test = table.test(condition, when)?;
        table.remove_rows(None, Effect::Dropped, Some(test.when), test.failing).map(drop)
    }

    fn keys() -> Keys {
        Keys::Options
    }
}
