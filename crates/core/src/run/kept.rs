//! Which rows are left after some are removed, and arrays of only those.

use arrow_array::{Array, ArrayRef, UInt32Array, make_array};
use arrow_buffer::{BooleanBufferBuilder, NullBuffer};
use arrow_select::take::take;

use crate::error::Result;
use crate::simd::{for_each_bit, vectorised};

/// For each byte, the positions of its set bits.
const POSITIONS: [[u8; 8]; 256] = {
    let (mut table, mut at) = ([[0; 8]; 256], 0usize);
    while at < 256 * 8 {
        let (byte, bit) = (at / 8, at % 8);
        if byte >> bit & 1 == 1 {
            table[byte][(byte & ((1 << bit) - 1)).count_ones() as usize] = bit as u8;
        }
        at += 1;
    }
    table
};

/// Appends a set bit for each of this many rows, from a new word on.
pub fn all_bits(rows: usize, out: &mut Vec<u64>) {
    out.extend((0..rows).step_by(64).map(|start| u64::MAX >> 64usize.saturating_sub(rows - start)));
}

pub fn count_bits(words: &[u64]) -> usize {
    vectorised(
        #[inline(always)]
        || words.iter().map(|word| word.count_ones() as usize).sum(),
    )
}

/// Overwrites `out` with the positions of the set bits.
pub fn positions(words: &[u64], out: &mut Vec<u32>) {
    let count = count_bits(words);
    // With no branch on a bit: each byte writes eight positions, and the next overwrites those too many.
    out.resize(count + 8, 0);
    let slots = out.as_mut_slice();
    vectorised(
        #[inline(always)]
        move || {
            let mut written = 0;
            for (at, word) in words.iter().enumerate() {
                for (start, byte) in (64 * at as u32..).step_by(8).zip(word.to_le_bytes()) {
                    slots[written..][..8].copy_from_slice(&POSITIONS[byte as usize].map(|bit| start + u32::from(bit)));
                    written += byte.count_ones() as usize;
                }
            }
        },
    );
    out.truncate(count);
}

/// The rows of a batch that stay, as a bit for each row and as positions.
pub struct Kept {
    bits: Vec<u64>,
    pub rows: UInt32Array,
}

impl Kept {
    pub fn new(bits: Vec<u64>) -> Self {
        let mut rows = Vec::new();
        positions(&bits, &mut rows);
        Self { bits, rows: rows.into() }
    }

    pub fn of(&self, array: &ArrayRef) -> Result<ArrayRef> {
        let Some(nulls) = array.nulls().filter(|_| array.data_type().is_primitive()) else {
            return Ok(take(array, &self.rows, None)?);
        };
        // Arrow takes the nulls' bits one by one, which costs more than the values do.
        let with = |array: &ArrayRef, nulls| array.to_data().into_builder().nulls(nulls).build().map(make_array);
        Ok(with(&take(&with(array, None)?, &self.rows, None)?, self.nulls(nulls))?)
    }

    fn nulls(&self, nulls: &NullBuffer) -> Option<NullBuffer> {
        let (mut valid, mut before) = (BooleanBufferBuilder::new(self.rows.len()), 0);
        valid.append_n(self.rows.len(), true);
        for (&kept, present) in self.bits.iter().zip(nulls.inner().bit_chunks().iter_padded()) {
            let place = |bit: usize| before + (kept & ((1 << bit) - 1)).count_ones() as usize;
            for_each_bit([kept & !present], |bit| valid.set_bit(place(bit), false));
            before += kept.count_ones() as usize;
        }
        Some(NullBuffer::new(valid.finish())).filter(|nulls| nulls.null_count() > 0)
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use arrow_array::{BooleanArray, Int32Array};

    use super::*;

    #[test]
    fn kept_rows_are_those_that_arrow_filters() {
        let noise = |row: usize, seed| xxhash_rust::xxh3::xxh3_64_with_seed(&row.to_le_bytes(), seed);
        for (rows, one_in) in [(0, 1), (1, 1), (63, 2), (64, 1), (65, 3), (1000, 2), (1000, 50)] {
            let whole: Int32Array = (0..rows + 5).map(|row| (noise(row, 0) % 4 > 0).then_some(row as i32)).collect();
            let array: ArrayRef = Arc::new(whole.slice(5, rows));
            let stays: Vec<_> = (0..rows).map(|row| noise(row, 1) % one_in == 0).collect();
            let mut bits = Vec::new();
            crate::simd::bits(&stays, &mut bits, |stays| stays);
            let expected = arrow_select::filter::filter(&array, &BooleanArray::from(stays)).unwrap();
            assert_eq!(&Kept::new(bits).of(&array).unwrap(), &expected);
        }
    }
}
