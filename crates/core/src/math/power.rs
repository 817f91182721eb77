//! The Box-Cox and Yeo-Johnson transforms, in forms that stay accurate for an exponent near zero.

use super::{exp, exp_m1, ln, ln_1p, select};

/// `(x^exponent - 1) / exponent`, given `ln(x)`. For an exponent of 0 it is `ln(x)`.
#[inline(always)]
pub fn power_of_log(log: f64, exponent: f64) -> f64 {
    select(exponent == 0.0, log, exp_m1(exponent * log) / exponent)
}

/// The inverse of [`power_of_log`]. NaN for a value that it can't give.
#[inline(always)]
fn log_of_power(y: f64, exponent: f64) -> f64 {
    select(exponent * y > -1.0, select(exponent == 0.0, y, ln_1p(exponent * y) / exponent), f64::NAN)
}

/// Yeo and Johnson's exponent for the side of zero that `x` is on.
#[inline(always)]
fn side_exponent(x: f64, exponent: f64) -> f64 {
    select(x < 0.0, 2.0 - exponent, exponent)
}

#[inline(always)]
pub fn box_cox(x: f64, exponent: f64) -> f64 {
    power_of_log(ln(x), exponent)
}

#[inline(always)]
pub fn inverse_box_cox(y: f64, exponent: f64) -> f64 {
    exp(log_of_power(y, exponent))
}

#[inline(always)]
pub fn yeo_johnson(x: f64, exponent: f64) -> f64 {
    power_of_log(ln_1p(x.abs()), side_exponent(x, exponent)).copysign(x)
}

#[inline(always)]
pub fn inverse_yeo_johnson(y: f64, exponent: f64) -> f64 {
    exp_m1(log_of_power(y.abs(), side_exponent(y, exponent))).copysign(y)
}
