//! What the encoders share: counting a column's levels, and lumping the rare ones.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};

use schemars::JsonSchema;
use serde::Deserialize;

use crate::error::{Error, Result, each};
use crate::graph::NodeId;
use crate::plan::{Ask, Effect, Halt, Problem, Table, When};
use crate::recipe::Columns;
use crate::types::{Type, Value};

/// A selector may choose a column with more levels than this only if it looks like categories.
const MANY: usize = 100;

pub struct Counted {
    /// In rising order, until they are put in another.
    pub levels: Vec<Value>,
    pub counts: Vec<u64>,
    pub missing: u64,
    rows: u64,
}

impl Counted {
    pub fn of(ask: &mut Ask, x: NodeId) -> Result<Self, Halt> {
        let (mut levels, mut counts) = ask.counts(&[x])?;
        if levels.is_empty() {
            return Err(ask.no_values("Loosen the filter."));
        }
        let rows = counts.iter().sum();
        let missing = levels.pop_if(|level| *level == Value::Null).and_then(|_| counts.pop()).unwrap_or(0);
        Ok(Self { levels, counts, missing, rows })
    }

    /// Refuses numbers and ids that a selector chose.
    pub fn of_categories(ask: &mut Ask, x: NodeId, columns: &Columns) -> Result<Self, Halt> {
        let counted = Self::of(ask, x)?;
        require_categories(columns, ask.column, &counted.levels, Some(counted.rows - counted.missing))?;
        Ok(counted)
    }

    /// Makes a gap the last level, if there was one.
    pub fn with_missing(mut self) -> Self {
        if self.missing > 0 {
            self.levels.push(Value::Null);
            self.counts.push(std::mem::take(&mut self.missing));
        }
        self
    }

    /// Only these levels, in this order, whether or not a row has them.
    pub fn only(self, levels: Vec<Value>) -> Self {
        let all = self.with_missing();
        let found: HashMap<_, _> = all.levels.into_iter().zip(all.counts).collect();
        Self {
            counts: levels.iter().map(|level| found.get(level).copied().unwrap_or(0)).collect(),
            levels,
            missing: 0,
            ..all
        }
    }

    /// Puts the levels in the order of these positions.
    pub fn reordered(mut self, order: &[usize]) -> Self {
        self.levels = order.iter().map(|&at| std::mem::take(&mut self.levels[at])).collect();
        Self { counts: order.iter().map(|&at| self.counts[at]).collect(), ..self }
    }

    /// Positions in `levels`, commonest first, and of a tie the one that `ties` says.
    pub fn by_frequency(&self, ties: Ties) -> Vec<usize> {
        let mut order: Vec<_> = (0..self.levels.len()).collect();
        if ties == Ties::Last {
            order.reverse();
        }
        order.sort_by_key(|&at| Reverse(self.counts[at]));
        order
    }
}

/// Refuses what looks like numbers or, given the `rows` that have a level, like ids. A selector would turn them into
/// meaningless codes.
pub fn require_categories(columns: &Columns, name: &str, levels: &[Value], rows: Option<u64>) -> Result<()> {
    let distinct = levels.len();
    if distinct <= MANY || !columns.is_selector() {
        return Ok(());
    }
    let is_number = |level: &&Value| matches!(level, Value::Text(text) if text.trim().parse::<f64>().is_ok());
    let examples =
        |levels: &mut dyn Iterator<Item = &Value>| levels.take(3).map(Value::quoted).collect::<Vec<_>>().join(", ");
    let found = if levels.iter().filter(is_number).count() * 2 > distinct {
        let strays = examples(&mut levels.iter().filter(|level| !is_number(level) && **level != Value::Null));
        let strays = if strays.is_empty() { strays } else { format!(", but not {strays}") };
        format!("mostly numbers, such as {}{strays}", examples(&mut levels.iter().filter(is_number)))
    } else if rows.is_some_and(|rows| distinct as u64 * 2 > rows) {
        format!("mostly unique, such as {}", examples(&mut levels.iter()))
    } else {
        return Ok(());
    };
    Err(Error::data(format!(
        "`{name}` has {distinct} levels, {found}. If it holds numbers, `cast` it. If it is an id, list it in `keep` or \
             drop it. To encode it anyway, name it in `columns`."
    )))
}

