//! `samefit import`, and printing the recipe that it makes.

use std::fmt;

use samefit_core::read::Read;
use samefit_core::{Recipe, Result};
use samefit_io::{Request, TextSink};
use samefit_migrate::import::{from_spark, read_saved};
use serde::{Serialize, Serializer};

use crate::terminal::{Terminal, check_interrupt};

#[derive(clap::Args)]
pub struct Import {
    /// The folder that the model's `save` wrote
    #[arg(value_name = "SPARK_MODEL_DIR")]
    model: String,
    /// Where to write the fitted file
    #[arg(long, short, value_name = "FITTED")]
    output: String,
    /// A table whose columns have the types that the model was fitted on, which Spark doesn't save
    #[arg(long, value_name = "INPUT")]
    like: Option<String>,
    /// The vector whose entries are the features [default: the final estimator's, or else the last]
    #[arg(long, value_name = "COLUMN")]
    vector: Option<String>,
}

impl Import {
    pub fn run(&self, terminal: &Terminal) -> Result<()> {
        let settings = &terminal.settings;
        let inputs: Vec<_> = [&self.model].into_iter().chain(&self.like).map(String::as_str).collect();
        let sink = TextSink::create(&self.output, &inputs)?;
        let request = Request { read: &Read::default(), fit: None, settings };
        let like = self.like.as_ref().map(|table| samefit_io::open(table, &request)).transpose()?;
        let like = like.map(|table| table.schema());
        let imported = from_spark(&read_saved(&self.model, settings)?, like.as_deref(), self.vector.as_deref())?;
        check_interrupt()?;
        sink.finish(&imported.fitted.to_json())?.commit()?;
        terminal.summary(&imported, self.output == "-");
        Ok(())
    }
}

/// A recipe as YAML, or as JSON.
pub struct Written<'a>(pub &'a Recipe);

impl fmt::Display for Written<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.0.to_yaml())
    }
}

impl Serialize for Written<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.0.to_json().serialize(serializer)
    }
}
