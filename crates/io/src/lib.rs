//! Reads and writes the tables that samefit prepares.

#[cfg_attr(not(feature = "cloud"), path = "cloud/absent.rs")]
mod cloud;
#[cfg(feature = "delta")]
mod delta;
mod excel;
mod format;
mod guard;
mod input;
mod ipc;
mod jsonl;
mod listing;
mod location;
mod memory;
mod parquet;
mod parts;
mod recipe;
mod sink;
mod store;
mod table;
mod text;

use std::io::Write;

use indexmap::IndexMap;
use samefit_core::read::{Inferred, Read};
use samefit_core::toolkit::lock;
use samefit_core::{Error, Fitted, Recipe, Result, Settings, Source, Type};

use crate::format::Format;
use crate::input::Input;
pub use crate::memory::memory_limit;
pub use crate::recipe::Beside;
use crate::sink::Draft;
pub use crate::sink::{Encoded, Encoder, Finished, Sink, Writer};
pub use crate::store::{Reference, Store, use_store};
pub use crate::table::{Layout, Piece, Table};

/// How to read a table.
#[derive(Clone, Copy)]
pub struct Request<'a> {
    pub read: &'a Read,
    /// Present at transform, when a file is read as the fit's was.
    pub fit: Option<Fit<'a>>,
    pub settings: &'a Settings,
}

/// What the fit saw of its input.
#[derive(Clone, Copy)]
pub struct Fit<'a> {
    pub types: &'a IndexMap<String, Type>,
    pub inferred: &'a Inferred,
}

/// Opens a file, folder, glob or URL. The extension picks the format, and `-` is standard input as CSV.
pub fn open(location: &str, request: &Request) -> Result<Box<dyn Source + Send>> {
    let listing = listing::list(location)?;
    let columnar = matches!(listing.format, Format::Parquet | Format::Arrow);
    if columnar || !listing.notes.is_empty() || listing.members.iter().any(|member| !member.partition.is_empty()) {
        return Ok(Box::new(Table::listed(listing, request)?));
    }
    open_rows(listing.format, listing.members.into_iter().map(|member| member.input).collect(), request)
}

/// Opens files whose types come from their values.
fn open_rows(format: Format, inputs: Vec<Input>, request: &Request) -> Result<Box<dyn Source + Send>> {
    match format {
        Format::JsonLines => jsonl::open(inputs, request),
        Format::Excel => excel::open(inputs, request),
        _ => text::open(inputs, request),
    }
}

/// Reads a recipe or a fitted file.
pub fn read_text(location: &str) -> Result<String> {
    text_of(&Input::open(location)?)
}

/// Reads the parts of a text that Spark wrote into a folder.
pub fn read_text_in(folder: &str) -> Result<String> {
    listing::list(folder)?.members.iter().map(|member| text_of(&member.input)).collect()
}

fn text_of(input: &Input) -> Result<String> {
    let bytes = input.read(0..input.size())?;
    let text = str::from_utf8(&bytes).map_err(|_| Error::file(format!("{} isn't UTF-8 text.", input.name())))?;
    Ok(text.trim_start_matches('\u{feff}').into())
}

/// Up to `length` of a file's first bytes.
pub fn read_start(location: &str, length: u64) -> Result<Vec<u8>> {
    let input = Input::open(location)?;
    input.read(0..length.min(input.size()))
}

/// Reads a recipe as a [draft](Recipe::draft), with the files that it includes.
pub fn load_recipe(location: &str) -> Result<Recipe> {
    Recipe::draft(&read_text(location)?, Some(&Beside(Some(location))))
}

/// Writes `text` whole or not at all, and never over one of the `inputs`.
pub fn write_text(location: &str, text: &str, inputs: &[&str]) -> Result<()> {
    TextSink::create(location, inputs)?.finish(text)?.commit()
}

/// A text file that is one of a job's several outputs: its place is checked before the work starts.
pub struct TextSink(Draft);

