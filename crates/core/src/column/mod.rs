//! A block of one column's values, as kernels read and write it.

mod texts;

use std::ops::Range;

use arrow_buffer::NullBuffer;
use arrow_buffer::bit_chunk_iterator::BitChunks;

pub use self::texts::{Cell, Texts, is_blank};
use crate::simd::{self, for_each_bit, vectorised};
use crate::types::{Type, Value};

/// To a step, any NaN is missing. Between an expression's functions, only this one is: Spark tells null from NaN.
pub const NULL: f64 = f64::from_bits(0x7ff8_0000_dead_0000);

#[derive(Clone, Debug)]
pub enum Column {
    Floats(Vec<f64>),
    /// Integers, dates (days) and times (microseconds).
    Integers(Vec<Option<i64>>),
    Booleans(Vec<Truth>),
    Texts(Texts),
}

/// Three-valued logic, ordered so that `and` is `min` and `or` is `max`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[repr(u8)]
pub enum Truth {
    False,
    Null,
    True,
}

impl Truth {
    #[inline(always)]
    pub fn get(self) -> Option<bool> {
        (self != Self::Null).then_some(self == Self::True)
    }
}

#[inline(always)]
pub fn count_true(values: &[Truth]) -> usize {
    if let [only] = values {
        return usize::from(*only == Truth::True);
    }
    let count = |chunk: &[Truth]| chunk.iter().map(|&value| u8::from(value == Truth::True)).sum::<u8>();
    vectorised(
        #[inline(always)]
        || values.chunks(128).map(|chunk| usize::from(count(chunk))).sum(),
    )
}

/// Appends a word for each 64 values, whose bits, lowest first, say which are true.
pub fn true_bits(values: &[Truth], out: &mut Vec<u64>) {
    // The product gathers a bit from each of eight bytes into its top byte.
    let byte = |run: &[Truth; 8]| {
        let set = u64::from_le_bytes(run.map(|truth| truth as u8)) >> 1 & 0x0101_0101_0101_0101;
        (set.wrapping_mul(0x0102_0408_1020_4080) >> 56) as u8
    };
    let (whole, rest) = values.as_chunks::<64>();
    out.extend(whole.iter().map(|runs| u64::from_le_bytes(std::array::from_fn(|at| byte(&runs.as_chunks().0[at])))));
    simd::bits(rest, out, |truth| truth == Truth::True);
}

impl From<bool> for Truth {
    #[inline(always)]
    fn from(value: bool) -> Self {
        if value { Self::True } else { Self::False }
    }
}

impl From<Option<bool>> for Truth {
    #[inline(always)]
    fn from(value: Option<bool>) -> Self {
        value.map_or(Self::Null, Self::from)
    }
}

macro_rules! views {
    ($($variant:ident: $inner:ty, $get:ident, $get_mut:ident;)*) => {$(
        #[inline(always)]
        pub fn $get(&self) -> &$inner {
            match self {
                Self::$variant(values) => values,
                _ => unreachable!("types are checked before any row is read"),
            }
        }

        #[inline(always)]
        pub fn $get_mut(&mut self) -> &mut $inner {
            match self {
                Self::$variant(values) => values,
                _ => unreachable!("types are checked before any row is read"),
            }
        }
    )*};
}

impl Column {
    views! {
        Floats: Vec<f64>, floats, floats_mut;
        Integers: Vec<Option<i64>>, integers, integers_mut;
        Booleans: Vec<Truth>, booleans, booleans_mut;
        Texts: Texts, texts, texts_mut;
    }

    pub fn new(ty: Type) -> Self {
        match ty {
            Type::Float => Self::Floats(Vec::new()),
            Type::Integer | Type::Date | Type::Timestamp | Type::Instant => Self::Integers(Vec::new()),
            Type::Boolean | Type::Null | Type::Other => Self::Booleans(Vec::new()),
            Type::Text => Self::Texts(Texts::default()),
        }
    }

