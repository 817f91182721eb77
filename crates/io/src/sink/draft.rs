//! An output that has no name until it is whole.

use std::fmt::Display;
use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::Path;

use samefit_core::{Error, Result};

use super::local::Local;
use super::overlap;
use crate::cloud::{Bucket, Upload};
use crate::location::Location;

pub struct Draft {
    name: String,
    out: BufWriter<Place>,
}

enum Place {
    /// Standard output, a pipe or a device, from which nothing can be taken back.
    Stream(Box<dyn Write + Send>),
    File(Local),
    Remote(Box<Upload>),
}

/// A whole output. Dropping it leaves the earlier one as it was.
#[must_use]
pub struct Finished {
    name: String,
    place: Place,
}

pub fn unwritable(name: &str, error: impl Display) -> Error {
    Error::file(format!("Can't write {name}: {error}."))
}

impl Draft {
    pub fn create(location: &str, inputs: &[&str]) -> Result<Self> {
        let parsed = Location::parse(location)?;
        overlap::refuse(location, inputs)?;
        let (name, place) = match parsed {
            Location::Standard => ("to standard output", Place::Stream(Box::new(io::stdout()))),
            Location::Path(path) => (location, local(Path::new(path)).map_err(|error| unwritable(location, error))?),
            Location::Remote { bucket, key } => (location, Place::Remote(Bucket::open(bucket)?.upload(key)?.into())),
        };
        Ok(Self { name: name.into(), out: BufWriter::with_capacity(512 << 10, place) })
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    /// The error for a failed write.
    pub fn failed(&self, error: impl Display) -> Error {
        unwritable(&self.name, error)
    }

    /// Does all that could fail for want of space.
    pub fn finish(mut self) -> Result<Finished> {
        self.flush().map_err(|error| self.failed(error))?;
        let (name, (mut place, _)) = (self.name, self.out.into_parts());
        match &mut place {
            Place::File(file) => file.finish(),
            Place::Remote(upload) => upload.finish(),
            Place::Stream(_) => Ok(()),
        }
        .map_err(|error| unwritable(&name, error))?;
        Ok(Finished { name, place })
    }
}

impl Finished {
    /// Gives the output its name.
    pub fn commit(self) -> Result<()> {
        match self.place {
            Place::File(file) => file.commit(),
            Place::Remote(upload) => upload.commit(),
            Place::Stream(_) => Ok(()),
        }
        .map_err(|error| unwritable(&self.name, error))
    }
}

fn local(path: &Path) -> io::Result<Place> {
    let earlier = fs::metadata(path).ok();
    match &earlier {
        Some(earlier) if earlier.is_dir() => return Err(io::Error::other("it is a folder")),
        Some(earlier) if !earlier.is_file() => {
            return Ok(Place::Stream(Box::new(File::options().write(true).open(path)?)));
        }
        Some(earlier) if earlier.permissions().readonly() => return Err(io::Error::other("it is read-only")),
        _ => {}
    }
    Local::create(overlap::resolve(path), earlier).map(Place::File)
}

impl Place {
    fn writer(&mut self) -> &mut dyn Write {
        match self {
            Self::Stream(stream) => stream,
            Self::File(file) => file,
            Self::Remote(upload) => upload,
        }
    }
}

impl Write for Place {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.writer().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.writer().flush()
    }
}

impl Write for Draft {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.out.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.out.flush()
    }
}
