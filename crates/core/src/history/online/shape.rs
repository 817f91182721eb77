//! The programs for rows that have one set of columns.

use std::sync::Arc;

use indexmap::IndexSet;

use super::Online;
use super::runner::{Cell, Row};
use crate::error::{Error, Result, did_you_mean};
use crate::graph::Graph;
use crate::history::staged::refuse_reserved_names;
use crate::host::Functions;
use crate::run::{Output, RowProgram, RowTransform, Want};
use crate::types::Value;

const MOST_EXTRAS: usize = 10_000;

/// A position is one of the row's own columns or, past those, one of the stages' outcomes.
pub struct Shape {
    columns: IndexSet<String, foldhash::fast::RandomState>,
    /// The first stage that such a row goes through.
    pub first: usize,
    /// Whether such a row holds only an aggregate's key.
    pub is_lookup: bool,
    /// For each stage from the first, what computes its [nodes](super::stage::Stage::nodes).
    pub readers: Vec<RowProgram>,
    pub transform: RowTransform,
    pub is_aggregated: bool,
    /// The first position that the transform reads. After an aggregate, the event's own columns are gone.
    pub start: usize,
    pub names: Arc<[String]>,
    /// The outputs before a row is run.
    pub blank: Vec<Cell>,
}

impl Shape {
    pub fn new(online: &Online, row: &Row, functions: &Functions) -> Result<Self> {
        let mut columns = IndexSet::default();
        if let Some((name, _)) = row.iter().find(|(name, _)| !columns.insert(name.to_string())) {
            return Err(Error::data(format!("The row has `{name}` twice.")).in_column(name));
        }
        if columns.iter().filter(|name| !online.fitted.inputs().contains_key(*name)).count() > MOST_EXTRAS {
            return Err(Error::data(format!(
                "A row can have up to {MOST_EXTRAS} columns that the fit didn't. Send fewer."
            )));
        }
        let mut names: Vec<&str> = columns.iter().map(String::as_str).collect();
        refuse_reserved_names(names.iter().copied())?;
        let (planned, aggregate) = (online.planned(), online.aggregate());
        let lookup = aggregate.map(|at| key_reader(online, at, &names)).transpose()?.flatten();
        let (first, is_lookup) = (aggregate.filter(|_| lookup.is_some()).unwrap_or(0), lookup.is_some());
        let (mut readers, mut start) = (Vec::from_iter(lookup), 0);
        for (at, stage) in online.stages.iter().enumerate().skip(first) {
            if at - first == readers.len() {
                let (nodes, mut absent) = (Vec::from_iter(stage.nodes().map(Some)), Vec::new());
                planned
                    .graph
                    .spread(&mut absent, |name| !columns.contains(name) && !names[columns.len()..].contains(&name));
                let checks = planned.checks(&stage.keyed, &absent, false, &nodes);
                let wants: Vec<_> = stage.nodes().map(Want::last).collect();
                readers.push(RowProgram::new(planned.graph, planned.recipe, &checks, &wants, &names)?);
            }
            start = if stage.keyed.reshapes() { names.len() } else { start };
            names.extend(stage.outcomes.iter().map(|outcome| outcome.name.as_str()));
        }
        let mut transform = RowTransform::new(&online.fitted, &names[start..], true)?;
        transform.lend(functions.clone());
        readers.iter_mut().for_each(|reader| reader.lend(functions.clone()));
        let (names, outputs): (Vec<_>, Vec<_>) = transform.outputs().into_iter().unzip();
        let blank = outputs.into_iter().map(|output| match output {
            Output::Passed(position) => Cell::Passed(position),
            Output::Flag => Cell::Value(Value::Integer(0)),
            Output::Computed => Cell::Value(Value::Null),
        });
        let (names, blank) = (names.into(), blank.collect());
        Ok(Self {
            columns,
            first,
            is_lookup,
            readers,
            transform,
            is_aggregated: aggregate.is_some(),
            start,
            names,
            blank,
        })
    }

    /// Roughly the bytes that it takes.
    pub fn weight(&self) -> usize {
        self.columns.iter().chain(&*self.names).map(|name| 2 * name.len() + 1000).sum()
    }

    /// If the row has just these columns, where it has each. That is empty if they are in the same order.
    pub fn order_of(&self, row: &Row) -> Option<Vec<usize>> {
        if row.len() != self.columns.len() {
            return None;
        } else if self.columns.iter().zip(row).all(|(ours, (name, _))| ours == name) {
            return Some(Vec::new());
        }
        let mut order = vec![usize::MAX; row.len()];
        for (at, (name, _)) in row.iter().enumerate() {
            order[self.columns.get_index_of(&**name)?] = at;
        }
        (!order.contains(&usize::MAX)).then_some(order)
    }
}

/// What computes an aggregate's key, if that is all that the row holds: as the input has it, or as the output does.
fn key_reader(online: &Online, stage: usize, names: &[&str]) -> Result<Option<RowProgram>> {
    let (fitted, by) = (&online.fitted, &online.stages[stage].keyed.grouping.by);
    let (graph, nodes) = (fitted.graph(), by.iter().map(|&(_, node)| node));
    let holds_only =
        |key: Vec<&str>| key.iter().all(|name| names.contains(name)) && names.iter().all(|name| key.contains(name));
    let reader = |graph, wants: Vec<_>| RowProgram::new(graph, fitted.recipe(), &[], &wants, names).map(Some);
    if holds_only(graph.inputs(&graph.reach(nodes.clone())).collect()) {
        return reader(graph, nodes.map(Want::last).collect());
    }
    if holds_only(by.iter().map(|(name, _)| name.as_str()).collect()) {
        let mut own = Graph::default();
        let wants = by.iter().map(|(name, node)| Want::last(own.input(name, graph[*node].ty))).collect();
        return reader(&own, wants);
    }
    match by.iter().find(|(name, _)| !names.contains(&name.as_str())) {
        Some((name, _)) if names.iter().all(|name| !fitted.inputs().contains_key(*name)) => {
            let hint = did_you_mean(name, names.iter().copied());
            Err(Error::data(format!("The row has no `{name}`, which is the key.{hint}")).in_column(name))
        }
        _ => Ok(None),
    }
}
