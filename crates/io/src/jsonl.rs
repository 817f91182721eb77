//! JSON Lines.

use arrow_schema::SchemaRef;
use samefit_core::{Error, Result, Source};

use crate::Request;
use crate::input::Input;
use crate::sink::Lines;

pub fn open(_inputs: Vec<Input>, _request: &Request) -> Result<Box<dyn Source + Send>> {
    Err(Error::file("This format can't be read yet."))
}

pub fn encoder(_schema: SchemaRef) -> Result<Box<dyn Lines>> {
    Err(Error::file("This format can't be written yet."))
}
