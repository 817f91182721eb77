//! An Arrow column of any type as the few kinds of cell that files of rows can hold.

use arrow_array::cast::AsArray;
use arrow_array::types::{Date32Type, Float64Type, Int8Type, Int64Type};
use arrow_array::{Array, ArrayRef, BooleanArray, RecordBatch, StringViewArray};
use arrow_buffer::{NullBuffer, ScalarBuffer};
use arrow_cast::{CastOptions, cast_with_options};
use arrow_schema::{DataType, TimeUnit};
use samefit_core::{Error, Result, time};

#[derive(Clone, Copy)]
pub enum Cell<'a> {
    Null,
    Boolean(bool),
    Integer(i64),
    Float(f64),
    /// A decimal or an unsigned 64-bit integer, with all its digits.
    Digits(&'a str),
    Text(&'a str),
    /// A list, a map or a struct.
    Json(&'a str),
    Date(i64),
    /// Microseconds since 1970, the nanoseconds after those, and whether the time is in UTC or has no zone.
    Time {
        micros: i64,
        nanos: u16,
        is_utc: bool,
    },
}

impl Cell<'_> {
    /// Appends its plain spelling, with no quotes.
    #[inline]
    pub fn write(self, out: &mut Vec<u8>, scratch: &mut String) {
        let mut push = |text: &str| out.extend_from_slice(text.as_bytes());
        scratch.clear();
        match self {
            Self::Null => {}
            Self::Boolean(b) => push(if b { "true" } else { "false" }),
            Self::Integer(n @ 0..=9) => out.push(b'0' + n as u8),
            Self::Integer(n) => push(itoa::Buffer::new().format(n)),
            Self::Float(x) => push(zmij::Buffer::new().format(x)),
            Self::Digits(text) | Self::Text(text) | Self::Json(text) => push(text),
            Self::Date(days) => {
                time::write_date(days, scratch);
                push(scratch);
            }
            Self::Time { micros, nanos, is_utc } => {
                time::write_time(micros, scratch);
                if nanos > 0 {
                    scratch.truncate(scratch.find('.').unwrap_or(scratch.len()));
                    *scratch += &format!(".{:06}{nanos:03}", micros.rem_euclid(time::SECOND));
                }
                push(scratch);
                push(if is_utc { "Z" } else { "" });
            }
        }
    }
}

enum Data {
    Boolean(BooleanArray),
    Flags(ScalarBuffer<i8>),
    Integer(ScalarBuffer<i64>),
    Float(ScalarBuffer<f64>),
    Text(StringViewArray, fn(&str) -> Cell),
    Date(ScalarBuffer<i32>),
    Time { ticks: ScalarBuffer<i64>, are_nanos: bool, is_utc: bool },
}

pub struct Values {
    data: Data,
    nulls: Option<NullBuffer>,
}

impl Values {
    pub fn of_batch(batch: &RecordBatch) -> Result<Vec<Self>> {
        let columns = batch.schema_ref().fields().iter().zip(batch.columns());
        let unwritable = |name: &str, error: Error| {
            Error::data(format!("`{name}` can't be written as text: {error}. Write Parquet or Arrow, or drop it."))
                .in_column(name)
        };
        columns.map(|(field, array)| Self::new(array).map_err(|error| unwritable(field.name(), error))).collect()
    }

    fn new(array: &ArrayRef) -> Result<Self> {
        let cast = |to: &DataType| cast_with_options(array, to, &CastOptions { safe: false, ..Default::default() });
        let text = |cell| Ok::<_, Error>(Data::Text(cast(&DataType::Utf8View)?.as_string_view().clone(), cell));
        let data = match array.data_type() {
            DataType::Dictionary(_, values) => return Self::new(&cast(values)?),
            DataType::Boolean => Data::Boolean(array.as_boolean().clone()),
            DataType::Int8 => Data::Flags(array.as_primitive::<Int8Type>().values().clone()),
            DataType::UInt64 => text(|text| Cell::Digits(text))?,
            ty if ty.is_integer() => {
                Data::Integer(cast(&DataType::Int64)?.as_primitive::<Int64Type>().values().clone())
            }
            ty if ty.is_floating() => {
                Data::Float(cast(&DataType::Float64)?.as_primitive::<Float64Type>().values().clone())
            }
            ty if ty.is_numeric() => text(|text| Cell::Digits(text))?,
            DataType::Date32 | DataType::Date64 => {
                Data::Date(cast(&DataType::Date32)?.as_primitive::<Date32Type>().values().clone())
            }
            DataType::Timestamp(unit, zone) => {
                let unit = (*unit).max(TimeUnit::Microsecond);
                let ticks = arrow_cast::cast(&cast(&DataType::Timestamp(unit, zone.clone()))?, &DataType::Int64)?;
                let ticks = ticks.as_primitive::<Int64Type>().values().clone();
                Data::Time { ticks, are_nanos: unit == TimeUnit::Nanosecond, is_utc: zone.is_some() }
            }
            ty if ty.is_nested() => Data::Text(as_json(array)?, |text| Cell::Json(text)),
            _ => text(|text| Cell::Text(text))?,
        };
        Ok(Self { data, nulls: array.logical_nulls() })
    }

    #[inline(always)]
    pub fn get(&self, row: usize) -> Cell<'_> {
        if self.nulls.as_ref().is_some_and(|nulls| nulls.is_null(row)) {
            return Cell::Null;
        }
        match &self.data {
            Data::Boolean(values) => Cell::Boolean(values.value(row)),
            Data::Flags(values) => Cell::Integer(values[row].into()),
            Data::Integer(values) => Cell::Integer(values[row]),
            Data::Float(values) => Cell::Float(values[row]),
            Data::Text(values, cell) => cell(values.value(row)),
            Data::Date(values) => Cell::Date(values[row].into()),
            &Data::Time { ref ticks, are_nanos, is_utc } => {
                let per_micro = if are_nanos { 1000 } else { 1 };
                let (micros, nanos) = (ticks[row].div_euclid(per_micro), ticks[row].rem_euclid(per_micro) as u16);
                Cell::Time { micros, nanos, is_utc }
            }
        }
    }
}

fn as_json(array: &ArrayRef) -> Result<StringViewArray> {
    let field = std::sync::Arc::new(arrow_schema::Field::new("", array.data_type().clone(), true));
    let options = arrow_json::EncoderOptions::default().with_explicit_nulls(true);
    let mut encoder = arrow_json::writer::make_encoder(&field, array, &options)?;
    let json = (0..array.len()).map(|row| {
        let mut bytes = Vec::new();
        if !encoder.is_null(row) {
            encoder.encode(row, &mut bytes);
        }
        String::from_utf8_lossy(&bytes).into_owned()
    });
    Ok(StringViewArray::from_iter_values(json))
}
