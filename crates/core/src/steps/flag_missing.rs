use schemars::JsonSchema;
use serde::Deserialize;

use super::Step;
use crate::error::Result;
use crate::plan::{Suits, Table};
use crate::recipe::Columns;

/// Adds `<column>_missing` for each column: 1 where it is missing, else 0.
///
/// Example: `[amount, city]`
#[derive(Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct FlagMissing(Columns);

impl Step for FlagMissing {
    fn plan(&self, table: &mut Table) -> Result<()> {
        for field in table.choose(&self.0, Suits::PLAIN)? {
            let value = table.for_gaps(&field);
            table.add_missing_flag(&field, value)?;
        }
        Ok(())
    }

    fn makes(&self, column: &str) -> bool {
        column.ends_with("_missing")
    }
}
