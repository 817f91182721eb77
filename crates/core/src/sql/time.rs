//! Dates and times. Nothing here reads the session's zone.

use super::terms::{Sql, Term};
use crate::expr::Arithmetic::{Add, Subtract};
use crate::expr::{Field, Time};
use crate::time::{DAY, Zone};
use crate::types::Type::{Boolean, Date, Instant, Integer, Timestamp};

/// No date that is made lies further from year 0. Both engines stop a little later.
const MOST_YEARS: i64 = 290_000;

impl Sql {
    pub fn time(&self, time: &Time, args: &[Term]) -> Term {
        let (s, x, count) = (self, args[0], |at: usize| self.convert(args[at], Integer));
        match time {
            &Time::Field(field) => s.field(field, x),
            Time::AddDays => {
                let (days, most) = (s.arithmetic(Add, count(0), count(1)), i32::MAX - 1);
                term!(s, Integer, "CASE WHEN {days} BETWEEN -{most} AND {most} THEN {days} END")
            }
            Time::AddMonths => {
                let (date, months, most) = (s.convert(x, Date), count(1), 12 * MOST_YEARS);
                let months =
                    term!(s, Integer, "CAST(CASE WHEN {months} BETWEEN -{most} AND {most} THEN {months} END AS INT)");
                term!(s, Date, "add_months({date}, {months})", "TRY(CAST({date} + to_months({months}) AS DATE))")
            }
            Time::MakeDate => s.make_date(count(0), count(1), count(2)),
            Time::ToClock(zone) => s.clock(zone, x),
            Time::ToInstant(zone) => s.instant(zone, x, args.get(1).copied()),
        }
    }

    pub fn field(&self, field: Field, x: Term) -> Term {
        let x = self.convert(x, if field.is_of_date() { Date } else { Timestamp });
        let (spark, duckdb) = match field {
            Field::Year => ("year", "year"),
            Field::Quarter => ("quarter", "quarter"),
            Field::Month => ("month", "month"),
            Field::Day => ("day", "day"),
            Field::DayOfYear => ("dayofyear", "dayofyear"),
            Field::DayOfWeek => ("dayofweek", "1 + dayofweek"),
            Field::Weekday => ("weekday", "-1 + isodow"),
            Field::Week => ("weekofyear", "week"),
            Field::YearOfWeek => {
                return term!(self, Integer, "CAST(extract(YEAROFWEEK FROM {x}) AS BIGINT)", "isoyear({x})");
            }
            Field::Hour => ("hour", "hour"),
            Field::Minute => ("minute", "minute"),
            Field::Second => ("second", "second"),
        };
        term!(self, Integer, "CAST({spark}({x}) AS BIGINT)", "{duckdb}({x})")
    }

    /// Null for a day that the calendar lacks.
    pub fn make_date(&self, year: Term, month: Term, day: Term) -> Term {
        if !self.is_spark() {
            return term!(self, Date, "TRY(make_date({year}, {month}, {day}))");
        }
        let is_month =
            term!(self, Boolean, "{year} BETWEEN -{MOST_YEARS} AND {MOST_YEARS} AND {month} BETWEEN 1 AND 12");
        let first = term!(self, Date, "CASE WHEN {is_month} THEN make_date({year}, {month}, 1) END");
        term!(
            self,
            Date,
            "CASE WHEN {day} BETWEEN 1 AND day(last_day({first})) THEN date_add({first}, CAST({day} AS INT) - 1) END"
        )
    }

    /// What a zone's clocks read at an instant.
    pub fn clock(&self, zone: &Zone, instant: Term) -> Term {
        if let Some(offset) = zone.fixed_offset() {
            let count = self.convert(instant, Integer);
            return if offset == 0 { count } else { self.arithmetic(Add, count, self.integer(offset)) };
        }
        let (name, x) = (self.string(zone.listed_name()), self.convert(instant, self.dialect.pick(Timestamp, Instant)));
        term!(self, Timestamp, "convert_timezone('UTC', {name}, {x})", "timezone({name}, {x})")
    }

    /// When a zone's clocks read `clock`. Where an engine would choose otherwise around a change, that is worked
    /// out from the offsets a day before and after.
    pub fn instant(&self, zone: &Zone, clock: Term, origin: Option<Term>) -> Term {
        let (s, clock) = (self, self.convert(clock, Integer));
        if let Some(offset) = zone.fixed_offset() {
            return s.arithmetic(Subtract, clock, s.integer(offset));
        }
        if s.is_spark() && origin.is_none() {
            let (name, clock) = (s.string(zone.listed_name()), s.convert(clock, Timestamp));
            return s.convert(term!(s, Timestamp, "convert_timezone({name}, 'UTC', {clock})"), Integer);
        }
        let offset_at =
            |instant: Term| s.formula(Integer, format!("{} - {instant}", s.convert(s.clock(zone, instant), Integer)));
        let [before, after] = [-DAY, DAY].map(|shift| offset_at(s.arithmetic(Add, clock, s.integer(shift))));
        let [first, second] = [before, after].map(|offset| term!(s, Integer, "{clock} - {offset}"));
        let mut is_later = format!("{} <> {before}", offset_at(first));
        if let Some(origin) = origin {
            is_later = format!("({is_later} OR {} = {after})", offset_at(s.convert(origin, Integer)));
        }
        let holds = offset_at(second);
        term!(s, Integer, "CASE WHEN {is_later} AND {holds} = {after} THEN {second} ELSE {first} END")
    }
}
