//! The page of a drift.

use std::collections::HashSet;

use super::{Breakdown, Compared, Drift, values};
use crate::cut::Cut;
use crate::evidence::{rounded, total};
use crate::page::{Card, Chart, Grid, Lines, Page, Report, Series};
use crate::profile::{Column, facts};
use crate::words::{self, amount, percent, type_name};

const MOST_BARS: usize = 8;

fn shares(column: &Column) -> Vec<f64> {
    let counts = values(&column.bins.counts);
    counts.iter().map(|count| rounded(count / total(&counts).max(1.0))).collect()
}

/// Classes, from the one whose share changed most.
fn by_move(old: &[f64], new: &[f64]) -> Vec<usize> {
    let mut classes: Vec<_> = (0..old.len()).collect();
    classes.sort_by(|&a, &b| (new[b] - old[b]).abs().total_cmp(&(new[a] - old[a]).abs()));
    classes
}

/// The end of a sentence on how a distribution changed.
pub fn largest_move(old: &Column, new: &Column) -> String {
    if let Some((was, is)) = old.median().zip(new.median()).filter(|(was, is)| was != is && old.distinct > 12) {
        let spreads = [old, new].map(|column| words::maybe(column.deviation())).join(" to ");
        return format!(
            ": the median went from {} to {}, and the deviation from {spreads}",
            words::number(was),
            words::number(is)
        );
    }
    let (was, is) = (shares(old), shares(new));
    let class = by_move(&was, &is)[0];
    format!(": '{}' went from {} to {}", old.bins.cut.label(class, old.ty), percent(was[class]), percent(is[class]))
}

impl Compared {
    fn types(&self) -> String {
        words::steps(self.ty.map(type_name))
    }

    fn row(&self) -> Vec<String> {
        let psi = self.psi.map(|psi| format!("{psi:.3}")).unwrap_or_default();
        let [unseen, outside] = [self.unseen, self.out_of_range].map(|rows| rows.map(words::count).unwrap_or_default());
        vec![self.name.clone(), self.types(), words::steps(self.missing.map(percent)), psi, unseen, outside]
    }

    fn chart(&self) -> Chart {
        let [old, new] = &self.sides;
        if self.psi.is_none() {
            let [was, is] = self.missing.map(|rate| vec![1.0 - rate, rate]);
            let (labels, bars) = (vec!["present".into(), "missing".into()], vec![("baseline", was), ("new", is)]);
            return Chart { title: "", is_histogram: false, labels, ticks: Vec::new(), bars };
        }
        let (was, is, cut) = (shares(old), shares(new), &old.bins.cut);
        let (mut classes, mut ticks): (Vec<_>, _) = ((0..was.len()).collect(), Vec::new());
        if let Cut::Edges(edges) = cut {
            ticks = [String::new()].into_iter().chain(edges.iter().map(|&edge| words::number(edge))).collect();
        } else {
            classes =
                by_move(&was, &is).into_iter().filter(|&class| was[class] + is[class] > 0.0).take(MOST_BARS).collect();
            classes.sort_unstable();
        }
        let bars = [("baseline", was), ("new", is)]
            .map(|(name, shares)| (name, classes.iter().map(|&class| shares[class]).collect()));
        let labels = classes.iter().map(|&class| cut.label(class, old.ty)).collect();
        Chart { title: "", is_histogram: !ticks.is_empty(), labels, ticks, bars: bars.into() }
    }

    fn card(&self) -> Card {
        let badge = self.psi.map_or_else(|| self.types(), |psi| format!("PSI {psi:.2}"));
        Card { name: self.name.clone(), badge, charts: vec![self.chart()], facts: facts(&self.sides.each_ref()) }
    }
}

impl Breakdown {
    fn series(&self, word: &str, flagged: &HashSet<&String>) -> Vec<Series> {
        let series = |(name, lines, is_share): (&str, &Lines, bool)| {
            let peak = |line: &[Option<f64>]| line.iter().flatten().copied().fold(0.0, f64::max);
            let mut lines = lines.clone();
            lines.sort_by(|a, b| {
                flagged.contains(&b.0).cmp(&flagged.contains(&a.0)).then(peak(&b.1).total_cmp(&peak(&a.1)))
            });
            Series {
                title: format!("{name} {word} {}", self.column),
                labels: self.labels.clone(),
                rows: self.rows.clone(),
                lines,
                is_share,
            }
        };
        let all = [("Missing", &self.missing, true), ("PSI", &self.psi, false)];
        all.into_iter().filter(|(_, lines, _)| !lines.is_empty()).map(series).collect()
    }
}

impl Report for Drift {
    fn has_failed(&self) -> bool {
        !self.findings.is_empty()
    }

    fn page(&self) -> Page {
        let flagged: HashSet<_> = self.findings.iter().filter_map(|finding| finding.column.as_ref()).collect();
        let mut columns: Vec<_> = self.columns.iter().collect();
        columns.sort_by_key(|column| !flagged.contains(&column.name));
        let header = ["", "type", "missing", "PSI", "unseen", "out of range"];
        let mut notes = self.notes.clone();
        notes.extend((!self.added.is_empty()).then(|| format!("Not in the baseline: {}.", words::names(&self.added))));
        Page {
            title: "Drift",
            summary: format!("{} against a baseline of {}", amount(self.rows, "row"), words::count(self.baseline_rows)),
            findings: self.findings.clone(),
            grids: vec![Grid::new("Baseline → new", &header, &[0, 1], columns.iter().map(|column| column.row()))],
            cards: columns.iter().map(|column| column.card()).collect(),
            maps: self.by.iter().flat_map(|by| by.series("by", &flagged)).collect(),
            trends: self.time.iter().flat_map(|time| time.series("over", &flagged)).collect(),
            notes,
            ..Page::default()
        }
    }
}
