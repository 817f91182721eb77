//! Adds a row for each period in which an entity has none, next to the row that follows or ends them.

use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::pass::{Gathered, Pass, Passed, Seen};
use super::reader::Words;
use super::sort::{Columns, Logic, TIME};
use super::sources::{Extended, Made, PART_ROWS, Reshaped, Rows};
use super::tape::{Piece, Tape};
use super::word::{Decoder, Encoder, MISSING, Word};
use crate::error::{Error, Result};
use crate::plan::{Effect, Rule};
use crate::run::Summary;
use crate::time::Zone;
use crate::types::Type;

/// However short each gap is, no table that a model learns from needs more.
const MOST_ADDED: u64 = 2_000_000_000;

/// For each row: the time of the one before, how many periods lie between them, and how many follow it.
const GAPS: [&str; 3] = ["__samefit_previous", "__samefit_before", "__samefit_after"];

#[derive(Clone, Debug)]
pub struct Periods {
    pub every: i64,
    /// The zone whose days they are, which may have 23 or 25 hours.
    pub zone: Option<Zone>,
    pub until_as_of: bool,
    /// The most that one gap may add.
    pub limit: u64,
}

impl Periods {
    fn clock(&self, time: i64) -> i64 {
        self.zone.as_ref().and_then(|zone| zone.clock(time)).unwrap_or(time)
    }

    /// How many periods after that of `from` the one of `to` is.
    fn between(&self, from: i64, to: i64) -> u64 {
        let period = |time| self.clock(time).div_euclid(self.every);
        period(to).saturating_sub(period(from)).max(0) as u64
    }

    fn after(&self, time: i64, periods: u64) -> i64 {
        let clock = self.clock(time).saturating_add(self.every.saturating_mul(periods as i64));
        self.zone.as_ref().and_then(|zone| zone.instant(clock)).unwrap_or(clock)
    }
}

struct Gaps<'p, 'a> {
    pass: &'p Pass<'p, 'a>,
    periods: &'p Periods,
    decoder: &'p Decoder,
    as_of: Option<i64>,
    previous: Option<i64>,
    added: &'p AtomicU64,
}

impl Gaps<'_, '_> {
    fn allow(&self, key: impl Iterator<Item = Word>, times: [i64; 2], rows: u64) -> Result<Word> {
        let message = if rows > self.periods.limit {
            let entity = self.pass.entity(&key.collect::<Vec<_>>(), self.decoder);
            let [from, to] = times.map(|time| self.pass.axis().value(time));
            format!(
                "For {entity}, the gap from {from} to {to} would add {rows} rows. If one of those times is a mistake, \
                 `filter` it out. If not, raise the step's `limit`, which is {}.",
                self.periods.limit
            )
        } else if rows > 0 && self.added.fetch_add(rows, Relaxed) > MOST_ADDED {
            format!("This would add over {MOST_ADDED} rows. Choose a longer `every`.")
        } else {
            return Ok(rows);
        };
        Err(Error::data(message).in_column(&self.pass.keyed.grouping.order[0].0))
    }
}

impl Logic for Gaps<'_, '_> {
    fn feed(&mut self, columns: &Columns, rows: Range<usize>, out: &mut [Vec<Word>]) -> Result<()> {
        for row in rows {
            let time = columns[TIME][row] as i64;
            let previous = self.previous.replace(time);
            out[2].extend(previous.map(|_| 0));
            let (previous, key) = (previous.unwrap_or(time), columns[self.pass.keys()].iter().map(|key| key[row]));
            out[0].push(previous as Word);
            out[1].push(self.allow(key, [previous, time], self.periods.between(previous, time).saturating_sub(1))?);
        }
        Ok(())
    }

    fn end(&mut self, key: &[Word], out: &mut [Vec<Word>]) -> Result<()> {
        let (Some(last), Some(as_of)) = (self.previous.take(), self.as_of.filter(|_| key[0] != MISSING)) else {
            out[2].push(0);
            return Ok(());
        };
        let periods = self.periods.between(last, as_of);
        let periods = periods.saturating_sub((self.periods.after(last, periods) > as_of).into());
        out[2].push(self.allow(key.iter().copied(), [last, as_of], periods)?);
        Ok(())
    }
}

/// Rows on their way to the store.
#[derive(Clone)]
struct Output {
    columns: Vec<Vec<Word>>,
    pieces: Vec<Vec<Piece>>,
}

