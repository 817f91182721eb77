//! Recognises the usual reasons why two preparations of a column differ. A cause must account for every sampled pair.

use std::collections::HashSet;
use std::f64::consts::{LN_2, LN_10};

use samefit_core::Value;
use serde::Serialize;

use super::SIDES;
use super::evidence::{Evidence, Pair, Side};
use super::report::rounded;

#[derive(Debug, Serialize)]
pub struct Cause {
    pub kind: CauseKind,
    pub words: String,
}

#[derive(Clone, Copy, Debug, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum CauseKind {
    SampleDeviation,
    NotCentred,
    LogBase,
    Log1p,
    LevelOrder,
    OtherColumn,
    RowOrder,
    Float32,
    Truncated,
    Filled,
}

/// `b = slope * a + offset`
#[derive(Clone, Copy)]
struct Line {
    slope: f64,
    offset: f64,
}

struct Suspect<'a> {
    evidence: &'a Evidence,
    /// Distinct ones.
    pairs: Vec<Pair>,
    /// An error that is small beside both the values and their differences.
    slack: f64,
}

/// The likely causes, and the straight line from A to B if there is one.
pub fn explain(evidence: &Evidence) -> (Vec<Cause>, Option<String>) {
    let gaps = evidence.missing_only[0] + evidence.missing_only[1];
    let (Some(extremes), true) = (evidence.extremes, gaps < evidence.differing && evidence.largest.is_finite()) else {
        return (filled(evidence).into_iter().collect(), None);
    };
    let mut pairs: Vec<_> = evidence.samples.iter().flat_map(|sample| sample.pairs()).chain(extremes).collect();
    pairs.sort_by(|a, b| a[0].total_cmp(&b[0]).then(a[1].total_cmp(&b[1])));
    pairs.dedup();
    let size = pairs.iter().fold(0.0, |size: f64, [a, b]| size.max(a.abs()).max(b.abs()));
    let suspect = Suspect { evidence, pairs, slack: (1e-6 * size).min(0.01 * evidence.largest) };
    let line = suspect.line(extremes[0], extremes[1]);
    let mut causes = line.map(|line| suspect.of_line(line)).unwrap_or_default();
    if causes.is_empty() {
        causes.extend(suspect.level_order().or_else(|| (0..2).find_map(|side| suspect.made_from_other(side))));
    }
    // Any two points lie on a line.
    let relation = line.filter(|_| suspect.pairs.len() > 2).map(|line| line.words(suspect.slack));
    (causes, relation)
}

fn filled(evidence: &Evidence) -> Option<Cause> {
    let side = (0..2).find(|&side| evidence.missing_only[1 - side] == evidence.differing)?;
    let Side { fill: Some((fill, _)), has_other_fills: false, .. } = evidence.sides[side] else { return None };
    let value = fill.map_or("one value".into(), |fill| rounded(fill, 10).to_string());
    let words = format!("{} has {value} wherever {} has a gap", SIDES[side], SIDES[1 - side]);
    (evidence.differing > 1 && evidence.missing_in_both == 0).then_some(Cause { kind: CauseKind::Filled, words })
}

impl Line {
    fn words(self, slack: f64) -> String {
        let slope = Some(rounded(self.slope, 10))
            .filter(|slope| *slope != Value::Float(1.0))
            .map(|slope| format!("{slope} * "));
        let sign = if self.offset < 0.0 { '-' } else { '+' };
        let offset = (self.offset.abs() > slack).then(|| format!(" {sign} {}", rounded(self.offset.abs(), 10)));
        format!("B = {}A{}", slope.unwrap_or_default(), offset.unwrap_or_default())
    }
}

