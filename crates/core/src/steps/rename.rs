use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Keys, Step};
use crate::error::{Result, each};
use crate::plan::{Field, Table};

/// Renames columns, as `{old: new}`, all at once: two can swap names. `{city_*: town_*}` renames the flags of
/// `city`, but for any that have an entry of their own.
///
/// Example: `{amount: price}`
#[derive(Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct Rename(IndexMap<String, String>);

impl Step for Rename {
    fn plan(&self, table: &mut Table) -> Result<()> {
        let mut names = self.0.clone();
        for (old, new) in &self.0 {
            let (Some(flags), Some(prefix)) = (table.flags_named(old), new.strip_suffix('*')) else { continue };
            names.shift_remove(old);
            let renamed = |flag: &String| {
                let usual = format!("{prefix}{}", flag.strip_prefix(&old[..old.len() - 1]).unwrap_or(flag));
                names.entry(flag.clone()).or_insert(usual).clone()
            };
            table.name_flags(prefix, flags.iter().map(renamed).collect());
        }
        let fields: Vec<_> = names.keys().map(|old| table.field(old)).collect();
        fields.iter().flatten().for_each(|field| table.remove(&field.name));
        let renamed = each(fields.into_iter().zip(names.values()), |(field, new)| {
            let field = field.inspect_err(|_| table.failed_to_make(new))?;
            table.insert(Field { name: new.clone(), ..field })
        });
        renamed.map(drop)
    }

    fn makes(&self, column: &str) -> bool {
        self.0.values().any(|new| new == column)
    }

    fn keys() -> Keys {
        Keys::Columns
    }
}
