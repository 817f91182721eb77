mod expression;
mod forest;
mod typical;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;

use super::ranks::Interpolation;
use super::{Step, has_suffix};
use crate::column::is_blank;
use crate::error::{Error, Result, each};
use crate::expr::Function;
use crate::graph::NodeId;
use crate::ops::{Curve, Op, Real};
use crate::plan::{Effect, Field, Form, Suits, Table};
use crate::recipe::{Columns, Names};
use crate::types::{Type, Value};

const NO_VALUES: &str = "Give a fallback with `value`, or drop the column.";

/// Fills missing values. Every column learns from the step's input, so their order doesn't matter.
///
/// Example: `{columns: [amount, age], by: city, indicator: true}`
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Impute {
    columns: Columns,
    /// By default, numbers take the median and other columns the mode.
    strategy: Option<Strategy>,
    /// The fill for `constant`: one value, or `{column: value}`. With another strategy, the fallback for a column that
    /// has no values at fit, or for a row where `expr` is missing too.
    value: Option<Given>,
    /// For `expression`: a Spark SQL expression, such as `price * units`.
    expr: Option<Value>,
    /// For `forest`: the columns to predict from, which may be numbers, booleans or text, and may have gaps. By
    /// default, all such features. Never the target.
    using: Columns,
    /// Learns a fill for each group. An unseen or empty group takes the overall one; a missing key is a group.
    by: Names,
    /// For `median`: where it lies between two values.
    interpolation: Interpolation,
    /// For `median` and `mean`: an integer column stays one, and its fill loses its fraction.
    truncate: bool,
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
    /// The `value`.
    Constant,
    /// What `expr` gives for the row.
    Expression,
    /// A random forest's prediction from the `using` columns: an average for a number, a vote for a category. It learns
    /// from a sample of about 65,000 distinct rows at most, and adds up to about 0.5 MB to the fitted file.
    Forest,
}

#[derive(Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected one value, or {column: value}")]
enum Given {
    Each(IndexMap<String, Value>),
    All(Value),
}

/// How one column is filled.
struct Job {
    field: Field,
    strategy: Strategy,
    /// The values, in the result's type.
    x: NodeId,
    given: Option<Value>,
    interpolation: Interpolation,
    truncates: bool,
}

struct Filled {
    node: NodeId,
    /// Formulas for where the fills come from, in the order that they are tried.
    sources: Vec<String>,
}

impl Impute {
    fn validate(&self) -> Result<()> {
        use Strategy::{Constant, Expression, Forest};
        let mistake = match self.strategy {
            Some(Expression) if self.expr.is_none() => "`strategy: expression` needs `expr`, such as `price * units`.",
            Some(Expression) if self.columns.is_everything() => {
                "`strategy: expression` needs `columns`, to say what it fills."
            }
            Some(Constant) if !self.by.is_empty() => {
                "A constant is the same for every group. Leave out `by`, or choose another `strategy`."
            }
            Some(Expression) if !self.by.is_empty() => "An expression sees only its own row. Leave out `by`.",
            Some(Forest) if !self.by.is_empty() => "A forest takes no `by`. Put those columns in `using`.",
            strategy if self.expr.is_some() && strategy != Some(Expression) => "`expr` needs `strategy: expression`.",
            strategy if !self.using.is_everything() && strategy != Some(Forest) => "`using` needs `strategy: forest`.",
            strategy
                if self.interpolation != Interpolation::Linear
                    && (strategy != Some(Strategy::Median) || !self.by.is_empty()) =>
            {
                "`interpolation` needs `strategy: median`, and no `by`."
            }
            strategy
                if self.truncate
                    && !(matches!(strategy, Some(Strategy::Median | Strategy::Mean)) && self.by.is_empty()) =>
            {
                "`truncate` needs `strategy: median` or `strategy: mean`, and no `by`."
            }
            _ => return Ok(()),
        };
        Err(Error::recipe(mistake))
    }

