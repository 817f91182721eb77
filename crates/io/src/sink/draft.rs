//! An output that has no name until it is whole.

use std::fmt::Display;
use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use samefit_core::{Error, Result};
use tempfile::{Builder, TempPath};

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
    File {
        file: File,
        temporary: Option<TempPath>,
        path: PathBuf,
    },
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
            Place::File { file, temporary: temporary @ None, path } => hidden()
                .make_in(folder(path), |name| unnamed::link(file, name))
                .map(|link| *temporary = Some(link.into_temp_path())),
            Place::Remote(upload) => upload.finish(),
            _ => Ok(()),
        }
        .map_err(|error| unwritable(&name, error))?;
        Ok(Finished { name, place })
    }
}

impl Finished {
    /// Gives the output its name.
    pub fn commit(self) -> Result<()> {
        match self.place {
            Place::File { temporary: Some(temporary), path, .. } => {
                temporary.persist(path).map_err(|error| error.error)
            }
            Place::Remote(upload) => upload.commit(),
            _ => Ok(()),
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
    let path = overlap::resolve(path);
    if !folder(&path).is_dir() {
        return Err(io::Error::other("its folder doesn't exist"));
    }
    let (file, temporary) = match unnamed::create(folder(&path)) {
        Ok(file) => (file, None),
        Err(_) => {
            let (file, name) = hidden().make_in(folder(&path), |name| File::create_new(name))?.into_parts();
            (file, Some(name))
        }
    };
    if let Some(earlier) = earlier {
        file.set_permissions(earlier.permissions())?;
    }
    Ok(Place::File { file, temporary, path })
}

fn folder(path: &Path) -> &Path {
    path.parent().unwrap_or(path)
}

fn hidden() -> Builder<'static, 'static> {
    let mut builder = Builder::new();
    builder.prefix(".samefit-").suffix(".partial");
    builder
}

/// A file with no name goes with its process, so that even `kill -9` leaves nothing behind.
#[cfg(target_os = "linux")]
mod unnamed {
    use std::fs::File;
    use std::io;
    use std::os::fd::AsRawFd;
    use std::path::Path;

    use rustix::fs::{AtFlags, CWD, Mode, OFlags};

    pub fn create(folder: &Path) -> io::Result<File> {
        let flags = OFlags::TMPFILE | OFlags::WRONLY | OFlags::CLOEXEC;
        let file = File::from(rustix::fs::open(folder, flags, Mode::from_raw_mode(0o666))?);
        std::fs::metadata(handle(&file)).map(|_| file)
    }

    pub fn link(file: &File, name: &Path) -> io::Result<()> {
        Ok(rustix::fs::linkat(CWD, handle(file), CWD, name, AtFlags::SYMLINK_FOLLOW)?)
    }

    fn handle(file: &File) -> String {
        format!("/proc/self/fd/{}", file.as_raw_fd())
    }
}

#[cfg(not(target_os = "linux"))]
mod unnamed {
    use std::fs::File;
    use std::io;
    use std::path::Path;

    pub fn create(_: &Path) -> io::Result<File> {
        Err(io::ErrorKind::Unsupported.into())
    }

    pub fn link(_: &File, _: &Path) -> io::Result<()> {
        Err(io::ErrorKind::Unsupported.into())
    }
}

impl Place {
    fn writer(&mut self) -> &mut dyn Write {
        match self {
            Self::Stream(stream) => stream,
            Self::File { file, .. } => file,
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
