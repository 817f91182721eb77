//! Rows from JSON, and answers as JSON. Floats keep every bit both ways, and integers every digit.

use std::borrow::Cow;
use std::cell::RefCell;
use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use hyper::StatusCode;
use samefit_core::Value;
use samefit_core::online::{Answer, Cell, Datum, Row};
use serde::de::{self, DeserializeSeed, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

use super::routes::Refusal;

pub const MOST_ROWS: usize = 10_000;

/// How deep the lists and maps in one value may go.
const DEEPEST: usize = 32;

#[derive(Default)]
pub struct Body<'a> {
    pub is_array: bool,
    pub rows: Vec<Row<'a>>,
    /// Each row's values as they were written, which is how they pass through.
    written: Vec<Vec<&'a str>>,
    /// The field that is being read.
    field: Option<Cow<'a, str>>,
}

impl<'a> Body<'a> {
    pub fn parse(bytes: &'a [u8]) -> Result<Self, Refusal> {
        let text = str::from_utf8(bytes).map_err(|_| Refusal::new(StatusCode::BAD_REQUEST, "The body isn't UTF-8."))?;
        let (mut body, mut json) = (Self::default(), serde_json::Deserializer::from_str(text));
        let Err(error) = json.deserialize_any(Rows(&mut body)).and_then(|()| json.end()) else {
            return Ok(body);
        };
        if body.rows.len() > MOST_ROWS {
            let message = format!("A request can have up to {MOST_ROWS} rows. Send fewer at a time.");
            return Err(Refusal::new(StatusCode::PAYLOAD_TOO_LARGE, message));
        }
        let field = body.field.map(|name| name.chars().take(200).collect::<String>());
        let message = match &field {
            Some(name) => format!("`{name}` can't be read: {error}. Write JSON, with null for a missing value."),
            None => format!("The body can't be read: {error}. Send a JSON object, or an array of them."),
        };
        let mut refusal = Refusal::new(StatusCode::BAD_REQUEST, message.chars().take(1000).collect::<String>());
        (refusal.error.column, refusal.error.row) = (field, body.is_array.then_some(body.rows.len()));
        Err(refusal)
    }

    /// An object for an object, and an array for an array.
    pub fn answer(&self, answers: &[Option<Answer>]) -> Vec<u8> {
        let mut out =
            Vec::with_capacity(answers.iter().flatten().map(|answer| 32 * answer.cells.len()).sum::<usize>() + 8);
        out.extend(self.is_array.then_some(b'['));
        for (at, (answer, written)) in answers.iter().zip(&self.written).enumerate() {
            out.extend((at > 0).then_some(b','));
            let Some(Answer { names, cells }) = answer else {
                out.extend_from_slice(b"null");
                continue;
            };
            out.push(b'{');
            KEYS.with_borrow_mut(|keys| {
                for (key, cell) in keys.of(names).zip(cells) {
                    out.extend_from_slice(key);
                    match cell {
                        Cell::Value(value) => write(value, &mut out),
                        &Cell::Passed(position) => out.extend_from_slice(written[position].as_bytes()),
                    }
                }
            });
            out.push(b'}');
        }
        out.extend(self.is_array.then_some(b']'));
        out
    }
}

/// What goes before each value of an answer with these names.
#[derive(Default)]
struct Keys {
    names: Arc<[String]>,
    text: Vec<u8>,
    places: Vec<Range<usize>>,
}

thread_local! {
    /// Those of the latest answer, which the next nearly always shares.
    static KEYS: RefCell<Keys> = RefCell::default();
}

impl Keys {
    fn of(&mut self, names: &Arc<[String]>) -> impl Iterator<Item = &[u8]> {
        if !Arc::ptr_eq(&self.names, names) {
            *self = Self { names: names.clone(), ..Self::default() };
            for name in names.iter() {
                let start = self.text.len();
                self.text.extend((start > 0).then_some(b','));
                write_text(name, &mut self.text);
                self.text.push(b':');
                self.places.push(start..self.text.len());
            }
        }
        self.places.iter().map(|place| &self.text[place.clone()])
    }
}

