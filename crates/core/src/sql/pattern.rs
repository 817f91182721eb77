//! Regular expressions, spelt out again from their meaning: `\d`, `.`, `$` and `(?i)` differ between engines.

use regex_syntax::hir::{Class, Hir, HirKind, Look};

use super::terms::{Refusal, Sql, Term, Written};
use crate::expr::{Pattern, Replacement, Substituted};
use crate::types::Type::{Boolean, Text};

fn parse(source: &str) -> Hir {
    regex_syntax::parse(source).expect("the pattern has been compiled")
}

/// A backslash makes a literal of Spark's hard to read, so brackets are used where they can be.
fn character(ch: char, in_class: bool) -> String {
    match ch {
        '\\' | '^' | '[' | ']' => format!("\\{ch}"),
        '-' | '&' if in_class => format!("\\{ch}"),
        _ if ch.is_control() || (!ch.is_ascii() && !ch.is_alphanumeric()) => format!("\\x{{{:x}}}", u32::from(ch)),
        _ if !in_class && "$.|?*+(){}".contains(ch) => format!("[{ch}]"),
        _ => ch.into(),
    }
}

fn class(class: &Class) -> String {
    let mut class = match class {
        Class::Unicode(class) => class.clone(),
        Class::Bytes(class) => class.to_unicode_class().expect("a pattern of text has no other bytes"),
    };
    let mut others = class.clone();
    others.negate();
    let is_negated = class.ranges().last().is_none_or(|range| range.end() == char::MAX) && !others.ranges().is_empty();
    if others.ranges().is_empty() {
        return "(?s:.)".into();
    } else if is_negated {
        class = others;
    }
    let ranges = class.ranges().iter().map(|range| match (character(range.start(), true), range.end()) {
        (start, end) if end == range.start() => start,
        (start, end) => format!("{start}-{}", character(end, true)),
    });
    format!("[{}{}]", if is_negated { "^" } else { "" }, ranges.collect::<String>())
}

impl Sql {
    fn spelt(&self, hir: &Hir) -> Result<String, Refusal> {
        let each = |parts: &[Hir]| parts.iter().map(|part| self.spelt(part)).collect::<Result<Vec<_>, _>>();
        Ok(match hir.kind() {
            HirKind::Empty => String::new(),
            HirKind::Literal(text) => String::from_utf8_lossy(&text.0).chars().map(|ch| character(ch, false)).collect(),
            HirKind::Class(_) if *hir == parse(r"\d") => r"\p{Nd}".into(),
            HirKind::Class(set) => class(set),
            HirKind::Look(look) => match (look, self.is_spark()) {
                (Look::Start, _) => "^",
                (Look::End, _) => self.dialect.pick("(?!(?s:.))", "$"),
                (Look::StartLF, _) => self.dialect.pick(r"(?<![^\n])", "(?m:^)"),
                (Look::EndLF, _) => self.dialect.pick(r"(?![^\n])", "(?m:$)"),
                (Look::WordUnicode, true) => r"(?U:\b)",
                (Look::WordUnicodeNegate, true) => r"(?U:\B)",
                (Look::WordAscii, false) => r"\b",
                _ => return Err(Refusal::in_expression("a pattern with this kind of word or line boundary")),
            }
            .into(),
            HirKind::Repetition(repeated) => {
                let times = match (repeated.min, repeated.max) {
                    (min, max) if min.max(max.unwrap_or(0)) > 1000 && !self.is_spark() => {
                        return Err(Refusal::in_expression("a pattern that repeats over 1,000 times"));
                    }
                    (0, None) => "*".into(),
                    (1, None) => "+".into(),
                    (0, Some(1)) => "?".into(),
                    (min, Some(max)) if min == max => format!("{{{min}}}"),
                    (min, max) => format!("{{{min},{}}}", max.map(|max| max.to_string()).unwrap_or_default()),
                };
                let (inner, lazily) = (self.spelt(&repeated.sub)?, if repeated.greedy { "" } else { "?" });
                let is_one = inner.len() == 1
                    || matches!(repeated.sub.kind(), HirKind::Class(_) | HirKind::Capture(_) | HirKind::Alternation(_));
                if is_one { format!("{inner}{times}{lazily}") } else { format!("(?:{inner}){times}{lazily}") }
            }
            HirKind::Capture(group) => format!("({})", self.spelt(&group.sub)?),
            HirKind::Concat(parts) => each(parts)?.concat(),
            HirKind::Alternation(parts) => format!("(?:{})", each(parts)?.join("|")),
        })
    }

    pub fn regex(&self, source: &str) -> Written {
        self.spelt(&parse(source)).map(|text| self.string(&text))
    }

    /// For a pattern that both engines can run.
    pub fn own_regex(&self, source: &str) -> Term {
        self.regex(source).ok().expect("a plain pattern")
    }

    pub fn matches(&self, text: Term, regex: Term) -> Term {
        term!(self, Boolean, "regexp_like({text}, {regex})", "regexp_matches({text}, {regex})")
    }

    fn group(&self, group: usize) -> Result<usize, Refusal> {
        Some(group)
            .filter(|&group| group < 10 || self.is_spark())
            .ok_or_else(|| Refusal::in_expression("a group past the ninth"))
    }

    pub fn extract(&self, text: Term, pattern: &Pattern, group: usize) -> Written {
        let (regex, group) = (self.regex(pattern.source())?, self.group(group)?);
        Ok(term!(self, Text, "regexp_extract({text}, {regex}, {group})"))
    }

    pub fn substitute(&self, text: Term, pattern: &Pattern, with: &Replacement) -> Written {
        let hir = parse(pattern.source());
        // DuckDB skips an empty match that follows another, and Spark finds one inside an emoji.
        let is_anchored = hir.properties().look_set_prefix().contains(Look::Start);
        if hir.properties().minimum_len() == Some(0) && !is_anchored && !with.pieces().is_empty() {
            return Err(Refusal::in_expression(format!(
                "a replacement for '{}', a pattern that matches empty text",
                pattern.source()
            )));
        }
        let (mut written, mut follows_group) = (String::new(), false);
        for piece in with.pieces() {
            match *piece {
                Substituted::Group(group) => {
                    written += &format!("{}{}", self.dialect.pick('$', '\\'), self.group(group)?)
                }
                Substituted::Char(ch) => {
                    let is_special = self.is_spark() && (ch == '$' || (follows_group && ch.is_ascii_digit()));
                    written.extend((is_special || ch == '\\').then_some('\\').into_iter().chain([ch]));
                }
            }
            follows_group = matches!(piece, Substituted::Group(_));
        }
        let (regex, with) = (self.regex(pattern.source())?, self.string(&written));
        Ok(term!(self, Text, "regexp_replace({text}, {regex}, {with})", "regexp_replace({text}, {regex}, {with}, 'g')"))
    }
}
