//! Tables on their way in and out.

use std::sync::Arc;

use arrow_array::types as arrow;
use arrow_array::{ArrayRef, BooleanArray, DictionaryArray, RecordBatch, RecordBatchOptions, cast::AsArray};
use arrow_schema::{DataType, Field, Schema, TimeUnit};
use numpy::{PyArray1, PyReadonlyArray1};
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3_arrow::{PyChunkedArray, PyRecordBatchReader, PyTable};
use samefit_core::toolkit::map_all;
use samefit_core::{Error, Frame, Result, STRAYS_KEY, Source, Type};

use crate::arrays::{self, share};
use crate::call::{Limits, Outcome};
use crate::recipe::Recipe;

/// A table in memory, which any library that speaks Arrow can take.
#[pyclass(frozen, module = "samefit._native")]
pub struct Table(pub Frame);

/// What a call reads: a table, or the location of one.
#[derive(FromPyObject)]
pub enum Data {
    Location(String),
    Table(Py<Table>),
}

impl Data {
    pub fn open(&self, open: impl FnOnce(&str) -> Result<Box<dyn Source + Send>>) -> Result<Box<dyn Source + Send>> {
        match self {
            Self::Location(location) => open(location),
            Self::Table(table) => Ok(Box::new(table.get().0.clone())),
        }
    }
}

/// A column's name, type, values, and where they are missing if they can't show that themselves.
type Exported<'py> = (String, String, Bound<'py, PyAny>, Option<Bound<'py, PyArray1<bool>>>);

impl Table {
    /// Each column has `rows` values, in chunks that needn't line up with another's.
    fn join(columns: impl Iterator<Item = (Field, Vec<ArrayRef>)>, rows: usize) -> Outcome<Self> {
        // For each column, its chunks that aren't used up, last first.
        let unused = |chunks: Vec<ArrayRef>| chunks.into_iter().rev().filter(|chunk| !chunk.is_empty()).collect();
        let (fields, mut rests): (Vec<_>, Vec<Vec<_>>) = columns.map(|(field, chunks)| (field, unused(chunks))).unzip();
        let schema = Arc::new(Schema::new(fields));
        let (mut batches, mut left) = (Vec::new(), rows);
        while left > 0 {
            let length = rests.iter().filter_map(|rest| rest.last()).map(|chunk| chunk.len()).min().unwrap_or(left);
            let cut = |rest: &mut Vec<ArrayRef>| {
                let chunk = rest.pop()?;
                rest.extend((chunk.len() > length).then(|| chunk.slice(length, chunk.len() - length)));
                Some(chunk.slice(0, length))
            };
            let (arrays, options) =
                (rests.iter_mut().filter_map(cut).collect(), RecordBatchOptions::new().with_row_count(Some(length)));
            batches.push(RecordBatch::try_new_with_options(schema.clone(), arrays, &options).map_err(Error::from)?);
            left = left.saturating_sub(length);
        }
        Ok(Self(Frame::new(schema, batches)))
    }
}

#[pymethods]
impl Table {
    #[staticmethod]
    fn from_arrow(py: Python, stream: PyRecordBatchReader) -> Outcome<Self> {
        let reader = stream.into_reader()?;
        let schema = reader.schema();
        let batches = py.detach(|| reader.collect::<Result<_, _>>()).map_err(Error::from)?;
        Ok(Self(Frame::new(schema, batches)))
    }

    #[staticmethod]
    fn from_columns(names: Vec<String>, columns: Vec<PyRef<Column>>, rows: usize) -> Outcome<Self> {
        Self::join(names.into_iter().zip(&columns).map(|(name, column)| column.named(name)), rows)
    }

    fn with_column(&self, name: String, column: &Column) -> Outcome<Self> {
        let schema = self.0.schema();
        let own = |(at, field): (usize, &Arc<Field>)| {
            (field.as_ref().clone(), self.0.batches().iter().map(|batch| batch.column(at).clone()).collect())
        };
        let columns = schema.fields().iter().enumerate().map(own).chain([column.named(name)]);
        Self::join(columns, self.0.rows().unwrap_or(0) as usize)
    }

