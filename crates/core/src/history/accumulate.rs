//! What each function keeps of the values in a frame. Values leave in the order that they entered.

use std::collections::{BTreeMap, VecDeque};

use hashbrown::HashMap;
use serde::{Deserialize, Serialize};

use super::saved::{Loader, Saver};
use super::sums::{Scatter, Sum};
use super::word::{MISSING, Word, level, rank, sortable};
use crate::types::Type;

/// No value is missing, and `count` is how many are in the frame when the call is made.
pub trait Accumulator: Clone + Send + 'static {
    /// The result for a frame with no values.
    const EMPTY: Word = MISSING;

    fn add(&mut self, _value: Word, _count: u64) {}
    fn remove(&mut self, _value: Word, _count: u64) {}
    fn read(&self, count: u64) -> Word;
    fn clear(&mut self) {}

    /// For a frame that has values, none of which will leave.
    fn save(&self, _out: &mut Saver) {}

    fn load(&mut self, _saved: &mut Loader) -> Option<()> {
        Some(())
    }
}

/// Loads values that were saved as a list.
fn add_saved(accumulator: &mut impl Accumulator, saved: &mut Loader) -> Option<()> {
    saved.values().map(|values| values.into_iter().zip(0..).for_each(|(value, count)| accumulator.add(value, count)))
}

#[derive(Clone)]
pub struct Count;

impl Accumulator for Count {
    const EMPTY: Word = 0;

    #[inline(always)]
    fn read(&self, count: u64) -> Word {
        count
    }
}

#[derive(Clone, Default)]
pub struct Total<const MEAN: bool>(Sum);

impl<const MEAN: bool> Accumulator for Total<MEAN> {
    #[inline(always)]
    fn add(&mut self, value: Word, _: u64) {
        self.0.add(f64::from_bits(value));
    }

    #[inline(always)]
    fn remove(&mut self, value: Word, count: u64) {
        if count == 1 { self.0.clear() } else { self.0.add(-f64::from_bits(value)) }
    }

    #[inline(always)]
    fn read(&self, count: u64) -> Word {
        self.0.over(if MEAN { count } else { 1 }).to_bits()
    }

    fn clear(&mut self) {
        self.0.clear();
    }

    fn save(&self, out: &mut Saver) {
        out.put(&self.0);
    }

    fn load(&mut self, saved: &mut Loader) -> Option<()> {
        saved.take().map(|sum| self.0 = sum)
    }
}

impl Accumulator for Scatter {
    fn add(&mut self, value: Word, count: u64) {
        self.add(f64::from_bits(value), 1, count);
    }

    fn remove(&mut self, value: Word, count: u64) {
        if count == 1 { self.clear() } else { self.add(f64::from_bits(value), -1, count) }
    }

    fn read(&self, count: u64) -> Word {
        if count < 2 { MISSING } else { self.deviation(count).to_bits() }
    }

    fn clear(&mut self) {
        self.clear();
    }

    fn save(&self, out: &mut Saver) {
        out.put(self);
    }

    fn load(&mut self, saved: &mut Loader) -> Option<()> {
        saved.take().map(|scatter| *self = scatter)
    }
}

#[derive(Clone, Default)]
pub struct Last(Word);

impl Accumulator for Last {
    #[inline(always)]
    fn add(&mut self, value: Word, _: u64) {
        self.0 = value;
    }

    #[inline(always)]
    fn read(&self, _: u64) -> Word {
        self.0
    }

    fn save(&self, out: &mut Saver) {
        out.value(self.0);
    }

    fn load(&mut self, saved: &mut Loader) -> Option<()> {
        saved.value().map(|value| self.0 = value)
    }
}

/// Whether a later value makes an earlier one irrelevant.
pub trait Beats: Fn(Word, Word) -> bool + Clone + Send + 'static {}

impl<F: Fn(Word, Word) -> bool + Clone + Send + 'static> Beats for F {}

pub fn lower(ty: Type) -> impl Beats {
    move |later, earlier| rank(later, ty) < rank(earlier, ty)
}

pub fn higher(ty: Type) -> impl Beats {
    move |later, earlier| rank(later, ty) > rank(earlier, ty)
}

/// The first, the least or the greatest: the oldest of the values that no later one beats.
#[derive(Clone)]
pub struct Best<B> {
    candidates: VecDeque<Word>,
    beats: B,
    /// If no value ever leaves, only the best can matter.
    values_leave: bool,
}

