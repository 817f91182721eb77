//! What the encoders share: counting a column's levels, and lumping the rare ones.

use std::cmp::Reverse;

use crate::error::{Error, Result};
use crate::graph::NodeId;
use crate::plan::{Ask, Effect, Halt, Problem, Table, When};
use crate::types::Value;

/// A selector may choose a column with more levels than this only if it looks like categories.
const MANY: usize = 100;

pub struct Counted {
    /// In rising order.
    pub levels: Vec<Value>,
    pub counts: Vec<u64>,
    pub missing: u64,
}

impl Counted {
    pub fn of(ask: &mut Ask, x: NodeId) -> Result<Self, Halt> {
        let (mut levels, mut counts) = ask.counts(&[x])?;
        if levels.is_empty() {
            return Err(ask.no_values("Loosen the filter."));
        }
        let missing = levels.pop_if(|level| *level == Value::Null).and_then(|_| counts.pop()).unwrap_or(0);
        Ok(Self { levels, counts, missing })
    }

    /// Refuses what looks like numbers or ids, which a selector would turn into meaningless codes.
    pub fn require_categories(&self, name: &str) -> Result<()> {
        let distinct = self.levels.len();
        if distinct <= MANY {
            return Ok(());
        }
        let is_number = |level: &&Value| matches!(level, Value::Text(text) if text.trim().parse::<f64>().is_ok());
        let examples =
            |levels: &mut dyn Iterator<Item = &Value>| levels.take(3).map(Value::quoted).collect::<Vec<_>>().join(", ");
        let found = if self.levels.iter().filter(is_number).count() * 2 > distinct {
            let strays = examples(&mut self.levels.iter().filter(|level| !is_number(level)));
            let strays = if strays.is_empty() { strays } else { format!(", but not {strays}") };
            format!("mostly numbers, such as {}{strays}", examples(&mut self.levels.iter().filter(is_number)))
        } else if distinct as u64 * 2 > self.counts.iter().sum() {
            format!("mostly unique, such as {}", examples(&mut self.levels.iter()))
        } else {
            return Ok(());
        };
        Err(Error::data(format!(
            "`{name}` has {distinct} levels, {found}. If it holds numbers, `cast` it. If it is an id, list it in `keep` or \
             drop it. To encode it anyway, name it in `columns`."
        )))
    }

    /// Positions in `levels`, commonest first, and of a tie the smallest.
    pub fn by_frequency(&self) -> Vec<usize> {
        let mut order: Vec<_> = (0..self.levels.len()).collect();
        order.sort_by_key(|&at| Reverse(self.counts[at]));
        order
    }
}

/// Which levels stand on their own. One must meet all that are given.
#[derive(Clone, Copy)]
pub struct Lumping {
    pub min_count: Option<u64>,
    pub max_levels: Option<usize>,
    pub coverage: Option<f64>,
}

impl Lumping {
    pub fn validate(self) -> Result<Self> {
        match self {
            Self { coverage: Some(share), .. } if share <= 0.0 || share > 1.0 => {
                Err(Error::recipe(format!("`coverage` is a share of the rows, above 0 and up to 1. It is {share}.")))
            }
            Self { max_levels: Some(0), .. } => Err(Error::recipe("`max_levels` must be at least 1.")),
            _ => Ok(self),
        }
    }

    pub fn is_asked_for(self) -> bool {
        self.min_count.is_some() || self.max_levels.is_some() || self.coverage.is_some()
    }

    /// The levels that stay and those that are lumped, each in rising order.
    pub fn split(self, counted: Counted) -> (Vec<Value>, Vec<Value>) {
        let (total, mut covered) = (counted.counts.iter().sum::<u64>() as f64, 0);
        let mut stays = vec![false; counted.levels.len()];
        for at in counted.by_frequency().into_iter().take(self.max_levels.unwrap_or(usize::MAX)) {
            let count = counted.counts[at];
            stays[at] = count >= self.min_count.unwrap_or(0)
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
