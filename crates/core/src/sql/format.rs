//! Reads and writes times as text, field by field. The engines' own formats are lenient in different ways, and follow
//! the session's settings.

use super::terms::{Refusal, Sql, Term, Written, joined};
use crate::expr::Arithmetic::{Add, FloorQuotient, Modulo, Multiply, Subtract};
use crate::expr::{Field, Format, HALVES, MONTHS, Piece, Reading, WEEKDAYS, spelt};
use crate::time::{DAY, HOUR, MINUTE, SECOND};
use crate::types::Type::{Boolean, Integer, Text};
use crate::types::Value;

const DATE: &str = "^([+-]?[0-9]{4,7})(?:-([0-9]{1,2})(?:-([0-9]{1,2})";
const TIME: &str = "(?:[ T]([0-9]{1,2})(?::([0-9]{1,2})(?::([0-9]{1,2})(?:[.]([0-9]*))?([^0-9](?s:.)*)?)?)?)?";
const OFFSET: &str =
    "^(UTC|GMT|(UTC|GMT|UT)?([Zz]|[+-]([0-9]{1,2}(:[0-9]{1,2})?|[0-9]{4}|[0-9]{6}|[0-9]{2}(:[0-9]{2}){2})))$";

/// A text and its pattern, in which each group is the field of one of the `letters`.
struct Fields<'a> {
    sql: &'a Sql,
    text: Term,
    regex: Term,
    letters: Vec<(char, usize)>,
}

impl<'a> Fields<'a> {
    fn new(sql: &'a Sql, text: Term, pattern: &str, letters: &str) -> Self {
        Self { sql, text, regex: sql.own_regex(pattern), letters: letters.chars().map(|letter| (letter, 1)).collect() }
    }

    /// Null where it was left out.
    fn text(&self, letter: char) -> Option<(Term, usize)> {
        let (Self { sql, text, regex, .. }, at) = (self, self.letters.iter().position(|it| it.0 == letter)?);
        let group = at + 1;
        Some((term!(sql, Text, "nullif(regexp_extract({text}, {regex}, {group}), '')"), self.letters[at].1))
    }

    fn number(&self, letter: char) -> Option<Term> {
        let (s, (text, count)) = (self.sql, self.text(letter)?);
        let place = |names: &[&str], count| {
            let names: Vec<_> = names.iter().map(|name| Value::Text(spelt(name, count).to_lowercase())).collect();
            s.lookup(&names, &[term!(s, Text, "lower({text})")])
        };
        Some(match (letter, count) {
            ('M', 3..) => s.formula(Integer, format!("{} + 1", place(&MONTHS, count))),
            ('a', _) => place(&HALVES, 4),
            ('S', _) => term!(s, Integer, "try_cast(rpad({text}, 6, '0') AS BIGINT)"),
            ('y', 2) => term!(s, Integer, "2000 + try_cast({text} AS BIGINT)"),
            _ => term!(s, Integer, "try_cast({text} AS BIGINT)"),
        })
    }

    fn number_or(&self, letter: char, usual: i64) -> Term {
        self.number(letter).map_or(self.sql.integer(usual), |n| term!(self.sql, Integer, "coalesce({n}, {usual})"))
    }

    /// As a count of days, if the text matches and its fields agree.
    fn date(&self) -> Term {
        let (s, year) = (self.sql, self.number_or('y', 1970));
        let mut days = s.convert(s.make_date(year, self.number_or('M', 1), self.number_or('d', 1)), Integer);
        let mut tests = vec![s.matches(self.text, self.regex).to_string()];
        if let Some(day) = self.number('D') {
            let first = s.convert(s.make_date(year, s.integer(1), s.integer(1)), Integer);
            days = term!(s, Integer, "{first} + CASE WHEN {day} <= 366 THEN {day} END - 1");
            let read = [(Field::Year, Some(year)), (Field::Month, self.number('M')), (Field::Day, self.number('d'))];
            tests.extend(read.into_iter().filter_map(|(field, n)| Some(format!("{} = {}", s.field(field, days), n?))));
        }
        s.only_if(s.formula(Boolean, tests.join(" AND ")), days)
    }

