//! Parquet files. The library does the general work; plain numbers, which are most of a feature table, go a quicker way.

mod bounds;
mod chunks;
mod file;
mod flat;
mod group;
mod pages;
mod runs;
mod values;
mod write;

pub use self::file::{Budget, ParquetFile};
pub use self::write::{Encoder, Piece, Writer};
