use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;

use super::Step;
use super::features::{Feature, Lowered, Ties, lower_all, making};
use crate::error::{Result, each};
use crate::plan::{Effect, Form, Rule, Table, When, Work};
use crate::recipe::Names;

/// Gives one row for each key, in the order of the keys. Rows with a missing key or time are dropped.
///
/// Example: `{by: user, time: ts, features: {orders: {count: amount, span: 90d}}}`
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Aggregate {
    /// The entity's key.
    by: Names,
    /// The rows' time, then any columns that break its ties. Each call then gives `as_of`: later rows never count,
    /// and a `span` counts back from it.
    #[serde(default)]
    time: Names,
    /// Each column's name, with its function and frame.
    features: IndexMap<String, Feature>,
    #[serde(default)]
    ties: Ties,
}

impl Aggregate {
    fn replace_columns(&self, table: &mut Table) -> Result<()> {
        let grouping = table.grouping(&self.by, &self.time, self.ties == Ties::Any)?;
        for (name, node) in grouping.by.iter().chain(grouping.order.first()) {
            let missing = table.missing(*node);
            table.check(Some(name), Effect::Dropped, When::Always, missing);
        }
        let mut columns = each(grouping.by.iter().enumerate(), |(at, (name, node))| {
            let (source, outcome) =
                (table.field(name)?, table.outcome(name, table.graph[*node].ty, Rule::Key(at), Some(*node)));
            Ok(Lowered { outcome, formula: source.formula.clone(), source, form: Form::Plain })
        })?;
        columns.extend(lower_all(table, &self.features, &grouping, true)?);
        let outcomes = columns.iter().map(|column| column.outcome.clone()).collect();
        let nodes = table.keyed(grouping, Work::Aggregate, outcomes, true)?;
        let names: Vec<_> = table.fields().iter().map(|field| field.name.clone()).collect();
        names.iter().for_each(|name| table.remove(name));
        table.entity_keys = nodes[..columns.len() - self.features.len()].into();
        each(columns.into_iter().zip(nodes), |(Lowered { outcome, source, form, formula }, node)| {
            table.add(outcome.column.clone(), table.fresh(&outcome.column, node, form, formula, Some(&source)))
        })
        .map(drop)
    }
}

impl Step for Aggregate {
    fn plan(&self, table: &mut Table) -> Result<()> {
        making(table, self.features.keys(), |table| self.replace_columns(table))
    }

    fn makes(&self, column: &str) -> bool {
        self.features.contains_key(column)
    }
}
