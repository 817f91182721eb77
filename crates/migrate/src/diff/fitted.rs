//! Which steps and learned values differ between two fitted files.

use std::fmt;

use indexmap::{IndexMap, IndexSet};
use samefit_core::{Fitted, Value, amount, printable};
use serde::Serialize;
use serde_json::Value as Json;

use super::report::some;
use super::{Options, SIDES};

/// Wherever there is a pair, the first is A's and the second B's.
#[derive(Debug, Serialize)]
pub struct FittedDifference {
    pub same: bool,
    pub tolerance: f64,
    /// All that is outside the steps: the recipe's settings, the input's types, the labels.
    pub settings: Changes,
    pub steps: Vec<StepDifference>,
}

#[derive(Debug, Serialize)]
pub struct StepDifference {
    pub name: String,
    /// From 1, in the files that have it.
    pub positions: [Option<usize>; 2],
    pub options: Changes,
    /// By column.
    pub learned: IndexMap<String, Changes>,
}

#[derive(Debug, Default, Serialize)]
pub struct Changes {
    pub count: u64,
    pub first: Vec<Change>,
}

#[derive(Debug, Serialize)]
pub struct Change {
    pub name: String,
    /// Null in the file that lacks it.
    pub values: [Json; 2],
}

/// The lists that say whose the values in the lists beside them are.
const LABELS: [&str; 2] = ["levels", "keys"];

/// Every single value in `json`, by its path. One that belongs to a level goes by that level, wherever it stands.
fn flatten(json: &Json, path: String, labels: Option<&Vec<Json>>, all: &mut IndexMap<String, Json>) {
    match json {
        Json::Object(entries) => {
            let labels = LABELS.iter().find_map(|name| entries.get(*name)?.as_array());
            for (name, value) in entries {
                let path = if path.is_empty() { name.clone() } else { format!("{path}.{name}") };
                match value.as_array() {
                    Some(levels) if LABELS.contains(&name.as_str()) => {
                        all.extend(levels.iter().map(|level| (format!("{path}[{level}]"), "present".into())));
                    }
                    _ => flatten(value, path, labels, all),
                }
            }
        }
        Json::Array(items) => {
            let own = labels.filter(|labels| labels.len() == items.len() && !items.iter().any(Json::is_array));
            for (at, item) in items.iter().enumerate() {
                let label = own.map_or(at.to_string(), |labels| labels[at].to_string());
                flatten(item, format!("{path}[{label}]"), labels, all);
            }
        }
        single => _ = all.insert(path, single.clone()),
    }
}

/// The order of the levels that both have, if that differs.
fn reordered([a, b]: [&Json; 2]) -> Option<Change> {
    let [a, b] = [a, b].map(|json| Some(json.get("levels")?.as_array()?.iter().collect::<IndexSet<_>>()));
    let (a, b) = (a?, b?);
    let shared =
        [a.intersection(&b), b.intersection(&a)].map(|levels| levels.map(|&level| level.clone()).collect::<Json>());
    (shared[0] != shared[1]).then(|| Change { name: "the order of levels".into(), values: shared })
}

fn changes(sides: [&Json; 2], options: &Options, is_learned: bool) -> Changes {
    let [a, b] = sides.map(|json| {
        let mut all = IndexMap::new();
        match json {
            Json::Object(entries) if !is_learned => all.extend(entries.clone()),
            Json::Null => {}
            _ => flatten(json, String::new(), None, &mut all),
        }
        all
    });
    let change = |name: &String| {
        let values = [&a, &b].map(|side| side.get(name).cloned().unwrap_or_default());
        let agree = match values.each_ref().map(Json::as_f64) {
            [Some(x), Some(y)] if values.iter().any(Json::is_f64) => x == y || (is_learned && options.agree(x, y)),
            // The order of a map's entries is that of the columns that it makes.
            _ => matches!(values.each_ref().map(Json::to_string), [a, b] if a == b),
        };
        (!agree).then(|| Change { name: name.clone(), values })
    };
    let names = a.keys().chain(b.keys().filter(|name| !a.contains_key(*name)));
    let mut all = Changes::default();
    for change in reordered(sides).into_iter().chain(names.filter_map(change)) {
        all.count += 1;
        all.first.extend((all.first.len() < options.show).then_some(change));
    }
    all
}

struct Step<'a> {
    name: &'a str,
    options: Json,
    learned: &'a Json,
}

fn steps(file: &Json) -> Vec<Step<'_>> {
    let written = file["recipe"]["steps"].as_array().into_iter().flatten().enumerate();
    let step = |(at, step): (usize, _)| {
        let entries = Json::as_object(step)?;
        let (name, options) = entries.iter().find(|(name, _)| *name != "invalid")?;
        let mut options =
            if options.is_object() { options.clone() } else { Json::from_iter([(name, options.clone())]) };
        options.as_object_mut()?.extend(entries.get("invalid").map(|policy| ("invalid".into(), policy.clone())));
        Some(Step { name, options, learned: &file["learned"][at] })
    };
    written.filter_map(step).collect()
}

