//! The parts of a filter that a source can apply as it reads.

use std::cmp::Ordering;

use super::kernel::Function;
use crate::graph::{Graph, NodeId};
use crate::ops::Op;
use crate::source::Condition;
use crate::types::{Type, Value};

/// An input read as floats may hold integers, which only below this compare as their floats do.
const EXACT: f64 = (1u64 << 53) as f64;

/// The parts of `condition`, joined by `and`, that compare constants with a column that `input` names.
pub fn conditions(graph: &Graph, condition: NodeId, input: impl Fn(NodeId) -> Option<String>) -> Vec<Condition> {
    let (mut found, mut waiting, mut seen) = (Vec::new(), vec![condition], std::collections::HashSet::new());
    while let Some(id) = waiting.pop() {
        if graph[id].op != Op::Function(Function::And) {
            found.extend(comparison(graph, id, &input));
        } else {
            waiting.extend(graph[id].args.iter().rev().filter(|&&arg| seen.insert(arg)));
        }
    }
    found
}

fn comparison(graph: &Graph, id: NodeId, input: impl Fn(NodeId) -> Option<String>) -> Option<Condition> {
    let (Op::Function(function), args) = (&graph[id].op, &graph[id].args) else { return None };
    let (mut column, mut any_of): (_, Vec<_>) = match function {
        Function::In(members) => {
            (args[0], members.source().iter().map(|value| (Ordering::Equal, value.clone())).collect())
        }
        Function::Compare(comparison) => match (&graph[args[0]].op, &graph[args[1]].op) {
            (_, Op::Constant(value)) => (args[0], comparison.orderings().map(|order| (order, value.clone())).collect()),
            (Op::Constant(value), _) => {
                (args[1], comparison.orderings().map(|order| (order.reverse(), value.clone())).collect())
            }
            _ => return None,
        },
        _ => return None,
    };
    if graph[column].ty == Type::Float && graph[column].op == Op::Function(Function::MissingToNull) {
        column = graph[column].args[0];
    }
    let is_doubtful = |(_, value): &(Ordering, Value)| match *value {
        Value::Float(x) => x.is_nan() || x.abs() >= EXACT,
        _ => *value == Value::Null,
    };
    if any_of.is_empty() || any_of.iter().any(is_doubtful) {
        return None;
    }
    // The two zeros are equal here, and may not be to the source.
    if let Some(&(_, Value::Float(zero))) =
        any_of.iter().find(|pair| matches!(pair, (Ordering::Equal, Value::Float(0.0))))
    {
        any_of.push((Ordering::Equal, Value::Float(-zero)));
    }
    Some(Condition { column: input(column)?, any_of })
}
