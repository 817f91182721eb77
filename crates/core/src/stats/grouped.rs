//! One statistic for each distinct key.

use serde::{Deserialize, Serialize};

use crate::column::Column;
use crate::keys::{Key, Keys, UNSURE, key_at};
use crate::levels::Levels;
use crate::types::{Type, Value};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Grouped<S> {
    keys: Keys,
    groups: Vec<S>,
}

/// The key of the one group that there is when nothing is grouped by.
const WHOLE: Key = Key::Long(&[]);

impl<S> Grouped<S> {
    pub fn whole(&mut self, new: impl FnOnce() -> S) -> &mut S {
        if self.groups.is_empty() {
            self.keys.number(WHOLE);
            self.groups.push(new());
        }
        &mut self.groups[0]
    }

    /// Calls `update` with each row and its group.
    #[inline(always)]
    pub fn update(&mut self, by: &[&Column], new: impl Fn() -> S, mut update: impl FnMut(&mut S, usize)) {
        // In passes of their own, the reads of keys and of groups overlap from row to row.
        let mut numbers = vec![0; by[0].len()];
        self.keys.guess(by, &mut numbers, |number| number);
        let mut bytes = Vec::new();
        for (row, number) in numbers.iter_mut().enumerate().filter(|(_, number)| **number == UNSURE) {
            *number = self.keys.number(key_at(by, row, &mut bytes));
        }
        self.groups.resize_with(self.keys.len(), new);
        numbers.into_iter().enumerate().for_each(|(row, number)| update(&mut self.groups[number as usize], row));
    }

    pub fn merge(&mut self, other: Self, merge: impl Fn(&mut S, S)) {
        let mut groups: Vec<_> = other.groups.into_iter().map(Some).collect();
        for (theirs, ours) in self.keys.absorb(&other.keys) {
            let theirs = groups[theirs as usize].take().expect("one group for each key");
            match self.groups.get_mut(ours as usize) {
                Some(ours) => merge(ours, theirs),
                None => self.groups.push(theirs),
            }
        }
    }

    /// In no fixed order.
    pub fn groups(&self) -> &[S] {
        &self.groups
    }

    pub fn groups_mut(&mut self) -> &mut [S] {
        &mut self.groups
    }

    pub fn map<T>(&self, f: impl FnMut(&S) -> T) -> Grouped<T> {
        Grouped { keys: self.keys.clone(), groups: self.groups.iter().map(f).collect() }
    }

    /// The keys, whose columns have these types, in rising order with missing last, and what `finish` makes of each group.
    pub fn sorted<T>(&self, types: &[Type], finish: impl Fn(&S) -> T) -> (Vec<Value>, Vec<T>) {
        let (width, mut values) = (types.len(), Vec::with_capacity(self.groups.len() * types.len()));
        let mut order = Vec::with_capacity(self.groups.len());
        for (key, number) in self.keys.iter() {
            let start = values.len();
            key.decode(types, &mut values);
            order.push((values[start].sort_prefix(), start, number));
        }
        order.sort_unstable_by(|a, b| a.0.cmp(&b.0).then_with(|| values[a.1..][..width].cmp(&values[b.1..][..width])));
        let mut keys = Vec::with_capacity(values.len());
        order.iter().for_each(|&(_, start, _)| keys.extend(values[start..][..width].iter_mut().map(std::mem::take)));
        (keys, order.iter().map(|&(.., number)| finish(&self.groups[number as usize])).collect())
    }

    pub fn levels<T>(&self, types: &[Type], finish: impl Fn(&S) -> T) -> (Levels, Vec<T>) {
        let (keys, groups) = self.sorted(types, finish);
        (Levels::combinations(types.len(), keys), groups)
    }
}
