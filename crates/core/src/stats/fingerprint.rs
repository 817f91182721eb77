//! Tells whether two tables have the same rows, in any order.

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::column::Column;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Fingerprint {
    /// How many of the columns are features. The rest are labels.
    features: usize,
    pub rows: u64,
    /// The sum of the rows' hashes: of the features alone, and with the labels.
    pub sums: [u64; 2],
}

impl Fingerprint {
    pub fn new(features: usize) -> Self {
        Self { features, ..Self::default() }
    }

    pub fn update(&mut self, columns: &[&Column]) {
        let mut hashes = vec![0; columns[0].len()];
        self.rows += hashes.len() as u64;
        let (features, labels) = columns.split_at(self.features);
        for (sum, columns) in self.sums.iter_mut().zip([features, labels]) {
            columns.iter().for_each(|column| feed(&mut hashes, column));
            *sum = hashes.iter().fold(*sum, |sum, &hash| sum.wrapping_add(hash));
        }
    }

    pub fn merge(&mut self, other: Self) {
        self.rows += other.rows;
        self.sums = [0, 1].map(|at| self.sums[at].wrapping_add(other.sums[at]));
    }
}

/// A missing value is no bytes, and -0.0 is 0.0.
fn feed(hashes: &mut [u64], column: &Column) {
    fn each<B: AsRef<[u8]>>(hashes: &mut [u64], values: impl Iterator<Item = Option<B>>) {
        for (hash, value) in hashes.iter_mut().zip(values) {
            *hash = match value {
                Some(bytes) => xxh3_64_with_seed(bytes.as_ref(), *hash),
                None => xxh3_64_with_seed(&[], *hash),
            };
        }
    }
    match column {
        Column::Floats(values) => each(hashes, values.iter().map(|x| (!x.is_nan()).then(|| (x + 0.0).to_le_bytes()))),
        Column::Integers(values) => each(hashes, values.iter().map(|n| n.map(i64::to_le_bytes))),
        Column::Booleans(values) => each(hashes, values.iter().map(|b| b.get().map(|b| [u8::from(b)]))),
        Column::Texts(values) => each(hashes, values.iter()),
    }
}
