//! The recipe's `read` options, and what a text file's reader worked out by itself.

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::types::{Type, Value};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Read {
    /// Values that mean missing, in every input: a list for all columns, or a list for each column.
    pub missing: Option<Markers>,
    /// The type to read each named column of a file as.
    pub types: IndexMap<String, Type>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected a list of values, or a list for each column")]
pub enum Markers {
    All(Vec<Value>),
    ByColumn(IndexMap<String, Vec<Value>>),
}

impl Read {
    /// The values that mean missing in this column.
    pub fn markers(&self, column: &str) -> &[Value] {
        match &self.missing {
            Some(Markers::All(values)) => values,
            Some(Markers::ByColumn(columns)) => columns.get(column).map_or(&[], Vec::as_slice),
            None => &[],
        }
    }
}

/// Choices made from the contents of the fit's text file, which hold for later files too.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Inferred {}
