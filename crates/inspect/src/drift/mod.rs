//! New rows against a baseline. A change is a finding only if it is both large and too sure to be chance.

mod cause;
mod show;

use std::collections::{HashMap, HashSet};

use samefit_core::read::Read;
use samefit_core::{Error, Result, Type, Value};
use serde::Serialize;

use self::cause::{Aspect, Causes};
use crate::cut::Cut;
use crate::evidence::{floats, rates_p, rounded, share, shift, total};
use crate::examine::{Examined, Reference, Request, examine};
use crate::facet::{Facet, Facets};
use crate::page::{Finding, Lines, Segment};
use crate::profile::{Column, Kind, Profile};
use crate::table::Table;
use crate::words::{self, percent, type_name};

/// How large a change must be, and how sure.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Thresholds {
    /// The change in the share of rows that are missing.
    pub missing: f64,
    pub psi: f64,
    /// The share of values that are unseen levels.
    pub unseen: f64,
    /// The share of values outside the baseline's range.
    pub range: f64,
    /// The chance of any finding when nothing has changed.
    pub alpha: f64,
}

impl Thresholds {
    pub const DEFAULT: Self = Self { missing: 0.02, psi: 0.1, unseen: 0.01, range: 0.01, alpha: 0.001 };

    pub fn checked(self) -> Result<Self> {
        let Self { missing, psi, unseen, range, alpha } = self;
        let limits = [
            ("missing", missing, 1.0),
            ("psi", psi, f64::MAX),
            ("unseen", unseen, 1.0),
            ("outside", range, 1.0),
            ("alpha", alpha, 1.0),
        ];
        limits.into_iter().find(|(_, value, most)| !(0.0..=*most).contains(value)).map_or(
            Ok(self),
            |(name, value, most)| {
                let allowed = if most == 1.0 { "a share from 0 to 1, such as 0.05" } else { "a number of 0 or more" };
                Err(Error::recipe(format!("The threshold for `{name}` is {value}. Give {allowed}.")))
            },
        )
    }
}

#[derive(Serialize)]
pub struct Drift {
    baseline_rows: u64,
    rows: u64,
    thresholds: Thresholds,
    findings: Vec<Finding>,
    columns: Vec<Compared>,
    /// Columns that the baseline doesn't have.
    added: Vec<String>,
    by: Option<Breakdown>,
    time: Option<Breakdown>,
    #[serde(skip)]
    notes: Vec<String>,
}

/// A column that both tables have. Pairs are the baseline's figure, then the new one.
#[derive(Serialize)]
struct Compared {
    name: String,
    #[serde(rename = "type")]
    ty: [Type; 2],
    missing: [f64; 2],
    /// `None` for ids and times, which are meant to move on.
    psi: Option<f64>,
    /// `None` unless the baseline lists all its levels.
    unseen: Option<u64>,
    /// The commonest of them.
    unseen_levels: Vec<Value>,
    out_of_range: Option<u64>,
    #[serde(skip)]
    sides: [Column; 2],
}

/// The new rows, in each segment or period.
#[derive(Serialize)]
struct Breakdown {
    column: String,
    labels: Vec<String>,
    rows: Vec<u64>,
    /// By column.
    missing: Lines,
    psi: Lines,
}

/// One column of both tables.
struct Pair<'a> {
    /// Its positions in the baseline and in the new table.
    at: [usize; 2],
    old: &'a Column,
    new: &'a Column,
    known: Option<Cut>,
    /// Whether it is a time or stands for one, and so is meant to move on.
    is_clock: bool,
}

/// The classes of values, without that of gaps.
fn values(counts: &[u64]) -> Vec<f64> {
    floats(&counts[..counts.len() - 1])
}

/// `[gaps, values]`.
fn presence(counts: &[u64]) -> [f64; 2] {
    [counts[counts.len() - 1] as f64, total(&values(counts))]
}

fn rate(counts: &[f64]) -> f64 {
    if total(counts) > 0.0 { counts[0] / total(counts) } else { 0.0 }
}

