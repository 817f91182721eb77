//! Stands in for object stores in a build without them. None of these types has a value.

use std::io::{self, Write};
use std::ops::Range;

use samefit_core::{Error, Result};

use crate::input::Input;
use crate::listing::Found;

#[derive(Clone)]
pub enum Absent {}

pub type Bucket = Absent;
pub type Object = Absent;
pub type Upload = Absent;

impl Absent {
    pub fn open(url: &str) -> Result<Self> {
        Err(Error::file(format!("Can't reach {url}: this samefit was built without the `cloud` feature.")))
    }

    pub fn url(&self) -> &str {
        match *self {}
    }

    pub fn find(&self, _: &str) -> Result<Option<Input>> {
        match *self {}
    }

    pub fn holds_any(&self, _: &str) -> Result<bool> {
        match *self {}
    }

    pub fn list(&self, _: &str) -> Result<Found> {
        match *self {}
    }

    pub fn read(&self, _: Range<u64>) -> Result<Vec<u8>> {
        match *self {}
    }

    pub fn create(&self, _: &str, _: &[u8]) -> Result<bool> {
        match *self {}
    }

    pub fn upload(&self, _: &str) -> Result<Upload> {
        match *self {}
    }

    pub fn finish(&mut self) -> io::Result<()> {
        match *self {}
    }

    pub fn commit(self) -> io::Result<()> {
        match self {}
    }
}

impl Write for Absent {
    fn write(&mut self, _: &[u8]) -> io::Result<usize> {
        match *self {}
    }

    fn flush(&mut self) -> io::Result<()> {
        match *self {}
    }
}
