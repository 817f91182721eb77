//! A column between the scans: what the first found, and what the second must count.

use samefit_core::toolkit::{Moments, Stat, interpolate};
use samefit_core::{Type, Value};

use super::column::{Bins, Column, Histogram, Kind, Numbers, SHARES};
use super::sentinels;
use crate::cells::{Cells, as_number, from_number, is_ordered};
use crate::cut::{Cut, Spread, at_rank, round_edges};
use crate::examine::Reference;
use crate::sample::{self, Sample};
use crate::scan::{Basics, Census, Cubes, Found, Job, Sieve};
use crate::words;

/// A category's levels are all listed if there are at most so many, for `drift` to know the unseen ones.
const MOST_LISTED: usize = 5000;
/// The most that all the columns of a wide table list.
const MOST_LISTED_IN_ALL: usize = 100_000;
/// Otherwise, so many of the commonest are.
const TOP: usize = 10;
const MOST_BINNED_LEVELS: usize = 30;
const HISTOGRAM_BINS: usize = 30;

pub struct Draft {
    pub name: String,
    pub ty: Type,
    pub bins: Cut,
    /// Of all the numbers if the census is complete, or else of the sample's.
    pub spread: Vec<(f64, f64)>,
    kind: Kind,
    rows: u64,
    missing: u64,
    null: u64,
    marked: u64,
    moments: Moments,
    /// The counts of the census, largest first.
    counts: Vec<u64>,
    /// How many levels each of those stands for, if they are a sample.
    scale: Option<f64>,
    /// The commonest levels, in order. If the census is a sample, the second scan counts them.
    top: Vec<(Value, u64)>,
    /// The levels of a census that is a sample.
    sampled: Vec<(Value, u64)>,
    listed: usize,
    known: Option<Cut>,
}

fn commonest_first(levels: &mut [(Value, u64)]) {
    levels.sort_unstable_by(|a, b| b.1.cmp(&a.1).then_with(|| a.0.cmp(&b.0)));
}

impl Draft {
    /// The column is the one `at` this position in the sample.
    pub fn new(
        job: &Job,
        rows: u64,
        basics: Basics,
        sample: &Sample,
        at: usize,
        reference: Option<&Reference>,
    ) -> Self {
        let (Basics { missing, null, marked, moments, mut census }, ty) = (basics, job.ty);
        if ty == Type::Other {
            census = Census::new(0);
        }
        let (scale, counts) = (census.finish(), census.counts());
        let listed =
            if ty == Type::Text { (MOST_LISTED_IN_ALL / sample.columns.len()).clamp(100, MOST_LISTED) } else { 100 };
        // Of many text levels, only the commonest are worth decoding.
        let is_many = ty == Type::Text && scale.is_none() && counts.len() > listed;
        let mut top = census.levels(ty, if is_many { counts[99].max(2) } else { 1 });
        let weighed = top.iter().filter_map(|(value, count)| Some((as_number(value)?, *count as f64)));
        let spread = if scale.is_some() { sample.spread(at) } else { sample::spread(weighed.collect()) };
        let sampled =
            if scale.is_some() { std::mem::replace(&mut top, candidates(sample, at, &spread)) } else { Vec::new() };
        top.retain(|(value, _)| value.as_float().is_none_or(f64::is_finite));
        commonest_first(&mut top);
        top.truncate(listed);
        let (name, kind, bins, known) = (job.name.clone(), Kind::Other, Cut::PRESENCE, None);
        let mut draft = Self {
            name,
            ty,
            bins,
            spread,
            kind,
            rows,
            missing,
            null,
            marked,
            moments,
            counts,
            scale,
            top,
            sampled,
            listed,
            known,
        };
        draft.kind = draft.guess_kind(&sample.columns[at]);
        (draft.bins, draft.known) = match reference {
            Some(other) if other.ty == ty || (other.ty.is_number() && ty.is_number()) => {
                (other.bins.clone(), other.known.clone())
            }
            _ => (draft.own_bins(), None),
        };
        draft
    }

