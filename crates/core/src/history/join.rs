//! Looks rows up in another table. Its rows are sorted in among the input's, each at the time that it became known.

use std::ops::Range;
use std::sync::atomic::{AtomicI64, Ordering::Relaxed};

use super::axis::{Axis, Length};
use super::online::Match;
use super::pass::{Pass, Passed, in_source};
use super::reader::{Reader, Words};
use super::shuffle::{Partitions, partitions_for};
use super::sort::{Columns, Logic, TIME};
use super::sources::{Extended, Rows};
use super::word::{Decoder, Encoder, MISSING, Word};
use crate::error::{Error, Result};
use crate::graph::Graph;
use crate::plan::{Rule, no_table};
use crate::types::{Type, Value};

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

impl Lookup {
    fn blame(&self, error: Error) -> Error {
        in_source(&format!("the table `{}`", self.table), error)
    }

    /// Whether a row whose own time is `own` is recent enough to match at `time`.
    #[inline(always)]
    pub fn reaches(&self, own: i64, time: i64) -> bool {
        self.as_of.as_ref().and_then(|as_of| as_of.tolerance).is_none_or(|length| own >= length.before(time))
    }

    /// That of the table's time, if it has one.
    pub fn axis(&self, otherwise: Axis) -> Axis {
        self.as_of.as_ref().map_or(otherwise, |as_of| Axis(as_of.time.1))
    }
}

/// The table's row that an entity's next rows get.
struct Matcher<'p, 'a> {
    pass: &'p Pass<'p, 'a>,
    lookup: &'p Lookup,
    decoder: &'p Decoder,
    /// The column that ranks a table's rows of one time, which is missing in the input's rows. Then comes its own time.
    rank: usize,
    /// The row's own time, and its rank.
    best: Option<(i64, i64)>,
    /// Whether a different row is as good, and the table has no order to tell which is the last.
    is_tied: bool,
    /// What a match gives for each outcome, and where the table has it.
    values: Vec<(Word, Option<usize>)>,
    /// The bits of the greatest age of a match, or -1.
    oldest: &'p AtomicI64,
}

impl<'p, 'a> Matcher<'p, 'a> {
    fn new(
        pass: &'p Pass<'p, 'a>,
        lookup: &'p Lookup,
        decoder: &'p Decoder,
        columns: &[Option<usize>],
        oldest: &'p AtomicI64,
    ) -> Self {
        let (rank, values) = (pass.keys().end, columns.iter().map(|&column| (MISSING, column)).collect());
        Self { pass, lookup, decoder, rank, best: None, is_tied: false, values, oldest }
    }

    #[inline]
    fn offer(&mut self, columns: &Columns, row: usize) -> Result<()> {
        if self.best.is_some() && self.lookup.as_of.is_none() {
            let advice = "and a join can't multiply rows. Leave one row for each key, or use `asof_join`";
            return Err(self.repeated(columns, row, advice));
        }
        let own_time = if columns[self.rank + 1][row] == MISSING { TIME } else { self.rank + 1 };
        let offered = Some((columns[own_time][row] as i64, columns[self.rank][row] as i64));
        if offered >= self.best {
            let mut differs = self.is_tied;
            for (value, column) in &mut self.values {
                let word = column.map_or(0, |column| columns[column][row]);
                differs |= std::mem::replace(value, word) != word;
            }
            self.is_tied = offered == self.best && differs && self.pass.minds_ties();
            self.best = offered;
        }
        Ok(())
    }

    #[cold]
    fn repeated(&self, columns: &Columns, row: usize, advice: &str) -> Error {
        let key: Vec<_> = columns[self.pass.keys()].iter().map(|key| key[row]).collect();
        let (table, entity) = (&self.lookup.table, self.pass.entity(&key, self.decoder));
        let mut error = Error::data(format!("The table `{table}` has more than one row for {entity}, {advice}."));
        error.column = self.lookup.keys.first().map(|(name, _)| name.clone());
        error
    }
}

