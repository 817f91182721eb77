//! What each command does.

use samefit_core::{
    Context, Error, Fitted, History, Piece, Purpose, Recipe, Result, Settings, Source, Staged, Summary, Transform,
};
use samefit_io::{Finished, Sink, TextSink};

use crate::args::{Command, Given};
use crate::import::Written;
use crate::terminal::{Terminal, check_interrupt};

/// Whether the command has a finding, which is exit code 1. An arm that can have one returns it.
pub fn run(command: &Command, terminal: &Terminal) -> Result<bool> {
    let settings = &terminal.settings;
    let done = match command {
        Command::Run { recipe, input, outputs, save, given } => {
            let targets = Targets::new(Some(&outputs.output), outputs.rejects.as_deref(), save.as_deref())?;
            fit(recipe, input, given, &targets, terminal)
        }
        Command::Fit { recipe, input, output, rejects, given } => {
            fit(recipe, input, given, &Targets::new(None, rejects.as_deref(), Some(output))?, terminal)
        }
        Command::Transform { fitted: location, input, outputs, given, in_sample } => {
            let targets = Targets::new(Some(&outputs.output), outputs.rejects.as_deref(), None)?;
            let fitted = samefit_io::load_fitted(location)?;
            let source = samefit_io::open_for_transform(input, &fitted, settings)?;
            let mut staged = Staged::new(source, open_given(given, fitted.recipe(), Some(&fitted), settings)?);
            let purpose = if *in_sample { Purpose::InSample } else { Purpose::New };
            let transform =
                fitted.ready_for(&mut staged, purpose, settings)?.bind(staged.source().schema(), purpose)?;
            let inputs: Vec<_> = [location.as_str(), input].into_iter().chain(given.locations()).collect();
            let (summary, files) = write(transform, staged.source(), &targets, &inputs, terminal)?;
            finish(files, &summary, &targets, terminal)
        }
        Command::Invert { fitted: location, input, output, predictions } => {
            let (targets, fitted) = (Targets::new(Some(output), None, None)?, samefit_io::load_fitted(location)?);
            let source = samefit_io::open_for_inverse(input, &fitted, settings)?;
            let transform =
                fitted.bind(source.schema(), if *predictions { Purpose::Predictions } else { Purpose::Inverse })?;
            let (summary, files) = write(transform, &*source, &targets, &[location, input], terminal)?;
            finish(files, &summary, &targets, terminal)
        }
        Command::Check { recipe, input, given } => {
            let recipe = samefit_io::load_recipe(recipe)?;
            let source = samefit_io::open_for_fit(input, &recipe, settings)?;
            let context = open_given(given, &recipe, None, settings)?;
            recipe.check(&source.schema(), &context).map(|explanation| terminal.result(&explanation))
        }
        Command::Inspect(command) => return crate::inspect::run(command, terminal),
        Command::Export(args) => crate::export::run(args, terminal),
        Command::Diff(args) => return crate::diff::run(args, terminal),
        Command::Completions { shell } => {
            terminal.code(&crate::args::completions(*shell));
            Ok(())
        }
        Command::Store(command) => command.run(terminal),
        Command::Serve(serve) => serve.run(terminal),
        Command::Schema => {
            terminal.result(&samefit_core::recipe_schema());
            Ok(())
        }
        Command::Explain { fitted, recipe } => samefit_io::load_fitted(fitted).map(|fitted| {
            if *recipe { terminal.code(&Written(fitted.recipe())) } else { terminal.result(&fitted.explain()) }
        }),
        Command::Import(import) => import.run(terminal),
    };
    done.map(|()| false)
}

pub fn open_given(
    given: &Given,
    recipe: &Recipe,
    fitted: Option<&Fitted>,
    settings: &Settings,
) -> Result<Context<'static>> {
    let history = match &given.history {
        Some(location) => History::Earlier(samefit_io::open_input(location, recipe, fitted, settings)?.into()),
        None if given.no_history => History::None,
        None => History::Unsaid,
    };
    let table = |(name, location): &(String, String)| {
        Ok((name.clone(), samefit_io::open_joined(location, name, recipe, fitted, settings)?.into()))
    };
    let tables = given.table.iter().map(table).collect::<Result<_>>()?;
    Ok(Context {
        history,
        tables,
        as_of: given.as_of.clone(),
        default_memory: Some(samefit_io::memory_limit(settings)),
        unordered: false,
    })
}

/// Where a job writes.
struct Targets<'a> {
    table: Option<&'a str>,
    rejects: Option<&'a str>,
    fitted: Option<&'a str>,
}

