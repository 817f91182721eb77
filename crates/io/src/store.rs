//! Fitted files by name and version, in a folder or an object store.
//!
//! Version 3 of `churn` is the file `churn/3.json`. A file is only ever created where there is none, so a version never
//! changes, and of two publishers who pick one number, the second takes the next.

use std::collections::BTreeMap;
use std::fmt;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;
use std::sync::Mutex;

use samefit_core::{Error, Fitted, Result, did_you_mean};
use serde_json::{Value as Json, json};
use walkdir::WalkDir;

use crate::cloud::Bucket;
use crate::input::unreadable;
use crate::location::Location;
use crate::sink::unwritable;
use crate::{lock, read_text};

/// The version of the layout, and the file that states it.
const FORMAT: u64 = 1;
const MARKER: &str = "samefit-store.json";

static CHOSEN: Mutex<Option<String>> = Mutex::new(None);

/// Makes this the store of every `name@version` that names none, in place of `SAMEFIT_STORE`.
pub fn use_store(location: Option<&str>) {
    *lock(&CHOSEN) = location.map(String::from);
}

#[derive(Clone, Debug)]
pub struct Store(String);

/// One version in a store.
#[derive(Clone, Debug)]
pub struct Reference {
    pub store: Store,
    pub name: String,
    pub version: u64,
}

fn is_name(name: &str) -> bool {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"._-".contains(&byte);
    name.len() <= 100 && name.starts_with(|c: char| c.is_ascii_alphanumeric()) && name.bytes().all(is_plain)
}

fn number(text: &str) -> Option<u64> {
    text.parse().ok().filter(|number: &u64| number.to_string() == text)
}

impl Store {
    /// With no location, it is the one in use, or `SAMEFIT_STORE`, or the folder `samefit-store`.
    pub fn new(location: Option<&str>) -> Self {
        let set = || std::env::var("SAMEFIT_STORE").ok().filter(|location| !location.is_empty());
        let location = location.map(String::from).or_else(|| lock(&CHOSEN).clone()).or_else(set);
        Self(location.as_deref().unwrap_or("samefit-store").trim_end_matches('/').into())
    }

    /// Splits `models/churn` into its store and its name. A name alone is in the default store.
    pub fn split(location: &str) -> (Self, &str) {
        let (store, name) = location.rsplit_once('/').unzip();
        (Self::new(store), name.unwrap_or(location))
    }

    pub fn location(&self) -> &str {
        &self.0
    }

    /// Adds the next version of `name`.
    pub fn publish(&self, name: &str, fitted: &Fitted) -> Result<Reference> {
        if !is_name(name) || name == MARKER {
            return Err(Error::file(format!(
                "`{name}` can't name a fitted file. Use up to 100 letters, digits, `.`, `_` and `-`, and start with a \
                 letter or a digit. The store picks the version."
            )));
        }
        if !exists(&self.below(MARKER))? {
            create(&self.below(MARKER), &format!("{}\n", json!({"samefit_store": FORMAT})))?;
        }
        let latest = self.versions(Some(name))?.get(name).and_then(|versions| versions.last().copied());
        let mut next = Reference { store: self.clone(), name: name.into(), version: latest.unwrap_or(0) + 1 };
        let text = fitted.to_json();
        while !create(&next.path(), &text)? {
            next.version += 1;
        }
        Ok(next)
    }

    /// Each name's versions in rising order, or only those of one.
    pub fn versions(&self, name: Option<&str>) -> Result<BTreeMap<String, Vec<u64>>> {
        self.check_format()?;
        let folder = name.map_or_else(|| self.0.clone(), |name| self.below(name));
        let files: Vec<String> = match Location::parse(&folder)? {
            Location::Remote { bucket, key } => Bucket::open(bucket)?.list(key)?.into_keys().collect(),
            Location::Path(path) if Path::new(path).exists() => {
                let depth = if name.is_some() { 1 } else { 2 };
                let below = |entry: walkdir::DirEntry| {
                    let parts = entry.path().iter().skip(Path::new(path).iter().count());
                    parts.map(|part| part.to_string_lossy()).collect::<Vec<_>>().join("/")
                };
                let entries = WalkDir::new(path).min_depth(depth).max_depth(depth).into_iter();
                entries.map(|entry| entry.map(below).map_err(|error| unreadable(path, error))).collect::<Result<_>>()?
            }
            _ => Vec::new(),
        };
        let mut all = BTreeMap::<String, Vec<u64>>::new();
        for file in &files {
            if let Some((name, file)) = name.map(|name| (name, file.as_str())).or_else(|| file.split_once('/'))
                && let Some(version) = file.strip_suffix(".json").and_then(number).filter(|_| is_name(name))
            {
                all.entry(name.into()).or_default().push(version);
            }
        }
        all.values_mut().for_each(|versions| versions.sort_unstable());
        Ok(all)
    }

