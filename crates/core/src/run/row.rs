//! One row at a time, through the same program as a batch.

use std::collections::HashMap;
use std::sync::Arc;

use arrow_schema::{DataType, Field as ArrowField, Schema};

use super::doubts::Doubts;
use super::lanes::Lanes;
use super::load::{absent, push_converted};
use super::matrix::{Place, flagged, group_flags};
use super::program::{Input, Machine, Program};
use super::schedule::Want;
use super::tally::{Count, Hits};
use super::transform::{Purpose, Transform};
use crate::column::{Column, NULL};
use crate::error::Result;
use crate::fitted::Fitted;
use crate::graph::{Graph, NodeId};
use crate::host::Functions;
use crate::plan::{Check, Role};
use crate::recipe::Recipe;
use crate::types::{Type, Value};

/// One input value. The commonest kinds borrow or copy, so that a row allocates nothing.
#[derive(Clone, Debug)]
pub enum Given<'a> {
    Float(f64),
    Text(&'a str),
    Other(Value),
}

/// What an output column holds before a row is run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Output {
    /// The input value at this position, unless the row sets it to null.
    Passed(usize),
    /// 0, unless the row sets it to 1.
    Flag,
    /// Every row sets it.
    Computed,
}

/// A program, bound to the columns of single rows.
pub struct RowProgram {
    recipe: Recipe,
    program: Program,
    machine: Machine,
    /// For each of the program's inputs, its position in a row.
    positions: Vec<usize>,
    /// Of each want's first column.
    types: Vec<Type>,
    /// The checks that the latest row met.
    met: Vec<usize>,
}

impl RowProgram {
    pub fn new(graph: &Graph, recipe: &Recipe, checks: &[Check], wants: &[Want], names: &[&str]) -> Result<Self> {
        let program = Program::for_one_row(graph, recipe.read(), checks, wants);
        let (positions, machine) = (positions(&program.inputs, names)?, program.machine(&Functions::default()));
        let types = wants.iter().map(|want| graph[want.nodes[0]].ty).collect();
        Ok(Self { recipe: recipe.clone(), program, machine, positions, types, met: Vec::new() })
    }

    pub fn lend(&mut self, functions: Functions) {
        self.machine.functions = functions;
    }

    /// Each want's value, unless the row is dropped.
    pub fn values<'a>(&mut self, get: impl FnMut(usize) -> Result<Given<'a>>) -> Result<Option<Vec<Value>>> {
        let mut values = vec![Value::Null; self.types.len()];
        let stays = self.run(get, |want, column, ty| values[want] = column.value(0, ty))?;
        Ok(stays.then_some(values))
    }

    pub fn counts(&self) -> impl Iterator<Item = Count> {
        self.met.iter().map(|&at| count(&self.program.checks[at]))
    }

    #[inline(always)]
    fn run<'a>(
        &mut self,
        mut get: impl FnMut(usize) -> Result<Given<'a>>,
        mut emit: impl FnMut(usize, &Column, Type),
    ) -> Result<bool> {
        let Self { recipe, program, machine, positions, types, met } = self;
        let load = |at: usize, out: &mut Column| {
            out.clear();
            get(positions[at])?.push(&program.inputs[at], out)
        };
        let emit = |want: usize, columns: &[&Column]| {
            if !columns[0].is_empty() {
                emit(want, columns[0], types[want]);
            }
        };
        let mut ran = program.run(machine, 1, load, emit);
        met.clear();
        met.extend((0..).zip(&machine.tally.counts).filter(|(_, hits)| hits.rows > 0).map(|(at, _)| at));
        if met.iter().any(|&at| !program.checks[at].effect.only_counts()) {
            ran = machine.tally.verdict(recipe, &program.checks, false).and(ran);
        }
        met.iter().for_each(|&at| machine.tally.counts[at] = Hits::default());
        ran.map(|()| machine.survivors().is_none())
    }
}

