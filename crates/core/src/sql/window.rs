//! Windows and time fills.

use super::query::Query;
use super::stages::Stage;
use super::terms::{Refusal, Sql, Term, Written, joined};
use crate::error::Result;
use crate::expr::Arithmetic::{Multiply, Subtract};
use crate::history::{Feature, Frame, Function, Length, Limit, View};
use crate::plan::{Keyed, Outcome, Rule, Work};
use crate::time::{DAY, SECOND};
use crate::types::Type::{self, Boolean, Float, Integer};

/// Over twice as many rows as an entity can have.
const ROOM: i128 = 10_000_000_000;

impl Sql {
    /// A place on the line that rows lie on: a float, an integer, or any time in microseconds.
    pub fn point(&self, x: Term, ty: Type) -> Term {
        match ty {
            Float => self.convert(x, Float),
            Type::Date => self.arithmetic(Multiply, self.convert(x, Integer), self.integer(DAY)),
            _ => self.convert(x, Integer),
        }
    }

    /// From one point to another, in seconds or the order's own units.
    pub fn between(&self, from: Term, to: Term, ty: Type) -> Term {
        let (wide, second) = (self.dialect.wide_type(), self.float(SECOND as f64));
        match ty {
            Float => term!(self, Float, "{to} - {from}"),
            _ if ty.is_time() => term!(self, Float, "CAST({to} - {from} AS DOUBLE) / {second}"),
            _ => term!(self, Float, "CAST(CAST({to} AS {wide}) - {from} AS DOUBLE)"),
        }
    }

    /// Whether the point `from` is no more than `length` before `to`.
    pub fn is_within(&self, from: Term, to: Term, length: Length) -> Term {
        let edge = match length {
            Length::Real(length) => self.arithmetic(Subtract, to, self.float(length)),
            Length::Steps(steps) => self.arithmetic(Subtract, to, self.integer(steps)),
        };
        // An edge that overflows is before every point.
        term!(self, Boolean, "{from} >= coalesce({edge}, {from})")
    }

    /// A function of the values in a frame, or in a group if `over` is empty. `row` is their order.
    pub fn summary(&self, function: Function, x: Term, row: Term, over: &str) -> (Type, String) {
        let call = |name: &str| format!("{name}({x}){over}");
        let end = |name: &str, by: &str| match (over, self.is_spark()) {
            ("", _) => format!("{by}({x}, CASE WHEN {x} IS NOT NULL THEN {row} END)"),
            (_, true) => format!("{name}({x}) IGNORE NULLS{over}"),
            (_, false) => format!("{name}({x} IGNORE NULLS){over}"),
        };
        match function {
            Function::Mean => (Float, call("avg")),
            Function::Sum => (Float, call("sum")),
            Function::Count => (Integer, call("count")),
            Function::Min => (x.ty, call("min")),
            Function::Max => (x.ty, call("max")),
            Function::Std => (Float, call("stddev_samp")),
            Function::Median => (Float, self.dialect.pick(format!("percentile({x}, 0.5D){over}"), call("median"))),
            Function::Distinct if self.is_spark() && !over.is_empty() => {
                // Adding zero makes -0.0 into 0.0.
                let zero = if x.ty == Float { " + 0D" } else { "" };
                (Integer, format!("CAST(size(collect_set({x}{zero}){over}) AS BIGINT)"))
            }
            Function::Distinct => (Integer, format!("count(DISTINCT {x}){over}")),
            Function::First => (x.ty, end("first_value", "min_by")),
            Function::Last | Function::Since | Function::Forward(_) | Function::Backward(_) | Function::Linear(_) => {
                (x.ty, end("last_value", "max_by"))
            }
            Function::Lag(_) | Function::Diff(_) => (x.ty, call("max")),
        }
    }
}

/// Each entity's rows in order.
pub struct Series<'a> {
    pub sql: &'a Sql,
    /// The clause that names the entities, with a space after it.
    pub partition: String,
    pub axis: Type,
    /// Each row's point, and its number within its entity.
    pub point: Term,
    pub row: Term,
    /// Whether the row has its key and time.
    pub belongs: Term,
}

