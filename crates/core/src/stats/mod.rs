//! Statistics whose results never depend on how the rows were split.

pub mod exact;
mod fingerprint;
mod grouped;
mod moments;
mod quantile;
pub mod size;
mod stat;
mod variety;

pub use fingerprint::Fingerprint;
use grouped::Grouped;
pub use moments::Moments;
use quantile::{Search, Survey};
pub use stat::{Kind, Stat};
pub use variety::Variety;
