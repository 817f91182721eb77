use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;

use super::Step;
use super::features::{Feature, Lowered, Ties, lower_all, making};
use crate::error::{Error, Result, each};
use crate::plan::{Table, Work};
use crate::recipe::Names;

/// Adds features from each row's entity's past. Rows keep their order.
///
/// Example: `{by: user, order_by: ts, features: {spent: {sum: amount, span: 30d}}}`
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Window {
    /// The entity's key. `[]` makes all the rows one series.
    by: Names,
    /// A time, a date or a number, then any columns that break its ties.
    order_by: Names,
    /// Each new column's name, with its function and frame.
    features: IndexMap<String, Feature>,
    #[serde(default)]
    ties: Ties,
}

impl Window {
    fn add_features(&self, table: &mut Table) -> Result<()> {
        if self.order_by.is_empty() {
            return Err(Error::recipe("`order_by` names no column."));
        }
        let grouping = table.grouping(&self.by, &self.order_by, self.ties == Ties::Any)?;
        let lowered = lower_all(table, &self.features, &grouping, false)?;
        let outcomes = lowered.iter().map(|feature| feature.outcome.clone()).collect();
        let nodes = table.keyed(grouping, Work::Window, outcomes, true)?;
        for (name, _) in self.features.iter().filter(|(_, feature)| feature.reads_the_future()) {
            table.notes.push(format!("`{name}` reads the future: `whole` takes in an entity's later rows."));
        }
        each(lowered.into_iter().zip(nodes), |(Lowered { outcome, source, form, formula }, node)| {
            let name = outcome.column;
            table.add(name.clone(), table.fresh(&name, node, form, formula, Some(&source)))?;
            if table.is_target(&source.name) && !outcome.is_delayed {
                let message = format!(
                    "`{name}` is made from the target, `{}`. Give it a `delay`, which is how long a label takes to be known \
                     (0 for strictly earlier rows), and a function other than `diff`.",
                    source.name
                );
                return Err(Error::recipe(message).in_column(&name));
            }
            Ok(())
        })
        .map(drop)
    }
}

impl Step for Window {
    fn plan(&self, table: &mut Table) -> Result<()> {
        making(table, self.features.keys(), |table| self.add_features(table))
    }

    fn makes(&self, column: &str) -> bool {
        self.features.contains_key(column)
    }
}
