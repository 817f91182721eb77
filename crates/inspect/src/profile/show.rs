//! A profile's findings, and its page.

use samefit_core::Type;
use samefit_core::time::DAY;

use super::column::Numbers;
use super::{Breakdown, Column, Kind, Profile, Verdict};
use crate::cut::Cut;
use crate::evidence::{rounded, share};
use crate::page::{Card, Chart, Finding, Grid, Page, Report, Series};
use crate::words::{self, amount, count, maybe, percent, type_name};

const MOST_BARS: usize = 6;

impl Profile {
    pub(super) fn find(&self) -> Vec<Finding> {
        let mut gappy: Vec<_> = self.columns.iter().filter_map(|column| Some((column, column.gap.as_ref()?))).collect();
        gappy.sort_by_key(|(column, gap)| (gap.verdict != Verdict::Depends, std::cmp::Reverse(column.missing)));
        let mut findings: Vec<_> = self.columns.iter().flat_map(oddities).collect();
        let untested: Vec<_> = gappy
            .extract_if(.., |(column, gap)| gap.verdict == Verdict::TooFewToTell && column.missing_rate() < 0.01)
            .collect();
        findings.extend(gappy.into_iter().map(|(column, gap)| {
            let size = format!("{} ({})", amount(column.missing, "row"), percent(column.missing_rate()));
            Finding::new("gaps", &column.name, format!("is missing in {size}. That {}.", gap.describe()))
        }));
        findings.extend(self.together.iter().map(|group| Finding {
            message: format!(
                "{} go missing together: all are missing in {} of the rows where any is.",
                words::names(&group.columns),
                percent(group.overlap)
            ),
            ..Finding::new("together", &group.columns[0], "")
        }));
        let names = words::names(untested.iter().map(|(column, _)| &column.name));
        findings.extend(
            (!untested.is_empty()).then(|| Finding::of_table("gaps", format!("Too few gaps to test are in {names}."))),
        );
        findings
    }

    fn patterns(&self) -> Option<Series> {
        let (patterns, title) =
            (&self.patterns.commonest, "Map of gaps: the commonest patterns, by share of rows".into());
        let line =
            |at: usize| patterns.iter().map(|(_, lacking)| Some(u8::from(lacking.contains(&at)).into())).collect();
        let lines: Vec<_> =
            self.patterns.columns.iter().enumerate().map(|(at, name)| (name.clone(), line(at))).collect();
        let labels = patterns.iter().map(|&(share, _)| percent(share)).collect();
        (!lines.is_empty()).then_some(Series { title, labels, rows: Vec::new(), lines, is_share: true })
    }
}

fn oddities(column: &Column) -> Vec<Finding> {
    let mut findings = Vec::new();
    let mut find = |kind, what: String| findings.push(Finding::new(kind, &column.name, what));
    for (value, rows) in &column.sentinels {
        find("sentinel", format!("has {} in {}, which probably means missing.", value.quoted(), amount(*rows, "row")));
    }
    if column.infinite > 0 {
        find("infinite", format!("is infinite in {}.", amount(column.infinite, "row")));
    }
    if let Some(numbers) =
        column.numbers.as_ref().filter(|_| column.kind == Kind::Number && column.sentinels.is_empty())
    {
        let next = column.levels.get(1).map_or(0, |&(_, rows)| rows);
        if column.distinct > 30
            && numbers.min < numbers.max
            && numbers.at_max >= (column.present / 100).max(10).max(next.saturating_mul(3) / 2)
        {
            let (max, rows) = (words::number(numbers.max), amount(numbers.at_max, "row"));
            find("capped", format!("is at its maximum, {max}, in {rows}. It may have been capped."));
        }
    }
    match column.kind {
        Kind::Empty if column.missing > 0 => find("empty", "has no values.".into()),
        Kind::Constant if column.present > 1 => find("constant", "has only one value.".into()),
        _ => {}
    }
    findings
}

