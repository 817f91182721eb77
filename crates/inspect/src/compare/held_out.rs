//! Hides some known values of the sample, and measures how well each fill brings them back.

use std::sync::Arc;

use arrow_array::{ArrayRef, BooleanArray, Float64Array, Int64Array, RecordBatch, StringArray};
use samefit_core::{Frame, Recipe, Result, Settings, Type, Value};
use serde::Serialize;

use super::run;
use crate::cells::{as_number, mix};
use crate::examine::Examined;

/// One known value in so many is hidden.
const EVERY: usize = 5;
const MOST_ROWS: f64 = 40_000.0;

#[derive(Clone, Copy, Serialize)]
#[serde(untagged)]
pub enum Errors {
    /// The mean absolute error, and the root of the mean square.
    Numbers { mae: f64, rmse: f64 },
    /// The share that is wrong.
    Levels { wrong: f64 },
}

/// Times count as levels here, so they go as integers.
fn array(ty: Type, values: impl Iterator<Item = Value>) -> ArrayRef {
    match ty {
        Type::Float => Arc::new(Float64Array::from_iter(values.map(|value| value.as_float()))),
        Type::Text => {
            Arc::new(StringArray::from_iter(values.map(|value| (value != Value::Null).then(|| value.to_string()))))
        }
        Type::Boolean => Arc::new(BooleanArray::from_iter(
            values.map(|value| (value != Value::Null).then(|| value == Value::Boolean(true))),
        )),
        _ => Arc::new(Int64Array::from_iter(values.map(|value| value.as_count()))),
    }
}

/// How many values were hidden, and the errors in each of the recipe's outputs. It fills the first of `columns`.
pub fn errors(
    examined: &Examined,
    columns: &[usize],
    recipe: &Recipe,
    settings: &Settings,
) -> Result<(usize, Vec<Errors>)> {
    let (sample, cells) = (&examined.sample, &examined.sample.columns[columns[0]]);
    // Each row is repeated as often as its weight says.
    let (scale, mut rows, mut owed) = ((MOST_ROWS / sample.weights.iter().sum::<f64>()).min(1.0), Vec::new(), 0.5);
    for (row, weight) in sample.weights.iter().enumerate() {
        owed += weight * scale;
        rows.extend(std::iter::repeat_n(row, owed as usize));
        owed = owed.fract();
    }
    let is_known =
        |&at: &usize| !cells.is_missing(rows[at]) && cells.numbers().get(rows[at]).is_none_or(|x| x.is_finite());
    let mut hidden: Vec<_> = (0..rows.len()).filter(is_known).collect();
    hidden.sort_unstable_by_key(|&at| mix(at as u64));
    hidden.truncate(hidden.len() / EVERY);
    hidden.sort_unstable();
    if hidden.is_empty() {
        return Ok((0, Vec::new()));
    }
    let column = |&at: &usize| {
        let is_hidden = |position| at == columns[0] && hidden.binary_search(&position).is_ok();
        let value = |(position, &row)| if is_hidden(position) { Value::Null } else { sample.columns[at].value(row) };
        (&examined.columns[at].name, array(sample.columns[at].ty, rows.iter().enumerate().map(value)))
    };
    let filled = run(recipe, &Frame::from(RecordBatch::try_from_iter(columns.iter().map(column))?), settings)?;
    let measure = |filled: &crate::cells::Cells| {
        let mean = |error: &dyn Fn(f64) -> f64| {
            let miss = |&at: &usize| {
                let (truth, fill) = (cells.value(rows[at]), filled.value(at));
                match (as_number(&truth), as_number(&fill)) {
                    (Some(truth), Some(fill)) => fill - truth,
                    _ => f64::from(u8::from(truth != fill)),
                }
            };
            hidden.iter().map(miss).map(error).sum::<f64>() / hidden.len() as f64
        };
        if cells.ty.is_number() {
            Errors::Numbers { mae: mean(&f64::abs), rmse: mean(&|miss| miss * miss).sqrt() }
        } else {
            Errors::Levels { wrong: mean(&|miss| f64::from(u8::from(miss != 0.0))) }
        }
    };
    Ok((hidden.len(), filled.iter().map(measure).collect()))
}
