//! Reading, writing and moving times, and intervals between them.

use super::calendar::{self, month_number};
use super::{Entry, not_fixed};
use crate::error::{Error, Result};
use crate::expr::builder::{Builder, Term};
use crate::expr::coerce::OUT_OF_RANGE;
use crate::expr::kernel::Arithmetic::{self, Add, Divide, Modulo, Multiply, Quotient, Remainder, Subtract};
use crate::expr::kernel::{Comparison, Field, Format, Function, Math, Reading, Time};
use crate::expr::literal::Unit;
use crate::time::{DAY, SECOND, Zone};
use crate::types::Type::{self, Date, Float, Instant, Integer, Text, Timestamp};
use crate::types::Value;

const DEFAULT_FORMAT: &str = "yyyy-MM-dd HH:mm:ss";

pub const ENTRIES: &[Entry] = &[
    Entry("date", 1..=1, |b, args| to_date(b, args, false)),
    Entry("to_date", 1..=2, |b, args| to_date(b, args, false)),
    Entry("try_to_date", 1..=2, |b, args| to_date(b, args, true)),
    Entry("timestamp", 1..=1, |b, args| b.cast_to_timestamp(args[0], None, false)),
    Entry("to_timestamp", 1..=2, |b, args| {
        reading_format(b, args).and_then(|f| b.cast_to_timestamp(args[0], f, false))
    }),
    Entry("try_to_timestamp", 1..=2, |b, args| {
        reading_format(b, args).and_then(|f| b.cast_to_timestamp(args[0], f, true))
    }),
    Entry("to_timestamp_ntz", 1..=2, |b, args| match (args[0].ty, reading_format(b, args)?) {
        (Text, format) => Ok(b.read_time(args[0], format, Reading::IgnoreZone, false)),
        _ => b.implicit(args[0], Timestamp),
    }),
    Entry("unix_timestamp,to_unix_timestamp", 0..=2, |b, args| {
        let &source = args.first().ok_or_else(|| not_fixed("unix_timestamp()"))?;
        let time = match source.ty {
            Text => {
                let format = reading_format(b, args)?.map_or_else(|| Format::for_reading(DEFAULT_FORMAT), Ok)?;
                b.cast_to_timestamp(source, Some(format), false)?
            }
            _ => time(b, source)?,
        };
        let second = b.integer(SECOND);
        Ok(b.call(Function::Arithmetic(Quotient), &[time, second], Integer))
    }),
    Entry("unix_seconds", 1..=1, |b, args| since_epoch(b, args[0], SECOND)),
    Entry("unix_millis", 1..=1, |b, args| since_epoch(b, args[0], 1000)),
    Entry("unix_micros", 1..=1, |b, args| since_epoch(b, args[0], 1)),
    Entry("timestamp_seconds", 1..=1, |b, args| {
        let seconds = b.implicit(args[0], if args[0].ty == Integer { Integer } else { Float })?;
        let seconds = if seconds.ty == Float { b.smaller_than(seconds, f64::INFINITY, None) } else { seconds };
        b.cast(seconds, Instant, false)
    }),
    Entry("timestamp_millis", 1..=1, |b, args| from_epoch(b, args[0], 1000)),
    Entry("timestamp_micros", 1..=1, |b, args| from_epoch(b, args[0], 1)),
    Entry("from_unixtime", 1..=2, |b, args| {
        let format = args.get(1).map_or(Ok(DEFAULT_FORMAT.into()), |&format| b.constant_text(format, "format"))?;
        from_epoch(b, args[0], SECOND).and_then(|instant| write(b, instant, &format))
    }),
    Entry("date_format", 2..=2, |b, args| b.constant_text(args[1], "format").and_then(|f| write(b, args[0], &f))),
    Entry("dayname", 1..=1, |b, args| b.implicit(args[0], Date).and_then(|date| write(b, date, "EEE"))),
    Entry("monthname", 1..=1, |b, args| b.implicit(args[0], Date).and_then(|date| write(b, date, "MMM"))),
    Entry("from_utc_timestamp", 2..=2, |b, args| change_zone(b, Time::ToClock, args)),
    Entry("to_utc_timestamp", 2..=2, |b, args| change_zone(b, Time::ToInstant, args)),
    Entry("date_trunc", 2..=2, truncate),
    Entry("timestampadd", 3..=3, add_units),
    Entry("timestampdiff", 3..=3, count_units),
    Entry("months_between", 2..=2, months_between),
];

