//! Logical types, and single values of them.

use std::cmp::Ordering;
use std::fmt;
use std::hash::{Hash, Hasher};

use arrow_schema::{DataType, TimeUnit};
use schemars::JsonSchema;
use serde::de::{self, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::error::{Error, Result, did_you_mean};
use crate::time;

/// What a column means, whatever its width or encoding.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case", try_from = "String")]
#[schemars(!try_from)]
pub enum Type {
    Boolean,
    Integer,
    /// Decimals with places too.
    Float,
    Text,
    Date,
    /// A time with no zone.
    Timestamp,
    /// A time with a zone.
    Instant,
    /// A column with no values and so no type, or the literal `null`.
    Null,
    /// Lists, maps, bytes and the like, which can only pass through.
    Other,
}

const SPELLINGS: [(Type, &[&str]); 9] = [
    (Type::Boolean, &["boolean", "bool"]),
    (Type::Integer, &["integer", "int", "bigint", "long", "smallint", "tinyint", "int32", "int64"]),
    (Type::Float, &["float", "double", "number", "decimal", "real", "float32", "float64"]),
    (Type::Text, &["text", "string", "str", "varchar", "category"]),
    (Type::Date, &["date"]),
    (Type::Timestamp, &["timestamp", "datetime", "timestamp_ntz", "time"]),
    (Type::Instant, &["instant", "timestamp_ltz", "timestamptz"]),
    (Type::Null, &["null"]),
    (Type::Other, &["other"]),
];

impl Type {
    pub fn of(data_type: &DataType) -> Self {
        match data_type {
            DataType::Null => Self::Null,
            DataType::Boolean => Self::Boolean,
            DataType::Utf8 | DataType::LargeUtf8 | DataType::Utf8View => Self::Text,
            DataType::Date32 | DataType::Date64 => Self::Date,
            DataType::Timestamp(_, None) => Self::Timestamp,
            DataType::Timestamp(_, Some(_)) => Self::Instant,
            DataType::Dictionary(_, values) => Self::of(values),
            // Databases hold ids so, and a float would merge them.
            DataType::Decimal32(_, 0)
            | DataType::Decimal64(_, 0)
            | DataType::Decimal128(_, 0)
            | DataType::Decimal256(_, 0) => Self::Integer,
            other if other.is_integer() => Self::Integer,
            other if other.is_numeric() => Self::Float,
            _ => Self::Other,
        }
    }

    /// Whether a column holds integers that may not fit in 64 bits with a sign.
    pub fn may_overflow(data_type: &DataType) -> bool {
        matches!(data_type, DataType::UInt64 | DataType::Decimal128(19.., 0) | DataType::Decimal256(19.., 0))
    }

    /// The Arrow type of a computed column.
    pub fn arrow(self) -> DataType {
        match self {
            Self::Boolean => DataType::Boolean,
            Self::Integer => DataType::Int64,
            Self::Float => DataType::Float64,
            Self::Text => DataType::Utf8,
            Self::Date => DataType::Date32,
            Self::Timestamp => DataType::Timestamp(TimeUnit::Microsecond, None),
            Self::Instant => DataType::Timestamp(TimeUnit::Microsecond, Some("UTC".into())),
            Self::Null | Self::Other => DataType::Null,
        }
    }

    pub fn is_number(self) -> bool {
        matches!(self, Self::Integer | Self::Float)
    }

    pub fn is_time(self) -> bool {
        matches!(self, Self::Date | Self::Timestamp | Self::Instant)
    }
}

impl TryFrom<String> for Type {
    type Error = Error;

    fn try_from(name: String) -> Result<Self> {
        let lower = name.trim().to_lowercase();
        let found = SPELLINGS.iter().find(|(_, spellings)| spellings.contains(&lower.as_str()));
        found.map(|&(ty, _)| ty).ok_or_else(|| {
            let hint = did_you_mean(&name, SPELLINGS.iter().flat_map(|(_, spellings)| spellings.iter().copied()));
            Error::recipe(format!(
                "`{name}` isn't a type.{hint} The types are integer, float, text, boolean, date, timestamp and instant."
            ))
        })
    }
}

/// Reads as in "`city` is {}".
impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::Boolean => "a boolean",
            Self::Integer => "an integer",
            Self::Float => "a float",
            Self::Text => "text",
            Self::Date => "a date",
            Self::Timestamp => "a time with no zone",
            Self::Instant => "a time with a zone",
            Self::Null => "empty",
            Self::Other => "of a type that can only pass through",
        })
    }
}

