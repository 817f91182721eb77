//! Steps whose results depend on other rows.
//!
//! Such a step names the nodes that it reads. Its results enter the graph as further input columns, which a pass over
//! the rows adds to the source before the row-wise program runs.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::{Check, Effect, Field, Form, Suits, Table, Trail, When};
use crate::error::{Error, Result, did_you_mean, each};
use crate::graph::NodeId;
use crate::history::{Axis, Feature, Lookup, Periods};
use crate::ops::Op;
use crate::stats::Order;
use crate::types::{Type, Value};

/// How the name of a column that a pass adds begins.
const STAGED: &str = "__samefit_";

pub fn is_staged(name: &str) -> bool {
    name.starts_with(STAGED)
}

/// Which rows belong together, and their order.
#[derive(Clone, Debug, PartialEq)]
pub struct Grouping {
    pub by: Vec<(String, NodeId)>,
    /// The time, then the columns that break its ties.
    pub order: Vec<(String, NodeId)>,
    pub axis: Axis,
    /// Whether tied rows may go in any order, where the input has none.
    pub any_ties: bool,
}

impl Grouping {
    pub fn nodes(&self) -> impl Iterator<Item = NodeId> {
        self.by.iter().chain(&self.order).map(|&(_, node)| node)
    }

    pub fn has(&self, column: &str) -> bool {
        self.by.iter().chain(&self.order).any(|(name, _)| name == column)
    }

    /// As a formula ends.
    pub fn describe(&self) -> String {
        let clause = |(words, columns): (&str, &Vec<(String, NodeId)>)| {
            let names: Vec<_> = columns.iter().map(|(name, _)| name.as_str()).collect();
            (!names.is_empty()).then(|| format!("{words} {}", names.join(", ")))
        };
        [("by", &self.by), ("order by", &self.order)].into_iter().filter_map(clause).collect::<Vec<_>>().join(" ")
    }
}

#[derive(Clone, Debug)]
pub enum Work {
    Window,
    Join(Lookup),
    Aggregate,
    Complete(Periods),
}

#[derive(Clone, Debug)]
pub enum Rule {
    Feature(Feature),
    /// One of the keys, by position.
    Key(usize),
    Time,
    /// The value, in the rows that were there.
    Carried,
    /// A column of the joined table.
    Joined(String),
    Unmatched,
}

/// A column that a pass gives.
#[derive(Clone, Debug)]
pub struct Outcome {
    /// Its name in the source that the pass gives.
    pub name: String,
    /// Its name in the recipe.
    pub column: String,
    /// The step that makes it, which may be later than its pass's first.
    pub step: usize,
    pub ty: Type,
    pub rule: Rule,
    pub from: Option<NodeId>,
    /// Whether it sees only earlier rows' values, so that they may be labels.
    pub is_delayed: bool,
}

impl Outcome {
    /// Whether the rows that the pass gives can't do without it.
    pub fn is_key(&self) -> bool {
        matches!(self.rule, Rule::Key(_) | Rule::Time)
    }
}

/// One pass over the rows, entity by entity.
#[derive(Clone, Debug)]
pub struct Keyed {
    pub step: usize,
    pub grouping: Grouping,
    pub work: Work,
    pub outcomes: Vec<Outcome>,
    /// Those of the steps before it.
    pub checks: Vec<Check>,
    /// The fit's earliest time, if it reads earlier rows.
    pub start: Option<Value>,
    /// Whether all that it reads has been learned.
    pub is_ready: bool,
}

impl Keyed {
    /// Whether it gives other rows than it takes.
    pub fn reshapes(&self) -> bool {
        matches!(self.work, Work::Aggregate | Work::Complete(_))
    }

    pub fn reads(&self) -> impl Iterator<Item = NodeId> {
        self.grouping.nodes().chain(self.outcomes.iter().filter_map(|outcome| outcome.from))
    }
}

/// What passes read of the rows that the row-wise program runs on.
pub fn read_by_passes(passes: &[Keyed]) -> impl Iterator<Item = NodeId> {
    passes.iter().rev().take_while(|pass| !(pass.reshapes() && pass.is_ready)).flat_map(Keyed::reads)
}

#[derive(Serialize, Deserialize)]
struct Start {
    start: Value,
}

