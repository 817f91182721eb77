//! Decides from the evidence how a column is read.

use samefit_core::Type;
use samefit_core::read::{DateOrder, Decimal};

use super::date::ORDERS;
use super::evidence::{Evidence, Fact, Facts, Rules};
use super::table::Origin;

/// All that decoding a cell depends on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Reading {
    pub ty: Type,
    pub decimal: Decimal,
    pub order: DateOrder,
    pub na_is_value: bool,
}

/// Why a column can't be read as what it mostly is, or as what it should be.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Doubt {
    /// Mostly values of this kind.
    Strays(Fact),
    /// Cells with this fact aren't of the wanted type.
    Misfit(Fact),
    /// Numbers, but all in JSON strings.
    Quoted,
    EitherMark,
    BothMarks,
    EitherOrder,
    BothOrders,
    SomeZones,
}

impl Reading {
    pub const TEXT: Self = Self { ty: Type::Text, decimal: Decimal::Point, order: DateOrder::Dmy, na_is_value: false };

    /// Whether cells with these facts are all missing.
    pub fn finds_nothing(self, facts: Facts) -> bool {
        let has_text = facts.has(Fact::MaybeMissing) || self.na_is_value && facts.has(Fact::Na);
        !(facts.has_value() || self.ty == Type::Text && has_text)
    }

    /// Whether cells with these facts have the same values both ways. Integers are then widened to floats.
    pub fn serves(self, wanted: Self, facts: Facts) -> bool {
        let marked = [Fact::NotPoint, Fact::NotComma, Fact::EitherWithPoint, Fact::EitherWithComma];
        match (self.ty, wanted.ty) {
            (Type::Text, Type::Text) => self.na_is_value == wanted.na_is_value || !facts.has(Fact::Na),
            // `-0.0` is 0 as an integer.
            (Type::Integer, Type::Float) if facts.has(Fact::float(wanted.decimal)) => false,
            (Type::Integer, Type::Integer | Type::Float) | (Type::Float, Type::Float) => {
                self.decimal == wanted.decimal || !facts.has_any(&marked)
            }
            (made, ty) => made == ty && (self.order == wanted.order || !facts.has(Fact::Ordered)),
        }
    }
}

/// The decimal mark that a column of numbers proves.
pub fn proven_decimal(evidence: &Evidence) -> Option<Decimal> {
    let allowed = |&decimal: &Decimal| !evidence.facts.has(Fact::against(decimal));
    let marks: Vec<_> = [Decimal::Point, Decimal::Comma].into_iter().filter(allowed).collect();
    let is_numeric = evidence.count(Fact::Number) == evidence.values() && !evidence.facts.has(Fact::Padded);
    (marks.len() == 1 && is_numeric).then(|| marks[0])
}

/// The best reading, which is only a guess if it comes with a doubt. `usual` is the other columns' decimal mark.
pub fn judge(evidence: &Evidence, rules: &Rules, usual: Option<Decimal>) -> (Reading, Option<Doubt>) {
    let (facts, values) = (evidence.facts, evidence.values());
    let na_is_value = rules.fitted_codes.unwrap_or(values > 0 && !facts.has(Fact::NotCode));
    let text = Reading { na_is_value, ..Reading::TEXT };
    let all = |fact| evidence.count(fact) == values;
    match rules.wanted {
        Some(Type::Text) => (text, None),
        Some(_) if facts.has(Fact::Word) => (text, Some(Doubt::Misfit(Fact::Word))),
        Some(ty) if ty.is_number() => numbers(facts, rules, usual),
        Some(ty) if ty.is_time() => times(facts, rules),
        Some(ty) => (Reading { ty, ..text }, None),
        None if text.finds_nothing(facts) => (Reading { ty: Type::Null, ..text }, None),
        None if values == 0 => (text, None),
        None if all(Fact::Date) => times(facts, rules),
        None if is_identifier(facts) => (text, None),
        None if rules.origin == Origin::Json && !facts.has(Fact::Unquoted) && !facts.has(Fact::Word) => {
            (text, all(Fact::Number).then_some(Doubt::Quoted))
        }
        None if all(Fact::Number) => numbers(facts, rules, usual),
        None if all(Fact::Boolean) => (Reading { ty: Type::Boolean, ..text }, None),
        None => (text, mostly(evidence).map(Doubt::Strays)),
    }
}

/// Digits that a number can't hold as they were written. Among fractions, a long integer is only a large float.
pub fn is_identifier(facts: Facts) -> bool {
    facts.has(Fact::Padded) || facts.has(Fact::Long) && !facts.has_any(&[Fact::FractionByPoint, Fact::FractionByComma])
}

