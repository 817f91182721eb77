//! Aggregates a few entities with no shuffle or sort, where the functions don't need the rows in order.

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use arrow_buffer::ScalarBuffer;
use indexmap::IndexMap;

use super::aggregate::Entities;
use super::feature::{Feature, Function};
use super::group::{Entity, group};
use super::pass::{Pass, Seen, in_source, widen};
use super::reader::{Reader, Words};
use super::sort::TIME;
use super::state::Frame;
use super::sums::Sum;
use super::word::{Encoder, MISSING, Word, rank};
use crate::error::{Error, Result};
use crate::parallel::lock;
use crate::plan::Rule;
use crate::run::{all_bits, positions};
use crate::simd::bits;
use crate::types::Type;

/// With more, merging each part's entities costs more than sorting its rows.
const MOST_ENTITIES: usize = 8192;

/// The rows that have a value in a column, and a time from one point to another.
#[derive(Clone, Copy, PartialEq)]
struct Selection {
    column: usize,
    times: (i64, i64),
}

/// The features that read one selection share a pass over it.
struct Fold {
    selection: Selection,
    ty: Type,
    sums: bool,
    ranks: bool,
    times: bool,
}

/// What some of an entity's rows come to.
#[derive(Clone)]
struct Partial {
    count: u64,
    sum: Sum,
    by_rank: Ends,
    by_time: Ends,
}

/// The lowest and the highest of some numbers, each with the value that it came with.
#[derive(Clone, Copy)]
struct Ends {
    low: (i64, Word),
    high: (i64, Word),
}

impl Ends {
    /// Of a tie, the low end keeps the earlier value and the high end takes the later.
    #[inline(always)]
    fn widen(&mut self, later: Self, is_first: bool) {
        if is_first || later.low.0 < self.low.0 {
            self.low = later.low;
        }
        if is_first || later.high.0 >= self.high.0 {
            self.high = later.high;
        }
    }

    #[inline(always)]
    const fn of(by: i64, value: Word) -> Self {
        Self { low: (by, value), high: (by, value) }
    }
}

impl Default for Partial {
    fn default() -> Self {
        Self { count: 0, sum: Sum::default(), by_rank: Ends::of(0, MISSING), by_time: Ends::of(0, MISSING) }
    }
}

impl Partial {
    fn merge(&mut self, later: &Self) {
        if later.count > 0 {
            self.by_rank.widen(later.by_rank, self.count == 0);
            self.by_time.widen(later.by_time, self.count == 0);
            self.sum.merge(&later.sum);
            self.count += later.count;
        }
    }
}

impl Selection {
    /// `None` if the feature needs its rows in order.
    fn of(feature: &Feature, column: usize, as_of: i64) -> Option<Self> {
        use Function::{Count, First, Last, Max, Mean, Min, Since, Sum};
        let from = match feature.frame {
            Frame::All => i64::MIN,
            Frame::Span(span) => span.before(as_of).saturating_add(1).min(as_of),
            Frame::Rows(_) => return None,
        };
        let to = feature.delay.map_or(Some(as_of), |delay| delay.before(as_of).checked_sub(1))?;
        let is_folded = matches!(feature.function, Count | Sum | Mean | Min | Max | First | Last | Since);
        is_folded.then_some(Self { column, times: (from, to) })
    }

    /// Those that are selected, or else those that aren't.
    fn rows(self, columns: &[ScalarBuffer<Word>], selected: bool) -> Vec<u32> {
        let (mut within, mut present, mut rows, (from, to)) = (Vec::new(), Vec::new(), Vec::new(), self.times);
        bits(&columns[TIME], &mut within, |time| (from <= time as i64) & (time as i64 <= to));
        bits(&columns[self.column], &mut present, |value| value != MISSING);
        within.iter_mut().zip(present).for_each(|(within, present)| *within &= present);
        if !selected {
            let mut all = Vec::new();
            all_bits(columns[TIME].len(), &mut all);
            within.iter_mut().zip(all).for_each(|(within, all)| *within ^= all);
        }
        positions(&within, &mut rows);
        rows
    }
}

impl Fold {
    fn new(selection: Selection, ty: Type) -> Self {
        Self { selection, ty, sums: false, ranks: false, times: false }
    }

    fn serve(&mut self, function: Function) {
        self.sums |= matches!(function, Function::Sum | Function::Mean);
        self.ranks |= matches!(function, Function::Min | Function::Max);
        self.times |= matches!(function, Function::First | Function::Last | Function::Since);
    }

