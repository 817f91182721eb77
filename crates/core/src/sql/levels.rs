//! Finds values among levels and edges. A few are a `CASE`, and more are a binary search of a constant list.

use std::collections::BTreeMap;

use super::lists::listed;
use super::nodes::Nodes;
use super::terms::{Sql, Term, joined};
use crate::expr::{Function, Math};
use crate::graph::NodeId;
use crate::ops::{Curve, Op, Polyline, Real};
use crate::types::Type::{self, Boolean, Float, Integer};
use crate::types::Value;

const FEW: usize = 12;

fn floats(numbers: &[f64]) -> Vec<Value> {
    numbers.iter().map(|&x| Value::Float(x)).collect()
}

impl Sql {
    /// How many of a rising list's `count` items are at or below `x`. For a null, 0.
    fn search(&self, list: Term, count: usize, x: Term) -> Term {
        let strides = joined((0..=count.max(1).ilog2()).rev().map(|bit| 1u64 << bit), ", ");
        let step = format!("CASE WHEN {} <= {x} THEN _sum + _next ELSE _sum END", self.item(list, "_sum + _next - 1"));
        self.named(self.formula(Integer, self.fold(&self.array(&strides), "0", &step)), &self.stem_of(x))
    }

    /// The position of `keys` among `levels`, which has as many values for each.
    pub fn lookup(&self, levels: &[Value], keys: &[Term]) -> Term {
        let typed = |value: &Value, key: Term| match value.to_type(key.ty).unwrap_or_default() {
            Value::Float(x) => Value::Float(x + 0.0),
            other => other,
        };
        let column = |at: usize| levels.chunks(keys.len()).map(|level| typed(&level[at], keys[at])).collect::<Vec<_>>();
        let (mut values, mut key) = (column(0), keys[0]);
        // Two keys become one, by the positions of each among its own values.
        for (at, &next) in keys.iter().enumerate().skip(1) {
            let (firsts, first, _) = self.numbered(&values, key);
            let (seconds, second, count) = self.numbered(&column(at), next);
            values = firsts.iter().zip(seconds).map(|(first, second)| Value::Integer(first * count + second)).collect();
            key = term!(self, Integer, "CAST({first} AS BIGINT) * {count} + {second}");
        }
        self.position(&values, key)
    }

    /// Numbers the distinct values. Gives the number of each, that of `x`, and how many there are.
    fn numbered(&self, values: &[Value], x: Term) -> (Vec<i64>, Term, i64) {
        let mut distinct = values.to_vec();
        distinct.sort();
        distinct.dedup();
        let numbers = values.iter().map(|value| distinct.partition_point(|other| other < value) as i64);
        (numbers.collect(), self.position(&distinct, x), distinct.len() as i64)
    }

    fn position(&self, levels: &[Value], x: Term) -> Term {
        let mut sorted: BTreeMap<_, _> = levels.iter().zip(0i64..).collect();
        let mut branches = Vec::from_iter(sorted.remove(&Value::Null).map(|at| format!("WHEN {x} IS NULL THEN {at}")));
        if sorted.len() <= FEW {
            branches.extend(
                sorted.iter().map(|(level, at)| format!("WHEN {x} = {} THEN {at}", self.constant(level, x.ty))),
            );
        } else {
            let (values, positions): (Vec<_>, Vec<_>) =
                sorted.iter().map(|(&level, &at)| (level.clone(), Value::Integer(at))).unzip();
            let (list, x) = (self.list(&values, x.ty, x, "levels"), self.convert(x, listed(x.ty)));
            let found = format!("{} - 1", self.search(list, values.len(), x));
            let is_in_order = sorted.values().copied().eq(0..values.len() as i64);
            let at =
                if is_in_order { found.clone() } else { self.item(self.list(&positions, Integer, x, "codes"), &found) };
            branches.push(format!("WHEN {x} = {} THEN {at}", self.item(list, &found)));
        }
        if branches.is_empty() {
            return self.constant(&Value::Null, Integer);
        }
        self.formula(Integer, format!("CASE {} END", branches.join(" ")))
    }

    /// The value at a position.
    pub fn pick(&self, values: &[Value], at: Term, ty: Type) -> Term {
        if values.is_empty() || ty == Type::Null {
            self.constant(&Value::Null, ty)
        } else if values.len() <= FEW {
            let branch = |(position, value)| format!("WHEN {position} THEN {}", self.constant(value, ty));
            self.formula(ty, format!("CASE {at} {} END", joined(values.iter().enumerate().map(branch), " ")))
        } else {
            let item = self.formula(listed(ty), self.item(self.list(values, ty, at, "values"), at));
            self.named(item, &self.stem_of(at))
        }
    }
}

