//! One file whose layout is known: where its rows start, and how a chunk of them becomes cells.

use std::fmt::Display;
use std::sync::Arc;

use encoding_rs::Encoding;
use indexmap::IndexSet;
use samefit_core::{Error, Result};

use super::chunks::{Chunk, MAX_ROW_BYTES};
use super::dialect::{Dialect, count_lines};
use super::grid::{Flaw, Grid, Row};
use crate::input::Input;

pub const MAX_COLUMNS: usize = 100_000;

/// Bounds the memory for a chunk whose rows leave out most of their cells. A chunk of full rows has fewer.
pub const MAX_CHUNK_CELLS: usize = MAX_ROW_BYTES + 2;

/// What the cells were before they were text.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    Delimited(u8),
    Sheet,
    Json,
}

pub struct Table {
    pub input: Input,
    pub origin: Origin,
    pub encoding: Option<&'static Encoding>,
    pub dialect: Dialect,
    /// The bytes before the first row of data, and that row's line.
    pub start: usize,
    pub first_line: u64,
    /// The columns that are known before the rows are read.
    pub names: Arc<IndexSet<String>>,
    /// The names that were made up for a gap in the header. Such a column is dropped if it is empty.
    pub unnamed: Vec<String>,
    pub headerless: bool,
    /// Other numbers of fields that a row may have, if those past the names are empty.
    pub widths: [usize; 2],
    pub short_rows: bool,
    pub footer: Option<usize>,
    pub notes: Vec<String>,
    pub split: fn(&Table, Chunk) -> Result<Block>,
}

/// A chunk's rows of data. Each has a cell for every name.
pub struct Block {
    pub grid: Grid,
    pub names: Arc<IndexSet<String>>,
    pub empty_rows: u64,
}

impl Origin {
    pub fn line_word(self) -> &'static str {
        if self == Self::Sheet { "row" } else { "line" }
    }
}

impl Table {
    /// A file of delimited rows, before its layout is worked out.
    pub fn new(input: Input, origin: Origin, encoding: Option<&'static Encoding>, dialect: Dialect) -> Self {
        Self {
            input,
            origin,
            encoding,
            dialect,
            start: 0,
            first_line: 1,
            names: Arc::default(),
            unnamed: Vec::new(),
            headerless: false,
            widths: [0; 2],
            short_rows: false,
            footer: None,
            notes: Vec::new(),
            split: Self::split_delimited,
        }
    }

    /// Small enough to stay in the processor's cache, and large enough that a wide table's batches have some rows.
    pub fn chunk_bytes(&self) -> usize {
        (self.names.len() << 12).clamp(1 << 20, 16 << 20)
    }

    pub fn error(&self, line: u64, problem: impl Display) -> Error {
        Error::file(format!("{}, {} {line}: {problem}", self.input.name(), self.origin.line_word()))
    }

    pub fn row_too_long(&self, line: u64) -> Error {
        let limit = MAX_ROW_BYTES >> 20;
        self.error(
            line,
            format!("this row is longer than the limit of {limit} MB. Does it open a quote and not close it?"),
        )
    }

    pub fn too_many_columns(&self, line: u64) -> Error {
        self.error(line, format!("the table has more than the limit of {MAX_COLUMNS} columns."))
    }

    pub fn too_sparse(&self, line: u64) -> Error {
        self.error(line, "nearly all of this wide table's cells are left out. Save it with one row for each value.")
    }

    pub fn flawed(&self, flaw: Flaw) -> Error {
        match flaw {
            Flaw::NotUtf8(line) => self.error(
                line,
                "this isn't UTF-8 text. Name the file's encoding, as in `read: {encoding: windows-1252}`, or save it as UTF-8.",
            ),
            Flaw::UnclosedQuote(line) => self.error(
                line,
                "a quote opens here and never closes, so the file may be cut off. \
                 If quotes are ordinary characters in this file, set `read: {quote: none}`.",
            ),
            Flaw::TextAfterQuote(line) => self.error(
                line,
                "a field that is quoted from here goes on after its closing quote. A quote inside a field should be doubled. \
                 If the file puts a backslash before it, set `read: {escape: '\\'}`; \
                 if quotes are ordinary characters, set `read: {quote: none}`.",
            ),
        }
    }

