//! Settles every column once all rows have been seen, and says in words what was decided or can't be.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use arrow_schema::Field;
use samefit_core::read::{DateOrder, Decimal, Inferred, Symbol};
use samefit_core::{AMBIGUOUS_KEY, Error, Result, STRAYS_KEY, Type};

use super::date::ORDERS;
use super::decode::data_type;
use super::evidence::{Evidence, Example, Fact, Rules};
use super::table::{Origin, Table};
use super::verdict::{Doubt, Reading, is_identifier, judge, proven_decimal};
use super::{counted, listed};
use crate::Request;

pub struct Column {
    pub rules: Arc<Rules>,
    pub evidence: Evidence,
    pub reading: Reading,
    pub field: Field,
    /// Why it can't be read with the fit's type. That matters only if it is asked for.
    pub misfit: Option<Error>,
}

/// Leaves out the empty columns that have no name.
pub fn settle(
    found: Vec<(Arc<Rules>, Evidence)>,
    tables: &[Table],
    request: &Request,
) -> Result<(Vec<Column>, Inferred)> {
    let delimiter = match tables[0].origin {
        Origin::Delimited(byte) => Some(Symbol((byte != b'\n').then_some(byte))),
        _ => None,
    };
    let proven: Vec<_> = found.iter().filter_map(|(_, evidence)| proven_decimal(evidence)).collect();
    let fitted = request.fit.map(|fit| fit.inferred).filter(|inferred| inferred.delimiter == delimiter);
    let usual = match proven.first() {
        Some(&first) => proven.iter().all(|&decimal| decimal == first).then_some(first),
        None => fitted.and_then(|inferred| inferred.decimal),
    };
    let unnamed: HashSet<_> = tables.iter().flat_map(|table| &table.unnamed).collect();
    let (mut columns, mut problems) = (Vec::new(), Vec::new());
    for (rules, evidence) in found {
        let is_fitted = request.fit.is_some_and(|fit| fit.types.contains_key(&rules.name));
        if unnamed.contains(&rules.name) && evidence.facts == Default::default() && !is_fitted {
            continue;
        }
        let (mut reading, doubt) = judge(&evidence, &rules, usual);
        let (mut metadata, mut misfit) = (HashMap::new(), None);
        if let Some(doubt) = doubt {
            let message = Doubtful { rules: &rules, evidence: &evidence, tables }.explain(doubt);
            reading = Reading { ty: rules.wanted.unwrap_or(Type::Text), ..Reading::TEXT };
            let error = Error::data(&message).in_column(&rules.name);
            match rules.wanted {
                Some(_) if rules.is_declared => problems.push(error),
                Some(_) => misfit = Some(error),
                None if matches!(doubt, Doubt::Strays(_) | Doubt::Quoted) => {
                    metadata.extend([(STRAYS_KEY.into(), message)])
                }
                None => metadata.extend([(STRAYS_KEY.into(), message), (AMBIGUOUS_KEY.into(), String::new())]),
            }
        }
        let field = Field::new(&rules.name, data_type(reading.ty), true).with_metadata(metadata);
        columns.push(Column { rules, evidence, reading, field, misfit });
    }
    Error::all(problems)?;
    let inferred = Inferred {
        delimiter,
        decimal: usual,
        headerless: tables[0].headerless,
        date_orders: columns.iter().filter_map(|column| Some((column.name().into(), column.proven_order()?))).collect(),
        codes: (tables[0].origin != Origin::Json).then(|| names(&columns, |column| column.reading.na_is_value)),
    };
    Ok((columns, inferred))
}

fn names(columns: &[Column], chosen: impl Fn(&Column) -> bool) -> Vec<String> {
    columns.iter().filter(|column| chosen(column)).map(|column| column.name().into()).collect()
}

impl Column {
    pub fn name(&self) -> &str {
        &self.rules.name
    }

    fn has(&self, fact: Fact) -> bool {
        self.evidence.facts.has(fact)
    }

