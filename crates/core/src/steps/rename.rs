use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;

use super::Step;
use crate::error::{Result, each};
use crate::plan::{Field, Table};

/// Renames columns, as `{old: new}`, all at once: two can swap names.
#[derive(Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct Rename(IndexMap<String, String>);

impl Step for Rename {
    fn plan(&self, table: &mut Table) -> Result<()> {
        let fields: Vec<_> = self.0.keys().map(|old| table.field(old)).collect();
        fields.iter().flatten().for_each(|field| table.remove(&field.name));
        let renamed = each(fields.into_iter().zip(self.0.values()), |(field, new)| {
            let field = field.inspect_err(|_| table.failed_to_make(new))?;
            table.insert(Field { name: new.clone(), ..field })
        });
        renamed.map(drop)
    }

    fn makes(&self, column: &str) -> bool {
        self.0.values().any(|new| new == column)
    }
}
