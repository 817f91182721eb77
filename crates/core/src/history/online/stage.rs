//! One pass, as it runs on events.

use indexmap::IndexSet;
use serde::Serialize;

use crate::error::{Error, Result};
use crate::fitted::Fitted;
use crate::graph::NodeId;
use crate::history::Feature;
use crate::history::saved::{append, typed_list};
use crate::plan::{Keyed, Outcome, Rule, Work};
use crate::types::{Type, Value};

/// Far above any real key, and below what a database can index.
const LONGEST_KEY: usize = 16 << 10;

pub struct Stage {
    pub keyed: Keyed,
    /// Those that are served.
    pub outcomes: Vec<Outcome>,
    /// What the features are of, once each.
    pub values: Vec<(NodeId, Type)>,
    /// Each feature, with its position among the values and its result's type.
    pub features: Vec<(Feature, usize, Type)>,
}

impl Stage {
    pub fn new(fitted: &Fitted, pass: usize, outcomes: Vec<Outcome>) -> Self {
        let mut values = IndexSet::new();
        let feature = |outcome: &Outcome| match (&outcome.rule, outcome.from) {
            (&Rule::Feature(feature), Some(node)) => {
                Some((feature, values.insert_full((node, fitted.graph()[node].ty)).0, outcome.ty))
            }
            _ => None,
        };
        let features = outcomes.iter().filter_map(feature).collect();
        Self { keyed: fitted.plan().passes[pass].clone(), outcomes, values: values.into_iter().collect(), features }
    }

    pub fn table(&self) -> Option<&str> {
        if let Work::Join(lookup) = &self.keyed.work { Some(&lookup.table) } else { None }
    }

    /// What it reads of an event: the keys, the order, then the values.
    pub fn nodes(&self) -> impl Iterator<Item = NodeId> {
        self.keyed.grouping.nodes().chain(self.values.iter().map(|&(node, _)| node))
    }

    /// The bytes that an entity is kept under.
    pub fn key(&self, key: &[Value]) -> Result<Vec<u8>> {
        #[derive(Serialize)]
        struct Key<'a>(#[serde(with = "typed_list")] &'a [Value]);

        let mut bytes = Vec::new();
        append(&mut bytes, &Key(key));
        if bytes.len() <= LONGEST_KEY {
            return Ok(bytes);
        }
        let (name, found) = (&self.keyed.grouping.by[0].0, bytes.len());
        Err(Error::data(format!("A key can have up to {LONGEST_KEY} bytes, and `{name}` makes one of {found}."))
            .in_column(name))
    }
}
