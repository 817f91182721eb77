//! Turns one column of a chunk into an Arrow array.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use arrow_array::cast::AsArray;
use arrow_array::types::{Float64Type, Int64Type};
use arrow_array::{ArrayRef, BooleanArray, Date32Array, StringViewArray, TimestampMicrosecondArray, new_null_array};
use arrow_buffer::{BooleanBuffer, Buffer, NullBuffer};
use arrow_schema::DataType;
use prefetch_index::prefetch_index;
use samefit_core::Type;
use samefit_core::read::Decimal;

use super::evidence::{Evidence, Fact, Facts, Rules};
use super::grid::Cells;
use super::numbers::Numbers;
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

/// Gathers the evidence and, if it is `needed`, the array. For numbers and known text, one pass gives both.
pub fn survey(cells: Cells, rules: &Rules, needed: bool) -> (Evidence, Option<Guess>) {
    let is_text = needed && (rules.wanted == Some(Type::Text) || rules.is_text.load(Relaxed));
    let (evidence, made) = if is_text {
        let mut evidence = Evidence::default();
        let array = text(cells, rules, false, Some(&mut evidence));
        (evidence, Some((array, Reading::TEXT)))
    } else if let Some((decimal, (numbers, evidence))) = try_numbers(cells, rules) {
        let ty = judge(&evidence, rules, Some(decimal)).0.ty;
        let array = (needed && ty.is_number()).then(|| numbers.into_array(ty)).flatten();
        (evidence, array.map(|array| (array, Reading { ty, decimal, ..Reading::TEXT })))
    } else {
        (Evidence::of(cells, rules), None)
    };
    if !needed {
        return (evidence, None);
    }
    let (facts, (mut reading, doubt)) = (evidence.facts, judge(&evidence, rules, None));
    if reading.ty == Type::Text && facts.has_value() {
        rules.is_text.store(true, Relaxed);
    } else if is_text || matches!(doubt, Some(Doubt::BothMarks | Doubt::BothOrders)) {
        reading = Reading::TEXT;
    }
    let confirmed = made.and_then(|(array, made)| Guess { array, reading: made, facts }.confirm(reading));
    (evidence, confirmed.or_else(|| decode(cells, rules, reading)).map(|array| Guess { array, reading, facts }))
}

fn try_numbers(cells: Cells, rules: &Rules) -> Option<(Decimal, (Numbers, Evidence))> {
    let mut marks = [Decimal::Point, Decimal::Comma];
    marks.rotate_left(usize::from(rules.origin == Origin::Delimited(b';')));
    let is_allowed =
        |&mark: &Decimal| rules.wanted.is_none_or(Type::is_number) && rules.decimal.is_none_or(|only| only == mark);
    marks.into_iter().filter(is_allowed).find_map(|decimal| Some((decimal, Numbers::parse(cells, rules, decimal)?)))
}

/// `None` if a cell contradicts the reading.
pub fn decode(cells: Cells, rules: &Rules, reading: Reading) -> Option<ArrayRef> {
    let micros = |cell: &str| rules.moment(cell)?.micros(reading.order);
    Some(match reading.ty {
        Type::Text => text(cells, rules, reading.na_is_value, None),
        Type::Integer | Type::Float => Numbers::parse(cells, rules, reading.decimal)?.0.into_array(reading.ty)?,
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

/// Long values are copied, so that the array doesn't keep the whole chunk alive.
fn text(cells: Cells, rules: &Rules, na_is_value: bool, mut evidence: Option<&mut Evidence>) -> ArrayRef {
    const INLINE: usize = 12;
    let (grid, mut views, mut long) = (cells.grid, vec![0u128; cells.len()], Vec::new());
    let is_missing = |fact| matches!(fact, Fact::Marker | Fact::Spelled) || fact == Fact::Na && !na_is_value;
    let mut ranges = vec![(0, 0); cells.len()];
    cells.each_range(0..cells.len(), |at, range| ranges[at] = (range.start, range.end));
    for (at, ((view, &(start, end)), &row)) in views.iter_mut().zip(&ranges).zip(&grid.rows).enumerate() {
        // A column's cells lie too far apart for the processor to foresee.
        ranges.get(at + 24).inspect(|&&(start, _)| prefetch_index(grid.text.as_bytes(), start));
        let head = u128::from_le_bytes(*grid.text.as_bytes()[start..].first_chunk().expect("padding"));
        let cell = &grid.text[start..end];
        let trimmed = cell.trim_ascii();
        if let Some(evidence) = &mut evidence {
            evidence.see(trimmed, cells, row, rules);
        }
        *view = if trimmed.is_empty() || rules.missing(trimmed).is_some_and(is_missing) {
            0
        } else if cell.len() <= INLINE {
            (head & !(u128::MAX << (8 * cell.len()))) << 32 | cell.len() as u128
        } else {
            long.extend_from_slice(cell.as_bytes());
            ((long.len() - cell.len()) as u128) << 96 | u128::from(head as u32) << 32 | cell.len() as u128
        };
    }
    let nulls = NullBuffer::new(BooleanBuffer::collect_bool(views.len(), |at| views[at] as u32 != 0));
    let nulls = Some(nulls).filter(|nulls| nulls.null_count() > 0);
    long.shrink_to_fit();
    let buffers: Vec<_> = (!long.is_empty()).then(|| Buffer::from_vec(long)).into_iter().collect();
    // SAFETY: each view is laid out as Arrow specifies, and holds or points to the whole of a `str`.
    Arc::new(unsafe { StringViewArray::new_unchecked(views.into(), buffers.into(), nulls) })
}
