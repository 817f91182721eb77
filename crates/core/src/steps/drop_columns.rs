use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Step;
use crate::error::{Error, Result};
use crate::plan::{Field, Form, Suits, Table};
use crate::recipe::Columns;
use crate::types::Type;

/// Drops the columns that told little at fit. The summary names them. It needs at least one of its options.
///
/// Example: `{missing_above: 0.8, constant: true}`
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct DropColumns {
    columns: Columns,
    /// Drops a column if more than this share of it is missing.
    missing_above: Option<f64>,
    /// Drops a column that has at most one distinct value, gaps aside.
    constant: bool,
}

#[derive(Serialize, Deserialize)]
struct Learned {
    missing: f64,
    constant: bool,
}

impl Step for DropColumns {
    fn plan(&self, table: &mut Table) -> Result<()> {
        match self.missing_above {
            None if !self.constant => {
                return Err(Error::recipe("Say which columns to drop, with `missing_above` or `constant: true`."));
            }
            Some(share) if !(0.0..1.0).contains(&share) => {
                return Err(Error::recipe(format!("`missing_above` is a share, from 0 and below 1. It is {share}.")));
            }
            _ => {}
        }
        for field in table.choose(&self.columns, Suits::PLAIN)? {
            let learned = table.learn(&field.name, |ask| {
                if field.ty == Type::Null {
                    return Ok(Learned { missing: 1.0, constant: true });
                }
                let variety = ask.variety(field.node)?;
                Ok(Learned { missing: variety.missing as f64 / variety.rows.max(1) as f64, constant: !variety.varies })
            })?;
            let why = match learned.as_deref() {
                // Later steps mustn't learn from, or fail on, a column that may yet go.
                None if field.form != Form::Flags => {
                    let node = table.pending(&[field.node], table.graph[field.node].ty);
                    table.replace(Field { node, ..field });
                    continue;
                }
                Some(&Learned { missing, .. }) if self.missing_above.is_some_and(|most| missing > most) => {
                    format!("{:.1}% missing", 100.0 * missing)
                }
                Some(Learned { constant: true, .. }) if self.constant => "constant".into(),
                _ => continue,
            };
            table.notes.push(format!("`{}` is dropped: it was {why} at fit.", field.name));
            table.remove(&field.name);
        }
        Ok(())
    }
}
