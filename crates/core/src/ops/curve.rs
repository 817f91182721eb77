//! Functions from one float to another. NaN is missing, and so is the result for a value outside the domain.

use super::{Real, map};
use crate::math::{self, Logarithm};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Curve {
    /// Replaces a missing value.
    Fill(Real),
    /// 1 for this position, and 0 for any other or none.
    Flag(u32),
    /// Makes an infinity missing.
    Finite,
    Ln,
    Log10,
    Log2,
    Log1p,
    /// `sign(x) * log1p(abs(x))`
    SignedLog,
    Exp,
    Expm1,
    /// `sign(x) * expm1(abs(x))`
    SignedExp,
    /// This base to the power of `x`.
    Raise(Real),
    /// The whole number that `x` is, but for rounding.
    Whole,
    /// `(x - centre) / spread`
    Scale {
        centre: Real,
        spread: Real,
    },
    /// `x * factor + offset`
    Stretch {
        factor: Real,
        offset: Real,
    },
    /// Moves a value beyond a limit to that limit.
    Clip {
        low: Real,
        high: Real,
    },
    /// Keeps only finite values above this one.
    Above(Real),
    /// The place in a cycle, from -1/2 to 1/2 of a turn.
    Turns {
        period: Real,
    },
    /// Of a place from [`Curve::Turns`].
    Sine,
    Cosine,
    /// With this exponent.
    BoxCox(Real),
    InverseBoxCox(Real),
    YeoJohnson(Real),
    InverseYeoJohnson(Real),
    /// The standard normal value that has this share below it, up to about 5.2 either way.
    NormalQuantile,
    NormalShare,
}

/// Evaluates `$use` with `$f` bound to the curve's function, so that a loop is compiled for each curve.
macro_rules! with_function {
    ($curve:expr, |$f:ident| $use:expr) => {{
        macro_rules! each {
            (|$x:ident| $body:expr) => {{
                let $f = std::convert::identity(
                    #[inline(always)]
                    move |$x: f64| -> f64 { $body },
                );
                $use
            }};
        }
        match *$curve {
            Curve::Fill(Real(value)) => each!(|x| if x.is_nan() { value } else { x }),
            Curve::Flag(position) => each!(|x| if x == f64::from(position) { 1.0 } else { 0.0 }),
            Curve::Finite => each!(|x| finite(x)),
            Curve::Ln => each!(|x| finite(math::ln(x))),
            Curve::Log10 => each!(|x| finite(math::log10(x))),
            Curve::Log2 => each!(|x| finite(math::log2(x))),
            Curve::Log1p => each!(|x| finite(math::ln_1p(x))),
            Curve::SignedLog => each!(|x| finite(math::ln_1p(x.abs()).copysign(x))),
            Curve::Exp => each!(|x| finite(math::exp(x))),
            Curve::Expm1 => each!(|x| finite(math::exp_m1(x))),
            Curve::SignedExp => each!(|x| finite(math::exp_m1(x.abs()).copysign(x))),
            Curve::Raise(Real(base)) => each!(|x| finite(math::pow(base, x))),
            Curve::Whole => each!(|x| if (x - x.round()).abs() < 1e-3 { x.round() + 0.0 } else { f64::NAN }),
            Curve::Scale { centre: Real(centre), spread: Real(spread) } if centre.abs() < HUGE => {
                each!(|x| finite((x - centre) / spread))
            }
            Curve::Scale { centre: Real(centre), spread: Real(spread) } => {
                each!(|x| finite((0.5 * x - 0.5 * centre) / spread * 2.0))
            }
            Curve::Stretch { factor: Real(factor), offset: Real(offset) } => each!(|x| finite(x * factor + offset)),
            Curve::Clip { low: Real(low), high: Real(high) } => each!(|x| {
                let raised = if x < low { low } else { x };
                if raised > high { high } else { raised }
            }),
            Curve::Above(Real(bound)) => each!(|x| if x > bound { finite(x) } else { f64::NAN }),
            Curve::Turns { period: Real(period) } => each!(|x| math::turns(x, period)),
            Curve::Sine => each!(|x| math::wave(x, 0.0)),
            Curve::Cosine => each!(|x| math::wave(x, 1.0)),
            Curve::BoxCox(Real(exponent)) => each!(|x| finite(math::box_cox(x, exponent))),
            Curve::InverseBoxCox(Real(exponent)) => each!(|y| finite(math::inverse_box_cox(y, exponent))),
            Curve::YeoJohnson(Real(1.0)) | Curve::InverseYeoJohnson(Real(1.0)) => each!(|x| finite(x)),
            Curve::YeoJohnson(Real(exponent)) => each!(|x| finite(math::yeo_johnson(x, exponent))),
            Curve::InverseYeoJohnson(Real(exponent)) => each!(|y| finite(math::inverse_yeo_johnson(y, exponent))),
            Curve::NormalQuantile => each!(|x| math::normal_quantile(x)),
            Curve::NormalShare => each!(|x| math::normal_share(x)),
        }
    }};
}

/// Subtracting anything smaller from a finite float can't overflow.
pub const HUGE: f64 = 1e290;

#[inline(always)]
fn finite(x: f64) -> f64 {
    if x.abs() < f64::INFINITY { x } else { f64::NAN }
}

impl Curve {
    pub fn clip(low: Option<f64>, high: Option<f64>) -> Self {
        Self::Clip { low: Real(low.unwrap_or(f64::NEG_INFINITY)), high: Real(high.unwrap_or(f64::INFINITY)) }
    }

    pub fn apply(&self, values: &[f64], out: &mut Vec<f64>) {
        let of_each = match self {
            Self::Ln => math::Ln::of_each,
            Self::Log10 => math::Log10::of_each,
            Self::Log2 => math::Log2::of_each,
            Self::Log1p => math::Ln1p::of_each,
            Self::SignedLog => math::SignedLn1p::of_each,
            _ => return with_function!(self, |f| map(values, out, f)),
        };
        of_each(values, out);
    }

    #[inline(always)]
    pub fn at(&self, x: f64) -> f64 {
        with_function!(self, |f| f(x))
    }

    /// Whether a missing value stays missing.
    pub fn keeps_gaps(&self) -> bool {
        self.at(f64::NAN).is_nan()
    }
}
