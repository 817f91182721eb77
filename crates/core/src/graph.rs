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

#[derive(Clone, Debug, Default)]
pub struct Graph {
    nodes: IndexSet<Node, foldhash::fast::RandomState>,
}

impl Graph {
    pub fn add(&mut self, op: Op, args: &[NodeId], ty: Type) -> NodeId {
        let pending = op == Op::Pending || args.iter().any(|&arg| self[arg].pending);
        NodeId(self.nodes.insert_full(Node { op, args: args.into(), ty, pending }).0 as u32)
    }

    /// `value` is null or of type `ty`.
    pub fn constant(&mut self, value: Value, ty: Type) -> NodeId {
        self.add(Op::Constant(value), &[], ty)
    }

    pub fn call(&mut self, function: Function, args: &[NodeId], ty: Type) -> NodeId {
        self.add(Op::Function(function), args, ty)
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
