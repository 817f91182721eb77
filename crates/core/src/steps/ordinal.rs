use std::collections::HashSet;

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize, de};
use serde_json::Value as Json;

use super::levels::{Counted, OnUnseen};
use super::{Step, has_suffix};
use crate::error::{Error, Result, each};
use crate::expr::Function;
use crate::graph::NodeId;
use crate::levels::Levels;
use crate::plan::{Ask, Form, Halt, Suits, Table, Undo, When};
use crate::recipe::{Columns, options};
use crate::types::{Type, Value};

/// Numbers the levels from 0. Missing stays missing.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Ordinal {
    columns: Columns,
    /// `value` (the default), `frequency` (commonest first), or the levels themselves, such as `[low, mid, high]`.
    #[serde(deserialize_with = "order")]
    order: Option<Order>,
    /// What a level that isn't known gives: `-1` (the default), `missing`, `error`, or `drop` for the row.
    /// For the target, the default is `error`.
    #[serde(deserialize_with = "unseen")]
    unseen: Option<Unseen>,
    /// Adds a column with this after its name, and leaves the source as it is.
    suffix: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(untagged)]
enum Order {
    By(Ranking),
    Listed(Vec<Value>),
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Ranking {
    Value,
    Frequency,
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(untagged)]
enum Unseen {
    Code(i32),
    Other(Action),
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Action {
    Missing,
    Error,
    Drop,
}

// Picking the form by hand keeps the suggestion for a misspelt word.
fn order<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Order>, D::Error> {
    let json = Json::deserialize(deserializer)?;
    let order =
        if json.is_array() { options::parse(&json).map(Order::Listed) } else { options::parse(&json).map(Order::By) };
    order.map(Some).map_err(de::Error::custom)
}

fn unseen<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Unseen>, D::Error> {
    let json = Json::deserialize(deserializer)?;
    let unseen = if json.is_number() {
        options::parse(&json).map(Unseen::Code)
    } else {
        options::parse(&json).map(Unseen::Other)
    };
    unseen.map(Some).map_err(de::Error::custom)
}

#[derive(Serialize, Deserialize)]
struct Learned {
    levels: Levels,
}

impl Ordinal {
    fn learn(&self, ask: &mut Ask, x: NodeId, ty: Type) -> Result<Learned, Halt> {
        if let Some(Order::Listed(listed)) = &self.order {
            return Ok(Learned { levels: Levels::new(listed_levels(listed, ask.column, ty)?) });
        }
        let mut counted = Counted::of(ask, x)?;
        if counted.levels.is_empty() {
            return Err(ask.no_values("Drop it, or list its levels in `order`."));
        }
        if self.columns.is_selector() {
            counted.require_categories(ask.column)?;
        }
        if let Some(Order::By(Ranking::Frequency)) = self.order {
            counted.levels =
                counted.by_frequency().into_iter().map(|at| std::mem::take(&mut counted.levels[at])).collect();
        }
        Ok(Learned { levels: Levels::new(counted.levels) })
    }

    fn codes(&self, table: &mut Table, name: &str, x: NodeId, levels: &Levels) -> Result<NodeId> {
        let mut code = table.lookup(levels, &[x]);
        let unseen = table.lost(x, code);
        // A label of -1 would be a class of its own.
        let usual = if table.is_from_label(x) { Unseen::Other(Action::Error) } else { Unseen::Code(-1) };
        let action = match self.unseen.unwrap_or(usual) {
            Unseen::Code(number) if usize::try_from(number).is_ok_and(|number| number < levels.len()) => {
                return Err(Error::recipe(format!("`unseen: {number}` is the code of a level of `{name}`. Use -1.")));
            }
            Unseen::Code(number) => {
                let number = table.graph.constant(Value::Float(number.into()), Type::Float);
                code = table.graph.call(Function::If, &[unseen, number, code], Type::Float);
                OnUnseen::Count
            }
            Unseen::Other(Action::Missing) => OnUnseen::Count,
            Unseen::Other(Action::Error) => OnUnseen::Refuse("Set `unseen` to -1, `missing` or `drop` to let them by."),
            Unseen::Other(Action::Drop) => OnUnseen::Drop,
        };
        let when = if matches!(self.order, Some(Order::Listed(_))) { When::Always } else { When::Transform };
        action.apply(table, name, when, unseen, x, code).map(|()| code)
    }
}

fn listed_levels(listed: &[Value], name: &str, ty: Type) -> Result<Vec<Value>> {
    let mut seen = HashSet::new();
    each(listed, |level| match level.to_type(ty).filter(|level| *level != Value::Null) {
        Some(level) if seen.insert(level.clone()) => Ok(level),
        Some(_) => Err(Error::recipe(format!("`order` lists {} twice.", level.quoted()))),
        None => Err(Error::recipe(format!("`{name}` is {ty}, so {} can't be one of its levels.", level.quoted()))),
    })
}

impl Step for Ordinal {
    fn plan(&self, table: &mut Table) -> Result<()> {
        let fields = table.choose(&self.columns, Suits::CATEGORIES)?;
        let keys = each(&fields, |field| table.key(field))?;
        let learned = each(fields.iter().zip(&keys), |(field, &x)| {
            let ty = table.graph[x].ty;
            table.learn(&field.name, |ask| self.learn(ask, x, ty))
        })?;
        for ((field, x), learned) in fields.iter().zip(keys).zip(learned) {
            let code = match &learned {
                Some(learned) => self.codes(table, &field.name, x, &learned.levels)?,
                None => table.pending(&[x], Type::Float),
            };
            let made = table.made(field, code, Form::Code, format!("ordinal({})", field.argument()));
            let levels = learned.map_or_else(|| Levels::new(Vec::new()), |learned| learned.levels.clone());
            let unseen =
                if let Unseen::Code(code) = self.unseen.unwrap_or(Unseen::Code(-1)) { Some(code) } else { None };
            table.put(made.undone(Undo::Codes(levels, unseen)), self.suffix.as_deref())?;
        }
        Ok(())
    }

    fn makes(&self, column: &str) -> bool {
        has_suffix(column, &self.suffix)
    }
}
