//! Each function, as the state of one entity that takes one row at a time.

use std::collections::VecDeque;

use dyn_clone::DynClone;

use super::accumulate::Accumulator;
use super::axis::{Axis, Length};
use super::saved::{Loader, Saver};
use super::word::{MISSING, Word};
use crate::types::Type;

/// Times never go back, from one call to the next.
pub trait State: DynClone + Send + 'static {
    fn push(&mut self, time: i64, value: Word);
    /// The function of the rows pushed so far, as seen from `time`.
    fn read(&mut self, time: i64) -> Word;
    /// Starts on another entity.
    fn clear(&mut self);
    fn save(&self, out: &mut Saver);
    /// Makes a new state the one that was saved.
    fn load(&mut self, saved: &mut Loader) -> Option<()>;
}

dyn_clone::clone_trait_object!(State);

/// Which of the rows so far a function sees.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Frame {
    All,
    /// The latest so many.
    Rows(usize),
    /// Those less than this old.
    Span(Length),
}

/// A function of the values in a frame.
#[derive(Clone)]
pub struct Framed<A> {
    accumulator: A,
    frame: Frame,
    /// The rows that will have to leave.
    rows: VecDeque<(i64, Word)>,
    count: u64,
}

impl<A: Accumulator> Framed<A> {
    pub fn new(accumulator: A, frame: Frame) -> Self {
        Self { accumulator, frame, rows: VecDeque::new(), count: 0 }
    }

    #[inline(always)]
    fn remove_oldest(&mut self) {
        if let Some((_, value)) = self.rows.pop_front()
            && value != MISSING
        {
            self.accumulator.remove(value, self.count);
            self.count -= 1;
        }
    }

    #[inline(always)]
    fn expire(&mut self, time: i64) {
        if let Frame::Span(span) = self.frame {
            let edge = span.before(time);
            // A span too short to tell from nothing beside `time` still holds the rows at `time`.
            while self.rows.front().is_some_and(|&(oldest, _)| oldest <= edge && oldest < time) {
                self.remove_oldest();
            }
        }
    }
}

impl<A: Accumulator> State for Framed<A> {
    #[inline(always)]
    fn push(&mut self, time: i64, value: Word) {
        if value != MISSING {
            self.accumulator.add(value, self.count);
            self.count += 1;
        }
        match self.frame {
            Frame::All => {}
            Frame::Rows(rows) => {
                self.rows.push_back((time, value));
                if self.rows.len() > rows {
                    self.remove_oldest();
                }
            }
            Frame::Span(_) => {
                self.expire(time);
                if value != MISSING {
                    self.rows.push_back((time, value));
                }
            }
        }
    }

    #[inline(always)]
    fn read(&mut self, time: i64) -> Word {
        self.expire(time);
        if self.count == 0 { A::EMPTY } else { self.accumulator.read(self.count) }
    }

    fn clear(&mut self) {
        self.accumulator.clear();
        self.rows.clear();
        self.count = 0;
    }

    /// A result depends on its frame alone, so where the rows are kept, they are all that is needed.
    fn save(&self, out: &mut Saver) {
        if self.frame != Frame::All {
            return out.rows(&self.rows);
        }
        out.put(&self.count);
        if self.count > 0 {
            self.accumulator.save(out);
        }
    }

    fn load(&mut self, saved: &mut Loader) -> Option<()> {
        if self.frame != Frame::All {
            saved.rows()?.into_iter().for_each(|(time, value)| self.push(time, value));
            return Some(());
        }
        self.count = saved.take()?;
        if self.count > 0 { self.accumulator.load(saved) } else { Some(()) }
    }
}

/// Hides rows from a state until they are more than `delay` old.
#[derive(Clone)]
pub struct Delayed {
    state: Box<dyn State>,
    delay: Length,
    waiting: VecDeque<(i64, Word)>,
}

impl Delayed {
    pub fn new(state: impl State, delay: Length) -> Self {
        Self { state: Box::new(state), delay, waiting: VecDeque::new() }
    }

    fn release(&mut self, time: i64) {
        let edge = self.delay.before(time);
        while let Some(&(oldest, value)) = self.waiting.front().filter(|(oldest, _)| *oldest < edge) {
            self.state.push(oldest, value);
            self.waiting.pop_front();
        }
    }
}

impl State for Delayed {
    fn push(&mut self, time: i64, value: Word) {
        self.release(time);
        self.waiting.push_back((time, value));
    }

    fn read(&mut self, time: i64) -> Word {
        self.release(time);
        self.state.read(time)
    }

    fn clear(&mut self) {
        self.state.clear();
        self.waiting.clear();
    }

    fn save(&self, out: &mut Saver) {
        self.state.save(out);
        out.rows(&self.waiting);
    }

