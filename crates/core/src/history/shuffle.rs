//! Deals rows into partitions by key, and brings their results back into the rows' own order.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::thread;

use super::group::mix;
use super::reader::Words;
use super::sort::TIME;
use super::tape::{Piece, Store, Tape};
use super::word::{MISSING, Word};
use crate::error::{Error, ErrorKind, Result};
use crate::parallel::{Progress, Settings, map_in_order};

/// More would make the dealing miss the cache.
const MOST_PARTITIONS: usize = 256;
/// A partition of this many rows is sorted within the cache.
const PARTITION_ROWS: u64 = 16_384;

/// One part's rows, partition after partition.
pub struct Dealt {
    columns: Vec<Piece>,
    route: Route,
}

/// Where one part's rows went.
pub struct Route {
    rows_read: usize,
    /// For each row as dealt, its position in the part.
    origins: Piece,
    /// Where each partition's rows lie among those.
    bounds: Vec<u32>,
    /// Where they start in the partition.
    starts: Vec<usize>,
}

impl Route {
    /// How many of the part's rows took it.
    pub fn len(&self) -> usize {
        self.origins.len()
    }

    fn shares(&self) -> impl Iterator<Item = Range<usize>> {
        self.bounds.windows(2).map(|pair| pair[0] as usize..pair[1] as usize)
    }
}

/// Each partition's columns. Its rows are in the order that they were added.
pub struct Partitions(Vec<Vec<Tape>>);

/// How many partitions suit so many rows.
pub fn partitions_for(rows: Option<u64>) -> usize {
    rows.map_or(MOST_PARTITIONS, |rows| (rows.div_ceil(PARTITION_ROWS) as usize).clamp(1, MOST_PARTITIONS))
}

/// The hash of each row's key.
fn hashes(words: &Words, keys: Range<usize>) -> Vec<u64> {
    let mut hashes = vec![0; words.len];
    for key in words.columns[keys].iter().flatten() {
        hashes.iter_mut().zip(key).for_each(|(hash, &word)| *hash = mix(*hash, word));
    }
    hashes
}

/// Rows whose time is after `until` are left out.
pub fn deal(words: Words, keys: Range<usize>, until: i64, partitions: usize, store: &Store) -> Result<Dealt> {
    let mut targets = hashes(&words, keys);
    let mut counts = vec![0u32; partitions + 1];
    for (target, &time) in targets.iter_mut().zip(words.columns[TIME].iter().flatten()) {
        *target = if time as i64 > until { partitions as u64 } else { ((*target >> 32) * partitions as u64) >> 32 };
        counts[*target as usize] += 1;
    }
    let mut total = 0;
    counts.iter_mut().for_each(|count| total += std::mem::replace(count, total));
    let bounds = counts.clone();
    let mut origins = vec![0; words.len];
    for (row, &target) in targets.iter().enumerate() {
        origins[counts[target as usize] as usize] = row as Word;
        counts[target as usize] += 1;
    }
    origins.truncate(bounds[partitions] as usize);
    let gather = |column: Option<Vec<Word>>| match column {
        Some(column) => store.keep(origins.iter().map(|&row| column[row as usize]).collect()),
        None => Ok(Piece::missing(origins.len())),
    };
    let columns = words.columns.into_iter().map(gather).collect::<Result<_>>()?;
    if let Some(survivors) = words.survivors {
        origins.iter_mut().for_each(|row| *row = survivors[*row as usize].into());
    }
    let route = Route { rows_read: words.rows_read, origins: store.keep(origins)?, bounds, starts: Vec::new() };
    Ok(Dealt { columns, route })
}

impl Partitions {
    pub fn new(partitions: usize, width: usize) -> Self {
        Self(vec![vec![Tape::default(); width]; partitions])
    }

    pub fn count(&self) -> usize {
        self.0.len()
    }

    pub fn rows(&self) -> u64 {
        self.0.iter().map(|tapes| tapes[TIME].len() as u64).sum()
    }

