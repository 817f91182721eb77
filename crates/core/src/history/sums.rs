//! Sums that values enter and leave exactly, so that a result depends on its frame alone.
//!
//! Values of similar size are summed in fixed point. Others move the sum to one of any width, which reads the same.

use arrow_buffer::i256;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::stats::exact::{Dyadic, ExactSum, decompose};

/// Keeps every fixed-point result far from the floats that have fewer bits.
const USUAL_SCALES: std::ops::RangeInclusive<i32> = -800..=800;

/// `x` in units of `2^scale`, if that is whole and has at most `bits` bits.
#[inline(always)]
fn in_units(x: f64, scale: i32, bits: i32) -> Option<i128> {
    let (integer, exponent) = decompose(x);
    let zeros = (integer.trailing_zeros() % 64) as i32;
    let shift = exponent + zeros - scale;
    if shift >= 0 && exponent - scale <= bits - 53 {
        return Some(i128::from(integer >> zeros) << shift);
    }
    (integer == 0).then_some(0)
}

/// A scale for values near `x`, with `spare` bits for smaller ones.
fn scale_for(x: f64, spare: i32) -> i32 {
    (decompose(x).1 - spare).clamp(*USUAL_SCALES.start(), *USUAL_SCALES.end())
}

/// Its fields, and those of [`Scatter`], are part of the format of online state.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Sum {
    fixed: i128,
    scale: i32,
    wide: Option<Box<ExactSum>>,
}

impl Sum {
    #[inline(always)]
    pub fn add(&mut self, x: f64) {
        match in_units(x, self.scale, 112).and_then(|units| self.fixed.checked_add(units)) {
            Some(sum) => self.fixed = sum,
            None => self.add_unusual(x),
        }
    }

    #[cold]
    fn add_unusual(&mut self, x: f64) {
        if self.fixed == 0 {
            self.scale = scale_for(x, 30);
            if let Some(units) = in_units(x, self.scale, 112) {
                self.fixed = units;
                return;
            }
        }
        let (integer, exponent) = decompose(x);
        self.wide.get_or_insert_default().add(integer.into(), exponent);
    }

    pub fn clear(&mut self) {
        (self.fixed, self.wide) = (0, None);
    }

    pub fn merge(&mut self, other: &Self) {
        match self.fixed.checked_add(other.fixed) {
            Some(sum) if self.scale == other.scale || self.fixed == 0 => (self.fixed, self.scale) = (sum, other.scale),
            _ if other.fixed == 0 => {}
            _ => self.wide.get_or_insert_default().add(other.fixed, other.scale),
        }
        other.wide.iter().for_each(|wide| self.wide.get_or_insert_default().merge(wide));
    }

    /// The float nearest to the sum over `divisor`.
    #[inline(always)]
    pub fn over(&self, divisor: u64) -> f64 {
        if let Some(wide) = &self.wide {
            return self.wide_over(wide, divisor);
        }
        if self.fixed == 0 {
            return 0.0;
        }
        // The quotient gets 62 or 63 bits. Its last is set if any were lost, so that it rounds as the true one does.
        let (magnitude, cut) = (self.fixed.unsigned_abs(), 2 + divisor.leading_zeros());
        let top = magnitude << magnitude.leading_zeros();
        let (quotient, is_exact) = if divisor == 1 {
            ((top >> 66 << 1) as u64, top << 62 == 0)
        } else {
            let quotient = ((top >> cut) / u128::from(divisor)) as u64;
            (quotient, (u128::from(quotient) * u128::from(divisor)) << cut == top)
        };
        let exponent = self.scale + cut as i32 - magnitude.leading_zeros() as i32;
        let unit = f64::from_bits(((exponent + 1023) as u64) << 52 | u64::from(self.fixed < 0) << 63);
        (quotient as i64 | i64::from(!is_exact)) as f64 * unit
    }

    #[cold]
    fn wide_over(&self, wide: &ExactSum, divisor: u64) -> f64 {
        let mut all = wide.clone();
        all.add(self.fixed, self.scale);
        all.total().over(divisor.into())
    }
}

/// The sums that give a sample's deviation.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Scatter {
    values: i128,
    #[serde(serialize_with = "save_halves", deserialize_with = "load_halves")]
    squares: i256,
    scale: i32,
    /// The values that didn't fit, and their squares.
    wide: Option<Box<[ExactSum; 2]>>,
}

fn save_halves<S: Serializer>(number: &i256, serializer: S) -> Result<S::Ok, S::Error> {
    number.to_parts().serialize(serializer)
}

fn load_halves<'de, D: Deserializer<'de>>(deserializer: D) -> Result<i256, D::Error> {
    Deserialize::deserialize(deserializer).map(|(low, high)| i256::from_parts(low, high))
}