impl Series<'_> {
    fn over(&self, frame: &str) -> String {
        format!(" OVER ({}ORDER BY {} ASC ROWS BETWEEN {frame})", self.partition, self.row)
    }

    fn window(&self, function: Function, x: Term, over: &str) -> Term {
        let (ty, text) = self.sql.summary(function, x, self.row, over);
        self.sql.staged(ty, text)
    }

    /// `lag` or `lead`.
    pub fn shifted(&self, function: &str, x: Term, rows: usize) -> Term {
        let (Self { partition, row, .. }, rows) = (self, rows.min(i32::MAX as usize));
        self.sql.staged(x.ty, format!("{function}({x}, {rows}) OVER ({partition}ORDER BY {row} ASC)"))
    }

    /// `x` less an `earlier` one.
    pub fn difference(&self, earlier: Term, x: Term) -> Term {
        self.sql.between(self.sql.point(earlier, x.ty), self.sql.point(x, x.ty), x.ty)
    }

    /// The rows younger than `span` and older than `delay`.
    ///
    /// A frame by time would take in a row's later ties. So the order is the time with the row's number after it, as
    /// further digits, and the frame ends between two times.
    fn range(&self, span: Option<Length>, delay: Option<Length>, end: &str) -> Result<String, Refusal> {
        let (Self { sql, partition, point, row, .. }, wide) = (self, self.sql.dialect.wide_type());
        let bound = |length: Length, slack: i128| match length {
            Length::Steps(steps) => Ok(format!("CAST({} AS {wide}) PRECEDING", i128::from(steps) * ROOM + slack)),
            Length::Real(_) => {
                let (what, advice) =
                    ("a `span` or a `delay` along a float".into(), "`cast` the order to an integer or a time.");
                Err(Refusal { step: "window", what, advice })
            }
        };
        let start = span.map_or(Ok("UNBOUNDED PRECEDING".into()), |span| bound(span, -ROOM / 2))?;
        let end = delay.map_or(Ok(end.into()), |delay| bound(delay, ROOM / 2))?;
        let narrow = sql.dialect.pick("DECIMAL(19, 0)", wide);
        let order = sql.named(
            term!(sql, Integer, "CAST(CAST(coalesce({point}, 0) AS {narrow}) * {ROOM} + {row} AS {wide})"),
            "moment",
        );
        Ok(format!(" OVER ({partition}ORDER BY {order} ASC RANGE BETWEEN {start} AND {end})"))
    }

    fn feature(&self, feature: &Feature, x: Term) -> Written {
        let (s, &Feature { function, frame, delay, view }) = (self.sql, feature);
        let is_before = view == View::BeforeRow && delay.is_none();
        let end = if is_before { "1 PRECEDING" } else { "CURRENT ROW" };
        // What the latest row that is old enough had.
        let delayed = |x: Term| Ok(s.staged(x.ty, format!("last_value({x}){}", self.range(None, delay, end)?)));
        let over = match frame {
            _ if view == View::Whole => self.over("UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING"),
            Frame::Rows(rows) => {
                self.over(&format!("{} PRECEDING AND {end}", rows.min(i32::MAX as usize) - usize::from(!is_before)))
            }
            Frame::Span(span) => self.range(Some(span), delay, end)?,
            Frame::All if delay.is_some() => self.range(None, delay, end)?,
            Frame::All => self.over(&format!("UNBOUNDED PRECEDING AND {end}")),
        };
        Ok(match function {
            Function::Lag(n) | Function::Diff(n) => {
                let earlier =
                    if delay.is_some() { delayed(self.shifted("lag", x, n - 1))? } else { self.shifted("lag", x, n) };
                if function == Function::Lag(n) { earlier } else { self.difference(earlier, x) }
            }
            Function::Since => {
                s.between(self.window(function, s.only_if(s.is_there(x), self.point), &over), self.point, self.axis)
            }
            Function::Forward(limit) => self.reached(x, limit, true),
            Function::Backward(limit) => self.reached(x, limit, false),
            Function::Linear(limit) => self.linear(x, limit),
            Function::Count | Function::Distinct if delay.is_some() && matches!(frame, Frame::Rows(_)) => {
                s.formula(Integer, format!("coalesce({}, 0)", delayed(self.window(function, x, &over))?))
            }
            _ if delay.is_some() && matches!(frame, Frame::Rows(_)) => delayed(self.window(function, x, &over))?,
            _ => self.window(function, x, &over),
        })
    }

    /// `of` on the nearest row that has an `x`, from this one back or on.
    fn nearest(&self, x: Term, of: Term, is_back: bool) -> Term {
        // Spark would read all the following rows again for each row, so the order is turned round.
        let (s, direction) = (self.sql, if is_back { "ASC" } else { "DESC" });
        let over = format!(" OVER ({}ORDER BY {} {direction} ROWS UNBOUNDED PRECEDING)", self.partition, self.row);
        self.window(Function::Last, if of == x { x } else { s.only_if(s.is_there(x), of) }, &over)
    }

    /// The nearest `x`, if that is within the limit.
    fn reached(&self, x: Term, limit: Limit, is_back: bool) -> Term {
        let (s, value, row) = (self.sql, self.nearest(x, x, is_back), self.row);
        let is_near = match limit {
            Limit::Rows(usize::MAX) => return value,
            Limit::Rows(most) => {
                s.formula(Boolean, format!("abs({row} - {}) <= {most}", self.nearest(x, row, is_back)))
            }
            Limit::Span(span) if is_back => s.is_within(self.nearest(x, self.point, true), self.point, span),
            Limit::Span(span) => s.is_within(self.point, self.nearest(x, self.point, false), span),
        };
        term!(s, x.ty, "CASE WHEN {x} IS NOT NULL OR {is_near} THEN {value} END")
    }

    fn linear(&self, x: Term, limit: Limit) -> Term {
        let (s, time) = (self.sql, self.point);
        let (before, after) = (self.reached(x, limit, true), self.nearest(x, x, false));
        let [start, end] = [true, false].map(|is_back| self.nearest(x, time, is_back));
        let [gone, whole] = [time, end].map(|to| s.between(start, to, self.axis));
        let share = term!(s, Float, "CASE WHEN {time} = {start} THEN 0 ELSE {gone} / {whole} END");
        let along =
            s.finite(term!(s, Float, "CASE WHEN {share} < 1 THEN {before} + ({after} - {before}) * {share} END"));
        term!(s, Float, "coalesce({x}, {along}, {before} * (1 - {share}) + {after} * {share})")
    }
}

