use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::ranks::Interpolation;
use super::{Step, has_suffix};
use crate::error::{Error, Result, each};
use crate::graph::NodeId;
use crate::levels::Levels;
use crate::ops::{Curve, Op, Real, Rising};
use crate::plan::{Ask, Codes, Effect, Form, Halt, Suits, Table};
use crate::recipe::Columns;
use crate::stats::Order;
use crate::types::{Type, Value};

/// Each quantile takes a pass over the values, and some memory.
const MOST_BINS: usize = 1000;
const NO_VALUES: &str = "Drop it, or give `edges`.";

/// Puts numbers into bins, numbered from 0. A bin holds its lower edge but not its upper one, and the first and last
/// are open-ended. Give `edges` or `count`.
///
/// Example: `{columns: age, edges: [18, 65], labels: [young, adult, old]}`
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Bin {
    columns: Columns,
    /// Where one bin ends and the next begins, rising: `[50, 500]` makes three bins.
    edges: Option<Vec<f64>>,
    /// With `edges`: what each bin gives in place of its number. There is one more label than there are edges.
    labels: Option<Vec<Value>>,
    /// Learns the edges of this many bins, from 2 to 1,000.
    count: Option<usize>,
    /// With `count`: how the edges are placed.
    method: Option<Method>,
    /// With `method: quantile`: the edges are the quantiles by this definition, less those within 1e-8 of the one
    /// before. A bin may then be empty.
    interpolation: Option<Interpolation>,
    /// Gives a gap the number after the last bin's. To `one_hot` with `codes`, that one is unseen.
    missing_bin: bool,
    /// Adds a column with this after its name, and leaves the source as it is.
    suffix: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Method {
    /// Equal shares of the rows, the default. Tied values can leave fewer bins, but never an empty one.
    Quantile,
    /// Equal widths from the smallest value to the largest.
    Uniform,
}

#[derive(Serialize, Deserialize)]
struct Learned {
    edges: Rising,
}

impl Bin {
    fn validate(&self) -> Result<()> {
        let mistake = match (&self.edges, self.count, &self.labels) {
            (None, None, _) => "Say where the bins are, with `edges` or `count`.".into(),
            (Some(_), Some(_), _) => "Give `edges` or `count`, not both.".into(),
            (Some(_), ..) if self.method.is_some() => "`method` places the edges, so it needs `count`.".into(),
            (Some(edges), ..) if edges.is_empty() || !edges.is_sorted_by(|a, b| a < b) => {
                "`edges` must be one or more rising numbers, as in [50, 500].".into()
            }
            (Some(edges), _, Some(labels)) if labels.len() != edges.len() + 1 => format!(
                "These `edges` make {} bins, as the first and last are open-ended, and `labels` names {}.",
                edges.len() + 1,
                labels.len()
            ),
            (None, _, Some(_)) => "`labels` needs `edges`, as tied values can leave fewer bins than `count`.".into(),
            (_, Some(count), _) if !(2..=MOST_BINS).contains(&count) => {
                format!("`count` must be from 2 to {MOST_BINS}. It is {count}.")
            }
            (_, count, _)
                if self.interpolation.is_some() && (count.is_none() || self.method == Some(Method::Uniform)) =>
            {
                "`interpolation` needs `count` and `method: quantile`.".into()
            }
            (.., Some(_)) if self.missing_bin => {
                "`missing_bin` gives a number. With `labels`, use `impute` afterwards.".into()
            }
            _ => return Ok(()),
        };
        Err(Error::recipe(mistake))
    }

    /// The labels and their type: the one that they share, or else float or text.
    fn labels(&self) -> Option<(Levels, Type)> {
        let labels = self.labels.as_ref()?;
        let types = || labels.iter().map(Value::ty).filter(|&ty| ty != Type::Null);
        let shared = types().next().filter(|&first| types().all(|ty| ty == first));
        let ty = shared.unwrap_or(if types().all(Type::is_number) { Type::Float } else { Type::Text });
        let typed = labels.iter().map(|label| label.to_type(ty).unwrap_or_else(|| Value::Text(label.to_string())));
        Some((Levels::new(typed.collect()), ty))
    }

    fn learn(&self, ask: &mut Ask, x: NodeId, count: usize) -> Result<Learned, Halt> {
        let edges = match self.method.unwrap_or(Method::Quantile) {
            _ if let Some(interpolation) = self.interpolation => distinct_edges(ask, x, count, interpolation)?,
            Method::Quantile => quantile_edges(ask, x, count)?,
            Method::Uniform => uniform_edges(ask, x, count)?,
        };
        Ok(Learned { edges: edges.into_iter().collect() })
    }
}

fn uniform_edges(ask: &mut Ask, x: NodeId, count: usize) -> Result<Vec<f64>, Halt> {
    let moments = ask.moments(x, Order::Range)?;
    if moments.count() == 0 {
        return Err(ask.no_values(NO_VALUES));
    }
    // In halves, so that the width can't overflow.
    let (half_min, half_max) = (0.5 * moments.min(), 0.5 * moments.max());
    let edges = (1..count).map(|at| 2.0 * (at as f64 * ((half_max - half_min) / count as f64) + half_min));
    let mut edges: Vec<_> = edges.filter(|&edge| edge > moments.min()).collect();
    edges.dedup();
    Ok(edges)
}

fn distinct_edges(ask: &mut Ask, x: NodeId, count: usize, interpolation: Interpolation) -> Result<Vec<f64>, Halt> {
    // By way of percentages, as NumPy does: whether a share is met exactly follows its rounding.
    let shares: Vec<_> = (0..count).map(|at| at as f64 * (100.0 / count as f64) / 100.0).chain([1.0]).collect();
    let quantiles = interpolation.quantiles(ask, x, &shares)?;
    if quantiles.is_empty() {
        return Err(ask.no_values(NO_VALUES));
    }
    let mut edges: Vec<_> = quantiles.windows(2).filter(|pair| pair[1] - pair[0] > 1e-8).map(|pair| pair[1]).collect();
    edges.pop();
    Ok(edges)
}

fn quantile_edges(ask: &mut Ask, x: NodeId, count: usize) -> Result<Vec<f64>, Halt> {
    let shares: Vec<_> = (0..count).map(|at| at as f64 / count as f64).collect();
    let mut edges = ask.quantiles_and_ceilings(x, &shares)?;
    let Some(&(min, _)) = edges.first() else { return Err(ask.no_values(NO_VALUES)) };
    edges.retain(|&(edge, _)| edge > min);
    if edges.len() < count - 1 {
        let above = ask.curve(Curve::Above(Real(min)), x);
        let moments = ask.moments(above, Order::Range)?;
        edges.extend((moments.count() > 0).then(|| (moments.min(), moments.min())));
        edges.sort_by(|a, b| a.0.total_cmp(&b.0));
    }
    // A bin holds a row unless the least value from its edge on is the next edge's too.
    Ok(edges.chunk_by(|a, b| a.1 == b.1).map(|alike| alike[alike.len() - 1].0).collect())
}

impl Step for Bin {
    fn plan(&self, table: &mut Table) -> Result<()> {
        self.validate()?;
        let (given, labels) = (self.edges.as_ref().map(|edges| edges.iter().copied().collect()), self.labels());
        let fields = table.choose(&self.columns, Suits::NUMBERS)?;
        let numbers = each(&fields, |field| table.number(field))?;
        let edges = each(fields.iter().zip(&numbers), |(field, &x)| match self.count {
            Some(count) => Ok(table.learn(&field.name, |ask| self.learn(ask, x, count))?.map(|it| it.edges.clone())),
            None => Ok(given.clone()),
        })?;
        for ((field, x), edges) in fields.iter().zip(numbers).zip(edges) {
            let mut bin = table.graph.add(edges.clone().map_or(Op::Pending, Op::Bucket), &[x], Type::Float);
            if let Some(edges) = edges {
                let count = edges.len() + 1;
                if self.missing_bin {
                    let gaps = table.missing(x);
                    bin = table.curve(Curve::Fill(Real(count as f64)), bin);
                    table.count(&field.name, Effect::Filled, gaps, bin);
                }
                let levels = Levels::new((0..count).map(|code| Value::Float(code as f64)).collect());
                table.codes.insert(bin, Codes { levels, count });
            }
            let (y, form) = match &labels {
                Some((labels, ty)) => (table.pick(labels, bin, *ty), Form::Plain),
                None => (bin, Form::Code),
            };
            let shown = self.edges.iter().flatten().map(|&edge| format!(", {}", Value::Float(edge)));
            let formula = format!("bin({}{})", field.argument(), shown.collect::<String>());
            table.put(table.made(field, y, form, formula), self.suffix.as_deref())?;
        }
        Ok(())
    }

    fn makes(&self, column: &str) -> bool {
        has_suffix(column, &self.suffix)
    }
}