    fn present(&self) -> u64 {
        self.rows - self.missing
    }

    pub fn distinct(&self) -> u64 {
        let Some(scale) = self.scale else { return self.counts.len() as u64 };
        // If no sampled level repeats, the number of rows is the better estimate.
        let most = self.present().saturating_sub(self.top.iter().map(|(_, count)| count.saturating_sub(1)).sum());
        let is_unique = self.counts.first() == Some(&1) && self.counts.len() as f64 * scale > 0.9 * most as f64;
        if is_unique { most } else { most.min((self.counts.len() as f64 * scale) as u64) }
    }

    pub fn range(&self) -> Option<(f64, f64)> {
        (self.moments.count() > 0).then(|| (self.moments.min(), self.moments.max()))
    }

    pub fn commonest(&self, most: usize) -> Vec<Value> {
        self.top.iter().take(most).map(|(level, _)| level.clone()).collect()
    }

    /// Whether it has no fractions.
    fn is_whole(&self) -> bool {
        self.spread.iter().all(|(x, _)| x.fract() == 0.0)
    }

    fn guess_kind(&self, sampled: &Cells) -> Kind {
        let (present, distinct) = (self.present() as f64, self.distinct() as f64);
        let words = words::of_name(&self.name);
        let is_named = words.last().is_some_and(|last| ["id", "uuid", "guid", "key", "no"].contains(&last.as_str()));
        let is_whole = self.is_whole();
        // So many integers in so short a range would repeat, if chance had picked them.
        let is_serial =
            self.range().is_some_and(|(min, max)| max - min < present * present / 20.0 && max - min < 10.0 * present);
        match self.ty {
            Type::Other => Kind::Other,
            _ if present == 0.0 => Kind::Empty,
            Type::Text if sampled.spelled_times().is_some() => Kind::Time,
            _ if distinct == 1.0 => Kind::Constant,
            Type::Boolean => Kind::Category,
            ty if ty.is_time() => Kind::Time,
            _ if is_named && is_whole && (distinct > 20.0 || distinct == present) => Kind::Id,
            Type::Text if present >= 20.0 && distinct >= 0.9 * present => Kind::Id,
            Type::Text => Kind::Category,
            _ if is_whole && is_serial && distinct == present => Kind::Id,
            _ => Kind::Number,
        }
    }

    fn own_bins(&self) -> Cut {
        match self.kind {
            Kind::Id | Kind::Other | Kind::Empty => Cut::PRESENCE,
            _ if is_ordered(self.ty) => Cut::evenly(&self.spread, 10),
            _ if self.counts.len() <= MOST_BINNED_LEVELS => Cut::Levels(self.commonest(MOST_BINNED_LEVELS)),
            // Among many rare levels, the commonest owe their place to luck, and would seem to shrink in any other table.
            _ => {
                let least = if self.scale.is_some() { 50 } else { (self.present() / 200).max(10) };
                let common = self.top.iter().take_while(|(_, count)| *count >= least).count();
                Cut::Levels(self.commonest(common.min(MOST_BINNED_LEVELS)))
            }
        }
    }

    fn histogram_edges(&self, (min, max): (f64, f64)) -> Vec<f64> {
        let weight: f64 = self.spread.iter().map(|(_, weight)| weight).sum();
        let [low, high] = [0.01, 0.99].map(|share| at_rank(&self.spread, share * weight));
        // A tail that would take up much of the chart goes into the outer bin.
        let end = |inner: f64, outer: f64| {
            if low < high && (outer - inner).abs() > (high - low) / 2.0 { inner } else { outer }
        };
        let least_step = if self.is_whole() { 1.0 } else { 0.0 };
        // The largest of a few integers gets a bin of its own.
        let last = if least_step > 0.0 && max - min <= HISTOGRAM_BINS as f64 { max.next_up() } else { end(high, max) };
        round_edges(end(low, min), last, HISTOGRAM_BINS, least_step)
    }

