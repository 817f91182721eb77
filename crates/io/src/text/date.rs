//! Dates and times as people write them: `2024/01/31`, `31.01.2024 18:05`, `1/31/24 6:05 PM`, `Jan 31, 2024`.

use samefit_core::read::DateOrder;
use samefit_core::time::{self, Civil, DAY, HOUR, SECOND};

pub const ORDERS: [DateOrder; 3] = [DateOrder::Dmy, DateOrder::Mdy, DateOrder::Ymd];

const MONTHS: [&str; 12] = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
];

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Moment {
    /// Days since 1970 under each of [`ORDERS`], where that order gives a date.
    pub days: [Option<i64>; 3],
    /// The spelling leaves the order open.
    pub is_ordered: bool,
    /// Microseconds since midnight, if a time was written.
    pub clock: Option<i64>,
    /// Seconds east of UTC.
    pub offset: Option<i32>,
}

impl Moment {
    /// Since 1970; in UTC if it has a zone.
    pub fn micros(&self, order: DateOrder) -> Option<i64> {
        Some(self.days[order as usize]? * DAY + self.clock.unwrap_or(0) - i64::from(self.offset.unwrap_or(0)) * SECOND)
    }
}

#[derive(Clone, Copy)]
enum Field {
    /// The value, and how many digits spell it.
    Digits(i64, usize),
    Month(i64),
}

pub fn parse(text: &str) -> Option<Moment> {
    if !(6..=48).contains(&text.len()) {
        return None;
    }
    if let Some(written) = time::parse_time(text) {
        let clock = text.contains(':').then_some(written.micros.rem_euclid(DAY));
        let days = [Some(written.micros.div_euclid(DAY)); 3];
        return Some(Moment { days, is_ordered: false, clock, offset: written.offset });
    }
    let (first, rest) = field(text)?;
    let (between, rest) = separator(rest)?;
    let (second, rest) = field(rest)?;
    let (again, rest) = separator(rest)?;
    let (third, rest) = field(rest)?;
    let day = |year, month, day| Civil::new(year, month, day).map(Civil::days);
    let (days, is_ordered) = match (first, second, third) {
        (Field::Digits(y, 4), Field::Month(m), Field::Digits(d, ..=2)) => ([day(y, m, d); 3], false),
        (Field::Digits(d, ..=2), Field::Month(m), last) | (Field::Month(m), Field::Digits(d, ..=2), last) => {
            ([day(year(last)?, m, d); 3], false)
        }
        _ if between != again || between == ' ' => return None,
        (Field::Digits(y, 4), Field::Digits(m, ..=2), Field::Digits(d, ..=2)) => ([day(y, m, d); 3], false),
        (Field::Digits(a, a_digits @ ..=2), Field::Digits(b, b_digits @ ..=2), Field::Digits(c, c_digits)) => {
            let is_padded = a_digits == 2 && b_digits == 2;
            // `1.2.10` and `1-2-10` are more often versions and codes.
            if c_digits == 2 && between != '/' && !is_padded {
                return None;
            }
            let year_first = year(first).filter(|_| c_digits == 2).and_then(|y| day(y, b, c));
            ([day(year(third)?, b, a), day(year(third)?, a, b), year_first], true)
        }
        _ => return None,
    };
    let (clock, offset) =
        if rest.is_empty() { (None, None) } else { clock(rest).map(|(at, zone)| (Some(at), zone))? };
    days.iter().any(Option::is_some).then_some(Moment { days, is_ordered, clock, offset })
}

/// Reads `20240131`, which is a number unless the column is known to hold dates.
pub fn parse_compact(text: &str) -> Option<Moment> {
    let is_compact = text.len() == 8 && text.bytes().all(|byte| byte.is_ascii_digit());
    is_compact.then(|| parse(&[&text[..4], &text[4..6], &text[6..]].join("-")))?
}

/// Two digits are a year from 1969 to 2068, as in POSIX.
fn year(field: Field) -> Option<i64> {
    match field {
        Field::Digits(year, 4) => Some(year),
        Field::Digits(year, 2) => Some(year + if year < 69 { 2000 } else { 1900 }),
        _ => None,
    }
}

fn field(text: &str) -> Option<(Field, &str)> {
    let digits = text.bytes().take_while(u8::is_ascii_digit).count();
    if (1..=4).contains(&digits) {
        return Some((Field::Digits(text[..digits].parse().ok()?, digits), &text[digits..]));
    }
    let (word, rest) = text.split_at(text.bytes().take_while(u8::is_ascii_alphabetic).count());
    let spells =
        |month: &&str| word.len() >= 3 && month.get(..word.len()).is_some_and(|m| m.eq_ignore_ascii_case(word));
    Some((Field::Month(MONTHS.iter().position(spells)? as i64 + 1), rest))
}

fn separator(text: &str) -> Option<(char, &str)> {
    if let Some(rest) = text.strip_prefix(", ").or_else(|| text.strip_prefix(". ")) {
        return Some((if text.starts_with('.') { '.' } else { ' ' }, rest));
    }
    let first = text.chars().next().filter(|first| matches!(first, '/' | '-' | '.' | ' '))?;
    Some((first, &text[1..]))
}

/// Reads the time of day after a date, with AM or PM or a zone.
fn clock(text: &str) -> Option<(i64, Option<i32>)> {
    let text = text.strip_prefix(", ").or_else(|| text.strip_prefix([' ', 'T']))?.trim_start();
    let half = |names: [&str; 2]| names.iter().find_map(|name| text.strip_suffix(name)).map(str::trim_end);
    let (morning, afternoon) = (half(["AM", "am"]), half(["PM", "pm"]));
    let written = time::parse_time(&["1970-01-01 ", morning.or(afternoon).unwrap_or(text)].concat())?;
    if morning.or(afternoon).is_none() {
        return Some((written.micros, written.offset));
    }
    let micros = written.micros % (12 * HOUR) + if afternoon.is_some() { 12 * HOUR } else { 0 };
    (HOUR..13 * HOUR).contains(&written.micros).then_some((micros, written.offset))
}
