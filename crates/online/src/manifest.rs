//! The one record that says what a state holds, and loading a state from tables.
//!
//! The history and each table are a *generation*: logs whose keys start alike. A load writes new generations beside the
//! old and then swaps the manifest, which every transaction checks. So a load appears whole or not at all.

use std::fmt;
use std::sync::{Mutex, PoisonError};

use indexmap::IndexMap;
use samefit_core::online::{Keep, Online};
use samefit_core::{Context, Error, History, Result, Settings};
use serde::{Deserialize, Serialize};

use crate::log::{Mark, single};
use crate::model::Model;
use crate::storage::{self, Change, Storage, Write};
use crate::{random, unavailable};

/// The version of the format: this record, the keys, the logs, receipts, and the core's snapshots and journals.
const FORMAT: u64 = 1;
pub const KEY: &[u8] = b"manifest";

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Manifest {
    samefit_state: u64,
    fingerprint: String,
    history: Option<String>,
    tables: IndexMap<String, String>,
    pub as_of: Option<String>,
    #[serde(skip)]
    pub mark: Mark,
}

/// Why a state is being readied, which decides what may become of its history.
#[derive(Clone, Copy, PartialEq)]
pub enum Intent {
    /// A history that is there stays. One that isn't is loaded, or starts empty.
    Start,
    /// The same, but requests have been getting history, so it never starts empty.
    Change,
    Load {
        replace: bool,
    },
}

/// What was loaded.
#[derive(Debug, Default, Serialize)]
pub struct Materialized {
    pub state: String,
    /// How many entities the history gave, over all steps.
    pub entities: Option<u64>,
    /// How many keys each table has.
    pub tables: IndexMap<String, u64>,
    pub notes: Vec<String>,
}

impl Manifest {
    /// `None` if there is no log.
    pub fn parse(log: &[u8], name: &str) -> Result<Option<Self>> {
        let mut mark = Mark::default();
        let Some(payload) = mark.read(log)?.pop() else { return Ok(None) };
        let json: serde_json::Value = serde_json::from_slice(payload).unwrap_or_default();
        let format = json["samefit_state"].as_u64().unwrap_or(0);
        let known = serde_json::from_value(json).ok().filter(|_| format == FORMAT).ok_or_else(|| {
            unavailable(format!(
                "The state in {name} has format version {format}; this samefit reads {FORMAT}. Upgrade samefit."
            ))
        })?;
        Ok(Some(Self { mark, ..known }))
    }

    /// Fails unless it holds all that `online` reads.
    pub fn check(&self, online: &Online, fingerprint: &str, name: &str) -> Result<()> {
        if self.fingerprint != fingerprint || (online.has_history() && self.history.is_none()) {
            return Err(foreign(name));
        }
        online.require_tables(self.tables.keys())
    }

    /// How the keys of a stage's entities start.
    pub fn prefix(&self, stage: usize, table: Option<&str>) -> Vec<u8> {
        let generation = table.map_or(self.history.as_ref(), |table| self.tables.get(table));
        prefix(generation.map_or("", String::as_str), stage)
    }

    /// Receipts belong to the history that their events went into.
    pub fn receipt_key(&self, key: &str) -> Option<Vec<u8>> {
        Some(format!("{}:receipt:{key}", self.history.as_ref()?).into())
    }

    fn generations(&self) -> impl Iterator<Item = &String> {
        self.history.iter().chain(self.tables.values())
    }
}

fn prefix(generation: &str, stage: usize) -> Vec<u8> {
    format!("{generation}:{stage}:").into()
}

fn foreign(name: &str) -> Error {
    unavailable(format!(
        "The state in {name} was made for another fitted file, which reads history differently. Give this one a state of \
         its own, or replace that one with `samefit store materialize --replace`."
    ))
}