    /// What the second scan does, whose counts come in the order that [`Draft::finish`] takes them.
    /// It may hold `room` values while it looks for quantiles.
    pub fn job(&self, has_facets: bool, room: usize) -> (Job, Found) {
        let (mut job, mut start) = (Job::new(&self.name, self.ty), Found::default());
        job.crossed = has_facets.then(|| self.bins.clone());
        job.cuts.extend((!self.are_bins_known()).then(|| self.bins.clone()));
        job.cuts.extend(self.known.clone());
        job.cuts.extend(self.must_count_top().then(|| Cut::Levels(self.commonest(self.listed))));
        if let Some((min, max)) = self.range() {
            job.cuts.push(Cut::Edges(marks(min, max)));
            job.cuts.push(Cut::Edges(self.histogram_edges((min, max))));
            let deviation = self.moments.deviation(0);
            start.cubes = (deviation > 0.0).then(|| Cubes::new(self.moments.mean(), deviation));
            if self.scale.is_some() {
                let edges: Vec<_> = job.cuts.iter().filter_map(Cut::edges).flatten().copied().collect();
                start.sieve = Sieve::new(&self.spread, &edges, &SHARES, self.present(), room);
                start.search = (!start.sieve.as_ref().is_some_and(Sieve::keeps)).then(|| Stat::for_quantiles(&SHARES));
            }
        }
        (job, start)
    }

    fn must_count_top(&self) -> bool {
        self.scale.is_some() && !self.top.is_empty()
    }

    /// Whether the census has counted the bins already, as they are the commonest levels.
    fn are_bins_known(&self) -> bool {
        let Cut::Levels(levels) = &self.bins else { return false };
        (levels.is_empty() || self.scale.is_none()) && *levels == self.commonest(levels.len())
    }

    /// The column, and the counts of its reference's `known`.
    pub fn finish(mut self, mut found: Found) -> (Column, Option<Vec<u64>>) {
        let (present, mut counts) = (self.present(), std::mem::take(&mut found.counts).into_iter());
        let mut next = |is_there: bool| is_there.then(|| counts.next()).flatten();
        let binned = next(!self.are_bins_known()).unwrap_or_else(|| {
            let mut binned: Vec<_> = self.top[..self.bins.classes() - 2].iter().map(|&(_, count)| count).collect();
            binned.extend([present - binned.iter().sum::<u64>(), self.rows - present]);
            binned
        });
        let known = next(self.known.is_some());
        if let Some(counts) = next(self.must_count_top()) {
            self.top.iter_mut().zip(counts).for_each(|((_, count), exact)| *count = exact);
            commonest_first(&mut self.top);
        }
        let numbers = self.range().and_then(|range| Some(self.numbers(range, &next(true)?, next(true)?, &found)));
        let sentinels = match &numbers {
            Some(numbers) if self.kind == Kind::Number => sentinels::among_numbers(numbers, &self.spread, self.ty),
            _ => sentinels::among_texts(&self.top),
        };
        let (distinct, cover_80) = (self.distinct(), self.cover(0.8));
        let is_listed =
            self.kind != Kind::Id && distinct <= self.listed as u64 && (2 * distinct <= present || distinct <= 12);
        if !is_listed {
            self.top.retain(|&(_, count)| count > 1);
            self.top.truncate(TOP);
        }
        let blank = self.rows - present - self.null - self.marked;
        let column = Column {
            name: self.name,
            ty: self.ty,
            kind: self.kind,
            present,
            missing: self.rows - present,
            null: self.null,
            nan: if self.ty == Type::Text { 0 } else { blank },
            empty: if self.ty == Type::Text { blank } else { 0 },
            marked: self.marked,
            infinite: if self.ty == Type::Float { present - self.moments.count() } else { 0 },
            distinct,
            cover_80,
            estimated: self.scale.is_some(),
            levels: self.top,
            sentinels,
            numbers,
            gap: None,
            bins: Bins { cut: self.bins, counts: binned },
        };
        (column, known)
    }

