//! Elementary functions that give the same bits on every CPU, each within 1 ulp.
//!
//! The logs and exponentials have no branches, tables or conversions, only arithmetic and choices between values
//! already computed, so a plain loop over one of them vectorises. For a slice of logs, [`Logarithm::of_each`] is
//! quicker still.
//!
//! [`ln`], [`ln_1p`], [`exp`] and [`exp_m1`] round as Java's `StrictMath` does, which Spark uses. That means
//! fdlibm's algorithms, with their coefficients, thresholds and order of operations. (`ln_1p` leaves out a shortcut for
//! sums near a power of two, and a slip at one point near -0.2929.) Spark's `log2` and `log10` can be nearly 2 ulp out,
//! so [`log2`] and [`log10`] don't follow them.

mod exp;
mod log;
mod normal;
mod power;
#[cfg(test)]
mod tests;
mod wave;

pub use exp::{exp, exp_m1};
pub use libm::{cos, pow, sin};
pub use log::{Ln, Ln1p, Log2, Log10, Logarithm, SignedLn1p};
pub use normal::{CENTRE, LEAST_SHARE, TAIL, normal_quantile, normal_share};
pub use power::{box_cox, inverse_box_cox, inverse_yeo_johnson, power_of_log, yeo_johnson};
pub use wave::{MOST_TURNS, turns, wave};

/// The natural logarithm.
#[inline(always)]
pub fn ln(x: f64) -> f64 {
    Ln::of(x)
}

/// `ln(1 + x)`, accurate near zero.
#[inline(always)]
pub fn ln_1p(x: f64) -> f64 {
    Ln1p::of(x)
}

/// The logarithm to base 2, exact for powers of 2.
#[inline(always)]
pub fn log2(x: f64) -> f64 {
    Log2::of(x)
}

/// The logarithm to base 10, exact for powers of 10.
#[inline(always)]
pub fn log10(x: f64) -> f64 {
    Log10::of(x)
}

/// A constant as the sum of two floats. `high` ends in enough zeros for its products to be exact.
#[derive(Clone, Copy)]
struct Split {
    high: f64,
    low: f64,
}

const LN_2: Split = Split { high: 0.6931471803691238, low: 1.9082149292705877e-10 };

const TWO_52: f64 = (1u64 << 52) as f64;

/// The least float whose upper 32 bits are `word`.
#[inline(always)]
const fn from_high_word(word: u32) -> f64 {
    f64::from_bits((word as u64) << 32)
}

/// Unlike an `if` around the arithmetic, this has both values computed first, as vector code needs.
#[inline(always)]
fn select(condition: bool, yes: f64, no: f64) -> f64 {
    if condition { yes } else { no }
}

/// The nearest integer to a small `x`. `f64::round_ties_even` is a library call on older CPUs.
#[inline(always)]
fn round(x: f64) -> f64 {
    (x + 1.5 * TWO_52) - 1.5 * TWO_52
}

/// The polynomial with these coefficients, lowest degree first, by Horner's rule.
#[inline(always)]
fn polynomial<const N: usize>(x: f64, coefficients: [f64; N]) -> f64 {
    let mut sum = coefficients[N - 1];
    for degree in (0..N - 1).rev() {
        sum = sum * x + coefficients[degree];
    }
    sum
}