pub(super) fn positions(inputs: &[Input], names: &[&str]) -> Result<Vec<usize>> {
    let known: HashMap<&str, usize> = names.iter().copied().zip(0..).collect();
    let find = |Input { name, .. }: &Input| {
        known.get(name.as_str()).copied().ok_or_else(|| absent(name, names.iter().copied()))
    };
    inputs.iter().map(find).collect()
}

pub(super) fn count(check: &Check) -> Count {
    Count { column: check.column.clone(), effect: check.effect, count: 1 }
}

/// Transforms rows that all have the same column names, in the same order.
pub struct RowTransform {
    outputs: Vec<Slot>,
    /// Most of the numbers, and the program for all else. An unusual row is left to `whole`.
    quick: Option<(Lanes, Part)>,
    whole: Part,
    was_quick: bool,
    counts: bool,
    doubts: Option<Doubts>,
}

struct Slot {
    name: String,
    output: Output,
    ty: Type,
    /// Whether `read.missing` can make it null, although it passes through.
    is_blanked: bool,
}

/// A program for some of the outputs.
struct Part {
    program: RowProgram,
    places: Vec<Place>,
}

impl RowTransform {
    /// With `counts`, it also makes the checks that only count.
    pub(crate) fn new(fitted: &Fitted, names: &[&str], counts: bool) -> Result<Self> {
        let schema =
            Schema::new(names.iter().map(|name| ArrowField::new(*name, DataType::Null, true)).collect::<Vec<_>>());
        let transform = Transform::new(fitted, Arc::new(schema), Purpose::New)?;
        let (mut outputs, mut computed, schema) = (Vec::new(), Vec::new(), transform.schema());
        for (at, origin) in transform.origins.iter().enumerate() {
            let planned = origin.planned.map(|planned| (&fitted.plan().outputs[planned], fitted.numbers()[planned]));
            outputs.push(Slot {
                name: schema.field(at).name().clone(),
                output: origin.passed.map_or(Output::Computed, Output::Passed),
                ty: planned.map_or(Type::Null, |((field, _), _)| field.ty),
                is_blanked: transform.blanked(at).is_some(),
            });
            let Some(((field, role), number)) = planned else { continue };
            // A feature that passes through is still read, so that a value of the wrong type is refused.
            let is_read = *role == Role::Feature && !matches!(field.ty, Type::Null | Type::Other);
            match origin.passed {
                None => computed.push((at, field.node)),
                Some(_) if is_read || outputs[at].is_blanked => {
                    computed.push((at, number.filter(|_| is_read && field.ty == Type::Integer).unwrap_or(field.node)));
                }
                Some(_) => {}
            }
        }
        let mut checks = transform.checks(|_| counts);
        let whole = Part::new(fitted, &computed, &checks, names)?;
        let is_float = |at: usize| (outputs[at].output, outputs[at].ty) == (Output::Computed, Type::Float);
        let lanes = Lanes::take(fitted, &mut computed, is_float, &mut checks, names)?;
        let quick = lanes.map(|lanes| Part::new(fitted, &computed, &checks, names).map(|rest| (lanes, rest)));
        for place in &whole.places {
            if let Place::Flags(flags) = place {
                flags.iter().flatten().for_each(|&at| outputs[at].output = Output::Flag);
            }
        }
        Ok(Self {
            outputs,
            quick: quick.transpose()?,
            whole,
            was_quick: false,
            counts,
            doubts: Doubts::of(fitted, names),
        })
    }

    /// Lends it the functions that `call` steps name, for the rows that follow.
    pub fn lend(&mut self, functions: Functions) {
        self.quick.iter_mut().for_each(|(_, rest)| rest.program.lend(functions.clone()));
        self.whole.program.lend(functions);
    }

    /// The output columns, in order.
    pub fn outputs(&self) -> Vec<(String, Output)> {
        self.outputs.iter().map(|slot| (slot.name.clone(), slot.output)).collect()
    }

