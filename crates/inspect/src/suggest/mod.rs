//! Writes a first recipe for a table, by rules of thumb.

mod rules;
mod signs;
mod yaml;

use indexmap::IndexMap;
use samefit_core::read::{Markers, Read};
use samefit_core::{Error, Recipe, Result};
use serde::Serialize;
use serde_json::{Value as Json, json};

use self::rules::Advice;
use self::yaml::{comment, flow};
use crate::examine::{Examined, Request, examine, find};
use crate::page::{Finding, Page, Report};
use crate::profile::test_gaps;
use crate::table::Table;
use crate::words::{self, amount, percent};

/// A column that explains so much of the target by itself is called out.
const GIVES_AWAY: f64 = 0.85;

#[derive(Serialize)]
pub struct Suggestion {
    rows: u64,
    findings: Vec<Finding>,
    recipe: Json,
    /// The recipe, with its reasons.
    yaml: String,
}

pub fn suggest(table: &dyn Table, read: &Read, target: Option<&str>) -> Result<Suggestion> {
    let schema = table.schema();
    let target =
        target.map(|name| find(name, schema.fields().iter().map(|field| field.name().as_str()))).transpose()?;
    let mut examined = examine(table, &Request::reading(read))?;
    if examined.rows == 0 {
        return Err(Error::data("The table has no rows, so there is nothing to suggest."));
    }
    if let Some(column) = target.map(|at| &examined.columns[at]).filter(|column| column.present == 0) {
        let message = format!("The target `{}` has no values. Name another, or none.", column.name);
        return Err(Error::data(message).in_column(&column.name));
    }
    let mut advice = Advice::default();
    let (read, blanked) = clean(table, read, target, &mut examined, &mut advice)?;
    test_gaps(&mut examined, table.settings())?;
    advice.give(&examined, target, &schema);

    let (findings, mut text) = (leaks(&examined, target), String::new());
    let size = format!("{} of {}", amount(examined.rows, "row"), amount(examined.columns.len() as u64, "column"));
    comment(&mut text, "", &format!("Suggested from {size}, by rules of thumb. Change what you know better."));
    if examined.columns.iter().any(|column| column.gap.is_some()) {
        comment(&mut text, "", "No test can rule out a gap that depends on the missing value itself.");
    }
    advice
        .warnings
        .iter()
        .chain(findings.iter().map(|finding| &finding.message))
        .for_each(|warning| comment(&mut text, "", warning));
    let mut options = serde_json::to_value(&read).expect("plain data");
    options.as_object_mut().expect("a struct").retain(|_, value| !value.is_null() && *value != json!({}));
    let target = target.map(|at| &examined.columns[at].name);
    let settings = [
        ("read", options, blanked),
        ("target", json!(target), Vec::new()),
        (
            "keep",
            json!(advice.kept.keys().collect::<Vec<_>>()),
            advice.kept.iter().map(|(name, why)| format!("{name}: {why}")).collect(),
        ),
        (
            "timezone",
            json!(advice.needs_zone.then_some("UTC")),
            vec!["Name the zone whose calendar the rows follow.".into()],
        ),
        (
            "invalid",
            json!(advice.has_infinities.then_some("missing")),
            vec!["The table has infinities, which become gaps.".into()],
        ),
    ];
    for (name, value, reasons) in
        settings.iter().filter(|(_, value, _)| ![Json::Null, json!({}), json!([])].contains(value))
    {
        reasons.iter().for_each(|reason| comment(&mut text, "", reason));
        text += &format!("{name}: {}\n", flow(value));
    }
    let mut steps = String::new();
    advice.stages().iter().for_each(|stage| stage.write(&mut steps));
    text += &if steps.is_empty() { "steps: []\n".into() } else { format!("steps:\n{steps}") };
    Ok(Suggestion { rows: examined.rows, findings, recipe: Recipe::from_yaml(&text)?.to_json().clone(), yaml: text })
}

/// Blanks sentinels and casts numbers that came as text, and examines what that leaves. Gives the reasons for `read`.
fn clean(
    table: &dyn Table,
    read: &Read,
    target: Option<usize>,
    examined: &mut Examined,
    advice: &mut Advice,
) -> Result<(Read, Vec<String>)> {
    let (mut markers, mut reasons, mut casts) = (IndexMap::new(), Vec::new(), Vec::new());
    for (at, column) in examined.columns.iter().enumerate() {
        let mut values = read.markers(&column.name).to_vec();
        if Some(at) != target && !column.sentinels.is_empty() {
            values.extend(column.sentinels.iter().map(|(value, _)| value.clone()));
            let found =
                column.sentinels.iter().map(|(value, rows)| format!("{} ({})", value.quoted(), amount(*rows, "row")));
            reasons.push(format!("{}: {} probably means missing.", column.name, words::list(found, 3)));
            advice.flagged.extend(column.ty.is_number().then_some(at));
        }
        markers.extend((!values.is_empty()).then(|| (column.name.clone(), values)));
        if Some(at) != target && signs::spells_numbers(column, &examined.sample.columns[at]) {
            let cast = json!({&column.name: format!("try_cast({} as double)", words::sql_name(&column.name))});
            casts.push(json!({"derive": cast}));
            advice.casts.add("derive", cast, &column.name, "numbers that came as text; any other word becomes a gap");
        }
    }
    let read = if reasons.is_empty() {
        read.clone()
    } else {
        Read { missing: Some(Markers::ByColumn(markers)), ..read.clone() }
    };
    if !casts.is_empty() || !reasons.is_empty() {
        let fitted = table.fit(&Recipe::from_json(json!({"read": read, "steps": casts}))?)?;
        let names: Vec<_> = examined.columns.iter().map(|column| column.name.clone()).collect();
        *examined = examine(table, &Request { lens: Some(&fitted), only: Some(&names), ..Request::default() })?;
    }
    Ok((read, reasons))
}

fn leaks(examined: &Examined, target: Option<usize>) -> Vec<Finding> {
    let Some(target) = target else { return Vec::new() };
    let leak = |at: usize| {
        let share = Some(signs::gives_away(examined, at, target)).filter(|&share| share >= GIVES_AWAY)?;
        let what = format!(
            "nearly gives away the target: alone it explains {} of `{}`. If it isn't known when a prediction is made, it is a leak: drop it.",
            percent(share),
            examined.columns[target].name
        );
        Some(Finding::new("leak", &examined.columns[at].name, what))
    };
    (0..examined.columns.len()).filter(|&at| at != target).filter_map(leak).collect()
}

impl Report for Suggestion {
    fn page(&self) -> Page {
        let (summary, code) = (format!("From {}", amount(self.rows, "row")), Some(self.yaml.clone()));
        Page { title: "A suggested recipe", summary, findings: self.findings.clone(), code, ..Page::default() }
    }

    fn to_text(&self) -> String {
        self.yaml.clone()
    }
}
