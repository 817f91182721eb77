//! Values of any type as 64-bit words, so that one sort and one spill file serve them all.

use std::cmp::Ordering;
use std::hash::BuildHasher;
use std::sync::{Arc, Mutex};

use arrow_array::builder::LargeStringBuilder;
use arrow_array::types::{Date32Type, TimestampMicrosecondType};
use arrow_array::{ArrayRef, BooleanArray, Float64Array, Int64Array, NullArray};
use arrow_buffer::{BooleanBuffer, NullBuffer, ScalarBuffer};
use arrow_schema::DataType;
use foldhash::fast::RandomState;
use hashbrown::HashTable;

use crate::column::{Column, NULL};
use crate::error::{Error, Result};
use crate::parallel::lock;
use crate::simd::vectorised;
use crate::types::{Type, Value};

/// A float's bits, an integer, 0 or 1, up to seven bytes of text, or the number of a longer text.
pub type Word = u64;

pub const MISSING: Word = NULL.to_bits();

/// The top byte of a word that numbers a text. A short text has its length there.
const LONG: u8 = 8;
const SHELVES: usize = 64;

/// A float's bits as an integer that sorts as the float does, and back.
#[inline(always)]
pub fn sortable(bits: i64) -> i64 {
    bits ^ ((bits >> 63) & i64::MAX)
}

/// An integer that sorts as the value does, for any type but text.
#[inline(always)]
pub fn rank(word: Word, ty: Type) -> i64 {
    if ty == Type::Float { sortable(word as i64) } else { word as i64 }
}

/// Makes -0.0 into 0.0, so that equal values have equal words.
#[inline(always)]
pub fn level(word: Word, ty: Type) -> Word {
    if ty == Type::Float && word == (-0.0f64).to_bits() { 0 } else { word }
}

pub fn reserved() -> Error {
    Error::data(format!("This step reserves the integer {MISSING}. Cast the column that holds it to text."))
}

pub fn has_gaps(words: &[Word]) -> bool {
    vectorised(
        #[inline(always)]
        || words.iter().map(|&word| u64::from(word == MISSING)).sum::<u64>() > 0,
    )
}

#[derive(Default)]
struct Shelf {
    text: String,
    ends: Vec<usize>,
}

impl Shelf {
    fn get(&self, at: usize) -> &str {
        &self.text[at.checked_sub(1).map_or(0, |before| self.ends[before])..self.ends[at]]
    }
}

/// Turns values into words, on many threads at once.
pub struct Encoder {
    shelves: Vec<Mutex<(Shelf, HashTable<usize>)>>,
    hasher: RandomState,
}

impl Default for Encoder {
    fn default() -> Self {
        Self { shelves: (0..SHELVES).map(|_| Mutex::default()).collect(), hasher: RandomState::default() }
    }
}

impl Encoder {
    pub fn append(&self, column: &Column, out: &mut Vec<Word>) -> Result<()> {
        match column {
            Column::Floats(values) => vectorised(
                #[inline(always)]
                || out.extend(values.iter().map(|x| if x.is_nan() { MISSING } else { x.to_bits() })),
            ),
            Column::Integers(values) => {
                let start = out.len();
                vectorised(
                    #[inline(always)]
                    || out.extend(values.iter().map(|n| n.map_or(MISSING, |n| n as Word))),
                );
                if has_gaps(&out[start..]) && values.contains(&Some(MISSING as i64)) {
                    return Err(reserved());
                }
            }
            Column::Booleans(values) => out.extend(values.iter().map(|b| b.get().map_or(MISSING, Word::from))),
            Column::Texts(texts) => out.extend(texts.iter().map(|text| text.map_or(MISSING, |text| self.text(text)))),
        }
        Ok(())
    }

    #[inline]
    fn text(&self, text: &str) -> Word {
        if text.len() < LONG.into() {
            return text.bytes().rev().fold(0, |word, byte| word << 8 | Word::from(byte)) | (text.len() as Word) << 56;
        }
        let hash = self.hasher.hash_one(text);
        let place = (hash >> 40) as usize % SHELVES;
        let (shelf, numbers) = &mut *lock(&self.shelves[place]);
        let found = numbers.find(hash, |&at| shelf.get(at) == text).copied();
        let at = found.unwrap_or_else(|| {
            shelf.text.push_str(text);
            shelf.ends.push(shelf.text.len());
            *numbers.insert_unique(hash, shelf.ends.len() - 1, |&at| self.hasher.hash_one(shelf.get(at))).get()
        });
        Word::from(LONG) << 56 | (at * SHELVES + place) as Word
    }

