//! Trains a forest. Each tree draws from a seed of its own, so the number of threads changes nothing.

use super::grow::{Binned, Grown, grow};
use super::{Answers, BINS, Code, Forest, Packed};
use crate::error::Result;
use crate::parallel::{Progress, Settings, map_in_order};

/// Three times as many would lower the error by about 1%.
const TREES: u64 = 32;
/// A leaf takes at least one part in this many of the distinct rows, which bounds the size of the fitted file.
const MOST_LEAVES: usize = 3000;
/// Leaves share numbers, each of which stands for at most one part in this many of the leaves and of their range.
const SHARED: usize = 2048;

/// Distinct rows, at least one.
pub struct Examples {
    pub columns: Vec<Vec<f64>>,
    /// Numbers, or the positions of classes.
    pub targets: Vec<f64>,
    pub classes: Option<u8>,
    /// How often each row occurs, and how many rows it stands for.
    pub counts: Vec<u64>,
    pub weights: Vec<f64>,
}

pub fn train(examples: &Examples, settings: &Settings) -> Result<Forest> {
    let edges: Vec<_> = examples.columns.iter().map(|values| edges(values)).collect();
    let bin = |edges: &[f64], x: f64| if x.is_nan() { 0 } else { 1 + edges.partition_point(|&edge| edge < x) as u16 };
    let bins =
        examples.columns.iter().zip(&edges).map(|(values, edges)| values.iter().map(|&x| bin(edges, x)).collect());
    let (rows, centre) = (examples.targets.len(), median(&examples.targets));
    // In halves, so that no difference overflows.
    let offsets = examples.targets.iter().map(|&y| 0.5 * y - 0.5 * centre);
    let largest = offsets.clone().map(f64::abs).fold(f64::MIN_POSITIVE, f64::max);
    let binned = Binned {
        examples,
        bins: bins.collect(),
        scaled: offsets.map(|offset| offset / largest).collect(),
        least_weight: (median(&examples.weights) * rows as f64 / MOST_LEAVES as f64).max(0.5),
    };

    let mut trees = Vec::new();
    let keep = |tree| {
        trees.push(tree);
        Ok(())
    };
    let tick = || settings.report(Progress { stage: "fitting", rows: rows as u64, total: None });
    map_in_order((0..TREES).map(Ok), settings.threads, || (), |(), seed| Ok(grow(&binned, seed)), keep, tick)?;

    let groups = if examples.classes.is_none() { share_numbers(&trees) } else { Vec::new() };
    let code = |node: &Grown| match *node {
        Grown::Split(split) => Code::split(split),
        Grown::Leaf(class) if examples.classes.is_some() => Code::leaf(class as usize),
        Grown::Leaf(number) => Code::leaf(groups.partition_point(|&(largest, _)| largest < number)),
    };
    let trees = trees.iter().map(|nodes| nodes.iter().map(code).collect()).collect();
    let numbers = Answers::Numbers(groups.iter().map(|&(_, middle)| middle).collect());
    Ok(Packed { edges, answers: examples.classes.map_or(numbers, Answers::Classes), trees }.into_forest())
}

fn median(values: &[f64]) -> f64 {
    *values.to_vec().select_nth_unstable_by(values.len() / 2, f64::total_cmp).1
}

/// Points between neighbouring values: all of them, or as many as there are bins for, evenly by rank.
fn edges(values: &[f64]) -> Vec<f64> {
    let mut distinct: Vec<_> = values.iter().copied().filter(|x| !x.is_nan()).collect();
    distinct.sort_unstable_by(f64::total_cmp);
    distinct.dedup();
    let bins = distinct.len().min(BINS - 1);
    (1..bins).map(|bin| bin * distinct.len() / bins).map(|at| distinct[at - 1].midpoint(distinct[at])).collect()
}

/// Groups the leaves' numbers, and gives the largest and the middle one of each group.
fn share_numbers(trees: &[Vec<Grown>]) -> Vec<(f64, f64)> {
    let leaves = trees.iter().flatten().filter_map(|node| if let Grown::Leaf(x) = node { Some(*x) } else { None });
    let mut numbers: Vec<_> = leaves.collect();
    numbers.sort_unstable_by(f64::total_cmp);
    let most = numbers.len().div_ceil(SHARED);
    let reach = numbers[numbers.len() - 1] / SHARED as f64 - numbers[0] / SHARED as f64;
    let (mut groups, mut rest) = (Vec::new(), numbers.as_slice());
    while let Some(&first) = rest.first() {
        // A group ends before the number that would overfill it, unless all of it is that number.
        let excess = rest.get(most).copied().unwrap_or(f64::INFINITY);
        let size = rest.partition_point(|&x| x == first || (x < excess && x - first <= reach));
        groups.push((rest[size - 1], rest[size / 2]));
        rest = &rest[size..];
    }
    groups
}
