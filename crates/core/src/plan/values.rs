//! The conversions and operations that steps build their columns from.

use super::{Effect, Field, Form, Problem, Table, Trail, When};
use crate::error::Result;
use crate::expr::{Comparison, Function};
use crate::graph::NodeId;
use crate::levels::Levels;
use crate::ops::{Curve, Op};
use crate::recipe::Invalid;
use crate::types::{Type, Value};

impl Table<'_> {
    /// A column's values, in a node of the column's own type.
    pub fn value(&mut self, field: &Field) -> NodeId {
        if field.form == Form::Plain { field.node } else { self.graph.add(Op::ToInteger, &[field.node], Type::Integer) }
    }

    /// A numeric column as finite floats. An infinity is invalid.
    pub fn number(&mut self, field: &Field) -> Result<NodeId> {
        let x = self.graph.float(field.node);
        if field.ty == Type::Boolean || field.form != Form::Plain || self.is_finite(x) {
            return Ok(x);
        }
        let infinite = self.graph.add(Op::Infinite, &[x], Type::Boolean);
        let finite = if self.policy() == Invalid::Error { x } else { self.curve(Curve::Finite, x) };
        self.invalid(&field.name, When::Always, infinite, finite, Problem::new(x, "are infinite", ""))?;
        Ok(finite)
    }

    fn is_finite(&self, x: NodeId) -> bool {
        let node = &self.graph[x];
        match node.op {
            Op::Curve(Curve::Fill(_)) | Op::PendingFill => self.is_finite(node.args[0]),
            Op::Curve(_) | Op::ToFloat | Op::Lookup(_) | Op::Polyline(_) => true,
            _ => false,
        }
    }

    /// A column's values, to be told apart as levels.
    pub fn key(&mut self, field: &Field) -> Result<NodeId> {
        match field.ty {
            Type::Float => self.number(field),
            Type::Null => Ok(self.graph.retype(field.node, Type::Text)),
            _ => Ok(self.value(field)),
        }
    }

    pub fn curve(&mut self, curve: Curve, x: NodeId) -> NodeId {
        self.graph.add(Op::Curve(curve), &[x], Type::Float)
    }

    /// `value` where the test is true, and otherwise the float `y`.
    pub fn unless(&mut self, y: NodeId, test: NodeId, value: f64) -> NodeId {
        let value = self.graph.constant(Value::Float(value), Type::Float);
        self.graph.call(Function::If, &[test, value, y], Type::Float)
    }

    /// Compares a float with a number.
    pub fn compare(&mut self, x: NodeId, comparison: Comparison, bound: f64) -> NodeId {
        // To a comparison, NaN is above every number.
        let is_rising = !matches!(comparison, Comparison::Equal | Comparison::Less);
        let x = if is_rising { self.graph.call(Function::MissingToNull, &[x], Type::Float) } else { x };
        let bound = self.graph.constant(Value::Float(bound), Type::Float);
        self.graph.call(Function::Compare(comparison), &[x, bound], Type::Boolean)
    }

    /// Stands for a value that is made from `args` once something has been learned.
    pub fn pending(&mut self, args: &[NodeId], ty: Type) -> NodeId {
        self.graph.add(Op::Pending, args, ty)
    }

    pub fn missing(&mut self, value: NodeId) -> NodeId {
        self.graph.add(Op::Missing, &[value], Type::Boolean)
    }

    /// True where `before` has a value and the float `after` has none.
    pub fn lost(&mut self, before: NodeId, after: NodeId) -> NodeId {
        self.graph.add(Op::Lost, &[before, after], Type::Boolean)
    }

    /// Makes the values of `x` that gave no `y` invalid.
    pub fn guard(&mut self, column: &str, when: When, x: NodeId, y: NodeId, what: &str, advice: &str) -> Result<()> {
        self.count_already_missing(column, x, y);
        let lost = self.lost(x, y);
        self.invalid(column, when, lost, y, Problem::new(x, what, advice))
    }

    /// Where a step can make values missing, the summary tells those from the ones that were so already.
    pub fn count_already_missing(&mut self, column: &str, before: NodeId, after: NodeId) {
        if self.policy() == Invalid::Missing {
            let missing = self.missing(before);
            self.count(column, Effect::AlreadyMissing, missing, after);
        }
    }

    /// The position of `keys` among `levels`, as a float. Missing where they aren't there.
    pub fn lookup(&mut self, levels: &Levels, keys: &[NodeId]) -> NodeId {
        levels.index(&self.graph.types(keys));
        self.graph.add(Op::Lookup(levels.clone()), keys, Type::Float)
    }

    /// The value at each position.
    pub fn pick(&mut self, values: &Levels, position: NodeId, ty: Type) -> NodeId {
        self.graph.add(Op::Pick(values.as_type(ty)), &[position], ty)
    }

    /// `<column>_missing`, as a flag.
    pub fn add_missing_flag(&mut self, field: &Field, value: NodeId) -> Result<()> {
        let missing = self.missing(value);
        let flag = self.graph.float(missing);
        let made = self.made(field, flag, Form::Flag, format!("isnull({})", field.argument()));
        let name = format!("{}_missing", field.name);
        self.add(name.clone(), Field { lineage: field.lineage.clone(), trail: Trail::Start(name.into()), ..made })
    }
}
