//! Arithmetic and functions of numbers. Integers give null on overflow.

use super::cast::to_integers;
use super::{Nullable, map, map2};
use crate::column::{Column, NULL};
use crate::math;

/// Takes two floats or two integers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Arithmetic {
    Add,
    Subtract,
    Multiply,
    /// Null for a divisor of zero, as are the next four.
    Divide,
    /// Rounds towards zero.
    Quotient,
    /// Rounds down, for a positive divisor.
    FloorQuotient,
    Remainder,
    /// Spark's `pmod`.
    Modulo,
    /// IEEE division.
    Ratio,
    Power,
    Hypot,
    Atan2,
    BitAnd,
    BitOr,
    BitXor,
}

/// Takes a float. The first two take an integer too.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Math {
    Negate,
    Abs,
    Sign,
    /// Gives an integer, as does `Ceil`.
    Floor,
    Ceil,
    Rint,
    /// The nearest 32-bit float.
    Single,
    Sqrt,
    Cbrt,
    Exp,
    Expm1,
    /// Null outside its domain, as are the next three.
    Ln,
    Log2,
    Log10,
    Log1p,
    Sin,
    Cos,
    Tan,
    Asin,
    Acos,
    Atan,
    Sinh,
    Cosh,
    Tanh,
}

/// A function passed by name is called through a shim, which may stay out of line and so not be vectorised.
macro_rules! inlined {
    ($function:path) => {
        #[inline(always)]
        |x| $function(x)
    };
}

// Which NaN an operation gives differs between CPUs, so null is carried across by a select.

#[inline(always)]
fn unary(values: &[f64], out: &mut Vec<f64>, f: impl Fn(f64) -> f64) {
    above(f64::NAN, values, out, f);
}

/// Null at or below `floor`.
#[inline(always)]
fn above(floor: f64, values: &[f64], out: &mut Vec<f64>, f: impl Fn(f64) -> f64) {
    map(
        values,
        out,
        #[inline(always)]
        move |x| {
            let result = f(x);
            if x.is_null() | (x <= floor) { NULL } else { result }
        },
    );
}

#[inline(always)]
fn binary(a: &[f64], b: &[f64], out: &mut Vec<f64>, f: impl Fn(f64, f64) -> f64) {
    map2(
        a,
        b,
        out,
        #[inline(always)]
        move |a, b| {
            let result = f(a, b);
            if a.is_null() | b.is_null() { NULL } else { result }
        },
    );
}

/// As in Spark, NaN gives 0.
#[inline(always)]
fn whole(values: &[f64], out: &mut Vec<Option<i64>>, round: impl Fn(f64) -> f64 + Copy) {
    to_integers(values, out, round, |x| {
        let is_too_large = x < i64::MIN as f64 || x >= i64::MAX as f64;
        (!x.is_null() && !is_too_large).then_some(round(x) as i64)
    });
}

impl Arithmetic {
    pub(super) fn apply(self, left: &Column, right: &Column, out: &mut Column) {
        match out {
            Column::Floats(out) => self.floats(left.floats(), right.floats(), out),
            _ => self.integers(left.integers(), right.integers(), out.integers_mut()),
        }
    }

    fn floats(self, a: &[f64], b: &[f64], out: &mut Vec<f64>) {
        match self {
            Self::Add => binary(a, b, out, |a, b| a + b),
            Self::Subtract => binary(a, b, out, |a, b| a - b),
            Self::Multiply => binary(a, b, out, |a, b| a * b),
            Self::Divide => binary(a, b, out, |a, b| if b == 0.0 { NULL } else { a / b }),
            Self::Ratio => binary(a, b, out, |a, b| a / b),
            Self::Remainder => binary(a, b, out, |a, b| if b == 0.0 { NULL } else { libm::fmod(a, b) }),
            Self::Modulo => binary(a, b, out, |a, b| match libm::fmod(a, b) {
                _ if b == 0.0 => NULL,
                rest if rest < 0.0 => libm::fmod(rest + b, b),
                rest => rest,
            }),
            // Unlike IEEE's, Java's power of 1 has no exceptions to NaN.
            Self::Power => binary(
                a,
                b,
                out,
                #[inline(always)]
                |a, b| {
                    if a.abs() == 1.0 && !b.is_finite() { f64::NAN } else { math::pow(a, b) }
                },
            ),
            Self::Hypot => binary(a, b, out, libm::hypot),
            Self::Atan2 => binary(a, b, out, |a, b| libm::atan2(a + 0.0, b + 0.0)),
            _ => unreachable!("{self:?} takes integers"),
        }
    }

