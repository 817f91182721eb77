//! Numbers and names, as a reader wants them.

use samefit_core::{Type, Value};
pub use samefit_core::{amount, grouped as count};

use crate::cells::from_number;

/// To five digits, or all those before the point.
pub fn number(x: f64) -> String {
    match x.abs() {
        0.0 => "0".into(),
        1e4..1e15 => format!("{x:.0}"),
        1e-4..1e4 => format!("{x:.4e}").parse::<f64>().unwrap_or(x).to_string(),
        _ => format!("{x:.2e}"),
    }
}

pub fn maybe(x: Option<f64>) -> String {
    x.map(number).unwrap_or_default()
}

pub fn hundredths(x: Option<f64>) -> String {
    x.map(|x| format!("{:.2}", (x * 100.0).round() / 100.0 + 0.0)).unwrap_or_default()
}

/// Nothing for none.
pub fn some(rows: u64) -> String {
    if rows > 0 { count(rows) } else { String::new() }
}

/// "before → after", or one of them if they are the same.
pub fn steps(states: impl IntoIterator<Item = String>) -> String {
    let mut states: Vec<_> = states.into_iter().collect();
    states.dedup();
    states.join(" → ").trim().into()
}

pub fn level(level: &Value) -> String {
    if let Value::Float(x) = *level { number(x) } else { level.to_string() }
}

/// A number, or the time that it counts.
pub fn of_type(x: f64, ty: Type) -> String {
    match ty {
        Type::Timestamp | Type::Instant => from_number((x / 1e6).floor() * 1e6, ty).to_string(),
        Type::Date => from_number(x, ty).to_string(),
        _ => number(x),
    }
}

/// Never rounds to 0% or 100%.
pub fn percent(share: f64) -> String {
    match share * 100.0 {
        0.0 => "0%".into(),
        ..0.1 => "<0.1%".into(),
        percent @ ..9.95 => format!("{percent:.1}%"),
        percent @ 99.5..100.0 => format!("{:.1}%", percent.min(99.9)),
        percent => format!("{percent:.0}%"),
    }
}

/// A relative change, with its sign.
pub fn change(share: f64) -> String {
    format!("{:+.1}%", (share * 1000.0).round() / 10.0 + 0.0)
}

pub fn type_name(ty: Type) -> String {
    format!("{ty:?}").to_lowercase()
}

/// "a, b and c", or "a, b and 5 more" past `most`.
pub fn list(items: impl IntoIterator<Item = String>, most: usize) -> String {
    let mut items: Vec<_> = items.into_iter().collect();
    if items.len() > most + 1 {
        let more = format!("{} more", count((items.len() - most) as u64));
        items.splice(most.., [more]);
    }
    match items.pop() {
        Some(last) if !items.is_empty() => format!("{} and {last}", items.join(", ")),
        last => last.unwrap_or_default(),
    }
}

pub fn names<S: AsRef<str>>(names: impl IntoIterator<Item = S>) -> String {
    list(names.into_iter().map(|name| format!("`{}`", name.as_ref())), 6)
}

pub fn values<'a>(values: impl IntoIterator<Item = &'a Value>) -> String {
    list(values.into_iter().map(Value::quoted), 3)
}

/// The words of a name such as `TotalCharges` or `user_id`, in lower case.
pub fn of_name(name: &str) -> Vec<String> {
    let (mut spaced, mut previous) = (String::new(), ' ');
    for c in name.chars() {
        spaced.extend((c.is_uppercase() && previous.is_lowercase()).then_some(' '));
        spaced.push(if c.is_alphabetic() { c } else { ' ' });
        previous = c;
    }
    spaced.split_whitespace().map(str::to_lowercase).collect()
}

/// A column's name in an expression.
pub fn sql_name(name: &str) -> String {
    format!("`{}`", name.replace('`', "``"))
}