/// Pairs up as many steps of one name as keep their order, and rather those that are the same.
fn align(a: &[Step], b: &[Step]) -> Vec<[Option<usize>; 2]> {
    let worth = |i: usize, j: usize| (a[i].name == b[j].name).then(|| 2 + u32::from(a[i].options == b[j].options));
    let mut best = vec![vec![0; b.len() + 1]; a.len() + 1];
    for (i, j) in (0..a.len()).rev().flat_map(|i| (0..b.len()).rev().map(move |j| (i, j))) {
        best[i][j] = best[i + 1][j].max(best[i][j + 1]).max(worth(i, j).map_or(0, |worth| worth + best[i + 1][j + 1]));
    }
    let (mut pairs, mut i, mut j) = (Vec::new(), 0, 0);
    while i < a.len() || j < b.len() {
        let is_pair = i < a.len() && j < b.len() && worth(i, j).is_some_and(|it| it + best[i + 1][j + 1] == best[i][j]);
        let is_in_a = is_pair || (i < a.len() && best[i + 1][j] == best[i][j]);
        let pair = [is_in_a.then_some(i), (is_pair || !is_in_a).then_some(j)];
        (i, j) = (i + usize::from(pair[0].is_some()), j + usize::from(pair[1].is_some()));
        pairs.push(pair);
    }
    pairs
}

/// What a file holds outside its steps, by name.
fn settings(file: &Json) -> Json {
    let entries = |json: &Json| json.as_object().cloned().unwrap_or_default();
    let mut settings = entries(&file["recipe"]);
    settings.shift_remove("steps");
    settings.extend(entries(&file["inputs"]).into_iter().map(|(name, ty)| (format!("the input `{name}`"), ty)));
    settings.extend(entries(&file["labels"]).into_iter().map(|(name, it)| (format!("the labels of `{name}`"), it)));
    settings.extend(["tables", "smearing"].map(|name| (name.into(), file[name].clone())));
    settings.into()
}

pub fn compare(fitted: [&Fitted; 2], options: &Options) -> FittedDifference {
    let files = fitted.map(|fitted| serde_json::from_str::<Json>(&fitted.to_json()).expect("a fitted file is JSON"));
    let [a, b] = files.each_ref().map(steps);
    let difference = |places: [Option<usize>; 2]| {
        let (positions, both) =
            (places.map(|at| at.map(|at| at + 1)), [places[0].map(|i| &a[i]), places[1].map(|j| &b[j])]);
        let name = both[0].or(both[1])?.name.into();
        let mut step = StepDifference { name, positions, options: Changes::default(), learned: IndexMap::new() };
        let [Some(a), Some(b)] = both else { return Some(step) };
        step.options = changes([&a.options, &b.options], options, false);
        let columns: IndexSet<_> =
            [a, b].into_iter().filter_map(|it| it.learned.as_object()).flat_map(|it| it.keys()).collect();
        let moved = columns
            .into_iter()
            .map(|name| (name.clone(), changes([&a.learned[name], &b.learned[name]], options, true)));
        step.learned = moved.filter(|(_, changes)| changes.count > 0).collect();
        (step.options.count > 0 || !step.learned.is_empty()).then_some(step)
    };
    let steps: Vec<_> = align(&a, &b).into_iter().filter_map(difference).collect();
    let [mut ours, mut theirs] = files.each_ref().map(settings);
    let [order, other] = fitted.map(|fitted| fitted.feature_names().collect::<IndexSet<_>>());
    if order == other && !order.iter().eq(&other) {
        (ours["the order of features"], theirs["the order of features"]) =
            (Json::from_iter(order), Json::from_iter(other));
    }
    let settings = changes([&ours, &theirs], options, false);
    FittedDifference { same: steps.is_empty() && settings.count == 0, tolerance: options.tolerance, settings, steps }
}

impl fmt::Display for Changes {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let brief = |json: &Json| match json.to_string() {
            text if text.chars().count() > 80 => text.chars().take(80).chain(['…']).collect(),
            text => text,
        };
        let words = |Change { name, values }: &Change| match values {
            [Json::Null, only] | [only, Json::Null] => {
                let value = if only == "present" { String::new() } else { format!(" ({})", brief(only)) };
                format!("{name} only in {}{value}", SIDES[usize::from(values[0].is_null())])
            }
            [a, b] => format!("{name} {} -> {}", brief(a), brief(b)),
        };
        f.write_str(&printable(&some(self.first.iter().map(words), self.count)))
    }
}

impl fmt::Display for FittedDifference {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if self.same {
            return write!(f, "The fitted files agree, within {}.", Value::Float(self.tolerance));
        }
        write!(f, "The fitted files differ, in {}.", amount(self.steps.len() as u64, "step"))?;
        if self.settings.count > 0 {
            write!(f, "\nOutside the steps: {}", self.settings)?;
        }
        for StepDifference { name, positions, options, learned } in &self.steps {
            match *positions {
                [Some(a), Some(b)] if a == b => write!(f, "\nStep {a} ({name})")?,
                [Some(a), Some(b)] => write!(f, "\nStep {a} ({name}), which is step {b} in B")?,
                [a, b] => write!(
                    f,
                    "\nStep {} ({name}) is only in {}",
                    a.or(b).unwrap_or(0),
                    SIDES[usize::from(a.is_none())]
                )?,
            }
            if options.count > 0 {
                write!(f, "\n  options: {options}")?;
            }
            learned.iter().try_for_each(|(column, changes)| write!(f, "\n  `{}`: {changes}", printable(column)))?;
        }
        Ok(())
    }
}