pub fn unknown_unit(name: &str) -> Error {
    Error::recipe(format!(
        "`{name}` isn't a unit. The units are year, quarter, month, week, day, hour, minute, second, millisecond and \
         microsecond."
    ))
}

/// `term` as a time with or without a zone.
fn time(b: &mut Builder, term: Term) -> Result<Term> {
    match term.ty {
        Instant => Ok(term),
        Text | Date => b.cast_to_timestamp(term, None, false),
        _ => b.implicit(term, Timestamp),
    }
}

/// Two terms as one kind of time.
fn two_times(b: &mut Builder, first: Term, second: Term) -> Result<(Term, Term)> {
    let has_time = [first, second].iter().any(|term| matches!(term.ty, Timestamp | Instant));
    let (first, second) = if has_time { (first, second) } else { (time(b, first)?, time(b, second)?) };
    b.unify_pair(first, second)
}

/// `term` as the recipe's clocks read it.
pub fn clock(b: &mut Builder, term: Term) -> Result<Term> {
    let time = time(b, term)?;
    b.cast(time, Timestamp, false)
}

/// A `clock` that was worked out from `origin`'s, as the same kind of time.
fn like(b: &mut Builder, clock: Term, origin: Term) -> Result<Term> {
    if origin.ty != Instant {
        return Ok(clock);
    }
    let zone = b.zone(origin)?;
    Ok(b.call(Function::Time(Time::ToInstant(zone)), &[clock, origin], Instant))
}

fn date_of(b: &mut Builder, clock: Term) -> Term {
    b.call(Function::Cast { from: Timestamp, to: Date }, &[clock], Date)
}

fn midnight(b: &mut Builder, date: Term) -> Term {
    b.call(Function::Cast { from: Date, to: Timestamp }, &[date], Timestamp)
}

fn time_of_day(b: &mut Builder, clock: Term) -> Term {
    let day = b.integer(DAY);
    b.call(Function::Arithmetic(Modulo), &[clock, day], Integer)
}

/// The format in the second argument, if there is one and the first is text.
fn reading_format(b: &mut Builder, args: &[Term]) -> Result<Option<Format>> {
    let format = args.get(1).filter(|_| args[0].ty == Text);
    format.map(|&format| Format::for_reading(&b.constant_text(format, "format")?)).transpose()
}

fn to_date(b: &mut Builder, args: &[Term], lenient: bool) -> Result<Term> {
    let source = match reading_format(b, args)? {
        Some(format) if format.has_zone() => b.cast_to_timestamp(args[0], Some(format), lenient)?,
        Some(format) => b.read_time(args[0], Some(format), Reading::IgnoreZone, lenient),
        None => args[0],
    };
    b.cast(source, Date, lenient)
}

fn write(b: &mut Builder, term: Term, format: &str) -> Result<Term> {
    let (time, format) = (time(b, term)?, Format::for_writing(format)?);
    if format.has_zone() && time.ty != Instant {
        return Err(b.reject(term, "can only write the offset of a time with a zone", ""));
    }
    let clock = clock(b, time)?;
    Ok(b.call(Function::WriteTime(format), &[clock, time], Text))
}

fn since_epoch(b: &mut Builder, term: Term, unit: i64) -> Result<Term> {
    let args = [time(b, term)?, b.integer(unit)];
    Ok(b.call(Function::Arithmetic(Arithmetic::FloorQuotient), &args, Integer))
}

fn from_epoch(b: &mut Builder, count: Term, unit: i64) -> Result<Term> {
    let args = [b.implicit(count, Integer)?, b.integer(unit)];
    Ok(b.checked(Function::Arithmetic(Multiply), &args, Instant, OUT_OF_RANGE))
}

fn change_zone(b: &mut Builder, shift: fn(Zone) -> Time, args: &[Term]) -> Result<Term> {
    let (time, zone) = (time(b, args[0])?, Zone::new(&b.constant_text(args[1], "zone")?)?);
    // Spark shifts an instant, and so first reads a clock in its own zone.
    let source = if b.recipe_zone().is_some() { b.cast(time, Instant, false)? } else { time };
    let shifted = b.checked(Function::Time(shift(zone)), &[source], source.ty, OUT_OF_RANGE);
    b.cast(shifted, time.ty, false)
}

