//! JSON Lines: one object on each line.

mod read;
mod write;

pub use read::open;
pub use write::encoder;