/// Loads a state from the context's history and tables. What the context lacks stays as it is.
pub fn materialize(
    model: &Model,
    state: Option<&str>,
    context: &Context,
    replace: bool,
    settings: &Settings,
) -> Result<Materialized> {
    let online = Online::new(&model.fitted)?;
    let gives_history = online.has_history() && !matches!(context.history, History::Unsaid);
    if !gives_history && online.tables().flatten().all(|name| !context.tables.contains_key(name)) {
        online.require_tables(context.tables.keys())?;
        return Err(Error::data(if online.has_state() {
            "There is nothing to load. Give the earlier rows as `--history FILE` (`history=`)."
        } else {
            "This fitted file reads no history and joins no table, so it has no state to load."
        }));
    }
    let mut storage = storage::open(&model.state(state)?, true)?;
    prepare(&mut *storage, &online, context, Intent::Load { replace }, settings).map(|(_, loaded)| loaded)
}

/// Readies a state for a fitted file.
pub fn prepare(
    storage: &mut dyn Storage,
    online: &Online,
    context: &Context,
    intent: Intent,
    settings: &Settings,
) -> Result<(Manifest, Materialized)> {
    loop {
        let mut load = Load { storage, online, context, settings, written: Vec::new() };
        let swapped = load.swap(intent);
        let Load { written, .. } = load;
        match swapped {
            Ok(Some((old, new, loaded))) => {
                let replaced =
                    old.iter().flat_map(Manifest::generations).filter(|old| new.generations().all(|new| new != *old));
                replaced.into_iter().try_for_each(|generation| storage.delete(generation))?;
                return Ok((new, loaded));
            }
            // Another process changed the manifest first.
            Ok(None) => written.iter().try_for_each(|generation| storage.delete(generation))?,
            Err(error) => {
                // The load's own error is the one to show.
                let _ = written.iter().try_for_each(|generation| storage.delete(generation));
                return Err(error);
            }
        }
    }
}

struct Load<'a> {
    storage: &'a mut dyn Storage,
    online: &'a Online,
    context: &'a Context<'a>,
    settings: &'a Settings,
    /// The generations that no manifest names.
    written: Vec<String>,
}

