//! The buckets of scikit-learn's `FeatureHasher`: 32-bit MurmurHash3, in a form that takes many short texts at once.

use super::map;
use crate::column::{Cell, Column, NULL};
use crate::types::{Type, Value};

/// Hashes a level's text, so that 1 and 1.0 share a bucket.
pub fn buckets(levels: &Column, ty: Type, count: u32, out: &mut Vec<f64>) {
    let count = f64::from(count);
    let of_text = |text: &str| {
        let word = |bytes: &[u8]| bytes.iter().rev().fold(0, |word, &byte| word << 8 | u32::from(byte));
        let (whole, rest) = text.as_bytes().as_chunks();
        bucket(murmur(whole.iter().copied().map(u32::from_le_bytes).chain([word(rest)]), text.len() as u32), count)
    };
    let Column::Texts(texts) = levels else {
        out.clear();
        return out.extend((0..levels.len()).map(|row| match levels.value(row, ty) {
            Value::Null => NULL,
            float @ Value::Float(_) => of_text(&float.to_type(Type::Integer).unwrap_or(float).to_string()),
            other => of_text(&other.to_string()),
        }));
    };
    map(
        texts.cells(),
        out,
        #[inline(always)]
        move |cell| {
            let [low, high] = cell.halves();
            let [a, b, c, d] = [low as u32, (low >> 32) as u32, high as u32, (high >> 32) as u32];
            let (words, length) = ([a >> 8 | b << 24, b >> 8 | c << 24, c >> 8 | d << 24, d >> 8], a & 0xff);
            let found = bucket(murmur(words.into_iter(), length), count);
            if length as usize > Cell::CAPACITY { NULL } else { found }
        },
    );
    if texts.has_long() {
        let long = texts.cells().iter().enumerate().filter(|(_, cell)| cell.is_long());
        long.for_each(|(row, _)| out[row] = texts.get(row).map_or(NULL, of_text));
    }
}

/// `words` hold `length` bytes, and then any number of zeros.
#[inline(always)]
fn murmur(words: impl Iterator<Item = u32>, length: u32) -> u32 {
    let (mut hash, mut at) = (0u32, 0);
    for word in words {
        hash ^= word.wrapping_mul(0xcc9e_2d51).rotate_left(15).wrapping_mul(0x1b87_3593);
        hash = if at < length / 4 { hash.rotate_left(13).wrapping_mul(5).wrapping_add(0xe654_6b64) } else { hash };
        at += 1;
    }
    hash ^= length;
    hash = (hash ^ hash >> 16).wrapping_mul(0x85eb_ca6b);
    hash = (hash ^ hash >> 13).wrapping_mul(0xc2b2_ae35);
    hash ^ hash >> 16
}

/// The remainder in floats, which hold it exactly and divide several at once.
#[inline(always)]
fn bucket(hash: u32, count: f64) -> f64 {
    let size = f64::from(hash as i32).abs();
    size - (size / count).floor() * count
}
