//! Functions of text. Positions and lengths count characters, from 1.

use super::write_texts;
use crate::column::{Column, Truth};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Text {
    Upper,
    Lower,
    Capitalise,
    Reverse,
    Length,
    /// The text, and the characters to take off.
    Trim {
        start: bool,
        end: bool,
    },
    Substring,
    Right,
    Concat,
    /// Spark's `concat_ws`.
    Join,
    Replace,
    Translate,
    SplitPart,
    SubstringIndex,
    PadStart,
    PadEnd,
    Repeat,
    StartsWith,
    EndsWith,
    /// The text, what to find, and where to start.
    Find,
}

impl Text {
    /// The most characters that padding or repeating may make.
    pub const MAX_GROWTH: i64 = 1_000_000;

    pub(super) fn apply(self, args: &[&Column], out: &mut Column) {
        let rows = args[0].len();
        let text = |arg: usize, row: usize| args[arg].texts().get(row);
        let number = |arg: usize, row: usize| args[arg].integers()[row];
        match (self, out) {
            (Self::Length, out) => out.integers_mut().extend((0..rows).map(|row| text(0, row).map(length))),
            (Self::Find, out) => {
                out.integers_mut()
                    .extend((0..rows).map(|row| Some(find(text(0, row)?, text(1, row)?, number(2, row)?))));
            }
            (_, Column::Booleans(out)) => out.extend((0..rows).map(|row| {
                let has = |(text, part): (&str, &str)| match self {
                    Self::StartsWith => text.starts_with(part),
                    _ => text.ends_with(part),
                };
                Truth::from(text(0, row).zip(text(1, row)).map(has))
            })),
            (Self::Trim { .. } | Self::Substring | Self::Right | Self::SplitPart | Self::SubstringIndex, out) => {
                (0..rows).for_each(|row| out.texts_mut().push(self.part(args, row)));
            }
            (_, out) => write_texts(rows, out.texts_mut(), |row, result| self.write(args, row, result)),
        }
    }

    /// The result of a function that picks a part of its first argument.
    fn part<'a>(self, args: &[&'a Column], row: usize) -> Option<&'a str> {
        let (text, number) = (|arg: usize| args[arg].texts().get(row), |arg: usize| args[arg].integers()[row]);
        let whole = text(0)?;
        Some(match self {
            Self::Trim { start, end } => {
                let unwanted = text(1)?;
                let rest = if start { whole.trim_start_matches(|ch| unwanted.contains(ch)) } else { whole };
                if end { rest.trim_end_matches(|ch| unwanted.contains(ch)) } else { rest }
            }
            Self::Substring => {
                let start = match number(1)? {
                    from_end @ ..0 => length(whole) + from_end,
                    position => (position - 1).max(0),
                };
                let end = start.saturating_add(number(2)?);
                &whole[offset(whole, start.min(end))..offset(whole, end)]
            }
            Self::Right => &whole[offset(whole, length(whole).saturating_sub(number(1)?))..],
            Self::SplitPart => split_part(whole, text(1)?, number(2)?)?,
            _ => substring_index(whole, text(1)?, number(2)?),
        })
    }

    fn write(self, args: &[&Column], row: usize, result: &mut String) -> Option<()> {
        let (text, number) = (|arg: usize| args[arg].texts().get(row), |arg: usize| args[arg].integers()[row]);
        let first = text(0)?;
        match self {
            Self::Upper if first.is_ascii() => {
                result.push_str(first);
                result.make_ascii_uppercase();
            }
            Self::Lower if first.is_ascii() => {
                result.push_str(first);
                result.make_ascii_lowercase();
            }
            Self::Upper => *result = first.to_uppercase(),
            Self::Lower => *result = first.to_lowercase(),
            Self::Capitalise => capitalise(first, result),
            Self::Reverse => result.extend(first.chars().rev()),
            Self::Concat => (0..args.len()).try_for_each(|arg| text(arg).map(|part| result.push_str(part)))?,
            Self::Join => join((1..args.len()).filter_map(text), first, result),
            Self::Replace => match (text(1)?, text(2)?) {
                ("", _) => result.push_str(first),
                (old, new) => join(first.split(old), new, result),
            },
            Self::Translate => {
                let (old, new) = (text(1)?, text(2)?);
                let swap = |ch| old.chars().position(|old| old == ch).map_or(Some(ch), |place| new.chars().nth(place));
                result.extend(first.chars().filter_map(swap));
            }
            Self::Repeat => {
                let times = if first.is_empty() { number(1).map(|_| 0)? } else { number(1)?.max(0) };
                (times <= 1 || times.checked_mul(length(first))? <= Self::MAX_GROWTH).then_some(())?;
                result.extend(std::iter::repeat_n(first, times as usize));
            }
            _ => {
                let width = number(1).filter(|&width| width <= Self::MAX_GROWTH)?.max(0);
                let kept = &first[..offset(first, width)];
                result.extend(text(2)?.chars().cycle().take((width - length(kept)) as usize));
                result.insert_str(if self == Self::PadStart { result.len() } else { 0 }, kept);
            }
        }
        Some(())
    }
}

