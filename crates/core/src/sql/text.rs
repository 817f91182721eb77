//! Functions of text. The engines differ at most edges, so positions are worked out here.

use super::terms::{Sql, Term, joined};
use crate::expr::Text as Function;
use crate::types::Type::{Boolean, Integer, Text};
use crate::types::Value;

/// No text is longer, and twice it fits the 32 bits that Spark's functions take.
const LONGEST: i64 = 1_000_000_000;

impl Sql {
    /// A count, held within these limits.
    fn clamped(&self, n: Term, low: i64, high: i64) -> Term {
        match self.value(n) {
            Some(Value::Integer(n)) => self.integer(n.clamp(low, high)),
            _ => term!(self, Integer, "CASE WHEN {n} < {low} THEN {low} WHEN {n} > {high} THEN {high} ELSE {n} END"),
        }
    }

    pub fn text(&self, function: Function, args: &[Term]) -> Term {
        let (s, x, second, last) = (self, args[0], args[args.len().min(2) - 1], args[args.len() - 1]);
        let count = |n: Term| s.clamped(n, -LONGEST, LONGEST);
        let is_positive = |n: Term| matches!(s.value(n), Some(Value::Integer(1..)));
        match function {
            Function::Upper | Function::Lower | Function::Capitalise => s.change_case(function, x),
            // DuckDB's own keeps accents with their letters.
            Function::Reverse => {
                term!(s, Text, "reverse({x})", "array_to_string(list_reverse(string_split({x}, '')), '')")
            }
            Function::Length => term!(s, Integer, "CAST(length({x}) AS BIGINT)", "length({x})"),
            Function::Trim { start, end } => {
                let (side, name) = [("TRAILING", "rtrim"), ("LEADING", "ltrim"), ("BOTH", "trim")]
                    [usize::from(start) * (1 + usize::from(end))];
                term!(s, Text, "trim({side} {last} FROM {x})", "{name}({x}, {last})")
            }
            Function::Substring => {
                let (from, length) = (count(second), count(last));
                if s.is_spark() || (is_positive(from) && is_positive(length)) {
                    return term!(s, Text, "substr({x}, {from}, {length})");
                }
                let start = term!(
                    s,
                    Integer,
                    "CASE WHEN {from} < 0 THEN length({x}) + {from} WHEN {from} = 0 THEN 0 ELSE {from} - 1 END"
                );
                let (skipped, end) =
                    (s.clamped(start, 0, LONGEST), s.clamped(term!(s, Integer, "{start} + {length}"), 0, LONGEST));
                term!(s, Text, "substr(substr({x}, 1, {end}), {skipped} + 1)")
            }
            Function::Right => {
                let skipped = s.clamped(s.formula(Integer, format!("length({x}) - {}", count(last))), 0, LONGEST);
                term!(s, Text, "substr({x}, {skipped} + 1)")
            }
            Function::Concat if args.len() == 1 => x,
            Function::Concat => s.formula(Text, joined(args, " || ")),
            Function::Join => s.formula(
                Text,
                format!("concat_ws({}{})", joined(args, ", "), if args.len() == 1 { ", ''" } else { "" }),
            ),
            Function::Replace => term!(s, Text, "replace({x}, {second}, {last})"),
            Function::Translate => term!(s, Text, "translate({x}, {second}, {last})"),
            Function::SplitPart => {
                let part = if is_positive(last) {
                    count(last)
                } else {
                    s.only_if(term!(s, Boolean, "{last} <> 0"), count(last))
                };
                let whole = format!(
                    "WHEN {second} <> '' THEN split_part({x}, {second}, {part}) WHEN abs({part}) = 1 THEN {x} ELSE ''"
                );
                term!(
                    s,
                    Text,
                    "split_part({x}, {second}, {part})",
                    "CASE WHEN {x} IS NULL OR {second} IS NULL OR {part} IS NULL THEN NULL {whole} END"
                )
            }
            Function::SubstringIndex if s.is_spark() => {
                s.formula(Text, format!("substring_index({x}, {second}, {})", count(last)))
            }
            Function::SubstringIndex => {
                let starts = format!(
                    "list_filter(range(1, length({x}) + 1), lambda _at: starts_with(substr({x}, _at), {second}))"
                );
                let found = s.formula(Integer, format!("{starts}[{}]", count(last)));
                let ends = format!(
                    "WHEN {x} IS NULL OR {second} IS NULL OR {last} IS NULL THEN NULL \
                     WHEN {second} = '' OR {last} = 0 THEN ''"
                );
                let part = format!(
                    "WHEN {last} > 0 THEN substr({x}, 1, {found} - 1) ELSE substr({x}, {found} + length({second}))"
                );
                term!(s, Text, "CASE {ends} WHEN {found} IS NULL THEN {x} {part} END")
            }
            Function::PadStart | Function::PadEnd => {
                let (name, most) = (if function == Function::PadStart { "lpad" } else { "rpad" }, Function::MAX_GROWTH);
                let width = term!(
                    s,
                    Integer,
                    "CAST(CASE WHEN {second} < 0 THEN 0 WHEN {second} <= {most} THEN {second} END AS INT)"
                );
                term!(
                    s,
                    Text,
                    "{name}({x}, {width}, {last})",
                    "CASE WHEN {last} = '' THEN substr({x}, 1, {width}) ELSE {name}({x}, {width}, {last}) END"
                )
            }
            Function::Repeat => {
                let (times, most) = (s.clamped(last, 0, LONGEST), Function::MAX_GROWTH);
                term!(
                    s,
                    Text,
                    "repeat({x}, CASE WHEN {times} <= 1 OR {times} * length({x}) <= {most} THEN {times} END)"
                )
            }
            Function::StartsWith => term!(s, Boolean, "startswith({x}, {last})", "starts_with({x}, {last})"),
            Function::EndsWith => term!(s, Boolean, "endswith({x}, {last})", "ends_with({x}, {last})"),
            Function::Find if s.value(last) == Some(Value::Integer(1)) => {
                term!(s, Integer, "CAST(instr({x}, {second}) AS BIGINT)")
            }
            Function::Find => {
                let from = s.clamped(last, 1, LONGEST);
                let found = term!(s, Integer, "instr(substr({x}, {from}), {second})");
                let ends = format!(
                    "WHEN {found} IS NULL THEN NULL WHEN {last} < 1 OR {found} = 0 THEN 0 WHEN {second} = '' THEN 1"
                );
                term!(s, Integer, "CASE {ends} ELSE {found} + {from} - 1 END")
            }
        }
    }

