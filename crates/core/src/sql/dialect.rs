//! How each engine spells types, values and names.
//!
//! Text must also get past what reads a query before the engine does: Spark fills in `${...}`, and dbt `{{ ... }}`,
//! even inside quotes and comments. So those marks are never written out.

use crate::error::{Error, Result};
use crate::time::{DAY, format_time};
use crate::types::{Type, Value};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dialect {
    Spark,
    DuckDb,
}

const MARKS: [&str; 4] = ["${", "{{", "{%", "{#"];
/// The years 1 to 9999, which both engines write alike.
pub const PLAIN_DAYS: std::ops::RangeInclusive<i64> = -719_162..=2_932_896;

pub fn starts_with_mark(text: &str) -> bool {
    MARKS.iter().any(|mark| text.starts_with(mark))
}

/// Whether it can't be written between quotes.
pub fn is_awkward(name: &str) -> bool {
    name.is_empty() || name.contains('\0') || MARKS.iter().any(|mark| name.contains(mark))
}

/// Words for people, on one line, which can't end a comment or start anything.
pub fn remark(text: &str, longest: usize) -> String {
    let mut line = String::new();
    for (at, ch) in text.char_indices().take(longest) {
        line.push(if ch.is_control() || ch.is_whitespace() { ' ' } else { ch });
        let is_pair = starts_with_mark(&text[at..]) || ["/*", "*/"].iter().any(|pair| text[at..].starts_with(pair));
        line.extend(is_pair.then_some(' '));
    }
    // A backslash would carry a comment of Spark's on to the next line.
    let is_open = text.chars().nth(longest).is_some() || line.trim_end().ends_with(['\\', ';']);
    line + if is_open { "…" } else { "" }
}

/// The parts of `catalog.schema.table`. One that holds a dot stands in backticks or double quotes.
pub fn name_parts(name: &str) -> Result<Vec<String>> {
    let (mut parts, mut chars) = (Vec::new(), name.chars().peekable());
    loop {
        let mut part = String::new();
        if let Some(quote) = chars.next_if(|ch| matches!(ch, '`' | '"')) {
            while let Some(ch) = chars.next().filter(|&ch| ch != quote || chars.next_if_eq(&quote).is_some()) {
                part.push(ch);
            }
        }
        part.extend(std::iter::from_fn(|| chars.next_if(|&ch| ch != '.')));
        if part.is_empty() {
            return Err(Error::recipe(format!(
                "`{name}` isn't a name. Write one such as orders or main.sales.orders."
            )));
        }
        parts.push(part);
        if chars.next().is_none() {
            return Ok(parts);
        }
    }
}

impl Dialect {
    pub fn pick<T>(self, spark: T, duckdb: T) -> T {
        if self == Self::Spark { spark } else { duckdb }
    }

