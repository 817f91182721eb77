//! A fitted recipe, bound to the columns of one input.

use std::collections::HashSet;
use std::sync::Arc;

use arrow_schema::{DataType, Field as ArrowField, Schema, SchemaRef};

use super::load::Names;
use super::program::{Input, Program};
use super::schedule::Want;
use super::store;
use super::tally::{Summary, Tally};
use crate::error::{Error, Result, each};
use crate::fitted::Fitted;
use crate::plan::{Check, Effect, Inputs, Plan, Role, When, is_staged, read_by_passes};
use crate::source::{AMBIGUOUS_KEY, STRAYS_KEY};
use crate::types::Type;

/// The field metadata that holds an output column's formula.
pub const FORMULA_KEY: &str = "samefit.formula";

/// Which rows these are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    /// The fit's own, so that steps with `when: fit` apply.
    Training,
    New,
    /// Any rows, which are treated as new even if a step has learned from their labels.
    InSample,
    /// The recipe's outputs, to be turned back into its inputs.
    Inverse,
    /// A model's predictions, in a column named as the target, to be turned back into its units and smeared.
    Predictions,
}

/// Where an output column comes from.
#[derive(Clone, Copy)]
pub(super) struct Origin {
    /// Its position among the plan's outputs, unless the fit didn't have it.
    pub planned: Option<usize>,
    /// The input column, if no step touches it.
    pub passed: Option<usize>,
}

#[derive(Clone)]
pub struct Transform {
    pub(super) fitted: Fitted,
    pub(super) input: SchemaRef,
    pub(super) origins: Vec<Origin>,
    pub(super) checks: Vec<Check>,
    pub(super) schema: SchemaRef,
    pub(super) keeps_rejects: bool,
    pub(super) numbers_rows: bool,
}

impl Transform {
    pub(crate) fn new(fitted: &Fitted, input: SchemaRef, purpose: Purpose) -> Result<Self> {
        let (plan, graph, names) = (fitted.plan(), fitted.graph(), Names::of(&input));
        Inputs::of(&input)?;
        // The target and kept columns go quietly when what they are made from is absent. A feature can't.
        let (mut absent, mut unlabelled) = (Vec::new(), Vec::new());
        graph.spread(&mut absent, |name| !names.has(name));
        graph.spread(&mut unlabelled, |name| !names.has(name) && plan.label_inputs.iter().any(|input| input == name));
        let outputs = plan.outputs.iter().enumerate();
        let outputs: Vec<_> =
            outputs.filter(|(_, (field, role))| *role == Role::Feature || !absent[field.node.index()]).collect();
        let is_on = |check: &&Check| {
            let applies = match purpose {
                Purpose::Training => check.when != When::Transform || !check.effect.removes_rows(),
                _ => check.when != When::Fit,
            };
            let is_about_a_value = check.subject.is_some() || check.effect == Effect::Rejected;
            applies && !(is_about_a_value && unlabelled[check.rows.index()])
        };
        let mut checks: Vec<_> = plan.checks.iter().filter(is_on).cloned().collect();
        let rules = checks.iter().filter(|check| check.subject.is_none()).map(|check| check.rows);
        let live = graph.reach(outputs.iter().map(|(_, (field, _))| field.node).chain(rules));
        let read = graph.reach(read_by_passes(&plan.passes));
        let is_read = |check: &Check, subject: usize| read[subject] && !absent[check.rows.index()];
        checks.retain(|check| {
            check.subject.is_none_or(|subject| live[subject.index()] || is_read(check, subject.index()))
        });
        let mut required: Vec<_> = graph
            .nodes()
            .zip(&live)
            .filter(|(_, live)| **live)
            .filter_map(|(node, _)| Some((node.input()?, node.ty)))
            .collect();
        let mut seen = HashSet::new();
        let carried: HashSet<_> = outputs
            .iter()
            .filter(|(_, (_, role))| *role == Role::Kept)
            .filter_map(|(_, (field, _))| field.untouched(graph))
            .collect();
        required.retain(|(name, _)| seen.insert(*name) && !carried.contains(name));
        // One message serves all the columns that passes should have added.
        required
            .iter()
            .filter(|(name, _)| is_staged(name))
            .try_for_each(|&(name, ty)| names.find(name, ty).map(drop))?;
        each(required, |(name, ty)| names.find(name, ty))?;

        let (mut origins, mut fields) = (Vec::new(), Vec::new());
        for (at, (field, _)) in outputs {
            let passed = field.untouched(graph).map(|name| names.find(name, Type::Null)).transpose()?;
            let base =
                passed.map_or_else(|| ArrowField::new("", store::data_type(field), true), |at| carry(input.field(at)));
            fields.push(with_formula(base.with_name(&field.name), &field.formula));
            origins.push(Origin { planned: Some(at), passed });
        }
        let made: HashSet<_> = plan.outputs.iter().map(|(field, _)| &field.name).collect();
        let extras = input.fields().iter().enumerate().filter(|(_, field)| !fitted.inputs().contains_key(field.name()));
        for (at, field) in extras.filter(|(_, field)| plan.passes_extras && !is_staged(field.name())) {
            let name = field.name();
            if made.contains(name) {
                let message = format!(
                    "The input has a column `{name}`, which the fit didn't have and the recipe makes. Drop or rename it."
                );
                return Err(Error::data(message).in_column(name));
            }
            fields.push(carry(field));
            origins.push(Origin { planned: None, passed: Some(at) });
        }
        Ok(Self {
            fitted: fitted.clone(),
            input: input.clone(),
            origins,
            checks,
            schema: Arc::new(Schema::new(fields)),
            keeps_rejects: false,
            numbers_rows: false,
        })
    }

