//! What a column's cells say about its type. Evidence from chunks adds up to that of the whole column.

use std::sync::atomic::AtomicBool;

use samefit_core::Type;
use samefit_core::read::{DateOrder, Decimal};

use super::date::{self, Moment};
use super::grid::{Cells, Row};
use super::number::{self, Number};
use super::table::Origin;
use crate::Request;

/// Something that is true of one cell.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fact {
    /// One of the recipe's markers.
    Marker,
    /// A usual spelling of missing, other than `NA`.
    Spelled,
    Na,
    /// Missing among numbers, but a value among words.
    MaybeMissing,

    // A value is exactly one of these four.
    Boolean,
    Number,
    Date,
    Word,

    /// A value that isn't two to five capital letters.
    NotCode,
    /// A word that is a number with a unit or brackets.
    Dressed,
    /// A number or a boolean that JSON didn't quote.
    Unquoted,

    Padded,
    Long,
    // For each decimal mark: not a number with it; written as a float; not a whole number.
    NotPoint,
    NotComma,
    FloatByPoint,
    FloatByComma,
    FractionByPoint,
    FractionByComma,
    /// `1.234`
    EitherWithPoint,
    /// `1,234`
    EitherWithComma,

    /// A date whose spelling leaves the order open.
    Ordered,
    NotDmy,
    NotMdy,
    NotYmd,
    /// `03/04/2024`
    EitherOrder,
    Clock,
    NotMidnight,
    Zone,
    NoZone,
}

const FACTS: usize = Fact::NoZone as usize + 1;

impl Fact {
    pub fn against(decimal: Decimal) -> Self {
        [Self::NotPoint, Self::NotComma][decimal as usize]
    }

    pub fn float(decimal: Decimal) -> Self {
        [Self::FloatByPoint, Self::FloatByComma][decimal as usize]
    }

    pub fn fraction(decimal: Decimal) -> Self {
        [Self::FractionByPoint, Self::FractionByComma][decimal as usize]
    }