impl Load<'_> {
    /// The manifests before and after, unless the swap lost a race.
    fn swap(&mut self, intent: Intent) -> Result<Option<(Option<Manifest>, Manifest, Materialized)>> {
        let Self { online, context, settings, .. } = *self;
        let (name, fingerprint) = (self.storage.name().to_string(), online.fingerprint());
        let log = self.storage.read(&[(KEY, Mark::default())])?.remove(0).into_bytes();
        let old = Manifest::parse(&log, &name)?;
        // Tables alone are no loss where the same ones are loaded again.
        let can_replace = |old: &Manifest| {
            let is_reloaded =
                intent == Intent::Change || old.tables.keys().all(|name| context.tables.contains_key(name));
            intent == (Intent::Load { replace: true }) || (old.history.is_none() && is_reloaded)
        };
        let mut new = match &old {
            Some(old) if old.fingerprint == fingerprint => old.clone(),
            Some(old) if !can_replace(old) => {
                return Err(foreign(&name));
            }
            _ => {
                let (tables, mark) = (IndexMap::new(), Mark::default());
                Manifest { samefit_state: FORMAT, fingerprint, history: None, tables, as_of: None, mark }
            }
        };
        if !matches!(intent, Intent::Load { .. }) {
            online.require_tables(new.tables.keys().chain(context.tables.keys()))?;
        }
        let mut loaded = Materialized { notes: self.storage.warnings(), ..Materialized::default() };
        if online.has_history()
            && loads_history(intent, &context.history, new.history.is_some(), &name, &mut loaded.notes)?
        {
            let mut later = 0;
            let (generation, entities) =
                self.write(|keep| online.load_history(context, settings, keep).map(|rows| later = rows))?;
            loaded.notes.extend((later > 0).then(|| {
                format!(
                    "Rows after the time that the aggregate is as of were left out: {later}. An answer for a later time \
                     lacks them until they are sent as events."
                )
            }));
            (new.history, new.as_of, loaded.entities) = (Some(generation), None, Some(entities));
        }
        for table in context.tables.keys().filter(|table| online.tables().any(|joined| joined == Some(table))) {
            let (generation, keys) = self.write(|keep| online.load_table(table, context, settings, keep))?;
            new.tables.insert(table.clone(), generation);
            loaded.tables.insert(table.clone(), keys);
        }
        context.as_of.iter().try_for_each(|text| online.as_of(text).map(drop))?;
        // A start or a reload that brings no history leaves the time of the one that is there.
        let (given, kept) = (context.as_of.clone(), new.as_of);
        new.as_of = if matches!(intent, Intent::Load { .. }) { given.or(kept) } else { kept.or(given) };
        loaded.state = name;
        if old.as_ref() != Some(&new) {
            let (seen, written) =
                (old.as_ref().map_or(Mark::default(), |old| old.mark), std::mem::take(&mut self.written));
            new.mark = Mark::default();
            let write = Write::Replace(new.mark.write(&serde_json::to_vec(&new).expect("plain data")));
            // After an error here the swap may have happened, so the generations must stay.
            if !self.storage.commit(&[Change { key: KEY.into(), seen, write }])? {
                self.written = written;
                return Ok(None);
            }
        }
        Ok(Some((old, new, loaded)))
    }

    /// Writes a generation of the entities that `make` gives, and counts them.
    fn write(&mut self, make: impl FnOnce(Keep) -> Result<()>) -> Result<(String, u64)> {
        const MOST_CHANGES: usize = 5000;
        const MOST_BYTES: usize = 4 << 20;
        let generation = format!("{:016x}", random());
        self.written.push(generation.clone());
        let shared = Mutex::new((&mut *self.storage, Vec::new(), 0, 0));
        make(&|stage, key, snapshot| {
            let (key, write) = ([&prefix(&generation, stage), key].concat(), Write::Replace(single(snapshot)));
            let (storage, changes, bytes, count) = &mut *shared.lock().unwrap_or_else(PoisonError::into_inner);
            changes.push(Change { key, seen: Mark::default(), write });
            (*bytes, *count) = (*bytes + snapshot.len(), *count + 1);
            if changes.len() == MOST_CHANGES || *bytes > MOST_BYTES {
                *bytes = 0;
                storage.commit(&std::mem::take(changes))?;
            }
            Ok(())
        })?;
        let (storage, changes, _, count) = shared.into_inner().unwrap_or_else(PoisonError::into_inner);
        storage.commit(&changes).map(|_| (generation, count))
    }
}

/// Whether to start the history anew.
fn loads_history(intent: Intent, given: &History, exists: bool, name: &str, notes: &mut Vec<String>) -> Result<bool> {
    match (intent, given, exists) {
        (Intent::Load { .. }, History::Unsaid, _) => return Ok(false),
        (Intent::Load { replace: false }, _, true) => {
            return Err(unavailable(format!(
                "The state in {name} already has a history. To discard it, with the events recorded since, add `--replace` \
                 (`replace=True`)."
            )));
        }
        (Intent::Load { .. }, ..) => return Ok(true),
        (Intent::Change, History::Unsaid | History::None, false) => {
            return Err(unavailable(format!(
                "The state in {name} has no history for this version. Load one with `samefit store materialize` first."
            )));
        }
        (_, History::Unsaid, false) => notes.push(format!(
            "The state in {name} is new, so every entity starts with no history. To go on from earlier rows, load them with \
             `samefit store materialize`."
        )),
        (_, History::Earlier(_), true) => {
            notes.push(format!("The state in {name} already has a history, so the one given wasn't loaded."))
        }
        _ => {}
    }
    Ok(!exists)
}

impl fmt::Display for Materialized {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "State: {}", self.state)?;
        self.entities.iter().try_for_each(|count| write!(f, "\n  entities loaded from the history: {count}"))?;
        self.tables
            .iter()
            .try_for_each(|(name, count)| write!(f, "\n  keys loaded from the table `{name}`: {count}"))?;
        self.notes.iter().try_for_each(|note| write!(f, "\n  {note}"))
    }
}
