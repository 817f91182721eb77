use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Step, has_suffix};
use crate::column::is_blank;
use crate::error::{Error, Result, each};
use crate::expr::Function;
use crate::graph::NodeId;
use crate::levels::Levels;
use crate::ops::{Curve, Op, Real};
use crate::plan::{Ask, Effect, Field, Form, Halt, Suits, Table};
use crate::recipe::{Columns, Names};
use crate::types::{Type, Value};

/// Fills missing values. Every column learns from the step's input, so their order doesn't matter.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Impute {
    columns: Columns,
    /// By default, numbers take the median and other columns the mode.
    strategy: Option<Strategy>,
    /// The fill for `constant`: one value, or `{column: value}`. With another strategy, the fallback for a column that
    /// has no values at fit.
    value: Option<Given>,
    /// Learns a fill for each group. An unseen or empty group takes the overall one; a missing key is a group.
    by: Names,
    /// Adds `<column>_missing`.
    indicator: bool,
    /// Adds a column with this after its name, and leaves the source as it is.
    suffix: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Strategy {
    /// Of an even count, the midpoint.
    Median,
    Mean,
    /// The commonest value; of a tie, the smallest.
    #[serde(alias = "most_frequent")]
    Mode,
    Constant,
}

#[derive(Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected one value, or {column: value}")]
enum Given {
    Each(IndexMap<String, Value>),
    All(Value),
}

#[derive(Serialize, Deserialize)]
struct Learned {
    fill: Value,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    by: Option<Groups>,
}

#[derive(Serialize, Deserialize)]
struct Groups {
    keys: Levels,
    fills: Levels,
}

/// How one column is filled.
struct Job {
    field: Field,
    strategy: Strategy,
    /// The values, in the result's type.
    x: NodeId,
    given: Option<Value>,
}

impl Impute {
    fn fields(&self, table: &mut Table) -> Result<Vec<Field>> {
        let averages = matches!(self.strategy, Some(Strategy::Median | Strategy::Mean));
        let able = |ty| if averages { (Suits::NUMBERS.able)(ty) } else { ty != Type::Other };
        let needs = if averages { "numbers (`strategy: mode` takes any type)" } else { "plain values" };
        let usual = |ty| match (&self.value, self.strategy) {
            (Some(Given::All(value)), Some(Strategy::Constant)) => result_type(ty, value).is_some(),
            (_, None) => able(ty) && !ty.is_time(),
            _ => able(ty),
        };
        let suits = Suits { usual: &usual, able: &able, needs, marks: true };
        if let Some(Given::Each(values)) = &self.value {
            let valued = table.named(&values.keys().cloned().collect::<Vec<_>>(), suits)?;
            if self.strategy == Some(Strategy::Constant) && self.columns.is_everything() {
                return Ok(valued);
            }
        }
        let mut fields = table.choose(&self.columns, suits)?;
        fields.retain(|field| !(self.columns.is_selector() && matches!(field.form, Form::Flag | Form::Flags)));
        Ok(fields)
    }

    fn job(&self, table: &mut Table, field: Field) -> Result<Job> {
        let name = &field.name;
        let given = self.value.as_ref().and_then(|given| match given {
            Given::All(value) => Some(value),
            Given::Each(values) => values.get(name),
        });
        if given.is_some_and(|value| matches!(value, Value::Text(text) if is_blank(text)) || *value == Value::Null) {
            return Err(Error::recipe(format!("The `value` for `{name}` is itself missing.")).in_column(name));
        }
        let is_quantity = field.form == Form::Plain
            && (field.ty.is_number() || (field.ty == Type::Null && given.is_none_or(|value| value.ty().is_number())));
        let strategy = self.strategy.unwrap_or(if is_quantity { Strategy::Median } else { Strategy::Mode });
        let ty = match (strategy, given) {
            (Strategy::Constant, None) => {
                return Err(Error::recipe(format!("`strategy: constant` needs a `value` for `{name}`.")).in_column(name));
            }
            (Strategy::Median | Strategy::Mean, _) => Type::Float,
            (_, Some(value)) if strategy == Strategy::Constant || field.ty == Type::Null => {
                result_type(field.ty, value).unwrap_or(field.ty)
            }
            _ => field.ty,
        };
        // A fallback for all columns need only suit those that it is used for.
        let must_suit = strategy == Strategy::Constant || !self.columns.is_selector() || matches!(self.value, Some(Given::Each(_)));
        let converted = given.and_then(|value| value.to_type(ty));
        if let (Some(value), None, true) = (given, &converted, must_suit) {
            let message = format!("`{name}` is {}, so it can't be filled with {}. Give a value of its type.", field.ty, value.quoted());
            return Err(Error::recipe(message).in_column(name));
        }
        let x = match (strategy, ty) {
            (Strategy::Constant, Type::Float) => table.graph.to_float(field.node),
            (_, Type::Float) => table.number(&field)?,
            _ if field.ty == Type::Null => table.graph.retype(field.node, ty),
            _ => table.value(&field),
        };
        Ok(Job { field, strategy, x, given: converted })
    }
}

/// The type of a column of type `ty` once `value` has filled it, if it can.
fn result_type(ty: Type, value: &Value) -> Option<Type> {
    match (ty, value.ty()) {
        (Type::Null, given) if given.is_number() => Some(Type::Float),
        (Type::Integer, Type::Float) => Some(Type::Float),
        (Type::Null, given) => Some(given),
        _ => value.to_type(ty).map(|_| ty),
    }
}

