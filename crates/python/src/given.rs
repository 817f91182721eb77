//! What a call takes beside its input.

use pyo3::prelude::*;
use samefit_core::{Context, Fitted, History, Recipe, Result, Settings};

use crate::table::Data;

#[derive(FromPyObject)]
pub struct Given {
    history: Option<Data>,
    no_history: bool,
    tables: Vec<(String, Data)>,
    as_of: Option<String>,
}

impl Given {
    pub fn open(&self, recipe: &Recipe, fitted: Option<&Fitted>, settings: &Settings) -> Result<Context<'static>> {
        let history = match &self.history {
            Some(data) => History::Earlier(
                data.open(|location| samefit_io::open_input(location, recipe, fitted, settings))?.into(),
            ),
            None if self.no_history => History::None,
            None => History::Unsaid,
        };
        let table = |(name, data): &(String, Data)| {
            Ok((
                name.clone(),
                data.open(|location| samefit_io::open_joined(location, name, recipe, fitted, settings))?.into(),
            ))
        };
        let tables = self.tables.iter().map(table).collect::<Result<_>>()?;
        Ok(Context {
            history,
            tables,
            as_of: self.as_of.clone(),
            default_memory: Some(samefit_io::memory_limit(settings)),
            unordered: false,
        })
    }
}
