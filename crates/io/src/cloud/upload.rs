//! An object that is sent in parts, and appears only when the upload is completed.

use std::collections::VecDeque;
use std::io::{self, Write};

use object_store::{MultipartUpload, ObjectStoreExt, PutMode};
use samefit_core::Result;
use tokio::task::JoinHandle;

use super::{Bucket, describe};
use crate::sink::unwritable;

const PARTS_IN_FLIGHT: usize = 4;

pub struct Upload {
    bucket: Bucket,
    upload: Box<dyn MultipartUpload>,
    next: Vec<u8>,
    parts: usize,
    in_flight: VecDeque<JoinHandle<object_store::Result<()>>>,
    completed: bool,
}

impl Bucket {
    /// Writes a small object, unless there is one with this key.
    pub fn create(&self, key: &str, bytes: &[u8]) -> Result<bool> {
        let path = self.path(key)?;
        match self.runtime.block_on(self.store.put_opts(&path, bytes.to_vec().into(), PutMode::Create.into())) {
            Ok(_) => Ok(true),
            Err(object_store::Error::AlreadyExists { .. }) => Ok(false),
            Err(error) => Err(unwritable(&format!("{}/{key}", self.url), describe(&error))),
        }
    }

    pub fn upload(&self, key: &str) -> Result<Upload> {
        let upload = self.runtime.block_on(self.store.put_multipart(&self.path(key)?));
        let upload = upload.map_err(|error| unwritable(&format!("{}/{key}", self.url), describe(&error)))?;
        Ok(Upload {
            bucket: self.clone(),
            upload,
            next: Vec::new(),
            parts: 0,
            in_flight: VecDeque::new(),
            completed: false,
        })
    }
}

impl Upload {
    /// Stores allow 10,000 parts, so they grow.
    fn part_bytes(&self) -> usize {
        (8 << 20) << (self.parts / 2000)
    }

    fn send(&mut self) {
        let part = self.upload.put_part(std::mem::take(&mut self.next).into());
        self.in_flight.push_back(self.bucket.runtime.spawn(part));
        self.parts += 1;
    }

    fn wait_until(&mut self, in_flight: usize) -> io::Result<()> {
        while self.in_flight.len() > in_flight
            && let Some(part) = self.in_flight.pop_front()
        {
            self.bucket.runtime.block_on(part)?.map_err(|error| io::Error::other(describe(&error)))?;
        }
        Ok(())
    }

    /// Sends the last part, which alone may be short.
    pub fn finish(&mut self) -> io::Result<()> {
        if !self.next.is_empty() || self.parts == 0 {
            self.send();
        }
        self.wait_until(0)
    }

    pub fn commit(mut self) -> io::Result<()> {
        self.bucket.runtime.block_on(self.upload.complete()).map_err(|error| io::Error::other(describe(&error)))?;
        self.completed = true;
        Ok(())
    }
}

impl Write for Upload {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let count = bytes.len().min(self.part_bytes() - self.next.len());
        self.next.extend_from_slice(&bytes[..count]);
        if self.next.len() == self.part_bytes() {
            self.wait_until(PARTS_IN_FLIGHT - 1)?;
            self.send();
        }
        Ok(count)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Drop for Upload {
    fn drop(&mut self) {
        if !self.completed {
            self.in_flight.iter().for_each(JoinHandle::abort);
            // The job has failed already, and its own error is the one to show.
            let _ = self.bucket.runtime.block_on(self.upload.abort());
        }
    }
}
