//! Decodes a row group in slices of bounded size, which threads take side by side.
//!
//! A column can only be decoded from its start, so the columns are dealt to lanes, each with one decoder. A thread
//! takes its slice from whichever lane is free. No page is decoded twice, however large the row group.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::{Arc, Mutex};

use arrow_array::{ArrayRef, BooleanArray, RecordBatch, RecordBatchOptions};
use arrow_buffer::BooleanBufferBuilder;
use arrow_schema::SchemaRef;
use arrow_select::filter::filter_record_batch;
use bytes::Bytes;
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{ParquetRecordBatchReader, ParquetRecordBatchReaderBuilder};
use parquet::basic::Type as Physical;
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::serialized_reader::SerializedPageReader;
use samefit_core::{Error, Part, Result};

use super::chunks::Chunks;
use super::file::{ParquetFile, miscounted};
use super::flat::Flat;
use crate::guard::decoding;
use crate::lock;

/// Starting the library's decoder takes time in proportion to the whole table's width, so wide tables share them.
const MOST_LANES: usize = 32;
const MOST_SLICE_ROWS: u64 = 1 << 17;

struct Group<'a> {
    file: &'a ParquetFile,
    index: usize,
    columns: Vec<usize>,
    schema: SchemaRef,
    slice_rows: u64,
    part_bytes: u64,
    /// For each of `columns`, the slices that an earlier scan left.
    kept: Vec<Option<Vec<ArrayRef>>>,
    lanes: Vec<Mutex<Lane>>,
    chunks: Mutex<Option<Chunks>>,
}

struct Lane {
    columns: Vec<usize>,
    decoder: Decoder,
    next: usize,
    /// Slices that were decoded on the way to a later one.
    waiting: HashMap<usize, Vec<ArrayRef>>,
    failure: Option<Error>,
}

enum Decoder {
    Idle,
    Flat(Flat),
    General(ParquetRecordBatchReader),
}

impl Lane {
    fn new(columns: &[usize]) -> Mutex<Self> {
        Mutex::new(Self {
            columns: columns.to_vec(),
            decoder: Decoder::Idle,
            next: 0,
            waiting: HashMap::new(),
            failure: None,
        })
    }
}

impl ParquetFile {
    /// A row group's `columns`, which are in rising order, as parts of about `part_bytes` with the size of each.
    pub fn parts(
        &self,
        index: usize,
        columns: &[usize],
        part_bytes: u64,
    ) -> Result<impl Iterator<Item = (u64, Part<'_>)> + Send + use<'_>> {
        let (chunks, rows) = (self.metadata(index).columns(), self.metadata(index).num_rows() as u64);
        let bytes = |chunks: &[ColumnChunkMetaData]| chunks.iter().map(decoded_bytes).sum::<u64>();
        // Slices follow the whole table's width, so that a scan of other columns finds the same ones.
        let slices = rows.div_ceil(MOST_SLICE_ROWS).max(bytes(chunks).div_ceil(part_bytes));
        let slice_rows = rows.div_ceil(slices.max(1)).max(1);
        let slices = rows.div_ceil(slice_rows) as usize;
        let scanned: u64 = columns.iter().map(|&column| bytes(&chunks[self.leaves[column].clone()])).sum();
        let weight = (scanned / slices.max(1) as u64).max(part_bytes * slice_rows / MOST_SLICE_ROWS);

        let kept: Vec<_> = columns.iter().map(|&column| self.kept(index, column, slices)).collect();
        let wanted = columns.iter().zip(&kept).filter(|(_, kept)| kept.is_none()).map(|(&column, _)| column);
        let (flat, others): (Vec<_>, Vec<_>) = wanted.partition(|&column| self.is_flat(column));
        let lanes = others.chunks(others.len().div_ceil(MOST_LANES).max(1)).chain(flat.chunks(1));
        let group = Arc::new(Group {
            file: self,
            index,
            columns: columns.to_vec(),
            schema: self.footer.schema().project(columns)?.into(),
            slice_rows,
            part_bytes,
            kept,
            lanes: lanes.map(Lane::new).collect(),
            chunks: Mutex::default(),
        });
        Ok((0..slices).map(move |slice| {
            let group = group.clone();
            (weight, Box::new(move || Ok(vec![group.slice(slice)?])) as Part)
        }))
    }

    fn is_flat(&self, column: usize) -> bool {
        let leaf = self.footer.parquet_schema().column(self.leaves[column].start);
        Flat::suits(&leaf, self.footer.schema().field(column).data_type())
    }
}

/// An estimate: the footer doesn't always say how far a dictionary expands.
fn decoded_bytes(chunk: &ColumnChunkMetaData) -> u64 {
    let width = match chunk.column_type() {
        Physical::BOOLEAN => 1,
        Physical::INT32 | Physical::FLOAT => 4,
        Physical::BYTE_ARRAY if chunk.unencoded_byte_array_data_bytes().is_none() => 32,
        _ => 8,
    };
    let text = chunk.unencoded_byte_array_data_bytes().unwrap_or(0);
    chunk.num_values().saturating_mul(width).saturating_add(text).max(chunk.uncompressed_size()).clamp(0, 1 << 44)
        as u64
}

impl Group<'_> {
    fn slice(&self, slice: usize) -> Result<RecordBatch> {
        let mut columns: Vec<_> = self.kept.iter().map(|kept| Some(kept.as_ref()?[slice].clone())).collect();
        let mut done = vec![false; self.lanes.len()];
        for wait in [false, true] {
            for (lane, done) in self.lanes.iter().zip(&mut done).filter(|(_, done)| !**done) {
                let Some(mut lane) = (if wait { Some(lock(lane)) } else { lane.try_lock().ok() }) else { continue };
                for (array, &column) in self.take(&mut lane, slice)?.into_iter().zip(&lane.columns) {
                    self.file.keep(self.index, column, slice, &array);
                    columns[self.columns.partition_point(|&other| other < column)] = Some(array);
                }
                *done = true;
            }
        }
        let columns = columns.into_iter().flatten();
        let positions = self.positions(slice);
        let rows = (positions.end - positions.start) as usize;
        let options = RecordBatchOptions::new().with_row_count(Some(rows));
        let batch = RecordBatch::try_new_with_options(self.schema.clone(), columns.collect(), &options)?;

        let mut deleted = self.file.deleted(positions.clone()).peekable();
        if deleted.peek().is_none() {
            return Ok(batch);
        }
        let mut alive = BooleanBufferBuilder::new(rows);
        alive.append_n(rows, true);
        deleted.for_each(|row| alive.set_bit((row - positions.start) as usize, false));
        Ok(filter_record_batch(&batch, &BooleanArray::from(alive.finish()))?)
    }

