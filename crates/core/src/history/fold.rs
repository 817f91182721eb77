//! Aggregates a few entities with no shuffle or sort, where the functions don't need the rows in order.

use std::collections::HashMap;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use arrow_buffer::ScalarBuffer;
use indexmap::IndexMap;

use super::aggregate::Entities;
use super::feature::{Feature, Function};
use super::group::group;
use super::pass::{Pass, Seen, in_source, widen};
use super::reader::{Reader, Words};
use super::sort::TIME;
use super::state::Frame;
use super::sums::Sum;
use super::word::{Encoder, MISSING, Word, rank};
use crate::error::{Error, Result};
use crate::parallel::lock;
use crate::plan::Rule;
use crate::types::Type;

/// With more, merging each part's entities costs more than sorting its rows.
const MOST_ENTITIES: usize = 8192;

/// The rows that have a value in a column, and a time from one point to another.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Selection {
    column: usize,
    times: (i64, i64),
}

struct Fold {
    function: Function,
    ty: Type,
    selection: Selection,
}

/// What some of an entity's rows come to.
#[derive(Clone, Default)]
struct Partial {
    count: u64,
    sum: Sum,
    /// What the chosen value was chosen by, and the value.
    best: (i64, Word),
}

impl Partial {
    /// Takes a later value if it ranks higher, or ranks the same and `later_wins`.
    #[inline(always)]
    fn choose(&mut self, offered: (i64, Word), later_wins: bool) {
        if self.count == 0 || offered.0 > self.best.0 || (later_wins && offered.0 == self.best.0) {
            self.best = offered;
        }
    }

    fn merge(&mut self, later: &Self, function: Function) {
        if later.count > 0 {
            self.choose(later.best, function == Function::Last);
            self.sum.merge(&later.sum);
            self.count += later.count;
        }
    }
}

impl Selection {
    /// It doesn't branch on a row, since which rows are selected can't be predicted.
    fn rows(self, columns: &[ScalarBuffer<Word>]) -> Vec<u32> {
        let (mut rows, mut len) = (vec![0; columns[TIME].len()], 0);
        for (row, (&time, &value)) in columns[TIME].iter().zip(&columns[self.column]).enumerate() {
            rows[len] = row as u32;
            len += usize::from((value != MISSING) & (self.times.0 <= time as i64) & (time as i64 <= self.times.1));
        }
        rows.truncate(len);
        rows
    }
}

impl Fold {
    fn new(feature: &Feature, ty: Type, column: usize, as_of: i64) -> Option<Self> {
        use Function::{Count, First, Last, Max, Mean, Min, Since, Sum};
        let from = match feature.frame {
            Frame::All => i64::MIN,
            Frame::Span(span) => span.before(as_of).saturating_add(1).min(as_of),
            Frame::Rows(_) => return None,
        };
        let to = feature.delay.map_or(Some(as_of), |delay| delay.before(as_of).checked_sub(1))?;
        let (function, selection) = (feature.function, Selection { column, times: (from, to) });
        matches!(function, Count | Sum | Mean | Min | Max | First | Last | Since).then_some(Self {
            function,
            ty,
            selection,
        })
    }

    fn update(&self, partials: &mut [Partial], entity_of: &[u32], columns: &[ScalarBuffer<Word>], rows: &[u32]) {
        let (times, values, ty): (&[Word], &[Word], _) = (&columns[TIME], &columns[self.selection.column], self.ty);
        macro_rules! for_each_row {
            (|$partial:pat_param, $time:pat_param, $value:pat_param| $update:expr) => {
                for row in rows.iter().map(|&row| row as usize) {
                    let partial = &mut partials[entity_of[row] as usize];
                    let ($partial, $time, $value) = (&mut *partial, times[row] as i64, values[row]);
                    $update;
                    partial.count += 1;
                }
            };
        }
        match self.function {
            Function::Sum | Function::Mean => for_each_row!(|partial, _, value| partial.sum.add(f64::from_bits(value))),
            Function::Min => for_each_row!(|partial, _, value| partial.choose((!rank(value, ty), value), false)),
            Function::Max => for_each_row!(|partial, _, value| partial.choose((rank(value, ty), value), false)),
            Function::First => for_each_row!(|partial, time, value| partial.choose((!time, value), false)),
            Function::Last | Function::Since => {
                for_each_row!(|partial, time, value| partial.choose((time, value), true))
            }
            _ => rows.iter().for_each(|&row| partials[entity_of[row as usize] as usize].count += 1),
        }
    }
}

/// Each entity's key, and a partial for each fold.
type Folded = IndexMap<Vec<Word>, Vec<Partial>>;

