//! Exponentials. Each writes its argument as `k ln(2) + r` with `|r|` at most about `ln(2) / 2`, finds `exp(r)` from
//! a rational function, and scales by `2^k`.

use std::f64::consts::LOG2_E;

use super::{LN_2, TWO_52, from_high_word, polynomial, round, select};

/// The minimax fit of `(r coth(r/2) - 2) / r²`, in powers of `r²`.
const EXP: [f64; 5] =
    [0.16666666666666602, -0.0027777777777015593, 6.613756321437934e-5, -1.6533902205465252e-6, 4.1381367970572385e-8];

/// The minimax fit of `6 (coth(r/2) - 2/r) / r`, in powers of `r²/2`.
const EXP_M1: [f64; 6] = [
    1.0,
    -0.03333333333333313,
    0.0015873015872548146,
    -7.93650757867488e-5,
    4.008217827329362e-6,
    -2.0109921818362437e-7,
];

/// `e^x`.
#[inline(always)]
pub fn exp(x: f64) -> f64 {
    let (k, high, low) = reduce(x, -746.0);
    let r = high - low;
    let square = r * r;
    let c = r - square * polynomial(square, EXP);
    let result = scale(1.0 - ((low - r * c / (2.0 - c)) - high), k);
    select(x.abs() >= from_high_word(0x3e30_0000), result, 1.0 + x)
}

/// `e^x - 1`, accurate near zero.
#[inline(always)]
pub fn exp_m1(x: f64) -> f64 {
    let (k, high, low) = reduce(x, -40.0);
    let r = high - low;
    let lost = (high - r) - low;
    let half_square = r * (0.5 * r);
    let p = polynomial(half_square, EXP_M1);
    let t = 3.0 - p * (0.5 * r);
    // `exp(r) = 1 + r - excess`
    let excess = (r * (half_square * ((p - t) / (6.0 - r * t)) - lost) - lost) - half_square;

    // Before scaling, the 1 to subtract is `unit`. Where it goes in the sum, to cancel least, depends on its size.
    let is_extreme = !(-1.0..=56.0).contains(&k);
    let unit = select(is_extreme, 0.0, power_of_two(-k));
    let sum = select((k >= 20.0) & !is_extreme, (r - (excess + unit)) + 1.0, (1.0 - unit) - (excess - r));
    let sum = select((k == 1.0) & (r < -0.25), (r + 0.5) - excess, sum);
    let result = scale(sum, k) - select(is_extreme, 1.0, 0.0);
    select(x.abs() >= from_high_word(0x3c90_0000), result, x)
}

/// `(k, high, low)`, where `r = high - low`. Below `least` and above 710 the result no longer changes.
#[inline(always)]
fn reduce(x: f64, least: f64) -> (f64, f64, f64) {
    let x = select(x > least, x, least);
    let x = select(x < 710.0, x, 710.0);
    let halfway = x.abs() * LOG2_E + 0.5;
    let nearest = round(halfway);
    let floor = nearest - select(nearest > halfway, 1.0, 0.0);
    let k = select(x.abs() < from_high_word(0x3fd6_2e43), 0.0, floor.copysign(x));
    (k, x - k * LN_2.high, k * LN_2.low)
}

/// `x * 2^k`, in two steps since `2^k` alone may overflow or be subnormal.
#[inline(always)]
fn scale(x: f64, k: f64) -> f64 {
    let half = round(0.5 * k);
    x * power_of_two(half) * power_of_two(k - half)
}

/// `2^k` for a whole `k` from -1022 to 1023. Adding 2^52 leaves an integer in the low bits.
#[inline(always)]
fn power_of_two(k: f64) -> f64 {
    f64::from_bits((k + (TWO_52 + 1023.0)).to_bits() << 52)
}
