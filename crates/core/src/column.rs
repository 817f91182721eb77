//! A block of one column's values, as kernels read and write it.

use std::hint::select_unpredictable;
use std::ops::Range;

use arrow_array::{Array, StringViewArray};
use arrow_buffer::NullBuffer;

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
            Self::Texts(values) => values.cells.len(),
        }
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

    /// Overwrites `out` with the values in these rows.
    pub fn take(&self, rows: &[u32], out: &mut Self) {
        fn gather<T: Copy>(values: &[T], rows: &[u32], out: &mut Vec<T>) {
            out.extend(rows.iter().map(|&row| values[row as usize]));
        }
        if std::mem::discriminant(self) != std::mem::discriminant(out) {
            *out = self.clone();
        }
        out.clear();
        match self {
            Self::Floats(values) => gather(values, rows, out.floats_mut()),
            Self::Integers(values) => gather(values, rows, out.integers_mut()),
            Self::Booleans(values) => gather(values, rows, out.booleans_mut()),
            Self::Texts(values) => {
                out.texts_mut().long.push_str(&values.long);
                gather(&values.cells, rows, &mut out.texts_mut().cells);
            }
        }
    }

    /// Makes every value that equals `marker`, which has this column's type, missing.
    pub fn blank(&mut self, marker: &Value) {
        use Value::{Date, Instant, Integer, Timestamp};
        fn replace<T: Copy + PartialEq>(values: &mut [T], from: T, to: T) {
            values.iter_mut().for_each(|value| *value = if *value == from { to } else { *value });
        }
        match (self, marker) {
            (Self::Floats(values), &Value::Float(x)) => replace(values, x, NULL),
            (Self::Integers(values), &(Integer(n) | Date(n) | Timestamp(n) | Instant(n))) => {
                replace(values, Some(n), None)
            }
            (Self::Booleans(values), &Value::Boolean(b)) => replace(values, b.into(), Truth::Null),
            (Self::Texts(values), Value::Text(text)) => {
                for row in 0..values.cells.len() {
                    if values.get(row) == Some(text) {
                        values.cells[row] = Cell::NULL;
                    }
                }
            }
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

/// Text in 16-byte cells. Most levels fit in one, so they are compared and hashed as a single number.
#[derive(Clone, Debug, Default)]
pub struct Texts {
    cells: Vec<Cell>,
    long: String,
}

/// A length, then up to 15 bytes padded with zeros. Or `LONG`, then a start (8 bytes) and a length (7). Or `NULL`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(align(16))]
pub struct Cell([u8; 16]);

impl Cell {
    pub const CAPACITY: usize = 15;
    const LONG: u8 = 16;
    pub const NULL: Self = Self::from_bits(17);

    #[inline(always)]
    const fn from_bits(bits: u128) -> Self {
        Self(bits.to_le_bytes())
    }

    #[inline(always)]
    pub fn bits(self) -> u128 {
        u128::from_le_bytes(self.0)
    }

    #[inline(always)]
    pub fn is_long(self) -> bool {
        self.0[0] == Self::LONG
    }

    #[inline(always)]
    fn short(text: &str) -> Self {
        // Two overlapping reads cover any length without a call to memcpy.
        let (bytes, length) = (text.as_bytes(), text.len());
        let content = if let (Some(&head), Some(&tail)) = (bytes.first_chunk::<8>(), bytes.last_chunk::<8>()) {
            u128::from(u64::from_le_bytes(head)) | u128::from(u64::from_le_bytes(tail)) << (8 * (length - 8))
        } else if let (Some(&head), Some(&tail)) = (bytes.first_chunk::<4>(), bytes.last_chunk::<4>()) {
            u128::from(u64::from(u32::from_le_bytes(head)) | u64::from(u32::from_le_bytes(tail)) << (8 * (length - 4)))
        } else {
            bytes.iter().rev().fold(0, |content, &byte| content << 8 | u128::from(byte))
        };
        Self::from_bits(content << 8 | length as u128)
    }
}

impl Texts {
    pub fn cells(&self) -> &[Cell] {
        &self.cells
    }

    pub fn clear(&mut self) {
        self.cells.clear();
        self.long.clear();
    }

    #[inline(always)]
    pub fn push(&mut self, text: Option<&str>) {
        let cell = self.cell(text);
        self.cells.push(cell);
    }

    #[inline(always)]
    fn cell(&mut self, text: Option<&str>) -> Cell {
        match text {
            None => Cell::NULL,
            Some(text) if text.len() <= Cell::CAPACITY => Cell::short(text),
            Some(text) => {
                let start = self.long.len();
                self.long.push_str(text);
                Cell::from_bits((text.len() as u128) << 72 | (start as u128) << 8 | u128::from(Cell::LONG))
            }
        }
    }

    /// Appends an input's value, which is missing if it is blank.
    #[inline(always)]
    pub fn push_input(&mut self, text: Option<&str>) {
        self.push(text.filter(|text| !is_blank(text)));
    }

    /// Appends an input's values. A view of up to 12 bytes is nearly a cell already.
    pub fn extend_from_views(&mut self, array: &StringViewArray, rows: Range<usize>) {
        let (views, start) = (&array.views()[rows.clone()], self.cells.len());
        let is_plain = |view: u128| (view as u32 <= 12) & ((view >> 32) as u8 != b' ');
        let mut all_plain = true;
        self.cells.extend(views.iter().map(|&view| {
            let (head, tail) = (view as u64, (view >> 64) as u64);
            let is_text = is_plain(view) & (view as u32 != 0);
            all_plain &= is_plain(view);
            let low =
                select_unpredictable(is_text, tail << 40 | head >> 32 << 8 | head & 0xff, Cell::NULL.bits() as u64);
            Cell::from_bits(u128::from(select_unpredictable(is_text, tail >> 24, 0)) << 64 | u128::from(low))
        }));
        for_each_null(array.nulls(), rows.clone(), |at| self.cells[start + at] = Cell::NULL);
        if !all_plain {
            for (at, row) in rows.enumerate().filter(|&(at, row)| !is_plain(views[at]) && array.is_valid(row)) {
                self.cells[start + at] = self.cell(Some(array.value(row)).filter(|text| !is_blank(text)));
            }
        }
    }

    #[inline(always)]
    pub fn get(&self, row: usize) -> Option<&str> {
        let cell = &self.cells[row];
        match cell.0[0] {
            length @ ..Cell::LONG => {
                let bytes = &cell.0[1..][..length.into()];
                // SAFETY: a short cell is only ever made from the whole of a `str`.
                Some(unsafe { str::from_utf8_unchecked(bytes) })
            }
            Cell::LONG => Some(&self.long[(cell.bits() >> 8) as u64 as usize..][..(cell.bits() >> 72) as usize]),
            _ => None,
        }
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = Option<&str>> {
        (0..self.cells.len()).map(|row| self.get(row))
    }
}

/// Text that is empty or all spaces is missing.
#[inline(always)]
pub fn is_blank(text: &str) -> bool {
    text.bytes().all(|byte| byte == b' ')
}

/// Calls `f` with the position in the block of each null.
#[inline(always)]
pub fn for_each_null(nulls: Option<&NullBuffer>, rows: Range<usize>, mut f: impl FnMut(usize)) {
    let Some(nulls) = nulls else { return };
    let chunks =
        arrow_buffer::bit_chunk_iterator::BitChunks::new(nulls.validity(), nulls.offset() + rows.start, rows.len());
    let last = chunks.remainder_bits() | u64::MAX << chunks.remainder_len();
    for (chunk, valid) in chunks.iter().chain([last]).enumerate() {
        let mut null = !valid;
        while null != 0 {
            f(chunk * 64 + null.trailing_zeros() as usize);
            null &= null - 1;
        }
    }
}
