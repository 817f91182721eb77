//! Runs the steps that read other rows: windows, fills, aggregates, added periods and joins.
//!
//! Each is a pass. It reads the keys, times and values as [words](word), [shuffles](shuffle) them into partitions by
//! key, [sorts](sort) each partition, and feeds each entity's rows to its [state](state). The results go back into the
//! input's order, as further columns of the source. Every column on the way is a [tape](tape), which may be on disk.

mod accumulate;
mod aggregate;
mod axis;
mod complete;
mod feature;
mod fold;
mod group;
mod join;
pub mod online;
mod pass;
mod passes;
mod reader;
mod saved;
mod shuffle;
mod sort;
mod sources;
mod spread;
mod staged;
mod state;
mod sums;
mod tape;
mod window;
mod word;

pub use axis::{Amount, Axis, Length};
pub use complete::Periods;
pub use feature::{Feature, Function, View};
pub use join::{AsOf, Lookup};
pub use passes::{Passes, Planned};
pub use sources::Rows;
pub use spread::{Findings, Next, Spread};
pub use staged::{Context, History, Staged};
pub use state::{Frame, Limit};
