use schemars::JsonSchema;
use serde::Deserialize;

use super::Step;
use crate::error::{Error, Result};
use crate::ops::Op;
use crate::plan::{Effect, Suits, Table, When};
use crate::recipe::Columns;
use crate::types::Type;

/// Drops rows that have gaps in these columns.
///
/// Example: `{columns: [amount, city], when: fit}`
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "options, such as {columns: [amount]}")]
pub struct DropMissing {
    columns: Columns,
    /// Whether `any` gap drops a row (the default), or only `all` of them together.
    #[serde(default)]
    how: Option<How>,
    /// Drops a row that has fewer values than this.
    #[serde(default)]
    min_present: Option<usize>,
    /// `fit` drops rows only from the fit and its output. That is the default for the target.
    #[serde(default)]
    when: Option<When>,
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum How {
    Any,
    All,
}

impl Step for DropMissing {
    fn plan(&self, table: &mut Table) -> Result<()> {
        let fields = table.choose(&self.columns, Suits::PLAIN)?;
        let needed = match (self.how, self.min_present) {
            (Some(_), Some(_)) => return Err(Error::recipe("Give `how` or `min_present`, not both.")),
            (_, Some(needed)) if needed > fields.len() => {
                let message = format!(
                    "`min_present` is {needed}, and there are only {} columns, so no row would stay.",
                    fields.len()
                );
                return Err(Error::recipe(message));
            }
            (_, Some(needed)) => needed,
            (Some(How::All), _) => 1,
            _ => fields.len(),
        };
        let mut gaps = Vec::new();
        for field in &fields {
            let value = table.for_gaps(field);
            gaps.push(table.missing(value));
        }
        // Where any gap drops a row, one in the target needn't stop the others from applying at transform.
        let (of_label, others): (Vec<_>, Vec<_>) =
            gaps.iter().partition(|&&gap| needed == gaps.len() && table.is_from_label(gap));
        for group in [others, of_label].into_iter().filter(|group| !group.is_empty()) {
            let rows = table.graph.add(Op::MoreThan(gaps.len() - needed), &group, Type::Boolean);
            table.remove_rows(None, Effect::Dropped, self.when, rows)?;
        }
        Ok(())
    }
}