impl Logic for Matcher<'_, '_> {
    fn feed(&mut self, columns: &Columns, rows: Range<usize>, out: &mut [Vec<Word>]) -> Result<()> {
        let (times, ranks, axis) = (&columns[TIME], &columns[self.rank], self.pass.axis());
        let mut oldest = -1;
        for row in rows {
            let time = times[row] as i64;
            let mut matched = self.best.filter(|&(own, _)| self.lookup.reaches(own, time));
            if ranks[row] != MISSING {
                self.offer(columns, row)?;
                matched = None;
            } else if self.is_tied && matched.is_some() {
                let advice = "at one time, and no order to tell which is the last. Leave one, or set `ties: any`";
                return Err(self.repeated(columns, row, advice));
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
        (self.best, self.is_tied) = (None, false);
        Ok(())
    }
}

/// Notes each time at which an entity's match changes.
struct Timeline<'p, 'a, F> {
    matcher: Matcher<'p, 'a>,
    matches: Vec<Match>,
    done: &'p F,
}

impl<F: Fn(&[Value], &[Match]) -> Result<()>> Logic for Timeline<'_, '_, F> {
    fn feed(&mut self, columns: &Columns, rows: Range<usize>, _: &mut [Vec<Word>]) -> Result<()> {
        for row in rows {
            let (earlier, known) = (self.matcher.best, columns[TIME][row] as i64);
            self.matcher.offer(columns, row)?;
            let Matcher { best, values, decoder, pass, .. } = &self.matcher;
            if let Some((own, _)) = best.filter(|_| *best != earlier) {
                let values = values.iter().zip(&pass.outcomes).map(|(&(word, _), made)| decoder.value(word, made.ty));
                self.matches.pop_if(|latest| latest.known == known);
                self.matches.push(Match { known, own, values: values.collect() });
            }
        }
        Ok(())
    }

    fn end(&mut self, key: &[Word], out: &mut [Vec<Word>]) -> Result<()> {
        let matches = std::mem::take(&mut self.matches);
        if key[0] != MISSING {
            (self.done)(&self.matcher.pass.key_values(key, self.matcher.decoder), &matches)?;
        }
        self.matcher.end(key, out)
    }
}

impl<'a> Pass<'_, 'a> {
    /// Hands `done` each key of the table, with its matches in order of time.
    pub fn timelines(&self, lookup: &Lookup, done: impl Fn(&[Value], &[Match]) -> Result<()> + Sync) -> Result<()> {
        let ((reader, columns), encoder) = (self.table_reader(lookup)?, Encoder::default());
        let width = self.keys().end + 2 + columns.iter().flatten().count();
        let mut partitions = Partitions::new(partitions_for(self.table(lookup)?.rows()), width);
        self.add(&mut partitions, (&reader, &encoder), i64::MAX, |words| self.settle_table(lookup, words))
            .map_err(|error| lookup.blame(error))?;
        let (decoder, oldest) = (&encoder.finish(), &AtomicI64::new(-1));
        let matcher = || Matcher::new(self, lookup, decoder, &columns, oldest);
        let timeline = || Timeline { matcher: matcher(), matches: Vec::new(), done: &done };
        self.sort(partitions, decoder, (0, false), timeline).map(drop)
    }

    pub fn join(&self, lookup: &Lookup) -> Result<Passed<'a>> {
        let history = self.history().filter(|_| self.history_goes_on).map(|rows| self.look_up(lookup, rows));
        let history = history.transpose().map_err(|error| in_source("the history", error))?;
        Ok(Passed { history: history.map(|passed| passed.input), ..self.look_up(lookup, self.input)? })
    }

