//! Finds the segment that explains a change: without its rows, the change is gone.

use std::cell::OnceCell;

use samefit_core::Value;

use super::{Pair, presence, rate, values};
use crate::cut::Cut;
use crate::evidence::{shift, sum_rows, total};
use crate::examine::Examined;
use crate::page::Segment;
use crate::profile::{Column, Profile, Segments};
use crate::words::{self, percent};

/// These keep the work linear in the number of columns.
const MOST_EXPLAINED: usize = 100;
const MOST_CANDIDATES: usize = 200;
const MOST_LEVELS: u64 = 500;
/// A segment is at most so many levels of one column.
const MOST_JOINED: usize = 3;
/// The share of a change's PSI that may be left. PSI grows as a square, so this is about a third of the change.
const MOST_LEFT: f64 = 0.125;

#[derive(Clone, Copy, PartialEq)]
pub enum Aspect {
    Gaps,
    Distribution,
    Unseen,
    Range,
}

impl Aspect {
    pub fn name(self) -> &'static str {
        match self {
            Self::Gaps => "missing",
            Self::Distribution => "distribution",
            Self::Unseen => "unseen",
            Self::Range => "range",
        }
    }
}

/// Where a level is among the baseline's, which a saved profile may hold as another type.
pub fn position(levels: &[Value], level: &Value) -> Option<usize> {
    levels.iter().position(|known| known.to_type(level.ty()).as_ref() == Some(level))
}

/// A column whose levels may explain a change.
struct Candidate<'a> {
    at: usize,
    /// The last stands for the rows in which it is missing.
    levels: Vec<Value>,
    /// Each sampled row's position among them.
    codes: Vec<u16>,
    before: Option<&'a Segments>,
    /// The levels that the baseline had, if it lists them.
    known: Option<Vec<Value>>,
}

pub struct Causes<'a> {
    baseline: &'a Profile,
    new: &'a Examined,
    candidates: OnceCell<Vec<Candidate<'a>>>,
}

/// A segment's counts of the classes in question, and those of the other rows.
struct Split {
    levels: Vec<Value>,
    inside: Vec<f64>,
    outside: Vec<f64>,
    /// What the baseline had inside, if that is known.
    before: Option<Vec<f64>>,
    /// Its share of the baseline's rows, if that is known.
    size_before: Option<f64>,
    strength: f64,
}

fn less(all: &[f64], part: &[f64]) -> Vec<f64> {
    all.iter().zip(part).map(|(all, part)| (all - part).max(0.0)).collect()
}

/// How much likelier `counts` are under their own distribution than under that of `expected`, as a logarithm.
fn excess(counts: &[f64], expected: &[f64]) -> f64 {
    let (rows, others) = (total(counts), total(expected));
    let term = |(&seen, &expected): (&f64, &f64)| {
        if seen > 0.0 { seen * (seen / rows * others / expected.max(0.5)).ln() } else { 0.0 }
    };
    counts.iter().zip(expected).map(term).sum()
}

impl<'a> Causes<'a> {
    pub fn new(baseline: &'a Profile, new: &'a Examined) -> Self {
        Self { baseline, new, candidates: OnceCell::new() }
    }

