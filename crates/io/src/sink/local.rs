//! A local file that is written under no name, or a hidden one, and then renamed.

use std::fs::{File, Metadata};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use tempfile::{Builder, TempPath};

pub struct Local {
    file: File,
    temporary: Option<TempPath>,
    path: PathBuf,
    written: u64,
    /// How much is on its way to the disk, if the file replaces another. Linux sends it all before such a rename, so
    /// that a crash leaves one file or the other, and this lets that overlap with the work.
    sent: Option<u64>,
}

impl Local {
    /// `earlier` is the file at `path` now, whose permissions carry over.
    pub fn create(path: PathBuf, earlier: Option<Metadata>) -> io::Result<Self> {
        if !folder(&path).is_dir() {
            return Err(io::Error::other("its folder doesn't exist"));
        }
        let (file, temporary) = match platform::create_unnamed(folder(&path)) {
            Ok(file) => (file, None),
            Err(_) => {
                let (file, name) = hidden().make_in(folder(&path), |name| File::create_new(name))?.into_parts();
                (file, Some(name))
            }
        };
        if let Some(earlier) = &earlier {
            file.set_permissions(earlier.permissions())?;
        }
        Ok(Self { file, temporary, path, written: 0, sent: earlier.map(|_| 0) })
    }

    pub fn finish(&mut self) -> io::Result<()> {
        if self.temporary.is_none() {
            let link = hidden().make_in(folder(&self.path), |name| platform::link(&self.file, name))?;
            self.temporary = Some(link.into_temp_path());
        }
        Ok(())
    }

    pub fn commit(self) -> io::Result<()> {
        self.temporary.ok_or(io::ErrorKind::NotFound)?.persist(self.path).map_err(|error| error.error)
    }
}

impl Write for Local {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let count = self.file.write(bytes)?;
        self.written += count as u64;
        if let Some(sent) = self.sent.filter(|sent| self.written - sent >= 16 << 20) {
            platform::start_writing_out(&self.file, sent);
            self.sent = Some(self.written);
        }
        Ok(count)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn folder(path: &Path) -> &Path {
    path.parent().unwrap_or(path)
}

fn hidden() -> Builder<'static, 'static> {
    let mut builder = Builder::new();
    builder.prefix(".samefit-").suffix(".partial");
    builder
}

#[cfg(target_os = "linux")]
mod platform {
    use std::fs::File;
    use std::io;
    use std::os::fd::AsRawFd;
    use std::path::Path;

    use rustix::fs::{Advice, AtFlags, CWD, Mode, OFlags};

    /// A file with no name goes with its process, so that even `kill -9` leaves nothing behind.
    pub fn create_unnamed(folder: &Path) -> io::Result<File> {
        let flags = OFlags::TMPFILE | OFlags::WRONLY | OFlags::CLOEXEC;
        let file = File::from(rustix::fs::open(folder, flags, Mode::from_raw_mode(0o666))?);
        std::fs::metadata(handle(&file)).map(|_| file)
    }

    pub fn link(file: &File, name: &Path) -> io::Result<()> {
        Ok(rustix::fs::linkat(CWD, handle(file), CWD, name, AtFlags::SYMLINK_FOLLOW)?)
    }

    /// Only advice, so a refusal changes nothing. Pages that are being written out stay in memory.
    pub fn start_writing_out(file: &File, from: u64) {
        let _ = rustix::fs::fadvise(file, from, None, Advice::DontNeed);
    }

    fn handle(file: &File) -> String {
        format!("/proc/self/fd/{}", file.as_raw_fd())
    }
}

#[cfg(not(target_os = "linux"))]
mod platform {
    use std::fs::File;
    use std::io;
    use std::path::Path;

    pub fn create_unnamed(_: &Path) -> io::Result<File> {
        Err(io::ErrorKind::Unsupported.into())
    }

    pub fn start_writing_out(_: &File, _: u64) {}

    pub fn link(_: &File, _: &Path) -> io::Result<()> {
        Err(io::ErrorKind::Unsupported.into())
    }
}