fn length(text: &str) -> i64 {
    text.chars().count() as i64
}

/// The byte at which so many characters end.
fn offset(text: &str, characters: i64) -> usize {
    let characters = usize::try_from(characters).unwrap_or(0).min(text.len());
    if text.as_bytes()[..characters].is_ascii() {
        return characters;
    }
    text.char_indices().nth(characters).map_or(text.len(), |(offset, _)| offset)
}

fn find(text: &str, part: &str, start: i64) -> i64 {
    if start < 1 || part.is_empty() {
        return i64::from(start >= 1);
    }
    let skipped = offset(text, start - 1);
    text[skipped..].find(part).map_or(0, |found| length(&text[..skipped + found]) + 1)
}

fn join<'a>(parts: impl Iterator<Item = &'a str>, separator: &str, result: &mut String) {
    for (place, part) in parts.enumerate() {
        result.extend([if place > 0 { separator } else { "" }, part]);
    }
}

fn capitalise(text: &str, result: &mut String) {
    for word in text.split_inclusive(' ') {
        let Some(initial) = word.chars().next() else { continue };
        // A few letters have a title case that isn't their upper case.
        match initial {
            'Ǆ'..='ǆ' => result.push('ǅ'),
            'Ǉ'..='ǉ' => result.push('ǈ'),
            'Ǌ'..='ǌ' => result.push('ǋ'),
            'Ǳ'..='ǳ' => result.push('ǲ'),
            'ა'..='ჿ' => result.push(initial),
            _ => {
                let mut upper = initial.to_uppercase();
                result.extend(upper.next().into_iter().chain(upper.flat_map(char::to_lowercase)));
            }
        }
        result.extend(word.to_lowercase().chars().skip(initial.to_lowercase().len()));
    }
}

fn split_part<'a>(text: &'a str, separator: &str, part: i64) -> Option<&'a str> {
    let skipped = usize::try_from(part.unsigned_abs().checked_sub(1)?).unwrap_or(usize::MAX);
    let found = match part {
        _ if separator.is_empty() => (skipped == 0).then_some(text),
        1.. => text.split(separator).nth(skipped),
        // Splitting from the right would cut `aaa` at `aa` differently.
        _ => text.matches(separator).count().checked_sub(skipped).and_then(|place| text.split(separator).nth(place)),
    };
    Some(found.unwrap_or(""))
}

/// The text before so many separators, or after so many from the end. They may overlap.
fn substring_index<'a>(text: &'a str, separator: &str, count: i64) -> &'a str {
    if separator.is_empty() || count == 0 {
        return "";
    }
    let mut starts = text.char_indices().map(|(start, _)| start).filter(|&start| text[start..].starts_with(separator));
    let skipped = usize::try_from(count.unsigned_abs() - 1).unwrap_or(usize::MAX);
    if count > 0 {
        starts.nth(skipped).map_or(text, |start| &text[..start])
    } else {
        starts.nth_back(skipped).map_or(text, |start| &text[start + separator.len()..])
    }
}
