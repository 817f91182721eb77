//! `profile`, `suggest`, `validate`, `compare` and `drift`.

use std::fmt;

use clap::Subcommand;
use samefit_core::read::{Markers, Read};
use samefit_core::{Result, Rows, Settings, Source, Value};
use samefit_inspect::{Facets, Form, Local, Profile, Report, Thresholds, reading};
use samefit_io::TextSink;
use serde::Serialize;

use crate::args::Given;
use crate::jobs::open_given;
use crate::terminal::{Terminal, check_interrupt};

#[derive(Subcommand)]
pub enum Inspect {
    /// Describe each column of a table, and what its gaps depend on
    #[command(after_help = "Example:\n  samefit profile train.csv --by region --time ordered_at -o report.html")]
    Profile {
        input: String,
        #[command(flatten)]
        breakdown: Breakdown,
        #[command(flatten)]
        output: Output,
        #[command(flatten)]
        reading: Reading,
    },
    /// Print a recipe for a table, with the reason for each step
    #[command(after_help = "Example:\n  samefit suggest train.csv --target churned > recipe.yaml")]
    Suggest {
        input: String,
        /// The label
        #[arg(long, value_name = "COLUMN")]
        target: Option<String>,
        #[command(flatten)]
        output: Output,
        #[command(flatten)]
        reading: Reading,
    },
    /// Show each column before and after a fitted file's steps. Exits 1 on a finding
    #[command(after_help = "Example:\n  samefit validate fitted.json train.csv -o report.html")]
    Validate {
        fitted: String,
        input: String,
        #[command(flatten)]
        output: Output,
        #[command(flatten)]
        given: Given,
    },
    /// Show ways to fill a column's gaps side by side
    #[command(after_help = "Example:\n  samefit compare orders.csv --column price --metric 'sum(price * units)'")]
    Compare {
        input: String,
        /// The column to fill
        #[arg(long)]
        column: String,
        /// A figure that matters to you, from sum, avg, count, median, min, max and stddev of expressions
        #[arg(long, value_name = "EXPR", allow_hyphen_values = true)]
        metric: Option<String>,
        /// What the group fill goes by [default: the column that explains it best]
        #[arg(long, value_name = "COLUMN")]
        by: Option<String>,
        #[command(flatten)]
        output: Output,
        #[command(flatten)]
        reading: Reading,
    },
    /// Compare new rows with a table or its saved profile. Exits 1 on a finding
    #[command(
        after_help = "Example:\n  samefit profile train.csv -o profile.json\n  samefit drift profile.json today.csv"
    )]
    Drift {
        /// A table, or the JSON that `profile` saved of it
        baseline: String,
        input: String,
        #[command(flatten)]
        breakdown: Breakdown,
        #[command(flatten)]
        output: Output,
        #[command(flatten)]
        reading: Reading,
        #[command(flatten)]
        limits: Limits,
    },
}

#[derive(clap::Args)]
pub struct Breakdown {
    /// Count within each level of this column too
    #[arg(long, value_name = "COLUMN")]
    by: Option<String>,
    /// Count within each period of this column too
    #[arg(long, value_name = "COLUMN")]
    time: Option<String>,
}

#[derive(clap::Args)]
pub struct Output {
    /// Write the report to a file too: a page for .html, JSON for .json, or the text for .txt and .yaml
    #[arg(long, short, value_name = "FILE")]
    output: Option<String>,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Reading")]
pub struct Reading {
    /// A value that means missing. Repeat it for each
    #[arg(long, value_name = "VALUE", allow_negative_numbers = true)]
    missing: Vec<String>,
    /// Read the table as this recipe's `read` says
    #[arg(long, conflicts_with = "missing")]
    recipe: Option<String>,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Thresholds")]
pub struct Limits {
    /// The largest change in the share of rows that are missing
    #[arg(long, value_name = "SHARE", default_value_t = Thresholds::DEFAULT.missing)]
    max_missing: f64,
    /// The largest population stability index
    #[arg(long, value_name = "PSI", default_value_t = Thresholds::DEFAULT.psi)]
    max_psi: f64,
    /// The largest share of values that are unseen levels
    #[arg(long, value_name = "SHARE", default_value_t = Thresholds::DEFAULT.unseen)]
    max_unseen: f64,
    /// The largest share of values outside the baseline's range
    #[arg(long, value_name = "SHARE", default_value_t = Thresholds::DEFAULT.range)]
    max_outside: f64,
    /// The chance of a finding when nothing has changed
    #[arg(long, value_name = "CHANCE", default_value_t = Thresholds::DEFAULT.alpha)]
    alpha: f64,
}

impl Breakdown {
    fn facets(&self) -> Facets<'_> {
        Facets { by: self.by.as_deref(), time: self.time.as_deref() }
    }
}

impl Reading {
    /// `None` if no option says how.
    fn given(&self) -> Result<Option<Read>> {
        let recipe = self.recipe.as_deref().map(samefit_io::load_recipe).transpose()?;
        let missing = Some(Markers::All(self.missing.iter().cloned().map(Value::Text).collect()));
        let marked = (!self.missing.is_empty()).then(|| Read { missing, ..Read::default() });
        Ok(recipe.map(|recipe| recipe.read().clone()).or(marked))
    }