    fn candidates(&self) -> Vec<Candidate<'a>> {
        let (new, by) = (self.new, self.new.by.as_ref().map(|by| &by.column));
        let mut chosen: Vec<_> =
            new.columns.iter().enumerate().filter(|(_, column)| column.has_segments(MOST_LEVELS)).collect();
        chosen.sort_by_key(|(_, column)| (Some(&column.name) != by, column.ty.is_number(), column.distinct));
        let levels = |column: &Column| column.levels.iter().map(|(level, _)| level.clone()).collect::<Vec<_>>();
        let candidate = |(at, column): (usize, &Column)| {
            let old = self.baseline.columns.iter().find(|old| old.name == column.name);
            // Every level is listed, so the class of the others is empty and that of gaps can take its place.
            let codes = column.level_cut().codes(&new.sample.columns[at]).into_iter();
            Candidate {
                at,
                levels: [levels(column), vec![Value::Null]].concat(),
                codes: codes.map(|code| code.min(column.levels.len() as u16)).collect(),
                before: self.baseline.segments.iter().find(|segments| segments.column == column.name),
                known: old.filter(|old| old.is_listed()).map(levels),
            }
        };
        chosen.into_iter().take(MOST_CANDIDATES).map(candidate).collect()
    }

    /// The segment, and a sentence on it. `earlier` is the number of findings so far.
    pub fn of(&self, aspect: Aspect, pair: &Pair, earlier: usize) -> Option<(Segment, String)> {
        (earlier < MOST_EXPLAINED).then_some(())?;
        let (sample, at) = (&self.new.sample, pair.at[1]);
        let known = pair.known.as_ref().filter(|_| matches!(aspect, Aspect::Unseen | Aspect::Range));
        let cut: &Cut = known.unwrap_or(&pair.new.bins.cut);
        let codes = cut.codes(&sample.columns[at]);
        // Reduces a table's classes to those in question.
        let reduce = |counts: &[u64]| match aspect {
            Aspect::Gaps => presence(counts).to_vec(),
            Aspect::Distribution => values(counts),
            _ => pair.strangers(counts)[1].to_vec(),
        };
        let expected = match known {
            Some(known) => pair.strangers(&vec![0; known.classes()])[0].to_vec(),
            None => reduce(&pair.old.bins.counts),
        };
        let mut best: Option<(usize, Split)> = None;
        for candidate in self.candidates.get_or_init(|| self.candidates()).iter().filter(|candidate| candidate.at != at)
        {
            let table = sample.cross((&candidate.codes, candidate.levels.len()), (&codes, cut.classes()));
            let whole = |weights: &Vec<f64>| weights.iter().map(|weight| weight.round() as u64).collect::<Vec<_>>();
            let now: Vec<_> = table.iter().map(|weights| reduce(&whole(weights))).collect();
            let before = candidate.before.filter(|_| known.is_none());
            let before =
                before.map(|segments| segments.counts[pair.at[0]].iter().map(|counts| reduce(counts)).collect());
            let split = candidate.explain(aspect, &now, before, &expected);
            if let Some(split) =
                split.filter(|split| best.as_ref().is_none_or(|(_, best)| split.strength > best.strength))
            {
                best = Some((candidate.at, split));
            }
        }
        let (at, Split { levels, inside, outside, before, size_before, .. }) = best?;
        let (column, size) = (self.new.columns[at].name.clone(), total(&inside) / (total(&inside) + total(&outside)));
        let grown = size_before.filter(|before| size.max(*before) > 1.3 * size.min(*before));
        let (size, grown) =
            (percent(size), grown.map(|before| format!(" ({} of the baseline)", percent(before))).unwrap_or_default());
        let detail = if aspect == Aspect::Distribution {
            "the others are much as before".into()
        } else {
            let was = before
                .filter(|before| total(before) > 0.0)
                .map(|before| format!(" (it was {})", percent(rate(&before))));
            format!(
                "{} there{}, {} in the others",
                percent(rate(&inside)),
                was.unwrap_or_default(),
                percent(rate(&outside))
            )
        };
        let named = levels.iter().map(|level| if *level == Value::Null { "missing".into() } else { level.quoted() });
        let named = words::list(named, MOST_JOINED).replace("' and '", "' or '");
        let sentence = format!(" It comes from the {size} of rows where `{column}` is {named}{grown}: {detail}.");
        Some((Segment { column, levels }, sentence))
    }
}

impl Candidate<'_> {
    /// `now` and `before` are counts by level, and `expected` is the whole baseline's.
    fn explain(
        &self,
        aspect: Aspect,
        now: &[Vec<f64>],
        before: Option<Vec<Vec<f64>>>,
        expected: &[f64],
    ) -> Option<Split> {
        let (all, nothing) = (sum_rows(now), vec![0.0; expected.len()]);
        let all_before = before.as_ref().map_or(expected.to_vec(), sum_rows);
        let was = |level: &Value| match (&before, self.before) {
            (Some(before), _) if *level == Value::Null => before.last().cloned(),
            (Some(before), Some(segments)) => {
                Some(position(&segments.levels, level).map_or(nothing.clone(), |at| before[at].clone()))
            }
            _ => self
                .known
                .as_ref()
                .filter(|known| *level != Value::Null && position(known, level).is_none())
                .map(|_| nothing.clone()),
        };
        let change = shift(expected, &all)?.psi;
        // The likeliest causes are the levels without which least of the change is left.
        let left =
            |inside: &[f64], was: &[f64]| shift(&less(&all_before, was), &less(&all, inside)).map(|shift| shift.psi);
        let mut levels: Vec<_> = self.levels.iter().zip(now).map(|(level, now)| (level, now, was(level))).collect();
        // With nothing to say how a level's values used to fall, leaving it out could undo any change by accident.
        levels.retain(|(_, now, was)| total(now) > 0.0 && (was.is_some() || aspect != Aspect::Distribution));
        let mut ranked: Vec<_> = levels
            .into_iter()
            .filter_map(|level| Some((left(level.1, level.2.as_ref().unwrap_or(&nothing))?, level)))
            .collect();
        ranked.sort_by(|a, b| a.0.total_cmp(&b.0).then(excess(b.1.1, expected).total_cmp(&excess(a.1.1, expected))));
        (1..=MOST_JOINED.min(ranked.len())).find_map(|joined| {
            let chosen = || ranked[..joined].iter().map(|(_, level)| level);
            let inside = sum_rows(chosen().map(|(_, now, _)| *now));
            let before = chosen().map(|(.., was)| was.as_ref()).collect::<Option<Vec<_>>>().map(sum_rows);
            let outside = less(&all, &inside);
            // The other rows must be enough to have shown the change, and the segment must differ from what they say of it.
            let is_telling = total(&outside) * change > 16.0 && shift(&inside, &outside)?.p < 1e-4;
            let is_gone = left(&inside, before.as_ref().unwrap_or(&nothing))? <= MOST_LEFT * change;
            let (levels, strength) =
                (chosen().map(|(level, ..)| (*level).clone()).collect(), excess(&inside, expected).round());
            let size_before = before.as_ref().map(|before| total(before) / total(&all_before));
            (is_telling && is_gone).then_some(Split { levels, inside, outside, before, size_before, strength })
        })
    }
}
