//! Works out a file's delimiter and column names from its first lines.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use indexmap::IndexSet;
use samefit_core::read::{Decimal, Symbol};
use samefit_core::{Error, Result};

use super::chunks::{self, Chunk, MAX_ROW_BYTES};
use super::dialect::{Dialect, count_lines};
use super::grid::{Flaw, Grid};
use super::header::{Line, Sample, is_remark};
use super::table::{MAX_COLUMNS, Origin, Table};
use super::{counted, number, quoted};
use crate::Request;

/// In order of preference where the lines can't tell: the others are rarely found inside values.
const DELIMITERS: [u8; 4] = *b"\t;|,";

const SAMPLE_LINES: usize = 100;

/// The start of a file, after any lines that `read.skip` passes over.
struct Head {
    bytes: Vec<u8>,
    start: usize,
    line: u64,
}

/// Fills in what `table` doesn't yet know about itself.
pub fn work_out(mut table: Table, request: &Request) -> Result<Table> {
    let read = request.read;
    let mut head = Head::read(&table, read.skip.unwrap_or(0))?;
    if table.origin != Origin::Sheet {
        let declared = head.take_declared_delimiter();
        let given = read.delimiter.map(|Symbol(byte)| byte.unwrap_or(b'\n')).or(declared);
        table.dialect.delimiter = given.map_or_else(|| head.find_delimiter(&table, request), Ok)?;
        table.origin = Origin::Delimited(table.dialect.delimiter);
    }
    let (grid, flaw) = head.split(&table.dialect).map_err(|flaw| table.flawed(flaw))?;
    if let Some(row) = grid.rows.iter().find(|row| row.cells as usize > MAX_COLUMNS) {
        return Err(table.too_many_columns(grid.line_of(*row)));
    }
    let sample = Sample::new(&grid, usual_width(&grid).0, request);
    let Some(first) = sample.lines.first() else {
        return match (flaw, &read.names) {
            (Some(flaw), _) => Err(table.flawed(flaw)),
            (None, Some(names)) => name_columns(table, names.iter().map(String::as_str)).map(|table| head.pass(table)),
            (None, None) => Err(Error::file(format!("{} is empty: it has no header and no rows.", table.input.name()))),
        };
    };
    if first.cells.iter().any(|cell| cell.contains('\0')) {
        return Err(table.flawed(Flaw::NotUtf8(first.number)));
    }
    let (at, is_header) = sample.find_header().map_err(|(line, problem)| table.error(line, problem))?;
    let top = &sample.lines[at];
    if let Some(flaw @ Flaw::TextAfterQuote(line)) = flaw
        && line == top.number
    {
        return Err(table.flawed(flaw));
    }
    if at > 0 {
        let (lines, shown) =
            (counted(at as u64, table.origin.line_word()), quoted(&first.filled().collect::<Vec<_>>().join(", ")));
        table.notes.push(format!("Passed over {lines} above the table, starting with {shown}."));
    }
    let (start, line) = if is_header { end_of(&grid, top) } else { (top.start, top.number) };
    (table.start, table.first_line) = (head.start + start, line);
    if !table.dialect.counts_quoted_breaks && is_header {
        table.first_line = top.number + 1;
    }
    let unusual = delimiter_name(table.dialect.delimiter).filter(|_| read.delimiter.is_none() && sample.width > 1);
    table.notes.splice(..0, unusual.map(|name| format!("Read fields between {name}.")));
    table.widths = [top.cells.len(), sample.width];
    table.short_rows = read.short_rows.unwrap_or(false);
    table.footer = read.skip_footer;
    if let Some(rows @ 1..) = table.footer {
        table.notes.push(format!("Left out the last {}.", counted(rows as u64, "row")));
    }
    match &read.names {
        Some(names) => name_columns(table, names.iter().map(String::as_str)),
        None if is_header => {
            let named = top.cells.iter().rposition(|cell| !cell.is_empty()).map_or(0, |last| last + 1);
            name_columns(table, top.cells.iter().copied().take(named.max(sample.width)))
        }
        None => {
            table.headerless = true;
            table.notes.push("There is no header, so the columns are numbered; `read.names` names them.".into());
            name_columns(table, top.cells.iter().map(|_| ""))
        }
    }
}

