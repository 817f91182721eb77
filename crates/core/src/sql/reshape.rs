//! The steps that give other rows than they take: `aggregate` and `complete`.

use super::query::Query;
use super::stages::Stage;
use super::terms::{Term, joined};
use super::window::Series;
use crate::error::Result;
use crate::expr::Arithmetic::{Add, FloorQuotient, Multiply};
use crate::history::{Axis, Feature, Frame, Function, Periods};
use crate::plan::{Keyed, Outcome, Rule};
use crate::time::DAY;
use crate::types::Type::{self, Boolean, Float, Integer};

impl Series<'_> {
    fn constant(&self, point: i64) -> Term {
        if self.axis == Float { self.sql.constant(&Axis(Float).value(point), Float) } else { self.sql.integer(point) }
    }

    /// A feature of a whole entity, as an aggregate of its rows.
    fn total(&self, feature: &Feature, x: Term, as_of: i64) -> (Type, String) {
        let (Self { sql: s, partition, point, row, .. }, &Feature { function, frame, delay, .. }) = (self, feature);
        let old = delay.map(|delay| format!("{point} < {}", self.constant(delay.before(as_of))));
        let counted = old.as_ref().map_or("1".into(), |old| format!("CASE WHEN {old} THEN 1 END"));
        let last = s.named(s.staged(Integer, format!("count({counted}) OVER ({})", partition.trim_end())), "last row");
        let (x, frame) = match function {
            Function::Lag(n) => (self.shifted("lag", x, n), Frame::Rows(1)),
            Function::Diff(n) => (self.difference(self.shifted("lag", x, n), x), Frame::Rows(1)),
            Function::Since => (s.only_if(s.is_there(x), s.between(*point, self.constant(as_of), self.axis)), frame),
            _ => (x, frame),
        };
        let recent = match frame {
            Frame::All => None,
            Frame::Rows(rows) => Some(format!("{last} - {row} < {rows}")),
            // A span too short to tell from nothing still holds the rows at its end.
            Frame::Span(span) => {
                Some(format!("{point} > {}", self.constant(span.before(as_of).min(as_of.saturating_sub(1)))))
            }
        };
        let tests = joined(old.into_iter().chain(recent), " AND ");
        let x = if tests.is_empty() { x } else { s.only_if(s.formula(Boolean, tests), x) };
        s.summary(if function == Function::Since { Function::Min } else { function }, x, *row, "")
    }
}

