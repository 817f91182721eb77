//! Cuts a file's text into runs of whole rows. This is the only part of reading that one thread does alone.

use std::io::{self, BufRead, BufReader, Read};

use encoding_rs::Encoding;
use encoding_rs_io::DecodeReaderBytesBuilder;
use memchr::memrchr2;
use samefit_core::{Error, Result};

use super::dialect::{Dialect, Span, count_lines, is_break};
use super::grid::PADDING;
use super::table::Table;
use crate::input::Input;

/// The longest row, and so the longest field.
pub const MAX_ROW_BYTES: usize = 64 << 20;

pub struct Chunk {
    /// Ends with a line break, unless it is empty.
    pub bytes: Vec<u8>,
    pub spans: Vec<Span>,
    /// The number of its first line.
    pub line: u64,
    pub is_last: bool,
}

pub fn encoding(label: Option<&str>) -> Result<Option<&'static Encoding>> {
    let find = |label: &str| {
        let spellings = [label.into(), label.replace(['-', '_'], ""), label.replace('_', "-").replace("-sig", "")];
        spellings.iter().find_map(|label| Encoding::for_label_no_replacement(label.as_bytes())).ok_or_else(|| {
            Error::recipe(format!(
                "`{label}` isn't a known encoding. Try utf-8, utf-16le, windows-1252, gbk or shift_jis."
            ))
        })
    };
    // UTF-8 is checked later, where a fault has a line number.
    Ok(label.map(find).transpose()?.filter(|&encoding| encoding != encoding_rs::UTF_8))
}

/// The file as UTF-8, unpacked and without a byte-order mark.
pub fn text_of(input: &Input, encoding: Option<&'static Encoding>) -> Result<Box<dyn Read + Send>> {
    let mut stored = BufReader::with_capacity(32 << 10, input.reader()?);
    let unpacked: Box<dyn Read + Send> = match stored.fill_buf().map_err(|error| input.unreadable(error))? {
        [0x1f, 0x8b, ..] => Box::new(flate2::bufread::MultiGzDecoder::new(stored)),
        [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => {
            Box::new(zstd::Decoder::with_buffer(stored).map_err(|error| input.unreadable(error))?)
        }
        _ => Box::new(stored),
    };
    let mut decoder = DecodeReaderBytesBuilder::new();
    Ok(Box::new(decoder.encoding(encoding).bom_override(true).utf8_passthru(true).strip_bom(true).build(unpacked)))
}

/// Reads until `bytes` has this length, and says whether the text ended first.
pub fn fill(input: &Input, text: &mut impl Read, bytes: &mut Vec<u8>, length: usize) -> Result<bool> {
    let wanted = length.saturating_sub(bytes.len());
    bytes.reserve_exact(wanted + 2 * PADDING);
    let read = text.take(wanted as u64).read_to_end(bytes).map_err(|error| match error.kind() {
        io::ErrorKind::UnexpectedEof | io::ErrorKind::InvalidInput => {
            Error::file(format!("{} is cut off or damaged: {error}.", input.name()))
        }
        _ => input.unreadable(error),
    })?;
    Ok(read < wanted)
}

pub struct Chunks<'a> {
    table: &'a Table,
    /// Absent before the first chunk.
    text: Option<Box<dyn Read + Send>>,
    has_ended: bool,
    /// What was read past the previous chunk.
    rest: Vec<u8>,
    line: u64,
}

impl<'a> Chunks<'a> {
    pub fn new(table: &'a Table) -> Self {
        Self { table, text: None, has_ended: false, rest: Vec::new(), line: table.first_line }
    }

    fn read(&mut self) -> Result<Chunk> {
        let (table, dialect) = (self.table, &self.table.dialect);
        let text = match &mut self.text {
            Some(text) => text,
            unopened => {
                let text = unopened.insert(text_of(&table.input, table.encoding)?);
                fill(&table.input, text, &mut Vec::new(), table.start)?;
                text
            }
        };
        let mut bytes = std::mem::take(&mut self.rest);
        let mut length = bytes.len() + table.chunk_bytes();
        loop {
            let is_last = fill(&table.input, text, &mut bytes, length)?;
            if is_last && bytes.last().is_some_and(|&byte| !is_break(byte)) {
                bytes.push(b'\n');
            }
            let mut spans = dialect.spans(&bytes);
            let end = if is_last { bytes.len() } else { row_start(&bytes, &spans, bytes.len()) };
            let end = before_footer(&bytes, &spans, end, dialect, table.footer.unwrap_or(0));
            if end > 0 || is_last {
                self.rest = bytes[end..].to_vec();
                bytes.truncate(end);
                spans.truncate(spans.partition_point(|span| span.range.start < end));
                let line = self.line;
                self.line += count_lines(&bytes);
                if !dialect.counts_quoted_breaks {
                    self.line -= spans.iter().map(|span| count_lines(&bytes[span.range.clone()])).sum::<u64>();
                }
                return Ok(Chunk { bytes, spans, line, is_last });
            }
            if length > MAX_ROW_BYTES {
                return Err(table.row_too_long(self.line));
            }
            length = (2 * length).min(MAX_ROW_BYTES + 2);
        }
    }
}

impl Iterator for Chunks<'_> {
    type Item = Result<Chunk>;

    fn next(&mut self) -> Option<Result<Chunk>> {
        let chunk = (!self.has_ended).then(|| self.read())?;
        self.has_ended = !chunk.as_ref().is_ok_and(|chunk| !chunk.is_last);
        Some(chunk)
    }
}

/// Where the row that holds the byte before `end` starts.
fn row_start(bytes: &[u8], spans: &[Span], end: usize) -> usize {
    let last = end.saturating_sub(1);
    let mut before = last - usize::from(bytes[..end].ends_with(b"\r\n"));
    while let Some(at) = memrchr2(b'\n', b'\r', &bytes[..before]) {
        match spans[..spans.partition_point(|span| span.range.start <= at)].last() {
            Some(span) if at < span.range.end => before = span.range.start,
            _ => return at + 1,
        }
    }
    0
}

/// Moves `end` back over this many rows that hold something. They wait for the next chunk, or are dropped with the last.
fn before_footer(bytes: &[u8], spans: &[Span], mut end: usize, dialect: &Dialect, mut rows: usize) -> usize {
    while rows > 0 && end > 0 {
        let row = &bytes[row_start(bytes, spans, end)..end];
        let is_filler =
            |&byte: &u8| byte.is_ascii_whitespace() || byte == dialect.delimiter || Some(byte) == dialect.quote;
        let is_comment = dialect.comment.as_ref().is_some_and(|comment| row.starts_with(comment.as_bytes()));
        rows -= usize::from(!is_comment && !row.iter().all(is_filler));
        end -= row.len();
    }
    end
}