    fn open(&self, location: &str, settings: &Settings) -> Result<(Box<dyn Source + Send>, Read)> {
        let read = self.given()?.unwrap_or_default();
        Ok((samefit_io::open_for_fit(location, &reading(&read)?, settings)?, read))
    }

    fn locations<'a>(&'a self, input: &'a str) -> Vec<&'a str> {
        self.recipe.as_deref().into_iter().chain([input]).collect()
    }
}

/// A report, as the terminal takes it.
#[derive(Serialize)]
struct Shown<'a, R>(&'a R);

impl<R: Report> fmt::Display for Shown<'_, R> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.0.render(Form::Text))
    }
}

impl Output {
    /// Checks the file's place, then does the work. Says whether a check failed.
    fn deliver<R: Report>(
        &self,
        inputs: &[&str],
        terminal: &Terminal,
        work: impl FnOnce() -> Result<R>,
    ) -> Result<bool> {
        let create = |location: &String| {
            Ok::<_, samefit_core::Error>((Form::of(location)?, TextSink::create(location, inputs)?))
        };
        let (file, report) = (self.output.as_ref().map(create).transpose()?, work()?);
        if let Some((form, sink)) = file {
            let finished = sink.finish(&report.render(form))?;
            check_interrupt()?;
            finished.commit()?;
            terminal.summary(&Shown(&report), false);
        } else {
            terminal.result(&Shown(&report));
        }
        Ok(report.has_failed())
    }
}

fn profile(location: &str, reading: &Reading, facets: Facets, settings: &Settings) -> Result<Profile> {
    let (source, read) = reading.open(location, settings)?;
    samefit_inspect::profile(&Local { source: &*source, settings }, &read, facets)
}

pub fn run(command: &Inspect, terminal: &Terminal) -> Result<bool> {
    let settings = &terminal.settings;
    match command {
        Inspect::Profile { input, breakdown, output, reading } => {
            output
                .deliver(&reading.locations(input), terminal, || profile(input, reading, breakdown.facets(), settings))
        }
        Inspect::Suggest { input, target, output, reading } => {
            output.deliver(&reading.locations(input), terminal, || {
                let (source, read) = reading.open(input, settings)?;
                samefit_inspect::suggest(&Local { source: &*source, settings }, &read, target.as_deref())
            })
        }
        Inspect::Compare { input, column, metric, by, output, reading } => {
            output.deliver(&reading.locations(input), terminal, || {
                let (source, read) = reading.open(input, settings)?;
                let table = Local { source: &*source, settings };
                samefit_inspect::compare(&table, &read, column, metric.as_deref(), by.as_deref())
            })
        }
        Inspect::Validate { fitted, input, output, given } => {
            let inputs: Vec<_> = [fitted.as_str(), input].into_iter().chain(given.locations()).collect();
            output.deliver(&inputs, terminal, || {
                let fitted = samefit_io::load_fitted(fitted)?;
                let rows = Rows::from(samefit_io::open_for_transform(input, &fitted, settings)?);
                let context = open_given(given, fitted.recipe(), Some(&fitted), settings)?;
                samefit_inspect::validate_here(&fitted, rows, context, settings)
            })
        }
        Inspect::Drift { baseline, input, breakdown, output, reading, limits } => {
            output.deliver(&[reading.locations(input), vec![baseline]].concat(), terminal, || {
                let Limits { max_missing: missing, max_psi: psi, max_unseen: unseen, max_outside: range, alpha } =
                    *limits;
                let (thresholds, facets) =
                    (Thresholds { missing, psi, unseen, range, alpha }.checked()?, breakdown.facets());
                let baseline = match saved_profile(baseline)? {
                    Some(saved) => saved,
                    None => profile(baseline, reading, Facets { time: None, ..facets }, settings)?,
                };
                let read = reading.given()?.unwrap_or_else(|| baseline.read().clone());
                let source = samefit_io::open_for_transform(input, &baseline.reader(&read)?, settings)?;
                samefit_inspect::drift(&baseline, &Local { source: &*source, settings }, &read, facets, thresholds)
            })
        }
    }
}

/// `None` if the location is a table's. JSON Lines may be named as a profile is.
pub fn saved_profile(location: &str) -> Result<Option<Profile>> {
    let is_json = Form::of(location).is_ok_and(|form| form == Form::Json);
    if is_json && samefit_io::is_fitted(location) {
        let advice = "A baseline is the training table, or the JSON that `profile` saved of it.";
        return Err(samefit_core::Error::file(format!("{location} is a fitted file. {advice}")));
    }
    if !is_json || !samefit_io::read_start(location, Profile::TELLING_BYTES).is_ok_and(|start| Profile::starts(&start))
    {
        return Ok(None);
    }
    Profile::from_json(&samefit_io::read_text(location)?).map(Some).map_err(|mut error| {
        error.message = format!("{location}: {}", error.message);
        error
    })
}
