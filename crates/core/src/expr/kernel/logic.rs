//! Three-valued logic, and choosing between values.

use super::{map, map2, with_values};
use crate::column::{Cell, Column, NULL, Truth, is_blank};
use crate::simd::{self, vectorised};

/// A value that a column holds directly, null included.
pub trait Nullable: Copy {
    fn is_null(self) -> bool;
}

impl Nullable for f64 {
    #[inline(always)]
    fn is_null(self) -> bool {
        self.to_bits() == NULL.to_bits()
    }
}

impl Nullable for Option<i64> {
    #[inline(always)]
    fn is_null(self) -> bool {
        self.is_none()
    }
}

impl Nullable for Truth {
    #[inline(always)]
    fn is_null(self) -> bool {
        self == Self::Null
    }
}

impl Nullable for Cell {
    #[inline(always)]
    fn is_null(self) -> bool {
        self == Self::NULL
    }
}

pub fn not(values: &[Truth], out: &mut Vec<Truth>) {
    map(values, out, |truth| match truth {
        Truth::False => Truth::True,
        Truth::Null => Truth::Null,
        Truth::True => Truth::False,
    });
}

pub fn is_null(column: &Column, out: &mut Vec<Truth>) {
    match column {
        Column::Floats(values) => map(values, out, |x| x.is_null().into()),
        Column::Integers(values) => map(values, out, |n| n.is_null().into()),
        Column::Booleans(values) => map(values, out, |truth| truth.is_null().into()),
        Column::Texts(texts) => map(texts.cells(), out, |cell| cell.is_null().into()),
    }
}

pub fn made_null(args: &[&Column], out: &mut Vec<Truth>) {
    #[inline(always)]
    fn rule_out<T: Nullable>(out: &mut [Truth], inputs: &[T]) {
        update(out, inputs, |held, input| if input.is_null() { Truth::False } else { held });
    }

    // Most blocks have no null result.
    let nulls = match args[0] {
        Column::Floats(values) => simd::count(values, f64::is_null),
        Column::Integers(values) => simd::count(values, Nullable::is_null),
        Column::Booleans(values) => simd::count(values, Truth::is_null),
        Column::Texts(texts) => simd::count(texts.cells(), Cell::is_null),
    };
    if nulls == 0 {
        return out.resize(args[0].len(), Truth::False);
    }
    is_null(args[0], out);
    for arg in &args[1..] {
        match arg {
            Column::Floats(values) => rule_out(out, values),
            Column::Integers(values) => rule_out(out, values),
            Column::Booleans(values) => rule_out(out, values),
            Column::Texts(texts) => rule_out(out, texts.cells()),
        }
    }
}

pub fn missing_to_null(column: &Column, out: &mut Column) {
    match out {
        Column::Texts(out) => column.texts().iter().for_each(|text| out.push(text.filter(|text| !is_blank(text)))),
        _ => map(column.floats(), out.floats_mut(), |x| if x.is_nan() { NULL } else { x }),
    }
}

/// Combines the booleans of all `args`, from the left.
#[inline(always)]
pub fn fold(args: &[&Column], out: &mut Vec<Truth>, combine: impl Fn(Truth, Truth) -> Truth + Copy) {
    map2(args[0].booleans(), args[args.len() - 1].booleans(), out, combine);
    for arg in args[1..].iter().rev().skip(1) {
        update(out, arg.booleans(), combine);
    }
}

pub fn coalesce(args: &[&Column], out: &mut Column) {
    with_values!(
        out,
        |out, view| {
            out.extend_from_slice(view(args[0]));
            for arg in &args[1..] {
                update(out, view(arg), |held, next| if held.is_null() { next } else { held });
            }
        },
        |out| {
            out.clone_from(args[0].texts());
            for arg in &args[1..] {
                let held = std::mem::take(out);
                out.choose(held.cells(), Cell::is_null, arg.texts(), &held);
            }
        }
    );
}

pub fn choose(conditions: &[Truth], yes: &Column, no: &Column, out: &mut Column) {
    let is_true = |condition| condition == Truth::True;
    with_values!(out, |out, view| { simd::choose(conditions, is_true, [view(yes), view(no)], out) }, |out| {
        out.choose(conditions, is_true, yes.texts(), no.texts())
    });
}

#[inline(always)]
fn update<T: Copy, N: Copy>(held: &mut [T], next: &[N], f: impl Fn(T, N) -> T) {
    vectorised(
        #[inline(always)]
        || {
            for (held, &next) in held.iter_mut().zip(next) {
                *held = f(*held, next);
            }
        },
    );
}
