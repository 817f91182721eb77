//! Skewness, once the mean and the deviation are known.

use samefit_core::toolkit::simd;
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
        // Scaling by a power of two loses nothing, and keeps distances and the reciprocal from overflowing.
        let scale = if self.deviation > 1.0 {
            0.5
        } else if self.deviation < 1e-200 {
            (1u128 << 100) as f64
        } else {
            1.0
        };
        let (mean, reciprocal) = (self.mean * scale, 1.0 / (self.deviation * scale));
        let mut cubes = Vec::new();
        simd::map(
            block,
            &mut cubes,
            #[inline(always)]
            move |x| {
                let score = (x * scale - mean) * reciprocal;
                f64::from_bits((score * score * score).to_bits() & u64::from(x.abs() < f64::INFINITY).wrapping_neg())
            },
        );
        let sums = simd::vectorised(
            #[inline(always)]
            || {
                // Adding one of these rounds to a whole number of its unit, left in the low bits.
                const COARSE: f64 = 1.5 * (1u64 << 52) as f64 * UNITS[0];
                const FINE: f64 = 1.5 * (1u64 << 52) as f64 * UNITS[1];
                let (mut coarse, mut fine) = (0u64, 0u64);
                for &cube in &cubes {
                    let rounded = cube + COARSE;
                    coarse = coarse.wrapping_add(rounded.to_bits().wrapping_sub(COARSE.to_bits()));
                    fine = fine.wrapping_add((cube - (rounded - COARSE) + FINE).to_bits().wrapping_sub(FINE.to_bits()));
                }
                (coarse as i64, fine as i64)
            },
        );
        self.merge(Self { sums: [sums.0.into(), sums.1.into()], ..*self });
    }

    pub fn merge(&mut self, other: Self) {
        self.sums = [0, 1].map(|at| self.sums[at] + other.sums[at]);
    }

    /// Of the `count` finite values, with no correction for bias.
    pub fn skewness(&self, count: u64) -> f64 {
        (self.sums[0] * (UNITS[0] / UNITS[1]) as i128 + self.sums[1]) as f64 * UNITS[1] / count as f64
    }
}
