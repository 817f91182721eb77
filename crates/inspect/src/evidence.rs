//! Tests and measures on tables of counts.

use statrs::distribution::{ChiSquared, ContinuousCDF};

const LEAST_SHARE: f64 = 0.001;

/// A part of a whole, which is 0 of nothing.
pub fn share(part: u64, whole: u64) -> f64 {
    if whole == 0 { 0.0 } else { part as f64 / whole as f64 }
}

pub fn floats(counts: &[u64]) -> Vec<f64> {
    counts.iter().map(|&count| count as f64).collect()
}

pub fn total(counts: &[f64]) -> f64 {
    counts.iter().sum()
}

/// The log of the likelihood ratio, for two samples of the same classes having distributions of their own.
pub fn surprise(a: &[f64], b: &[f64]) -> f64 {
    let (in_a, in_b) = (total(a), total(b));
    let term = |seen: f64, expected: f64| if seen > 1e-9 { seen * (seen / expected).ln() } else { 0.0 };
    let class = |(&a, &b): (&f64, &f64)| {
        let pooled = (a + b) / (in_a + in_b);
        term(a, pooled * in_a) + term(b, pooled * in_b)
    };
    a.iter().zip(b).map(class).sum()
}

/// For two samples of `[hits, misses]`, a bound on the chance that equal rates would differ so much. Chernoff's bound
/// holds however few the hits are, where the usual approximations raise false alarms.
pub fn rates_p(a: &[f64], b: &[f64]) -> f64 {
    (2.0 * (-surprise(a, b)).exp()).min(1.0)
}

/// How two samples of the same classes differ.
#[derive(Clone, Copy)]
pub struct Shift {
    /// The population stability index, less what sampling alone would give.
    pub psi: f64,
    /// The chance of so large a difference between samples of one distribution.
    pub p: f64,
}

/// Joins neighbouring classes until the smaller sample can expect five rows in each, as the chi-squared test needs.
fn pooled(a: &[f64], b: &[f64]) -> Vec<(f64, f64)> {
    let least = 5.0 * (total(a) + total(b)) / total(a).min(total(b));
    let (mut classes, mut open) = (Vec::new(), (0.0, 0.0));
    for (a, b) in a.iter().zip(b) {
        open = (open.0 + a, open.1 + b);
        if open.0 + open.1 >= least {
            classes.push(std::mem::take(&mut open));
        }
    }
    if let Some(last) = classes.last_mut() {
        *last = (last.0 + open.0, last.1 + open.1);
    }
    classes
}

/// `None` if either has no rows.
pub fn shift(a: &[f64], b: &[f64]) -> Option<Shift> {
    let (in_a, in_b) = (total(a), total(b));
    (in_a >= 1.0 && in_b >= 1.0).then_some(())?;
    let classes = pooled(a, b);
    let freedom = classes.len() as f64 - 1.0;
    let Ok(distribution) = ChiSquared::new(freedom) else { return Some(Shift { psi: 0.0, p: 1.0 }) };
    let (mut psi, mut chi) = (0.0, 0.0);
    for (a, b) in classes {
        // With no floor, one empty class would outweigh all the others.
        let (p, q) = ((a.max(0.5) / in_a).max(LEAST_SHARE), (b.max(0.5) / in_b).max(LEAST_SHARE));
        psi += (p - q) * (p / q).ln();
        chi += (a / in_a - b / in_b).powi(2) * in_a * in_b / (a + b);
    }
    Some(Shift { psi: (psi - freedom * (1.0 / in_a + 1.0 / in_b)).max(0.0), p: distribution.sf(chi) })
}

/// The share of the variation in a table's inner classes that its outer ones explain, less what so many would by
/// chance. Inner classes that are `ordered` count as ranks.
pub fn explained(table: &[Vec<f64>], ordered: bool) -> f64 {
    let variation = |counts: &[f64]| {
        let (rows, weighed) =
            (total(counts), |power: i32| counts.iter().zip(0..).map(move |(n, at)| n * f64::from(at).powi(power)));
        if ordered {
            weighed(2).sum::<f64>() - weighed(1).sum::<f64>().powi(2) / rows
        } else {
            rows - counts.iter().map(|n| n * n).sum::<f64>() / rows
        }
    };
    let groups: Vec<_> = table.iter().filter(|counts| total(counts) > 0.0).collect();
    let all = sum_rows(table);
    let (rows, within) = (total(&all), groups.iter().map(|counts| variation(counts)).sum::<f64>());
    let freedom = rows - groups.len() as f64;
    if freedom < 10.0 || variation(&all) < 1e-9 { 0.0 } else { 1.0 - within / variation(&all) * (rows - 1.0) / freedom }
}

pub fn sum_rows<'a>(rows: impl IntoIterator<Item = &'a Vec<f64>>) -> Vec<f64> {
    let mut sums = Vec::new();
    for row in rows {
        sums.resize(row.len(), 0.0);
        sums.iter_mut().zip(row).for_each(|(sum, count)| *sum += count);
    }
    sums
}

/// To three digits, since the last bits of a logarithm differ between platforms.
pub fn rounded(x: f64) -> f64 {
    format!("{x:.2e}").parse().unwrap_or(x)
}

/// `after` against `before`, as a share of `before`.
pub fn relative(before: Option<f64>, after: Option<f64>) -> Option<f64> {
    let (before, after) = (before?, after?);
    if before == after { Some(0.0) } else { Some((after - before) / before.abs()).filter(|change| change.is_finite()) }
}
