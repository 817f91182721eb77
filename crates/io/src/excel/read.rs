//! Reads a sheet by spelling its cells as CSV, so that titles, headers and types are found as in any text file.

use std::error::Error as StdError;
use std::fs::File;
use std::io::{self, BufReader, BufWriter, Read, Seek, Write};

use calamine::{DataRef, ExcelDateTime, Reader as _, SheetType, SheetVisible, Xlsx};
use samefit_core::read::{Decimal, Sheet};
use samefit_core::time::{self, DAY};
use samefit_core::{Error, Progress, Result, Source, did_you_mean};

use super::{EPOCH, MAX_COLUMNS, MAX_ROWS, SERIALS};
use crate::input::{Input, Reader};
use crate::text::dialect::Dialect;
use crate::text::number::Number;
use crate::text::source::TextSource;
use crate::text::table::{Origin, Table};
use crate::text::values::Cell;
use crate::text::{layout, listed, write};
use crate::{Request, format, guard};

/// Rows times columns, empty cells included.
const MAX_CELLS: usize = 500_000_000;

type Workbook = Xlsx<BufReader<Box<dyn Reader>>>;

pub fn open(inputs: Vec<Input>, request: &Request) -> Result<Box<dyn Source + Send>> {
    TextSource::open(inputs.iter().map(|input| table(input, request)).collect::<Result<_>>()?, request)
}

fn decoding<T, E: Into<Box<dyn StdError>>>(input: &Input, decode: impl FnOnce() -> Result<T, E>) -> Result<T> {
    guard::decoding(input.name(), "an Excel workbook", decode)
}

fn table(input: &Input, request: &Request) -> Result<Table> {
    if !matches!(format::extension(input.name()).as_str(), "xlsx" | "xlsm") {
        return Err(input.unreadable("of the formats for workbooks, only .xlsx and .xlsm are read. Save it as .xlsx"));
    }
    let reader = BufReader::new(input.reader()?);
    let mut workbook = decoding(input, || Xlsx::new(reader))?;
    let sheet = choose(input, &mut workbook, request.read.sheet.as_ref())?;
    let rows = spell(input, &mut workbook, &sheet, request)?;
    let text = Input::spool(&format!("sheet `{sheet}` of {}", input.name()), rows)?;
    let dialect = Dialect { delimiter: b',', quote: Some(b'"'), counts_quoted_breaks: false, ..Dialect::LINES };
    let dialect = Dialect { comment: request.read.comment.clone().filter(|comment| !comment.is_empty()), ..dialect };
    let mut table = layout::work_out(Table::new(text, Origin::Sheet, None, dialect), request)?;
    table.notes.extend((workbook.sheet_names().len() > 1).then(|| format!("Read the sheet `{sheet}`.")));
    Ok(table)
}

fn choose(input: &Input, workbook: &mut Workbook, wanted: Option<&Sheet>) -> Result<String> {
    let sheets = workbook.sheets_metadata().iter().filter(|sheet| sheet.typ == SheetType::WorkSheet);
    let (names, visible): (Vec<_>, Vec<_>) =
        sheets.map(|s| (s.name.clone(), s.visible == SheetVisible::Visible)).unzip();
    let absent = |sheet: String, hint: String| {
        Error::file(format!("{} has no sheet {sheet}.{hint} Its sheets are {}.", input.name(), listed(&names)))
    };
    match wanted {
        Some(Sheet::Name(name)) => names
            .iter()
            .find(|known| *known == name)
            .cloned()
            .ok_or_else(|| absent(format!("`{name}`"), did_you_mean(name, names.iter().map(String::as_str)))),
        // In YAML, the name of a sheet called 2024 is a number.
        Some(Sheet::Position(position)) => (names.iter().find(|name| **name == position.to_string()))
            .or(names.get(position.wrapping_sub(1)))
            .cloned()
            .ok_or_else(|| absent(position.to_string(), " They count from 1.".into())),
        None => {
            let (mut tables, mut notes) = (Vec::new(), Vec::new());
            for (name, _) in names.iter().zip(visible).filter(|&(_, is_visible)| is_visible) {
                match decoding(input, || contents(workbook, name))? {
                    Contents::Nothing => {}
                    Contents::Notes => notes.push(name.clone()),
                    Contents::Table => tables.push(name.clone()),
                }
            }
            let used = if tables.is_empty() { notes } else { tables };
            match &used[..] {
                [] => Err(Error::file(format!("{} is empty: no visible sheet holds anything.", input.name()))),
                [only] => Ok(only.clone()),
                [first, ..] => Err(Error::file(format!(
                    "{} has several sheets: {}. Choose one, as in `read: {{sheet: {first:?}}}`.",
                    input.name(),
                    listed(&used)
                ))),
            }
        }
    }
}

enum Contents {
    Nothing,
    /// A few lines of text in one column.
    Notes,
    Table,
}

fn contents(workbook: &mut Workbook, sheet: &str) -> Result<Contents, calamine::XlsxError> {
    let (mut cells, mut first_column) = (workbook.worksheet_cells_reader(sheet)?, None);
    while let Some(cell) = cells.next_cell()? {
        let (row, column) = cell.get_position();
        match cell.get_value() {
            DataRef::Empty => {}
            DataRef::String(_) | DataRef::SharedString(_)
                if row < 30 && *first_column.get_or_insert(column) == column => {}
            _ => return Ok(Contents::Table),
        }
    }
    Ok(first_column.map_or(Contents::Nothing, |_| Contents::Notes))
}