/// One cell. In recipes and fitted files, dates and times are text.
#[derive(Clone, Debug, Default, JsonSchema)]
#[schemars(with = "serde_json::Value")]
pub enum Value {
    #[default]
    Null,
    Boolean(bool),
    Integer(i64),
    Float(f64),
    Text(String),
    /// Days since 1970.
    Date(i64),
    /// Microseconds since 1970, on a clock with no zone.
    Timestamp(i64),
    /// Microseconds since 1970, UTC.
    Instant(i64),
}

impl Value {
    pub fn ty(&self) -> Type {
        match self {
            Self::Null => Type::Null,
            Self::Boolean(_) => Type::Boolean,
            Self::Integer(_) => Type::Integer,
            Self::Float(_) => Type::Float,
            Self::Text(_) => Type::Text,
            Self::Date(_) => Type::Date,
            Self::Timestamp(_) => Type::Timestamp,
            Self::Instant(_) => Type::Instant,
        }
    }

    /// An integer, or the date or time that it counts.
    pub fn from_integer(n: i64, ty: Type) -> Self {
        match ty {
            Type::Date => Self::Date(n),
            Type::Timestamp => Self::Timestamp(n),
            Type::Instant => Self::Instant(n),
            _ => Self::Integer(n),
        }
    }

    #[inline]
    pub fn as_float(&self) -> Option<f64> {
        match *self {
            Self::Float(x) => Some(x),
            Self::Integer(n) => Some(n as f64),
            _ => None,
        }
    }

    /// An integer, or the days or microseconds that a date or time counts.
    pub fn as_count(&self) -> Option<i64> {
        match *self {
            Self::Integer(n) | Self::Date(n) | Self::Timestamp(n) | Self::Instant(n) => Some(n),
            _ => None,
        }
    }

    /// Sorts as the values of one type do, except that long text may tie. Much quicker to compare.
    /// All texts start with the same `shared` bytes.
    pub(crate) fn sort_prefix(&self, shared: usize) -> u128 {
        match self {
            Self::Null => u128::MAX,
            Self::Text(text) => {
                let (mut prefix, length) = ([0; 16], (text.len() - shared).min(16));
                prefix[..length].copy_from_slice(&text.as_bytes()[shared..][..length]);
                u128::from_be_bytes(prefix)
            }
            number => (i128::from(number.key().1) - i128::from(i64::MIN)) as u128,
        }
    }

    /// The same value as a `ty`, if that loses nothing. Text gives the date or time that it spells.
    pub fn to_type(&self, ty: Type) -> Option<Self> {
        const DAY: i64 = 86_400_000_000;
        match (self, ty) {
            (Self::Null, _) => Some(Self::Null),
            _ if self.ty() == ty => Some(self.clone()),
            (&Self::Integer(n), Type::Float) => Some(Self::Float(n as f64)),
            (&Self::Float(x), Type::Integer) => whole(x).map(Self::Integer),
            (&Self::Boolean(b), Type::Integer | Type::Float) => Self::Integer(b.into()).to_type(ty),
            (&Self::Integer(n @ (0 | 1)), Type::Boolean) => Some(Self::Boolean(n == 1)),
            (&Self::Float(x @ (0.0 | 1.0)), Type::Boolean) => Some(Self::Boolean(x == 1.0)),
            (&Self::Date(days), Type::Timestamp) => days.checked_mul(DAY).map(Self::Timestamp),
            (&Self::Timestamp(micros), Type::Date) => (micros % DAY == 0).then_some(Self::Date(micros / DAY)),
            (Self::Text(text), Type::Date) => time::parse_date(text).map(Self::Date),
            (Self::Text(text), Type::Timestamp) => {
                time::parse_time(text).filter(|time| time.offset.is_none()).map(|time| Self::Timestamp(time.micros))
            }
            (Self::Text(text), Type::Instant) => {
                let time = time::parse_time(text)?;
                Some(Self::Instant(time.micros - i64::from(time.offset?) * 1_000_000))
            }
            _ => None,
        }
    }

