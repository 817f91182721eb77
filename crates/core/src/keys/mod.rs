//! Numbers the distinct values of one column, or of several together.

mod short;

use std::borrow::Cow;

use foldhash::fast::RandomState;
use hashbrown::HashMap;
use serde::{Deserialize, Serialize};

use self::short::ShortKeys;
use crate::column::{Cell, Column};
use crate::simd::map;
use crate::types::{Type, Value};

/// Keys in 16 bytes, laid out as a [`Cell`] is, and longer ones as a run of such pieces.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Keys {
    short: ShortKeys,
    long: HashMap<Box<[u8]>, u32, RandomState>,
}

#[derive(Clone, Copy)]
pub enum Key<'a> {
    Short(Cell),
    Long(&'a [u8]),
}

/// First bytes that no [`Cell`] has. The second half of the piece is the number, or the length of the text that follows.
const NUMBER: u64 = 32;
const LONG_TEXT: u64 = 33;

/// Guessing at this many keys brings their slots into the cache together.
const RUN: usize = 1024;

impl Keys {
    pub fn len(&self) -> usize {
        self.short.len() + self.long.len()
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub fn reserve(&mut self, keys: usize) {
        self.short.reserve(keys);
    }

    /// Overwrites `out` with each row's number, or with `absent` where its key has none.
    pub fn get_each(&self, columns: &[&Column], out: &mut Vec<u32>, absent: u32) {
        let (cells, mut bytes, mut start) = (cells(columns), Vec::new(), 0);
        self.short.guess(&cells, out);
        while let Some(row) = self.short.first_wrong(&cells, out, start) {
            (out[row], start) = (self.get(key_at(columns, row, &mut bytes)).unwrap_or(absent), row + 1);
        }
    }

    /// Overwrites `out` with each row's [number](Keys::number).
    pub fn number_each(&mut self, columns: &[&Column], out: &mut Vec<u32>) {
        let mut bytes = Vec::new();
        self.number_cells(&cells(columns), out, |keys, row| keys.number(key_at(columns, row, &mut bytes)));
    }

    /// `slowly` numbers the rows whose cell isn't found at once.
    #[inline(always)]
    fn number_cells(&mut self, cells: &[Cell], out: &mut Vec<u32>, mut slowly: impl FnMut(&mut Self, usize) -> u32) {
        let mut start = 0;
        self.short.guess(cells, out);
        while let Some(row) = self.short.first_wrong(cells, out, start) {
            (out[row], start) = (slowly(self, row), row + 1);
        }
    }

    /// Gives each row's key the row's position, unless an earlier row has that key.
    pub fn of_rows(columns: &[&Column]) -> Self {
        let mut keys = Self::default();
        keys.reserve(columns[0].len());
        let (cells, mut unused) = (cells(columns), Vec::new());
        for_each_key(columns, |row, key| {
            if row % RUN == 0 {
                keys.short.guess(&cells[row..cells.len().min(row + RUN)], &mut unused);
            }
            keys.insert(key, row as u32);
        });
        keys
    }

    /// Gives `other`'s keys numbers here too. Returns each one's number there and here; new numbers come in rising order.
    pub fn absorb(&mut self, other: &Self) -> Vec<(u32, u32)> {
        let (mut numbers, mut ours) = (Vec::with_capacity(other.len()), Vec::new());
        let (cells, theirs): (Vec<_>, Vec<_>) = other.short.iter().unzip();
        for (cells, theirs) in cells.chunks(RUN).zip(theirs.chunks(RUN)) {
            self.number_cells(cells, &mut ours, |keys, at| keys.number(Key::Short(cells[at])));
            numbers.extend(theirs.iter().copied().zip(ours.iter().copied()));
        }
        numbers.extend(other.long.iter().map(|(key, &theirs)| (theirs, self.number(Key::Long(key)))));
        numbers
    }

    #[inline(always)]
    pub fn get(&self, key: Key) -> Option<u32> {
        match key {
            Key::Short(key) => self.short.get(key),
            Key::Long(key) => self.long.get(key).copied(),
        }
    }

    /// The key's number. A new key takes the next one.
    #[inline(always)]
    pub fn number(&mut self, key: Key) -> u32 {
        self.get(key).unwrap_or_else(|| self.insert(key, self.len() as u32))
    }

    pub fn insert(&mut self, key: Key, number: u32) -> u32 {
        match key {
            Key::Short(key) => self.short.insert(key, number),
            Key::Long(key) => _ = self.long.entry(key.into()).or_insert(number),
        }
        number
    }

    pub fn iter(&self) -> impl Iterator<Item = (Key<'_>, u32)> {
        let short = self.short.iter().map(|(key, number)| (Key::Short(key), number));
        short.chain(self.long.iter().map(|(key, &number)| (Key::Long(key), number)))
    }
}

/// Each row's key if it is short, or else a cell that is no key.
fn cells<'a>(columns: &[&'a Column]) -> Cow<'a, [Cell]> {
    let mut cells = Vec::new();
    match columns {
        [Column::Texts(texts)] => return texts.cells().into(),
        [Column::Floats(values)] => map(values, &mut cells, float_piece),
        [Column::Integers(values)] => map(values, &mut cells, integer_piece),
        [Column::Booleans(values)] => map(values, &mut cells, |truth| integer_piece(truth.get().map(i64::from))),
        _ => cells.resize(columns[0].len(), Cell::from_halves([LONG_TEXT, 0])),
    }
    cells.into()
}

