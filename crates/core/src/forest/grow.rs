//! Grows one tree, from histograms of binned columns.
//!
//! Numbers and classes share one criterion. Each side of a split has a weight and some sums (the weighted target, or
//! each class's weight). The split that leaves the least squared error, or Gini impurity, is the one with the largest
//! total of `sum² / weight`.

use std::collections::VecDeque;

use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::{BINS, Examples, Split};
use crate::math;

/// Skewed targets can make a tree that peels off a row at a time.
const DEEPEST: usize = 48;

pub struct Binned<'a> {
    pub examples: &'a Examples,
    /// By column, each row's bin.
    pub bins: Vec<Vec<u16>>,
    /// The targets, from -1 to 1.
    pub scaled: Vec<f64>,
    /// What a leaf must weigh.
    pub least_weight: f64,
}

pub enum Grown {
    Split(Split),
    /// A number, or the position of a class.
    Leaf(f64),
}

/// A row in a tree's bootstrap sample. It adds its weight to a tally's first cell, and `amount` to `cell`.
#[derive(Clone, Copy)]
struct Draw {
    row: u32,
    cell: u32,
    weight: f64,
    amount: f64,
}

struct Random {
    seed: u64,
    calls: u64,
}

impl Random {
    /// From 0 up to 1.
    fn share(&mut self) -> f64 {
        self.calls += 1;
        (xxh3_64_with_seed(&self.calls.to_le_bytes(), self.seed) >> 11) as f64 / (1u64 << 53) as f64
    }

    /// How often sampling with replacement takes a row that has `copies` copies. With many, chance evens out.
    fn poisson(&mut self, copies: u64) -> f64 {
        let mean = copies as f64;
        if copies > 100 {
            return mean;
        }
        let (mut left, mut chance, mut count) = (self.share(), math::exp(-mean), 0.0);
        while left > chance && chance > 0.0 {
            count += 1.0;
            (left, chance) = (left - chance, chance * mean / count);
        }
        count
    }
}

/// The tree's nodes, breadth first.
pub fn grow(data: &Binned, seed: u64) -> Vec<Grown> {
    // With a tally's length known, the loops over it disappear.
    match data.examples.classes {
        None => Grower::<2>::new(data, seed, 2).grow(),
        Some(classes) => Grower::<0>::new(data, seed, 1 + usize::from(classes)).grow(),
    }
}

/// A tally has `CELLS` cells or, if that is 0, `cells`.
struct Grower<'a, const CELLS: usize> {
    data: &'a Binned<'a>,
    random: Random,
    cells: usize,
    /// A tally for each bin. All zeros between uses.
    histogram: Vec<f64>,
    /// The tallies of a node, and of the left side of a split.
    total: Vec<f64>,
    left: Vec<f64>,
    columns: Vec<usize>,
}

impl<'a, const CELLS: usize> Grower<'a, CELLS> {
    fn new(data: &'a Binned, seed: u64, cells: usize) -> Self {
        let (histogram, total, left) = (vec![0.0; BINS * cells], vec![0.0; cells], vec![0.0; cells]);
        let (random, columns) = (Random { seed, calls: 0 }, (0..data.bins.len()).collect());
        Self { data, random, cells, histogram, total, left, columns }
    }

    fn bootstrap(&mut self) -> Vec<Draw> {
        let Examples { targets, classes, counts, weights, .. } = self.data.examples;
        let mut draws = Vec::new();
        while draws.is_empty() {
            for (row, &count) in counts.iter().enumerate() {
                let weight = weights[row] / count as f64 * self.random.poisson(count);
                let (cell, amount) = match classes {
                    Some(_) => (1 + targets[row] as u32, weight),
                    None => (1, weight * self.data.scaled[row]),
                };
                draws.extend((weight > 0.0).then_some(Draw { row: row as u32, cell, weight, amount }));
            }
        }
        draws
    }

    fn grow(mut self) -> Vec<Grown> {
        let (mut draws, mut nodes) = (self.bootstrap(), Vec::new());
        let mut waiting = VecDeque::from([(draws.as_mut_slice(), 0)]);
        while let Some((draws, depth)) = waiting.pop_front() {
            self.total.fill(0.0);
            for draw in &*draws {
                self.total[0] += draw.weight;
                self.total[draw.cell as usize] += draw.amount;
            }
            let target = |draw: &Draw| self.data.examples.targets[draw.row as usize];
            let first = target(&draws[0]);
            if draws.iter().all(|draw| target(draw) == first) {
                nodes.push(Grown::Leaf(first));
            } else if let Some(split) = (depth < DEEPEST).then(|| self.best_split(draws)).flatten() {
                nodes.push(Grown::Split(split));
                waiting.extend(self.partition(draws, split).map(|side| (side, depth + 1)));
            } else {
                nodes.push(Grown::Leaf(self.answer(draws)));
            }
        }
        nodes
    }

