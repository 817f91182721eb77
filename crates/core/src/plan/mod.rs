//! Lowers a recipe to operations.
//!
//! Planning plays every step over a [`Table`] of symbolic columns. Where a step needs a statistic that isn't known
//! yet, it asks for it and leaves its column pending, so one pass finds everything that the next scan can gather. A fit
//! plans again after each scan until nothing is pending; loading a fitted file plans once, from the learned values.

mod check;
mod choose;
mod expression;
mod keyed;
mod learn;
mod sample;
mod table;
mod target;
mod trail;
mod values;

use std::collections::{HashMap, HashSet};

pub use check::{Check, Effect, Problem, When, conditions};
pub use choose::Suits;
pub use expression::{Computed, Test};
use indexmap::IndexMap;
pub use keyed::{Grouping, Keyed, Outcome, Rule, Work, is_staged, no_table, read_by_passes};
pub use learn::{Ask, Halt, Knowledge, Request, Stage, Stored, Topic, damaged, unfilled};
pub use sample::{Goal, Learner};
use serde::{Deserialize, Serialize};
pub use table::{Codes, Field, FlagNames, Form, Table, identifier};
pub use trail::{Link, Trail, Undo};

use crate::error::{Error, Result, did_you_mean};
use crate::graph::{Graph, NodeId};
use crate::recipe::Recipe;
use crate::recipe::read::Markers;
use crate::source::{AMBIGUOUS_KEY, STRAYS_KEY};
use crate::types::Type;

pub type Tables = IndexMap<String, IndexMap<String, Type>>;

/// The columns of the table that a recipe is fitted on.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Inputs {
    pub types: IndexMap<String, Type>,
    /// What the reader had to say of text columns that are mostly numbers.
    pub strays: HashMap<String, String>,
    /// Those of them whose numbers or dates could be read in two ways.
    pub ambiguous: HashSet<String>,
    /// The columns of each table that a step joins.
    pub tables: Tables,
}

impl Inputs {
    pub fn of(schema: &arrow_schema::Schema) -> Result<Self> {
        let mut inputs = Self::default();
        for field in schema.fields() {
            let name = field.name();
            if inputs.types.insert(name.clone(), Type::of(field.data_type())).is_some() {
                return Err(
                    Error::data(format!("The table has two columns named `{name}`. Rename one.")).in_column(name)
                );
            }
            inputs.strays.extend(field.metadata().get(STRAYS_KEY).map(|strays| (name.clone(), strays.clone())));
            inputs.ambiguous.extend(field.metadata().get(AMBIGUOUS_KEY).map(|_| name.clone()));
        }
        Ok(inputs)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    Feature,
    Target,
    Kept,
}

/// What a recipe does to a table.
#[derive(Debug, Default)]
pub struct Plan {
    /// Present if a step has learned from the target.
    pub learner: Option<Learner>,
    pub outputs: Vec<(Field, Role)>,
    /// In the order of the steps.
    pub checks: Vec<Check>,
    /// Each time that a step put a column: the step, the column, and its values before and after.
    pub changes: Vec<(usize, String, NodeId, NodeId)>,
    /// What runs before the row-wise program, and adds to its input.
    pub passes: Vec<Keyed>,
    /// The input columns that the target is made from, and that no feature may use.
    pub label_inputs: Vec<String>,
    /// Whether a column that the fit didn't have passes through.
    pub passes_extras: bool,
    pub flags: FlagNames,
    /// What a user should know, as sentences.
    pub notes: Vec<String>,
}

pub fn plan(recipe: &Recipe, inputs: &Inputs, graph: &mut Graph, knowledge: &mut Knowledge) -> Result<Plan> {
    let label = target::find_label(recipe, inputs);
    knowledge.begin();
    let mut table = Table::new(recipe, inputs, graph, knowledge, label);
    let mut problems = table.play();
    problems.extend(table.record_labels().err());
    let read = recipe.read();
    let marked =
        if let Some(Markers::ByColumn(columns)) = &read.missing { columns.keys().collect() } else { Vec::new() };
    problems.extend(read.types.keys().chain(marked).filter(|name| !inputs.types.contains_key(*name)).map(|name| {
        let hint = did_you_mean(name, inputs.types.keys().map(String::as_str));
        Error::recipe(format!("`read` names `{name}`, which the table doesn't have.{hint}")).in_column(name)
    }));
    let outputs = table.outputs(&mut problems);
    Error::all(problems)?;
    let learner = table.recognise_rows(&outputs)?;
    let Table { mut checks, changes, passes, label, passes_extras, flags, notes, .. } = table;
    let needed = checks.iter().filter(|check| check.effect.removes_rows() || check.subject.is_none());
    let live = graph.reach(
        outputs
            .iter()
            .map(|(field, _)| field.node)
            .chain(needed.map(|check| check.rows))
            .chain(read_by_passes(&passes)),
    );
    checks.retain(|check| check.effect.removes_rows() || check.subject.is_none_or(|node: NodeId| live[node.index()]));
    Ok(Plan { learner, outputs, checks, changes, passes, label_inputs: label.inputs, passes_extras, flags, notes })
}
