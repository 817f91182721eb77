//! Which passes a scan of a fit, or a transform, needs.

use std::collections::HashSet;

use super::pass::absent;
use crate::fitted::Fitted;
use crate::graph::{Graph, NodeId};
use crate::plan::{Check, Effect, Keyed, Outcome, Plan, Role, When, Work};
use crate::recipe::Recipe;
use crate::run::Purpose;
use crate::source::Source;

/// A plan, as far as it is known, and which rows it is run on.
#[derive(Clone, Copy)]
pub struct Planned<'p> {
    pub recipe: &'p Recipe,
    pub graph: &'p Graph,
    pub plan: &'p Plan,
    pub purpose: Purpose,
}

/// What must be added to an input before the row-wise program can run on it.
pub struct Passes<'p> {
    pub(super) planned: Planned<'p>,
    /// The outcomes that it can't do without.
    required: HashSet<&'p str>,
    /// Those that go quietly, as the target and kept columns do, when what they are made from is absent.
    optional: HashSet<&'p str>,
}

impl Fitted {
    pub fn passes(&self, purpose: Purpose) -> Passes<'_> {
        let planned = Planned { recipe: self.recipe(), graph: self.graph(), plan: self.plan(), purpose };
        let read = |all| if planned.plan.passes.is_empty() { HashSet::new() } else { planned.read(all) };
        Passes { planned, required: read(false), optional: read(true) }
    }
}

impl<'p> Passes<'p> {
    /// For a scan that reads these inputs. A pass gives all that it can, since later scans may need the rest.
    pub(crate) fn for_scan(planned: Planned<'p>, read: &[&str]) -> Self {
        let passes = &planned.plan.passes;
        let is_read = |pass: &Keyed| pass.outcomes.iter().any(|outcome| read.contains(&outcome.name.as_str()));
        let last = passes.iter().rposition(|pass| pass.is_ready && (pass.reshapes() || is_read(pass)));
        Self::giving(planned, passes[..last.map_or(0, |last| last + 1)].iter().flat_map(|pass| &pass.outcomes))
    }

    /// Those that give these outcomes, and no others.
    pub(super) fn giving(planned: Planned<'p>, outcomes: impl Iterator<Item = &'p Outcome>) -> Self {
        Self { planned, required: outcomes.map(|outcome| outcome.name.as_str()).collect(), optional: HashSet::new() }
    }

    pub fn recipe(&self) -> &'p Recipe {
        self.planned.recipe
    }

    /// The first pass that has something to add to `source`, and what that is.
    pub(super) fn next(
        &self,
        source: &dyn Source,
        has_table: impl Fn(&str) -> bool,
    ) -> Option<(usize, Vec<&'p Outcome>)> {
        if self.required.is_empty() && self.optional.is_empty() {
            return None;
        }
        let (passes, schema) = (&self.planned.plan.passes, source.schema());
        let (has, absent) =
            (|outcome: &Outcome| schema.index_of(&outcome.name).is_ok(), absent(self.planned.graph, source));
        // Passes up to one that has already given other rows are done with.
        let done = passes.iter().rposition(|pass| pass.reshapes() && pass.outcomes.iter().any(has));
        passes.iter().enumerate().skip(done.map_or(0, |at| at + 1)).find_map(|(at, pass)| {
            let is_possible = |outcome: &Outcome| {
                !matches!(&pass.work, Work::Join(lookup) if !has_table(&lookup.table))
                    && !pass.grouping.nodes().chain(outcome.from).any(|node| absent[node.index()])
            };
            let is_wanted = |outcome: &&Outcome| {
                let name = outcome.name.as_str();
                !has(outcome)
                    && (self.required.contains(name) || (self.optional.contains(name) && is_possible(outcome)))
            };
            let outcomes: Vec<_> = pass.outcomes.iter().filter(is_wanted).collect();
            (!outcomes.is_empty()).then_some((at, outcomes))
        })
    }
}

impl<'p> Planned<'p> {
    /// The checks that don't apply to these rows.
    pub fn skipped(&self) -> When {
        if self.purpose == Purpose::Training { When::Transform } else { When::Fit }
    }

    /// The inputs, those that passes add among them, that the features and the rules about rows depend on. With
    /// `all`, those of the other outputs and the counts too.
    pub fn read(&self, all: bool) -> HashSet<&'p str> {
        let Self { graph, plan, .. } = *self;
        let rules = |checks: &[Check]| -> Vec<NodeId> {
            let is_rule = |check: &Check| check.subject.is_none() && check.effect != Effect::Rejected;
            let on = checks.iter().filter(|check| check.when != self.skipped() && (all || is_rule(check)));
            on.map(|check| check.rows).collect()
        };
        let names = |roots: &[NodeId]| -> HashSet<&'p str> {
            let reached = graph.reach(roots.iter().copied());
            graph.nodes().zip(reached).filter(|(_, reached)| *reached).filter_map(|(node, _)| node.input()).collect()
        };
        let outputs = plan.outputs.iter().filter(|(_, role)| all || *role == Role::Feature);
        let mut roots: Vec<_> = outputs.map(|(field, _)| field.node).chain(rules(&plan.checks)).collect();
        for pass in plan.passes.iter().rev() {
            let read = names(&roots);
            let used: Vec<_> = pass.outcomes.iter().filter(|outcome| read.contains(outcome.name.as_str())).collect();
            if !used.is_empty() || pass.reshapes() {
                roots.extend(pass.grouping.nodes().chain(rules(&pass.checks)));
                roots.extend(used.iter().filter_map(|outcome| outcome.from));
            }
        }
        let reshapes = plan.passes.iter().filter(|pass| pass.reshapes());
        // A single series has no key, and still needs a column to count its rows in.
        let keys = reshapes.flat_map(|pass| {
            pass.outcomes.iter().filter(|outcome| outcome.is_key() || pass.outcomes.iter().all(|other| !other.is_key()))
        });
        names(&roots).into_iter().chain(keys.map(|outcome| outcome.name.as_str())).collect()
    }
}
