//! Reads a plain number of up to 16 bytes with vector instructions, and with no branch that depends on its digits.

use std::ops::Range;

use wide::bytemuck::cast;
use wide::{i16x8, i32x4, u8x16, u16x8};

/// The places of an empty cell, and of one that needs a closer look.
pub const EMPTY: u8 = 0x80;
pub const OTHER: u8 = 0x90;

pub const POWERS: [i64; 16] = {
    let (mut powers, mut places) = ([1; 16], 1);
    while places < 16 {
        powers[places] = 10 * powers[places - 1];
        places += 1;
    }
    powers
};

/// Selects the last `count` of 16 bytes.
#[inline(always)]
fn last(count: usize) -> u8x16 {
    const MASKS: [[u8; 16]; 3] = [[0; 16], [0xff; 16], [0xff; 16]];
    load(&MASKS.as_flattened()[count & 31..])
}

#[inline(always)]
fn load(bytes: &[u8]) -> u8x16 {
    u8x16::new(*bytes.first_chunk().expect("16 bytes"))
}

/// The digits of the cell as one integer, and how many of them follow the mark. A byte must follow the cell.
#[inline(always)]
pub fn parse(text: &[u8], cell: Range<usize>, mark: u8) -> (i64, u8) {
    let bytes = cell.end - cell.start;
    if cell.end < 17 || bytes > 16 {
        return (0, if bytes == 0 { EMPTY } else { OTHER });
    }
    // The cell ends at position 17.
    let window: &[u8; 18] = text[cell.end - 17..].first_chunk().expect("a byte after the cell");
    let is_negative = window[17 - bytes] == b'-';
    let length = bytes.saturating_sub(usize::from(is_negative));
    let [earlier, values] = [0, 1].map(|at| load(&window[at..]) - u8x16::splat(b'0'));
    let values = values & last(length);
    let marks = values.simd_eq(u8x16::splat(mark.wrapping_sub(b'0'))).to_bitmask();
    let digits = values.saturating_sub(u8x16::splat(9)).simd_eq(u8x16::splat(0)).to_bitmask();
    let has_mark = usize::from(marks != 0);
    let places = 15usize.saturating_sub(marks.trailing_zeros() as usize);
    // The digits before the mark move up one byte, over it.
    let unmoved = last(places + 16 * (1 - has_mark));
    let number = join(unmoved.bitselect(values, earlier) & last(length - has_mark));
    let whole = length - has_mark - places;
    let is_valid = (digits | marks & marks.wrapping_neg() == 0xffff)
        & (places >= has_mark)
        & (whole > 0)
        & ((whole == 1) | (window[17 - length] != b'0'))
        // An integer has no negative zero.
        & (!is_negative | (number != 0));
    let invalid = std::hint::select_unpredictable(bytes == 0, EMPTY, OTHER);
    (if is_negative { -number } else { number }, std::hint::select_unpredictable(is_valid, places as u8, invalid))
}

/// Joins 16 digits into pairs, the pairs into fours and the fours into eights.
#[inline(always)]
fn join(digits: u8x16) -> i64 {
    let digits: u16x8 = cast(digits);
    let (even, odd) = (digits & u16x8::splat(0xff), digits >> 8);
    let (tens, ones): (u16x8, u16x8) = if cfg!(target_endian = "little") { (even, odd) } else { (odd, even) };
    let pairs: i16x8 = cast(tens * u16x8::splat(10) + ones);
    let fours: i32x4 = pairs.dot(i16x8::new([100, 1, 100, 1, 100, 1, 100, 1]));
    let fours = i16x8::from_i32x8_saturate(cast([fours, fours]));
    let [high, low, ..] = fours.dot(i16x8::new([10_000, 1, 10_000, 1, 0, 0, 0, 0])).to_array();
    i64::from(high) * 100_000_000 + i64::from(low)
}

/// With a mark there are at most 15 digits, so both sides are exact and the one rounding gives the nearest float.
#[inline(always)]
pub fn to_float(digits: i64, places: u8) -> f64 {
    digits as f64 / POWERS[usize::from(places & 15)] as f64
}
