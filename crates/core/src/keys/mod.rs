//! Numbers the distinct values of one column, or of several together.

mod long;
mod short;

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use self::long::LongKeys;
use self::short::ShortKeys;
use crate::column::{Cell, Column};
use crate::simd::map;
use crate::types::{Type, Value};

/// Keys in 16 bytes, laid out as a [`Cell`] is, and longer ones as a run of such pieces.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Keys {
    short: ShortKeys,
    long: LongKeys,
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

    /// How much the keys that aren't short take.
    pub fn long_bytes(&self) -> usize {
        self.long.bytes()
    }

    pub fn reserve(&mut self, keys: usize) {
        self.short.reserve(keys);
    }

    /// Overwrites `out` with each row's number, or with `absent` where its key has none.
    pub fn get_each(&self, columns: &[&Column], out: &mut Vec<u32>, absent: u32) {
        let (cells, mut rows, mut start) = (cells(columns), Rows::of(columns), 0);
        self.short.guess(&cells, out);
        while let Some(row) = self.short.first_wrong(&cells, out, start) {
            (out[row], start) = (self.get(rows.key(row, &self.long)).unwrap_or(absent), row + 1);
        }
    }

    /// Overwrites `out` with each row's [number](Keys::number).
    pub fn number_each(&mut self, columns: &[&Column], out: &mut Vec<u32>) {
        let mut rows = Rows::of(columns);
        self.number_cells(&cells(columns), out, |keys, row| keys.number(rows.key(row, &keys.long)));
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
        let (mut keys, mut rows) = (Self::default(), Rows::of(columns));
        keys.reserve(if columns.len() == 1 { columns[0].len() } else { 0 });
        let (cells, mut unused) = (cells(columns), Vec::new());
        for row in 0..cells.len() {
            if row % RUN == 0 {
                keys.short.guess(&cells[row..cells.len().min(row + RUN)], &mut unused);
            }
            keys.insert(rows.key(row, &keys.long), row as u32);
        }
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
        for run in other.long.iter().collect::<Vec<_>>().chunks(LongKeys::AHEAD) {
            self.long.fetch(&run.iter().map(|(key, _)| self.long.hash(key)).collect::<Vec<_>>());
            numbers.extend(run.iter().map(|&(key, theirs)| (theirs, self.number(Key::Long(key)))));
        }
        numbers
    }

    #[inline(always)]
    pub fn get(&self, key: Key) -> Option<u32> {
        match key {
            Key::Short(key) => self.short.get(key),
            Key::Long(key) => self.long.get(key),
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
            Key::Long(key) => self.long.insert(key, number),
        }
        number
    }

    pub fn iter(&self) -> impl Iterator<Item = (Key<'_>, u32)> {
        let short = self.short.iter().map(|(key, number)| (Key::Short(key), number));
        short.chain(self.long.iter().map(|(key, number)| (Key::Long(key), number)))
    }
}

/// Some columns' keys, which are asked for in rising order of rows.
struct Rows<'a> {
    columns: &'a [&'a Column],
    bytes: Vec<u8>,
    /// The first row whose key hasn't been fetched.
    fetched: usize,
}

impl<'a> Rows<'a> {
    fn of(columns: &'a [&'a Column]) -> Self {
        Self { columns, bytes: Vec::new(), fetched: 0 }
    }

    #[inline(always)]
    fn key(&mut self, row: usize, table: &LongKeys) -> Key<'_> {
        if row >= self.fetched && table.is_large() {
            self.fetch(row, table);
        }
        key_at(self.columns, row, &mut self.bytes)
    }

    fn fetch(&mut self, start: usize, table: &LongKeys) {
        self.fetched = self.columns[0].len().min(start + LongKeys::AHEAD);
        let (mut hashes, mut count) = ([0; LongKeys::AHEAD], 0);
        for row in start..self.fetched {
            if let Key::Long(key) = key_at(self.columns, row, &mut self.bytes) {
                (hashes[count], count) = (table.hash(key), count + 1);
            }
        }
        table.fetch(&hashes[..count]);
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
        if let Some(piece) = piece(column, row) {
            bytes.extend_from_slice(piece.bytes());
        } else {
            let text = column.texts().get(row).unwrap_or_default();
            bytes.extend_from_slice(Cell::from_halves([LONG_TEXT, text.len() as u64]).bytes());
            bytes.extend_from_slice(text.as_bytes());
        }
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
