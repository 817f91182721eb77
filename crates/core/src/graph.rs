//! The operations that a recipe lowers to, as a graph in which equal work is one node.

use std::ops::Index;

use indexmap::IndexSet;

use crate::expr::Function;
use crate::ops::Op;
use crate::types::{Type, Value};

/// A node's arguments always have smaller ids than it has.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct NodeId(u32);

impl NodeId {
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Node {
    pub op: Op,
    pub args: Vec<NodeId>,
    pub ty: Type,
    /// Whether it depends on something not yet learned, and so can't be run.
    pub pending: bool,
}

impl Node {
    pub fn input(&self) -> Option<&str> {
        if let Op::Input(name) = &self.op { Some(name) } else { None }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Graph {
    nodes: IndexSet<Node, foldhash::fast::RandomState>,
}

impl Graph {
    pub fn add(&mut self, op: Op, args: &[NodeId], ty: Type) -> NodeId {
        let pending = op.is_pending() || args.iter().any(|&arg| self[arg].pending);
        NodeId(self.nodes.insert_full(Node { op, args: args.into(), ty, pending }).0 as u32)
    }

    /// `value` is null or of type `ty`.
    pub fn constant(&mut self, value: Value, ty: Type) -> NodeId {
        self.add(Op::Constant(value), &[], ty)
    }

    pub fn call(&mut self, function: Function, args: &[NodeId], ty: Type) -> NodeId {
        self.add(Op::Function(function), args, ty)
    }

    pub fn input(&mut self, name: &str, ty: Type) -> NodeId {
        self.add(Op::Input(name.into()), &[], ty)
    }

    /// A number, a boolean or an empty column as floats. An input is read as floats, so it may hold fractions
    /// that the fit's didn't.
    pub fn float(&mut self, node: NodeId) -> NodeId {
        match (&self[node].op, self[node].ty) {
            (_, Type::Float) => node,
            (Op::Input(_), Type::Integer) | (_, Type::Null) => self.retype(node, Type::Float),
            (Op::ToInteger, _) => self[node].args[0],
            _ => self.add(Op::ToFloat, &[node], Type::Float),
        }
    }

    /// An input read as `ty`, or a value that is always null as a `ty`.
    pub fn retype(&mut self, node: NodeId, ty: Type) -> NodeId {
        let op = if self[node].input().is_some() { self[node].op.clone() } else { Op::Constant(Value::Null) };
        self.add(op, &[], ty)
    }

    pub fn types(&self, nodes: &[NodeId]) -> Vec<Type> {
        nodes.iter().map(|&node| self[node].ty).collect()
    }

    /// Marks `roots` and all that they depend on, by node index.
    pub fn reach(&self, roots: impl IntoIterator<Item = NodeId>) -> Vec<bool> {
        let mut reached = vec![false; self.len()];
        roots.into_iter().for_each(|root| reached[root.index()] = true);
        for (index, node) in self.nodes.iter().enumerate().rev() {
            if reached[index] {
                node.args.iter().for_each(|arg| reached[arg.index()] = true);
            }
        }
        reached
    }

    /// The input columns among the `reached` nodes. A name comes once for each type that it is read as.
    pub fn inputs<'a>(&'a self, reached: &'a [bool]) -> impl Iterator<Item = &'a str> {
        self.nodes.iter().zip(reached).filter(|(_, reached)| **reached).filter_map(|(node, _)| node.input())
    }

    /// Extends `marks`, by node index, to the whole graph: a node is marked if it depends on an input that `is_marked`.
    pub fn spread(&self, marks: &mut Vec<bool>, is_marked: impl Fn(&str) -> bool) {
        for node in &self.nodes.as_slice()[marks.len()..] {
            marks.push(node.input().is_some_and(&is_marked) || node.args.iter().any(|arg| marks[arg.index()]));
        }
    }

    pub fn ids(&self) -> impl Iterator<Item = NodeId> + use<> {
        (0..self.len() as u32).map(NodeId)
    }

    pub fn nodes(&self) -> impl Iterator<Item = &Node> {
        self.nodes.iter()
    }

    pub fn len(&self) -> usize {
        self.nodes.len()
    }
}

impl Index<NodeId> for Graph {
    type Output = Node;

    fn index(&self, id: NodeId) -> &Node {
        &self.nodes[id.index()]
    }
}
