//! Exact quantiles in bounded memory.
//!
//! A scan counts the values below a bracket and on its ends, and keeps those inside. In the first scan the bracket
//! starts wide open and closes in on the running quantile, which finds the answer unless the values drift. If it
//! misses, a sample from that scan sets the bracket of the next, and so on. A miss costs a scan, never
//! the answer.

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use super::Gathers;
use crate::simd;

/// The most values that one bracket keeps.
const MOST_KEPT: usize = 1 << 18;
/// The most that all the brackets of a later scan keep, unless there are over a thousand.
const MOST_KEPT_IN_ALL: usize = 1 << 22;
const MOST_SAMPLED: usize = 1 << 11;

/// One in about every `stride` of the values pushed.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct Thinned {
    values: Vec<f64>,
    stride: usize,
    skip: usize,
    draws: u64,
}

impl Thinned {
    const EMPTY: Self = Self { values: Vec::new(), stride: 1, skip: 0, draws: 0 };

    #[inline]
    fn extend(&mut self, values: &[f64], most: usize) {
        while let Some(&value) = values.get(self.skip) {
            self.values.extend(value.is_finite().then_some(value));
            self.skip += if self.stride == 1 { 1 } else { 1 + self.draw() % (2 * self.stride - 1) };
        }
        self.skip -= values.len();
        while self.values.len() > most {
            self.halve();
        }
    }

    /// Even steps would fall in time with rows that take turns, such as two sensors'.
    fn draw(&mut self) -> usize {
        self.draws += 1;
        xxh3_64(&self.draws.to_le_bytes()) as usize
    }

    fn halve(&mut self) {
        let all = std::mem::take(&mut self.values);
        self.values = all.chunks(2).filter_map(|pair| pair.get(self.draw() % 2).copied()).collect();
        self.stride *= 2;
    }

