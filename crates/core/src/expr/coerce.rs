//! Casts: those that are written, and those that Spark's ANSI mode adds.

use super::builder::{Builder, Problem, Term};
use super::kernel::{Arithmetic, Comparison, Format, Function, Math, Reading, Time, spark_time};
use super::literal::Unit;
use crate::error::{Error, Result};
use crate::types::{Type, Value};

pub const OUT_OF_RANGE: Problem = Problem::new("give a date or time that is out of range", "guard them with `if`");

impl Builder<'_> {
    /// `cast(term as name)`, or `try_cast` if `lenient`.
    pub fn cast_to_name(&mut self, term: Term, name: &str, lenient: bool) -> Result<Term> {
        let (base, sizes) = name.split_once('(').unwrap_or((name, ""));
        let sizes: Vec<u8> = sizes.split([',', ')']).filter_map(|size| size.trim().parse().ok()).collect();
        match base {
            "timestamp" => self.cast_to_timestamp(term, None, lenient),
            "timestamp_ntz" if term.ty == Type::Text => Ok(self.read_time(term, None, Reading::IgnoreZone, lenient)),
            "float" | "real" => {
                let double = self.cast(term, Type::Float, lenient)?;
                Ok(self.call(Function::Math(Math::Single), &[double], Type::Float))
            }
            "decimal" | "dec" | "numeric" => {
                self.cast_to_decimal(term, *sizes.first().unwrap_or(&10), *sizes.get(1).unwrap_or(&0), lenient)
            }
            "short" | "byte" => self.cast(term, Type::Integer, lenient),
            "char" => self.cast(term, Type::Text, lenient),
            _ => self.cast(term, Type::try_from(base.to_string())?, lenient),
        }
    }

    /// `x` where its size is under `limit`. Elsewhere it has the `problem`, or is made missing.
    pub fn smaller_than(&mut self, x: Term, limit: f64, problem: Option<Problem>) -> Term {
        let (size, limit) = (self.call(Function::Math(Math::Abs), &[x], Type::Float), self.float(limit));
        let (fits, null) = (self.compare(Comparison::Less, size, limit), self.null(Type::Float));
        let kept = self.choose(fits, x, null);
        self.watch(kept, &[x], problem)
    }

    /// A float with a decimal's places and range. Spark makes NaN and the infinities null without raising.
    fn cast_to_decimal(&mut self, term: Term, precision: u8, scale: u8, lenient: bool) -> Result<Term> {
        let double = self.cast(term, Type::Float, lenient)?;
        let finite = self.smaller_than(double, f64::INFINITY, None);
        let rounded = self.call(Function::Round { places: scale.into(), to_even: false }, &[finite], Type::Float);
        let limit = format!("1e{}", i32::from(precision) - i32::from(scale)).parse().expect("a power of ten");
        let problem = Problem(format!("don't fit decimal({precision}, {scale})").into(), "use try_cast");
        Ok(self.smaller_than(rounded, limit, (!lenient).then_some(problem)))
    }

    /// To Spark's `timestamp`, which has a zone if the recipe has one to read it in.
    pub fn cast_to_timestamp(&mut self, term: Term, format: Option<Format>, lenient: bool) -> Result<Term> {
        let has_zone = match (&format, self.value(term)) {
            (Some(format), _) => Some(format.has_zone()),
            (None, Some(Value::Text(text))) => spark_time(&text).map(|(_, zone)| zone.is_some()),
            _ => None,
        };
        let zone = self.recipe_zone();
        let is_instant = zone.is_some() || has_zone == Some(true) || term.ty == Type::Instant || term.ty.is_number();
        let is_local = has_zone == Some(false) && self.value(term).is_some();
        let time = match term.ty {
            Type::Text => {
                self.read_time(term, format, if is_instant { Reading::Instant(zone) } else { Reading::Clock }, lenient)
            }
            _ => self.cast(term, if is_instant { Type::Instant } else { Type::Timestamp }, lenient)?,
        };
        Ok(time.local(is_local))
    }

    pub fn read_time(&mut self, text: Term, format: Option<Format>, reading: Reading, lenient: bool) -> Term {
        let (ty, kind, advice) = match reading {
            Reading::Clock => (Type::Timestamp, "times with no zone", "use try_to_timestamp (zones need `timezone`)"),
            Reading::IgnoreZone => (Type::Timestamp, "times", "use try_to_timestamp"),
            Reading::Instant(None) => (Type::Instant, "times with a zone", "give the recipe a `timezone`"),
            Reading::Instant(Some(_)) => (Type::Instant, "times", "use try_to_timestamp"),
        };
        let shape = format.as_ref().map(|format| format!(" in the format '{}'", format.source())).unwrap_or_default();
        let problem = Problem(format!("can't be read as {kind}{shape}").into(), advice);
        let time = self.call(Function::ReadTime(format, reading), &[text], ty);
        self.watch(time, &[text], (!lenient).then_some(problem))
    }

    pub fn cast(&mut self, term: Term, to: Type, lenient: bool) -> Result<Term> {
        use Type::{Boolean, Date, Float, Instant, Integer, Null, Text, Timestamp};
        let from = term.ty;
        let problem = match (from, to) {
            _ if term.interval.is_some() && to == Integer => {
                let size = self.integer(term.interval.map_or(1, Unit::size));
                return Ok(self.call(Function::Arithmetic(Arithmetic::Quotient), &[term, size], Integer));
            }
            _ if term.interval.is_some() => return Err(self.reject(term, &format!("can't make {to}"), "")),
            _ if from == to && to != Type::Other => return Ok(term),
            (Null, _) if to != Type::Other => return Ok(self.null(to)),
            (Integer, Float) => match self.input_as_float(term) {
                Some(column) => return Ok(column),
                None => None,
            },
            (Text, Timestamp) => return Ok(self.read_time(term, None, Reading::Clock, lenient)),
            (Text, Instant) => return Ok(self.read_time(term, None, Reading::Instant(self.recipe_zone()), lenient)),
            (Instant, Timestamp) | (Timestamp, Instant) => {
                let zone = self.zone(term)?;
                let shift = if to == Instant { Time::ToInstant(zone) } else { Time::ToClock(zone) };
                return Ok(self.checked(Function::Time(shift), &[term], to, OUT_OF_RANGE));
            }
            (Instant, Date | Text) | (Date, Instant) => {
                self.zone(term)?;
                let clock = self.cast(term, Timestamp, lenient)?;
                return self.cast(clock, to, lenient);
            }
            (Text, Integer) => Some(Problem::new("can't be read as integers", "use try_cast")),
            (Text, Float) => Some(Problem::new("can't be read as numbers", "use try_cast")),
            (Text, Boolean) => Some(Problem::new("can't be read as booleans", "use try_cast")),
            (Text, Date) => Some(Problem::new("can't be read as dates", "use try_cast, or to_date with a format")),
            (Float, Integer) => Some(Problem::new("don't fit a 64-bit integer", "use try_cast")),
            (Integer | Float, Timestamp | Instant) | (Date, Timestamp) => Some(OUT_OF_RANGE),
            (Boolean | Integer | Float | Date | Timestamp, Text)
            | (Boolean | Timestamp | Instant, Float)
            | (Boolean | Timestamp | Instant, Integer)
            | (Integer | Float, Boolean)
            | (Timestamp, Date) => None,
            _ => return Err(self.reject(term, &format!("can't make {to}"), "")),
        };
        let result = self.call(Function::Cast { from, to }, &[term], to);
        Ok(if problem.is_some() { self.watch(result, &[term], problem.filter(|_| !lenient)) } else { result })
    }

    /// The cast that Spark adds for a function that needs a `to`.
    pub fn implicit(&mut self, term: Term, to: Type) -> Result<Term> {
        let from = term.ty;
        let is_allowed = [to, Type::Null, Type::Text].contains(&from)
            || to == Type::Text
            || (from.is_number() && to.is_number())
            || (from.is_time() && to.is_time());
        if !is_allowed || term.interval.is_some() {
            let needed = if to == Type::Float { "a number".into() } else { to.to_string() };
            return Err(self.reject(term, &format!("needs {needed}"), ""));
        }
        let (is_constant, result) = (self.value(term).is_some(), self.cast(term, to, false)?);
        if is_constant { self.check_constant(result) } else { Ok(result) }
    }

    /// Gives each of `args` the type in its place.
    pub fn implicits(&mut self, args: &[Term], types: &[Type]) -> Result<Vec<Term>> {
        args.iter().zip(types).map(|(&arg, &ty)| self.implicit(arg, ty)).collect()
    }

    /// Brings `terms` to one type.
    pub fn unify(&mut self, terms: &[Term]) -> Result<Vec<Term>> {
        let mut widest = terms[0];
        for &term in terms {
            widest = wider(widest, term).ok_or_else(|| self.mismatch(widest, term))?;
        }
        let convert = |&term: &Term| match widest.interval {
            None => self.implicit(term, widest.ty),
            Some(_) if term.ty == Type::Null => Ok(self.null(Type::Integer).with_interval(widest.interval)),
            Some(_) => Ok(term.with_interval(widest.interval)),
        };
        terms.iter().map(convert).collect()
    }

    pub fn unify_pair(&mut self, a: Term, b: Term) -> Result<(Term, Term)> {
        self.unify(&[a, b]).map(|pair| (pair[0], pair[1]))
    }

    pub fn mismatch(&mut self, a: Term, b: Term) -> Error {
        let advice = match (a.ty, b.ty) {
            (Type::Instant, Type::Timestamp) | (Type::Timestamp, Type::Instant) => {
                " Give the recipe a `timezone`, and cast one to `timestamp_ltz` or the other to `timestamp_ntz`."
            }
            (Type::Text, Type::Text) => " Cast them to numbers, or join text with `||`.",
            _ => "",
        };
        let (first, second) = (self.describe(a), self.describe(b));
        self.blame(a, format!("`{}` can't combine {first} with {second}.{advice}", self.function))
    }

    /// The text that an argument must spell out, such as a pattern or a format.
    pub fn constant_text(&mut self, term: Term, what: &str) -> Result<String> {
        match self.value(term) {
            Some(Value::Text(text)) => Ok(text),
            _ => Err(self.reject(term, &format!("needs its {what} written in quotes"), "")),
        }
    }

    pub fn constant_integer(&mut self, term: Term, what: &str) -> Result<i64> {
        match self.value(term) {
            Some(Value::Integer(n)) if term.interval.is_none() => Ok(n),
            _ => Err(self.reject(term, &format!("needs its {what} written as a whole number"), "")),
        }
    }
}

/// Whichever term has the type that can hold both.
fn wider(a: Term, b: Term) -> Option<Term> {
    use Type::{Date, Float, Instant, Integer, Null, Text, Timestamp};
    let yields = |narrow: Term, wide: Term| match (narrow.ty, wide.ty) {
        (Null, _) => true,
        _ if narrow.interval.is_some() || wide.interval.is_some() => false,
        (Text, other) => other != Null,
        (Integer, Float) | (Date, Timestamp | Instant) => true,
        (Timestamp, Instant) | (Instant, Timestamp) => narrow.is_local,
        (narrow_type, wide_type) => narrow_type == wide_type && (narrow.is_local || !wide.is_local),
    };
    match (a.interval, b.interval) {
        (Some(first), Some(second)) => first.finer(second).map(|unit| a.with_interval(Some(unit))),
        _ if yields(b, a) => Some(a),
        _ => yields(a, b).then_some(b),
    }
}
