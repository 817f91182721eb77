//! Writes an object for each row, with every column's key.

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;
use samefit_core::Result;

use crate::sink::Lines;
use crate::text::values::{Cell, Values};

struct Objects {
    /// Each with the punctuation around it.
    keys: Vec<Vec<u8>>,
}

pub fn encoder(schema: SchemaRef) -> Result<Box<dyn Lines>> {
    let keys = schema.fields().iter().enumerate().map(|(position, field)| {
        let mut key = if position == 0 { Vec::new() } else { vec![b','] };
        string(field.name(), &mut key);
        key.push(b':');
        key
    });
    Ok(Box::new(Objects { keys: keys.collect() }))
}

fn string(text: &str, out: &mut Vec<u8>) {
    serde_json::to_writer(out, text).expect("a vector takes any text");
}

impl Lines for Objects {
    fn header(&self) -> Vec<u8> {
        Vec::new()
    }

    fn encode(&self, batch: &RecordBatch, out: &mut Vec<u8>) -> Result<()> {
        let (columns, mut scratch) = (Values::of_batch(batch)?, String::new());
        for row in 0..batch.num_rows() {
            out.push(b'{');
            for (key, column) in self.keys.iter().zip(&columns) {
                out.extend_from_slice(key);
                match column.get(row) {
                    Cell::Null => out.extend_from_slice(b"null"),
                    // JSON has no such numbers. These are the spellings that Spark reads.
                    Cell::Float(x) if x.is_nan() => out.extend_from_slice(b"null"),
                    Cell::Float(x) if x.is_infinite() => string(if x > 0.0 { "Infinity" } else { "-Infinity" }, out),
                    Cell::Text(text) => string(text, out),
                    cell @ (Cell::Date(_) | Cell::Time { .. }) => {
                        out.push(b'"');
                        cell.write(out, &mut scratch);
                        out.push(b'"');
                    }
                    cell => cell.write(out, &mut scratch),
                }
            }
            out.extend_from_slice(b"}\n");
        }
        Ok(())
    }
}
