//! A transform for an engine that spreads the rows over processes, and itself carries the columns that no step touches.

use std::sync::Arc;

use arrow_array::{
    ArrayRef, Float64Array, Int8Array, Int32Array, ListArray, NullArray, RecordBatch, RecordBatchOptions, StructArray,
    new_null_array,
};
use arrow_buffer::OffsetBuffer;
use arrow_schema::{DataType, Field, Schema};

use super::matrix::{Order, group_flags};
use super::program::Program;
use super::schedule::Want;
use super::tally::{Summary, Tally};
use super::transform::Transform;
use crate::error::{Error, Result};
use crate::history::Findings;
use crate::parallel::Settings;
use crate::plan::{Role, conditions};
use crate::source::{Condition, Frame, Source};

/// What the engine asks of its rows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Product {
    /// The output's columns.
    Columns,
    /// The features as one vector, and the output's other columns.
    Vector,
    /// The rows that go to quarantine, each with its reason.
    Rejects,
    /// Only the counts.
    Counts,
}

/// Where a column of a product comes from.
pub struct Sourced {
    pub field: Field,
    /// The input column that it is. Otherwise it is the next of the columns that [`Share::make`] gives.
    pub passed: Option<usize>,
}

/// What some rows give.
pub struct Made {
    pub columns: Frame,
    pub vectors: Option<ArrayRef>,
    /// The positions of the rows that these came from, unless all did.
    pub rows: Option<Vec<u64>>,
}

/// The same in every process: the engine plans with it, and runs it on any rows that hold [`Share::columns`].
pub struct Share {
    whole: Transform,
    product: Product,
}

impl Share {
    pub fn new(whole: Transform, product: Product) -> Result<Self> {
        if product == Product::Vector {
            whole.features()?;
        }
        Ok(Self { whole: whole.numbering_rows(), product })
    }

    fn gives(&self, output: usize) -> bool {
        match self.product {
            Product::Columns => true,
            Product::Vector => self.whole.role(output) != Some(Role::Feature),
            Product::Rejects | Product::Counts => false,
        }
    }

    /// The transform of only the columns that [`Share::make`] gives.
    fn made(&self) -> Transform {
        self.whole.only(|at| self.gives(at) && self.whole.passed(at).is_none())
    }

    fn program(&self) -> Result<Program> {
        let outputs = &self.whole.fitted.plan().outputs;
        let mut nodes: Vec<_> = self.made().origins.iter().filter_map(|at| Some(outputs[at.planned?].0.node)).collect();
        if self.product == Product::Vector {
            nodes.extend(self.whole.features()?);
        }
        Ok(self.whole.program(&nodes.into_iter().map(Want::last).collect::<Vec<_>>(), |_| true))
    }

    /// The product's columns, less the vector.
    pub fn layout(&self) -> Vec<Sourced> {
        let rejects = self.product == Product::Rejects;
        let schema = if rejects { self.whole.rejects_schema() } else { self.whole.schema() };
        let width = self.whole.own_columns();
        let passed = |at| if rejects { (at < width).then_some(at) } else { self.whole.passed(at) };
        let given = (0..schema.fields().len()).filter(|&at| rejects || self.gives(at));
        given.map(|at| Sourced { field: schema.field(at).clone(), passed: passed(at) }).collect()
    }

    /// The input columns that steps read.
    pub fn columns(&self) -> Result<Vec<usize>> {
        let mut columns = Vec::new();
        for input in &self.program()?.inputs {
            columns.push(self.whole.input.index_of(&input.name)?);
        }
        columns.sort_unstable();
        columns.dedup();
        Ok(columns)
    }

    /// Fails now if it would on the rows, for want of a function.
    pub fn require_functions(&self, settings: &Settings) -> Result<()> {
        self.program()?.require(&settings.functions)
    }

    /// The engine may leave out rows that fail any of these.
    pub fn conditions(&self) -> Vec<Condition> {
        let checks = if self.product == Product::Counts { &[][..] } else { &self.whole.checks };
        conditions(self.whole.fitted.graph(), checks, &self.whole.input)
    }

    /// Whether the rows must come here even if no column is made, since some may be refused or removed.
    pub fn has_rules(&self) -> bool {
        !self.whole.program(&[], |_| false).checks.is_empty()
    }

    pub fn transform(&self) -> &Transform {
        &self.whole
    }

    pub fn make(&self, rows: &Frame, settings: &Settings) -> Result<Made> {
        let made = self.made();
        let vectors = (self.product == Product::Vector).then(|| self.vectors(rows, settings)).transpose()?;
        if vectors.is_some() && made.origins.is_empty() && !made.removes_rows() {
            return Ok(Made { columns: Frame::new(made.schema(), Vec::new()), vectors, rows: None });
        }
        let done = made.collect(rows, settings)?;
        if self.product == Product::Rejects {
            let reasons = done.rejects.project(&[made.own_columns()])?;
            return Ok(Made { columns: reasons, vectors, rows: Some(done.numbers.rejected) });
        }
        let rows = (done.summary.rows_out < done.summary.rows_in).then_some(done.numbers.kept);
        Ok(Made { columns: done.output, vectors, rows })
    }

