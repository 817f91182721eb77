//! Fetches the next input from memory while the present one is computed on, so that neither waits for the other.

use std::cell::Cell;

use arrow_array::Array;
use arrow_array::cast::AsArray;
use arrow_array::types::{Float64Type, Int64Type, TimestampMicrosecondType};

/// The cache lines that are still to be fetched.
#[derive(Default)]
pub struct Ahead<'a>(Cell<&'a [[u8; 64]]>);

impl<'a> Ahead<'a> {
    /// A core can wait for about this many lines at once. Asking for more would stall it.
    const AT_ONCE: usize = 24;

    /// Only the widest types are worth it.
    #[inline]
    pub fn aim(&self, array: &'a dyn Array, start: usize, rows: usize) {
        let floats = || array.as_primitive_opt::<Float64Type>().map(|array| (array.values().inner(), 8));
        let integers = || array.as_primitive_opt::<Int64Type>().map(|array| (array.values().inner(), 8));
        let times = || array.as_primitive_opt::<TimestampMicrosecondType>().map(|array| (array.values().inner(), 8));
        let views = || array.as_string_view_opt().map(|array| (array.views().inner(), 16));
        let bytes = floats().or_else(integers).or_else(views).or_else(times);
        let bytes = bytes.and_then(|(bytes, width)| bytes.get(start * width..(start + rows) * width));
        self.0.set(bytes.unwrap_or_default().as_chunks().0);
    }

    #[inline(always)]
    pub fn fetch_some(&self) {
        let lines = self.0.get();
        let (now, later) = lines.split_at(lines.len().min(Self::AT_ONCE));
        (0..now.len()).for_each(|line| prefetch_index::prefetch_index(now, line));
        self.0.set(later);
    }
}