impl Pass<'_, '_> {
    /// `None` if a function needs the rows in order, or there turn out to be many entities.
    pub fn fold(&self, as_of: i64) -> Result<Option<Entities>> {
        let Some(folds) = self.folds(as_of) else { return Ok(None) };
        let (encoder, (history, input)) = (Encoder::default(), self.readers(&self.values())?);
        let (mut folded, too_many) = (Folded::default(), AtomicBool::new(false));
        let counted = |folded: &Folded| folded.values().map(|partials| partials[0].count).sum::<u64>();
        let history = history.map(|reader| self.fold_source((&reader, &encoder), &folds, &mut folded, &too_many));
        let (history, before) =
            (history.transpose().map_err(|error| in_source("the history", error)), counted(&folded));
        let seen = history
            .and_then(|history| Ok((history, self.fold_source((&input, &encoder), &folds, &mut folded, &too_many)?)));
        if too_many.load(Relaxed) {
            return Ok(None);
        }
        let (history, input) = seen?;
        self.refuse_a_late_start(input.times)?;
        folded.retain(|_, partials| partials[0].count > 0);
        let keys = (0..self.key_types().len()).map(|at| folded.keys().map(|key| key[at]).collect());
        let features = folds.iter().enumerate().skip(1);
        let features =
            features.map(|(at, fold)| folded.values().map(|all| self.result(fold, &all[at], as_of)).collect());
        let (columns, counted) = (keys.chain(features).collect(), counted(&folded) - before);
        Ok(Some(Entities { columns, counted, history, input, decoder: encoder.finish() }))
    }

    /// The first counts each entity's rows, and the rest are the features.
    fn folds(&self, as_of: i64) -> Option<Vec<Fold>> {
        let selection = Selection { column: TIME, times: (i64::MIN, as_of) };
        let mut folds = vec![Fold { function: Function::Count, ty: Type::Integer, selection }];
        for outcome in &self.outcomes {
            if let (Rule::Feature(feature), Some(node)) = (&outcome.rule, outcome.from) {
                folds.push(Fold::new(feature, self.planned.graph[node].ty, self.column_of(node), as_of)?);
            }
        }
        let minds_order = folds.iter().any(|fold| matches!(fold.function, Function::First | Function::Last));
        (!minds_order || !(self.minds_ties() || self.keyed.grouping.order.len() > 1)).then_some(folds)
    }

    fn fold_source(
        &self,
        (reader, encoder): (&Reader, &Encoder),
        folds: &[Fold],
        folded: &mut Folded,
        too_many: &AtomicBool,
    ) -> Result<Seen> {
        let times = Mutex::new((i64::MAX, i64::MIN));
        let allow = |entities: usize| {
            too_many.fetch_or(entities > MOST_ENTITIES, Relaxed);
            if entities > MOST_ENTITIES { Err(Error::consequence()) } else { Ok(()) }
        };
        let work = |mut words: Words| {
            widen(&times, self.settle(&mut words, self.axis()));
            let fill = |column: Option<Vec<Word>>| column.unwrap_or_else(|| vec![MISSING; words.len]).into();
            let columns: Vec<ScalarBuffer<Word>> = words.columns.into_iter().map(fill).collect();
            let ((entity_of, entities), mut selected) = (group(&columns[self.keys()]), HashMap::new());
            allow(entities.len())?;
            let fold = |fold: &Fold| {
                let mut partials = vec![Partial::default(); entities.len()];
                let rows = selected.entry(fold.selection).or_insert_with(|| fold.selection.rows(&columns));
                fold.update(&mut partials, &entity_of, &columns, rows);
                partials
            };
            let key = |row: usize| columns[self.keys()].iter().map(|key| key[row]).collect::<Vec<_>>();
            let keys: Vec<_> = entities.iter().map(|entity| key(entity.first)).collect();
            Ok((keys, folds.iter().map(fold).collect::<Vec<_>>()))
        };
        let summary = reader.read(encoder, self.settings, work, |(keys, partials)| {
            for (entity, key) in keys.into_iter().enumerate() {
                let all = folded.entry(key).or_insert_with(|| vec![Partial::default(); folds.len()]);
                for ((ours, theirs), fold) in all.iter_mut().zip(&partials).zip(folds) {
                    ours.merge(&theirs[entity], fold.function);
                }
            }
            allow(folded.len())
        })?;
        Ok(Seen { routes: Vec::new(), summary, times: *lock(&times) })
    }

    fn result(&self, fold: &Fold, partial: &Partial, as_of: i64) -> Word {
        match fold.function {
            Function::Count => partial.count,
            _ if partial.count == 0 => MISSING,
            Function::Sum => partial.sum.over(1).to_bits(),
            Function::Mean => partial.sum.over(partial.count).to_bits(),
            Function::Since => self.axis().between(partial.best.0, as_of).to_bits(),
            _ => partial.best.1,
        }
    }
}
