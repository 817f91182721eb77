//! Comparisons. As in Spark, NaN equals itself and is above every other number, and the two zeros are equal.

use std::cmp::Ordering;
use std::hint::select_unpredictable;

use foldhash::HashSet;

use super::{Baked, Nullable, map, map2};
use crate::column::{Column, Texts, Truth};
use crate::simd;
use crate::types::Value;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Comparison {
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
}

impl Comparison {
    /// Whether it holds when the left side is less, equal and greater.
    fn outcomes(self) -> [bool; 3] {
        match self {
            Self::Equal => [false, true, false],
            Self::NotEqual => [true, false, true],
            Self::Less => [true, false, false],
            Self::LessOrEqual => [true, true, false],
            Self::Greater => [false, false, true],
            Self::GreaterOrEqual => [false, true, true],
        }
    }

    /// The orderings for which it holds.
    pub fn orderings(self) -> impl Iterator<Item = Ordering> {
        let all = [Ordering::Less, Ordering::Equal, Ordering::Greater];
        all.into_iter().zip(self.outcomes()).filter_map(|(ordering, holds)| holds.then_some(ordering))
    }

    pub(super) fn apply(self, left: &Column, right: &Column, out: &mut Vec<Truth>) {
        match self {
            Self::Equal => equal::<true>(left, right, out),
            Self::NotEqual => equal::<false>(left, right, out),
            Self::Less => less::<true>(left, right, out),
            Self::GreaterOrEqual => less::<false>(left, right, out),
            Self::Greater => less::<true>(right, left, out),
            Self::LessOrEqual => less::<false>(right, left, out),
        }
    }
}

/// Null where either side is, and otherwise whether `test` gives `WANTED`.
#[inline(always)]
fn compare<const WANTED: bool, T: Nullable>(a: &[T], b: &[T], out: &mut Vec<Truth>, test: impl Fn(T, T) -> bool) {
    map2(
        a,
        b,
        out,
        #[inline(always)]
        |a, b| {
            let holds = Truth::from(test(a, b) == WANTED);
            select_unpredictable(a.is_null() | b.is_null(), Truth::Null, holds)
        },
    );
}

fn compare_texts<const WANTED: bool>(a: &Texts, b: &Texts, out: &mut Vec<Truth>, test: impl Fn(&str, &str) -> bool) {
    out.extend(a.iter().zip(b.iter()).map(|(a, b)| Truth::from(a.zip(b).map(|(a, b)| test(a, b) == WANTED))));
}

/// Whether Spark's order is IEEE's for all of these.
fn are_plain(a: &[f64], b: &[f64]) -> bool {
    a.len() > 1 && simd::count_pairs(a, b, |a, b| a.is_nan() | b.is_nan()) == 0
}

fn less<const WANTED: bool>(left: &Column, right: &Column, out: &mut Vec<Truth>) {
    match left {
        Column::Floats(a) if are_plain(a, right.floats()) => {
            simd::zip_to_bytes(a, right.floats(), out, |a, b| ((a < b) == WANTED).into())
        }
        Column::Floats(a) => compare::<WANTED, _>(a, right.floats(), out, |a, b| (a < b) | (b.is_nan() & !a.is_nan())),
        Column::Integers(a) => compare::<WANTED, _>(a, right.integers(), out, |a, b| a.unwrap_or(0) < b.unwrap_or(0)),
        Column::Booleans(a) => compare::<WANTED, _>(a, right.booleans(), out, |a, b| a < b),
        Column::Texts(a) => compare_texts::<WANTED>(a, right.texts(), out, |a, b| a < b),
    }
}

fn equal<const WANTED: bool>(left: &Column, right: &Column, out: &mut Vec<Truth>) {
    match left {
        Column::Floats(a) => compare::<WANTED, _>(a, right.floats(), out, |a, b| (a == b) | (a.is_nan() & b.is_nan())),
        Column::Integers(a) => compare::<WANTED, _>(a, right.integers(), out, |a, b| a.unwrap_or(0) == b.unwrap_or(0)),
        Column::Booleans(a) => compare::<WANTED, _>(a, right.booleans(), out, |a, b| a == b),
        Column::Texts(a) if a.has_long() && right.texts().has_long() => {
            compare_texts::<WANTED>(a, right.texts(), out, |a, b| a == b)
        }
        Column::Texts(a) => compare::<WANTED, _>(a.cells(), right.texts().cells(), out, |a, b| a == b),
    }
}

/// The constants of an `in` list, which have one type and aren't null.
pub type Members = Baked<Vec<Value>, Keys>;

#[derive(Default)]
pub struct Keys {
    numbers: HashSet<i64>,
    texts: HashSet<String>,
}

#[inline(always)]
fn float_key(x: f64) -> i64 {
    if x.is_nan() { -1 } else { (x + 0.0).to_bits() as i64 }
}

impl Members {
    pub fn of(mut values: Vec<Value>) -> Self {
        values.sort();
        values.dedup();
        let mut keys = Keys::default();
        for value in &values {
            match *value {
                Value::Null => false,
                Value::Text(ref text) => keys.texts.insert(text.clone()),
                Value::Boolean(truth) => keys.numbers.insert(truth.into()),
                Value::Float(x) => keys.numbers.insert(float_key(x)),
                Value::Integer(n) | Value::Date(n) | Value::Timestamp(n) | Value::Instant(n) => keys.numbers.insert(n),
            };
        }
        Self::bake(values, keys)
    }

    pub(super) fn apply(&self, column: &Column, out: &mut Vec<Truth>) {
        let Keys { numbers, texts } = self.built();
        let has = |key: Option<i64>| Truth::from(key.map(|key| numbers.contains(&key)));
        match column {
            Column::Floats(values) => map(values, out, |x| has((!x.is_null()).then(|| float_key(x)))),
            Column::Integers(values) => map(values, out, has),
            Column::Booleans(values) => map(values, out, |truth| has(truth.get().map(i64::from))),
            Column::Texts(values) => out.extend(values.iter().map(|text| Truth::from(text.map(|t| texts.contains(t))))),
        }
    }
}
