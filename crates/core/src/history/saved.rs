//! The bytes that an entity's state is kept as between events. Their layout is part of the format of online state.

use std::collections::VecDeque;

use indexmap::IndexSet;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::word::{MISSING, Word};
use crate::types::Value;

/// The texts that one entity's words number.
pub type Texts = IndexSet<String, foldhash::fast::RandomState>;

pub fn number(texts: &mut Texts, text: &str) -> Word {
    texts.get_index_of(text).unwrap_or_else(|| texts.insert_full(text.into()).0) as Word
}

pub fn append(bytes: &mut Vec<u8>, data: &(impl Serialize + ?Sized)) {
    *bytes = postcard::to_extend(data, std::mem::take(bytes)).expect("plain data");
}

pub struct Saver<'a> {
    pub bytes: &'a mut Vec<u8>,
    /// Present if the values are text, which is then written out: its numbers don't last.
    pub texts: Option<&'a Texts>,
}

impl Saver<'_> {
    pub fn put(&mut self, data: &impl Serialize) {
        append(self.bytes, data);
    }

    pub fn value(&mut self, word: Word) {
        match self.texts {
            Some(texts) => self.put(&(word != MISSING).then(|| &texts[word as usize])),
            None => self.put(&word.to_le_bytes()),
        }
    }

    pub fn values(&mut self, words: impl ExactSizeIterator<Item = Word>) {
        self.put(&words.len());
        words.for_each(|word| self.value(word));
    }

    /// Each time is written as its distance from the one before, which is shorter.
    pub fn rows(&mut self, rows: &VecDeque<(i64, Word)>) {
        self.put(&rows.len());
        let mut earlier = 0;
        for &(time, value) in rows {
            self.put(&time.wrapping_sub(std::mem::replace(&mut earlier, time)));
            self.value(value);
        }
    }
}

/// Reads what a [`Saver`] wrote. Each call gives `None` if the bytes are something else.
pub struct Loader<'a, 'b> {
    pub bytes: &'a mut &'b [u8],
    pub texts: Option<&'a mut Texts>,
}

impl<'b> Loader<'_, 'b> {
    pub fn take<T: Deserialize<'b>>(&mut self) -> Option<T> {
        let data;
        (data, *self.bytes) = postcard::take_from_bytes(self.bytes).ok()?;
        Some(data)
    }

    pub fn value(&mut self) -> Option<Word> {
        if self.texts.is_none() {
            return self.take().map(Word::from_le_bytes);
        }
        let text: Option<&str> = self.take()?;
        Some(text.zip(self.texts.as_mut()).map_or(MISSING, |(text, texts)| number(texts, text)))
    }

    pub fn values(&mut self) -> Option<Vec<Word>> {
        (0..self.take::<usize>()?).map(|_| self.value()).collect()
    }

    pub fn rows(&mut self) -> Option<VecDeque<(i64, Word)>> {
        let (count, mut time) = (self.take::<usize>()?, 0i64);
        let row = |_| {
            time = time.wrapping_add(self.take()?);
            Some((time, self.value()?))
        };
        (0..count).map(row).collect()
    }
}

/// A value with its type, which a recipe's spelling of it leaves out.
#[derive(Serialize, Deserialize)]
#[serde(remote = "Value")]
pub enum Typed {
    Null,
    Boolean(bool),
    Integer(i64),
    Float(f64),
    Text(String),
    Date(i64),
    Timestamp(i64),
    Instant(i64),
}

/// For `#[serde(with)]` on a list of values.
pub mod typed_list {
    use super::*;

    pub fn serialize<S: Serializer>(values: &[Value], serializer: S) -> Result<S::Ok, S::Error> {
        #[derive(Serialize)]
        struct Item<'a>(#[serde(with = "Typed")] &'a Value);

        serializer.collect_seq(values.iter().map(Item))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<Value>, D::Error> {
        #[derive(Deserialize)]
        struct Item(#[serde(with = "Typed")] Value);

        Ok(Vec::deserialize(deserializer)?.into_iter().map(|Item(value)| value).collect())
    }
}
