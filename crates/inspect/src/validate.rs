//! Each column before and after a fitted recipe, and what each step did to it.

use std::collections::{HashMap, HashSet};

use samefit_core::toolkit::Change;
use samefit_core::{Context, Fitted, Purpose, Result, Rows, Settings, Staged};
use serde::Serialize;

use crate::evidence::relative;
use crate::examine::{Examined, Request, examine};
use crate::page::{Card, Finding, Grid, Page, Report};
use crate::profile::{Column, chart, facts};
use crate::table::{Local, Table};
use crate::words::{self, amount, number, some, type_name};

const NEWLY_MISSING: &str = "newly_missing";
const FILLS: [&str; 2] = ["impute", "fill"];
/// Steps after which a larger value is never the smaller.
const RISING: [&str; 8] = ["impute", "fill", "log", "scale", "power", "quantile", "clip", "bin"];
/// How far a fill may move these, as a share.
const MEAN_LIMIT: f64 = 0.1;
const DEVIATION_LIMIT: f64 = 0.2;
/// In deviations.
const LEAST_MOVE: f64 = 0.02;

#[derive(Serialize)]
pub struct Validation {
    rows_in: u64,
    rows_out: u64,
    /// On how many rows order was checked.
    sampled: u64,
    findings: Vec<Finding>,
    columns: Vec<Validated>,
    /// The input columns that no output began as.
    dropped: Vec<String>,
    #[serde(skip)]
    notes: Vec<String>,
}

#[derive(Serialize)]
struct Validated {
    name: String,
    /// The input column that it began as, over all the rows.
    before: Option<Column>,
    after: Column,
    already_missing: u64,
    newly_missing: u64,
    type_changed: bool,
    /// `None` if no step of it should keep order.
    order_kept: Option<bool>,
    steps: Vec<Effect>,
}

/// What one step did to one column, in the rows that come out.
#[derive(Clone, Serialize)]
struct Effect {
    step: usize,
    name: String,
    filled: u64,
    made_missing: u64,
    /// For a fill, as shares.
    mean_change: Option<f64>,
    deviation_change: Option<f64>,
    order_kept: Option<bool>,
}

/// For rows that this process reads.
pub fn validate_here(fitted: &Fitted, rows: Rows, context: Context, settings: &Settings) -> Result<Validation> {
    let mut staged = Staged::new(rows.clone(), context);
    let ready = fitted.ready_for(&mut staged, Purpose::InSample, settings)?;
    // A scan transforms a part at a time, so its error would count only that part's invalid values.
    let checks = ready.bind(staged.source().schema(), Purpose::InSample)?.keeping_rejects().only(|_| false);
    let summary = checks.stream(staged.source(), settings, |_| Ok(()), Ok)?;
    let mut found =
        validate(fitted, &Local { source: &*rows, settings }, &Local { source: staged.source(), settings })?;
    found.findings.extend(summary.often_unseen().map(|(column, what)| Finding::new("unseen", column, what)));
    // A column that a step adds has no earlier side to be measured against.
    let is_lost = |finding: &&Finding| finding.kind == NEWLY_MISSING;
    let told: HashSet<_> = found.findings.iter().filter(is_lost).filter_map(|finding| finding.column.clone()).collect();
    for step in &summary.steps {
        for count in step.counts.iter().filter(|count| count.effect == samefit_core::Effect::MadeMissing) {
            let Some(column) = count.column.as_ref().filter(|column| !told.contains(*column)) else { continue };
            let what = format!("at step {} ({}): {}.", step.step, step.name, became_missing(count.count));
            found.findings.push(Finding::new(NEWLY_MISSING, column, what));
        }
    }
    Ok(found)
}

