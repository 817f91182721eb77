//! Writes CSV for programs: text as it is, and numbers that read back to the same bits.

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;
use samefit_core::Result;

use super::values::{Cell, Values};
use crate::sink::Lines;

pub struct Delimited {
    pub schema: SchemaRef,
    pub delimiter: u8,
}

/// Appends text, in quotes if it needs them.
pub fn field(text: &str, out: &mut Vec<u8>) {
    // All the usual delimiters are quoted, so that no reader has to wonder which is meant.
    let is_special = |byte| matches!(byte, b',' | b';' | b'\t' | b'|' | b'"' | b'\n' | b'\r');
    if !text.is_empty() && text.trim_ascii().len() == text.len() && !text.bytes().any(is_special) {
        return out.extend_from_slice(text.as_bytes());
    }
    for part in text.split('"') {
        out.push(b'"');
        out.extend_from_slice(part.as_bytes());
        out.push(b'"');
    }
}

impl Lines for Delimited {
    fn header(&self) -> Vec<u8> {
        let mut out = Vec::new();
        for column in self.schema.fields() {
            field(column.name(), &mut out);
            out.push(self.delimiter);
        }
        out.pop();
        out.push(b'\n');
        out
    }

    fn encode(&self, batch: &RecordBatch, out: &mut Vec<u8>) -> Result<()> {
        let (columns, mut scratch) = (Values::of_batch(batch)?, String::new());
        for row in 0..batch.num_rows() {
            for (position, column) in columns.iter().enumerate() {
                if position > 0 {
                    out.push(self.delimiter);
                }
                match column.get(row) {
                    // Most readers would skip an empty line.
                    Cell::Null if columns.len() == 1 => out.extend_from_slice(b"\"\""),
                    Cell::Text(text) | Cell::Json(text) => field(text, out),
                    cell => cell.write(out, &mut scratch),
                }
            }
            out.push(b'\n');
        }
        Ok(())
    }
}