    /// DuckDB changes each letter into one other, whatever stands beside it.
    fn change_case(&self, function: Function, x: Term) -> Term {
        let s = self;
        let refuse = |letters: &str| {
            let why = "DuckDB changes the case of some letters in another way, and this text has one";
            s.limit(s.matches(x, s.own_regex(&format!("[{letters}]"))), why);
        };
        let growing = || ('\u{100}'..='\u{ffff}').filter(|ch| ch.to_uppercase().len() > 1).collect::<String>();
        let lower = |x: &str| format!("lower(replace({x}, 'İ', 'i' || chr(775)))");
        match function {
            Function::Upper if s.is_spark() => term!(s, Text, "upper({x})"),
            Function::Lower if s.is_spark() => term!(s, Text, "lower({x})"),
            _ if s.is_spark() => term!(s, Text, "initcap({x})"),
            Function::Upper => {
                refuse(&growing());
                term!(s, Text, "upper(replace({x}, 'ß', 'SS'))")
            }
            Function::Lower => {
                refuse("Σ");
                s.formula(Text, lower(&x.to_string()))
            }
            _ => {
                refuse(&(growing() + "ΣǄ-ǌǱ-ǳა-ჿ"));
                let word =
                    format!("CASE _word[1] WHEN 'ß' THEN 'Ss' ELSE upper(_word[1]) END || {}", lower("_word[2:]"));
                term!(s, Text, "array_to_string(list_transform(string_split({x}, ' '), lambda _word: {word}), ' ')")
            }
        }
    }
}
