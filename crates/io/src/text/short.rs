//! Reads plain numbers of up to 16 bytes, many side by side, with no branch that depends on their digits.

use std::ops::Range;

use samefit_core::toolkit::simd::vectorised;
use wide::u8x16;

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

const WIDTH: usize = 16;
pub const RUN: usize = 128;

/// A byte for each cell of a run.
type Lanes = [u8; RUN];

/// A run of cells.
pub struct Run {
    /// The bytes up to each one's end.
    tails: [u8x16; RUN],
    lengths: Lanes,
}

impl Default for Run {
    fn default() -> Self {
        Self { tails: [u8x16::splat(0); RUN], lengths: [0; RUN] }
    }
}

impl Run {
    #[inline(always)]
    pub fn set(&mut self, lane: usize, text: &[u8], cell: Range<usize>) {
        let length = cell.end - cell.start;
        match text[..cell.end].last_chunk() {
            Some(&tail) => (self.tails[lane], self.lengths[lane]) = (u8x16::new(tail), length.min(WIDTH + 1) as u8),
            None => self.lengths[lane] = if length == 0 { 0 } else { u8::MAX },
        }
    }

    /// Each cell's digits as one integer, and how many of them follow the mark.
    pub fn parse(&self, mark: u8) -> ([i64; RUN], Lanes) {
        vectorised(
            #[inline(always)]
            || {
                let (mut bytes, mut shapes) = (self.by_position(), Shapes::NONE);
                let longest = usize::from(self.lengths.iter().fold(0, |most, &length| length.max(most))).min(WIDTH);
                for at in 0..longest {
                    let [bytes, earlier, ..] = &mut bytes[at..] else { unreachable!("there is a spare position") };
                    shapes.read(at as u8, (bytes, earlier), &self.lengths, mark);
                }
                bytes[longest..].fill([0; RUN]);
                (join(&bytes, &shapes.is_negative), shapes.places(&self.lengths))
            },
        )
    }

    /// The cells' last bytes, then those before them, and so on.
    #[inline(always)]
    fn by_position(&self) -> [Lanes; WIDTH + 1] {
        #[inline(always)]
        fn riffle(rows: [u8x16; WIDTH]) -> [u8x16; WIDTH] {
            let mut mixed = rows;
            for at in 0..WIDTH / 2 {
                let (a, b) = (rows[at], rows[at + WIDTH / 2]);
                (mixed[2 * at], mixed[2 * at + 1]) = (u8x16::unpack_low(a, b), u8x16::unpack_high(a, b));
            }
            mixed
        }
        let mut bytes = [[0; RUN]; WIDTH + 1];
        for (at, &square) in self.tails.as_chunks().0.iter().enumerate() {
            // Four riffles swap a square's rows and columns.
            for (lanes, column) in bytes[..WIDTH].iter_mut().rev().zip(riffle(riffle(riffle(riffle(square))))) {
                lanes[WIDTH * at..][..WIDTH].copy_from_slice(column.as_array());
            }
        }
        bytes
    }
}

/// What the cells' bytes have shown so far, from their ends back. Each truth is a mask.
struct Shapes {
    places: Lanes,
    any_digits: Lanes,
    was_digit: Lanes,
    is_negative: Lanes,
    is_padded: Lanes,
    is_invalid: Lanes,
}

impl Shapes {
    const NONE: Self = {
        let none = [0; RUN];
        Self { places: none, any_digits: none, was_digit: none, is_negative: none, is_padded: none, is_invalid: none }
    };

    /// Takes the bytes at one position, and leaves digits in their place.
    #[inline(always)]
    fn read(&mut self, at: u8, (bytes, earlier): (&mut Lanes, &Lanes), lengths: &Lanes, mark: u8) {
        for lane in 0..RUN {
            let (byte, length, was_digit) = (bytes[lane], lengths[lane], self.was_digit[lane]);
            let [value, earlier] = [byte, earlier[lane]].map(|byte| byte.wrapping_sub(b'0'));
            let is_inside = mask(length > at);
            let (is_digit, follows_digit) = (mask(value <= 9) & is_inside, mask(earlier <= 9) & mask(length > at + 1));
            let is_mark = mask(byte == mark) & was_digit & follows_digit & mask(self.places[lane] == 0);
            let is_sign = mask(byte == b'-') & was_digit & mask(length == at + 1);
            self.is_invalid[lane] |= is_inside & !(is_digit | is_mark | is_sign);
            self.is_negative[lane] |= is_sign;
            // The first digit, which comes last here, decides.
            self.is_padded[lane] = self.is_padded[lane] & !is_digit | is_digit & was_digit & mask(value == 0);
            self.places[lane] |= is_mark & at;
            self.any_digits[lane] |= is_digit & value;
            self.was_digit[lane] = is_digit;
            // The digits before the mark move up, over it.
            bytes[lane] = if self.places[lane] == 0 { is_digit & value } else { follows_digit & earlier };
        }
    }

    #[inline(always)]
    fn places(&self, lengths: &Lanes) -> Lanes {
        let mut places = self.places;
        for lane in 0..RUN {
            // An integer has no negative zero.
            let is_odd = self.is_padded[lane] | self.is_negative[lane] & mask(self.any_digits[lane] == 0);
            let is_other = self.is_invalid[lane] | is_odd | mask(lengths[lane] > WIDTH as u8) != 0;
            places[lane] = if is_other { OTHER } else { places[lane] | EMPTY & mask(lengths[lane] == 0) };
        }
        places
    }
}

/// Joins digits into pairs, the pairs into eights and those into numbers, each in the narrowest type that holds it.
#[inline(always)]
fn join(digits: &[Lanes], is_negative: &Lanes) -> [i64; RUN] {
    let mut pairs = [[0; RUN]; WIDTH / 2];
    for (pairs, [ones, tens]) in pairs.iter_mut().zip(digits.as_chunks().0) {
        for lane in 0..RUN {
            pairs[lane] = ones[lane] + 10 * tens[lane];
        }
    }
    let mut eights = [[0; RUN]; 2];
    for (eights, pairs) in eights.iter_mut().zip(pairs.as_chunks::<4>().0) {
        for lane in 0..RUN {
            let four = |at: usize| u32::from(u16::from(pairs[at][lane]) + 100 * u16::from(pairs[at + 1][lane]));
            eights[lane] = four(0) + 10_000 * four(2);
        }
    }
    let mut numbers = [0; RUN];
    for lane in 0..RUN {
        let magnitude = i64::from(eights[0][lane]) + 100_000_000 * i64::from(eights[1][lane]);
        numbers[lane] = if is_negative[lane] != 0 { -magnitude } else { magnitude };
    }
    numbers
}

#[inline(always)]
fn mask(truth: bool) -> u8 {
    u8::from(truth).wrapping_neg()
}

/// With a mark there are at most 15 digits, so both sides are exact and the one rounding gives the nearest float.
#[inline(always)]
pub fn to_float(digits: i64, places: u8) -> f64 {
    digits as f64 / POWERS[usize::from(places & 15)] as f64
}
