//! Writes a recipe with comments, which no YAML library does.

use indexmap::IndexMap;
use samefit_core::{is_unprintable, printable};
use serde_json::{Value as Json, json};

const WIDTH: usize = 110;
/// YAML 1.1 reads these as booleans or null.
const RESERVED: [&str; 9] = ["y", "n", "yes", "no", "on", "off", "true", "false", "null"];

fn scalar(text: &str) -> String {
    let is_plain = text.starts_with(|c: char| c.is_ascii_alphabetic())
        && text.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
        && !RESERVED.iter().chain(&["nan", "inf", "infinity"]).any(|word| text.eq_ignore_ascii_case(word));
    if is_plain {
        return text.into();
    }
    let escape = |c: char| match c {
        '"' | '\\' => format!("\\{c}"),
        _ if is_unprintable(c) => format!("\\u{:04x}", u32::from(c)),
        _ => c.into(),
    };
    format!("\"{}\"", text.chars().map(escape).collect::<String>())
}

/// On one line.
pub fn flow(json: &Json) -> String {
    match json {
        Json::String(text) => scalar(text),
        Json::Array(items) => format!("[{}]", items.iter().map(flow).collect::<Vec<_>>().join(", ")),
        Json::Object(entries) => {
            // YAML needs a long key announced.
            let entry = |(key, value): (&String, _)| {
                format!("{}{}: {}", if key.len() > 100 { "? " } else { "" }, scalar(key), flow(value))
            };
            format!("{{{}}}", entries.iter().map(entry).collect::<Vec<_>>().join(", "))
        }
        other => other.to_string(),
    }
}

pub fn comment(out: &mut String, indent: &str, text: &str) {
    let mut line = format!("{indent}#");
    for word in printable(text).split(' ') {
        if line.len() + word.len() >= WIDTH && line.len() > indent.len() + 3 {
            *out += &std::mem::replace(&mut line, format!("{indent}#  "));
            out.push('\n');
        }
        line += &format!(" {word}");
    }
    *out += &format!("{line}\n");
}

/// Steps of one stage. Columns with the same step and options share it.
#[derive(Default)]
pub struct Steps(IndexMap<(&'static str, String), Step>);

struct Step {
    options: Json,
    /// Each reason, and the columns that it is for.
    reasons: IndexMap<String, Vec<String>>,
}

impl Steps {
    pub fn add(&mut self, step: &'static str, options: Json, column: &str, reason: impl Into<String>) {
        let shared = self.0.entry((step, options.to_string())).or_insert(Step { options, reasons: IndexMap::new() });
        shared.reasons.entry(reason.into()).or_default().push(column.into());
    }

    pub fn write(&self, out: &mut String) {
        for ((name, _), Step { options, reasons }) in &self.0 {
            for (reason, columns) in reasons {
                comment(out, "  ", &format!("{}: {reason}", crate::words::list(columns.iter().cloned(), 8)));
            }
            let mut all = json!({});
            // These steps name their columns within their options.
            if !["derive", "cast", "require"].contains(name) {
                all["columns"] = reasons.values().flatten().map(String::as_str).collect();
            }
            options.as_object().into_iter().flatten().for_each(|(key, value)| all[key] = value.clone());
            *out += &format!("  - {name}: {}\n", flow(&all));
        }
    }
}
