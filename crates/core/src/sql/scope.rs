//! Which outputs and checks an export has, given the columns that its table lacks.

use std::collections::HashSet;

use super::Export;
use crate::error::{Error, Result, did_you_mean};
use crate::fitted::Fitted;
use crate::graph::{Graph, NodeId};
use crate::plan::{Check, Effect, Field, Keyed, Outcome, Role, When};

pub struct Scope<'a> {
    pub fitted: &'a Fitted,
    pub graph: &'a Graph,
    pub export: &'a Export,
    pub outputs: Vec<&'a Field>,
    /// By node: whether it can't be computed, and whether something uses it.
    absent: Vec<bool>,
    live: Vec<bool>,
}

impl<'a> Scope<'a> {
    pub fn new(fitted: &'a Fitted, export: &'a Export) -> Result<Self> {
        let (plan, graph, inputs) = (fitted.plan(), fitted.graph(), fitted.inputs());
        if let Some(name) = export.without.iter().find(|name| !inputs.contains_key(*name)) {
            let hint = did_you_mean(name, inputs.keys().map(String::as_str));
            return Err(Error::recipe(format!("`without` names `{name}`, which the fit didn't have.{hint}")));
        }
        let mut scope = Self { fitted, graph, export, outputs: Vec::new(), absent: Vec::new(), live: Vec::new() };
        let mut names: HashSet<_> = export.without.iter().map(String::as_str).collect();
        for pass in plan.passes.iter().map(Some).chain([None]) {
            scope.absent.clear();
            graph.spread(&mut scope.absent, |name| names.contains(name));
            if let Some(pass) = pass {
                let lacking = pass.outcomes.iter().filter(|outcome| !scope.can_give(pass, outcome));
                names.extend(lacking.map(|outcome| outcome.name.as_str()));
            }
        }
        let checks = plan.passes.iter().flat_map(|pass| &pass.checks).chain(&plan.checks);
        let rules: Vec<_> = checks.filter(|check| check.subject.is_none() && scope.is_on(check)).collect();
        let features = plan.outputs.iter().filter(|(_, role)| *role == Role::Feature);
        if let Some((field, _)) = { features }.find(|(field, _)| scope.is_absent(field.node)) {
            let message = format!("The feature `{}` needs a column that `without` names.", field.name);
            return Err(Error::recipe(message).in_column(&field.name));
        }
        if let Some(check) = rules.iter().find(|check| scope.is_absent(check.rows)) {
            return Err(fitted.recipe().locate(check.step, Error::recipe("It needs a column that `without` names.")));
        }
        scope.outputs =
            plan.outputs.iter().map(|(field, _)| field).filter(|field| !scope.is_absent(field.node)).collect();
        let read = plan.passes.iter().flat_map(Keyed::reads).filter(|&node| !scope.is_absent(node));
        let roots = scope.outputs.iter().map(|field| field.node).chain(rules.iter().map(|check| check.rows));
        scope.live = graph.reach(roots.chain(read));
        Ok(scope)
    }

    fn is_absent(&self, node: NodeId) -> bool {
        self.absent[node.index()]
    }

    pub fn can_give(&self, pass: &Keyed, outcome: &Outcome) -> bool {
        !pass.grouping.nodes().chain(outcome.from).any(|node| self.is_absent(node))
    }

    fn is_on(&self, check: &Check) -> bool {
        let is_about_a_value = check.subject.is_some() || check.effect == Effect::Rejected;
        (check.effect == Effect::Refused || check.effect.removes_rows())
            && check.when != When::Fit
            && !(is_about_a_value && self.is_absent(check.rows))
    }

    /// Whether it can remove a new row, or fail on one.
    pub fn applies(&self, check: &Check) -> bool {
        self.is_on(check) && check.subject.is_none_or(|subject| self.live[subject.index()])
    }

    /// As in "step 2 (log)".
    pub fn step_name(&self, step: usize) -> String {
        format!("step {} ({})", step + 1, self.fitted.recipe().steps()[step].name)
    }
}
