//! Delimited text. Spreadsheets and JSON Lines are typed and decoded by the same code.
//!
//! `layout` and `header` work out a `table` from a file's first lines. `chunks` cuts its rows into runs and `grid`
//! finds their cells. `evidence` records what the cells could be, `verdict` and `columns` decide, and `decode` makes
//! the arrays. `source` drives all that on many threads.

pub mod chunks;
mod columns;
mod date;
mod decode;
pub mod dialect;
mod evidence;
pub mod grid;
mod header;
pub mod layout;
pub mod number;
mod numbers;
mod short;
pub mod source;
pub mod table;
pub mod values;
mod verdict;
pub mod write;

use arrow_schema::SchemaRef;
use samefit_core::{Result, Source, Value};

use self::dialect::Dialect;
use self::source::TextSource;
use self::table::{Origin, Table};
use crate::Request;
use crate::input::Input;
use crate::sink::Lines;

pub fn open(inputs: Vec<Input>, request: &Request) -> Result<Box<dyn Source + Send>> {
    let read = request.read;
    let encoding = chunks::encoding(read.encoding.as_deref())?;
    let dialect = Dialect {
        quote: read.quote.map_or(Some(b'"'), |quote| quote.0),
        escape: read.escape.and_then(|escape| escape.0),
        comment: read.comment.clone().filter(|comment| !comment.is_empty()),
        ..Dialect::LINES
    };
    let table =
        |input| layout::work_out(Table::new(input, Origin::Delimited(b','), encoding, dialect.clone()), request);
    TextSource::open(inputs.into_iter().map(table).collect::<Result<_>>()?, request)
}

pub fn encoder(schema: SchemaRef, extension: &str) -> Result<Box<dyn Lines>> {
    let delimiter = match extension {
        "tsv" | "tab" => b'\t',
        "psv" => b'|',
        _ => b',',
    };
    Ok(Box::new(write::Delimited { schema, delimiter }))
}

/// A cell as a message shows it.
fn quoted(text: &str) -> String {
    Value::Text(text.chars().take(100).map(|c| if c.is_control() { ' ' } else { c }).collect()).quoted()
}

/// "1 row", "2 rows".
fn counted(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// The first few names.
pub fn listed(names: &[String]) -> String {
    const SHOWN: usize = 8;
    let shown: Vec<_> = names.iter().take(SHOWN).map(|name| format!("`{name}`")).collect();
    let more = if names.len() > SHOWN { format!(" and {} more", names.len() - SHOWN) } else { String::new() };
    shown.join(", ") + &more
}
