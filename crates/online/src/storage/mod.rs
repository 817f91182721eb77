//! Where [logs](crate::log) are kept, by key.

mod embedded;
mod redis;

use std::time::Duration;

use samefit_core::{Error, Result};

use crate::log::Mark;

pub enum Found {
    /// The pieces after the mark, if there are any.
    More(Vec<u8>),
    /// The mark isn't in this log, so these are all of its pieces.
    Other(Vec<u8>),
}

impl Found {
    pub fn into_bytes(self) -> Vec<u8> {
        let (Self::More(bytes) | Self::Other(bytes)) = self;
        bytes
    }
}

pub struct Change {
    pub key: Vec<u8>,
    /// Where the log must still end.
    pub seen: Mark,
    pub write: Write,
}

/// Each holds one piece.
pub enum Write {
    Nothing,
    Append(Vec<u8>),
    Replace(Vec<u8>),
    /// A new log, which is deleted after this long.
    Expiring(Vec<u8>, Duration),
}

pub trait Storage: Send {
    /// As messages name it, with no password.
    fn name(&self) -> &str;

    /// Whether other processes may change it.
    fn is_shared(&self) -> bool;

    fn read(&mut self, wanted: &[(&[u8], Mark)]) -> Result<Vec<Found>>;

    /// Makes all the changes, durably, or none. It is none, and false, if a log no longer ends where it was seen to.
    /// After an error, either may have happened.
    fn commit(&mut self, changes: &[Change]) -> Result<bool>;

    /// Holds other processes' changes back for a moment, until this one's next commit.
    fn take_turn(&mut self) -> Result<()> {
        Ok(())
    }

    /// Deletes the logs whose keys start with this.
    fn delete(&mut self, prefix: &str) -> Result<()>;

    /// How it is set up to lose what was committed, as sentences.
    fn warnings(&mut self) -> Vec<String> {
        Vec::new()
    }
}

/// Opens a folder or a `redis://` URL. Without `sync`, a commit to a folder doesn't wait for the disk.
pub fn open(location: &str, sync: bool) -> Result<Box<dyn Storage>> {
    let has_port =
        location.rsplit_once(':').is_some_and(|(host, port)| !host.contains('/') && port.parse::<u16>().is_ok());
    if location.starts_with("redis://") {
        Ok(Box::new(redis::Redis::open(location)?))
    } else if location.is_empty() || location.contains("://") || location.starts_with("redis:") || has_port {
        // The location may hold a password.
        Err(Error::file(
            "State is kept in a local folder or at a `redis://` URL. For Redis with TLS, use a local tunnel.",
        ))
    } else {
        Ok(Box::new(embedded::Embedded::open(location, sync)?))
    }
}
