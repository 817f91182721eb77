//! What the checks counted, and the errors and summary that follow from it.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::error::{Error, ErrorKind, Result};
use crate::plan::{Check, Effect};
use crate::recipe::Recipe;
use crate::words::{amount, grouped};

/// Counts over some rows. Tallies of different rows merge.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Tally {
    pub rows_in: u64,
    pub rows_out: u64,
    /// One for each check.
    pub(crate) counts: Vec<Hits>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Hits {
    pub rows: u64,
    pub example: Option<String>,
}

impl Tally {
    pub(crate) fn new(checks: usize) -> Self {
        Self { counts: vec![Hits::default(); checks], ..Self::default() }
    }

    pub fn merge(&mut self, other: Self) {
        self.rows_in += other.rows_in;
        self.rows_out += other.rows_out;
        self.counts.resize(other.counts.len().max(self.counts.len()), Hits::default());
        for (ours, theirs) in self.counts.iter_mut().zip(other.counts) {
            ours.rows += theirs.rows;
            ours.example = ours.example.take().or(theirs.example);
        }
    }

    /// Returns the counts so far, and starts again.
    pub(crate) fn take(&mut self) -> Self {
        std::mem::replace(self, Self::new(self.counts.len()))
    }

    pub(crate) fn has_failed(&self, checks: &[Check], keeps_rejects: bool) -> bool {
        checks.iter().zip(&self.counts).any(|(check, hits)| hits.rows > 0 && fails(check, keeps_rejects))
    }

    /// Fails with the problems of the first step that had any. Later steps' may only follow from those.
    pub(crate) fn verdict(&self, recipe: &Recipe, checks: &[Check], keeps_rejects: bool) -> Result<()> {
        let failed =
            checks.iter().zip(&self.counts).filter(|(check, hits)| hits.rows > 0 && fails(check, keeps_rejects));
        let first = failed.clone().next().map(|(check, _)| check.step);
        let of_first_step = failed.filter(|(check, _)| Some(check.step) == first).take(10);
        Error::all(of_first_step.map(|(check, hits)| recipe.locate(check.step, refusal(check, hits))).collect())
    }

    pub(crate) fn summary(&self, recipe: &Recipe, checks: &[Check]) -> Summary {
        let step = |(index, entry): (usize, &crate::recipe::Entry)| StepSummary {
            step: index + 1,
            name: entry.name.clone(),
            counts: Vec::new(),
        };
        let steps = recipe.steps().iter().enumerate().map(step).collect();
        let mut summary = Summary { rows_in: self.rows_in, rows_out: self.rows_out, steps, ..Summary::default() };
        for (check, hits) in checks.iter().zip(&self.counts).filter(|(_, hits)| hits.rows > 0) {
            summary.rows_dropped += if check.effect == Effect::Dropped { hits.rows } else { 0 };
            summary.rows_rejected += if check.effect == Effect::Rejected { hits.rows } else { 0 };
            let Some(counts) = check.step.map(|step| &mut summary.steps[step].counts) else { continue };
            let of_column = counts.iter_mut().rev().take_while(|count| count.column == check.column);
            match of_column.into_iter().find(|count| count.effect == check.effect) {
                Some(count) => count.count += hits.rows,
                None => counts.push(Count { column: check.column.clone(), effect: check.effect, count: hits.rows }),
            }
        }
        summary
    }
}

fn fails(check: &Check, keeps_rejects: bool) -> bool {
    check.effect == Effect::Refused || (check.effect == Effect::Rejected && !keeps_rejects)
}

/// What is wrong with the rows that a check refuses or rejects.
pub fn complaint(check: &Check) -> String {
    let what = check.problem.as_ref().map_or("", |problem| &problem.what);
    match &check.column {
        Some(column) => format!("`{column}` has values that {what}"),
        None => format!("There are rows that {what}"),
    }
}

fn refusal(check: &Check, hits: &Hits) -> Error {
    let advice = match &check.problem {
        Some(problem) if check.effect == Effect::Refused => problem.advice.trim(),
        _ => "They go to quarantine, and this call has nowhere to put them. Use `run`, which returns the rejects.",
    };
    let rows = amount(hits.rows, "row");
    let example = hits.example.as_ref().map(|example| format!("; for example {example}")).unwrap_or_default();
    let mut error = Error::new(ErrorKind::Invalid, format!("{} (in {rows}{example}). {advice}", complaint(check)));
    let unquoted =
        |example: &String| example.strip_prefix('\'').and_then(|e| e.strip_suffix('\'')).unwrap_or(example).into();
    (error.column, error.count, error.example) =
        (check.column.clone(), Some(hits.rows), hits.example.as_ref().map(unquoted));
    error
}

