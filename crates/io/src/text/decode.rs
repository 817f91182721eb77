//! Turns one column of a chunk into an Arrow array.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use arrow_array::cast::AsArray;
use arrow_array::types::{Float64Type, Int64Type};
use arrow_array::{
    ArrayRef, ArrowPrimitiveType, BooleanArray, Date32Array, PrimitiveArray, StringViewArray,
    TimestampMicrosecondArray, new_null_array,
};
use arrow_buffer::{BooleanBuffer, Buffer, NullBuffer};
use arrow_schema::DataType;
use samefit_core::Type;
use samefit_core::read::Decimal;

use super::evidence::{Evidence, Fact, Facts, Rules};
use super::grid::Cells;
use super::number::{self, Number, Short};
use super::table::Origin;
use super::verdict::{Doubt, Reading, judge};

/// A chunk's column, read as the chunk alone suggests.
pub struct Guess {
    pub array: ArrayRef,
    reading: Reading,
    facts: Facts,
}

impl Guess {
    /// The array that `wanted` gives, if that can be had without the text.
    pub fn confirm(self, wanted: Reading) -> Option<ArrayRef> {
        let is_alike = self.reading.serves(wanted, self.facts);
        if is_alike && self.reading.ty == wanted.ty {
            Some(self.array)
        } else if wanted.finds_nothing(self.facts) {
            Some(new_null_array(&data_type(wanted.ty), self.array.len()))
        } else {
            is_alike
                .then(|| Arc::new(self.array.as_primitive::<Int64Type>().unary::<_, Float64Type>(|n| n as f64)) as _)
        }
    }
}

pub fn data_type(ty: Type) -> DataType {
    if ty == Type::Text { DataType::Utf8View } else { ty.arrow() }
}

/// Gathers the evidence and, if it is `needed`, the array. For numbers that is one pass over the cells.
pub fn survey(cells: Cells, rules: &Rules, needed: bool) -> (Evidence, Option<Guess>) {
    let as_numbers = rules.wanted.is_none_or(Type::is_number).then(|| try_numbers(cells, rules)).flatten();
    let (evidence, made) = as_numbers.map_or_else(|| (Evidence::of(cells, rules), None), |(e, guess)| (e, Some(guess)));
    if !needed {
        return (evidence, None);
    }
    let (mut reading, doubt) = judge(&evidence, rules, None);
    if reading.ty == Type::Text && evidence.facts.has_value() {
        rules.is_text.store(true, Relaxed);
    } else if rules.is_text.load(Relaxed) || matches!(doubt, Some(Doubt::BothMarks | Doubt::BothOrders)) {
        reading = Reading::TEXT;
    }
    let array = made.and_then(|guess| guess.confirm(reading)).or_else(|| decode(cells, rules, reading));
    let guess = array.map(|array| Guess { array, reading, facts: evidence.facts });
    (evidence, guess)
}

fn try_numbers(cells: Cells, rules: &Rules) -> Option<(Evidence, Guess)> {
    let likely = if rules.origin == Origin::Delimited(b';') { Decimal::Comma } else { Decimal::Point };
    let first = rules.decimal.unwrap_or(likely);
    let second = rules.decimal.unwrap_or(if first == Decimal::Point { Decimal::Comma } else { Decimal::Point });
    let attempts = [(Type::Integer, first), (Type::Float, first), (Type::Float, second)];
    attempts[usize::from(rules.wanted == Some(Type::Float))..].iter().find_map(|&(ty, decimal)| {
        let reading = Reading { ty, decimal, ..Reading::TEXT };
        let (evidence, array) = match ty {
            Type::Integer => numbers::<Int64Type>(cells, rules, decimal)?,
            _ => numbers::<Float64Type>(cells, rules, decimal)?,
        };
        let facts = evidence.facts;
        Some((evidence, Guess { array, reading, facts }))
    })
}

/// `None` if a cell contradicts the reading.
pub fn decode(cells: Cells, rules: &Rules, reading: Reading) -> Option<ArrayRef> {
    let micros = |cell: &str| rules.moment(cell)?.micros(reading.order);
    Some(match reading.ty {
        Type::Text => text(cells, rules, reading.na_is_value),
        Type::Integer => numbers::<Int64Type>(cells, rules, reading.decimal)?.1,
        Type::Float => numbers::<Float64Type>(cells, rules, reading.decimal)?.1,
        Type::Boolean => Arc::new(each::<_, BooleanArray>(cells, rules, |cell| rules.boolean(cell))?),
        Type::Date => {
            let day = |cell: &str| rules.moment(cell)?.days[reading.order as usize]?.try_into().ok();
            Arc::new(each::<i32, Date32Array>(cells, rules, day)?)
        }
        Type::Timestamp | Type::Instant => {
            Arc::new(each::<_, TimestampMicrosecondArray>(cells, rules, micros)?.with_data_type(reading.ty.arrow()))
        }
        Type::Null | Type::Other => new_null_array(&DataType::Null, cells.len()),
    })
}

fn each<T, A: From<Vec<Option<T>>>>(cells: Cells, rules: &Rules, parse: impl Fn(&str) -> Option<T>) -> Option<A> {
    let value =
        |cell: &str| if cell.is_empty() || rules.missing(cell).is_some() { Some(None) } else { parse(cell).map(Some) };
    cells.iter().map(|(_, cell)| value(cell.trim_ascii())).collect::<Option<Vec<_>>>().map(A::from)
}

