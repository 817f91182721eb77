//! Count, range, mean and variance, from exact sums.

use serde::{Deserialize, Serialize};

use super::exact::{Dyadic, ExactSum, decompose};

/// The moments of the finite values seen. Each result is the float nearest to the true one.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Moments {
    count: u64,
    range: Option<(f64, f64)>,
    values: ExactSum,
    squares: ExactSum,
}

impl Moments {
    /// Adds `values`, skipping NaN and infinities.
    pub fn update(&mut self, values: &[f64]) {
        values.iter().for_each(|&value| self.add(value, 1));
    }

    /// Adds `value` `copies` times, unless it is NaN or infinite.
    #[inline]
    pub fn add(&mut self, value: f64, copies: u64) {
        if value.is_finite() && copies > 0 {
            self.count += copies;
            self.include(value, value);
            self.add_to_sums(value, copies);
        }
    }

    pub fn merge(&mut self, other: &Self) {
        let Some((min, max)) = other.range else { return };
        self.count += other.count;
        self.include(min, max);
        self.values.merge(&other.values);
        self.squares.merge(&other.squares);
    }

    pub fn count(&self) -> u64 {
        self.count
    }

    /// NaN if there are no values. Adding zero turns -0.0 into 0.0, so it doesn't matter which came first.
    pub fn min(&self) -> f64 {
        self.range.map_or(f64::NAN, |(min, _)| min + 0.0)
    }

    /// NaN if there are no values; never -0.0.
    pub fn max(&self) -> f64 {
        self.range.map_or(f64::NAN, |(_, max)| max + 0.0)
    }

    pub fn sum(&self) -> f64 {
        self.values.total().over(1)
    }

    /// NaN if there are no values.
    pub fn mean(&self) -> f64 {
        if self.count == 0 { f64::NAN } else { self.values.total().over(self.count.into()) }
    }

    /// The squared distances from the mean, summed, over `count - ddof`. NaN unless that is positive.
    pub fn variance(&self, ddof: u64) -> f64 {
        self.exact_variance(ddof).map_or(f64::NAN, |(scatter, divisor)| scatter.over(divisor))
    }

    /// The root of the exact variance, so it is right even where that is too large or small for a float.
    pub fn deviation(&self, ddof: u64) -> f64 {
        self.exact_variance(ddof).map_or(f64::NAN, |(scatter, divisor)| scatter.root_over(divisor))
    }

    /// The variance as the fraction `(n Σx² - (Σx)²) / (n (n - ddof))`.
    fn exact_variance(&self, ddof: u64) -> Option<(Dyadic, u128)> {
        (self.count > ddof).then(|| {
            let (sum, mut squares) = (self.values.total(), self.squares.total());
            squares.integer *= self.count;
            let scatter = squares.minus(Dyadic { integer: &sum.integer * &sum.integer, exponent: 2 * sum.exponent });
            (scatter, u128::from(self.count) * u128::from(self.count - ddof))
        })
    }

    #[inline]
    fn include(&mut self, low: f64, high: f64) {
        self.range = Some(self.range.map_or((low, high), |(min, max)| (min.min(low), max.max(high))));
    }

    #[inline]
    fn add_to_sums(&mut self, value: f64, copies: u64) {
        let (integer, exponent) = decompose(value);
        let (integer, copies) = (i128::from(integer), i128::from(copies));
        let square = integer * integer;
        self.values.add(integer * copies, exponent);
        if copies == 1 {
            self.squares.add(square, 2 * exponent);
        } else {
            // In halves, since the whole product can pass 128 bits.
            self.squares.add((square & ((1 << 53) - 1)) * copies, 2 * exponent);
            self.squares.add((square >> 53) * copies, 2 * exponent + 53);
        }
    }
}
