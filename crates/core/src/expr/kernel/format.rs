//! Spark's patterns for dates and times, such as `dd/MM/yyyy HH:mm`.

use std::fmt::Write;

use super::time::{Field, Given, take_digits};
use super::{Baked, write_texts};
use crate::column::Texts;
use crate::error::{Error, Result};
use crate::time::{Civil, DAY, MINUTE, SECOND, digits, fraction, parse_offset, time_of_day};

pub const MONTHS: [&str; 12] = [
    "January",
    "February",
    "March",
    "April",
    "May",
    "June",
    "July",
    "August",
    "September",
    "October",
    "November",
    "December",
];
pub const WEEKDAYS: [&str; 7] = ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"];
pub const HALVES: [&str; 2] = ["AM", "PM"];

pub type Format = Baked<String, Vec<Piece>>;

#[derive(Clone, Copy)]
pub enum Piece {
    Literal(char),
    /// A pattern letter, and how many times it stands.
    Letter(char, usize),
}

impl Piece {
    /// How many digits it always takes.
    pub fn fixed_width(self) -> Option<usize> {
        match self {
            Self::Letter('y' | 'S', count @ 2..) | Self::Letter('D', count @ 3) => Some(count),
            Self::Letter('M' | 'd' | 'H' | 'h' | 'm' | 's', 2) => Some(2),
            _ => None,
        }
    }
}

impl Format {
    pub fn for_reading(source: &str) -> Result<Self> {
        Self::new(source, "y M d D H h m s S a X x Z")
    }

    pub fn for_writing(source: &str) -> Result<Self> {
        Self::new(source, "y Q M d D E H h m s S a X x Z")
    }

    fn new(source: &str, letters: &str) -> Result<Self> {
        let refuse = |what: String| {
            Err(Error::recipe(format!(
                "The format '{source}' can't be used: it has {what}. The letters are {letters}, as in \
                 'yyyy-MM-dd HH:mm:ss'; other letters go in single quotes."
            )))
        };
        let (mut pieces, mut chars, mut quoted) = (Vec::new(), source.chars().peekable(), false);
        while let Some(ch) = chars.next() {
            if ch == '\'' && chars.next_if_eq(&'\'').is_none() {
                quoted = !quoted;
            } else if quoted || !(ch.is_ascii_alphabetic() || "[]{}#%".contains(ch)) {
                pieces.push(Piece::Literal(ch));
            } else {
                let count = 1 + std::iter::from_fn(|| chars.next_if_eq(&ch)).count();
                let most = match ch {
                    'S' => 9,
                    'y' => 6,
                    'M' | 'E' => 4,
                    'D' | 'X' | 'x' | 'Z' => 3,
                    'a' => 1,
                    _ => 2,
                };
                if count > most || !letters.contains(ch) {
                    return refuse(format!("`{}`", ch.to_string().repeat(count)));
                }
                pieces.push(Piece::Letter(ch, count));
            }
        }
        if quoted { refuse("an unclosed quote".into()) } else { Ok(Self::bake(source.into(), pieces)) }
    }

    pub fn pieces(&self) -> &[Piece] {
        self.built()
    }

    pub fn has_zone(&self) -> bool {
        self.built().iter().any(|piece| matches!(piece, Piece::Letter('X' | 'x' | 'Z', _)))
    }

    /// The clock reading and zone in `text`, all of which must match.
    pub(super) fn read(&self, mut text: &str) -> Option<(i64, Option<Given>)> {
        let (rest, mut fields, mut zone) = (&mut text, Fields::default(), None);
        for (place, &piece) in self.built().iter().enumerate() {
            match piece {
                Piece::Literal(ch) => {
                    *rest = rest.strip_prefix(|found: char| found.eq_ignore_ascii_case(&ch))?;
                }
                Piece::Letter('M', count @ 3..) => fields.set('M', take_name(rest, &MONTHS, count)? + 1)?,
                Piece::Letter('a', _) => fields.set('a', take_name(rest, &HALVES, 4)?)?,
                Piece::Letter(letter @ ('X' | 'x' | 'Z'), count) => zone = Some(take_offset(rest, letter, count)?),
                Piece::Letter(letter, count) => {
                    // Digits that touch are shared out by leaving enough for the fields of fixed width.
                    let reserved: usize = self.built()[place + 1..].iter().map_while(|next| next.fixed_width()).sum();
                    let available = take_digits(&mut &**rest).len().checked_sub(reserved)?;
                    let width =
                        if letter == 'S' { available.min(count) } else { piece.fixed_width().unwrap_or(available) };
                    let found = rest.as_bytes().get(..width).filter(|_| letter == 'S' || width >= count)?;
                    let value = digits(found)?;
                    fields.set(
                        letter,
                        match (letter, count) {
                            ('S', _) => fraction(found),
                            ('y', 2) => 2000 + value,
                            _ => value,
                        },
                    )?;
                    *rest = &rest[width..];
                }
            }
        }
        Some((fields.clock().filter(|_| rest.is_empty())?, zone))
    }

