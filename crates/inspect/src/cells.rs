//! Some values of one column, in the core's form.

use std::ops::Range;

use arrow_array::Array;
use samefit_core::toolkit::{Cell, Column, Input, Truth, load, simd};
use samefit_core::{Result, Type, Value};
use xxhash_rust::xxh3::xxh3_64;

/// So many values stay in the nearest cache while every statistic reads them.
const BLOCK: usize = 1024;

/// Longer text is cut short, so that a table of documents takes no more memory than one of names.
const LONGEST_TEXT: usize = 200;

/// The hash of a missing value.
pub const NO_HASH: u64 = u64::MAX;

pub struct Cells {
    pub ty: Type,
    pub values: Column,
    /// Integers and times as floats.
    converted: Column,
    /// How many values `read.missing` blanked.
    pub marked: u64,
}

pub fn is_ordered(ty: Type) -> bool {
    ty.is_number() || ty.is_time()
}

/// A number, or the days or microseconds since 1970.
pub fn as_number(value: &Value) -> Option<f64> {
    value.as_float().or_else(|| Some(value.as_count()? as f64))
}

/// The reverse of [`as_number`].
pub fn from_number(x: f64, ty: Type) -> Value {
    match ty {
        Type::Date => Value::Date(x as i64),
        Type::Timestamp => Value::Timestamp(x as i64),
        Type::Instant => Value::Instant(x as i64),
        _ => Value::Float(x),
    }
}

/// A multiplier whose bits have no pattern.
pub const ODD: u64 = 0x9e37_79b9_7f4a_7c15;

/// Spreads every bit of a word over all the others, by operations that vector instructions have.
#[inline(always)]
pub fn mix(word: u64) -> u64 {
    let word = (word ^ word >> 32 ^ ODD).wrapping_mul(0xd6e8_feb8_6659_fd93);
    let word = (word ^ word >> 32).wrapping_mul(0xd6e8_feb8_6659_fd93);
    word ^ word >> 32
}

/// Calls `visit` with each block of `array` and its rows.
pub fn for_each_block(array: &dyn Array, input: &Input, mut visit: impl FnMut(&Cells, Range<usize>)) -> Result<()> {
    let mut cells = Cells::new(input.ty);
    for start in (0..array.len()).step_by(BLOCK) {
        let rows = start..array.len().min(start + BLOCK);
        cells.load(array, rows.clone(), input)?;
        visit(&cells, rows);
    }
    Ok(())
}

impl Cells {
    pub fn new(ty: Type) -> Self {
        Self::of(ty, Column::new(ty))
    }

    pub fn of(ty: Type, values: Column) -> Self {
        let mut cells = Self { ty, values, converted: Column::new(Type::Float), marked: 0 };
        cells.convert();
        cells
    }

    pub fn whole(array: &dyn Array, input: &Input) -> Result<Self> {
        let mut cells = Self::new(input.ty);
        cells.load(array, 0..array.len(), input).map(|()| cells)
    }

