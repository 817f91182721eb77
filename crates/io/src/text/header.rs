//! Tells a title from a header, and a header from data. A header shows itself by words above numbers or dates.

use std::collections::HashSet;

use samefit_core::read::Decimal;

use super::evidence::is_spelled_missing;
use super::grid::Grid;
use super::number::{self, Number};
use super::{date, quoted};
use crate::Request;

/// How far down a header is looked for.
const MAX_TITLE_LINES: usize = 40;

/// A row that holds something.
pub struct Line<'a> {
    pub cells: Vec<&'a str>,
    pub number: u64,
    /// Its bytes in the grid's text, with the first byte of its line break.
    pub start: usize,
    pub end: usize,
    after_gap: bool,
    kinds: Vec<Kind>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    Missing,
    Word,
    Number,
    Date,
}

impl Line<'_> {
    pub fn filled(&self) -> impl Iterator<Item = &str> {
        self.cells.iter().copied().filter(|cell| !cell.is_empty())
    }

    fn is_remark(&self) -> bool {
        is_remark(self.cells[0].as_bytes())
    }
}

/// Whether a line looks like a comment, unlike one that starts with `#1001` or a column called `#`.
pub fn is_remark(line: &[u8]) -> bool {
    matches!(line, [b'#', b' ' | b'#', ..])
}

/// The first rows of a file.
pub struct Sample<'a> {
    pub lines: Vec<Line<'a>>,
    /// The usual number of fields.
    pub width: usize,
    /// How many columns hold anything.
    used: usize,
    request: &'a Request<'a>,
}

/// A line number, and what is unclear about that line.
type Unclear = (u64, String);

impl<'a> Sample<'a> {
    pub fn new(grid: &'a Grid, width: usize, request: &'a Request) -> Self {
        let markers: HashSet<_> = request.read.markers("").iter().map(ToString::to_string).collect();
        let kind = |cell: &&str| match () {
            () if !cell.contains(char::is_alphanumeric) || is_spelled_missing(cell) || markers.contains(*cell) => {
                Kind::Missing
            }
            () if as_number(cell).is_some() => Kind::Number,
            () if date::parse(cell).is_some() => Kind::Date,
            () => Kind::Word,
        };
        let (mut lines, mut after_gap) = (Vec::new(), false);
        for &row in &grid.rows {
            if grid.cells(row).all(str::is_empty) {
                after_gap = true;
                continue;
            }
            let cells: Vec<_> = grid.cells(row).collect();
            let [start, end] = [row.first, row.first + row.cells].map(|at| grid.starts[at as usize] as usize);
            let (kinds, after_gap) = (cells.iter().map(kind).collect(), std::mem::take(&mut after_gap));
            lines.push(Line { cells, number: grid.line_of(row), start, end, after_gap, kinds });
        }
        let holds =
            |column: usize| lines.iter().any(|line| line.cells.len() == width && !line.cells[column].is_empty());
        let used = (0..width).filter(|&column| holds(column)).count();
        Self { lines, width, used, request }
    }

    /// Which line starts the table, and whether it is a header.
    pub fn find_header(&self) -> Result<(usize, bool), Unclear> {
        let read = self.request.read;
        let was_headerless = self.request.fit.is_some_and(|fit| fit.inferred.headerless);
        if let (Some(names), None) = (&read.names, read.header)
            && let Some(at) = self.lines.iter().position(|line| line.filled().eq(names.iter().map(String::as_str)))
            && self.lines[..at].iter().all(|line| !self.is_full(line))
        {
            return Ok((at, true));
        }
        let header = read.header.or((read.names.is_some() || was_headerless).then_some(false));
        let at = match header {
            _ if read.skip.is_some() => 0,
            Some(false) => {
                let is_title =
                    |line: &Line| line.cells.len() < self.width && (line.cells.len() == 1 || line.is_remark());
                self.lines.iter().position(|line| !is_title(line)).unwrap_or(0)
            }
            _ => self.proven_header().map_or_else(|| self.below_titles(), Ok)?,
        };
        Ok((at, header.map_or_else(|| self.is_header(at), Ok)?))
    }

    fn is_full(&self, line: &Line) -> bool {
        2 * line.filled().count() > self.used
    }

    /// Over the columns that hold mostly numbers or mostly dates below this line: how many of its cells are
    /// something else, and how many are the same.
    fn above_figures(&self, at: usize) -> (usize, usize) {
        let (line, below) = (&self.lines[at], &self.lines[at + 1..]);
        let (mut unlike, mut alike) = (0, 0);
        for (column, &own) in line.kinds.iter().enumerate().filter(|(_, own)| **own != Kind::Missing) {
            let count = |kind: &Kind| below.iter().filter(|line| line.kinds.get(column) == Some(kind)).count();
            match [Kind::Date, Kind::Number, Kind::Word].into_iter().max_by_key(count) {
                Some(Kind::Word) => {}
                usual if usual == Some(own) => alike += 1,
                _ => unlike += 1,
            }
        }
        (unlike, alike)
    }

