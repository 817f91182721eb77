//! Casts that need no zone.

use super::dialect::PLAIN_DAYS;
use super::terms::{Sql, Term};
use crate::expr::Arithmetic::{Divide, FloorQuotient, Multiply};
use crate::time::{DAY, SECOND};
use crate::types::Type::{self, Boolean, Date, Float, Instant, Integer, Text, Timestamp};

impl Sql {
    pub fn cast(&self, x: Term, from: Type, to: Type) -> Term {
        let (s, count) = (self, self.convert(x, Integer));
        let (x, with) = (s.convert(x, from), |arithmetic, n| s.arithmetic(arithmetic, count, s.integer(n)));
        match (from, to) {
            _ if from == to => x,
            (Text, _) => s.read(x, to),
            (Float, Text) if !s.is_spark() => s.write_float(x),
            (Date | Timestamp, Text) if !s.is_spark() => {
                let (days, (first, last)) =
                    (if from == Date { count } else { with(FloorQuotient, DAY) }, PLAIN_DAYS.into_inner());
                s.limit(
                    term!(s, Boolean, "{days} NOT BETWEEN {first} AND {last}"),
                    "DuckDB writes years outside 1 to 9999 in another way",
                );
                s.cast_to(x, to)
            }
            (_, Text) | (Boolean, _) | (Integer, Float) | (Timestamp, Date) => s.cast_to(x, to),
            (Float | Integer, Boolean) => term!(s, to, "{x} <> 0"),
            (Float, Integer) => s.truncate(x),
            (Float, _) => s.truncate(s.arithmetic(Multiply, x, s.float(SECOND as f64))),
            (Integer, _) => with(Multiply, SECOND),
            (Date, _) => with(Multiply, DAY),
            (Timestamp | Instant, Integer) => with(FloorQuotient, SECOND),
            _ => s.arithmetic(Divide, s.cast_to(count, Float), s.float(SECOND as f64)),
        }
    }

    /// As Java writes a float, from DuckDB's digits: `1.0`, `1.5E7`, `Infinity`.
    fn write_float(&self, x: Term) -> Term {
        let (s, written) = (self, term!(self, Text, "CAST(abs({x}) AS VARCHAR)"));
        let mantissa = term!(s, Text, "split_part({written}, 'e', 1)");
        let digits = term!(s, Text, "ltrim(replace({mantissa}, '.', ''), '0')");
        let places = format!("length(split_part({mantissa}, '.', 2))");
        let exponent =
            format!("coalesce(try_cast(split_part({written}, 'e', 2) AS INT), 0) + length({digits}) - {places} - 1");
        let long = term!(
            s,
            Text,
            "{digits}[1] || '.' || coalesce(nullif(rtrim({digits}[2:], '0'), ''), '0') || 'E' || ({exponent})"
        );
        let plain = format!("WHEN {x} = 0 OR (abs({x}) >= 1e-3 AND abs({x}) < 1e7) THEN {written}");
        let size = term!(s, Text, "CASE WHEN isinf({x}) THEN 'Infinity' {plain} ELSE {long} END");
        term!(s, Text, "CASE WHEN isnan({x}) THEN 'NaN' WHEN signbit({x}) THEN '-' || {size} ELSE {size} END")
    }

    fn truncate(&self, x: Term) -> Term {
        let (edge, most, least) = (self.float(i64::MAX as f64), self.integer(i64::MAX), self.integer(i64::MIN));
        let ends = format!("WHEN {x} = {edge} THEN {most} WHEN {x} = -{edge} THEN {least}");
        term!(self, Integer, "try_cast({x} AS BIGINT)", "CASE {ends} ELSE try_cast(trunc({x}) AS BIGINT) END")
    }

    /// Without the spaces and control characters around it.
    pub fn trimmed(&self, text: Term) -> Term {
        let padding = self.own_regex(r"^[\x00- \x7f]+|[\x00- \x7f]+$");
        term!(self, Text, "regexp_replace({text}, {padding}, '')", "regexp_replace({text}, {padding}, '', 'g')")
    }

    /// DuckDB's own casts take other spellings than Spark's.
    fn read(&self, text: Term, to: Type) -> Term {
        let (s, name) = (self, self.dialect.type_name(to));
        if s.is_spark() {
            return term!(s, to, "try_cast({text} AS {name})");
        }
        let text = s.trimmed(text);
        let is = |pattern: &str| s.matches(text, s.own_regex(pattern));
        match to {
            Float => {
                let is_number = is("^[+-]?([0-9]+[.]?[0-9]*|[.][0-9]+)([eE][+-]?[0-9]+)?[dDfF]?$");
                let is_word = is("^((?i-u:[+-]?inf(inity)?|nan)|[+-]NaN)$");
                term!(
                    s,
                    to,
                    "try_cast(CASE WHEN {is_number} THEN rtrim({text}, 'dDfF') \
                     WHEN {is_word} THEN {text} END AS DOUBLE)"
                )
            }
            Integer => s.formula(to, format!("try_cast({} AS BIGINT)", s.only_if(is("^[+-]?[0-9]+$"), text))),
            Date => s.read_date(text),
            _ => {
                let [yes, no] = ["'true', 't', 'yes', 'y', '1'", "'false', 'f', 'no', 'n', '0'"];
                term!(s, to, "CASE WHEN lower({text}) IN ({yes}) THEN true WHEN lower({text}) IN ({no}) THEN false END")
            }
        }
    }
}