    #[inline]
    pub fn len(&self) -> usize {
        match self {
            Self::Floats(values) => values.len(),
            Self::Integers(values) => values.len(),
            Self::Booleans(values) => values.len(),
            Self::Texts(values) => values.cells().len(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    #[inline]
    pub fn clear(&mut self) {
        match self {
            Self::Floats(values) => values.clear(),
            Self::Integers(values) => values.clear(),
            Self::Booleans(values) => values.clear(),
            Self::Texts(values) => values.clear(),
        }
    }

    /// Appends a value of this column's type. Any other is appended as null.
    pub fn push(&mut self, value: &Value) {
        use Value::{Date, Instant, Integer, Timestamp};
        match (self, value) {
            (Self::Floats(values), &Value::Float(x)) => values.push(x),
            (Self::Floats(values), _) => values.push(NULL),
            (Self::Integers(values), &(Integer(n) | Date(n) | Timestamp(n) | Instant(n))) => values.push(Some(n)),
            (Self::Integers(values), _) => values.push(None),
            (Self::Booleans(values), &Value::Boolean(b)) => values.push(b.into()),
            (Self::Booleans(values), _) => values.push(Truth::Null),
            (Self::Texts(values), Value::Text(text)) => values.push(Some(text)),
            (Self::Texts(values), _) => values.push(None),
        }
    }

    /// Makes its one value this many.
    pub fn repeat(&mut self, rows: usize) {
        match self {
            Self::Floats(values) => values.resize(rows, values[0]),
            Self::Integers(values) => values.resize(rows, values[0]),
            Self::Booleans(values) => values.resize(rows, values[0]),
            Self::Texts(values) => values.repeat(rows),
        }
    }

    /// Overwrites `out` with the values in these rows.
    pub fn take(&self, rows: &[u32], out: &mut Self) {
        if std::mem::discriminant(self) != std::mem::discriminant(out) {
            *out = self.clone();
        }
        out.clear();
        match self {
            Self::Floats(values) => gather(values, rows, out.floats_mut()),
            Self::Integers(values) => gather(values, rows, out.integers_mut()),
            Self::Booleans(values) => gather(values, rows, out.booleans_mut()),
            Self::Texts(values) => out.texts_mut().gather(values, rows),
        }
    }

    /// Makes every value that equals `marker`, which has this column's type, missing.
    pub fn blank(&mut self, marker: &Value) {
        use Value::{Date, Instant, Integer, Timestamp};
        match (self, marker) {
            (Self::Floats(values), &Value::Float(x)) => replace(values, x, NULL),
            (Self::Integers(values), &(Integer(n) | Date(n) | Timestamp(n) | Instant(n))) => {
                replace(values, Some(n), None)
            }
            (Self::Booleans(values), &Value::Boolean(b)) => replace(values, b.into(), Truth::Null),
            (Self::Texts(values), Value::Text(text)) => values.blank(text),
            _ => {}
        }
    }

    /// The value in `row`, with any NaN as null.
    #[inline]
    pub fn value(&self, row: usize, ty: Type) -> Value {
        let value = match self {
            Self::Floats(values) => Some(values[row]).filter(|x| !x.is_nan()).map(Value::Float),
            Self::Integers(values) => values[row].map(|n| Value::from_integer(n, ty)),
            Self::Booleans(values) => values[row].get().map(Value::Boolean),
            Self::Texts(values) => values.get(row).map(|text| Value::Text(text.into())),
        };
        value.unwrap_or_default()
    }
}

fn replace<T: Copy + PartialEq>(values: &mut [T], from: T, to: T) {
    values.iter_mut().for_each(|value| *value = if *value == from { to } else { *value });
}

/// Appends the values in these rows.
#[inline]
pub fn gather<T: Copy>(values: &[T], rows: &[u32], out: &mut Vec<T>) {
    out.extend(rows.iter().map(|&row| values[row as usize]));
}

/// A word for each 64 of these rows, whose bits say which have a value.
#[inline(always)]
pub fn present_bits(nulls: &NullBuffer, rows: Range<usize>) -> impl Iterator<Item = u64> {
    let chunks = BitChunks::new(nulls.validity(), nulls.offset() + rows.start, rows.len());
    chunks.iter().chain([chunks.remainder_bits() | u64::MAX << chunks.remainder_len()])
}

/// Calls `f` with the position in the block of each null.
#[inline(always)]
pub fn for_each_null(nulls: Option<&NullBuffer>, rows: Range<usize>, f: impl FnMut(usize)) {
    let Some(nulls) = nulls else { return };
    for_each_bit(present_bits(nulls, rows).map(|present| !present), f);
}
