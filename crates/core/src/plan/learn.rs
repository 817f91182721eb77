//! How a step asks for statistics, and where what it learns from them is kept.

use std::any::Any;
use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

use indexmap::IndexMap;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value as Json;

use super::{Goal, Table};
use crate::error::{Error, ErrorKind, Result};
use crate::graph::{Graph, NodeId};
use crate::ops::{Curve, Op, Real};
use crate::parallel::Settings;
use crate::stats::{Drawn, Fingerprint, Kind, Moments, Order, Stat, Variety};
use crate::types::{Type, Value};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Request {
    pub kind: Kind,
    pub columns: Vec<NodeId>,
    /// How many of the plan's removals of rows come first.
    pub after: usize,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Stage {
    /// What each part of the next scan starts from.
    Wanted(Stat),
    Known(Stat),
}

/// Something that a step learned of one column.
#[derive(Clone)]
pub enum Stored {
    /// As a fitted file has it.
    Written(Arc<Json>),
    Typed(Arc<dyn Any + Send + Sync>, fn(&dyn Any) -> Json),
}

impl Stored {
    pub fn to_json(&self) -> Json {
        match self {
            Self::Written(json) => (**json).clone(),
            Self::Typed(value, write) => write(value.as_ref()),
        }
    }
}

/// The step, or `None` for the levels of the label, and the column.
pub type Topic = (Option<usize>, String);

/// What carries over from one planning of a recipe to the next.
#[derive(Default)]
pub struct Knowledge {
    pub goal: Goal,
    /// What the latest planning used, in the order that it did.
    pub learned: IndexMap<Topic, Stored>,
    /// What the latest planning asked for to learn the rest, in the order that it did.
    pub requests: IndexMap<Request, Stage>,
    /// For a planning in another process: the stage of each request, in the order that they will be made.
    pub handed_over: VecDeque<Stage>,
    /// The first thing that the latest planning couldn't learn yet.
    pub unknown: Option<Topic>,
    /// For a step that has much to compute from its statistics.
    pub settings: Settings,
    earlier: (HashMap<Topic, Stored>, HashMap<Request, Stage>),
}

impl Knowledge {
    pub(super) fn begin(&mut self) {
        self.earlier = (self.learned.drain(..).collect(), self.requests.drain(..).collect());
        self.unknown = None;
    }
}

/// Why a step's learning stopped.
pub enum Halt {
    /// A statistic isn't known yet.
    Waiting,
    Failed(Error),
}

impl From<Error> for Halt {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

/// The error for a learned value that no fit can have made.
pub fn damaged(column: &str, why: impl std::fmt::Display) -> Error {
    Error::new(ErrorKind::Fitted, format!("What was learned of `{column}` is damaged: {why}."))
}

impl Table<'_> {
    /// What this step knows of `column`: from the fitted file or, at fit, from `learn`. `None` while that waits.
    pub fn learn<T>(&mut self, column: &str, learn: impl FnOnce(&mut Ask) -> Result<T, Halt>) -> Result<Option<Arc<T>>>
    where
        T: Serialize + DeserializeOwned + Send + Sync + 'static,
    {
        let topic = (self.step, column.to_string());
        let value = match self.knowledge.earlier.0.remove(&topic) {
            Some(Stored::Typed(value, _)) => value.downcast().map_err(|_| damaged(column, "it is of another kind"))?,
            Some(Stored::Written(json)) => Arc::new(T::deserialize(&*json).map_err(|error| damaged(column, error))?),
            None => {
                let asked = self.knowledge.requests.len();
                match learn(&mut Ask { graph: self.graph, knowledge: self.knowledge, removals: &self.removals, column })
                {
                    Ok(value) => {
                        // A planning in another process finds this learned, and so won't make these requests.
                        self.knowledge.earlier.1.extend(self.knowledge.requests.drain(asked..));
                        Arc::new(value)
                    }
                    Err(Halt::Failed(error)) => return Err(error.in_column(column)),
                    Err(Halt::Waiting) => {
                        self.knowledge.unknown.get_or_insert(topic);
                        return Ok(None);
                    }
                }
            }
        };
        let write =
            |value: &dyn Any| serde_json::to_value(value.downcast_ref::<T>()).expect("learned values are plain data");
        self.knowledge.learned.insert(topic, Stored::Typed(value.clone(), write));
        Ok(Some(value))
    }
}

/// Statistics of the rows that reach a step. Those asked for before the first `?` share a scan.
/// All skip missing and infinite values.
pub struct Ask<'a> {
    graph: &'a mut Graph,
    knowledge: &'a mut Knowledge,
    removals: &'a [NodeId],
    pub column: &'a str,
}

