//! What is kept of a pair of columns, in bounded memory, to tell how they differ.

use std::collections::BTreeMap;

use samefit_core::Type;

use super::Options;
use super::cells::{Cell, Form, hash};

/// A number from A, and the one from B.
pub type Pair = [f64; 2];

/// The distinct pairs with the smallest hashes, which don't depend on the rows' order.
pub struct Sample {
    pairs: BTreeMap<u64, Pair>,
    room: usize,
    ceiling: u64,
}

impl Sample {
    #[inline]
    fn add(&mut self, hash: u64, pair: Pair) {
        if hash <= self.ceiling && self.pairs.insert(hash, pair).is_none() && self.pairs.len() > self.room {
            self.ceiling = self.pairs.pop_last().map_or(0, |(hash, _)| hash - 1);
        }
    }

    pub fn pairs(&self) -> impl Iterator<Item = Pair> {
        self.pairs.values().copied()
    }

    pub fn is_whole(&self) -> bool {
        self.ceiling == u64::MAX
    }
}

#[derive(Default)]
pub struct Side {
    /// Hashes of the values, with and without their places.
    pub sequence: u64,
    pub contents: u64,
    /// Of the numbers that have a number beside them.
    pub sum: f64,
    pub squares: f64,
    /// The value beside the other side's gaps, and whether there are several.
    pub fill: Option<(Option<f64>, u64)>,
    pub has_other_fills: bool,
}

pub struct Evidence {
    form: Form,
    pub differing: u64,
    /// Those that aren't equal, but agree.
    pub close: u64,
    pub missing_only: [u64; 2],
    pub missing_in_both: u64,
    /// The largest gap between two numbers.
    pub largest: f64,
    pub sides: [Side; 2],
    /// How many pairs of finite numbers there are. Then some that agree, and some that don't.
    pub pairs: u64,
    pub samples: [Sample; 2],
    /// The pairs with the least and the greatest number in A, and the one that is furthest apart.
    pub extremes: Option<[Pair; 3]>,
}

impl Evidence {
    pub fn new(form: Form, columns: usize) -> Self {
        let sample = || Sample { pairs: BTreeMap::new(), room: (200_000 / columns).clamp(64, 2048), ceiling: u64::MAX };
        let (sides, samples, missing_only) = (Default::default(), [sample(), sample()], [0; 2]);
        Self {
            form,
            differing: 0,
            close: 0,
            missing_only,
            missing_in_both: 0,
            largest: 0.0,
            sides,
            pairs: 0,
            samples,
            extremes: None,
        }
    }

    /// Whether the cells agree.
    #[inline]
    pub fn add(&mut self, cells: [Cell; 2], place: i64, options: &Options) -> bool {
        let hashes = cells.map(hash);
        for (side, own) in self.sides.iter_mut().zip(hashes) {
            side.contents = side.contents.wrapping_add(own);
            side.sequence = side.sequence.wrapping_add(hash((own, place)));
        }
        let mut agree = cells[0] == cells[1];
        match (cells, cells.map(Cell::number)) {
            ([Cell::Missing, Cell::Missing], _) => self.missing_in_both += 1,
            ([Cell::Missing, _] | [_, Cell::Missing], numbers) => {
                let full = usize::from(cells[0] == Cell::Missing);
                let side = &mut self.sides[full];
                side.has_other_fills |= side.fill.get_or_insert((numbers[full], hashes[full])).1 != hashes[full];
                self.missing_only[1 - full] += 1;
            }
            (_, [Some(a), Some(b)]) if matches!(self.form, Form::Floats { .. } | Form::Counts(Type::Integer)) => {
                if !agree && let Form::Floats { has_integers } = self.form {
                    agree = options.agree(a, b) && !(has_integers && a.fract() == 0.0 && b.fract() == 0.0);
                    self.close += u64::from(agree);
                }
                self.add_numbers([a, b], hashes[0] ^ hashes[1].rotate_left(1), agree);
            }
            _ => {}
        }
        self.differing += u64::from(!agree);
        agree
    }

    #[inline]
    fn add_numbers(&mut self, pair @ [a, b]: Pair, hash: u64, agree: bool) {
        if !(a.is_finite() && b.is_finite()) {
            self.largest = if agree { self.largest } else { f64::INFINITY };
            return;
        }
        self.pairs += 1;
        self.samples[usize::from(!agree)].add(hash, pair);
        for (side, x) in self.sides.iter_mut().zip(pair) {
            (side.sum, side.squares) = (side.sum + x, side.squares + x * x);
        }
        let [low, high, worst] = self.extremes.get_or_insert([pair; 3]);
        (*low, *high) = (if a < low[0] { pair } else { *low }, if a > high[0] { pair } else { *high });
        if !agree && (a - b).abs() > self.largest {
            (self.largest, *worst) = ((a - b).abs(), pair);
        }
    }
}
