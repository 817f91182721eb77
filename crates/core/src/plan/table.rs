//! The table as a step sees it: named columns whose values are nodes of the graph.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use super::expression::Computed;
use super::target::Label;
use super::{Check, Inputs, Keyed, Knowledge, Link, Trail, Undo};
use crate::error::{Error, Result, did_you_mean};
use crate::graph::{Graph, NodeId};
use crate::levels::Levels;
use crate::ops::Op;
use crate::recipe::Recipe;
use crate::types::Type;

/// One column.
#[derive(Clone, Debug)]
pub struct Field {
    pub name: String,
    pub node: NodeId,
    /// Flags and codes are integers here, though their nodes are floats.
    pub ty: Type,
    pub form: Form,
    /// How it is computed from the input, in Spark SQL's spelling where there is one.
    pub formula: String,
    /// The steps that shaped it, each with the name that it had there.
    pub lineage: Vec<(usize, String)>,
    pub trail: Trail,
    pub(crate) place: (usize, usize),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    Plain,
    /// 0 or 1, and never missing.
    Flag,
    /// The number of a level.
    Code,
    /// Stands for flags that aren't known yet. Its name is their prefix.
    Flags,
}

/// The columns that a step made from one, by the prefix that they share. `<prefix>*` stands for them.
pub type FlagNames = HashMap<String, Vec<String>>;

#[derive(Clone)]
pub struct Codes {
    /// What the first of them mean.
    pub levels: Levels,
    pub count: usize,
}

/// Longer formulas refer to the column by name, so that reuse can't double their length at each step.
const LONGEST_FORMULA: usize = 2000;

impl Field {
    /// The input column that it is, if no step has touched its values.
    pub fn untouched<'a>(&self, graph: &'a Graph) -> Option<&'a str> {
        graph[self.node].input().filter(|_| self.lineage.is_empty())
    }

    /// Its formula, as a function's argument.
    pub fn argument(&self) -> String {
        if self.formula.len() > LONGEST_FORMULA { identifier(&self.name) } else { self.formula.clone() }
    }

    /// Its formula, as an operator's operand.
    pub fn operand(&self) -> String {
        let (formula, mut depth) = (self.argument(), 0);
        let is_compound = formula.chars().any(|c| {
            depth += i32::from(c == '(') - i32::from(c == ')');
            depth == 0 && !(c.is_alphanumeric() || "_`)".contains(c))
        });
        if is_compound && formula != identifier(&self.name) { format!("({formula})") } else { formula }
    }
}

pub fn identifier(name: &str) -> String {
    let is_plain = name.chars().all(|c| c.is_alphanumeric() || c == '_') && name.starts_with(|c: char| !c.is_numeric());
    if is_plain { name.into() } else { format!("`{}`", name.replace('`', "``")) }
}

pub struct Table<'a> {
    pub graph: &'a mut Graph,
    pub(super) recipe: &'a Recipe,
    pub(super) inputs: &'a Inputs,
    pub(super) knowledge: &'a mut Knowledge,
    fields: HashMap<String, Field>,
    places: usize,
    /// The step being planned.
    pub(super) step: Option<usize>,
    pub(super) checks: Vec<Check>,
    pub(super) changes: Vec<(usize, String, NodeId, NodeId)>,
    /// The conditions by which rows have been removed so far.
    pub(super) removals: Vec<NodeId>,
    pub(super) passes: Vec<Keyed>,
    /// The keys of an aggregate, which say whose row it is and aren't features.
    pub entity_keys: Vec<NodeId>,
    pub(super) label: Label,
    /// The values that steps have learned from the target, each with its step.
    pub(super) learned_from_target: Vec<(usize, NodeId)>,
    pub(super) labels_recorded: bool,
    /// By node: whether it depends on the label's inputs.
    pub(super) from_label: Vec<bool>,
    /// The step that removed each column that is gone.
    gone: HashMap<String, usize>,
    /// Columns that a faulty step would have made. Their absence isn't reported again.
    unmade: HashSet<String>,
    pub(super) flags: FlagNames,
    /// By node, the codes that a step can give.
    pub codes: HashMap<NodeId, Codes>,
    pub passes_extras: bool,
    pub notes: Vec<String>,
}

