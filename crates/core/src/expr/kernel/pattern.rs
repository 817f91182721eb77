//! Regular expressions and `like` patterns.

use regex::Regex;

use super::{Baked, write_texts};
use crate::column::{Texts, Truth};
use crate::error::{Error, Result};

pub type Pattern = Baked<String, Regex>;

impl Pattern {
    pub fn regex(source: &str) -> Result<Self> {
        let regex = Regex::new(source).map_err(|error| {
            let error = error.to_string();
            let reason = error.lines().last().unwrap_or_default().trim_start_matches("error: ").trim_end_matches('.');
            Error::recipe(format!("The regular expression '{source}' can't be used: {reason}."))
        })?;
        Ok(Self::bake(source.into(), regex))
    }

    pub fn like(pattern: &str, escape: char) -> Result<Self> {
        let (mut regex, mut chars) = (String::from(r"(?s)\A"), pattern.chars());
        while let Some(ch) = chars.next() {
            let literal = match ch {
                _ if ch == escape => {
                    chars.next().filter(|&next| ['%', '_', escape].contains(&next)).ok_or_else(|| {
                        Error::recipe(format!(
                            "In the pattern '{pattern}', {escape} may only come before %, _ or itself."
                        ))
                    })?
                }
                '%' | '_' => {
                    regex.push_str(if ch == '%' { ".*" } else { "." });
                    continue;
                }
                _ => ch,
            };
            regex.push_str(&regex::escape(literal.encode_utf8(&mut [0; 4])));
        }
        Self::regex(&(regex + r"\z"))
    }

    /// `number`, if the pattern has such a group.
    pub fn group(&self, number: i64) -> Result<usize> {
        usize::try_from(number).ok().filter(|&group| group < self.built().captures_len()).ok_or_else(|| {
            let source = self.source();
            Error::recipe(format!(
                "The regular expression '{source}' has no group {number}. Group 0 is the whole match."
            ))
        })
    }

    pub(super) fn matches(&self, texts: &Texts, out: &mut Vec<Truth>) {
        out.extend(texts.iter().map(|text| Truth::from(text.map(|text| self.built().is_match(text)))));
    }

    pub(super) fn extract(&self, texts: &Texts, group: usize, out: &mut Texts) {
        let mut groups = self.built().capture_locations();
        for text in texts.iter() {
            out.push(text.map(|text| {
                let span = self.built().captures_read(&mut groups, text).and_then(|_| groups.get(group));
                span.map_or("", |(start, end)| &text[start..end])
            }));
        }
    }

    /// Unlike `replace_all`, and like Java, this counts an empty match straight after another match.
    pub(super) fn substitute(&self, texts: &Texts, replacement: &Replacement, out: &mut Texts) {
        let mut groups = self.built().capture_locations();
        write_texts(texts.cells().len(), out, |row, result| {
            let (text, mut copied, mut from) = (texts.get(row)?, 0, 0);
            while from <= text.len()
                && let Some(found) = self.built().captures_read_at(&mut groups, text, from)
            {
                result.push_str(&text[copied..found.start()]);
                for piece in &replacement.0 {
                    match *piece {
                        Piece::Char(ch) => result.push(ch),
                        Piece::Group(group) => result.extend(groups.get(group).map(|(start, end)| &text[start..end])),
                    }
                }
                copied = found.end();
                from =
                    copied + if found.is_empty() { text[copied..].chars().next().map_or(1, char::len_utf8) } else { 0 };
            }
            result.push_str(&text[copied..]);
            Some(())
        });
    }
}

/// What replaces a match, in Java's spelling: `$1` or `${name}` is a group, and a backslash escapes.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Replacement(Vec<Piece>);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Piece {
    Char(char),
    Group(usize),
}

impl Replacement {
    pub fn pieces(&self) -> &[Piece] {
        &self.0
    }

    pub fn new(written: &str, pattern: &Pattern) -> Result<Self> {
        let malformed = || {
            Error::recipe(format!(
                "The replacement '{written}' can't be used. `$` comes before a group's number, and a backslash \
                 before a character to keep as it is."
            ))
        };
        let (mut pieces, mut chars) = (Vec::new(), written.chars().peekable());
        while let Some(ch) = chars.next() {
            pieces.push(match ch {
                '\\' => Piece::Char(chars.next().ok_or_else(malformed)?),
                '$' if chars.next_if_eq(&'{').is_some() => {
                    let name: String = chars.by_ref().take_while(|&ch| ch != '}').collect();
                    let group = pattern.built().capture_names().position(|known| known == Some(&name));
                    Piece::Group(group.ok_or_else(malformed)?)
                }
                '$' => {
                    let mut group =
                        pattern.group(chars.next().and_then(|ch| ch.to_digit(10)).ok_or_else(malformed)?.into())?;
                    // A further digit belongs to the number only if that group exists.
                    while let Some(digit) = chars.peek().and_then(|ch| ch.to_digit(10))
                        && let Ok(longer) = pattern.group(group as i64 * 10 + i64::from(digit))
                    {
                        group = longer;
                        chars.next();
                    }
                    Piece::Group(group)
                }
                _ => Piece::Char(ch),
            });
        }
        Ok(Self(pieces))
    }
}