    fn order(&self) -> Option<DateOrder> {
        (self.reading.ty.is_time() && self.has(Fact::Ordered) && self.misfit.is_none()).then_some(self.reading.order)
    }

    /// A column of dates such as `01/01/2024` reads the same in two orders, and says nothing about later files.
    fn proven_order(&self) -> Option<DateOrder> {
        let possible = ORDERS.iter().filter(|&&order| !self.has(Fact::against_order(order))).count();
        self.order().filter(|_| possible == 1 || self.has(Fact::EitherOrder))
    }

    /// The spellings that were read as missing without the recipe saying so.
    fn missing_spellings(&self) -> impl Iterator<Item = Fact> {
        let (is_text, na_is_value) = (self.reading.ty == Type::Text, self.reading.na_is_value);
        let facts = [(Fact::Spelled, true), (Fact::Na, !(is_text && na_is_value)), (Fact::MaybeMissing, !is_text)];
        facts.into_iter().filter_map(|(fact, is_missing)| is_missing.then_some(fact))
    }
}

/// Sentences on each choice that changed what a cell means.
pub fn notes(columns: &[Column]) -> Vec<String> {
    let mut notes = Vec::new();
    let spelled =
        || columns.iter().flat_map(|column| column.missing_spellings().map(move |fact| (&column.evidence, fact)));
    let count: u64 = spelled().map(|(evidence, fact)| evidence.count(fact)).sum();
    if count > 0 {
        let examples = spelled().flat_map(|(evidence, fact)| evidence.examples(fact));
        let spellings: indexmap::IndexSet<_> = examples.map(|example| example.text.as_str()).collect();
        notes.push(format!("Read {} as missing in {}.", Vec::from_iter(spellings).join(", "), counted(count, "cell")));
    }
    let mut note = |start: &str, chosen: &dyn Fn(&Column) -> bool| {
        let names = names(columns, chosen);
        notes.extend((!names.is_empty()).then(|| format!("{start} {}.", listed(&names))));
    };
    let is_text = |column: &Column| column.reading.ty == Type::Text;
    let is_number = |column: &Column, decimal| column.reading.ty.is_number() && column.reading.decimal == decimal;
    note("Read 'NA' as a value, like the other codes, in", &|column| {
        is_text(column) && column.reading.na_is_value && column.has(Fact::Na)
    });
    note("Read numbers with a decimal comma in", &|column| {
        is_number(column, Decimal::Comma)
            && column.evidence.facts.has_any(&[Fact::FloatByComma, Fact::EitherWithPoint, Fact::EitherWithComma])
    });
    note("Read commas as thousands separators in", &|column| {
        is_number(column, Decimal::Point) && column.has(Fact::EitherWithComma)
    });
    for (order, words) in ORDERS.into_iter().zip(["day", "month", "year"]) {
        note(&format!("Read dates with the {words} first in"), &|column| column.order() == Some(order));
    }
    note("Kept digits as text, for their leading zeros or their length, in", &|column| {
        is_text(column) && is_identifier(column.evidence.facts) && !column.has(Fact::Word)
    });
    note("Read as text, since they aren't all numbers or dates of one clear form:", &|column| {
        column.field.metadata().contains_key(STRAYS_KEY)
    });
    notes
}

struct Doubtful<'a> {
    rules: &'a Rules,
    evidence: &'a Evidence,
    tables: &'a [Table],
}