impl Query<'_> {
    pub fn aggregate(&mut self, pass: &Keyed, outcomes: &[&Outcome]) -> Result<Vec<Term>> {
        let position = self.last_order();
        let as_of = if pass.grouping.order.is_empty() { i64::MAX } else { self.as_of(pass)? };
        if !pass.grouping.order.is_empty() {
            let series = self.series(pass, position, "ASC");
            let condition = format!("{} <= {}", series.point, series.constant(as_of));
            let comment = format!("As of {}.", self.scope.export.as_of.as_deref().unwrap_or_default());
            self.add(comment, Stage::Keep { condition, rejects: None });
        }
        let (s, [series, turned]) =
            (self.sql(), ["ASC", "DESC"].map(|direction| self.series(pass, position, direction)));
        let by: Vec<_> = pass.grouping.by.iter().map(|&(_, node)| self.nodes.term(node)).collect();
        let (mut terms, mut columns, mut failures) = (Vec::new(), Vec::new(), Vec::new());
        for outcome in outcomes {
            let x = self.nodes.term(outcome.from.expect("a key or a feature has a source"));
            let mut add = |(ty, text): (Type, String)| {
                let column = s.column(ty, &outcome.column);
                columns.push((column, text));
                column
            };
            let Rule::Feature(feature) = &outcome.rule else {
                terms.push(add((x.ty, x.to_string())));
                continue;
            };
            let term = add(series.total(feature, x, as_of));
            if self.minds_ties(pass, Some(feature)) {
                failures.push(self.tie_failure(pass, outcome, term, add(turned.total(feature, x, as_of))));
            }
            terms.push(term);
        }
        let keys = terms[..by.len()].to_vec();
        self.add(self.describe(pass), Stage::Group { by, columns });
        self.reorder(&keys);
        self.judge_ties(failures);
        Ok(terms)
    }

    /// From here on, the rows' order is that of these terms.
    fn reorder(&mut self, order: &[Term]) {
        if self.position.is_some() {
            let (s, order) = (self.sql(), joined(order.iter().map(|term| format!("{term} ASC")), ", "));
            let order = if order.is_empty() { order } else { format!("ORDER BY {order}") };
            let position = s.named(s.staged(Integer, format!("row_number() OVER ({order})")), "position");
            self.position = Some(position);
            self.add("", Stage::Compute(vec![position]));
        }
    }

    pub fn complete(&mut self, pass: &Keyed, periods: &Periods, outcomes: &[&Outcome]) -> Result<Vec<Term>> {
        let (position, as_of) = (self.last_order(), periods.until_as_of.then(|| self.as_of(pass)).transpose()?);
        let (s, series) = (self.sql(), self.series(pass, position, "ASC"));
        let (time, belongs, every) = (series.point, series.belongs, s.integer(periods.every));
        let clock = |time: Term| periods.zone.as_ref().map_or(time, |zone| s.convert(s.clock(zone, time), Integer));
        let between = |from: Term, to: Term| {
            let [from, to] = [from, to].map(|time| s.arithmetic(FloorQuotient, clock(time), every));
            term!(s, Integer, "{to} - {from}")
        };
        let later = |time: Term, count: Term| {
            let clock = s.arithmetic(Add, clock(time), s.arithmetic(Multiply, count, every));
            periods.zone.as_ref().map_or(clock, |zone| s.instant(zone, clock, None))
        };

        // Each row brings the periods between it and the one before, and the last row those that follow it.
        let previous = series.shifted("lag", time, 1);
        let before = s.named(s.formula(Integer, format!("greatest({} - 1, 0)", between(previous, time))), "before");
        let mut early = vec![previous, before];
        let after = as_of.map_or(s.integer(0), |as_of| {
            let (end, next) = (s.integer(as_of), series.shifted("lead", time, 1));
            let count = between(time, end);
            let last = later(time, count);
            let count = format!("greatest({count} - CAST({last} > {end} AS INT), 0)");
            s.named(term!(s, Integer, "CASE WHEN {belongs} AND {next} IS NULL THEN {count} ELSE 0 END"), "after")
        });
        early.extend(as_of.map(|_| after));
        let (limit, step) = (periods.limit, self.scope.step_name(pass.step));
        let message =
            format!("{step}: a gap would add over {limit} rows. If no time is a mistake, raise the step's `limit`");
        let too_many = self.nodes.failure(term!(s, Boolean, "greatest({before}, {after}) > {limit}"), &message, None);

        let offset = s.named(s.unnest(Integer, &s.sequence(format!("-{before}"), after)), "offset");
        let from = term!(s, Integer, "CASE WHEN {offset} < 0 THEN {previous} ELSE {time} END");
        let count = term!(s, Integer, "CASE WHEN {offset} < 0 THEN {before} + 1 + {offset} ELSE {offset} END");
        let (added, is_given) = (later(from, count), s.named(term!(s, Boolean, "{offset} = 0"), "is given"));
        let added = if series.axis == Type::Date { s.arithmetic(FloorQuotient, added, s.integer(DAY)) } else { added };
        let column = |outcome: &&Outcome| {
            let x = self.nodes.term(outcome.from.expect("every column has a source"));
            match outcome.rule {
                Rule::Key(_) => x,
                Rule::Time => s.named(
                    s.formula(x.ty, format!("CASE WHEN {is_given} THEN {x} ELSE {} END", s.convert(added, x.ty))),
                    &outcome.column,
                ),
                _ => s.only_if(is_given, x),
            }
        };
        let terms = outcomes.iter().map(column).collect();
        self.add(self.describe(pass), Stage::Compute(early));
        self.judge("", vec![too_many], false);
        self.add("", Stage::Compute(vec![offset]));
        self.reorder(&[position, offset]);
        Ok(terms)
    }
}
