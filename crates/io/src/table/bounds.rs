//! Whether any value between two ends could meet a condition. When in doubt, it could.

use std::cmp::Ordering;

use arrow_array::cast::AsArray;
use arrow_array::types::{Float64Type, Int64Type};
use arrow_array::{Array, ArrayRef};
use arrow_cast::cast;
use arrow_schema::{DataType, TimeUnit};
use samefit_core::{Condition, Type, Value};

pub enum Bounds {
    Unknown,
    AllMissing,
    /// No value that isn't missing lies outside these.
    Between(Value, Value),
}

impl Bounds {
    /// From two arrays of one value each. A NaN at either end spoils both, since its writer couldn't compare.
    pub fn between(min: &ArrayRef, max: &ArrayRef) -> Self {
        match (around(min), around(max)) {
            (Some((low, _)), Some((_, high))) => Self::Between(low, high),
            _ => Self::Unknown,
        }
    }

    /// Of a column in which every row has this one value.
    pub fn constant(value: &ArrayRef) -> Self {
        if value.logical_null_count() > 0 { Self::AllMissing } else { Self::between(value, value) }
    }

    pub fn may_meet(&self, condition: &Condition) -> bool {
        let (low, high) = match self {
            Self::Unknown => return true,
            Self::AllMissing => return false,
            Self::Between(low, high) => (low, high),
        };
        condition.any_of.iter().any(|(wanted, value)| match (compare(low, value), compare(high, value)) {
            (Some(low), Some(high)) => low > high || (low..=high).contains(wanted),
            _ => true,
        })
    }
}

/// Values on either side of the array's first, wide enough apart to cover any rounding when a step reads it.
fn around(array: &ArrayRef) -> Option<(Value, Value)> {
    let ty = Type::of(array.data_type());
    let as_type = |to: &DataType| cast(array, to).ok().filter(|array| array.is_valid(0));
    let exactly = |value: Value| Some((value.clone(), value));
    match ty {
        Type::Boolean => exactly(Value::Boolean(as_type(&ty.arrow())?.as_boolean().value(0))),
        Type::Text => exactly(Value::Text(as_type(&ty.arrow())?.as_string::<i32>().value(0).into())),
        Type::Integer => exactly(Value::Integer(as_type(&ty.arrow())?.as_primitive::<Int64Type>().value(0))),
        Type::Float => {
            let x = as_type(&ty.arrow())?.as_primitive::<Float64Type>().value(0);
            let slack = if array.data_type().is_floating() { 0.0 } else { x.abs() * 1e-14 };
            let (low, high) = if slack > 0.0 { (x - slack, x + slack) } else { (x, x) };
            (!x.is_nan()).then_some((Value::Float(low), Value::Float(high)))
        }
        Type::Date | Type::Timestamp | Type::Instant => {
            let count = as_type(&DataType::Int64)?.as_primitive::<Int64Type>().value(0);
            let divided = |by: i64| (count.div_euclid(by), count.div_euclid(by) + i64::from(count % by != 0));
            let multiplied = |by: i64| count.checked_mul(by).map(|micros| (micros, micros));
            let (low, high) = match array.data_type() {
                DataType::Date32 | DataType::Timestamp(TimeUnit::Microsecond, _) => (count, count),
                DataType::Date64 => divided(86_400_000),
                DataType::Timestamp(TimeUnit::Nanosecond, _) => divided(1000),
                DataType::Timestamp(TimeUnit::Millisecond, _) => multiplied(1000)?,
                DataType::Timestamp(TimeUnit::Second, _) => multiplied(1_000_000)?,
                _ => return None,
            };
            let value = match ty {
                Type::Date => Value::Date,
                Type::Timestamp => Value::Timestamp,
                _ => Value::Instant,
            };
            Some((value(low), value(high)))
        }
        Type::Null | Type::Other => None,
    }
}

fn compare(a: &Value, b: &Value) -> Option<Ordering> {
    let exact = |n: i64| (n.unsigned_abs() <= 1 << 53).then_some(n as f64);
    match (a, b) {
        (Value::Float(x), Value::Float(y)) => x.partial_cmp(y),
        (&Value::Integer(n), Value::Float(y)) => exact(n)?.partial_cmp(y),
        (Value::Float(x), &Value::Integer(n)) => x.partial_cmp(&exact(n)?),
        _ => (a.ty() == b.ty()).then(|| a.cmp(b)),
    }
}