    pub fn add(&mut self, Dealt { columns, route }: Dealt) -> Route {
        let starts = self.0.iter().map(|tapes| tapes[TIME].len()).collect();
        for (tapes, share) in self.0.iter_mut().zip(route.shares()).filter(|(_, share)| !share.is_empty()) {
            tapes.iter_mut().zip(&columns).for_each(|(tape, column)| tape.push(column.slice(share.clone())));
        }
        Route { starts, ..route }
    }

    /// Runs `work` on the partitions side by side. It calls its second argument now and then, to be stopped.
    pub fn map(
        self,
        settings: &Settings,
        work: impl Fn(Vec<Tape>, &(dyn Fn() -> Result<()> + Sync)) -> Result<Vec<Tape>> + Sync,
    ) -> Result<Self> {
        let (total, done, mut results) = (Some(self.rows()), AtomicU64::new(0), Vec::new());
        let (caller, stopped) = (thread::current().id(), AtomicBool::new(false));
        let tick = || {
            if thread::current().id() == caller {
                let report = settings.report(Progress { stage: "sorting", rows: done.load(Relaxed), total });
                return report.inspect_err(|_| stopped.store(true, Relaxed));
            }
            if stopped.load(Relaxed) { Err(Error::new(ErrorKind::Interrupted, "Interrupted.")) } else { Ok(()) }
        };
        // The largest go first, so that threads end together; and none waits for another, so each takes its own.
        let mut waiting: Vec<_> = self.0.into_iter().enumerate().collect();
        waiting.sort_by_key(|(_, tapes)| tapes[TIME].len());
        let (threads, waiting) = (settings.threads.min(waiting.len()), std::sync::Mutex::new(waiting));
        let worker = |(): &mut (), _| {
            let mut finished = Vec::new();
            while let Some((at, tapes)) = { crate::parallel::lock(&waiting).pop() } {
                let rows = tapes[TIME].len() as u64;
                finished.push((at, work(tapes, &tick)?));
                done.fetch_add(rows, Relaxed);
                tick()?;
            }
            Ok(finished)
        };
        let commit = |finished| {
            results.extend(finished);
            Ok(())
        };
        map_in_order((0..threads).map(Ok), threads, || (), worker, commit, || Ok(()))?;
        results.sort_unstable_by_key(|(at, _)| *at);
        Ok(Self(results.into_iter().map(|(_, tapes)| tapes).collect()))
    }

    /// One column of all the partitions, end to end.
    pub fn concatenate(&self, column: usize) -> Result<Vec<Word>> {
        let mut words = Vec::with_capacity(self.rows() as usize);
        for tape in self.0.iter().map(|tapes| &tapes[column]) {
            words.extend_from_slice(&tape.read(0..tape.len())?);
        }
        Ok(words)
    }

    /// The columns in the order of the rows that took these routes. A row that took none gets missing values.
    pub fn restore(&self, routes: Vec<Route>, store: &Store, settings: &Settings) -> Result<Vec<Tape>> {
        let mut restored = vec![Tape::default(); self.0[0].len()];
        let width = restored.len();
        let work = |(): &mut (), route: Route| {
            let origins = route.origins.read()?;
            let column = |column: usize| {
                let mut words = vec![MISSING; route.rows_read];
                for ((tapes, share), &start) in self.0.iter().zip(route.shares()).zip(&route.starts) {
                    let results = tapes[column].read(start..start + share.len())?;
                    results.iter().zip(&origins[share]).for_each(|(&word, &row)| words[row as usize] = word);
                }
                store.keep(words)
            };
            (0..width).map(column).collect::<Result<Vec<_>>>()
        };
        let commit = |pieces: Vec<Piece>| {
            restored.iter_mut().zip(pieces).for_each(|(tape, piece)| tape.push(piece));
            Ok(())
        };
        let tick = || settings.report(Progress { stage: "sorting", rows: 1, total: Some(1) });
        map_in_order(routes.into_iter().map(Ok), settings.threads, || (), work, commit, tick)?;
        Ok(restored)
    }
}