impl<'a> Targets<'a> {
    fn new(table: Option<&'a str>, rejects: Option<&'a str>, fitted: Option<&'a str>) -> Result<Self> {
        let targets = Self { table, rejects, fitted };
        let mut places = Vec::new();
        for location in targets.all() {
            let path = std::path::absolute(location).unwrap_or_else(|_| location.into());
            let place = (
                path.parent().and_then(|folder| folder.canonicalize().ok()),
                path.file_name().map(Box::<std::ffi::OsStr>::from),
            );
            if places.iter().any(|(other, name)| *name == location || (place.0.is_some() && *other == place)) {
                return Err(Error::file(format!("Two outputs are both `{location}`. Give each a name of its own.")));
            }
            places.push((place, location));
        }
        Ok(targets)
    }

    fn has_standard_output(&self) -> bool {
        self.all().any(|location| location == "-")
    }

    fn all(&self) -> impl Iterator<Item = &'a str> {
        [self.table, self.rejects, self.fitted].into_iter().flatten()
    }
}

fn fit(location: &str, input: &str, given: &Given, targets: &Targets, terminal: &Terminal) -> Result<()> {
    let recipe = samefit_io::load_recipe(location)?;
    let included = recipe.included().iter().map(String::as_str);
    let inputs: Vec<_> = [location, input].into_iter().chain(given.locations()).chain(included).collect();
    let saved = targets.fitted.map(|fitted| TextSink::create(fitted, &inputs)).transpose()?;
    [targets.table, targets.rejects].into_iter().flatten().try_for_each(|table| Sink::check(table, &inputs))?;
    let source = samefit_io::open_for_fit(input, &recipe, &terminal.settings)?;
    let mut staged = Staged::new(source, open_given(given, &recipe, None, &terminal.settings)?);
    // Standard output can't be taken back, so there every invalid value must be found first.
    let fit = if targets.has_standard_output() { Recipe::fit_staged } else { Recipe::fit_before_transform };
    let fitted = fit(&recipe, &mut staged, &terminal.settings)?;
    let ready = fitted.ready_for(&mut staged, Purpose::Training, &terminal.settings)?;
    let transform = ready.bind(staged.source().schema(), Purpose::Training)?;
    // With no table to write, the rows are still run, for the summary and the rejects.
    let transform = transform.only(|_| targets.table.is_some());
    let (summary, mut files) = write(transform, staged.source(), targets, &inputs, terminal)?;
    files.extend(saved.map(|sink| sink.finish(&fitted.to_json())).transpose()?);
    finish(files, &summary, targets, terminal)
}

fn write(
    transform: Transform,
    source: &dyn Source,
    targets: &Targets,
    inputs: &[&str],
    terminal: &Terminal,
) -> Result<(Summary, Vec<Finished>)> {
    if transform.quarantines() && targets.rejects.is_none() {
        return Err(Error::recipe(
            "The recipe puts invalid rows in quarantine, so they need somewhere to go. Add `--rejects FILE`.",
        ));
    }
    let (transform, settings) = (transform.keeping_rejects(), &terminal.settings);
    let (mut encoders, mut writers) = (Vec::new(), Vec::new());
    for (location, schema) in [(targets.table, transform.schema()), (targets.rejects, transform.rejects_schema())] {
        let sink = location.map(|location| Sink::create(location, schema, inputs, settings)).transpose()?;
        let (encoder, writer) = sink.map(|sink| (sink.encoder, sink.writer)).unzip();
        encoders.push(encoder);
        writers.extend(writer);
    }
    let encode = |Piece { rows, rejects, .. }| {
        let pairs = encoders.iter().zip([rows, rejects]);
        pairs.filter_map(|(encoder, batches)| Some(encoder.as_ref()?.encode(batches))).collect::<Result<Vec<_>>>()
    };
    let append =
        |encoded: Vec<_>| writers.iter_mut().zip(encoded).try_for_each(|(writer, encoded)| writer.write(encoded));
    let summary = transform.stream(source, settings, encode, append)?;
    Ok((summary, writers.into_iter().map(|writer| writer.finish()).collect::<Result<_>>()?))
}

/// Gives the files their names only once all of them are whole.
fn finish(files: Vec<Finished>, summary: &Summary, targets: &Targets, terminal: &Terminal) -> Result<()> {
    check_interrupt()?;
    files.into_iter().try_for_each(Finished::commit)?;
    terminal.summary(summary, targets.has_standard_output());
    Ok(())
}