    fn load(&mut self, array: &dyn Array, rows: Range<usize>, input: &Input) -> Result<()> {
        load(array, rows.clone(), input, &mut self.values)?;
        if self.ty == Type::Other {
            // Of such a value, only that it is there is known.
            let nulls = array.slice(rows.start, rows.len()).logical_nulls();
            let is_there = |row| nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row)).then_some(true);
            *self.values.booleans_mut() = (0..rows.len()).map(is_there).map(Truth::from).collect();
        }
        if !input.markers.is_empty() {
            let before = self.missing();
            input.markers.iter().for_each(|marker| self.values.blank(marker));
            self.marked = self.missing() - before;
        }
        self.shorten();
        self.convert();
        Ok(())
    }

    fn convert(&mut self) {
        if let Column::Integers(values) = &self.values {
            self.converted.clear();
            self.converted.floats_mut().extend(values.iter().map(|n| n.map_or(f64::NAN, |n| n as f64)));
        }
    }

    /// Texts that differ stay different, by a hash of the whole.
    fn shorten(&mut self) {
        let Column::Texts(texts) = &self.values else { return };
        let is_too_long = |text: &str| text.len() > LONGEST_TEXT;
        if texts.has_long() && texts.iter().flatten().any(is_too_long) {
            let mut shortened = Column::new(Type::Text);
            for text in texts.iter() {
                let cut = text.filter(|text| is_too_long(text)).map(|text| {
                    let start = &text[..text.floor_char_boundary(LONGEST_TEXT - 20)];
                    format!("{start}…{:016x}", xxh3_64(text.as_bytes()))
                });
                shortened.texts_mut().push(cut.as_deref().or(text));
            }
            self.values = shortened;
        }
    }

    pub fn len(&self) -> usize {
        self.values.len()
    }

    /// NaN where missing. Empty unless the type [is ordered](is_ordered).
    pub fn floats(&self) -> &Column {
        if self.ty == Type::Float { &self.values } else { &self.converted }
    }

    pub fn numbers(&self) -> &[f64] {
        self.floats().floats()
    }

    pub fn value(&self, row: usize) -> Value {
        self.values.value(row, self.ty)
    }

    #[inline(always)]
    pub fn is_missing(&self, row: usize) -> bool {
        match &self.values {
            Column::Floats(values) => values[row].is_nan(),
            Column::Integers(values) => values[row].is_none(),
            Column::Booleans(values) => values[row] == Truth::Null,
            Column::Texts(texts) => texts.get(row).is_none(),
        }
    }

    pub fn missing(&self) -> u64 {
        (match &self.values {
            Column::Texts(texts) => simd::count(texts.cells(), |cell| cell.halves()[0] == Cell::NULL.halves()[0]),
            Column::Booleans(values) => simd::count(values, |truth| truth == Truth::Null),
            _ => simd::count(self.numbers(), f64::is_nan),
        }) as u64
    }

    /// The type and range of the times that these texts spell, if they all do.
    pub fn spelled_times(&self) -> Option<(Type, (f64, f64))> {
        [Type::Instant, Type::Timestamp, Type::Date].into_iter().find_map(|ty| {
            let time = |text: &str| as_number(&Value::Text(text.into()).to_type(ty)?).filter(|_| text.len() > 7);
            let times = self.values.texts().iter().flatten().map(time).collect::<Option<Vec<_>>>()?;
            Some((ty, (times.iter().copied().reduce(f64::min)?, times.iter().copied().reduce(f64::max)?)))
        })
    }

    /// Overwrites `out` with a hash of each value that is the same on every machine.
    pub fn hash(&self, out: &mut Vec<u64>) {
        out.clear();
        match &self.values {
            // Adding zero makes -0.0 into 0.0.
            Column::Floats(values) => simd::map(
                values,
                out,
                #[inline(always)]
                |x| mix((x + 0.0).to_bits()) | u64::from(x.is_nan()).wrapping_neg(),
            ),
            Column::Integers(values) => out.extend(values.iter().map(|n| n.map_or(NO_HASH, |n| mix(n as u64)))),
            Column::Booleans(values) => out.extend(values.iter().map(|b| b.get().map_or(NO_HASH, |b| mix(b.into())))),
            Column::Texts(texts) => {
                simd::map(
                    texts.cells(),
                    out,
                    #[inline(always)]
                    |cell| {
                        let [low, high] = cell.halves();
                        mix(low ^ mix(high)) | u64::from(low == Cell::NULL.halves()[0]).wrapping_neg()
                    },
                );
                let rows = if texts.has_long() { self.len() } else { 0 };
                for row in (0..rows).filter(|&row| texts.cells()[row].is_long()) {
                    out[row] = xxh3_64(texts.get(row).unwrap_or_default().as_bytes());
                }
            }
        }
    }
}