    fn merge(&mut self, mut other: Self, most: usize) {
        while self.stride != other.stride {
            if self.stride < other.stride { self.halve() } else { other.halve() }
        }
        self.values.append(&mut other.values);
        self.extend(&[], most);
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Bracket {
    low: f64,
    high: f64,
    below: u64,
    on_low: u64,
    /// Strictly between the ends.
    inside: u64,
    /// Zero if the ends are equal.
    on_high: u64,
    kept: Thinned,
    most_kept: usize,
}

impl Bracket {
    fn new(low: f64, high: f64) -> Self {
        Self { low, high, below: 0, on_low: 0, inside: 0, on_high: 0, kept: Thinned::EMPTY, most_kept: MOST_KEPT }
    }

    #[inline]
    fn update(&mut self, values: &[f64]) {
        let (low, high) = (self.low, self.high);
        if values.len() < 64 {
            return values.iter().filter(|x| x.is_finite() && low <= high).for_each(|&x| self.place(x, 1));
        }
        // Few values are within a narrow bracket, so find them with vector compares and visit only those.
        let mut within = Vec::with_capacity(values.len().div_ceil(64));
        simd::bits(values, &mut within, |x| (x >= low) & (x <= high));
        self.below += simd::count(values, |x| (x < low) & (x > f64::NEG_INFINITY)) as u64;
        simd::for_each_bit(within, |at| self.place(values[at], 1));
    }

    /// Several copies of a value are never strictly inside.
    #[inline]
    fn place(&mut self, x: f64, copies: u64) {
        if x < self.low {
            self.below += copies;
        } else if x == self.low {
            self.on_low += copies;
        } else if x == self.high {
            self.on_high += copies;
        } else if x < self.high {
            self.inside += 1;
            if self.kept.stride == 1 && self.kept.values.len() < self.most_kept {
                self.kept.values.push(x);
            } else {
                self.kept.extend(&[x], self.most_kept);
            }
        }
    }

    /// Adds the values of a bracket that has all of its inside kept and is at least as wide.
    fn absorb(&mut self, wider: Self) {
        self.below += wider.below;
        self.place(wider.low, wider.on_low);
        self.place(wider.high, wider.on_high);
        wider.kept.values.into_iter().for_each(|x| self.place(x, 1));
    }

    /// Closes in on `rank`, leaving about `reach` values on each side.
    fn narrow(&mut self, rank: u64, reach: usize) {
        let values = &mut self.kept.values;
        let middle = (rank.saturating_sub(self.below + self.on_low) as usize).min(values.len());
        let mut at = |position: usize| *values.select_nth_unstable_by(position, f64::total_cmp).1;
        let high = if middle + reach < self.inside as usize { at(middle + reach) } else { self.high };
        let low = middle.checked_sub(reach).map_or(self.low, at);
        let wider = std::mem::replace(self, Self::new(low, high));
        self.absorb(wider);
    }

    /// The value that has `rank` smaller ones, if the bracket holds it.
    fn value(&mut self, rank: u64) -> Option<f64> {
        let past_low = rank.checked_sub(self.below)?;
        let Some(inside) = past_low.checked_sub(self.on_low) else { return Some(self.low) };
        if inside >= self.inside {
            return (inside - self.inside < self.on_high).then_some(self.high);
        }
        (self.kept.stride == 1).then(|| *self.kept.values.select_nth_unstable_by(inside as usize, f64::total_cmp).1)
    }

    /// A bracket within `low..=high` around the value that is a share `at` of the way through `sample`.
    fn around(sample: &mut [f64], at: f64, low: f64, high: f64) -> Self {
        sample.sort_unstable_by(f64::total_cmp);
        let (middle, reach) = ((at * sample.len() as f64) as usize, 2 * sample.len().isqrt() + 1);
        let end = |position: Option<usize>| position.and_then(|position| sample.get(position)).copied();
        Self::new(end(middle.checked_sub(reach)).unwrap_or(low), end(Some(middle + reach)).unwrap_or(high))
    }

    /// The bracket to try after this one, of a later scan, didn't give `rank`.
    fn next(&mut self, rank: u64) -> Self {
        match rank.checked_sub(self.below + self.on_low) {
            None => Self::new(f64::MIN, self.low),
            Some(past) if past >= self.inside => Self::new(self.high, f64::MAX),
            Some(past) => Self::around(&mut self.kept.values, past as f64 / self.inside as f64, self.low, self.high),
        }
    }
}

/// What the first scan gathers of a column's finite values.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Survey {
    pub shares: Vec<f64>,
    count: u64,
    /// One for each quantile, or none while `sample` still holds every value.
    brackets: Vec<Bracket>,
    sample: Thinned,
}

impl Gathers for Survey {
    #[inline]
    fn update(&mut self, values: &[f64]) {
        if self.sample.values.len() + values.len() > MOST_SAMPLED {
            self.open_brackets();
        }
        self.count += simd::count(values, f64::is_finite) as u64;
        self.sample.extend(values, MOST_SAMPLED);
        for part in values.chunks(MOST_KEPT / 4) {
            self.brackets.iter_mut().for_each(|bracket| bracket.update(part));
            self.narrow();
        }
    }

    fn merge(&mut self, mut other: Self) {
        if other.brackets.is_empty() {
            return self.update(&other.sample.values);
        }
        if self.brackets.is_empty() {
            std::mem::swap(self, &mut other);
            return self.merge(other);
        }
        self.count += other.count;
        self.sample.merge(other.sample, MOST_SAMPLED);
        for (ours, theirs) in self.brackets.iter_mut().zip(other.brackets) {
            let (low, high) = (ours.low.max(theirs.low), ours.high.min(theirs.high));
            if low <= high {
                let wider = std::mem::replace(ours, Bracket::new(low, high));
                ours.absorb(wider);
                ours.absorb(theirs);
            } else {
                // They don't overlap. This one holds no value, now or after any merge.
                *ours = Bracket::new(f64::MAX, f64::MIN);
            }
        }
        self.narrow();
    }
}

impl Survey {
    pub fn new(shares: Vec<f64>) -> Self {
        Self { shares, count: 0, brackets: Vec::new(), sample: Thinned::EMPTY }
    }

    fn open_brackets(&mut self) {
        if self.brackets.is_empty() {
            let mut bracket = Bracket::new(f64::MIN, f64::MAX);
            bracket.update(&self.sample.values);
            self.brackets = vec![bracket; self.shares.len()];
        }
    }

