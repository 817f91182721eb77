use schemars::JsonSchema;
use serde::Deserialize;

use super::Step;
use crate::error::{Error, Result};
use crate::plan::{Suits, Table};
use crate::recipe::Columns;

/// Removes columns. A transform doesn't need one that no other step reads.
///
/// Example: `[city, ts]`
#[derive(Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct Drop(Columns);

impl Step for Drop {
    fn plan(&self, table: &mut Table) -> Result<()> {
        if self.0.is_everything() {
            return Err(Error::recipe("Name the columns to drop."));
        }
        let by_name = matches!(&self.0, Columns::Selected(selector) if selector.matches.is_some());
        for field in table.choose(&self.0, Suits { marks: by_name, ..Suits::ANY })? {
            table.remove(&field.name);
        }
        Ok(())
    }
}