    pub(super) fn apply(&self, clocks: &[Option<i64>], instants: &[Option<i64>], out: &mut Texts) {
        write_texts(clocks.len(), out, |row, text| {
            let (clock, instant) = (clocks[row]?, instants[row]?);
            self.built().iter().try_for_each(|&piece| write(piece, clock, clock - instant, text)).ok()
        });
    }
}

/// What each letter has read.
#[derive(Default)]
struct Fields([Option<i64>; Fields::LETTERS.len()]);

impl Fields {
    const LETTERS: &str = "yMdDHhamsS";

    /// Fails if the letter has read something else already.
    fn set(&mut self, letter: char, value: i64) -> Option<()> {
        (*self.0[Self::LETTERS.find(letter)?].get_or_insert(value) == value).then_some(())
    }

    fn clock(&self) -> Option<i64> {
        let [year, month, day, day_of_year, hour, hour_of_half, half, minute, second, micros] = self.0;
        let agrees = |read: Option<i64>, value| read.is_none_or(|read| read == value);
        let mut date = Civil::new(year.unwrap_or(1970), month.unwrap_or(1), day.unwrap_or(1))?;
        if let Some(day_of_year) = day_of_year {
            let found = Civil::of(Civil { month: 1, day: 1, ..date }.days() + day_of_year - 1);
            date =
                (found.year == date.year && agrees(month, found.month) && agrees(day, found.day)).then_some(found)?;
        }
        let hour = hour.unwrap_or(hour_of_half.unwrap_or(0) % 12 + 12 * half.unwrap_or(0));
        (agrees(hour_of_half, (hour + 11) % 12 + 1) && agrees(half, hour / 12)).then_some(())?;
        let time = time_of_day(hour, minute.unwrap_or(0), second.unwrap_or(0))?;
        date.days().checked_mul(DAY)?.checked_add(time + micros.unwrap_or(0))
    }
}

/// Fewer than four letters ask for the short form.
pub fn spelt(name: &str, count: usize) -> &str {
    if count < 4 { &name[..3] } else { name }
}

fn take_name(rest: &mut &str, names: &[&str], count: usize) -> Option<i64> {
    (0..).zip(names).find_map(|(place, name)| {
        let name = spelt(name, count);
        *rest = rest.split_at_checked(name.len()).filter(|(found, _)| found.eq_ignore_ascii_case(name))?.1;
        Some(place)
    })
}

fn take_offset(rest: &mut &str, letter: char, count: usize) -> Option<Given> {
    let length = match (letter, count) {
        ('X', _) if rest.starts_with(['Z', 'z']) => 1,
        _ if !rest.starts_with(['+', '-']) => return None,
        ('X' | 'x', 3) => rest.get(3..4).filter(|&colon| colon == ":").map(|_| 6)?,
        ('X' | 'x', 1) if rest.get(3..5).and_then(|minutes| digits(minutes.as_bytes())).is_none() => 3,
        _ => digits(rest.get(1..5)?.as_bytes()).map(|_| 5)?,
    };
    let (offset, after) = rest.split_at_checked(length)?;
    *rest = after;
    parse_offset(offset).map(Given::Offset)
}

fn write(piece: Piece, clock: i64, offset: i64, text: &mut String) -> std::fmt::Result {
    let (letter, count) = match piece {
        Piece::Literal(ch) => return text.write_char(ch),
        Piece::Letter(letter, count) => (letter, count),
    };
    let (days, hour) = (clock.div_euclid(DAY), Field::Hour.of(clock));
    let number = match letter {
        'M' if count >= 3 => return text.write_str(spelt(MONTHS[Field::Month.of(days) as usize - 1], count)),
        'E' => return text.write_str(spelt(WEEKDAYS[Field::Weekday.of(days) as usize], count)),
        'a' => return text.write_str(HALVES[usize::from(hour >= 12)]),
        'X' if offset == 0 => return text.write_char('Z'),
        'X' | 'x' | 'Z' => {
            let (sign, minutes) = (if offset < 0 { '-' } else { '+' }, offset.abs() / MINUTE);
            write!(text, "{sign}{:02}", minutes / 60)?;
            return match (letter, count) {
                ('X' | 'x', 1) if minutes % 60 == 0 => Ok(()),
                ('X' | 'x', 3) => write!(text, ":{:02}", minutes % 60),
                _ => write!(text, "{:02}", minutes % 60),
            };
        }
        'y' if count == 2 => Field::Year.of(days).abs() % 100,
        'y' => {
            let year = Field::Year.of(days);
            text.extend((year < 0).then_some('-').or((count >= 4 && year >= 10i64.pow(count as u32)).then_some('+')));
            year.abs()
        }
        'Q' => Field::Quarter.of(days),
        'M' => Field::Month.of(days),
        'd' => Field::Day.of(days),
        'D' => Field::DayOfYear.of(days),
        'H' => hour,
        'h' => (hour + 11) % 12 + 1,
        'm' => Field::Minute.of(clock),
        's' => Field::Second.of(clock),
        _ => clock.rem_euclid(SECOND) * 1000 / 10i64.pow(9 - count as u32),
    };
    write!(text, "{number:0count$}")
}
