//! Numbers the distinct values of one column, or of several together.

mod short;

use foldhash::fast::RandomState;
use hashbrown::HashMap;
use serde::{Deserialize, Serialize};

use self::short::ShortKeys;
pub use self::short::UNSURE;
use crate::column::{Cell, Column};
use crate::types::{Type, Value};

/// Keys in 16 bytes, laid out as a [`Cell`] is, and longer ones as a run of such pieces.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Keys {
    short: ShortKeys,
    long: HashMap<Box<[u8]>, u32, RandomState>,
}

#[derive(Clone, Copy)]
pub enum Key<'a> {
    Short([u64; 2]),
    Long(&'a [u8]),
}

/// First bytes that no [`Cell`] has. The second half of the piece is the number, or the length of the text that follows.
const NUMBER: u64 = 32;
const LONG_TEXT: u64 = 33;

impl Keys {
    pub fn len(&self) -> usize {
        self.short.len() + self.long.len()
    }

    pub fn reserve(&mut self, keys: usize) {
        self.short.reserve(keys);
    }

    /// Writes each row's number where it is quick to find, and leaves the others [`UNSURE`].
    #[inline(always)]
    pub fn guess<T>(&self, columns: &[&Column], out: &mut [T], convert: impl Fn(u32) -> T) {
        match columns {
            [Column::Texts(texts)] => {
                out.iter_mut()
                    .zip(texts.cells())
                    .for_each(|(out, &cell)| *out = convert(self.short.guess(halves(cell))));
            }
            [column] => {
                for (row, out) in out.iter_mut().enumerate() {
                    *out = convert(piece(column, row).map_or(UNSURE, |piece| self.short.guess(piece)));
                }
            }
            _ => out.fill_with(|| convert(UNSURE)),
        }
    }

    /// Starts fetching where a key would be.
    pub fn prefetch(&self, key: Key) {
        if let Key::Short(key) = key {
            self.short.prefetch(key);
        }
    }

    /// Gives `other`'s keys numbers here too. Returns each one's number there and here; new numbers come in rising order.
    pub fn absorb(&mut self, other: &Self) -> Vec<(u32, u32)> {
        let mut numbers = Vec::with_capacity(other.len());
        let mut ahead = other.short.iter().skip(16);
        for (key, theirs) in other.iter() {
            ahead.next().into_iter().for_each(|(key, _)| self.short.prefetch(key));
            numbers.push((theirs, self.number(key)));
        }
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

    #[cold]
    pub fn insert(&mut self, key: Key, number: u32) -> u32 {
        match key {
            Key::Short(key) => self.short.insert(key, number),
            Key::Long(key) => _ = self.long.insert(key.into(), number),
        }
        number
    }

    pub fn iter(&self) -> impl Iterator<Item = (Key<'_>, u32)> {
        let short = self.short.iter().map(|(key, number)| (Key::Short(key), number));
        short.chain(self.long.iter().map(|(key, &number)| (Key::Long(key), number)))
    }
}

#[inline(always)]
fn halves(cell: Cell) -> [u64; 2] {
    [cell.bits() as u64, (cell.bits() >> 64) as u64]
}

/// A row's piece of a key, unless it is long text.
#[inline(always)]
fn piece(column: &Column, row: usize) -> Option<[u64; 2]> {
    let number = match column {
        Column::Texts(texts) => return Some(texts.cells()[row]).filter(|cell| !cell.is_long()).map(halves),
        // Adding zero makes -0.0 into 0.0.
        Column::Floats(values) => Some(values[row]).filter(|x| !x.is_nan()).map(|x| (x + 0.0).to_bits()),
        Column::Integers(values) => values[row].map(|n| n as u64),
        Column::Booleans(values) => values[row].get().map(u64::from),
    };
    Some(number.map_or(halves(Cell::NULL), |bits| [NUMBER, bits]))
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
            ([LONG_TEXT, text.len() as u64], text)
        });
        bytes.extend_from_slice(piece.map(u64::to_le_bytes).as_flattened());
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
            Self::Short(piece) => f(piece.map(u64::to_le_bytes).as_flattened()),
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
