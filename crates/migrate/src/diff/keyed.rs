//! Matches rows by their key. Tables that don't fit in memory are first dealt into files, by the key's hash.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{BufWriter, Seek};

use arrow_array::{Array, RecordBatch, UInt32Array};
use arrow_ipc::reader::StreamReader;
use arrow_ipc::writer::StreamWriter;
use arrow_select::interleave::interleave_record_batch;
use arrow_select::take::take_record_batch;
use hashbrown::HashTable;
use samefit_core::{Error, Progress, Result, Value};

use super::cells::{Cells, hash};
use super::rows::{Batches, positions};
use super::tables::Comparison;

const FILES: usize = 64;
/// Rows that are still too many after so many deals share a key.
const MOST_DEALS: u32 = 3;
/// What matching a row takes beside the row itself.
const ROW_BYTES: usize = 48;

/// A batch, and a row of it.
type Place = (usize, usize);

pub struct Matcher<'c, 'a> {
    comparison: &'c mut Comparison<'a>,
    room: usize,
    /// For each side, the first keys that are unmatched and that are repeated, by their row.
    examples: [[BTreeMap<i64, Vec<Value>>; 2]; 2],
}

fn failed(error: impl std::fmt::Display) -> Error {
    Error::file(format!("Rows can't be kept in the temporary folder: {error}. Make room there, or raise `memory`."))
}

fn bytes(batch: &RecordBatch) -> usize {
    let columns = batch.columns().iter().map(|column| column.to_data().get_slice_memory_size().unwrap_or_default());
    columns.sum::<usize>() + ROW_BYTES * batch.num_rows()
}

fn key_hash(keys: &[Cells], row: usize, seed: u32) -> u64 {
    keys.iter().fold(seed.into(), |sum, cells| hash((sum, cells.get(row))))
}

impl<'c, 'a> Matcher<'c, 'a> {
    pub fn new(comparison: &'c mut Comparison<'a>) -> Self {
        let room = (samefit_io::memory_limit(comparison.settings) / 4).clamp(1 << 20, 1 << 30) as usize;
        Self { comparison, room, examples: Default::default() }
    }

    pub fn run(mut self, sides: [Batches; 2]) -> Result<()> {
        self.gather(sides, 0)?;
        let report = &mut self.comparison.report;
        for (side, [unmatched, repeated]) in self.examples.into_iter().enumerate() {
            report.keys_only_in[side].first = unmatched.into_values().collect();
            report.keys_repeated_in[side].first = repeated.into_values().collect();
        }
        Ok(())
    }

