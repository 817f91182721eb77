//! Fills a gap with one value for the column or for its row's group: the median, the mean, the mode or a constant.

use serde::{Deserialize, Serialize};

use super::{Filled, Job, NO_VALUES, Strategy, fill_from, fill_with};
use crate::error::Result;
use crate::expr::Function;
use crate::graph::NodeId;
use crate::levels::Levels;
use crate::ops::Op;
use crate::plan::{Ask, Effect, Field, Halt, Table};
use crate::stats::{Moments, Order};
use crate::types::{Type, Value};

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

/// `by` holds the keys of `groups`.
pub fn fill(table: &mut Table, job: &Job, groups: &[Field], by: &[NodeId]) -> Result<Filled> {
    let (mut x, ty) = (job.x, table.graph[job.x].ty);
    let learned = table.learn(&job.field.name, |ask| learn(ask, job, by))?;
    let node = match learned.as_deref() {
        Some(learned) => {
            if let Some(groups) = learned.by.as_ref().filter(|_| !by.is_empty()) {
                let position = table.lookup(&groups.keys, by);
                let fills = table.pick(&groups.fills, position, ty);
                let unseen = [table.missing(x), table.missing(position)];
                let unseen = table.graph.call(Function::And, &unseen, Type::Boolean);
                x = fill_from(table, x, fills);
                table.count(&job.field.name, Effect::Unseen, unseen, x);
            }
            fill_with(table, x, &learned.fill)
        }
        None if ty == Type::Float && by.is_empty() => table.graph.add(Op::PendingFill, &[x], ty),
        None => table.pending(&[&[x], by].concat(), ty),
    };
    let mut sources = Vec::new();
    if !groups.is_empty() {
        sources.push(format!("fill_by({})", groups.iter().map(Field::argument).collect::<Vec<_>>().join(", ")));
    }
    let shown = learned.map_or("?".into(), |learned| learned.fill.literal());
    sources.push(if job.truncates { format!("bigint({shown})") } else { shown });
    Ok(Filled { node, sources })
}

fn learn(ask: &mut Ask, job: &Job, by: &[NodeId]) -> Result<Learned, Halt> {
    let float = |x: f64| if x.is_nan() { Value::Null } else { Value::Float(x) };
    let floats = |found: Result<(_, Vec<f64>), _>| {
        found.map(|(keys, fills)| (Levels::combinations(by.len(), keys), fills.into_iter().map(float).collect()))
    };
    let (x, grouped) = (job.x, !by.is_empty());
    let (overall, groups) = match job.strategy {
        Strategy::Median => {
            let groups = grouped.then(|| floats(ask.medians(x, by)));
            let median = job.interpolation.quantiles(ask, x, &[0.5]);
            (median.map(|found| found.first().copied().map(float).unwrap_or_default()), groups)
        }
        Strategy::Mean => {
            let groups = grouped.then(|| floats(ask.grouped_moments(x, by, Order::Mean, Moments::mean)));
            (ask.moments(x, Order::Mean).map(|moments| float(moments.mean())), groups)
        }
        Strategy::Mode => {
            let groups = grouped.then(|| modes(ask, x, by));
            (modes(ask, x, &[]).map(|(_, mut modes)| modes.pop().unwrap_or_default()), groups)
        }
        _ => (Ok(Value::Null), None),
    };
    let fill = Some(overall?).filter(|fill| *fill != Value::Null).or_else(|| job.given.clone());
    let fill = fill.ok_or_else(|| ask.no_values(NO_VALUES))?;
    Ok(Learned { fill, by: groups.transpose()?.map(|(keys, fills)| Groups { keys, fills: Levels::new(fills) }) })
}

/// The groups, and the commonest value in each.
fn modes(ask: &mut Ask, x: NodeId, by: &[NodeId]) -> Result<(Levels, Vec<Value>), Halt> {
    let (values, counts) = ask.counts(&[by, &[x]].concat())?;
    let rows: Vec<_> = values.chunks(by.len() + 1).map(|row| row.split_at(by.len())).zip(counts).collect();
    let (mut keys, mut modes) = (Vec::new(), Vec::new());
    for group in rows.chunk_by(|((a, _), _), ((b, _), _)| a == b) {
        let present = group.iter().filter(|((_, value), _)| value[0] != Value::Null);
        let commonest = present.min_by_key(|(_, count)| std::cmp::Reverse(count));
        keys.extend_from_slice(group[0].0.0);
        modes.push(commonest.map_or(Value::Null, |((_, value), _)| value[0].clone()));
    }
    Ok((Levels::combinations(by.len().max(1), keys), modes))
}