    /// Runs one row: `get` gives the value at a position, and `set` takes outputs by position, as [`Output`] says.
    /// Returns false if the recipe drops the row.
    #[inline]
    pub fn run<'a>(
        &mut self,
        mut get: impl FnMut(usize) -> Result<Given<'a>>,
        mut set: impl FnMut(usize, Value),
    ) -> Result<bool> {
        if let Some(doubts) = &mut self.doubts
            && let Some(mut typed) = doubts.settle(&mut get, |fitted, names| Self::new(fitted, names, self.counts))?
        {
            typed.lend(self.whole.program.machine.functions.clone());
            *self = Self { doubts: self.doubts.take(), ..typed };
        }
        self.was_quick = self.quick.as_mut().is_some_and(|(lanes, _)| lanes.run(&mut get));
        let (lanes, Part { program, places }) = match self.quick.as_mut().filter(|_| self.was_quick) {
            Some((lanes, rest)) => (Some(lanes), rest),
            None => (None, &mut self.whole),
        };
        let stays = program.run(get, |want, column, _| match places[want] {
            Place::Flags(ref flags) => {
                flagged(flags, column.floats()[0]).into_iter().for_each(|at| set(at, Value::Integer(1)))
            }
            Place::One(at) => match (&self.outputs[at], column.value(0, self.outputs[at].ty)) {
                (Slot { output: Output::Passed(_), is_blanked: true, .. }, Value::Null) => set(at, Value::Null),
                (Slot { output: Output::Passed(_), .. }, _) => {}
                (Slot { ty: Type::Integer, .. }, Value::Float(code)) => set(at, Value::Integer(code as i64)),
                (_, value) => set(at, value),
            },
        })?;
        lanes.into_iter().filter(|_| stays).for_each(|lanes| lanes.emit(&mut set));
        Ok(stays)
    }

    /// What the checks counted of the latest row.
    pub(crate) fn counts(&self) -> impl Iterator<Item = Count> {
        let quick = self.quick.as_ref().filter(|_| self.was_quick);
        let program = &quick.map_or(&self.whole, |(_, rest)| rest).program;
        let lanes = quick.filter(|_| program.machine.survivors().is_none());
        program.counts().chain(lanes.into_iter().flat_map(|(lanes, _)| lanes.counts()))
    }
}

impl Part {
    fn new(fitted: &Fitted, computed: &[(usize, NodeId)], checks: &[Check], names: &[&str]) -> Result<Self> {
        let (wants, places) = group_flags(fitted.graph(), computed.iter().copied());
        Ok(Self { program: RowProgram::new(fitted.graph(), fitted.recipe(), checks, &wants, names)?, places })
    }
}

impl<'a> From<&'a Value> for Given<'a> {
    #[inline(always)]
    fn from(value: &'a Value) -> Self {
        match value {
            &Value::Float(x) => Self::Float(x),
            Value::Text(text) => Self::Text(text),
            other => Self::Other(other.clone()),
        }
    }
}

impl Given<'_> {
    /// Appends it to a column of the input's type.
    #[inline(always)]
    pub(super) fn push(self, input: &Input, out: &mut Column) -> Result<()> {
        match (self, out) {
            (Self::Float(x), Column::Floats(out)) => out.push(x),
            (Self::Other(Value::Null), Column::Floats(out)) => out.push(NULL),
            (Self::Other(Value::Integer(n)), Column::Floats(out)) => out.push(n as f64),
            (Self::Text(text), Column::Texts(out)) => out.push_input(Some(text)),
            (given, out) => push_converted(&given.into_value(), input, out)?,
        }
        Ok(())
    }

    /// With NaN and blank text as null.
    pub fn into_value(self) -> Value {
        match self {
            Self::Float(x) if x.is_nan() => Value::Null,
            Self::Float(x) => Value::Float(x),
            Self::Text(text) if crate::column::is_blank(text) => Value::Null,
            Self::Text(text) => Value::Text(text.into()),
            Self::Other(Value::Float(x)) => Given::Float(x).into_value(),
            Self::Other(Value::Text(text)) => Given::Text(&text).into_value(),
            Self::Other(value) => value,
        }
    }
}