/// `staged` is `input` with the columns that the fit's passes add.
pub fn validate(fitted: &Fitted, input: &dyn Table, staged: &dyn Table) -> Result<Validation> {
    fitted.bind(staged.schema(), Purpose::InSample)?;
    let (probe, after) = (fitted.probe()?, examine(staged, &Request { lens: Some(fitted), ..Request::default() })?);
    let before = examine(input, &Request::reading(fitted.recipe().read()))?;
    let (inputs, probed) = (before.positions(), after.positions());
    let (mut findings, mut chains) = (Vec::new(), HashMap::<&str, Vec<Effect>>::new());
    for change in &probe.changes {
        // The target, and so its steps, may be absent.
        let (Some(&old), Some(&new)) = (probed.get(&*change.before), probed.get(&*change.after)) else { continue };
        let mut chain = chains.get(&*change.before).cloned().unwrap_or_default();
        chain.push(measure(change, &after, old, new, &mut findings));
        chains.insert(&change.after, chain);
    }
    let validated = |(name, _, source): &(String, _, Option<String>)| {
        let after = after.columns[*probed.get(name.as_str())?].clone();
        let before = source.as_ref().and_then(|source| Some(before.columns[*inputs.get(source.as_str())?].clone()));
        let steps = chains.get(name.as_str()).cloned().unwrap_or_default();
        let newly_missing = steps.iter().map(|step| step.made_missing).sum::<u64>().min(after.missing);
        Some(Validated {
            name: name.clone(),
            already_missing: after.missing - newly_missing,
            newly_missing,
            type_changed: before.as_ref().is_some_and(|before| before.ty != after.ty),
            order_kept: steps.iter().filter_map(|step| step.order_kept).min(),
            before,
            after,
            steps,
        })
    };
    let columns: Vec<_> = probe.outputs.iter().filter_map(validated).collect();
    for Validated { name, after, .. } in columns.iter().filter(|column| column.after.infinite > 0) {
        findings.push(Finding::new(
            "infinite",
            name,
            format!("comes out infinite in {}.", amount(after.infinite, "row")),
        ));
    }
    let sources: HashSet<_> = probe.outputs.iter().filter_map(|(.., source)| source.as_ref()).collect();
    let dropped =
        before.columns.iter().map(|column| &column.name).filter(|name| !sources.contains(name)).cloned().collect();
    let (rows_in, rows_out, sampled) = (before.rows, after.rows, after.sample.rows);
    if rows_out == 0 && rows_in > 0 {
        findings.push(Finding::of_table("no_rows", "Every row is dropped or goes to quarantine.".into()));
    }
    Ok(Validation { rows_in, rows_out, sampled, findings, columns, dropped, notes: input.notes() })
}