    /// As a message shows it: text in quotes.
    pub fn quoted(&self) -> String {
        match self {
            Self::Text(text) if text.chars().count() > 80 => {
                format!("'{}…'", text.chars().take(80).collect::<String>())
            }
            Self::Text(text) => format!("'{text}'"),
            other => other.to_string(),
        }
    }

    /// As Spark SQL spells it.
    pub fn literal(&self) -> String {
        match self {
            Self::Text(text) => format!("'{}'", text.replace('\\', "\\\\").replace('\'', "\\'")),
            time if time.ty().is_time() => format!("'{time}'"),
            other => other.to_string(),
        }
    }

    /// The expression that a recipe's value stands for: YAML reads `1.0` and `true` before an expression can.
    pub(crate) fn as_expression(&self) -> String {
        if let Self::Float(x) = self { format!("{x:?}") } else { self.to_string() }
    }

    /// Something to compare and hash by, which orders the values of any one type.
    fn key(&self) -> (u8, i64, &str) {
        match *self {
            Self::Boolean(b) => (0, b.into(), ""),
            Self::Integer(n) => (1, n, ""),
            Self::Float(x) => {
                let bits = x.to_bits() as i64;
                (2, if bits < 0 { bits ^ i64::MAX } else { bits }, "")
            }
            Self::Text(ref text) => (3, 0, text),
            Self::Date(n) => (4, n, ""),
            Self::Timestamp(n) => (5, n, ""),
            Self::Instant(n) => (6, n, ""),
            Self::Null => (7, 0, ""),
        }
    }
}

/// The integer that equals `x`.
#[inline]
pub fn whole(x: f64) -> Option<i64> {
    let n = x as i64;
    (n as f64 == x && n != i64::MAX).then_some(n)
}

impl PartialEq for Value {
    fn eq(&self, other: &Self) -> bool {
        self.key() == other.key()
    }
}

impl Eq for Value {}

impl PartialOrd for Value {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Ord for Value {
    fn cmp(&self, other: &Self) -> Ordering {
        self.key().cmp(&other.key())
    }
}

impl Hash for Value {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.key().hash(state);
    }
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match *self {
            Self::Null => f.write_str("null"),
            Self::Boolean(b) => b.fmt(f),
            Self::Integer(n) => n.fmt(f),
            Self::Float(x) if x != 0.0 && !(1e-5..1e16).contains(&x.abs()) => write!(f, "{x:e}"),
            Self::Float(x) => x.fmt(f),
            Self::Text(ref text) => f.write_str(text),
            Self::Date(days) => f.write_str(&time::format_date(days)),
            Self::Timestamp(micros) => f.write_str(&time::format_time(micros)),
            Self::Instant(micros) => write!(f, "{}Z", time::format_time(micros)),
        }
    }
}

impl Serialize for Value {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match *self {
            Self::Null => serializer.serialize_unit(),
            Self::Boolean(b) => serializer.serialize_bool(b),
            Self::Integer(n) => serializer.serialize_i64(n),
            Self::Float(x) => serializer.serialize_f64(x),
            _ => serializer.collect_str(self),
        }
    }
}

impl<'de> Deserialize<'de> for Value {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Scalar;

        impl Visitor<'_> for Scalar {
            type Value = Value;

            fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
                f.write_str("a number, text or a boolean")
            }

            fn visit_unit<E>(self) -> Result<Value, E> {
                Ok(Value::Null)
            }

            fn visit_bool<E>(self, b: bool) -> Result<Value, E> {
                Ok(Value::Boolean(b))
            }

            fn visit_i64<E>(self, n: i64) -> Result<Value, E> {
                Ok(Value::Integer(n))
            }

            fn visit_u64<E: de::Error>(self, n: u64) -> Result<Value, E> {
                Ok(i64::try_from(n).map_or(Value::Float(n as f64), Value::Integer))
            }

            fn visit_f64<E>(self, x: f64) -> Result<Value, E> {
                Ok(Value::Float(x))
            }

            fn visit_str<E>(self, text: &str) -> Result<Value, E> {
                Ok(Value::Text(text.into()))
            }
        }

        deserializer.deserialize_any(Scalar)
    }
}
