//! Arrow IPC, in the file format (Feather) or the stream format.

use std::io::BufReader;

use arrow_array::{RecordBatch, RecordBatchReader};
use arrow_ipc::reader::{FileReader, StreamReader};
use arrow_schema::{ArrowError, SchemaRef};
use samefit_core::{Condition, Part, Parts, Result, Source};

use crate::guard::{damaged, decoding};
use crate::input::Input;

const PART_ROWS: usize = 1 << 16;

pub struct ArrowFile {
    input: Input,
    stream: bool,
    schema: SchemaRef,
}

impl ArrowFile {
    pub fn open(input: Input) -> Result<Self> {
        let stream = input.read(0..input.size().min(6))? != b"ARROW1";
        // The library takes any end between two batches for the end of a stream.
        if stream && input.read(input.size().saturating_sub(8)..input.size())? != [255, 255, 255, 255, 0, 0, 0, 0] {
            return Err(damaged(input.name(), "Arrow", "it doesn't end as Arrow does"));
        }
        let schema = reader(&input, stream, None)?.schema();
        Ok(Self { input, stream, schema })
    }
}

fn reader(input: &Input, stream: bool, columns: Option<Vec<usize>>) -> Result<Box<dyn RecordBatchReader + Send>> {
    let bytes = BufReader::new(input.reader()?);
    decoding(input.name(), "Arrow", || -> Result<Box<dyn RecordBatchReader + Send>, ArrowError> {
        Ok(match stream {
            true => Box::new(StreamReader::try_new(bytes, columns)?),
            false => Box::new(FileReader::try_new(bytes, columns)?),
        })
    })
}

impl Source for ArrowFile {
    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn scan(&self, columns: &[usize], _: &[Condition]) -> Result<Parts<'_>> {
        let mut reader = Some(reader(&self.input, self.stream, Some(columns.to_vec()))?);
        let mut rest: Option<RecordBatch> = None;
        let mut next_part = move || -> Result<Option<Part>> {
            let (mut part, mut rows, mut bytes) = (Vec::new(), 0, 0);
            while rows < PART_ROWS && bytes < 16 << 20 {
                if let Some(mut active) = reader.take_if(|_| rest.is_none()) {
                    rest = decoding(self.input.name(), "Arrow", || active.next().transpose())?;
                    reader = rest.is_some().then_some(active);
                }
                let Some(batch) = rest.take() else { break };
                let taken = batch.num_rows().min(PART_ROWS);
                rest = (taken < batch.num_rows()).then(|| batch.slice(taken, batch.num_rows() - taken));
                // The columns of a batch share one buffer.
                bytes += batch.columns().iter().map(|column| column.get_array_memory_size()).max().unwrap_or(0);
                rows += taken;
                part.push(batch.slice(0, taken));
            }
            Ok((!part.is_empty()).then(|| Box::new(move || Ok(part)) as Part))
        };
        Ok(Box::new(std::iter::from_fn(move || next_part().transpose())))
    }

    fn rows(&self) -> Option<u64> {
        None
    }
}
