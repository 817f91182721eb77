//! A file's punctuation, and the stretches of text in which delimiters and line breaks mean nothing.

use std::ops::Range;

use memchr::memchr2;

#[derive(Clone, Debug)]
pub struct Dialect {
    /// A line feed, if rows aren't divided.
    pub delimiter: u8,
    pub quote: Option<u8>,
    pub escape: Option<u8>,
    pub comment: Option<String>,
    /// Whether a line break between quotes counts in line numbers. In a spreadsheet it doesn't.
    pub counts_quoted_breaks: bool,
}

/// A quoted field with its quotes, or a comment without its line break.
#[derive(Clone, Debug)]
pub struct Span {
    pub range: Range<usize>,
    pub kind: SpanKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SpanKind {
    Quoted,
    /// Quoted, and holding a doubled or escaped quote.
    Escaped,
    Unclosed,
    Comment,
}

pub fn is_break(byte: u8) -> bool {
    matches!(byte, b'\n' | b'\r')
}

/// Counts line ends of all three kinds.
pub fn count_lines(bytes: &[u8]) -> u64 {
    let lone_returns = memchr::memchr_iter(b'\r', bytes).filter(|&at| bytes.get(at + 1) != Some(&b'\n'));
    (memchr::memchr_iter(b'\n', bytes).count() + lone_returns.count()) as u64
}

impl Dialect {
    /// Whole lines, with nothing special inside them.
    pub const LINES: Self =
        Self { delimiter: b'\n', quote: None, escape: None, comment: None, counts_quoted_breaks: true };

    /// The spans of `bytes`, which start at the start of a row. A quote opens a field only at that field's start.
    pub fn spans(&self, bytes: &[u8]) -> Vec<Span> {
        let comment = self.comment.as_deref().map(str::as_bytes).filter(|comment| !comment.is_empty());
        let comment_byte = comment.map(|comment| comment[0]);
        let (Some(first), Some(second)) = (self.quote.or(comment_byte), comment_byte.or(self.quote)) else {
            return Vec::new();
        };
        let (mut spans, mut from) = (Vec::new(), 0);
        while let Some(at) = memchr2(first, second, &bytes[from..]).map(|found| from + found) {
            from = at + 1;
            let starts_line = at == 0 || is_break(bytes[at - 1]);
            let (end, kind) = if starts_line && comment.is_some_and(|comment| bytes[at..].starts_with(comment)) {
                (memchr2(b'\n', b'\r', &bytes[at..]).map_or(bytes.len(), |found| at + found), SpanKind::Comment)
            } else if Some(bytes[at]) == self.quote && self.is_edge(bytes[..at].iter().rev()) {
                self.close(bytes, at)
            } else {
                continue;
            };
            spans.push(Span { range: at..end, kind });
            from = from.max(end);
        }
        spans
    }

    /// Whether only spaces come before the field ends, in the direction of `bytes`.
    pub fn is_edge<'a>(&self, mut bytes: impl Iterator<Item = &'a u8>) -> bool {
        let next = bytes.find(|&&byte| byte == self.delimiter || !matches!(byte, b' ' | b'\t'));
        next.is_none_or(|&byte| byte == self.delimiter || is_break(byte))
    }

    fn close(&self, bytes: &[u8], open: usize) -> (usize, SpanKind) {
        let (quote, mut from, mut kind) = (bytes[open], open + 1, SpanKind::Quoted);
        while let Some(at) = memchr2(quote, self.escape.unwrap_or(quote), &bytes[from..]).map(|found| from + found) {
            if self.escapes(&bytes[at..]) {
                (from, kind) = (at + 2, SpanKind::Escaped);
            } else if bytes[at] == quote {
                return (at + 1, kind);
            } else {
                from = at + 1;
            }
        }
        (bytes.len(), SpanKind::Unclosed)
    }

    /// Whether the first of these bytes, inside quotes, makes the second stand for itself.
    fn escapes(&self, bytes: &[u8]) -> bool {
        let [first, second, ..] = *bytes else { return false };
        let (first, second) = (Some(first), Some(second));
        (first == self.quote || first == self.escape) && (second == self.quote || second == first)
    }

    /// Takes the escapes out of a quoted field. It keeps its quotes, and is filled up with spaces after them.
    pub fn unescape(&self, field: &mut [u8]) {
        let (mut from, mut to, last) = (1, 1, field.len() - 1);
        while from <= last {
            from += usize::from(self.escapes(&field[from.min(last)..last]));
            field[to] = field[from];
            (from, to) = (from + 1, to + 1);
        }
        field[to..].fill(b' ');
    }
}
