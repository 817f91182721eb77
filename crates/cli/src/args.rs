//! Every command and option, declared once.

use std::num::NonZero;

use clap::{CommandFactory, Parser, Subcommand};

/// Prepares tables for machine learning: write one recipe, fit it once, and get the same numbers everywhere.
#[derive(Parser)]
#[command(
    name = "samefit",
    bin_name = "samefit",
    version,
    after_help = "\
An INPUT is a file, a folder, a glob or a URL. The extension picks the format, and `-` is standard input or output, as CSV.
Exit codes: 0 for success, 1 for a finding, 2 for an error.

Example:
  samefit run recipe.yaml train.csv -o train.parquet --save fitted.json
  samefit transform fitted.json test.csv -o test.parquet"
)]
pub struct Args {
    #[command(subcommand)]
    pub command: Command,
    #[command(flatten)]
    pub common: Common,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Options of every command")]
pub struct Common {
    /// How many threads to use [default: one for each core]
    #[arg(long, global = true, value_name = "N")]
    pub threads: Option<NonZero<usize>>,
    /// How much memory to stay within, such as 2GB [default: follows the machine or its container]
    #[arg(long, global = true, value_name = "SIZE", value_parser = |size: &str| parse_size::parse_size(size))]
    pub memory: Option<u64>,
    /// The folder or bucket that a fitted file named `name@version` is in [default: $SAMEFIT_STORE, or samefit-store]
    #[arg(long, global = true, value_name = "STORE")]
    pub store: Option<String>,
    /// Print the report, or the error, as JSON
    #[arg(long, global = true)]
    pub json: bool,
    /// Print no progress and no summary
    #[arg(long, short, global = true)]
    pub quiet: bool,
}

#[derive(Subcommand)]
pub enum Command {
    /// Fit a recipe on a table, then transform that table
    #[command(after_help = "Example:\n  samefit run recipe.yaml train.csv -o train.parquet --save fitted.json")]
    Run {
        recipe: String,
        input: String,
        #[command(flatten)]
        outputs: Outputs,
        /// Where to write the fitted file
        #[arg(long, value_name = "FITTED")]
        save: Option<String>,
        #[command(flatten)]
        given: Given,
    },
    /// Fit a recipe on a table, and write the fitted file
    #[command(after_help = "Example:\n  samefit fit recipe.yaml train.csv -o fitted.json")]
    Fit {
        recipe: String,
        input: String,
        /// Where to write the fitted file
        #[arg(long, short, value_name = "FITTED")]
        output: String,
        /// Where to write the rows that go to quarantine, with the reason for each
        #[arg(long, value_name = "FILE")]
        rejects: Option<String>,
        #[command(flatten)]
        given: Given,
    },
    /// Transform a table with a fitted file
    #[command(after_help = "Example:\n  samefit transform fitted.json test.csv -o test.parquet")]
    Transform {
        fitted: String,
        input: String,
        #[command(flatten)]
        outputs: Outputs,
        #[command(flatten)]
        given: Given,
        /// Transform the very rows of the fit, although `target_encode` then gives each its own label
        #[arg(long)]
        in_sample: bool,
    },
    /// Undo a fitted file's steps, for whichever of its output columns a table has
    #[command(after_help = "Example:\n  samefit invert fitted.json prepared.parquet -o original.csv")]
    Invert {
        fitted: String,
        input: String,
        /// Where to write the table
        #[arg(long, short)]
        output: String,
        /// The target's column holds a model's predictions: undo only that, with smearing if the file is calibrated
        #[arg(long)]
        predictions: bool,
    },
    /// Check a recipe's names, types and step order against a table, without fitting
    #[command(after_help = "Example:\n  samefit check recipe.yaml train.csv")]
    Check {
        recipe: String,
        input: String,
        #[command(flatten)]
        given: Given,
    },
    /// Show each output column's formula, learned values and inverse
    #[command(after_help = "Example:\n  samefit explain fitted.json")]
    Explain {
        fitted: String,
        /// Print its recipe instead, which can be fitted again
        #[arg(long)]
        recipe: bool,
    },
    /// Turn a saved Spark ML pipeline into a fitted file, with no JVM
    #[command(after_help = "Example:\n  samefit import model/ --like train.parquet -o fitted.json")]
    Import(crate::import::Import),
    #[command(flatten)]
    Inspect(crate::inspect::Inspect),
    /// Write a fitted file as SQL that needs no samefit
    Export(crate::export::Args),
    /// Find where two tables, or two fitted files, differ, and why
    Diff(crate::diff::Args),
    /// Print a script that completes commands and options in a shell
    #[command(after_help = "Example:\n  samefit completions bash > ~/.local/share/bash-completion/completions/samefit")]
    Completions { shell: clap_complete::Shell },
    /// Publish and list fitted files by name and version, and load the state that serving starts from
    #[command(subcommand, after_help = "Example:\n  samefit store publish fitted.json churn")]
    Store(crate::store::Command),
    /// Transform rows over HTTP, keeping each entity's history
    #[command(after_help = crate::serve::EXAMPLE)]
    Serve(crate::serve::Serve),
    /// Print the JSON Schema of recipes, from which editors complete and check them
    Schema,
}

#[derive(clap::Args)]
pub struct Outputs {
    /// Where to write the table
    #[arg(long, short)]
    pub output: String,
    /// Where to write the rows that go to quarantine, with the reason for each
    #[arg(long, value_name = "FILE")]
    pub rejects: Option<String>,
}

/// What a run takes beside its input.
#[derive(Clone, clap::Args)]
#[command(next_help_heading = "History and other tables")]
pub struct Given {
    /// The rows that came before the input's. They count, and aren't written again
    #[arg(long, value_name = "INPUT")]
    pub history: Option<String>,
    /// No rows came before the input's, although it starts later than the fit's did
    #[arg(long, conflicts_with = "history")]
    pub no_history: bool,
    /// A table that a step joins. Repeat it for each
    #[arg(long, value_name = "NAME=INPUT", value_parser = named_table)]
    pub table: Vec<(String, String)>,
    /// The time that `aggregate` and `complete` are as of
    #[arg(long, value_name = "TIME")]
    pub as_of: Option<String>,
}

impl Given {
    pub fn locations(&self) -> impl Iterator<Item = &str> {
        self.history.iter().chain(self.table.iter().map(|(_, location)| location)).map(String::as_str)
    }
}

pub fn completions(shell: clap_complete::Shell) -> String {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Args::command(), "samefit", &mut script);
    String::from_utf8_lossy(&script).into()
}

pub fn named_table(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=').map(|(name, location)| (name.into(), location.into())).ok_or("write it as planes=planes.csv")
}