    pub fn finish(self) -> Decoder {
        Decoder(self.shelves.iter().map(|shelf| std::mem::take(&mut lock(shelf).0)).collect())
    }
}

/// Turns words back into values.
#[derive(Clone)]
pub struct Decoder(Arc<[Shelf]>);

impl Decoder {
    fn text<'a>(&'a self, word: &'a [u8; 8]) -> &'a str {
        if word[7] < LONG {
            return str::from_utf8(&word[..word[7].into()]).expect("a word holds the whole of a text");
        }
        let number = (Word::from_le_bytes(*word) << 8 >> 8) as usize;
        self.0[number % SHELVES].get(number / SHELVES)
    }

    /// A number that sorts as the text does, except that long texts may tie.
    pub fn prefix(&self, word: Word) -> i64 {
        let bytes = word.to_le_bytes();
        let text = self.text(&bytes).as_bytes();
        i64::from_be_bytes(std::array::from_fn(|at| text.get(at).copied().unwrap_or(0))) ^ i64::MIN
    }

    /// Missing comes last.
    #[inline]
    pub fn compare(&self, a: Word, b: Word, ty: Type) -> Ordering {
        match ty {
            _ if a == b || a == MISSING || b == MISSING => (a == MISSING).cmp(&(b == MISSING)),
            Type::Text => self.text(&a.to_le_bytes()).cmp(self.text(&b.to_le_bytes())),
            _ => rank(a, ty).cmp(&rank(b, ty)),
        }
    }

    pub fn value(&self, word: Word, ty: Type) -> Value {
        value(word, ty, || self.text(&word.to_le_bytes()).into())
    }

    /// An array of [`data_type`].
    pub fn array(&self, words: ScalarBuffer<Word>, ty: Type) -> ArrayRef {
        let present = || {
            let words: &[Word] = &words;
            let bits = |chunk: &[Word]| {
                chunk.iter().zip(0..).fold(0, |bits, (&word, at)| bits | u64::from(word != MISSING) << at)
            };
            let chunks: Vec<u64> = vectorised(
                #[inline(always)]
                || words.chunks(64).map(bits).collect(),
            );
            NullBuffer::new(BooleanBuffer::new(chunks.into(), 0, words.len()))
        };
        let nulls = has_gaps(&words).then(present);
        let integers = |nulls| Int64Array::new(words.inner().clone().into(), nulls);
        match data_type(ty) {
            DataType::Float64 => Arc::new(Float64Array::new(words.into_inner().into(), nulls)),
            DataType::Int64 => Arc::new(integers(nulls)),
            DataType::Date32 => Arc::new(integers(nulls).unary::<_, Date32Type>(|days| days as i32)),
            DataType::Timestamp(_, zone) => {
                Arc::new(integers(nulls).reinterpret_cast::<TimestampMicrosecondType>().with_timezone_opt(zone))
            }
            DataType::Boolean => {
                Arc::new(BooleanArray::new(BooleanBuffer::collect_bool(words.len(), |row| words[row] == 1), nulls))
            }
            DataType::LargeUtf8 => {
                let mut texts = LargeStringBuilder::with_capacity(words.len(), 8 * words.len());
                for &word in &words {
                    let bytes = word.to_le_bytes();
                    texts.append_option((word != MISSING).then(|| self.text(&bytes)));
                }
                Arc::new(texts.finish())
            }
            _ => Arc::new(NullArray::new(words.len())),
        }
    }
}

/// What a word stands for. `text` is called if that is text.
pub fn value(word: Word, ty: Type, text: impl FnOnce() -> String) -> Value {
    match ty {
        _ if word == MISSING => Value::Null,
        Type::Float => Value::Float(f64::from_bits(word)),
        Type::Boolean => Value::Boolean(word == 1),
        Type::Text => Value::Text(text()),
        _ => Value::from_integer(word as i64, ty),
    }
}

pub fn data_type(ty: Type) -> DataType {
    if ty == Type::Text { DataType::LargeUtf8 } else { ty.arrow() }
}
