//! Replaces each `include` with the steps of its file.

use std::collections::HashSet;
use std::sync::LazyLock;

use indexmap::IndexMap;
use regex::{Captures, Regex};
use serde::Deserialize;
use serde_json::Value as Json;

use super::{MOST_STEPS, options, yaml};
use crate::error::{Error, Result, did_you_mean};
use crate::steps::Include;

const MOST_DEPTH: usize = 32;
/// Of files and of parameters' values, counted each time that they are used.
const MOST_BYTES: usize = 16 << 20;

/// Finds and reads the files that a recipe includes.
pub trait Files {
    /// Where `name` is, for the included file at `from` or else for the recipe itself. One file has one location.
    fn locate(&self, name: &str, from: Option<&str>) -> String;

    fn read(&self, location: &str) -> Result<String>;
}

/// Where a step was written.
#[derive(Clone, Default)]
pub struct Origin {
    /// The recipe's own line.
    pub line: Option<usize>,
    /// The file that it was included from, as that was named.
    pub file: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a map with `steps`")]
struct Group {
    /// The defaults.
    #[serde(default)]
    params: IndexMap<String, Json>,
    #[serde(default)]
    invalid: Option<Json>,
    steps: Vec<Json>,
}

pub struct Expansion<'a> {
    files: &'a dyn Files,
    /// The locations and names of the files being included, outermost first.
    open: Vec<(String, String)>,
    bytes: usize,
    pub steps: Vec<(Json, Origin)>,
    pub locations: Vec<String>,
}

impl<'a> Expansion<'a> {
    pub fn new(files: &'a dyn Files) -> Self {
        Self { files, open: Vec::new(), bytes: 0, steps: Vec::new(), locations: Vec::new() }
    }

    pub fn add(&mut self, step: Json, line: Option<usize>) -> Result<()> {
        if self.steps.len() >= MOST_STEPS || self.locations.len() >= MOST_STEPS {
            return Err(Error::recipe(format!("With those that it includes, the recipe has over {MOST_STEPS} steps.")));
        }
        let Some(mut options) = step.get("include").cloned() else {
            self.steps.push((step, Origin { line, file: self.open.last().map(|(_, name)| name.clone()) }));
            return Ok(());
        };
        let beside =
            step.as_object().into_iter().flatten().find(|(key, _)| !matches!(key.as_str(), "include" | "invalid"));
        if let Some((key, _)) = beside {
            return Err(Error::recipe(format!("`{key}` stands beside `include`. Indent it to make it an option.")));
        }
        let invalid =
            options.as_object_mut().and_then(|map| map.shift_remove("invalid")).or(step.get("invalid").cloned());
        let Include { recipe: name, params } = match options {
            Json::String(recipe) => Include { recipe, params: IndexMap::new() },
            options => options::parse(&options).map_err(|error| error.about("include"))?,
        };
        let location = self.files.locate(&name, self.open.last().map(|(location, _)| location.as_str()));
        if let Some(first) = self.open.iter().position(|(open, _)| *open == location) {
            let circle: Vec<_> = self.open[first..].iter().map(|(_, name)| name.as_str()).chain([&*name]).collect();
            return Err(Error::recipe(format!("The includes form a cycle: {}.", circle.join(" includes "))));
        }
        if self.open.len() == MOST_DEPTH {
            return Err(Error::recipe(format!("Includes can nest {MOST_DEPTH} deep, and `{name}` is deeper.")));
        }
        let steps = self.read(&location, params, invalid).map_err(|error| within(&name, error))?;
        self.locations.push(location.clone());
        self.open.push((location, name));
        steps.into_iter().try_for_each(|step| self.add(step, line))?;
        self.open.pop();
        Ok(())
    }