/// The sheet's rows in a temporary file. Reading gives them as lines, all as wide as the widest.
struct Rows {
    file: BufReader<File>,
    /// The bytes and the fields of each row.
    sizes: std::vec::IntoIter<(usize, usize)>,
    width: usize,
    line: io::Cursor<Vec<u8>>,
}

impl Read for Rows {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        if self.line.position() == self.line.get_ref().len() as u64
            && let Some((bytes, fields)) = self.sizes.next()
        {
            let mut line = vec![b','; if fields == 0 { 0 } else { bytes + self.width - fields }];
            self.file.read_exact(&mut line[..bytes])?;
            line.push(b'\n');
            self.line = io::Cursor::new(line);
        }
        self.line.read(out)
    }
}

fn spell(input: &Input, workbook: &mut Workbook, sheet: &str, request: &Request) -> Result<Rows> {
    let unspooled = |error| input.unreadable(format!("a temporary file can't be written: {error}"));
    let mut file = BufWriter::new(tempfile::tempfile().map_err(unspooled)?);
    let (is_1904, skip) = (workbook.has_1904_epoch(), request.read.skip.unwrap_or(0));
    let mut cells = decoding(input, || workbook.worksheet_cells_reader(sheet))?;
    let (mut sizes, mut field, mut last, mut width) = (Vec::<(usize, usize)>::new(), Vec::new(), None, 0);
    while let Some(cell) = decoding(input, || cells.next_cell_with_formula_metadata())? {
        let (row, column) = (cell.pos.0 as usize, cell.pos.1 as usize);
        if last.replace(cell.pos) >= Some(cell.pos) || cell.pos.0 >= MAX_ROWS || column >= MAX_COLUMNS {
            return Err(guard::damaged(input.name(), "an Excel workbook", "its cells are out of order"));
        }
        if cell.value == DataRef::Empty && cell.formula.is_some() && row >= skip {
            let place = rust_xlsxwriter::utility::row_col_to_cell(cell.pos.0, column as u16);
            let advice = "Open the workbook in a spreadsheet program and save it";
            return Err(input.unreadable(format!("the formula in {place} of `{sheet}` has no stored result. {advice}")));
        }
        if cell.value == DataRef::Empty || row < skip {
            continue;
        }
        if row >= sizes.len() {
            sizes.resize(row + 1, (0, 0));
            if row % 1024 == 0 {
                request.settings.report(Progress { stage: "reading", rows: row as u64, total: None })?;
            }
        }
        let (bytes, fields) = &mut sizes[row];
        field.clear();
        field.resize(column + 1 - (*fields).max(1), b',');
        spell_cell(&cell.value, is_1904, request.read.decimal, &mut field);
        (*bytes, *fields) = (*bytes + field.len(), column + 1);
        file.write_all(&field).map_err(unspooled)?;
        width = width.max(column + 1);
        if sizes.len() * width > MAX_CELLS {
            return Err(input.unreadable(format!("`{sheet}` spans more than the limit of {MAX_CELLS} cells")));
        }
    }
    let mut file = file.into_inner().map_err(|error| unspooled(error.into_error()))?;
    file.rewind().map_err(unspooled)?;
    Ok(Rows { file: BufReader::new(file), sizes: sizes.into_iter(), width, line: io::Cursor::default() })
}

fn spell_cell(value: &DataRef, is_1904: bool, decimal: Option<Decimal>, out: &mut Vec<u8>) {
    let mut text = |text: &str| write::field(text.trim_ascii(), out);
    match value {
        DataRef::Empty => {}
        DataRef::SharedString(cell) => text(cell),
        DataRef::String(cell) | DataRef::DateTimeIso(cell) | DataRef::DurationIso(cell) => text(cell),
        DataRef::Bool(b) => text(&b.to_string()),
        DataRef::Error(error) => text(&error.to_string()),
        DataRef::DateTime(moment) => text(&spell_moment(moment, is_1904)),
        DataRef::Int(n) => text(&n.to_string()),
        &DataRef::Float(x) => match Number::Float(x).to_integer() {
            Some(n) => Cell::Integer(n).write(out, &mut String::new()),
            None if decimal == Some(Decimal::Comma) => text(&zmij::Buffer::new().format(x).replace('.', ",")),
            None => Cell::Float(x).write(out, &mut String::new()),
        },
    }
}

/// Excel keeps times to the millisecond. A time of day or a duration becomes text, and so does a date that isn't one.
fn spell_moment(moment: &ExcelDateTime, is_1904: bool) -> String {
    let serial = moment.as_f64();
    let micros = ((serial * (DAY / 1000) as f64).round() as i64).saturating_mul(1000);
    if moment.is_duration() || (0..DAY).contains(&micros) {
        let (sign, clock) = (if micros < 0 { "-" } else { "" }, time::format_time((micros % time::HOUR).abs()));
        return format!("{sign}{:02}{}", (micros / time::HOUR).abs(), &clock["1970-01-01 00".len()..]);
    }
    let day = micros.div_euclid(DAY) + if is_1904 { 1462 } else { 0 };
    let days = match day {
        1..60 => day + 1 - EPOCH,
        _ if SERIALS.contains(&day) => day - EPOCH,
        _ => return format!("day {serial}"),
    };
    match micros.rem_euclid(DAY) {
        0 => time::format_date(days),
        clock => time::format_time(days * DAY + clock),
    }
}