impl Table<'_> {
    pub fn zone(&self) -> Option<&crate::time::Zone> {
        self.recipe.zone()
    }

    pub fn grouping(&mut self, by: &[String], order: &[String], any_ties: bool) -> Result<Grouping> {
        let [by, times] = [by, order].map(|names| self.named(names, Suits::PLAIN));
        let (by, times) = (by?, times?);
        let mut key = |field: &Field| Ok((field.name.clone(), self.key(field)?));
        let (by, mut order) = (each(&by, &mut key)?, each(&times, &mut key)?);
        let axis = match times.first() {
            None => Type::Integer,
            Some(field) if field.ty.is_time() || field.ty.is_number() => field.ty,
            Some(field) if field.ty == Type::Null => {
                order[0].1 = self.graph.retype(field.node, Type::Timestamp);
                Type::Timestamp
            }
            Some(Field { name, ty, .. }) => {
                let message =
                    format!("`{name}` is {ty}, and rows go in order of a time, a date or a number. `cast` it first.");
                return Err(Error::recipe(message).in_column(name));
            }
        };
        Ok(Grouping { by, order, axis: Axis(axis), any_ties })
    }

    /// The columns of a table that the call gave.
    pub fn joined(&self, name: &str) -> Result<IndexMap<String, Type>> {
        self.inputs.tables.get(name).cloned().ok_or_else(|| no_table(name, self.inputs.tables.keys()))
    }

    /// A column's values, for a pass that may make them missing, and their form after that.
    pub fn carried(&mut self, field: &Field) -> Result<(NodeId, Form)> {
        Ok(match field.form {
            Form::Plain if matches!(field.ty, Type::Float | Type::Null) => (self.number(field)?, Form::Plain),
            Form::Plain | Form::Flags => (field.node, field.form),
            Form::Flag | Form::Code => (field.node, Form::Code),
        })
    }

    pub fn outcome(&self, column: &str, ty: Type, rule: Rule, from: Option<NodeId>) -> Outcome {
        let name = format!("{STAGED}{}_{column}", self.step.map_or(0, |step| step + 1));
        Outcome { name, column: column.into(), step: self.step.unwrap_or_default(), ty, rule, from, is_delayed: false }
    }

    /// A column that starts at this step.
    pub fn fresh(&self, name: &str, node: NodeId, form: Form, formula: String, source: Option<&Field>) -> Field {
        let ty = if form == Form::Plain { self.graph[node].ty } else { Type::Integer };
        let mut lineage = source.map_or_else(Vec::new, |source| source.lineage.clone());
        lineage.extend(self.step.map(|step| (step, name.into())));
        let trail = Trail::Start(name.into());
        Field { name: name.into(), node, ty, form, formula, lineage, trail, place: (0, 0) }
    }

    /// Adds a pass, and gives the node of each outcome.
    pub fn keyed(
        &mut self,
        grouping: Grouping,
        work: Work,
        outcomes: Vec<Outcome>,
        reads_earlier_rows: bool,
    ) -> Result<Vec<NodeId>> {
        let start = if reads_earlier_rows { self.learn_start(&grouping)? } else { None };
        let (step, checks) = (self.step.unwrap_or_default(), Vec::new());
        let mut pass = Keyed { step, grouping, work, outcomes, checks, start, is_ready: false };
        if pass.reshapes() {
            self.record_labels()?;
        }
        pass.checks = self.checks.clone();
        // Once the rows are others, nothing more can be learned of these.
        pass.is_ready = !(pass.reshapes() && self.knowledge.unknown.is_some())
            && self.passes.last().is_none_or(|earlier| earlier.is_ready)
            && pass.reads().chain(self.removals.iter().copied()).all(|node| !self.graph[node].pending);
        let leaks: Vec<_> = pass.outcomes.iter().filter(|outcome| self.leaks(&pass.grouping, outcome)).collect();
        self.label.staged.extend(leaks.into_iter().map(|outcome| outcome.name.clone()));
        self.from_label.clear();
        let node = |outcome: &Outcome| {
            let input = self.graph.input(&outcome.name, outcome.ty);
            if pass.is_ready { input } else { self.pending(&[input], outcome.ty) }
        };
        let nodes = pass.outcomes.iter().map(node).collect();
        if pass.reshapes() {
            self.leave_rows_behind(&pass)?;
        }
        self.add_pass(pass);
        Ok(nodes)
    }

    fn leaks(&mut self, grouping: &Grouping, outcome: &Outcome) -> bool {
        let keys: Vec<_> = match outcome.rule {
            Rule::Key(_) | Rule::Time | Rule::Carried => Vec::new(),
            _ => grouping.nodes().collect(),
        };
        let values = outcome.from.filter(|&from| !outcome.is_delayed || self.holds_later_labels(from));
        keys.into_iter().chain(values).any(|node| self.is_from_label(node))
    }

    /// Whether a pass has brought later rows' labels into `node`, which no delay then keeps out.
    fn holds_later_labels(&self, node: NodeId) -> bool {
        let mut ahead: Vec<&str> = Vec::new();
        for outcome in self.passes.iter().flat_map(|pass| &pass.outcomes) {
            let carries = |from| self.graph.inputs(&self.graph.reach([from])).any(|name| ahead.contains(&name));
            let reads_ahead = matches!(outcome.rule, Rule::Feature(feature) if feature.reads_later_rows());
            if self.label.staged.contains(&outcome.name) && (reads_ahead || outcome.from.is_some_and(carries)) {
                ahead.push(&outcome.name);
            }
        }
        self.graph.inputs(&self.graph.reach([node])).any(|name| ahead.contains(&name))
    }

    fn learn_start(&mut self, grouping: &Grouping) -> Result<Option<Value>> {
        let Some((name, time)) = grouping.order.first() else { return Ok(None) };
        let (x, ty) = (self.graph.float(*time), grouping.axis.0);
        let learned = self.learn(name, |ask| {
            let start = match ask.moments(x, Order::Range)?.min() {
                none if none.is_nan() => Value::Null,
                start if ty == Type::Float => Value::Float(start),
                start => Value::from_integer(start as i64, ty),
            };
            Ok(Start { start })
        })?;
        Ok(learned.and_then(|learned| learned.start.to_type(ty)).filter(|start| *start != Value::Null))
    }

    /// From here on the plan is about the rows that `pass` gives.
    fn leave_rows_behind(&mut self, pass: &Keyed) -> Result<()> {
        if self.checks.iter().any(|check| check.effect == Effect::Rejected) {
            return Err(Error::recipe(
                "An earlier step puts rows in quarantine, and this one gives other rows than it takes. Use `invalid: missing` \
                 or a `filter` up to here, or set the rows aside with a recipe of their own.",
            ));
        }
        self.passes_extras = false;
        if pass.is_ready {
            self.checks.clear();
            self.removals.clear();
        } else {
            let unknown = self.graph.add(Op::Pending, &[], Type::Boolean);
            self.check(None, Effect::Dropped, When::Always, unknown);
        }
        Ok(())
    }

    /// Windows over the same rows in the same order share a pass, unless one reads another's results.
    fn add_pass(&mut self, pass: Keyed) {
        let removals = |pass: &Keyed| pass.checks.iter().filter(|check| check.effect.removes_rows()).count();
        let reached = self.graph.reach(pass.reads());
        if let Some(last) = self.passes.last_mut()
            && matches!((&last.work, &pass.work), (Work::Window, Work::Window))
            && (&last.grouping, removals(last), true) == (&pass.grouping, removals(&pass), pass.is_ready)
            && !self.graph.inputs(&reached).any(|name| last.outcomes.iter().any(|outcome| outcome.name == name))
        {
            last.outcomes.extend(pass.outcomes);
            (last.checks, last.start) = (pass.checks, last.start.take().or(pass.start));
        } else {
            self.passes.push(pass);
        }
    }

    /// Whether `node` is a column as it came in, perhaps among other rows by now, or one that the target is made from.
    pub(super) fn is_given(&self, node: NodeId) -> bool {
        let is_waiting = self.graph[node].op == Op::Pending;
        let inner = self.graph[node].args.first().filter(|_| is_waiting).unwrap_or(&node);
        let Some(name) = self.graph[*inner].input() else { return false };
        match self.passes.iter().flat_map(|pass| &pass.outcomes).find(|outcome| outcome.name == name) {
            Some(outcome) => {
                matches!(outcome.rule, Rule::Key(_) | Rule::Time | Rule::Carried)
                    || self.label.inputs.contains(&outcome.name)
            }
            None => !is_waiting,
        }
    }

    /// The columns that `node` is made from: inputs, and those of joined tables. Keys and times don't count.
    pub(super) fn ingredients(&self, node: NodeId) -> Vec<String> {
        let mut roots = vec![node];
        for pass in self.passes.iter().rev() {
            let reached = self.graph.reach(roots.iter().copied());
            let is_read = |outcome: &&Outcome| self.graph.inputs(&reached).any(|name| name == outcome.name);
            roots.extend(pass.outcomes.iter().filter(is_read).filter_map(|outcome| outcome.from));
        }
        self.graph.inputs(&self.graph.reach(roots)).map(String::from).collect()
    }
}

pub fn no_table<'a>(name: &str, given: impl Iterator<Item = &'a String>) -> Error {
    let hint = did_you_mean(name, given.map(String::as_str));
    Error::data(format!(
        "No table `{name}` was given.{hint} Pass `tables={{\"{name}\": frame}}`, or `--table {name}=FILE` to the command."
    ))
}