    /// The versions of a name that has some.
    pub fn versions_of(&self, name: &str) -> Result<Vec<u64>> {
        if let Some(versions) = self.versions(Some(name))?.remove(name) {
            return Ok(versions);
        }
        let hint = did_you_mean(name, self.versions(None)?.keys().map(String::as_str));
        Err(Error::file(format!("The store {} has nothing named `{name}`.{hint}", self.0)))
    }

    fn check_format(&self) -> Result<()> {
        let marker = self.below(MARKER);
        if !exists(&marker)? {
            return Err(Error::file(format!(
                "There is no store at {}. Name one with `--store` or SAMEFIT_STORE, or start one with `samefit store publish`.",
                self.0
            )));
        }
        match serde_json::from_str::<Json>(&read_text(&marker)?).ok().and_then(|json| json["samefit_store"].as_u64()) {
            Some(FORMAT) => Ok(()),
            Some(newer) => Err(Error::file(format!(
                "The store {} has format version {newer}, from a newer samefit; this one reads {FORMAT}. Upgrade samefit.",
                self.0
            ))),
            None => Err(Error::file(format!("{marker} is damaged. Restore it."))),
        }
    }

    fn below(&self, path: &str) -> String {
        format!("{}/{path}", self.0)
    }
}

impl Reference {
    /// Finds what `name@3`, `name@latest` or `STORE/name@3` refers to. Any other location is `None`, as is one where
    /// there is a file.
    pub fn resolve(location: &str) -> Result<Option<Self>> {
        let Some((named, wanted)) = location.rsplit_once('@') else { return Ok(None) };
        let ((store, name), version) = (Store::split(named), number(wanted.strip_prefix('v').unwrap_or(wanted)));
        if !is_name(name) || (version.is_none() && wanted != "latest") || exists(location)? {
            return Ok(None);
        }
        let versions = store.versions_of(name)?;
        let latest = versions[versions.len() - 1];
        match version.unwrap_or(latest) {
            version if versions.contains(&version) => Ok(Some(Self { store, name: name.into(), version })),
            version => Err(Error::file(format!("`{name}` has no version {version}. Its latest is {latest}."))),
        }
    }

    /// The fitted file.
    pub fn path(&self) -> String {
        self.store.below(&format!("{}/{}.json", self.name, self.version))
    }
}

impl fmt::Display for Reference {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}@{}", self.name, self.version)
    }
}

fn exists(location: &str) -> Result<bool> {
    match Location::parse(location)? {
        Location::Remote { bucket, key } => Ok(Bucket::open(bucket)?.find(key)?.is_some()),
        Location::Path(path) => Ok(Path::new(path).exists()),
        Location::Standard => Ok(true),
    }
}

/// Writes a whole file that lasts, unless there is one.
fn create(location: &str, text: &str) -> Result<bool> {
    match Location::parse(location)? {
        Location::Remote { bucket, key } => Bucket::open(bucket)?.create(key, text.as_bytes()),
        Location::Path(path) => create_file(Path::new(path), text).map_err(|error| unwritable(location, error)),
        Location::Standard => Ok(false),
    }
}

fn create_file(path: &Path, text: &str) -> io::Result<bool> {
    let folder = path.parent().unwrap_or(path);
    fs::create_dir_all(folder)?;
    let mut draft = tempfile::Builder::new().prefix(".samefit-").make_in(folder, |name| File::create_new(name))?;
    draft.write_all(text.as_bytes())?;
    let mut permissions = draft.as_file().metadata()?.permissions();
    permissions.set_readonly(true);
    draft.as_file().set_permissions(permissions)?;
    draft.as_file().sync_all()?;
    match draft.persist_noclobber(path) {
        Err(failed) if failed.error.kind() == io::ErrorKind::AlreadyExists => Ok(false),
        Err(failed) => Err(failed.error),
        Ok(_) if cfg!(unix) => File::open(folder)?.sync_all().map(|()| true),
        Ok(_) => Ok(true),
    }
}
