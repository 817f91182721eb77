//! Whether a column's gaps depend on other columns, and which columns go missing together.

use serde::{Deserialize, Serialize};

use super::Column;
use crate::cut::Cut;
use crate::evidence::{rates_p, rounded, surprise, total};
use crate::examine::Examined;
use crate::words::{self, percent};

/// Keeps the work linear in the number of columns.
const MOST_PREDICTORS: usize = 200;
const MOST_NEIGHBOURS: usize = 50;
/// The chance of calling any column of a table dependent when none is.
const ALPHA: f64 = 0.05;
/// With fewer gaps, finding nothing means little.
const FEW: f64 = 10.0;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Gap {
    pub verdict: Verdict,
    /// How many other columns were tried.
    pub tried: usize,
    /// Strongest first.
    pub predictors: Vec<Predictor>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    LooksRandom,
    Depends,
    TooFewToTell,
}

/// The split of another column that best tells gaps from values.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Predictor {
    pub column: String,
    /// As in "where `age` is 60 or more".
    pub is: String,
    pub rate: f64,
    pub rate_elsewhere: f64,
    /// Allows for every split that was tried, of every column.
    pub p: f64,
}

impl Gap {
    /// As in "The gaps {}."
    pub fn describe(&self) -> String {
        match (self.predictors.split_first(), self.verdict) {
            (Some((Predictor { column, is, rate, rate_elsewhere, p }, others)), _) => {
                let p = if *p < 1e-4 { "p < 0.0001".into() } else { format!("p = {p}") };
                let others = words::names(others.iter().map(|other| &other.column));
                let also = if others.is_empty() { others } else { format!("; also on {others}") };
                let rates = format!("{} where it is {is}, {} elsewhere", percent(*rate), percent(*rate_elsewhere));
                format!("depends on `{column}`: {rates} ({p}){also}")
            }
            (None, Verdict::LooksRandom) => {
                format!("looks random: no link to the {} tried", words::amount(self.tried as u64, "other column"))
            }
            (None, _) => "can't be tested on so little data".into(),
        }
    }
}

fn sampled_gaps(examined: &Examined, column: usize) -> Vec<usize> {
    let (codes, classes) = examined.classes(column);
    (0..codes.len()).filter(|&row| usize::from(codes[row]) == classes - 1).collect()
}

/// What a table's gaps are tested against.
pub struct Predictors {
    /// Each one's position, and the weight of each of its classes.
    columns: Vec<(usize, Vec<f64>)>,
    tests: f64,
}

impl Predictors {
    pub fn of(examined: &Examined) -> Self {
        let (columns, by) = (&examined.columns, examined.by.as_ref().map(|by| &by.column));
        let mut chosen: Vec<_> = (0..columns.len()).filter(|&at| columns[at].is_binned()).collect();
        chosen.sort_by_key(|&at| (Some(&columns[at].name) != by, !columns[at].has_segments(100)));
        chosen.truncate(MOST_PREDICTORS);
        let splits: usize = chosen.iter().map(|&at| 2 * columns[at].bins.cut.classes()).sum();
        let weigh = |at: usize| (at, weights(examined, at, 0..examined.sample.weights.len()));
        let gappy = columns.iter().filter(|column| column.missing > 0).count();
        Self { columns: chosen.into_iter().map(weigh).collect(), tests: (splits * gappy) as f64 }
    }