impl<'a> Table<'a> {
    pub(super) fn new(
        recipe: &'a Recipe,
        inputs: &'a Inputs,
        graph: &'a mut Graph,
        knowledge: &'a mut Knowledge,
        label: Label,
    ) -> Self {
        let field = |(place, (name, &ty)): (usize, (&String, &Type))| {
            let (node, formula) = (graph.add(Op::Input(name.clone()), &[], ty), identifier(name));
            let (form, lineage, place) = (Form::Plain, Vec::new(), (place, 0));
            let trail = Trail::Start(name.as_str().into());
            (name.clone(), Field { name: name.clone(), node, ty, form, formula, lineage, trail, place })
        };
        Self {
            fields: inputs.types.iter().enumerate().map(field).collect(),
            places: inputs.types.len(),
            graph,
            recipe,
            inputs,
            knowledge,
            step: None,
            checks: Vec::new(),
            changes: Vec::new(),
            removals: Vec::new(),
            passes: Vec::new(),
            entity_keys: Vec::new(),
            label,
            learned_from_target: Vec::new(),
            labels_recorded: false,
            from_label: Vec::new(),
            gone: HashMap::new(),
            unmade: HashSet::new(),
            flags: FlagNames::new(),
            codes: HashMap::new(),
            passes_extras: true,
            notes: Vec::new(),
        }
    }

    /// Plans every step, and returns their problems.
    pub(super) fn play(&mut self) -> Vec<Error> {
        let (recipe, mut problems) = (self.recipe, Vec::new());
        for (index, entry) in recipe.steps().iter().enumerate() {
            self.step = Some(index);
            let planned = entry.step.as_ref().map_err(Error::clone).and_then(|step| step.plan(self));
            problems.extend(planned.err().map(|error| recipe.locate(self.step, error)));
        }
        self.step = None;
        problems
    }

    /// Of the step being planned, from 1.
    pub fn position(&self) -> usize {
        self.step.map_or(0, |step| step + 1)
    }

    pub fn has(&self, name: &str) -> bool {
        self.fields.contains_key(name)
    }

    /// The columns, in order.
    pub fn fields(&self) -> Vec<&Field> {
        let mut fields: Vec<_> = self.fields.values().collect();
        fields.sort_unstable_by_key(|field| (field.place, &field.name));
        fields
    }

    pub(super) fn has_unknown_flags(&self) -> bool {
        self.fields.values().any(|field| field.form == Form::Flags)
    }

    pub fn field(&mut self, name: &str) -> Result<Field> {
        if let Some(field) = self.fields.get(name) {
            return Ok(field.clone());
        }
        if self.unmade.contains(name) {
            return Err(Error::consequence());
        }
        if let Some(&step) = self.gone.get(name) {
            let message = format!(
                "`{name}` is gone by now: step {} ({}) removed it. {}",
                step + 1,
                self.recipe.steps()[step].name,
                if self.step.is_some() { "Use it before that step." } else { "Name a column that the steps leave." }
            );
            return Err(Error::recipe(message).in_column(name));
        }
        if let Some(flags) = self.fields.values().find(|f| f.form == Form::Flags && name.starts_with(&f.name)) {
            let flag = Field { name: name.into(), form: Form::Flag, formula: identifier(name), ..flags.clone() };
            self.flags.entry(flags.name.clone()).or_default().push(name.into());
            self.fields.insert(name.into(), flag.clone());
            return Ok(flag);
        }
        Err(Error::recipe(format!("There is no column `{name}`.{}", self.advice_for_absent(name))).in_column(name))
    }

    /// The columns that a name such as `city_*` stands for, unless it is a column's own.
    pub fn flags_named(&self, name: &str) -> Option<Vec<String>> {
        let flags = self.flags.get(name.strip_suffix('*').filter(|_| !self.has(name))?)?;
        Some(flags.iter().filter(|flag| self.has(flag)).cloned().collect())
    }

    /// Lets `<prefix>*` stand for these columns.
    pub fn name_flags(&mut self, prefix: &str, names: Vec<String>) {
        self.flags.insert(prefix.into(), names);
    }

    fn advice_for_absent(&self, name: &str) -> String {
        let steps = self.recipe.steps().iter().enumerate().skip(self.step.unwrap_or(usize::MAX));
        let mut makers = steps.filter(|(_, entry)| entry.step.as_ref().is_ok_and(|step| step.makes(name)));
        if let Some((index, entry)) = makers.find(|&(index, _)| Some(index) != self.step) {
            return format!(" Step {} ({}) makes it later: put that step first.", index + 1, entry.name);
        }
        let names: Vec<_> = self.fields().iter().map(|field| field.name.as_str()).collect();
        let hint = did_you_mean(name, names.iter().copied());
        if !hint.is_empty() {
            return hint;
        }
        let more = if names.len() > 12 { format!(" and {} more", names.len() - 12) } else { String::new() };
        format!(" The columns are: {}{more}.", names[..names.len().min(12)].join(", "))
    }

    /// What `source` becomes in this step. It isn't in the table until it is put there.
    pub fn made(&self, source: &Field, node: NodeId, form: Form, formula: String) -> Field {
        let form = if source.form == Form::Flags { Form::Flags } else { form };
        let ty = if form == Form::Plain { self.graph[node].ty } else { Type::Integer };
        let mut lineage = source.lineage.clone();
        lineage.extend(self.step.map(|step| (step, source.name.clone())));
        let trail = self.trail_from(source);
        Field { name: source.name.clone(), node, ty, form, formula, lineage, trail, place: source.place }
    }