    fn keys<'b>(&self, batch: &'b RecordBatch) -> Vec<Cells<'b>> {
        batch.columns()[..self.comparison.options.key.len()].iter().map(Cells::of).collect()
    }

    fn gather(&mut self, mut sides: [Batches; 2], deals: u32) -> Result<()> {
        let (mut held, mut size) = ([Vec::new(), Vec::new()], 0);
        for side in 0..2 {
            while (size <= self.room || deals == MOST_DEALS)
                && let Some(batch) = sides[side].next().transpose()?
            {
                size += bytes(&batch);
                held[side].push(batch);
            }
        }
        if size <= self.room || deals == MOST_DEALS {
            return self.pair(&held);
        }
        let mut files = Vec::new();
        for (held, rest) in held.into_iter().zip(sides) {
            files.push(self.deal(held.into_iter().map(Ok).chain(rest), deals + 1)?.into_iter());
        }
        (0..FILES)
            .try_for_each(|_| self.gather([0, 1].map(|side| files[side].next().expect("a file for each")), deals + 1))
    }

    fn deal(&self, batches: impl Iterator<Item = Result<RecordBatch>>, seed: u32) -> Result<Vec<Batches<'static>>> {
        let mut writers: Vec<Option<StreamWriter<BufWriter<File>>>> = (0..FILES).map(|_| None).collect();
        for batch in batches {
            let (batch, mut hands) = (batch?, vec![Vec::new(); FILES]);
            self.comparison.settings.report(Progress {
                stage: "matching",
                rows: positions(&batch)[0] as u64,
                total: None,
            })?;
            let keys = self.keys(&batch);
            (0..batch.num_rows()).for_each(|row| hands[key_hash(&keys, row, seed) as usize % FILES].push(row as u32));
            for (writer, rows) in writers.iter_mut().zip(hands).filter(|(_, rows)| !rows.is_empty()) {
                let writer = match writer {
                    Some(writer) => writer,
                    None => writer.insert(StreamWriter::try_new_buffered(
                        tempfile::tempfile().map_err(failed)?,
                        batch.schema_ref(),
                    )?),
                };
                writer.write(&take_record_batch(&batch, &UInt32Array::from(rows))?).map_err(failed)?;
            }
        }
        let reopen = |writer: Option<StreamWriter<BufWriter<File>>>| -> Result<Batches<'static>> {
            let Some(writer) = writer else { return Ok(Box::new(std::iter::empty())) };
            let mut file = writer.into_inner().map_err(failed)?.into_inner().map_err(failed)?;
            file.rewind().map_err(failed)?;
            Ok(Box::new(StreamReader::try_new_buffered(file, None)?.map(|batch| batch.map_err(failed))))
        };
        writers.into_iter().map(reopen).collect()
    }

    /// Compares the first row that has each key on one side with the first on the other.
    fn pair(&mut self, sides: &[Vec<RecordBatch>; 2]) -> Result<()> {
        let keys = sides.each_ref().map(|batches| batches.iter().map(|batch| self.keys(batch)).collect::<Vec<_>>());
        let key = |side: usize, (batch, row): Place| keys[side][batch].iter().map(move |cells| cells.get(row));
        let first =
            |places: &[Option<Place>; 2]| places[0].map(|place| (0, place)).or(places[1].map(|place| (1, place)));
        let (mut index, mut entries) = (HashTable::<(u64, usize)>::new(), Vec::<[Option<Place>; 2]>::new());
        for (side, batches) in sides.iter().enumerate() {
            for (at, batch) in batches.iter().enumerate() {
                self.comparison.count(side, batch.num_rows())?;
                for row in 0..batch.num_rows() {
                    let hash = key_hash(&keys[side][at], row, 0);
                    let is_it = |&(other, entry): &(u64, usize)| {
                        other == hash
                            && first(&entries[entry]).is_some_and(|(of, place)| key(of, place).eq(key(side, (at, row))))
                    };
                    let entry = index.entry(hash, is_it, |&(hash, _)| hash).or_insert((hash, entries.len())).get().1;
                    entries.resize(entries.len().max(entry + 1), [None; 2]);
                    if *entries[entry][side].get_or_insert((at, row)) != (at, row) {
                        self.note(side, true, batch, row);
                    }
                }
            }
        }
        let batches = sides.each_ref().map(|batches| batches.iter().collect::<Vec<_>>());
        for entries in entries.chunks((1 << 20) / batches.concat().first().map_or(1, |batch| batch.num_columns()) + 1) {
            let mut matched = [Vec::new(), Vec::new()];
            for entry in entries {
                match (entry, first(entry)) {
                    (&[Some(a), Some(b)], _) => {
                        matched.iter_mut().zip([a, b]).for_each(|(places, place)| places.push(place))
                    }
                    (_, Some((side, (at, row)))) => self.note(side, false, batches[side][at], row),
                    _ => {}
                }
            }
            if !matched[0].is_empty() {
                let [a, b] = [0, 1].map(|side| interleave_record_batch(&batches[side], &matched[side]));
                self.comparison.compare([&a?, &b?]);
                self.comparison.count(0, 0)?;
            }
        }
        Ok(())
    }

    fn note(&mut self, side: usize, is_repeat: bool, batch: &RecordBatch, row: usize) {
        let (report, examples) = (&mut self.comparison.report, &mut self.examples[side][usize::from(is_repeat)]);
        (if is_repeat { &mut report.keys_repeated_in } else { &mut report.keys_only_in })[side].rows += 1;
        let (place, show) = (positions(batch)[row], self.comparison.options.show);
        if examples.len() < show || examples.last_key_value().is_some_and(|(&last, _)| place < last) {
            examples.insert(place, self.comparison.key_at(batch, row));
            if examples.len() > show {
                examples.pop_last();
            }
        }
    }
}
