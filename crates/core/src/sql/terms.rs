//! Pieces of SQL that refer to one another, so that each is written once.

use std::cell::{Cell, RefCell};
use std::fmt;
use std::ops::Range;

use indexmap::IndexMap;

use super::dialect::Dialect;
use crate::error::Error;
use crate::types::Type::{self, Boolean, Date, Float, Instant, Integer, Text, Timestamp};
use crate::types::Value;

/// Shown in a formula, it stands for itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Term {
    pub id: usize,
    /// What the SQL gives, which may stand for another type until that is [needed](Sql::convert): a flag is a boolean
    /// here, a position is an integer, and so is a time that was computed as a count.
    pub ty: Type,
}

impl fmt::Display for Term {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "#{}#", self.id)
    }
}

/// Where a formula refers to other terms, and to which.
pub fn references(text: &str) -> impl Iterator<Item = (Range<usize>, usize)> {
    let mut marks = text.match_indices('#').map(|(at, _)| at);
    std::iter::from_fn(move || {
        let (start, end) = (marks.next()?, marks.next()?);
        Some((start..end + 1, text[start + 1..end].parse().expect("a formula holds no text of a user's")))
    })
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Kind {
    /// Written as it is, wherever it is used. Only this and a list may hold a user's text.
    Literal,
    /// A long constant, which gets a name.
    List,
    Formula,
    /// A formula that depends on which rows there are at this stage, and so must be a column.
    Staged(usize),
    /// A column that a stage gives.
    Column(usize),
}

#[derive(Clone, Default)]
pub struct About {
    /// The column that it is named after.
    pub stem: String,
    pub value: Option<Value>,
}

/// What a dialect can't express exactly.
pub struct Refusal {
    /// The kind of step that it comes from.
    pub step: &'static str,
    pub what: String,
    pub advice: &'static str,
}

impl Refusal {
    pub fn in_expression(what: impl Into<String>) -> Self {
        Self { step: "derive", what: what.into(), advice: "Compute it before the recipe, or write it another way." }
    }

    pub fn error(&self, subject: &str, dialect: Dialect) -> Error {
        let (Self { what, advice, .. }, dialect) = (self, dialect.name());
        Error::recipe(format!("{subject} needs {what}, which can't be exported to {dialect}. {advice}"))
    }
}

pub type Written = Result<Term, Refusal>;

pub struct Sql {
    pub dialect: Dialect,
    pub terms: RefCell<IndexMap<(Kind, String), About>>,
    /// Rows on which the latest terms would be wrong, with the reason. The query fails on them.
    pub limits: RefCell<Vec<(Term, String)>>,
    pub stage: Cell<usize>,
}

impl Sql {
    pub fn new(dialect: Dialect) -> Self {
        Self { dialect, terms: RefCell::default(), limits: RefCell::default(), stage: Cell::new(0) }
    }

    pub fn is_spark(&self) -> bool {
        self.dialect == Dialect::Spark
    }

    fn add(&self, ty: Type, kind: Kind, text: String, about: About) -> Term {
        let mut terms = self.terms.borrow_mut();
        let entry = terms.entry((kind, text));
        let id = entry.index();
        entry.or_insert(about);
        Term { id, ty }
    }

    fn derived(&self, ty: Type, kind: Kind, text: String) -> Term {
        let stems = references(&text).map(|(_, id)| self.terms.borrow()[id].stem.clone());
        let stem = { stems }.find(|stem| !stem.is_empty()).unwrap_or_default();
        self.add(ty, kind, text, About { stem, value: None })
    }

    pub fn formula(&self, ty: Type, text: String) -> Term {
        self.derived(ty, Kind::Formula, text)
    }

    /// A window, or anything else that reads other rows or makes them. `@` is the table of those rows.
    pub fn staged(&self, ty: Type, text: String) -> Term {
        self.derived(ty, Kind::Staged(self.stage.get()), text)
    }

    pub fn column(&self, ty: Type, name: &str) -> Term {
        let kind = Kind::Column(self.terms.borrow().len());
        self.named(self.add(ty, kind, String::new(), About::default()), name)
    }

    pub fn verbatim(&self, ty: Type, kind: Kind, text: String) -> Term {
        self.add(ty, kind, text, About::default())
    }

    /// Chooses the name that a term is called by, if it needs one.
    pub fn named(&self, term: Term, name: &str) -> Term {
        self.terms.borrow_mut()[term.id].stem = stem(name);
        term
    }

    pub fn stem_of(&self, term: Term) -> String {
        self.terms.borrow()[term.id].stem.clone()
    }

    pub fn constant(&self, value: &Value, ty: Type) -> Term {
        match self.dialect.literal(value, ty) {
            Some(text) => self.add(ty, Kind::Literal, text, About { value: Some(value.clone()), ..About::default() }),
            None => self.cast_as(self.integer(value.as_count().unwrap_or_default()), ty),
        }
    }

    pub fn value(&self, term: Term) -> Option<Value> {
        self.terms.borrow()[term.id].value.clone()
    }

    pub fn integer(&self, n: i64) -> Term {
        self.constant(&Value::Integer(n), Integer)
    }

    pub fn float(&self, x: f64) -> Term {
        self.constant(&Value::Float(x), Float)
    }

    pub fn string(&self, text: &str) -> Term {
        self.constant(&Value::Text(text.into()), Text)
    }

    pub fn message(&self, text: &str) -> Term {
        self.verbatim(Text, Kind::Literal, self.dialect.message(text))
    }

    pub fn limit(&self, rows: Term, why: &str) {
        self.limits.borrow_mut().push((rows, why.into()));
    }

    /// The same value as another type: a whole number as a float, a time as its count, or the other way round.
    pub fn convert(&self, term: Term, to: Type) -> Term {
        match self.value(term) {
            _ if term.ty == to || matches!(to, Type::Null | Type::Other) => term,
            Some(value) if let Some(same) = value.to_type(to).filter(|_| !term.ty.is_time()) => {
                self.constant(&same, to)
            }
            Some(value) if let Some(n) = value.as_count().filter(|_| to != Float) => {
                self.constant(&Value::from_integer(n, to), to)
            }
            _ => self.cast_as(term, to),
        }
    }

    fn cast_as(&self, x: Term, to: Type) -> Term {
        // A time with no zone is never cast to one that has, as that would bring in the session's zone.
        let epoch = "TIMESTAMP_NTZ '1970-01-01 00:00:00'";
        match (x.ty, to) {
            (Date, Integer) => term!(self, to, "CAST(unix_date({x}) AS BIGINT)", "{x} - DATE '1970-01-01'"),
            (Timestamp, Integer) => term!(self, to, "timestampdiff(MICROSECOND, {epoch}, {x})", "epoch_us({x})"),
            (Instant, Integer) => term!(self, to, "unix_micros({x})", "epoch_us({x})"),
            (Date | Timestamp | Instant, _) => self.cast_as(self.cast_as(x, Integer), to),
            (_, Date) => term!(self, to, "date_from_unix_date({x})", "DATE '1970-01-01' + CAST({x} AS INTEGER)"),
            (_, Timestamp) => term!(self, to, "timestampadd(MICROSECOND, {x}, {epoch})", "make_timestamp({x})"),
            (_, Instant) => term!(self, to, "timestamp_micros({x})", "make_timestamptz({x})"),
            _ => self.cast_to(x, to),
        }
    }

    /// The engine's own cast.
    pub fn cast_to(&self, x: Term, to: Type) -> Term {
        let name = self.dialect.type_name(to);
        term!(self, to, "CAST({x} AS {name})")
    }

    /// `x` where `condition` holds, and null elsewhere.
    pub fn only_if(&self, condition: Term, x: Term) -> Term {
        let stem = self.stem_of(x);
        let kept = term!(self, x.ty, "CASE WHEN {condition} THEN {x} END");
        if stem.is_empty() { kept } else { self.named(kept, &stem) }
    }

    pub fn is_null(&self, x: Term) -> Term {
        term!(self, Boolean, "{x} IS NULL")
    }

    pub fn is_there(&self, x: Term) -> Term {
        term!(self, Boolean, "{x} IS NOT NULL")
    }
}

pub fn joined(terms: impl IntoIterator<Item = impl ToString>, separator: &str) -> String {
    terms.into_iter().map(|term| term.to_string()).collect::<Vec<_>>().join(separator)
}

/// As much of a name as needs no quotes. Only a lambda's parameters begin with an underscore.
pub fn stem(name: &str) -> String {
    let words = name.split(|ch: char| !ch.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    let mut stem = joined(words, "_").to_ascii_lowercase();
    stem.truncate(100);
    if stem.starts_with(|ch: char| ch.is_ascii_alphabetic()) { stem } else { format!("c{stem}") }
}
