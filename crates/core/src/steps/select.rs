use std::collections::HashSet;

use schemars::JsonSchema;
use serde::Deserialize;

use super::Step;
use crate::error::Result;
use crate::plan::{Field, Form, Suits, Table};
use crate::recipe::Columns;

/// Keeps only these columns, in this order, then the target and kept columns.
#[derive(Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct Select(Columns);

impl Step for Select {
    fn plan(&self, table: &mut Table) -> Result<()> {
        let chosen = table.choose(&self.0, Suits { marks: true, ..Suits::ANY })?;
        let names: HashSet<_> = chosen.iter().map(|field| &field.name).collect();
        let others: Vec<Field> =
            table.fields().into_iter().filter(|field| !names.contains(&field.name)).cloned().collect();
        let is_listed = !self.0.is_selector();
        chosen.iter().filter(|_| is_listed).for_each(|field| table.move_last(&field.name));
        for field in others {
            // A selector may yet match flags that aren't known.
            if !table.is_protected(&field) && (is_listed || field.form != Form::Flags) {
                table.remove(&field.name);
            } else if is_listed {
                table.move_last(&field.name);
            }
        }
        table.passes_extras = false;
        Ok(())
    }
}
