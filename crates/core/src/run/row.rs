//! One row at a time, through the same program as a batch.

use std::sync::Arc;

use arrow_schema::{DataType, Field as ArrowField, Schema};

use super::load::push_converted;
use super::matrix::{Place, flagged, group_flags};
use super::program::{Input, Machine, Program};
use super::transform::{Purpose, Transform};
use crate::column::{Column, NULL};
use crate::error::Result;
use crate::fitted::Fitted;
use crate::host::Functions;
use crate::plan::Role;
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

/// Transforms rows that all have the same column names, in the same order.
pub struct RowTransform {
    transform: Transform,
    program: Program,
    machine: Machine,
    /// For each of the program's inputs, its position in a row.
    positions: Vec<usize>,
    places: Vec<Place>,
    outputs: Vec<(Output, Type)>,
    /// For an import: the fit as it was saved, and the inputs whose types are in doubt.
    saved: Fitted,
    doubts: Vec<Doubt>,
}

struct Doubt {
    position: usize,
    name: String,
    guess: Type,
    /// What the program takes it for.
    ty: Type,
}

impl RowTransform {
    pub(crate) fn new(fitted: &Fitted, names: &[&str]) -> Result<Self> {
        let schema =
            Schema::new(names.iter().map(|name| ArrowField::new(*name, DataType::Null, true)).collect::<Vec<_>>());
        let transform = Transform::new(fitted, Arc::new(schema), Purpose::New)?;
        let (mut outputs, mut computed) = (Vec::new(), Vec::new());
        for (at, origin) in transform.origins.iter().enumerate() {
            let planned = origin.planned.map(|planned| (&fitted.plan().outputs[planned], fitted.numbers()[planned]));
            let kind = origin.passed.map_or(Output::Computed, Output::Passed);
            outputs.push((kind, planned.map_or(Type::Null, |((field, _), _)| field.ty)));
            let Some(((field, role), number)) = planned else { continue };
            // A feature that passes through is still read, so that a value of the wrong type is refused.
            let is_read = *role == Role::Feature && !matches!(field.ty, Type::Null | Type::Other);
            match origin.passed {
                None => computed.push((at, field.node)),
                Some(_) if is_read || transform.blanked(at).is_some() => {
                    computed.push((at, number.filter(|_| is_read && field.ty == Type::Integer).unwrap_or(field.node)));
                }
                Some(_) => {}
            }
        }
        let (wants, places) = group_flags(fitted.graph(), computed.into_iter());
        for place in &places {
            if let Place::Flags(flags) = place {
                flags.iter().flatten().for_each(|&at| outputs[at].0 = Output::Flag);
            }
        }
        let program = Program::for_one_row(fitted.graph(), fitted.recipe().read(), &transform.checks(false), &wants);
        let position = |input: &Input| transform.input.index_of(&input.name);
        let positions = program.inputs.iter().map(position).collect::<Result<_, _>>()?;
        let doubtful = names.iter().enumerate().filter(|(_, name)| !fitted.alternatives(name).is_empty());
        let typed = doubtful.filter_map(|(position, name)| Some((position, fitted.inputs().get_key_value(*name)?)));
        let doubts =
            typed.map(|(position, (name, &ty))| Doubt { position, name: name.clone(), guess: ty, ty }).collect();
        let (machine, saved) = (program.machine(&Functions::default()), fitted.clone());
        Ok(Self { machine, transform, program, positions, places, outputs, saved, doubts })
    }

    /// Gives an input whose type is in doubt that of its value, where the guess can't hold that.
    fn settle_doubts<'a>(&mut self, get: &mut impl FnMut(usize) -> Result<Given<'a>>) -> Result<()> {
        let mut changes = Vec::new();
        for (at, Doubt { position, name, guess, ty }) in self.doubts.iter().enumerate() {
            let value = get(*position)?.into_value();
            let is_other = value.to_type(*guess).is_none() && self.saved.alternatives(name).contains(&value.ty());
            let wanted = if is_other { value.ty() } else { *guess };
            changes.extend((value != Value::Null && wanted != *ty).then_some((at, wanted)));
        }
        if changes.is_empty() {
            return Ok(());
        }
        let mut types: Vec<_> = self.doubts.iter().map(|doubt| doubt.ty).collect();
        changes.into_iter().for_each(|(at, ty)| types[at] = ty);
        let fitted = self.saved.typed_as(self.doubts.iter().map(|doubt| &doubt.name).zip(types))?;
        let names: Vec<_> = self.transform.input.fields().iter().map(|field| field.name().as_str()).collect();
        let mut typed = Self::new(&fitted, &names)?;
        typed.doubts.iter_mut().zip(&self.doubts).for_each(|(doubt, old)| doubt.guess = old.guess);
        typed.lend(std::mem::take(&mut self.machine.functions));
        *self = Self { saved: self.saved.clone(), ..typed };
        Ok(())
    }

    /// Lends it the functions that `call` steps name, for the rows that follow.
    pub fn lend(&mut self, functions: Functions) {
        self.machine.functions = functions;
    }

    /// The output columns, in order.
    pub fn outputs(&self) -> Vec<(String, Output)> {
        let schema = self.transform.schema();
        schema.fields().iter().zip(&self.outputs).map(|(field, &(output, _))| (field.name().clone(), output)).collect()
    }

    /// Runs one row: `get` gives the value at a position, and `set` takes outputs by position, as [`Output`] says.
    /// Returns false if the recipe drops the row.
    #[inline]
    pub fn run<'a>(
        &mut self,
        mut get: impl FnMut(usize) -> Result<Given<'a>>,
        mut set: impl FnMut(usize, Value),
    ) -> Result<bool> {
        if !self.doubts.is_empty() {
            self.settle_doubts(&mut get)?;
        }
        let Self { program, machine, positions, places, outputs, .. } = self;
        let load = |at: usize, out: &mut Column| {
            out.clear();
            match (get(positions[at])?, out) {
                (Given::Float(x), Column::Floats(out)) => out.push(x),
                (Given::Other(Value::Null), Column::Floats(out)) => out.push(NULL),
                (Given::Text(text), Column::Texts(out)) => out.push_input(Some(text)),
                (given, out) => push_converted(&given.into_value(), &program.inputs[at], out)?,
            }
            Ok(())
        };
        let emit = |want: usize, columns: &[&Column]| match (&places[want], columns[0]) {
            (_, column) if column.len() == 0 => {}
            (Place::Flags(flags), codes) => {
                flagged(flags, codes.floats()[0]).into_iter().for_each(|at| set(at, Value::Integer(1)))
            }
            (&Place::One(at), column) => match (outputs[at], column.value(0, outputs[at].1)) {
                ((Output::Passed(_), _), Value::Null) if self.transform.blanked(at).is_some() => set(at, Value::Null),
                ((Output::Passed(_), _), _) => {}
                ((_, Type::Integer), Value::Float(code)) => set(at, Value::Integer(code as i64)),
                (_, value) => set(at, value),
            },
        };
        let ran = program.run(machine, 1, load, emit);
        if machine.tally.counts.iter().any(|hits| hits.rows > 0) {
            self.transform.verdict(program, &machine.tally.take())?;
        }
        ran.map(|()| machine.survivors().is_none())
    }
}

impl Given<'_> {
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
