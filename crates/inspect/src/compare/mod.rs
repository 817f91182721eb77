//! Ways to fill one column, side by side. One recipe makes them all, so they share their scans.

mod held_out;
mod metric;

use samefit_core::read::Read;
use samefit_core::toolkit::Input;
use samefit_core::{Error, Frame, Purpose, Recipe, Result, Settings, Source, Type};
use serde::Serialize;
use serde_json::{Value as Json, json};

use self::held_out::Errors;
use self::metric::Metric;
use crate::cells::Cells;
use crate::evidence::relative;
use crate::examine::{Examined, Request, examine};
use crate::page::{Card, Finding, Grid, Page, Report};
use crate::profile::{Column, Kind, chart, facts};
use crate::table::Table;
use crate::words::{self, amount, maybe, percent, sql_name};

/// A strategy that moves the metric by more than this share is marked.
const MARKED: f64 = 0.05;
const MOST_PREDICTORS: usize = 20;
const MOST_COUNTED: u64 = 500_000;
/// No column of a user's begins so.
const OWN: &str = "samefit.compare.";

#[derive(Serialize)]
pub struct Comparison {
    column: String,
    rows: u64,
    metric: Option<String>,
    /// The column that the group fill goes by.
    by: Option<String>,
    /// The columns that the forest reads.
    using: Vec<String>,
    /// How many known values were hidden to measure the errors.
    held_out: usize,
    findings: Vec<Finding>,
    /// With the gaps left as they are, which an aggregate passes over.
    unfilled: Outcome,
    strategies: Vec<Outcome>,
    #[serde(skip)]
    notes: Vec<String>,
}

#[derive(Serialize)]
struct Outcome {
    strategy: &'static str,
    rows: u64,
    mean: Option<f64>,
    deviation: Option<f64>,
    median: Option<f64>,
    skewness: Option<f64>,
    /// These three are shares of the figure with the gaps left.
    mean_change: Option<f64>,
    deviation_change: Option<f64>,
    metric_change: Option<f64>,
    metric: Option<f64>,
    marked: bool,
    error: Option<Errors>,
    #[serde(skip)]
    column: Column,
}

/// The output columns of a recipe that is fitted on, and applied to, a small table.
fn run(recipe: &Recipe, frame: &Frame, settings: &Settings) -> Result<Vec<Cells>> {
    let output = recipe.fit(frame, settings)?.bind(frame.schema(), Purpose::New)?.collect(frame, settings)?.output;
    let whole = arrow_select::concat::concat_batches(&output.schema(), output.batches())?;
    let input = |ty| Input::new("", Type::of(ty), &Read::default());
    whole.columns().iter().map(|array| Cells::whole(array, &input(array.data_type()))).collect()
}

/// The columns that explain this one best.
fn predictors(examined: &Examined, column: usize) -> Vec<usize> {
    let is_usable = |&at: &usize| at != column && matches!(examined.columns[at].kind, Kind::Number | Kind::Category);
    let others = (0..examined.columns.len()).filter(is_usable);
    let mut scored: Vec<_> = others.map(|at| (at, examined.explained(column, examined.classes(at)))).collect();
    scored.sort_by(|a, b| b.1.total_cmp(&a.1));
    scored.into_iter().take(MOST_PREDICTORS).map(|(at, _)| at).collect()
}

/// Each strategy that suits the column, and its options of `impute`.
fn fills(column: &Column, by: Option<&String>, using: &[String]) -> Vec<(&'static str, Json)> {
    let of_numbers = [
        ("zero", json!({"strategy": "constant", "value": 0})),
        ("mean", json!({"strategy": "mean"})),
        ("median", json!({"strategy": "median"})),
    ];
    let mut fills: Vec<_> = of_numbers.into_iter().filter(|_| column.ty.is_number()).collect();
    // A fit counts every level to find the mode. Of so many, the profile's commonest serves, if any repeats.
    let commonest = column.levels.first().map(|(level, _)| json!({"strategy": "constant", "value": level}));
    let mode = if column.distinct > MOST_COUNTED { commonest } else { Some(json!({"strategy": "mode"})) };
    fills.extend(mode.map(|mode| ("mode", mode)));
    fills.extend(by.map(|by| ("group", json!({"by": by}))));
    fills.extend((!using.is_empty()).then(|| ("forest", json!({"strategy": "forest", "using": using}))));
    fills
}

/// The steps that add a column for each fill, and those columns' names.
fn filling(name: &str, fills: &[(&str, Json)]) -> (Vec<Json>, Vec<String>) {
    let step = |(strategy, options): &(&str, Json)| {
        let (mut options, suffix) = (options.clone(), format!(" {OWN}{strategy}"));
        (options["columns"], options["suffix"]) = (json!([name]), json!(suffix));
        (json!({"impute": options}), format!("{name}{suffix}"))
    };
    fills.iter().map(step).unzip()
}

