//! The entities in memory, and the transaction that is under way on them.
//!
//! An event appends to its entity's log, and a snapshot replaces the log once the journals outweigh the last one. So
//! what is written for an event doesn't grow with its frames, and a log is at most about twice its snapshot.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use samefit_core::online::{Entities, Entity, Online};
use samefit_core::{Error, Result};

use crate::log::Mark;
use crate::manifest::Manifest;
use crate::storage::{Change, Found, Storage, Write};

/// After seeing another process's change, entities are read before each use for this long. Otherwise the copy in
/// memory is used at once, and the commit finds out if that was wrong.
const WARY: Duration = Duration::from_secs(10);

struct Slot {
    entity: Entity,
    /// The end of the stored log.
    mark: Mark,
    /// The events that this transaction adds.
    journal: Vec<u8>,
    /// Whether the entity must be made anew from its log: it hasn't been read, or it took an event that was refused.
    is_spoiled: bool,
    /// Whether a request of this transaction has been given it.
    is_seen: bool,
    /// The latest transaction that used it.
    used: u64,
    weight: u64,
}

pub struct Cache {
    slots: HashMap<Vec<u8>, Slot>,
    /// Roughly the bytes that they take, and the most that they should.
    weight: u64,
    budget: u64,
    transactions: u64,
    wary_until: Instant,
}

pub struct Transaction<'a> {
    cache: &'a mut Cache,
    storage: &'a mut dyn Storage,
    online: &'a Online,
    manifest: &'a Manifest,
    /// For each stage, how its entities' keys start.
    prefixes: Vec<Vec<u8>>,
    trusts_memory: bool,
    touched: Vec<Vec<u8>>,
    /// The entities of the current request, each with its journal's length before that.
    undo: Vec<(Vec<u8>, usize)>,
    /// Set if the storage fails, which ends the transaction.
    failure: Option<Error>,
}

impl Cache {
    pub fn new(budget: u64) -> Self {
        Self { slots: HashMap::new(), weight: 0, budget, transactions: 0, wary_until: Instant::now() }
    }

    pub fn begin<'a>(
        &'a mut self,
        storage: &'a mut dyn Storage,
        online: &'a Online,
        manifest: &'a Manifest,
    ) -> Transaction<'a> {
        self.transactions += 1;
        let trusts_memory = Instant::now() >= self.wary_until;
        let prefixes = online.tables().enumerate().map(|(stage, table)| manifest.prefix(stage, table)).collect();
        let (touched, undo) = (Vec::new(), Vec::new());
        Transaction { cache: self, storage, online, manifest, prefixes, trusts_memory, touched, undo, failure: None }
    }

    /// Over the budget, drops the half that were used longest ago.
    fn trim(&mut self) {
        if self.weight > self.budget {
            let mut uses: Vec<_> = self.slots.values().map(|slot| slot.used).collect();
            let middle = *uses.select_nth_unstable(self.slots.len() / 2).1;
            self.slots.retain(|_, slot| slot.used > middle || slot.used == self.transactions);
            self.weight = self.slots.values().map(|slot| slot.weight).sum();
        }
    }
}

impl Slot {
    fn new(entity: Entity) -> Self {
        Self {
            entity,
            mark: Mark::default(),
            journal: Vec::new(),
            is_spoiled: true,
            is_seen: false,
            used: 0,
            weight: 0,
        }
    }

    /// Takes the pieces that were found after `from`. Gives the end of the log.
    fn catch_up(&mut self, from: Mark, found: Found) -> Result<Mark> {
        let mut mark = if matches!(found, Found::More(_)) { from } else { Mark::default() };
        let (is_whole, bytes) = (mark.pieces == 0, found.into_bytes());
        let mut payloads = mark.read(&bytes)?.into_iter();
        if is_whole {
            self.entity.clear();
            payloads.next().map(|snapshot| self.entity.restore(snapshot)).transpose()?;
        }
        payloads.chain([&self.journal[..]]).try_for_each(|journal| self.entity.replay(journal)).map(|()| mark)
    }

    /// What stores its journal, and where the log then ends.
    fn write(&mut self) -> (Write, Mark) {
        let mut mark = self.mark;
        let write = if self.journal.is_empty() {
            Write::Nothing
        } else if mark.bytes + self.journal.len() as u64 <= 2 * mark.first {
            Write::Append(mark.write(&self.journal))
        } else {
            mark = Mark::default();
            Write::Replace(mark.write(&self.entity.snapshot()))
        };
        (write, mark)
    }
}

