//! Keeps the target, and what it is made from, out of the features.

use indexmap::IndexSet;
use serde::{Deserialize, Serialize};

use super::{Field, Form, Inputs, Knowledge, Problem, Role, Table, When};
use crate::error::{Error, Result, did_you_mean};
use crate::expr::Function;
use crate::graph::{Graph, NodeId};
use crate::levels::Levels;
use crate::ops::Op;
use crate::recipe::Recipe;
use crate::types::{Type, Value};

/// A text label with more levels than this is taken for free text.
const MOST_LABELS: usize = 100;

/// What the target is made from.
#[derive(Default)]
pub struct Label {
    /// The input columns, except those that features may use too.
    pub inputs: Vec<String>,
    /// The columns that passes make from those.
    pub staged: Vec<String>,
    /// Whether it is a quantity rather than a class.
    is_float: bool,
}

/// Selectors must pass over the label's inputs from the first step on, so a dry run finds them. A second one leaves
/// out those that only reached the target because a selector in the first didn't know to.
pub fn find_label(recipe: &Recipe, inputs: &Inputs) -> Label {
    let Some(target) = recipe.target() else { return Label::default() };
    let dry_run = |label: Label| {
        let (mut graph, mut knowledge) = (Graph::default(), Knowledge::default());
        let mut table = Table::new(recipe, inputs, &mut graph, &mut knowledge, label);
        table.play();
        let Ok(field) = table.field(target) else { return Label::default() };
        let names: IndexSet<_> = table.ingredients(field.node).into_iter().collect();
        let inputs = names.into_iter().filter(|name| !recipe.also_features().contains(name)).collect();
        Label { inputs, staged: Vec::new(), is_float: field.ty == Type::Float }
    };
    dry_run(dry_run(Label::default()))
}

#[derive(Serialize, Deserialize)]
struct Labels {
    levels: Option<Levels>,
}

