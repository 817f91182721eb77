//! One statistic of numbers for each distinct key.
//!
//! Values wait in one pool, and reach their groups in runs, which vector instructions can take. A group with only a few
//! values leaves them there, which costs less than a statistic of its own.

use std::mem::take;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::Grouped;
use crate::column::Column;
use crate::error::Result;
use crate::parallel::map_all;

/// A group has a statistic once it has this many values.
const MANY: usize = 16;

/// A statistic of numbers, which skips those that aren't finite.
pub trait Gathers: Clone + Sync {
    fn update(&mut self, values: &[f64]);
    fn merge(&mut self, other: Self);
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Pooled<S> {
    /// What each group's statistic starts as.
    blank: S,
    groups: Grouped<Option<Box<S>>>,
    values: Vec<f64>,
    /// Each value's group.
    owners: Vec<u32>,
    /// How many values the last settling left.
    left: usize,
    is_settled: bool,
}

impl<S: Gathers> Pooled<S> {
    pub fn new(blank: S) -> Self {
        Self { blank, groups: Grouped::default(), values: Vec::new(), owners: Vec::new(), left: 0, is_settled: true }
    }

    pub fn blank(&self) -> &S {
        &self.blank
    }

    pub fn groups(&self) -> &Grouped<Option<Box<S>>> {
        &self.groups
    }

    pub fn update(&mut self, values: &[f64], by: &[&Column]) {
        if by.is_empty() {
            return self.groups.whole(|| None).get_or_insert_with(|| Box::new(self.blank.clone())).update(values);
        }
        self.values.extend_from_slice(values);
        self.owners.extend(self.groups.numbers(by, || None));
        self.settle_if_full();
    }

    pub fn merge(&mut self, other: Self) {
        let numbers = self.groups.merge(other.groups, |ours, theirs| match (ours, theirs) {
            (Some(ours), Some(theirs)) => ours.merge(*theirs),
            (ours, theirs) => *ours = ours.take().or(theirs),
        });
        self.values.extend(other.values);
        self.owners.extend(other.owners.into_iter().map(|owner| numbers[owner as usize]));
        self.settle_if_full();
    }

    fn settle_if_full(&mut self) {
        self.is_settled = false;
        let groups = self.groups.groups().len();
        if self.values.len() > 2 * self.left + (32 * groups).clamp(1 << 12, 1 << 18).max(4 * groups) {
            self.settle();
        }
    }

    /// Sorts the pool by group, and leaves in it only the values of the groups that have few.
    pub fn settle(&mut self) {
        if std::mem::replace(&mut self.is_settled, true) {
            return;
        }
        let mut ends = vec![0; self.groups.groups().len()];
        self.owners.iter().for_each(|&owner| ends[owner as usize] += 1);
        ends.iter_mut().fold(0, |before, end| before + std::mem::replace(end, before));
        let mut sorted = vec![0.0; self.values.len()];
        for (value, owner) in self.values.drain(..).zip(self.owners.drain(..)) {
            sorted[ends[owner as usize]] = value;
            ends[owner as usize] += 1;
        }
        let mut start = 0;
        for ((group, end), owner) in self.groups.groups_mut().iter_mut().zip(ends).zip(0..) {
            let run = &sorted[std::mem::replace(&mut start, end)..end];
            if group.is_none() && run.len() < MANY {
                run.iter().for_each(|&value| self.values.push(value));
                self.owners.resize(self.values.len(), owner);
            } else if !run.is_empty() {
                group.get_or_insert_with(|| Box::new(self.blank.clone())).update(run);
            }
        }
        self.left = self.values.len();
    }

    /// Each of these groups' statistic, or else its values. The pool is settled.
    fn each(&self, groups: Range<usize>) -> impl Iterator<Item = Result<&S, &[f64]>> {
        assert!(self.is_settled);
        let mut start = self.owners.partition_point(|&owner| (owner as usize) < groups.start);
        groups.map(move |group| {
            let end = start + self.owners[start..].iter().take_while(|&&owner| owner as usize == group).count();
            self.groups.groups()[group].as_deref().ok_or(&self.values[std::mem::replace(&mut start, end)..end])
        })
    }

    /// What `finish` makes of each group's statistic, or else of its few values. The pool is settled, and is left with no groups.
    pub fn finish<T>(&mut self, finish: impl FnMut(Result<&S, &[f64]>) -> T) -> Grouped<T> {
        let finished = self.each(0..self.groups.groups().len()).map(finish).collect();
        take(&mut self.groups).with(finished)
    }

    /// What `read` makes of each group's statistic, by the groups' numbers. The pool is settled.
    pub fn read<T: Send>(&self, threads: usize, read: impl Fn(&S) -> T + Sync) -> Result<Vec<T>> {
        const PART: usize = 1 << 13;
        let of_few = |values: &[f64]| {
            let mut statistic = self.blank.clone();
            statistic.update(values);
            read(&statistic)
        };
        let groups = self.groups.groups().len();
        let parts = (0..groups).step_by(PART).map(|start| start..groups.min(start + PART));
        let work = |part| Ok(self.each(part).map(|group| group.map_or_else(of_few, &read)).collect::<Vec<_>>());
        Ok(map_all(parts, threads, work)?.into_iter().flatten().collect())
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;
    use crate::stats::Moments;
    use crate::types::{Type, Value};

    #[test]
    fn groups_of_any_size_get_just_their_values_however_the_rows_are_split() {
        let noise = |row: u64| xxhash_rust::xxh3::xxh3_64(&row.to_le_bytes());
        let rows: Vec<_> = (0..60_000).map(|row| ((noise(row) % (1 << (row % 15))) as i64, row as f64)).collect();
        let mut expected = BTreeMap::<_, f64>::new();
        rows.iter().for_each(|&(key, value)| *expected.entry(key).or_default() += value);
        for size in [700, 25_000, 60_000] {
            let mut all = Pooled::new(Moments::default());
            for part in rows.chunks(size) {
                let mut own = Pooled::new(Moments::default());
                for block in part.chunks(1000) {
                    let (keys, values): (_, Vec<_>) = block.iter().map(|&(key, value)| (Some(key), value)).unzip();
                    own.update(&values, &[&Column::Integers(keys)]);
                }
                all.merge(postcard::from_bytes(&postcard::to_stdvec(&own).unwrap()).unwrap());
            }
            all.settle();
            let (keys, sums) = all.groups().sorted(&[Type::Integer], &all.read(2, Moments::sum).unwrap());
            assert_eq!(keys, expected.keys().copied().map(Value::Integer).collect::<Vec<_>>());
            assert_eq!(sums, expected.values().copied().collect::<Vec<_>>());
        }
    }
}
