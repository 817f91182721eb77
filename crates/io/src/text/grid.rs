//! A chunk of text with the position of every cell.

use std::ops::Range;

use wide::u8x16;

use super::chunks::Chunk;
use super::dialect::{Dialect, Span, SpanKind, count_lines};

/// Bytes after the text, so that a fixed-size window can be loaded from any cell.
pub const PADDING: usize = 64;

#[derive(Clone, Copy, Debug)]
pub struct Row {
    /// Where its cells are in [`Grid::starts`].
    pub first: u32,
    pub cells: u32,
    /// Lines between the chunk's start and its own.
    pub line: u32,
}

pub struct Grid {
    /// Followed by [`PADDING`].
    pub text: String,
    /// Where each cell starts. It ends one byte before the next one starts.
    pub starts: Vec<u32>,
    pub rows: Vec<Row>,
    /// The number of the chunk's first line.
    pub line: u64,
    pub quote: Option<u8>,
    /// No cell has spaces or quotes around it.
    pub is_bare: bool,
}

/// Something wrong with a chunk's text, and the line that it is on.
#[derive(Clone, Copy, Debug)]
pub enum Flaw {
    NotUtf8(u64),
    UnclosedQuote(u64),
    TextAfterQuote(u64),
}

impl Grid {
    /// Also returns the first flaw in the quoting, which is read past as well as can be.
    pub fn split(chunk: Chunk, dialect: &Dialect) -> Result<(Self, Option<Flaw>), Flaw> {
        let Chunk { mut bytes, spans, line, .. } = chunk;
        let line_at = |bytes: &[u8], at: usize| line + count_lines(&bytes[..at]);
        let flaw = spans.iter().find_map(|span| match span.kind {
            SpanKind::Unclosed => Some(Flaw::UnclosedQuote(line_at(&bytes, span.range.start))),
            SpanKind::Comment => None,
            _ if dialect.is_edge(bytes[span.range.end..].iter()) => None,
            _ => Some(Flaw::TextAfterQuote(line_at(&bytes, span.range.start))),
        });
        let tab = if dialect.delimiter == b'\t' { b' ' } else { b'\t' };
        let is_bare = spans.is_empty() && memchr::memchr2(b' ', tab, &bytes).is_none();
        bytes.resize(bytes.len() + PADDING, 0);
        let (starts, mut rows) = find_cells(&bytes, &spans, dialect);
        let mut comments = spans.iter().filter(|span| span.kind == SpanKind::Comment).peekable();
        if comments.peek().is_some() {
            rows.retain(|row| {
                comments.next_if(|span| span.range.start == starts[row.first as usize] as usize).is_none()
            });
        }
        for span in spans.iter().filter(|span| span.kind == SpanKind::Escaped) {
            dialect.unescape(&mut bytes[span.range.clone()]);
        }
        let text = String::from_utf8(bytes)
            .map_err(|error| Flaw::NotUtf8(line_at(error.as_bytes(), error.utf8_error().valid_up_to())))?;
        Ok((Self { text, starts, rows, line, quote: dialect.quote, is_bare }, flaw))
    }

    /// Where a cell's value is, inside any spaces and quotes.
    #[inline(always)]
    pub fn range(&self, row: Row, column: usize) -> Range<usize> {
        let at = row.first as usize + column;
        let bounds = &self.starts[at..at + 2];
        let range = bounds[0] as usize..bounds[1] as usize - 1;
        if self.is_bare { range } else { self.inside(range) }
    }

    #[inline(always)]
    fn inside(&self, Range { mut start, mut end }: Range<usize>) -> Range<usize> {
        let bytes = self.text.as_bytes();
        while start < end && matches!(bytes[start], b' ' | b'\t') {
            start += 1;
        }
        while start < end && matches!(bytes[end - 1], b' ' | b'\t') {
            end -= 1;
        }
        if start + 1 < end && Some(bytes[start]) == self.quote && bytes[end - 1] == bytes[start] {
            return start + 1..end - 1;
        }
        start.min(end)..end
    }

    #[inline(always)]
    pub fn cell(&self, row: Row, column: usize) -> &str {
        &self.text[self.range(row, column)]
    }

    /// Whether the cell's very first byte is a quote.
    pub fn is_quoted(&self, row: Row, column: usize) -> bool {
        Some(self.text.as_bytes()[self.starts[row.first as usize + column] as usize]) == self.quote
    }

    pub fn cells(&self, row: Row) -> impl Iterator<Item = &str> {
        (0..row.cells as usize).map(move |column| self.cell(row, column).trim_ascii())
    }

