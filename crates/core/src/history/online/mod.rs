//! History for events that come one at a time.
//!
//! Each pass is a [stage](stage), which keeps an [`Entity`] for every key. A [`Runner`] takes a request's rows through
//! the stages and then the row-wise program. Where entities are kept is the host's concern: see [`Entities`].

mod entity;
mod materialize;
mod runner;
mod shape;
mod stage;

use std::collections::HashSet;
use std::sync::Arc;

pub use entity::Entity;
pub(super) use entity::Match;
pub use materialize::Keep;
pub use runner::{Answer, Cell, Datum, Entities, Reply, Request, Row, Runner};
use serde_json::json;

use self::stage::Stage;
use super::passes::{Passes, Planned};
use crate::error::{Error, Result};
use crate::fitted::{Fitted, checksum};
use crate::host::Functions;
use crate::ops::Op;
use crate::plan::{Keyed, Outcome, Role, Rule, Work, no_table};
use crate::run::Purpose;
use crate::types::Type;

/// A fitted file that can answer one event at a time. Cheap to clone.
#[derive(Clone)]
pub struct Online {
    fitted: Fitted,
    stages: Arc<[Arc<Stage>]>,
}

impl Online {
    /// Fails if a feature needs what no service has when an event comes: later rows, or labels.
    pub fn new(fitted: &Fitted) -> Result<Self> {
        let planned @ Planned { recipe, graph, plan, .. } = fitted.passes(Purpose::New).planned;
        let [required, wanted] = [false, true].map(|all| planned.read(all));
        let mut unknown: HashSet<&str> = plan.label_inputs.iter().map(String::as_str).collect();
        let (mut stages, mut problems, mut is_aggregated) = (Vec::new(), Vec::new(), false);
        for (at, pass) in plan.passes.iter().enumerate() {
            let mut marks = Vec::new();
            graph.spread(&mut marks, |name| unknown.contains(name));
            let mut outcomes = Vec::new();
            for outcome in pass.outcomes.iter().filter(|outcome| wanted.contains(outcome.name.as_str())) {
                let reads_unknown = pass.grouping.nodes().chain(outcome.from).any(|node| marks[node.index()]);
                match obstacle(pass, outcome, reads_unknown, is_aggregated) {
                    None => outcomes.push(outcome.clone()),
                    // What only the target or a kept column needs goes quietly, as it does in a batch that lacks it.
                    Some(_) if !required.contains(outcome.name.as_str()) => _ = unknown.insert(&outcome.name),
                    Some(error) => problems.push(recipe.locate(Some(outcome.step), error)),
                }
            }
            // Later steps' problems may only follow from these.
            problems.dedup();
            Error::all(std::mem::take(&mut problems))?;
            is_aggregated |= pass.reshapes();
            stages.extend((!outcomes.is_empty()).then(|| Arc::new(Stage::new(fitted, at, outcomes))));
        }
        Ok(Self { fitted: fitted.clone(), stages: stages.into() })
    }

    pub fn fitted(&self) -> &Fitted {
        &self.fitted
    }

    /// Whether it reads anything but the event.
    pub fn has_state(&self) -> bool {
        !self.stages.is_empty()
    }

    /// Whether it reads earlier events.
    pub fn has_history(&self) -> bool {
        self.stages.iter().any(|stage| stage.table().is_none())
    }

    /// For each stage, the table that it joins. One with none keeps history.
    pub fn tables(&self) -> impl Iterator<Item = Option<&str>> {
        self.stages.iter().map(|stage| stage.table())
    }

