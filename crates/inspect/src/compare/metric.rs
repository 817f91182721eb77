//! A user's metric, such as `sum(price * units) / count(*)`: aggregates of row expressions, in an expression.

use std::sync::Arc;

use arrow_array::{ArrayRef, Float64Array, RecordBatch};
use samefit_core::{Error, Frame, Recipe, Result, Settings};
use serde_json::json;

use super::run;
use crate::profile::Column;

type Figure = fn(&Column) -> Option<f64>;

const AGGREGATES: [(&[&str], Figure); 7] = [
    (&["sum"], |column| Some(column.mean()? * (column.present - column.infinite) as f64)),
    (&["avg", "mean"], Column::mean),
    (&["count"], |column| Some(column.present as f64)),
    (&["median"], Column::median),
    (&["min"], |column| column.figure(|numbers| Some(numbers.min))),
    (&["max"], |column| column.figure(|numbers| Some(numbers.max))),
    (&["stddev", "std", "stddev_samp"], |column| {
        let rows = (column.present - column.infinite) as f64;
        Some(column.deviation()? * (rows / (rows - 1.0)).sqrt())
    }),
];

pub struct Metric {
    pub text: String,
    /// What each aggregate takes of a row, as a float.
    pub arguments: Vec<String>,
    figures: Vec<Figure>,
    /// With `aggregate0` and so on in their places.
    outer: String,
}

/// Each character that isn't inside quotes, with its position.
fn unquoted(text: &str) -> impl Iterator<Item = (usize, char)> {
    let (mut quote, mut is_escaped) = (None, false);
    text.char_indices().filter(move |&(_, c)| {
        let was_outside = quote.is_none();
        match quote {
            _ if std::mem::take(&mut is_escaped) => {}
            Some('\'' | '"') if c == '\\' => is_escaped = true,
            Some(open) if c == open => quote = None,
            None if "'\"`".contains(c) => quote = Some(c),
            _ => {}
        }
        was_outside && quote.is_none()
    })
}

impl Metric {
    /// An expression with no aggregate stands for its average.
    pub fn parse(text: &str) -> Result<Self> {
        let mut metric = Self { text: text.into(), arguments: Vec::new(), figures: Vec::new(), outer: String::new() };
        // The aggregate that is open: where its argument starts, and the depth outside it.
        let (mut open, mut depth, mut copied) = (None, 0, 0);
        for (at, c) in unquoted(text) {
            depth += i32::from(c == '(') - i32::from(c == ')');
            match open {
                None if c == '(' => {
                    let head = text[..at].trim_end();
                    let start = head.trim_end_matches(|c: char| c.is_alphanumeric() || c == '_').len();
                    let name = head[start..].to_lowercase();
                    if let Some((_, figure)) = AGGREGATES.iter().find(|(names, _)| names.contains(&name.as_str())) {
                        metric.outer += &format!("{} aggregate{} ", &text[copied..start], metric.figures.len());
                        metric.figures.push(*figure);
                        open = Some((at + 1, depth - 1, name == "count"));
                    }
                }
                Some((start, outside, is_count)) if depth == outside => {
                    metric.arguments.push(match text[start..at].trim() {
                        "*" => "1.0".into(),
                        argument if is_count => format!("case when ({argument}) is not null then 1.0 end"),
                        argument => format!("cast(({argument}) as double)"),
                    });
                    (open, copied) = (None, at + 1);
                }
                _ => {}
            }
        }
        if depth != 0 || open.is_some() {
            return Err(Error::recipe(format!("The metric `{text}` has a bracket that isn't matched.")));
        }
        metric.outer += &text[copied..];
        if metric.figures.is_empty() { Self::parse(&format!("avg({text})")) } else { Ok(metric) }
    }

    /// Its value, given the profile of each of its arguments.
    pub fn value(&self, arguments: &[&Column], settings: &Settings) -> Result<Option<f64>> {
        let aggregate = |(at, (figure, column)): (usize, (&Figure, &&Column))| {
            (format!("aggregate{at}"), Arc::new(Float64Array::from(vec![figure(column)])) as ArrayRef)
        };
        let row = RecordBatch::try_from_iter(self.figures.iter().zip(arguments).enumerate().map(aggregate))?;
        let derive = json!({"derive": {"metric": format!("cast(({}) as double)", self.outer)}});
        let recipe = Recipe::from_json(json!({"invalid": "missing", "steps": [derive, {"select": ["metric"]}]}));
        let value = recipe.and_then(|recipe| run(&recipe, &Frame::from(row), settings)).map_err(|mut error| {
            if error.message.contains("There is no column") {
                error.message = "Put each column inside one of sum, avg, count, median, min, max and stddev.".into();
            }
            self.blame(error)
        })?;
        Ok(value[0].value(0).as_float().filter(|value| value.is_finite()))
    }

    /// An error of the recipe that computes it, in the user's terms.
    pub fn blame(&self, error: Error) -> Error {
        let message = error.message.split_once("`: ").map_or(error.message.as_str(), |(_, message)| message);
        Error::new(error.kind, format!("In the metric `{}`: {message}", self.text))
    }
}