impl Breakdown {
    fn series(&self, title: String) -> Series {
        let rates = |missing: &[u64]| {
            missing.iter().zip(&self.rows).map(|(&gaps, &rows)| Some(rounded(share(gaps, rows)))).collect()
        };
        let mut gappy: Vec<_> = self.missing.iter().filter(|(name, _)| **name != self.column).collect();
        gappy.sort_by_key(|(_, missing)| std::cmp::Reverse(missing.iter().map(|&gaps| u128::from(gaps)).sum::<u128>()));
        let lines = gappy.into_iter().map(|(name, missing)| (name.clone(), rates(missing))).collect();
        Series { title, labels: self.labels.clone(), rows: self.rows.clone(), lines, is_share: true }
    }
}

fn estimate(column: &Column, figure: u64) -> String {
    format!("{}{}", if column.estimated { "~" } else { "" }, count(figure))
}

/// A histogram, or the top levels.
pub fn chart(column: &Column, title: &'static str) -> Option<Chart> {
    let shares = |counts: &[u64]| vec![("", counts.iter().map(|&rows| rounded(share(rows, column.present))).collect())];
    if let Some(numbers) = column.numbers.as_ref().filter(|_| column.distinct > MOST_BARS as u64 || !column.is_listed())
    {
        let (edges, counts) = (&numbers.histogram.edges, &numbers.histogram.counts);
        let ticks: Vec<_> = edges.iter().map(|&edge| words::of_type(edge, column.ty)).collect();
        let labels = ticks.windows(2).map(|ends| ends.join(" to ")).collect();
        // Over months, the time of day is clutter.
        let is_long = column.ty.is_time() && numbers.max - numbers.min > (30 * DAY) as f64;
        let brief = |tick: String| if is_long { tick.split(' ').take(1).collect() } else { tick };
        let ticks = ticks.into_iter().take(counts.len()).map(brief).collect();
        return Some(Chart { title, is_histogram: true, labels, ticks, bars: shares(counts) });
    }
    let top = column.levels.iter().take(MOST_BARS).map(|(level, rows)| (words::level(level), *rows));
    let (mut labels, mut counts): (Vec<_>, Vec<_>) = top.unzip();
    let rest = counts.iter().fold(column.present, |rest, &rows| rest.saturating_sub(rows));
    if rest > 0 && !labels.is_empty() {
        labels.push(Cut::PRESENCE.label(0, column.ty));
        counts.push(rest);
    }
    (!labels.is_empty()).then(|| Chart { title, is_histogram: false, labels, ticks: Vec::new(), bars: shares(&counts) })
}

