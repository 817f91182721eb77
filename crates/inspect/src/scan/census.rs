//! Counts each of a column's levels or, past a limit, those with the smallest hashes.

use samefit_core::toolkit::{Column, Keys, key_at, simd};
use samefit_core::{Type, Value};
use serde::{Deserialize, Serialize};

use crate::cells::NO_HASH;

/// An estimate from so many levels has a standard error of 1.6%.
const MOST_SAMPLED: usize = 4096;

#[derive(Clone, Serialize, Deserialize)]
pub struct Census {
    most: usize,
    keys: Keys,
    /// By each key's number.
    counts: Vec<u64>,
    hashes: Vec<u64>,
    /// Once there have been too many levels, it holds those whose hashes are up to this.
    limit: Option<u64>,
}

impl Census {
    pub fn new(most: usize) -> Self {
        Self { most, keys: Keys::default(), counts: Vec::new(), hashes: Vec::new(), limit: None }
    }

    pub fn update(&mut self, values: &Column, hashes: &[u64]) {
        if let Some(limit) = self.limit {
            let (mut chosen, mut bytes) = (Vec::new(), Vec::new());
            simd::bits(hashes, &mut chosen, move |hash| hash <= limit);
            simd::for_each_bit(chosen, |row| {
                let number = self.keys.number(key_at(&[values], row, &mut bytes));
                self.add(number, hashes[row], 1);
            });
        } else {
            let mut numbers = Vec::new();
            self.keys.number_each(&[values], &mut numbers);
            numbers.into_iter().zip(hashes).for_each(|(number, &hash)| self.add(number, hash, 1));
        }
        self.shrink();
    }

    #[inline(always)]
    fn add(&mut self, number: u32, hash: u64, copies: u64) {
        if let Some(count) = self.counts.get_mut(number as usize) {
            *count += copies;
        } else {
            self.counts.push(copies);
            self.hashes.push(hash);
        }
    }

    pub fn merge(&mut self, other: Self) {
        for (theirs, ours) in self.keys.absorb(&other.keys) {
            self.add(ours, other.hashes[theirs as usize], other.counts[theirs as usize]);
        }
        if let Some(limit) = self.limit.into_iter().chain(other.limit).min() {
            self.keep_up_to(limit);
        }
        self.shrink();
    }

    fn sampled(&self) -> usize {
        (self.most / 8).clamp(128, MOST_SAMPLED)
    }

    fn shrink(&mut self) {
        if self.counts.len() > self.limit.map_or(self.most, |_| 2 * self.sampled()) {
            self.keep_smallest();
        }
    }

    fn keep_smallest(&mut self) {
        let limit = *self.hashes.clone().select_nth_unstable(self.sampled() - 1).1;
        self.keep_up_to(limit);
    }

    fn keep_up_to(&mut self, limit: u64) {
        let old = std::mem::replace(self, Self { limit: Some(limit), ..Self::new(self.most) });
        for (key, number) in old.keys.iter().filter(|&(_, number)| old.hashes[number as usize] <= limit) {
            let new = self.keys.number(key);
            self.add(new, old.hashes[number as usize], old.counts[number as usize]);
        }
    }

    /// Closes the scan. If the levels are only a sample, gives how many each stands for.
    pub fn finish(&mut self) -> Option<f64> {
        self.limit?;
        self.keep_smallest();
        let sampled = self.sampled() as f64;
        Some((sampled - 1.0) / sampled * u64::MAX as f64 / self.limit? as f64)
    }

    /// Each level's count, largest first.
    pub fn counts(&self) -> Vec<u64> {
        let present = self.counts.iter().zip(&self.hashes).filter(|(_, hash)| **hash != NO_HASH);
        let mut counts: Vec<u64> = present.map(|(&count, _)| count).collect();
        counts.sort_unstable_by(|a, b| b.cmp(a));
        counts
    }

    /// The levels that have at least `least` rows, in no order.
    pub fn levels(&self, ty: Type, least: u64) -> Vec<(Value, u64)> {
        let (mut values, mut counts) = (Vec::new(), Vec::new());
        for (key, number) in self.keys.iter() {
            if self.counts[number as usize] >= least && self.hashes[number as usize] != NO_HASH {
                key.decode(&[ty], &mut values);
                counts.push(self.counts[number as usize]);
            }
        }
        values.into_iter().zip(counts).collect()
    }
}