    fn clock(&self) -> Term {
        let (s, days) = (self.sql, self.date());
        if !self.letters.iter().any(|(letter, _)| "HhamsS".contains(*letter)) {
            return s.arithmetic(Multiply, days, s.integer(DAY));
        }
        let (of_half, half) = (self.number_or('h', 0), self.number_or('a', 0));
        let hour = self
            .number('H')
            .map_or_else(|| term!(s, Integer, "{of_half} % 12 + 12 * {half}"), |_| self.number_or('H', 0));
        let [minute, second, micros] = ['m', 's', 'S'].map(|letter| self.number_or(letter, 0));
        let mut tests = vec![format!("{hour} < 24 AND {minute} < 60 AND {second} < 60")];
        tests.extend(self.number('h').map(|read| format!("{read} = ({hour} % 24 + 11) % 12 + 1")));
        tests.extend(self.number('a').map(|read| format!("{read} = CAST({hour} >= 12 AS INT)")));
        let (tests, unit) = (tests.join(" AND "), s.integer(SECOND));
        let time = term!(
            s,
            Integer,
            "CASE WHEN {tests} THEN (({hour} * 60 + {minute}) * 60 + {second}) * {unit} + {micros} END"
        );
        s.arithmetic(Add, s.arithmetic(Multiply, days, s.integer(DAY)), time)
    }
}

impl Sql {
    pub fn read_date(&self, trimmed: Term) -> Term {
        Fields::new(self, trimmed, &format!("{DATE}(?:[ T](?s:.)*)?)?)?$"), "yMd").date()
    }

