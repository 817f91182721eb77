//! Logs in a folder that one process has to itself. Each piece is a record, under its log's key and its number.

use std::path::Path;
use std::time::{Duration, SystemTime};

use fjall::{Database, Keyspace, KeyspaceCreateOptions, PersistMode};
use samefit_core::{Error, Result};

use super::{Change, Found, Storage, Write};
use crate::log::Mark;
use crate::unavailable;

/// Starts the records that say when a log expires: this, the second, and the log's key.
const EXPIRY: &[u8] = b"~";

/// The most records that one step of tidying deletes, so that no request waits long for it.
const MOST_DELETED: usize = 2000;

pub struct Embedded {
    name: String,
    database: Database,
    records: Keyspace,
    durability: PersistMode,
    /// The expiries before this record have been dealt with. Starting here skips their tombstones.
    swept: Vec<u8>,
}

fn record(key: &[u8], piece: u32) -> Vec<u8> {
    [key, &piece.to_be_bytes()].concat()
}

fn expiry(after: Duration, key: &[u8]) -> Vec<u8> {
    let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
    [EXPIRY, &now.saturating_add(after).as_secs().to_be_bytes(), key].concat()
}

fn failed(name: &str, error: fjall::Error) -> Error {
    unavailable(match error {
        fjall::Error::Locked => format!(
            "The state in {name} is in use. A folder serves one process at a time: stop the other, or share state in Redis."
        ),
        fjall::Error::Poisoned => format!("A write to {name} failed earlier. See to the disk, and restart."),
        fjall::Error::Io(error) => format!("Can't use the state in {name}: {error}."),
        other => format!("Can't use the state in {name}: {other}."),
    })
}

impl Embedded {
    pub fn open(folder: &str, sync: bool) -> Result<Self> {
        let path = Path::new(folder).join("database");
        if !path.exists() && Path::new(folder).read_dir().is_ok_and(|mut entries| entries.next().is_some()) {
            return Err(Error::file(format!("{folder} holds other files. Give the state a folder of its own.")));
        }
        let open = || {
            let database = Database::builder(path).cache_size(16 << 20).manual_journal_persist(true).open()?;
            let records = database.keyspace("logs", || KeyspaceCreateOptions::default().max_memtable_size(8 << 20))?;
            Ok((database, records))
        };
        let (database, records) = open().map_err(|error| failed(folder, error))?;
        let durability = if sync { PersistMode::SyncData } else { PersistMode::Buffer };
        Ok(Self { name: folder.into(), database, records, durability, swept: EXPIRY.into() })
    }

    /// Deletes some of the logs that have expired.
    fn sweep(&mut self) -> fjall::Result<()> {
        let (now, mut batch) = (expiry(Duration::ZERO, &[]), self.database.batch());
        if now <= self.swept {
            return Ok(());
        }
        let due = self.records.range(&self.swept[..]..&now[..]).take(MOST_DELETED).map(|entry| entry.key());
        let due = due.collect::<fjall::Result<Vec<_>>>()?;
        for entry in &due {
            batch.remove(&self.records, record(&entry[now.len()..], 0));
            batch.remove(&self.records, entry.clone());
        }
        self.swept = due.get(MOST_DELETED - 1).map_or(now, |last| last.to_vec());
        batch.commit()
    }

    fn pieces(&self, key: &[u8], from: u32) -> fjall::Result<Found> {
        let mut bytes = Vec::new();
        for number in from.. {
            let Some(piece) = self.records.get(record(key, number))? else { break };
            bytes.extend_from_slice(&piece);
        }
        Ok(Found::More(bytes))
    }

    fn delete_all(&self, prefix: &str) -> fjall::Result<()> {
        let mut entries = self.records.prefix(prefix).peekable();
        while entries.peek().is_some() {
            let mut batch = self.database.batch().durability(Some(PersistMode::Buffer));
            for entry in entries.by_ref().take(MOST_DELETED) {
                batch.remove(&self.records, entry.key()?);
            }
            batch.commit()?;
        }
        Ok(())
    }
}

impl Storage for Embedded {
    fn name(&self) -> &str {
        &self.name
    }

    fn is_shared(&self) -> bool {
        false
    }

    fn read(&mut self, wanted: &[(&[u8], Mark)]) -> Result<Vec<Found>> {
        let found = wanted.iter().map(|(key, mark)| self.pieces(key, mark.pieces)).collect::<fjall::Result<_>>();
        found.map_err(|error| failed(&self.name, error))
    }

    fn commit(&mut self, changes: &[Change]) -> Result<bool> {
        let (mut batch, records) = (self.database.batch().durability(Some(self.durability)), &self.records);
        for Change { key, seen, write } in changes {
            match write {
                Write::Nothing => {}
                Write::Append(piece) => batch.insert(records, record(key, seen.pieces), &piece[..]),
                Write::Replace(piece) => {
                    batch.insert(records, record(key, 0), &piece[..]);
                    (1..seen.pieces).for_each(|number| batch.remove(records, record(key, number)));
                }
                Write::Expiring(piece, after) => {
                    batch.insert(records, record(key, 0), &piece[..]);
                    batch.insert(records, expiry(*after, key), &[][..]);
                }
            }
        }
        batch.commit().and_then(|()| self.sweep()).map(|()| true).map_err(|error| failed(&self.name, error))
    }

    fn delete(&mut self, prefix: &str) -> Result<()> {
        self.delete_all(prefix).map_err(|error| failed(&self.name, error))
    }
}