    /// The most values that a vector stores. It is sparse if that is smaller even when only flags are zero.
    pub fn vector_length(&self) -> Result<usize> {
        let features = self.whole.features()?;
        let width = features.len();
        let most_set = group_flags(self.whole.fitted.graph(), features.into_iter().enumerate()).1.len();
        Ok(if 3 * (most_set + 1) < 2 * width { most_set } else { width })
    }

    /// The features, as Spark ML stores vectors.
    fn vectors(&self, rows: &Frame, settings: &Settings) -> Result<ArrayRef> {
        let width = self.whole.fitted.feature_names().count();
        let is_sparse = self.vector_length()? < width;
        let (count, starts, indices, values) = if is_sparse {
            let matrix = self.whole.sparse::<f64>(rows, settings, false)?;
            (matrix.shape.0, matrix.starts, Some(matrix.columns), matrix.values)
        } else {
            let matrix = self.whole.dense::<f64>(rows, settings, Order::Rows, false)?;
            (matrix.shape.0, (0..=matrix.shape.0).map(|row| (row * width) as i64).collect(), None, matrix.values)
        };
        if i32::try_from(values.len()).is_err() {
            return Err(Error::data("One batch's vectors hold over 2 billion values. Use smaller batches."));
        }
        let starts = OffsetBuffer::new(starts.into_iter().map(|start| start as i32).collect());
        let item = |data_type| Arc::new(Field::new("element", data_type, false));
        let list = |items: ArrayRef| -> ArrayRef {
            Arc::new(ListArray::new(item(items.data_type().clone()), starts.clone(), items, None))
        };
        let (size, indices): (ArrayRef, _) = match indices {
            Some(indices) => {
                (Arc::new(Int32Array::from_value(width as i32, count)), list(Arc::new(Int32Array::from(indices))))
            }
            None => {
                (new_null_array(&DataType::Int32, count), new_null_array(&DataType::List(item(DataType::Int32)), count))
            }
        };
        let kind: ArrayRef = Arc::new(Int8Array::from_value(i8::from(!is_sparse), count));
        let values = list(Arc::new(Float64Array::from(values)));
        let parts = [("type", kind), ("size", size), ("indices", indices), ("values", values)];
        let field = |(name, part): (&str, ArrayRef)| {
            (Arc::new(Field::new(name, part.data_type().clone(), name != "type")), part)
        };
        Ok(Arc::new(StructArray::from(Vec::from(parts.map(field)))))
    }

    /// What the checks count in some rows. An invalid value is counted too, and fails only the [`Share::summary`].
    pub fn count(&self, rows: &Frame, settings: &Settings) -> Result<Tally> {
        let program = self.whole.program(&[], |_| true);
        let (binding, mut machine) =
            (super::Binding::new(&program, &self.whole.input, [])?, program.machine(&settings.functions));
        for batch in rows.project(&binding.columns)?.batches() {
            program.blocks(batch).try_for_each(|block| binding.run(&program, &mut machine, block, |_, _| {}))?;
        }
        Ok(machine.tally)
    }

    /// Takes the merged counts of every row, what the source has to say, and what the passes found.
    pub fn summary(&self, total: &Tally, mut notes: Vec<String>, passes: &[Findings]) -> Result<Summary> {
        notes.extend(passes.iter().filter_map(|pass| Some(pass.oldest.clone()?.1)));
        let summary = self.whole.conclude(&self.whole.program(&[], |_| true), total, notes)?;
        Ok(passes.iter().rev().fold(summary, |summary, pass| summary.after(pass.earlier.as_ref())))
    }
}

impl Frame {
    /// The same rows under all these names. Those that it lacks are empty, which any step accepts.
    pub fn widen(&self, names: &[String]) -> Result<Self> {
        let own = self.schema();
        let positions: hashbrown::HashMap<_, _> = own.fields().iter().map(|field| field.name()).zip(0..).collect();
        let field = |name| match positions.get(name) {
            Some(&at) => own.field(at).clone(),
            None => Field::new(name, DataType::Null, true),
        };
        let schema = Arc::new(Schema::new(names.iter().map(field).collect::<Vec<_>>()));
        let widen = |batch: &RecordBatch| {
            let empty: ArrayRef = Arc::new(NullArray::new(batch.num_rows()));
            let columns = names.iter().map(|name| positions.get(name).map_or(&empty, |&at| batch.column(at)).clone());
            let options = RecordBatchOptions::new().with_row_count(Some(batch.num_rows()));
            RecordBatch::try_new_with_options(schema.clone(), columns.collect(), &options)
        };
        let batches = self.batches().iter().map(widen).collect::<Result<_, _>>()?;
        Ok(Self::new(schema, batches))
    }
}