impl Nodes<'_> {
    /// Whether a position is this one. Where it is that of a level, this compares with the level itself.
    pub fn flag(&self, code: NodeId, position: usize) -> Term {
        let (s, mut node) = (&self.sql, &self.graph[code]);
        if matches!(node.op, Op::Curve(Curve::Fill(Real(fill))) if fill != position as f64) {
            node = &self.graph[node.args[0]];
        }
        let (x, value) = match (&node.op, &node.args[..]) {
            (Op::Lookup(levels), &[key]) if let Some(level) = levels.values().get(position) => {
                let ty = self.graph[key].ty;
                (self.term(key), s.constant(&level.to_type(ty).unwrap_or_default(), ty).to_string())
            }
            _ => (self.made(code), position.to_string()),
        };
        term!(s, Boolean, "{x} IS NOT DISTINCT FROM {value}")
    }

    /// The rising curve that gives a node, and its argument.
    fn rising(&self, node: NodeId) -> Option<(Curve, NodeId)> {
        use Curve::*;
        let curve = match &self.graph[node].op {
            Op::Curve(Scale { spread: Real(slope), .. } | Stretch { factor: Real(slope), .. }) if *slope <= 0.0 => None,
            Op::Curve(
                curve @ (Fill(_)
                | Finite
                | Above(_)
                | Clip { .. }
                | Scale { .. }
                | Stretch { .. }
                | Ln
                | Log10
                | Log2
                | Log1p
                | SignedLog
                | BoxCox(_)
                | YeoJohnson(_)),
            ) => Some(curve.clone()),
            Op::Function(Function::MissingToNull) if self.graph[node].ty == Float => Some(Finite),
            Op::Function(Function::Math(Math::Ln)) => Some(Ln),
            Op::Function(Function::Math(Math::Log10)) => Some(Log10),
            Op::Function(Function::Math(Math::Log2)) => Some(Log2),
            Op::Function(Function::Math(Math::Log1p)) => Some(Log1p),
            _ => None,
        };
        Some((curve?, self.graph[node].args[0]))
    }

    /// The rising curves that lead to a node, latest first, as far back as one is a log or a power.
    fn inexact_curves(&self, node: NodeId) -> Vec<(Curve, NodeId)> {
        use Curve::*;
        let mut curves: Vec<_> = std::iter::successors(self.rising(node), |&(_, from)| self.rising(from)).collect();
        while curves
            .pop_if(|(it, _)| matches!(it, Fill(_) | Finite | Above(_) | Clip { .. } | Scale { .. } | Stretch { .. }))
            .is_some()
        {}
        curves
    }

    /// How many of the `edges` are at or below a node's value.
    ///
    /// A learned edge is often the log of a common value, and an engine's log may differ in the last bit. So the edges
    /// are taken back to before the log, where the comparison is exact.
    pub fn passed(&self, node: NodeId, edges: &[f64]) -> Term {
        let (s, mut edges, mut x) = (&self.sql, edges.to_vec(), node);
        let mut gaps = Vec::new();
        for (curve, from) in self.inexact_curves(node) {
            let fill = curve.at(f64::NAN);
            gaps.push((x, (!fill.is_nan()).then(|| edges.partition_point(|&edge| edge <= fill))));
            (edges, x) = (edges.iter().map_while(|&edge| least_reaching(&curve, edge)).collect(), from);
        }
        let x = self.term(x);
        let count = if edges.len() <= FEW {
            let branches =
                edges.iter().enumerate().map(|(at, &edge)| format!("WHEN {x} < {} THEN {at} ", s.float(edge)));
            s.formula(
                Integer,
                format!("CASE {}WHEN {x} IS NOT NULL THEN {} END", branches.collect::<String>(), edges.len()),
            )
        } else {
            s.only_if(s.is_there(x), s.search(s.list(&floats(&edges), Float, x, "edges"), edges.len(), x))
        };
        gaps.into_iter().rev().fold(count, |count, (after, filled)| match filled {
            Some(filled) => term!(s, Integer, "coalesce({count}, {filled})"),
            None => s.only_if(s.is_there(self.made(after)), count),
        })
    }

    pub fn polyline(&self, node: NodeId, line: &Polyline) -> Term {
        let (s, x, (knots, heights)) = (&self.sql, self.term(node), line.points());
        let passed = self.passed(node, knots);
        let [xs, ys] =
            [(knots, "edges"), (heights, "heights")].map(|(list, what)| s.list(&floats(list), Float, x, what));
        let item = |list, at: String| s.named(s.formula(Float, s.item(list, at)), &s.stem_of(x));
        let at = term!(s, Integer, "greatest({passed} - 1, 0)");
        let [start, end] = [0, 1].map(|offset| item(xs, format!("{at} + {offset}")));
        let [on, low, high] = [1, 2, 3].map(|offset| item(ys, format!("3 * {at} + {offset}")));
        let is_on = if self.inexact_curves(node).is_empty() {
            format!("{x} = {start}")
        } else {
            format!("{passed} > {}", self.passed(node, &knots.iter().map(|knot| knot.next_up()).collect::<Vec<_>>()))
        };
        let along = if (knots[knots.len() - 1] - knots[0]).is_finite() {
            format!("({x} - {start}) / ({end} - {start})")
        } else {
            format!("({x} / 2 - {start} / 2) / ({end} / 2 - {start} / 2)")
        };
        let (first, count) = (s.float(heights[0]), knots.len());
        let ends = format!("WHEN {passed} = 0 THEN {first} WHEN {is_on} THEN {on} WHEN {passed} = {count} THEN {low}");
        term!(s, Float, "CASE {ends} ELSE {low} + {along} * ({high} - {low}) END")
    }
}

/// The least float for which a rising curve gives `edge` or more.
fn least_reaching(curve: &Curve, edge: f64) -> Option<f64> {
    // Floats sort as these integers do. A curve has no value below its domain, or where it overflows.
    let float = |rank: i64| f64::from_bits(rank.unsigned_abs()).copysign(rank as f64);
    let reaches = |x: f64| if curve.at(x).is_nan() { x > 0.0 } else { curve.at(x) >= edge };
    let most = f64::MAX.to_bits() as i64;
    let (mut low, mut high) = (-most - 1, most);
    while low + 1 < high {
        let middle = low.midpoint(high);
        *(if reaches(float(middle)) { &mut high } else { &mut low }) = middle;
    }
    Some(float(high)).filter(|&x| reaches(x))
}