impl Ask<'_> {
    fn stat(&mut self, kind: Kind, columns: Vec<NodeId>) -> Result<&Stat, Halt> {
        if columns.iter().chain(self.removals).any(|&node| self.graph[node].pending) {
            return Err(Halt::Waiting);
        }
        let Knowledge { requests, handed_over, earlier, .. } = &mut *self.knowledge;
        let stage =
            requests.entry(Request { kind, columns, after: self.removals.len() }).or_insert_with_key(|request| {
                let known = handed_over.pop_front().or_else(|| earlier.1.remove(request));
                known.unwrap_or_else(|| Stage::Wanted(Stat::new(&request.kind)))
            });
        if let Stage::Known(stat) = stage { Ok(stat) } else { Err(Halt::Waiting) }
    }

    /// The error for a column that has nothing to learn from.
    pub fn no_values(&self, advice: &str) -> Halt {
        let cause = if self.removals.is_empty() { "" } else { " in the rows that earlier steps leave" };
        Error::data(format!("`{}` has no values{cause}, so there is nothing to learn from. {advice}", self.column))
            .into()
    }

    pub fn moments(&mut self, x: NodeId, order: Order) -> Result<Moments, Halt> {
        // The moments of f(fill(x)) are those of f(x) and some copies of f(the fill), so they needn't wait for the fill.
        let filled = Filled::find(self.graph, x);
        let columns = filled.as_ref().map_or(vec![x, x], |filled| vec![filled.without(self.graph), filled.source]);
        let Stat::Moments(moments, gaps) = self.stat(Kind::Moments(order), columns)? else { unreachable!("as asked") };
        let (mut moments, gaps) = (moments.clone(), *gaps);
        if let Some(filled) = filled {
            moments.add(filled.curves.iter().fold(filled.value.ok_or(Halt::Waiting)?, |x, curve| curve.at(x)), gaps);
        }
        Ok(moments)
    }

    /// The keys, end to end and in rising order, and what `finish` makes of each one's moments.
    pub fn grouped_moments<T: Copy + Send>(
        &mut self,
        x: NodeId,
        by: &[NodeId],
        order: Order,
        finish: impl Fn(&Moments) -> T + Sync,
    ) -> Result<(Vec<Value>, Vec<T>), Halt> {
        let (types, threads) = (self.graph.types(by), self.settings().threads);
        let Stat::MomentsBy(pooled) = self.stat(Kind::MomentsBy(order), [&[x], by].concat())? else {
            unreachable!("as asked")
        };
        Ok(pooled.groups().sorted(&types, &pooled.read(threads, finish)?))
    }

    pub fn fingerprint(&mut self, features: &[NodeId], labels: &[NodeId]) -> Result<&Fingerprint, Halt> {
        let stat = self.stat(Kind::Fingerprint(features.len()), [features, labels].concat())?;
        let Stat::Fingerprint(fingerprint) = stat else { unreachable!("as asked") };
        Ok(fingerprint)
    }

    pub fn variety(&mut self, x: NodeId) -> Result<&Variety, Halt> {
        let Stat::Variety(variety) = self.stat(Kind::Variety, vec![x])? else { unreachable!("as asked") };
        Ok(variety)
    }

    /// Empty if there are no values.
    pub fn quantiles(&mut self, x: NodeId, shares: &[f64]) -> Result<Vec<f64>, Halt> {
        Ok(self.quantiles_and_ceilings(x, shares)?.into_iter().map(|(quantile, _)| quantile).collect())
    }

    /// Each quantile, and the least value that isn't below it.
    pub fn quantiles_and_ceilings(&mut self, x: NodeId, shares: &[f64]) -> Result<Vec<(f64, f64)>, Halt> {
        let kind = Kind::Quantiles(shares.iter().copied().map(Real).collect());
        let Stat::Search(_, groups) = self.stat(kind, vec![x])? else { unreachable!("as asked") };
        Ok(groups.groups().first().map(|search| search.quantiles_and_ceilings(shares).collect()).unwrap_or_default())
    }

    /// The keys, end to end and in rising order, and each one's median, which is NaN if it has no values.
    pub fn medians(&mut self, x: NodeId, by: &[NodeId]) -> Result<(Vec<Value>, Vec<f64>), Halt> {
        let (kind, types) = (Kind::Quantiles(vec![Real(0.5)]), self.graph.types(by));
        let Stat::Search(shares, groups) = self.stat(kind, [&[x], by].concat())? else { unreachable!("as asked") };
        let medians = groups.groups().iter().map(|search| search.quantiles_and_ceilings(shares).next());
        Ok(groups
            .sorted(&types, &medians.map(|found| found.map_or(f64::NAN, |(median, _)| median)).collect::<Vec<_>>()))
    }

    /// Up to about `size` distinct rows, of those that have a value in the first column.
    pub fn sample(&mut self, columns: &[NodeId], size: usize) -> Result<Vec<Drawn>, Halt> {
        let types = self.graph.types(columns);
        let Stat::Sample(sample) = self.stat(Kind::Sample(size), columns.into())? else { unreachable!("as asked") };
        Ok(sample.drawn(&types))
    }

    /// A sample of distinct floats, rising, each with the number of rows that it stands for.
    pub fn sample_of_numbers(&mut self, x: NodeId) -> Result<Vec<(f64, f64)>, Halt> {
        let finite = self.curve(Curve::Finite, x);
        let drawn = self.sample(&[finite], 1 << 15)?.into_iter();
        let mut numbers: Vec<_> = drawn.filter_map(|row| Some((row.values[0].as_float()?, row.weight))).collect();
        numbers.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
        Ok(numbers)
    }

    /// A function of a column, to ask about.
    pub fn curve(&mut self, curve: Curve, x: NodeId) -> NodeId {
        self.graph.add(Op::Curve(curve), &[x], Type::Float)
    }

    pub fn settings(&self) -> &Settings {
        &self.knowledge.settings
    }

    /// Each distinct combination of `keys`, end to end, in rising order with missing last, and its number of rows.
    pub fn counts(&mut self, keys: &[NodeId]) -> Result<(Vec<Value>, Vec<u64>), Halt> {
        let types = self.graph.types(keys);
        let Stat::Counts(groups) = self.stat(Kind::Counts, keys.into())? else { unreachable!("as asked") };
        Ok(groups.sorted(&types, groups.groups()))
    }
}