/// Commas go without saying.
fn delimiter_name(delimiter: u8) -> Option<&'static str> {
    match delimiter {
        b';' => Some("semicolons"),
        b'\t' => Some("tabs"),
        b'|' => Some("bars"),
        _ => None,
    }
}

/// The position and the number of the line after this one.
fn end_of(grid: &Grid, line: &Line) -> (usize, u64) {
    let end = line.end + usize::from(grid.text.as_bytes()[line.end - 1..].starts_with(b"\r\n"));
    (end, line.number + count_lines(&grid.text.as_bytes()[line.start..end]))
}

/// Numbers the columns that have no name, and the repeats of a name.
fn name_columns<'a>(mut table: Table, given: impl Iterator<Item = &'a str>) -> Result<Table> {
    let given: Vec<_> = given.map(str::trim).collect();
    if given.is_empty() {
        return Err(Error::recipe("`read.names` is empty. List a name for each column."));
    }
    let taken: IndexSet<_> = given.iter().copied().collect();
    let (mut names, mut repeats, mut renamed) = (IndexSet::new(), HashMap::new(), Vec::new());
    for (position, &cell) in given.iter().enumerate() {
        let stem = if cell.is_empty() { format!("column_{}", position + 1) } else { cell.into() };
        let mut name = stem.clone();
        while names.contains(&name) || name != cell && taken.contains(name.as_str()) {
            let repeat = repeats.entry(stem.clone()).and_modify(|repeat| *repeat += 1).or_insert(2);
            name = format!("{stem}_{repeat}");
        }
        if cell.is_empty() {
            table.unnamed.push(name.clone());
        } else if name != cell {
            renamed.push(name.clone());
        }
        names.insert(name);
    }
    if !renamed.is_empty() {
        table.notes.push(format!("Repeated column names became {}.", super::listed(&renamed)));
    }
    table.names = Arc::new(names);
    Ok(table)
}

/// The commonest number of fields above one, and how many rows have it. Lines that look like comments don't count.
fn usual_width(grid: &Grid) -> (usize, usize) {
    let mut rows = BTreeMap::new();
    for &row in grid.rows.iter().filter(|&&row| row.cells > 1) {
        *rows.entry(row.cells as usize).or_insert(0) += usize::from(!is_remark(grid.cell(row, 0).as_bytes()));
    }
    let (width, count) = rows.into_iter().max_by_key(|&(_, count)| count).unwrap_or((1, 0));
    let undivided = |row: &&super::grid::Row| row.cells == 1 && !grid.cell(**row, 0).is_empty();
    // Lines above a table may be undivided, but not most lines below its start.
    let below = grid.rows.iter().skip_while(|row| row.cells as usize != width).filter(undivided).count();
    let starts_divided = grid.rows.first().is_some_and(|row| row.cells as usize == width);
    if starts_divided || count > below.max(1) { (width, count.max(1)) } else { (1, 0) }
}

