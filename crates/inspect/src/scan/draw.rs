//! Draws the distinct rows with the smallest content hashes, each with its count.
//!
//! Alone, that would take or leave a very common row by chance. So every row also votes in one of many buckets, where
//! a majority always wins (Boyer and Moore's vote). If a bucket is crowded, a second scan counts its winner. The core's
//! sample does a like job by building a key for every row, which would cost more than all the rest of a profile.

use std::collections::HashMap;

use arrow_array::{ArrayRef, UInt32Array};
use samefit_core::Result;
use samefit_core::toolkit::{Input, key_at};
use serde::{Deserialize, Serialize};

use crate::cells::Cells;

const BUCKETS: usize = 1 << 13;

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
struct Bucket {
    rows: u64,
    leader: u64,
    lead: u64,
}

impl Bucket {
    #[inline(always)]
    fn merge(&mut self, other: Self) {
        use std::hint::select_unpredictable;
        let agree = self.leader == other.leader;
        self.rows += other.rows;
        self.leader = select_unpredictable(self.lead < other.lead, other.leader, self.leader);
        self.lead = select_unpredictable(agree, self.lead + other.lead, self.lead.abs_diff(other.lead));
    }
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Row {
    /// Its values, as one of the core's keys.
    pub key: Vec<u8>,
    pub count: u64,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Draw {
    size: usize,
    /// By hash. In the first scan, all those up to `limit`; in the second, those that may be common.
    rows: HashMap<u64, Row>,
    limit: u64,
    /// None in the second scan.
    buckets: Vec<Bucket>,
}

impl Draw {
    pub fn new(size: usize) -> Self {
        Self { size, rows: HashMap::new(), limit: u64::MAX, buckets: vec![Bucket::default(); BUCKETS] }
    }

    pub fn update<'a>(
        &mut self,
        hashes: &[u64],
        columns: impl Iterator<Item = (&'a ArrayRef, &'a Input)>,
    ) -> Result<()> {
        let mut new = Vec::new();
        for (at, &hash) in hashes.iter().enumerate() {
            let row = if let Some(bucket) = self.buckets.get_mut(hash as usize % BUCKETS) {
                bucket.merge(Bucket { rows: 1, leader: hash, lead: 1 });
                (hash <= self.limit).then(|| self.rows.entry(hash).or_default())
            } else {
                self.rows.get_mut(&hash)
            };
            if let Some(row) = row {
                new.extend((row.count == 0).then_some(at as u32));
                row.count += 1;
            }
        }
        self.shrink();
        new.retain(|&at| hashes[at as usize] <= self.limit);
        if new.is_empty() {
            return Ok(());
        }
        let (positions, mut bytes) = (UInt32Array::from(new), Vec::new());
        let take =
            |(array, input): (&ArrayRef, _)| Cells::whole(&arrow_select::take::take(array, &positions, None)?, input);
        let taken = columns.map(take).collect::<Result<Vec<_>>>()?;
        let taken: Vec<_> = taken.iter().map(|cells| &cells.values).collect();
        for (row, &at) in positions.values().iter().enumerate() {
            let drawn = self.rows.entry(hashes[at as usize]).or_default();
            key_at(&taken, row, &mut bytes).with_bytes(|key| drawn.key = key.into());
        }
        Ok(())
    }

    pub fn merge(&mut self, other: Self) {
        self.buckets.iter_mut().zip(other.buckets).for_each(|(ours, theirs)| ours.merge(theirs));
        for (hash, Row { key, count }) in other.rows.into_iter().filter(|(_, row)| row.count > 0) {
            let row = self.rows.entry(hash).or_default();
            *row = Row { key, count: row.count + count };
        }
        self.keep_up_to(self.limit.min(other.limit));
        self.shrink();
    }

    fn shrink(&mut self) {
        if self.rows.len() > self.size + self.size / 4 {
            self.keep_smallest();
        }
    }

    fn keep_smallest(&mut self) {
        if self.rows.len() > self.size {
            let mut hashes: Vec<u64> = self.rows.keys().copied().collect();
            self.keep_up_to(*hashes.select_nth_unstable(self.size - 1).1);
        }
    }

    fn keep_up_to(&mut self, limit: u64) {
        self.limit = limit;
        self.rows.retain(|&hash, _| hash <= limit);
    }

    /// The rows drawn from a table of `total`, and then the very common ones, each in the order of their hashes.
    /// `recount` makes the second scan, if one is needed.
    pub fn finish(mut self, total: u64, recount: impl FnOnce(Self) -> Result<Self>) -> Result<[Vec<Row>; 2]> {
        self.keep_smallest();
        let is_many = |count: u64| count > (4 * total / BUCKETS as u64).max(16);
        let crowded = self.buckets.iter().filter(|bucket| is_many(bucket.rows) && bucket.leader > self.limit);
        let suspects: HashMap<_, _> = crowded.map(|bucket| (bucket.leader, Row::default())).collect();
        let mut rows: Vec<_> = self.rows.into_iter().collect();
        if !suspects.is_empty() {
            rows.extend(recount(Self { size: BUCKETS, rows: suspects, limit: u64::MAX, buckets: Vec::new() })?.rows);
        }
        rows.sort_unstable_by_key(|&(hash, _)| hash);
        let [mut drawn, mut common] = [Vec::new(), Vec::new()];
        for (hash, row) in rows {
            if is_many(row.count) && 2 * row.count > self.buckets[hash as usize % BUCKETS].rows {
                common.push(row);
            } else if hash <= self.limit {
                drawn.push(row);
            }
        }
        Ok([drawn, common])
    }
}