pub fn compare(
    table: &dyn Table,
    read: &Read,
    name: &str,
    metric: Option<&str>,
    by: Option<&str>,
) -> Result<Comparison> {
    let (metric, schema) = (metric.map(Metric::parse).transpose()?, table.schema());
    crate::examine::find(name, schema.fields().iter().map(|field| field.name().as_str()))?;
    let examined = examine(table, &Request::reading(read))?;
    let at = examined.find(name)?;
    let column = &examined.columns[at];
    if column.present == column.infinite || !(column.ty.is_number() || matches!(column.ty, Type::Text | Type::Boolean))
    {
        let advice = "Name a column of numbers, text or booleans that has some values.";
        return Err(
            Error::data(format!("`{name}` has no values that a fill could learn from. {advice}")).in_column(name)
        );
    }
    let group = by.map(|by| examined.find(by)).transpose()?.filter(|&by| by != at).or_else(|| {
        let groupings = examined.groupings(|other| other != at);
        examined.best_grouping(at, &groupings).map(|(best, _)| best).or(groupings.first().map(|&(first, _)| first))
    });
    let name_of = |at: usize| examined.columns[at].name.clone();
    let mut read_columns = predictors(&examined, at);
    let (by, using): (_, Vec<_>) = (group.map(name_of), read_columns.iter().copied().map(name_of).collect());
    read_columns.extend(group.filter(|group| !read_columns.contains(group)));
    read_columns.insert(0, at);
    let fills = fills(column, by.as_ref(), &using);
    let (mut steps, filled) = filling(name, &fills);
    let recipe = |read: &Read, steps: &[Json], outputs: &[String]| {
        Recipe::from_json(
            json!({"read": read, "invalid": "missing", "steps": ([steps, &[json!({"select": outputs})]].concat())}),
        )
    };
    let (held_out, errors) =
        held_out::errors(&examined, &read_columns, &recipe(&Read::default(), &steps, &filled)?, table.settings())?;

    // The metric's arguments: with the gaps, without their rows, and with each fill in the column's place.
    let arguments = metric.as_ref().map_or(&[][..], |metric| &metric.arguments);
    let names = |strategy: &str| (0..arguments.len()).map(|at| format!("{OWN}{strategy}.{at}")).collect::<Vec<_>>();
    let measure = |strategy: &str, wrap: &dyn Fn(&str) -> String| json!({"derive": names(strategy).into_iter().zip(arguments.iter().map(|argument| wrap(argument))).collect::<Json>()});
    let (first_of_metric, mut outputs) = (steps.len() + 1, filled.clone());
    if metric.is_some() {
        steps.push(measure("unfilled", &str::to_string));
        steps
            .push(measure("drop", &|argument| format!("case when {} is not null then {argument} end", sql_name(name))));
        for ((strategy, _), filled) in fills.iter().zip(&filled) {
            steps.extend([json!({"derive": {name: sql_name(filled)}}), measure(strategy, &str::to_string)]);
        }
        outputs.extend(
            ["unfilled", "drop"].into_iter().chain(fills.iter().map(|(strategy, _)| *strategy)).flat_map(names),
        );
    }
    let fitted = table.fit(&recipe(read, &steps, &outputs)?).map_err(|error| match (&metric, &error.step) {
        (Some(metric), Some((step, _))) if *step >= first_of_metric => metric.blame(error),
        _ => error,
    })?;
    let after = examine(table, &Request { lens: Some(&fitted), only: Some(&outputs), ..Request::default() })?;

    let arguments_with = |strategy: &str| -> Result<Vec<_>> {
        names(strategy).iter().map(|name| Ok(&after.columns[after.find(name)?])).collect()
    };
    let measured = |strategy: &str| {
        let Some(metric) = &metric else { return Ok(None) };
        let arguments = arguments_with(strategy)?;
        // An aggregate would pass over values that are infinite or invalid, as a division by a filled zero is.
        let mut is_whole = arguments.iter().all(|argument| argument.infinite == 0);
        for (other, _) in fills.iter().filter(|_| strategy == "zero") {
            is_whole &= arguments.iter().zip(arguments_with(other)?).all(|(own, other)| own.present >= other.present);
        }
        if is_whole { metric.value(&arguments, table.settings()) } else { Ok(None) }
    };
    let usual = measured("unfilled")?;
    let outcome = |strategy, rows, filled: &Column, error| -> Result<Outcome> {
        let metric = measured(strategy)?;
        let metric_change = relative(usual, metric);
        Ok(Outcome {
            strategy,
            rows,
            mean: filled.mean(),
            deviation: filled.deviation(),
            median: filled.median(),
            skewness: filled.skewness(),
            mean_change: relative(column.mean(), filled.mean()),
            deviation_change: relative(column.deviation(), filled.deviation()),
            metric_change,
            metric,
            marked: metric_change.map_or(metric != usual, |change| change.abs() > MARKED),
            error,
            column: filled.clone(),
        })
    };
    let mut strategies = Vec::new();
    for (at, ((strategy, _), filled)) in fills.iter().zip(&filled).enumerate() {
        strategies.push(outcome(
            strategy,
            examined.rows,
            &after.columns[after.find(filled)?],
            errors.get(at).copied(),
        )?);
    }
    strategies.push(outcome("drop", column.present, &Column { missing: 0, ..column.clone() }, None)?);
    let finding = |outcome: &Outcome| {
        let size = outcome.metric_change.map(|change| format!(" ({})", words::change(change))).unwrap_or_default();
        let what = format!(
            "with {} moves the metric from {} to {}{size}.",
            outcome.strategy,
            maybe(usual),
            maybe(outcome.metric)
        );
        Finding::new("metric", name, what)
    };
    Ok(Comparison {
        column: name.into(),
        rows: examined.rows,
        findings: strategies.iter().filter(|outcome| outcome.marked).map(finding).collect(),
        unfilled: outcome("unfilled", examined.rows, column, None)?,
        metric: metric.as_ref().map(|metric| metric.text.clone()),
        by,
        using,
        held_out,
        strategies,
        notes: table.notes(),
    })
}

