//! The features that `window` and `aggregate` share.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::error::{Error, Result};
use crate::history::{self, Amount, Frame, Function, Length, View};
use crate::plan::{Field, Form, Grouping, Outcome, Rule, Suits, Table};
use crate::recipe::Family;
use crate::types::Type;

/// What to do with tied rows where the input has no order, as on Spark.
#[derive(Clone, Copy, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Ties {
    /// Stop if their order would change a result.
    #[default]
    Error,
    /// Take them in any order.
    Any,
}

/// One function of a column, and optionally a frame. With no frame it sees all the rows so far.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Feature {
    mean: Option<String>,
    sum: Option<String>,
    /// How many values aren't missing.
    count: Option<String>,
    min: Option<String>,
    max: Option<String>,
    /// The sample deviation.
    std: Option<String>,
    median: Option<String>,
    /// How many different values there are.
    distinct: Option<String>,
    /// The earliest value that isn't missing.
    first: Option<String>,
    /// The latest value that isn't missing.
    last: Option<String>,
    /// The value `n` rows earlier.
    lag: Option<String>,
    /// The value less the one `n` rows earlier.
    diff: Option<String>,
    /// The seconds, or the order's own units, since an earlier row had a value.
    since: Option<String>,
    /// The frame is the row and those before it, so many in all.
    rows: Option<usize>,
    /// The frame is the rows less than this old.
    span: Option<Amount>,
    /// The frame is all the entity's rows, later ones too.
    whole: bool,
    /// Whether the frame includes the row itself. True by default.
    current: Option<bool>,
    /// For `lag` and `diff`: how many rows back. 1 by default.
    n: Option<usize>,
    /// It sees only rows older than this.
    delay: Option<Amount>,
}

const ORDERED: Suits = Suits {
    able: &|ty| Family::Number.holds(ty) || ty.is_time() || ty == Type::Boolean,
    needs: "numbers or times",
    ..Suits::NUMBERS
};

/// A feature's outcome, and what its column needs.
pub struct Lowered {
    pub outcome: Outcome,
    pub source: Field,
    pub form: Form,
    pub formula: String,
}

impl Feature {
    pub fn reads_the_future(&self) -> bool {
        self.whole
    }

    fn function(&self) -> Result<(&'static str, Function, &String)> {
        let n = self.n.unwrap_or(1);
        let functions = [
            ("mean", Function::Mean, &self.mean),
            ("sum", Function::Sum, &self.sum),
            ("count", Function::Count, &self.count),
            ("min", Function::Min, &self.min),
            ("max", Function::Max, &self.max),
            ("std", Function::Std, &self.std),
            ("median", Function::Median, &self.median),
            ("distinct", Function::Distinct, &self.distinct),
            ("first", Function::First, &self.first),
            ("last", Function::Last, &self.last),
            ("lag", Function::Lag(n), &self.lag),
            ("diff", Function::Diff(n), &self.diff),
            ("since", Function::Since, &self.since),
        ];
        let mut given =
            functions.iter().filter_map(|&(name, function, column)| Some((name, function, column.as_ref()?)));
        given.next().filter(|_| given.next().is_none()).ok_or_else(|| {
            let names = functions.map(|(name, ..)| name).join(", ");
            Error::recipe(format!("A feature has one function, as in `{{sum: amount}}`. The functions are: {names}."))
        })
    }

    fn validate(&self, function: Function, grouping: &Grouping, per_entity: bool) -> Result<()> {
        let frames = [self.rows.is_some(), self.span.is_some(), self.whole].into_iter().filter(|&given| given).count();
        let (is_lag, is_since) =
            (matches!(function, Function::Lag(_) | Function::Diff(_)), function == Function::Since);
        let (needs_time, without_row) =
            (is_since || self.span.is_some() || self.delay.is_some(), self.current == Some(false));
        let mistakes = [
            (frames > 1, "Give one of `rows`, `span` and `whole`."),
            (frames > 0 && (is_lag || is_since), "`lag`, `diff` and `since` take no frame."),
            (self.n.is_some() && !is_lag, "`n` is for `lag` and `diff`."),
            (self.n == Some(0) || self.rows == Some(0), "A number of rows is at least 1."),
            (needs_time && grouping.order.is_empty(), "`span`, `delay` and `since` need the step's `time`."),
            (without_row && per_entity, "An aggregate has no current row to leave out."),
            (
                self.whole && !per_entity && (without_row || self.delay.is_some()),
                "`whole` takes no `current` or `delay`.",
            ),
            (
                without_row && self.rows == Some(1) && self.delay.is_none(),
                "`rows: 1` is the row alone, so nothing is left. Use `lag`.",
            ),
        ];
        mistakes.iter().find(|(is_made, _)| *is_made).map_or(Ok(()), |(_, mistake)| Err(Error::recipe(*mistake)))
    }

