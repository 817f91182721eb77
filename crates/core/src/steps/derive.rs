use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Keys, Step};
use crate::error::{Result, each};
use crate::plan::{Table, When};
use crate::types::Value;

/// Adds or replaces columns, as `{name: Spark SQL expression}`. Later entries see earlier ones.
///
/// Example: `{hour: hour(ts), large: amount > 100}`
#[derive(Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct Derive(IndexMap<String, Value>);

impl Step for Derive {
    fn plan(&self, table: &mut Table) -> Result<()> {
        let derived = each(&self.0, |(name, expression)| {
            let computed = table.compute(name, &expression.as_expression(), When::Always).map_err(|error| {
                table.failed_to_make(name);
                error.about(name)
            })?;
            table.assign(name, computed)
        });
        derived.map(drop)
    }

    fn makes(&self, column: &str) -> bool {
        self.0.contains_key(column)
    }

    fn keys() -> Keys {
        Keys::Columns
    }
}
