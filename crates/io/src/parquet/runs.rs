//! Parquet's hybrid of repeated and bit-packed runs. Each function gives `None` if the runs end too soon.

use std::array::from_fn;

use arrow_buffer::{BooleanBuffer, Buffer};

enum Run<'a> {
    Repeated(u32),
    /// The bytes go on past the run, so that it can be read in whole words.
    Packed(&'a [u8]),
}

/// Calls `take` with each run and its length, until there are `count` values of `width` bits.
#[inline(always)]
fn each_run(mut bytes: &[u8], width: usize, mut count: usize, mut take: impl FnMut(Run, usize)) -> Option<()> {
    while count > 0 {
        let mut header = 0;
        for shift in (0..35).step_by(7) {
            let byte = *bytes.split_off_first()?;
            header |= usize::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                break;
            }
        }
        let (run, length, size) = if header & 1 == 1 {
            let length = (header / 2 * 8).min(count);
            (Run::Packed(bytes), length, (length * width).div_ceil(8))
        } else {
            let size = width.div_ceil(8);
            (Run::Repeated((word(bytes, 0) & mask(8 * size)) as u32), (header / 2).min(count), size)
        };
        bytes = bytes.get(size..)?;
        take(run, length);
        count -= length;
    }
    Some(())
}

/// Eight bytes from `at`, with zeros past the end.
#[inline(always)]
fn word(bytes: &[u8], at: usize) -> u64 {
    match bytes.get(at..at + 8).and_then(<[u8]>::first_chunk) {
        Some(&eight) => u64::from_le_bytes(eight),
        None => bytes.iter().skip(at).rev().fold(0, |word, &byte| word << 8 | u64::from(byte)),
    }
}

#[inline(always)]
fn mask(bits: usize) -> u64 {
    (1 << bits) - 1
}

/// Definition levels of one bit.
pub fn bits(bytes: &[u8], count: usize) -> Option<BooleanBuffer> {
    const STEP: usize = 56;
    let (mut words, mut last, mut filled) = (Vec::with_capacity(count / 64 + 1), 0u64, 0);
    each_run(bytes, 1, count, |run, length| {
        for start in (0..length).step_by(STEP) {
            let step = STEP.min(length - start);
            let bits = mask(step)
                & match run {
                    Run::Repeated(bit) => u64::from(bit & 1).wrapping_neg(),
                    Run::Packed(bytes) => word(bytes, start / 8),
                };
            last |= bits << filled;
            filled += step;
            if filled >= 64 {
                words.push(last.to_le());
                filled -= 64;
                last = bits >> (step - filled);
            }
        }
    })?;
    words.push(last.to_le());
    Some(BooleanBuffer::new(Buffer::from_vec(words), 0, count))
}

/// A dictionary page's codes, which follow a byte that gives their width.
pub fn codes(bytes: &[u8], count: usize) -> Option<Vec<u32>> {
    let (&width, bytes) = bytes.split_first().filter(|(width, _)| **width <= 32)?;
    let (mut codes, width) = (Vec::with_capacity(count + 8), usize::from(width));
    each_run(bytes, width, count, |run, length| match run {
        Run::Repeated(code) => codes.resize(codes.len() + length, code),
        Run::Packed(bytes) => {
            let end = codes.len() + length;
            // Eight codes take `width` bytes, so each eight lie alike.
            for start in (0..length.div_ceil(8)).map(|eight| eight * width) {
                let code = |word: u64, at: usize| (word >> (at * width % 8) & mask(width)) as u32;
                codes.extend(match bytes.get(start..).and_then(<[u8]>::first_chunk::<40>) {
                    Some(window) => from_fn::<_, 8, _>(|at| code(word(window, (at * width / 8) % 32), at)),
                    None => from_fn(|at| code(word(bytes, start + at * width / 8), at)),
                });
            }
            codes.truncate(end);
        }
    })?;
    Some(codes)
}
