//! Skewness, once the mean and the deviation are known.

use samefit_core::toolkit::vectorised;
use serde::{Deserialize, Serialize};

/// A cube is split into whole numbers of these two units, which add up to the same in any order.
const UNITS: [f64; 2] = [256.0, 1.0 / (1u64 << 40) as f64];

#[derive(Clone, Serialize, Deserialize)]
pub struct Cubes {
    mean: f64,
    deviation: f64,
    sums: [i128; 2],
}

impl Cubes {
    pub fn new(mean: f64, deviation: f64) -> Self {
        Self { mean, deviation, sums: [0; 2] }
    }

    /// Skips NaN and infinities.
    pub fn update(&mut self, block: &[f64]) {
        // The distance between huge values could overflow.
        let shrink = if self.deviation > 1.0 { 0.5 } else { 1.0 };
        let (mean, deviation) = (self.mean * shrink, self.deviation * shrink);
        let sums = vectorised(
            #[inline(always)]
            || {
                // Adding one of these rounds to a whole number of its unit, left in the low bits.
                let rounders = UNITS.map(|unit| 1.5 * (1u64 << 52) as f64 * unit);
                let mut sums = [0i64; 2];
                for &x in block {
                    let score = if x.is_finite() { (x * shrink - mean) / deviation } else { 0.0 };
                    let mut rest = score * score * score;
                    for at in 0..2 {
                        let rounded = rest + rounders[at];
                        rest -= rounded - rounders[at];
                        sums[at] = sums[at].wrapping_add(rounded.to_bits().wrapping_sub(rounders[at].to_bits()) as i64);
                    }
                }
                sums
            },
        );
        self.merge(Self { sums: sums.map(i128::from), ..*self });
    }

    pub fn merge(&mut self, other: Self) {
        self.sums = [0, 1].map(|at| self.sums[at] + other.sums[at]);
    }

    /// Of the `count` finite values, with no correction for bias.
    pub fn skewness(&self, count: u64) -> f64 {
        (self.sums[0] * (UNITS[0] / UNITS[1]) as i128 + self.sums[1]) as f64 * UNITS[1] / count as f64
    }
}
