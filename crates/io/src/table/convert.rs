//! Turns a file's column into the type that the table gives it, or says which value doesn't fit.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::Float64Type;
use arrow_array::{Array, ArrayRef, Int64Array, ListArray, MapArray, StringArray, StructArray, new_null_array};
use arrow_cast::display::array_value_to_string;
use arrow_cast::{can_cast_types, cast};
use arrow_schema::{DataType, Field, Fields};
use parquet::arrow::PARQUET_FIELD_ID_META_KEY as FIELD_ID;
use samefit_core::{Error, Result, Type, Value};

/// Whether a file's `field` is the `stored` one. A Delta table may know its columns by number rather than by name.
pub fn is_stored_as(field: &Field, stored: &Field) -> bool {
    match (field.metadata().get(FIELD_ID), stored.metadata().get(FIELD_ID)) {
        (Some(found), Some(id)) => found == id,
        _ => field.name() == stored.name(),
    }
}

pub fn position(fields: &Fields, stored: &Field) -> Option<usize> {
    fields.iter().position(|field| is_stored_as(field, stored))
}

/// `stored` has the shape of `to`, with the names that the file uses. Text among `markers` becomes missing.
pub fn convert(array: &ArrayRef, to: &DataType, stored: &DataType, markers: &[Value]) -> Result<ArrayRef> {
    match (array.data_type(), to, stored) {
        (from, ..) if from == to && to == stored => Ok(array.clone()),
        _ if array.logical_null_count() == array.len() => Ok(new_null_array(to, array.len())),
        (DataType::Struct(found), DataType::Struct(fields), DataType::Struct(stored)) => {
            let children = fields.iter().zip(stored).map(|(field, stored)| match position(found, stored) {
                Some(index) => convert(array.as_struct().column(index), field.data_type(), stored.data_type(), &[]),
                None => Ok(new_null_array(field.data_type(), array.len())),
            });
            Ok(Arc::new(StructArray::try_new(
                fields.clone(),
                children.collect::<Result<_>>()?,
                array.nulls().cloned(),
            )?))
        }
        (DataType::List(_), DataType::List(item), DataType::List(stored)) => {
            let list = array.as_list::<i32>();
            let values = convert(list.values(), item.data_type(), stored.data_type(), &[])?;
            Ok(Arc::new(ListArray::try_new(item.clone(), list.offsets().clone(), values, list.nulls().cloned())?))
        }
        (DataType::Map(..), DataType::Map(entry, sorted), DataType::Map(stored, _))
            if let (DataType::Struct(fields), DataType::Struct(stored)) = (entry.data_type(), stored.data_type()) =>
        {
            let map = array.as_map();
            let halves = map.entries().columns().iter().zip(fields).zip(stored);
            let halves =
                halves.map(|((half, field), stored)| convert(half, field.data_type(), stored.data_type(), &[]));
            let entries = StructArray::try_new(fields.clone(), halves.collect::<Result<_>>()?, None)?;
            Ok(Arc::new(MapArray::try_new(
                entry.clone(),
                map.offsets().clone(),
                entries,
                map.nulls().cloned(),
                *sorted,
            )?))
        }
        (from, ..) if !can_cast_types(from, to) => {
            Err(Error::data(format!("values of type {from} can't be read as {}", Type::of(to))))
        }
        (from, ..) if Type::of(from) == Type::Text && !matches!(Type::of(to), Type::Text | Type::Other) => {
            parse(array, to, markers)
        }
        _ => cast_without_loss(array, to),
    }
}

fn parse(array: &ArrayRef, to: &DataType, markers: &[Value]) -> Result<ArrayRef> {
    let (texts, markers) = (cast(array, &DataType::Utf8)?, Vec::from_iter(markers.iter().map(Value::to_string)));
    let present = |text: &&str| !text.is_empty() && !markers.iter().any(|marker| marker == text);
    let texts: StringArray = texts.as_string::<i32>().iter().map(|text| text.map(str::trim).filter(present)).collect();
    let ty = Type::of(to);
    let parsed = if ty.is_time() {
        let counts = texts.iter().map(|text| match Value::Text(text?.into()).to_type(ty)? {
            Value::Date(count) | Value::Timestamp(count) | Value::Instant(count) => Some(count),
            _ => None,
        });
        cast_without_loss(&cast(&counts.collect::<Int64Array>(), &ty.arrow())?, to)?
    } else {
        cast(&texts, to)?
    };
    match (0..texts.len()).find(|&row| texts.is_valid(row) && parsed.is_null(row)) {
        Some(row) => Err(unfit(&texts, row, to)),
        None => Ok(parsed),
    }
}

/// Arrow's casts blank what overflows and cut what is too fine, so the result is cast back and compared.
fn cast_without_loss(array: &ArrayRef, to: &DataType) -> Result<ArrayRef> {
    let (from, target) = (Type::of(array.data_type()), Type::of(to));
    let mut array = array.clone();
    if array.data_type().is_floating() && target != Type::Float {
        let floats = cast(&array, &DataType::Float64)?;
        let plain =
            floats.as_primitive::<Float64Type>().unary_opt::<_, Float64Type>(|x| (!x.is_nan()).then_some(x + 0.0));
        array = cast(&plain, array.data_type())?;
    }
    if target != Type::Text && from.is_time() != target.is_time() {
        return Err(Error::data(format!("{from} can't be read as {target}")));
    }
    if let (DataType::Timestamp(unit, _), DataType::Timestamp(_, zone)) = (array.data_type(), to) {
        // Changing the label first makes a time with no zone count as UTC, and keeps an instant as it is.
        array = cast(&cast(&array, &DataType::Int64)?, &DataType::Timestamp(*unit, zone.clone()))?;
    }
    let converted = cast(&array, to)?;
    let exact = matches!(target, Type::Text | Type::Other)
        || ((from == Type::Float || array.data_type().is_decimal()) && *to == DataType::Float64);
    let back = if exact { None } else { Some(cast(&converted, array.data_type())?) };
    if converted.logical_null_count() == array.logical_null_count()
        && back.as_ref().is_none_or(|back| *back == array.clone())
    {
        return Ok(converted);
    }
    let lost = |&row: &usize| {
        let changed = back.as_ref().is_some_and(|back| *back.slice(row, 1) != *array.slice(row, 1));
        array.is_valid(row) && (converted.is_null(row) || changed)
    };
    (0..array.len()).find(lost).map_or(Ok(converted.clone()), |row| Err(unfit(&array, row, to)))
}

fn unfit(array: &dyn Array, row: usize, to: &DataType) -> Error {
    let value = array_value_to_string(array, row).unwrap_or_default();
    let mut error = Error::data(format!("{} can't be read as {}", Value::Text(value.clone()).quoted(), Type::of(to)));
    error.example = Some(value);
    error
}