    /// Says that the caller takes the rejects. Otherwise a row that goes to quarantine is an error.
    pub fn keeping_rejects(self) -> Self {
        Self { keeps_rejects: true, ..self }
    }

    /// Gives computed text as views, for a library that would otherwise convert it to those.
    pub fn with_text_views(self) -> Self {
        let field = |(field, origin): (&Arc<ArrowField>, &Origin)| match (field.data_type(), origin.passed) {
            (DataType::Utf8, None) => Arc::new(field.as_ref().clone().with_data_type(DataType::Utf8View)),
            _ => field.clone(),
        };
        let fields: Vec<_> = self.schema.fields().iter().zip(&self.origins).map(field).collect();
        Self { schema: Arc::new(Schema::new(fields)), ..self }
    }

    /// Gives only the output columns for which `wanted` is true, by position.
    pub fn only(&self, wanted: impl Fn(usize) -> bool) -> Self {
        let positions: Vec<_> = (0..self.origins.len()).filter(|&at| wanted(at)).collect();
        let schema = Arc::new(self.schema.project(&positions).expect("positions of this schema"));
        Self { origins: positions.iter().map(|&at| self.origins[at]).collect(), schema, ..self.clone() }
    }

    /// Gives only the features, and of every row: what applies only at fit has shaped the fit, and removes none here.
    pub fn features_of_every_row(&self) -> Result<Self> {
        let Plan { checks, passes, outputs, .. } = self.fitted.plan();
        if !self.keeps_rows() {
            return Err(Error::recipe("`aggregate` and `complete` give other rows than they take. Run them first."));
        }
        if !passes.is_empty() && checks.iter().any(|check| check.when == When::Fit && check.effect.removes_rows()) {
            return Err(Error::recipe(
                "Rows that a step keeps out of the fit have no history there. Remove them first.",
            ));
        }
        let all = Self::new(&self.fitted, self.input.clone(), Purpose::New)?;
        let mut features = all.only(|at| all.role(at) == Some(Role::Feature));
        let live = self
            .fitted
            .graph()
            .reach(outputs.iter().filter(|(_, role)| *role == Role::Feature).map(|(field, _)| field.node));
        features.checks.retain(|check| check.subject.is_none_or(|subject| live[subject.index()]));
        Ok(features)
    }

    /// Keeps track of which of the input's rows come out, if any can be removed.
    pub fn numbering_rows(self) -> Self {
        Self { numbers_rows: self.removes_rows(), ..self }
    }

    /// What a user should know of the result, as sentences. On the way back, what doesn't come back.
    pub fn notes(&self) -> &[String] {
        &self.fitted.plan().notes
    }

