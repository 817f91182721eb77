//! Runs a transform into Arrow batches.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use arrow_array::{Array, ArrayRef, BooleanArray, RecordBatch, RecordBatchOptions, StringArray, UInt32Array};
use arrow_schema::{DataType, Field as ArrowField, SchemaRef};
use arrow_select::nullif::nullif;

use super::kept::Kept;
use super::load::Binding;
use super::program::{Machine, Program};
use super::schedule::Want;
use super::store::{self, Builder};
use super::tally::{Summary, Tally, complaint};
use super::transform::{Origin, Transform};
use crate::error::{Error, Result};
use crate::parallel::{Progress, Settings, map_in_order};
use crate::plan::conditions;
use crate::source::{Frame, Part, Source};

/// What one part of the input gives.
#[derive(Default)]
pub struct Piece {
    pub rows: Vec<RecordBatch>,
    pub rejects: Vec<RecordBatch>,
    /// Empty unless asked for by [`Transform::numbering_rows`].
    pub numbers: RowNumbers,
}

/// Positions among some rows of the input.
#[derive(Default)]
pub struct RowNumbers {
    pub kept: Vec<u64>,
    pub rejected: Vec<u64>,
    /// How many rows there were.
    pub rows: u64,
}

impl RowNumbers {
    /// Adds the rows that follow.
    fn append(&mut self, rows: u64, kept: impl IntoIterator<Item = u64>, rejected: impl IntoIterator<Item = u64>) {
        self.kept.extend(kept.into_iter().map(|row| self.rows + row));
        self.rejected.extend(rejected.into_iter().map(|row| self.rows + row));
        self.rows += rows;
    }
}

pub struct Transformed {
    pub output: Frame,
    pub rejects: Frame,
    pub summary: Summary,
    pub numbers: RowNumbers,
}

impl Transform {
    /// Transforms `source` on all threads. `encode` runs on each part's result, side by side, and `write` gets what
    /// it returns in row order. After an invalid value nothing more is written, but the rest is read to count them.
    pub fn stream<T: Send>(
        &self,
        source: &dyn Source,
        settings: &Settings,
        encode: impl Fn(Piece) -> Result<T> + Sync,
        mut write: impl FnMut(T) -> Result<()> + Send,
    ) -> Result<Summary> {
        let runner = Runner::new(self)?;
        let (program, mut total) = (&runner.program, Tally::new(self.checks.len()));
        let (rows, failed) = (AtomicU64::new(0), AtomicBool::new(false));
        let work = |machine: &mut Machine, part: Part| {
            let mut piece = Piece::default();
            part()?.iter().try_for_each(|batch| runner.run(machine, batch, &mut piece))?;
            let tally = machine.tally.take();
            rows.fetch_add(tally.rows_in, Relaxed);
            failed.fetch_or(tally.has_failed(&program.checks, self.keeps_rejects), Relaxed);
            Ok((tally, (!failed.load(Relaxed)).then(|| encode(piece)).transpose()?))
        };
        let commit = |(tally, encoded): (Tally, Option<T>)| {
            total.merge(tally);
            encoded.filter(|_| !failed.load(Relaxed)).map_or(Ok(()), &mut write)
        };
        let tick =
            || settings.report(Progress { stage: "transforming", rows: rows.load(Relaxed), total: source.rows() });
        // Rows that the source skips count as dropped by the first check, so only its conditions are pushed down.
        let conditions = conditions(
            self.fitted.graph(),
            &self.checks[..self.checks.len().min(usize::from(!self.numbers_rows))],
            &self.input,
        );
        let parts = runner.binding.scan(source, &conditions)?;
        map_in_order(parts, settings.threads, || program.machine(&settings.functions), work, commit, tick)?;
        if !conditions.is_empty() {
            total.rows_in += source.rows_skipped();
            total.counts[0].rows += source.rows_skipped();
        }
        Ok(self.conclude(program, &total, source.notes())?.after(source.earlier()))
    }

    pub fn collect(&self, source: &dyn Source, settings: &Settings) -> Result<Transformed> {
        let mut all = Piece::default();
        let summary = self.stream(source, settings, Ok, |piece| {
            all.rows.extend(piece.rows);
            all.rejects.extend(piece.rejects);
            all.numbers.append(piece.numbers.rows, piece.numbers.kept, piece.numbers.rejected);
            Ok(())
        })?;
        Ok(Transformed {
            output: Frame::new(self.schema(), all.rows),
            rejects: Frame::new(self.rejects_schema(), all.rejects),
            summary,
            numbers: all.numbers,
        })
    }
}

/// Turns scanned batches into output batches.
struct Runner<'a> {
    transform: &'a Transform,
    program: Program,
    binding: Binding,
    /// For each of the program's wants, the output column.
    computed: Vec<usize>,
    /// What each want is built as.
    fields: Vec<ArrowField>,
    /// For each output column, the input column whose array it takes.
    taken: Vec<Option<usize>>,
    rejects: Option<SchemaRef>,
}