    pub fn against_order(order: DateOrder) -> Self {
        [Self::NotDmy, Self::NotMdy, Self::NotYmd][order as usize]
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Facts(u32);

impl Facts {
    pub fn has(self, fact: Fact) -> bool {
        self.0 >> fact as u32 & 1 != 0
    }

    pub fn has_any(self, facts: &[Fact]) -> bool {
        facts.iter().any(|&fact| self.has(fact))
    }

    pub fn has_value(self) -> bool {
        self.has_any(&[Fact::Boolean, Fact::Number, Fact::Date, Fact::Word])
    }

    fn with(self, fact: Fact, holds: bool) -> Self {
        Self(self.0 | u32::from(holds) << fact as u32)
    }
}

impl From<Fact> for Facts {
    fn from(fact: Fact) -> Self {
        Self::default().with(fact, true)
    }
}

#[inline]
pub fn is_spelled_missing(cell: &str) -> bool {
    cell.len() <= 4
        && matches!(
            cell,
            "NA" | "N/A" | "n/a" | "#N/A" | "#NA" | "<NA>" | "null" | "NULL" | "NaN" | "nan" | "-nan" | "NaT" | "\\N"
        )
}

#[inline]
fn is_code(cell: &str) -> bool {
    (2..=5).contains(&cell.len()) && cell.bytes().all(|byte| byte.is_ascii_uppercase())
}

/// What the recipe and the fit say about one column.
#[derive(Debug)]
pub struct Rules {
    pub name: String,
    pub origin: Origin,
    /// Its type, from `read.types` or else from the fit.
    pub wanted: Option<Type>,
    pub is_declared: bool,
    pub decimal: Option<Decimal>,
    pub date_order: Option<DateOrder>,
    pub fitted_order: Option<DateOrder>,
    /// Whether the fit took `NA` for a value.
    pub fitted_codes: Option<bool>,
    pub markers: Vec<String>,
    not_missing: Vec<String>,
    /// Set once a chunk finds that the column can only be text, so that the others don't decode it as numbers.
    pub is_text: AtomicBool,
}

impl Rules {
    pub fn new(name: &str, origin: Origin, request: &Request) -> Self {
        let (read, inferred) = (request.read, request.fit.map(|fit| fit.inferred));
        let is_readable = |ty: &&Type| !matches!(ty, Type::Null | Type::Other);
        let declared = read.types.get(name).filter(is_readable);
        let fitted = request.fit.and_then(|fit| fit.types.get(name)).filter(is_readable);
        let spell =
            |values: &[samefit_core::Value]| values.iter().map(|value| value.to_string().trim().into()).collect();
        let codes = inferred.and_then(|inferred| inferred.codes.as_ref()).filter(|_| fitted.is_some());
        Self {
            name: name.into(),
            origin,
            wanted: declared.or(fitted).copied(),
            is_declared: declared.is_some(),
            decimal: read.decimal,
            date_order: read.date_order,
            fitted_order: inferred.and_then(|inferred| inferred.date_orders.get(name)).copied(),
            fitted_codes: codes.map(|codes| codes.iter().any(|column| column == name)),
            markers: spell(read.markers(name)),
            not_missing: read.not_missing.as_ref().map_or_else(Vec::new, |values| spell(values.of(name))),
            is_text: AtomicBool::new(false),
        }
    }

    /// The way in which this cell, trimmed and not empty, may be missing.
    #[inline(always)]
    pub fn missing(&self, cell: &str) -> Option<Fact> {
        if self.markers.iter().any(|marker| marker == cell) {
            return Some(Fact::Marker);
        }
        if !(is_spelled_missing(cell) || cell == "None") || self.not_missing.iter().any(|value| value == cell) {
            return None;
        }
        Some(match cell {
            // JSON has its own null, so its strings mean what they say.
            _ if self.origin == Origin::Json => Fact::MaybeMissing,
            "None" => Fact::MaybeMissing,
            "NA" => Fact::Na,
            _ => Fact::Spelled,
        })
    }

    /// Only `true` and `false` make a column boolean, but one that is known to be takes other spellings.
    pub fn boolean(&self, cell: &str) -> Option<bool> {
        let spellings = if self.wanted == Some(Type::Boolean) { 7 } else { 1 };
        let among = |words: [&str; 7]| words[..spellings].iter().any(|word| word.eq_ignore_ascii_case(cell));
        let is_true = among(["true", "t", "yes", "y", "on", "1", "1.0"]);
        (is_true || among(["false", "f", "no", "n", "off", "0", "0.0"])).then_some(is_true)
    }

    pub fn moment(&self, cell: &str) -> Option<Moment> {
        let moment = date::parse(cell).or_else(|| self.wanted.and_then(|_| date::parse_compact(cell)))?;
        self.date_order.is_none_or(|order| moment.days[order as usize].is_some()).then_some(moment)
    }

    pub fn facts(&self, cell: &str) -> Facts {
        if cell.is_empty() {
            return Facts::default();
        }
        if let Some(missing) = self.missing(cell) {
            return missing.into();
        }
        let boolean = || self.boolean(cell).map(|_| Fact::Boolean.into());
        let typed = match self.wanted {
            None => self.number_facts(cell).or_else(boolean).or_else(|| self.date_facts(cell)),
            Some(Type::Boolean) => boolean(),
            Some(ty) if ty.is_number() => self.number_facts(cell),
            Some(ty) if ty.is_time() => self.date_facts(cell),
            Some(_) => None,
        };
        let word = || Facts::from(Fact::Word).with(Fact::Dressed, self.wanted.is_none() && number::is_dressed(cell));
        typed.unwrap_or_else(word).with(Fact::NotCode, !is_code(cell))
    }

    fn number_facts(&self, cell: &str) -> Option<Facts> {
        let read = |decimal| number::parse(cell, decimal).filter(|_| self.decimal.is_none_or(|only| only == decimal));
        let (point, comma) = (read(Decimal::Point), read(Decimal::Comma));
        let is_long = matches!(point.or(comma)?, Number::Long(_));
        let mut facts = Facts::from(Fact::Number).with(Fact::Padded, number::is_padded(cell)).with(Fact::Long, is_long);
        for (decimal, number) in [(Decimal::Point, point), (Decimal::Comma, comma)] {
            let is_float = matches!(number, Some(Number::Float(_)));
            facts = facts.with(Fact::against(decimal), number.is_none()).with(Fact::float(decimal), is_float);
            facts = facts.with(Fact::fraction(decimal), is_float && number.and_then(Number::to_integer).is_none());
        }
        let either = if cell.contains('.') { Fact::EitherWithPoint } else { Fact::EitherWithComma };
        Some(facts.with(either, point.is_some() && comma.is_some() && point != comma))
    }

    fn date_facts(&self, cell: &str) -> Option<Facts> {
        let Moment { days, is_ordered, clock, offset } = self.moment(cell)?;
        let facts = date::ORDERS.iter().fold(Facts::from(Fact::Date), |facts, &order| {
            facts.with(Fact::against_order(order), days[order as usize].is_none())
        });
        let facts = facts
            .with(Fact::Ordered, is_ordered)
            .with(Fact::EitherOrder, days.iter().flatten().min() != days.iter().flatten().max())
            .with(Fact::Clock, clock.is_some())
            .with(Fact::NotMidnight, clock.is_some_and(|clock| clock != 0));
        Some(facts.with(if offset.is_some() { Fact::Zone } else { Fact::NoZone }, true))
    }
}

#[derive(Clone, Debug)]
pub struct Example {
    facts: Facts,
    pub text: String,
    pub line: u64,
    /// Which of the files it is in.
    pub table: usize,
}

#[derive(Clone, Debug, Default)]
pub struct Evidence {
    pub facts: Facts,
    /// Exact for kinds of value and of missing. For other facts, only zero or not.
    counts: [u64; FACTS],
    /// The first cell with each fact, and the first few different words and spellings of missing.
    examples: Vec<Example>,
}

impl Evidence {
    pub const EXAMPLES: usize = 5;

    pub fn of(cells: Cells, rules: &Rules) -> Self {
        let mut evidence = Self::default();
        for (row, cell) in cells.iter() {
            evidence.see(cell.trim_ascii(), cells, row, rules);
        }
        evidence
    }

    /// Adds a trimmed cell. The common ones of a text column need only counting, once enough like them were added.
    #[inline(always)]
    pub fn see(&mut self, cell: &str, cells: Cells, row: Row, rules: &Rules) {
        let Some(&first) = cell.as_bytes().first() else { return };
        let is_word = self.count(Fact::Word) >= 64
            && (first.is_ascii_alphabetic() || first >= 0x80 || rules.wanted == Some(Type::Text))
            && (self.facts.has(Fact::NotCode) || is_code(cell));
        let is_integer = || {
            self.facts.has(Fact::Unquoted)
                && cell.len() < 19
                && first != b'0'
                && cell.bytes().all(|byte| byte.is_ascii_digit())
        };
        if (is_word || is_integer() && self.facts.has(Fact::Number)) && rules.missing(cell).is_none() {
            self.counts[if is_word { Fact::Word } else { Fact::Number } as usize] += 1;
        } else {
            self.add(rules.facts(cell), cells, row);
        }
    }

    pub fn add(&mut self, facts: Facts, cells: Cells, row: Row) {
        let is_unquoted = facts.has_any(&[Fact::Number, Fact::Boolean]) && !cells.grid.is_quoted(row, cells.column);
        let facts = facts.with(Fact::Unquoted, is_unquoted);
        let is_early = |fact| facts.has(fact) && self.count(fact) < 64;
        if facts.0 & !self.facts.0 != 0 || is_early(Fact::Word) || is_early(Fact::Spelled) {
            let text = super::quoted(cells.grid.cell(row, cells.column).trim_ascii());
            self.offer(Example { facts, text, line: cells.grid.line_of(row), table: 0 });
        }
        let mut left = facts.0;
        while left != 0 {
            self.counts[left.trailing_zeros() as usize] += 1;
            left &= left - 1;
        }
    }

    /// Counts cells that are like the ones that were added.
    pub fn set_count(&mut self, fact: Fact, count: u64) {
        self.counts[fact as usize] = count;
    }

    /// Adds the evidence of later rows, which are in this `table`.
    pub fn merge(&mut self, later: Self, table: usize) {
        later.examples.into_iter().for_each(|example| self.offer(Example { table, ..example }));
        self.counts.iter_mut().zip(later.counts).for_each(|(count, more)| *count += more);
    }

    fn offer(&mut self, example: Example) {
        let has_room = |fact| example.facts.has(fact) && self.examples(fact).count() < Self::EXAMPLES;
        let is_new = || self.examples.iter().all(|known| known.text != example.text);
        if example.facts.0 & !self.facts.0 != 0 || (has_room(Fact::Word) || has_room(Fact::Spelled)) && is_new() {
            self.facts.0 |= example.facts.0;
            self.examples.push(example);
        }
    }

    pub fn count(&self, fact: Fact) -> u64 {
        self.counts[fact as usize]
    }

    pub fn values(&self) -> u64 {
        [Fact::Boolean, Fact::Number, Fact::Date, Fact::Word].iter().map(|&fact| self.count(fact)).sum()
    }

    pub fn examples(&self, fact: Fact) -> impl Iterator<Item = &Example> {
        self.examples.iter().filter(move |example| example.facts.has(fact))
    }
}
