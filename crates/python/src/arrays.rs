//! NumPy arrays and Python objects as Arrow arrays, and back, so that pandas works without pyarrow.

use std::panic::AssertUnwindSafe;
use std::ptr::NonNull;
use std::sync::Arc;

use arrow_array::builder::StringViewBuilder;
use arrow_array::cast::AsArray;
use arrow_array::types::{ArrowPrimitiveType, Float64Type, Int8Type, Int32Type, Int64Type};
use arrow_array::{
    Array, ArrayRef, BooleanArray, Float64Array, Int64Array, PrimitiveArray, StructArray, new_null_array,
};
use arrow_buffer::{BooleanBuffer, Buffer, NullBuffer, ScalarBuffer};
use arrow_schema::{DataType, Field};
use numpy::{Element, PyArray1, PyArrayMethods, PyReadonlyArray1};
use pyo3::prelude::*;
use pyo3::types::PyList;
use pyo3_arrow::PyChunkedArray;
use samefit_core::{Given, Result, Type, Value};

use crate::call::Outcome;
use crate::values::given;

pub fn nulls(missing: Option<PyReadonlyArray1<bool>>) -> PyResult<Option<NullBuffer>> {
    let Some(missing) = missing else { return Ok(None) };
    let missing = missing.as_slice()?;
    Ok(Some(BooleanBuffer::collect_bool(missing.len(), |row| !missing[row]).into()))
}

/// Shares the memory of a contiguous, aligned array, if its elements are `T`'s.
pub fn share<T: ArrowPrimitiveType<Native: Element>>(
    values: &Bound<PyAny>,
    nulls: &Option<NullBuffer>,
) -> Option<ArrayRef> {
    let array = values.cast::<PyArray1<T::Native>>().ok()?.try_readonly().ok()?;
    let slice = array.as_slice().ok()?;
    let owner = Arc::new(AssertUnwindSafe(values.clone().unbind()));
    // SAFETY: the bytes are those of a slice of the NumPy array, which `owner` keeps alive.
    let buffer = unsafe { Buffer::from_custom_allocation(NonNull::from(slice).cast(), size_of_val(slice), owner) };
    Some(Arc::new(PrimitiveArray::<T>::try_new(ScalarBuffer::new(buffer, 0, slice.len()), nulls.clone()).ok()?))
}

/// A column that no step can read.
pub fn opaque(rows: usize) -> ArrayRef {
    Arc::new(StructArray::new_empty_fields(rows, None))
}

/// The array of the one type that these objects have, less the `markers` for missing. Numbers mixed with text become
/// text, and come with a sentence about the text among them.
pub fn from_objects(name: &str, objects: &[Bound<PyAny>], markers: &[Value]) -> Outcome<(ArrayRef, Option<String>)> {
    let Some(values) = objects.iter().map(given).collect::<PyResult<Option<Vec<_>>>>()? else {
        return Ok((opaque(objects.len()), None));
    };
    let is_marker = |text: &str| markers.iter().any(|marker| matches!(marker, Value::Text(marker) if marker == text));
    let is_text = |value: &Given| matches!(value, Given::Text(text) if !text.trim().is_empty() && !is_marker(text));
    if let Some(row) = values.iter().position(is_text) {
        let (first, mut texts, mut others) =
            (values[row].clone().into_value(), StringViewBuilder::with_capacity(values.len()), 0);
        for value in values {
            match value {
                Given::Text(text) => texts.append_value(text),
                other => {
                    texts.append_option(Some(other.into_value()).filter(|value| *value != Value::Null).map(|value| {
                        others += 1;
                        value.to_string()
                    }))
                }
            }
        }
        let texts = texts.finish();
        let strays = (others * 2 > texts.len() - texts.null_count()).then(|| {
            format!("`{name}` mixes text, such as {} in row {row}, with other values. List that in `read.missing`, or `cast` the column.", first.quoted())
        });
        return Ok((Arc::new(texts), strays));
    }
    let has_text = values.iter().any(|value| matches!(value, Given::Text(_)));
    let present =
        |value: Given| Some(value.into_value()).filter(|value| !matches!(value, Value::Null | Value::Text(_)));
    let others: Vec<_> = values.into_iter().map(present).collect();
    let is_empty = others.iter().all(Option::is_none);
    let holds_all = |ty: &Type| {
        others.iter().flatten().all(|value| value.ty() == *ty || (value.ty(), *ty) == (Type::Integer, Type::Float))
    };
    let types = [Type::Boolean, Type::Integer, Type::Float, Type::Date, Type::Timestamp, Type::Instant];
    let values = others.iter().map(Option::as_ref);
    let array: ArrayRef = match types.into_iter().find(holds_all) {
        _ if is_empty => new_null_array(if has_text { &DataType::Utf8 } else { &DataType::Null }, objects.len()),
        None => opaque(objects.len()),
        Some(Type::Boolean) => {
            Arc::new(values.map(|value| Some(*value? == Value::Boolean(true))).collect::<BooleanArray>())
        }
        Some(Type::Float) => Arc::new(values.map(|value| value?.as_float()).collect::<Float64Array>()),
        Some(ty) => cast(&values.map(|value| value?.as_count()).collect::<Int64Array>(), &ty.arrow())?,
    };
    Ok((array, None))
}