    /// Fails unless every table that it joins is among these.
    pub fn require_tables<'a>(&self, given: impl Iterator<Item = &'a String> + Clone) -> Result<()> {
        let absent = self.tables().flatten().find(|name| given.clone().all(|given| given != name));
        absent.map_or(Ok(()), |name| Err(no_table(name, given)))
    }

    /// Fails if a `call` step's function isn't among these.
    pub fn require_functions(&self, functions: &Functions) -> Result<()> {
        let (graph, outputs) = (self.fitted.graph(), self.fitted.plan().outputs.iter());
        let features = outputs.filter(|(_, role)| *role == Role::Feature).map(|(field, _)| field.node);
        let reached = graph.reach(features.chain(self.stages.iter().flat_map(|stage| stage.nodes())));
        graph.nodes().zip(reached).try_for_each(|(node, is_reached)| match &node.op {
            Op::Call(signature) if is_reached => functions.find(signature).map(drop),
            _ => Ok(()),
        })
    }

    /// The columns that an event may have, each with whether it must.
    pub fn inputs(&self) -> Vec<(&str, Type, bool)> {
        let (graph, mut required) = (self.fitted.graph(), self.planned().read(false));
        let reached = graph.reach(self.stages.iter().flat_map(|stage| stage.nodes()));
        required.extend(graph.inputs(&reached));
        self.fitted.inputs().iter().map(|(name, &ty)| (name.as_str(), ty, required.contains(name.as_str()))).collect()
    }

    /// If it aggregates, the names of the key.
    pub fn entity_key(&self) -> Option<Vec<&str>> {
        let grouping = &self.stages[self.aggregate()?].keyed.grouping;
        Some(grouping.by.iter().map(|(name, _)| name.as_str()).collect())
    }

    /// The point that an `as_of` names, if it aggregates over time.
    pub fn as_of(&self, text: &str) -> Result<Option<i64>> {
        let grouping = self.aggregate().map(|at| &self.stages[at].keyed.grouping);
        let timed = grouping.filter(|grouping| !grouping.order.is_empty());
        timed.map(|grouping| grouping.axis.as_of(text, self.fitted.recipe().zone())).transpose()
    }

    /// A hash of all that the state depends on: the settings, the input's types, and the steps up to the last that
    /// keeps state, with what they learned. A refit that changes only later steps has the same.
    pub fn fingerprint(&self) -> String {
        let (recipe, inputs) = (self.fitted.recipe(), self.fitted.fit_inputs());
        let outcomes: Vec<_> = self.stages.iter().flat_map(|stage| &stage.outcomes).collect();
        let steps = outcomes.iter().map(|outcome| outcome.step + 1).max().unwrap_or(0);
        let mut written = recipe.to_json().clone();
        written["steps"].as_array_mut().into_iter().for_each(|all| all.truncate(steps));
        // All that a keyed step learns is where the fit's rows began.
        let keyed: HashSet<_> =
            self.fitted.plan().passes.iter().flat_map(|pass| &pass.outcomes).map(|outcome| outcome.step).collect();
        let learned = self.fitted.knowledge().learned;
        let mut learned: Vec<_> =
            learned.iter().filter(|((step, _), _)| step.is_some_and(|at| at < steps && !keyed.contains(&at))).collect();
        learned.sort_by_key(|(topic, _)| *topic);
        let learned: Vec<_> = learned.into_iter().map(|(topic, stored)| (topic, stored.to_json())).collect();
        let stages = self.stages.iter().map(|stage| stage.outcomes.iter().map(|outcome| (&outcome.name, outcome.ty)));
        let stages: Vec<Vec<_>> = stages.map(Iterator::collect).collect();
        checksum(&json!([written, inputs.types, inputs.tables, self.fitted.plan().label_inputs, learned, stages]))
    }

    /// An entity of this stage that has no past.
    pub fn entity(&self, stage: usize) -> Entity {
        Entity::new(&self.stages[stage])
    }

    fn aggregate(&self) -> Option<usize> {
        self.stages.iter().position(|stage| stage.keyed.reshapes())
    }

    fn planned(&self) -> Planned<'_> {
        let fitted = &self.fitted;
        Planned { recipe: fitted.recipe(), graph: fitted.graph(), plan: fitted.plan(), purpose: Purpose::New }
    }

    fn passes(&self) -> Passes<'_> {
        Passes::giving(self.planned(), self.stages.iter().flat_map(|stage| &stage.outcomes))
    }
}

/// Why an outcome can't be given when its event comes.
fn obstacle(pass: &Keyed, outcome: &Outcome, reads_label: bool, is_aggregated: bool) -> Option<Error> {
    let name = &outcome.column;
    let about = |why: &str| Some(Error::recipe(format!("`{name}` can't be served: {why}.")).in_column(name));
    match (&pass.work, &outcome.rule) {
        (Work::Complete(_), _) => Some(Error::recipe(
            "This step adds rows, so it can't be served. Run it in a recipe of its own, and send its rows as events.",
        )),
        (Work::Window | Work::Aggregate, _) if is_aggregated => Some(Error::recipe(
            "This step reads other entities' aggregates, so it can't be served. Transform a table, and `join` that.",
        )),
        (_, Rule::Feature(feature)) if feature.reads_later_rows() => {
            about("it reads the future, as `whole` and the `backward` and `linear` fills do. Use a trailing frame")
        }
        _ if reads_label => about(
            "it is made from the target, which an event doesn't have yet. Compute it in a batch, and `asof_join` that",
        ),
        _ => None,
    }
}
