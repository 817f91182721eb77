//! Finds the files that a location names: one file, a folder, a glob or a Delta table.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use arrow_schema::SchemaRef;
use percent_encoding::percent_decode_str;
use samefit_core::{Error, Result};
use walkdir::WalkDir;

use crate::cloud::Bucket;
#[cfg(feature = "delta")]
use crate::delta::list as list_delta;
use crate::format::Format;
use crate::input::{Input, unreadable};
use crate::location::{Location, is_hidden, split_glob, split_version, takes};
use crate::table::Member;

const DELTA_LOG: &str = "_delta_log";

/// The values that a file's folders give its rows, as text.
pub type Partition = Vec<(String, Option<String>)>;

pub struct Listing {
    pub format: Format,
    /// In row order.
    pub members: Vec<Member>,
    /// From a Delta log: the table's columns, and the same under the names that its files use.
    pub logged: Option<(SchemaRef, SchemaRef)>,
    pub notes: Vec<String>,
}

/// Files by their paths below the folder that was named.
pub type Found = BTreeMap<String, Input>;

pub fn list(location: &str) -> Result<Listing> {
    match Location::parse(location)? {
        Location::Standard => single(Input::open(location)?),
        Location::Path(path) => match (Path::new(path), split_version(path)) {
            (folder, _) if folder.join(DELTA_LOG).is_dir() => list_delta(path, None),
            (folder, _) if folder.is_dir() => many(location, find_local(path, None)?),
            (file, _) if file.exists() => single(Input::local(path)?),
            (_, Some((table, version))) => list_delta(table, Some(version)),
            _ => match split_glob(path) {
                Some((folder, pattern)) => many(location, find_local(folder, Some(pattern))?),
                None => single(Input::local(path)?),
            },
        },
        Location::Remote { bucket, key } => {
            let bucket = Bucket::open(bucket)?;
            if let Some(input) = bucket.find(key)?.filter(|input| input.size() > 0 || Format::of(key).is_some()) {
                return single(input);
            }
            if let Some((table, version)) = split_version(location) {
                return list_delta(table, Some(version));
            }
            let (folder, pattern) = split_glob(key).map_or((key, None), |(folder, pattern)| (folder, Some(pattern)));
            let folder = folder.trim_end_matches('/');
            for ancestor in Path::new(folder).ancestors().filter_map(Path::to_str) {
                let log = format!("{ancestor}/{DELTA_LOG}");
                match bucket.holds_any(&log) {
                    Ok(true) if ancestor == key => return list_delta(location, None),
                    Ok(true) => return Err(part_of_delta(&format!("{}/{ancestor}", bucket.url()))),
                    // Credentials may reach only the folder that was named.
                    _ => {}
                }
            }
            let mut found = bucket.list(folder)?;
            let mut tables = found.keys().filter_map(|path| path.split_once(&format!("/{DELTA_LOG}/")));
            let read = |table: &str| found.keys().any(|path| path.starts_with(table) && takes(pattern, path));
            if let Some((table, _)) = tables.find(|(table, _)| takes(None, table) && read(&format!("{table}/"))) {
                return Err(part_of_delta(&format!("{}/{folder}/{table}", bucket.url())));
            }
            found.retain(|path, _| takes(pattern, path));
            many(location, found)
        }
    }
}

#[cfg(not(feature = "delta"))]
fn list_delta(location: &str, _version: Option<u64>) -> Result<Listing> {
    Err(Error::file(format!("{location} is a Delta table, and this samefit was built without the `delta` feature.")))
}

fn part_of_delta(table: &str) -> Error {
    Error::file(format!(
        "{table} is a Delta table, whose files also hold rows that were deleted. Give that folder itself, and filter it."
    ))
}

/// The data files in `folder`, or those that its `pattern` matches, through links too.
pub fn local_paths(folder: &str, pattern: Option<&str>) -> Result<Vec<PathBuf>> {
    let roots = match pattern {
        None => vec![folder.into()],
        Some(pattern) => {
            let whole = glob::Pattern::escape(folder) + pattern;
            let matches = glob::glob(&whole).map_err(|error| unreadable(&whole, error.msg))?;
            matches.collect::<Result<_, _>>().map_err(|error| unreadable(&whole, error))?
        }
    };
    let mut paths = Vec::new();
    for root in roots.iter().filter(|root| takes(None, &relative(root, folder))) {
        let entries = WalkDir::new(root).follow_links(true).into_iter();
        for entry in
            entries.filter_entry(|entry| entry.depth() == 0 || !is_hidden(&entry.file_name().to_string_lossy()))
        {
            let entry = entry.map_err(|error| unreadable(&root.display().to_string(), error))?;
            if entry.file_type().is_file() {
                paths.push(entry.into_path());
            }
        }
    }
    Ok(paths)
}