    #[inline]
    fn narrow(&mut self) {
        for (bracket, share) in self.brackets.iter_mut().zip(&self.shares) {
            // In shuffled rows, a quantile's rank strays by about half the root of the count.
            let reach = (5 * (self.count as f64).sqrt() as usize + 64).min(MOST_KEPT / 8);
            if bracket.inside as usize > 4 * reach {
                bracket.narrow((share * self.count as f64) as u64, reach);
            }
        }
    }

    pub fn finish(&self) -> Search {
        let mut sample = self.sample.values.clone();
        if self.brackets.is_empty() {
            return Search::among(&self.shares, &mut sample);
        }
        let mut ranks = Vec::new();
        for (mut bracket, &share) in self.brackets.iter().cloned().zip(&self.shares).filter(|_| self.count > 0) {
            for rank in ranks_around(share, self.count) {
                let missed = || Bracket::around(&mut sample, share, f64::MIN, f64::MAX).into();
                ranks.push((rank, bracket.value(rank).ok_or_else(missed)));
            }
        }
        Search { count: self.count, ranks }
    }
}

fn ranks_around(share: f64, count: u64) -> [u64; 2] {
    let position = share * (count - 1) as f64;
    [position.floor() as u64, position.ceil() as u64]
}

/// The two ranks around each quantile, with the value of each or the bracket in which to look for it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Search {
    count: u64,
    ranks: Vec<(u64, Result<f64, Box<Bracket>>)>,
}

impl Search {
    /// One that is done, since these finite values are all that there are.
    pub fn among(shares: &[f64], values: &mut [f64]) -> Self {
        let (count, mut ranks) = (values.len() as u64, Vec::with_capacity(2 * shares.len()));
        for rank in shares.iter().filter(|_| count > 0).flat_map(|&share| ranks_around(share, count)) {
            ranks.push((rank, Ok(*values.select_nth_unstable_by(rank as usize, f64::total_cmp).1)));
        }
        Self { count, ranks }
    }

    fn brackets(&mut self) -> impl Iterator<Item = &mut Bracket> {
        self.ranks.iter_mut().filter_map(|(_, state)| Some(&mut **state.as_mut().err()?))
    }

    /// Shares out the memory of the next scan. Too little costs a scan, never the answer.
    pub fn ration(searches: &mut [Self]) {
        let open = searches.iter_mut().flat_map(Self::brackets).count();
        let most = (MOST_KEPT_IN_ALL / open.max(1)).clamp(2 * MOST_SAMPLED, MOST_KEPT);
        searches.iter_mut().flat_map(Self::brackets).for_each(|bracket| bracket.most_kept = most);
    }

    pub fn is_done(&self) -> bool {
        self.ranks.iter().all(|(_, state)| state.is_ok())
    }

    pub fn update(&mut self, values: &[f64]) {
        self.brackets().for_each(|bracket| bracket.update(values));
    }

    pub fn merge(&mut self, other: Self) {
        for (ours, theirs) in self.brackets().zip(other.ranks.into_iter().filter_map(|(_, state)| state.err())) {
            ours.below += theirs.below;
            ours.on_low += theirs.on_low;
            ours.inside += theirs.inside;
            ours.on_high += theirs.on_high;
            ours.kept.merge(theirs.kept, ours.most_kept);
        }
    }

    /// Takes what a whole scan found, and readies the brackets for the next.
    pub fn advance(&mut self) {
        for (rank, state) in &mut self.ranks {
            if let Err(bracket) = state {
                *state = bracket.value(*rank).ok_or_else(|| bracket.next(*rank).into());
            }
        }
    }

    /// The quantiles, interpolated as NumPy's are. Empty if there were no values.
    pub fn quantiles(&self, shares: &[f64]) -> Vec<f64> {
        self.quantiles_and_ceilings(shares).map(|(quantile, _)| quantile).collect()
    }

    /// Each quantile, and the least value that isn't below it.
    pub fn quantiles_and_ceilings(&self, shares: &[f64]) -> impl Iterator<Item = (f64, f64)> {
        let value = |at: usize| self.ranks[at].1.as_ref().expect("the search is done") + 0.0;
        shares.iter().enumerate().filter(|_| self.count > 0).map(move |(at, share)| {
            let (low, high) = (value(2 * at), value(2 * at + 1));
            let quantile = interpolate(low, high, (share * (self.count - 1) as f64).fract());
            (quantile, if quantile > low { high } else { low })
        })
    }
}

