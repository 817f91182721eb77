//! Reads blocks of Arrow arrays into registers.

use std::ops::Range;

use arrow_array::cast::AsArray;
use arrow_array::types::{self as arrow, ArrowPrimitiveType, DecimalType};
use arrow_array::{Array, RecordBatch, downcast_integer_array};
use arrow_buffer::{ArrowNativeType, NullBuffer};
use arrow_schema::{DataType, Schema, TimeUnit};

use super::ahead::Ahead;
use super::number::numbered;
use super::program::{Input, Machine, Program};
use crate::column::{Column, NULL, Texts, Truth, for_each_null, present_bits};
use crate::error::{Error, Result, did_you_mean, each};
use crate::plan::is_staged;
use crate::simd;
use crate::source::{Condition, Parts, Source};
use crate::types::{Type, Value};

/// Where a program's inputs are in the batches of one source.
pub struct Binding {
    /// The columns to scan, in rising order.
    pub columns: Vec<usize>,
    /// For each of the program's inputs, its position among `columns`.
    positions: Vec<usize>,
    numbers_rows: bool,
}

impl Binding {
    /// `also` are further columns to scan.
    pub fn new(program: &Program, schema: &Schema, also: impl IntoIterator<Item = usize>) -> Result<Self> {
        let names = Names::of(schema);
        // Positions come after every column.
        let find = |(at, input): (usize, &Input)| {
            if program.row_number == Some(at) { Ok(usize::MAX) } else { names.find(&input.name, input.ty) }
        };
        let found = each(program.inputs.iter().enumerate(), find)?;
        let mut columns: Vec<_> = found.iter().copied().filter(|&column| column != usize::MAX).chain(also).collect();
        // Rows can't be counted in no columns.
        columns.extend((columns.is_empty() && !schema.fields().is_empty()).then_some(0));
        columns.sort_unstable();
        columns.dedup();
        let binding = Self { columns, positions: Vec::new(), numbers_rows: program.row_number.is_some() };
        Ok(Self { positions: found.iter().map(|&column| binding.position(column)).collect(), ..binding })
    }

    /// The batches to run the program on. If rows' positions count, none is skipped.
    pub fn scan<'a>(&self, source: &'a dyn Source, conditions: &[Condition]) -> Result<Parts<'a>> {
        if self.numbers_rows {
            source.scan(&self.columns, &[]).map(numbered)
        } else {
            source.scan(&self.columns, conditions)
        }
    }

    /// Where a column of the schema is in a scanned batch.
    pub fn position(&self, column: usize) -> usize {
        self.columns.partition_point(|&scanned| scanned < column)
    }

    /// Runs the program on these rows of a scanned batch, which are at most a block.
    #[inline(always)]
    pub fn run(
        &self,
        program: &Program,
        machine: &mut Machine,
        (batch, rows): (&RecordBatch, Range<usize>),
        emit: impl FnMut(usize, &[&Column]),
    ) -> Result<()> {
        let (array, ahead) = (|at: usize| batch.column(self.positions[at]), Ahead::default());
        let load = |at: usize, out: &mut Column| {
            // Inputs are loaded in order, and then the next block's are.
            let is_last = at + 1 == self.positions.len();
            ahead.aim(array(if is_last { 0 } else { at + 1 }), if is_last { rows.end } else { rows.start }, rows.len());
            load(array(at), rows.clone(), &program.inputs[at], out)
        };
        program.run_with_pauses(machine, rows.len(), load, emit, || ahead.fetch_some())
    }
}

/// A schema's columns by name.
pub(super) struct Names<'a>(hashbrown::HashMap<&'a str, (usize, Type)>);

impl<'a> Names<'a> {
    pub fn of(schema: &'a Schema) -> Self {
        Self(
            schema
                .fields()
                .iter()
                .enumerate()
                .map(|(at, f)| (f.name().as_str(), (at, Type::of(f.data_type()))))
                .collect(),
        )
    }

    pub fn has(&self, name: &str) -> bool {
        self.0.contains_key(name)
    }

