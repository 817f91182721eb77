//! The fitted file: JSON with a format version and a checksum.

use std::sync::Arc;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_json::Value as Json;
use xxhash_rust::xxh3::Xxh3Default;

use super::{Added, Alternatives, Fitted, Inner};
use crate::error::{Error, ErrorKind, Result};
use crate::graph::Graph;
use crate::plan::{self, Goal, Inputs, Knowledge, Stored, Tables};
use crate::recipe::Recipe;
use crate::recipe::read::Inferred;
use crate::types::Type;

/// The version of the file's format.
const FORMAT: u64 = 1;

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

pub(super) fn damaged(why: impl std::fmt::Display) -> Error {
    Error::new(ErrorKind::Fitted, format!("This isn't a whole fitted file: {why}. Restore it, or fit again."))
}

impl Fitted {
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