    fn table(&self, lookup: &Lookup) -> Result<&Rows<'a>> {
        let tables = &self.context.tables;
        tables.get(&lookup.table).ok_or_else(|| no_table(&lookup.table, tables.keys()))
    }

    /// Reads the table's time, keys and time of writing, leaves a column free, then reads its values. Gives the column
    /// of each outcome too.
    pub fn table_reader(&self, lookup: &Lookup) -> Result<(Reader<'_>, Vec<Option<usize>>)> {
        let (mut graph, mut columns) = (Graph::default(), Vec::new());
        let mut read = |(name, ty): &(String, Type)| graph.input(name, *ty);
        let mut nodes = vec![lookup.as_of.as_ref().map(|as_of| read(&as_of.time))];
        nodes.extend(lookup.keys.iter().map(|key| Some(read(key))));
        nodes.resize(self.keys().end, None);
        nodes.extend([lookup.as_of.as_ref().and_then(|as_of| as_of.known_at.as_ref()).map(&mut read), None]);
        for outcome in &self.outcomes {
            let joined = if let Rule::Joined(name) = &outcome.rule { Some((name.clone(), outcome.ty)) } else { None };
            columns.push(joined.is_some().then_some(nodes.len()));
            nodes.extend(joined.as_ref().map(|column| Some(read(column))));
        }
        let reader = Reader::new(self.planned.recipe, &graph, &**self.table(lookup)?, Vec::new(), &nodes);
        let times = lookup.as_of.iter().flat_map(|as_of| as_of.known_at.iter().chain([&as_of.time]));
        let times: Vec<_> = times.map(|(name, _)| name).collect();
        Ok((reader.map_err(|error| lookup.blame(error))?.needing_every_digit(&times), columns))
    }

    fn look_up(&self, lookup: &Lookup, rows: &Rows<'a>) -> Result<Passed<'a>> {
        let ((theirs, columns), rank) = (self.table_reader(lookup)?, self.keys().end);
        let mut nodes = self.leading();
        nodes.resize(rank + 2 + columns.iter().flatten().count(), None);
        let ours = self.reader(self.planned.graph, &**rows, &nodes)?;
        let count = partitions_for([self.table(lookup)?.rows(), rows.rows()].into_iter().sum());
        let (mut partitions, encoder) = (Partitions::new(count, nodes.len()), Encoder::default());
        // The table's rows go first, so that each comes before the input's rows of the same time.
        self.add(&mut partitions, (&theirs, &encoder), i64::MAX, |words| self.settle_table(lookup, words))
            .map_err(|error| lookup.blame(error))?;
        let seen = self.add(&mut partitions, (&ours, &encoder), i64::MAX, |words| self.settle(words, self.axis()))?;

        let (decoder, oldest) = (&encoder.finish(), &AtomicI64::new(-1));
        let matcher = || Matcher::new(self, lookup, decoder, &columns, oldest);
        let results = self.sort(partitions, decoder, (columns.len(), true), matcher)?;
        let made = self.made(results.restore(seen.routes, self.store, self.settings)?, decoder);
        let oldest = u64::try_from(oldest.load(Relaxed)).ok().filter(|_| lookup.as_of.is_some()).map(f64::from_bits);
        let oldest = oldest.map(|age| {
            let (step, words) = (self.keyed.step + 1, self.axis().describe(age));
            (age, format!("Step {step}: the oldest match in `{}` was {words} old.", lookup.table))
        });
        let notes = oldest.iter().map(|(_, note)| note.clone()).collect();
        Ok(Passed { input: Extended::rows(rows.clone(), made, notes), history: None, oldest })
    }

    /// Moves each of the table's rows to the time that it was written, if that is later than its own. Rows rank by
    /// their position or, in a table that has no order, by when they were written.
    fn settle_table(&self, lookup: &Lookup, words: &mut Words) -> (i64, i64) {
        let (at, range) = (self.keys().end, self.settle(words, lookup.axis(self.axis())));
        match (
            lookup.as_of.as_ref().and_then(|as_of| as_of.known_at.as_ref()),
            words.columns.get_disjoint_mut([TIME, at, at + 1]),
        ) {
            (Some((_, ty)), Ok([Some(times), Some(written), own_times])) => {
                *own_times = Some(times.clone());
                Axis(*ty).place(written);
                for (time, written) in times.iter_mut().zip(written) {
                    // A row with no time of writing is never known.
                    *written = if *written == MISSING { i64::MAX as Word } else { *written };
                    *time = (*time as i64).max(*written as i64) as Word;
                }
            }
            _ => words.columns[at] = Some(vec![0; words.len]),
        }
        if !self.context.unordered {
            words.columns[at] = Some((0..words.len).map(|row| (words.part << 32 | row) as Word).collect());
        }
        range
    }
}
