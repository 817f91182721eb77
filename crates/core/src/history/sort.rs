//! Puts one partition's rows in order and feeds them to the per-entity logic. What doesn't fit is merged from runs.

use std::cmp::Ordering;
use std::collections::VecDeque;
use std::ops::Range;

use arrow_buffer::ScalarBuffer;

use super::group::group;
use super::tape::{Store, Tape};
use super::word::{Decoder, MISSING, Word};
use crate::error::Result;
use crate::types::Type;

/// A table's columns: the time, the keys, the columns that break ties, then values.
pub type Columns = [ScalarBuffer<Word>];

pub const TIME: usize = 0;

/// What is done with each entity's rows.
pub trait Logic {
    /// Takes the entity's next rows.
    fn feed(&mut self, columns: &Columns, rows: Range<usize>, out: &mut [Vec<Word>]) -> Result<()>;
    /// The entity has no more rows.
    fn end(&mut self, key: &[Word], out: &mut [Vec<Word>]) -> Result<()>;
}

/// Finds where entities begin and end in sorted rows, which may come in several blocks.
struct Walk<'a> {
    logic: &'a mut dyn Logic,
    keys: Range<usize>,
    /// Empty between entities.
    key: Vec<Word>,
    out: Vec<Vec<Word>>,
}

impl Walk<'_> {
    fn feed(&mut self, columns: &Columns) -> Result<()> {
        let (keys, rows, mut start) = (&columns[self.keys.clone()], columns[TIME].len(), 0);
        while start < rows {
            if !keys.iter().map(|column| &column[start]).eq(&self.key) {
                self.end()?;
                self.key.extend(keys.iter().map(|column| column[start]));
            }
            // A row with no key is an entity of its own.
            let is_alone = self.key[0] == MISSING;
            let end = keys.iter().zip(&self.key).fold(if is_alone { start + 1 } else { rows }, |end, (column, key)| {
                column[start..end].iter().position(|word| word != key).map_or(end, |length| start + length)
            });
            self.logic.feed(columns, start..end, &mut self.out)?;
            if is_alone {
                self.end()?;
            }
            start = end;
        }
        Ok(())
    }

    fn end(&mut self) -> Result<()> {
        if !self.key.is_empty() {
            self.logic.end(&self.key, &mut self.out)?;
            self.key.clear();
        }
        Ok(())
    }
}

pub struct Sorter<'a> {
    pub keys: Range<usize>,
    /// The columns that order rows whose time is the same. Rows that are still tied keep their order.
    pub ties: Vec<(usize, Type)>,
    /// From this one of `ties` on, and among rows that are still tied, the order is the opposite.
    pub reversed_from: Option<usize>,
    pub decoder: &'a Decoder,
    pub store: &'a Store,
    /// The most rows to sort at once.
    pub run_rows: usize,
    /// How many columns the logic gives.
    pub width: usize,
    /// Whether it gives a result for each row, which then come in the rows' own order, or one for each entity.
    pub per_row: bool,
    /// An error stops the work.
    pub tick: &'a (dyn Fn() -> Result<()> + Sync),
}

/// Some of a partition's rows, sorted.
struct Run {
    columns: Vec<Tape>,
    /// For each row, where it was.
    origins: Tape,
    /// The rows being merged, and the next among them.
    block: Vec<ScalarBuffer<Word>>,
    row: usize,
    read: usize,
    results: Vec<Tape>,
}

impl Run {
    /// Moves to the next row, if there is one.
    fn advance(&mut self, block_rows: usize) -> Result<bool> {
        self.row += 1;
        if self.block.is_empty() || self.row == self.block[TIME].len() {
            let rows = self.read..self.origins.len().min(self.read + block_rows);
            self.block = self.columns.iter().map(|tape| tape.read(rows.clone())).collect::<Result<_>>()?;
            (self.row, self.read) = (0, rows.end);
        }
        Ok(self.row < self.block[TIME].len())
    }
}