    #[pyo3(signature = (limits, arrow_text=false))]
    fn to_columns<'py>(&self, py: Python<'py>, limits: &Limits, arrow_text: bool) -> Outcome<Vec<Exported<'py>>> {
        let schema = self.0.schema();
        let flatten = |at: usize| {
            arrays::flatten(
                schema.field(at).data_type(),
                &self.0.batches().iter().map(|batch| batch.column(at)).collect::<Vec<_>>(),
                arrow_text,
            )
        };
        let flats = limits.run(py, |settings| {
            let threads = if self.0.batches().len() > 1 { settings.threads } else { 1 };
            map_all(0..schema.fields().len(), threads, flatten)
        })?;
        let export = |(field, (flat, missing)): (&Arc<Field>, (arrays::Flat, Option<Vec<bool>>))| {
            let ty = crate::call::json(&Type::of(field.data_type())).replace('"', "");
            Ok((
                field.name().clone(),
                ty,
                flat.into_python(py)?,
                missing.map(|missing| PyArray1::from_vec(py, missing)),
            ))
        };
        schema.fields().iter().zip(flats).map(export).collect()
    }

    #[pyo3(signature = (requested_schema=None))]
    fn __arrow_c_stream__<'py>(
        &self,
        py: Python<'py>,
        requested_schema: Option<Bound<'py, PyAny>>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let (schema, mut batches) = (self.0.schema(), self.0.batches().to_vec());
        // Some libraries take the types from the first batch.
        batches.extend(batches.is_empty().then(|| RecordBatch::new_empty(schema.clone())));
        Bound::new(py, PyTable::try_new(batches, schema)?)?.call_method1("__arrow_c_stream__", (requested_schema,))
    }
}

/// One column of a frame that doesn't speak Arrow.
#[pyclass(frozen, module = "samefit._native")]
pub struct Column {
    data_type: DataType,
    chunks: Vec<ArrayRef>,
    strays: Option<String>,
}

impl Column {
    pub fn whole(&self) -> Result<ArrayRef> {
        let chunks: Vec<_> = self.chunks.iter().map(AsRef::as_ref).collect();
        Ok(if chunks.is_empty() {
            arrow_array::new_empty_array(&self.data_type)
        } else {
            arrow_select::concat::concat(&chunks)?
        })
    }
}

impl From<ArrayRef> for Column {
    fn from(array: ArrayRef) -> Self {
        Self { data_type: array.data_type().clone(), chunks: vec![array], strays: None }
    }
}

impl Column {
    fn named(&self, name: String) -> (Field, Vec<ArrayRef>) {
        let mut field = Field::new(name, self.data_type.clone(), true);
        self.strays.iter().for_each(|strays| _ = field.metadata_mut().insert(STRAYS_KEY, strays));
        (field, self.chunks.clone())
    }
}

#[pymethods]
impl Column {
    #[staticmethod]
    fn from_arrow(chunked: PyChunkedArray) -> Self {
        let (chunks, field) = chunked.into_inner();
        Self { data_type: field.data_type().clone(), chunks, strays: None }
    }

    #[staticmethod]
    #[pyo3(signature = (values, missing=None))]
    fn from_numbers(values: &Bound<PyAny>, missing: Option<PyReadonlyArray1<bool>>) -> PyResult<Self> {
        let nulls = arrays::nulls(missing)?;
        if let Ok(booleans) = values.extract::<PyReadonlyArray1<bool>>() {
            return Ok(Self::from(Arc::new(BooleanArray::new(booleans.as_slice()?.into(), nulls)) as ArrayRef));
        }
        let sharers = [
            share::<arrow::Float64Type>,
            share::<arrow::Int64Type>,
            share::<arrow::Float32Type>,
            share::<arrow::Int32Type>,
            share::<arrow::Int16Type>,
            share::<arrow::Int8Type>,
            share::<arrow::UInt64Type>,
            share::<arrow::UInt32Type>,
            share::<arrow::UInt16Type>,
            share::<arrow::UInt8Type>,
        ];
        let shared = sharers.iter().find_map(|share| share(values, &nulls));
        shared.map(Self::from).ok_or_else(|| PyTypeError::new_err("expected a contiguous array of numbers"))
    }

    /// `counts` are of NumPy's `unit`, since 1970 in UTC if the times are `zoned`.
    #[staticmethod]
    fn from_times(counts: &Self, unit: &str, zoned: bool) -> Outcome<Self> {
        let unit = match unit {
            "s" => TimeUnit::Second,
            "ms" => TimeUnit::Millisecond,
            "us" => TimeUnit::Microsecond,
            _ => TimeUnit::Nanosecond,
        };
        Ok(arrays::cast(&counts.chunks[0], &DataType::Timestamp(unit, zoned.then(|| "UTC".into())))?.into())
    }

    #[staticmethod]
    fn from_codes(codes: &Self, levels: &Self) -> Outcome<Self> {
        let keys = arrays::cast(&codes.chunks[0], &DataType::Int32)?.as_primitive::<arrow::Int32Type>().clone();
        let dictionary = DictionaryArray::try_new(keys, levels.whole()?).map_err(Error::from)?;
        Ok(Self::from(Arc::new(dictionary) as ArrayRef))
    }

    #[staticmethod]
    fn from_objects(name: &str, objects: Vec<Bound<PyAny>>, recipe: &Recipe) -> Outcome<Self> {
        let (array, strays) = arrays::from_objects(name, &objects, recipe.0.read().markers(name))?;
        Ok(Self { strays, ..array.into() })
    }

    #[staticmethod]
    fn opaque(rows: usize) -> Self {
        arrays::opaque(rows).into()
    }
}