    fn run(&self, entity_of: &[u32], entities: &[Entity], columns: &[ScalarBuffer<Word>]) -> Vec<Partial> {
        let Self { selection, ty, sums, ranks, times } = *self;
        let (time_of, values) = (&columns[TIME][..entity_of.len()], &columns[selection.column][..entity_of.len()]);
        let mut partials = vec![Partial::default(); entities.len()];
        if !(sums || ranks || times) {
            // Usually fewer rows are left out than counted.
            partials.iter_mut().zip(entities).for_each(|(partial, entity)| partial.count = entity.rows as u64);
            selection
                .rows(columns, false)
                .into_iter()
                .for_each(|row| partials[entity_of[row as usize] as usize].count -= 1);
            return partials;
        }
        for row in selection.rows(columns, true).into_iter().map(|row| row as usize) {
            let (partial, value) = (&mut partials[entity_of[row] as usize], values[row]);
            if sums {
                partial.sum.add(f64::from_bits(value));
            }
            if ranks {
                partial.by_rank.widen(Ends::of(rank(value, ty), value), partial.count == 0);
            }
            if times {
                partial.by_time.widen(Ends::of(time_of[row] as i64, value), partial.count == 0);
            }
            partial.count += 1;
        }
        partials
    }
}

/// Each feature's function, and the position of its fold.
type Features = Vec<(Function, usize)>;

/// Each entity's key, and a partial for each fold.
type Folded = IndexMap<Vec<Word>, Vec<Partial>>;

impl Pass<'_, '_> {
    /// `None` if a function needs the rows in order, or there turn out to be many entities.
    pub fn fold(&self, as_of: i64) -> Result<Option<Entities>> {
        let Some((folds, features)) = self.folds(as_of) else { return Ok(None) };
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
        let column = |(function, at): (Function, usize)| {
            folded.values().map(|all| self.result(function, &all[at], as_of)).collect()
        };
        let features = features.into_iter().map(column);
        let (columns, counted) = (keys.chain(features).collect(), counted(&folded) - before);
        Ok(Some(Entities { columns, counted, history, input, decoder: encoder.finish() }))
    }

    /// The first fold counts each entity's rows.
    fn folds(&self, as_of: i64) -> Option<(Vec<Fold>, Features)> {
        let mut folds = vec![Fold::new(Selection { column: TIME, times: (i64::MIN, as_of) }, Type::Integer)];
        let mut features = Features::new();
        for outcome in &self.outcomes {
            let (Rule::Feature(feature), Some(node)) = (&outcome.rule, outcome.from) else { continue };
            let selection = Selection::of(feature, self.column_of(node), as_of)?;
            let at = folds.iter().position(|fold| fold.selection == selection).unwrap_or_else(|| {
                folds.push(Fold::new(selection, self.planned.graph[node].ty));
                folds.len() - 1
            });
            folds[at].serve(feature.function);
            features.push((feature.function, at));
        }
        let minds_order = features.iter().any(|(function, _)| matches!(function, Function::First | Function::Last));
        (!minds_order || !(self.minds_ties() || self.keyed.grouping.order.len() > 1)).then_some((folds, features))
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
            let (entity_of, entities) = group(&columns[self.keys()]);
            allow(entities.len())?;
            let fold = |fold: &Fold| fold.run(&entity_of, &entities, &columns);
            let key = |row: usize| columns[self.keys()].iter().map(|key| key[row]).collect::<Vec<_>>();
            let keys: Vec<_> = entities.iter().map(|entity| key(entity.first)).collect();
            Ok((keys, folds.iter().map(fold).collect::<Vec<_>>()))
        };
        let summary = reader.read(encoder, self.settings, work, |(keys, partials)| {
            for (entity, key) in keys.into_iter().enumerate() {
                let all = folded.entry(key).or_insert_with(|| vec![Partial::default(); folds.len()]);
                all.iter_mut().zip(&partials).for_each(|(ours, theirs)| ours.merge(&theirs[entity]));
            }
            allow(folded.len())
        })?;
        Ok(Seen { routes: Vec::new(), summary, times: *lock(&times) })
    }

    fn result(&self, function: Function, partial: &Partial, as_of: i64) -> Word {
        match function {
            Function::Count => partial.count,
            _ if partial.count == 0 => MISSING,
            Function::Sum => partial.sum.over(1).to_bits(),
            Function::Mean => partial.sum.over(partial.count).to_bits(),
            Function::Since => self.axis().between(partial.by_time.high.0, as_of).to_bits(),
            Function::Min => partial.by_rank.low.1,
            Function::Max => partial.by_rank.high.1,
            Function::First => partial.by_time.low.1,
            _ => partial.by_time.high.1,
        }
    }
}