/// The cut that tells the values which the baseline could have had from the rest.
fn known(column: &Column) -> Option<Cut> {
    match (&column.numbers, column.kind) {
        (Some(numbers), Kind::Number | Kind::Constant) => {
            Some(Cut::Edges(vec![numbers.min, numbers.max.next_up().min(f64::MAX)]))
        }
        (None, Kind::Category | Kind::Constant) => column.is_listed().then(|| column.level_cut()),
        _ => None,
    }
}

impl Pair<'_> {
    fn has_new_type(&self) -> bool {
        let (old, new) = (self.old, self.new);
        // A batch's numbers may all be whole by chance, and a column with no values has no type to speak of.
        old.ty != new.ty && !(old.ty.is_number() && new.ty.is_number()) && old.present > 0 && new.present > 0
    }

    fn has_psi(&self) -> bool {
        self.old.is_binned() && !self.is_clock && self.old.bins.cut == self.new.bins.cut
    }

    /// `[strange, known]` among the new values, and among the baseline's if each had come last.
    fn strangers(&self, counts: &[u64]) -> [[f64; 2]; 2] {
        let (counts, old) = (values(counts), self.old);
        let (expected, strange) = match &old.numbers {
            Some(_) => (2 + old.infinite as usize, counts[0] + counts[2]),
            None => (old.levels.iter().filter(|(_, rows)| *rows == 1).count(), counts[counts.len() - 1]),
        };
        [[expected as f64, (old.present as f64 - expected as f64).max(0.0)], [strange, total(&counts) - strange]]
    }
}

struct Judge {
    thresholds: Thresholds,
    /// For one test, of the many that are made.
    alpha: f64,
}

impl Judge {
    /// Says how a column's gaps changed, if that is a finding.
    fn gaps(&self, old: &[u64], new: &[u64]) -> Option<String> {
        let (old, new) = (presence(old), presence(new));
        let (was, is) = (rate(&old), rate(&new));
        let word = if is > was { "up" } else { "down" };
        ((is - was).abs() > self.thresholds.missing && rates_p(&old, &new) < self.alpha)
            .then(|| format!("is missing in {} of rows, {word} from {}", percent(is), percent(was)))
    }

    fn distribution(&self, old: &[u64], new: &[u64]) -> Option<String> {
        let shift = shift(&values(old), &values(new))
            .filter(|shift| shift.psi > self.thresholds.psi && shift.p < self.alpha)?;
        Some(format!("has another distribution (PSI {:.2})", shift.psi))
    }

    fn test(&self, aspect: Aspect, pair: &Pair, old: &[u64], new: &[u64]) -> Option<String> {
        if aspect == Aspect::Gaps {
            self.gaps(old, new)
        } else {
            self.distribution(old, new).filter(|_| pair.has_psi())
        }
    }
}

pub fn drift(
    baseline: &Profile,
    table: &dyn Table,
    read: &Read,
    facets: Facets,
    thresholds: Thresholds,
) -> Result<Drift> {
    if baseline.rows == 0 {
        return Err(Error::data("The baseline has no rows, so there is nothing to compare with."));
    }
    let is_clock =
        |column: &Column| column.ty.is_time() || column.kind == Kind::Time || Some(&*column.name) == facets.time;
    let known = |column: &Column| known(column).filter(|_| !is_clock(column));
    let reference = |column: &Column| Reference { ty: column.ty, bins: column.bins.cut.clone(), known: known(column) };
    let references = baseline.columns.iter().map(|column| (column.name.as_str(), reference(column))).collect();
    let new = examine(table, &Request { facets, references, ..Request::reading(read) })?;
    let (positions, mut findings, mut pairs) = (new.positions(), Vec::new(), Vec::new());
    if new.rows == 0 {
        findings.push(Finding::of_table("no_rows", "The table has no rows.".into()));
    }
    for (at, old) in baseline.columns.iter().enumerate() {
        match positions.get(old.name.as_str()) {
            Some(&now) => pairs.push(Pair {
                at: [at, now],
                old,
                new: &new.columns[now],
                known: known(old),
                is_clock: is_clock(old),
            }),
            None => findings.push(Finding::new("absent", &old.name, "is in the baseline, but not here.")),
        }
    }
    // Each column has three tests, and with `by` as much of the chance again goes to its segments.
    let alpha = thresholds.alpha / (3 * pairs.len()) as f64 / if new.by.is_some() { 2.0 } else { 1.0 };
    let mut review = Review {
        judge: Judge { thresholds, alpha },
        causes: Causes::new(baseline, &new),
        new: &new,
        baseline,
        findings,
    };
    let columns = pairs.iter().map(|pair| review.compare(pair)).collect();
    let names: HashSet<_> = baseline.columns.iter().map(|column| &column.name).collect();
    let breakdown = |facet: &Facet| review.breakdown(facet, &pairs);
    Ok(Drift {
        baseline_rows: baseline.rows,
        rows: new.rows,
        thresholds,
        columns,
        added: new.columns.iter().map(|column| &column.name).filter(|name| !names.contains(name)).cloned().collect(),
        by: new.by.as_ref().map(breakdown),
        time: new.time.as_ref().map(breakdown),
        findings: review.findings,
        notes: table.notes(),
    })
}