impl<B: Beats> Best<B> {
    pub fn new(beats: B, values_leave: bool) -> Self {
        Self { candidates: VecDeque::new(), beats, values_leave }
    }
}

impl<B: Beats> Accumulator for Best<B> {
    #[inline(always)]
    fn add(&mut self, value: Word, _: u64) {
        while self.candidates.back().is_some_and(|&earlier| (self.beats)(value, earlier)) {
            self.candidates.pop_back();
        }
        if self.values_leave || self.candidates.is_empty() {
            self.candidates.push_back(value);
        }
    }

    #[inline(always)]
    fn remove(&mut self, value: Word, _: u64) {
        if self.candidates.front() == Some(&value) {
            self.candidates.pop_front();
        }
    }

    #[inline(always)]
    fn read(&self, _: u64) -> Word {
        self.candidates[0]
    }

    fn clear(&mut self) {
        self.candidates.clear();
    }

    fn save(&self, out: &mut Saver) {
        out.values(self.candidates.iter().copied());
    }

    fn load(&mut self, saved: &mut Loader) -> Option<()> {
        add_saved(self, saved)
    }
}

#[derive(Clone)]
pub struct Distinct {
    counts: HashMap<Word, u64>,
    ty: Type,
}

impl Distinct {
    pub fn new(ty: Type) -> Self {
        Self { counts: HashMap::new(), ty }
    }
}

impl Accumulator for Distinct {
    const EMPTY: Word = 0;

    fn add(&mut self, value: Word, _: u64) {
        *self.counts.entry(level(value, self.ty)).or_default() += 1;
    }

    fn remove(&mut self, value: Word, _: u64) {
        self.counts.entry(level(value, self.ty)).and_replace_entry_with(|_, count| (count > 1).then(|| count - 1));
    }

    fn read(&self, _: u64) -> Word {
        self.counts.len() as Word
    }

    fn clear(&mut self) {
        // Clearing takes as long as the table is large, which one large entity mustn't cost all the later ones.
        self.counts.clear();
        self.counts.shrink_to(64);
    }

    fn save(&self, out: &mut Saver) {
        out.values(self.counts.keys().copied());
    }

    fn load(&mut self, saved: &mut Loader) -> Option<()> {
        add_saved(self, saved)
    }
}

/// Floats in order, each with its number of copies.
#[derive(Clone, Default, Serialize, Deserialize)]
struct Bag {
    copies: BTreeMap<i64, u64>,
    len: u64,
}

impl Bag {
    fn insert(&mut self, value: i64) {
        *self.copies.entry(value).or_default() += 1;
        self.len += 1;
    }

    fn remove(&mut self, value: i64) {
        match self.copies.get_mut(&value) {
            Some(copies @ 2..) => *copies -= 1,
            _ => _ = self.copies.remove(&value),
        }
        self.len -= 1;
    }

    fn least(&self) -> i64 {
        self.copies.first_key_value().map_or(i64::MAX, |(&value, _)| value)
    }

    fn greatest(&self) -> i64 {
        self.copies.last_key_value().map_or(i64::MIN, |(&value, _)| value)
    }
}

/// The lower half has as many values as the upper, or one more.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Median {
    lower: Bag,
    upper: Bag,
}

impl Median {
    fn change(&mut self, value: Word, change: fn(&mut Bag, i64)) {
        let (value, Self { lower, upper }) = (sortable(value as i64), self);
        change(if value <= lower.greatest() { lower } else { upper }, value);
        let (moved, from, to) = match lower.len.checked_sub(upper.len) {
            None => (upper.least(), upper, lower),
            Some(2..) => (lower.greatest(), lower, upper),
            Some(_) => return,
        };
        from.remove(moved);
        to.insert(moved);
    }
}

impl Accumulator for Median {
    fn add(&mut self, value: Word, _: u64) {
        self.change(value, Bag::insert);
    }

    fn remove(&mut self, value: Word, _: u64) {
        self.change(value, Bag::remove);
    }

    fn read(&self, count: u64) -> Word {
        let [low, high] = [self.lower.greatest(), self.upper.least()].map(|x| f64::from_bits(sortable(x) as u64));
        if count % 2 == 1 { low } else { low.midpoint(high) }.to_bits()
    }

    fn clear(&mut self) {
        *self = Self::default();
    }

    fn save(&self, out: &mut Saver) {
        out.put(self);
    }

    fn load(&mut self, saved: &mut Loader) -> Option<()> {
        saved.take().map(|median| *self = median)
    }
}
