//! How well one column of the sample explains another.

use crate::evidence::explained;
use crate::examine::Examined;
use crate::profile::Kind;

/// A group's fill is worth having if the groups explain this share of a column's variation.
const WORTHWHILE: f64 = 0.05;
const MOST_GROUPS: u64 = 100;
/// About how many sampled values are read for each column, which keeps the work linear in the number of columns.
const EFFORT: usize = 1 << 24;

impl Examined {
    /// The share of the variation in a column's values that these classes explain. Numbers count by rank.
    pub fn explained(&self, column: usize, by: (&[u16], usize)) -> f64 {
        let mut table = self.sample.cross(by, self.classes(column));
        table.iter_mut().for_each(|counts| _ = counts.pop());
        explained(&table, self.columns[column].numbers.is_some())
    }

    /// The columns that divide the table into groups, each with its sampled classes.
    pub fn groupings(&self, is_allowed: impl Fn(usize) -> bool) -> Vec<(usize, Vec<u16>)> {
        let is_grouping = |&at: &usize| {
            let column = &self.columns[at];
            let most = if column.ty.is_number() { MOST_GROUPS / 4 } else { MOST_GROUPS };
            is_allowed(at) && column.kind != Kind::Id && column.has_segments(most) && column.infinite == 0
        };
        let chosen = (0..self.columns.len())
            .filter(is_grouping)
            .take((EFFORT / self.columns.len() / self.sample.weights.len().max(1)).max(20));
        chosen.map(|at| (at, self.columns[at].level_cut().codes(&self.sample.columns[at]))).collect()
    }

    /// Of `groupings`, the one that explains a column best, and how well.
    pub fn best_grouping(&self, column: usize, groupings: &[(usize, Vec<u16>)]) -> Option<(usize, f64)> {
        let others = groupings.iter().filter(|(at, _)| *at != column);
        let scored =
            others.map(|(at, codes)| (*at, self.explained(column, (codes, self.columns[*at].levels.len() + 2))));
        scored.filter(|&(_, score)| score >= WORTHWHILE).reduce(|best, next| if next.1 > best.1 { next } else { best })
    }
}
