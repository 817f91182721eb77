//! The operations that steps and expressions lower to. Each has one kernel, for batches and single rows.

mod curve;
mod hash;
mod rising;

use std::hash::{Hash, Hasher};
use std::sync::Arc;

pub use curve::{Curve, HUGE};
pub use rising::{Polyline, Rising};

use crate::column::{Cell, Column, NULL, Truth, count_true};
use crate::expr::Function;
use crate::forest::Forest;
use crate::host::Signature;
use crate::levels::Levels;
use crate::simd::{self, count_pairs, vectorised, whole_bits};
use crate::types::{Type, Value};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    /// A column of the input, by name, read as the node's type.
    Input(String),
    /// The row's position in the input.
    RowNumber,
    /// One of this many folds for a row's position, as a float.
    Fold(u32),
    /// One float for a position and one of this many folds, which is quicker to look up than the pair.
    Cell(u32),
    /// Runs a host's function. It has no values of its own.
    Call(Arc<Signature>),
    /// One of the columns that a call returned.
    Returned(usize),
    Constant(Value),
    /// A value that waits for something not yet learned.
    Pending,
    /// A [`Curve::Fill`] whose value is not yet learned.
    PendingFill,
    Function(Function),
    Curve(Curve),
    /// An integer or boolean as a float.
    ToFloat,
    /// A flag or code, which steps hold as a float, as an integer.
    ToInteger,
    /// The first float, or the second where that is missing.
    FillFrom,
    /// The position of the arguments among the levels, as a float. Missing if they aren't there.
    Lookup(Levels),
    /// The value at a position.
    Pick(Levels),
    /// The position of the flag that is 1, or their number if none is. Missing unless all the others are 0.
    Hot,
    /// How many of the edges are at or below a float.
    Bucket(Rising),
    Polyline(Polyline),
    /// Where the first argument is true, the prediction from the others, which are floats.
    Forest(Forest),
    /// The bucket of a level of this type, as a float.
    Hash {
        buckets: u32,
        ty: Type,
    },
    /// Whether more than this many of the arguments are true.
    MoreThan(usize),
    /// Whether a value of any type is missing.
    Missing,
    Infinite,
    /// Whether a condition is false or missing.
    Untrue,
    /// Whether the first argument has a value and the second, a float, has none.
    Lost,
}

impl From<Curve> for Op {
    fn from(curve: Curve) -> Self {
        Self::Curve(curve)
    }
}

impl Op {
    pub fn is_pending(&self) -> bool {
        matches!(self, Self::Pending | Self::PendingFill)
    }

    /// Whether [`Op::count`] takes this test of a first argument of this type.
    pub fn can_count(&self, ty: Type) -> bool {
        ty == Type::Float && matches!(self, Self::Missing | Self::Infinite | Self::Lost)
    }

    /// How many rows a test of floats is true for. Mostly that is all that a check needs to know.
    #[inline(always)]
    pub fn count(&self, first: &[f64], last: &[f64]) -> usize {
        match self {
            Self::Missing => count_pairs(first, last, |x, _| x.is_nan()),
            Self::Infinite => count_pairs(first, last, |x, _| x.is_infinite()),
            _ => count_pairs(first, last, is_lost),
        }
    }

