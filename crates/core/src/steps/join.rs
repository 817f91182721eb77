use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;

use super::Step;
use super::features::making;
use crate::error::{Error, Result, did_you_mean, each};
use crate::history::{AsOf, Lookup};
use crate::plan::{Effect, Form, Grouping, Rule, Table, Work};
use crate::recipe::Names;
use crate::types::Type;

/// Adds columns from the one row of another table that has the same key. Rows with no match get missing values.
///
/// Example: `{table: planes, by: tailnum, columns: [seats]}`
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Join {
    /// The name under which each call gives the table.
    table: String,
    /// The key: names that both have, or `{name here: name in the table}`.
    by: Pairs,
    /// The table's columns to add, or `{old: new}`. Left out, it is all the others.
    #[serde(default)]
    columns: Option<Pairs>,
}

/// A name, a list of names, or a map from one name to another.
#[derive(Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected a name, a list of names, or a map from names to names")]
pub enum Pairs {
    Renamed(IndexMap<String, String>),
    Same(Names),
}

impl Pairs {
    pub fn list(&self) -> Vec<(&String, &String)> {
        match self {
            Self::Renamed(pairs) => pairs.iter().collect(),
            Self::Same(names) => names.iter().zip(names.iter()).collect(),
        }
    }

    /// The names on the left.
    pub fn ours(&self) -> Vec<String> {
        self.list().into_iter().map(|(ours, _)| ours.clone()).collect()
    }
}

/// The names of the columns that a join is told to add.
pub fn added(columns: &Option<Pairs>) -> impl Iterator<Item = &String> {
    columns.iter().flat_map(Pairs::list).map(|(_, new)| new)
}

/// A table that the call gives, as far as planning knows it.
pub struct Joined<'a> {
    name: &'a str,
    types: IndexMap<String, Type>,
}

impl<'a> Joined<'a> {
    pub fn new(table: &Table, name: &'a str) -> Result<Self> {
        Ok(Self { name, types: table.joined(name)? })
    }

    pub fn type_of(&self, column: &str) -> Result<Type> {
        self.types.get(column).copied().ok_or_else(|| {
            let hint = did_you_mean(column, self.types.keys().map(String::as_str));
            Error::recipe(format!("The table `{}` has no column `{column}`.{hint}", self.name)).in_column(column)
        })
    }

    /// A column with the type to read it as, so that it compares with `ours`.
    pub fn compared(&self, column: &str, (ours, ty): (&str, Type)) -> Result<(String, Type)> {
        let is_local = |ty| matches!(ty, Type::Date | Type::Timestamp);
        match self.type_of(column)? {
            theirs if theirs == ty || theirs == Type::Null || (theirs.is_number() && ty.is_number()) => Ok((column.into(), ty)),
            theirs if is_local(theirs) && is_local(ty) => Ok((column.into(), theirs)),
            theirs => Err(Error::recipe(format!(
                "`{ours}` is {ty}, and `{column}` in the table `{}` is {theirs}, so they can't be compared. `cast` one to the \
                 other's type.",
                self.name
            ))
            .in_column(ours)),
        }
    }

    pub fn add(
        &self,
        table: &mut Table,
        grouping: Grouping,
        by: &Pairs,
        columns: &Option<Pairs>,
        as_of: Option<AsOf>,
    ) -> Result<()> {
        let keys = each(grouping.by.iter().zip(by.list()), |((ours, node), (_, theirs))| {
            let ty = table.graph[*node].ty;
            self.compared(theirs, (ours, ty)).map(|(name, _)| (name, ty))
        })?;
        let times = as_of.iter().flat_map(|as_of| as_of.known_at.iter().chain([&as_of.time]));
        let used: Vec<_> = keys.iter().chain(times).map(|(name, _)| name.clone()).collect();
        let is_other = |name: &&String| !used.contains(name);
        let others = || self.types.keys().filter(is_other).map(|name| (name, name)).collect();
        let pairs: Vec<_> = columns.as_ref().map_or_else(others, Pairs::list);
        let mut outcomes = each(&pairs, |&(old, new)| {
            let message = match self.type_of(old)? {
                _ if table.has(new) => format!(
                    "There is already a column `{new}`. Name the one from `{}` otherwise, as in `columns: {{{old}: other_{old}}}`.",
                    self.name
                ),
                Type::Other => {
                    format!("`{old}` in the table `{}` is {}, so it can't be joined.", self.name, Type::Other)
                }
                ty => {
                    return Ok(table.outcome(
                        new,
                        if ty == Type::Null { Type::Float } else { ty },
                        Rule::Joined(old.clone()),
                        None,
                    ));
                }
            };
            Err(Error::recipe(message).in_column(new))
        })?;
        if outcomes.is_empty() {
            return Err(Error::recipe(format!("There is no column to add from the table `{}`.", self.name)));
        }
        outcomes.push(table.outcome("", Type::Boolean, Rule::Unmatched, None));
        let (over, work) = (grouping.describe(), Work::Join(Lookup { table: self.name.into(), keys, as_of }));
        let nodes = table.keyed(grouping, work, outcomes, false)?;
        table.count(self.name, Effect::Unmatched, nodes[pairs.len()], nodes[0]);
        each(pairs.iter().zip(nodes), |(&(old, new), node)| {
            let formula = format!("lookup({}.{old}) over ({over})", self.name);
            table.add(new.clone(), table.fresh(new, node, Form::Plain, formula, None))
        })
        .map(drop)
    }
}

impl Step for Join {
    fn plan(&self, table: &mut Table) -> Result<()> {
        making(table, added(&self.columns), |table| {
            let grouping = table.grouping(&self.by.ours(), &[], false)?;
            if grouping.by.is_empty() {
                return Err(Error::recipe("`by` names no column."));
            }
            Joined::new(table, &self.table)?.add(table, grouping, &self.by, &self.columns, None)
        })
    }

    fn makes(&self, column: &str) -> bool {
        added(&self.columns).any(|name| name == column)
    }

    fn table(&self) -> Option<&str> {
        Some(&self.table)
    }
}
