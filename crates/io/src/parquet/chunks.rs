//! Hands a file's bytes to the Parquet decoder, reading ahead within each column so that reads are few.

use std::io::{self, Read};
use std::ops::Range;
use std::sync::{Arc, Mutex};

use bytes::Bytes;
use parquet::errors::{ParquetError, Result};
use parquet::file::reader::{ChunkReader, Length};

use crate::input::Input;
use crate::lock;

#[derive(Clone)]
pub struct Chunks {
    input: Input,
    ahead: u64,
    /// In rising order.
    chunks: Arc<[Chunk]>,
}

struct Chunk {
    range: Range<u64>,
    /// The latest read, and where it starts.
    window: Mutex<(u64, Bytes)>,
}

impl Chunks {
    /// Serves these `ranges`. `held` are bytes that were read already, with their position.
    pub fn new(input: &Input, mut ranges: Vec<Range<u64>>, ahead: u64, held: (u64, Bytes)) -> Self {
        ranges.sort_by_key(|range| range.start);
        let chunks = ranges.into_iter().map(|range| Chunk { range, window: Mutex::new(held.clone()) }).collect();
        Self { input: input.clone(), ahead, chunks }
    }

    /// At least `length` bytes from `start`.
    fn fetch(&self, start: u64, length: u64) -> Result<Bytes> {
        let chunk = self.chunks[..self.chunks.partition_point(|chunk| chunk.range.start <= start)].last();
        let chunk = chunk.ok_or_else(|| ParquetError::General("a page lies outside its column".into()))?;
        let (from, bytes) = &mut *lock(&chunk.window);
        let end = start.saturating_add(length);
        if start < *from || end > *from + bytes.len() as u64 {
            let end = end.saturating_add(self.ahead).min(chunk.range.end).max(end);
            let read = self.input.read(start..end).map_err(|error| ParquetError::External(error.into()))?;
            (*from, *bytes) = (start, read.into());
        }
        Ok(bytes.slice((start - *from) as usize..))
    }
}

impl Length for Chunks {
    fn len(&self) -> u64 {
        self.input.size()
    }
}

impl ChunkReader for Chunks {
    type T = Cursor;

    fn get_read(&self, start: u64) -> Result<Cursor> {
        Ok(Cursor { chunks: self.clone(), next: start, held: Bytes::new() })
    }

    fn get_bytes(&self, start: u64, length: usize) -> Result<Bytes> {
        Ok(self.fetch(start, length as u64)?.slice(..length))
    }
}

pub struct Cursor {
    chunks: Chunks,
    next: u64,
    held: Bytes,
}

impl Read for Cursor {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        if self.held.is_empty() && self.next < self.chunks.len() {
            self.held = self.chunks.fetch(self.next, 1).map_err(io::Error::other)?;
            self.next += self.held.len() as u64;
        }
        let count = out.len().min(self.held.len());
        bytes::Buf::copy_to_slice(&mut self.held, &mut out[..count]);
        Ok(count)
    }
}
