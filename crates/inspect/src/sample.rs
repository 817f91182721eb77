//! Some whole rows, for questions about columns together. They are never saved.

use std::collections::BTreeMap;

use samefit_core::toolkit::{Column, Key};
use samefit_core::{Type, Value};

use crate::cells::Cells;
use crate::scan::Row;

pub struct Sample {
    pub columns: Vec<Cells>,
    /// How many independent observations each distinct row is worth. If every row was drawn, that is its count.
    pub weights: Vec<f64>,
    /// How many of the table's rows were drawn.
    pub rows: u64,
}

impl Sample {
    /// `drawn` stand for all of the `total` rows but the `common` ones.
    pub fn new([drawn, common]: [Vec<Row>; 2], total: u64, types: &[Type]) -> Self {
        let sum = |rows: &[Row], power: i32| rows.iter().map(|row| (row.count as f64).powi(power)).sum::<f64>();
        let (seen, copies) = (sum(&drawn, 1), sum(&common, 1));
        let (share, repeats) =
            if seen > 0.0 { (seen / (total as f64 - copies), sum(&drawn, 2) / seen) } else { (1.0, 1.0) };
        // Copies of a row are drawn together, so they tell less than so many different rows would.
        let worth = 1.0 / (1.0 + (repeats - 1.0) * (1.0 - share));
        let weights = drawn.iter().map(|row| row.count as f64 * worth);
        let weights = weights.chain(common.iter().map(|row| row.count as f64 * share * worth)).collect();
        let stored: Vec<_> = types.iter().map(|&ty| if ty == Type::Other { Type::Boolean } else { ty }).collect();
        let (mut columns, mut values) = (types.iter().map(|&ty| Column::new(ty)).collect::<Vec<_>>(), Vec::new());
        for row in drawn.iter().chain(&common) {
            Key::decode_bytes(&row.key, &stored, &mut values);
            columns.iter_mut().zip(values.drain(..)).for_each(|(column, value)| column.push(&value));
        }
        let columns = types.iter().zip(columns).map(|(&ty, values)| Cells::of(ty, values)).collect();
        Self { columns, weights, rows: (seen + copies) as u64 }
    }

    /// A column's distinct finite numbers in rising order, with their weights.
    pub fn spread(&self, column: usize) -> Vec<(f64, f64)> {
        let weighed = self.columns[column].numbers().iter().zip(&self.weights).map(|(&x, &weight)| (x + 0.0, weight));
        spread(weighed.collect())
    }

    /// A column's values in rising order, with their weights.
    pub fn levels(&self, column: usize) -> BTreeMap<Value, f64> {
        let (cells, mut levels) = (&self.columns[column], BTreeMap::new());
        for (row, weight) in self.weights.iter().enumerate().filter(|&(row, _)| !cells.is_missing(row)) {
            *levels.entry(cells.value(row)).or_default() += weight;
        }
        levels
    }

    /// The weight of each pair of classes: by `outer`'s, then by `inner`'s. Each comes with its number of classes.
    pub fn cross(&self, outer: (&[u16], usize), inner: (&[u16], usize)) -> Vec<Vec<f64>> {
        let mut table = vec![vec![0.0; inner.1]; outer.1];
        for ((&outer, &inner), weight) in outer.0.iter().zip(inner.0).zip(&self.weights) {
            table[usize::from(outer)][usize::from(inner)] += weight;
        }
        table
    }
}

/// Sorts weighed numbers, joins equal ones, and leaves out those that aren't finite.
pub fn spread(mut weighed: Vec<(f64, f64)>) -> Vec<(f64, f64)> {
    weighed.retain(|(x, _)| x.is_finite());
    weighed.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
    weighed.dedup_by(|later, earlier| {
        earlier.1 += if later.0 == earlier.0 { later.1 } else { 0.0 };
        later.0 == earlier.0
    });
    weighed
}