    /// The position of a column whose values may be readable as `ty`.
    pub fn find(&self, name: &str, ty: Type) -> Result<usize> {
        let Some(&(at, actual)) = self.0.get(name) else {
            if is_staged(name) {
                return Err(Error::recipe(
                    "This recipe has a step that reads other rows or another table, and this call has neither. Give the \
                     earlier rows as `history=`, or keep them between calls with `sf.Online`.",
                ));
            }
            return Err(absent(name, self.0.keys().copied()));
        };
        let is_numeric = |ty: Type| ty.is_number() || ty == Type::Boolean;
        let may_convert = match (actual, ty) {
            // A column with no values often comes as floats.
            (Type::Null | Type::Float, _) | (_, Type::Null) => true,
            (Type::Text, _) if ty.is_time() => true,
            (Type::Date, Type::Timestamp) | (Type::Timestamp, Type::Date) => true,
            _ => actual == ty || (is_numeric(actual) && is_numeric(ty)),
        };
        if may_convert { Ok(at) } else { Err(mismatch(name, ty, &actual.to_string())) }
    }
}

pub(super) fn absent<'a>(name: &str, known: impl Iterator<Item = &'a str>) -> Error {
    let hint = did_you_mean(name, known);
    Error::data(format!("The input has no column `{name}`, which the fit had and needs.{hint}")).in_column(name)
}

pub(super) fn mismatch(name: &str, ty: Type, found: &str) -> Error {
    let advice = match ty {
        Type::Integer => "If it can hold fractions, start the recipe with a `cast` to float.",
        Type::Instant => "Give each time its zone.",
        _ => "Convert it, or fit again.",
    };
    Error::data(format!("`{name}` is {found} here, but the fit needs {ty}. {advice}")).in_column(name)
}

/// Appends a value of another type than the input's, if it converts with nothing lost.
pub(super) fn push_converted(value: &Value, input: &Input, out: &mut Column) -> Result<()> {
    let converted = value.to_type(input.ty).or_else(|| input.is_marker(value).then_some(Value::Null));
    let converted = converted.ok_or_else(|| {
        let mut error = mismatch(&input.name, input.ty, &format!("{} ({})", value.quoted(), value.ty()));
        error.example = Some(value.to_string());
        error
    })?;
    out.push(&converted);
    Ok(())
}

/// Overwrites `out` with these rows, as the input's type. Its markers are left for the caller to blank.
pub fn load(array: &dyn Array, rows: Range<usize>, input: &Input, out: &mut Column) -> Result<()> {
    let actual = Type::of(array.data_type());
    let too_large =
        || Error::data(format!("`{}` holds a value too large for 64 bits. Convert it to text first.", input.name));
    if input.needs_every_digit && has_nanoseconds(array, rows.clone()) {
        let message = format!(
            "`{}` has times finer than a microsecond, so a row could match one that came just after it. Round these times up \
             to microseconds first, as `.dt.ceil(\"us\")` does in pandas.",
            input.name
        );
        return Err(Error::data(message).in_column(&input.name));
    }
    if actual == input.ty || (actual, input.ty) == (Type::Integer, Type::Float) {
        return read(array, rows, out).ok_or_else(|| too_large().in_column(&input.name));
    }
    let mut own = Column::new(actual);
    read(array, rows, &mut own).ok_or_else(too_large)?;
    out.clear();
    (0..own.len()).try_for_each(|row| push_converted(&own.value(row, actual), input, out))
}

fn has_nanoseconds(array: &dyn Array, mut rows: Range<usize>) -> bool {
    let times = array.as_primitive_opt::<arrow::TimestampNanosecondType>();
    times.is_some_and(|times| rows.any(|row| times.value(row) % 1000 != 0 && times.is_valid(row)))
}

