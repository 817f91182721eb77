//! The features as a dense or sparse matrix.

use std::collections::HashMap;
use std::mem::MaybeUninit;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use arrow_array::RecordBatch;

use super::load::Binding;
use super::program::{Machine, Program};
use super::schedule::Want;
use super::tally::{Summary, Tally};
use super::transform::Transform;
use crate::column::Column;
use crate::error::{Error, Result, each};
use crate::graph::{Graph, NodeId};
use crate::ops::{Curve, Op};
use crate::parallel::{Progress, Settings, map_in_order};
use crate::plan::{Effect, Role};
use crate::simd::{count, vectorised};
use crate::source::{Frame, Source};

/// `f32` or `f64`.
pub trait Element: Copy + Default + Send + Sync {
    const IS_NARROW: bool;

    fn from_f64(x: f64) -> Self;
}

impl Element for f64 {
    const IS_NARROW: bool = false;

    /// One NaN for every missing value, so that results can be compared bit for bit.
    #[inline(always)]
    fn from_f64(x: f64) -> Self {
        if x.is_nan() { f64::NAN } else { x }
    }
}

impl Element for f32 {
    const IS_NARROW: bool = true;

    #[inline(always)]
    fn from_f64(x: f64) -> Self {
        f64::from_f64(x) as f32
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Order {
    /// Row after row, as in C.
    Rows,
    /// Column after column, as in Fortran. Quicker to make.
    Columns,
}

/// Missing values are NaN.
pub struct Dense<T> {
    pub values: Vec<T>,
    pub shape: (usize, usize),
    /// The target's column, if it was asked for.
    pub target: Option<Frame>,
    /// Of the values, it counts only those that were unseen.
    pub summary: Summary,
}

/// Compressed sparse rows.
pub struct Sparse<T> {
    pub values: Vec<T>,
    pub columns: Vec<i32>,
    /// Where each row starts, and then where the last ends.
    pub starts: Vec<i64>,
    pub shape: (usize, usize),
    pub target: Option<Frame>,
    /// As for [`Dense`].
    pub summary: Summary,
}

/// Where a wanted node's values go.
pub(super) enum Place {
    One(usize),
    /// The node is a code. For each code, the column that is 1, if there is one.
    Flags(Vec<Option<usize>>),
}

/// Gathers the flags of each code, so that the work doesn't grow with the number of levels.
pub(super) fn group_flags(graph: &Graph, columns: impl Iterator<Item = (usize, NodeId)>) -> (Vec<Want>, Vec<Place>) {
    let (mut wants, mut places, mut groups) = (Vec::new(), Vec::new(), HashMap::new());
    for (column, node) in columns {
        if let Op::Curve(Curve::Flag(code)) = graph[node].op {
            let group = *groups.entry(graph[node].args[0]).or_insert_with_key(|&codes| {
                wants.push(Want::last(codes));
                places.push(Place::Flags(Vec::new()));
                places.len() - 1
            });
            let Place::Flags(flags) = &mut places[group] else { unreachable!("a group holds flags") };
            flags.resize(flags.len().max(code as usize + 1), None);
            if flags[code as usize].is_none() {
                flags[code as usize] = Some(column);
                continue;
            }
        }
        wants.push(Want::last(node));
        places.push(Place::One(column));
    }
    (wants, places)
}

#[inline(always)]
pub(super) fn flagged(flags: &[Option<usize>], code: f64) -> Option<usize> {
    if code >= 0.0 { *flags.get(code as usize)? } else { None }
}

/// The rows of a matrix job: the columns that it reads, in parts.
struct Job<'a> {
    transform: &'a Transform,
    program: Program,
    binding: Binding,
    /// Each part's batches, and how many of its rows stay.
    parts: Vec<(Vec<RecordBatch>, usize)>,
    target: Option<Frame>,
    settings: &'a Settings,
}

impl<'a> Job<'a> {
    fn new(
        transform: &'a Transform,
        wants: &[Want],
        source: &dyn Source,
        settings: &'a Settings,
        with_target: bool,
    ) -> Result<Self> {
        let program = transform.program(wants, |effect| effect == Effect::Unseen);
        let label = transform.only(|at| with_target && transform.role(at) == Some(Role::Target));
        if with_target && label.origins.is_empty() {
            let cause =
                transform.fitted.recipe().target().map(|name| format!("the input lacks what `{name}` is made from"));
            return Err(Error::data(format!(
                "There is no target to return: {}.",
                cause.as_deref().unwrap_or("the recipe names none")
            )));
        }
        let binding = Binding::new(&program, &transform.input, [])?;
        let mut job = Self { transform, program, binding, parts: Vec::new(), target: None, settings };
        let keep = |batches: Vec<RecordBatch>| {
            let rows = batches.iter().map(RecordBatch::num_rows).sum();
            job.parts.push((batches, rows));
            Ok(())
        };
        let tick = || settings.report(Progress { stage: "reading", rows: 0, total: None });
        map_in_order(job.binding.scan(source, &[])?, settings.threads, || (), |(), part| part(), keep, tick)?;
        if transform.removes_rows() {
            job.count_survivors(with_target || transform.numbers_rows)?;
        }
        job.target = with_target.then(|| label.collect(source, settings)).transpose()?.map(|done| done.output);
        Ok(job)
    }

