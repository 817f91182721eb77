//! Writes a table: parts are encoded on worker threads and written in order to a draft, which then takes its name.

mod draft;
mod local;
mod overlap;

use std::io::{self, Write};
use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_cast::{CastOptions, cast_with_options};
use arrow_ipc::writer::{FileWriter, StreamWriter};
use arrow_schema::{DataType, FieldRef, Fields, Schema, SchemaRef, TimeUnit};
use flate2::write::GzEncoder;
use samefit_core::{Error, Result, Settings};

pub use self::draft::{Draft, Finished, unwritable};
use crate::format::{self, Format, Packing};
use crate::location::Location;
use crate::{excel, jsonl, parquet, text};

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

pub struct Encoder {
    name: String,
    /// The schema to write, if the format needs other types than the batches have.
    storable: Option<SchemaRef>,
    encoding: Encoding,
}

enum Encoding {
    Lines(Box<dyn Lines>, Option<Packing>),
    Parquet(Arc<parquet::Encoder>),
    /// The writer does the work.
    None,
}

pub struct Encoded(Payload);

enum Payload {
    Bytes(Vec<u8>),
    Parquet(parquet::Piece),
    Batches(Vec<RecordBatch>),
}

pub struct Writer {
    name: String,
    target: Target,
}

enum Target {
    Lines(Draft),
    Document(Draft, Box<dyn Document>),
    Parquet(Box<parquet::Writer>),
    Arrow(Box<FileWriter<Draft>>),
    ArrowStream(Box<StreamWriter<Draft>>),
}

impl Sink {
    /// Says before a long fit what [`Sink::create`] would say after it.
    pub fn check(location: &str, inputs: &[&str]) -> Result<()> {
        format_for(location)?;
        // Opening and closing a pipe would tell its reader that all was sent.
        let is_pipe = std::fs::metadata(location).is_ok_and(|found| !found.is_file() && !found.is_dir());
        if is_pipe { Ok(()) } else { Draft::create(location, inputs).map(drop) }
    }

    /// Checks that `location` can be written and isn't one of the `inputs`. `-` is CSV on standard output.
    pub fn create(location: &str, schema: SchemaRef, inputs: &[&str], _settings: &Settings) -> Result<Self> {
        let format = format_for(location)?;
        let mut draft = Draft::create(location, inputs)?;
        let (name, extension, packing) = (draft.name().to_owned(), format::extension(location), Packing::of(location));
        let storable = storable(&schema, format);
        let schema = storable.clone().unwrap_or(schema);
        let (encoding, target) = match format {
            Format::Text | Format::JsonLines => {
                let lines =
                    if format == Format::Text { text::encoder(schema, &extension)? } else { jsonl::encoder(schema)? };
                pack(lines.header(), packing)
                    .and_then(|header| draft.write_all(&header))
                    .map_err(|error| draft.failed(error))?;
                (Encoding::Lines(lines, packing), Target::Lines(draft))
            }
            Format::Excel => (Encoding::None, Target::Document(draft, excel::document(schema)?)),
            Format::Parquet => {
                let writer = parquet::Writer::new(schema, draft).map_err(|error| failed(&name, &error))?;
                (Encoding::Parquet(writer.encoder()), Target::Parquet(writer.into()))
            }
            Format::Arrow => {
                let target = match extension.as_str() {
                    "arrows" => StreamWriter::try_new(draft, &schema).map(|writer| Target::ArrowStream(writer.into())),
                    _ => FileWriter::try_new(draft, &schema).map(|writer| Target::Arrow(writer.into())),
                };
                (Encoding::None, target.map_err(|error| failed(&name, &error))?)
            }
        };
        Ok(Self { encoder: Encoder { name: name.clone(), storable, encoding }, writer: Writer { name, target } })
    }
}

fn format_for(location: &str) -> Result<Format> {
    let is_standard = Location::parse(location)? == Location::Standard;
    match (Format::of(location), Packing::of(location)) {
        _ if is_standard => Ok(Format::Text),
        (Some(format @ (Format::Text | Format::JsonLines)), _)
        | (Some(format @ (Format::Parquet | Format::Arrow)), None) => Ok(format),
        (Some(Format::Excel), None) if format::extension(location) == "xlsx" => Ok(Format::Excel),
        _ => Err(Error::file(format!(
            "Can't tell what to write to {location}. End its name in .parquet, .arrow, .xlsx, .csv, .tsv or .jsonl; \
             the last three may add .gz or .zst."
        ))),
    }
}

