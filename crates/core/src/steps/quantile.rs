use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Step, has_suffix};
use crate::error::{Error, Result, each};
use crate::expr::Comparison::{Greater, Less};
use crate::graph::NodeId;
use crate::ops::{Curve, Op, Polyline, Real, Rising};
use crate::plan::{Ask, Form, Halt, Suits, Table, damaged};
use crate::recipe::Columns;
use crate::stats::Order;
use crate::stats::interpolate;
use crate::types::Type;

const USUAL_COUNT: usize = 1000;
const MOST_COUNT: usize = 100_000;

/// Replaces each value with its rank among the fit's, which evens out any distribution. Tied values take their middle
/// rank, but the smallest value and anything below it give 0, and the largest and anything above it 1. Past 32,768
/// distinct values, the ranks come from a sample.
///
/// Example: `{columns: amount, output: normal}`
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Quantile {
    columns: Columns,
    /// The distribution of the result.
    output: Output,
    /// How many quantiles to learn and interpolate between. 1,000 by default.
    count: Option<usize>,
    /// For `output: normal`: where the ends lie.
    ends: Ends,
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

#[derive(Clone, Copy, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Ends {
    /// At the shares 1e-7 and 1 - 1e-7.
    #[default]
    Plain,
    /// About 4e-10 further out, and a value within 1e-7 of the smallest or the largest is at that end.
    Sklearn,
}

/// Moves the normal values `z` of `x`, which has these `shares`, to scikit-learn's ends.
fn to_sklearn_ends(table: &mut Table, [x, shares, mut z]: [NodeId; 3], quantiles: &[f64]) -> NodeId {
    const MARGIN: f64 = 1e-7;
    let low = (Less, MARGIN, quantiles[0], MARGIN, -5.199337582605575);
    let high = (Greater, 1.0 - MARGIN, quantiles[quantiles.len() - 1], -MARGIN, 5.19933758270342);
    for (is_beyond, share, value, margin, end) in [high, low] {
        let moved = table.curve(Curve::Scale { centre: Real(margin), spread: Real(1.0) }, x);
        for (node, bound) in [(shares, share), (moved, value)] {
            let test = table.compare(node, is_beyond, bound);
            z = table.unless(z, test, end);
        }
    }
    z
}

#[derive(Serialize, Deserialize)]
struct Learned {
    /// At evenly spaced shares from 0 to 1.
    quantiles: Rising,
}

fn learn(ask: &mut Ask, x: NodeId, count: usize) -> Result<Learned, Halt> {
    let (moments, sample) = (ask.moments(x, Order::Range), ask.sample_of_numbers(x));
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
                let z = table.curve(Curve::NormalQuantile, y);
                let moved = learned.filter(|_| self.ends == Ends::Sklearn);
                y = moved.map_or(z, |learned| to_sklearn_ends(table, [x, y, z], &learned.quantiles));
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
