//! What an engine must do for a table to be looked at.

use arrow_schema::SchemaRef;
use samefit_core::read::Read;
use samefit_core::{Fitted, Recipe, Result, Settings, Source};
use serde_json::json;

use crate::scan::{Partial, Scan};

pub trait Table {
    fn schema(&self) -> SchemaRef;

    /// Sentences on how it was read.
    fn notes(&self) -> Vec<String>;

    /// [Runs](Scan::run) the scan on every row once, in any parts, and merges the results.
    fn scan(&self, scan: &Scan) -> Result<Partial>;

    fn fit(&self, recipe: &Recipe) -> Result<Fitted>;

    /// For the work between scans.
    fn settings(&self) -> &Settings;
}

/// A table that this process reads.
pub struct Local<'a> {
    pub source: &'a dyn Source,
    pub settings: &'a Settings,
}

impl Table for Local<'_> {
    fn schema(&self) -> SchemaRef {
        self.source.schema()
    }

    fn notes(&self) -> Vec<String> {
        self.source.notes()
    }

    fn scan(&self, scan: &Scan) -> Result<Partial> {
        scan.run(self.source, self.settings)
    }

    fn fit(&self, recipe: &Recipe) -> Result<Fitted> {
        recipe.fit(self.source, self.settings)
    }

    fn settings(&self) -> &Settings {
        self.settings
    }
}

/// A recipe that only says how to read a table.
pub fn reading(read: &Read) -> Result<Recipe> {
    Recipe::from_json(json!({"read": read, "steps": []}))
}
