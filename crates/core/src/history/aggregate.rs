//! One row for each entity, in the order of the keys.

use std::cmp::Ordering;

use super::pass::{Gathered, Pass, Passed, Seen};
use super::sources::Reshaped;
use super::tape::Tape;
use super::word::{Decoder, Word, rank};
use crate::error::Result;
use crate::parallel::map_all;
use crate::plan::Effect;
use crate::types::Type;

/// Fewer entities than this aren't worth a thread.
const MANY: usize = 1 << 15;

/// The aggregates, in no order.
pub struct Entities {
    pub columns: Vec<Vec<Word>>,
    /// How many of the input's rows weren't too late to count.
    pub counted: u64,
    pub history: Option<Seen>,
    pub input: Seen,
    pub decoder: Decoder,
}

impl<'a> Pass<'_, 'a> {
    pub fn aggregate(&self) -> Result<Passed<'a>> {
        let as_of = if self.keyed.grouping.order.is_empty() { i64::MAX } else { self.as_of()? };
        let Entities { columns, counted, history, input, decoder } =
            self.fold(as_of)?.map_or_else(|| self.aggregate_in_order(as_of), Ok)?;
        let order = self.order_of_keys(&columns, &decoder);
        let in_order =
            |column: Vec<Word>| self.store.keep(order.iter().map(|&(_, row)| column[row]).collect()).map(Tape::from);
        let threads = if order.len() < MANY { 1 } else { self.settings.threads };
        let tapes = map_all(columns.into_iter(), threads, in_order)?;
        let notes = self.overlap(history.as_ref(), &input);
        let later = input.summary.rows_out - counted;
        let mut summary = self.account(input.summary);
        summary.count(self.keyed.step, Effect::Dropped, later);
        summary.notes.extend(notes);
        Ok(Passed { input: Reshaped::rows(self.made(tapes, &decoder), summary), history: None, oldest: None })
    }

    fn aggregate_in_order(&self, as_of: i64) -> Result<Entities> {
        let Gathered { partitions, history, input, decoder } = self.gather(&self.values(), as_of)?;
        let results = self.sort(partitions, &decoder, (self.outcomes.len(), false), || self.features(as_of))?;
        let columns = (0..self.outcomes.len()).map(|at| results.concatenate(at)).collect::<Result<_>>()?;
        let counted = input.routes.iter().map(|route| route.len() as u64).sum();
        Ok(Entities { columns, counted, history, input, decoder })
    }

    /// The rows by their keys, which are the first columns. Each comes after a number that it was sorted by.
    fn order_of_keys(&self, columns: &[Vec<Word>], decoder: &Decoder) -> Vec<(i64, usize)> {
        let types = self.key_types();
        let prefix = |word| match types.first() {
            Some(Type::Text) => decoder.prefix(word),
            ty => ty.map_or(0, |&ty| rank(word, ty)),
        };
        let mut order: Vec<_> = columns[0].iter().map(|&word| prefix(word)).zip(0..).collect();
        order.sort_unstable_by_key(|&(prefix, _)| prefix);
        for tied in order.chunk_by_mut(|a, b| a.0 == b.0) {
            tied.sort_unstable_by(|&(_, a): &(i64, usize), &(_, b)| {
                let mut orders = columns.iter().zip(&types).map(|(key, &ty)| decoder.compare(key[a], key[b], ty));
                orders.find(|order| order.is_ne()).unwrap_or(Ordering::Equal)
            });
        }
        order
    }
}