/// The kind of value that a column of mixed kinds seems meant to hold.
fn mostly(evidence: &Evidence) -> Option<Fact> {
    let (numbers, half) = (evidence.count(Fact::Number) + evidence.count(Fact::Dressed), evidence.values() / 2);
    // However often it comes, one word among many numbers is likely to stand for missing.
    let has_one_word = numbers >= 10 && evidence.examples(Fact::Word).count() == 1;
    let of_numbers = (numbers > half || has_one_word).then_some(Fact::Number);
    of_numbers.or((evidence.count(Fact::Date) > half).then_some(Fact::Date))
}

fn numbers(facts: Facts, rules: &Rules, usual: Option<Decimal>) -> (Reading, Option<Doubt>) {
    let (with_point, with_comma) = (facts.has(Fact::EitherWithPoint), facts.has(Fact::EitherWithComma));
    // A spreadsheet's and JSON's own numbers are spelled with a point.
    let has_own_numbers = matches!(rules.origin, Origin::Sheet | Origin::Json) && with_point;
    let choice = match (facts.has(Fact::NotPoint), facts.has(Fact::NotComma), rules.origin, usual) {
        _ if rules.decimal.is_some() => rules.decimal.ok_or(Doubt::EitherMark),
        (true, true, ..) => Err(Doubt::BothMarks),
        (true, false, ..) if has_own_numbers => Err(Doubt::BothMarks),
        (true, false, ..) => Ok(Decimal::Comma),
        (false, true, ..) => Ok(Decimal::Point),
        _ if !with_comma && (!with_point || has_own_numbers) => Ok(Decimal::Point),
        (.., Origin::Sheet | Origin::Json, _) => Err(Doubt::EitherMark),
        (.., Origin::Delimited(b','), Some(Decimal::Comma)) if with_point => Err(Doubt::EitherMark),
        (.., Some(decimal)) => Ok(decimal),
        (.., Origin::Delimited(delimiter), None) if delimiter != b';' && !with_comma => Ok(Decimal::Point),
        _ => Err(Doubt::EitherMark),
    };
    let decimal =
        choice.unwrap_or(if rules.origin == Origin::Delimited(b';') { Decimal::Comma } else { Decimal::Point });
    let fraction = Fact::fraction(decimal);
    let (ty, misfit) = match rules.wanted {
        Some(Type::Integer) if facts.has(Fact::Long) => (Type::Float, Some(Fact::Long)),
        Some(Type::Integer) if facts.has(fraction) => (Type::Float, rules.is_declared.then_some(fraction)),
        Some(ty) => (ty, None),
        None if facts.has_any(&[Fact::float(decimal), Fact::Long]) => (Type::Float, None),
        None => (Type::Integer, None),
    };
    (Reading { ty, decimal, ..Reading::TEXT }, choice.err().or(misfit.map(Doubt::Misfit)))
}

fn times(facts: Facts, rules: &Rules) -> (Reading, Option<Doubt>) {
    let possible: Vec<_> = ORDERS.into_iter().filter(|&order| !facts.has(Fact::against_order(order))).collect();
    let known = rules.date_order.or(rules.fitted_order).filter(|order| possible.contains(order));
    let choice = match (known, &possible[..]) {
        (Some(order), _) | (None, &[order]) => Ok(order),
        (None, []) => Err(Doubt::BothOrders),
        (None, _) if facts.has(Fact::EitherOrder) => Err(Doubt::EitherOrder),
        (None, &[order, ..]) => Ok(order),
    };
    let (ty, refused): (_, &[_]) = match rules.wanted {
        Some(Type::Date) => (Type::Date, &[Fact::NotMidnight, Fact::Zone]),
        // To Spark's users, a timestamp has a zone.
        Some(Type::Timestamp) if rules.is_declared && facts.has(Fact::Zone) => (Type::Instant, &[Fact::NoZone]),
        Some(Type::Timestamp) => (Type::Timestamp, &[Fact::Zone]),
        Some(ty) => (ty, &[Fact::NoZone]),
        None if facts.has(Fact::Zone) => (Type::Instant, &[]),
        None if facts.has(Fact::Clock) => (Type::Timestamp, &[]),
        None => (Type::Date, &[]),
    };
    let some_zones = (facts.has(Fact::Zone) && facts.has(Fact::NoZone)).then_some(Doubt::SomeZones);
    let misfit = refused.iter().find(|&&fact| facts.has(fact)).map(|&fact| Doubt::Misfit(fact));
    let order = choice.unwrap_or(possible.first().copied().unwrap_or(DateOrder::Dmy));
    (Reading { ty, order, ..Reading::TEXT }, choice.err().or(some_zones).or(misfit))
}