    fn integers(self, a: &[Option<i64>], b: &[Option<i64>], out: &mut Vec<Option<i64>>) {
        let remainder = |a: i64, b: i64| (b != 0).then(|| a.wrapping_rem(b));
        match self {
            Self::Add => map2(a, b, out, |a, b| a?.checked_add(b?)),
            Self::Subtract => map2(a, b, out, |a, b| a?.checked_sub(b?)),
            Self::Multiply => map2(a, b, out, |a, b| a?.checked_mul(b?)),
            Self::Quotient => map2(a, b, out, |a, b| a?.checked_div(b?)),
            Self::FloorQuotient => map2(a, b, out, |a, b| a?.checked_div_euclid(b?)),
            Self::Remainder => map2(a, b, out, |a, b| remainder(a?, b?)),
            Self::Modulo => map2(a, b, out, |a, b| match remainder(a?, b?)? {
                rest @ ..0 => remainder(rest.wrapping_add(b?), b?),
                rest => Some(rest),
            }),
            Self::BitAnd => map2(a, b, out, |a, b| Some(a? & b?)),
            Self::BitOr => map2(a, b, out, |a, b| Some(a? | b?)),
            Self::BitXor => map2(a, b, out, |a, b| Some(a? ^ b?)),
            _ => unreachable!("{self:?} takes floats"),
        }
    }
}

impl Math {
    pub(super) fn apply(self, column: &Column, out: &mut Column) {
        match (self, out) {
            (_, Column::Floats(out)) => self.floats(column.floats(), out),
            (Self::Floor, out) => whole(column.floats(), out.integers_mut(), inlined!(f64::floor)),
            (Self::Ceil, out) => whole(column.floats(), out.integers_mut(), inlined!(f64::ceil)),
            (Self::Negate, out) => map(column.integers(), out.integers_mut(), |n| n?.checked_neg()),
            (_, out) => map(column.integers(), out.integers_mut(), |n| n?.checked_abs()),
        }
    }

    fn floats(self, x: &[f64], out: &mut Vec<f64>) {
        match self {
            Self::Negate => unary(x, out, |x| -x),
            Self::Abs => unary(x, out, f64::abs),
            Self::Sign => unary(x, out, |x| if x == 0.0 { x } else { x.signum() }),
            Self::Floor | Self::Ceil => unreachable!("{self:?} gives integers"),
            Self::Rint => unary(x, out, f64::round_ties_even),
            Self::Single => unary(x, out, |x| f64::from(x as f32)),
            Self::Sqrt => unary(x, out, f64::sqrt),
            Self::Cbrt => unary(x, out, libm::cbrt),
            Self::Exp => unary(x, out, inlined!(math::exp)),
            Self::Expm1 => unary(x, out, inlined!(math::exp_m1)),
            Self::Ln => above(0.0, x, out, inlined!(math::ln)),
            Self::Log2 => above(0.0, x, out, inlined!(math::log2)),
            Self::Log10 => above(0.0, x, out, inlined!(math::log10)),
            Self::Log1p => above(-1.0, x, out, inlined!(math::ln_1p)),
            Self::Sin => unary(x, out, inlined!(math::sin)),
            Self::Cos => unary(x, out, inlined!(math::cos)),
            Self::Tan => unary(x, out, libm::tan),
            Self::Asin => unary(x, out, libm::asin),
            Self::Acos => unary(x, out, libm::acos),
            Self::Atan => unary(x, out, libm::atan),
            Self::Sinh => unary(x, out, libm::sinh),
            Self::Cosh => unary(x, out, libm::cosh),
            Self::Tanh => unary(x, out, libm::tanh),
        }
    }
}
