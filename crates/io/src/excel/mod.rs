//! Excel workbooks.

mod read;
mod write;

pub use read::open;
pub use write::document;

/// The number that Excel gives 1 January 1970.
const EPOCH: i64 = 25_569;

/// The numbers of 1 March 1900 to 31 December 9999. Before them comes a 29 February that never was.
const SERIALS: std::ops::Range<i64> = 61..2_958_466;

const MAX_ROWS: u32 = 1 << 20;
const MAX_COLUMNS: usize = 1 << 14;