    fn count_survivors(&mut self, may_drop: bool) -> Result<()> {
        let mut counts = Vec::new();
        let count = |machine: &mut Machine, batches: &[RecordBatch], ()| {
            let before = machine.tally.rows_out;
            batches
                .iter()
                .flat_map(|batch| self.program.blocks(batch))
                .try_for_each(|block| self.binding.run(&self.program, machine, block, |_, _| {}))?;
            Ok((machine.tally.rows_out - before) as usize)
        };
        self.run(std::iter::repeat(()), count, |rows| counts.push(rows))?;
        let dropped = self.rows() - counts.iter().sum::<usize>();
        if dropped > 0 && !may_drop {
            let mut error = Error::data(format!(
                "The recipe drops {dropped} of these rows, and a matrix has no index to tell which. Ask for the target too, \
                 or for a table. A step with `when: fit` drops only training rows."
            ));
            error.count = Some(dropped as u64);
            return Err(error);
        }
        self.parts.iter_mut().zip(counts).for_each(|(part, rows)| part.1 = rows);
        Ok(())
    }

    fn rows(&self) -> usize {
        self.parts.iter().map(|(_, rows)| rows).sum()
    }

    /// Runs `work` on each part with its item of `outs`.
    fn run<O: Send, U: Send>(
        &self,
        outs: impl Iterator<Item = O> + Send,
        work: impl Fn(&mut Machine, &[RecordBatch], O) -> Result<U> + Sync,
        mut commit: impl FnMut(U) + Send,
    ) -> Result<Summary> {
        let (done, total) = (AtomicU64::new(0), Some(self.rows() as u64));
        let work = |machine: &mut Machine, ((batches, rows), out): (&(Vec<RecordBatch>, usize), O)| {
            done.fetch_add(*rows as u64, Relaxed);
            work(machine, batches, out)
        };
        let tick = || self.settings.report(Progress { stage: "transforming", rows: done.load(Relaxed), total });
        let commit = |result| {
            commit(result);
            Ok(())
        };
        let machines = map_in_order(
            self.parts.iter().zip(outs).map(Ok),
            self.settings.threads,
            || self.program.machine(&self.settings.functions),
            work,
            commit,
            tick,
        )?;
        let mut tally = Tally::default();
        machines.into_iter().for_each(|machine| tally.merge(machine.tally));
        self.transform.verdict(&self.program, &tally)?;
        Ok(tally.summary(self.transform.fitted.recipe(), &self.program.checks))
    }
}

/// Notes the first column that has a value which `T` can't hold.
#[inline(always)]
fn note_overflow<T: Element>(values: &[f64], column: usize, overflow: &mut Option<usize>) {
    let is_too_large = |x: f64| (x.abs() > f64::from(f32::MAX)) & (x.abs() < f64::INFINITY);
    if T::IS_NARROW && count(values, is_too_large) > 0 {
        overflow.get_or_insert(column);
    }
}

impl Transform {
    /// The features' nodes, as floats.
    pub(super) fn features(&self) -> Result<Vec<NodeId>> {
        let fitted = &self.fitted;
        let features =
            fitted.plan().outputs.iter().zip(fitted.numbers()).filter(|((_, role), _)| *role == Role::Feature);
        each(features, |((field, _), number)| {
            number.ok_or_else(|| {
                let (name, ty) = (&field.name, field.ty);
                Error::recipe(format!("The feature `{name}` is {ty}, and a matrix holds numbers. Encode it, drop it, or list it in `keep`.")).in_column(name)
            })
        })
    }

    fn refuse_overflow(&self, overflow: Option<usize>) -> Result<()> {
        let Some(name) = overflow.and_then(|at| self.fitted.feature_names().nth(at)) else { return Ok(()) };
        Err(Error::data(format!("`{name}` has a value too large for float32. Scale it, or ask for float64."))
            .in_column(name))
    }