fn truncate(b: &mut Builder, args: &[Term]) -> Result<Term> {
    let (unit, time) = (calendar::truncation_unit(b, args[0])?, time(b, args[1])?);
    let floor = |b: &mut Builder, time| {
        let excess = b.compute_with(Modulo, time, unit.size());
        b.compute(Subtract, time, excess)
    };
    let (start, inputs) = if unit <= Unit::Micros(SECOND) {
        (floor(b, time), time)
    } else if unit <= Unit::Micros(DAY) {
        let clock = clock(b, time)?;
        let start = floor(b, clock);
        (like(b, start, time)?, clock)
    } else {
        let date = b.cast(time, Date, false)?;
        let first = calendar::start_of(b, unit, date);
        (b.cast(first, time.ty, false)?, date)
    };
    Ok(b.watch(start, &[inputs], Some(OUT_OF_RANGE)))
}

/// `+`, `-`, `*` or `/` with a date, a time or an interval on either side.
pub fn operator(b: &mut Builder, arithmetic: Arithmetic, left: Term, right: Term, lenient: bool) -> Result<Term> {
    let is_sum = matches!(arithmetic, Add | Subtract);
    let is_count = |term: Term| term.interval.is_none() && matches!(term.ty, Integer | Type::Null);
    let (result, inputs) = match (left.interval, right.interval) {
        _ if arithmetic == Add && right.ty.is_time() && !left.ty.is_time() => {
            return operator(b, Add, right, left, lenient);
        }
        (None, Some(_)) if arithmetic == Multiply => return operator(b, Multiply, right, left, lenient),
        (None, None) if left.ty == Date && is_count(right) && arithmetic == Add => {
            return calendar::shift(b, Time::AddDays, &[left, right]);
        }
        (None, None) if left.ty == Date && right.ty == Integer && arithmetic == Subtract => {
            return calendar::subtract_days(b, left, right);
        }
        (None, None) if arithmetic == Subtract => {
            let (end, start) = b.unify_pair(left, right)?;
            let unit = Unit::Micros(if end.ty == Date { DAY } else { SECOND });
            let clocks = [b.cast(end, Timestamp, false)?, b.cast(start, Timestamp, false)?];
            (b.call(Function::Arithmetic(Subtract), &clocks, Integer).with_interval(Some(unit)), clocks)
        }
        (None, Some(unit)) if is_sum && (left.ty.is_time() || left.ty == Type::Null) => {
            let amount =
                if arithmetic == Add { right } else { b.call(Function::Math(Math::Negate), &[right], Integer) };
            (moved(b, left, amount.with_interval(None), unit)?, [left, right])
        }
        (Some(_), _) if is_sum => {
            let (left, right) = b.unify_pair(left, right)?;
            (b.compute(arithmetic, left, right).with_interval(left.interval), [left, right])
        }
        (Some(unit), None) if matches!(arithmetic, Multiply | Divide) => {
            let (scaled, factor) = if arithmetic == Multiply && is_count(right) {
                b.implicit(right, Integer).map(|factor| (b.compute(Multiply, left, factor), factor))?
            } else {
                let floats = b.implicits(&[left.with_interval(None), right], &[Float; 2])?;
                let exact = b.compute(arithmetic, floats[0], floats[1]);
                let rounded = b.call(Function::Round { places: 0, to_even: false }, &[exact], Float);
                (b.call(Function::Cast { from: Float, to: Integer }, &[rounded], Integer), floats[1])
            };
            let finest = if let Unit::Months(_) = unit { Unit::Months(1) } else { Unit::Micros(SECOND) };
            (scaled.with_interval(Some(finest)), [factor, left])
        }
        _ => return Err(b.mismatch(left, right)),
    };
    Ok(b.watch(result, &inputs, (!lenient).then_some(OUT_OF_RANGE)))
}

/// `start` plus so many months or microseconds. Whole days follow the calendar, so one may last 23 hours.
fn moved(b: &mut Builder, start: Term, amount: Term, unit: Unit) -> Result<Term> {
    match (start.ty, unit) {
        (Date, Unit::Months(_)) => return Ok(b.call(Function::Time(Time::AddMonths), &[start, amount], Date)),
        (Date, Unit::Micros(DAY)) => {
            let days = b.compute_with(Quotient, amount, DAY);
            return Ok(b.call(Function::Time(Time::AddDays), &[start, days], Date));
        }
        _ => {}
    }
    let start = time(b, start)?;
    if let Unit::Months(_) = unit {
        let clock = clock(b, start)?;
        let (date, time_of_day) = (date_of(b, clock), time_of_day(b, clock));
        let date = b.call(Function::Time(Time::AddMonths), &[date, amount], Date);
        let midnight = midnight(b, date);
        let clock = b.compute(Add, midnight, time_of_day);
        return like(b, clock, start);
    }
    let is_short = matches!(b.value(amount), Some(Value::Integer(micros)) if micros.unsigned_abs() < DAY as u64);
    if start.ty == Timestamp || is_short {
        return Ok(b.compute(Add, start, amount));
    }
    let (clock, rest) = (clock(b, start)?, b.compute_with(Remainder, amount, DAY));
    let days = b.compute(Subtract, amount, rest);
    let clock = b.compute(Add, clock, days);
    like(b, clock, start).map(|instant| b.compute(Add, instant, rest))
}

