//! Values that look like data, and probably mean missing.

use samefit_core::{Type, Value};

use super::column::Numbers;
use crate::cut::Spread;

/// `none` is left out, as it is mostly an answer.
const WORDS: [&str; 20] = [
    "?",
    "??",
    "???",
    "-",
    "--",
    "---",
    ".",
    "unknown",
    "(unknown)",
    "unk",
    "missing",
    "(missing)",
    "n/a",
    "n.a.",
    "#n/a",
    "null",
    "(null)",
    "nan",
    "not available",
    "undefined",
];

pub fn among_texts(levels: &[(Value, u64)]) -> Vec<(Value, u64)> {
    let is_sentinel = |text: &str| WORDS.iter().any(|word| text.trim().eq_ignore_ascii_case(word));
    levels.iter().filter(|(level, _)| matches!(level, Value::Text(text) if is_sentinel(text))).cloned().collect()
}

/// An extreme that repeats, and stands apart from the other values.
pub fn among_numbers(numbers: &Numbers, spread: &Spread, ty: Type) -> Vec<(Value, u64)> {
    let inner: Vec<f64> = spread.iter().map(|&(x, _)| x).filter(|&x| numbers.min < x && x < numbers.max).collect();
    let [low, .., high] = inner[..] else { return Vec::new() };
    let is_sentinel = |&(x, count, nearest): &(f64, u64, f64)| {
        let is_nines = x.abs() >= 9.0 && x.abs().to_string().chars().all(|c| c == '9' || c == '.');
        let is_only_negative = x < 0.0 && count == numbers.negatives;
        // Beyond a long tail a gap is natural, so there it must be wider than all the rest.
        let gap = (x - nearest).abs() / (high - low);
        let is_common = count.saturating_mul(100) >= numbers.histogram.counts.iter().sum();
        count > 1
            && inner.len() > 3
            && ((is_only_negative && (x == -1.0 || is_nines))
                || (is_nines && gap > 0.5)
                || (is_only_negative && is_common && x % 100.0 == 0.0)
                || (is_common && count >= 10 && x != 0.0 && x % 100.0 == 0.0 && gap > 2.0))
    };
    let ends = [(numbers.min, numbers.at_min, low), (numbers.max, numbers.at_max, high)];
    ends.into_iter()
        .filter(is_sentinel)
        .filter_map(|(x, count, _)| Some((Value::Float(x).to_type(ty)?, count)))
        .collect()
}