/// With `/` between its parts.
pub fn relative(path: &Path, folder: impl AsRef<Path>) -> String {
    let folder = folder.as_ref();
    let below = path.strip_prefix(folder).or_else(|_| path.strip_prefix(folder.strip_prefix(".").unwrap_or(folder)));
    Vec::from_iter(below.unwrap_or(path).iter().map(|part| part.to_string_lossy())).join("/")
}

fn find_local(folder: &str, pattern: Option<&str>) -> Result<Found> {
    let (mut found, mut checked) = (Found::new(), PathBuf::new());
    for path in local_paths(folder, pattern)? {
        let parent =
            std::path::absolute(&path).ok().and_then(|path| path.parent().map(Path::to_owned)).unwrap_or_default();
        let mut unchecked = parent.ancestors().take_while(|ancestor| !checked.starts_with(ancestor));
        if let Some(table) = unchecked.find(|ancestor| ancestor.join(DELTA_LOG).is_dir()) {
            return Err(part_of_delta(&table.display().to_string()));
        }
        checked = parent;
        found.insert(relative(&path, folder), Input::local(&path.to_string_lossy())?);
    }
    Ok(found)
}

/// Without a known extension, a file is text unless it starts as Parquet does: Hive names its files `000000_0`.
fn format_of(input: &Input) -> Result<Format> {
    match Format::of(input.name()) {
        Some(format) => Ok(format),
        None if input.size() >= 12
            && input.read(0..4)? == b"PAR1"
            && input.read(input.size() - 4..input.size())? == b"PAR1" =>
        {
            Ok(Format::Parquet)
        }
        None => Ok(Format::Text),
    }
}

fn single(input: Input) -> Result<Listing> {
    Ok(Listing {
        format: format_of(&input)?,
        members: vec![Member::new(input, Vec::new())],
        logged: None,
        notes: Vec::new(),
    })
}

fn many(location: &str, mut found: Found) -> Result<Listing> {
    // Some object stores show a folder as an empty file.
    found.retain(|path, input| input.size() > 0 || Format::of(path).is_some());
    let mut known = found.keys().filter_map(|path| Some((Format::of(path)?, path)));
    let mut notes = Vec::new();
    if let Some((format, first)) = known.next() {
        if let Some((_, other)) = known.find(|(other, _)| *other != format) {
            let extension = first.rsplit('.').next().unwrap_or_default();
            return Err(Error::file(format!(
                "{location} holds files of different formats, such as {first} and {other}. \
                 Choose among them with a glob that ends in *.{extension}."
            )));
        }
        let mut others = Vec::new();
        for (path, input) in found.iter().filter(|(path, _)| Format::of(path).is_none()) {
            if format != Format::Parquet || format_of(input)? != format {
                others.push(path.clone());
            }
        }
        if let Some(example) = others.first() {
            notes.push(format!(
                "Left out {} of the files, such as {example}, for having another extension.",
                others.len()
            ));
        }
        found.retain(|path, _| others.binary_search(path).is_err());
    }
    let first = found.values().next().ok_or_else(|| Error::file(format!("{location} has no data files.")))?;
    let format = format_of(first)?;
    let members = found.into_iter().map(|(path, input)| Member::new(input, partition(&path))).collect();
    Ok(Listing { format, members, logged: None, notes })
}

/// Reads Hive's `day=2024-03-09/city=New%20York/part-0.parquet`.
fn partition(path: &str) -> Partition {
    let decode = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
    let folders = path.rsplit_once('/').map_or("", |(folders, _)| folders);
    let pairs = folders.split('/').filter_map(|folder| folder.split_once('=')).filter(|(name, _)| !name.is_empty());
    let present = |value: &&str| !matches!(*value, "" | "__HIVE_DEFAULT_PARTITION__");
    pairs.map(|(name, value)| (decode(name), Some(value).filter(present).map(decode))).collect()
}