#[inline]
fn write(value: &Value, out: &mut Vec<u8>) {
    match *value {
        Value::Null => out.extend_from_slice(b"null"),
        Value::Boolean(b) => out.extend_from_slice(if b { b"true" } else { b"false" }),
        Value::Integer(digit @ 0..10) => out.push(b'0' + digit as u8),
        Value::Integer(n) => out.extend_from_slice(itoa::Buffer::new().format(n).as_bytes()),
        // JSON has no infinity, and this reads as one.
        Value::Float(x) if x.is_infinite() => out.extend_from_slice(if x > 0.0 { b"1e999" } else { b"-1e999" }),
        Value::Float(x) => out.extend_from_slice(zmij::Buffer::new().format_finite(x).as_bytes()),
        Value::Text(ref text) => write_text(text, out),
        ref time => write_text(&time.to_string(), out),
    }
}

fn write_text(text: &str, out: &mut Vec<u8>) {
    serde_json::to_writer(out, text).expect("a vector takes any bytes");
}

/// What a value that is known to be JSON stands for.
fn read(json: &str) -> Result<Datum, String> {
    Ok(Datum::Value(match json.as_bytes()[0] {
        b'n' => Value::Null,
        first @ (b't' | b'f') => Value::Boolean(first == b't'),
        b'"' if !json.contains('\\') => Value::Text(json[1..json.len() - 1].into()),
        b'"' => Value::Text(serde_json::from_str(json).map_err(|_| "an escape in it isn't a character")?),
        b'[' | b'{' if depth(json) > DEEPEST => return Err(format!("it is nested more than {DEEPEST} deep")),
        b'[' | b'{' => return Ok(Datum::Nested(json.into())),
        _ => match json.parse() {
            Ok(n) if json != "-0" => Value::Integer(n),
            _ => Value::Float(json.parse().map_err(|_| "it isn't a number")?),
        },
    }))
}

fn depth(json: &str) -> usize {
    let (mut bytes, mut is_text, mut depth, mut deepest) = (json.bytes(), false, 0, 0);
    while let Some(byte) = bytes.next() {
        match byte {
            b'\\' => _ = bytes.next(),
            b'"' => is_text = !is_text,
            b'[' | b'{' if !is_text => (depth, deepest) = (depth + 1, deepest.max(depth + 1)),
            b']' | b'}' if !is_text => depth -= 1,
            _ => {}
        }
    }
    deepest
}

/// Reads a row into the body or, at the top, an array of rows.
struct Rows<'b, 'a>(&'b mut Body<'a>);

impl<'a> DeserializeSeed<'a> for Rows<'_, 'a> {
    type Value = ();

    fn deserialize<D: Deserializer<'a>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_map(self)
    }
}

impl<'a> Visitor<'a> for Rows<'_, 'a> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a row")
    }

    fn visit_seq<A: SeqAccess<'a>>(self, mut rows: A) -> Result<(), A::Error> {
        self.0.is_array = true;
        while rows.next_element_seed(Rows(self.0))?.is_some() {
            if self.0.rows.len() > MOST_ROWS {
                return Err(de::Error::custom("too many rows"));
            }
        }
        Ok(())
    }

    fn visit_map<A: MapAccess<'a>>(self, mut fields: A) -> Result<(), A::Error> {
        #[derive(Deserialize)]
        struct Name<'a>(#[serde(borrow)] Cow<'a, str>);

        let width = self.0.rows.last().map_or(32, Vec::len);
        let (mut row, mut written) = (Vec::with_capacity(width), Vec::with_capacity(width));
        while let Some(Name(name)) = fields.next_key()? {
            let value = fields.next_value::<&RawValue>().map(RawValue::get);
            let (json, datum) = value
                .and_then(|json| Ok((json, read(json).map_err(de::Error::custom)?)))
                .inspect_err(|_| self.0.field = Some(name.clone()))?;
            row.push((name, datum));
            written.push(json);
        }
        self.0.rows.push(row);
        self.0.written.push(written);
        Ok(())
    }
}
