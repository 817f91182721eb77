//! Numbers as programs and people write them.

use std::borrow::Cow;

use samefit_core::read::Decimal;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Number {
    Integer(i64),
    Float(f64),
    /// An integer too long for 64 bits.
    Long(f64),
}

impl Number {
    #[inline(always)]
    pub fn to_float(self) -> f64 {
        match self {
            Self::Integer(n) => n as f64,
            Self::Float(x) | Self::Long(x) => x,
        }
    }

    /// `12.0` is 12. A float from 2^53 on may not be the integer that was written.
    #[inline(always)]
    pub fn to_integer(self) -> Option<i64> {
        match self {
            Self::Integer(n) => Some(n),
            Self::Float(x) => (x.abs() < (1u64 << 53) as f64 && x as i64 as f64 == x).then_some(x as i64),
            Self::Long(_) => None,
        }
    }
}

/// The decimal mark, and the one that may group thousands beside it.
pub fn marks(decimal: Decimal) -> (char, char) {
    if decimal == Decimal::Point { ('.', ',') } else { (',', '.') }
}

fn is_digits(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_digit())
}

fn without_sign(text: &str) -> (bool, &str) {
    let negative = text.strip_prefix(['-', '\u{2212}']);
    (negative.is_some(), negative.or_else(|| text.strip_prefix('+')).unwrap_or(text))
}

/// Reads any number: with a sign, groups of thousands, a fraction and an exponent.
pub fn parse(text: &str, decimal: Decimal) -> Option<Number> {
    let ((mark, other), (negative, body)) = (marks(decimal), without_sign(text));
    let signed = |x: f64| if negative { -x } else { x };
    if !body.starts_with(|first: char| first.is_ascii_digit() || first == mark) {
        let is_infinite = matches!(body, "inf" | "Inf" | "infinity" | "Infinity");
        return is_infinite.then(|| Number::Float(signed(f64::INFINITY)));
    }
    let is_separator = |c: char| c == other || matches!(c, ' ' | '\u{a0}' | '\u{202f}' | '\u{2009}' | '\'' | '’');
    let (whole, tail) =
        body.split_at(body.find(|c: char| !c.is_ascii_digit() && !is_separator(c)).unwrap_or(body.len()));
    if !tail.is_empty() && !tail.starts_with([mark, 'e', 'E']) {
        return None;
    }
    let digits = match whole.chars().find(|&c| is_separator(c)) {
        Some(separator) => Cow::Owned(ungroup(whole, separator)?),
        None => Cow::Borrowed(whole),
    };
    if tail.is_empty() {
        let exact = digits.parse::<i128>().ok().and_then(|n| i64::try_from(if negative { -n } else { n }).ok());
        let long = || fast_float2::parse(&*digits).ok().map(|x| Number::Long(signed(x)));
        return exact.map(Number::Integer).or_else(long);
    }
    let plain = match tail.strip_prefix(mark) {
        _ if mark == '.' && digits.len() == whole.len() => Cow::Borrowed(body),
        Some(fraction) => Cow::Owned([&digits, ".", fraction].concat()),
        None => Cow::Owned([&digits, tail].concat()),
    };
    fast_float2::parse(&*plain).ok().filter(|x: &f64| x.is_finite()).map(|x| Number::Float(signed(x)))
}

/// The digits of `1,234,567`, or of `12,34,567` as India groups them.
fn ungroup(text: &str, separator: char) -> Option<String> {
    let groups: Vec<_> = text.split(separator).collect();
    let [first, middle @ .., last] = &groups[..] else { return None };
    let size = if separator == ',' && middle.first().is_some_and(|group| group.len() == 2) { 2 } else { 3 };
    let is_grouped = (1..=size).contains(&first.len()) && last.len() == 3 && middle.iter().all(|g| g.len() == size);
    Some(groups.concat()).filter(|digits| is_grouped && !first.starts_with('0') && is_digits(digits))
}

/// Whether this number would lose something as a number: the zero of `01067`, or the plus of a telephone number.
pub fn is_padded(text: &str) -> bool {
    matches!(without_sign(text).1.as_bytes(), [b'0', b'0'..=b'9', ..])
        || text.strip_prefix('+').is_some_and(|rest| rest.len() > 7 && is_digits(rest))
}

/// Whether this is a number with something around it: `$5`, `5%`, `5 kg`, `(5)` or `5-`.
pub fn is_dressed(text: &str) -> bool {
    let is_unit = |unit: &str| unit.len() <= 3 && unit.chars().all(char::is_alphabetic);
    let text = text.rsplit_once(' ').filter(|(_, unit)| is_unit(unit)).map_or(text, |(number, _)| number);
    let bare = text.trim_matches(|c| "$€£¥₹₩₽%°()- \u{a0}".contains(c));
    [Decimal::Point, Decimal::Comma].iter().any(|&decimal| parse(bare, decimal).is_some())
}

/// Reads long keys, and floats with all their digits, as programs write them. It is quicker than [`parse`].
#[inline]
pub fn parse_long(text: &str, decimal: Decimal) -> Option<Number> {
    let body = text.strip_prefix('-').unwrap_or(text).as_bytes();
    let whole = body.iter().take_while(|byte| byte.is_ascii_digit()).count();
    if body.len() <= 8 || whole == 0 || whole > 1 && body[0] == b'0' {
        return None;
    }
    match body.get(whole) {
        None => text.parse().ok().map(Number::Integer),
        Some(b'.') if decimal == Decimal::Point => {
            fast_float2::parse(text).ok().filter(|x: &f64| x.is_finite()).map(Number::Float)
        }
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::text::short;

    proptest! {
        #![proptest_config(ProptestConfig { cases: 20_000, rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn every_path_gives_the_nearest_float(
            text in "-?0?[0-9]{0,10}[-.,e é]?[0-9]{0,10}[-.]?",
            after in "[,;\n\"][0-9.]{8}",
            lane in 0..short::RUN,
        ) {
            let expected = text.parse::<f64>().ok().filter(|x| x.is_finite());
            let line = format!("{after}{after}{text}{after}");
            let mut run = short::Run::default();
            run.set(lane, line.as_bytes(), 18..18 + text.len());
            let (digits, places) = run.parse(b'.');
            let is_bare = text.trim_start_matches('-').split('.').all(|part| part.parse::<u128>().is_ok());
            let is_negative_zero = expected.is_some_and(|x| x == 0.0 && x.is_sign_negative());
            let is_plain = expected.is_some() && is_bare && !is_padded(&text) && text.len() <= 16 && !is_negative_zero;
            prop_assert_eq!((places[lane] < 16, places[lane] == short::EMPTY), (is_plain, text.is_empty()));
            if let (digits, places @ ..16) = (digits[lane], places[lane]) {
                prop_assert_eq!(Some(short::to_float(digits, places).to_bits()), expected.map(f64::to_bits));
                prop_assert_eq!(places == 0, text.parse::<i64>() == Ok(digits));
                prop_assert!(!is_padded(&text));
            }
            if let Some(number) = parse_long(&text, Decimal::Point) {
                prop_assert_eq!(Some(number.to_float()), expected);
            }
            if expected.is_some() {
                prop_assert_eq!(parse(&text, Decimal::Point).map(Number::to_float), expected);
                prop_assert_eq!(parse(&text.replace('.', ","), Decimal::Comma).map(Number::to_float), expected);
            }
        }
    }
}