/// What a run did. Rows in are rows out, plus those dropped and those rejected, unless a step gives other rows.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Summary {
    pub rows_in: u64,
    pub rows_out: u64,
    pub rows_dropped: u64,
    pub rows_rejected: u64,
    pub steps: Vec<StepSummary>,
    /// How the input was read, and which columns were left out.
    pub notes: Vec<String>,
}

impl Summary {
    /// Each column in which so many levels were unseen that the rows may be spelt otherwise than the fit's, with a
    /// sentence that follows its name.
    pub fn often_unseen(&self) -> impl Iterator<Item = (&str, String)> {
        let counts = self.steps.iter().flat_map(|step| step.counts.iter().map(move |count| (step, count)));
        let is_often = |count: &Count| count.effect == Effect::Unseen && count.count >= 20.max(self.rows_in / 10);
        counts.filter(move |(_, count)| is_often(count)).filter_map(|(StepSummary { step, name, .. }, count)| {
            let (unseen, rows) = (grouped(count.count), amount(self.rows_in, "row"));
            let what = format!(
                "has a level that the fit didn't see in {unseen} of {rows}, at step {step} ({name}). If those aren't new, \
                 compare their spelling, and any spaces around them, with the fit's."
            );
            Some((count.column.as_deref()?, what))
        })
    }

    /// The whole run, if these rows were made from others of which `earlier` tells.
    pub(crate) fn after(mut self, earlier: Option<&Self>) -> Self {
        let Some(earlier) = earlier else { return self };
        self.rows_in = earlier.rows_in;
        self.rows_dropped += earlier.rows_dropped;
        self.steps
            .iter_mut()
            .zip(&earlier.steps)
            .for_each(|(step, earlier)| step.counts.extend_from_slice(&earlier.counts));
        self
    }

    /// That of these rows and others.
    pub(crate) fn plus(mut self, other: Self) -> Self {
        self.rows_in += other.rows_in;
        self.rows_out += other.rows_out;
        self.rows_dropped += other.rows_dropped;
        self.rows_rejected += other.rows_rejected;
        for (ours, theirs) in self.steps.iter_mut().zip(other.steps) {
            for count in theirs.counts {
                match ours.counts.iter_mut().find(|ours| (&ours.column, ours.effect) == (&count.column, count.effect)) {
                    Some(ours) => ours.count += count.count,
                    None => ours.counts.push(count),
                }
            }
        }
        self
    }

    /// Records rows that a step dropped or added by itself.
    pub(crate) fn count(&mut self, step: usize, effect: Effect, count: u64) {
        self.rows_dropped += if effect == Effect::Dropped { count } else { 0 };
        self.steps[step].counts.extend((count > 0).then_some(Count { column: None, effect, count }));
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct StepSummary {
    /// From 1.
    pub step: usize,
    pub name: String,
    /// Only those above zero.
    pub counts: Vec<Count>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Count {
    pub column: Option<String>,
    pub effect: Effect,
    pub count: u64,
}

impl fmt::Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        const MOST_NAMED: usize = 8;
        const WORDS: [(Effect, &str, &str); 9] = [
            (Effect::Dropped, "dropped", "row"),
            (Effect::Rejected, "rejected", "row"),
            (Effect::Filled, "filled", "value"),
            (Effect::MadeMissing, "made missing", "value"),
            (Effect::AlreadyMissing, "found already missing", "value"),
            (Effect::Unseen, "hadn't seen", "value"),
            (Effect::Lumped, "lumped as other", "value"),
            (Effect::Unmatched, "found no match for", "row"),
            (Effect::Added, "added", "row"),
        ];
        write!(f, "{} in, {} out", amount(self.rows_in, "row"), grouped(self.rows_out))?;
        for (count, word) in [(self.rows_dropped, "dropped"), (self.rows_rejected, "rejected")] {
            if count > 0 {
                write!(f, ", {} {word}", grouped(count))?;
            }
        }
        for (step, (effect, verb, noun)) in self.steps.iter().flat_map(|step| WORDS.map(|words| (step, words))) {
            let counts = step.counts.iter().filter(|count| count.effect == effect);
            let total = counts.clone().map(|count| count.count).sum();
            let mut columns: Vec<_> =
                counts.filter_map(|c| Some(format!("{} {}", c.column.as_ref()?, grouped(c.count)))).collect();
            if columns.len() > MOST_NAMED {
                let more = format!("and {} more", columns.len() - MOST_NAMED);
                columns.splice(MOST_NAMED.., [more]);
            }
            if total > 0 {
                let columns = if columns.is_empty() { String::new() } else { format!(" ({})", columns.join(", ")) };
                write!(f, "\n  step {} ({}): {verb} {}{columns}", step.step, step.name, amount(total, noun))?;
            }
        }
        self.notes.iter().try_for_each(|note| write!(f, "\n  {note}"))
    }
}
