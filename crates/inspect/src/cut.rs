//! Sorts a column's values into a few numbered classes. Histograms, segments and periods are all cuts.

use samefit_core::toolkit::Levels;
use samefit_core::toolkit::simd::vectorised;
use samefit_core::{Type, Value};
use serde::{Deserialize, Serialize};

use crate::cells::Cells;
use crate::words;

/// The last class is that of missing values.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Cut {
    /// Rising. A value's class is the number of edges at or below it.
    Edges(Vec<f64>),
    /// A class for each, then one for all the others.
    Levels(Vec<Value>),
}

/// Distinct finite numbers in rising order, each with its weight.
pub type Spread = [(f64, f64)];

/// The value that has `rank` smaller ones, or the last.
pub fn at_rank(spread: &Spread, rank: f64) -> f64 {
    let mut passed = 0.0;
    let found = spread.iter().find(|(_, weight)| {
        passed += weight;
        passed > rank
    });
    found.or(spread.last()).map_or(f64::NAN, |&(x, _)| x)
}

impl Cut {
    /// Tells only values from gaps.
    pub const PRESENCE: Self = Self::Levels(Vec::new());

    pub fn classes(&self) -> usize {
        2 + match self {
            Self::Edges(edges) => edges.len(),
            Self::Levels(levels) => levels.len(),
        }
    }

    pub fn edges(&self) -> Option<&[f64]> {
        if let Self::Edges(edges) = self { Some(edges) } else { None }
    }

    /// About `parts` bins of equal weight. A value that is as heavy as a bin has one to itself.
    pub fn evenly(spread: &Spread, parts: usize) -> Self {
        let each = spread.iter().map(|(_, weight)| weight).sum::<f64>() / parts as f64;
        let (mut edges, mut held) = (Vec::new(), 0.0);
        for &(x, weight) in spread {
            if held > 0.0 && (held >= each || weight >= each || spread.len() <= parts + 2) {
                edges.push(x);
                held = 0.0;
            }
            held += weight;
        }
        Self::Edges(edges)
    }

    /// A class as a reader would name it.
    pub fn label(&self, class: usize, ty: Type) -> String {
        match self {
            _ if class + 1 == self.classes() => "(missing)".into(),
            Self::Levels(levels) => levels.get(class).map_or("(others)".into(), Value::to_string),
            Self::Edges(edges) => {
                let edge = |at: Option<usize>| Some(words::of_type(*edges.get(at?)?, ty));
                match (edge(class.checked_sub(1)), edge(Some(class))) {
                    (None, None) => "all".into(),
                    (None, Some(high)) => format!("under {high}"),
                    (Some(low), None) => format!("{low} or more"),
                    (Some(low), Some(high)) => format!("{low} to under {high}"),
                }
            }
        }
    }

    pub fn coder(&self, ty: Type) -> Coder {
        match self {
            Self::Edges(edges) => Coder::Edges(edges.clone()),
            Self::Levels(levels) => {
                let levels = Levels::new(levels.clone());
                levels.index(&[ty]);
                Coder::Levels(levels)
            }
        }
    }

    pub fn codes(&self, cells: &Cells) -> Vec<u16> {
        self.coder(cells.ty).codes(cells)
    }
}

/// A cut that is ready for values of one type.
pub enum Coder {
    Edges(Vec<f64>),
    Levels(Levels),
}

impl Coder {
    pub fn codes(&self, cells: &Cells) -> Vec<u16> {
        match self {
            Self::Edges(edges) => {
                let class =
                    |x: &f64| if x.is_nan() { edges.len() + 1 } else { edges.partition_point(|edge| edge <= x) };
                cells.numbers().iter().map(|x| class(x) as u16).collect()
            }
            Self::Levels(levels) => {
                let (others, mut positions) = (levels.values().len() as u16, Vec::new());
                levels.positions(&[&cells.values], &mut positions);
                let class = |(row, at): (usize, f64)| match at {
                    _ if cells.is_missing(row) => others + 1,
                    _ if at.is_nan() => others,
                    _ => at as u16,
                };
                positions.into_iter().enumerate().map(class).collect()
            }
        }
    }

    /// Adds the number of values in each class.
    pub fn count(&self, cells: &Cells, counts: &mut [u64]) {
        let Self::Edges(edges) = self else {
            return self.codes(cells).into_iter().for_each(|class| counts[usize::from(class)] += 1);
        };
        // Comparing every value with every edge is quicker than a search, as vector instructions can do it.
        let (values, missing, mut lower) = (cells.numbers(), cells.missing(), 0);
        for (edges, counts) in edges.chunks(LANES).zip(counts.chunks_mut(LANES)) {
            for (below, count) in count_below(values, edges).into_iter().take(edges.len()).zip(counts) {
                *count += below - lower;
                lower = below;
            }
        }
        counts[edges.len()] += values.len() as u64 - missing - lower;
        counts[edges.len() + 1] += missing;
    }
}

/// So many edges and their counts fit in registers.
const LANES: usize = 4;

fn count_below(values: &[f64], edges: &[f64]) -> [u64; LANES] {
    let edges: [f64; LANES] = std::array::from_fn(|at| edges.get(at).copied().unwrap_or_default());
    vectorised(
        #[inline(always)]
        move || {
            let mut below = [0; LANES];
            for &x in values {
                for lane in 0..LANES {
                    below[lane] += u64::from(x < edges[lane]);
                }
            }
            below
        },
    )
}

/// Round edges of equal bins that span `low` to `high`, both left out. There are at most `most` of them.
pub fn round_edges(low: f64, high: f64, most: usize, least_step: f64) -> Vec<f64> {
    let rough = (high / most as f64 - low / most as f64).max(least_step);
    let Some(exponent) = format!("{rough:e}").split_once('e').and_then(|(_, e)| e.parse::<i32>().ok()) else {
        return Vec::new();
    };
    // By way of text, an edge is the float nearest to its decimal.
    let decimal = |digits: f64| format!("{digits}e{exponent}").parse().unwrap_or(f64::NAN);
    let digits = [1.0, 2.0, 5.0].into_iter().find(|&digits| decimal(digits) >= rough).unwrap_or(10.0);
    let first = (low / decimal(digits)).floor();
    let edges = (0..=most + 1).map(|at| decimal((first + at as f64) * digits) + 0.0);
    let mut edges: Vec<f64> = edges.filter(|&edge| low < edge && edge < high).collect();
    edges.dedup();
    edges
}