/// The levels that an `option` lists, as values of the column's type.
pub fn listed(option: &str, levels: &[Value], name: &str, ty: Type, takes_missing: bool) -> Result<Vec<Value>> {
    let mut seen = HashSet::new();
    each(levels, |level| match level.to_type(ty).filter(|level| takes_missing || *level != Value::Null) {
        Some(level) if seen.insert(level.clone()) => Ok(level),
        Some(_) => Err(Error::recipe(format!("`{option}` lists {} twice.", level.quoted()))),
        None => Err(Error::recipe(format!("`{name}` is {ty}, so {} can't be one of its levels.", level.quoted()))),
    })
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Ties {
    #[default]
    First,
    Last,
}

/// Which levels stand on their own. One must meet all that are given.
#[derive(Clone, Copy, Default)]
pub struct Lumping {
    pub min_count: Option<u64>,
    pub min_share: Option<f64>,
    pub max_levels: Option<usize>,
    pub ties: Ties,
    pub coverage: Option<f64>,
}

impl Lumping {
    pub fn validate(self) -> Result<Self> {
        match self {
            Self { coverage: Some(share), .. } if share <= 0.0 || share > 1.0 => {
                Err(Error::recipe(format!("`coverage` is a share of the rows, above 0 and up to 1. It is {share}.")))
            }
            Self { min_share: Some(share), .. } if !(0.0..=1.0).contains(&share) => {
                Err(Error::recipe(format!("`min_share` is a share of the rows, from 0 to 1. It is {share}.")))
            }
            Self { max_levels: Some(0), .. } => Err(Error::recipe("`max_levels` must be at least 1.")),
            _ => Ok(self),
        }
    }

    pub fn is_asked_for(self) -> bool {
        self.min_count.is_some() || self.min_share.is_some() || self.max_levels.is_some() || self.coverage.is_some()
    }

    /// The levels that stay and those that are lumped, each in the order that they had.
    pub fn split(self, counted: Counted) -> (Vec<Value>, Vec<Value>) {
        let (total, mut covered) = (counted.counts.iter().sum::<u64>() as f64, 0);
        let mut stays = vec![false; counted.levels.len()];
        for at in counted.by_frequency(self.ties).into_iter().take(self.max_levels.unwrap_or(usize::MAX)) {
            let count = counted.counts[at];
            stays[at] = count >= self.min_count.unwrap_or(0)
                && count as f64 >= counted.rows as f64 * self.min_share.unwrap_or(0.0)
                && self.coverage.is_none_or(|share| covered as f64 / total < share);
            covered += count;
        }
        let mut stays = stays.into_iter();
        counted.levels.into_iter().partition(|_| stays.next() == Some(true))
    }
}

/// What happens to a row whose level the fit didn't see.
pub enum OnUnseen<'a> {
    Count,
    Drop,
    /// With this advice.
    Refuse(&'a str),
}

impl OnUnseen<'_> {
    /// `rows` are those where `x` is unseen, and `encoded` is what the step makes of it.
    pub fn apply(
        self,
        table: &mut Table,
        name: &str,
        when: When,
        rows: NodeId,
        x: NodeId,
        encoded: NodeId,
    ) -> Result<()> {
        match self {
            Self::Count => table.count(name, Effect::Unseen, rows, encoded),
            Self::Drop => _ = table.remove_rows(Some(name), Effect::Dropped, Some(when), rows)?,
            Self::Refuse(advice) => {
                table.refuse(name, when, rows, encoded, Problem::new(x, "aren't among the known levels", advice))
            }
        }
        Ok(())
    }
}