    pub fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    /// The role of an output column, unless the fit didn't have it.
    pub fn role(&self, output: usize) -> Option<Role> {
        self.origins[output].planned.map(|at| self.fitted.plan().outputs[at].1)
    }

    /// The input column that an output column is, if it comes out as it went in.
    pub fn passed(&self, output: usize) -> Option<usize> {
        self.origins[output].passed.filter(|_| self.blanked(output).is_none())
    }

    /// The column that a pass added, if an output is just that.
    pub(super) fn staged(&self, output: usize) -> Option<usize> {
        let node = self.fitted.plan().outputs[self.origins[output].planned?].0.node;
        let (at, field) =
            self.input.column_with_name(self.fitted.graph()[node].input().filter(|name| is_staged(name))?)?;
        (field.data_type() == self.schema.field(output).data_type()).then_some(at)
    }

    /// The input of a column that passes through, if `read.missing` can blank some of its values.
    pub(super) fn blanked(&self, output: usize) -> Option<Input> {
        let Origin { planned: Some(planned), passed: Some(column) } = self.origins[output] else { return None };
        let ty = self.fitted.plan().outputs[planned].0.ty;
        Some(Input::new(self.input.field(column).name(), ty, self.fitted.recipe().read()))
            .filter(|input| !input.markers.is_empty())
    }

    pub fn quarantines(&self) -> bool {
        self.checks.iter().any(|check| check.effect == Effect::Rejected)
    }

    pub fn removes_rows(&self) -> bool {
        self.checks.iter().any(|check| check.effect.removes_rows())
    }

    /// Whether the output's rows are the input's, or some of them.
    pub fn keeps_rows(&self) -> bool {
        !self.fitted.plan().passes.iter().any(|pass| pass.reshapes())
    }

    /// How many columns the input has before those that passes added.
    pub fn own_columns(&self) -> usize {
        self.input.fields().iter().take_while(|field| !is_staged(field.name())).count()
    }

    /// The input's columns, then `reason`.
    pub fn rejects_schema(&self) -> SchemaRef {
        let names = (0..).map(|underscores| format!("{}reason", "_".repeat(underscores)));
        let reason = names.into_iter().find(|name| self.input.column_with_name(name).is_none()).unwrap_or_default();
        let fields = self.input.fields()[..self.own_columns()].iter().map(|field| carry(field));
        Arc::new(Schema::new(fields.chain([ArrowField::new(reason, DataType::Utf8, true)]).collect::<Vec<_>>()))
    }

    /// The checks that can fail or remove rows, and those that only count if their effect `is_counted`.
    pub(super) fn checks(&self, is_counted: impl Fn(Effect) -> bool) -> Vec<Check> {
        self.checks.iter().filter(|check| !check.effect.only_counts() || is_counted(check.effect)).cloned().collect()
    }

    pub(super) fn program(&self, wants: &[Want], is_counted: impl Fn(Effect) -> bool) -> Program {
        Program::new(self.fitted.graph(), self.fitted.recipe().read(), self.checks(is_counted), wants)
    }

    pub(super) fn verdict(&self, program: &Program, tally: &Tally) -> Result<()> {
        tally.verdict(self.fitted.recipe(), &program.checks, self.keeps_rejects)
    }

    /// The summary of every row's counts, unless they fail the run.
    pub(super) fn conclude(&self, program: &Program, total: &Tally, notes: Vec<String>) -> Result<Summary> {
        self.verdict(program, total)?;
        let mut summary = Summary { notes, ..total.summary(self.fitted.recipe(), &self.checks) };
        summary.notes.extend_from_slice(&self.fitted.plan().notes);
        Ok(summary)
    }
}

fn carry(field: &ArrowField) -> ArrowField {
    let mut field = field.clone().with_nullable(true);
    field.metadata_mut().remove(STRAYS_KEY);
    field.metadata_mut().remove(AMBIGUOUS_KEY);
    field
}

fn with_formula(mut field: ArrowField, formula: &str) -> ArrowField {
    field.metadata_mut().insert(FORMULA_KEY, formula);
    field
}
