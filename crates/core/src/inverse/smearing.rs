//! Duan's smearing. A model that is right on average about `ln(y)` predicts too little of `y`, by a factor that is
//! the mean of `exp(residual)`.

use super::Route;
use crate::error::{Error, Result};
use crate::math;
use crate::ops::{Curve, Op, Real};
use crate::plan::Undo;
use crate::stats::Moments;

/// A way back that is one exponential among linear operations.
pub struct Exponential {
    /// What turns a difference between predictions into one between natural logs.
    slope: f64,
    /// Whether the result is one less than the power.
    is_less_one: bool,
}

pub fn is_exponential(op: &Op) -> bool {
    matches!(op, Op::Curve(Curve::Exp | Curve::Expm1 | Curve::Raise(_)))
}

impl Exponential {
    pub fn of(route: &Route) -> Option<Self> {
        let (mut slope, mut found) = (1.0, None);
        for link in &route.links {
            let ops = match &link.undo {
                Undo::Needless => continue,
                Undo::Floats(ops, _) => ops,
                _ => return None,
            };
            for op in ops {
                let Op::Curve(curve) = op else { return None };
                match *curve {
                    Curve::Stretch { factor: Real(factor), .. } => slope *= factor,
                    Curve::Scale { spread: Real(spread), .. } => slope /= spread,
                    _ if found.is_some() => return None,
                    Curve::Exp | Curve::Expm1 => found = Some(Self { slope, is_less_one: *curve == Curve::Expm1 }),
                    Curve::Raise(Real(base)) => {
                        found = Some(Self { slope: slope * math::ln(base), is_less_one: false })
                    }
                    _ => return None,
                }
            }
        }
        found
    }

    pub fn factor(&self, actual: &[f64], predicted: &[f64]) -> Result<f64> {
        if actual.len() != predicted.len() || actual.is_empty() {
            return Err(Error::data(format!(
                "`actual` has {} values and `predicted` {}. Give one of each for every row, and at least one row.",
                actual.len(),
                predicted.len()
            )));
        }
        for (name, values) in [("actual", actual), ("predicted", predicted)] {
            let unusable = values.iter().filter(|value| !value.is_finite()).count();
            if unusable > 0 {
                return Err(Error::data(format!(
                    "`{name}` is missing or infinite in {unusable} of its rows. Leave those rows out."
                )));
            }
        }
        let ratios: Vec<_> = actual.iter().zip(predicted).map(|(a, p)| math::exp((a - p) * self.slope)).collect();
        let mut moments = Moments::default();
        moments.update(&ratios);
        // Logs with a deviation of 5, far noisier than any useful model, give less than this.
        const LARGEST: f64 = 1e6;
        // Nor is a useful model's typical prediction out by a factor of 20.
        let bias = actual.iter().zip(predicted).map(|(a, p)| (a - p) * self.slope).sum::<f64>() / actual.len() as f64;
        // Or by more than the target itself varies, where there are rows enough to tell.
        let mut targets = Moments::default();
        targets.update(actual);
        let spread = if actual.len() < 30 { 3.0 } else { (targets.deviation(0) * self.slope.abs()).clamp(0.5, 3.0) };
        if moments.count() < ratios.len() as u64
            || !(1.0 / LARGEST..LARGEST).contains(&moments.mean())
            || bias.abs() > spread
        {
            return Err(Error::data(
                "`actual` and `predicted` are too far apart to be in the same units. Give both as the model saw them, \
                 after the recipe's steps.",
            ));
        }
        Ok(moments.mean())
    }

    /// What follows the exponential.
    pub fn correction(&self, factor: f64) -> Curve {
        Curve::Stretch { factor: Real(factor), offset: Real(if self.is_less_one { factor - 1.0 } else { 0.0 }) }
    }
}
