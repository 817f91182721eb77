//! Bytes that can be read more than once, from any position and on any thread.

use std::fs::{self, File};
use std::io::{self, BufReader, Read, Seek, SeekFrom};
use std::ops::Range;
use std::sync::Arc;
use std::time::SystemTime;

use samefit_core::{Error, Result};
use tempfile::NamedTempFile;

use crate::cloud::{Bucket, Object};
use crate::location::Location;

/// A file, a spooled pipe or a remote object. Cheap to clone, and holds no open file.
#[derive(Clone)]
pub struct Input {
    name: Arc<str>,
    size: u64,
    place: Place,
}

#[derive(Clone)]
enum Place {
    File {
        modified: Option<SystemTime>,
    },
    Spooled(Arc<NamedTempFile>),
    #[cfg_attr(not(feature = "cloud"), expect(dead_code))]
    Remote(Object),
}

pub trait Reader: Read + Seek + Send {}

impl<T: Read + Seek + Send> Reader for T {}

impl Input {
    pub fn open(location: &str) -> Result<Self> {
        Self::open_with(location, &mut None)
    }

    /// Opens files of one table, which share their connections if they are remote.
    pub fn open_all<'a>(locations: impl Iterator<Item = &'a str>) -> Result<Vec<Self>> {
        let mut bucket = None;
        locations.map(|location| Self::open_with(location, &mut bucket)).collect()
    }

    fn open_with(location: &str, latest: &mut Option<Bucket>) -> Result<Self> {
        match Location::parse(location)? {
            Location::Standard => Self::spool("standard input", io::stdin()),
            Location::Path(path) => Self::local(path),
            Location::Remote { bucket, key } => {
                let known = latest.take().filter(|known| known.url() == bucket);
                let bucket = latest.insert(known.map_or_else(|| Bucket::open(bucket), Ok)?);
                bucket.find(key)?.ok_or_else(|| unreadable(location, "there is no such object"))
            }
        }
    }

    #[cfg(feature = "cloud")]
    pub fn remote(name: &str, size: u64, object: Object) -> Self {
        Self { name: name.into(), size, place: Place::Remote(object) }
    }

    /// A file that a log lists, which needn't be looked at unless it is read.
    #[cfg(feature = "delta")]
    pub fn logged(path: &str, size: u64) -> Self {
        Self { name: path.into(), size, place: Place::File { modified: None } }
    }

    pub fn local(location: &str) -> Result<Self> {
        let facts = fs::metadata(location).map_err(|error| unreadable(location, error))?;
        if !facts.is_file() {
            return Self::spool(location, File::open(location).map_err(|error| unreadable(location, error))?);
        }
        Ok(Self { name: location.into(), size: facts.len(), place: Place::File { modified: facts.modified().ok() } })
    }

    /// Copies something that can be read only once to a temporary file.
    pub fn spool(name: &str, mut from: impl Read) -> Result<Self> {
        let mut file = NamedTempFile::new().map_err(|error| unreadable(name, error))?;
        let size = io::copy(&mut from, &mut file).map_err(|error| unreadable(name, error))?;
        Ok(Self { name: name.into(), size, place: Place::Spooled(Arc::new(file)) })
    }

    /// As messages show it.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// In bytes, as stored.
    pub fn size(&self) -> u64 {
        self.size
    }

    pub fn is_remote(&self) -> bool {
        matches!(self.place, Place::Remote(_))
    }

    /// How many bytes cost about as much as asking for any.
    pub fn cheap_read(&self) -> u64 {
        if self.is_remote() { 4 << 20 } else { 8 << 10 }
    }

    /// Where another process finds it.
    pub fn location(&self) -> Result<String> {
        match self.place {
            Place::Remote(_) => Ok(self.name.to_string()),
            Place::File { .. } => {
                Ok(std::path::absolute(&*self.name).map_err(|error| self.unreadable(error))?.display().to_string())
            }
            Place::Spooled(_) => {
                Err(Error::file(format!("Only this process can read {}. Save it to a file.", self.name)))
            }
        }
    }

    pub fn read(&self, range: Range<u64>) -> Result<Vec<u8>> {
        if range.start > range.end || range.end > self.size {
            return Err(Error::file(format!("{} is cut off or damaged: it points past its own end.", self.name)));
        }
        if let Place::Remote(object) = &self.place {
            return if range.is_empty() { Ok(Vec::new()) } else { object.read(range) };
        }
        let length = range.end - range.start;
        let mut bytes = Vec::with_capacity(length as usize);
        let mut file = self.file()?;
        let read = file.seek(SeekFrom::Start(range.start)).and_then(|_| file.take(length).read_to_end(&mut bytes));
        match read.map_err(|error| self.unreadable(error))? as u64 == length {
            true => Ok(bytes),
            false => Err(self.changed()),
        }
    }

    /// The stored bytes from the start. Read in large steps.
    pub fn reader(&self) -> Result<Box<dyn Reader>> {
        if self.is_remote() {
            return Ok(Box::new(BufReader::with_capacity(8 << 20, Ranges { input: self.clone(), position: 0 })));
        }
        Ok(Box::new(self.file()?))
    }

    pub fn unreadable(&self, error: impl std::fmt::Display) -> Error {
        unreadable(&self.name, error)
    }

    fn file(&self) -> Result<File> {
        let modified = match &self.place {
            Place::Spooled(file) => return file.reopen().map_err(|error| self.unreadable(error)),
            Place::File { modified } => *modified,
            Place::Remote(_) => unreachable!("objects are read by range"),
        };
        let file = File::open(&*self.name).map_err(|error| self.unreadable(error))?;
        let facts = file.metadata().map_err(|error| self.unreadable(error))?;
        let same = facts.len() == self.size && (modified.is_none() || facts.modified().ok() == modified);
        if same { Ok(file) } else { Err(self.changed()) }
    }

    fn changed(&self) -> Error {
        Error::file(format!("{} changed while it was being read. Run again once it is complete.", self.name))
    }
}

struct Ranges {
    input: Input,
    position: u64,
}

impl Read for Ranges {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        let start = self.position.min(self.input.size);
        let bytes = self.input.read(start..self.input.size.min(start + out.len() as u64)).map_err(io::Error::other)?;
        self.position += bytes.len() as u64;
        (&bytes[..]).read(out)
    }
}

impl Seek for Ranges {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let position = match to {
            SeekFrom::Start(position) => Some(position),
            SeekFrom::End(offset) => self.input.size.checked_add_signed(offset),
            SeekFrom::Current(offset) => self.position.checked_add_signed(offset),
        };
        self.position = position.ok_or(io::ErrorKind::InvalidInput)?;
        Ok(self.position)
    }
}

pub fn unreadable(name: &str, error: impl std::fmt::Display) -> Error {
    Error::file(format!("Can't read {name}: {error}."))
}