/// A float that is `curves` applied to `source` after its gaps were filled.
struct Filled {
    source: NodeId,
    value: Option<f64>,
    curves: Vec<Curve>,
}

impl Filled {
    fn find(graph: &Graph, mut node: NodeId) -> Option<Self> {
        let mut curves = Vec::new();
        let value = loop {
            match &graph[node].op {
                Op::PendingFill => break None,
                Op::Curve(Curve::Fill(value)) => break Some(value.0),
                Op::Curve(curve) if curve.keeps_gaps() => curves.insert(0, curve.clone()),
                _ => return None,
            }
            node = graph[node].args[0];
        };
        Some(Self { source: graph[node].args[0], value, curves })
    }

    fn without(&self, graph: &mut Graph) -> NodeId {
        self.curves.iter().fold(self.source, |x, curve| graph.add(Op::Curve(curve.clone()), &[x], graph[x].ty))
    }
}

/// A test for invalid values, as it would be if no gap had been filled. A learned fill lies among the values, so
/// where they are all valid it is too, and the test needn't wait for it.
pub fn unfilled(graph: &mut Graph, test: NodeId) -> NodeId {
    let node = graph[test].clone();
    if !matches!(node.op, Op::Lost | Op::Infinite) {
        return test;
    }
    let strip = |&arg: &NodeId| Filled::find(graph, arg).map_or(arg, |filled| filled.without(graph));
    let args: Vec<_> = node.args.iter().map(strip).collect();
    graph.add(node.op, &args, node.ty)
}
