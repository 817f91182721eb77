//! A bounded sample of rows that doesn't depend on their order or split.
//!
//! It holds the distinct rows with the smallest content hashes, each with its count. Alone, that would take or leave a
//! row that makes up half of the table by chance. So the first scan also narrows down which rows can be common (Misra
//! and Gries's summary). If any can, a second scan counts those exactly, and the common ones all join the sample.

use foldhash::fast::RandomState;
use hashbrown::HashMap;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use crate::column::{Column, Truth};
use crate::keys::{Key, for_each_key};
use crate::ops::Op;
use crate::types::{Type, Value};

/// A row is common if it makes up more than one part in this many.
const COMMON: usize = 1 << 13;

type ByHash<T> = HashMap<u64, T, RandomState>;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
struct Row {
    key: Box<[u8]>,
    count: u64,
}

/// Of the rows that have a value in their first column.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Sample {
    size: usize,
    rows: u64,
    smallest: ByHash<Row>,
    /// `smallest` has every row whose hash is up to this.
    limit: u64,
    /// Counts that are each too low by at most `slack`.
    tally: ByHash<u64>,
    slack: u64,
    /// From the second scan on, the rows that may be common.
    suspects: Option<ByHash<Row>>,
}

/// One distinct row of a sample.
pub struct Drawn {
    pub values: Vec<Value>,
    /// How many copies of it the table has.
    pub count: u64,
    /// How many of the table's rows it stands for. Equal to `count` if the sample holds every row.
    pub weight: f64,
}

impl Sample {
    pub fn new(size: usize) -> Self {
        assert!(size > COMMON, "some of the sample must stand for the rows that aren't common");
        let (smallest, tally) = Default::default();
        Self { size, rows: 0, smallest, limit: u64::MAX, tally, slack: 0, suspects: None }
    }

    pub fn update(&mut self, columns: &[&Column]) {
        let mut gaps = Column::Booleans(Vec::new());
        Op::Missing.apply(&columns[..1], &mut gaps);
        let gaps = gaps.booleans();
        for_each_key(columns, |row, key| {
            if gaps[row] == Truth::False {
                key.with_bytes(|key| self.add(xxh3_64(key), key));
            }
        });
        self.shrink();
    }

    #[inline(always)]
    fn add(&mut self, hash: u64, key: &[u8]) {
        let row = if let Some(suspects) = &mut self.suspects {
            suspects.get_mut(&hash)
        } else {
            self.rows += 1;
            *self.tally.entry(hash).or_default() += 1;
            (hash <= self.limit).then(|| self.smallest.entry(hash).or_default())
        };
        if let Some(row) = row {
            if row.count == 0 {
                row.key = key.into();
            }
            row.count += 1;
        }
    }

    pub fn merge(&mut self, other: Self) {
        let absorb = |ours: &mut ByHash<Row>, theirs: ByHash<Row>| {
            for (hash, Row { key, count }) in theirs.into_iter().filter(|(_, row)| row.count > 0) {
                let row = ours.entry(hash).or_default();
                *row = Row { key, count: row.count + count };
            }
        };
        if let (Some(ours), Some(theirs)) = (&mut self.suspects, other.suspects) {
            return absorb(ours, theirs);
        }
        self.rows += other.rows;
        self.slack += other.slack;
        other.tally.into_iter().for_each(|(hash, count)| *self.tally.entry(hash).or_default() += count);
        absorb(&mut self.smallest, other.smallest);
        self.lower_limit(other.limit);
        self.shrink();
    }

    /// Each table may grow to a few times what it must hold, so that it is cut back only now and then.
    fn shrink(&mut self) {
        if self.smallest.len() > self.size * 3 / 2 {
            self.keep_smallest();
        }
        if self.tally.len() > 3 * COMMON {
            let mut counts: Vec<u64> = self.tally.values().copied().collect();
            let cut = *counts.select_nth_unstable_by(COMMON, |a, b| b.cmp(a)).1;
            let survivors: Vec<_> = self.tally.drain().filter(|&(_, count)| count > cut).collect();
            self.tally.extend(survivors.into_iter().map(|(hash, count)| (hash, count - cut)));
            self.slack += cut;
        }
    }

