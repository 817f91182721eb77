use std::collections::HashSet;

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer};

use super::Step;
use crate::error::Result;
use crate::plan::{Field, Form, Suits, Table};
use crate::recipe::{Columns, options};

/// Keeps only these columns, in this order, then the target and kept columns.
///
/// Example: `[city, amount]`
#[derive(JsonSchema)]
#[serde(untagged)]
pub enum Select {
    Columns(Columns),
    Detailed(Options),
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Options {
    columns: Columns,
    /// Lets columns that the fit didn't have pass through, as they do without a `select`.
    #[serde(default)]
    extras: bool,
}

impl<'de> Deserialize<'de> for Select {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        options::by_key(deserializer, "extras", Self::Detailed, Self::Columns)
    }
}

impl Step for Select {
    fn plan(&self, table: &mut Table) -> Result<()> {
        let (Self::Columns(columns) | Self::Detailed(Options { columns, .. })) = self;
        let chosen = table.choose(columns, Suits { marks: true, ..Suits::ANY })?;
        let names: HashSet<_> = chosen.iter().map(|field| &field.name).collect();
        let others: Vec<Field> =
            table.fields().into_iter().filter(|field| !names.contains(&field.name)).cloned().collect();
        let is_listed = !columns.is_selector();
        chosen.iter().filter(|_| is_listed).for_each(|field| table.move_last(&field.name));
        for field in others {
            // A selector may yet match flags that aren't known.
            if !table.is_protected(&field) && (is_listed || field.form != Form::Flags) {
                table.remove(&field.name);
            } else if is_listed {
                table.move_last(&field.name);
            }
        }
        table.passes_extras &= matches!(self, Self::Detailed(Options { extras: true, .. }));
        Ok(())
    }
}