impl Sorter<'_> {
    pub fn run(&self, columns: Vec<Tape>, logic: &mut dyn Logic) -> Result<Vec<Tape>> {
        let rows = columns[TIME].len();
        let room = if self.per_row { rows.min(self.run_rows) } else { 0 };
        let out = (0..self.width).map(|_| Vec::with_capacity(room)).collect();
        let mut walk = Walk { logic, keys: self.keys.clone(), key: Vec::new(), out };
        let mut results = vec![Tape::default(); self.width];
        if rows > self.run_rows {
            for run in self.merge(columns, &mut walk)? {
                let origins = run.origins.read(0..run.origins.len())?;
                for (result, sorted) in results.iter_mut().zip(run.results).filter(|_| self.per_row) {
                    result.push(self.store.keep(restore(&sorted.read(0..sorted.len())?, &origins))?);
                }
            }
        } else {
            let (sorted, origins) = self.sort(&columns, 0..rows, false)?;
            drop(columns);
            walk.feed(&sorted)?;
            walk.end()?;
            for (result, sorted) in results.iter_mut().zip(&mut walk.out).filter(|_| self.per_row) {
                result.push(self.store.keep(restore(&std::mem::take(sorted), &origins))?);
            }
        }
        for (result, rest) in results.iter_mut().zip(walk.out).filter(|_| !self.per_row) {
            result.push(self.store.keep(rest)?);
        }
        Ok(results)
    }

    /// `arrival` is how the two rows came.
    fn break_tie(&self, (a, row_a): (&Columns, usize), (b, row_b): (&Columns, usize), arrival: Ordering) -> Ordering {
        let orders = self.ties.iter().map(|&(at, ty)| self.decoder.compare(a[at][row_a], b[at][row_b], ty));
        match orders.chain([arrival]).enumerate().find(|(_, order)| order.is_ne()) {
            Some((at, order)) if self.reversed_from.is_some_and(|from| at >= from) => order.reverse(),
            found => found.map_or(Ordering::Equal, |(_, order)| order),
        }
    }

    /// These rows with each entity's together and in order, and where each row was. Runs that are `to_merge` have
    /// their entities in order too.
    fn sort(&self, tapes: &[Tape], rows: Range<usize>, to_merge: bool) -> Result<(Vec<ScalarBuffer<Word>>, Vec<Word>)> {
        let columns: Vec<_> = tapes.iter().map(|tape| tape.read(rows.clone())).collect::<Result<_>>()?;
        let keys = &columns[self.keys.clone()];
        let (entity_of, mut entities) = group(keys);
        let mut order: Vec<_> = (0..entities.len()).collect();
        if to_merge {
            let key = |entity: usize| keys.iter().map(move |column| column[entity]);
            order.sort_unstable_by(|&a, &b| key(entities[a].first).cmp(key(entities[b].first)));
        }
        let mut start = 0;
        for &entity in &order {
            start += std::mem::replace(&mut entities[entity].rows, start);
        }
        // A row's place is as much of its time as fits, then the row.
        let times: &[Word] = &columns[TIME];
        let (low, high) = times.iter().fold((i64::MAX, i64::MIN), |(a, b), &t| (a.min(t as i64), b.max(t as i64)));
        let row_bits = usize::BITS - rows.len().leading_zeros();
        let cut = row_bits.saturating_sub(high.abs_diff(low).leading_zeros());
        let row = |place: u64| (place & ((1 << row_bits) - 1)) as usize;
        let mut places = vec![0; rows.len()];
        for (row, (&entity, &time)) in entity_of.iter().zip(times).enumerate() {
            let next = &mut entities[entity as usize].rows;
            places[*next] = time.wrapping_sub(low as u64) >> cut << row_bits | row as u64;
            *next += 1;
        }
        let mut start = 0;
        for end in order.iter().map(|&entity| entities[entity].rows) {
            // This finds out in one pass if they are in order already.
            places[start..end].sort_unstable();
            if cut > 0 || !self.ties.is_empty() || self.reversed_from.is_some() {
                let near = places[start..end].chunk_by_mut(|a, b| a >> row_bits == b >> row_bits);
                for near in near.filter(|near| near.len() > 1) {
                    near.sort_unstable_by(|&a, &b| {
                        let (a, b) = (row(a), row(b));
                        let order = (times[a] as i64).cmp(&(times[b] as i64));
                        order.then_with(|| self.break_tie((&columns, a), (&columns, b), a.cmp(&b)))
                    });
                }
            }
            start = end;
        }
        let origins: Vec<_> = places.into_iter().map(|place| row(place) as Word).collect();
        let take =
            |column: ScalarBuffer<Word>| origins.iter().map(|&row| column[row as usize]).collect::<Vec<_>>().into();
        Ok((columns.into_iter().map(take).collect(), origins))
    }

    /// Feeds rows that are too many to sort at once, and gives each run with the results of its rows.
    fn merge(&self, tapes: Vec<Tape>, walk: &mut Walk) -> Result<Vec<Run>> {
        let keep = |words: Vec<Word>| self.store.keep(words).map(Tape::from);
        let (rows, mut runs) = (tapes[TIME].len(), Vec::new());
        for start in (0..rows).step_by(self.run_rows) {
            let (sorted, origins) = self.sort(&tapes, start..rows.min(start + self.run_rows), true)?;
            let columns = sorted.into_iter().map(|column| keep(column.into())).collect::<Result<_>>()?;
            let results = vec![Tape::default(); self.width];
            runs.push(Run { columns, origins: keep(origins)?, block: Vec::new(), row: 0, read: 0, results });
            (self.tick)()?;
        }
        let block_rows = (self.run_rows / runs.len()).max(256);
        // The runs that have rows left, with the one whose row comes first at the end.
        let mut queue = Vec::new();
        for at in 0..runs.len() {
            self.requeue(&mut runs, &mut queue, at, block_rows)?;
        }
        let mut owners = VecDeque::new();
        while !queue.is_empty() {
            let mut block = vec![Vec::new(); tapes.len()];
            while block[TIME].len() < self.run_rows / 2
                && let Some(at) = queue.pop()
            {
                block.iter_mut().zip(&runs[at].block).for_each(|(merged, column)| merged.push(column[runs[at].row]));
                owners.extend(self.per_row.then_some(at as u32));
                self.requeue(&mut runs, &mut queue, at, block_rows)?;
            }
            walk.feed(&block.into_iter().map(ScalarBuffer::from).collect::<Vec<_>>())?;
            if queue.is_empty() {
                walk.end()?;
            }
            let known = walk.out.iter().map(Vec::len).fold(owners.len(), usize::min);
            for (column, out) in walk.out.iter_mut().enumerate() {
                let mut shares = vec![Vec::new(); runs.len()];
                out.drain(..known).zip(&owners).for_each(|(result, &owner)| shares[owner as usize].push(result));
                for (run, share) in runs.iter_mut().zip(shares) {
                    run.results[column].push(self.store.keep(share)?);
                }
            }
            owners.drain(..known);
            (self.tick)()?;
        }
        Ok(runs)
    }

    fn requeue(&self, runs: &mut [Run], queue: &mut Vec<usize>, at: usize, block_rows: usize) -> Result<()> {
        if !runs[at].advance(block_rows)? {
            return Ok(());
        }
        let is_later = |&other: &usize| {
            let (a, b) = (&runs[other], &runs[at]);
            let words = |column: usize| (a.block[column][a.row], b.block[column][b.row]);
            let differs = self.keys.clone().map(words).find(|(a, b)| a != b).map(|(a, b)| a.cmp(&b));
            let order = differs.unwrap_or_else(|| (words(TIME).0 as i64).cmp(&(words(TIME).1 as i64)));
            order.then_with(|| self.break_tie((&a.block, a.row), (&b.block, b.row), other.cmp(&at))).is_gt()
        };
        queue.insert(queue.partition_point(is_later), at);
        Ok(())
    }
}

/// Puts each word back where its row was.
fn restore(sorted: &[Word], origins: &[Word]) -> Vec<Word> {
    let mut words = vec![0; sorted.len()];
    sorted.iter().zip(origins).for_each(|(&word, &origin)| words[origin as usize] = word);
    words
}
