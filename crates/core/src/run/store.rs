//! Builds Arrow arrays from blocks.

use std::sync::Arc;

use arrow_array::builder::{BooleanBuilder, StringBuilder};
use arrow_array::types::{Date32Type, Int64Type, TimestampMicrosecondType};
use arrow_array::{ArrayRef, Float64Array, Int8Array, Int32Array, NullArray, PrimitiveArray};
use arrow_buffer::{BooleanBufferBuilder, NullBuffer};
use arrow_schema::DataType;

use crate::column::Column;
use crate::error::{Error, Result};
use crate::plan::{Field, Form};
use crate::simd::vectorised;

pub fn data_type(field: &Field) -> DataType {
    match field.form {
        Form::Plain => field.ty.arrow(),
        Form::Flag | Form::Flags => DataType::Int8,
        Form::Code => DataType::Int32,
    }
}

pub enum Builder {
    Floats(Vec<f64>, BooleanBufferBuilder),
    Flags(Vec<i8>),
    Codes(Vec<i32>, BooleanBufferBuilder),
    Integers(Vec<i64>, BooleanBufferBuilder),
    Booleans(BooleanBuilder),
    /// Absent once it has outgrown 32-bit offsets.
    Texts(Option<StringBuilder>),
}

impl Builder {
    pub fn new(data_type: &DataType, rows: usize) -> Self {
        let valid = || BooleanBufferBuilder::new(rows);
        match data_type {
            DataType::Float64 => Self::Floats(Vec::with_capacity(rows), valid()),
            DataType::Int8 => Self::Flags(Vec::with_capacity(rows)),
            DataType::Int32 => Self::Codes(Vec::with_capacity(rows), valid()),
            DataType::Boolean | DataType::Null => Self::Booleans(BooleanBuilder::with_capacity(rows)),
            DataType::Utf8 => Self::Texts(Some(StringBuilder::with_capacity(rows, 8 * rows))),
            _ => Self::Integers(Vec::with_capacity(rows), valid()),
        }
    }

    pub fn append(&mut self, column: &Column) {
        match self {
            Self::Floats(values, valid) => {
                values.extend_from_slice(column.floats());
                append_bits(valid, column.floats(), |x| !x.is_nan());
            }
            Self::Flags(values) => {
                let flags = column.floats();
                vectorised(
                    #[inline(always)]
                    || values.extend(flags.iter().map(|&x| i8::from(x == 1.0))),
                );
            }
            Self::Codes(values, valid) => {
                values.extend(column.floats().iter().map(|&x| x as i32));
                append_bits(valid, column.floats(), |x| !x.is_nan());
            }
            Self::Integers(values, valid) => {
                values.extend(column.integers().iter().map(|n| n.unwrap_or(0)));
                append_bits(valid, column.integers(), |n| n.is_some());
            }
            Self::Booleans(builder) => builder.extend(column.booleans().iter().map(|b| b.get())),
            Self::Texts(builder) => {
                let bytes: usize = column.texts().iter().flatten().map(str::len).sum();
                builder.take_if(|builder| builder.values_slice().len() + bytes > i32::MAX as usize);
                builder.iter_mut().for_each(|builder| builder.extend(column.texts().iter()));
            }
        }
    }

    pub fn finish(self, field: &arrow_schema::Field) -> Result<ArrayRef> {
        let nulls =
            |mut valid: BooleanBufferBuilder| Some(NullBuffer::new(valid.finish())).filter(|n| n.null_count() > 0);
        Ok(match (self, field.data_type()) {
            (Self::Floats(values, valid), _) => Arc::new(Float64Array::new(values.into(), nulls(valid))),
            (Self::Flags(values), _) => Arc::new(Int8Array::from(values)),
            (Self::Codes(values, valid), _) => Arc::new(Int32Array::new(values.into(), nulls(valid))),
            (Self::Integers(values, valid), data_type) => {
                let array = PrimitiveArray::<Int64Type>::new(values.into(), nulls(valid));
                match data_type {
                    DataType::Date32 => Arc::new(array.unary::<_, Date32Type>(|days| days as i32)),
                    DataType::Timestamp(_, zone) => {
                        Arc::new(array.reinterpret_cast::<TimestampMicrosecondType>().with_timezone_opt(zone.clone()))
                    }
                    _ => Arc::new(array),
                }
            }
            (Self::Booleans(mut builder), DataType::Null) => Arc::new(NullArray::new(builder.finish().len())),
            (Self::Booleans(mut builder), _) => Arc::new(builder.finish()),
            (Self::Texts(Some(mut builder)), _) => Arc::new(builder.finish()),
            (Self::Texts(None), _) => {
                return Err(Error::data(format!(
                    "`{}` has over 2 GB of text in one batch of rows. Shorten it.",
                    field.name()
                )));
            }
        })
    }
}

#[inline(always)]
fn append_bits<T: Copy>(bits: &mut BooleanBufferBuilder, values: &[T], f: impl Fn(T) -> bool) {
    vectorised(
        #[inline(always)]
        || {
            for chunk in values.chunks(64) {
                let word = chunk.iter().enumerate().fold(0, |word, (at, &value)| word | u64::from(f(value)) << at);
                bits.append_word(word, chunk.len());
            }
        },
    );
}
