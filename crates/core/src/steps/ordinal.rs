use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize, de};
use serde_json::Value as Json;

use super::levels::{Counted, Lumping, OnUnseen, Ties, listed};
use super::{Step, has_suffix};
use crate::error::{Error, Result, each};
use crate::graph::NodeId;
use crate::levels::Levels;
use crate::ops::Op;
use crate::plan::{Ask, Codes, Effect, Form, Halt, Suits, Table, Undo, When};
use crate::recipe::{Columns, options};
use crate::types::{Type, Value};

/// Numbers the levels from 0. Missing stays missing.
///
/// Example: `{columns: plan, order: [free, trial, paid]}`
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Ordinal {
    columns: Columns,
    /// `value` (the default), `descending`, `frequency` (commonest first), `rarity`, or the levels themselves, such as
    /// `[low, mid, high]`.
    #[serde(deserialize_with = "order")]
    order: Option<Order>,
    /// What a level that isn't known gives: `-1` (the default), `next` (the code after the last), `missing`, `error`,
    /// or `drop` for the row. For the target, the default is `error`.
    #[serde(deserialize_with = "unseen")]
    unseen: Option<Unseen>,
    /// What a gap is.
    missing: Missing,
    /// The code for a gap that would stay missing.
    missing_code: Option<i32>,
    /// Lumps levels with fewer rows than this. Lumped levels share the code after the others'.
    min_count: Option<u64>,
    /// Lumps levels with less than this share of the rows.
    min_share: Option<f64>,
    /// Lumps all but this many of the commonest levels.
    max_levels: Option<usize>,
    /// Which of equally common levels `max_levels` keeps: those that come `first` (the default) or `last`.
    ties: Ties,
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
    Descending,
    Frequency,
    Rarity,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Missing {
    /// It stays missing.
    #[default]
    Stay,
    /// It stays missing if the fit saw one, and is otherwise unseen.
    StayIfSeen,
    /// A level like any other: the last, or a `null` in `order`.
    Level,
    /// An unseen level.
    Unseen,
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
    Next,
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
    #[serde(default, skip_serializing_if = "Option::is_none")]
    lumped: Option<Levels>,
    /// For `stay_if_seen`: whether the fit saw a gap.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    gaps: Option<bool>,
}

impl Ordinal {
    fn learn(&self, ask: &mut Ask, x: NodeId, ty: Type, lumping: Lumping) -> Result<Learned, Halt> {
        let given = match &self.order {
            Some(Order::Listed(levels)) => {
                Some(listed("order", levels, ask.column, ty, self.missing == Missing::Level)?)
            }
            _ => None,
        };
        let needs_no_rows = !lumping.is_asked_for() && self.missing != Missing::StayIfSeen;
        if let Some(levels) = given.as_ref().filter(|_| needs_no_rows) {
            return Ok(Learned { levels: Levels::new(levels.clone()), lumped: None, gaps: None });
        }
        let counted = Counted::of_categories(ask, x, &self.columns)?;
        let gaps = (self.missing == Missing::StayIfSeen).then_some(counted.missing > 0);
        let counted = match given {
            Some(levels) => counted.only(levels),
            None if self.missing == Missing::Level => counted.with_missing(),
            None if counted.levels.is_empty() && gaps.is_none() => {
                return Err(ask.no_values("Drop it, or list its levels in `order`."));
            }
            None => counted,
        };
        let order: Vec<_> = match self.order {
            Some(Order::By(Ranking::Descending)) => (0..counted.levels.len()).rev().collect(),
            Some(Order::By(Ranking::Frequency)) => counted.by_frequency(Ties::First),
            Some(Order::By(Ranking::Rarity)) => counted.by_frequency(Ties::Last).into_iter().rev().collect(),
            _ => (0..counted.levels.len()).collect(),
        };
        let counted = counted.reordered(&order);
        let (levels, lumped) =
            if lumping.is_asked_for() { lumping.split(counted) } else { (counted.levels, Vec::new()) };
        Ok(Learned { levels: Levels::new(levels), lumped: (!lumped.is_empty()).then(|| Levels::new(lumped)), gaps })
    }

    /// The codes, and those of them that aren't a level's own.
    fn codes(&self, table: &mut Table, name: &str, x: NodeId, learned: &Learned) -> Result<(NodeId, Vec<i32>)> {
        let Learned { levels, lumped, gaps } = learned;
        let (mut code, mut count) = (table.lookup(levels, &[x]), levels.len());
        if let Some(lumped) = lumped {
            let position = table.lookup(lumped, &[x]);
            let not_rare = table.missing(position);
            let rare = table.graph.add(Op::Untrue, &[not_rare], Type::Boolean);
            (code, count) = (table.unless(code, rare, count as f64), count + 1);
            table.count(name, Effect::Lumped, rare, code);
        }
        let gaps_stay = gaps.unwrap_or(self.missing == Missing::Stay);
        let unseen = if gaps_stay { table.lost(x, code) } else { table.missing(code) };
        // A label of -1 would be a class of its own.
        let usual = if table.is_from_label(x) { Unseen::Other(Action::Error) } else { Unseen::Code(-1) };
        let (number, action) = match self.unseen.unwrap_or(usual) {
            Unseen::Code(number) => (Some(free_code("unseen", number, levels, name)?), OnUnseen::Count),
            Unseen::Other(Action::Next) => (Some(count as i32), OnUnseen::Count),
            Unseen::Other(Action::Missing) => (None, OnUnseen::Count),
            Unseen::Other(Action::Error) => {
                (None, OnUnseen::Refuse("Set `unseen` to -1, `missing` or `drop` to let them by."))
            }
            Unseen::Other(Action::Drop) => (None, OnUnseen::Drop),
        };
        code = number.map_or(code, |number| table.unless(code, unseen, number.into()));
        let missing_code = self.missing_code.filter(|_| gaps_stay);
        if let Some(number) = missing_code {
            let gap = table.missing(x);
            code = table.unless(code, gap, free_code("missing_code", number, levels, name)?.into());
            table.count(name, Effect::Filled, gap, code);
        }
        let others =
            [lumped.as_ref().map(|_| levels.len() as i32), number, missing_code, self.unseen.is_none().then_some(-1)];
        let others = BTreeSet::from_iter(others.into_iter().flatten());
        let count = others.last().and_then(|&last| usize::try_from(last).ok()).map_or(count, |last| last + 1);
        table.codes.insert(code, Codes { levels: levels.clone(), count });
        let when = if matches!(self.order, Some(Order::Listed(_))) { When::Always } else { When::Transform };
        action.apply(table, name, when, unseen, x, code).map(|()| (code, Vec::from_iter(others)))
    }
}

fn free_code(option: &str, number: i32, levels: &Levels, name: &str) -> Result<i32> {
    if usize::try_from(number).is_ok_and(|number| number < levels.len()) {
        return Err(Error::recipe(format!("`{option}: {number}` is the code of a level of `{name}`. Use -1.")));
    }
    Ok(number)
}

impl Step for Ordinal {
    fn plan(&self, table: &mut Table) -> Result<()> {
        let &Self { min_count, min_share, max_levels, ties, .. } = self;
        let lumping = Lumping { min_count, min_share, max_levels, ties, coverage: None }.validate()?;
        let fields = table.choose(&self.columns, Suits::CATEGORIES)?;
        let keys = each(&fields, |field| table.key(field))?;
        let learned = each(fields.iter().zip(&keys), |(field, &x)| {
            let ty = table.graph[x].ty;
            table.learn(&field.name, |ask| self.learn(ask, x, ty, lumping))
        })?;
        for ((field, x), learned) in fields.iter().zip(keys).zip(learned) {
            let (code, others) = match &learned {
                Some(learned) => self.codes(table, &field.name, x, learned)?,
                None => (table.pending(&[x], Type::Float), Vec::new()),
            };
            let made = table.made(field, code, Form::Code, format!("ordinal({})", field.argument()));
            let levels = learned.map_or_else(|| Levels::new(Vec::new()), |learned| learned.levels.clone());
            let made = made.undone(Undo::Codes(levels, others));
            let made = if lumping.is_asked_for() { made.blurred("lumped levels don't come back") } else { made };
            table.put(made, self.suffix.as_deref())?;
        }
        Ok(())
    }

    fn makes(&self, column: &str) -> bool {
        has_suffix(column, &self.suffix)
    }
}
