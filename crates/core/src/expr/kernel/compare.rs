//! Comparisons. As in Spark, NaN equals itself and is above every other number, and the two zeros are equal.

use std::cmp::Ordering;

use foldhash::HashSet;

use super::{Baked, Nullable, map, map2};
use crate::column::{Column, Texts, Truth};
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
        let [if_less, if_equal, if_greater] = self.outcomes();
        let answer = move |is_null: bool, less: bool, greater: bool| {
            let holds = (less & if_less) | (greater & if_greater) | (!less & !greater & if_equal);
            if is_null { Truth::Null } else { holds.into() }
        };
        match left {
            Column::Floats(left) => map2(left, right.floats(), out, move |a, b| {
                let below = |a: f64, b: f64| (a < b) | (b.is_nan() & !a.is_nan());
                answer(a.is_null() | b.is_null(), below(a, b), below(b, a))
            }),
            Column::Integers(left) => map2(left, right.integers(), out, move |a, b| {
                let (m, n) = (a.unwrap_or(0), b.unwrap_or(0));
                answer(a.is_null() | b.is_null(), m < n, m > n)
            }),
            Column::Booleans(left) => {
                map2(left, right.booleans(), out, move |a, b| answer(a.is_null() | b.is_null(), a < b, a > b));
            }
            Column::Texts(left) if if_less == if_greater => equal_texts(left, right.texts(), if_equal, out),
            Column::Texts(left) => {
                let rows = left.iter().zip(right.texts().iter());
                out.extend(rows.map(|(a, b)| answer(a.is_none() | b.is_none(), a < b, a > b)));
            }
        }
    }
}

fn equal_texts(left: &Texts, right: &Texts, if_equal: bool, out: &mut Vec<Truth>) {
    out.extend(left.cells().iter().zip(right.cells()).enumerate().map(|(row, (a, b))| {
        let is_equal = if a.is_long() { left.get(row) == right.get(row) } else { a.bits() == b.bits() };
        if a.is_null() | b.is_null() { Truth::Null } else { (is_equal == if_equal).into() }
    }));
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
