//! Looks rows up in another table. Its rows are sorted in among the input's, each at the time that it became known.

use std::ops::Range;
use std::sync::atomic::{AtomicI64, Ordering::Relaxed};

use super::axis::{Axis, Length};
use super::pass::{Pass, Passed, in_source};
use super::reader::{Reader, Words};
use super::shuffle::{Partitions, partitions_for};
use super::sort::{Columns, Logic, TIME};
use super::sources::{Extended, Rows};
use super::word::{Decoder, Encoder, MISSING, Word};
use crate::error::{Error, Result};
use crate::graph::Graph;
use crate::plan::{Rule, no_table};
use crate::types::Type;

/// How a table is joined. Its columns come with the types to read them as.
#[derive(Clone, Debug)]
pub struct Lookup {
    pub table: String,
    pub keys: Vec<(String, Type)>,
    pub as_of: Option<AsOf>,
}

#[derive(Clone, Debug)]
pub struct AsOf {
    pub time: (String, Type),
    pub known_at: Option<(String, Type)>,
    pub tolerance: Option<Length>,
}

/// The table's row that an entity's next rows get.
struct Matcher<'p, 'a> {
    pass: &'p Pass<'p, 'a>,
    lookup: &'p Lookup,
    decoder: &'p Decoder,
    /// The column with a table row's position, which is missing in the input's. Then come its own time and its values.
    position: usize,
    /// The row's own time and position.
    best: Option<(i64, Word)>,
    /// What a match gives for each outcome, and where the table has it.
    values: Vec<(Word, Option<usize>)>,
    /// The bits of the greatest age of a match, or -1.
    oldest: &'p AtomicI64,
}

impl Matcher<'_, '_> {
    fn offer(&mut self, columns: &Columns, row: usize) -> Result<()> {
        if self.best.is_some() && self.lookup.as_of.is_none() {
            let key: Vec<_> = columns[self.pass.keys()].iter().map(|key| key[row]).collect();
            let (table, entity) = (&self.lookup.table, self.pass.entity(&key, self.decoder));
            return Err(Error::data(format!(
                "The table `{table}` has more than one row for {entity}, and a join can't multiply rows. Leave one row for \
                 each key, or use `asof_join`."
            ))
            .in_column(&self.lookup.keys[0].0));
        }
        let own_time = if columns[self.position + 1][row] == MISSING { TIME } else { self.position + 1 };
        let offered = Some((columns[own_time][row] as i64, columns[self.position][row]));
        if offered > self.best {
            self.best = offered;
            self.values.iter_mut().for_each(|(value, column)| *value = column.map_or(0, |column| columns[column][row]));
        }
        Ok(())
    }
}

impl Logic for Matcher<'_, '_> {
    fn feed(&mut self, columns: &Columns, rows: Range<usize>, out: &mut [Vec<Word>]) -> Result<()> {
        let tolerance = self.lookup.as_of.as_ref().and_then(|as_of| as_of.tolerance);
        let (times, positions, axis) = (&columns[TIME], &columns[self.position], self.pass.axis());
        let mut oldest = -1;
        for row in rows {
            let time = times[row] as i64;
            let mut matched = self.best.filter(|&(own, _)| tolerance.is_none_or(|length| own >= length.before(time)));
            if positions[row] != MISSING {
                self.offer(columns, row)?;
                matched = None;
            }
            oldest = matched.map_or(oldest, |(own, _)| oldest.max(axis.between(own, time).to_bits() as i64));
            for (out, &(value, column)) in out.iter_mut().zip(&self.values) {
                out.push(if matched.is_some() { value } else { column.map_or(1, |_| MISSING) });
            }
        }
        if oldest > self.oldest.load(Relaxed) {
            self.oldest.fetch_max(oldest, Relaxed);
        }
        Ok(())
    }

    fn end(&mut self, _: &[Word], _: &mut [Vec<Word>]) -> Result<()> {
        self.best = None;
        Ok(())
    }
}