    fn answer(&self, draws: &[Draw]) -> f64 {
        let Examples { targets, classes, .. } = self.data.examples;
        if classes.is_some() {
            let commonest = (1..self.cells).rev().max_by(|&a, &b| self.total[a].total_cmp(&self.total[b]));
            return commonest.map_or(0.0, |cell| (cell - 1) as f64);
        }
        let mean: f64 = draws.iter().map(|draw| draw.weight / self.total[0] * targets[draw.row as usize]).sum();
        mean.clamp(f64::MIN, f64::MAX)
    }

    fn partition<'d>(&self, draws: &'d mut [Draw], split: Split) -> [&'d mut [Draw]; 2] {
        let (bins, mut left) = (&self.data.bins[split.column], 0);
        for at in 0..draws.len() {
            let bin = usize::from(bins[draws[at].row as usize]);
            draws.swap(at, left);
            left += usize::from((bin <= split.bin) & !((bin == 0) & split.gaps_go_right));
        }
        draws.split_at_mut(left).into()
    }

    /// As is usual, a number tries every column and a class the root of their count, in a random order.
    fn best_split(&mut self, draws: &[Draw]) -> Option<Split> {
        if self.total[0] < 2.0 * self.data.least_weight {
            return None;
        }
        let width = self.columns.len();
        let mut tries = if self.data.examples.classes.is_some() { (width - 1).isqrt() + 1 } else { width };
        let mut best: Option<(f64, Split)> = None;
        for at in 0..width {
            self.columns.swap(at, at + (self.random.share() * (width - at) as f64) as usize);
            let Some(found) = self.best_split_by(self.columns[at], draws) else { continue };
            best = best.filter(|best| best.0 >= found.0).or(Some(found));
            tries -= 1;
            if tries == 0 {
                break;
            }
        }
        best.map(|(_, split)| split)
    }

    fn best_split_by(&mut self, column: usize, draws: &[Draw]) -> Option<(f64, Split)> {
        let (cells, least) = (if CELLS == 0 { self.cells } else { CELLS }, self.data.least_weight);
        let (bins, mut occupied) = (&self.data.bins[column], [0u64; BINS / 64]);
        for draw in draws {
            let bin = usize::from(bins[draw.row as usize]) % BINS;
            let tally = &mut self.histogram[bin * cells..][..cells];
            tally[0] += draw.weight;
            tally[if CELLS == 2 { 1 } else { draw.cell as usize }] += draw.amount;
            occupied[bin / 64] |= 1 << (bin % 64);
        }
        let has_gaps = occupied[0] & 1 != 0;
        occupied[0] &= !1;
        let (gaps, tallies) = self.histogram.split_at_mut(cells);
        let (total, left) = (&self.total[..cells], &mut self.left[..cells]);
        left.fill(0.0);
        let (mut best, mut best_score, mut previous) = (None, -1.0, 0);
        for (word, mut bits) in occupied.into_iter().enumerate() {
            while bits != 0 {
                let bin = 64 * word + bits.trailing_zeros() as usize;
                bits &= bits - 1;
                let mut consider = |gaps_go_left: bool| {
                    let on_left = |cell: usize| left[cell] + if gaps_go_left { gaps[cell] } else { 0.0 };
                    let (weight, rest) = (on_left(0), total[0] - on_left(0));
                    let squares = (1..cells).map(|cell| (on_left(cell), total[cell] - on_left(cell)));
                    let squares = squares.fold((0.0, 0.0), |sums, (a, b)| (sums.0 + a * a, sums.1 + b * b));
                    let score = (squares.0 * rest + squares.1 * weight) / (weight * rest);
                    if (score > best_score) & (weight >= least) & (rest >= least) {
                        // The split lies halfway between the rows. Where none had a gap, later ones follow the most.
                        let bin = if previous == 0 { 0 } else { (previous + bin - 1) / 2 };
                        let gaps_go_right = if has_gaps { !gaps_go_left } else { rest > weight };
                        (best, best_score) = (Some(Split { column, bin, gaps_go_right }), score);
                    }
                };
                consider(false);
                if has_gaps {
                    consider(true);
                }
                for (sum, cell) in left.iter_mut().zip(&mut tallies[(bin - 1) * cells..][..cells]) {
                    *sum += std::mem::take(cell);
                }
                previous = bin;
            }
        }
        gaps.fill(0.0);
        best.map(|split| (best_score, split))
    }
}