    /// `None` if the column has no gaps, or nothing else.
    pub fn test(&self, examined: &Examined, column: usize) -> Option<Gap> {
        (examined.columns[column].missing > 0 && examined.columns[column].present > 0).then_some(())?;
        let (gaps, others) = (sampled_gaps(examined, column), self.columns.iter().filter(|(at, _)| *at != column));
        let (mut found, mut tried) = (Vec::new(), 0);
        for (at, all) in others {
            let missing = weights(examined, *at, gaps.iter().copied());
            tried += usize::from(total(&missing).min(total(all) - total(&missing)) >= FEW);
            found.extend(self.best_split(&examined.columns[*at], &missing, all));
        }
        found.sort_by(|a, b| b.0.total_cmp(&a.0));
        let predictors: Vec<_> = found.into_iter().take(3).map(|(_, predictor)| predictor).collect();
        let verdict = match (predictors.is_empty(), tried) {
            (false, _) => Verdict::Depends,
            (true, 0) => Verdict::TooFewToTell,
            (true, _) => Verdict::LooksRandom,
        };
        Some(Gap { verdict, tried, predictors })
    }

    /// With its strength, if it is both sure and large. Tries each class against the rest, and each threshold.
    fn best_split(&self, by: &Column, missing: &[f64], all: &[f64]) -> Option<(f64, Predictor)> {
        let (gaps, rows, cut) = (total(missing), total(all), &by.bins.cut);
        let sides = |classes: &std::ops::Range<usize>| {
            let (its_gaps, its_rows) = (total(&missing[classes.clone()]), total(&all[classes.clone()]));
            ([its_gaps, its_rows - its_gaps], [gaps - its_gaps, rows - its_rows - gaps + its_gaps])
        };
        let rate = |side: [f64; 2]| side[0] / total(&side);
        let thresholds = 1..if matches!(cut, Cut::Edges(_)) { all.len() } else { 0 };
        let splits =
            (0..all.len()).map(|class| class..class + 1).chain(thresholds.flat_map(|at| [0..at, at..all.len()]));
        let strength = |classes| {
            let (inside, outside) = sides(&classes);
            // Of a threshold's two sides, the one with more gaps is named.
            let is_named =
                rate(inside) > rate(outside) || (classes.len() == 1 && all.len() > 3 && total(&inside) < rows / 2.0);
            // Most splits are plainly idle, and that is quicker to see than their logarithms.
            let [low, high] = [rate(inside).min(rate(outside)), rate(inside).max(rate(outside))];
            let is_large = high - low > 0.1 || high > 1.5 * low || 1.0 - low > 1.5 * (1.0 - high);
            (is_named && is_large).then(|| (rounded_strength(surprise(&inside, &outside)), classes))
        };
        let (strength, classes) =
            splits.filter_map(strength).reduce(|best, next| if next.0 > best.0 { next } else { best })?;
        let (inside, outside) = sides(&classes);
        let p = Some(rates_p(&inside, &outside) * self.tests).filter(|&p| p < ALPHA)?;
        let is = match cut {
            Cut::Levels(levels) => levels.get(classes.start).map_or("a rare level".into(), |level| level.quoted()),
            Cut::Edges(edges) => {
                let ends = [classes.start.checked_sub(1), Some(classes.end - 1)].map(|at| edges.get(at?).copied());
                Cut::Edges(ends.into_iter().flatten().collect()).label(usize::from(classes.start > 0), by.ty)
            }
        };
        let (rate, rate_elsewhere) = (rounded(rate(inside)), rounded(rate(outside).max(0.0)));
        Some((strength, Predictor { column: by.name.clone(), is, rate, rate_elsewhere, p: rounded(p) }))
    }
}

/// So that equal strengths tie, whatever the last bits of their logarithms.
fn rounded_strength(strength: f64) -> f64 {
    (strength * 1e6).round()
}

/// The weight of these sampled rows in each class of a column, but for that of its gaps.
fn weights(examined: &Examined, column: usize, rows: impl Iterator<Item = usize>) -> Vec<f64> {
    let (codes, classes) = examined.classes(column);
    let mut weights = vec![0.0; classes];
    rows.for_each(|row| weights[usize::from(codes[row])] += examined.sample.weights[row]);
    weights.pop();
    weights
}

/// Columns that are mostly missing in the same rows.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Together {
    pub columns: Vec<String>,
    /// Of the rows where any of them is missing, the share where all are.
    pub overlap: f64,
}