/// A row's piece of a key, unless it is long text.
#[inline(always)]
fn piece(column: &Column, row: usize) -> Option<Cell> {
    match column {
        Column::Texts(texts) => Some(texts.cells()[row]).filter(|cell| !cell.is_long()),
        Column::Floats(values) => Some(float_piece(values[row])),
        Column::Integers(values) => Some(integer_piece(values[row])),
        Column::Booleans(values) => Some(integer_piece(values[row].get().map(i64::from))),
    }
}

#[inline(always)]
fn integer_piece(n: Option<i64>) -> Cell {
    n.map_or(Cell::NULL, |n| Cell::from_halves([NUMBER, n as u64]))
}

#[inline(always)]
fn float_piece(x: f64) -> Cell {
    // Adding zero makes -0.0 into 0.0.
    if x.is_nan() { Cell::NULL } else { Cell::from_halves([NUMBER, (x + 0.0).to_bits()]) }
}

/// A row's key, which may borrow `bytes`. Missing is a key like any other.
#[inline(always)]
pub fn key_at<'a>(columns: &[&Column], row: usize, bytes: &'a mut Vec<u8>) -> Key<'a> {
    match columns {
        [column] if let Some(piece) = piece(column, row) => Key::Short(piece),
        _ => long_key(columns, row, bytes),
    }
}

/// Calls `visit` with each row and its key.
#[inline(always)]
pub fn for_each_key(columns: &[&Column], mut visit: impl FnMut(usize, Key)) {
    let mut bytes = Vec::new();
    (0..columns[0].len()).for_each(|row| visit(row, key_at(columns, row, &mut bytes)));
}

fn long_key<'a>(columns: &[&Column], row: usize, bytes: &'a mut Vec<u8>) -> Key<'a> {
    bytes.clear();
    for column in columns {
        let (piece, text) = piece(column, row).map(|piece| (piece, "")).unwrap_or_else(|| {
            let text = column.texts().get(row).unwrap_or_default();
            (Cell::from_halves([LONG_TEXT, text.len() as u64]), text)
        });
        bytes.extend_from_slice(piece.bytes());
        bytes.extend_from_slice(text.as_bytes());
    }
    Key::Long(bytes)
}

impl Key<'_> {
    /// Appends the values that the key was made from, which have these types.
    pub fn decode(self, types: &[Type], values: &mut Vec<Value>) {
        self.with_bytes(|bytes| Self::decode_bytes(bytes, types, values));
    }

    #[inline(always)]
    pub fn with_bytes(self, f: impl FnOnce(&[u8])) {
        match self {
            Self::Short(piece) => f(piece.bytes()),
            Self::Long(bytes) => f(bytes),
        }
    }

    pub fn decode_bytes(mut rest: &[u8], types: &[Type], values: &mut Vec<Value>) {
        let text = |bytes: &[u8]| Value::Text(String::from_utf8_lossy(bytes).into_owned());
        for ty in types {
            let (piece, after) = rest.split_first_chunk::<16>().expect("a piece for each column");
            let second = (u128::from_le_bytes(*piece) >> 64) as u64;
            rest = after;
            values.push(match (u64::from(piece[0]), ty) {
                (NUMBER, Type::Float) => Value::Float(f64::from_bits(second)),
                (NUMBER, Type::Boolean) => Value::Boolean(second != 0),
                (NUMBER, _) => Value::from_integer(second as i64, *ty),
                (LONG_TEXT, _) => text(rest.split_off(..second as usize).expect("the text follows its length")),
                (length, _) if length as usize <= Cell::CAPACITY => text(&piece[1..][..length as usize]),
                _ => Value::Null,
            });
        }
    }
}
