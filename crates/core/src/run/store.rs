//! Builds Arrow arrays from blocks.

use std::sync::Arc;

use arrow_array::types::{Date32Type, Int64Type, TimestampMicrosecondType};
use arrow_array::{ArrayRef, Float64Array, Int8Array, Int32Array, NullArray, PrimitiveArray};
use arrow_array::{BooleanArray, StringArray, StringViewArray};
use arrow_buffer::{BooleanBufferBuilder, Buffer, NullBuffer, OffsetBuffer};
use arrow_schema::DataType;

use crate::column::{Cell, Column, Truth};
use crate::error::{Error, Result};
use crate::plan::{Field, Form};
use crate::simd::{self, whole_bits};

pub fn data_type(field: &Field) -> DataType {
    match field.form {
        Form::Plain => field.ty.arrow(),
        Form::Flag | Form::Flags => DataType::Int8,
        Form::Code => DataType::Int32,
    }
}

pub enum Builder {
    Floats(Vec<f64>, Bits),
    Flags(Vec<i8>),
    Codes(Vec<i32>, Bits),
    Integers(Vec<i64>, Bits),
    /// Which are true, and which have a value.
    Booleans(Bits, Bits),
    /// The bytes, and where each text starts.
    Texts(Vec<u8>, Vec<i32>, Bits),
    /// The views, and the bytes of the texts that are too long for one.
    Views(Vec<u128>, Vec<u8>, Bits),
}

pub struct Bits {
    all: BooleanBufferBuilder,
    latest: Vec<u64>,
}

impl Bits {
    #[inline(always)]
    fn append<T: Copy>(&mut self, values: &[T], test: impl Fn(T) -> bool) {
        self.latest.clear();
        simd::bits(values, &mut self.latest, test);
        self.latest.iter_mut().for_each(|word| *word = word.to_le());
        self.all.append_packed_range(0..values.len(), bytemuck::cast_slice(&self.latest));
    }

    fn nulls(mut self) -> Option<NullBuffer> {
        Some(NullBuffer::new(self.all.finish())).filter(|nulls| nulls.null_count() > 0)
    }
}

impl Builder {
    pub fn new(data_type: &DataType, rows: usize) -> Self {
        let bits = || Bits { all: BooleanBufferBuilder::new(rows), latest: Vec::new() };
        match data_type {
            DataType::Float64 => Self::Floats(Vec::with_capacity(rows), bits()),
            DataType::Int8 => Self::Flags(Vec::with_capacity(rows)),
            DataType::Int32 => Self::Codes(Vec::with_capacity(rows), bits()),
            DataType::Boolean | DataType::Null => Self::Booleans(bits(), bits()),
            DataType::Utf8 => Self::Texts(Vec::with_capacity(8 * rows), vec![0], bits()),
            DataType::Utf8View => Self::Views(Vec::with_capacity(rows), Vec::new(), bits()),
            _ => Self::Integers(Vec::with_capacity(rows), bits()),
        }
    }

    pub fn append(&mut self, column: &Column) {
        match self {
            Self::Floats(values, valid) => {
                simd::map(column.floats(), values, |x| if x.is_nan() { 0.0 } else { x });
                valid.append(column.floats(), |x| !x.is_nan());
            }
            Self::Flags(values) => simd::map(column.floats(), values, |x| i8::from(x == 1.0)),
            Self::Codes(values, valid) => {
                simd::map(column.floats(), values, |x| whole_bits(if x.is_nan() { 0.0 } else { x }) as i32);
                valid.append(column.floats(), |x| !x.is_nan());
            }
            Self::Integers(values, valid) => {
                simd::map(column.integers(), values, |n| n.unwrap_or(0));
                valid.append(column.integers(), |n| n.is_some());
            }
            Self::Booleans(values, valid) => {
                values.append(column.booleans(), |truth| truth == Truth::True);
                valid.append(column.booleans(), |truth| truth != Truth::Null);
            }
            Self::Texts(bytes, starts, valid) => {
                starts.extend((0..column.len()).map(|row| {
                    column.texts().write(row, bytes);
                    bytes.len() as i32
                }));
                valid.append(column.texts().cells(), |cell| cell != Cell::NULL);
            }
            Self::Views(views, bytes, valid) => {
                column.texts().write_views(views, bytes);
                valid.append(column.texts().cells(), |cell| cell != Cell::NULL);
            }
        }
    }

    pub fn finish(self, field: &arrow_schema::Field) -> Result<ArrayRef> {
        let nulls = Bits::nulls;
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
            (Self::Booleans(values, _), DataType::Null) => Arc::new(NullArray::new(values.all.len())),
            (Self::Booleans(mut values, valid), _) => Arc::new(BooleanArray::new(values.all.finish(), nulls(valid))),
            (Self::Texts(bytes, ..) | Self::Views(_, bytes, _), _) if bytes.len() > i32::MAX as usize => {
                let name = field.name();
                return Err(Error::data(format!("`{name}` has over 2 GB of text in one batch of rows. Shorten it.")));
            }
            (Self::Texts(bytes, starts, valid), _) => {
                Arc::new(StringArray::try_new(OffsetBuffer::new(starts.into()), bytes.into(), nulls(valid))?)
            }
            (Self::Views(views, bytes, valid), _) => {
                let buffers = vec![Buffer::from(bytes)];
                // SAFETY: `write_views` made each view from the whole of a `str`, and no offset has passed 31 bits.
                Arc::new(unsafe { StringViewArray::new_unchecked(views.into(), buffers.into(), nulls(valid)) })
            }
        })
    }
}
