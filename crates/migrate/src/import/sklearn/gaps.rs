//! `SimpleImputer` and `MissingIndicator`.

use std::collections::HashSet;

use samefit_core::{Error, Result, Type, Value};
use serde_json::json;

use super::Scalar;
use crate::import::draft::{Draft, Lesson, quoted};
use crate::import::listed;
use crate::import::stage::{Stage, one_each};

/// A number may come as any kind of number.
fn kind_of(value: &Value) -> Type {
    if value.ty().is_number() { Type::Float } else { value.ty() }
}

/// Makes the value that stands for a gap missing.
fn blank(draft: &mut Draft, stage: &Stage, columns: &[String]) -> Result<()> {
    let marker = stage.get::<Scalar>("missing_values")?.value()?;
    if marker != Value::Null {
        columns.iter().for_each(|column| draft.suppose(column, kind_of(&marker), &[]));
        // A gap of another kind would be neither filled nor flagged.
        draft.refuse_gaps(columns);
        draft.derive(columns, |x| format!("nullif({x}, {})", marker.literal()));
    }
    Ok(())
}

/// Adds a column for each of those that an `indicator` watches.
fn flags(draft: &mut Draft, indicator: &Stage, columns: &[String]) -> Result<Vec<String>> {
    let watched: HashSet<usize> = indicator.get("features_")?;
    let (mut flags, mut others) = (Vec::new(), Vec::new());
    for (at, column) in columns.iter().enumerate() {
        if watched.contains(&at) {
            flags.push((draft.fresh(&format!("{column}_missing")), format!("int(isnull({}))", quoted(column))));
        } else if indicator.get("error_on_new")? {
            others.push(column.clone());
        } else {
            continue;
        }
        draft.suppose_anything(column);
    }
    draft.refuse_gaps(&others);
    draft.map("derive", flags.clone());
    Ok(flags.into_iter().map(|(name, _)| name).collect())
}

pub fn indicate(draft: &mut Draft, stage: &Stage, columns: &[String]) -> Result<Vec<String>> {
    blank(draft, stage, columns)?;
    flags(draft, stage, columns)
}

pub fn impute(draft: &mut Draft, stage: &Stage, columns: &[String]) -> Result<Vec<String>> {
    let strategy: String = stage.get("strategy")?;
    let statistics = one_each(stage.get::<Vec<Scalar>>("statistics_")?, columns)?;
    let (mut lessons, mut empty) = (Vec::new(), Vec::new());
    for (column, statistic) in columns.iter().zip(statistics) {
        let fill = match statistic.value()? {
            Value::Null if statistic.is_nan() && !stage.get::<bool>("keep_empty_features")? => {
                empty.push(column);
                continue;
            }
            Value::Null => {
                return Err(Error::recipe(format!(
                    "It fills `{column}` with None, NaN or blank text, all of which are missing in samefit. Make the gaps \
                     NaN, fill them with a value, and fit it again."
                )));
            }
            Value::Float(x) if stage.get("float32")? => Value::Float(f64::from(x as f32)),
            fill => fill,
        };
        draft.suppose(column, kind_of(&fill), &[]);
        let fallback = (stage.get("keep_empty_features")? && fill.ty().is_number()).then_some(0);
        let options = match strategy.as_str() {
            "constant" => json!({"strategy": "constant", "value": fill}),
            "most_frequent" => json!({"strategy": "mode", "value": fallback}),
            average => json!({"strategy": average, "value": fallback}),
        };
        lessons.push(Lesson::new(column, options, json!({"fill": fill})));
    }
    if !empty.is_empty() {
        draft.note(format!("it leaves out {}, which had no values at fit.", listed(empty)));
    }
    blank(draft, stage, columns)?;
    let indicators =
        stage.maybe::<Stage>("indicator_")?.map(|indicator| flags(draft, &indicator, columns)).transpose()?;
    let filled: Vec<_> = lessons.iter().map(|lesson| lesson.column.clone()).collect();
    draft.teach("impute", lessons);
    draft.complete.extend(filled.clone());
    Ok([filled, indicators.unwrap_or_default()].concat())
}
