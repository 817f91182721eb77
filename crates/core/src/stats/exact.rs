//! Sums that never round, and the one rounding that turns them into floats.

use num_bigint::{BigInt, BigUint, Sign};
use serde::{Deserialize, Serialize};

/// The exponent of the smallest positive float.
pub const MIN_EXPONENT: i32 = -1074;

/// A finite float as `integer * 2^exponent`.
#[inline]
pub fn decompose(value: f64) -> (i64, i32) {
    let bits = value.to_bits() as i64;
    let (biased, fraction) = ((bits >> 52) as i32 & 0x7ff, bits & ((1 << 52) - 1));
    let magnitude = fraction | i64::from(biased != 0) << 52;
    (if bits < 0 { -magnitude } else { magnitude }, MIN_EXPONENT + (biased - 1).max(0))
}

/// A sum of terms `integer * 2^exponent`. It stores only the range of digits that its terms have reached.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct ExactSum {
    /// The place of the first digit.
    lowest: i16,
    /// In base 2^64, least first. Each has room for 2^63 terms, so carries can wait until the sum is read.
    digits: Vec<i128>,
}

impl ExactSum {
    #[inline]
    pub fn add(&mut self, integer: i128, exponent: i32) {
        if integer == 0 {
            return;
        }
        let shift = exponent & 63;
        let upper = integer >> 1 >> (63 - shift);
        let digits = self.places(exponent >> 6, 3);
        digits[0] += i128::from((integer as u64) << shift);
        digits[1] += i128::from(upper as u64);
        digits[2] += upper >> 64;
    }

    pub fn merge(&mut self, other: &Self) {
        if !other.digits.is_empty() {
            let digits = self.places(other.lowest.into(), other.digits.len());
            digits.iter_mut().zip(&other.digits).for_each(|(digit, other)| *digit += other);
        }
    }

    pub fn total(&self) -> Dyadic {
        let integer = self.digits.iter().rev().fold(BigInt::ZERO, |upper, &digit| (upper << 64) + digit);
        Dyadic { integer, exponent: i32::from(self.lowest) * 64 }
    }

    /// The `len` digits from place `first` up.
    #[inline]
    fn places(&mut self, first: i32, len: usize) -> &mut [i128] {
        let lowest = i32::from(self.lowest);
        if first < lowest || (first - lowest) as usize + len > self.digits.len() {
            self.widen(first, len);
        }
        &mut self.digits[(first - i32::from(self.lowest)) as usize..][..len]
    }

    #[cold]
    fn widen(&mut self, first: i32, len: usize) {
        let old = if self.digits.is_empty() { first } else { self.lowest.into() };
        let lowest = old.min(first);
        let end = (old + self.digits.len() as i32).max(first + len as i32);
        let mut digits = vec![0; (end - lowest) as usize];
        digits[(old - lowest) as usize..][..self.digits.len()].copy_from_slice(&self.digits);
        *self = Self { lowest: lowest as i16, digits };
    }
}

/// `integer * 2^exponent`, exactly.
pub struct Dyadic {
    pub integer: BigInt,
    pub exponent: i32,
}

impl Dyadic {
    pub fn minus(self, other: Self) -> Self {
        let exponent = self.exponent.min(other.exponent);
        let aligned = |term: Self| term.integer << (term.exponent - exponent);
        Self { integer: aligned(self) - aligned(other), exponent }
    }

    /// The float nearest to `self / divisor`.
    pub fn over(&self, divisor: u128) -> f64 {
        let (quotient, exponent, inexact) = self.divide(divisor);
        let magnitude = round(&quotient, exponent, inexact);
        if self.integer.sign() == Sign::Minus { -magnitude } else { magnitude }
    }

    /// The float nearest to the square root of `|self| / divisor`.
    pub fn root_over(&self, divisor: u128) -> f64 {
        let (quotient, exponent, inexact) = self.divide(divisor);
        let root = quotient.sqrt();
        round(&root, exponent / 2, inexact || &root * &root != quotient)
    }

    /// `|self| / divisor` cut to 128 bits or more, its exponent (even, for roots), and whether the cut lost anything.
    fn divide(&self, divisor: u128) -> (BigUint, i32, bool) {
        let magnitude = self.integer.magnitude();
        let wanted = 128 + u64::from(u128::BITS - divisor.leading_zeros());
        let exponent = (self.exponent - wanted.saturating_sub(magnitude.bits()) as i32) & !1;
        let dividend = magnitude << (self.exponent - exponent);
        let quotient = &dividend / divisor;
        let inexact = &quotient * divisor != dividend;
        (quotient, exponent, inexact)
    }
}

/// The float nearest to `integer * 2^exponent`, or to a shade more if `inexact`; ties go to even.
/// `integer` is zero or has more bits than a float.
fn round(integer: &BigUint, exponent: i32, inexact: bool) -> f64 {
    let Some(zeros) = integer.trailing_zeros() else { return 0.0 };
    let last_place = (exponent + integer.bits() as i32 - 53).max(MIN_EXPONENT);
    let dropped = (last_place - exponent) as u64;
    let kept = (integer >> dropped).iter_u64_digits().next().unwrap_or(0);
    let up = integer.bit(dropped - 1) && (inexact || zeros < dropped - 1 || kept % 2 == 1);
    // The leading bit, and any carry from rounding up, add into the exponent field.
    let field = (last_place - MIN_EXPONENT).min(0x7ff) as u64;
    f64::from_bits(((field << 52) + kept + u64::from(up)).min(f64::INFINITY.to_bits()))
}
