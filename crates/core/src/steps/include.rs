use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value as Json;

use super::{Keys, Step};
use crate::error::{Error, Result};
use crate::plan::Table;

/// Puts another file's steps here. They are copied in as the recipe is read, so the fitted file doesn't need that file.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Include {
    /// The file, relative to the recipe that names it. It holds `steps`, and may hold `params` with their defaults.
    pub recipe: String,
    /// What each `${name}` in that file stands for: a name, a list of names, a number, or part of an expression.
    #[serde(default)]
    pub params: IndexMap<String, Json>,
}

impl Step for Include {
    fn plan(&self, _: &mut Table) -> Result<()> {
        Err(Error::recipe(format!(
            "`{}` can't be included, as this recipe was read with no way to open files.",
            self.recipe
        )))
    }

    fn keys() -> Keys {
        Keys::Options
    }
}