/// The chief figures of a column or, given it before and after, of both.
pub fn facts(columns: &[&Column]) -> Vec<(&'static str, String)> {
    type Fact = (&'static str, fn(&Column) -> String);
    fn end(column: &Column, end: fn(&Numbers) -> f64) -> String {
        column.numbers.as_ref().map(|numbers| words::of_type(end(numbers), column.ty)).unwrap_or_default()
    }
    let facts: [Fact; 8] =
        [
            ("missing", |column| percent(column.missing_rate())),
            ("distinct", |column| estimate(column, column.distinct)),
            ("min", |column| end(column, |numbers| numbers.min)),
            ("max", |column| end(column, |numbers| numbers.max)),
            // What rounding leaves of a centred column's mean would only distract.
            ("mean", |column| {
                maybe(column.figure(|numbers| {
                    Some(if numbers.mean.abs() < 1e-9 * numbers.deviation { 0.0 } else { numbers.mean })
                }))
            }),
            ("deviation", |column| maybe(column.deviation())),
            ("median", |column| maybe(column.median())),
            ("skewness", |column| words::hundredths(column.skewness())),
        ];
    let state = |(name, fact): Fact| (name, words::steps(columns.iter().map(|column| fact(column))));
    facts.into_iter().map(state).filter(|(_, figures)| !figures.is_empty()).collect()
}

fn counts_row(column: &Column) -> Vec<String> {
    let levels = column
        .levels
        .iter()
        .take(3)
        .filter(|_| !column.ty.is_time() && (column.ty != Type::Float || column.is_listed()));
    let top: Vec<_> = levels
        .map(|(level, rows)| format!("{} {}", words::level(level), percent(share(*rows, column.present))))
        .collect();
    let mut row = vec![column.name.clone(), type_name(column.ty), percent(column.missing_rate())];
    row.extend([column.null, column.nan, column.empty, column.marked, column.infinite].map(words::some));
    row.extend([estimate(column, column.distinct), estimate(column, column.cover_80), top.join(", ")]);
    row
}

fn numbers_row(column: &Column) -> Option<Vec<String>> {
    let (numbers, quantiles) = (column.numbers.as_ref()?, column.shown_quantiles()?);
    let mut row = vec![column.name.clone()];
    row.extend([column.mean(), column.deviation(), Some(numbers.min)].into_iter().chain(quantiles).map(maybe));
    row.extend([words::number(numbers.max), words::hundredths(column.skewness())]);
    row.extend([count(numbers.zeros), count(numbers.negatives), sparkline(&numbers.histogram.counts)]);
    Some(row)
}

fn times_row(column: &Column) -> Option<Vec<String>> {
    let numbers = column.numbers.as_ref().filter(|_| column.ty.is_time())?;
    let times = [numbers.min, *numbers.quantiles.get("0.5")?, numbers.max].map(|time| words::of_type(time, column.ty));
    Some([column.name.clone()].into_iter().chain(times).chain([sparkline(&numbers.histogram.counts)]).collect())
}

fn sparkline(counts: &[u64]) -> String {
    const BARS: [char; 9] = [' ', '▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];
    let tallest = counts.iter().copied().max().unwrap_or(0);
    counts.iter().map(|&rows| BARS[(share(rows, tallest) * 8.0).ceil() as usize]).collect()
}

impl Report for Profile {
    fn page(&self) -> Page {
        let columns = &self.columns;
        let counts =
            ["", "type", "missing", "null", "NaN", "empty", "marked", "inf", "distinct", "cover 80%", "commonest"];
        let numbers = [
            "",
            "mean",
            "deviation",
            "min",
            "5%",
            "25%",
            "median",
            "75%",
            "95%",
            "max",
            "skewness",
            "zeros",
            "negatives",
            "",
        ];
        let card = |column: &Column| Card {
            name: column.name.clone(),
            badge: type_name(column.ty) + if column.kind == Kind::Id { ", an id" } else { "" },
            charts: chart(column, "").into_iter().collect(),
            facts: facts(&[column]),
        };
        let series = |breakdown: &Option<Breakdown>, word: &str| {
            let series = breakdown.iter().map(|found| found.series(format!("Missing {word} {}", found.column)));
            series.collect()
        };
        let mut notes = self.notes.clone();
        if columns.iter().any(|column| column.gap.is_some()) {
            notes.push("No test can rule out a gap that depends on the missing value itself.".into());
            let sampled = amount(self.sampled, "row");
            notes.extend(
                (self.sampled < self.rows).then(|| format!("What gaps depend on comes from a sample of {sampled}.")),
            );
        }
        notes.extend(columns.iter().any(|column| column.estimated).then(|| "~ marks an estimate.".into()));
        Page {
            title: "Profile",
            summary: format!("{}, {}", amount(self.rows, "row"), amount(columns.len() as u64, "column")),
            findings: self.findings.clone(),
            grids: vec![
                Grid::new("Counts", &counts, &[0, 1, 10], columns.iter().map(counts_row)),
                Grid::new("Numbers", &numbers, &[0, 13], columns.iter().filter_map(numbers_row)),
                Grid::new("Times", &["", "first", "median", "last", ""], &[0, 4], columns.iter().filter_map(times_row)),
            ],
            cards: columns.iter().map(card).collect(),
            patterns: self.patterns(),
            maps: series(&self.by, "by"),
            trends: series(&self.time, "over"),
            notes,
            ..Page::default()
        }
    }
}
