//! One row's numbers, side by side.
//!
//! A batch fills the CPU's vectors with rows. One row has only its columns to fill them with, so the columns that go
//! through the same kinds of curve form one short slice, which the batch's kernels take in one call.

use std::collections::{HashMap, HashSet};
use std::mem::discriminant;
use std::slice::SliceIndex;

use indexmap::IndexMap;

use super::program::Input;
use super::row::{Given, count, positions};
use super::tally::Count;
use crate::column::{Column, NULL};
use crate::error::Result;
use crate::fitted::Fitted;
use crate::graph::{Graph, NodeId};
use crate::ops::{Curve, Op};
use crate::plan::Check;
use crate::types::{Type, Value};

/// Fewer columns than this are as quick one by one.
const FEWEST: usize = 3;

pub struct Lanes(Vec<Bundle>);

/// Columns that take the same kinds of curve and the same tests. Every list has an item for each.
struct Bundle {
    inputs: Vec<Input>,
    positions: Vec<usize>,
    outputs: Vec<usize>,
    /// The curves at each depth, and whether they are all the same.
    curves: Vec<(Vec<Curve>, bool)>,
    tests: Vec<(Test, Vec<Check>)>,
    /// The inputs, then the values at each depth.
    values: Vec<Column>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct Test {
    op: Op,
    /// Those of its first argument and its last.
    depths: [usize; 2],
    only_counts: bool,
}

/// An output that is made from one input by curves alone.
struct Chain {
    output: usize,
    /// From the input on.
    nodes: Vec<NodeId>,
    /// Each with its position among the checks.
    tests: Vec<(Test, usize)>,
}

fn curve(graph: &Graph, node: NodeId) -> Option<&Curve> {
    if let Op::Curve(curve) = &graph[node].op { Some(curve) } else { None }
}

/// Takes each value through its own curve. Told their kind, the compiler keeps only that kind's code in the loop.
#[inline(always)]
fn each(curves: &[Curve], values: &[f64], out: &mut [f64], is_kind: impl Fn(&Curve) -> bool) {
    for ((out, &x), curve) in out.iter_mut().zip(values).zip(curves) {
        assert!(is_kind(curve));
        *out = curve.at(x);
    }
}

impl Chain {
    fn of(graph: &Graph, output: usize, last: NodeId) -> Option<Self> {
        let earlier = |&node: &NodeId| curve(graph, node).map(|_| graph[node].args[0]);
        let mut nodes: Vec<_> = std::iter::successors(Some(last), earlier).collect();
        nodes.reverse();
        let first = &graph[nodes[0]];
        (first.input().is_some() && first.ty == Type::Float).then_some(Self { output, nodes, tests: Vec::new() })
    }

    fn test(&self, graph: &Graph, check: &Check) -> Option<Test> {
        let node = Some(&graph[check.rows]).filter(|node| node.op.can_count(Type::Float))?;
        let depth = |arg: &NodeId| self.nodes.iter().position(|node| node == arg);
        let depths = [depth(node.args.first()?)?, depth(node.args.last()?)?];
        Some(Test { op: node.op.clone(), depths, only_counts: check.effect.only_counts() })
    }
}

impl Lanes {
    /// Takes the outputs that it can make out of `computed`, and their checks out of `checks`.
    pub fn take(
        fitted: &Fitted,
        computed: &mut Vec<(usize, NodeId)>,
        is_float: impl Fn(usize) -> bool,
        checks: &mut Vec<Check>,
        names: &[&str],
    ) -> Result<Option<Self>> {
        let (graph, floats) = (fitted.graph(), computed.iter().filter(|&&(output, _)| is_float(output)));
        let mut chains: Vec<_> = floats.filter_map(|&(output, node)| Chain::of(graph, output, node)).collect();
        let owners: HashMap<NodeId, usize> =
            chains.iter().zip(0..).flat_map(|(chain, at)| chain.nodes.iter().map(move |&node| (node, at))).collect();
        for (at, check) in checks.iter().enumerate() {
            if let Some(&owner) = graph[check.rows].args.last().and_then(|arg| owners.get(arg)) {
                let test = chains[owner].test(graph, check);
                chains[owner].tests.extend(test.map(|test| (test, at)));
            }
        }
        let mut alike = IndexMap::<_, Vec<Chain>>::new();
        for chain in chains {
            let kinds: Vec<_> = chain.nodes.iter().filter_map(|&node| curve(graph, node)).map(discriminant).collect();
            let tests: Vec<_> = chain.tests.iter().map(|(test, _)| test.clone()).collect();
            alike.entry((kinds, tests)).or_default().push(chain);
        }
        alike.retain(|_, chains| chains.len() >= FEWEST);
        let bundles = alike.values().map(|chains| Bundle::new(fitted, chains, checks, names));
        let bundles: Vec<_> = bundles.collect::<Result<_>>()?;

        let taken: HashSet<_> = alike.values().flatten().map(|chain| chain.output).collect();
        computed.retain(|(output, _)| !taken.contains(output));
        let taken: HashSet<_> = alike.values().flatten().flat_map(|chain| &chain.tests).map(|(_, at)| *at).collect();
        *checks = checks.drain(..).zip(0..).filter(|(_, at)| !taken.contains(at)).map(|(check, _)| check).collect();
        Ok((!bundles.is_empty()).then_some(Self(bundles)))
    }