    /// The features, in the order of [`Fitted::feature_names`](crate::Fitted::feature_names). Dropping a row is an
    /// error unless the target is returned too.
    pub fn dense<T: Element>(
        &self,
        source: &dyn Source,
        settings: &Settings,
        order: Order,
        with_target: bool,
    ) -> Result<Dense<T>> {
        let features = self.features()?;
        let width = features.len();
        let is_flag = |&node: &NodeId| matches!(self.fitted.graph()[node].op, Op::Curve(Curve::Flag(_)));
        let flags: Vec<_> = features.iter().map(is_flag).collect();
        let job =
            Job::new(self, &features.into_iter().map(Want::last).collect::<Vec<_>>(), source, settings, with_target)?;
        // Zeroing memory that is used again would take one thread as long as filling it takes all.
        let (cells, mut values) = (job.rows() * width, Vec::with_capacity(job.rows() * width));
        // Each part writes straight into its share: one stretch of rows, or a stretch of each column.
        let (lanes, step) = if order == Order::Rows { (cells, width) } else { (job.rows(), 1) };
        let mut lanes: Vec<_> = values.spare_capacity_mut()[..cells].chunks_mut(lanes.max(1)).collect();
        let shares = job
            .parts
            .iter()
            .map(|&(_, rows)| (rows, lanes.iter_mut().filter_map(|lane| lane.split_off_mut(..rows * step)).collect()));
        let fill = |machine: &mut Machine,
                    batches: &[RecordBatch],
                    (rows, mut share): (usize, Vec<&mut [MaybeUninit<T>]>)| {
            let (first, mut overflow) = (machine.tally.rows_out, None);
            for block in batches.iter().flat_map(|batch| job.program.blocks(batch)) {
                let row = (machine.tally.rows_out - first) as usize;
                job.binding.run(&job.program, machine, block, |at, columns| {
                    let column = columns[0].floats();
                    if !flags[at] {
                        note_overflow::<T>(column, at, &mut overflow);
                    }
                    match order {
                        _ if column.is_empty() || row + column.len() > rows => {}
                        Order::Columns => write(share[at][row..].iter_mut(), column),
                        Order::Rows => write(share[0][row * width + at..].iter_mut().step_by(width), column),
                    }
                })?;
            }
            if machine.tally.rows_out - first != rows as u64 {
                return Err(Error::data("A function that decides which rows stay gave two answers for the same rows."));
            }
            self.refuse_overflow(overflow)
        };
        let summary = job.run(shares, fill, |()| {})?;
        // SAFETY: the shares cover all the cells, and each part has written every column of all its share's rows.
        unsafe { values.set_len(cells) };
        Ok(Dense { values, shape: (job.rows(), width), target: job.target, summary })
    }

    /// Like [`Transform::dense`], without the zeros.
    pub fn sparse<T: Element>(&self, source: &dyn Source, settings: &Settings, with_target: bool) -> Result<Sparse<T>> {
        let features = self.features()?;
        let width = features.len();
        let (wants, places) = group_flags(self.fitted.graph(), features.into_iter().enumerate());
        let job = Job::new(self, &wants, source, settings, with_target)?;
        let empty = |shape| Sparse {
            values: Vec::new(),
            columns: Vec::new(),
            starts: Vec::new(),
            shape,
            target: None,
            summary: Summary::default(),
        };
        let fill = |machine: &mut Machine, batches: &[RecordBatch], ()| {
            let (mut part, mut held, mut overflow) = (empty((0, width)), vec![Vec::new(); places.len()], None);
            for block in batches.iter().flat_map(|batch| job.program.blocks(batch)) {
                let before = machine.tally.rows_out;
                job.binding.run(&job.program, machine, block, |at, columns: &[&Column]| {
                    held[at].clone_from(columns[0].floats())
                })?;
                for (place, values) in places.iter().zip(&held) {
                    if let Place::One(column) = place {
                        note_overflow::<T>(values, *column, &mut overflow);
                    }
                }
                (0..(machine.tally.rows_out - before) as usize).for_each(|row| part.push_row(&places, &held, row));
            }
            self.refuse_overflow(overflow).map(|()| part)
        };
        let mut all = Sparse { starts: vec![0], ..empty((job.rows(), width)) };
        let summary = job.run(std::iter::repeat(()), fill, |part: Sparse<T>| {
            all.starts.extend(part.starts.iter().map(|end| end + all.values.len() as i64));
            all.values.extend(part.values);
            all.columns.extend(part.columns);
        })?;
        Ok(Sparse { target: job.target, summary, ..all })
    }
}

#[inline(always)]
fn write<'a, T: Element + 'a>(out: impl Iterator<Item = &'a mut MaybeUninit<T>>, values: &[f64]) {
    vectorised(
        #[inline(always)]
        || out.zip(values).for_each(|(out, &x)| _ = out.write(T::from_f64(x))),
    );
}

impl<T: Element> Sparse<T> {
    fn push_row(&mut self, places: &[Place], held: &[Vec<f64>], row: usize) {
        let start = self.columns.len();
        for (place, values) in places.iter().zip(held) {
            let entry = match place {
                Place::One(column) => (values[row] != 0.0).then_some((*column, values[row])),
                Place::Flags(flags) => flagged(flags, values[row]).map(|column| (column, 1.0)),
            };
            let Some((column, value)) = entry else { continue };
            self.columns.push(column as i32);
            self.values.push(T::from_f64(value));
            // A `select` can put other columns among a code's flags.
            for at in (start + 1..self.columns.len()).rev() {
                if self.columns[at - 1] < self.columns[at] {
                    break;
                }
                self.columns.swap(at - 1, at);
                self.values.swap(at - 1, at);
            }
        }
        self.starts.push(self.columns.len() as i64);
    }
}
