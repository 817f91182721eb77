//! Fills a gap with a random forest's prediction from the rest of its row.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Filled, Job, NO_VALUES, fill_from, fill_with, is_quantity};
use crate::error::{Error, Result, each};
use crate::forest::{Examples, Forest, train};
use crate::graph::NodeId;
use crate::levels::Levels;
use crate::ops::{Curve, Op};
use crate::plan::{Ask, Field, Halt, Suits, Table, damaged};
use crate::recipe::Columns;
use crate::stats::Drawn;
use crate::types::{Type, Value};

/// The most distinct rows that a forest learns from, besides very common ones.
const SAMPLED: usize = 1 << 16;
/// A forest predicts only this many of the commonest categories.
const MOST_CLASSES: usize = 100;
/// It tells this many of a text column's commonest levels apart, and takes the others as missing.
const MOST_LEVELS: usize = 1000;

/// A column that the forest may read, as floats or text.
pub struct Predictor {
    field: Field,
    x: NodeId,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Learned {
    Forest(Model),
    /// The column had no values.
    Fill(Value),
}

#[derive(Serialize, Deserialize)]
struct Model {
    using: Vec<String>,
    /// For each text column, its levels in the order of their codes.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    levels: Vec<Levels>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    classes: Option<Levels>,
    trees: Forest,
}

pub fn predictors(table: &mut Table, using: &Columns) -> Result<Vec<Predictor>> {
    let able = |ty| (Suits::NUMBERS.able)(ty) || ty == Type::Text;
    let suits = Suits { usual: &able, able: &able, needs: "numbers, booleans or text in `using`", marks: true };
    each(table.choose(using, suits)?, |field| {
        if table.is_from_label(field.node) {
            let message = format!("`{}` is or makes the target, so a fill from it would leak the label.", field.name);
            return Err(Error::recipe(format!("{message} Take it out of `using`.")).in_column(&field.name));
        }
        let x = if field.ty == Type::Text { field.node } else { table.number(&field)? };
        Ok(Predictor { field, x })
    })
}

pub fn fill(table: &mut Table, job: &Job, predictors: &[Predictor]) -> Result<Filled> {
    let (name, ty) = (&job.field.name, table.graph[job.x].ty);
    let using: Vec<_> = predictors.iter().filter(|predictor| predictor.field.name != *name).collect();
    if !(1..=Forest::MOST_COLUMNS).contains(&using.len()) {
        let (most, found) = (Forest::MOST_COLUMNS, using.len());
        let message = format!(
            "A forest predicts `{name}` from 1 to {most} other columns, and has {found}. Name them in `using`."
        );
        return Err(Error::recipe(message).in_column(name));
    }
    let columns: Vec<_> = [job.x].into_iter().chain(using.iter().map(|predictor| predictor.x)).collect();
    // Infinities aren't refused in a column that is dropped later, so they are kept out of the sample.
    let finite = |&x: &NodeId| if table.graph[x].ty == Type::Float { table.curve(Curve::Finite, x) } else { x };
    let sampled: Vec<_> = columns.iter().map(finite).collect();
    let node = match table.learn(name, |ask| learn(ask, job, &using, &sampled))?.as_deref() {
        None => table.pending(&columns, ty),
        Some(Learned::Fill(value)) => {
            return Ok(Filled { node: fill_with(table, job.x, value), sources: vec![value.literal()] });
        }
        Some(Learned::Forest(model)) => {
            let predicted =
                model.predict(table, job, &using).ok_or_else(|| damaged(name, "it is for other columns"))?;
            fill_from(table, job.x, predicted)
        }
    };
    let arguments: Vec<_> = using.iter().map(|predictor| predictor.field.argument()).collect();
    Ok(Filled { node, sources: vec![format!("forest({})", arguments.join(", "))] })
}

impl Model {
    fn predict(&self, table: &mut Table, job: &Job, using: &[&Predictor]) -> Option<NodeId> {
        let is_same = self.using.iter().eq(using.iter().map(|predictor| &predictor.field.name));
        (is_same && self.trees.width() == using.len()).then_some(())?;
        let (mut args, mut levels) = (vec![table.missing(job.x)], self.levels.iter());
        for &&Predictor { ref field, x } in using {
            args.push(if field.ty == Type::Text { table.lookup(levels.next()?, &[x]) } else { x });
        }
        let (answer, ty) = (table.graph.add(Op::Forest(self.trees.clone()), &args, Type::Float), table.graph[job.x].ty);
        match &self.classes {
            Some(classes) => Some(table.pick(classes, answer, ty)),
            None => (ty == Type::Float).then_some(answer),
        }
    }
}

fn learn(ask: &mut Ask, job: &Job, using: &[&Predictor], columns: &[NodeId]) -> Result<Learned, Halt> {
    let mut rows = ask.sample(columns, SAMPLED)?;
    if rows.is_empty() {
        return job.given.clone().map(Learned::Fill).ok_or_else(|| ask.no_values(NO_VALUES));
    }
    let classes = (!is_quantity(&job.field, job.given.as_ref())).then(|| commonest(&rows, 0, 1, MOST_CLASSES));
    if let Some(classes) = &classes {
        rows.retain(|row| classes.contains(&row.values[0]));
    }
    let targets = floats(&rows, 0, classes.as_deref());
    let levels = |(at, predictor): (usize, &&Predictor)| {
        (predictor.field.ty == Type::Text).then(|| ordered_levels(&rows, at, &targets))
    };
    let levels: Vec<_> = (1..).zip(using).map(levels).collect();
    let examples = Examples {
        columns: (1..).zip(&levels).map(|(at, levels)| floats(&rows, at, levels.as_deref())).collect(),
        targets,
        classes: classes.as_ref().map(|classes| classes.len() as u8),
        counts: rows.iter().map(|row| row.count).collect(),
        weights: rows.iter().map(|row| row.weight).collect(),
    };
    Ok(Learned::Forest(Model {
        using: using.iter().map(|predictor| predictor.field.name.clone()).collect(),
        levels: levels.into_iter().flatten().map(Levels::new).collect(),
        classes: classes.map(Levels::new),
        trees: train(&examples, ask.settings())?,
    }))
}

/// A column's numbers or, given its levels, their positions.
fn floats(rows: &[Drawn], column: usize, levels: Option<&[Value]>) -> Vec<f64> {
    let positions: Option<BTreeMap<_, _>> = levels.map(|levels| levels.iter().zip(0u32..).collect());
    let float = |value: &Value| match &positions {
        Some(positions) => positions.get(value).copied().map(f64::from),
        None => value.as_float(),
    };
    rows.iter().map(|row| float(&row.values[column]).unwrap_or(f64::NAN)).collect()
}

/// Up to `most` of a column's levels that have at least `least` rows: commonest first, and of a tie the smallest.
fn commonest(rows: &[Drawn], column: usize, least: u64, most: usize) -> Vec<Value> {
    let mut tallies = BTreeMap::<_, (u64, f64)>::new();
    for row in rows.iter().filter(|row| row.values[column] != Value::Null) {
        let (count, weight) = tallies.entry(&row.values[column]).or_default();
        (*count, *weight) = (*count + row.count, *weight + row.weight);
    }
    let mut levels: Vec<_> = tallies.into_iter().filter(|(_, (count, _))| *count >= least).collect();
    levels.sort_by(|(_, a), (_, b)| b.1.total_cmp(&a.1));
    levels.into_iter().take(most).map(|(level, _)| level.clone()).collect()
}

/// A text column's levels by their mean target, so that one split can part the high from the low. A level that has
/// a single row, as an id does, would only give that row's target away.
fn ordered_levels(rows: &[Drawn], column: usize, targets: &[f64]) -> Vec<Value> {
    let levels = commonest(rows, column, 2, MOST_LEVELS);
    let mut means = vec![(0.0, 0.0); levels.len()];
    for ((position, row), &target) in floats(rows, column, Some(&levels)).into_iter().zip(rows).zip(targets) {
        if !position.is_nan() {
            let (mean, weight) = &mut means[position as usize];
            *weight += row.weight;
            *mean = *mean * (1.0 - row.weight / *weight) + target * (row.weight / *weight);
        }
    }
    let mut ordered: Vec<_> = means.into_iter().zip(levels).collect();
    ordered.sort_by(|(a, _), (b, _)| a.0.total_cmp(&b.0));
    ordered.into_iter().map(|(_, level)| level).collect()
}
