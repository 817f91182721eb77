//! A recipe with all that it has learned.

mod file;

use std::sync::Arc;

use arrow_schema::SchemaRef;
use indexmap::IndexMap;

pub(crate) use self::file::checksum;
use self::file::damaged;
use crate::error::{Error, Result};
use crate::explain::Explanation;
use crate::graph::{Graph, NodeId};
use crate::plan::{self, Goal, Inputs, Knowledge, Plan, Role, Stored, Tables, Topic};
use crate::recipe::Recipe;
use crate::recipe::read::Inferred;
use crate::run::{Purpose, RowTransform, Transform};
use crate::types::Type;

/// Cheap to clone, and safe to share between threads.
#[derive(Clone)]
pub struct Fitted(Arc<Inner>, Added);

/// What can be given to a fit afterwards.
#[derive(Clone, Default)]
struct Added {
    smearing: Option<f64>,
    alternatives: Arc<Alternatives>,
}

/// For an import whose source doesn't record its inputs' types: the other types that each may turn out to have.
pub type Alternatives = IndexMap<String, Vec<Type>>;

struct Inner {
    recipe: Recipe,
    inputs: IndexMap<String, Type>,
    tables: Tables,
    inferred: Inferred,
    learned: IndexMap<Topic, Stored>,
    goal: Goal,
    graph: Graph,
    plan: Plan,
    /// Each output as floats, if it is a number.
    numbers: Vec<Option<NodeId>>,
}

impl Fitted {
    pub(crate) fn new(
        recipe: Recipe,
        inputs: Inputs,
        inferred: Inferred,
        mut graph: Graph,
        plan: Plan,
        knowledge: Knowledge,
    ) -> Result<Self> {
        if let Some((step, column)) = knowledge.unknown {
            return Err(recipe.locate(step, damaged(format!("nothing was learned of `{column}`"))));
        }
        let is_number = |ty: Type| ty.is_number() || matches!(ty, Type::Boolean | Type::Null);
        let numbers =
            plan.outputs.iter().map(|(field, _)| is_number(field.ty).then(|| graph.float(field.node))).collect();
        Ok(Self(
            Arc::new(Inner {
                recipe,
                inputs: inputs.types,
                tables: inputs.tables,
                inferred,
                learned: knowledge.learned,
                goal: knowledge.goal,
                graph,
                plan,
                numbers,
            }),
            Added::default(),
        ))
    }

    /// Readies a transform of tables with these columns. Fails if one that is needed is absent or has another type.
    pub fn bind(&self, schema: SchemaRef, purpose: Purpose) -> Result<Transform> {
        if let (Some(learner), Purpose::Training, Goal::Fit) = (&self.plan().learner, purpose, self.0.goal) {
            let message = "The fit's own rows need out-of-fold values, so bind what `Fitted::ready_for` gives.";
            return Err(self.recipe().locate(Some(learner.step), Error::recipe(message)));
        }
        if !matches!(purpose, Purpose::Inverse | Purpose::Predictions) {
            let typed =
                self.typed_as(schema.fields().iter().map(|field| (field.name(), Type::of(field.data_type()))))?;
            return Transform::new(&typed, schema, purpose);
        }
        let inputs = Inputs::of(&schema)?;
        let names: Vec<_> = inputs.types.keys().map(String::as_str).collect();
        let (graph, plan) = self.inverse(&names, purpose == Purpose::Predictions)?;
        let recipe = self.recipe().without_read()?;
        Transform::new(
            &Self::new(recipe, inputs, Inferred::default(), graph, plan, Knowledge::default())?,
            schema,
            purpose,
        )
    }

    /// The other types that an input may have, if its type is in doubt.
    pub(crate) fn alternatives(&self, input: &str) -> &[Type] {
        self.1.alternatives.get(input).map_or(&[], Vec::as_slice)
    }

    /// The same fit, with each input whose type is in doubt as it is `found`.
    pub(crate) fn typed_as<'a>(&self, found: impl Iterator<Item = (&'a String, Type)>) -> Result<Self> {
        let mut changed = found.filter(|(name, ty)| self.alternatives(name).contains(ty)).peekable();
        if changed.peek().is_none() {
            return Ok(self.clone());
        }
        let (mut inputs, mut graph, mut knowledge) = (self.fit_inputs(), Graph::default(), self.knowledge());
        inputs.types.extend(changed.map(|(name, ty)| (name.clone(), ty)));
        let plan = plan::plan(self.recipe(), &inputs, &mut graph, &mut knowledge)?;
        let Self(inner, _) = Self::new(self.recipe().clone(), inputs, self.inferred().clone(), graph, plan, knowledge)?;
        Ok(Self(inner, self.1.clone()))
    }

    /// The types to read a text file's columns as. One that is in doubt is `Other`, which leaves it to the file.
    pub fn types_to_read(&self) -> IndexMap<String, Type> {
        let ty = |name, ty| if self.1.alternatives.contains_key(name) { Type::Other } else { ty };
        self.inputs().iter().map(|(name, &known)| (name.clone(), ty(name, known))).collect()
    }

    /// The columns that `<prefix>*` stands for.
    pub fn flags(&self, prefix: &str) -> &[String] {
        self.plan().flags.get(prefix).map_or(&[], Vec::as_slice)
    }

    /// Readies a transform of single rows that have these columns.
    pub fn bind_row(&self, names: &[&str]) -> Result<RowTransform> {
        RowTransform::new(self, names, false)
    }

    pub fn recipe(&self) -> &Recipe {
        &self.0.recipe
    }

    /// The columns of the table that it was fitted on.
    pub fn inputs(&self) -> &IndexMap<String, Type> {
        &self.0.inputs
    }

    /// The columns that a joined table had at fit.
    pub fn table(&self, name: &str) -> Option<&IndexMap<String, Type>> {
        self.0.tables.get(name)
    }

    pub fn inferred(&self) -> &Inferred {
        &self.0.inferred
    }

    pub fn feature_names(&self) -> impl Iterator<Item = &str> {
        self.plan().outputs.iter().filter(|(_, role)| *role == Role::Feature).map(|(field, _)| field.name.as_str())
    }

    /// The columns that it gives.
    pub fn outputs(&self) -> impl Iterator<Item = (&str, Type)> {
        self.plan().outputs.iter().map(|(field, _)| (field.name.as_str(), field.ty))
    }

    pub fn explain(&self) -> Explanation {
        Explanation { smearing: self.smearing(), ..Explanation::new(self.recipe(), self.plan(), &self.0.learned, true) }
    }

    /// The factor by which predictions of a logged target are raised, once it is calibrated.
    pub fn smearing(&self) -> Option<f64> {
        self.1.smearing
    }

    pub(crate) fn with_smearing(&self, factor: f64) -> Self {
        let mut fitted = self.clone();
        fitted.1.smearing = Some(factor);
        fitted
    }

    pub(crate) fn fit_inputs(&self) -> Inputs {
        Inputs { types: self.0.inputs.clone(), tables: self.0.tables.clone(), ..Inputs::default() }
    }

    pub(crate) fn knowledge(&self) -> Knowledge {
        let mut knowledge = Knowledge::default();
        knowledge.learned = self.0.learned.clone();
        knowledge
    }

    pub(crate) fn plan(&self) -> &Plan {
        &self.0.plan
    }

    pub(crate) fn graph(&self) -> &Graph {
        &self.0.graph
    }

    pub(crate) fn numbers(&self) -> &[Option<NodeId>] {
        &self.0.numbers
    }
}