impl TextSink {
    pub fn create(location: &str, inputs: &[&str]) -> Result<Self> {
        Draft::create(location, inputs).map(Self)
    }

    pub fn finish(mut self, text: &str) -> Result<Finished> {
        self.0.write_all(text.as_bytes()).map_err(|error| self.0.failed(error))?;
        self.0.finish()
    }
}

/// Opens a table for a recipe to learn from.
pub fn open_for_fit(location: &str, recipe: &Recipe, settings: &Settings) -> Result<Box<dyn Source + Send>> {
    open(location, &Request { read: recipe.read(), fit: None, settings })
}

/// Opens a table to be read as the fit's was.
pub fn open_for_transform(location: &str, fitted: &Fitted, settings: &Settings) -> Result<Box<dyn Source + Send>> {
    let fit = Fit { types: &fitted.types_to_read(), inferred: fitted.inferred() };
    open(location, &Request { read: fitted.recipe().read(), fit: Some(fit), settings })
}

/// Opens the input or its history: for a fit, or as `fitted` read its own.
pub fn open_input(
    location: &str,
    recipe: &Recipe,
    fitted: Option<&Fitted>,
    settings: &Settings,
) -> Result<Box<dyn Source + Send>> {
    fitted.map_or_else(
        || open_for_fit(location, recipe, settings),
        |fitted| open_for_transform(location, fitted, settings),
    )
}

/// Opens a table that a step joins. Of the recipe's `read`, only what is about values and types applies to it.
pub fn open_joined(
    location: &str,
    name: &str,
    recipe: &Recipe,
    fitted: Option<&Fitted>,
    settings: &Settings,
) -> Result<Box<dyn Source + Send>> {
    let Read { missing, not_missing, types, date_order, .. } = recipe.read().clone();
    let (read, inferred) = (&Read { missing, not_missing, types, date_order, ..Read::default() }, &Inferred::default());
    let fit = fitted.and_then(|fitted| fitted.table(name)).map(|types| Fit { types, inferred });
    open(location, &Request { read, fit, settings })
}

/// Opens a table of a fit's outputs. Those that are text stay so, whatever they look like.
pub fn open_for_inverse(location: &str, fitted: &Fitted, settings: &Settings) -> Result<Box<dyn Source + Send>> {
    let types = fitted.outputs().filter(|(_, ty)| *ty == Type::Text).map(|(name, ty)| (name.into(), ty)).collect();
    let fit = Fit { types: &types, inferred: &Inferred::default() };
    open(location, &Request { read: &Read::default(), fit: Some(fit), settings })
}

/// Whether it is a version in a store, or a file that begins as a fitted file does.
pub fn is_fitted(location: &str) -> bool {
    let start = || Input::open(location).and_then(|input| input.read(0..input.size().min(64))).unwrap_or_default();
    let begins = |start: Vec<u8>| String::from_utf8_lossy(&start).split_whitespace().collect::<String>();
    // A pipe can be read only once.
    let is_pipe = location == "-" || std::fs::metadata(location).is_ok_and(|facts| !facts.is_file());
    matches!(Reference::resolve(location), Ok(Some(_)))
        || (!is_pipe && begins(start()).trim_start_matches('\u{feff}').starts_with(r#"{"samefit":"#))
}

/// Opens a fitted file, or `name@version` in a [`Store`].
pub fn load_fitted(location: &str) -> Result<Fitted> {
    let path = Reference::resolve(location)?.map_or_else(|| location.into(), |reference| reference.path());
    let text = read_text(&path).map_err(|mut error| {
        if !location.contains(['.', '/', '@']) && location != "-" {
            error.message += &format!(" For a version in the store, write `{location}@latest`.");
        }
        error
    })?;
    Fitted::from_json(&text).map_err(|mut error| {
        error.message = format!("{location}: {}", error.message);
        error
    })
}
