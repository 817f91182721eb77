//! Fields of dates and times, moving them, and reading them as Spark's casts do.

use super::cast::trimmed;
use super::{Format, map, map2};
use crate::column::{Column, Texts};
use crate::time::{Civil, DAY, HOUR, MINUTE, SECOND, Zone, digits, fraction, parse_offset, time_of_day};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Time {
    Field(Field),
    AddDays,
    /// A day that the new month lacks becomes its last.
    AddMonths,
    MakeDate,
    ToClock(Zone),
    /// A second argument is an instant whose offset decides a reading that comes twice.
    ToInstant(Zone),
}

/// The last three are fields of a time, and the others of a date.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Field {
    Year,
    Quarter,
    Month,
    Day,
    DayOfYear,
    /// 1 for Sunday.
    DayOfWeek,
    /// 0 for Monday.
    Weekday,
    /// ISO 8601's.
    Week,
    YearOfWeek,
    Hour,
    Minute,
    Second,
}

impl Field {
    pub fn is_of_date(self) -> bool {
        !matches!(self, Self::Hour | Self::Minute | Self::Second)
    }

    #[inline(always)]
    pub(super) fn of(self, n: i64) -> i64 {
        let day_of_year = |days| days - Civil { month: 1, day: 1, ..Civil::of(days) }.days() + 1;
        // A week belongs to the year that its Thursday is in.
        let thursday = || n - (n + 3).rem_euclid(7) + 3;
        match self {
            Self::Year => Civil::of(n).year,
            Self::Quarter => (Civil::of(n).month + 2) / 3,
            Self::Month => Civil::of(n).month,
            Self::Day => Civil::of(n).day,
            Self::DayOfYear => day_of_year(n),
            Self::DayOfWeek => (n + 4).rem_euclid(7) + 1,
            Self::Weekday => (n + 3).rem_euclid(7),
            Self::Week => (day_of_year(thursday()) + 6) / 7,
            Self::YearOfWeek => Civil::of(thursday()).year,
            Self::Hour => n.rem_euclid(DAY) / HOUR,
            Self::Minute => n.rem_euclid(HOUR) / MINUTE,
            Self::Second => n.rem_euclid(MINUTE) / SECOND,
        }
    }
}

/// `days`, if Arrow can hold that date.
#[inline(always)]
fn date(days: i64) -> Option<i64> {
    i32::try_from(days).is_ok().then_some(days)
}

fn add_months(days: i64, months: i64) -> Option<i64> {
    let start = Civil::of(days);
    let months = (start.year * 12 + start.month - 1).checked_add(months)?;
    let first = Civil::new(months.div_euclid(12), months.rem_euclid(12) + 1, 1)?;
    date(Civil { day: start.day.min(first.days_in_month()), ..first }.days())
}

impl Time {
    pub(super) fn apply(&self, args: &[&Column], out: &mut Vec<Option<i64>>) {
        let (first, last) = (args[0].integers(), args[args.len() - 1].integers());
        match self {
            Self::Field(field) => map(first, out, |n| Some(field.of(n?))),
            Self::AddDays => map2(first, last, out, |days, more| date(days?.checked_add(more?)?)),
            Self::AddMonths => map2(first, last, out, |days, months| add_months(days?, months?)),
            Self::MakeDate => {
                let rows = first.iter().zip(args[1].integers()).zip(last);
                out.extend(rows.map(|((&year, &month), &day)| date(Civil::new(year?, month?, day?)?.days())));
            }
            Self::ToClock(zone) => map(first, out, |instant| zone.clock(instant?)),
            Self::ToInstant(zone) if args.len() == 1 => map(first, out, |clock| zone.instant(clock?)),
            Self::ToInstant(zone) => map2(first, last, out, |clock, origin| zone.instant_near(clock?, Some(origin?))),
        }
    }
}

/// The kind of time that text is read as.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Reading {
    /// A time with no zone. Text that has one is invalid.
    Clock,
    /// A time with no zone, whatever the text says.
    IgnoreZone,
    /// An instant. Text with no zone is in this one, or is invalid.
    Instant(Option<Zone>),
}

/// The zone that a text gave.
pub enum Given {
    /// Seconds east of UTC.
    Offset(i32),
    Named(Zone),
}

impl Reading {
    pub(super) fn apply(&self, format: Option<&Format>, texts: &Texts, out: &mut Vec<Option<i64>>) {
        out.extend(texts.iter().map(|text| {
            let (clock, given) = format.map_or_else(|| spark_time(text?), |format| format.read(text?))?;
            match (self, &given) {
                (Self::IgnoreZone, _) | (Self::Clock, None) => Some(clock),
                (Self::Clock, Some(_)) | (Self::Instant(None), None) => None,
                (_, &Some(Given::Offset(seconds))) => clock.checked_sub(i64::from(seconds) * SECOND),
                (_, Some(Given::Named(zone))) | (Self::Instant(Some(zone)), None) => zone.instant(clock),
            }
        }));
    }
}

/// Takes the digits at the start of `rest`.
pub(super) fn take_digits<'a>(rest: &mut &'a str) -> &'a [u8] {
    let (found, after) = rest.split_at(rest.bytes().take_while(u8::is_ascii_digit).count());
    *rest = after;
    found.as_bytes()
}

/// Takes a `separator` and one or two digits, or gives `default` if nothing is left.
fn take_field(rest: &mut &str, separators: &[char], default: i64) -> Option<i64> {
    if rest.is_empty() {
        return Some(default);
    }
    *rest = rest.strip_prefix(separators)?;
    Some(take_digits(rest)).filter(|found| found.len() <= 2).and_then(digits)
}

/// Takes `2024`, `2024-3` or `2024-03-09`.
fn take_date(rest: &mut &str) -> Option<i64> {
    let sign = if rest.starts_with('-') { -1 } else { 1 };
    *rest = rest.strip_prefix(['+', '-']).unwrap_or(rest);
    let year = Some(take_digits(rest)).filter(|found| (4..=7).contains(&found.len())).and_then(digits)?;
    date(Civil::new(sign * year, take_field(rest, &['-'], 1)?, take_field(rest, &['-'], 1)?)?.days())
}

/// A date, whatever follows it after `T` or a space.
pub(super) fn spark_date(mut text: &str) -> Option<i64> {
    take_date(&mut text).filter(|_| text.is_empty() || text.starts_with([' ', 'T']))
}

/// A clock reading, of which any tail may be left out, and the zone after its seconds.
pub fn spark_time(text: &str) -> Option<(i64, Option<Given>)> {
    let rest = &mut trimmed(text);
    let days = take_date(rest)?;
    let time =
        time_of_day(take_field(rest, &[' ', 'T'], 0)?, take_field(rest, &[':'], 0)?, take_field(rest, &[':'], 0)?)?;
    let mut micros = 0;
    if let Some(after) = rest.strip_prefix('.') {
        *rest = after;
        micros = fraction(take_digits(rest));
    }
    let zone = match rest.trim_start() {
        "" => None,
        name => Some(parse_offset(name).map(Given::Offset).or_else(|| Zone::find(name).map(Given::Named))?),
    };
    Some((days.checked_mul(DAY)?.checked_add(time + micros)?, zone))
}