    fn positions(&self, slice: usize) -> Range<u64> {
        let Range { start, end } = self.file.positions(self.index);
        let start = start + slice as u64 * self.slice_rows;
        start..end.min(start + self.slice_rows)
    }

    fn take(&self, lane: &mut Lane, slice: usize) -> Result<Vec<ArrayRef>> {
        loop {
            if let Some(arrays) = lane.waiting.remove(&slice) {
                return Ok(arrays);
            }
            if let Some(failure) = &lane.failure {
                return Err(failure.clone());
            }
            lane.failure = self.advance(lane).err();
        }
    }

    fn advance(&self, lane: &mut Lane) -> Result<()> {
        let (file, name, positions) = (self.file, self.file.input.name(), self.positions(lane.next));
        let rows = (positions.end - positions.start) as usize;
        let arrays = loop {
            match &mut lane.decoder {
                Decoder::Idle if file.is_flat(lane.columns[0]) => lane.decoder = self.flat(lane.columns[0])?,
                Decoder::Idle => lane.decoder = self.general(lane)?,
                Decoder::Flat(flat) => match decoding(name, "Parquet", || Ok::<_, Error>(flat.read(rows)))? {
                    Some(array) => break vec![array],
                    None => lane.decoder = self.general(lane)?,
                },
                Decoder::General(reader) => match decoding(name, "Parquet", || reader.next().transpose())? {
                    Some(batch) if batch.num_rows() == rows => break batch.into_parts().1,
                    _ => return Err(miscounted(&file.input)),
                },
            }
        };
        lane.waiting.insert(lane.next, arrays);
        lane.next += 1;
        if positions.end == file.positions(self.index).end {
            lane.decoder = Decoder::Idle;
        }
        Ok(())
    }

    fn flat(&self, column: usize) -> Result<Decoder> {
        let (file, bytes) = (self.file, Arc::new(self.chunks()?));
        let (group, data_type) = (file.metadata(self.index), file.footer.schema().field(column).data_type());
        let (chunk, rows) = (group.column(file.leaves[column].start), group.num_rows() as usize);
        let pages = decoding(file.input.name(), "Parquet", || SerializedPageReader::new(bytes, chunk, rows, None))?;
        Ok(Decoder::Flat(Flat::new(Box::new(pages), chunk.column_descr(), data_type.clone())))
    }

    /// The library's decoder, from the lane's next slice.
    fn general(&self, lane: &Lane) -> Result<Decoder> {
        let (file, slice_rows) = (self.file, self.slice_rows as usize);
        let leaves = lane.columns.iter().flat_map(|&column| file.leaves[column].clone());
        let builder = ParquetRecordBatchReaderBuilder::new_with_metadata(self.chunks()?, file.footer.clone())
            .with_projection(ProjectionMask::leaves(file.footer.parquet_schema(), leaves))
            .with_row_groups(vec![self.index])
            .with_batch_size(slice_rows);
        let builder = if lane.next > 0 { builder.with_offset(lane.next * slice_rows) } else { builder };
        decoding(file.input.name(), "Parquet", || builder.build()).map(Decoder::General)
    }

    /// The bytes of the columns to decode. If they are few and close together, one read gets them all.
    fn chunks(&self) -> Result<Chunks> {
        let mut slot = lock(&self.chunks);
        if let Some(chunks) = &*slot {
            return Ok(chunks.clone());
        }
        let (file, input) = (self.file, &self.file.input);
        let wanted = self.columns.iter().zip(&self.kept).filter(|(_, kept)| kept.is_none());
        let ranges = wanted.flat_map(|(&column, _)| file.leaves[column].clone()).map(|leaf| {
            let chunk = file.metadata(self.index).column(leaf);
            let start = chunk.dictionary_page_offset().unwrap_or(chunk.data_page_offset()) as u64;
            start..start.saturating_add(chunk.compressed_size() as u64).min(input.size()).max(start)
        });
        let ranges: Vec<_> = ranges.collect();
        let start = ranges.iter().map(|range| range.start).min().unwrap_or(0);
        let end = ranges.iter().map(|range| range.end).max().unwrap_or(0);
        let needed: u64 = ranges.iter().map(|range| range.end - range.start).sum();
        let count = ranges.len().max(1) as u64;
        let at_once =
            end - start <= (input.cheap_read() * count).min(self.part_bytes).min(2 * needed + input.cheap_read());
        let held = if at_once { input.read(start..end)?.into() } else { Bytes::new() };
        let ahead = input.cheap_read().min(self.part_bytes / count).max(1 << 10);
        Ok(slot.insert(Chunks::new(input, ranges, ahead, (start, held))).clone())
    }
}
