//! Brings two columns to one form, whatever their widths and encodings.

use std::hash::{BuildHasher, Hash};
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Float64Type, Int64Type};
use arrow_array::{Array, ArrayRef, Float64Array, Int64Array, LargeStringArray, new_null_array};
use arrow_cast::display::{ArrayFormatter, FormatOptions};
use arrow_cast::{CastOptions, cast_with_options};
use arrow_schema::{DataType, TimeUnit};
use samefit_core::{Result, Type, Value};

/// How a pair of columns is compared.
#[derive(Clone, Copy, PartialEq)]
pub enum Form {
    /// Within the tolerance. If one side is of integers, whole numbers must be equal: they may be ids.
    Floats {
        has_integers: bool,
    },
    /// Integers, booleans, dates or times, shown as this type.
    Counts(Type),
    Texts,
}

pub fn is_numeric(ty: Type) -> bool {
    ty.is_number() || ty == Type::Boolean
}

impl Form {
    pub fn of(a: &DataType, b: &DataType) -> Self {
        match (Type::of(a), Type::of(b)) {
            (Type::Null, Type::Null) => Self::Texts,
            (Type::Null, _) => Self::of(b, b),
            (_, Type::Null) => Self::of(a, a),
            (Type::Integer, Type::Integer) if Type::may_overflow(a) || Type::may_overflow(b) => Self::Texts,
            (Type::Float, other) | (other, Type::Float) if is_numeric(other) => {
                Self::Floats { has_integers: other != Type::Float }
            }
            (a, b) if a == b && (is_numeric(a) || a.is_time()) => Self::Counts(a),
            (a, b) if is_numeric(a) && is_numeric(b) => Self::Counts(Type::Integer),
            (a, b) if a.is_time() && b.is_time() => Self::Counts(Type::Timestamp),
            _ => Self::Texts,
        }
    }

    pub fn convert(self, array: &ArrayRef) -> Result<ArrayRef> {
        let cast = |array: &dyn Array, to| {
            cast_with_options(array, &to, &CastOptions { safe: false, ..CastOptions::default() })
        };
        let plain = match array.data_type() {
            DataType::Dictionary(_, values) => cast(array, (**values).clone())?,
            _ => array.clone(),
        };
        Ok(match (self, plain.data_type()) {
            (Self::Floats { .. }, _) => cast(&plain, DataType::Float64)?,
            (Self::Counts(Type::Date), _) => cast(&cast(&plain, DataType::Date32)?, DataType::Int64)?,
            (Self::Counts(ty), own) if ty.is_time() => {
                let zone = if let DataType::Timestamp(_, zone) = own { zone.clone() } else { None };
                cast(&cast(&plain, DataType::Timestamp(TimeUnit::Microsecond, zone))?, DataType::Int64)?
            }
            (Self::Counts(_), _) => cast(&plain, DataType::Int64)?,
            (Self::Texts, DataType::Null) => new_null_array(&DataType::LargeUtf8, plain.len()),
            (Self::Texts, own) if Type::of(own) == Type::Text => cast(&plain, DataType::LargeUtf8)?,
            (Self::Texts, own) => {
                let (shown, is_float) =
                    (ArrayFormatter::try_new(&plain, &FormatOptions::new().with_null("null"))?, own.is_floating());
                let text = |row| {
                    plain.is_valid(row).then(|| shown.value(row).to_string()).filter(|it| !(is_float && it == "NaN"))
                };
                Arc::new((0..plain.len()).map(text).collect::<LargeStringArray>())
            }
        })
    }
}

/// A converted column.
#[derive(Clone, Copy)]
pub enum Cells<'a> {
    Floats(&'a Float64Array),
    Counts(&'a Int64Array),
    Texts(&'a LargeStringArray),
}

/// Null, NaN and blank text are all missing.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Cell<'a> {
    Missing,
    /// Its bits, with one zero.
    Float(u64),
    Count(i64),
    Text(&'a str),
}

impl<'a> Cells<'a> {
    pub fn of(array: &'a ArrayRef) -> Self {
        match array.data_type() {
            DataType::Float64 => Self::Floats(array.as_primitive::<Float64Type>()),
            DataType::Int64 => Self::Counts(array.as_primitive::<Int64Type>()),
            _ => Self::Texts(array.as_string()),
        }
    }

    #[inline]
    pub fn get(self, row: usize) -> Cell<'a> {
        match self {
            Self::Floats(array) if array.is_valid(row) && !array.value(row).is_nan() => {
                Cell::Float((array.value(row) + 0.0).to_bits())
            }
            Self::Counts(array) if array.is_valid(row) => Cell::Count(array.value(row)),
            Self::Texts(array) if array.is_valid(row) && array.value(row).bytes().any(|byte| byte != b' ') => {
                Cell::Text(array.value(row))
            }
            _ => Cell::Missing,
        }
    }
}

impl Cell<'_> {
    pub fn number(self) -> Option<f64> {
        match self {
            Self::Float(bits) => Some(f64::from_bits(bits)),
            Self::Count(n) => Some(n as f64),
            Self::Missing | Self::Text(_) => None,
        }
    }

    pub fn value(self, form: Form) -> Value {
        match (self, form) {
            (Self::Missing, _) => Value::Null,
            // JSON has no infinity.
            (Self::Float(bits), _) if f64::from_bits(bits).is_infinite() => {
                Value::Text(f64::from_bits(bits).to_string())
            }
            (Self::Float(bits), _) => Value::Float(f64::from_bits(bits)),
            (Self::Text(text), _) => Value::Text(text.into()),
            (Self::Count(n), Form::Counts(Type::Boolean)) => Value::Boolean(n != 0),
            (Self::Count(n), Form::Counts(ty)) => Value::from_integer(n, ty),
            (Self::Count(n), _) => Value::Integer(n),
        }
    }
}

/// The same in every run, so that a report is.
#[inline]
pub fn hash(value: impl Hash) -> u64 {
    foldhash::quality::FixedState::default().hash_one(value)
}
