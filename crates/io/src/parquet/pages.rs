//! Lays out a column of plain numbers as Parquet pages, which are compressed only if a sample shows that it pays.
//!
//! The library's writer visits each value several times, and chooses an encoding before it has seen any.

use std::borrow::Cow;

use arrow_array::{Array, ArrayRef};
use arrow_buffer::NullBuffer;
use arrow_schema::DataType;
use bytes::Bytes;
use parquet::basic::{Compression, Encoding};
use parquet::column::writer::ColumnCloseResult;
use parquet::errors::{ParquetError, Result};
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::statistics::Statistics;
use parquet::schema::types::ColumnDescPtr;

use super::values::{self, Body, varint};

/// One column of a row group: its bytes, in pieces that may share an array's memory, and its entry in the footer.
pub struct Chunk {
    pub pieces: Vec<Bytes>,
    pub summary: ColumnCloseResult,
}

const PAGE_ROWS: usize = 1 << 17;

pub fn suits(data_type: &DataType) -> bool {
    use DataType::{Date32, Float32, Float64, Int8, Int32, Int64, Timestamp};
    cfg!(target_endian = "little")
        && matches!(data_type, Int8 | Int32 | Date32 | Int64 | Timestamp(..) | Float32 | Float64)
}

/// Encodes `arrays`, which follow each other in a column of a type that [`suits`].
pub fn encode(column: ColumnDescPtr, arrays: &[&ArrayRef]) -> Result<Chunk> {
    let slices = arrays.iter().flat_map(|array| {
        (0..array.len()).step_by(PAGE_ROWS).map(|start| array.slice(start, PAGE_ROWS.min(array.len() - start)))
    });
    let slices: Vec<_> = slices.collect();
    let (body, statistics) = values::encode(&slices);
    let nulls = slices.iter().map(|slice| slice.null_count() as u64).sum();
    assemble(column, &slices, body, statistics(nulls))
}

/// Which rows have a value: Arrow's bitmap is Parquet's bit-packed run.
fn definition_levels(nulls: Option<&NullBuffer>, rows: usize) -> Vec<u8> {
    let mut out = vec![0; 4];
    match nulls.filter(|nulls| nulls.null_count() > 0) {
        Some(nulls) => {
            varint(rows.div_ceil(8) << 1 | 1, &mut out);
            out.extend_from_slice(&nulls.inner().sliced()[..rows.div_ceil(8)]);
        }
        None => {
            varint(rows << 1, &mut out);
            out.push(1);
        }
    }
    let length = out.len() as u32 - 4;
    out[..4].copy_from_slice(&length.to_le_bytes());
    out
}

/// Whether Snappy saves an eighth of a sample from the middle of the page.
fn compresses(page: &[u8]) -> bool {
    let length = (page.len() / 32).clamp(4 << 10, 32 << 10).min(page.len());
    let sample = &page[(page.len() - length) / 2..][..length];
    snap::raw::Encoder::new().compress_vec(sample).is_ok_and(|packed| packed.len() < length - length / 8)
}

fn assemble(column: ColumnDescPtr, slices: &[ArrayRef], body: Body, statistics: Statistics) -> Result<Chunk> {
    let compress = body.pages.iter().max_by_key(|page| page.len()).is_some_and(|page| compresses(page));
    let encoding = if body.dictionary.is_some() { Encoding::RLE_DICTIONARY } else { Encoding::PLAIN };
    let (mut pieces, mut plain_size) = (Vec::<Bytes>::new(), 0);
    let size = |pieces: &[Bytes]| pieces.iter().map(|piece| piece.len() as i64).sum::<i64>();
    let mut add = |kind: Kind, count: usize, mut content: Vec<Bytes>| -> Result<i64> {
        let plain = size(&content);
        if compress {
            let whole = if let [only] = &content[..] { Cow::from(&only[..]) } else { content.concat().into() };
            let packed = snap::raw::Encoder::new().compress_vec(&whole);
            content = vec![packed.map_err(|error| ParquetError::External(error.into()))?.into()];
        }
        let header = page_header(kind, count, plain as usize, size(&content) as usize);
        let stored = header.len() as i64 + size(&content);
        plain_size += header.len() as i64 + plain;
        pieces.push(header.into());
        pieces.append(&mut content);
        Ok(stored)
    };
    let dictionary = body.dictionary.map(|(count, entries)| add(Kind::Dictionary, count, vec![entries])).transpose()?;
    for (slice, values) in slices.iter().zip(body.pages) {
        let levels = (column.max_def_level() > 0).then(|| definition_levels(slice.nulls(), slice.len()).into());
        add(Kind::Data(encoding), slice.len(), levels.into_iter().chain([values]).collect())?;
    }
    let rows: usize = slices.iter().map(|slice| slice.len()).sum();
    let metadata = ColumnChunkMetaData::builder(column)
        .set_compression(if compress { Compression::SNAPPY } else { Compression::UNCOMPRESSED })
        .set_encodings(vec![Encoding::PLAIN, Encoding::RLE, encoding])
        .set_num_values(rows as i64)
        .set_total_compressed_size(size(&pieces))
        .set_total_uncompressed_size(plain_size)
        .set_dictionary_page_offset(dictionary.map(|_| 0))
        .set_data_page_offset(dictionary.unwrap_or(0))
        .set_statistics(statistics)
        .build()?;
    let summary = ColumnCloseResult {
        bytes_written: size(&pieces) as u64,
        rows_written: rows as u64,
        metadata,
        bloom_filter: None,
        column_index: None,
        offset_index: None,
    };
    Ok(Chunk { pieces, summary })
}

#[derive(Clone, Copy)]
enum Kind {
    Dictionary,
    Data(Encoding),
}

/// In Thrift's compact form. The library writes a header only together with a copy of its page.
fn page_header(kind: Kind, count: usize, plain: usize, stored: usize) -> Vec<u8> {
    let integers = |values: &[usize], out: &mut Vec<u8>| {
        for value in values {
            out.push(0x15); // The next field, a 32-bit integer.
            varint(value << 1, out);
        }
    };
    let (mut out, levels) = (Vec::with_capacity(32), Encoding::RLE as usize);
    match kind {
        Kind::Data(encoding) => {
            integers(&[0, plain, stored], &mut out);
            out.push(0x2c); // Field 5, a struct.
            integers(&[count, encoding as usize, levels, levels], &mut out);
        }
        Kind::Dictionary => {
            integers(&[2, plain, stored], &mut out);
            out.push(0x4c); // Field 7, a struct.
            integers(&[count, Encoding::PLAIN as usize], &mut out);
        }
    }
    out.extend([0, 0]);
    out
}