    fn fields(&self, text: Term, format: &Format) -> Result<Fields<'_>, Refusal> {
        let (mut pattern, mut letters, mut is_open) = (String::from("^"), Vec::new(), false);
        let refusal =
            || Refusal::in_expression(format!("the format '{}', whose fields repeat or run together", format.source()));
        let any_of =
            |names: &[&str], count| format!("(?i-u:{})", joined(names.iter().map(|name| spelt(name, count)), "|"));
        for &piece in format.pieces() {
            let (letter, count) = match piece {
                Piece::Literal(ch) if is_open && ch.is_ascii_digit() => return Err(refusal()),
                Piece::Literal(ch) => {
                    let flags = if ch.is_ascii_alphabetic() { "i-u" } else { "" };
                    (pattern, is_open) = (format!("{pattern}(?{flags}:{})", regex::escape(&ch.to_string())), false);
                    continue;
                }
                Piece::Letter(letter, count) => (letter, count),
            };
            let field = match (letter, count, piece.fixed_width()) {
                ('M', 3.., _) => any_of(&MONTHS, count),
                ('a', ..) => any_of(&HALVES, 4),
                ('X' | 'x' | 'Z', ..) => {
                    let minutes = match (letter, count) {
                        ('X' | 'x', 3) => ":[0-9]{2}",
                        ('X' | 'x', 1) => "(?:[0-9]{2})?",
                        _ => "[0-9]{2}",
                    };
                    format!("{}[+-][0-9]{{2}}{minutes}", if letter == 'X' { "[Zz]|" } else { "" })
                }
                ('S', ..) => format!("[0-9]{{1,{count}}}"),
                (_, _, Some(width)) => format!("[0-9]{{{width}}}"),
                _ if std::mem::replace(&mut is_open, true) => return Err(refusal()),
                _ => format!("[0-9]{{{count},18}}"),
            };
            is_open &= field.starts_with("[0-9]");
            let letter = if "xZ".contains(letter) { 'X' } else { letter };
            if letters.iter().any(|&(known, _)| known == letter) || letters.len() == 9 {
                return Err(refusal());
            }
            letters.push((letter, count));
            pattern += &format!("({field})");
        }
        Ok(Fields { letters, ..Fields::new(self, text, &(pattern + "$"), "") })
    }

    pub fn read_time(&self, text: Term, format: Option<&Format>, reading: &Reading) -> Written {
        let s = self;
        let fields = match format {
            Some(format) => s.fields(text, format)?,
            None => Fields::new(s, s.trimmed(text), &format!("{DATE}{TIME})?)?$"), "yMdHmsSX"),
        };
        let clock = fields.clock();
        let local = match reading {
            Reading::Clock | Reading::IgnoreZone => clock,
            Reading::Instant(zone) => {
                zone.as_ref().map_or(s.constant(&Value::Null, Integer), |zone| s.instant(zone, clock, None))
            }
        };
        let Some((zone, _)) = fields.text('X') else { return Ok(local) };
        let zoned = match reading {
            Reading::Clock => s.constant(&Value::Null, Integer),
            Reading::IgnoreZone => s.only_if(s.is_there(s.read_offset(zone, format.is_none())), clock),
            Reading::Instant(_) => s.arithmetic(Subtract, clock, s.read_offset(zone, format.is_none())),
        };
        Ok(term!(s, Integer, "CASE WHEN {zone} IS NULL THEN {local} ELSE {zoned} END"))
    }

    /// In microseconds.
    fn read_offset(&self, zone: Term, may_be_named: bool) -> Term {
        let (s, zone) = (self, term!(self, Text, "ltrim({zone})"));
        let is_offset = s.matches(zone, s.own_regex(OFFSET));
        if may_be_named {
            let is_word = s.matches(zone, s.own_regex("^[A-Za-z]"));
            s.limit(
                term!(s, Boolean, "{is_word} AND NOT {is_offset}"),
                "A time's text names its zone, and this query reads only offsets",
            );
        }
        let fields = Fields::new(s, zone, "[+-]([0-9]{1,2}):?([0-9]{1,2})?:?([0-9]{2})?", "Hms");
        let [hour, minute, second] = ['H', 'm', 's'].map(|letter| fields.number_or(letter, 0));
        let (size, most) = (term!(s, Integer, "(({hour} * 60 + {minute}) * 60 + {second}) * {SECOND}"), 18 * HOUR);
        let is_valid = format!("{is_offset} AND {minute} < 60 AND {second} < 60 AND {size} <= {most}");
        term!(
            s,
            Integer,
            "CASE WHEN NOT ({is_valid}) THEN NULL WHEN contains({zone}, '-') THEN -{size} ELSE {size} END"
        )
    }

    pub fn write_time(&self, format: &Format, clock: Term, instant: Term) -> Term {
        let (s, text) = (self, self.dialect.type_name(Text));
        let (count, with) = (s.convert(clock, Integer), |arithmetic, x, n| s.arithmetic(arithmetic, x, s.integer(n)));
        let field =
            |field: Field| s.field(field, if field.is_of_date() { with(FloorQuotient, count, DAY) } else { clock });
        let padded = |n: Term, width: usize| {
            let digits = term!(s, Text, "CAST({n} AS {text})");
            if width == 1 {
                digits
            } else {
                term!(s, Text, "lpad({digits}, CAST(greatest(length({digits}), {width}) AS INT), '0')")
            }
        };
        let named = |names: &[&str], count, at: Term| {
            s.pick(&names.iter().map(|name| Value::Text(spelt(name, count).into())).collect::<Vec<_>>(), at, Text)
        };
        let (year, hour) = (field(Field::Year), field(Field::Hour));
        let piece = |&piece: &Piece| {
            let (letter, width) = match piece {
                Piece::Literal(ch) => return s.string(&ch.to_string()),
                Piece::Letter(letter, width) => (letter, width),
            };
            let number = match letter {
                'M' if width >= 3 => return named(&MONTHS, width, with(Subtract, field(Field::Month), 1)),
                'E' => return named(&WEEKDAYS, width, field(Field::Weekday)),
                'a' => return named(&HALVES, 4, term!(s, Integer, "CAST({hour} >= 12 AS INT)")),
                'X' | 'x' | 'Z' => {
                    let offset = s.arithmetic(Subtract, count, s.convert(instant, Integer));
                    let minutes = with(FloorQuotient, term!(s, Integer, "abs({offset})"), MINUTE);
                    let [hours, rest] = [FloorQuotient, Modulo].map(|part| padded(with(part, minutes, 60), 2));
                    let rest = match (letter, width) {
                        ('X' | 'x', 1) => format!("replace({rest}, '00', '')"),
                        ('X' | 'x', 3) => format!("':' || {rest}"),
                        _ => rest.to_string(),
                    };
                    let zero = if letter == 'X' { format!("WHEN {offset} = 0 THEN 'Z' ") } else { String::new() };
                    return term!(
                        s,
                        Text,
                        "CASE {zero}WHEN {offset} < 0 THEN '-' || {hours} || {rest} ELSE '+' || {hours} || {rest} END"
                    );
                }
                'y' if width == 2 => term!(s, Integer, "abs({year}) % 100"),
                'y' => {
                    let (digits, long) = (
                        padded(term!(s, Integer, "abs({year})"), width),
                        if width < 4 { i64::MAX } else { 10i64.pow(width as u32) },
                    );
                    return term!(
                        s,
                        Text,
                        "CASE WHEN {year} < 0 THEN '-' || {digits} \
                         WHEN {year} >= {long} THEN '+' || {digits} ELSE {digits} END"
                    );
                }
                'Q' => field(Field::Quarter),
                'M' => field(Field::Month),
                'd' => field(Field::Day),
                'D' => field(Field::DayOfYear),
                'H' => hour,
                'h' => term!(s, Integer, "({hour} + 11) % 12 + 1"),
                'm' => field(Field::Minute),
                's' => field(Field::Second),
                _ => {
                    with(FloorQuotient, with(Multiply, with(Modulo, count, SECOND), 1000), 10i64.pow(9 - width as u32))
                }
            };
            padded(number, width)
        };
        let pieces = format.pieces().iter().map(piece).chain(format.pieces().is_empty().then(|| s.string("")));
        s.only_if(s.is_there(clock), s.formula(Text, joined(pieces, " || ")))
    }
}