struct Review<'a> {
    judge: Judge,
    causes: Causes<'a>,
    baseline: &'a Profile,
    new: &'a Examined,
    findings: Vec<Finding>,
}

impl Review<'_> {
    fn compare(&mut self, pair: &Pair) -> Compared {
        let Pair { old, new, .. } = *pair;
        if pair.has_new_type() {
            let what = format!("was {}, and is now {}.", type_name(old.ty), type_name(new.ty));
            self.findings.push(Finding::new("type", &old.name, what));
        }
        for aspect in [Aspect::Gaps, Aspect::Distribution] {
            match self.judge.test(aspect, pair, &old.bins.counts, &new.bins.counts) {
                Some(what) if aspect == Aspect::Distribution => {
                    self.find(aspect, pair, what + &show::largest_move(old, new))
                }
                Some(what) => self.find(aspect, pair, what),
                None => self.findings.extend(self.in_a_segment(aspect, pair)),
            }
        }
        let strangers = self.new.known[pair.at[1]].as_ref().map(|counts| pair.strangers(counts));
        let mut unseen_levels = Vec::new();
        if let Some([expected, found]) = strangers {
            let (limit, size) = (self.judge.thresholds, percent(rate(&found)));
            let (aspect, limit, what) = if let Some(range) = &old.numbers {
                let (min, max) = (words::number(range.min), words::number(range.max));
                (
                    Aspect::Range,
                    limit.range,
                    format!("has {size} of its values outside the baseline's range, {min} to {max}"),
                )
            } else {
                let seen: HashSet<_> = old.levels.iter().map(|(level, _)| level).collect();
                let levels = new.levels.iter().map(|(level, _)| level).filter(|level| !seen.contains(level));
                unseen_levels = levels.take(10).cloned().collect();
                let examples =
                    Some(words::values(unseen_levels.iter().take(3))).filter(|examples| !examples.is_empty());
                let examples = examples.map(|examples| format!(", such as {examples}")).unwrap_or_default();
                (Aspect::Unseen, limit.unseen, format!("has unseen levels in {size} of its values{examples}"))
            };
            if rate(&found) - rate(&expected) > limit && rates_p(&expected, &found) < self.judge.alpha {
                self.find(aspect, pair, what);
            }
        }
        let strange = strangers.map(|[_, found]| found[0] as u64);
        let psi = pair.has_psi().then(|| shift(&values(&old.bins.counts), &values(&new.bins.counts))).flatten();
        Compared {
            name: old.name.clone(),
            ty: [old.ty, new.ty],
            missing: [old.missing_rate(), new.missing_rate()],
            psi: psi.map(|shift| rounded(shift.psi)),
            unseen: strange.filter(|_| old.numbers.is_none()),
            unseen_levels,
            out_of_range: strange.filter(|_| old.numbers.is_some()),
            sides: [old.clone(), new.clone()],
        }
    }

    fn find(&mut self, aspect: Aspect, pair: &Pair, what: String) {
        let (segment, cause) = self.causes.of(aspect, pair, self.findings.len()).unzip();
        let what = format!("{what}{}.{}", self.onset(aspect, pair).unwrap_or_default(), cause.unwrap_or_default());
        self.findings.push(Finding { segment, ..Finding::new(aspect.name(), &pair.old.name, what) });
    }

    /// From which period on a change holds, if the earlier ones are free of it.
    fn onset(&self, aspect: Aspect, pair: &Pair) -> Option<String> {
        let time = self.new.time.as_ref().filter(|_| matches!(aspect, Aspect::Gaps | Aspect::Distribution))?;
        let periods: Vec<_> =
            time.occupied().into_iter().filter(|&(class, ..)| class + 1 < time.cut.classes()).collect();
        let changed = |&(class, ..): &(usize, _, _)| {
            self.judge.test(aspect, pair, &pair.old.bins.counts, &time.counts[pair.at[1]][class]).is_some()
        };
        let first = periods.iter().position(changed).filter(|&first| first > 0)?;
        let later = &periods[first..];
        (3 * later.iter().filter(|period| changed(period)).count() >= 2 * later.len())
            .then(|| format!(", since {}", later[0].1))
    }

    /// The baseline's counts of a column in each class of a facet, where it has them.
    fn within(&self, facet: &Facet, pair: &Pair) -> HashMap<usize, &[u64]> {
        let (Some(segments), Cut::Levels(levels)) =
            (self.baseline.segments.iter().find(|segments| segments.column == facet.column), &facet.cut)
        else {
            return HashMap::new();
        };
        let counts = |level| Some(&*segments.counts[pair.at[0]][cause::position(&segments.levels, level)?]);
        levels.iter().enumerate().filter_map(|(class, level)| Some((class, counts(level)?))).collect()
    }

    /// A change in one of the segments that the user asked for, too small to show in the whole.
    fn in_a_segment(&self, aspect: Aspect, pair: &Pair) -> Option<Finding> {
        let by = self.new.by.as_ref().filter(|by| by.column != pair.old.name)?;
        let (Cut::Levels(levels), before) = (&by.cut, self.within(by, pair)) else { return None };
        let judge = Judge { alpha: self.judge.alpha / levels.len() as f64, ..self.judge };
        let mut changed = levels.iter().enumerate().filter_map(|(class, level)| {
            Some((level.clone(), judge.test(aspect, pair, before.get(&class)?, &by.counts[pair.at[1]][class])?))
        });
        let (level, what) = changed.next()?;
        let others: Vec<_> = changed.map(|(level, _)| level).collect();
        let also =
            if others.is_empty() { String::new() } else { format!(" It changed for {} too.", words::values(&others)) };
        let what = format!("{what}, where `{}` is {}.{also}", by.column, level.quoted());
        let segment = Some(Segment { column: by.column.clone(), levels: [vec![level], others].concat() });
        Some(Finding { segment, ..Finding::new(aspect.name(), &pair.old.name, what) })
    }

    fn breakdown(&self, facet: &Facet, pairs: &[Pair]) -> Breakdown {
        let (classes, mut missing, mut psi) = (facet.occupied(), Vec::new(), Vec::new());
        for pair in pairs.iter().filter(|pair| pair.old.name != facet.column) {
            let (counts, before) = (&facet.counts[pair.at[1]], self.within(facet, pair));
            let gaps = |&(class, _, rows): &(usize, _, u64)| Some(rounded(share(*counts[class].last()?, rows)));
            let index = |&(class, ..): &(usize, _, _)| {
                let old = before.get(&class).copied().unwrap_or(&pair.old.bins.counts);
                Some(rounded(shift(&values(old), &values(&counts[class]))?.psi))
            };
            missing.extend((pair.new.missing > 0).then(|| (pair.old.name.clone(), classes.iter().map(gaps).collect())));
            psi.extend(pair.has_psi().then(|| (pair.old.name.clone(), classes.iter().map(index).collect())));
        }
        let (labels, rows) = classes.iter().map(|&(_, label, rows)| (label.to_string(), rows)).unzip();
        Breakdown { column: facet.column.clone(), labels, rows, missing, psi }
    }
}