    pub fn name(self) -> &'static str {
        self.pick("Spark SQL", "DuckDB")
    }

    pub fn type_name(self, ty: Type) -> &'static str {
        match ty {
            Type::Boolean | Type::Null | Type::Other => "BOOLEAN",
            Type::Integer => "BIGINT",
            Type::Float => "DOUBLE",
            Type::Text => self.pick("STRING", "VARCHAR"),
            Type::Date => "DATE",
            Type::Timestamp => self.pick("TIMESTAMP_NTZ", "TIMESTAMP"),
            Type::Instant => self.pick("TIMESTAMP_LTZ", "TIMESTAMPTZ"),
        }
    }

    /// For integers that 64 bits can't hold.
    pub fn wide_type(self) -> &'static str {
        self.pick("DECIMAL(38, 0)", "HUGEINT")
    }

    /// `None` for a time that has to be made from its count.
    pub fn literal(self, value: &Value, ty: Type) -> Option<String> {
        let name = self.type_name(ty);
        Some(match *value {
            Value::Null => format!("CAST(NULL AS {name})"),
            Value::Boolean(truth) => truth.to_string(),
            Value::Integer(i64::MIN) => format!("CAST('{}' AS {name})", i64::MIN),
            Value::Integer(n) => format!("{n}{}", self.pick("L", "::BIGINT")),
            Value::Float(x) => self.float(x),
            Value::Text(ref text) => self.text(text),
            Value::Date(days) => PLAIN_DAYS.contains(&days).then(|| format!("{name} '{value}'"))?,
            Value::Timestamp(micros) | Value::Instant(micros) => {
                let zone = if ty == Type::Instant { "+00:00" } else { "" };
                let is_plain = PLAIN_DAYS.contains(&micros.div_euclid(DAY));
                is_plain.then(|| format!("{name} '{}{zone}'", format_time(micros)))?
            }
        })
    }

    /// Without a suffix or an exponent, the digits would be read as a decimal.
    pub fn float(self, x: f64) -> String {
        let digits = Value::Float(x).to_string();
        match self {
            _ if !x.is_finite() || digits == "-0" => format!("CAST('{digits}' AS DOUBLE)"),
            Self::Spark => digits + "D",
            Self::DuckDb if digits.contains('e') => digits,
            Self::DuckDb => digits + "e0",
        }
    }

    /// Spark's escapes follow a setting, so a character that would need one is given by its code.
    pub fn text(self, text: &str) -> String {
        let (mut pieces, mut plain) = (Vec::new(), String::new());
        for (at, ch) in text.char_indices() {
            let needs_escape = self == Self::Spark && matches!(ch, '\'' | '\\');
            if needs_escape || ch.is_ascii_control() || starts_with_mark(&text[at..]) {
                pieces.extend((!plain.is_empty()).then(|| format!("'{}'", std::mem::take(&mut plain))));
                pieces.push(format!("chr({})", u32::from(ch)));
            } else {
                plain.extend(std::iter::repeat_n(ch, if ch == '\'' { 2 } else { 1 }));
            }
        }
        pieces.extend((!plain.is_empty() || pieces.is_empty()).then(|| format!("'{plain}'")));
        if pieces.len() == 1 { pieces.remove(0) } else { format!("concat({})", pieces.join(", ")) }
    }

    /// Words for people, as one literal.
    pub fn message(self, text: &str) -> String {
        let line = remark(text, 2000);
        format!("'{}'", self.pick(line.replace('\\', r"\\").replace('\'', r"\'"), line.replace('\'', "''")))
    }

    pub fn quoted(self, name: &str) -> String {
        let quote = self.pick("`", "\"");
        format!("{quote}{}{quote}", name.replace(quote, &quote.repeat(2)))
    }

    /// A column of a table.
    pub fn column(self, name: &str) -> String {
        match self {
            _ if !is_awkward(name) => self.quoted(name),
            Self::Spark => format!("IDENTIFIER({})", self.text(&self.quoted(name))),
            Self::DuckDb => format!("COLUMNS(lambda _name: _name = {})", self.text(name)),
        }
    }

    pub fn table(self, name: &str) -> Result<String> {
        let parts = name_parts(name)?;
        let quoted = parts.iter().map(|part| self.quoted(part)).collect::<Vec<_>>().join(".");
        let is_plain = !parts.iter().any(|part| is_awkward(part));
        Ok(if is_plain {
            quoted
        } else {
            format!("{}({})", self.pick("IDENTIFIER", "query_table"), self.text(&quoted))
        })
    }

    pub fn raise(self, message: impl std::fmt::Display) -> String {
        format!("{}({message})", self.pick("raise_error", "error"))
    }

    /// Spark can't parse `>>` once it has seen an `array`.
    pub fn shifted_right(self, x: impl std::fmt::Display, bits: u32) -> String {
        self.pick(format!("shiftright({x}, {bits})"), format!("({x} >> {bits})"))
    }

    /// Spark's analyser takes a few rounds for each layer, and gives up after 100 unless it is told otherwise.
    pub fn depth_note(self, layers: usize) -> String {
        let note = format!(
            "-- If Spark reaches its `maxIterations`: SET spark.sql.analyzer.maxIterations = {}\n",
            10 * layers
        );
        if self == Self::Spark && layers > 20 { note } else { String::new() }
    }

    pub fn lambda(self, parameters: &str) -> String {
        match self {
            Self::Spark if parameters.contains(',') => format!("({parameters}) ->"),
            Self::Spark => format!("{parameters} ->"),
            Self::DuckDb => format!("lambda {parameters}:"),
        }
    }
}
