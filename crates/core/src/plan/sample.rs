//! What follows from a step that learns from the target: its values leak the label to the rows that it learned from.
//! So those rows get out-of-fold values for training, and are refused if they come back as new.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Ask, Field, Halt, Role, Table};
use crate::error::{Error, Result};
use crate::graph::NodeId;
use crate::types::Type;

/// What a planning learns. All but the first start from a finished fit.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Goal {
    #[default]
    Fit,
    /// The values for the fit's own rows. They follow the rows' order, so they are no part of the fit.
    OutOfFold,
    /// That these aren't the fit's rows.
    NewRows { labelled: bool },
}

impl Goal {
    pub fn is_fit(&self) -> bool {
        *self == Self::Fit
    }
}

/// The rows of a fit.
#[derive(PartialEq, Serialize, Deserialize)]
struct Sample {
    rows: u64,
    /// The hashes of the features' inputs, and of those with the label's.
    hashes: [String; 2],
}

/// What a plan needs to know of the rows that it learned from.
#[derive(Clone, Debug)]
pub struct Learner {
    /// The first step that learned from the target.
    pub step: usize,
    /// How many there were, if their features can be told apart.
    pub rows: Option<u64>,
    /// The inputs that only the target is made from.
    pub labels: Vec<String>,
}

impl Table<'_> {
    /// For a step whose values are learned from it.
    pub fn target(&mut self) -> Result<Field> {
        let name = self
            .recipe
            .target()
            .ok_or_else(|| Error::recipe("This step learns from the label. Name that in `target`."))?;
        self.field(name)
    }

    /// Whether these are the fit's rows, on their way to a model.
    pub fn is_out_of_fold(&self) -> bool {
        self.knowledge.goal == Goal::OutOfFold
    }

    /// Notes a column whose values were learned from the target.
    pub fn learned_from_target(&mut self, node: NodeId) {
        self.learned_from_target.extend(self.step.map(|step| (step, node)));
    }

    /// Learns the fit's rows if a step has learned from the target, and refuses them if they are to be new.
    pub(super) fn recognise_rows(&mut self, outputs: &[(Field, Role)]) -> Result<Option<Learner>> {
        let Some(&(step, _)) = self.learned_from_target.first() else { return Ok(None) };
        self.refuse_later_passes()?;
        let features = self.inputs_of(outputs, Role::Feature);
        let mut labels = self.inputs_of(outputs, Role::Target);
        labels.retain(|name, _| !features.contains_key(name));
        let mut learner = Learner { step, rows: None, labels: labels.keys().cloned().collect() };
        // Which columns the features need is settled only once all else is learned. Asking sooner may save a scan.
        let is_settled = self.knowledge.unknown.is_none();
        if features.is_empty() || !(is_settled || self.passes.is_empty()) {
            return Ok(Some(learner));
        }
        let (features, mut labels) = (self.hashable(features), self.hashable(labels));
        // Every row counts, filtered or not.
        (self.step, self.removals) = (Some(step), Vec::new());
        let fit = self.learn("(rows)", |ask| {
            let sample = sample(ask, &features, &labels)?;
            if is_settled { Ok(sample) } else { Err(Halt::Waiting) }
        })?;
        if let (Some(fit), Goal::NewRows { labelled }) = (&fit, self.knowledge.goal) {
            labels.retain(|_| labelled);
            let (new, at) = (self.learn("(new rows)", |ask| sample(ask, &features, &labels))?, usize::from(labelled));
            if new.is_some_and(|new| (new.rows, &new.hashes[at]) == (fit.rows, &fit.hashes[at])) {
                let message = "These are the very rows of the fit, so each would be encoded with its own label, and a model \
                               trained on them would look better than it is. For training data use `fit_transform` (or \
                               `samefit run`). To transform them anyway, pass `in_sample=True` (or `--in-sample`).";
                return Err(self.recipe.locate(self.step, Error::data(message)));
            }
        }
        learner.rows = fit.map(|fit| fit.rows);
        Ok(Some(learner))
    }

    /// A pass runs once, on the full fit's values, so it would carry the labels into the training rows.
    fn refuse_later_passes(&self) -> Result<()> {
        for pass in &self.passes {
            let removals = pass.checks.iter().filter(|check| check.effect.removes_rows()).map(|check| check.rows);
            let read = self.graph.reach(pass.reads().chain(removals));
            let is_used =
                |(step, node): &&(usize, NodeId)| read[node.index()] || (pass.reshapes() && *step < pass.step);
            if let Some(&(step, _)) = self.learned_from_target.iter().find(is_used) {
                let message =
                    "A later step takes these values across rows, which would leak the label. Put this step after it.";
                return Err(self.recipe.locate(Some(step), Error::recipe(message)));
            }
        }
        Ok(())
    }

    fn inputs_of(&self, outputs: &[(Field, Role)], role: Role) -> BTreeMap<String, Type> {
        let reached = self.graph.reach(outputs.iter().filter(|output| output.1 == role).map(|(field, _)| field.node));
        let nodes = self.graph.nodes().zip(reached).filter(|(_, reached)| *reached);
        let typed = |name: &str, ty| (name.into(), self.inputs.types.get(name).copied().unwrap_or(ty));
        nodes
            .filter_map(|(node, _)| Some(typed(node.input()?, node.ty)))
            .filter(|(_, ty)| !matches!(ty, Type::Null | Type::Other))
            .collect()
    }

    /// Integers are read as floats, which is how pandas has them once one is missing.
    fn hashable(&mut self, columns: BTreeMap<String, Type>) -> Vec<NodeId> {
        columns
            .iter()
            .map(|(name, &ty)| self.graph.input(name, if ty.is_number() { Type::Float } else { ty }))
            .collect()
    }
}

fn sample(ask: &mut Ask, features: &[NodeId], labels: &[NodeId]) -> Result<Sample, Halt> {
    let found = ask.fingerprint(features, labels)?;
    Ok(Sample { rows: found.rows, hashes: found.sums.map(|sum| format!("{sum:016x}")) })
}