impl Table<'_> {
    pub fn is_from_label(&mut self, node: NodeId) -> bool {
        let Label { inputs, staged, .. } = &self.label;
        self.graph.spread(&mut self.from_label, |name| inputs.iter().chain(staged).any(|input| input == name));
        self.from_label[node.index()]
    }

    /// Whether selectors pass over it.
    pub fn is_protected(&mut self, field: &Field) -> bool {
        self.is_target(&field.name) || self.is_carried_along(field) || self.is_from_label(field.node)
    }

    pub fn is_target(&self, name: &str) -> bool {
        self.recipe.target() == Some(name)
    }

    fn is_carried_along(&self, field: &Field) -> bool {
        self.is_kept(&field.name) || self.entity_keys.contains(&field.node)
    }

    /// Learns the levels of a text label, once, and refuses others: a comparison would quietly call them false.
    pub(super) fn record_labels(&mut self) -> Result<()> {
        if std::mem::replace(&mut self.labels_recorded, true) || self.label.is_float {
            return Ok(());
        }
        let step = self.step.take();
        let mut texts =
            self.label.inputs.clone().into_iter().filter(|name| self.inputs.types.get(name) == Some(&Type::Text));
        let recorded = texts.try_for_each(|name| self.record_label(&name));
        self.step = step;
        recorded
    }

    fn record_label(&mut self, name: &str) -> Result<()> {
        let label = self.graph.input(name, Type::Text);
        let learned = self.learn(name, |ask| {
            let (mut levels, _) = ask.counts(&[label])?;
            levels.retain(|level| *level != Value::Null);
            Ok(Labels { levels: (levels.len() <= MOST_LABELS).then(|| Levels::new(levels)) })
        })?;
        if let Some(levels) = learned.as_ref().and_then(|learned| learned.levels.as_ref()) {
            let position = self.lookup(levels, &[label]);
            let mut unseen = self.lost(label, position);
            if let Some(tidied) = self.tidied(label) {
                let position = self.lookup(levels, &[tidied]);
                let still_unseen = self.missing(position);
                unseen = self.graph.call(Function::And, &[unseen, still_unseen], Type::Boolean);
            }
            let known: Vec<_> = levels.values().iter().take(10).map(Value::quoted).collect();
            let advice = format!(
                "The fit saw {}. Spell the labels that way, tidy them in the recipe with a function such as `replace`, or leave the column out.",
                known.join(", ")
            );
            self.refuse(
                name,
                When::Transform,
                unseen,
                label,
                Problem::new(label, "are labels that the fit didn't see", advice),
            );
        }
        Ok(())
    }

    /// What text functions make of `label`, if the target uses it in no other way.
    fn tidied(&mut self, label: NodeId) -> Option<NodeId> {
        let target = self.field(self.recipe.target()?).ok()?.node;
        let (reached, mut text) = (self.graph.reach([target]), label);
        loop {
            let mut users = self.graph.ids().filter(|&id| reached[id.index()] && self.graph[id].args.contains(&text));
            let tidies = |&id: &NodeId| {
                use Function::{Extract, MissingToNull, Substitute, Text};
                let is_text =
                    matches!(self.graph[id].op, Op::Function(Text(_) | Substitute(..) | Extract(..) | MissingToNull));
                is_text && self.graph[id].ty == Type::Text
            };
            match (users.next().filter(tidies), users.next()) {
                (Some(only), None) => text = only,
                _ => return (text != label).then_some(text),
            }
        }
    }

    /// The columns that come out, with their roles.
    pub(super) fn outputs(&mut self, problems: &mut Vec<Error>) -> Vec<(Field, Role)> {
        let recipe = self.recipe;
        let mut find =
            |setting: &str, name: &str| self.field(name).map_err(|error| problems.push(error.about(setting))).ok();
        recipe.keep().iter().for_each(|name| _ = find("keep", name));
        let target = recipe.target().and_then(|name| find("target", name));
        for name in recipe.also_features().iter().filter(|name| !self.inputs.types.contains_key(*name)) {
            let hint = did_you_mean(name, self.inputs.types.keys().map(String::as_str));
            problems.push(
                Error::recipe(format!("`also_features`: the input has no column `{name}`.{hint}")).in_column(name),
            );
        }
        let reached = self.graph.reach(target.as_ref().map(|target| target.node));
        let lineage = target.map(|target| target.lineage).unwrap_or_default();
        let mut outputs = Vec::new();
        for field in self.fields().into_iter().cloned().collect::<Vec<_>>() {
            if recipe.target() == Some(&field.name) {
                outputs.push((field, Role::Target));
            } else if self.is_carried_along(&field) {
                outputs.push((field, Role::Kept));
            } else if !self.is_from_label(field.node) {
                outputs.push((field, Role::Feature));
            } else if !(reached[field.node.index()] || self.is_given(field.node))
                || field.lineage.iter().any(|step| !lineage.contains(step))
            {
                problems.push(self.leak(&field));
            } else {
                self.notes.push(format!("`{}` is left out, as the target is made from it.", field.name));
            }
        }
        outputs
    }

    fn leak(&self, field: &Field) -> Error {
        let (target, reached) = (self.recipe.target().unwrap_or_default(), self.graph.reach([field.node]));
        let source = self.graph.inputs(&reached).find(|name| self.label.inputs.iter().any(|input| input == name));
        let (name, source) = (&field.name, source.unwrap_or(target));
        let name = if field.form == Form::Flags { format!("{name}*") } else { name.clone() };
        let message = if source == target {
            format!(
                "`{name}` is made from the target, `{target}`, so it would leak the label. Drop it, or list it in `keep`."
            )
        } else {
            format!(
                "`{name}` is made from `{source}`, as the target `{target}` is, so it could leak the label. Drop it or, if \
                 `{source}` is known when you predict, write `target: {{name: {target}, also_features: [{source}]}}`."
            )
        };
        self.recipe.locate(field.lineage.iter().map(|(step, _)| *step).max(), Error::recipe(message).in_column(&name))
    }
}
