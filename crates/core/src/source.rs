//! Where rows come from: a table that can be scanned more than once, in parts that threads decode side by side.

use std::cmp::Ordering;
use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;

use crate::error::Result;
use crate::recipe::read::Inferred;
use crate::run::Summary;
use crate::types::Value;

/// Field metadata on a text column that is mostly numbers. It describes the stray values and what settles them,
/// and is shown if a selector meets the column.
pub const STRAYS_KEY: &str = "samefit.strays";

/// Set beside [`STRAYS_KEY`] on a column that was left as text because its numbers or dates can be read in two ways.
/// That message is then shown for an expression or a cast too. Passing the column through or dropping it is fine.
pub const AMBIGUOUS_KEY: &str = "samefit.ambiguous";

/// Decodes a bounded run of rows, on whichever thread calls it.
pub type Part<'a> = Box<dyn FnOnce() -> Result<Vec<RecordBatch>> + Send + 'a>;

/// The parts in row order. One thread at a time advances it, so it should leave the heavy work to the parts.
pub type Parts<'a> = Box<dyn Iterator<Item = Result<Part<'a>>> + Send + 'a>;

pub trait Source: Sync {
    fn schema(&self) -> SchemaRef;

    /// The rows, with only these `columns` of the schema, which are in rising order.
    /// A source may leave out rows that fail one of the `conditions`, and counts them in [`Source::rows_skipped`].
    fn scan(&self, columns: &[usize], conditions: &[Condition]) -> Result<Parts<'_>>;

    /// The number of rows, if it is known without reading them.
    fn rows(&self) -> Option<u64>;

    /// How many rows the latest scan left out.
    fn rows_skipped(&self) -> u64 {
        0
    }

    /// What the fitted file should remember about how this source was read.
    fn inferred(&self) -> Inferred {
        Inferred::default()
    }

    /// Sentences for the summary: how the input was read, and what was skipped.
    fn notes(&self) -> Vec<String> {
        Vec::new()
    }

    /// If a step made these rows from others, what became of those.
    fn earlier(&self) -> Option<&Summary> {
        None
    }
}

/// Something that every row which the recipe keeps must meet. A missing value never meets it.
#[derive(Clone, Debug, PartialEq)]
pub struct Condition {
    pub column: String,
    /// Met if, for any of these, `cell.cmp(value)` is the ordering. A number may be of the other numeric type.
    pub any_of: Vec<(Ordering, Value)>,
}

/// A table in memory.
#[derive(Clone, Debug)]
pub struct Frame {
    schema: SchemaRef,
    batches: Arc<[RecordBatch]>,
}

impl Frame {
    /// Large enough that handing out a part costs nothing, small enough that threads end together.
    const PART_CELLS: usize = 1 << 20;

    pub fn new(schema: SchemaRef, batches: Vec<RecordBatch>) -> Self {
        Self { schema, batches: batches.into() }
    }

    /// Only these columns.
    pub fn project(&self, columns: &[usize]) -> Result<Self> {
        let batches = self.batches.iter().map(|batch| batch.project(columns)).collect::<Result<_, _>>()?;
        Ok(Self { schema: Arc::new(self.schema.project(columns)?), batches })
    }

    pub fn batches(&self) -> &[RecordBatch] {
        &self.batches
    }
}

impl From<RecordBatch> for Frame {
    fn from(batch: RecordBatch) -> Self {
        Self::new(batch.schema(), vec![batch])
    }
}

impl Source for Frame {
    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn scan(&self, columns: &[usize], _: &[Condition]) -> Result<Parts<'_>> {
        let part_rows = (Self::PART_CELLS / columns.len().max(8)).next_multiple_of(1024);
        let columns = columns.to_vec();
        let mut slices = self.batches.iter().flat_map(move |batch| {
            let (batch, rows) = (batch.project(&columns).expect("columns of this schema"), batch.num_rows());
            (0..rows).step_by(part_rows).map(move |start| batch.slice(start, part_rows.min(rows - start)))
        });
        Ok(Box::new(std::iter::from_fn(move || {
            let (mut part, mut rows) = (Vec::new(), 0);
            while rows < part_rows / 2
                && let Some(slice) = slices.next()
            {
                rows += slice.num_rows();
                part.push(slice);
            }
            (rows > 0).then(|| Ok(Box::new(move || Ok(part)) as Part))
        })))
    }

    fn rows(&self) -> Option<u64> {
        Some(self.batches.iter().map(|batch| batch.num_rows() as u64).sum())
    }
}
