//! Columns of words that stay in memory while there is room, and go to disk after that.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use arrow_buffer::{MutableBuffer, ScalarBuffer, ToByteSlice};

use super::word::{MISSING, Word};
use crate::error::{Error, Result};
use crate::parallel::lock;

const WORD: usize = size_of::<Word>();

/// Decides where words are kept.
pub struct Store {
    room: u64,
    held: Arc<AtomicU64>,
    /// It has no name, so the system removes it however the process ends.
    file: Mutex<Option<Arc<Mutex<File>>>>,
}

/// Bytes that count against a store's room until this is dropped.
struct Lease(Arc<AtomicU64>, u64);

impl Drop for Lease {
    fn drop(&mut self) {
        self.0.fetch_sub(self.1, Relaxed);
    }
}

#[derive(Clone)]
enum Place {
    Memory {
        words: ScalarBuffer<Word>,
        _lease: Arc<Lease>,
    },
    Disk {
        file: Arc<Mutex<File>>,
        offset: u64,
    },
    /// Every word is missing.
    Nowhere,
}

/// A run of words.
#[derive(Clone)]
pub struct Piece {
    place: Place,
    range: Range<usize>,
}

impl Piece {
    pub fn missing(words: usize) -> Self {
        Self { place: Place::Nowhere, range: 0..words }
    }

    pub fn len(&self) -> usize {
        self.range.len()
    }

    pub fn slice(&self, range: Range<usize>) -> Self {
        Self { place: self.place.clone(), range: self.range.start + range.start..self.range.start + range.end }
    }

    pub fn read(&self) -> Result<ScalarBuffer<Word>> {
        let Range { start, end } = self.range;
        match &self.place {
            Place::Memory { words, .. } => Ok(words.slice(start, end - start)),
            Place::Nowhere => Ok(vec![MISSING; end - start].into()),
            Place::Disk { file, offset } => {
                let (mut bytes, mut file) = (MutableBuffer::from_len_zeroed((end - start) * WORD), lock(file));
                file.seek(SeekFrom::Start(offset + (start * WORD) as u64)).map_err(failed)?;
                file.read_exact(&mut bytes).map_err(failed)?;
                Ok(bytes.into())
            }
        }
    }
}

fn failed(error: io::Error) -> Error {
    Error::file(format!(
        "The rows don't fit in memory, and spilling them to {} failed: {error}. Make room there, set TMPDIR to \
         another folder, or allow more memory.",
        std::env::temp_dir().display()
    ))
}

impl Store {
    pub fn new(room: u64) -> Self {
        Self { room, held: Arc::default(), file: Mutex::default() }
    }

    /// Later words go to a new file, so that the disk is freed as soon as the earlier ones are dropped.
    pub fn start_new_file(&self) {
        lock(&self.file).take();
    }

    pub fn keep(&self, words: Vec<Word>) -> Result<Piece> {
        let (range, bytes) = (0..words.len(), (words.capacity() * WORD) as u64);
        let lease = Lease(self.held.clone(), bytes);
        if self.held.fetch_add(bytes, Relaxed) + bytes <= self.room || words.is_empty() {
            return Ok(Piece { place: Place::Memory { words: words.into(), _lease: Arc::new(lease) }, range });
        }
        let file = match &mut *lock(&self.file) {
            Some(file) => file.clone(),
            none => none.insert(Arc::new(Mutex::new(tempfile::tempfile().map_err(failed)?))).clone(),
        };
        let mut writer = lock(&file);
        let offset = writer.seek(SeekFrom::End(0)).map_err(failed)?;
        writer.write_all(words.to_byte_slice()).map_err(failed)?;
        Ok(Piece { place: Place::Disk { file: file.clone(), offset }, range })
    }
}

/// Pieces end to end.
#[derive(Clone, Default)]
pub struct Tape {
    pieces: Vec<Piece>,
    ends: Vec<usize>,
}

impl Tape {
    pub fn len(&self) -> usize {
        self.ends.last().copied().unwrap_or(0)
    }

    pub fn push(&mut self, piece: Piece) {
        if !piece.range.is_empty() {
            self.ends.push(self.len() + piece.range.len());
            self.pieces.push(piece);
        }
    }

    /// The pieces that make up `range`.
    pub fn slices(&self, range: Range<usize>) -> impl Iterator<Item = Piece> {
        let first = self.ends.partition_point(|&end| end <= range.start);
        let pieces = self.pieces[first..].iter().zip(&self.ends[first..]);
        pieces.map_while(move |(piece, &end)| {
            let start = end - piece.range.len();
            (start < range.end && !range.is_empty())
                .then(|| piece.slice(range.start.max(start) - start..range.end.min(end) - start))
        })
    }

    /// Copies nothing if `range` lies in one piece in memory.
    pub fn read(&self, range: Range<usize>) -> Result<ScalarBuffer<Word>> {
        let mut words = Vec::new();
        for piece in self.slices(range.clone()) {
            if piece.range.len() == range.len() {
                return piece.read();
            }
            words.reserve_exact(range.len() - words.len());
            words.extend_from_slice(&piece.read()?);
        }
        Ok(words.into())
    }
}

impl From<Piece> for Tape {
    fn from(piece: Piece) -> Self {
        let mut tape = Self::default();
        tape.push(piece);
        tape
    }
}
