//! How a step names its columns.

use std::ops::Deref;

use regex::Regex;
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, de};
use serde_json::Value as Json;

use super::options;
use crate::types::Type;

/// A name, or a list of names.
#[derive(Clone, Debug, Default, JsonSchema)]
#[schemars(with = "NamesForm")]
pub struct Names(pub Vec<String>);

#[derive(JsonSchema)]
#[serde(untagged)]
#[expect(dead_code, reason = "it only describes the schema")]
enum NamesForm {
    One(String),
    Many(Vec<String>),
}

impl Deref for Names {
    type Target = [String];

    fn deref(&self) -> &[String] {
        &self.0
    }
}

impl<'de> Deserialize<'de> for Names {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let name = |item| match item {
            Json::String(name) => Ok(name),
            Json::Number(name) => Ok(name.to_string()),
            other => Err(de::Error::custom(format!("expected a column's name, and found {other}"))),
        };
        match Json::deserialize(deserializer)? {
            Json::Array(items) => items.into_iter().map(name).collect::<Result<_, _>>().map(Self),
            item => Ok(Self(vec![name(item)?])),
        }
    }
}

/// A name, a list of names, or a selector. Left out, it is every column that the step suits.
#[derive(Clone, Debug, JsonSchema)]
#[serde(untagged)]
pub enum Columns {
    Named(Names),
    Selected(Selector),
}

impl Default for Columns {
    fn default() -> Self {
        Self::Selected(Selector::default())
    }
}

impl Columns {
    pub fn is_selector(&self) -> bool {
        matches!(self, Self::Selected(_))
    }

    /// Whether it was left out, or says nothing.
    pub fn is_everything(&self) -> bool {
        matches!(self, Self::Selected(Selector { family: None, matches: None, except }) if except.is_empty())
    }
}

impl<'de> Deserialize<'de> for Columns {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let parsed = match Json::deserialize(deserializer)? {
            Json::Object(map) if map.len() == 1 && map.contains_key("columns") => options::parse(&map["columns"]),
            selector @ Json::Object(_) => options::parse(&selector).map(Self::Selected),
            names => options::parse(&names).map(Self::Named),
        };
        parsed.map_err(de::Error::custom)
    }
}

/// Chooses columns at fit. It passes over the target and kept columns.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Selector {
    /// Only columns of this type.
    #[serde(rename = "type")]
    pub family: Option<Family>,
    /// Only columns whose name holds a match for this regular expression.
    #[serde(deserialize_with = "pattern")]
    #[schemars(with = "Option<String>")]
    pub matches: Option<Regex>,
    /// Not these columns.
    pub except: Names,
}

fn pattern<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Regex>, D::Error> {
    Regex::new(&String::deserialize(deserializer)?).map(Some).map_err(de::Error::custom)
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Family {
    Number,
    Text,
    Time,
    Boolean,
}

impl Family {
    pub fn holds(self, ty: Type) -> bool {
        match self {
            Self::Number => ty.is_number() || ty == Type::Null,
            Self::Text => ty == Type::Text,
            Self::Time => ty.is_time(),
            Self::Boolean => ty == Type::Boolean,
        }
    }
}
