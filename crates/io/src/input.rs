//! Bytes that can be read more than once, from any position and on any thread.

use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom};
use std::ops::Range;
use std::sync::Arc;
use std::time::SystemTime;

use samefit_core::{Error, Result};
use tempfile::NamedTempFile;

/// A file, a spooled pipe or a remote object. Cheap to clone, and holds no open file.
#[derive(Clone, Debug)]
pub struct Input {
    name: Arc<str>,
    size: u64,
    place: Place,
}

#[derive(Clone, Debug)]
enum Place {
    File { modified: Option<SystemTime> },
    Spooled(Arc<NamedTempFile>),
}

impl Input {
    pub fn open(location: &str) -> Result<Self> {
        if location == "-" {
            return Self::spool("standard input", io::stdin());
        }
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

    pub fn read(&self, range: Range<u64>) -> Result<Vec<u8>> {
        if range.start > range.end || range.end > self.size {
            return Err(Error::file(format!("{} is cut off or damaged: it points past its own end.", self.name)));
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

    /// The stored bytes from the start, unbuffered.
    pub fn reader(&self) -> Result<Box<dyn Read + Send>> {
        Ok(Box::new(self.file()?))
    }

    pub fn unreadable(&self, error: impl std::fmt::Display) -> Error {
        unreadable(&self.name, error)
    }

    fn file(&self) -> Result<File> {
        let modified = match &self.place {
            Place::Spooled(file) => return file.reopen().map_err(|error| self.unreadable(error)),
            Place::File { modified } => *modified,
        };
        let file = File::open(&*self.name).map_err(|error| self.unreadable(error))?;
        let facts = file.metadata().map_err(|error| self.unreadable(error))?;
        if (facts.len(), facts.modified().ok()) == (self.size, modified) { Ok(file) } else { Err(self.changed()) }
    }

    fn changed(&self) -> Error {
        Error::file(format!("{} changed while it was being read. Run again once it is complete.", self.name))
    }
}

pub fn unreadable(name: &str, error: impl std::fmt::Display) -> Error {
    Error::file(format!("Can't read {name}: {error}."))
}