impl<'a> Pass<'_, 'a> {
    pub fn join(&self, lookup: &Lookup) -> Result<Passed<'a>> {
        let history = self.history().filter(|_| self.history_goes_on).map(|rows| self.look_up(lookup, rows));
        let history = history.transpose().map_err(|error| in_source("the history", error))?;
        Ok(Passed { history, input: self.look_up(lookup, self.input)? })
    }

    fn look_up(&self, lookup: &Lookup, rows: &Rows<'a>) -> Result<Rows<'a>> {
        let tables = &self.context.tables;
        let table = tables.get(&lookup.table).ok_or_else(|| no_table(&lookup.table, tables.keys()))?;
        let (mut graph, position) = (Graph::default(), self.keys().end);
        let mut read = |(name, ty): &(String, Type)| graph.input(name, *ty);
        let mut nodes = vec![lookup.as_of.as_ref().map(|as_of| read(&as_of.time))];
        nodes.extend(lookup.keys.iter().map(|key| Some(read(key))));
        nodes.resize(position + 1, None);
        nodes.push(lookup.as_of.as_ref().and_then(|as_of| as_of.known_at.as_ref()).map(&mut read));
        let mut values = Vec::new();
        for outcome in &self.outcomes {
            let joined = if let Rule::Joined(name) = &outcome.rule { Some((name.clone(), outcome.ty)) } else { None };
            values.push((MISSING, joined.is_some().then_some(nodes.len())));
            nodes.extend(joined.as_ref().map(|column| Some(read(column))));
        }

        let count = partitions_for([table.rows(), rows.rows()].into_iter().sum());
        let (mut partitions, encoder) = (Partitions::new(count, nodes.len()), Encoder::default());
        Reader::new(self.planned.recipe, &graph, &**table, Vec::new(), &nodes)
            .and_then(|reader| {
                self.add(&mut partitions, (&reader, &encoder), i64::MAX, |words| self.settle_table(lookup, words))
            })
            .map_err(|error| in_source(&format!("the table `{}`", lookup.table), error))?;
        let mut own = self.leading();
        own.resize(nodes.len(), None);
        let reader = self.reader(self.planned.graph, &**rows, &own)?;
        let seen = self.add(&mut partitions, (&reader, &encoder), i64::MAX, |words| self.settle(words, self.axis()))?;

        let (decoder, oldest) = (&encoder.finish(), &AtomicI64::new(-1));
        let matcher = || Matcher { pass: self, lookup, decoder, position, best: None, values: values.clone(), oldest };
        let results = self.sort(partitions, decoder, (values.len(), true), matcher)?;
        let made = self.made(results.restore(seen.routes, self.store, self.settings)?, decoder);
        let oldest = u64::try_from(oldest.load(Relaxed)).ok().filter(|_| lookup.as_of.is_some());
        let note = oldest.map(|age| {
            let (step, age) = (self.keyed.step + 1, self.axis().describe(f64::from_bits(age)));
            format!("Step {step}: the oldest match in `{}` was {age} old.", lookup.table)
        });
        Ok(Extended::rows(rows.clone(), made, note.into_iter().collect()))
    }

    /// Numbers the table's rows, and moves each to the time that it was written, if that is later than its own.
    fn settle_table(&self, lookup: &Lookup, words: &mut Words) -> (i64, i64) {
        let position = self.keys().end;
        words.columns[position] = Some((0..words.len).map(|row| (words.part << 32 | row) as Word).collect());
        let range = self.settle(words, lookup.as_of.as_ref().map_or(self.axis(), |as_of| Axis(as_of.time.1)));
        if let Some((_, ty)) = lookup.as_of.as_ref().and_then(|as_of| as_of.known_at.as_ref())
            && let Ok([Some(times), Some(written)]) = words.columns.get_disjoint_mut([TIME, position + 1])
        {
            Axis(*ty).place(written);
            for (time, written) in times.iter_mut().zip(written) {
                // A row with no time of writing is never known.
                let known = if *written == MISSING { i64::MAX } else { (*written as i64).max(*time as i64) };
                *written = std::mem::replace(time, known as Word);
            }
        }
        range
    }
}
