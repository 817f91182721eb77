//! The fields of dates and times, and arithmetic in whole days and months.

use super::{Entry, time};
use crate::error::{Error, Result};
use crate::expr::builder::{Builder, Problem, Term};
use crate::expr::coerce::OUT_OF_RANGE;
use crate::expr::kernel::Arithmetic::{Add, Divide, Modulo, Multiply, Quotient, Remainder, Subtract};
use crate::expr::kernel::{Field, Function, Math, Time};
use crate::expr::literal::Unit;
use crate::time::{DAY, HOUR, MINUTE, SECOND};
use crate::types::Type::{self, Date, Integer};

pub const ENTRIES: &[Entry] = &[
    Entry("year", 1..=1, |b, args| field(b, Field::Year, args[0])),
    Entry("quarter", 1..=1, |b, args| field(b, Field::Quarter, args[0])),
    Entry("month", 1..=1, |b, args| field(b, Field::Month, args[0])),
    Entry("day,dayofmonth", 1..=1, |b, args| field(b, Field::Day, args[0])),
    Entry("dayofyear", 1..=1, |b, args| field(b, Field::DayOfYear, args[0])),
    Entry("dayofweek", 1..=1, |b, args| field(b, Field::DayOfWeek, args[0])),
    Entry("weekday", 1..=1, |b, args| field(b, Field::Weekday, args[0])),
    Entry("weekofyear", 1..=1, |b, args| field(b, Field::Week, args[0])),
    Entry("hour", 1..=1, |b, args| field(b, Field::Hour, args[0])),
    Entry("minute", 1..=1, |b, args| field(b, Field::Minute, args[0])),
    Entry("second", 1..=1, |b, args| field(b, Field::Second, args[0])),
    Entry("extract,date_part,datepart", 2..=2, extract),
    Entry("date_add,dateadd", 2..=3, |b, args| match args {
        [_, _] => shift(b, Time::AddDays, args),
        _ => time::add_units(b, args),
    }),
    Entry("date_sub", 2..=2, |b, args| subtract_days(b, args[0], args[1])),
    Entry("add_months", 2..=2, |b, args| shift(b, Time::AddMonths, args)),
    Entry("datediff,date_diff", 2..=3, |b, args| match args {
        [_, _] => b.implicits(args, &[Date; 2]).map(|dates| days_between(b, dates[1], dates[0])),
        _ => time::count_units(b, args),
    }),
    Entry("last_day", 1..=1, |b, args| {
        let date = b.implicit(args[0], Date)?;
        let args = [start_of(b, Unit::Months(1), date), b.integer(1)];
        let args = [b.call(Function::Time(Time::AddMonths), &args, Date), b.integer(-1)];
        let last = b.call(Function::Time(Time::AddDays), &args, Date);
        Ok(b.watch(last, &[date], Some(OUT_OF_RANGE)))
    }),
    Entry("trunc", 2..=2, |b, args| {
        let (date, unit) = (b.implicit(args[0], Date)?, truncation_unit(b, args[1])?);
        if unit <= Unit::Micros(DAY) {
            return Err(b.reject(args[1], "takes year, quarter, month or week", " For a time, use `date_trunc`."));
        }
        let start = start_of(b, unit, date);
        Ok(b.watch(start, &[date], Some(OUT_OF_RANGE)))
    }),
    Entry("make_date", 3..=3, |b, args| {
        let args = b.implicits(args, &[Integer; 3])?;
        let problem = Problem::new("give a day that the calendar lacks", "guard them with `if`");
        Ok(b.checked(Function::Time(Time::MakeDate), &args, Date, problem))
    }),
    Entry("unix_date", 1..=1, |b, args| {
        let args = [b.implicit(args[0], Date)?, b.integer(0)];
        Ok(b.call(Function::Arithmetic(Add), &args, Integer))
    }),
];

impl Builder<'_> {
    /// A calendar field of a date, or a field of a clock's time of day.
    pub fn field(&mut self, field: Field, term: Term) -> Term {
        self.call(Function::Time(Time::Field(field)), &[term], Integer)
    }
}

fn field(b: &mut Builder, field: Field, term: Term) -> Result<Term> {
    let term = if field.is_of_date() { b.implicit(term, Date)? } else { time::clock(b, term)? };
    Ok(b.field(field, term))
}