/// Whether the order of tied rows can change it.
fn follows_order(feature: &Feature) -> bool {
    use Function::{Count, Distinct, Max, Mean, Median, Min, Since, Std, Sum};
    let sees_whole_times = feature.delay.is_some() || matches!(feature.view, View::Whole | View::Entity);
    let is_symmetric = matches!(feature.function, Mean | Sum | Count | Min | Max | Std | Median | Distinct | Since);
    !(is_symmetric && sees_whole_times) || matches!(feature.frame, Frame::Rows(_))
}

impl Query<'_> {
    /// What breaks the last ties.
    pub fn last_order(&mut self) -> Term {
        self.position.unwrap_or_else(|| self.number_rows())
    }

    /// With tied rows in this `direction` of their `position`.
    pub fn series(&self, pass: &Keyed, position: Term, direction: &str) -> Series<'_> {
        let (s, grouping) = (self.sql(), &pass.grouping);
        let [mut keys, order] =
            [&grouping.by, &grouping.order].map(|it| it.iter().map(|it| self.nodes.term(it.1)).collect::<Vec<_>>());
        let given = keys.iter().chain(order.first()).map(|term| format!("{term} IS NOT NULL"));
        let belongs =
            s.formula(Boolean, if keys.len() + order.len() == 0 { "true".into() } else { joined(given, " AND ") });
        if !matches!(pass.work, Work::Aggregate) {
            // A row with no key or time is an entity of its own.
            keys.push(s.named(term!(s, Integer, "CASE WHEN NOT {belongs} THEN {position} END"), "alone"));
        }
        let partition = if keys.is_empty() { String::new() } else { format!("PARTITION BY {} ", joined(keys, ", ")) };
        let sorted: String = order.iter().map(|term| format!("{term} ASC NULLS LAST, ")).collect();
        let row = s.named(
            s.staged(Integer, format!("row_number() OVER ({partition}ORDER BY {sorted}{position} {direction})")),
            "row",
        );
        let point = order.first().map_or(s.integer(0), |&time| s.point(time, grouping.axis.0));
        Series { sql: s, partition, axis: grouping.axis.0, point, row, belongs }
    }

    /// Whether a result must be checked against the one for the opposite order of ties.
    pub fn minds_ties(&self, pass: &Keyed, feature: Option<&Feature>) -> bool {
        self.position.is_none() && !pass.grouping.any_ties && feature.is_none_or(follows_order)
    }

    /// A branch that fails where the two orders give different results. Sums round by their order, which isn't that.
    pub fn tie_failure(&self, pass: &Keyed, outcome: &Outcome, a: Term, b: Term) -> String {
        let (s, step) = (self.sql(), self.scope.step_name(pass.step));
        let is_sum = matches!(
            outcome.rule,
            Rule::Feature(Feature { function: Function::Sum | Function::Mean | Function::Std, .. })
        );
        let slack =
            if is_sum { format!(" AND (abs({a} - {b}) <= 1e-12D * abs({a})) IS NOT TRUE") } else { String::new() };
        let message = format!(
            "{step}: `{}` depends on the order of tied rows, and this table has no order. \
             Tell them apart, or set `ties: any`",
            outcome.column
        );
        self.nodes.failure(term!(s, Boolean, "{a} IS DISTINCT FROM {b}{slack}"), &message, None)
    }

    pub fn judge_ties(&mut self, failures: Vec<String>) {
        self.judge("Takes tied rows in the opposite order too, and fails if that changes a result.", failures, false);
    }

    pub fn window(&mut self, pass: &Keyed, outcomes: &[&Outcome]) -> Result<Vec<Term>> {
        let position = self.last_order();
        let (s, [series, turned]) =
            (self.sql(), ["ASC", "DESC"].map(|direction| self.series(pass, position, direction)));
        let (mut terms, mut failures) = (Vec::new(), Vec::new());
        for outcome in outcomes {
            let (Rule::Feature(feature), Some(from)) = (&outcome.rule, outcome.from) else {
                unreachable!("a window gives features")
            };
            let name = &outcome.column;
            let write = |series: &Series| match series.feature(feature, self.nodes.term(from)) {
                Ok(term) => Ok(s.named(term, name)),
                Err(refusal) => Err(refusal.error(&format!("`{name}`"), s.dialect).in_column(name)),
            };
            let term = write(&series)?;
            if self.minds_ties(pass, Some(feature)) {
                failures.push(self.tie_failure(pass, outcome, term, write(&turned)?));
            }
            terms.push(term);
        }
        let is_timed = |it: &&Outcome| {
            matches!(it.rule, Rule::Feature(Feature { frame: Frame::Span(_), .. } | Feature { delay: Some(_), .. }))
        };
        let note = if outcomes.iter().any(is_timed) {
            ". A RANGE goes by the time, with the row's number as further digits"
        } else {
            ""
        };
        self.add(self.describe(pass) + note, Stage::Compute(terms.clone()));
        self.judge_ties(failures);
        Ok(terms)
    }

    pub fn describe(&self, pass: &Keyed) -> String {
        format!("{} {}", self.scope.step_name(pass.step), pass.grouping.describe())
    }
}