    fn load(&mut self, saved: &mut Loader) -> Option<()> {
        self.state.load(saved)?;
        saved.rows().map(|rows| self.waiting = rows)
    }
}

/// The value of the `n`th latest row.
#[derive(Clone)]
pub struct Nth {
    n: usize,
    latest: VecDeque<Word>,
}

impl Nth {
    pub fn new(n: usize) -> Self {
        Self { n, latest: VecDeque::new() }
    }
}

impl State for Nth {
    #[inline(always)]
    fn push(&mut self, _: i64, value: Word) {
        if self.latest.len() == self.n {
            self.latest.pop_front();
        }
        self.latest.push_back(value);
    }

    #[inline(always)]
    fn read(&mut self, _: i64) -> Word {
        if self.latest.len() == self.n { self.latest[0] } else { MISSING }
    }

    fn clear(&mut self) {
        self.latest.clear();
    }

    fn save(&self, out: &mut Saver) {
        out.values(self.latest.iter().copied());
    }

    fn load(&mut self, saved: &mut Loader) -> Option<()> {
        saved.values().map(|values| self.latest = values.into())
    }
}

/// What the latest row saw of `earlier`, or its own value less that.
#[derive(Clone)]
pub struct Lag<S> {
    earlier: S,
    /// The values' type, if they are subtracted.
    difference: Option<Type>,
    result: Word,
}

impl<S: State> Lag<S> {
    pub fn new(earlier: S, difference: Option<Type>) -> Self {
        Self { earlier, difference, result: MISSING }
    }
}

impl<S: State + Clone> State for Lag<S> {
    #[inline(always)]
    fn push(&mut self, time: i64, value: Word) {
        let before = self.earlier.read(time);
        self.earlier.push(time, value);
        self.result = match self.difference {
            None => before,
            Some(_) if before == MISSING || value == MISSING => MISSING,
            Some(ty) => {
                let mut points = [before, value];
                Axis(ty).place(&mut points);
                Axis(ty).between(points[0] as i64, points[1] as i64).to_bits()
            }
        };
    }

    #[inline(always)]
    fn read(&mut self, _: i64) -> Word {
        self.result
    }

    fn clear(&mut self) {
        self.earlier.clear();
        self.result = MISSING;
    }

    fn save(&self, out: &mut Saver) {
        self.earlier.save(out);
        out.value(self.result);
    }

    fn load(&mut self, saved: &mut Loader) -> Option<()> {
        self.earlier.load(saved)?;
        saved.value().map(|result| self.result = result)
    }
}

/// How long ago a row last had a value.
#[derive(Clone)]
pub struct Since {
    pub axis: Axis,
    pub latest: Option<i64>,
}

impl State for Since {
    fn push(&mut self, time: i64, value: Word) {
        self.latest = if value == MISSING { self.latest } else { Some(time) };
    }

    fn read(&mut self, time: i64) -> Word {
        self.latest.map_or(MISSING, |latest| self.axis.between(latest, time).to_bits())
    }

    fn clear(&mut self) {
        self.latest = None;
    }

    fn save(&self, out: &mut Saver) {
        out.put(&self.latest);
    }

    fn load(&mut self, saved: &mut Loader) -> Option<()> {
        saved.take().map(|latest| self.latest = latest)
    }
}

/// How far a fill carries a value.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Limit {
    Rows(usize),
    Span(Length),
}

impl Limit {
    /// Whether a value reaches from one time to another, so many rows later.
    pub fn allows(self, from: i64, to: i64, rows: usize) -> bool {
        match self {
            Self::Rows(most) => rows <= most,
            Self::Span(span) => from >= span.before(to),
        }
    }
}

/// The latest value, while it is within the limit.
#[derive(Clone)]
pub struct Forward {
    pub limit: Limit,
    /// Its time, and the rows since.
    pub latest: Option<(Word, i64, usize)>,
}

impl State for Forward {
    fn push(&mut self, time: i64, value: Word) {
        let aged = self.latest.map(|(value, time, rows)| (value, time, rows + 1));
        self.latest = if value == MISSING { aged } else { Some((value, time, 0)) };
    }

    fn read(&mut self, time: i64) -> Word {
        self.latest.filter(|&(_, from, rows)| self.limit.allows(from, time, rows)).map_or(MISSING, |latest| latest.0)
    }

    fn clear(&mut self) {
        self.latest = None;
    }

    fn save(&self, out: &mut Saver) {
        let (value, time, rows) = self.latest.unwrap_or((MISSING, 0, 0));
        out.value(value);
        out.put(&(time, rows));
    }

    fn load(&mut self, saved: &mut Loader) -> Option<()> {
        let (value, (time, rows)) = (saved.value()?, saved.take()?);
        self.latest = (value != MISSING).then_some((value, time, rows));
        Some(())
    }
}
