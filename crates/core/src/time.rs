//! Dates (days since 1970) and times (microseconds since 1970), and their text.

use std::fmt::Write;
use std::hash::{Hash, Hasher};
use std::sync::LazyLock;

use jiff::tz::{AmbiguousOffset, Offset, TimeZone, TimeZoneDatabase};

use crate::error::{Error, Result, did_you_mean};

pub const SECOND: i64 = 1_000_000;
pub const MINUTE: i64 = 60 * SECOND;
pub const HOUR: i64 = 60 * MINUTE;
pub const DAY: i64 = 24 * HOUR;

/// The calendar, and with it every zone's standing rule, repeats after 400 years.
const DAYS_IN_ERA: i64 = 146_097;

/// The copy compiled in, never the machine's own, so that all machines agree.
static ZONES: LazyLock<TimeZoneDatabase> = LazyLock::new(TimeZoneDatabase::bundled);

/// A named time zone or a fixed offset.
#[derive(Clone, Debug)]
pub struct Zone {
    name: String,
    rules: TimeZone,
}

impl Zone {
    /// Takes `Asia/Shanghai`, `UTC`, `+08:00` or `GMT+8`.
    pub fn new(name: &str) -> Result<Self> {
        Self::find(name).ok_or_else(|| {
            let known: Vec<_> = ZONES.available().collect();
            let hint = did_you_mean(name, known.iter().map(|known| known.as_str()));
            Error::recipe(format!(
                "`{name}` isn't a time zone.{hint} Use a name such as Asia/Shanghai or UTC, or an offset such as +08:00."
            ))
        })
    }

    pub(crate) fn find(name: &str) -> Option<Self> {
        let offset = ["UTC", "GMT", "UT"].iter().find_map(|prefix| name.strip_prefix(prefix)).unwrap_or(name);
        let rules = match parse_offset(offset) {
            Some(seconds) => TimeZone::fixed(Offset::from_seconds(seconds).ok()?),
            None => ZONES.get(name).ok().filter(|rules| !rules.is_unknown())?,
        };
        Some(Self { name: name.into(), rules })
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    /// As the database of zones spells it.
    pub(crate) fn listed_name(&self) -> &str {
        self.rules.iana_name().unwrap_or(&self.name)
    }

    /// In microseconds, if it never changes.
    pub(crate) fn fixed_offset(&self) -> Option<i64> {
        self.rules.to_fixed_offset().ok().map(in_micros)
    }

    /// What this zone's clocks read at an instant. `None` on overflow.
    pub fn clock(&self, instant: i64) -> Option<i64> {
        instant.checked_add(in_micros(self.rules.to_offset(within_rules(instant))))
    }

    /// When this zone's clocks read `clock`: the first time if they did twice, and just after the change if never.
    pub fn instant(&self, clock: i64) -> Option<i64> {
        self.instant_near(clock, None)
    }

    /// As [`Zone::instant`], but a repeated reading keeps the offset that applied at `origin`.
    pub(crate) fn instant_near(&self, clock: i64, origin: Option<i64>) -> Option<i64> {
        let reading = Offset::UTC.to_datetime(within_rules(clock));
        let offset = match self.rules.to_ambiguous_timestamp(reading).offset() {
            AmbiguousOffset::Unambiguous { offset } => offset,
            AmbiguousOffset::Fold { after, .. }
                if origin.is_some_and(|origin| self.rules.to_offset(within_rules(origin)) == after) =>
            {
                after
            }
            AmbiguousOffset::Gap { before, .. } | AmbiguousOffset::Fold { before, .. } => before,
        };
        clock.checked_sub(in_micros(offset))
    }
}

impl PartialEq for Zone {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

impl Eq for Zone {}

impl Hash for Zone {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.name.hash(state);
    }
}

fn in_micros(offset: Offset) -> i64 {
    i64::from(offset.seconds()) * SECOND
}

/// A time with the same offset in every zone, within the years that `jiff` covers.
fn within_rules(micros: i64) -> jiff::Timestamp {
    const ERA: i64 = DAYS_IN_ERA * DAY / SECOND;
    let seconds = micros.div_euclid(SECOND).max(-10 * ERA);
    let seconds = if seconds > 10 * ERA { seconds % ERA + 9 * ERA } else { seconds };
    jiff::Timestamp::from_second(seconds).expect("within 4,000 years of 1970")
}

/// A day of the proleptic Gregorian calendar. Unlike `jiff`'s, it covers every date that Arrow can hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Civil {
    pub year: i64,
    pub month: i64,
    pub day: i64,
}

impl Civil {
    /// From 1 March of year 0 to 1970. Counting years from March puts the leap day last.
    const EPOCH: i64 = 719_468;

    /// `None` if the calendar has no such day.
    #[inline]
    pub fn new(year: i64, month: i64, day: i64) -> Option<Self> {
        let civil = Self { year, month, day };
        let valid = i32::try_from(year).is_ok() && (1..=12).contains(&month);
        (valid && (1..=civil.days_in_month()).contains(&day)).then_some(civil)
    }

