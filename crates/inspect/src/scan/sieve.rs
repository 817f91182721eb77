//! Spares most of a column's values from being compared with any edge, or searched for a quantile.
//!
//! A value falls into one of many equal slots, which count it. Only those that share a slot with an edge pass on to be
//! compared. So do those near where the sample puts a quantile, among which it is then picked. If it lies elsewhere
//! after all, that costs further scans, never the answer.

use samefit_core::toolkit::{interpolate, simd};
use serde::{Deserialize, Serialize};

use crate::cut::{Spread, at_rank};

/// One more counts NaN.
const SLOTS: usize = 4095;
/// How far from the sample's quantile the true one is looked for, in standard errors.
const REACH: f64 = 3.3;

#[derive(Clone, Copy, Serialize, Deserialize)]
struct Scale {
    low: f64,
    slots_per_unit: f64,
}

impl Scale {
    /// Never falls as `x` rises. The outer slots are open-ended.
    #[inline(always)]
    fn slot(self, x: f64) -> u32 {
        let (place, last) = ((x - self.low) * self.slots_per_unit, (SLOTS - 1) as f64);
        let place = if place > 0.0 { place } else { 0.0 };
        let place = if place < last { place } else { last };
        simd::whole_bits(if x.is_nan() { SLOTS as f64 } else { place }) as u32
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Sieve {
    scale: Scale,
    /// By slot: twice its count, and 1 more if its values pass.
    slots: Vec<u64>,
    /// What has passed, in runs, until there is no more `room`.
    kept: Option<Vec<Vec<f64>>>,
    held: usize,
    room: usize,
}

impl Sieve {
    /// `spread` is a sample of the `present` values. It keeps what passes if it expects that to fit the `room` with
    /// some to spare. `None` if most would pass.
    pub fn new(spread: &Spread, edges: &[f64], shares: &[f64], present: u64, room: usize) -> Option<Self> {
        let weight: f64 = spread.iter().map(|(_, weight)| weight).sum();
        let at = |share: f64| at_rank(spread, share * weight);
        let scale = Scale { low: at(0.002), slots_per_unit: SLOTS as f64 / (at(0.998) - at(0.002)) };
        scale.slots_per_unit.is_normal().then_some(())?;
        let slot = |x: f64| scale.slot(x) as usize;
        let passing =
            |slots: &[u64]| spread.iter().map(|&(x, weight)| slots[slot(x)] as f64 * weight).sum::<f64>() / weight;
        let mut slots = vec![0; SLOTS + 1];
        edges.iter().map(|&edge| slot(edge)).chain([0, SLOTS - 1]).for_each(|slot| slots[slot] = 1);
        let mut wider = slots.clone();
        for &share in shares {
            let reach = REACH * (share * (1.0 - share) / weight).sqrt();
            wider[slot(at(share - reach))..=slot(at(share + reach))].fill(1);
        }
        let keeps = 1.5 * passing(&wider) * present as f64 <= room as f64;
        let slots = if keeps { wider } else { slots };
        (keeps || passing(&slots) < 0.5).then(|| Self { scale, slots, kept: keeps.then(Vec::new), held: 0, room })
    }

    pub fn keeps(&self) -> bool {
        self.kept.is_some()
    }

    /// Counts a block, and gives the values that pass.
    pub fn sift(&mut self, block: &[f64]) -> Vec<f64> {
        let (scale, mut places) = (self.scale, Vec::with_capacity(block.len().next_multiple_of(64)));
        simd::map(
            block,
            &mut places,
            #[inline(always)]
            move |x| scale.slot(x),
        );
        let slots: &mut [u64; SLOTS + 1] = self.slots.as_mut_slice().try_into().expect("made with so many");
        // The padding counts as NaN, which never passes.
        places.resize(block.len().next_multiple_of(64), SLOTS as u32);
        let sift_word = |places: &[u32; 64]| {
            let mut word = 0;
            // A read waits for earlier writes to know their places, so several places are read before any write.
            for run in places.as_chunks::<8>().0 {
                for place in run.map(|place| place as usize % (SLOTS + 1)) {
                    word = word >> 1 | slots[place] << 63;
                    slots[place] += 2;
                }
            }
            word
        };
        let words: Vec<u64> = places.as_chunks().0.iter().map(sift_word).collect();
        slots[SLOTS] -= 2 * (places.len() - block.len()) as u64;
        let mut passed = Vec::with_capacity(words.iter().map(|word| word.count_ones() as usize).sum());
        simd::for_each_bit(words, |row| passed.push(block[row]));
        self.keep(self.keeps().then(|| vec![passed.clone()]));
        passed
    }

    fn keep(&mut self, runs: Option<Vec<Vec<f64>>>) {
        self.held += runs.iter().flatten().map(Vec::len).sum::<usize>();
        match (&mut self.kept, runs) {
            (Some(kept), Some(runs)) if self.held <= self.room => kept.extend(runs),
            _ => self.kept = None,
        }
    }

    pub fn merge(&mut self, other: Self) {
        self.slots.iter_mut().zip(other.slots).for_each(|(ours, theirs)| *ours += theirs & !1);
        self.keep(other.kept);
    }

    /// Adds the values that didn't pass to the counts of a cut, whose `edges` were among those that it was made with.
    pub fn complete(&self, edges: &[f64], counts: &mut [u64]) {
        let mut ends = edges.iter().map(|&edge| self.scale.slot(edge) as usize).chain([SLOTS, SLOTS + 1]);
        let mut start = 0;
        for (count, end) in counts.iter_mut().zip(&mut ends) {
            *count += self.slots[start..end].iter().filter(|&slot| slot & 1 == 0).map(|slot| slot / 2).sum::<u64>();
            start = end;
        }
    }

    /// The quantiles of the finite values, if it has kept them all.
    pub fn quantiles(&mut self, shares: &[f64]) -> Option<Vec<f64>> {
        let kept = self.kept.take()?;
        let kept = || kept.iter().flatten().copied();
        let mut counts: Vec<u64> = self.slots[..SLOTS].iter().map(|slot| slot / 2).collect();
        kept().filter(|x| x.is_infinite()).for_each(|x| counts[self.scale.slot(x) as usize] -= 1);
        let ends: Vec<u64> =
            counts.iter().scan(0, |end, count| Some(std::mem::replace(end, *end + count) + count)).collect();
        let positions: Vec<f64> = shares.iter().map(|share| share * (ends[SLOTS - 1] - 1) as f64).collect();
        let ranks = |position: f64| [position.floor() as u64, position.ceil() as u64];
        let slot_of = |rank: u64| ends.partition_point(|&end| end <= rank);
        let mut wanted: Vec<Option<Vec<f64>>> = vec![None; SLOTS];
        for slot in positions.iter().flat_map(|&position| ranks(position)).map(slot_of) {
            (self.slots[slot] & 1 == 1).then(|| wanted[slot] = Some(Vec::new()))?;
        }
        for x in kept().filter(|x| x.is_finite()) {
            wanted[self.scale.slot(x) as usize].iter_mut().for_each(|values| values.push(x + 0.0));
        }
        let mut pick = |rank: u64| {
            let slot = slot_of(rank);
            let within = (rank + counts[slot] - ends[slot]) as usize;
            Some(*wanted[slot].as_mut()?.select_nth_unstable_by(within, f64::total_cmp).1)
        };
        let quantile = |&position: &f64| {
            let [low, high] = ranks(position).map(&mut pick);
            Some(interpolate(low?, high?, position.fract()))
        };
        positions.iter().map(quantile).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_misleading_sample_gives_no_quantile_rather_than_a_wrong_one() {
        let spread: Vec<_> = (0..10_000).map(|x| (f64::from(x), 1.0)).collect();
        let median = |values: Vec<f64>, room| {
            let mut sieve = Sieve::new(&spread, &[], &[0.5], 10_000, room).unwrap();
            sieve.sift(&values);
            sieve.quantiles(&[0.5])
        };
        assert_eq!(median((0..10_000).map(f64::from).collect(), 1000), Some(vec![4999.5]));
        assert_eq!(median((0..5000).map(f64::from).collect(), 1000), None);
        assert_eq!(median(vec![5000.0; 2000], 1000), None);
    }
}