    fn frame(&self, function: Function, grouping: &Grouping, per_entity: bool) -> Result<history::Feature> {
        let span = self.span.as_ref().map(|span| grouping.axis.length("span", span, f64::ceil)).transpose()?;
        let delay = self.delay.as_ref().map(|delay| grouping.axis.length("delay", delay, f64::floor)).transpose()?;
        if matches!(span, Some(Length::Steps(0) | Length::Real(0.0))) || (span.is_some() && span <= delay) {
            return Err(Error::recipe("`span` must be longer than 0 and than `delay`, or the frame holds nothing."));
        }
        let view = match function {
            _ if per_entity => View::Entity,
            _ if self.whole => View::Whole,
            Function::Lag(_) | Function::Diff(_) => View::Row,
            Function::Since => View::BeforeRow,
            _ if self.current == Some(false) && delay.is_none() => View::BeforeRow,
            _ => View::Row,
        };
        let rows = self.rows.map(|rows| Frame::Rows(rows - usize::from(view == View::BeforeRow)));
        Ok(history::Feature { function, frame: rows.or(span.map(Frame::Span)).unwrap_or(Frame::All), delay, view })
    }

    pub fn lower(&self, table: &mut Table, name: &str, grouping: &Grouping, per_entity: bool) -> Result<Lowered> {
        let (function_name, function, column) = self.function()?;
        self.validate(function, grouping, per_entity)?;
        let feature = self.frame(function, grouping, per_entity)?;
        let suits = match function {
            Function::Mean | Function::Sum | Function::Std | Function::Median => Suits::NUMBERS,
            Function::Min | Function::Max | Function::Diff(_) => ORDERED,
            _ => Suits::PLAIN,
        };
        let source = table.named(std::slice::from_ref(column), suits)?.remove(0);
        let (from, form) = match function {
            Function::Mean | Function::Sum | Function::Std | Function::Median => (table.number(&source)?, Form::Plain),
            _ => table.carried(&source)?,
        };
        let (ty, form) = match function {
            Function::Count | Function::Distinct => (Type::Integer, Form::Plain),
            Function::Diff(_) | Function::Since => (Type::Float, Form::Plain),
            _ => (table.graph[from].ty, if form == Form::Plain { form } else { Form::Code }),
        };
        // A difference holds the row's own value, however late the other is.
        let is_delayed = self.delay.is_some() && (per_entity || !matches!(function, Function::Diff(_)));
        let options = [
            self.n.map(|n| format!(", n {n}")),
            self.rows.map(|rows| format!(", rows {rows}")),
            self.span.as_ref().map(|span| format!(", span {span}")),
            self.whole.then(|| ", whole".into()),
            (self.current == Some(false)).then(|| ", without the row".into()),
            self.delay.as_ref().map(|delay| format!(", delay {delay}")),
        ];
        let options: String = options.into_iter().flatten().collect();
        let formula = format!("{function_name}({}{options}) over ({})", source.argument(), grouping.describe());
        let outcome = Outcome { is_delayed, ..table.outcome(name, ty, Rule::Feature(feature), Some(from)) };
        Ok(Lowered { outcome, source, form, formula })
    }
}

/// Lowers each feature, and fails with the mistakes of all.
pub fn lower_all<'f>(
    table: &mut Table,
    features: impl IntoIterator<Item = (&'f String, &'f Feature)>,
    grouping: &Grouping,
    per_entity: bool,
) -> Result<Vec<Lowered>> {
    let lowered = crate::error::each(features, |(name, feature)| {
        feature.lower(table, name, grouping, per_entity).map_err(|error| error.about(name))
    })?;
    if lowered.is_empty() {
        Err(Error::recipe("`features` is empty. Add one, as in `spent: {sum: amount}`."))
    } else {
        Ok(lowered)
    }
}

/// Runs `plan`. If it fails, later steps don't report that the columns it would have made are absent.
pub fn making<'n>(
    table: &mut Table,
    names: impl IntoIterator<Item = &'n String>,
    plan: impl FnOnce(&mut Table) -> Result<()>,
) -> Result<()> {
    plan(table).inspect_err(|_| names.into_iter().for_each(|name| table.failed_to_make(name)))
}