    #[inline]
    pub fn of(days: i64) -> Self {
        let days = days.saturating_add(Self::EPOCH);
        let (era, in_era) = (days.div_euclid(DAYS_IN_ERA), days.rem_euclid(DAYS_IN_ERA) as u32);
        let year = (in_era - in_era / 1460 + in_era / 36_524 - in_era / 146_096) / 365;
        let in_year = in_era - (365 * year + year / 4 - year / 100);
        let from_march = (5 * in_year + 2) / 153;
        Self {
            year: era * 400 + i64::from(year) + i64::from(from_march >= 10),
            month: i64::from((from_march + 2) % 12 + 1),
            day: i64::from(in_year - (153 * from_march + 2) / 5 + 1),
        }
    }

    #[inline]
    pub fn days(self) -> i64 {
        let year = self.year - i64::from(self.month <= 2);
        let (era, year) = (year.div_euclid(400), year.rem_euclid(400));
        let in_year = (153 * ((self.month + 9) % 12) + 2) / 5 + self.day - 1;
        era * DAYS_IN_ERA + 365 * year + year / 4 - year / 100 + in_year - Self::EPOCH
    }

    #[inline]
    pub fn days_in_month(self) -> i64 {
        match self.month {
            2 => 28 + i64::from(self.year % 4 == 0 && (self.year % 100 != 0 || self.year % 400 == 0)),
            4 | 6 | 9 | 11 => 30,
            _ => 31,
        }
    }
}

/// A time as it was written.
pub struct Written {
    /// The clock's reading.
    pub micros: i64,
    /// Seconds east of UTC, if the text gave a zone.
    pub offset: Option<i32>,
}

/// The number that one to 18 digits spell.
#[inline]
pub(crate) fn digits(text: &[u8]) -> Option<i64> {
    if !(1..=18).contains(&text.len()) {
        return None;
    }
    text.iter().try_fold(0, |n, byte| byte.is_ascii_digit().then(|| n * 10 + i64::from(byte - b'0')))
}

/// The microseconds that the digits after a second's point spell. Further digits are cut off.
pub(crate) fn fraction(digits: &[u8]) -> i64 {
    (0..6).fold(0, |micros, place| micros * 10 + digits.get(place).map_or(0, |digit| i64::from(digit - b'0')))
}

/// Microseconds since midnight, if a clock can read this.
#[inline]
pub(crate) fn time_of_day(hour: i64, minute: i64, second: i64) -> Option<i64> {
    let valid = (0..24).contains(&hour) && (0..60).contains(&minute) && (0..60).contains(&second);
    valid.then(|| hour * HOUR + minute * MINUTE + second * SECOND)
}

/// Reads `Z`, `+8`, `+08`, `+0800`, `+08:00` or `+08:00:00`, as seconds east of UTC.
pub(crate) fn parse_offset(text: &str) -> Option<i32> {
    let (sign, rest) = match text.as_bytes() {
        b"Z" | b"z" => return Some(0),
        [b'+', rest @ ..] => (1, rest),
        [b'-', rest @ ..] => (-1, rest),
        _ => return None,
    };
    let (hour, minute, second) = match *rest {
        [_] | [_, _] => (digits(rest)?, 0, 0),
        [h, b':', ref minute @ ..] if minute.len() <= 2 => (digits(&[h])?, digits(minute)?, 0),
        [h, i, b':', m] => (digits(&[h, i])?, digits(&[m])?, 0),
        [h, i, m, n] | [h, i, b':', m, n] => (digits(&[h, i])?, digits(&[m, n])?, 0),
        [h, i, m, n, s, t] | [h, i, b':', m, n, b':', s, t] => (digits(&[h, i])?, digits(&[m, n])?, digits(&[s, t])?),
        _ => return None,
    };
    let micros = time_of_day(hour, minute, second).filter(|&micros| micros <= 18 * HOUR)?;
    Some(sign * (micros / SECOND) as i32)
}

/// Reads `2024-03-09`, and nothing with a time of day. A year outside 0 to 9999 has a sign.
#[inline]
pub fn parse_date(text: &str) -> Option<i64> {
    let (year, &[b'-', m, n, b'-', d, e]) = text.as_bytes().split_last_chunk()? else { return None };
    let year = match year {
        [b'+', year @ ..] if year.len() >= 4 => digits(year)?,
        [b'-', year @ ..] if year.len() >= 4 => -digits(year)?,
        [_, _, _, _] => digits(year)?,
        _ => return None,
    };
    Some(Civil::new(year, digits(&[m, n])?, digits(&[d, e])?)?.days()).filter(|&days| i32::try_from(days).is_ok())
}

