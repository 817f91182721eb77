//! A result for each row, from the rows of its entity.

use std::ops::Range;

use indexmap::IndexSet;

use super::feature::Series;
use super::pass::{Gathered, Pass, Passed, Seen};
use super::sort::{Columns, Logic, TIME};
use super::sources::{Extended, Rows};
use super::word::Word;
use crate::error::Result;
use crate::graph::NodeId;
use crate::plan::Rule;

/// Where each of a pass's outcomes comes from.
pub struct Features(Vec<Origin>);

enum Origin {
    Series(Box<dyn Series>, usize),
    Key(usize),
}

impl Logic for Features {
    fn feed(&mut self, columns: &Columns, rows: Range<usize>, out: &mut [Vec<Word>]) -> Result<()> {
        for (origin, out) in self.0.iter_mut().zip(out) {
            if let Origin::Series(series, column) = origin {
                series.feed(&columns[TIME][rows.clone()], &columns[*column][rows.clone()], out);
            }
        }
        Ok(())
    }

    fn end(&mut self, key: &[Word], out: &mut [Vec<Word>]) -> Result<()> {
        for (origin, out) in self.0.iter_mut().zip(out) {
            match origin {
                Origin::Series(series, _) => series.end(out),
                Origin::Key(at) => out.push(key[*at]),
            }
        }
        Ok(())
    }
}

impl<'a> Pass<'_, 'a> {
    /// The nodes that the features are of, once each.
    pub fn values(&self) -> Vec<NodeId> {
        let features = self.outcomes.iter().filter(|outcome| matches!(outcome.rule, Rule::Feature(_)));
        features.filter_map(|outcome| outcome.from).collect::<IndexSet<_>>().into_iter().collect()
    }

    /// Where one of the [values](Pass::values) is among the columns that are gathered.
    pub fn column_of(&self, node: NodeId) -> usize {
        self.leading().len() + self.values().iter().take_while(|&&value| value != node).count()
    }

    pub fn features(&self, as_of: i64) -> Features {
        let origins = self.outcomes.iter().map(|outcome| match (&outcome.rule, outcome.from) {
            (Rule::Feature(feature), Some(node)) => {
                Origin::Series(feature.series(self.planned.graph[node].ty, self.axis(), as_of), self.column_of(node))
            }
            (&Rule::Key(at), _) => Origin::Key(at),
            _ => unreachable!("a window or an aggregate gives features and keys"),
        });
        Features(origins.collect())
    }

    pub fn window(&self) -> Result<Passed<'a>> {
        let Gathered { partitions, history, input, decoder } = self.gather(&self.values(), i64::MAX)?;
        let results = self.sort(partitions, &decoder, (self.outcomes.len(), true), || self.features(i64::MAX))?;
        let extend = |rows: &Rows<'a>, seen: Seen, notes| {
            let tapes = results.restore(seen.routes, self.store, self.settings)?;
            Ok(Extended::rows(rows.clone(), self.made(tapes, &decoder), notes))
        };
        let notes = self.overlap(history.as_ref(), &input);
        let history = self.history().zip(history).filter(|_| self.history_goes_on);
        let history: Result<_> = history.map(|(rows, seen)| extend(rows, seen, Vec::new())).transpose();
        Ok(Passed { history: history?, input: extend(self.input, input, notes)?, oldest: None })
    }
}
