//! The line that an entity's rows lie on, and lengths along it.

use std::fmt;

use schemars::JsonSchema;
use serde::Deserialize;

use super::word::{MISSING, Word, sortable};
use crate::error::{Error, Result};
use crate::time::{DAY, HOUR, MINUTE, SECOND, Zone};
use crate::types::{Type, Value};

/// The type of the column that orders rows. A point on it is an integer that sorts as the value does, and for any
/// date or time that is microseconds.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Axis(pub Type);

/// A duration such as `30d`, or a number where the order is a number.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected a duration such as 30d, or a number")]
pub enum Amount {
    Number(f64),
    Duration(String),
}

impl fmt::Display for Amount {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Number(number) => number.fmt(f),
            Self::Duration(text) => f.write_str(text),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub enum Length {
    Steps(i64),
    Real(f64),
}

impl Length {
    /// The point that is this far before `point`.
    #[inline(always)]
    pub fn before(self, point: i64) -> i64 {
        match self {
            Self::Steps(steps) => point.saturating_sub(steps),
            Self::Real(length) => sortable((real(point) - length).to_bits() as i64),
        }
    }
}

#[inline(always)]
fn real(point: i64) -> f64 {
    f64::from_bits(sortable(point) as u64)
}

const UNITS: [(&str, i64); 8] =
    [("w", 7 * DAY), ("d", DAY), ("h", HOUR), ("m", MINUTE), ("min", MINUTE), ("s", SECOND), ("ms", 1000), ("us", 1)];

/// The microseconds in text such as `30d` or `1h30m`.
fn duration(text: &str) -> Option<i64> {
    let (mut rest, mut total) = (text.trim(), 0i64);
    loop {
        let (number, after) = rest.split_at(rest.find(char::is_alphabetic)?);
        let (unit, after) = after.split_at(after.find(|c: char| !c.is_alphabetic()).unwrap_or(after.len()));
        let micros = number.trim().parse::<f64>().ok()? * UNITS.iter().find(|(name, _)| *name == unit)?.1 as f64;
        total = total.checked_add((0.0..9e18).contains(&micros).then_some(micros.round() as i64)?)?;
        rest = after;
        if rest.is_empty() {
            return Some(total);
        }
    }
}

impl Axis {
    /// Turns the column's words into points. A missing one stays missing.
    pub fn place(self, words: &mut [Word]) {
        let mut convert = |f: fn(Word) -> i64| {
            words.iter_mut().filter(|word| **word != MISSING).for_each(|word| *word = f(*word) as Word);
        };
        match self.0 {
            Type::Float => convert(|bits| sortable((f64::from_bits(bits) + 0.0).to_bits() as i64)),
            Type::Date => convert(|days| (days as i64).saturating_mul(DAY)),
            _ => {}
        }
    }

    /// The column's word for a point.
    pub fn word(self, point: i64) -> Word {
        (match self.0 {
            Type::Float => sortable(point),
            Type::Date => point.div_euclid(DAY),
            _ => point,
        }) as Word
    }

    pub fn value(self, point: i64) -> Value {
        let word = self.word(point);
        if self.0 == Type::Float {
            Value::Float(f64::from_bits(word))
        } else {
            Value::from_integer(word as i64, self.0)
        }
    }

    /// In seconds, or in the order's own units.
    #[inline]
    pub fn between(self, from: i64, to: i64) -> f64 {
        let steps = || to.checked_sub(from).map_or_else(|| (i128::from(to) - i128::from(from)) as f64, |n| n as f64);
        match self.0 {
            Type::Float => real(to) - real(from),
            Type::Integer | Type::Boolean => steps(),
            _ => steps() / SECOND as f64,
        }
    }

    /// A result of [`Axis::between`], as a recipe would write it.
    pub fn describe(self, length: f64) -> String {
        let is_whole = |&&(_, unit): &&(&str, i64)| unit >= SECOND && length % (unit / SECOND) as f64 == 0.0;
        match UNITS[1..].iter().find(is_whole) {
            _ if !self.0.is_time() => length.to_string(),
            Some((name, unit)) if length > 0.0 => format!("{}{name}", length / (unit / SECOND) as f64),
            _ => format!("{length}s"),
        }
    }

    /// The value of `option`. Between integers, a fraction is made whole by `round`.
    pub fn length(self, option: &str, amount: &Amount, round: fn(f64) -> f64) -> Result<Length> {
        let advice = match (amount, self.0) {
            (&Amount::Number(number), _) if number < 0.0 => "It can't be negative",
            (&Amount::Number(number), Type::Float) => return Ok(Length::Real(number)),
            (&Amount::Number(number), ty) if ty == Type::Integer || number == 0.0 => {
                return Ok(Length::Steps(round(number) as i64));
            }
            (Amount::Duration(_), ty) if !ty.is_time() => "The order is a number, so write a number in its units",
            (Amount::Duration(text), _) if let Some(micros) = duration(text) => return Ok(Length::Steps(micros)),
            _ => "Write a duration such as 30d. The units are w, d, h, m (minutes), s, ms and us",
        };
        Err(Error::recipe(format!("`{option}` is `{amount}`. {advice}.")))
    }

    /// [`Axis::as_of`], for a call that may have given none.
    pub fn given_as_of(self, text: Option<&str>, zone: Option<&Zone>) -> Result<i64> {
        let message = "This step needs the time that it is as of. Pass `as_of=`, or `--as-of TIME` to the command.";
        self.as_of(text.ok_or_else(|| Error::data(message))?, zone)
    }

    /// The point that `as_of` names. A time with no zone is on the clock of the recipe's `zone`.
    pub fn as_of(self, text: &str, zone: Option<&Zone>) -> Result<i64> {
        let read = |ty| Value::Text(text.into()).to_type(ty)?.as_count();
        let number = || text.parse::<f64>().ok().filter(|x| x.is_finite());
        let (point, wanted) = match self.0 {
            Type::Float => (number().map(|x| sortable((x + 0.0).to_bits() as i64)), "a number"),
            Type::Integer => (text.parse().ok().or_else(|| Some(number()?.floor() as i64)), "a number"),
            Type::Instant => (
                read(Type::Instant).or_else(|| zone?.instant(read(Type::Timestamp)?)),
                "a time with a zone, such as 2024-06-30T00:00:00Z",
            ),
            _ => (read(Type::Timestamp), "a date or a time with no zone, such as 2024-06-30"),
        };
        point.ok_or_else(|| {
            Error::data(format!("`as_of` is `{text}`, and the step's `time` is {}. Give {wanted}.", self.0))
        })
    }
}
