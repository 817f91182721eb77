//! One Parquet file: its footer, and the columns decoded so far.

use std::collections::hash_map::{Entry, HashMap};
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use arrow_array::ArrayRef;
use arrow_schema::{DataType, FieldRef, Schema, SchemaRef, TimeUnit};
use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ArrowReaderOptions};
use parquet::basic::Type as Physical;
use parquet::file::metadata::{ParquetMetaDataReader, RowGroupMetaData};
use roaring::RoaringTreemap;
use samefit_core::Result;

use super::chunks::Chunks;
use crate::guard::{damaged, decoding};
use crate::input::Input;
use crate::lock;

/// The bytes that a table's files may still spend on keeping decoded columns between scans.
pub type Budget = Arc<AtomicU64>;

pub struct ParquetFile {
    pub(super) input: Input,
    pub(super) footer: ArrowReaderMetadata,
    /// Each column's leaves: more than one if it is nested.
    pub(super) leaves: Vec<Range<usize>>,
    /// The first row of each row group, then the number of rows.
    starts: Vec<u64>,
    /// Positions of rows that a Delta table has deleted.
    deleted: RoaringTreemap,
    budget: Budget,
    /// By row group, column and slice.
    decoded: Mutex<HashMap<(usize, usize, usize), ArrayRef>>,
}

impl ParquetFile {
    pub fn open(input: Input, deleted: RoaringTreemap, budget: Budget) -> Result<Self> {
        let tail_start = input.size().saturating_sub(64 << 10);
        let tail = input.read(tail_start..input.size())?;
        if !tail.ends_with(b"PAR1") {
            let reason = if tail.ends_with(b"PARE") { "it is encrypted" } else { "it doesn't end as Parquet does" };
            return Err(damaged(input.name(), "Parquet", reason));
        }
        let chunks = Chunks::new(&input, Vec::from_iter(Some(0..input.size())), 0, (tail_start, tail.into()));
        let footer = decoding(input.name(), "Parquet", || {
            let metadata = ParquetMetaDataReader::new().parse_and_finish(&chunks)?;
            with_int96_in_microseconds(ArrowReaderMetadata::try_new(metadata.into(), ArrowReaderOptions::new())?)
        })?;
        let mut starts = vec![0u64];
        for group in footer.metadata().row_groups() {
            let rows = u32::try_from(group.num_rows());
            starts.push(starts[starts.len() - 1] + u64::from(rows.map_err(|_| miscounted(&input))?));
        }
        if footer.metadata().file_metadata().num_rows() as u64 != starts[starts.len() - 1] {
            return Err(miscounted(&input));
        }
        let descriptor = footer.parquet_schema();
        let roots: Vec<_> = (0..descriptor.num_columns()).map(|leaf| descriptor.get_column_root_idx(leaf)).collect();
        let mut leaves = Vec::<Range<usize>>::new();
        for run in roots.chunk_by(|a, b| a == b) {
            let start = leaves.last().map_or(0, |before| before.end);
            leaves.push(start..start + run.len());
        }
        if leaves.len() != footer.schema().fields().len() {
            return Err(damaged(input.name(), "Parquet", "a column has no values"));
        }
        Ok(Self { input, footer, leaves, starts, deleted, budget, decoded: Mutex::default() })
    }

    pub fn schema(&self) -> SchemaRef {
        self.footer.schema().clone()
    }

    pub fn groups(&self) -> Range<usize> {
        0..self.starts.len() - 1
    }

    /// How many rows a row group has, less the deleted ones.
    pub fn rows(&self, group: usize) -> u64 {
        let Range { start, end } = self.positions(group);
        let deleted_before = |row: u64| row.checked_sub(1).map_or(0, |last| self.deleted.rank(last));
        end - start - (deleted_before(end) - deleted_before(start))
    }

    pub fn deleted(&self, positions: Range<u64>) -> impl Iterator<Item = u64> {
        let mut deleted = self.deleted.iter();
        deleted.advance_to(positions.start);
        deleted.take_while(move |&row| row < positions.end)
    }

    pub fn positions(&self, group: usize) -> Range<u64> {
        self.starts[group]..self.starts[group + 1]
    }

    pub(super) fn metadata(&self, group: usize) -> &RowGroupMetaData {
        self.footer.metadata().row_group(group)
    }

    /// All `slices` of a row group's column, if they were kept.
    pub(super) fn kept(&self, group: usize, column: usize, slices: usize) -> Option<Vec<ArrayRef>> {
        let decoded = lock(&self.decoded);
        (0..slices).map(|slice| decoded.get(&(group, column, slice)).cloned()).collect()
    }

    /// Keeps what comes first and evicts nothing: every scan reads in the same order, so newer is no likelier to be used.
    pub(super) fn keep(&self, group: usize, column: usize, slice: usize, array: &ArrayRef) {
        let bytes = array.get_array_memory_size() as u64 + 64;
        if let Entry::Vacant(entry) = lock(&self.decoded).entry((group, column, slice))
            && self.budget.fetch_update(Relaxed, Relaxed, |left| left.checked_sub(bytes)).is_ok()
        {
            entry.insert(array.clone());
        }
    }
}

pub(super) fn miscounted(input: &Input) -> samefit_core::Error {
    damaged(input.name(), "Parquet", "its row counts disagree")
}

/// Nanoseconds, the library's choice for the old INT96 times, wrap around outside the years 1677 to 2262.
/// Spark writes INT96 only for instants; other writers don't say.
fn with_int96_in_microseconds(footer: ArrowReaderMetadata) -> parquet::errors::Result<ArrowReaderMetadata> {
    fn retype(field: &FieldRef, int96: &mut dyn Iterator<Item = bool>, spark: bool) -> FieldRef {
        let data_type = match field.data_type() {
            DataType::Struct(fields) => DataType::Struct(fields.iter().map(|f| retype(f, int96, spark)).collect()),
            DataType::List(item) => DataType::List(retype(item, int96, spark)),
            DataType::LargeList(item) => DataType::LargeList(retype(item, int96, spark)),
            DataType::FixedSizeList(item, size) => DataType::FixedSizeList(retype(item, int96, spark), *size),
            DataType::Map(entries, sorted) => DataType::Map(retype(entries, int96, spark), *sorted),
            leaf => match (int96.next(), leaf) {
                (Some(true), DataType::Timestamp(_, zone)) => {
                    DataType::Timestamp(TimeUnit::Microsecond, zone.clone().or_else(|| spark.then(|| "UTC".into())))
                }
                _ => leaf.clone(),
            },
        };
        field.as_ref().clone().with_data_type(data_type).into()
    }

    let mut int96 = footer.parquet_schema().columns().iter().map(|leaf| leaf.physical_type() == Physical::INT96);
    if !int96.clone().any(|is| is) {
        return Ok(footer);
    }
    let pairs = footer.metadata().file_metadata().key_value_metadata();
    let spark = pairs.into_iter().flatten().any(|pair| pair.key.starts_with("org.apache.spark."));
    let fields: Vec<_> = footer.schema().fields().iter().map(|field| retype(field, &mut int96, spark)).collect();
    let options = ArrowReaderOptions::new().with_schema(Schema::new(fields).into());
    ArrowReaderMetadata::try_new(footer.metadata().clone(), options)
}
