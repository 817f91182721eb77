//! A recipe as it is written, and its steps as they are understood.

mod columns;
mod include;
pub mod options;
pub mod read;
mod yaml;

use std::sync::Arc;

pub use columns::{Columns, Family, Names, Selector};
pub use include::Files;
use include::{Expansion, Origin};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value as Json, json};

use crate::error::{Error, ErrorKind, Result};
use crate::steps::{self, Keys, Step};
use crate::time::Zone;
use read::Read;

/// Far more than a person writes, and few enough to plan in seconds.
const MOST_STEPS: usize = 10_000;

/// The steps that prepare a table. It learns from one with [`Recipe::fit`]. Cheap to clone.
#[derive(Clone)]
pub struct Recipe(Arc<Parsed>);

struct Parsed {
    written: Json,
    settings: Document,
    zone: Option<Zone>,
    steps: Vec<Entry>,
    included: Vec<String>,
}

/// A samefit recipe.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Document {
    /// How to read the input.
    #[serde(default)]
    read: Read,
    /// The label. It is never a feature, and may be absent at transform.
    #[serde(default)]
    target: Option<Target>,
    /// Columns that are carried through as they are, and aren't features.
    #[serde(default)]
    keep: Names,
    /// The zone, such as `Asia/Shanghai`, whose calendar and clock apply to a time that has a zone.
    #[serde(default)]
    timezone: Option<String>,
    /// What to do with a value that a step can't handle. A step can override it.
    #[serde(default)]
    invalid: Invalid,
    steps: Vec<Json>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(untagged, deny_unknown_fields, expecting = "expected a name, or {name: NAME, also_features: [...]}")]
enum Target {
    Name(String),
    Detailed {
        name: String,
        /// Columns that the target is made from, and that features may still use.
        #[serde(default)]
        also_features: Names,
    },
}

/// What to do with a value that a step can't handle.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Invalid {
    /// Stop, naming the step, the column and an example.
    #[default]
    Error,
    /// Make the value missing, and count it.
    Missing,
    /// Move its row to the rejects.
    Quarantine,
}

/// One item of `steps`.
pub(crate) struct Entry {
    pub name: String,
    origin: Origin,
    pub invalid: Option<Invalid>,
    /// An error only in a draft.
    pub step: Result<Box<dyn Step>>,
}

impl Recipe {
    /// Reads YAML, or JSON. Fails with every mistake that shows without a table.
    pub fn from_yaml(text: &str) -> Result<Self> {
        Self::draft(text, None)?.complete()
    }

    pub fn from_json(written: Json) -> Result<Self> {
        Self::parse(written, &yaml::Lines::default(), None)?.complete()
    }

    /// Like [`Recipe::from_json`], with the `files` that `include` steps name.
    pub fn from_json_including(written: Json, files: &dyn Files) -> Result<Self> {
        Self::parse(written, &yaml::Lines::default(), Some(files))?.complete()
    }

    /// Like [`Recipe::from_yaml`], but a step's mistakes wait for `check` or `fit`, to be shown with those that only
    /// a table reveals. `include` steps need `files`.
    pub fn draft(text: &str, files: Option<&dyn Files>) -> Result<Self> {
        let (written, lines) = yaml::parse(text)?;
        Self::parse(written, &lines, files)
    }

    fn parse(mut written: Json, lines: &yaml::Lines, files: Option<&dyn Files>) -> Result<Self> {
        let locate = |key: Option<&str>, mut error: Error| {
            error.line = key.and_then(|key| lines.keys.get(key).copied());
            error
        };
        if written.get("checksum").is_some() {
            return Err(Error::recipe("This is a fitted file, and a recipe is needed. To apply it, use `transform`."));
        }
        if !written.is_object() {
            return Err(Error::recipe("A recipe is a map whose `steps` lists the steps, as in `steps: [scale: {}]`."));
        }
        let mut settings: Document =
            options::parse_with_key(&written).map_err(|(key, error)| locate(key.as_deref(), error))?;
        if settings.steps.len() > MOST_STEPS {
            let found = settings.steps.len();
            return Err(Error::recipe(format!("A recipe can have up to {MOST_STEPS} steps, and this has {found}.")));
        }
        let zone = settings.timezone.as_deref().map(Zone::new).transpose().map_err(|e| locate(Some("timezone"), e))?;
        let items = std::mem::take(&mut settings.steps).into_iter().enumerate();
        let mut items: Vec<_> =
            items.map(|(index, item)| (item, Origin { line: lines.steps.get(index).copied(), file: None })).collect();
        let mut included = Vec::new();
        if let Some(files) = files.filter(|_| items.iter().any(|(item, _)| item.get("include").is_some())) {
            let mut expansion = Expansion::new(files);
            for (item, Origin { line, .. }) in items {
                expansion.add(item, line).map_err(|mut error| {
                    error.line = line;
                    error
                })?;
            }
            (items, included) = (expansion.steps, expansion.locations);
            written["steps"] = items.iter().map(|(item, _)| item.clone()).collect();
        }
        let steps = items.into_iter().map(|(item, origin)| Entry::parse(item, origin)).collect();
        Ok(Self(Arc::new(Parsed { written, settings, zone, steps, included })))
    }

