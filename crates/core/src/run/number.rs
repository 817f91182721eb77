//! Gives each row its position in the table, although parts are decoded side by side and their sizes aren't known.

use std::sync::Arc;
use std::sync::mpsc::channel;

use arrow_array::{ArrayRef, Int64Array, RecordBatch};
use arrow_schema::{DataType, Field, Schema};

use crate::error::{Error, Result};
use crate::source::{Part, Parts};

/// Adds the positions as a last column. A part waits for the one before it to say where that ends, which can't
/// deadlock as parts are started in order.
pub fn numbered(parts: Parts<'_>) -> Parts<'_> {
    let mut earlier = None;
    Box::new(parts.map(move |part| {
        let (part, (end, next)) = (part?, channel());
        let start = earlier.replace(next);
        let number = move || {
            let batches = part()?;
            // The earlier part failed, and it is that error which is shown.
            let mut row =
                start.map_or(Ok(0), |start| start.recv()).map_err(|_| Error::data("Earlier rows couldn't be read."))?;
            _ = end.send(row + batches.iter().map(|batch| batch.num_rows() as i64).sum::<i64>());
            batches.iter().map(|batch| with_positions(batch, &mut row)).collect()
        };
        Ok(Box::new(number) as Part)
    }))
}

fn with_positions(batch: &RecordBatch, row: &mut i64) -> Result<RecordBatch> {
    let start = std::mem::replace(row, *row + batch.num_rows() as i64);
    let positions: ArrayRef = Arc::new(Int64Array::from_iter_values(start..*row));
    let fields = [&batch.schema_ref().fields()[..], &[Arc::new(Field::new("", DataType::Int64, false))]].concat();
    Ok(RecordBatch::try_new(Arc::new(Schema::new(fields)), [batch.columns(), &[positions]].concat())?)
}