    fn keep_smallest(&mut self) {
        if self.smallest.len() > self.size {
            let mut hashes: Vec<u64> = self.smallest.keys().copied().collect();
            self.lower_limit(*hashes.select_nth_unstable(self.size - 1).1);
        }
    }

    fn lower_limit(&mut self, limit: u64) {
        self.limit = self.limit.min(limit);
        self.smallest.retain(|&hash, _| hash <= self.limit);
    }

    fn is_common(&self, count: u64) -> bool {
        count > self.rows / COMMON as u64
    }

    /// Closes a scan. Returns whether the sample is complete.
    pub fn finish(&mut self) -> bool {
        if self.suspects.is_some() {
            return true;
        }
        self.keep_smallest();
        let tally = std::mem::take(&mut self.tally).into_iter();
        let suspects = tally.filter(|&(hash, count)| hash > self.limit && self.is_common(count + self.slack));
        let suspects = suspects.map(|(hash, _)| (hash, Row::default())).collect();
        self.suspects.insert(suspects).is_empty()
    }

    /// The rows, whose columns have these types, in an order that depends on their content alone.
    pub fn drawn(&self, types: &[Type]) -> Vec<Drawn> {
        let common = self.suspects.iter().flatten().filter(|(_, row)| self.is_common(row.count));
        let mut rows: Vec<_> = self.smallest.iter().chain(common).collect();
        rows.sort_unstable_by_key(|&(&hash, _)| hash);
        let total = |common: bool| -> u64 {
            rows.iter().map(|(_, row)| row.count).filter(|&count| self.is_common(count) == common).sum()
        };
        let scale = (self.rows - total(true)) as f64 / total(false) as f64;
        let draw = |&(_, &Row { ref key, count }): &(&u64, &Row)| {
            let mut values = Vec::with_capacity(types.len());
            Key::decode_bytes(key, types, &mut values);
            Drawn { values, count, weight: count as f64 * if self.is_common(count) { 1.0 } else { scale } }
        };
        rows.iter().map(draw).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sample(values: &[f64], parts: usize) -> Vec<(f64, f64)> {
        let mut all = Sample::new(2 * COMMON);
        loop {
            let scan = |part: &[f64]| {
                let mut own = all.clone();
                part.chunks(1000).for_each(|block| own.update(&[&Column::Floats(block.into())]));
                own
            };
            let mut scanned: Vec<_> = values.chunks(values.len().div_ceil(parts)).map(scan).collect();
            all = scanned.pop().unwrap();
            scanned.into_iter().for_each(|own| all.merge(own));
            if all.finish() {
                let drawn = all.drawn(&[Type::Float]).into_iter();
                return drawn.map(|row| (row.values[0].as_float().unwrap(), row.weight)).collect();
            }
        }
    }

    #[test]
    fn a_small_table_is_kept_whole() {
        let mut found = sample(&[2.0, f64::NAN, 0.0, -0.0, 2.0, 2.0, 5.0], 3);
        found.sort_by(|a, b| a.0.total_cmp(&b.0));
        assert_eq!(found, [(0.0, 2.0), (2.0, 3.0), (5.0, 1.0)]);
    }

    #[test]
    fn tied_values_keep_their_share_in_any_order_and_split() {
        // Half of the rows take 100 negative values, and the rest are all different.
        let value = |row: u32| if row.is_multiple_of(2) { -f64::from(1 + row % 200) } else { f64::from(row) };
        let mut values: Vec<f64> = (0..120_000).map(value).collect();
        let found = sample(&values, 1);
        assert!(found.len() <= 2 * COMMON + 100);
        let tied: Vec<_> = found.iter().filter(|(x, _)| *x < 0.0).map(|&(_, weight)| weight).collect();
        assert_eq!(tied, [600.0; 100]);
        let upper: f64 = found.iter().filter(|(x, _)| *x > 60_000.0).map(|(_, weight)| weight).sum();
        assert!((upper - 30_000.0).abs() < 600.0, "{upper}");

        assert_eq!(sample(&values, 7), found);
        values.sort_by(f64::total_cmp);
        assert_eq!(sample(&values, 3), found);
    }
}
