//! Reads a table's converted columns, a few batches ahead of their use.

use std::sync::Arc;
use std::sync::mpsc::sync_channel;
use std::thread::Scope;

use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use arrow_array::{ArrayRef, Int64Array, RecordBatch};
use samefit_core::{Error, ErrorKind, Part, Result, Settings, Source, map_in_order};

use super::cells::Form;

/// In each batch, the compared columns are followed by each row's position in its table.
pub type Batches<'a> = Box<dyn Iterator<Item = Result<RecordBatch>> + 'a>;

/// `columns` are positions in the source's schema.
pub fn read<'s>(
    scope: &'s Scope<'s, '_>,
    source: &'s dyn Source,
    columns: Vec<(usize, Form)>,
    settings: &Settings,
) -> Batches<'s> {
    let ((sender, receiver), threads) = (sync_channel(2), settings.threads.div_ceil(2));
    scope.spawn(move || {
        let mut scanned: Vec<_> = columns.iter().map(|&(at, _)| at).collect();
        // Rows can't be counted in no columns.
        scanned.extend((scanned.is_empty() && !source.schema().fields().is_empty()).then_some(0));
        scanned.sort_unstable();
        let convert = |batch: RecordBatch| {
            let column =
                |&(at, form): &(usize, Form)| form.convert(batch.column(scanned.partition_point(|&it| it < at)));
            Ok((batch.num_rows() as i64, columns.iter().map(column).collect::<Result<Vec<_>>>()?))
        };
        let work = |_: &mut (), part: Part| part()?.into_iter().map(convert).collect::<Result<Vec<_>>>();
        let mut start = 0;
        let send = |batches: Vec<(i64, Vec<ArrayRef>)>| {
            for (rows, mut arrays) in batches.into_iter().filter(|(rows, _)| *rows > 0) {
                arrays.push(Arc::new(Int64Array::from_iter_values(start..start + rows)));
                start += rows;
                let batch =
                    RecordBatch::try_from_iter_with_nullable(arrays.into_iter().map(|array| ("", array, true)))?;
                sender.send(Ok(batch)).map_err(|_| Error::new(ErrorKind::Interrupted, "Nothing reads the rows."))?;
            }
            Ok(())
        };
        if let Err(error) =
            source.scan(&scanned, &[]).and_then(|parts| map_in_order(parts, threads, || (), work, send, || Ok(())))
        {
            let _ = sender.send(Err(error));
        }
    });
    Box::new(receiver.into_iter())
}

pub fn positions(batch: &RecordBatch) -> &[i64] {
    batch.column(batch.num_columns() - 1).as_primitive::<Int64Type>().values()
}