impl<'a> Pass<'_, 'a> {
    pub fn complete(&self, periods: &Periods) -> Result<Passed<'a>> {
        let as_of = periods.until_as_of.then(|| self.as_of()).transpose()?;
        let Gathered { partitions, history, input, decoder } = self.gather(&[], i64::MAX)?;
        let (decoder, added) = (&decoder, &AtomicU64::new(0));
        let logic = || Gaps { pass: self, periods, decoder, as_of, previous: None, added };
        let gaps = self.sort(partitions, decoder, (GAPS.len(), true), logic)?;
        let notes = self.overlap(history.as_ref(), &input);
        // An earlier call with its own `as_of` has given the periods up to the history's end.
        let given = history.as_ref().filter(|_| periods.until_as_of).map_or(i64::MIN, |history| history.times.1);
        let (encoder, mut tapes) = (Encoder::default(), [(); 2].map(|()| vec![Tape::default(); self.outcomes.len()]));
        let mut expand = |rows: &Rows<'a>, seen: Seen, is_new: bool| {
            let counts = GAPS.iter().zip(gaps.restore(seen.routes, self.store, self.settings)?);
            let columns = counts.map(|(name, tape)| (name.to_string(), Type::Integer, tape)).collect();
            let rows = Extended::rows(rows.clone(), Made { columns, decoder: decoder.clone() }, Vec::new());
            self.expand(periods, (&rows, &encoder), (is_new, given), &mut tapes)
        };
        self.history().zip(history).map(|(rows, seen)| expand(rows, seen, false)).transpose()?;
        let summary = expand(self.input, input, true)?;
        let ([old, new], decoder) = (tapes, encoder.finish());
        let added = new[0].len() as u64 - summary.rows_out;
        let mut summary = self.account(summary);
        summary.count(self.keyed.step, Effect::Added, added);
        summary.notes.extend(notes);
        let history = self.history().map(|_| Reshaped::rows(self.made(old, &decoder), Summary::default()));
        Ok(Passed { input: Reshaped::rows(self.made(new, &decoder), summary), history, oldest: None })
    }

    /// Appends the rows, and those that their gaps add, to the history's `tapes` or the input's.
    fn expand(
        &self,
        periods: &Periods,
        (rows, encoder): (&Rows, &Encoder),
        (is_new, given): (bool, i64),
        tapes: &mut [Vec<Tape>; 2],
    ) -> Result<Summary> {
        let (mut graph, axis, width) = (self.planned.graph.clone(), self.axis(), self.outcomes.len());
        let mut nodes: Vec<_> = self.outcomes.iter().map(|outcome| outcome.from).collect();
        nodes.extend(GAPS.map(|name| Some(graph.input(name, Type::Integer))));
        nodes.push(self.leading()[TIME]);
        let flush = |output: &mut Output| -> Result<()> {
            let pieces = output.columns.iter_mut().map(|column| self.store.keep(column.split_off(0)));
            output.pieces.push(pieces.collect::<Result<_>>()?);
            Ok(())
        };
        let work = |words: Words| {
            let mut columns: Vec<_> = words.columns.into_iter().flatten().collect();
            axis.place(&mut columns[width + GAPS.len()]);
            let [previous, before, after, time] = &columns[width..] else { unreachable!("as asked") };
            let mut outputs = [(); 2].map(|()| Output { columns: vec![Vec::new(); width], pieces: Vec::new() });
            let mut push = |row: usize, added: Option<i64>| {
                let is_new = added.filter(|_| periods.until_as_of).map_or(is_new, |time| time > given);
                let output = &mut outputs[usize::from(is_new)];
                for ((out, column), outcome) in output.columns.iter_mut().zip(&columns).zip(&self.outcomes) {
                    out.push(match (added, &outcome.rule) {
                        (None, _) | (_, Rule::Key(_)) => column[row],
                        (Some(time), Rule::Time) => axis.word(time),
                        _ => MISSING,
                    });
                }
                if output.columns[0].len() == PART_ROWS { flush(output) } else { Ok(()) }
            };
            for row in 0..words.len {
                (1..=before[row]).try_for_each(|n| push(row, Some(periods.after(previous[row] as i64, n))))?;
                push(row, None)?;
                (1..=after[row]).try_for_each(|n| push(row, Some(periods.after(time[row] as i64, n))))?;
            }
            outputs.iter_mut().try_for_each(flush)?;
            Ok(outputs)
        };
        self.reader(&graph, &**rows, &nodes)?.read(encoder, self.settings, work, |outputs| {
            for (tapes, output) in tapes.iter_mut().zip(outputs) {
                for pieces in output.pieces {
                    tapes.iter_mut().zip(pieces).for_each(|(tape, piece)| tape.push(piece));
                }
            }
            Ok(())
        })
    }
}
