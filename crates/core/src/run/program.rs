//! Takes a cache-sized block of rows through all of its operations.

use std::ops::Range;
use std::sync::Arc;

use arrow_array::RecordBatch;

use super::kept::{all_bits, count_bits, positions};
use super::tally::Tally;
use crate::column::{Column, count_true, true_bits};
use crate::error::Result;
use crate::host::{Functions, Signature};
use crate::ops::{Curve, Op};
use crate::plan::{Check, Effect, is_staged};
use crate::recipe::read::Read;
use crate::simd::for_each_bit;
use crate::types::{Type, Value};

#[derive(Default)]
pub struct Program {
    pub inputs: Vec<Input>,
    /// The input that is each row's position, and no column.
    pub row_number: Option<usize>,
    pub checks: Vec<Check>,
    pub(super) calls: Vec<Arc<Signature>>,
    pub(super) instructions: Vec<Instruction>,
    pub(super) registers: Vec<Column>,
    pub(super) constants: Vec<(usize, Value)>,
}

/// An input column, and the type that it is read as.
pub struct Input {
    pub name: String,
    pub ty: Type,
    /// The values of that type that mean missing.
    pub markers: Vec<Value>,
    written: Vec<Value>,
    /// Whether a time that is finer than a microsecond is refused, and not rounded down.
    pub needs_every_digit: bool,
}

impl Input {
    pub fn new(name: &str, ty: Type, read: &Read) -> Self {
        let convert = |marker: &Value| match (marker, ty) {
            (Value::Text(text), Type::Integer | Type::Float) => Value::Float(text.trim().parse().ok()?).to_type(ty),
            (Value::Integer(_) | Value::Float(_), Type::Text) => Some(Value::Text(marker.to_string())),
            (Value::Integer(_) | Value::Float(_), Type::Boolean) => None,
            _ => marker.to_type(ty),
        };
        let written = if is_staged(name) { Vec::new() } else { read.markers(name).to_vec() };
        Self {
            name: name.into(),
            ty,
            markers: written.iter().filter_map(convert).collect(),
            written,
            needs_every_digit: false,
        }
    }

    /// Whether a value of another type than the column's means missing.
    pub fn is_marker(&self, value: &Value) -> bool {
        self.written.contains(value)
    }
}

/// Numbers are registers, except as named.
pub(super) enum Instruction {
    Load {
        input: usize,
        out: usize,
    },
    Apply {
        op: Op,
        args: Vec<usize>,
        out: usize,
    },
    /// An `Apply` with less overhead, as most of a row's work is these.
    Curve {
        curve: Curve,
        arg: usize,
        out: usize,
    },
    /// The rows are those where `test` is true of its first and last argument or, with no test, the argument is.
    Check {
        check: usize,
        test: Option<Op>,
        args: [usize; 2],
        example: (usize, Type),
    },
    Call {
        call: usize,
        args: Vec<usize>,
    },
    Returned {
        call: usize,
        column: usize,
        out: usize,
    },
    Emit {
        want: usize,
        args: Vec<usize>,
    },
}

/// What one thread runs a program with.
pub struct Machine {
    pub tally: Tally,
    registers: Vec<Column>,
    /// The length that the constants have been filled to.
    rows: usize,
    /// If any of the latest block's rows were removed, a bit for each that says whether it is still there.
    kept: Vec<u64>,
    /// The positions of those bits.
    survivors: Vec<u32>,
    /// The latest block's rejected rows, each with its check.
    rejected: Vec<(u32, usize)>,
    compacted: Vec<Column>,
    pub(super) functions: Functions,
    /// What each call returned for the latest block.
    returned: Vec<Vec<Column>>,
}

impl Machine {
    /// The latest block's rows that are still there, if any were removed.
    pub fn survivors(&self) -> Option<&[u32]> {
        (!self.kept.is_empty()).then_some(&self.survivors)
    }