impl Head {
    fn read(table: &Table, skip: usize) -> Result<Self> {
        let (mut text, mut bytes) = (chunks::text_of(&table.input, table.encoding)?, Vec::new());
        let comment = table.dialect.comment.as_deref().map(str::as_bytes);
        let mut length = 16 << 10;
        loop {
            let ended = chunks::fill(&table.input, &mut text, &mut bytes, length)?;
            if ended && !bytes.ends_with(b"\n") {
                bytes.push(b'\n');
            }
            let is_end = |&at: &usize| bytes[at] == b'\n' || bytes.get(at + 1).is_some_and(|&next| next != b'\n');
            let mut ends = memchr::memchr2_iter(b'\n', b'\r', &bytes).filter(is_end).map(|at| at + 1);
            let start = ends.by_ref().take(skip).last().unwrap_or(0);
            let (mut end, mut lines) = (start, 0);
            while lines < SAMPLE_LINES
                && let Some(next) = ends.next()
            {
                let is_blank = bytes[end..next].iter().all(|&byte| byte.is_ascii_whitespace() || byte == b',');
                let is_comment = comment.map_or(is_remark(&bytes[end..]), |comment| bytes[end..].starts_with(comment));
                lines += usize::from(!is_blank && !is_comment);
                end = next;
            }
            if ended || lines == SAMPLE_LINES || lines > 3 && length >= 1 << 20 || lines > 0 && length >= 8 << 20 {
                return Ok(Self { bytes: bytes[start..end].into(), start, line: skip as u64 + 1 });
            }
            if length > MAX_ROW_BYTES {
                return Err(table.row_too_long(1 + count_lines(&bytes[..end])));
            }
            length = (4 * length).min(MAX_ROW_BYTES + 2);
        }
    }

    /// Makes the table start after these lines.
    fn pass(&self, table: Table) -> Table {
        Table { start: self.start + self.bytes.len(), ..table }
    }

    /// Reads a first line such as `sep=;`, which is there for Excel.
    fn take_declared_delimiter(&mut self) -> Option<u8> {
        let (delimiter, length) = match *self.bytes {
            [b's', b'e', b'p', b'=', delimiter, b'\r', b'\n', ..] => (delimiter, 7),
            [b's', b'e', b'p', b'=', delimiter, b'\r' | b'\n', ..] => (delimiter, 6),
            _ => return None,
        };
        let Symbol(delimiter) = String::from(char::from(delimiter)).try_into().ok()?;
        self.bytes.drain(..length);
        (self.start, self.line) = (self.start + length, self.line + 1);
        delimiter
    }

    fn split(&self, dialect: &Dialect) -> Result<(Grid, Option<Flaw>), Flaw> {
        let spans = dialect.spans(&self.bytes);
        Grid::split(Chunk { bytes: self.bytes.clone(), spans, line: self.line, is_last: false }, dialect)
    }

    /// The delimiter that gives the most rows the same number of fields.
    fn find_delimiter(&self, table: &Table, request: &Request) -> Result<u8> {
        let split =
            |delimiter| self.split(&Dialect { delimiter, ..table.dialect.clone() }).map_err(|flaw| table.flawed(flaw));
        let mut best = (0, false, b',');
        for delimiter in DELIMITERS.into_iter().filter(|delimiter| self.bytes.contains(delimiter)) {
            let (grid, flaw) = split(delimiter)?;
            let (rows, is_sound) = (usual_width(&grid).1, !matches!(flaw, Some(Flaw::TextAfterQuote(_))));
            if rows > 0 && (rows, is_sound) > (best.0, best.1) {
                best = (rows, is_sound, delimiter);
            }
        }
        let fitted = request.fit.and_then(|fit| fit.inferred.delimiter).map(|Symbol(byte)| byte.unwrap_or(b'\n'));
        match best {
            (0, ..) => Ok(fitted.unwrap_or(if request.read.decimal == Some(Decimal::Comma) { b';' } else { b',' })),
            (.., b',') => {
                // One name above lines such as `1,5` is a column with decimal commas.
                let (grid, _) = split(b'\n')?;
                let mut lines = grid.rows.iter().map(|&row| grid.cell(row, 0)).filter(|line| !line.is_empty());
                let is_one_column = lines.next().is_some_and(|name| !name.contains(','))
                    && request.read.names.as_ref().is_none_or(|names| names.len() == 1)
                    && lines
                        .filter(|line| line.contains(','))
                        .all(|line| number::parse(line, Decimal::Comma).is_some());
                Ok(if is_one_column { b';' } else { b',' })
            }
            (.., delimiter) => Ok(delimiter),
        }
    }
}
