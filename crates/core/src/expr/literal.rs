//! The values of literals: numbers, text with escapes, and intervals.

use crate::error::{Error, Result};
use crate::time::{DAY, HOUR, MINUTE, SECOND, digits, fraction};
use crate::types::Value;

pub const NUMBER_SUFFIXES: [&str; 6] = ["bd", "d", "f", "l", "s", "y"];

pub fn number(written: &str) -> Result<Value> {
    let lower = written.to_lowercase();
    let body = lower.trim_end_matches(char::is_alphabetic);
    let float = || body.parse().ok().filter(|x: &f64| x.is_finite()).map(Value::Float);
    let integer = body.parse().ok().map(Value::Integer);
    let value = match &lower[body.len()..] {
        "" => integer.or_else(float),
        "l" | "s" | "y" => integer,
        "f" => body.parse().ok().filter(|x: &f32| x.is_finite()).map(|x| Value::Float(x.into())),
        _ => float(),
    };
    value.ok_or_else(|| Error::recipe(format!("The number {written} is out of range for its type.")))
}

/// The text that stands between two `quote`s.
pub fn unescape(written: &str, quote: char) -> String {
    let (mut units, mut rest) = (Vec::new(), written);
    while let Some(mut ch) = rest.chars().next() {
        rest = &rest[ch.len_utf8()..];
        if ch == quote {
            rest = rest.strip_prefix(quote).unwrap_or(rest);
        } else if ch == '\\' {
            let code = |marker: &str, length: usize, radix: u32| {
                let digits = rest.strip_prefix(marker)?.get(..length).filter(|digits| !digits.starts_with('+'))?;
                Some((u32::from_str_radix(digits, radix).ok()?, marker.len() + length))
            };
            let octal = code("", 3, 8).filter(|&(code, _)| code < 128);
            if let Some((code, length)) = code("u", 4, 16).or(code("U", 8, 16)).or(octal) {
                // UTF-16 lets two `\u` escapes make one character.
                match char::from_u32(code) {
                    Some(ch) => units.extend_from_slice(ch.encode_utf16(&mut [0; 2])),
                    None => units.push(u16::try_from(code).unwrap_or(0xfffd)),
                }
                rest = &rest[length..];
                continue;
            }
            // These two keep their backslash, for `like` to see.
            if let Some(escaped) = rest.chars().next().filter(|escaped| !"%_".contains(*escaped)) {
                rest = &rest[escaped.len_utf8()..];
                ch = match escaped {
                    '0' => '\0',
                    'b' => '\x08',
                    'n' => '\n',
                    'r' => '\r',
                    't' => '\t',
                    'Z' => '\x1a',
                    other => other,
                };
            }
        }
        units.extend_from_slice(ch.encode_utf16(&mut [0; 2]));
    }
    String::from_utf16_lossy(&units)
}

/// A unit of time, as so many months or microseconds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Unit {
    Micros(i64),
    Months(i64),
}

impl Unit {
    /// The fields of `year to month` and `day to second`.
    const FIELDS: [Self; 6] = [
        Self::Months(12),
        Self::Months(1),
        Self::Micros(DAY),
        Self::Micros(HOUR),
        Self::Micros(MINUTE),
        Self::Micros(SECOND),
    ];

    pub fn named(name: &str) -> Option<Self> {
        let name = name.to_lowercase();
        Some(match name.strip_suffix('s').unwrap_or(&name) {
            "year" => Self::Months(12),
            "quarter" => Self::Months(3),
            "month" => Self::Months(1),
            "week" => Self::Micros(7 * DAY),
            "day" => Self::Micros(DAY),
            "hour" => Self::Micros(HOUR),
            "minute" => Self::Micros(MINUTE),
            "second" => Self::Micros(SECOND),
            "millisecond" => Self::Micros(1000),
            "microsecond" => Self::Micros(1),
            _ => return None,
        })
    }

    pub fn size(self) -> i64 {
        let (Self::Micros(size) | Self::Months(size)) = self;
        size
    }

    /// The smaller of two units, unless only one of them is made of months.
    pub fn finer(self, other: Self) -> Option<Self> {
        (matches!(self, Self::Months(_)) == matches!(other, Self::Months(_))).then(|| self.min(other))
    }

    /// The field of an interval that holds this unit.
    fn field(self) -> Self {
        match self {
            Self::Micros(size) => Self::Micros(size.clamp(SECOND, DAY)),
            Self::Months(size) => Self::Months(if size == 12 { 12 } else { 1 }),
        }
    }

    fn times(self, amount: &str) -> Option<i64> {
        let (sign, amount) = signed(amount);
        let (whole, part) = match amount.split_once('.') {
            None => (amount, 0),
            Some((whole, places)) if self == Self::Micros(SECOND) => {
                digits(places.as_bytes()).map(|_| (whole, fraction(places.as_bytes())))?
            }
            Some(_) => return None,
        };
        Some(sign * digits(whole.as_bytes())?.checked_mul(self.size())?.checked_add(part)?)
    }
}

fn signed(amount: &str) -> (i64, &str) {
    amount.strip_prefix('-').map_or((1, amount.trim_start_matches('+')), |rest| (-1, rest))
}

/// An interval's months or microseconds, and its last field.
pub fn interval(written: &str) -> Result<(i64, Unit)> {
    let sum = |parts: Vec<(&str, Unit)>| {
        let start = (0i64, parts.first()?.1.field());
        parts.into_iter().try_fold(start, |(total, last), (amount, unit)| {
            Some((total.checked_add(unit.times(amount)?)?, last.finer(unit.field())?))
        })
    };
    let read = || match written.split_whitespace().collect::<Vec<_>>()[..] {
        [ref amounts @ .., first, "to", last] => {
            let position = |name| Unit::FIELDS.iter().position(|&field| Some(field) == Unit::named(name));
            let (fields, amounts) = (Unit::FIELDS.get(position(first)?..=position(last)?)?, amounts.join(" "));
            let (sign, amounts) = signed(&amounts);
            let amounts: Vec<_> = amounts.split([' ', ':', '-']).collect();
            let parts = (amounts.len() == fields.len()).then(|| amounts.into_iter().zip(fields.iter().copied()))?;
            sum(parts.collect()).map(|(total, last)| (sign * total, last))
        }
        ref words => {
            sum(words.chunks(2).map(|pair| Some((pair[0], Unit::named(pair.get(1)?)?))).collect::<Option<_>>()?)
        }
    };
    read().ok_or_else(|| {
        Error::recipe(format!(
            "`interval {}` can't be read. Write whole numbers with units, as in `interval 1 day 2 hours`, \
             and keep years and months apart from the smaller units.",
            written.trim()
        ))
    })
}