/// Overwrites `out`, which suits the array's type. `None` if a value doesn't fit.
fn read(array: &dyn Array, rows: Range<usize>, out: &mut Column) -> Option<()> {
    use {DataType as D, TimeUnit as U};
    out.clear();
    match (array.data_type(), out) {
        (D::Dictionary(..), Column::Texts(out)) => dictionary_text(array, rows, out),
        (D::Dictionary(..), out) => {
            let slice = array.slice(rows.start, rows.len());
            let dictionary = slice.as_any_dictionary();
            let plain = arrow_select::take::take(dictionary.values(), dictionary.keys(), None).ok()?;
            read(&plain, 0..rows.len(), out)?;
        }
        (D::Utf8View, Column::Texts(out)) => out.extend_from_views(array.as_string_view(), rows),
        (D::Utf8, Column::Texts(out)) => out.extend_from_offsets(array.as_string::<i32>(), rows),
        (D::LargeUtf8, Column::Texts(out)) => out.extend_from_offsets(array.as_string::<i64>(), rows),
        (_, Column::Texts(out)) => rows.for_each(|_| out.push(None)),
        (D::Float64, Column::Floats(out)) => floats::<arrow::Float64Type>(array, rows, out, |x| x),
        (D::Float32, Column::Floats(out)) => floats::<arrow::Float32Type>(array, rows, out, f64::from),
        (D::Float16, Column::Floats(out)) => floats::<arrow::Float16Type>(array, rows, out, f64::from),
        (&D::Decimal32(_, scale), Column::Floats(out)) => decimals::<arrow::Decimal32Type>(array, rows, scale, out),
        (&D::Decimal64(_, scale), Column::Floats(out)) => decimals::<arrow::Decimal64Type>(array, rows, scale, out),
        (&D::Decimal128(_, scale), Column::Floats(out)) => decimals::<arrow::Decimal128Type>(array, rows, scale, out),
        (&D::Decimal256(_, scale), Column::Floats(out)) => decimals::<arrow::Decimal256Type>(array, rows, scale, out),
        #[allow(clippy::unnecessary_cast, reason = "the macro repeats this for each width")]
        (_, Column::Floats(out)) => downcast_integer_array!(
            array => fill_floats(&array.values()[rows.clone()], array.nulls(), rows, out, |n| n as f64),
            _ => unreachable!("only numbers are read as floats"),
        ),
        (D::Date32, Column::Integers(out)) => {
            integers(array.as_primitive::<arrow::Date32Type>(), rows, out, |n| Some(n.into()))?
        }
        (D::Date64, Column::Integers(out)) => scaled::<arrow::Date64Type>(array, rows, out, 1, 86_400_000)?,
        (D::Timestamp(unit, _), Column::Integers(out)) => match unit {
            U::Second => scaled::<arrow::TimestampSecondType>(array, rows, out, 1_000_000, 1)?,
            U::Millisecond => scaled::<arrow::TimestampMillisecondType>(array, rows, out, 1000, 1)?,
            U::Microsecond => integers(array.as_primitive::<arrow::TimestampMicrosecondType>(), rows, out, Some)?,
            U::Nanosecond => scaled::<arrow::TimestampNanosecondType>(array, rows, out, 1, 1000)?,
        },
        (D::Decimal32(..), Column::Integers(out)) => whole_decimals::<arrow::Decimal32Type>(array, rows, out)?,
        (D::Decimal64(..), Column::Integers(out)) => whole_decimals::<arrow::Decimal64Type>(array, rows, out)?,
        (D::Decimal128(..), Column::Integers(out)) => whole_decimals::<arrow::Decimal128Type>(array, rows, out)?,
        (D::Decimal256(..), Column::Integers(out)) => whole_decimals::<arrow::Decimal256Type>(array, rows, out)?,
        (_, Column::Integers(out)) => downcast_integer_array!(
            array => integers(array, rows, out, |n| i128::from(n).try_into().ok())?,
            _ => unreachable!("only integers and times are read as integers"),
        ),
        (D::Boolean, Column::Booleans(out)) => {
            let bits = array.as_boolean().values().slice(rows.start, rows.len());
            simd::map_present(&vec![(); rows.len()], bits.bit_chunks().iter_padded(), out, Truth::False, |()| {
                Truth::True
            });
            for_each_null(array.nulls(), rows, |at| out[at] = Truth::Null);
        }
        (_, Column::Booleans(out)) => out.resize(rows.len(), Truth::Null),
    }
    Some(())
}

