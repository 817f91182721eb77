use schemars::JsonSchema;
use serde::Deserialize;

use super::features::Ties;
use super::{Step, has_suffix};
use crate::error::{Error, Result, each};
use crate::history::{Amount, Axis, Feature, Frame, Function, Limit, View};
use crate::ops::Op;
use crate::plan::{Effect, Form, Rule, Suits, Table, Undo, Work};
use crate::recipe::{Columns, Names};
use crate::types::Type;

/// Fills gaps from the same entity's other rows.
///
/// Example: `{columns: price, by: product, order_by: ts, limit: 3}`
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Fill {
    #[serde(default)]
    columns: Columns,
    /// The entity's key. `[]` makes all the rows one series.
    by: Names,
    /// A time, a date or a number, then any columns that break its ties.
    order_by: Names,
    #[serde(default)]
    method: Method,
    /// How far a value reaches: a number of rows, or a duration such as `2d`.
    #[serde(default)]
    limit: Option<Amount>,
    #[serde(default)]
    ties: Ties,
    /// Adds a column with this after its name, and leaves the source as it is.
    #[serde(default)]
    suffix: Option<String>,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Method {
    /// With the latest earlier value.
    #[default]
    Forward,
    /// With the next value. It reads the future.
    Backward,
    /// Along the line in time between the values on both sides. It reads the future.
    Linear,
}

impl Fill {
    fn limit(&self, axis: Axis) -> Result<Limit> {
        match &self.limit {
            None => Ok(Limit::Rows(usize::MAX)),
            Some(Amount::Number(rows)) if *rows >= 1.0 && rows.fract() == 0.0 => Ok(Limit::Rows(*rows as usize)),
            Some(Amount::Number(_)) => {
                Err(Error::recipe("`limit` is a whole number of rows from 1, or a duration such as 2d."))
            }
            Some(duration) => axis.length("limit", duration, f64::floor).map(Limit::Span),
        }
    }
}

impl Step for Fill {
    fn plan(&self, table: &mut Table) -> Result<()> {
        if self.order_by.is_empty() {
            return Err(Error::recipe("`order_by` names no column."));
        }
        let grouping = table.grouping(&self.by, &self.order_by, self.ties == Ties::Any)?;
        let limit = self.limit(grouping.axis)?;
        let (method, function, suits) = match self.method {
            Method::Forward => ("forward", Function::Forward(limit), Suits::PLAIN),
            Method::Backward => ("backward", Function::Backward(limit), Suits::PLAIN),
            Method::Linear => ("linear", Function::Linear(limit), Suits::NUMBERS),
        };
        // A flag has no gaps of its own, but `complete` makes codes of them.
        let mut fields = table.choose(&self.columns, Suits { marks: self.method != Method::Linear, ..suits })?;
        fields.retain(|field| !(self.columns.is_selector() && (grouping.has(&field.name) || field.form == Form::Flag)));
        if fields.is_empty() {
            return Ok(());
        }
        let sources = each(&fields, |field| match self.method {
            Method::Linear => Ok((table.number(field)?, Form::Plain)),
            _ => table.carried(field),
        })?;
        let rule = Rule::Feature(Feature { function, frame: Frame::All, delay: None, view: View::Row });
        let outcomes = fields.iter().zip(&sources);
        let outcomes =
            outcomes.map(|(field, &(x, _))| table.outcome(&field.name, table.graph[x].ty, rule.clone(), Some(x)));
        let (outcomes, over) = (outcomes.collect(), grouping.describe());
        let nodes = table.keyed(grouping, Work::Window, outcomes, self.method != Method::Backward)?;
        for ((field, (before, form)), after) in fields.iter().zip(sources).zip(nodes) {
            let [was_missing, is_missing] = [before, after].map(|node| table.missing(node));
            let is_present = table.graph.add(Op::Untrue, &[is_missing], Type::Boolean);
            let filled = table.graph.add(Op::MoreThan(1), &[was_missing, is_present], Type::Boolean);
            table.count(&field.name, Effect::Filled, filled, after);
            let made = table.made(field, after, form, format!("fill({}, {method}) over ({over})", field.argument()));
            table.put(made.undone(Undo::Needless).blurred("filled values stay filled"), self.suffix.as_deref())?;
            if self.method != Method::Forward {
                table.notes.push(format!("`{}` reads the future: a {method} fill takes in later rows.", field.name));
            }
        }
        Ok(())
    }

    fn makes(&self, column: &str) -> bool {
        has_suffix(column, &self.suffix)
    }
}
