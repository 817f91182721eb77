//! Writes a table: parts are encoded on worker threads and written in order to a draft, which then takes its name.

mod draft;

use std::io::Write;

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;
use samefit_core::{Error, Result, Settings};

pub use self::draft::{Draft, Finished};
use crate::format::{self, Format, Packing};
use crate::{excel, jsonl, text};

/// A format whose rows are encoded on their own, so that parts can be laid end to end.
pub trait Lines: Send + Sync {
    /// What comes before the first row.
    fn header(&self) -> Vec<u8>;

    fn encode(&self, batch: &RecordBatch, out: &mut Vec<u8>) -> Result<()>;
}

/// A format that is built by one thread, in row order.
pub trait Document: Send {
    fn add(&mut self, batch: &RecordBatch, out: &mut Draft) -> Result<()>;

    fn finish(self: Box<Self>, out: &mut Draft) -> Result<()>;
}

/// The two halves of an output: share the encoder among threads, and give the writer its results in order.
pub struct Sink {
    pub encoder: Encoder,
    pub writer: Writer,
}

pub struct Encoder(Encoding);

enum Encoding {
    Lines(Box<dyn Lines>, Option<Packing>),
    Document,
}

pub struct Encoded(Payload);

enum Payload {
    Bytes(Vec<u8>),
    Batches(Vec<RecordBatch>),
}

pub struct Writer {
    draft: Draft,
    document: Option<Box<dyn Document>>,
}

impl Sink {
    /// Checks that `location` can be written and isn't one of the `inputs`. `-` is CSV on standard output.
    pub fn create(location: &str, schema: SchemaRef, inputs: &[&str], _settings: &Settings) -> Result<Self> {
        let format = if location == "-" { Some(Format::Text) } else { Format::of(location) };
        let extension = format::extension(location);
        let lines = |lines| (Encoding::Lines(lines, Packing::of(location)), None);
        let (encoding, document) = match format {
            Some(Format::Text) => lines(text::encoder(schema, &extension)?),
            Some(Format::JsonLines) => lines(jsonl::encoder(schema)?),
            Some(Format::Excel) if extension == "xlsx" => (Encoding::Document, Some(excel::document(schema)?)),
            _ => {
                return Err(Error::file(format!(
                    "Can't tell what to write to {location}. End its name in .parquet, .csv, .tsv, .jsonl, .arrow or .xlsx."
                )));
            }
        };
        let mut writer = Writer { draft: Draft::create(location, inputs)?, document };
        if let Encoding::Lines(lines, _) = &encoding {
            writer.write(Encoded(Payload::Bytes(lines.header())))?;
        }
        Ok(Self { encoder: Encoder(encoding), writer })
    }
}

impl Encoder {
    pub fn encode(&self, batches: Vec<RecordBatch>) -> Result<Encoded> {
        Ok(Encoded(match &self.0 {
            Encoding::Lines(lines, _) => {
                let mut bytes = Vec::new();
                batches.iter().try_for_each(|batch| lines.encode(batch, &mut bytes))?;
                Payload::Bytes(bytes)
            }
            Encoding::Document => Payload::Batches(batches),
        }))
    }
}

impl Writer {
    pub fn write(&mut self, encoded: Encoded) -> Result<()> {
        match (encoded.0, &mut self.document) {
            (Payload::Batches(batches), Some(document)) => {
                batches.iter().try_for_each(|batch| document.add(batch, &mut self.draft))
            }
            (Payload::Bytes(bytes), _) => self.draft.write_all(&bytes).map_err(|error| self.draft.failed(error)),
            _ => unreachable!("an encoder and a writer of one sink"),
        }
    }

    /// Completes the file, which doesn't have its name until [`Finished::commit`].
    pub fn finish(mut self) -> Result<Finished> {
        if let Some(document) = self.document {
            document.finish(&mut self.draft)?;
        }
        self.draft.finish()
    }
}