pub fn cast(array: &dyn Array, to: &DataType) -> Result<ArrayRef> {
    Ok(arrow_cast::cast_with_options(array, to, &arrow_cast::CastOptions { safe: false, ..Default::default() })?)
}

/// One column's values, in the form that NumPy will take over. Times are counts of their unit.
pub enum Flat {
    /// Missing is NaN.
    Floats(Vec<f64>),
    Flags(Vec<i8>),
    Codes(Vec<i32>),
    Integers(Vec<i64>),
    Booleans(Vec<bool>),
    Texts(Vec<ArrayRef>),
    /// Text for a library that holds it in Arrow.
    Arrow(Vec<ArrayRef>),
}

/// A column's values, and where they are missing if they can't show that themselves.
pub fn flatten(data_type: &DataType, chunks: &[&ArrayRef], arrow_text: bool) -> Result<(Flat, Option<Vec<bool>>)> {
    fn join<T: ArrowPrimitiveType>(chunks: &[ArrayRef], missing: T::Native) -> Vec<T::Native> {
        let mut all = Vec::with_capacity(chunks.iter().map(|chunk| chunk.len()).sum());
        for chunk in chunks.iter().map(|chunk| chunk.as_primitive::<T>()) {
            let start = all.len();
            all.extend_from_slice(chunk.values());
            chunk
                .nulls()
                .iter()
                .for_each(|nulls| (!nulls.inner()).set_indices().for_each(|row| all[start + row] = missing));
        }
        all
    }
    let cast_all = |to: DataType| chunks.iter().map(|chunk| cast(chunk, &to)).collect::<Result<Vec<_>>>();
    let flat = match (data_type, Type::of(data_type)) {
        (_, Type::Float | Type::Null) => {
            return Ok((Flat::Floats(join::<Float64Type>(&cast_all(DataType::Float64)?, f64::NAN)), None));
        }
        (_, Type::Text) if arrow_text => return Ok((Flat::Arrow(cast_all(DataType::LargeUtf8)?), None)),
        (_, Type::Text | Type::Other) => return Ok((Flat::Texts(cast_all(DataType::Utf8View)?), None)),
        (DataType::Int8, _) => Flat::Flags(join::<Int8Type>(&cast_all(DataType::Int8)?, 0)),
        (DataType::Int32, _) => Flat::Codes(join::<Int32Type>(&cast_all(DataType::Int32)?, 0)),
        (_, Type::Boolean) => {
            Flat::Booleans(cast_all(DataType::Boolean)?.iter().flat_map(|chunk| chunk.as_boolean().values()).collect())
        }
        (_, ty) => {
            let counts =
                cast_all(ty.arrow())?.iter().map(|chunk| cast(chunk, &DataType::Int64)).collect::<Result<Vec<_>>>()?;
            // The smallest integer is NumPy's "not a time".
            Flat::Integers(join::<Int64Type>(&counts, if ty.is_time() { i64::MIN } else { 0 }))
        }
    };
    let has_nulls = chunks.iter().any(|chunk| chunk.null_count() > 0);
    Ok((flat, has_nulls.then(|| missing(chunks))))
}

fn missing(chunks: &[&ArrayRef]) -> Vec<bool> {
    let (mut missing, mut start) = (vec![false; chunks.iter().map(|chunk| chunk.len()).sum()], 0);
    for chunk in chunks {
        chunk
            .nulls()
            .iter()
            .for_each(|nulls| (!nulls.inner()).set_indices().for_each(|row| missing[start + row] = true));
        start += chunk.len();
    }
    missing
}

impl Flat {
    /// A NumPy array or, for text, a list or an Arrow stream.
    pub fn into_python(self, py: Python) -> PyResult<Bound<PyAny>> {
        Ok(match self {
            Self::Floats(values) => PyArray1::from_vec(py, values).into_any(),
            Self::Flags(values) => PyArray1::from_vec(py, values).into_any(),
            Self::Codes(values) => PyArray1::from_vec(py, values).into_any(),
            Self::Integers(values) => PyArray1::from_vec(py, values).into_any(),
            Self::Booleans(values) => PyArray1::from_vec(py, values).into_any(),
            Self::Arrow(chunks) => {
                let field = Field::new("", DataType::LargeUtf8, true);
                Bound::new(py, PyChunkedArray::try_new(chunks, field.into())?)?.into_any()
            }
            Self::Texts(chunks) => {
                PyList::new(py, chunks.iter().flat_map(|chunk| chunk.as_string_view()).collect::<Vec<_>>())?.into_any()
            }
        })
    }
}
