//! A recipe with all that it has learned, and the file that holds it.

use std::sync::Arc;

use arrow_schema::SchemaRef;
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_json::Value as Json;
use xxhash_rust::xxh3::Xxh3Default;

use crate::error::{Error, ErrorKind, Result};
use crate::explain::Explanation;
use crate::graph::{Graph, NodeId};
use crate::plan::{self, Goal, Inputs, Knowledge, Plan, Role, Stored, Tables, Topic};
use crate::recipe::Recipe;
use crate::recipe::read::Inferred;
use crate::run::{Purpose, RowTransform, Transform};
use crate::types::Type;

/// The version of the file's format.
const FORMAT: u64 = 1;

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

/// The file, less its checksum.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Document {
    samefit: u64,
    recipe: Json,
    inputs: IndexMap<String, Type>,
    #[serde(default, skip_serializing_if = "Alternatives::is_empty")]
    alternatives: Alternatives,
    #[serde(default, skip_serializing_if = "Tables::is_empty")]
    tables: Tables,
    inferred: Inferred,
    /// By input column, what is known of the labels.
    labels: IndexMap<String, Arc<Json>>,
    /// For each step, by column.
    learned: Vec<IndexMap<String, Arc<Json>>>,
    /// Only between the processes of one job.
    #[serde(default, skip_serializing_if = "Goal::is_fit")]
    goal: Goal,
    /// The factor that `calibrate` found.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    smearing: Option<f64>,
}