/// Reads an ISO 8601 date with an optional time of day (after `T` or a space) and zone.
pub fn parse_time(text: &str) -> Option<Written> {
    let date_end = 10 + text.as_bytes().get(10..)?.iter().take_while(|byte| !b"Tt ".contains(byte)).count();
    let midnight = parse_date(text.get(..date_end)?)?.checked_mul(DAY)?;
    let (hour, minute, rest) = match text.as_bytes()[date_end..] {
        [] => return Some(Written { micros: midnight, offset: None }),
        [_, h, i, b':', m, n, ref rest @ ..] => (digits(&[h, i])?, digits(&[m, n])?, rest),
        [_, h, b':', m, n, ref rest @ ..] => (digits(&[h])?, digits(&[m, n])?, rest),
        _ => return None,
    };
    let (second, micros, rest) = match *rest {
        [b':', s, t, b'.', ref rest @ ..] => {
            let (places, rest) = rest.split_at(rest.iter().take_while(|byte| byte.is_ascii_digit()).count());
            (digits(&[s, t])?, fraction(places), rest)
        }
        [b':', s, t, ref rest @ ..] => (digits(&[s, t])?, 0, rest),
        _ => (0, 0, rest),
    };
    let offset = match text[text.len() - rest.len()..].trim_start_matches(' ') {
        "" => None,
        "UTC" | "GMT" => Some(0),
        zone => Some(parse_offset(zone)?),
    };
    // The margin of a day lets a caller subtract the offset without overflow.
    let micros = midnight.checked_add(time_of_day(hour, minute, second)? + micros)?;
    (micros.unsigned_abs() < (i64::MAX - DAY) as u64).then_some(Written { micros, offset })
}

pub fn format_date(days: i64) -> String {
    let mut text = String::new();
    write_date(days, &mut text);
    text
}

/// `2024-03-09 23:59:59.5`
pub fn format_time(micros: i64) -> String {
    let mut text = String::new();
    write_time(micros, &mut text);
    text
}

/// Appends what [`format_date`] gives.
pub fn write_date(days: i64, text: &mut String) {
    let Civil { year, month, day } = Civil::of(days);
    let sign = match year {
        ..0 => "-",
        0..10_000 => "",
        _ => "+",
    };
    write!(text, "{sign}{:04}-{month:02}-{day:02}", year.abs()).expect("a string takes any text");
}

/// Appends what [`format_time`] gives.
pub fn write_time(micros: i64, text: &mut String) {
    write_date(micros.div_euclid(DAY), text);
    let time = micros.rem_euclid(DAY);
    let (hour, minute, second) = (time / HOUR, time / MINUTE % 60, time / SECOND % 60);
    write!(text, " {hour:02}:{minute:02}:{second:02}.{:06}", time % SECOND).expect("a string takes any text");
    text.truncate(text.trim_end_matches('0').trim_end_matches('.').len());
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn dates_agree_with_jiff(days in -719_528i64..2_932_890) {
            let date = Offset::UTC.to_datetime(jiff::Timestamp::from_second(days * 86_400).unwrap()).date();
            prop_assert_eq!(format_date(days), date.to_string());
        }

        #[test]
        fn text_round_trips(days: i32, micros in i64::MIN + 2 * DAY..i64::MAX - 2 * DAY) {
            prop_assert_eq!(parse_date(&format_date(days.into())), Some(days.into()));
            prop_assert_eq!(parse_time(&format_time(micros)).map(|time| time.micros), Some(micros));
        }
    }

    #[test]
    fn reads_iso_times() {
        let read = |text| parse_time(text).map(|time| (format_time(time.micros), time.offset));
        assert_eq!(read("2024-03-09"), Some(("2024-03-09 00:00:00".into(), None)));
        assert_eq!(read("2024-03-09T23:59:50.50Z"), Some(("2024-03-09 23:59:50.5".into(), Some(0))));
        assert_eq!(read("2024-03-09 8:26 -05:30"), Some(("2024-03-09 08:26:00".into(), Some(-19_800))));
        for bad in ["", "2023-02-29", "2024-03-09 24:00", "2024-03-09 10", "2024-03-09T10:00é", "2024-03-0é 10:00"] {
            assert_eq!(read(bad), None, "{bad}");
        }
    }

    #[test]
    fn clocks_skip_and_repeat() {
        let zone = Zone::new("America/New_York").unwrap();
        let instant = |text| format_time(zone.instant(parse_time(text).unwrap().micros).unwrap());
        assert_eq!(instant("2024-03-10 02:30"), "2024-03-10 07:30:00");
        assert_eq!(instant("2024-11-03 01:30"), "2024-11-03 05:30:00");
        assert_eq!(instant("+20000-07-01 00:00"), "+20000-07-01 04:00:00");
        assert_eq!(Zone::new("GMT+8").unwrap().clock(0), Some(8 * HOUR));
        assert!(Zone::new("Asia/Shangai").unwrap_err().message.contains("`Asia/Shanghai`"));
    }
}
