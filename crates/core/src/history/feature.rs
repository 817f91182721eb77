//! A feature of an entity's rows, and the series of results that it gives for them.

use super::accumulate::{Accumulator, Best, Count, Distinct, Last, Median, Total, higher, lower};
use super::axis::{Axis, Length};
use super::state::{Delayed, Forward, Frame, Framed, Lag, Limit, Nth, Since, State};
use super::sums::Scatter;
use super::word::{MISSING, Word};
use crate::types::Type;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Function {
    Mean,
    Sum,
    Count,
    Min,
    Max,
    Std,
    Median,
    Distinct,
    First,
    Last,
    Lag(usize),
    Diff(usize),
    Since,
    Forward(Limit),
    Backward(Limit),
    Linear(Limit),
}

/// Where a function is read from.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum View {
    /// Each row, which it includes.
    Row,
    /// Just before each row.
    BeforeRow,
    /// After the entity's last row, for each of its rows.
    Whole,
    /// The call's time, once for each entity.
    Entity,
}

impl View {
    /// Gives a state a row, and reads the row's result if it has one of its own.
    #[inline(always)]
    pub fn take(self, state: &mut (impl State + ?Sized), time: i64, value: Word) -> Word {
        let before = if self == Self::BeforeRow { state.read(time) } else { MISSING };
        state.push(time, value);
        if self == Self::Row { state.read(time) } else { before }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Feature {
    pub function: Function,
    pub frame: Frame,
    pub delay: Option<Length>,
    pub view: View,
}

/// Takes an entity's rows in order, and appends their results in that order, once each is known.
pub trait Series {
    fn feed(&mut self, times: &[Word], values: &[Word], out: &mut Vec<Word>);
    /// The entity has no more rows.
    fn end(&mut self, out: &mut Vec<Word>);

    /// The state that it feeds, unless a row's result has to wait for later rows.
    fn into_state(self: Box<Self>) -> Option<Box<dyn State>> {
        None
    }
}

impl Feature {
    pub fn reads_later_rows(&self) -> bool {
        self.view == View::Whole || matches!(self.function, Function::Backward(_) | Function::Linear(_))
    }

    /// For values of type `ty`. `as_of` is the time that [`View::Entity`] reads from.
    pub fn series(&self, ty: Type, axis: Axis, as_of: i64) -> Box<dyn Series> {
        let values_leave = self.frame != Frame::All;
        let gaps = |limit, line| Box::new(Gaps { limit, line, before: None, waiting: Vec::new() });
        match self.function {
            Function::Mean => self.framed(Total::<true>::default(), as_of),
            Function::Sum => self.framed(Total::<false>::default(), as_of),
            Function::Count => self.framed(Count, as_of),
            Function::Min => self.framed(Best::new(lower(ty), values_leave), as_of),
            Function::Max => self.framed(Best::new(higher(ty), values_leave), as_of),
            Function::Std => self.framed(Scatter::default(), as_of),
            Function::Median => self.framed(Median::default(), as_of),
            Function::Distinct => self.framed(Distinct::new(ty), as_of),
            Function::First => self.framed(Best::new(|_, _| false, values_leave), as_of),
            Function::Last => self.framed(Last::default(), as_of),
            Function::Lag(n) => self.lagged(n, None, as_of),
            Function::Diff(n) => self.lagged(n, Some(ty), as_of),
            Function::Since => self.delayed(Since { axis, latest: None }, as_of),
            Function::Forward(limit) => self.viewed(Forward { limit, latest: None }, as_of),
            Function::Backward(limit) => gaps(limit, None),
            Function::Linear(limit) => gaps(limit, Some(axis)),
        }
    }

    fn framed(&self, accumulator: impl Accumulator, as_of: i64) -> Box<dyn Series> {
        self.delayed(Framed::new(accumulator, self.frame), as_of)
    }

    fn lagged(&self, n: usize, difference: Option<Type>, as_of: i64) -> Box<dyn Series> {
        match self.delay.filter(|_| self.view == View::Row) {
            Some(delay) => self.viewed(Lag::new(Delayed::new(Nth::new(n), delay), difference), as_of),
            None => self.delayed(Lag::new(Nth::new(n), difference), as_of),
        }
    }

    fn delayed(&self, state: impl State, as_of: i64) -> Box<dyn Series> {
        match self.delay {
            Some(delay) => self.viewed(Delayed::new(state, delay), as_of),
            None => self.viewed(state, as_of),
        }
    }

    fn viewed(&self, state: impl State, as_of: i64) -> Box<dyn Series> {
        Box::new(Viewed { state, view: self.view, as_of, rows: 0 })
    }
}

struct Viewed<S> {
    state: S,
    view: View,
    as_of: i64,
    rows: usize,
}

impl<S: State> Series for Viewed<S> {
    fn feed(&mut self, times: &[Word], values: &[Word], out: &mut Vec<Word>) {
        let (state, rows) = (&mut self.state, times.iter().zip(values).map(|(&time, &value)| (time as i64, value)));
        self.rows += times.len();
        match self.view {
            View::Row => out.extend(rows.map(|(time, value)| View::Row.take(state, time, value))),
            View::BeforeRow => out.extend(rows.map(|(time, value)| View::BeforeRow.take(state, time, value))),
            View::Whole | View::Entity => rows.for_each(|(time, value)| state.push(time, value)),
        }
    }

    fn end(&mut self, out: &mut Vec<Word>) {
        match self.view {
            View::Row | View::BeforeRow => {}
            View::Whole => out.resize(out.len() + self.rows, self.state.read(self.as_of)),
            View::Entity => out.push(self.state.read(self.as_of)),
        }
        self.state.clear();
        self.rows = 0;
    }

    fn into_state(self: Box<Self>) -> Option<Box<dyn State>> {
        (self.view != View::Whole).then(|| Box::new(self.state) as _)
    }
}

/// Fills a gap once the value that ends it has come: with that value, or along the line to it.
struct Gaps {
    limit: Limit,
    line: Option<Axis>,
    before: Option<(i64, Word)>,
    waiting: Vec<i64>,
}

impl Gaps {
    fn fill(&self, at: usize, (end, after): (i64, Word)) -> Word {
        let time = self.waiting[at];
        match (self.line, self.before) {
            (None, _) if self.limit.allows(time, end, self.waiting.len() - at) => after,
            (Some(axis), Some((start, before))) if self.limit.allows(start, time, at + 1) => {
                let (before, after) = (f64::from_bits(before), f64::from_bits(after));
                let share = if time == start { 0.0 } else { axis.between(start, time) / axis.between(start, end) };
                let x = before + (after - before) * share;
                if x.is_finite() && share < 1.0 { x } else { before * (1.0 - share) + after * share }.to_bits()
            }
            _ => MISSING,
        }
    }
}

impl Series for Gaps {
    fn feed(&mut self, times: &[Word], values: &[Word], out: &mut Vec<Word>) {
        for (&time, &value) in times.iter().zip(values) {
            if value == MISSING {
                self.waiting.push(time as i64);
                continue;
            }
            out.extend((0..self.waiting.len()).map(|at| self.fill(at, (time as i64, value))));
            out.push(value);
            self.waiting.clear();
            self.before = Some((time as i64, value));
        }
    }

    fn end(&mut self, out: &mut Vec<Word>) {
        out.extend(self.waiting.drain(..).map(|_| MISSING));
        self.before = None;
    }
}
