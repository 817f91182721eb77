//! How each column's values fall within the levels of a few others, by which `drift` tells where a change came from.

use samefit_core::Value;
use serde::{Deserialize, Serialize};

use super::Column;
use crate::cut::Cut;
use crate::examine::Examined;

const MOST_LEVELS: u64 = 30;
/// Keeps the saved profile small.
const MOST_COUNTS: usize = 50_000;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Segments {
    pub column: String,
    pub levels: Vec<Value>,
    /// By column, then by level (then the others, and the missing), then by the class of that column's bins.
    /// They are the sample's, except for the column that the profile is `by`.
    pub counts: Vec<Vec<Vec<u64>>>,
}

impl Segments {
    pub fn suits(&self, columns: &[Column]) -> bool {
        let suits = |(table, column): (&Vec<Vec<u64>>, &Column)| {
            table.len() == self.levels.len() + 2 && table.iter().all(|counts| counts.len() == column.bins.counts.len())
        };
        self.counts.len() == columns.len() && self.counts.iter().zip(columns).all(suits)
    }
}

/// The column that the profile is `by`, then those with the fewest levels.
pub fn choose(examined: &Examined) -> Vec<Segments> {
    let (columns, mut all) = (&examined.columns, Vec::new());
    if let Some(by) = &examined.by
        && let Cut::Levels(levels) = &by.cut
    {
        all.push(Segments { column: by.column.clone(), levels: levels.clone(), counts: by.counts.clone() });
    }
    let is_new = |column: &Column| all.first().is_none_or(|by| by.column != column.name);
    let mut chosen: Vec<_> =
        columns.iter().enumerate().filter(|(_, c)| c.has_segments(MOST_LEVELS) && is_new(c)).collect();
    chosen.sort_by_key(|(_, column)| (column.ty.is_number(), column.distinct));
    let mut room = MOST_COUNTS / columns.iter().map(|column| column.bins.counts.len()).sum::<usize>();
    for (at, column) in chosen {
        let cut = column.level_cut();
        let Some(left) = room.checked_sub(cut.classes()) else { continue };
        room = left;
        let codes = cut.codes(&examined.sample.columns[at]);
        let whole = |weights: Vec<f64>| weights.into_iter().map(|weight| weight.round() as u64).collect();
        let table = |other| {
            examined.sample.cross((&codes, cut.classes()), examined.classes(other)).into_iter().map(whole).collect()
        };
        let levels = column.levels.iter().map(|(level, _)| level.clone()).collect();
        all.push(Segments { column: column.name.clone(), levels, counts: (0..columns.len()).map(table).collect() });
    }
    all
}