    /// False if a value is of the wrong type, invalid, or one that removes its row.
    #[inline(always)]
    pub fn run<'a>(&mut self, get: &mut impl FnMut(usize) -> Result<Given<'a>>) -> bool {
        self.0.iter_mut().all(|bundle| bundle.load(get).is_ok() && bundle.compute())
    }

    #[inline(always)]
    pub fn emit(&self, set: &mut impl FnMut(usize, Value)) {
        for Bundle { outputs, values, curves, .. } in &self.0 {
            for (&at, &x) in outputs.iter().zip(values[curves.len()].floats()) {
                set(at, if x.is_nan() { Value::Null } else { Value::Float(x) });
            }
        }
    }

    pub fn counts(&self) -> impl Iterator<Item = Count> {
        self.0.iter().flat_map(|bundle| {
            let met = bundle.tests.iter().filter(|(test, _)| test.only_counts && bundle.hits(test, ..) > 0);
            met.flat_map(move |(test, checks)| {
                (0..checks.len()).filter(move |&at| bundle.hits(test, at..=at) > 0).map(|at| count(&checks[at]))
            })
        })
    }
}

impl Bundle {
    fn new(fitted: &Fitted, chains: &[Chain], checks: &[Check], names: &[&str]) -> Result<Self> {
        let (graph, first) = (fitted.graph(), &chains[0]);
        let names_read = chains.iter().filter_map(|chain| graph[chain.nodes[0]].input());
        let inputs: Vec<_> = names_read.map(|name| Input::new(name, Type::Float, fitted.recipe().read())).collect();
        let at_depth = |depth: usize| {
            let curves: Vec<_> = chains.iter().filter_map(|chain| curve(graph, chain.nodes[depth])).cloned().collect();
            let is_one = curves.iter().all(|curve| *curve == curves[0]);
            (curves, is_one)
        };
        let tests = first.tests.iter().enumerate().map(|(at, (test, _))| {
            (test.clone(), chains.iter().map(|chain| checks[chain.tests[at].1].clone()).collect())
        });
        Ok(Self {
            positions: positions(&inputs, names)?,
            inputs,
            outputs: chains.iter().map(|chain| chain.output).collect(),
            curves: (1..first.nodes.len()).map(at_depth).collect(),
            tests: tests.collect(),
            values: vec![Column::Floats(vec![0.0; chains.len()]); first.nodes.len()],
        })
    }

    #[inline(always)]
    fn load<'a>(&mut self, get: &mut impl FnMut(usize) -> Result<Given<'a>>) -> Result<()> {
        let out = &mut self.values[0];
        out.clear();
        for (input, &position) in self.inputs.iter().zip(&self.positions) {
            get(position)?.push(input, out)?;
            for marker in &input.markers {
                out.floats_mut()
                    .last_mut()
                    .filter(|x| Some(**x) == marker.as_float())
                    .into_iter()
                    .for_each(|x| *x = NULL);
            }
        }
        Ok(())
    }

    fn compute(&mut self) -> bool {
        for (depth, (curves, is_one)) in self.curves.iter().enumerate() {
            let [values, out] = self.values.get_disjoint_mut([depth, depth + 1]).expect("values for each depth");
            let (values, out) = (values.floats(), out.floats_mut());
            match curves[0] {
                ref curve if *is_one => curve.apply(values, out),
                Curve::Fill(_) => each(curves, values, out, |curve| matches!(curve, Curve::Fill(_))),
                Curve::Scale { .. } => each(curves, values, out, |curve| matches!(curve, Curve::Scale { .. })),
                _ => each(curves, values, out, |_| true),
            }
        }
        self.tests.iter().all(|(test, _)| test.only_counts || self.hits(test, ..) == 0)
    }

    #[inline(always)]
    fn hits(&self, test: &Test, lanes: impl SliceIndex<[f64], Output = [f64]> + Clone) -> usize {
        let [first, last] = test.depths.map(|depth| &self.values[depth].floats()[..][lanes.clone()]);
        test.op.count(first, last)
    }
}
