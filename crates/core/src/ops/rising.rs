//! Finds where values fall among sorted numbers: their bucket, or their place on a line through points.

use std::hash::{Hash, Hasher};
use std::ops::Deref;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::map;
use crate::simd::vectorised;

/// Finite numbers, none less than the one before. Cheap to clone.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Vec<f64>")]
pub struct Rising(Arc<[f64]>);

impl Eq for Rising {}

impl Hash for Rising {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (self.len(), self.first().map(|x| (x + 0.0).to_bits())).hash(state);
    }
}

impl Deref for Rising {
    type Target = [f64];

    fn deref(&self) -> &[f64] {
        &self.0
    }
}

impl TryFrom<Vec<f64>> for Rising {
    type Error = &'static str;

    fn try_from(values: Vec<f64>) -> Result<Self, Self::Error> {
        if values.is_sorted() { Ok(Self(values.into())) } else { Err("the numbers must rise") }
    }
}

impl FromIterator<f64> for Rising {
    fn from_iter<I: IntoIterator<Item = f64>>(values: I) -> Self {
        let mut values: Vec<_> = values.into_iter().collect();
        values.sort_unstable_by(f64::total_cmp);
        Self(values.into())
    }
}

/// With up to this many edges, comparing with each is quicker than a search.
const FEW: usize = 40;

impl Rising {
    /// For each value, how many of these numbers are at or below it. Missing stays missing.
    pub fn buckets(&self, values: &[f64], out: &mut Vec<f64>) {
        if self.len() > FEW {
            return search(self, values, out, |x, bucket| if x.is_nan() { x } else { bucket as f64 });
        }
        map(values, out, |x| if x.is_nan() { x } else { 0.0 });
        for group in self.chunks(4) {
            let edges: [f64; 4] = std::array::from_fn(|at| group.get(at).copied().unwrap_or(f64::NAN));
            vectorised(
                #[inline(always)]
                || {
                    for (bucket, &x) in out.iter_mut().zip(values) {
                        let passed = |at: usize| if x >= edges[at] { 1.0 } else { 0.0 };
                        *bucket += (passed(0) + passed(1)) + (passed(2) + passed(3));
                    }
                },
            );
        }
    }
}

/// Overwrites `out` with what `finish` makes of each value and the number of `edges` at or below it.
#[inline(always)]
fn search(edges: &[f64], values: &[f64], out: &mut Vec<f64>, finish: impl Fn(f64, usize) -> f64) {
    // Several searches go in step, so that each one's loads overlap with the others'.
    const LANES: usize = 8;
    out.clear();
    for chunk in values.chunks(LANES) {
        let lanes: [f64; LANES] = std::array::from_fn(|lane| chunk.get(lane).copied().unwrap_or_default());
        let (mut found, mut span) = ([0; LANES], edges.len() + 1);
        while span > 1 {
            let half = span / 2;
            for (at, &x) in found.iter_mut().zip(&lanes) {
                *at = std::hint::select_unpredictable(x >= edges[*at + half - 1], *at + half, *at);
            }
            span -= half;
        }
        out.extend(chunk.iter().zip(found).map(|(&x, at)| finish(x, at)));
    }
}

/// Straight lines between points, and level beyond the first and last.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Polyline {
    /// The distinct x of the points.
    knots: Rising,
    /// For each knot: the y that the line arrives at, the y on the knot itself, and the y that the line leaves from.
    heights: Rising,
}

impl Polyline {
    /// An x that several points share gives the middle of their y, unless it is the first or last x, which give the
    /// first and last y.
    pub fn new(xs: &Rising, ys: &Rising) -> Self {
        let points: Vec<_> = xs.iter().copied().zip(ys.iter().copied()).collect();
        let runs: Vec<_> = points.chunk_by(|a, b| a.0 == b.0).collect();
        let heights = runs.iter().enumerate().flat_map(|(at, run)| match (run[0].1, run[run.len() - 1].1) {
            (low, high) if at == 0 => [low, low, high],
            (low, high) if at == runs.len() - 1 => [low, high, high],
            (low, high) => [low, low.midpoint(high), high],
        });
        Self { knots: runs.iter().map(|run| run[0].0).collect(), heights: heights.collect() }
    }

    /// The knots, and three heights for each.
    pub fn points(&self) -> (&[f64], &[f64]) {
        (&self.knots, &self.heights)
    }

    pub fn apply(&self, values: &[f64], out: &mut Vec<f64>) {
        let (knots, heights) = (&*self.knots, self.heights.as_chunks::<3>().0);
        search(
            knots,
            values,
            out,
            #[inline(always)]
            |x, passed| {
                let Some(at) = passed.checked_sub(1) else {
                    return heights.first().filter(|_| !x.is_nan()).map_or(f64::NAN, |first| first[0]);
                };
                let (start, [_, on, low]) = (knots[at], heights[at]);
                let y = match (knots.get(passed), heights.get(passed)) {
                    (Some(&end), Some(&[high, ..])) => along(x, (start, end), (low, high)),
                    _ => low,
                };
                std::hint::select_unpredictable(x == start, on, y)
            },
        );
    }
}

/// The point that is as far from `low` to `high` as `x` is from `start` to `end`.
#[inline(always)]
fn along(x: f64, (start, end): (f64, f64), (low, high): (f64, f64)) -> f64 {
    let (run, rise) = (end - start, high - low);
    if run + rise < f64::INFINITY {
        return low + (x - start) / run * rise;
    }
    let share = (0.5 * x - 0.5 * start) / (0.5 * end - 0.5 * start);
    low * (1.0 - share) + high * share
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn buckets_count_the_edges_at_or_below() {
        let values: Vec<f64> = (-3..200).map(|n| f64::from(n) / 2.0).chain([f64::NAN]).collect();
        for count in 0..2 * FEW {
            let (edges, mut out) = ((0..count).map(|n| (n / 2 * 2) as f64).collect::<Rising>(), Vec::new());
            edges.buckets(&values, &mut out);
            assert!(out.pop().unwrap().is_nan());
            let plainly = values.iter().map(|x| edges.iter().filter(|&edge| edge <= x).count() as f64);
            assert!(plainly.zip(out).all(|(expected, found)| expected == found), "{count} edges");
        }
    }

    #[test]
    fn a_polyline_shares_ties_and_never_overflows() {
        let line = |xs: &[f64], ys: &[f64], values: &[f64]| {
            let mut out = Vec::new();
            Polyline::new(&xs.iter().copied().collect(), &ys.iter().copied().collect()).apply(values, &mut out);
            out
        };
        let (xs, ys) = ([0.0, 0.0, 2.0, 2.0, 4.0, 4.0], [0.0, 1.0, 2.0, 3.0, 4.0, 5.0]);
        assert_eq!(line(&xs, &ys, &[-1.0, 0.0, 1.0, 2.0, 3.0, 4.0, 9.0]), [0.0, 0.0, 1.5, 2.5, 3.5, 5.0, 5.0]);
        assert!(line(&xs, &ys, &[f64::NAN])[0].is_nan());
        assert_eq!(line(&[f64::MIN, f64::MAX], &[0.0, 1.0], &[0.0]), [0.5]);
        assert_eq!(line(&[0.0, 1.0], &[f64::MIN, f64::MAX], &[0.5]), [0.0]);
    }
}
