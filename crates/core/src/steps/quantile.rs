use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Step, has_suffix};
use crate::error::{Error, Result, each};
use crate::graph::NodeId;
use crate::ops::{Curve, Op, Polyline, Rising};
use crate::plan::{Ask, Form, Halt, Suits, Table, damaged};
use crate::recipe::Columns;
use crate::stats::interpolate;
use crate::types::Type;

const USUAL_COUNT: usize = 1000;
const MOST_COUNT: usize = 100_000;

/// Replaces each value with its rank among the fit's, which evens out any distribution. Tied values take their middle
/// rank, but the smallest value and anything below it give 0, and the largest and anything above it 1. Past 32,768
/// distinct values, the ranks come from a sample.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Quantile {
    columns: Columns,
    /// The distribution of the result.
    output: Output,
    /// How many quantiles to learn and interpolate between. 1,000 by default.
    count: Option<usize>,
    /// Adds a column with this after its name, and leaves the source as it is.
    suffix: Option<String>,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Output {
    /// Even, from 0 to 1.
    #[default]
    Uniform,
    /// Standard normal, from about -5.2 to 5.2.
    Normal,
}

#[derive(Serialize, Deserialize)]
struct Learned {
    /// At evenly spaced shares from 0 to 1.
    quantiles: Rising,
}

fn learn(ask: &mut Ask, x: NodeId, count: usize) -> Result<Learned, Halt> {
    let (moments, sample) = (ask.moments(x), ask.sample_of_numbers(x));
    let (moments, mut sample) = (moments?, sample?);
    if sample.is_empty() {
        return Err(ask.no_values("Drop it, or fill it with a constant first."));
    }
    for at in 1..sample.len() {
        sample[at].1 += sample[at - 1].1;
    }
    let ranked = |rank: f64| sample[sample.partition_point(|&(_, rows)| rows <= rank).min(sample.len() - 1)].0;
    let steps = moments.count().clamp(2, count as u64) - 1;
    let inner = (1..steps).map(|step| {
        let rank = step as f64 * (moments.count() - 1) as f64 / steps as f64;
        interpolate(ranked(rank.floor()), ranked(rank.ceil()), rank.fract())
    });
    Ok(Learned { quantiles: inner.chain([moments.min(), moments.max()]).collect() })
}

impl Step for Quantile {
    fn plan(&self, table: &mut Table) -> Result<()> {
        let count = self.count.unwrap_or(USUAL_COUNT);
        if !(2..=MOST_COUNT).contains(&count) {
            return Err(Error::recipe(format!("`count` must be from 2 to {MOST_COUNT}. It is {count}.")));
        }
        let fields = table.choose(&self.columns, Suits::NUMBERS)?;
        let numbers = each(&fields, |field| table.number(field))?;
        let learned =
            each(fields.iter().zip(&numbers), |(field, &x)| table.learn(&field.name, |ask| learn(ask, x, count)))?;
        for ((field, x), learned) in fields.iter().zip(numbers).zip(learned) {
            let (mut y, mut inverse) = (table.pending(&[x], Type::Float), Vec::new());
            if let Some(Learned { quantiles }) = learned.as_deref() {
                if quantiles.len() < 2 {
                    return Err(damaged(&field.name, "it has fewer than two quantiles"));
                }
                let shares = (0..quantiles.len()).map(|at| at as f64 / (quantiles.len() - 1) as f64).collect();
                y = table.graph.add(Op::Polyline(Polyline::new(quantiles, &shares)), &[x], Type::Float);
                inverse.push(Op::Polyline(Polyline::new(&shares, quantiles)));
            }
            let (mut formula, mut inverse_formula) = (format!("rank({})", field.argument()), "quantile({})");
            if self.output == Output::Normal {
                y = table.curve(Curve::NormalQuantile, y);
                inverse.insert(0, Curve::NormalShare.into());
                (formula, inverse_formula) = (format!("normal_quantile({formula})"), "quantile(normal_cdf({}))");
            }
            let made = table.made(field, y, Form::Plain, formula).undone_by(inverse, inverse_formula);
            table.put(made.blurred("values beyond the fit's range come back as its ends"), self.suffix.as_deref())?;
        }
        Ok(())
    }

    fn makes(&self, column: &str) -> bool {
        has_suffix(column, &self.suffix)
    }
}