    /// Fails with the mistakes of a draft's steps.
    pub fn complete(self) -> Result<Self> {
        let mistakes = self.steps().iter().enumerate().filter_map(|(index, entry)| {
            entry.step.as_ref().err().map(|error| self.locate(Some(index), error.clone()))
        });
        Error::all(mistakes.collect()).map(|()| self)
    }

    /// The same steps, for a table that is read with no options.
    pub(crate) fn without_read(&self) -> Result<Self> {
        let mut written = self.to_json().clone();
        written.as_object_mut().and_then(|settings| settings.shift_remove("read"));
        Self::from_json(written)
    }

    /// The locations of the files that it includes.
    pub fn included(&self) -> &[String] {
        &self.0.included
    }

    /// Fails if the fit's own rows can't be prepared without their positions, which rows on Spark don't have.
    pub fn require_any_order(&self) -> Result<()> {
        let found = self.steps().iter().position(|entry| entry.step.as_ref().is_ok_and(|step| step.needs_positions()));
        let message =
            "Rows on Spark have no order to deal them into folds by. Give `folds_by` a column that identifies a row.";
        found.map_or(Ok(()), |step| Err(self.locate(Some(step), Error::recipe(message))))
    }

    /// The recipe as it was written, with the steps of any included files in place.
    pub fn to_json(&self) -> &Json {
        &self.0.written
    }

    pub fn to_yaml(&self) -> String {
        serde_saphyr::to_string(self.to_json()).expect("any JSON can be written as YAML")
    }

    pub fn read(&self) -> &Read {
        &self.0.settings.read
    }

    pub fn target(&self) -> Option<&str> {
        self.0.settings.target.as_ref().map(|(Target::Name(name) | Target::Detailed { name, .. })| name.as_str())
    }

    pub(crate) fn also_features(&self) -> &[String] {
        match &self.0.settings.target {
            Some(Target::Detailed { also_features, .. }) => also_features,
            _ => &[],
        }
    }

    pub(crate) fn keep(&self) -> &[String] {
        &self.0.settings.keep
    }

    pub(crate) fn zone(&self) -> Option<&Zone> {
        self.0.zone.as_ref()
    }

    pub(crate) fn steps(&self) -> &[Entry] {
        &self.0.steps
    }

    pub(crate) fn invalid(&self, step: Option<usize>) -> Invalid {
        step.and_then(|index| self.steps()[index].invalid).unwrap_or(self.0.settings.invalid)
    }

    /// Adds the step and its line to an error, and to those that it carries.
    pub(crate) fn locate(&self, step: Option<usize>, mut error: Error) -> Error {
        if let Some(index) = step {
            let entry = &self.steps()[index];
            (error.step, error.line) = (Some((index + 1, entry.name.clone())), entry.origin.line);
            if let Some(file) =
                entry.origin.file.as_ref().filter(|_| error.kind == ErrorKind::Recipe && !error.message.is_empty())
            {
                error.message = format!("In `{file}`: {}", error.message);
            }
            error.others =
                std::mem::take(&mut error.others).into_iter().map(|other| self.locate(step, other)).collect();
        }
        error
    }
}

impl Entry {
    /// `invalid` may stand beside the step's name or among its options.
    fn parse(item: Json, origin: Origin) -> Self {
        let mut entry = Self { name: "?".into(), origin, invalid: None, step: Err(Error::recipe("")) };
        entry.step = entry.read(item);
        entry
    }

    fn read(&mut self, item: Json) -> Result<Box<dyn Step>> {
        let mut item = match item {
            Json::String(name) => serde_json::Map::from_iter([(name, Json::Null)]),
            Json::Object(item) => item,
            other => return Err(Error::recipe(format!("Expected a step such as `scale: {{}}`, and found {other}."))),
        };
        let beside = item.shift_remove("invalid");
        let mut keys = item.into_iter();
        let (name, mut options) = keys.next().ok_or_else(|| Error::recipe("This step is empty."))?;
        self.name = name;
        if let Some((extra, _)) = keys.next() {
            return Err(Error::recipe(format!(
                "`{extra}` stands beside the step's name. Indent it to make it an option, or start another step with `- `."
            )));
        }
        let keys = steps::keys(&self.name);
        match &mut options {
            Json::Null => options = json!({}),
            Json::Array(_) | Json::String(_) if keys == Keys::ColumnsAndOptions => {
                options = json!({"columns": options})
            }
            Json::Array(_) => return Err(Error::recipe("Found a list. Give the options by name.")),
            Json::Object(map) if keys != Keys::Columns => map.retain(|_, value| !value.is_null()),
            _ => {}
        }
        // In a step whose keys are column names, `invalid` is a column unless its value is a policy.
        let is_column = |value: &Json| keys == Keys::Columns && Invalid::deserialize(value).is_err();
        let among = options.as_object_mut().filter(|map| !map.get("invalid").is_some_and(is_column));
        if let Some(policy) = among.and_then(|map| map.shift_remove("invalid")).or(beside) {
            self.invalid = Some(options::parse_named("invalid", &policy)?);
        }
        steps::parse(&self.name, &options)
    }
}