    /// Appends a bit for each of the latest block's rows, which says whether it is still there.
    pub(super) fn append_kept(&self, out: &mut Vec<u64>) {
        if self.kept.is_empty() { all_bits(self.rows, out) } else { out.extend_from_slice(&self.kept) }
    }

    pub fn rejected(&self) -> &[(u32, usize)] {
        &self.rejected
    }
}

impl Program {
    /// A few registers of this many floats stay in a core's own caches.
    pub const BLOCK: usize = 1024;

    /// Each call of a host's function costs far more than a cache miss.
    const BLOCK_WITH_CALLS: usize = 1 << 16;

    pub fn blocks<'a>(
        &self,
        batch: &'a RecordBatch,
    ) -> impl Iterator<Item = (&'a RecordBatch, Range<usize>)> + use<'a> {
        let (rows, size) = (batch.num_rows(), if self.calls.is_empty() { Self::BLOCK } else { Self::BLOCK_WITH_CALLS });
        (0..rows).step_by(size).map(move |start| (batch, start..rows.min(start + size)))
    }

    /// Fails if it calls a function that isn't among these.
    pub fn require(&self, functions: &Functions) -> Result<()> {
        self.calls.iter().try_for_each(|signature| functions.find(signature).map(drop))
    }

    pub fn machine(&self, functions: &Functions) -> Machine {
        let (functions, returned) = (functions.clone(), vec![Vec::new(); self.calls.len()]);
        let (tally, registers) = (Tally::new(self.checks.len()), self.registers.clone());
        Machine {
            tally,
            registers,
            rows: 0,
            kept: Vec::new(),
            survivors: Vec::new(),
            rejected: Vec::new(),
            compacted: Vec::new(),
            functions,
            returned,
        }
    }

    /// Runs one block. `load` overwrites a register with an input; `emit` gets each want's columns, less removed rows.
    #[inline(always)]
    pub fn run(
        &self,
        machine: &mut Machine,
        rows: usize,
        load: impl FnMut(usize, &mut Column) -> Result<()>,
        emit: impl FnMut(usize, &[&Column]),
    ) -> Result<()> {
        self.run_with_pauses(machine, rows, load, emit, || {})
    }

    /// Calls `pause` before each instruction.
    #[inline(always)]
    pub(super) fn run_with_pauses(
        &self,
        machine: &mut Machine,
        rows: usize,
        mut load: impl FnMut(usize, &mut Column) -> Result<()>,
        mut emit: impl FnMut(usize, &[&Column]),
        pause: impl Fn(),
    ) -> Result<()> {
        self.begin(machine, rows);
        for instruction in &self.instructions {
            pause();
            let registers = &mut machine.registers;
            match *instruction {
                Instruction::Load { input, out } => {
                    load(input, &mut registers[out])?;
                    self.inputs[input].markers.iter().for_each(|marker| registers[out].blank(marker));
                }
                Instruction::Apply { ref op, ref args, out } => {
                    let (before, rest) = registers.split_at_mut(out);
                    let (result, after) = rest.split_first_mut().expect("a result has a register of its own");
                    let other = |at: usize| if at < out { &before[at] } else { &after[at - out - 1] };
                    with_columns(other, args, |args| op.apply(args, result));
                }
                Instruction::Curve { ref curve, arg, out } => {
                    let [values, out] =
                        registers.get_disjoint_mut([arg, out]).expect("a result has a register of its own");
                    match (&values.floats()[..], &mut out.floats_mut()[..]) {
                        (&[x], [y]) => *y = curve.at(x),
                        (values, _) => curve.apply(values, out.floats_mut()),
                    }
                }
                Instruction::Check { check, ref test, args, example } => {
                    let hits = match test {
                        Some(test) => test.count(registers[args[0]].floats(), registers[args[1]].floats()),
                        None => count_true(registers[args[0]].booleans()),
                    };
                    if hits > 0 {
                        self.record(machine, check, hits, (test, args), example);
                    }
                }
                Instruction::Call { call, ref args } => {
                    let args: Vec<_> = args.iter().map(|&arg| &registers[arg]).collect();
                    let survivors = (!machine.kept.is_empty()).then_some(&*machine.survivors);
                    machine.returned[call] =
                        super::call::call(&self.calls[call], &machine.functions, &args, survivors)?;
                }
                Instruction::Returned { call, column, out } => {
                    std::mem::swap(&mut registers[out], &mut machine.returned[call][column])
                }
                Instruction::Emit { want, ref args } if machine.kept.is_empty() => {
                    with_columns(|at| &registers[at], args, |columns| emit(want, columns))
                }
                Instruction::Emit { want, ref args } => {
                    machine.compacted.resize(args.len().max(machine.compacted.len()), Column::Floats(Vec::new()));
                    let pairs = args.iter().zip(&mut machine.compacted);
                    pairs.for_each(|(&arg, out)| registers[arg].take(&machine.survivors, out));
                    emit(want, &machine.compacted[..args.len()].iter().collect::<Vec<_>>());
                }
            }
        }
        machine.tally.rows_out += machine.survivors().map_or(rows, <[u32]>::len) as u64;
        Ok(())
    }

    #[inline(always)]
    fn begin(&self, machine: &mut Machine, rows: usize) {
        machine.tally.rows_in += rows as u64;
        machine.kept.clear();
        machine.rejected.clear();
        if std::mem::replace(&mut machine.rows, rows) != rows {
            for (register, value) in &self.constants {
                let column = &mut machine.registers[*register];
                column.clear();
                column.push(value);
                column.repeat(rows);
            }
        }
    }

    /// Counts the rows that a check applies to and that are still there, and removes them if it does that.
    fn record(
        &self,
        machine: &mut Machine,
        at: usize,
        all_hits: usize,
        (test, args): (&Option<Op>, [usize; 2]),
        (example, ty): (usize, Type),
    ) {
        let check = &self.checks[at];
        if machine.kept.is_empty() && check.problem.is_none() && !check.effect.removes_rows() {
            machine.tally.counts[at].rows += all_hits as u64;
            return;
        }
        let (args, mut tested) = (args.map(|arg| &machine.registers[arg]), Column::Booleans(Vec::new()));
        test.iter().for_each(|test| test.apply(&args, &mut tested));
        let mut hits = Vec::new();
        true_bits(if test.is_some() { tested.booleans() } else { args[0].booleans() }, &mut hits);
        hits.iter_mut().zip(&machine.kept).for_each(|(hits, kept)| *hits &= kept);
        let Some(word) = hits.iter().position(|&hits| hits != 0) else { return };
        let count = &mut machine.tally.counts[at];
        count.rows += count_bits(&hits) as u64;
        if count.example.is_none() && check.problem.is_some() {
            let first = 64 * word + hits[word].trailing_zeros() as usize;
            count.example = Some(machine.registers[example].value(first, ty).quoted());
        }
        if check.effect == Effect::Rejected {
            for_each_bit(hits.iter().copied(), |row| machine.rejected.push((row as u32, at)));
        }
        if check.effect.removes_rows() {
            if machine.kept.is_empty() {
                all_bits(machine.rows, &mut machine.kept);
            }
            machine.kept.iter_mut().zip(hits).for_each(|(kept, hits)| *kept &= !hits);
            positions(&machine.kept, &mut machine.survivors);
        }
    }
}

#[inline(always)]
fn with_columns<'a>(register: impl Fn(usize) -> &'a Column, args: &[usize], f: impl FnOnce(&[&Column])) {
    let (one, few, many);
    f(match *args {
        [arg] => {
            one = [register(arg)];
            &one
        }
        [first, ..] if args.len() <= 4 => {
            few = std::array::from_fn::<_, 4, _>(|at| register(*args.get(at).unwrap_or(&first)));
            &few[..args.len()]
        }
        _ => {
            many = args.iter().map(|&arg| register(arg)).collect::<Vec<_>>();
            &many
        }
    });
}