/// Starts with every row present, since most are.
struct Presence(Vec<u64>);

impl Presence {
    fn new(rows: usize) -> Self {
        Self(vec![u64::MAX; rows.div_ceil(64)])
    }

    #[inline(always)]
    fn remove(&mut self, row: usize) {
        self.0[row / 64] &= !(1u64 << (row % 64)).to_le();
    }

    fn finish(self, rows: usize) -> Option<NullBuffer> {
        Some(NullBuffer::new(BooleanBuffer::new(Buffer::from_vec(self.0), 0, rows)))
            .filter(|nulls| nulls.null_count() > 0)
    }
}

trait Numeric: ArrowPrimitiveType {
    fn of_short(number: Short) -> Option<Self::Native>;

    fn of(number: Number, rules: &Rules) -> Option<Self::Native>;
}

impl Numeric for Int64Type {
    #[inline(always)]
    fn of_short(number: Short) -> Option<i64> {
        number.is_integer().then_some(number.digits)
    }

    fn of(number: Number, rules: &Rules) -> Option<i64> {
        number.to_integer().filter(|_| matches!(number, Number::Integer(_)) || rules.wanted == Some(Type::Integer))
    }
}

impl Numeric for Float64Type {
    #[inline(always)]
    fn of_short(number: Short) -> Option<f64> {
        Some(number.to_float())
    }

    fn of(number: Number, _: &Rules) -> Option<f64> {
        Some(number.to_float())
    }
}

/// Gives up at the first cell that is neither missing nor such a number.
fn numbers<T: Numeric>(cells: Cells, rules: &Rules, decimal: Decimal) -> Option<(Evidence, ArrayRef)> {
    let (grid, mark) = (cells.grid, number::marks(decimal).0 as u8);
    let has_numeric_marker = rules.markers.iter().any(|marker| number::parse(marker, decimal).is_some());
    let (mut values, mut presence) = (Vec::new(), Presence::new(cells.len()));
    let (mut evidence, mut shapes) = (Evidence::default(), 0u32);
    values.resize(cells.len(), T::Native::default());
    for (at, (&row, value)) in grid.rows.iter().zip(&mut values).enumerate() {
        let range = grid.range(row, cells.column);
        if range.is_empty() {
            presence.remove(at);
            continue;
        }
        let window = grid.text.as_bytes()[range.start..].first_chunk().expect("padding after the text");
        let quick = match Short::parse(window, range.len(), mark) {
            Some(short) => T::of_short(short).map(|value| (value, short.shape)),
            None => number::parse_long(&grid.text[range.clone()], decimal)
                .and_then(|(number, shape)| Some((T::of(number, rules)?, shape))),
        };
        if let Some((number, shape)) = quick
            && shapes >> shape & 1 != 0
            && !(has_numeric_marker && rules.missing(&grid.text[range.clone()]).is_some())
        {
            *value = number;
            continue;
        }
        let cell = grid.text[range].trim_ascii();
        let facts = rules.facts(cell);
        if facts.has_value() {
            *value = T::of(number::parse(cell, decimal).filter(|_| facts.has(Fact::Number))?, rules)?;
            // In JSON it matters whether any number is unquoted, which a shape doesn't tell.
            if rules.origin != Origin::Json || !grid.is_quoted(row, cells.column) {
                shapes |= quick.map_or(0, |(_, shape)| 1 << shape);
            }
        } else {
            presence.remove(at);
        }
        evidence.add(facts, cells, row);
    }
    let nulls = presence.finish(cells.len());
    let present = cells.len() - nulls.as_ref().map_or(0, NullBuffer::null_count);
    evidence.add_more(Fact::Number, present as u64 - evidence.count(Fact::Number));
    Some((evidence, Arc::new(PrimitiveArray::<T>::new(values.into(), nulls))))
}

/// Long values are copied, so that the array doesn't keep the whole chunk alive.
fn text(cells: Cells, rules: &Rules, na_is_value: bool) -> ArrayRef {
    const INLINE: usize = 12;
    let (grid, mut presence, mut long) = (cells.grid, Presence::new(cells.len()), Vec::new());
    let views = grid.rows.iter().enumerate().map(|(at, &row)| {
        let range = grid.range(row, cells.column);
        let cell = &grid.text[range.clone()];
        let is_missing = |fact| matches!(fact, Fact::Marker | Fact::Spelled) || fact == Fact::Na && !na_is_value;
        let trimmed = cell.trim_ascii();
        if trimmed.is_empty() || rules.missing(trimmed).is_some_and(is_missing) {
            presence.remove(at);
            return 0;
        }
        let window =
            u128::from_le_bytes(*grid.text.as_bytes()[range.start..].first_chunk().expect("padding after the text"));
        if cell.len() <= INLINE {
            return (window & !(u128::MAX << (8 * cell.len()))) << 32 | cell.len() as u128;
        }
        let offset = long.len() as u128;
        long.extend_from_slice(cell.as_bytes());
        offset << 96 | u128::from(window as u32) << 32 | cell.len() as u128
    });
    let views: Vec<u128> = views.collect();
    long.shrink_to_fit();
    let buffers: Vec<_> = (!long.is_empty()).then(|| Buffer::from_vec(long)).into_iter().collect();
    // SAFETY: each view is laid out as Arrow specifies, and holds or points to the whole of a `str`.
    Arc::new(unsafe { StringViewArray::new_unchecked(views.into(), buffers.into(), presence.finish(cells.len())) })
}