impl Scatter {
    /// With fewer values than this, of 100 bits each, no product passes 256 bits.
    const MOST_VALUES: u64 = 1 << 26;

    /// `sign` is 1 as `x` enters, and -1 as it leaves. `count` values were there before.
    #[inline]
    pub fn add(&mut self, x: f64, sign: i128, count: u64) {
        if count == 0 || (self.values == 0 && self.squares == i256::ZERO) {
            self.scale = scale_for(x, 24);
        }
        let units = in_units(x, self.scale, 100);
        if let Some((units, values)) = units.and_then(|units| Some((units, self.values.checked_add(sign * units)?))) {
            self.values = values;
            self.squares =
                self.squares.wrapping_add(i256::from_i128(units).wrapping_mul(i256::from_i128(sign * units)));
        } else {
            let ((integer, exponent), [values, squares]) = (decompose(x), &mut **self.wide.get_or_insert_default());
            values.add(sign * i128::from(integer), exponent);
            squares.add(sign * i128::from(integer).pow(2), 2 * exponent);
        }
    }

    pub fn clear(&mut self) {
        *self = Self::default();
    }

    /// `count` is at least 2. Only `n Σx² - (Σx)²` is exact; it is rounded once, then divided and rooted.
    pub fn deviation(&self, count: u64) -> f64 {
        let (top, exponent) = if self.wide.is_none() && count < Self::MOST_VALUES {
            let values = i256::from_i128(self.values);
            let scatter =
                self.squares.wrapping_mul(i256::from_i128(count.into())).wrapping_sub(values.wrapping_mul(values));
            let (low, high) = scatter.to_parts();
            let bits = if high == 0 { 128 - low.leading_zeros() } else { 256 - high.leading_zeros() };
            let cut = bits.saturating_sub(63) as u8;
            let top = scatter >> cut;
            (top.as_i128() as u64 | u64::from(top << cut != scatter), 2 * self.scale + i32::from(cut))
        } else {
            let Dyadic { integer, exponent } = self.wide_scatter(count);
            let cut = integer.bits().saturating_sub(63);
            let is_inexact = integer.trailing_zeros().is_some_and(|zeros| zeros < cut);
            ((integer >> cut).iter_u64_digits().next().unwrap_or(0) | u64::from(is_inexact), exponent + cut as i32)
        };
        let variance = top as f64 * f64::from(1 + (exponent & 1)) / (count as f64 * (count - 1) as f64);
        libm::scalbn(variance.sqrt(), exponent >> 1)
    }

    fn wide_scatter(&self, count: u64) -> Dyadic {
        let [mut values, mut squares] = self.wide.as_deref().cloned().unwrap_or_default();
        let (low, high) = self.squares.to_parts();
        values.add(self.values, self.scale);
        for (digit, place) in [(i128::from(low as u64), 0), ((low >> 64) as i128, 64), (high, 128)] {
            squares.add(digit, 2 * self.scale + place);
        }
        let (sum, mut squares) = (values.total(), squares.total());
        squares.integer *= count;
        squares.minus(Dyadic { integer: &sum.integer * &sum.integer, exponent: 2 * sum.exponent })
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::stats::Moments;

    fn floats() -> impl Strategy<Value = Vec<f64>> {
        let any = proptest::num::f64::NORMAL | proptest::num::f64::SUBNORMAL | proptest::num::f64::ZERO;
        proptest::collection::vec(prop_oneof![20 => -1e3..1e3, 3 => -1e13..1e13, 3 => Just(0.1), 1 => any], 2..12)
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..ProptestConfig::with_cases(2000) })]

        #[test]
        fn values_that_have_left_leave_no_trace(gone in floats(), frame in floats()) {
            let (mut sum, mut scatter, mut fresh, mut exact) = <(Sum, Scatter, Scatter, Moments)>::default();
            for (count, &x) in gone.iter().chain(&frame).enumerate() {
                sum.add(x);
                scatter.add(x, 1, count as u64);
            }
            for (left, &x) in gone.iter().enumerate() {
                sum.add(-x);
                scatter.add(x, -1, (gone.len() + frame.len() - left) as u64);
            }
            frame.iter().enumerate().for_each(|(count, &x)| fresh.add(x, 1, count as u64));
            exact.update(&frame);
            let count = frame.len() as u64;
            prop_assert_eq!([sum.over(1), sum.over(count)], [exact.sum(), exact.mean()]);
            prop_assert_eq!(scatter.deviation(count), fresh.deviation(count));
            prop_assert!(scatter.deviation(count).to_bits().abs_diff(exact.deviation(1).to_bits()) <= 2);
        }
    }
}
