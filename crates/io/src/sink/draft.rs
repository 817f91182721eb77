//! An output that has no name until it is whole.

use std::io::{self, Write};
use std::path::Path;

use samefit_core::{Error, Result};
use tempfile::NamedTempFile;

pub struct Draft {
    location: String,
    file: Option<NamedTempFile>,
}

/// A whole output. Dropping it leaves the earlier one as it was.
#[must_use]
pub struct Finished(Draft);

impl Draft {
    pub fn create(location: &str, _inputs: &[&str]) -> Result<Self> {
        let mut draft = Self { location: location.into(), file: None };
        if location != "-" {
            let folder = Path::new(location).parent().unwrap_or(Path::new("."));
            draft.file = Some(NamedTempFile::new_in(folder).map_err(|error| draft.failed(error))?);
        }
        Ok(draft)
    }

    /// The error for a failed write.
    pub fn failed(&self, error: impl std::fmt::Display) -> Error {
        Error::file(format!("Can't write {}: {error}.", self.location))
    }

    pub fn finish(mut self) -> Result<Finished> {
        self.flush().map_err(|error| self.failed(error))?;
        Ok(Finished(self))
    }
}

impl Write for Draft {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.file.as_mut().map_or_else(|| io::stdout().write(bytes), |file| file.write(bytes))
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.as_mut().map_or_else(|| io::stdout().flush(), Write::flush)
    }
}

impl Finished {
    /// Gives the output its name.
    pub fn commit(mut self) -> Result<()> {
        let Some(file) = self.0.file.take() else { return Ok(()) };
        file.persist(&self.0.location).map(drop).map_err(|error| self.0.failed(error))
    }
}