impl<'a> Runner<'a> {
    fn new(transform: &'a Transform) -> Result<Self> {
        let outputs = &transform.fitted.plan().outputs;
        let is_computed = |&at: &usize| transform.passed(at).or_else(|| transform.staged(at)).is_none();
        let computed: Vec<_> = (0..transform.origins.len()).filter(is_computed).collect();
        let taken =
            transform.origins.iter().enumerate().map(|(at, origin)| origin.passed.or_else(|| transform.staged(at)));
        let taken: Vec<_> = taken.collect();
        let planned = computed.iter().filter_map(|&at| transform.origins[at].planned);
        let program =
            transform.program(&planned.map(|at| Want::last(outputs[at].0.node)).collect::<Vec<_>>(), |_| true);
        let rejects = (transform.keeps_rejects && transform.quarantines()).then(|| transform.rejects_schema());
        let rejected = 0..if rejects.is_some() { transform.own_columns() } else { 0 };
        let binding = Binding::new(&program, &transform.input, taken.iter().flatten().copied().chain(rejected))?;
        let field = |&at: &usize| match (transform.origins[at], transform.schema.field(at)) {
            (Origin { planned: Some(planned), passed: Some(_) }, field) => {
                ArrowField::new(field.name(), store::data_type(&outputs[planned].0), true)
            }
            (_, field) => ArrowField::new(field.name(), field.data_type().clone(), true),
        };
        Ok(Self { transform, program, binding, fields: computed.iter().map(field).collect(), computed, taken, rejects })
    }

    fn run(&self, machine: &mut Machine, batch: &RecordBatch, piece: &mut Piece) -> Result<()> {
        let (fields, schema) = (&self.fields, &self.transform.schema);
        let mut builders: Vec<_> =
            fields.iter().map(|field| Builder::new(field.data_type(), batch.num_rows())).collect();
        let (mut kept, mut rejected, before) = (Vec::new(), Vec::new(), machine.tally.rows_out);
        for block in self.program.blocks(batch) {
            let start = block.1.start as u32;
            self.binding.run(&self.program, machine, block, |want, columns| builders[want].append(columns[0]))?;
            machine.append_kept(&mut kept);
            rejected.extend(machine.rejected().iter().map(|&(row, check)| (start + row, check)));
        }
        rejected.sort_unstable();
        let rows = (machine.tally.rows_out - before) as usize;
        let kept = (rows < batch.num_rows() || self.transform.numbers_rows).then(|| Kept::new(kept));
        if let Some(kept) = kept.as_ref().filter(|_| self.transform.numbers_rows) {
            let (kept, rejected) =
                (kept.rows.values().iter().map(|&row| row.into()), rejected.iter().map(|&(row, _)| row.into()));
            piece.numbers.append(batch.num_rows() as u64, kept, rejected);
        }
        let kept = kept.filter(|_| rows < batch.num_rows());
        let mut built = builders.into_iter().zip(fields).zip(&self.computed).peekable();
        let column = |(at, taken): (usize, &Option<usize>)| -> Result<ArrayRef> {
            let computed = built
                .next_if(|(_, output)| **output == at)
                .map(|((builder, field), _)| builder.finish(field))
                .transpose()?;
            let Some(array) = taken.map(|column| batch.column(self.binding.position(column))) else {
                return Ok(computed.expect("a column is passed or computed"));
            };
            let array = kept.as_ref().map_or(Ok(array.clone()), |kept| kept.of(array))?;
            // It keeps its own type, and loses only the values that `read.missing` lists.
            match computed.and_then(|computed| computed.logical_nulls()) {
                Some(nulls) if *array.data_type() != DataType::Null => {
                    Ok(nullif(&array, &BooleanArray::new(!nulls.inner(), None))?)
                }
                _ => Ok(array),
            }
        };
        let columns = self.taken.iter().enumerate().map(column).collect::<Result<_>>()?;
        let options = RecordBatchOptions::new().with_row_count(Some(rows));
        piece.rows.push(RecordBatch::try_new_with_options(schema.clone(), columns, &options)?);
        if let Some(schema) = self.rejects.as_ref().filter(|_| !rejected.is_empty()) {
            piece.rejects.push(self.rejects(batch, &rejected, schema)?);
        }
        Ok(())
    }

    fn rejects(&self, batch: &RecordBatch, rejected: &[(u32, usize)], schema: &SchemaRef) -> Result<RecordBatch> {
        let reason = |&(_, check): &(u32, usize)| {
            let check = &self.program.checks[check];
            let mut located = self.transform.fitted.recipe().locate(check.step, Error::data(complaint(check)));
            located.line = None;
            located.to_string()
        };
        let rows = UInt32Array::from_iter_values(rejected.iter().map(|&(row, _)| row));
        let mut columns =
            arrow_select::take::take_arrays(&batch.columns()[..self.transform.own_columns()], &rows, None)?;
        columns.push(Arc::new(StringArray::from_iter_values(rejected.iter().map(reason))));
        Ok(RecordBatch::try_new(schema.clone(), columns)?)
    }
}