    fn read(&mut self, location: &str, given: IndexMap<String, Json>, invalid: Option<Json>) -> Result<Vec<Json>> {
        static WRITTEN: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"(\$?)\$\{(\w+)\}").expect("a valid pattern"));
        let text = self.files.read(location)?;
        spend(&mut self.bytes, text.len())?;
        // YAML allows no braces in `[${a}, b]`, so they are other marks until it is parsed. `$${a}` is just text.
        let mark = |found: &Captures| {
            if found[1].is_empty() { format!("{OPEN}{}{CLOSE}", &found[2]) } else { found[0][1..].into() }
        };
        let (written, _) = yaml::parse(&WRITTEN.replace_all(&text, mark))?;
        let group: Group = options::parse(&written)?;
        let mut params = Params { values: group.params, used: HashSet::new(), bytes: &mut self.bytes };
        let declared: Vec<_> = params.values.keys().cloned().collect();
        params.values.extend(given);
        let mut steps = params.list(group.steps)?;
        if let Some(unused) = params.values.keys().find(|name| !params.used.contains(*name) && !declared.contains(name))
        {
            let hint = did_you_mean(unused, declared.iter().chain(&params.used).map(String::as_str));
            return Err(Error::recipe(format!("There is no parameter `{unused}`.{hint}")));
        }
        // A step's own `invalid` is among its options, which count first, or is already beside it.
        if let Some(invalid) = invalid.or(group.invalid) {
            for step in &mut steps {
                if let Json::String(name) = step {
                    *step = serde_json::json!({ name.as_str(): {} });
                }
                step.as_object_mut().into_iter().for_each(|step| _ = step.entry("invalid").or_insert(invalid.clone()));
            }
        }
        Ok(steps)
    }
}

fn within(name: &str, mut error: Error) -> Error {
    error.message = format!("In `{name}`: {}", error.message);
    error
}

fn spend(bytes: &mut usize, more: usize) -> Result<()> {
    *bytes += more;
    let too_long =
        || Error::recipe(format!("With all that it includes, the recipe is over {} MB long.", MOST_BYTES >> 20));
    if *bytes > MOST_BYTES { Err(too_long()) } else { Ok(()) }
}

// From the private use area, so no real text has them.
const OPEN: char = '\u{f8f0}';
const CLOSE: char = '\u{f8f1}';

struct Params<'a> {
    values: IndexMap<String, Json>,
    used: HashSet<String>,
    bytes: &'a mut usize,
}

/// The parameter that a value is, if it is nothing more.
fn lone(value: &Json) -> Option<&str> {
    value.as_str()?.strip_prefix(OPEN)?.strip_suffix(CLOSE).filter(|name| !name.contains(CLOSE))
}

impl Params<'_> {
    fn get(&mut self, name: &str) -> Result<Json> {
        let Some(value) = self.values.get(name).filter(|value| !value.is_null()) else {
            let hint = did_you_mean(name, self.values.keys().map(String::as_str).filter(|known| *known != name));
            return Err(Error::recipe(format!("`${{{name}}}` has no value. Give it one in `params`.{hint}")));
        };
        self.used.insert(name.into());
        spend(self.bytes, value.to_string().len()).map(|()| value.clone())
    }

    fn fill(&mut self, value: Json) -> Result<Json> {
        if let Some(name) = lone(&value) {
            return self.get(name);
        }
        Ok(match value {
            Json::String(text) => self.text(&text)?.into(),
            Json::Array(items) => self.list(items)?.into(),
            Json::Object(entries) => {
                let mut filled = serde_json::Map::new();
                for (key, value) in entries {
                    let key = self.text(&key)?;
                    if filled.insert(key.clone(), self.fill(value)?).is_some() {
                        return Err(Error::recipe(format!("With these `params`, `{key}` is given twice.")));
                    }
                }
                filled.into()
            }
            other => other,
        })
    }

    /// A parameter that is a list adds its items.
    fn list(&mut self, items: Vec<Json>) -> Result<Vec<Json>> {
        let mut filled = Vec::new();
        for item in items {
            match (lone(&item).is_some(), self.fill(item)?) {
                (true, Json::Array(items)) => filled.extend(items),
                (_, item) => filled.push(item),
            }
        }
        Ok(filled)
    }

    fn text(&mut self, mut rest: &str) -> Result<String> {
        let mut text = String::new();
        while let Some((before, (name, after))) =
            rest.split_once(OPEN).and_then(|(a, b)| Some((a, b.split_once(CLOSE)?)))
        {
            text += before;
            text += &match self.get(name)? {
                Json::String(value) => value,
                Json::Array(_) | Json::Object(_) => {
                    return Err(Error::recipe(format!(
                        "`${{{name}}}` is part of a name or an expression, so it must be one value."
                    )));
                }
                value => value.to_string(),
            };
            rest = after;
        }
        Ok(text + rest)
    }
}