    fn is_surely_header(&self, at: usize) -> bool {
        let line = &self.lines[at];
        let known = |fit: crate::Fit| line.filled().filter(|&cell| fit.types.contains_key(cell)).count();
        let numbers = self.numbers(at);
        let counts_up = numbers.len() > 1 && numbers.windows(2).all(|pair| pair[1] == pair[0] + 1.0);
        self.request.fit.is_some_and(|fit| 2 * known(fit) > line.filled().count())
            || matches!(self.above_figures(at), (1.., 0))
            || counts_up
                && ((1900.0..2100.0).contains(&numbers[0])
                    || numbers[0] == 0.0 && numbers.len() >= self.used.max(4) - 1)
    }

    fn numbers(&self, at: usize) -> Vec<f64> {
        self.lines[at].filled().filter_map(as_number).map(Number::to_float).collect()
    }

    /// A sure header with nothing above it that could be a part of the table.
    fn proven_header(&self) -> Option<usize> {
        let mut candidate = None;
        for (at, line) in self.lines.iter().enumerate().take(MAX_TITLE_LINES).filter(|(_, line)| self.is_full(line)) {
            let fits = line.cells.len() + 1 >= self.width;
            let is_sure = fits && self.is_surely_header(at);
            if !is_sure && line.cells.len() == self.width && self.above_figures(at).1 > 0 && !line.is_remark() {
                break;
            }
            if is_sure {
                candidate = Some(at);
            }
            // A sentence with commas can look like a header, but then a gap divides it from the real one.
            let next =
                self.lines[at + 1..].iter().position(|line| self.is_full(line)).map_or(at, |found| at + 1 + found);
            let is_apart = self.lines[at + 1..=next].iter().any(|line| line.after_gap);
            if !is_apart && !line.is_remark() && (fits || !self.ends_in_gap(at)) {
                break;
            }
        }
        candidate
    }

    /// Whether this line is one of a block of short ones, such as an export's details, with a gap below it.
    fn ends_in_gap(&self, at: usize) -> bool {
        let next = self.lines[at + 1..].iter().find(|line| line.after_gap || line.cells.len() >= self.width);
        next.is_some_and(|line| line.after_gap)
    }

    /// Where the table starts if its columns give no proof: below remarks and lines that are mostly empty.
    fn below_titles(&self) -> Result<usize, Unclear> {
        let is_title = |at: usize| {
            let line = &self.lines[at];
            let is_sparse = !self.is_full(line) && (self.used > 2 || !line.cells[0].is_empty());
            is_sparse || line.cells.len() != self.width && (line.is_remark() || self.ends_in_gap(at))
        };
        let at = (0..self.lines.len()).find(|&at| !is_title(at)).unwrap_or(0);
        let (first, top) = (&self.lines[0], &self.lines[at]);
        let is_data = self.above_figures(at).1 > 0;
        if at == 0 || is_data && !top.after_gap && self.lines[at - 1].cells.len() == self.width {
            Ok(at.saturating_sub(1))
        } else if top.after_gap || first.is_remark() || self.used > 2 {
            Ok(at)
        } else {
            let (shown, skip) = (quoted(first.cells[0]), top.number - 1);
            let advice = format!(
                "Set `read: {{skip: {skip}}}` for a title, or `read: {{skip: 0}}` with `read.delimiter` for a header."
            );
            Err((first.number, format!("{shown} could be a title or a header. {advice}")))
        }
    }

    fn is_header(&self, at: usize) -> Result<bool, Unclear> {
        let (line, numbers) = (&self.lines[at], self.numbers(at));
        let (words, figures) = self.above_figures(at);
        let rises = numbers.len() > 2 && numbers.is_sorted();
        if figures <= words || words > 0 && rises || self.is_surely_header(at) {
            return Ok(true);
        }
        let recurs = |(column, cell): (usize, &&str)| {
            !cell.is_empty() && self.lines[at + 1..].iter().any(|line| line.cells.get(column) == Some(cell))
        };
        if words == 0
            && !rises
            && (numbers.iter().any(|x| x.fract() != 0.0) || line.cells.iter().enumerate().any(recurs))
        {
            return Ok(false);
        }
        let advice =
            "Set `read: {header: true}` if it names the columns; otherwise `read: {header: false}` or `read.names`.";
        Err((line.number, format!("the first row has numbers or dates, so it could be a header or data. {advice}")))
    }
}

fn as_number(cell: &str) -> Option<Number> {
    number::parse(cell, Decimal::Point).or_else(|| number::parse(cell, Decimal::Comma))
}
