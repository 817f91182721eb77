//! The ways to define a quantile that falls between two values.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::graph::NodeId;
use crate::plan::{Ask, Halt};
use crate::stats::Order;

#[derive(Clone, Copy, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Interpolation {
    /// On the line between the two.
    #[default]
    Linear,
    /// The least value that has the share at or below it.
    InvertedCdf,
    /// The same, but midway to the next where the share is met exactly.
    AveragedInvertedCdf,
}

impl Interpolation {
    /// Empty if there are no values.
    pub fn quantiles(self, ask: &mut Ask, x: NodeId, shares: &[f64]) -> Result<Vec<f64>, Halt> {
        if self == Self::Linear {
            return ask.quantiles(x, shares);
        }
        let Some(last) = ask.moments(x, Order::Range)?.count().checked_sub(1) else { return Ok(Vec::new()) };
        let neighbours = |share: &f64| {
            let rows = share * (last + 1) as f64;
            let low = rows.ceil() - 1.0;
            let high = if self == Self::InvertedCdf { low } else { rows.floor() };
            [low, high].map(|rank| (rank as u64).min(last))
        };
        let mut ranks: Vec<_> = shares.iter().flat_map(neighbours).collect();
        ranks.sort_unstable();
        ranks.dedup();
        // The value at a rank is the least that isn't below the quantile half a rank before it, however that rounds.
        let before: Vec<_> = ranks.iter().map(|&rank| (rank as f64 - 0.5).max(0.0) / last.max(1) as f64).collect();
        let found = ask.quantiles_and_ceilings(x, &before)?;
        let value = |rank: u64| found[ranks.partition_point(|&other| other < rank)].1;
        Ok(shares.iter().map(neighbours).map(|[low, high]| value(low).midpoint(value(high))).collect())
    }
}