/// `old` and `new` are the positions of the change's two sides.
fn measure(change: &Change, examined: &Examined, old: usize, new: usize, findings: &mut Vec<Finding>) -> Effect {
    let (before, after, name) = (&examined.columns[old], &examined.columns[new], change.name.as_str());
    let should_rise = RISING.contains(&name) && before.ty.is_number() && after.ty.is_number();
    let moved =
        |figure: fn(&Column) -> Option<f64>| relative(figure(before), figure(after)).filter(|_| FILLS.contains(&name));
    let effect = Effect {
        step: change.step,
        name: name.into(),
        filled: before.missing.saturating_sub(after.missing),
        made_missing: after.missing.saturating_sub(before.missing),
        mean_change: moved(Column::mean),
        deviation_change: moved(Column::deviation),
        order_kept: should_rise
            .then(|| is_rising(examined.sample.columns[old].numbers(), examined.sample.columns[new].numbers())),
    };
    let mut find = |kind, what: String| {
        findings.push(Finding::new(kind, &change.column, format!("at step {} ({name}): {what}.", change.step)));
    };
    let mut moves = Vec::new();
    type Figure = (&'static str, fn(&Column) -> Option<f64>, f64);
    let figures: [Figure; 2] = [("mean", Column::mean, MEAN_LIMIT), ("deviation", Column::deviation, DEVIATION_LIMIT)];
    for (word, figure, limit) in figures.into_iter().filter(|_| FILLS.contains(&name)) {
        let (Some(from), Some(to), Some(spread)) = (figure(before), figure(after), before.deviation()) else {
            continue;
        };
        // Any move is a large share of a mean near zero, so it must show against the spread too.
        if (to - from).abs() > (limit * from.abs()).max(if word == "mean" { spread * LEAST_MOVE } else { 0.0 }) {
            let share = moved(figure).map(|share| format!(" ({})", words::change(share))).unwrap_or_default();
            moves.push(format!("the {word} from {} to {}{share}", number(from), number(to)));
        }
    }
    if !moves.is_empty() {
        find("fill", format!("filling {} moves {}", amount(effect.filled, "gap"), moves.join(" and ")));
    }
    if before.present == 0 && effect.filled > 0 && FILLS.contains(&name) {
        find("fill", "it has no values, so every one is a fill".into());
    }
    if effect.made_missing > 0 {
        find(NEWLY_MISSING, became_missing(effect.made_missing));
    }
    if effect.order_kept == Some(false) {
        find("order", "some larger values became the smaller".into());
    }
    effect
}

fn became_missing(values: u64) -> String {
    format!("{} became missing", amount(values, "value"))
}

fn is_rising(before: &[f64], after: &[f64]) -> bool {
    let pairs = before.iter().zip(after).map(|(x, y)| (x + 0.0, y + 0.0));
    let mut pairs: Vec<_> = pairs.filter(|(x, y)| x.is_finite() && y.is_finite()).collect();
    pairs.sort_unstable_by(|a, b| a.0.total_cmp(&b.0).then(a.1.total_cmp(&b.1)));
    // A kernel may be off by its last bit.
    pairs.windows(2).all(|pair| pair[1].1 >= pair[0].1 - 4.0 * f64::EPSILON * pair[0].1.abs())
}

impl Validated {
    /// The input column, unless this is one of the flags or codes that it gave.
    fn comparable(&self) -> Option<&Column> {
        self.before.as_ref().filter(|before| before.name == self.name || !self.steps.is_empty())
    }

    fn sides(&self) -> Vec<&Column> {
        self.comparable().into_iter().chain([&self.after]).collect()
    }

    fn types(&self) -> String {
        words::steps(self.sides().iter().map(|column| type_name(column.ty)))
    }

    fn row(&self) -> Vec<String> {
        let facts: HashMap<_, _> = facts(&self.sides()).into_iter().collect();
        let fact = |name| facts.get(name).cloned().unwrap_or_default();
        let mut row =
            vec![self.name.clone(), self.types(), fact("missing"), some(self.newly_missing), some(self.after.infinite)];
        row.extend(["mean", "deviation", "skewness"].map(fact));
        row.push(self.order_kept.map_or("", |is_kept| if is_kept { "kept" } else { "BROKEN" }).into());
        row
    }

    fn quantiles(&self) -> Option<Vec<String>> {
        let sides = self.sides().into_iter().filter_map(Column::shown_quantiles).collect::<Vec<_>>();
        let cells = (0..sides.first()?.len()).map(|at| words::steps(sides.iter().map(|side| words::maybe(side[at]))));
        Some([self.name.clone()].into_iter().chain(cells).collect())
    }

    fn card(&self) -> Card {
        let before = self.comparable().and_then(|before| chart(before, "before"));
        let charts = before.into_iter().chain(chart(&self.after, "after")).collect();
        Card { name: self.name.clone(), badge: self.types(), charts, facts: facts(&self.sides()) }
    }
}

impl Report for Validation {
    fn has_failed(&self) -> bool {
        !self.findings.is_empty()
    }

    fn page(&self) -> Page {
        let header = ["", "type", "missing", "newly", "inf", "mean", "deviation", "skewness", "order"];
        let mut notes = self.notes.clone();
        notes
            .extend((!self.dropped.is_empty()).then(|| format!("Not in the output: {}.", words::names(&self.dropped))));
        let sampled = amount(self.sampled, "row");
        notes.extend((self.sampled < self.rows_out).then(|| format!("Order was checked on a sample of {sampled}.")));
        let is_charted = |column: &&Validated| column.before.is_none() || column.comparable().is_some();
        Page {
            title: "Before and after",
            summary: format!("{} in, {} out", amount(self.rows_in, "row"), words::count(self.rows_out)),
            findings: self.findings.clone(),
            grids: vec![
                Grid::new("Before → after", &header, &[0, 1, 8], self.columns.iter().map(Validated::row)),
                Grid::new(
                    "Quantiles",
                    &["", "5%", "25%", "median", "75%", "95%"],
                    &[0],
                    self.columns.iter().filter(is_charted).filter_map(Validated::quantiles),
                ),
            ],
            cards: self.columns.iter().filter(is_charted).map(Validated::card).collect(),
            notes,
            ..Page::default()
        }
    }
}
