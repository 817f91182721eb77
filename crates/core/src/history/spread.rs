//! For an engine that spreads the rows over processes: it brings the rows with one number together, runs the pass on
//! each such share, and merges what the shares find.

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use super::axis::Axis;
use super::group::mix;
use super::pass::Pass;
use super::reader::{Reader, Words};
use super::word::{Encoder, MISSING};
use crate::error::{Error, Result};
use crate::plan::Work;
use crate::run::Summary;
use crate::types::{Type, Value};

/// The earliest time and the latest.
type Extent = (i64, i64);

/// What the engine must know of the next pass.
pub struct Next {
    /// The table that it joins.
    pub table: Option<String>,
    /// Whether it gives other rows than it takes.
    pub reshapes: bool,
    /// Whether it must be told first, by [`Findings::verdict`], that the input doesn't start too late.
    pub checks_start: bool,
    /// Whether the summary needs its findings.
    pub reports: bool,
}

/// For each row, a number that is the same in every process for all of an entity's rows. A row that needs no others
/// has none.
pub struct Spread {
    pub input: Vec<Option<i64>>,
    pub history: Vec<Option<i64>>,
    pub table: Vec<Option<i64>>,
    pub findings: Findings,
}

/// What a pass finds in some entities.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Findings {
    /// The earliest time, and the error if the input starts there.
    start: Option<(i64, Option<Error>)>,
    /// The greatest age of a match, and what the summary says of it.
    pub(crate) oldest: Option<(f64, String)>,
    /// What became of the rows, if the pass gives others.
    pub(crate) earlier: Option<Summary>,
}

impl Findings {
    pub fn merge(&mut self, other: Self) {
        self.start = self.start.take().into_iter().chain(other.start).min_by_key(|(time, _)| *time);
        self.oldest = self.oldest.take().into_iter().chain(other.oldest).max_by(|a, b| a.0.total_cmp(&b.0));
        self.earlier = self.earlier.take().into_iter().chain(other.earlier).reduce(Summary::plus);
    }

    pub fn verdict(&self) -> Result<()> {
        self.start.clone().and_then(|(_, error)| error).map_or(Ok(()), Err)
    }
}

impl Pass<'_, '_> {
    pub fn spread(&self) -> Result<Spread> {
        let own = |source| self.numbers(&self.reader(self.planned.graph, source, &self.leading())?, self.axis());
        let ((input, times), history) = (own(&**self.input)?, self.history().map(|rows| own(&**rows)).transpose()?);
        let table = match &self.keyed.work {
            Work::Join(lookup) => self.numbers(&self.table_reader(lookup)?.0, lookup.axis(self.axis()))?.0,
            _ => Vec::new(),
        };
        let refusal = self.refuse_a_late_start(times).err().map(|error| self.locate(error));
        let findings = Findings { start: Some((times.0, refusal)), ..Findings::default() };
        Ok(Spread { input, history: history.unwrap_or_default().0, table, findings })
    }

    /// Each row's number, and the range of the times.
    fn numbers(&self, reader: &Reader, axis: Axis) -> Result<(Vec<Option<i64>>, Extent)> {
        let (encoder, mut parts) = (Encoder::default(), Vec::new());
        let settle = |mut words: Words| Ok((self.settle(&mut words, axis), words));
        reader.read(&encoder, self.settings, settle, |part| {
            parts.push(part);
            Ok(())
        })?;
        let (decoder, types) = (encoder.finish(), self.key_types());
        let (mut numbers, mut times) = (Vec::new(), (i64::MAX, i64::MIN));
        for ((low, high), words) in parts {
            let (keys, start): (Vec<_>, _) = (words.columns[self.keys()].iter().flatten().collect(), numbers.len());
            // A long text's word is its number in this process.
            let lasting = |word, ty| match (ty == Type::Text).then(|| decoder.value(word, ty)) {
                Some(Value::Text(text)) => xxh3_64(text.as_bytes()),
                _ => word,
            };
            numbers.resize(start + words.rows_read, None);
            for row in (0..words.len).filter(|&row| keys[0][row] != MISSING) {
                let hash = keys.iter().zip(&types).fold(0, |hash, (key, &ty)| mix(hash, lasting(key[row], ty)));
                numbers[start + words.survivors.as_ref().map_or(row, |rows| rows[row] as usize)] = Some(hash as i64);
            }
            times = (times.0.min(low), times.1.max(high));
        }
        Ok((numbers, times))
    }
}
