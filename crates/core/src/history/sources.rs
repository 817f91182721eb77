//! The sources that passes give.

use std::ops::{Deref, Range};
use std::sync::{Arc, mpsc};

use arrow_array::{ArrayRef, RecordBatch, RecordBatchOptions};
use arrow_schema::{Field, Schema, SchemaRef};

use super::tape::Tape;
use super::word::{Decoder, data_type};
use crate::error::{Error, Result};
use crate::recipe::read::Inferred;
use crate::run::Summary;
use crate::source::{Condition, Part, Parts, Source};
use crate::types::Type;

/// A source, borrowed or shared.
#[derive(Clone)]
pub enum Rows<'a> {
    Borrowed(&'a dyn Source),
    Shared(Arc<dyn Source + Send + 'a>),
}

impl<'a> Deref for Rows<'a> {
    type Target = dyn Source + 'a;

    fn deref(&self) -> &Self::Target {
        match self {
            Self::Borrowed(source) => *source,
            Self::Shared(source) => &**source,
        }
    }
}

impl<'a> From<Box<dyn Source + Send + 'a>> for Rows<'a> {
    fn from(source: Box<dyn Source + Send + 'a>) -> Self {
        Self::Shared(source.into())
    }
}

/// Columns that a pass made, each with its name and type.
pub struct Made {
    pub columns: Vec<(String, Type, Tape)>,
    pub decoder: Decoder,
}

impl Made {
    fn fields(&self) -> impl Iterator<Item = Arc<Field>> {
        self.columns.iter().map(|(name, ty, _)| Arc::new(Field::new(name, data_type(*ty), true)))
    }

    fn len(&self) -> usize {
        self.columns.first().map_or(0, |(.., tape)| tape.len())
    }

    /// `range`, cut where the columns' pieces end, so that reading copies nothing.
    fn stretches(&self, range: Range<usize>) -> Vec<Range<usize>> {
        let mut end = range.start;
        let pieces = self.columns.iter().take(1).flat_map(|(.., tape)| tape.slices(range.clone()));
        let stretch = |length: usize| {
            end += length;
            end - length..end
        };
        pieces.map(|piece| piece.len()).map(stretch).collect()
    }

    fn batch(&self, schema: &SchemaRef, first: &[ArrayRef], made: &[usize], rows: Range<usize>) -> Result<RecordBatch> {
        let mut arrays = first.to_vec();
        for (_, ty, tape) in made.iter().map(|&column| &self.columns[column]) {
            arrays.push(self.decoder.array(tape.read(rows.clone())?, *ty));
        }
        let options = RecordBatchOptions::new().with_row_count(Some(rows.len()));
        Ok(RecordBatch::try_new_with_options(schema.clone(), arrays, &options)?)
    }
}

/// A source's rows with further columns.
pub struct Extended<'a> {
    inner: Rows<'a>,
    made: Made,
    schema: SchemaRef,
    notes: Vec<String>,
}

impl<'a> Extended<'a> {
    pub fn rows(inner: Rows<'a>, made: Made, notes: Vec<String>) -> Rows<'a> {
        let fields: Vec<_> = inner.schema().fields().iter().cloned().chain(made.fields()).collect();
        Rows::Shared(Arc::new(Self { inner, made, schema: Arc::new(Schema::new(fields)), notes }))
    }

    fn extend(&self, batch: &RecordBatch, made: &[usize], start: usize) -> Result<Vec<RecordBatch>> {
        if start + batch.num_rows() > self.made.len() {
            return Err(Error::file("The input changed while it was being read."));
        }
        let added = made.iter().map(|&column| self.schema.fields()[self.own_start() + column].clone());
        let schema =
            Arc::new(Schema::new(batch.schema_ref().fields().iter().cloned().chain(added).collect::<Vec<_>>()));
        let extend = |rows: Range<usize>| {
            self.made.batch(&schema, batch.slice(rows.start - start, rows.len()).columns(), made, rows)
        };
        self.made.stretches(start..start + batch.num_rows()).into_iter().map(extend).collect()
    }

    fn own_start(&self) -> usize {
        self.schema.fields().len() - self.made.columns.len()
    }
}

impl Source for Extended<'_> {
    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn scan(&self, columns: &[usize], _: &[Condition]) -> Result<Parts<'_>> {
        let (theirs, ours) = columns.split_at(columns.partition_point(|&column| column < self.own_start()));
        let ours: Arc<[usize]> = ours.iter().map(|column| column - self.own_start()).collect();
        if theirs.is_empty() {
            return Ok(scan_made(&self.made, self.schema.project(columns)?, ours));
        }
        // Only decoding a part tells how many rows it has, so each part tells the next where that one starts.
        let (first, mut next_start) = mpsc::channel();
        let _ = first.send(0);
        Ok(Box::new(self.inner.scan(theirs, &[])?.map(move |part| {
            let (part, ours, (end, next)) = (part?, ours.clone(), mpsc::channel());
            let start = std::mem::replace(&mut next_start, next);
            Ok(Box::new(move || {
                let batches = part()?;
                let mut start = start.recv().map_err(|_| Error::file("An earlier part of the input wasn't read."))?;
                let _ = end.send(start + batches.iter().map(RecordBatch::num_rows).sum::<usize>());
                let mut extended = Vec::new();
                for batch in batches {
                    extended.extend(self.extend(&batch, &ours, start)?);
                    start += batch.num_rows();
                }
                Ok(extended)
            }) as Part)
        })))
    }

    fn rows(&self) -> Option<u64> {
        Some(self.made.len() as u64)
    }

    fn inferred(&self) -> Inferred {
        self.inner.inferred()
    }

    fn notes(&self) -> Vec<String> {
        [self.inner.notes(), self.notes.clone()].concat()
    }

    fn earlier(&self) -> Option<&Summary> {
        self.inner.earlier()
    }
}

/// Other rows than the input's.
pub struct Reshaped {
    made: Made,
    schema: SchemaRef,
    earlier: Summary,
}

impl Reshaped {
    pub fn rows<'a>(made: Made, earlier: Summary) -> Rows<'a> {
        let schema = Arc::new(Schema::new(made.fields().collect::<Vec<_>>()));
        Rows::Shared(Arc::new(Self { made, schema, earlier }))
    }
}

impl Source for Reshaped {
    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn scan(&self, columns: &[usize], _: &[Condition]) -> Result<Parts<'_>> {
        Ok(scan_made(&self.made, self.schema.project(columns)?, columns.into()))
    }

    fn rows(&self) -> Option<u64> {
        Some(self.made.len() as u64)
    }

    fn notes(&self) -> Vec<String> {
        self.earlier.notes.clone()
    }

    fn earlier(&self) -> Option<&Summary> {
        Some(&self.earlier)
    }
}

pub const PART_ROWS: usize = 1 << 17;

fn scan_made(made: &Made, schema: Schema, columns: Arc<[usize]>) -> Parts<'_> {
    let (schema, rows) = (Arc::new(schema), made.len());
    Box::new((0..rows).step_by(PART_ROWS).map(move |start| {
        let (schema, columns, stretches) =
            (schema.clone(), columns.clone(), made.stretches(start..rows.min(start + PART_ROWS)));
        Ok(Box::new(move || stretches.into_iter().map(|rows| made.batch(&schema, &[], &columns, rows)).collect())
            as Part)
    }))
}