impl Suspect<'_> {
    fn line(&self, low: Pair, high: Pair) -> Option<Line> {
        let slope = (high[1] - low[1]) / (high[0] - low[0]);
        let line = Line { slope, offset: low[1] - slope * low[0] };
        self.pairs
            .iter()
            .all(|&[a, b]| (slope * a + line.offset - b).abs() <= self.slack)
            .then_some(line)
            .filter(|_| slope != 0.0)
    }

    fn of_line(&self, Line { slope, offset }: Line) -> Vec<Cause> {
        let is_slope = |expected: f64| (slope / expected - 1.0).abs() < 1e-6;
        let (deviation, is_shifted) = (self.sample_deviation(slope), offset.abs() > self.slack);
        if is_shifted {
            let centring = self.not_centred(offset).filter(|_| deviation.is_some() || is_slope(1.0));
            return centring.map(|centring| [centring].into_iter().chain(deviation).collect()).unwrap_or_default();
        }
        let bases = [("e", 1.0), ("2", LN_2), ("10", LN_10)];
        let mut logs = bases.iter().flat_map(|a| bases.iter().map(move |b| (a, b))).filter(|(a, b)| a != b);
        let log = logs.find(|(a, b)| is_slope(a.1 / b.1)).map(|((a, _), (b, _))| Cause {
            kind: CauseKind::LogBase,
            words: format!("another base of logarithm: {a} in A, and {b} in B"),
        });
        log.or(deviation).into_iter().collect()
    }

    /// The two deviations are in the ratio `sqrt((n - 1) / n)`, where n is these rows or those of some other fit.
    fn sample_deviation(&self, slope: f64) -> Option<Cause> {
        let (side, ratio) = if slope < 1.0 { (1, slope) } else { (0, 1.0 / slope) };
        let (rows, own) = (1.0 / (1.0 - ratio * ratio), self.evidence.pairs as f64);
        let is_own = (rows / own - 1.0).abs() < 1e-2 && (rows - own).abs() < 1e-6 * own * own;
        let is_other = (2.5..1e6).contains(&rows) && (rows - rows.round()).abs() < 1e-14 * rows * rows;
        let (sample, population, rows) = (SIDES[side], SIDES[1 - side], if is_other { rows.round() } else { own });
        let words = format!(
            "{sample} is scaled by the sample deviation, and {population} by the population's (of {rows} rows)"
        );
        (slope > 0.0 && (is_own || is_other)).then_some(Cause { kind: CauseKind::SampleDeviation, words })
    }

    /// One side's mean is 0 or, if it was standardised by a fit on other rows, near that.
    fn not_centred(&self, offset: f64) -> Option<Cause> {
        let count = self.evidence.pairs as f64;
        let is_centred = |side: &Side| {
            let mean = (side.sum / count).abs();
            let spread = (side.squares / count - mean * mean).sqrt();
            mean <= 1e-6 * spread || ((0.8..1.25).contains(&spread) && mean < 0.25 && 3.0 * mean < offset.abs())
        };
        let side = self.evidence.sides.iter().position(is_centred).filter(|_| self.pairs.len() > 2)?;
        Some(Cause {
            kind: CauseKind::NotCentred,
            words: format!("{} is centred, and {} isn't", SIDES[side], SIDES[1 - side]),
        })
    }

    /// Small codes that come up again and again, and stand for one another.
    fn level_order(&self) -> Option<Cause> {
        let (Evidence { samples, pairs: rows, .. }, count) = (self.evidence, self.pairs.len());
        let codes = [0, 1].map(|side| self.pairs.iter().map(|pair| pair[side] as i64).collect::<HashSet<_>>());
        let is_code = |x: f64| x.fract() == 0.0 && (-1.0..=2.0 * count as f64).contains(&x);
        let is_shift = self.pairs.iter().all(|[a, b]| b - a == self.pairs[0][1] - self.pairs[0][0]);
        let moved: Vec<_> = self.pairs.iter().filter(|[a, b]| a != b).collect();
        let is_it = samples.iter().all(|sample| sample.is_whole())
            && self.pairs.as_flattened().iter().all(|&x| is_code(x))
            && codes.iter().all(|codes| codes.len() == count)
            && 3 * count as u64 <= 2 * rows
            && moved.len() > 1
            && !is_shift;
        let shown: Vec<_> = moved.iter().take(3).map(|[a, b]| format!("{a} is {b}")).collect();
        let words =
            format!("levels in another order: A's {}{}", shown.join(", "), if moved.len() > 3 { ", …" } else { "" });
        is_it.then_some(Cause { kind: CauseKind::LevelOrder, words })
    }

    /// Whether one side is a simple function of the other.
    fn made_from_other(&self, side: usize) -> Option<Cause> {
        let holds = |test: &dyn Fn(f64, f64) -> bool| self.pairs.iter().all(|pair| test(pair[side], pair[1 - side]));
        let (name, other) = (SIDES[side], SIDES[1 - side]);
        let (kind, words) = if self.evidence.differing < 2 {
            return None;
        } else if holds(&|x, from| x as f32 == from as f32 && is_single(x)) {
            (CauseKind::Float32, format!("{name} is rounded to 32-bit floats"))
        } else if holds(&|x, from| x == from.trunc()) {
            (CauseKind::Truncated, format!("{name} has lost its fractions, as an integer column does"))
        } else if self.pairs.len() > 2 && holds(&|x, from| (x - from.exp().ln_1p()).abs() <= self.slack) {
            (CauseKind::Log1p, format!("{name} is ln(1 + x), and {other} is ln(x)"))
        } else {
            return None;
        };
        Some(Cause { kind, words })
    }
}

/// Whether it is a 32-bit float, or the shortest text of one.
fn is_single(x: f64) -> bool {
    f64::from(x as f32) == x || (x as f32).to_string().parse() == Ok(x)
}