/// The point that is a share `weight` of the way from `low` to `high`, as NumPy finds it but without overflow.
pub fn interpolate(low: f64, high: f64, weight: f64) -> f64 {
    if weight == 0.5 {
        low.midpoint(high)
    } else if (high - low).is_infinite() {
        low * (1.0 - weight) + high * weight
    } else if weight < 0.5 {
        low + (high - low) * weight
    } else {
        high - (high - low) * (1.0 - weight)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn search(values: &[f64], parts: usize, shares: &[f64]) -> (Vec<f64>, usize) {
        let parts = values.chunks(values.len().div_ceil(parts));
        let mut survey = Survey::new(shares.into());
        for part in parts.clone() {
            let mut own = Survey::new(shares.into());
            part.chunks(1000).for_each(|block| own.update(block));
            survey.merge(own);
        }
        let (mut search, mut scans) = (survey.finish(), 1);
        while !search.is_done() {
            let start = search.clone();
            for part in parts.clone() {
                let mut own = start.clone();
                own.update(part);
                search.merge(own);
            }
            search.advance();
            scans += 1;
        }
        (search.quantiles(shares), scans)
    }

    #[test]
    fn any_order_and_split_gives_the_sorted_answer() {
        const ROWS: u64 = 100_001;
        let noise = |row: u64| xxhash_rust::xxh3::xxh3_64(&row.to_le_bytes());
        let shapes: [(&dyn Fn(u64) -> f64, usize); 6] = [
            (&|row| noise(row) as f64, 1),
            (&|row| (noise(row) % 3) as f64, 1),
            (&|_| 7.5, 1),
            (&|row| row as f64, 2),
            (&|row| -((row / 1000) as f64), 2),
            (&|row| if row % 64 == 0 { 1e9 } else { row as f64 }, 4),
        ];
        for (shape, most_scans) in shapes {
            let mut values: Vec<f64> = (0..ROWS).map(shape).collect();
            let mut sorted = values.clone();
            sorted.sort_by(f64::total_cmp);
            values.extend([f64::NAN, f64::INFINITY, f64::NEG_INFINITY]);
            for parts in [1, 7, 300] {
                let (found, scans) = search(&values, parts, &[0.0, 0.25, 0.5, 1.0]);
                assert_eq!(found, [0, 25_000, 50_000, 100_000].map(|rank| sorted[rank]));
                assert!(scans <= most_scans, "{scans} scans for {parts} parts");
            }
        }
    }

    #[test]
    fn series_that_take_turns_need_few_scans() {
        let values: Vec<_> = (0..600_001).map(|row| f64::from((row - 300_000) * (10 - 9 * (row % 2)))).collect();
        let mut sorted = values.clone();
        sorted.sort_by(f64::total_cmp);
        let (found, scans) = search(&values, 2, &[0.25, 0.75]);
        assert_eq!(found, [sorted[150_000], sorted[450_000]]);
        assert!(scans <= 3, "{scans} scans");
    }

    #[test]
    fn a_bracket_that_holds_too_much_is_narrowed_by_another_scan() {
        let values: Vec<f64> = (0..3 * MOST_KEPT).map(|row| row as f64).collect();
        let mut search =
            Search { count: values.len() as u64, ranks: vec![(400_000, Err(Bracket::new(0.0, 5.0).into()))] };
        for _ in 0..3 {
            assert!(!search.is_done());
            search.update(&values);
            assert!(search.brackets().all(|bracket| bracket.kept.values.len() <= MOST_KEPT));
            search.advance();
        }
        assert_eq!(search.ranks[0].1.as_ref().ok(), Some(&400_000.0));
    }

    #[test]
    fn quantiles_interpolate_without_overflow() {
        assert_eq!(search(&[4.0, 1.0, 2.0, 3.0], 2, &[0.25, 0.5]).0, [1.75, 2.5]);
        let widest = search(&[f64::MAX, f64::MIN], 1, &[0.5, 0.75]).0;
        assert_eq!(widest[0], 0.0);
        assert!((widest[1] / f64::MAX - 0.5).abs() <= f64::EPSILON);
        assert!(search(&[f64::NAN], 1, &[0.5]).0.is_empty());
    }
}