    fn fields(&self, table: &mut Table) -> Result<Vec<Field>> {
        let averages = matches!(self.strategy, Some(Strategy::Median | Strategy::Mean));
        let able = |ty| if averages { (Suits::NUMBERS.able)(ty) } else { ty != Type::Other };
        let needs = if averages { "numbers (`strategy: mode` takes any type)" } else { "plain values" };
        let usual = |ty| match (&self.value, self.strategy) {
            (Some(Given::All(value)), Some(Strategy::Constant)) => result_type(ty, value).is_some(),
            (_, None | Some(Strategy::Forest)) => able(ty) && !ty.is_time(),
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
        let is_quantity = is_quantity(&field, given);
        let strategy = self.strategy.unwrap_or(if is_quantity { Strategy::Median } else { Strategy::Mode });
        let ty = match (strategy, given) {
            (Strategy::Constant, None) => {
                return Err(
                    Error::recipe(format!("`strategy: constant` needs a `value` for `{name}`.")).in_column(name)
                );
            }
            (Strategy::Median | Strategy::Mean, _) => Type::Float,
            (Strategy::Forest, _) if is_quantity => Type::Float,
            _ if let Some(expr) = &self.expr => {
                let ty = expression::result_type(table, &field, &expr.as_expression())?;
                given.and_then(|value| result_type(ty, value)).unwrap_or(ty)
            }
            (_, Some(value)) if strategy == Strategy::Constant || field.ty == Type::Null => {
                result_type(field.ty, value).unwrap_or(field.ty)
            }
            _ => field.ty,
        };
        // A fallback for all columns need only suit those that it is used for.
        let must_suit =
            strategy == Strategy::Constant || !self.columns.is_selector() || matches!(self.value, Some(Given::Each(_)));
        let converted = given.and_then(|value| value.to_type(ty));
        if let (Some(value), None, true) = (given, &converted, must_suit) {
            let message = format!(
                "`{name}` is {}, so it can't be filled with {}. Give a value of its type.",
                field.ty,
                value.quoted()
            );
            return Err(Error::recipe(message).in_column(name));
        }
        let x = match (strategy, ty) {
            (Strategy::Constant | Strategy::Expression, Type::Float) => table.graph.float(field.node),
            (_, Type::Float) => table.number(&field)?,
            _ if field.ty == Type::Null => table.graph.retype(field.node, ty),
            _ => table.value(&field),
        };
        let truncates = self.truncate && field.ty == Type::Integer;
        Ok(Job { field, strategy, x, given: converted, interpolation: self.interpolation, truncates })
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

/// Whether a column holds amounts rather than categories.
fn is_quantity(field: &Field, given: Option<&Value>) -> bool {
    let is_empty = field.ty == Type::Null && given.is_none_or(|value| value.ty().is_number());
    field.form == Form::Plain && (field.ty.is_number() || is_empty)
}

/// `x`, or `fills` where that is missing. Both have one type.
fn fill_from(table: &mut Table, x: NodeId, fills: NodeId) -> NodeId {
    let ty = table.graph[x].ty;
    table.graph.add(if ty == Type::Float { Op::FillFrom } else { Op::Function(Function::Coalesce) }, &[x, fills], ty)
}

fn fill_with(table: &mut Table, x: NodeId, value: &Value) -> NodeId {
    let ty = table.graph[x].ty;
    match value.to_type(ty).unwrap_or_default() {
        Value::Float(fill) => table.curve(Curve::Fill(Real(fill)), x),
        fill => {
            let fill = table.graph.constant(fill, ty);
            fill_from(table, x, fill)
        }
    }
}

impl Step for Impute {
    fn plan(&self, table: &mut Table) -> Result<()> {
        self.validate()?;
        let groups = table.named(&self.by, Suits::CATEGORIES)?;
        let by = each(&groups, |field| table.key(field))?;
        let jobs = each(self.fields(table)?, |field| self.job(table, field))?;
        let filled = match (&self.expr, self.strategy) {
            (Some(expr), _) => each(&jobs, |job| expression::fill(table, job, &expr.as_expression())),
            (_, Some(Strategy::Forest)) => {
                let predictors = forest::predictors(table, &self.using)?;
                each(&jobs, |job| forest::fill(table, job, &predictors))
            }
            _ => each(&jobs, |job| typical::fill(table, job, &groups, &by)),
        };
        for (job, Filled { node: mut y, sources }) in jobs.iter().zip(filled?) {
            let (field, ty) = (&job.field, table.graph[job.x].ty);
            let mut was_filled = table.missing(job.x);
            if self.expr.is_some() {
                let is_left = table.missing(y);
                let is_there = table.graph.call(Function::Not, &[is_left], Type::Boolean);
                was_filled = table.graph.call(Function::And, &[was_filled, is_there], Type::Boolean);
            }
            table.count(&field.name, Effect::Filled, was_filled, y);
            if job.truncates {
                y = table.graph.call(Function::Cast { from: Type::Float, to: Type::Integer }, &[y], Type::Integer);
            }
            let form = if ty == Type::Integer { field.form } else { Form::Plain };
            if form != Form::Plain {
                y = table.graph.float(y);
            }
            let made = table.made(field, y, form, format!("coalesce({}, {})", field.argument(), sources.join(", ")));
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