#[inline(always)]
fn fill_floats<T: Copy>(
    values: &[T],
    nulls: Option<&NullBuffer>,
    rows: Range<usize>,
    out: &mut Vec<f64>,
    f: impl Fn(T) -> f64,
) {
    match nulls {
        Some(nulls) => simd::map_present(values, present_bits(nulls, rows), out, NULL, f),
        None => simd::map(values, out, f),
    }
}

fn floats<T: ArrowPrimitiveType>(
    array: &dyn Array,
    rows: Range<usize>,
    out: &mut Vec<f64>,
    f: impl Fn(T::Native) -> f64,
) {
    let array = array.as_primitive::<T>();
    fill_floats(&array.values()[rows.clone()], array.nulls(), rows, out, f);
}

/// The nearest float, which is what reading the same digits as text gives.
fn decimals<T: DecimalType>(array: &dyn Array, rows: Range<usize>, scale: i8, out: &mut Vec<f64>)
where
    T::Native: std::fmt::Display,
{
    let power = (0..=22).contains(&scale).then(|| 10u128.pow(scale as u32) as f64);
    floats::<T>(array, rows, out, |digits| match (digits.to_i64(), power) {
        (Some(digits), Some(power)) if digits.unsigned_abs() < 1 << 53 => digits as f64 / power,
        _ => format!("{digits}e{}", -i32::from(scale)).parse().unwrap_or(NULL),
    });
}

fn whole_decimals<T: DecimalType>(array: &dyn Array, rows: Range<usize>, out: &mut Vec<Option<i64>>) -> Option<()> {
    integers(array.as_primitive::<T>(), rows, out, ArrowNativeType::to_i64)
}

#[inline(always)]
fn integers<T: ArrowPrimitiveType>(
    array: &arrow_array::PrimitiveArray<T>,
    rows: Range<usize>,
    out: &mut Vec<Option<i64>>,
    f: impl Fn(T::Native) -> Option<i64> + Copy,
) -> Option<()> {
    let values = &array.values()[rows.clone()];
    simd::map(values, out, f);
    let fits = simd::count(values, |value| f(value).is_none()) == 0
        || out.iter().zip(rows.clone()).all(|(value, row)| value.is_some() || array.is_null(row));
    for_each_null(array.nulls(), rows, |at| out[at] = None);
    fits.then_some(())
}

#[inline(always)]
fn scaled<T>(array: &dyn Array, rows: Range<usize>, out: &mut Vec<Option<i64>>, times: i64, per: i64) -> Option<()>
where
    T: ArrowPrimitiveType<Native = i64>,
{
    integers(array.as_primitive::<T>(), rows, out, move |n| n.div_euclid(per).checked_mul(times))
}

fn text(array: &dyn Array, rows: impl Iterator<Item = Option<usize>>, out: &mut Texts) {
    macro_rules! push_from {
        ($array:expr) => {{
            let array = $array;
            rows.for_each(|row| out.push_input(row.filter(|&row| array.is_valid(row)).map(|row| array.value(row))));
        }};
    }
    match array.data_type() {
        DataType::Utf8 => push_from!(array.as_string::<i32>()),
        DataType::LargeUtf8 => push_from!(array.as_string::<i64>()),
        DataType::Utf8View => push_from!(array.as_string_view()),
        _ => rows.for_each(|_| out.push(None)),
    }
}

fn dictionary_text(array: &dyn Array, rows: Range<usize>, out: &mut Texts) {
    let dictionary = array.as_any_dictionary();
    let mut keys = Column::new(Type::Integer);
    read(dictionary.keys(), rows, &mut keys);
    let (values, keys) = (dictionary.values(), keys.integers().iter());
    if values.len() > keys.len() {
        return text(values, keys.map(|key| key.map(|key| key as usize)), out);
    }
    // A few levels are quicker to read once, with a null after them.
    let (mut levels, null) = (Column::new(Type::Text), values.len() as i64);
    read(values, 0..values.len(), &mut levels);
    levels.push(&Value::Null);
    out.gather(levels.texts(), &keys.map(|key| key.unwrap_or(null) as u32).collect::<Vec<_>>());
}
