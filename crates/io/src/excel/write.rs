//! Writes a workbook for people. Text is always a string, never a formula, and so is what a cell can't hold exactly.

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;
use rust_xlsxwriter::{Format, Workbook, Worksheet, XlsxError};
use samefit_core::time::DAY;
use samefit_core::{Error, Result, Type};

use super::{EPOCH, MAX_COLUMNS, MAX_ROWS, SERIALS};
use crate::sink::{Document, Draft};
use crate::text::values::{Cell, Values};

/// Excel shows no more of a number, and loses the rest when the cell is edited.
const MAX_DIGITS: usize = 15;

struct Book {
    workbook: Workbook,
    styles: Styles,
    rows: u32,
}

struct Styles {
    text: Format,
    integer: Format,
    date: Format,
    time: Format,
}

fn too_large(what: String) -> Error {
    Error::file(format!("An Excel sheet holds at most {what}. Write CSV or Parquet instead."))
}

pub fn document(schema: SchemaRef) -> Result<Box<dyn Document>> {
    if schema.fields().len() > MAX_COLUMNS {
        return Err(too_large(format!("{MAX_COLUMNS} columns")));
    }
    let mut workbook = Workbook::new();
    let mut start = || {
        let (sheet, bold) = (workbook.add_worksheet_with_constant_memory()?, Format::new().set_bold());
        for (field, column) in schema.fields().iter().zip(0..) {
            let least = if Type::of(field.data_type()).is_time() { 20 } else { 11 };
            sheet.set_column_width(column, (field.name().chars().count() + 2).clamp(least, 40) as f64)?;
            sheet.write_string_with_format(0, column, field.name(), &bold)?;
        }
        sheet.set_freeze_panes(1, 0).map(drop)
    };
    start().map_err(|error| Error::file(format!("Can't write a workbook: {error}")))?;
    let [text, integer, date, time] =
        ["@", "0", "yyyy-mm-dd", "yyyy-mm-dd hh:mm:ss"].map(|format| Format::new().set_num_format(format));
    Ok(Box::new(Book { workbook, styles: Styles { text, integer, date, time }, rows: 1 }))
}

impl Document for Book {
    fn add(&mut self, batch: &RecordBatch, out: &mut Draft) -> Result<()> {
        if self.rows as usize + batch.num_rows() > MAX_ROWS as usize {
            return Err(too_large(format!("{} rows below its header", MAX_ROWS - 1)));
        }
        let columns = Values::of_batch(batch)?;
        let sheet = self.workbook.worksheet_from_index(0).map_err(|error| out.failed(error))?;
        for row in 0..batch.num_rows() {
            for (values, column) in columns.iter().zip(0..) {
                self.styles.write(sheet, self.rows, column, values.get(row)).map_err(|error| match error {
                    XlsxError::MaxStringLengthExceeded => {
                        let name = batch.schema_ref().field(column.into()).name();
                        too_large(format!("32767 characters in a cell, and `{name}` has more in row {}", self.rows))
                    }
                    error => out.failed(error),
                })?;
            }
            self.rows += 1;
        }
        Ok(())
    }

    fn finish(mut self: Box<Self>, out: &mut Draft) -> Result<()> {
        self.workbook.save_to_writer(&mut *out).map_err(|error| out.failed(error))
    }
}

impl Styles {
    fn write(&self, sheet: &mut Worksheet, row: u32, column: u16, cell: Cell) -> Result<(), XlsxError> {
        let is_dated = |days: i64| SERIALS.contains(&(days + EPOCH));
        let written = match cell {
            Cell::Null => return Ok(()),
            Cell::Float(x) if x.is_nan() => return Ok(()),
            Cell::Float(x) if x.is_finite() => sheet.write_number(row, column, x),
            Cell::Boolean(b) => sheet.write_boolean(row, column, b),
            Cell::Integer(n) if n.unsigned_abs() < 10u64.pow(MAX_DIGITS as u32) => {
                sheet.write_number_with_format(row, column, n as f64, &self.integer)
            }
            Cell::Digits(digits) if digits.bytes().filter(u8::is_ascii_digit).count() <= MAX_DIGITS => {
                sheet.write_number(row, column, digits.parse::<f64>().expect("Arrow spells a number"))
            }
            Cell::Date(days) if is_dated(days) => {
                sheet.write_number_with_format(row, column, (days + EPOCH) as f64, &self.date)
            }
            Cell::Time { micros, nanos: 0, is_utc: false }
                if micros % 1000 == 0 && is_dated(micros.div_euclid(DAY)) =>
            {
                let serial = (micros + EPOCH * DAY) as f64 / DAY as f64;
                sheet.write_number_with_format(row, column, serial, &self.time)
            }
            _ => {
                let mut text = Vec::new();
                cell.write(&mut text, &mut String::new());
                sheet.write_string_with_format(row, column, String::from_utf8_lossy(&text), &self.text)
            }
        };
        written.map(drop)
    }
}