pub fn together(examined: &Examined) -> Vec<Together> {
    let (columns, weights) = (&examined.columns, &examined.sample.weights);
    let gappy = (0..columns.len()).filter(|&at| columns[at].missing > 1 && columns[at].present > 0);
    let mut gaps: Vec<_> = gappy.map(|at| (at, sampled_gaps(examined, at))).collect();
    // Columns that share most of their gaps have about as many, so they end up near each other.
    gaps.sort_by(|a, b| (a.1.len(), &a.1).cmp(&(b.1.len(), &b.1)));
    let is_missing = |at: usize, row: usize| examined.sample.columns[at].is_missing(row);
    let weigh = |rows: &[usize], test: &dyn Fn(usize) -> bool| {
        rows.iter().filter(|&&row| test(row)).map(|&row| weights[row]).sum::<f64>()
    };
    let (mut groups, mut is_taken, all) = (Vec::new(), vec![false; gaps.len()], total(weights));
    for (first, (at, rows)) in gaps.iter().enumerate() {
        let (mut members, mut any) = (vec![*at], rows.clone());
        let (own, mut misses) = (weigh(rows, &|_| true), 0);
        for next in first + 1..gaps.len() {
            if is_taken[first] || misses > MOST_NEIGHBOURS {
                break;
            }
            let (other, other_rows) = &gaps[next];
            let both = weigh(rows, &|row| is_missing(*other, row));
            // Two columns that are nearly empty overlap by chance.
            let is_alike = both >= 2.0 && !is_taken[next] && both >= 0.8 * own && {
                let (theirs, chance) = (weigh(other_rows, &|_| true), own / all);
                both >= 0.8 * (own + theirs - both) && both / theirs - chance >= 0.5 * (1.0 - chance)
            };
            if is_alike {
                is_taken[next] = true;
                members.push(*other);
                any.extend(other_rows.iter().filter(|&&row| !is_missing(*at, row)));
            }
            misses += usize::from(!is_alike);
        }
        if members.len() > 1 {
            members.sort_unstable();
            any.sort_unstable();
            any.dedup();
            let overlap = weigh(rows, &|row| members.iter().all(|&at| is_missing(at, row))) / weigh(&any, &|_| true);
            let columns = members.iter().map(|&at| columns[at].name.clone()).collect();
            groups.push(Together { columns, overlap: rounded(overlap) });
        }
    }
    groups.reverse();
    groups
}

/// The commonest combinations of gaps, among the columns that have most.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Patterns {
    pub columns: Vec<String>,
    /// Each one's share of the rows, and the positions of the columns that it lacks.
    pub commonest: Vec<(f64, Vec<usize>)>,
}

pub fn patterns(examined: &Examined) -> Patterns {
    let (columns, sample) = (&examined.columns, &examined.sample);
    let mut gappy: Vec<_> = (0..columns.len()).filter(|&at| columns[at].missing > 0).collect();
    gappy.sort_by_key(|&at| std::cmp::Reverse(columns[at].missing));
    gappy.truncate(32);
    let mut masks = vec![0u32; sample.weights.len()];
    for (bit, &at) in gappy.iter().enumerate() {
        sampled_gaps(examined, at).into_iter().for_each(|row| masks[row] |= 1 << bit);
    }
    let mut weighed = crate::sample::spread(masks.into_iter().map(f64::from).zip(sample.weights.clone()).collect());
    weighed.sort_by(|a, b| b.1.total_cmp(&a.1));
    let lacking = |mask: f64| (0..gappy.len()).filter(|bit| mask as u32 >> bit & 1 == 1).collect();
    let commonest =
        weighed.into_iter().take(10).map(|(mask, weight)| (rounded(weight / total(&sample.weights)), lacking(mask)));
    Patterns { columns: gappy.iter().map(|&at| columns[at].name.clone()).collect(), commonest: commonest.collect() }
}