fn unit(b: &mut Builder, name: Term) -> Result<Unit> {
    let name = b.constant_text(name, "unit")?;
    Unit::named(&name).ok_or_else(|| unknown_unit(&name))
}

/// `timestampadd(unit, count, time)`
pub fn add_units(b: &mut Builder, args: &[Term]) -> Result<Term> {
    let (unit, count, start) = (unit(b, args[0])?, b.implicit(args[1], Integer)?, time(b, args[2])?);
    let amount = b.compute_with(Multiply, count, unit.size());
    let result = if unit < Unit::Micros(DAY) { b.compute(Add, start, amount) } else { moved(b, start, amount, unit)? };
    Ok(b.watch(result, &[start, count], Some(OUT_OF_RANGE)))
}

/// `timestampdiff(unit, start, end)`: the whole units from one clock reading to the other.
pub fn count_units(b: &mut Builder, args: &[Term]) -> Result<Term> {
    let (unit, (start, end)) = (unit(b, args[0])?, two_times(b, args[1], args[2])?);
    let (start, end) = (clock(b, start)?, clock(b, end)?);
    // Counted backwards, since Spark evaluates the start first.
    let mut span = b.call(Function::Arithmetic(Subtract), &[start, end], Integer);
    if let Unit::Months(_) = unit {
        // Only whole days count. Numbering them 32 to a month then leaves whole months after a division.
        let (first, days) = (date_of(b, start), b.compute_with(Quotient, span, -DAY));
        let last = b.call(Function::Time(Time::AddDays), &[first, days], Date);
        let [first, last] = [first, last].map(|date| {
            let (month, day) = (month_number(b, date), b.field(Field::Day, date));
            let month = b.compute_with(Multiply, month, 32);
            b.compute(Add, month, day)
        });
        let days = b.compute(Subtract, first, last);
        span = b.compute_with(Quotient, days, 32);
    }
    let count = b.compute_with(Quotient, span, -unit.size());
    Ok(b.watch(count, &[start, end], Some(OUT_OF_RANGE)))
}

/// Whole months between like days of the month, or two last days. Otherwise the rest counts in months of 31 days.
fn months_between(b: &mut Builder, args: &[Term]) -> Result<Term> {
    let (end, start) = two_times(b, args[0], args[1])?;
    let mut parts = |time: Term| {
        let date = b.cast(time, Date, false)?;
        let (day, midnight, one) = (b.field(Field::Day, date), b.cast(date, time.ty, false)?, b.integer(1));
        let tomorrow = b.call(Function::Time(Time::AddDays), &[date, one], Date);
        let next_day = b.field(Field::Day, tomorrow);
        let elapsed = b.call(Function::Arithmetic(Subtract), &[time, midnight], Integer);
        let (in_day, in_month) =
            (b.compute_with(Quotient, elapsed, SECOND), b.compute_with(Multiply, day, DAY / SECOND));
        Ok::<_, Error>((
            month_number(b, date),
            day,
            b.compare(Comparison::Equal, next_day, one),
            b.compute(Add, in_month, in_day),
        ))
    };
    let ((month, day, is_last, second), (start_month, start_day, start_is_last, start_second)) =
        (parts(end)?, parts(start)?);
    let spans = [b.compute(Subtract, month, start_month), b.compute(Subtract, second, start_second)];
    let (spans, month_seconds) = (b.implicits(&spans, &[Float; 2])?, b.float((31 * DAY / SECOND) as f64));
    let rest = b.compute(Divide, spans[1], month_seconds);
    let total = b.compute(Add, spans[0], rest);
    let rounded = b.call(Function::Round { places: 8, to_even: false }, &[total], Float);
    let whole = [b.compare(Comparison::Equal, day, start_day), b.logic(Function::And, &[is_last, start_is_last])];
    let is_whole = b.logic(Function::Or, &whole);
    Ok(b.choose(is_whole, spans[0], rounded))
}
