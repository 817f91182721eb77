//! Chooses the exponent of a power transform.

use super::Method;
use crate::math;
use crate::simd::vectorised;

/// The exponent under which `sample`, rising values with their weights, is most likely to be normal.
pub fn most_likely(method: Method, sample: &[(f64, f64)]) -> f64 {
    let log = |x: f64| if method == Method::BoxCox { math::ln(x) } else { math::ln_1p(x.abs()).copysign(x) };
    let (logs, weights): (Vec<_>, Vec<_>) = sample.iter().map(|&(x, weight)| (log(x), weight)).unzip();
    let (least, most) = (logs[0], logs[logs.len() - 1]);
    if least == most {
        return 1.0;
    }
    let total: f64 = weights.iter().sum();
    let shares: Vec<_> = weights.iter().map(|weight| weight / total).collect();
    let (mean_log, mut transformed) = (average(&logs, &shares, |log| log), vec![0.0; logs.len()]);
    // On one side of zero, the transform is `exp(rate * log) / rate` but for a constant.
    let is_one_sided = method == Method::BoxCox || least >= 0.0 || most <= 0.0;
    let offset = if method == Method::YeoJohnson && most <= 0.0 { 2.0 } else { 0.0 };
    peak(|exponent| {
        let rate = exponent - offset;
        // Measured from this end, the values neither overflow nor collapse, and their spread is `exp(rate * end)` less.
        let end = if rate > 0.0 { most } else { least };
        vectorised(
            #[inline(always)]
            || {
                for (y, &log) in transformed.iter_mut().zip(&logs) {
                    let signed_rate = if log < 0.0 { exponent - 2.0 } else { exponent };
                    let (log, rate) = if is_one_sided { (log - end, rate) } else { (log, signed_rate) };
                    *y = math::power_of_log(log, rate);
                }
            },
        );
        rate * (mean_log - if is_one_sided { end } else { 0.0 }) - log_deviation(&transformed, &shares)
    })
}

/// Of rising values.
fn log_deviation(values: &[f64], shares: &[f64]) -> f64 {
    let (range, mean) = (values[values.len() - 1] - values[0], average(values, shares, |y| y));
    let unit = 1.0 / range;
    math::ln(range) + 0.5 * math::ln(average(values, shares, |y| ((y - mean) * unit) * ((y - mean) * unit)))
}

/// Adds in a fixed order, as four sums that don't wait for each other.
fn average(values: &[f64], shares: &[f64], f: impl Fn(f64) -> f64) -> f64 {
    let mut sums = [0.0; 4];
    for (values, shares) in values.chunks(4).zip(shares.chunks(4)) {
        sums.iter_mut().zip(values).zip(shares).for_each(|((sum, &value), share)| *sum += f(value) * share);
    }
    sums.iter().sum()
}

/// Where a concave function is highest: steps uphill until it falls, then narrows in by golden sections.
fn peak(mut f: impl FnMut(f64) -> f64) -> f64 {
    const SECTION: f64 = 0.3819660112501051;
    const TOLERANCE: f64 = 1e-8;
    let mut at = |x: f64| (x, Some(f(x)).filter(|height| height.is_finite()).unwrap_or(f64::NEG_INFINITY));
    let (zero, one) = (at(0.0), at(1.0));
    let (mut behind, mut best) = if zero.1 > one.1 { (one.0, zero) } else { (zero.0, one) };
    let mut ahead = loop {
        let next = at(best.0 + 2.0 * (best.0 - behind));
        if next.1 <= best.1 {
            break next.0;
        }
        (behind, best) = (best.0, next);
    };
    while ahead.is_finite() && (ahead - behind).abs() > TOLERANCE * (1.0 + best.0.abs()) {
        if (behind - best.0).abs() > (ahead - best.0).abs() {
            (behind, ahead) = (ahead, behind);
        }
        let probe = at(best.0 + SECTION * (ahead - best.0));
        if probe.1 > best.1 {
            (behind, best) = (best.0, probe);
        } else {
            ahead = probe.0;
        }
    }
    best.0
}

/// Results stay below this, so that their squares, and the results of somewhat larger values, are finite.
const LARGEST: f64 = 1e150;
/// Neighbouring results stay this far apart for their size, which is some hundreds of floats.
const LEAST_GAP: f64 = 256.0 * f64::EPSILON;

/// The exponent nearest to `wanted` that keeps the rising `values` finite and apart.
pub fn held_back(method: Method, wanted: f64, values: &[f64]) -> f64 {
    // Values that differ only as rounding might make them don't count, or any curve at all would be held back.
    let range = values[values.len() - 1] - values[0];
    let mut distinct = values.to_vec();
    distinct.dedup_by(|next, kept| *next - *kept <= (1e-8 * kept.abs()).min(1e-6 * range));
    let mut results = Vec::new();
    let mut is_safe = |exponent: f64| {
        method.curve(exponent).apply(&distinct, &mut results);
        results.iter().all(|y| y.abs() < LARGEST)
            && results.windows(2).all(|pair| pair[1] - pair[0] > LEAST_GAP * pair[0].abs())
    };
    if is_safe(wanted) {
        return wanted;
    }
    // The first is the plain logarithm, and the second changes nothing.
    let (mut safe, mut risky) = (if method == Method::BoxCox { 0.0 } else { 1.0 }, wanted);
    while (risky - safe).abs() > 1e-3 * (1.0 + safe.abs()) {
        let middle = safe.midpoint(risky);
        *if is_safe(middle) { &mut safe } else { &mut risky } = middle;
    }
    safe
}
