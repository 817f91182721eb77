//! What a profile says of one column.

use indexmap::IndexMap;
use samefit_core::{Type, Value};
use serde::{Deserialize, Serialize};

use super::Gap;
use crate::cut::Cut;
use crate::evidence::share;

/// The quantiles that a profile gives.
pub const SHARES: [f64; 7] = [0.01, 0.05, 0.25, 0.5, 0.75, 0.95, 0.99];

/// What a column is good for, as far as its name and values tell.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Number,
    Category,
    Time,
    /// A key, or text that is mostly unique.
    Id,
    Constant,
    Empty,
    /// Lists, maps, bytes and the like.
    Other,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Column {
    pub name: String,
    #[serde(rename = "type")]
    pub ty: Type,
    pub kind: Kind,
    pub present: u64,
    /// The next four together.
    pub missing: u64,
    pub null: u64,
    pub nan: u64,
    pub empty: u64,
    /// Listed in `read.missing`.
    pub marked: u64,
    pub infinite: u64,
    pub distinct: u64,
    /// How many levels cover 80% of the values.
    pub cover_80: u64,
    /// Whether `distinct` and `cover_80` are estimates, and `levels` were picked from the sample.
    pub estimated: bool,
    /// Commonest first: all of a category's if they are few enough, or else the top ones that repeat.
    pub levels: Vec<(Value, u64)>,
    /// Values that probably mean missing.
    pub sentinels: Vec<(Value, u64)>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub numbers: Option<Numbers>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub gap: Option<Gap>,
    /// What `drift` compares.
    pub bins: Bins,
}

/// Of the finite values. Dates count days since 1970, and times microseconds.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Numbers {
    pub zeros: u64,
    pub negatives: u64,
    pub min: f64,
    pub max: f64,
    pub at_min: u64,
    pub at_max: u64,
    pub mean: f64,
    /// The population's.
    pub deviation: f64,
    /// `None` if all values are equal.
    pub skewness: Option<f64>,
    pub quantiles: IndexMap<String, f64>,
    pub histogram: Histogram,
}

/// As NumPy's: a bin holds its lower edge, and the last its upper one too. The outer bins take in any long tail.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Histogram {
    pub edges: Vec<f64>,
    pub counts: Vec<u64>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Bins {
    pub cut: Cut,
    /// For each of the cut's classes.
    pub counts: Vec<u64>,
}

impl Column {
    pub fn missing_rate(&self) -> f64 {
        share(self.missing, self.missing.saturating_add(self.present))
    }

    /// Whether `levels` has them all.
    pub fn is_listed(&self) -> bool {
        !self.estimated && self.levels.len() as u64 == self.distinct
    }

    /// Whether its bins say something of its values.
    pub fn is_binned(&self) -> bool {
        self.bins.cut.classes() > 2
    }

    /// Whether its levels are so few that they divide the table into segments.
    pub fn has_segments(&self, most: u64) -> bool {
        (2..=most).contains(&self.distinct) && self.is_listed() && !self.ty.is_time()
    }

    /// A figure that means something of numbers, but not of times.
    pub fn figure(&self, figure: impl Fn(&Numbers) -> Option<f64>) -> Option<f64> {
        self.numbers.as_ref().filter(|_| self.ty.is_number()).and_then(figure)
    }

    pub fn mean(&self) -> Option<f64> {
        self.figure(|numbers| Some(numbers.mean))
    }

    pub fn deviation(&self) -> Option<f64> {
        self.figure(|numbers| Some(numbers.deviation))
    }

    pub fn skewness(&self) -> Option<f64> {
        self.figure(|numbers| numbers.skewness)
    }

    pub fn median(&self) -> Option<f64> {
        self.figure(|numbers| numbers.quantiles.get("0.5").copied())
    }

    /// The five that tables show.
    pub fn shown_quantiles(&self) -> Option<[Option<f64>; 5]> {
        let numbers = self.numbers.as_ref().filter(|_| self.ty.is_number())?;
        Some(["0.05", "0.25", "0.5", "0.75", "0.95"].map(|share| numbers.quantiles.get(share).copied()))
    }

    pub fn level_cut(&self) -> Cut {
        Cut::Levels(self.levels.iter().map(|(level, _)| level.clone()).collect())
    }
}
