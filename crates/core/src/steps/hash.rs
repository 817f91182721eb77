use schemars::JsonSchema;
use serde::Deserialize;

use super::{Step, has_suffix};
use crate::error::{Error, Result};
use crate::ops::Op;
use crate::plan::{Form, Suits, Table};
use crate::recipe::Columns;
use crate::types::Type;

/// Replaces each level with the number of a bucket, from 0, and learns nothing. Missing stays missing. The bucket is
/// the column that scikit-learn's `FeatureHasher` gives the level's text.
///
/// Example: `{columns: [city, age, change, day], buckets: 16}`
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Hash {
    #[serde(default)]
    columns: Columns,
    /// How many buckets there are.
    buckets: u32,
    /// Adds a column with this after its name, and leaves the source as it is.
    #[serde(default)]
    suffix: Option<String>,
}

impl Step for Hash {
    fn plan(&self, table: &mut Table) -> Result<()> {
        let buckets = self.buckets;
        if !(1..=i32::MAX as u32).contains(&buckets) {
            return Err(Error::recipe(format!("`buckets` must be from 1 to {}. It is {buckets}.", i32::MAX)));
        }
        for field in table.choose(&self.columns, Suits::CATEGORIES)? {
            let x = table.key(&field)?;
            let bucket = table.graph.add(Op::Hash { buckets, ty: table.graph[x].ty }, &[x], Type::Float);
            let formula = format!("hash_bucket({}, {buckets})", field.argument());
            table.put(table.made(&field, bucket, Form::Code, formula), self.suffix.as_deref())?;
        }
        Ok(())
    }

    fn makes(&self, column: &str) -> bool {
        has_suffix(column, &self.suffix)
    }
}