impl Outcome {
    /// Each figure that it has, under its heading.
    fn cells(&self) -> Vec<(&'static str, Option<String>)> {
        let number = |figure: Option<f64>| figure.map(words::number);
        let change = |share: Option<f64>| share.filter(|_| self.strategy != "unfilled").map(words::change);
        let (mae, rmse, wrong) = match self.error {
            Some(Errors::Numbers { mae, rmse }) => (Some(mae), Some(rmse), None),
            Some(Errors::Levels { wrong }) => (None, None, Some(wrong)),
            None => (None, None, None),
        };
        vec![
            ("", Some(self.strategy.into())),
            ("rows", Some(words::count(self.rows))),
            ("mean", number(self.mean)),
            ("change", change(self.mean_change)),
            ("deviation", number(self.deviation)),
            ("change", change(self.deviation_change)),
            ("median", number(self.median)),
            ("skewness", self.skewness.map(|_| words::hundredths(self.skewness))),
            ("metric", number(self.metric)),
            (
                "change",
                change(self.metric_change).map(|change| if self.marked { format!("! {change}") } else { change }),
            ),
            ("held-out MAE", number(mae)),
            ("RMSE", number(rmse)),
            ("held-out wrong", wrong.map(percent)),
        ]
    }
}

impl Report for Comparison {
    fn page(&self) -> Page {
        let outcomes = || [&self.unfilled].into_iter().chain(&self.strategies);
        let rows: Vec<_> = outcomes().map(Outcome::cells).collect();
        let used: Vec<_> = (0..rows[0].len()).filter(|&at| rows.iter().any(|row| row[at].1.is_some())).collect();
        let header: Vec<_> = used.iter().map(|&at| rows[0][at].0).collect();
        let rows = rows.iter().map(|row| used.iter().map(|&at| row[at].1.clone().unwrap_or_default()).collect());
        let card = |outcome: &Outcome| Card {
            name: outcome.strategy.into(),
            badge: self.column.clone(),
            charts: chart(&outcome.column, "").into_iter().collect(),
            facts: facts(&[&outcome.column]),
        };
        let mut notes = self.notes.clone();
        notes.extend(
            self.metric
                .iter()
                .map(|metric| format!("The metric is {metric}. `!` marks a change of over {}.", percent(MARKED))),
        );
        notes.push(
            self.by.as_ref().map_or("No column divides the table into groups.".into(), |by| {
                format!("The group fill goes by `{by}`.")
            }),
        );
        notes.extend((!self.using.is_empty()).then(|| format!("The forest reads {}.", words::names(&self.using))));
        notes.push(format!(
            "The errors are on {} hidden at random. Real gaps may be harder to fill.",
            amount(self.held_out as u64, "known value")
        ));
        let (column, gaps) = (&self.unfilled.column, amount(self.unfilled.column.missing, "gap"));
        Page {
            title: "Fills side by side",
            summary: format!(
                "{}: {gaps} in {} ({})",
                self.column,
                amount(self.rows, "row"),
                percent(column.missing_rate())
            ),
            findings: self.findings.clone(),
            grids: vec![Grid { leads: true, ..Grid::new("Strategies", &header, &[0], rows) }],
            cards: outcomes().map(card).collect(),
            notes,
            ..Page::default()
        }
    }
}