fn damaged(why: impl std::fmt::Display) -> Error {
    Error::new(ErrorKind::Fitted, format!("This isn't a whole fitted file: {why}. Restore it, or fit again."))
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

    pub fn from_json(text: &str) -> Result<Self> {
        let is_recipe = || text.lines().any(|line| line.starts_with("steps:"));
        let unreadable = |error| if is_recipe() { damaged("it looks like a recipe") } else { damaged(error) };
        let mut json: Json = serde_json::from_str(text.trim_start_matches('\u{feff}')).map_err(unreadable)?;
        match json.get("samefit").and_then(Json::as_u64) {
            Some(FORMAT) => {}
            Some(newer) if newer > FORMAT => {
                let message = format!(
                    "This fitted file has format version {newer}, from a newer samefit; this one reads up to {FORMAT}. Upgrade samefit."
                );
                return Err(Error::new(ErrorKind::Fitted, message));
            }
            _ if json.get("steps").is_some() => return Err(damaged("it looks like a recipe")),
            _ => return Err(damaged("it has no format version")),
        }
        let stated = json.as_object_mut().and_then(|file| file.shift_remove("checksum"));
        if stated.as_ref().and_then(Json::as_str) != Some(&checksum(&json)) {
            return Err(damaged("its contents have changed since it was saved"));
        }
        Self::from_document(serde_json::from_value(json).map_err(damaged)?)
    }

    /// A fit whose values were learned elsewhere. `learned` and `labels` are as a fitted file holds them.
    pub fn from_learned(
        recipe: Json,
        (inputs, alternatives): (IndexMap<String, Type>, Alternatives),
        learned: Vec<IndexMap<String, Arc<Json>>>,
        labels: IndexMap<String, Arc<Json>>,
    ) -> Result<Self> {
        let (tables, inferred, goal) = Default::default();
        Self::from_document(Document {
            samefit: FORMAT,
            recipe,
            inputs,
            alternatives,
            tables,
            inferred,
            labels,
            learned,
            goal,
            smearing: None,
        })
    }

    fn from_document(document: Document) -> Result<Self> {
        let Document { recipe, inputs, alternatives, tables, inferred, labels, learned, goal, smearing, .. } = document;
        let steps = learned.into_iter().enumerate().map(|(step, columns)| (Some(step), columns));
        let mut knowledge = Knowledge::default();
        knowledge.goal = goal;
        for (step, columns) in steps.chain([(None, labels)]) {
            knowledge.learned.extend(columns.into_iter().map(|(column, json)| ((step, column), Stored::Written(json))));
        }
        let (recipe, inputs) = (Recipe::from_json(recipe)?, Inputs { types: inputs, tables, ..Inputs::default() });
        let mut graph = Graph::default();
        let plan = plan::plan(&recipe, &inputs, &mut graph, &mut knowledge)?;
        let Self(inner, _) = Self::new(recipe, inputs, inferred, graph, plan, knowledge)?;
        Ok(Self(inner, Added { smearing, alternatives: Arc::new(alternatives) }))
    }

    /// The same bytes for the same recipe and rows, however the fit ran.
    pub fn to_json(&self) -> String {
        let Inner { recipe, inputs, inferred, .. } = &*self.0;
        let (mut labels, mut learned) = (IndexMap::new(), vec![IndexMap::new(); recipe.steps().len()]);
        for ((step, column), stored) in &self.0.learned {
            step.map_or(&mut labels, |step| &mut learned[step]).insert(column.clone(), Arc::new(stored.to_json()));
        }
        let (recipe, inputs, inferred) = (recipe.to_json().clone(), inputs.clone(), inferred.clone());
        let mut json = serde_json::to_value(Document {
            samefit: FORMAT,
            recipe,
            inputs,
            alternatives: (*self.1.alternatives).clone(),
            tables: self.0.tables.clone(),
            inferred,
            labels,
            learned,
            goal: self.0.goal,
            smearing: self.smearing(),
        })
        .expect("plain data");
        json["checksum"] = checksum(&json).into();
        format!("{json:#}\n")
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

/// A hash of what the JSON means, so that it outlasts reformatting. The order of keys counts, as it does in a recipe.
pub(crate) fn checksum(json: &Json) -> String {
    fn feed(hash: &mut Xxh3Default, json: &Json) {
        let mut piece =
            |tag: u8, number: u64| hash.update(&(u128::from(number) << 8 | u128::from(tag)).to_le_bytes()[..9]);
        match json {
            Json::Null => piece(0, 0),
            Json::Bool(b) => piece(1, u64::from(*b)),
            Json::Number(number) => match number.as_i64().filter(|n| n.unsigned_abs() > 1 << 53) {
                Some(large) => piece(2, large as u64),
                None => piece(3, number.as_f64().unwrap_or_default().to_bits()),
            },
            Json::String(text) => {
                piece(4, text.len() as u64);
                hash.update(text.as_bytes());
            }
            Json::Array(items) => {
                piece(5, items.len() as u64);
                items.iter().for_each(|item| feed(hash, item));
            }
            Json::Object(entries) => {
                piece(6, entries.len() as u64);
                for (key, value) in entries {
                    feed(hash, &Json::from(key.as_str()));
                    feed(hash, value);
                }
            }
        }
    }
    let mut hash = Xxh3Default::new();
    feed(&mut hash, json);
    format!("{:016x}", hash.digest())
}

#[cfg(test)]
mod tests {
    use arrow_array::{ArrayRef, Float64Array, RecordBatch, StringArray};
    use serde_json::json;

    use super::*;
    use crate::parallel::Settings;
    use crate::run::Given;
    use crate::source::Frame;

    /// The JSON pointer of `json`, and of everything in it.
    fn pointers(json: &Json, path: String, all: &mut Vec<String>) {
        match json {
            Json::Array(items) => {
                items.iter().zip(0..).for_each(|(item, at)| pointers(item, format!("{path}/{at}"), all))
            }
            Json::Object(items) => items.iter().for_each(|(key, item)| pointers(item, format!("{path}/{key}"), all)),
            _ => {}
        }
        all.push(path);
    }

    #[test]
    fn a_wrong_learned_value_under_a_right_checksum_never_panics() {
        let numbers = |values: [f64; 4]| Arc::new(Float64Array::from(values.to_vec())) as ArrayRef;
        let text = Arc::new(StringArray::from(vec!["a", "a", "b", "b"])) as ArrayRef;
        let columns = [("x", numbers([1.0, 2.0, f64::NAN, 9.0])), ("z", numbers([4.0, 3.0, 2.0, 1.0])), ("c", text)];
        let batch = RecordBatch::try_from_iter(columns).unwrap();
        let steps = json!([
            {"impute": {"columns": ["x", "c"], "strategy": "forest"}},
            {"clip": {"columns": "x", "quantiles": [0.1, 0.9]}},
            {"power": {"columns": "x"}},
            {"quantile": {"columns": "x", "output": "normal"}},
            {"bin": {"columns": "x", "count": 3}},
        ]);
        let recipe = Recipe::from_json(json!({"steps": steps})).unwrap();
        let fitted = recipe.fit(&Frame::new(batch.schema(), vec![batch]), &Settings::default()).unwrap();
        let mut whole: Json = serde_json::from_str(&fitted.to_json()).unwrap();
        whole.as_object_mut().unwrap().shift_remove("checksum");

        let (mut paths, mut refused, mut ran) = (Vec::new(), 0, 0);
        pointers(&whole["learned"], "/learned".into(), &mut paths);
        for path in &paths {
            for wrong in [json!(null), json!([]), json!([[]]), json!([1, 0]), json!(-1e308), json!(0), json!("AAAA")] {
                let mut file = whole.clone();
                *file.pointer_mut(path).unwrap() = wrong;
                file["checksum"] = checksum(&file).into();
                let Ok(fitted) = Fitted::from_json(&file.to_string()) else {
                    refused += 1;
                    continue;
                };
                let row = [Given::Float(f64::NAN), Given::Float(2.0), Given::Text("")];
                let mut transform = fitted.bind_row(&["x", "z", "c"]).unwrap();
                ran += usize::from(transform.run(|at| Ok(row[at].clone()), |_, _| {}).is_ok());
            }
        }
        assert!(refused > paths.len() && ran > 0);
    }
}