    pub fn line_of(&self, row: Row) -> u64 {
        self.line + u64::from(row.line)
    }

    /// The same row with empty cells after its own.
    pub fn widen(&mut self, row: Row, cells: u32) -> Row {
        let (first, end) = (self.starts.len(), (row.first + row.cells) as usize);
        self.starts.extend_from_within(row.first as usize..end);
        self.starts.resize(first + cells as usize + 1, self.starts[end]);
        self.is_bare = false;
        Row { first: first as u32, cells, line: row.line }
    }
}

/// One column of a grid.
#[derive(Clone, Copy)]
pub struct Cells<'a> {
    pub grid: &'a Grid,
    pub column: usize,
}

impl<'a> Cells<'a> {
    pub fn len(self) -> usize {
        self.grid.rows.len()
    }

    /// Visits the cells of some rows, each with its position among those. This is the innermost loop of reading.
    #[inline(always)]
    pub fn each_range(self, rows: Range<usize>, mut visit: impl FnMut(usize, Range<usize>)) {
        let (grid, rows) = (self.grid, self.grid.rows[rows].iter().enumerate());
        if grid.is_bare {
            let starts = grid.starts.get(self.column..).unwrap_or_default();
            for (at, row) in rows {
                let bounds = &starts[row.first as usize..][..2];
                visit(at, bounds[0] as usize..bounds[1] as usize - 1);
            }
        } else {
            for (at, &row) in rows {
                visit(at, grid.range(row, self.column));
            }
        }
    }

    #[inline(always)]
    pub fn iter(self) -> impl Iterator<Item = (Row, &'a str)> {
        self.grid.rows.iter().map(move |&row| (row, self.grid.cell(row, self.column)))
    }
}

/// A bit for each byte of `block` that equals `byte`.
#[inline(always)]
fn positions(block: &[u8x16; 4], byte: u8) -> u64 {
    let equal = block.map(|lanes| u64::from(lanes.simd_eq(u8x16::splat(byte)).to_bitmask()));
    equal[0] | equal[1] << 16 | equal[2] << 32 | equal[3] << 48
}

/// Finds delimiters and line breaks 64 bytes at a time, as bit masks.
fn find_cells(bytes: &[u8], mut spans: &[Span], dialect: &Dialect) -> (Vec<u32>, Vec<Row>) {
    const GROUP: usize = 6;
    let (mut starts, mut count, mut rows) = (vec![0; bytes.len() / 6 + 2 * 64], 1, Vec::new());
    let (mut first, mut row_line, mut line, mut after_return) = (0, 0, 0, 0);
    for (block, base) in bytes.as_chunks::<64>().0.iter().zip((0..).step_by(64)) {
        let block = std::array::from_fn(|part| u8x16::new(block.as_chunks().0[part]));
        let mut hidden = 0;
        while let [Span { range, .. }, later @ ..] = spans
            && range.start < base + 64
        {
            hidden |= u64::MAX << range.start.saturating_sub(base) & u64::MAX >> (base + 64).saturating_sub(range.end);
            if range.end > base + 64 {
                break;
            }
            spans = later;
        }
        let (feeds, returns) = (positions(&block, b'\n'), positions(&block, b'\r'));
        let mut cuts = (positions(&block, dialect.delimiter) | feeds | returns) & !hidden;
        let breaks = returns | feeds & !(returns << 1 | after_return);
        after_return = returns >> 63;
        let counted = if dialect.counts_quoted_breaks { breaks } else { breaks & !hidden };
        let mut ends = feeds | returns;
        while ends != 0 {
            let bit = ends & ends.wrapping_neg();
            line += u32::from(counted & bit != 0);
            if hidden & bit == 0 {
                let next = count as u32 + (cuts & (bit - 1)).count_ones();
                // The second half of a Windows line end closes no row.
                if breaks & bit != 0 {
                    rows.push(Row { first, cells: next - first, line: row_line });
                }
                (first, row_line) = (next, line);
            }
            ends ^= bit;
        }
        if starts.len() < count + 64 + GROUP {
            starts.resize(2 * starts.len(), 0);
        }
        // Writing a whole group, whether or not it is all needed, spares a branch that can't be predicted.
        let mut at = count;
        count += cuts.count_ones() as usize;
        while at < count {
            for start in &mut starts[at..at + GROUP] {
                *start = base as u32 + cuts.trailing_zeros() + 1;
                cuts &= cuts.wrapping_sub(1);
            }
            at += GROUP;
        }
    }
    starts.truncate(count);
    (starts, rows)
}
