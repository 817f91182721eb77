//! Statistics whose results never depend on how the rows were split.

pub mod exact;
mod fingerprint;
mod grouped;
mod moments;
mod pooled;
mod quantile;
mod sample;
pub mod size;
mod stat;
mod variety;

pub use fingerprint::Fingerprint;
use grouped::Grouped;
pub use moments::{Moments, Order};
use pooled::{Gathers, Pooled};
pub use quantile::interpolate;
use quantile::{Search, Survey};
pub use sample::{Drawn, Sample};
pub use stat::{Kind, Stat};
pub use variety::Variety;
