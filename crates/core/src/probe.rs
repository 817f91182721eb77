//! Shows a column between its steps, so that what each step did to it can be measured.

use std::collections::HashMap;

use crate::error::Result;
use crate::fitted::Fitted;
use crate::graph::{Graph, NodeId};
use crate::plan::{self, Field, Form, Role, Trail};

/// A fit that gives, beside its outputs, the columns on both sides of each step. It can be bound, but not saved.
pub struct Probe {
    pub fitted: Fitted,
    /// The fit's own outputs, each with the input column that it began as.
    pub outputs: Vec<(String, Role, Option<String>)>,
    /// In the order of the steps.
    pub changes: Vec<Change>,
}

/// One column through one step.
pub struct Change {
    /// From 1.
    pub step: usize,
    pub name: String,
    pub column: String,
    /// Columns of the probe.
    pub before: String,
    pub after: String,
}

fn origin(mut trail: &Trail) -> &str {
    loop {
        match trail {
            Trail::Start(name) => return name,
            Trail::Step(link) => trail = &link.before,
        }
    }
}

impl Fitted {
    pub fn probe(&self) -> Result<Probe> {
        let (inputs, mut graph, mut knowledge) = (self.fit_inputs(), Graph::default(), self.knowledge());
        let mut plan = plan::plan(self.recipe(), &inputs, &mut graph, &mut knowledge)?;
        // Before a step that gives other rows, columns belong to another table.
        let reshaped = plan.passes.iter().rfind(|pass| pass.reshapes()).map(|pass| pass.step);
        let describe = |(field, role): &(Field, Role)| {
            let source = Some(origin(&field.trail)).filter(|name| inputs.types.contains_key(*name));
            (field.name.clone(), *role, source.map(String::from))
        };
        let outputs = plan.outputs.iter().map(describe).collect();
        let mut names: HashMap<NodeId, String> =
            plan.outputs.iter().map(|(field, _)| (field.node, field.name.clone())).collect();
        let live = graph.reach(names.keys().copied().chain(plan::read_by_passes(&plan.passes)));
        let mut name_of = |node: NodeId| {
            let expose = || {
                let (name, ty, formula) = (format!("\0{}", node.index()), graph[node].ty, String::new());
                let (trail, lineage) = (Trail::Start(name.as_str().into()), Vec::new());
                let field =
                    Field { name: name.clone(), node, ty, form: Form::Plain, formula, lineage, trail, place: (0, 0) };
                plan.outputs.push((field, Role::Kept));
                name
            };
            names.entry(node).or_insert_with(expose).clone()
        };
        let changes = plan.changes.iter().filter(|(step, .., after)| Some(*step) > reshaped && live[after.index()]);
        let changes = changes
            .map(|(step, column, before, after)| Change {
                step: step + 1,
                name: self.recipe().steps()[*step].name.clone(),
                column: column.clone(),
                before: name_of(*before),
                after: name_of(*after),
            })
            .collect();
        plan.passes_extras = false;
        let fitted = Self::new(self.recipe().clone(), inputs, self.inferred().clone(), graph, plan, knowledge)?;
        Ok(Probe { fitted, outputs, changes })
    }
}
