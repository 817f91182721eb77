//! Lays each chunk's objects out as a grid of text, so that columns are typed and decoded as in any text file.

use std::borrow::Cow;
use std::fmt;
use std::sync::Arc;

use indexmap::IndexSet;
use samefit_core::read::{Decimal, Read};
use samefit_core::{Error, Result, Source};
use serde::de::{self, Deserializer as _, MapAccess, Visitor};
use serde_json::value::RawValue;

use crate::Request;
use crate::input::Input;
use crate::text::chunks::{self, Chunk};
use crate::text::dialect::{Dialect, count_lines};
use crate::text::grid::{Flaw, Grid, PADDING, Row};
use crate::text::source::TextSource;
use crate::text::table::{Block, MAX_CHUNK_CELLS, MAX_COLUMNS, Origin, Table};

pub fn open(inputs: Vec<Input>, request: &Request) -> Result<Box<dyn Source + Send>> {
    let (encoding, name) = (chunks::encoding(request.read.encoding.as_deref())?, inputs[0].name().to_string());
    let tables =
        inputs.into_iter().map(|input| Table { split, ..Table::new(input, Origin::Json, encoding, Dialect::LINES) });
    // JSON's numbers have a point, whatever the recipe's CSV files have.
    let read =
        Read { decimal: request.read.decimal.filter(|&decimal| decimal == Decimal::Point), ..request.read.clone() };
    let source = TextSource::open(tables.collect(), &Request { read: &read, ..*request })?;
    if source.schema().fields().is_empty() {
        return Err(Error::file(format!("{name} is empty: it has no object with a key.")));
    }
    Ok(source)
}

/// The values of a chunk's objects, as they are written.
#[derive(Default)]
struct Objects<'a> {
    names: IndexSet<String>,
    /// A column and its value, for one object after another.
    values: Vec<(usize, &'a str)>,
    /// For each column, one more than the position of its latest value.
    latest: Vec<usize>,
}

#[derive(serde::Deserialize)]
struct Key<'a>(#[serde(borrow)] Cow<'a, str>);

impl<'a> Visitor<'a> for &mut Objects<'a> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<M: MapAccess<'a>>(self, mut map: M) -> Result<(), M::Error> {
        let (first, mut next) = (self.values.len(), 0);
        while let Some((Key(key), value)) = map.next_entry::<Key, &RawValue>()? {
            // Most objects have the keys of the one before, in the same order.
            let expected = self.names.get_index(next).filter(|name| **name == key).map(|_| next);
            let column = expected.unwrap_or_else(|| self.names.insert_full(key.to_string()).0);
            self.latest.resize(self.names.len(), 0);
            self.values.push((column, value.get()));
            if std::mem::replace(&mut self.latest[column], self.values.len()) > first {
                return Err(de::Error::custom(format!("the key `{key}` is repeated")));
            }
            next = column + 1;
            if self.names.len() > MAX_COLUMNS {
                return Err(de::Error::custom(format!("there are more than the limit of {MAX_COLUMNS} keys")));
            }
        }
        Ok(())
    }
}

fn split(table: &Table, chunk: Chunk) -> Result<Block> {
    table.check_decoded(&chunk)?;
    let text = str::from_utf8(&chunk.bytes)
        .map_err(|error| table.flawed(Flaw::NotUtf8(chunk.line + count_lines(&chunk.bytes[..error.valid_up_to()]))))?;
    let invalid = |line: u32, error: serde_json::Error| {
        let reason = error.to_string();
        let reason = reason.rsplit_once(" at line ").map_or(&*reason, |(reason, _)| reason);
        let advice = "Each line should hold one whole JSON object, with null for NaN.";
        table.error(chunk.line + u64::from(line), format!("{reason}, at byte {}. {advice}", error.column()))
    };
    let (mut objects, mut ends) = (Objects::default(), Vec::new());
    let lines = text.lines().flat_map(|line| line.split('\r'));
    for (json, line) in lines.zip(0..).filter(|(json, _)| !json.trim_ascii().is_empty()) {
        let mut parser = serde_json::Deserializer::from_str(json);
        parser.deserialize_map(&mut objects).and_then(|()| parser.end()).map_err(|error| invalid(line, error))?;
        ends.push((line, objects.values.len()));
    }
    let width = objects.names.len();
    if width * ends.len() > MAX_CHUNK_CELLS {
        return Err(table.too_sparse(chunk.line));
    }
    let (mut text, mut starts, mut rows) = (String::with_capacity(text.len()), vec![0], Vec::new());
    let (mut cells, mut start) = (vec!["null"; width], 0);
    for (line, end) in ends {
        objects.values[start..end].iter().for_each(|&(column, value)| cells[column] = value);
        rows.push(Row { first: starts.len() as u32 - 1, cells: width as u32, line });
        for cell in &mut cells {
            push_cell(std::mem::replace(cell, "null"), &mut text).map_err(|error| invalid(line, error))?;
            text.push(',');
            starts.push(text.len() as u32);
        }
        start = end;
    }
    text.extend(std::iter::repeat_n('\0', PADDING));
    let grid = Grid { text, starts, rows, line: chunk.line, quote: Some(b'"'), is_bare: false };
    Ok(Block { grid, names: Arc::new(objects.names), empty_rows: 0 })
}

/// A string keeps its quotes but not its escapes. A list or an object becomes its JSON text.
fn push_cell(json: &str, text: &mut String) -> serde_json::Result<()> {
    match json.as_bytes()[0] {
        b'n' => {}
        b'"' if json.contains('\\') => text.extend(["\"", &serde_json::from_str::<String>(json)?, "\""]),
        b'[' | b'{' => text.extend(["\"", json, "\""]),
        _ => text.push_str(json),
    }
    Ok(())
}