    /// The decoder puts U+FFFD for bytes that aren't text in the stated encoding.
    pub fn check_decoded(&self, chunk: &Chunk) -> Result<()> {
        if let Some(encoding) = self.encoding
            && let Some(at) = memchr::memmem::find(&chunk.bytes, "\u{fffd}".as_bytes())
        {
            let problem = format!("this isn't {} text. Check `read.encoding`.", encoding.name());
            return Err(self.error(chunk.line + count_lines(&chunk.bytes[..at]), problem));
        }
        Ok(())
    }

    fn split_delimited(&self, chunk: Chunk) -> Result<Block> {
        self.check_decoded(&chunk)?;
        let (is_last, width) = (chunk.is_last, self.names.len());
        let mut grid = match Grid::split(chunk, &self.dialect) {
            Ok((grid, None)) => grid,
            Ok((_, Some(flaw))) | Err(flaw) => return Err(self.flawed(flaw)),
        };
        let (mut rows, mut empty_rows) = (std::mem::take(&mut grid.rows), 0);
        if width > 1 {
            let all = rows.len();
            rows.retain(|&row| grid.cells(row).any(|cell| !cell.is_empty()));
            empty_rows = (all - rows.len()) as u64;
        }
        let is_sparse = rows.len() * width > MAX_CHUNK_CELLS;
        for row in rows.iter_mut().filter(|row| row.cells as usize != width) {
            let cells = row.cells as usize;
            if cells < width && self.short_rows {
                if is_sparse {
                    return Err(self.too_sparse(grid.line));
                }
                *row = grid.widen(*row, width as u32);
            } else if cells < width
                || !self.widths.contains(&cells)
                || grid.cells(*row).skip(width).any(|cell| !cell.is_empty())
            {
                return Err(self.ragged(&grid, *row));
            }
        }
        grid.rows = rows;
        if is_last && self.footer.is_none() {
            self.refuse_totals(&grid)?;
        }
        Ok(Block { grid, names: self.names.clone(), empty_rows })
    }

    fn ragged(&self, grid: &Grid, row: Row) -> Error {
        let (cells, width) = (row.cells as usize, self.names.len());
        let advice = match () {
            () if cells < width => {
                "The file may be cut off. If rows leave out their last values, set `read: {short_rows: true}`; \
                 `read.comment` and `read.skip_footer` pass over lines that aren't data."
            }
            () if width == 1 => {
                "If each line is one value, set `read: {delimiter: none}`; if a title is above the table, `read.skip`."
            }
            () => {
                "A value that holds the delimiter needs quotes around it. If the header was misread, see `read.skip`, `read.names` and `read.delimiter`."
            }
        };
        let (fields, columns) = (super::counted(cells as u64, "field"), super::counted(width as u64, "column"));
        let bounds = [row.first, row.first + row.cells].map(|at| grid.starts[at as usize] as usize);
        let shown = super::quoted(&grid.text[bounds[0]..bounds[1] - 1]);
        self.error(grid.line_of(row), format!("{shown} has {fields}, but the table has {columns}. {advice}"))
    }

    /// A row of totals would pass for data, and spoil every statistic.
    fn refuse_totals(&self, grid: &Grid) -> Result<()> {
        const LABELS: [&str; 10] =
            ["total", "totals", "grand total", "sum", "summe", "gesamt", "totale", "итого", "合计", "合計"];
        let is_label = |cell: &str| LABELS.contains(&cell.trim_end_matches(':').to_lowercase().as_str());
        let Some((&last, earlier @ [_, _, ..])) = grid.rows.split_last() else { return Ok(()) };
        match grid.cells(last).enumerate().find(|(_, cell)| !cell.is_empty()) {
            Some((column, label))
                if is_label(label)
                    && grid.cells(last).any(|cell| cell.bytes().any(|byte| byte.is_ascii_digit()))
                    && earlier.iter().all(|&row| grid.cell(row, column) != label) =>
            {
                let advice = "Set `read: {skip_footer: 1}` to leave it out, or `read: {skip_footer: 0}` if it is data.";
                Err(self.error(
                    grid.line_of(last),
                    format!("the last row, '{label}', looks like a row of totals. {advice}"),
                ))
            }
            _ => Ok(()),
        }
    }
}
