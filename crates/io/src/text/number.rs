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

/// Two numbers of one shape say the same about their column, so only the first needs a closer look.
pub type Shape = u32;

const HAS_MARK: Shape = 1;
const HAS_FRACTION: Shape = 2;
/// The mark can't be one that groups thousands.
const IS_SURE: Shape = 4;

/// A number of up to eight digits on each side of the mark, and no more than a float holds exactly.
#[derive(Clone, Copy)]
pub struct Short {
    pub digits: i64,
    places: usize,
    pub shape: Shape,
}

impl Short {
    /// Reads the first `length` bytes of `window`, eight digits at a time and with no branch that depends on them.
    #[inline(always)]
    pub fn parse(window: &[u8; 32], length: usize, mark: u8) -> Option<Self> {
        const ONES: u64 = u64::MAX / 255;
        let load = |at: usize| u64::from_le_bytes(window[at..at + 8].try_into().expect("8 bytes")) ^ (ONES * 0x30);
        let non_digits = |bytes: u64| (bytes.wrapping_add(ONES * 0x76) | bytes) & (ONES * 0x80);
        // Moving digits to the top of the word drops what follows them and puts zeros before them.
        let keep = |bytes: u64, digits: usize| bytes.unbounded_shl(64u32.wrapping_sub((digits as u32).wrapping_mul(8)));
        let sign = usize::from(window[0] == b'-');
        let head = load(sign);
        let whole = non_digits(head).trailing_zeros() as usize / 8;
        let rest = length.wrapping_sub(sign + whole);
        let places = rest.saturating_sub(1);
        let tail = keep(load(sign + whole + 1), places);
        let is_valid = (whole > 0)
            & (places <= 8)
            & (whole + (places & 15) <= 15)
            & ((rest == 0) | (window[sign + whole] == mark) & (places > 0))
            & (non_digits(tail) == 0)
            & ((head & 0xff != 0) | (whole == 1));
        if !is_valid {
            return None;
        }
        let fraction = eight_digits(tail);
        let digits = (eight_digits(keep(head, whole)) * POWERS[places] + fraction) as i64;
        let is_sure = (places > 0) & ((places != 3) | (whole > 3) | (head & 0xff == 0));
        let shape = Shape::from(places > 0) * HAS_MARK
            + Shape::from(fraction > 0) * HAS_FRACTION
            + Shape::from(is_sure) * IS_SURE;
        // An integer has no negative zero.
        ((sign == 0) | (digits != 0)).then_some(Self {
            digits: if sign == 1 { -digits } else { digits },
            places,
            shape,
        })
    }

    pub fn is_integer(self) -> bool {
        self.places == 0
    }

    /// Both sides of the division are exact, so its one rounding gives the nearest float.
    #[inline(always)]
    pub fn to_float(self) -> f64 {
        self.digits as f64 / POWERS[self.places] as i64 as f64
    }
}

const POWERS: [u64; 9] = [1, 10, 100, 1_000, 10_000, 100_000, 1_000_000, 10_000_000, 100_000_000];

/// Joins neighbouring digits into pairs, pairs into fours and fours into one number.
#[inline(always)]
fn eight_digits(bytes: u64) -> u64 {
    let pairs = bytes.wrapping_mul(10 << 8 | 1) >> 8 & 0x00ff_00ff_00ff_00ff;
    let fours = pairs.wrapping_mul(100 << 16 | 1) >> 16 & 0x0000_ffff_0000_ffff;
    fours.wrapping_mul(10_000 << 32 | 1) >> 32
}

/// Reads what programs write and [`Short`] can't hold: long keys, and floats with all their digits.
#[inline]
pub fn parse_long(text: &str, decimal: Decimal) -> Option<(Number, Shape)> {
    let body = text.strip_prefix('-').unwrap_or(text).as_bytes();
    let whole = body.iter().take_while(|byte| byte.is_ascii_digit()).count();
    if body.len() <= 8 || whole == 0 || whole > 1 && body[0] == b'0' {
        return None;
    }
    match body.get(whole) {
        None => Some((Number::Integer(text.parse().ok()?), 0)),
        Some(b'.') if decimal == Decimal::Point => {
            let number = Number::Float(fast_float2::parse(text).ok().filter(|x: &f64| x.is_finite())?);
            Some((number, HAS_MARK + IS_SURE + Shape::from(number.to_integer().is_none()) * HAS_FRACTION))
        }
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { cases: 20_000, rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn every_path_gives_the_nearest_float(text in "-?[0-9]{0,10}[.,e é]?[0-9]{0,10}", after in "[,;\n\"][0-9.]{8}") {
            let expected = text.parse::<f64>().ok().filter(|x| x.is_finite());
            let window = format!("{text}{after}{:32}", "");
            if let Some(short) = Short::parse(window.as_bytes().first_chunk().unwrap(), text.len(), b'.') {
                prop_assert_eq!(Some(short.to_float().to_bits()), expected.map(f64::to_bits));
                prop_assert_eq!(short.is_integer(), text.parse::<i64>().is_ok());
                prop_assert!(!is_padded(&text));
            }
            if let Some((number, _)) = parse_long(&text, Decimal::Point) {
                prop_assert_eq!(Some(number.to_float()), expected);
            }
            if expected.is_some() {
                prop_assert_eq!(parse(&text, Decimal::Point).map(Number::to_float), expected);
                prop_assert_eq!(parse(&text.replace('.', ","), Decimal::Comma).map(Number::to_float), expected);
            }
        }
    }
}
