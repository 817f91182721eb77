//! The statistics and blocks of values that the other crates build on. They may change in any release.

pub use crate::column::{Cell, Column, Truth};
pub use crate::fit::garbled;
pub use crate::keys::{Key, Keys, key_at};
pub use crate::levels::Levels;
pub use crate::parallel::{lock, map_all};
pub use crate::plan::Inputs;
pub use crate::probe::{Change, Probe};
pub use crate::run::{Input, load};
pub use crate::stats::{Moments, Stat, interpolate};

pub mod simd {
    pub use crate::simd::{bits, count, for_each_bit, map, vectorised, whole_bits};
}
