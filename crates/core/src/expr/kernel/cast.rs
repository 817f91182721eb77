//! Casts between types, by the rules of Spark's ANSI mode.

use std::fmt::Write;
use std::hint::select_unpredictable;

use super::time::spark_date;
use super::{Nullable, map, write_texts};
use crate::column::{Column, NULL, Texts, Truth};
use crate::simd::{self, whole_bits};
use crate::time::{self, DAY, SECOND};
use crate::types::Type::{self, Boolean, Date, Float, Instant, Integer, Text, Timestamp};

pub fn apply(column: &Column, from: Type, to: Type, out: &mut Column) {
    match (from, to) {
        (Text, _) => read(column.texts(), to, out),
        (_, Text) => write_texts(column.len(), out.texts_mut(), |row, text| write(column, row, from, text)),
        (Boolean, Integer) => map(column.booleans(), out.integers_mut(), |truth| truth.get().map(i64::from)),
        (Boolean, _) => map(column.booleans(), out.floats_mut(), |truth| truth.get().map_or(NULL, f64::from)),
        (Float, Boolean) => map(column.floats(), out.booleans_mut(), |x| (!x.is_null()).then_some(x != 0.0).into()),
        (Float, Integer) => to_integers(
            column.floats(),
            out.integers_mut(),
            #[inline(always)]
            |x| x.trunc(),
            truncate,
        ),
        (Float, _) => map(column.floats(), out.integers_mut(), |x| truncate(x * SECOND as f64)),
        (Integer, Boolean) => map(column.integers(), out.booleans_mut(), |n| n.map(|n| n != 0).into()),
        (Integer, Float) => map(column.integers(), out.floats_mut(), |n| n.map_or(NULL, |n| n as f64)),
        (Integer, _) => map(column.integers(), out.integers_mut(), |n| n?.checked_mul(SECOND)),
        (Date, _) => map(column.integers(), out.integers_mut(), |days| days?.checked_mul(DAY)),
        (Timestamp, Date) => map(column.integers(), out.integers_mut(), |micros| Some(micros?.div_euclid(DAY))),
        (Timestamp | Instant, Integer) => map(column.integers(), out.integers_mut(), |n| Some(n?.div_euclid(SECOND))),
        _ => map(column.integers(), out.floats_mut(), |micros| micros.map_or(NULL, |n| n as f64 / SECOND as f64)),
    }
}

/// Rounds each value. `exactly` takes over in a block with one that is huge, or NaN.
#[inline(always)]
pub fn to_integers(
    values: &[f64],
    out: &mut Vec<Option<i64>>,
    round: impl Fn(f64) -> f64,
    exactly: impl Fn(f64) -> Option<i64>,
) {
    if simd::count(values, |x| !((x.abs() < 1e15) | x.is_null())) > 0 {
        return map(values, out, exactly);
    }
    map(
        values,
        out,
        #[inline(always)]
        move |x| select_unpredictable(x.is_null(), None, Some(whole_bits(round(x)) as i64)),
    );
}

#[inline(always)]
fn truncate(x: f64) -> Option<i64> {
    select_unpredictable(x.abs() <= i64::MAX as f64, Some(x as i64), None)
}

/// Without the spaces and control characters around it.
pub fn trimmed(text: &str) -> &str {
    text.trim_matches(|ch| ch <= ' ' || ch == '\x7f')
}

fn read(texts: &Texts, to: Type, out: &mut Column) {
    let texts = texts.iter().map(|text| text.map(trimmed));
    match to {
        Float => out.floats_mut().extend(texts.map(|text| text.and_then(read_float).unwrap_or(NULL))),
        Integer => out.integers_mut().extend(texts.map(|text| text?.parse().ok())),
        Date => out.integers_mut().extend(texts.map(|text| spark_date(text?))),
        _ => out.booleans_mut().extend(texts.map(|text| Truth::from(text.and_then(read_boolean)))),
    }
}

fn read_float(text: &str) -> Option<f64> {
    // Java takes its own literals, such as `1.5d` and `-NaN`.
    let literal = || text.strip_suffix(['d', 'D', 'f', 'F']).filter(|body| !body.ends_with(char::is_alphabetic));
    let x: f64 = text.parse().ok().or_else(|| literal()?.parse().ok())?;
    (!x.is_nan() || text.eq_ignore_ascii_case("nan") || text.ends_with("NaN")).then_some(x)
}

fn read_boolean(text: &str) -> Option<bool> {
    let is_any = |words: [&str; 5]| words.iter().any(|word| text.eq_ignore_ascii_case(word));
    if is_any(["true", "t", "yes", "y", "1"]) {
        Some(true)
    } else {
        is_any(["false", "f", "no", "n", "0"]).then_some(false)
    }
}

fn write(column: &Column, row: usize, from: Type, text: &mut String) -> Option<()> {
    match from {
        Boolean => write!(text, "{}", column.booleans()[row].get()?).ok()?,
        Integer => write!(text, "{}", column.integers()[row]?).ok()?,
        Float => write_float(column.floats()[row], text)?,
        Date => time::write_date(column.integers()[row]?, text),
        _ => time::write_time(column.integers()[row]?, text),
    }
    Some(())
}

/// As Java does: `1.0`, `1.5E7`, `Infinity`.
fn write_float(x: f64, text: &mut String) -> Option<()> {
    if x.is_null() {
        return None;
    } else if x.is_infinite() {
        text.push_str(if x < 0.0 { "-Infinity" } else { "Infinity" });
    } else if x.is_nan() || x == 0.0 || (1e-3..1e7).contains(&x.abs()) {
        write!(text, "{x:?}").ok()?;
    } else {
        write!(text, "{x:E}").ok()?;
        if !text.contains('.') {
            text.insert_str(text.find('E')?, ".0");
        }
    }
    Some(())
}