fn extract(b: &mut Builder, args: &[Term]) -> Result<Term> {
    let (name, source) = (b.constant_text(args[0], "field")?, args[1]);
    let found = match name.to_lowercase().as_str() {
        "year" | "y" | "years" | "yr" | "yrs" => Field::Year,
        "yearofweek" => Field::YearOfWeek,
        "quarter" | "qtr" => Field::Quarter,
        "month" | "mon" | "mons" | "months" => Field::Month,
        "week" | "w" | "weeks" => Field::Week,
        "day" | "d" | "days" => Field::Day,
        "dayofweek" | "dow" => Field::DayOfWeek,
        "dayofweek_iso" | "dow_iso" => Field::Weekday,
        "doy" => Field::DayOfYear,
        "hour" | "h" | "hours" | "hr" | "hrs" => Field::Hour,
        "minute" | "m" | "min" | "mins" | "minutes" => Field::Minute,
        "second" | "s" | "sec" | "seconds" | "secs" => Field::Second,
        _ => {
            return Err(Error::recipe(format!(
                "`{name}` isn't a field. The fields are year, yearofweek, quarter, month, week, day, dayofweek, \
                 dayofweek_iso, doy, hour, minute and second."
            )));
        }
    };
    let (size, period) = match (source.interval, found) {
        (None | Some(Unit::Micros(_)), Field::Second) => {
            let micros = match source.interval {
                None => time::clock(b, source).map(|clock| b.compute_with(Modulo, clock, MINUTE))?,
                Some(_) => b.compute_with(Remainder, source, MINUTE),
            };
            let micros = b.call(Function::Cast { from: Integer, to: Type::Float }, &[micros], Type::Float);
            let second = b.float(SECOND as f64);
            return Ok(b.compute(Divide, micros, second));
        }
        (None, Field::Weekday) => return field(b, found, source).map(|weekday| b.compute_with(Add, weekday, 1)),
        (None, _) => return field(b, found, source),
        (Some(Unit::Months(_)), Field::Year) => (12, i64::MAX),
        (Some(Unit::Months(_)), Field::Month) => (1, 12),
        (Some(Unit::Micros(_)), Field::Day) => (DAY, i64::MAX),
        (Some(Unit::Micros(_)), Field::Hour) => (HOUR, 24),
        (Some(Unit::Micros(_)), Field::Minute) => (MINUTE, 60),
        _ => return Err(Error::recipe(format!("This interval has no field `{name}`."))),
    };
    let count = b.compute_with(Quotient, source, size);
    Ok(b.compute_with(Remainder, count, period))
}

/// Moves a date by a number of days or months.
pub fn shift(b: &mut Builder, function: Time, args: &[Term]) -> Result<Term> {
    if args[1].ty == Type::Float && function == Time::AddDays {
        return Err(b.reject(args[1], "needs a whole number of days", " Cast it to an integer."));
    }
    let args = b.implicits(args, &[Date, Integer])?;
    Ok(b.checked(Function::Time(function), &args, Date, OUT_OF_RANGE))
}

pub fn subtract_days(b: &mut Builder, date: Term, days: Term) -> Result<Term> {
    let days = b.implicit(days, if days.ty == Type::Float { Type::Float } else { Integer })?;
    let back = b.checked(Function::Math(Math::Negate), &[days], days.ty, OUT_OF_RANGE);
    shift(b, Time::AddDays, &[date, back])
}

fn days_between(b: &mut Builder, start: Term, end: Term) -> Term {
    b.call(Function::Arithmetic(Subtract), &[end, start], Integer)
}

/// Months since year 0.
pub fn month_number(b: &mut Builder, date: Term) -> Term {
    let (year, month) = (b.field(Field::Year, date), b.field(Field::Month, date));
    let months = b.compute_with(Multiply, year, 12);
    b.compute(Add, months, month)
}

pub fn truncation_unit(b: &mut Builder, name: Term) -> Result<Unit> {
    let name = b.constant_text(name, "unit")?;
    let unit = match name.to_lowercase().as_str() {
        "yyyy" | "yy" => Some(Unit::Months(12)),
        "mm" | "mon" => Some(Unit::Months(1)),
        "dd" => Some(Unit::Micros(DAY)),
        other => Unit::named(other).filter(|_| !other.ends_with('s')),
    };
    unit.ok_or_else(|| time::unknown_unit(&name))
}

/// The first day of the date's week, month, quarter or year.
pub fn start_of(b: &mut Builder, unit: Unit, date: Term) -> Term {
    let back = |b: &mut Builder, function, date, first, position| {
        let first = b.integer(first);
        let amount = b.compute(Subtract, first, position);
        b.call(Function::Time(function), &[date, amount], Date)
    };
    let Unit::Months(months) = unit else {
        let weekday = b.field(Field::Weekday, date);
        return back(b, Time::AddDays, date, 0, weekday);
    };
    let day = b.field(if months == 12 { Field::DayOfYear } else { Field::Day }, date);
    let first = back(b, Time::AddDays, date, 1, day);
    if months != 3 {
        return first;
    }
    let month = b.field(Field::Month, date);
    let month = b.compute_with(Subtract, month, 1);
    let in_quarter = b.compute_with(Remainder, month, 3);
    back(b, Time::AddMonths, first, 0, in_quarter)
}