impl Doubtful<'_> {
    fn show(&self, example: &Example) -> String {
        let table = &self.tables[example.table];
        let file = if self.tables.len() > 1 { format!(" of {}", table.input.name()) } else { String::new() };
        format!("{} ({} {}{file})", example.text, table.origin.line_word(), example.line)
    }

    fn examples(&self, facts: &[Fact], most: usize) -> String {
        let mut examples: Vec<_> = facts.iter().flat_map(|&fact| self.evidence.examples(fact).take(most)).collect();
        examples.sort_by_key(|example| (example.table, example.line));
        examples.dedup_by_key(|example| (example.table, example.line));
        examples.iter().take(Evidence::EXAMPLES).map(|example| self.show(example)).collect::<Vec<_>>().join(", ")
    }

    fn explain(&self, doubt: Doubt) -> String {
        let (name, evidence) = (&self.rules.name, self.evidence);
        let subject = match self.tables {
            [table] => format!("`{name}` in {}", table.input.name()),
            _ => format!("`{name}`"),
        };
        let first = |facts: &[Fact]| self.examples(facts, 1);
        let key =
            if name.chars().all(|c| c.is_alphanumeric() || c == '_') { name.clone() } else { format!("{name:?}") };
        let or_text = match self.rules.wanted {
            None => format!(" To keep the column as text, set `read: {{types: {{{key}: text}}}}`."),
            Some(_) => String::new(),
        };
        let as_missing = || {
            let marker = evidence.examples(Fact::Word).next().map_or("...", |example| &example.text);
            format!("If such a value means missing, set `read: {{missing: {{{key}: [{marker}]}}}}`.")
        };
        match doubt {
            Doubt::Strays(kind) => {
                let others = [Fact::Word, Fact::Boolean, if kind == Fact::Number { Fact::Date } else { Fact::Number }];
                let (strays, values) = (evidence.values() - evidence.count(kind), counted(evidence.values(), "value"));
                let (kinds, examples) =
                    (if kind == Fact::Number { "numbers" } else { "dates" }, self.examples(&others, 5));
                let advice = match evidence.count(Fact::Dressed) > strays / 2 {
                    true => "Take off units and signs with `derive` and `regexp_replace`, then `cast` it.".into(),
                    false => format!("{} A `cast` step with `invalid: missing` blanks them all.", as_missing()),
                };
                format!(
                    "{subject} looks like {kinds}, but {strays} of its {values} can't be read so: {examples}. {advice}{or_text}"
                )
            }
            Doubt::Misfit(fact) => {
                let (ty, examples) = (self.rules.wanted.unwrap_or(Type::Text), self.examples(&[fact], 5));
                let source = if self.rules.is_declared { "`read.types` says" } else { "at the fit" };
                let advice = match fact {
                    Fact::Word => as_missing(),
                    _ => "Correct the file, or fit with another type in `read.types`.".into(),
                };
                format!("{subject} should be {ty}, as {source}, but holds {examples}. {advice}")
            }
            Doubt::Quoted => format!(
                "{subject} holds strings that look like numbers, such as {}. \
                 To read them as numbers, set `read: {{types: {{{key}: float}}}}`.{or_text}",
                first(&[Fact::Number])
            ),
            Doubt::EitherMark => format!(
                "{subject} has numbers such as {}, whose mark could start decimals or group thousands. \
                 Set `read: {{decimal: \".\"}}` or `read: {{decimal: \",\"}}`.{or_text}",
                first(&[Fact::EitherWithPoint, Fact::EitherWithComma])
            ),
            Doubt::BothMarks => format!(
                "{subject} has numbers with both decimal marks: {}. Correct the file, or choose one with `read.decimal`.{or_text}",
                first(&[
                    Fact::NotPoint,
                    if evidence.facts.has(Fact::NotComma) { Fact::NotComma } else { Fact::EitherWithPoint }
                ])
            ),
            Doubt::EitherOrder => format!(
                "{subject} has dates such as {}, and none shows which part is the day. \
                 Set `read: {{date_order: dmy}}`, or `mdy` or `ymd`.{or_text}",
                first(&[Fact::EitherOrder])
            ),
            Doubt::BothOrders => format!(
                "{subject} has dates in different orders: {}. Correct the file, or choose one with `read.date_order`.{or_text}",
                first(&[Fact::NotDmy, Fact::NotMdy])
            ),
            Doubt::SomeZones => format!(
                "{subject} has times with and without a zone: {}. Give them all one, or none.{or_text}",
                first(&[Fact::Zone, Fact::NoZone])
            ),
        }
    }
}
