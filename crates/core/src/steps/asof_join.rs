use schemars::JsonSchema;
use serde::Deserialize;

use super::Step;
use super::features::{Ties, making};
use super::join::{Joined, Pairs, added};
use crate::error::{Error, Result};
use crate::history::{Amount, AsOf, Axis};
use crate::plan::Table;
use crate::types::Type;

/// Adds columns from another table's latest row at or before each row's time. Of duplicates, it takes the last.
///
/// Example: `{table: prices, by: plan, time: ts, tolerance: 7d}`
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct AsofJoin {
    /// The name under which each call gives the table.
    table: String,
    /// The key: names that both have, or `{name here: name in the table}`. `[]` if there is none.
    by: Pairs,
    /// The time: a name that both have, or `{name here: name in the table}`.
    time: Pairs,
    /// The table's columns to add, or `{old: new}`. Left out, it is all the others.
    #[serde(default)]
    columns: Option<Pairs>,
    /// A row older than this is no match.
    #[serde(default)]
    tolerance: Option<Amount>,
    /// The table's column of when each row was written. A row isn't used before then.
    #[serde(default)]
    known_at: Option<String>,
    #[serde(default)]
    ties: Ties,
}

impl AsofJoin {
    fn add_columns(&self, table: &mut Table) -> Result<()> {
        let [(ours, theirs)] = self.time.list()[..] else { return Err(Error::recipe("`time` names one column.")) };
        let mut grouping = table.grouping(&self.by.ours(), &self.time.ours(), self.ties == Ties::Any)?;
        let joined = Joined::new(table, &self.table)?;
        if (grouping.axis.0, joined.type_of(theirs)?) == (Type::Integer, Type::Float) {
            (grouping.order[0].1, grouping.axis) = (table.graph.float(grouping.order[0].1), Axis(Type::Float));
        }
        let (axis, compared) = (grouping.axis, |column: &String| joined.compared(column, (ours, grouping.axis.0)));
        let as_of = AsOf {
            time: compared(theirs)?,
            known_at: self.known_at.as_ref().map(compared).transpose()?,
            tolerance: self
                .tolerance
                .as_ref()
                .map(|amount| axis.length("tolerance", amount, f64::floor))
                .transpose()?,
        };
        joined.add(table, grouping, &self.by, &self.columns, Some(as_of))
    }
}

impl Step for AsofJoin {
    fn plan(&self, table: &mut Table) -> Result<()> {
        making(table, added(&self.columns), |table| self.add_columns(table))
    }

    fn makes(&self, column: &str) -> bool {
        added(&self.columns).any(|name| name == column)
    }

    fn table(&self) -> Option<&str> {
        Some(&self.table)
    }
}
