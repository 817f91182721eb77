//! A page in the terminal.

use std::fmt;

use comfy_table::{CellAlignment, Table, presets};

use samefit_core::printable;

use super::{Grid, Page, Series};
use crate::words;

const MOST_FINDINGS: usize = 50;
const MOST_LINES: usize = 6;
const WIDEST_CELL: usize = 60;

impl fmt::Display for Page {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        writeln!(f, "{}\n", printable(&self.summary))?;
        if self.findings.is_empty() {
            writeln!(f, "No findings.")?;
        }
        for finding in self.findings.iter().take(MOST_FINDINGS) {
            writeln!(f, "- {}", printable(&finding.message))?;
        }
        if self.findings.len() > MOST_FINDINGS {
            writeln!(f, "And {} more, which the JSON and the HTML page hold.", self.findings.len() - MOST_FINDINGS)?;
        }
        let series: Vec<_> = self.maps.iter().chain(&self.trends).map(Series::grid).collect();
        for grid in self.grids.iter().chain(&series).filter(|grid| !grid.rows.is_empty()) {
            writeln!(f, "\n{grid}")?;
        }
        if !self.notes.is_empty() {
            writeln!(f)?;
        }
        self.notes.iter().try_for_each(|note| writeln!(f, "{}", printable(note)))
    }
}

impl Series {
    fn grid(&self) -> Grid {
        let lines = &self.lines[..self.lines.len().min(MOST_LINES)];
        let header: Vec<_> = ["", "rows"].into_iter().chain(lines.iter().map(|(name, _)| name.as_str())).collect();
        let show = |figure: f64| if self.is_share { words::percent(figure) } else { format!("{figure:.2}") };
        let row = |(at, (label, &rows)): (usize, (&String, &u64))| {
            let figures = lines.iter().map(|(_, line)| line.get(at).copied().flatten().map(show).unwrap_or_default());
            [label.clone(), words::count(rows)].into_iter().chain(figures).collect()
        };
        Grid::new(&self.title, &header, &[0], self.labels.iter().zip(&self.rows).enumerate().map(row))
    }
}

impl fmt::Display for Grid {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let cell = |text: &String| {
            let text = printable(text);
            text.char_indices().nth(WIDEST_CELL).map_or(text.clone(), |(end, _)| format!("{}…", &text[..end]))
        };
        let mut table = Table::new();
        table.load_style(presets::NOTHING).set_header(self.header.iter().map(cell));
        table.add_rows(self.rows.iter().map(|row| row.iter().map(cell)));
        for (at, column) in table.column_iter_mut().enumerate() {
            column.set_padding((2, 0));
            column.set_cell_alignment(if self.words.contains(&at) {
                CellAlignment::Left
            } else {
                CellAlignment::Right
            });
        }
        write!(f, "{}\n{}", printable(&self.title), table.trim_fmt())
    }
}