    /// Overwrites `out` with one value for each row of `args`.
    pub fn apply(&self, args: &[&Column], out: &mut Column) {
        match self {
            Self::Input(_) | Self::Constant(_) | Self::Pending | Self::PendingFill => {
                unreachable!("a program loads inputs and constants, and holds nothing pending")
            }
            Self::Function(function) => function.apply(args, out),
            Self::Curve(curve) => curve.apply(args[0].floats(), out.floats_mut()),
            Self::ToFloat => match args[0] {
                Column::Booleans(values) => map(values, out.floats_mut(), |b| b.get().map_or(NULL, f64::from)),
                other => map(other.integers(), out.floats_mut(), |n| n.map_or(NULL, |n| n as f64)),
            },
            Self::ToInteger => map(args[0].floats(), out.integers_mut(), |x| (!x.is_nan()).then_some(x as i64)),
            Self::FillFrom => {
                zip(
                    args[0].floats(),
                    args[1].floats(),
                    out.floats_mut(),
                    |x, other| if x.is_nan() { other } else { x },
                );
            }
            Self::Lookup(levels) => levels.positions(args, out.floats_mut()),
            Self::Pick(levels) => pick(levels.values(), args[0].floats(), out),
            Self::RowNumber | Self::Call(_) | Self::Returned(_) => unreachable!("a program has instructions for these"),
            &Self::Fold(folds) => {
                map(args[0].integers(), out.floats_mut(), |row| fold(row.unwrap_or(0) as u64, folds.into()))
            }
            &Self::Cell(folds) => {
                zip(args[0].floats(), args[1].floats(), out.floats_mut(), |at, fold| at * f64::from(folds) + fold)
            }
            Self::Hot => hot(args, out.floats_mut()),
            Self::Bucket(edges) => edges.buckets(args[0].floats(), out.floats_mut()),
            Self::Polyline(line) => line.apply(args[0].floats(), out.floats_mut()),
            Self::Forest(forest) => forest.predict(args[0].booleans(), &args[1..], out.floats_mut()),
            &Self::Hash { buckets, ty } => hash::buckets(args[0], ty, buckets, out.floats_mut()),
            &Self::MoreThan(most) => more_than(most, args, out.booleans_mut()),
            Self::Missing => missing(args[0], out.booleans_mut()),
            Self::Infinite => map(args[0].floats(), out.booleans_mut(), |x| x.is_infinite().into()),
            Self::Untrue => map(args[0].booleans(), out.booleans_mut(), |b| (b != Truth::True).into()),
            Self::Lost => {
                let (after, out) = (args[1].floats(), out.booleans_mut());
                if let Column::Floats(before) = args[0] {
                    return zip(before, after, out, |before, after| is_lost(before, after).into());
                }
                // Mostly no value is missing afterwards.
                map(after, out, |x| x.is_nan().into());
                if count_true(out) > 0 {
                    let mut gaps = Vec::new();
                    missing(args[0], &mut gaps);
                    out.iter_mut().zip(gaps).for_each(|(lost, gap)| *lost = (*lost > gap).into());
                }
            }
        }
    }
}

#[inline(always)]
fn is_lost(before: f64, after: f64) -> bool {
    !before.is_nan() & after.is_nan()
}

/// Each run of `folds` rows is dealt one to a fold, from a place that varies, so that folds are even and follow no
/// cycle in the rows.
#[inline(always)]
fn fold(row: u64, folds: u64) -> f64 {
    ((row + (xxhash_rust::xxh3::xxh3_64(&(row / folds).to_le_bytes()) >> 32)) % folds) as f64
}

fn pick(values: &[Value], positions: &[f64], out: &mut Column) {
    let at =
        |position| usize::try_from(whole_bits(position)).ok().and_then(|at| values.get(at)).unwrap_or(&Value::Null);
    if let Column::Floats(out) = out {
        return map(positions, out, |position| if let &Value::Float(x) = at(position) { x } else { NULL });
    }
    out.clear();
    positions.iter().for_each(|&position| out.push(at(position)));
}

fn more_than(most: usize, args: &[&Column], out: &mut Vec<Truth>) {
    let mut counts = vec![0u32; args[0].len()];
    for arg in args {
        vectorised(
            #[inline(always)]
            || counts.iter_mut().zip(arg.booleans()).for_each(|(count, &b)| *count += u32::from(b == Truth::True)),
        );
    }
    let most = u32::try_from(most).unwrap_or(u32::MAX);
    map(&counts, out, |count| (count > most).into());
}

fn hot(flags: &[&Column], out: &mut Vec<f64>) {
    let none = flags.len() as f64;
    out.clear();
    out.resize(flags[0].len(), none);
    for (position, flag) in flags.iter().enumerate() {
        for (found, &x) in out.iter_mut().zip(flag.floats()) {
            let set = if x == 1.0 && *found == none { position as f64 } else { NULL };
            *found = if x == 0.0 { *found } else { set };
        }
    }
}

fn missing(column: &Column, out: &mut Vec<Truth>) {
    match column {
        Column::Floats(values) => map(values, out, |x| x.is_nan().into()),
        Column::Integers(values) => map(values, out, |n| n.is_none().into()),
        Column::Booleans(values) => map(values, out, |b| (b == Truth::Null).into()),
        Column::Texts(values) => map(values.cells(), out, |cell| (cell == Cell::NULL).into()),
    }
}

/// Overwrites `out`.
#[inline(always)]
fn map<A: Copy, R: Copy>(values: &[A], out: &mut Vec<R>, f: impl Fn(A) -> R) {
    out.clear();
    simd::map(values, out, f);
}

/// Overwrites `out`.
#[inline(always)]
fn zip<A: Copy, B: Copy, R>(left: &[A], right: &[B], out: &mut Vec<R>, f: impl Fn(A, B) -> R) {
    out.clear();
    simd::zip(left, right, out, f);
}

/// A float that is equal to another when their bits are, so that operations can be compared.
#[derive(Clone, Copy, Debug)]
pub struct Real(pub f64);

impl PartialEq for Real {
    fn eq(&self, other: &Self) -> bool {
        self.0.to_bits() == other.0.to_bits()
    }
}

impl Eq for Real {}

impl Hash for Real {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.0.to_bits().hash(state);
    }
}