impl Transaction<'_> {
    /// Runs one request. If that fails, the entities are as they were before it. The outer error is the storage's.
    pub fn attempt<T>(&mut self, run: impl FnOnce(&mut Self) -> Result<T>) -> Result<Result<T>> {
        self.undo.clear();
        let outcome = run(self);
        for (key, length) in self.undo.iter().filter(|_| outcome.is_err()) {
            if let Some(slot) = self.cache.slots.get_mut(key).filter(|slot| slot.journal.len() > *length) {
                slot.journal.truncate(*length);
                slot.is_spoiled = true;
            }
        }
        self.failure.take().map_or(Ok(outcome), Err)
    }

    /// Stores the events along with `changes`, if all that was read is still current. Otherwise nothing has happened.
    pub fn commit(mut self, mut changes: Vec<Change>) -> Result<bool> {
        let needs_mending = |slot: &Slot| slot.is_spoiled && !slot.journal.is_empty();
        let spoiled: Vec<_> =
            self.touched.iter().filter(|key| needs_mending(&self.cache.slots[*key])).cloned().collect();
        self.read(&spoiled)?;
        let mut marks = Vec::new();
        for key in &self.touched {
            let slot = self.cache.slots.get_mut(key).expect("it was fetched");
            let (write, mark) = slot.write();
            changes.extend(slot.is_seen.then(|| Change { key: key.clone(), seen: slot.mark, write }));
            marks.push(mark);
        }
        if !self.storage.commit(&changes)? {
            self.cache.wary_until = Instant::now() + WARY;
            return Ok(false);
        }
        for (key, mark) in self.touched.iter().zip(marks) {
            let slot = self.cache.slots.get_mut(key).expect("it was fetched");
            (slot.mark, slot.journal) = (mark, Vec::new());
        }
        Ok(true)
    }

    /// Makes entities that are in memory current.
    fn read(&mut self, keys: &[Vec<u8>]) -> Result<()> {
        let Cache { slots, wary_until, .. } = &mut *self.cache;
        let from = |slot: &Slot| if slot.is_spoiled { Mark::default() } else { slot.mark };
        let wanted: Vec<_> = keys.iter().map(|key| (&key[..], from(&slots[key]))).collect();
        let found = if keys.is_empty() { Ok(Vec::new()) } else { self.storage.read(&wanted) };
        for (&(key, from), found) in wanted.iter().zip(found.inspect_err(|error| self.failure = Some(error.clone()))?) {
            let slot = slots.get_mut(key).expect("it is in memory");
            slot.is_spoiled = true;
            let mark = slot.catch_up(from, found)?;
            if from.pieces > 0 && mark != from {
                *wary_until = Instant::now() + WARY;
            }
            // Once a request has seen an entity, the commit must be checked against what it saw.
            slot.mark = if slot.is_seen { slot.mark } else { mark };
            (slot.is_spoiled, slot.is_seen) = (false, true);
        }
        Ok(())
    }
}

impl Entities for Transaction<'_> {
    fn fetch(&mut self, stage: usize, keys: &[&[u8]]) -> Result<()> {
        let mut stale = Vec::new();
        for key in keys.iter().map(|key| [&self.prefixes[stage], *key].concat()) {
            let slot = self.cache.slots.entry(key.clone()).or_insert_with(|| Slot::new(self.online.entity(stage)));
            if slot.used != self.cache.transactions {
                slot.used = self.cache.transactions;
                slot.is_seen = self.trusts_memory && !slot.is_spoiled;
                self.touched.push(key.clone());
            }
            stale.extend((slot.is_spoiled || !slot.is_seen).then(|| key.clone()));
            self.undo.push((key, slot.journal.len()));
        }
        self.read(&stale)
    }

    fn get(&mut self, stage: usize, key: &[u8]) -> (&mut Entity, &mut Vec<u8>) {
        let slot = self.cache.slots.get_mut(&[&self.prefixes[stage], key].concat()).expect("it was fetched");
        (&mut slot.entity, &mut slot.journal)
    }

    fn as_of(&self) -> Option<&str> {
        self.manifest.as_of.as_deref()
    }
}

/// What wasn't committed is forgotten. An entity that was only read stays, and its mark tells if it is out of date.
impl Drop for Transaction<'_> {
    fn drop(&mut self) {
        for key in &self.touched {
            let slot = self.cache.slots.get_mut(key).expect("it was fetched");
            slot.is_spoiled |= !std::mem::take(&mut slot.journal).is_empty();
            let weight = 1000 + key.len() as u64 + 3 * slot.mark.bytes;
            self.cache.weight = self.cache.weight + weight - std::mem::replace(&mut slot.weight, weight);
        }
        self.cache.trim();
    }
}
