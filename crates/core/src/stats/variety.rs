//! How much of a column is missing, and whether the rest is all one value.

use serde::{Deserialize, Serialize};

use crate::column::{Column, Truth};
use crate::keys::{Keys, for_each_key};
use crate::ops::Op;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Variety {
    pub rows: u64,
    pub missing: u64,
    pub varies: bool,
    /// The distinct values, until there are two.
    seen: Keys,
}

impl Variety {
    pub fn update(&mut self, values: &Column) {
        let mut gaps = Column::Booleans(Vec::new());
        Op::Missing.apply(&[values], &mut gaps);
        let gaps = gaps.booleans();
        self.rows += gaps.len() as u64;
        self.missing += u64::from(gaps.iter().map(|&gap| u32::from(gap == Truth::True)).sum::<u32>());
        if !self.varies {
            for_each_key(&[values], |row, key| {
                self.varies = self.varies || (gaps[row] == Truth::False && self.seen.number(key) > 0);
            });
        }
    }

    pub fn merge(&mut self, other: Self) {
        self.rows += other.rows;
        self.missing += other.missing;
        self.varies = self.varies || other.seen.iter().any(|(key, _)| self.seen.number(key) > 0);
    }
}