    /// The fewest levels that hold this share of the values.
    fn cover(&self, share: f64) -> u64 {
        fn reach(counts: impl Iterator<Item = u64>, mut rows: f64) -> f64 {
            let is_needed = |&count: &u64| {
                rows -= count as f64;
                rows + count as f64 > 0.0
            };
            counts.take_while(is_needed).count() as f64
        }
        let wanted = (share * self.present() as f64).ceil();
        if self.scale.is_none() {
            return reach(self.counts.iter().copied(), wanted) as u64;
        }
        // The top levels are counted exactly, and the sampled ones stand for the rest.
        let on_top = self.top.iter().map(|&(_, count)| count);
        let left =
            (wanted - on_top.clone().sum::<u64>() as f64) / (self.present() - on_top.clone().sum::<u64>()) as f64;
        let rest = self.sampled.iter().filter(|(level, _)| self.top.iter().all(|(other, _)| other != level));
        let mut rest: Vec<u64> = rest.map(|&(_, count)| count).collect();
        rest.sort_unstable_by(|a, b| b.cmp(a));
        let needed = reach(rest.iter().copied(), left * rest.iter().sum::<u64>() as f64) / rest.len() as f64;
        (reach(on_top, wanted) + needed * self.distinct().saturating_sub(self.top.len() as u64) as f64) as u64
    }

    fn numbers(&self, (min, max): (f64, f64), marked: &[u64], mut binned: Vec<u64>, found: &Found) -> Numbers {
        let (finite, marks) = (self.moments.count(), marks(min, max));
        let under = |mark: f64| marked[..marks.partition_point(|&other| other <= mark)].iter().sum::<u64>();
        // Nothing but minus infinity is under the minimum.
        let (sunk, risen) = (under(min), self.present() - finite - under(min));
        binned.pop();
        binned[0] -= sunk;
        *binned.last_mut().expect("a bin above the last edge") -= risen;
        let exact = |share: f64| {
            let position = share * (finite - 1) as f64;
            let [low, high] = [position.floor(), position.ceil()].map(|rank| at_rank(&self.spread, rank));
            interpolate(low, high, position.fract())
        };
        let quantiles = if self.scale.is_some() { found.quantiles.clone() } else { SHARES.map(exact).into() };
        Numbers {
            zeros: under(0f64.next_up()) - under(0.0),
            negatives: under(0.0) - sunk,
            min,
            max,
            at_min: if min == max { finite } else { under(min.next_up()) - sunk },
            at_max: finite + sunk - under(max),
            mean: self.moments.mean(),
            deviation: self.moments.deviation(0),
            skewness: found.cubes.as_ref().map(|cubes| cubes.skewness(finite)),
            quantiles: SHARES.iter().map(f64::to_string).zip(quantiles).collect(),
            histogram: Histogram {
                edges: [vec![min], self.histogram_edges((min, max)), vec![max]].concat(),
                counts: binned,
            },
        }
    }
}

/// The edges that count zeros, negatives, infinities and the values at each end.
fn marks(min: f64, max: f64) -> Vec<f64> {
    let mut marks = vec![0.0, 0f64.next_up(), min, min.next_up().min(max), max];
    marks.sort_unstable_by(f64::total_cmp);
    marks.dedup();
    marks
}

/// The values that are common enough in the sample to be worth counting, with their weights there.
fn candidates(sample: &Sample, at: usize, spread: &Spread) -> Vec<(Value, u64)> {
    let (ty, least) = (sample.columns[at].ty, (sample.weights.iter().sum::<f64>() / 200.0).max(3.0));
    let mut levels: Vec<_> = if is_ordered(ty) {
        let common = spread.iter().filter(|(_, weight)| *weight >= least);
        common.filter_map(|&(x, weight)| Some((from_number(x, ty).to_type(ty)?, weight as u64))).collect()
    } else {
        sample
            .levels(at)
            .into_iter()
            .map(|(level, weight)| (level, weight as u64))
            .filter(|&(_, rows)| rows > 1)
            .collect()
    };
    commonest_first(&mut levels);
    levels.truncate(100);
    levels
}