/// Parquet has no seconds or 64-bit dates that other readers would know, and an Arrow file has room for just one
/// dictionary in a column.
fn storable(schema: &Schema, format: Format) -> Option<SchemaRef> {
    fn stored(field: &FieldRef, format: Format) -> FieldRef {
        let data_type = match (field.data_type(), format) {
            (DataType::Timestamp(TimeUnit::Second, zone), Format::Parquet) => {
                DataType::Timestamp(TimeUnit::Millisecond, zone.clone())
            }
            (DataType::Time32(TimeUnit::Second), Format::Parquet) => DataType::Time32(TimeUnit::Millisecond),
            (DataType::Date64, Format::Parquet) => DataType::Date32,
            (DataType::Dictionary(_, values), Format::Arrow) => (**values).clone(),
            (DataType::List(item), _) => DataType::List(stored(item, format)),
            (DataType::LargeList(item), _) => DataType::LargeList(stored(item, format)),
            (DataType::Struct(fields), _) => {
                DataType::Struct(fields.iter().map(|field| stored(field, format)).collect())
            }
            _ => return field.clone(),
        };
        field.as_ref().clone().with_data_type(data_type).into()
    }

    let fields: Fields = schema.fields().iter().map(|field| stored(field, format)).collect();
    (fields != *schema.fields()).then(|| Schema::new_with_metadata(fields, schema.metadata().clone()).into())
}

/// Compresses a part by itself. Both formats read such parts, laid end to end, as one file.
fn pack(bytes: Vec<u8>, packing: Option<Packing>) -> io::Result<Vec<u8>> {
    match packing {
        None => Ok(bytes),
        Some(Packing::Zstd) => zstd::bulk::compress(&bytes, 0),
        Some(Packing::Gzip) => {
            let mut encoder = GzEncoder::new(Vec::new(), flate2::Compression::new(3));
            encoder.write_all(&bytes).and_then(|()| encoder.finish())
        }
    }
}

/// Gives the first cause, such as a full disk, without the libraries' wrapping.
fn failed(name: &str, error: &dyn std::error::Error) -> Error {
    error.source().map_or_else(|| unwritable(name, error), |cause| failed(name, cause))
}

impl Encoder {
    pub fn encode(&self, mut batches: Vec<RecordBatch>) -> Result<Encoded> {
        if let Some(schema) = &self.storable {
            let options = CastOptions { safe: false, ..CastOptions::default() };
            for batch in &mut batches {
                let columns = batch.columns().iter().zip(schema.fields());
                let columns = columns.map(|(column, field)| cast_with_options(column, field.data_type(), &options));
                *batch = RecordBatch::try_new(schema.clone(), columns.collect::<Result<_, _>>()?)?;
            }
        }
        Ok(Encoded(match &self.encoding {
            Encoding::Lines(lines, packing) => {
                let mut bytes = Vec::new();
                batches.iter().try_for_each(|batch| lines.encode(batch, &mut bytes))?;
                Payload::Bytes(pack(bytes, *packing).map_err(|error| failed(&self.name, &error))?)
            }
            Encoding::Parquet(encoder) => {
                Payload::Parquet(encoder.encode(batches).map_err(|error| failed(&self.name, &error))?)
            }
            Encoding::None => Payload::Batches(batches),
        }))
    }
}

impl Writer {
    pub fn write(&mut self, encoded: Encoded) -> Result<()> {
        let name = &self.name;
        match (encoded.0, &mut self.target) {
            (Payload::Bytes(bytes), Target::Lines(draft)) => {
                draft.write_all(&bytes).map_err(|error| failed(name, &error))
            }
            (Payload::Parquet(piece), Target::Parquet(writer)) => {
                writer.write(piece).map_err(|error| failed(name, &error))
            }
            (Payload::Batches(batches), Target::Document(draft, document)) => {
                batches.iter().try_for_each(|batch| document.add(batch, draft))
            }
            (Payload::Batches(batches), Target::Arrow(writer)) => {
                batches.iter().try_for_each(|batch| writer.write(batch)).map_err(|error| failed(name, &error))
            }
            (Payload::Batches(batches), Target::ArrowStream(writer)) => {
                batches.iter().try_for_each(|batch| writer.write(batch)).map_err(|error| failed(name, &error))
            }
            _ => unreachable!("an encoder and a writer of one sink"),
        }
    }

    /// Completes the file, which doesn't have its name until [`Finished::commit`].
    pub fn finish(self) -> Result<Finished> {
        let name = &self.name;
        let draft = match self.target {
            Target::Lines(draft) => draft,
            Target::Document(mut draft, document) => document.finish(&mut draft).map(|()| draft)?,
            Target::Parquet(writer) => writer.finish().map_err(|error| failed(name, &error))?,
            Target::Arrow(writer) => writer.into_inner().map_err(|error| failed(name, &error))?,
            Target::ArrowStream(writer) => writer.into_inner().map_err(|error| failed(name, &error))?,
        };
        draft.finish()
    }
}
