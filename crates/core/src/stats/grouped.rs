//! One statistic for each distinct key.

use serde::{Deserialize, Serialize};

use crate::column::Column;
use crate::keys::{Key, Keys};

use crate::types::{Type, Value};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Grouped<S> {
    keys: Keys,
    groups: Vec<S>,
}

/// The key of the one group that there is when nothing is grouped by.
const WHOLE: Key = Key::Long(&[]);

impl<S> Default for Grouped<S> {
    fn default() -> Self {
        Self { keys: Keys::default(), groups: Vec::new() }
    }
}

impl<S> Grouped<S> {
    pub fn whole(&mut self, new: impl FnOnce() -> S) -> &mut S {
        if self.groups.is_empty() {
            self.keys.number(WHOLE);
            self.groups.push(new());
        }
        &mut self.groups[0]
    }

    /// Each row's group. Those that are new start as `new` gives.
    pub fn numbers(&mut self, by: &[&Column], new: impl Fn() -> S) -> Vec<u32> {
        let mut numbers = Vec::new();
        self.keys.number_each(by, &mut numbers);
        self.groups.resize_with(self.keys.len(), new);
        numbers
    }

    /// Calls `update` with each row and its group.
    #[inline(always)]
    pub fn update(&mut self, by: &[&Column], new: impl Fn() -> S, mut update: impl FnMut(&mut S, usize)) {
        // In passes of their own, the reads of keys and of groups overlap from row to row.
        let numbers = self.numbers(by, new);
        numbers.into_iter().enumerate().for_each(|(row, number)| update(&mut self.groups[number as usize], row));
    }

    /// Returns the number that each of `other`'s groups has here.
    pub fn merge(&mut self, other: Self, merge: impl Fn(&mut S, S)) -> Vec<u32> {
        let mut groups: Vec<_> = other.groups.into_iter().map(Some).collect();
        let mut numbers = vec![0; groups.len()];
        for (theirs, ours) in self.keys.absorb(&other.keys) {
            numbers[theirs as usize] = ours;
            let theirs = groups[theirs as usize].take().expect("one group for each key");
            match self.groups.get_mut(ours as usize) {
                Some(ours) => merge(ours, theirs),
                None => self.groups.push(theirs),
            }
        }
        numbers
    }

    /// How many groups it has, and how many bytes their long keys take.
    pub fn size(&self) -> (usize, usize) {
        (self.groups.len(), self.keys.long_bytes())
    }

    /// By their numbers, which follow no fixed order.
    pub fn groups(&self) -> &[S] {
        &self.groups
    }

    pub fn groups_mut(&mut self) -> &mut [S] {
        &mut self.groups
    }

    /// The same keys, with other groups.
    pub fn with<T>(self, groups: Vec<T>) -> Grouped<T> {
        Grouped { keys: self.keys, groups }
    }

    /// The keys, whose columns have these types, in rising order with missing last, and the item of `by_number` for each.
    pub fn sorted<T: Copy>(&self, types: &[Type], by_number: &[T]) -> (Vec<Value>, Vec<T>) {
        let (width, mut values) = (types.len(), Vec::with_capacity(self.groups.len() * types.len()));
        let mut items = Vec::with_capacity(self.groups.len());
        for (key, number) in self.keys.iter() {
            key.decode(types, &mut values);
            items.push(by_number[number as usize]);
        }
        let (order, mut keys) = (rising(&values, width), Vec::with_capacity(values.len()));
        order.iter().for_each(|&at| keys.extend(values[at * width..][..width].iter_mut().map(std::mem::take)));
        (keys, order.iter().map(|&at| items[at]).collect())
    }
}

/// The positions of keys, each `width` values long, in the keys' order.
fn rising(values: &[Value], width: usize) -> Vec<usize> {
    // Single numbers sort quickly: as much of the key as fits, less what all keys start with, above its position.
    let start = shared_start(values.iter().step_by(width));
    let present = || {
        values.iter().step_by(width).filter(|value| !matches!(value, Value::Null)).map(|value| value.sort_prefix(start))
    };
    let first = present().next().unwrap_or(0);
    let shared = present().fold(1, |differing, prefix| differing | prefix ^ first).leading_zeros();
    let packed = |(value, at): (&Value, u32)| value.sort_prefix(start) << shared >> 32 << 32 | u128::from(at);
    let last = |(value, at): (&Value, u32)| matches!(value, Value::Null).then_some(u128::MAX << 32 | u128::from(at));
    let mut order: Vec<_> = values.iter().step_by(width).zip(0..).map(|key| last(key).unwrap_or(packed(key))).collect();
    order.sort_unstable();
    for tied in order.chunk_by_mut(|a, b| a >> 32 == b >> 32).filter(|tied| tied.len() > 1) {
        tied.sort_unstable_by_key(|&packed| &values[packed as u32 as usize * width..][..width]);
    }
    order.into_iter().map(|packed| packed as u32 as usize).collect()
}

/// How many bytes all the texts start with, as ids and addresses often do.
fn shared_start<'a>(values: impl Iterator<Item = &'a Value>) -> usize {
    let texts = values.filter_map(|value| if let Value::Text(text) = value { Some(text.as_bytes()) } else { None });
    let shared = |start: &'a [u8], text: &[u8]| {
        if text.starts_with(start) {
            start
        } else {
            &start[..start.iter().zip(text).take_while(|(a, b)| a == b).count()]
        }
    };
    texts.reduce(shared).map_or(0, <[u8]>::len)
}