impl Job {
    fn learn(&self, ask: &mut Ask, by: &[NodeId]) -> Result<Learned, Halt> {
        let float = |x: Option<f64>| x.filter(|x| !x.is_nan()).map_or(Value::Null, Value::Float);
        let (x, grouped) = (self.x, !by.is_empty());
        let (overall, groups) = match self.strategy {
            Strategy::Constant => (Ok(Value::Null), None),
            Strategy::Median => {
                let median = |quantiles: Vec<f64>| float(quantiles.first().copied());
                let groups = grouped.then(|| ask.quantiles_by(x, &[0.5], by));
                let groups = groups.map(|found| found.map(|(keys, all)| (keys, all.into_iter().map(median).collect())));
                (ask.quantiles(x, &[0.5]).map(median), groups)
            }
            Strategy::Mean => {
                let mean = |moments: crate::stats::Moments| float((moments.count() > 0).then(|| moments.mean()));
                let groups = grouped.then(|| ask.moments_by(x, by));
                let groups = groups.map(|found| found.map(|(keys, all)| (keys, all.into_iter().map(mean).collect())));
                (ask.moments(x).map(mean), groups)
            }
            Strategy::Mode => {
                let groups = grouped.then(|| modes(ask, x, by));
                (modes(ask, x, &[]).map(|(_, mut modes)| modes.pop().unwrap_or_default()), groups)
            }
        };
        let fill = Some(overall?).filter(|fill| *fill != Value::Null).or_else(|| self.given.clone());
        let fill = fill.ok_or_else(|| ask.no_values("Give a fallback with `value`, or drop the column."))?;
        Ok(Learned { fill, by: groups.transpose()?.map(|(keys, fills)| Groups { keys, fills: Levels::new(fills) }) })
    }

    fn filled(&self, table: &mut Table, learned: &Learned, by: &[NodeId]) -> NodeId {
        let (mut x, ty) = (self.x, table.graph[self.x].ty);
        let fill_from = if ty == Type::Float { Op::FillFrom } else { Op::Function(Function::Coalesce) };
        if let Some(groups) = learned.by.as_ref().filter(|_| !by.is_empty()) {
            let position = table.lookup(&groups.keys, by);
            let fills = table.pick(&groups.fills, position, ty);
            x = table.graph.add(fill_from.clone(), &[x, fills], ty);
        }
        match learned.fill.to_type(ty).unwrap_or_default() {
            Value::Float(fill) => table.curve(Curve::Fill(Real(fill)), x),
            fill => {
                let fill = table.graph.constant(fill, ty);
                table.graph.add(fill_from, &[x, fill], ty)
            }
        }
    }
}

/// The groups, and the commonest value in each.
fn modes(ask: &mut Ask, x: NodeId, by: &[NodeId]) -> Result<(Levels, Vec<Value>), Halt> {
    let (values, counts) = ask.counts(&[by, &[x]].concat())?;
    let rows: Vec<_> = values.chunks(by.len() + 1).map(|row| row.split_at(by.len())).zip(counts).collect();
    let (mut keys, mut modes) = (Vec::new(), Vec::new());
    for group in rows.chunk_by(|((a, _), _), ((b, _), _)| a == b) {
        let present = group.iter().filter(|((_, value), _)| value[0] != Value::Null);
        if let Some(((key, value), _)) = present.min_by_key(|(_, count)| std::cmp::Reverse(count)) {
            keys.extend_from_slice(key);
            modes.push(value[0].clone());
        }
    }
    Ok((Levels::combinations(by.len().max(1), keys), modes))
}

impl Step for Impute {
    fn plan(&self, table: &mut Table) -> Result<()> {
        if self.strategy == Some(Strategy::Constant) && !self.by.is_empty() {
            return Err(Error::recipe("A constant is the same for every group. Leave out `by`, or choose another `strategy`."));
        }
        let groups = table.named(&self.by, Suits::CATEGORIES)?;
        let by = each(&groups, |field| table.key(field))?;
        let jobs = each(self.fields(table)?, |field| self.job(table, field))?;
        let learned = each(&jobs, |job| table.learn(&job.field.name, |ask| job.learn(ask, &by)))?;
        for (job, learned) in jobs.iter().zip(learned) {
            let (field, ty) = (&job.field, table.graph[job.x].ty);
            let mut y = match &learned {
                Some(learned) => job.filled(table, learned, &by),
                None if ty == Type::Float && by.is_empty() => table.graph.add(Op::PendingFill, &[job.x], ty),
                None => table.pending(&[&[job.x], &by[..]].concat(), ty),
            };
            let missing = table.missing(job.x);
            table.count(&field.name, Effect::Filled, missing, y);
            let form = if ty == Type::Integer { field.form } else { Form::Plain };
            if form != Form::Plain {
                y = table.graph.to_float(y);
            }
            let mut parts = vec![field.argument()];
            if !groups.is_empty() {
                parts.push(format!("fill_by({})", groups.iter().map(Field::argument).collect::<Vec<_>>().join(", ")));
            }
            parts.push(learned.map_or("?".into(), |learned| learned.fill.literal()));
            let made = table.made(field, y, form, format!("coalesce({})", parts.join(", ")));
            table.put(made.blurred("filled values stay filled"), self.suffix.as_deref())?;
            if self.indicator {
                table.add_missing_flag(field, job.x)?;
            }
        }
        Ok(())
    }

    fn makes(&self, column: &str) -> bool {
        has_suffix(column, &self.suffix) || (self.indicator && column.ends_with("_missing"))
    }
}
