//! Writes Parquet. Each part becomes a row group on its own thread; small parts wait for each other.

use std::io::{self, Read};
use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_schema::{Schema, SchemaRef};
use arrow_select::concat::concat_batches;
use bytes::Bytes;
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_writer::{ArrowColumnChunk, ArrowRowGroupWriterFactory, compute_leaves};
use parquet::basic::Compression;
use parquet::errors::{ParquetError, Result};
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use parquet::file::reader::{ChunkReader, Length};
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::types::ColumnDescPtr;

use super::pages::{self, Chunk};
use crate::sink::Draft;

/// A part with at least this many rows or bytes is a row group by itself.
const ENOUGH_ROWS: usize = 1 << 15;
const ENOUGH_BYTES: usize = 4 << 20;
/// Batches with fewer rows than this on average are joined first, since each would be a page.
const SMALL_BATCH: usize = 1 << 12;

pub struct Encoder {
    schema: SchemaRef,
    /// For each column that [`pages`] encodes, its description.
    plain: Vec<Option<ColumnDescPtr>>,
    /// Makes encoders for the other columns.
    general: ArrowRowGroupWriterFactory,
}

pub enum Piece {
    Group(Vec<Column>),
    Small(Vec<RecordBatch>),
}

pub enum Column {
    Plain(Chunk),
    General(ArrowColumnChunk),
}

pub struct Writer {
    encoder: Arc<Encoder>,
    file: SerializedFileWriter<Draft>,
    waiting: Vec<RecordBatch>,
    /// The rows and bytes in `waiting`.
    size: (usize, usize),
}

fn size(batches: &[RecordBatch]) -> (usize, usize) {
    let columns = batches.iter().flat_map(RecordBatch::columns);
    let bytes = columns.map(|column| column.to_data().get_slice_memory_size().unwrap_or(0)).sum();
    (batches.iter().map(RecordBatch::num_rows).sum(), bytes)
}

impl Encoder {
    pub fn encode(&self, batches: Vec<RecordBatch>) -> Result<Piece> {
        let (rows, bytes) = size(&batches);
        match rows >= ENOUGH_ROWS || (rows > 0 && bytes >= ENOUGH_BYTES) {
            true => self.group(batches).map(Piece::Group),
            false => Ok(Piece::Small(batches)),
        }
    }

    fn group(&self, mut batches: Vec<RecordBatch>) -> Result<Vec<Column>> {
        if batches.len() > 1 && batches.iter().map(RecordBatch::num_rows).sum::<usize>() < SMALL_BATCH * batches.len() {
            // Joining fails if dictionaries outgrow their keys, and then the pages just stay small.
            batches = concat_batches(&self.schema, &batches).map_or(batches, |whole| vec![whole]);
        }
        let mut general = self.general.create_column_writers(0)?.into_iter();
        let mut columns = Vec::new();
        for (index, (field, plain)) in self.schema.fields().iter().zip(&self.plain).enumerate() {
            let arrays: Vec<_> = batches.iter().map(|batch| batch.column(index)).collect();
            if let Some(column) = plain {
                columns.push(Column::Plain(pages::encode(column.clone(), &arrays)?));
                continue;
            }
            let leaves = arrays.iter().map(|array| compute_leaves(field, array)).collect::<Result<Vec<_>>>()?;
            for (leaf, mut writer) in general.by_ref().take(leaves[0].len()).enumerate() {
                leaves.iter().try_for_each(|leaves| writer.write(&leaves[leaf]))?;
                columns.push(Column::General(writer.close()?));
            }
        }
        Ok(columns)
    }
}

impl Writer {
    pub fn new(schema: SchemaRef, draft: Draft) -> Result<Self> {
        let properties = WriterProperties::builder()
            .set_compression(Compression::SNAPPY)
            .set_statistics_enabled(EnabledStatistics::Chunk)
            .set_offset_index_disabled(true)
            .build();
        let (file, _) =
            ArrowWriter::try_new(draft, schema.clone(), Some(properties.clone()))?.into_serialized_writer()?;
        let mut plain = vec![None; schema.fields().len()];
        for (leaf, column) in file.schema_descr().columns().iter().enumerate() {
            let root = file.schema_descr().get_column_root_idx(leaf);
            plain[root] = pages::suits(schema.field(root).data_type()).then(|| column.clone());
        }
        let others = schema.fields().iter().filter(|field| !pages::suits(field.data_type()));
        let others = Schema::new(others.cloned().collect::<Vec<_>>());
        let (_, general) =
            ArrowWriter::try_new(io::sink(), others.into(), Some(properties))?.into_serialized_writer()?;
        Ok(Self { encoder: Arc::new(Encoder { schema, plain, general }), file, waiting: Vec::new(), size: (0, 0) })
    }

    pub fn encoder(&self) -> Arc<Encoder> {
        self.encoder.clone()
    }

    pub fn write(&mut self, piece: Piece) -> Result<()> {
        match piece {
            Piece::Group(columns) => self.flush().and_then(|()| self.append(columns)),
            Piece::Small(batches) => {
                let (rows, bytes) = size(&batches);
                self.size = (self.size.0 + rows, self.size.1 + bytes);
                self.waiting.extend(batches.into_iter().filter(|batch| batch.num_rows() > 0));
                if self.size.0 >= 4 * ENOUGH_ROWS || self.size.1 >= 4 * ENOUGH_BYTES { self.flush() } else { Ok(()) }
            }
        }
    }

    pub fn finish(mut self) -> Result<Draft> {
        self.flush()?;
        self.file.into_inner()
    }

    fn flush(&mut self) -> Result<()> {
        self.size = (0, 0);
        if self.waiting.is_empty() {
            return Ok(());
        }
        let columns = self.encoder.group(std::mem::take(&mut self.waiting))?;
        self.append(columns)
    }

    fn append(&mut self, columns: Vec<Column>) -> Result<()> {
        let mut group = self.file.next_row_group()?;
        for column in columns {
            match column {
                Column::Plain(Chunk { pieces, summary }) => group.append_column(&Pieces(pieces), summary)?,
                Column::General(chunk) => chunk.append_to_row_group(&mut group)?,
            }
        }
        group.close().map(drop)
    }
}

/// Bytes laid end to end, which the library reads once, from the start.
#[derive(Clone)]
struct Pieces(Vec<Bytes>);

impl Length for Pieces {
    fn len(&self) -> u64 {
        self.0.iter().map(|piece| piece.len() as u64).sum()
    }
}

impl ChunkReader for Pieces {
    type T = Self;

    fn get_read(&self, _: u64) -> Result<Self> {
        Ok(Self(self.0.iter().rev().filter(|piece| !piece.is_empty()).cloned().collect()))
    }

    fn get_bytes(&self, _: u64, _: usize) -> Result<Bytes> {
        Err(ParquetError::General("a column is appended as a stream".into()))
    }
}

/// Reads from the last piece to the first.
impl Read for Pieces {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        let Some(piece) = self.0.last_mut() else { return Ok(0) };
        let count = out.len().min(piece.len());
        bytes::Buf::copy_to_slice(piece, &mut out[..count]);
        self.0.pop_if(|piece| piece.is_empty());
        Ok(count)
    }
}