    fn trail_from(&self, source: &Field) -> Trail {
        let (column, before) = (source.name.clone(), source.trail.clone());
        Trail::Step(Arc::new(Link {
            step: self.step,
            undo: Undo::Impossible,
            loss: None,
            column,
            ty: source.ty,
            before,
        }))
    }

    /// Puts `made` in its source's place or, given a suffix, last.
    pub fn put(&mut self, made: Field, suffix: Option<&str>) -> Result<()> {
        let name = made.name.clone();
        self.note_change(&made);
        if let Some(suffix) = suffix {
            return self.add(format!("{name}{suffix}"), made);
        }
        if self.is_kept(&name) && self.inputs.types.contains_key(&name) {
            let advice = "Give the step a `suffix`, or take the column out of `keep`";
            return Err(
                Error::recipe(format!("`{name}` is kept as it is, so no step changes it. {advice}.")).in_column(&name)
            );
        }
        self.replace(made);
        Ok(())
    }

    /// Lets `validate` measure the column on both sides of this step.
    pub fn note_change(&mut self, made: &Field) {
        if let (Some(step), Some(source)) = (self.step, self.fields.get(&made.name)) {
            self.changes.push((step, made.name.clone(), source.node, made.node));
        }
    }

    /// Puts `made` in its source's place, even if that is kept.
    pub fn replace(&mut self, made: Field) {
        self.fields.insert(made.name.clone(), made);
    }

    /// Adds a column at the end.
    pub fn add(&mut self, name: String, made: Field) -> Result<()> {
        self.places += 1;
        self.insert(Field { name, place: (self.places, 0), ..made })
    }

    /// Adds a column at the end, or replaces the one with this name.
    pub fn assign(&mut self, name: &str, computed: Computed) -> Result<()> {
        let Computed { node, formula, mut lineage } = computed;
        lineage.extend(self.step.map(|step| (step, name.into())));
        let place = self.fields.get(name).map(|field| field.place);
        let (ty, form) = (self.graph[node].ty, Form::Plain);
        let trail = self.fields.get(name).map_or_else(|| Trail::Start(name.into()), |field| self.trail_from(field));
        let made =
            Field { name: name.into(), node, ty, form, formula, lineage, trail, place: place.unwrap_or_default() };
        if place.is_some() { self.put(made, None) } else { self.add(name.into(), made) }
    }

    /// Adds a column where its source is or was.
    pub fn insert(&mut self, field: Field) -> Result<()> {
        let name = &field.name;
        if self.has(name) {
            let message =
                format!("There is already a column `{name}`. Rename or drop it first, or choose another name.");
            return Err(Error::recipe(message).in_column(name));
        }
        self.replace(field);
        Ok(())
    }

    /// Adds several columns made from one, side by side: in its place or, if it stays, last.
    /// Where a name is taken, the later column gets a number.
    pub fn spread(&mut self, source: &Field, stays: bool, prefix: &str, made: impl IntoIterator<Item = Field>) {
        let (mut place, mut names) = (source.place, Vec::new());
        if stays {
            self.places += 1;
            place = (self.places, 0);
        } else {
            self.remove(&source.name);
        }
        for (offset, field) in made.into_iter().enumerate() {
            let numbered = (2..).map(|number| format!("{}_{number}", field.name));
            let free = std::iter::once(field.name.clone()).chain(numbered).find(|name| !self.has(name));
            let name = free.expect("some number is free");
            names.push(name.clone());
            self.replace(Field { name, place: (place.0, place.1 + offset), ..field });
        }
        self.name_flags(prefix, names);
    }

    /// Moves a column to the end.
    pub fn move_last(&mut self, name: &str) {
        self.places += 1;
        self.fields.get_mut(name).into_iter().for_each(|field| field.place = (self.places, 0));
    }

    pub fn remove(&mut self, name: &str) {
        self.fields.remove(name);
        self.gone.extend(self.step.map(|step| (name.into(), step)));
    }

    /// Notes that a problem in this step kept it from making `name`.
    pub fn failed_to_make(&mut self, name: &str) {
        self.unmade.insert(name.into());
    }

    /// The values in which to look for a column's gaps. Later rows may hold fractions where the fit's held integers.
    pub fn for_gaps(&mut self, field: &Field) -> NodeId {
        if field.ty == Type::Integer { self.graph.float(field.node) } else { field.node }
    }

    pub fn is_kept(&self, name: &str) -> bool {
        self.recipe.keep().iter().any(|kept| kept == name)
    }
}
