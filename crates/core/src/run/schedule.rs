//! Puts the graph's nodes in an order that keeps few blocks alive at a time, and gives each a register.

use std::collections::HashMap;
use std::mem::discriminant;

use super::program::{Input, Instruction, Program};
use crate::column::Column;
use crate::graph::{Graph, NodeId};
use crate::ops::Op;
use crate::plan::Check;
use crate::recipe::read::Read;

/// Columns that a program hands out together.
#[derive(Clone)]
pub struct Want {
    pub nodes: Vec<NodeId>,
    /// How many removals of rows come first.
    pub after: usize,
}

impl Want {
    /// One column, of the rows that are left at the end.
    pub fn last(node: NodeId) -> Self {
        Self { nodes: vec![node], after: usize::MAX }
    }
}

#[derive(Clone, Copy)]
enum Task {
    Compute(NodeId),
    Check(usize),
    Emit(usize),
}

struct Work<'a> {
    graph: &'a Graph,
    checks: &'a [Check],
    wants: &'a [Want],
}

impl Work<'_> {
    fn reads(&self, task: Task) -> Vec<NodeId> {
        match task {
            Task::Compute(node) => self.graph[node].args.clone(),
            Task::Check(at) => {
                let Check { rows, problem, .. } = &self.checks[at];
                let mut reads = if self.is_counted(*rows) { self.graph[*rows].args.clone() } else { vec![*rows] };
                reads.push(problem.as_ref().map_or(reads[0], |problem| problem.example));
                reads
            }
            Task::Emit(at) => self.wants[at].nodes.clone(),
        }
    }

    /// Whether a check can count where this test is true without computing it.
    fn is_counted(&self, test: NodeId) -> bool {
        let node = &self.graph[test];
        node.args.first().is_some_and(|&first| node.op.can_count(self.graph[first].ty))
    }

    /// Between one removal of rows and the next, all the work on one input column goes together.
    fn uses(&self) -> Vec<Task> {
        let mut first_input: Vec<usize> = Vec::with_capacity(self.graph.len());
        for (index, node) in self.graph.nodes().enumerate() {
            let own = if node.input().is_some() { index } else { usize::MAX - 1 };
            first_input.push(node.args.iter().map(|arg| first_input[arg.index()]).fold(own, usize::min));
        }
        let column = |task| self.reads(task).iter().map(|node| first_input[node.index()]).min().unwrap_or(0);
        let (mut uses, mut removals) = (Vec::new(), 0);
        for (at, check) in self.checks.iter().enumerate() {
            let removes = check.effect.removes_rows();
            uses.push((removals, if removes { usize::MAX } else { column(Task::Check(at)) }, Task::Check(at)));
            removals += usize::from(removes);
        }
        let emits = self.wants.iter().enumerate();
        uses.extend(emits.map(|(at, want)| (want.after.min(removals), column(Task::Emit(at)), Task::Emit(at))));
        uses.sort_by_key(|&(stage, column, _)| (stage, column));
        uses.into_iter().map(|(.., task)| task).collect()
    }

    /// Each use, after the nodes that it is the first to need.
    fn tasks(&self) -> Vec<Task> {
        let (mut tasks, mut done) = (Vec::new(), vec![false; self.graph.len()]);
        let mut stack: Vec<_> = self.uses().into_iter().rev().map(|task| (task, false)).collect();
        while let Some((task, is_ready)) = stack.pop() {
            if is_ready {
                tasks.push(task);
            } else if !matches!(task, Task::Compute(node) if std::mem::replace(&mut done[node.index()], true)) {
                stack.push((task, true));
                stack.extend(self.reads(task).into_iter().rev().map(|node| (Task::Compute(node), false)));
            }
        }
        tasks
    }

    /// Between removals of rows, puts each column's first operation first, then each one's second, and so on.
    fn interleave(&self, tasks: &mut [Task]) {
        let mut depths: Vec<usize> = Vec::with_capacity(self.graph.len());
        let deeper =
            |nodes: &[NodeId], depths: &[usize]| nodes.iter().map(|node| depths[node.index()] + 1).max().unwrap_or(0);
        self.graph.nodes().for_each(|node| depths.push(deeper(&node.args, &depths)));
        for stage in tasks.split_mut(|task| matches!(task, Task::Check(at) if self.checks[*at].effect.removes_rows())) {
            stage.sort_by_cached_key(|&task| deeper(&self.reads(task), &depths));
        }
    }
}

impl Program {
    pub fn new(graph: &Graph, read: &Read, checks: Vec<Check>, wants: &[Want]) -> Self {
        let work = Work { graph, checks: &checks, wants };
        Self::of(&work, &work.tasks(), read)
    }

    /// One row has no vectors to fill the CPU with, so independent columns' operations stand side by side instead.
    pub fn for_one_row(graph: &Graph, read: &Read, checks: &[Check], wants: &[Want]) -> Self {
        let work = Work { graph, checks, wants };
        let mut tasks = work.tasks();
        work.interleave(&mut tasks);
        Self::of(&work, &tasks, read)
    }

    fn of(work: &Work, tasks: &[Task], read: &Read) -> Self {
        let Work { graph, checks, .. } = *work;
        let mut last_read = vec![0; graph.len()];
        for (at, &task) in tasks.iter().enumerate() {
            work.reads(task).iter().for_each(|node| last_read[node.index()] = at);
        }
        let (mut program, mut call_of) = (Self::default(), HashMap::new());
        let (mut register_of, mut free) = (vec![0; graph.len()], HashMap::<_, Vec<usize>>::new());
        for (at, &task) in tasks.iter().enumerate() {
            let mut reads = work.reads(task);
            let args: Vec<usize> = reads.iter().map(|node| register_of[node.index()]).collect();
            let instruction = match task {
                Task::Check(check) => {
                    let (rows, last) = (checks[check].rows, args.len() - 1);
                    let test = work.is_counted(rows).then(|| graph[rows].op.clone());
                    let example = (args[last], graph[reads[last]].ty);
                    Some(Instruction::Check { check, test, args: [args[0], args[last - 1]], example })
                }
                Task::Emit(want) => Some(Instruction::Emit { want, args }),
                Task::Compute(id) => {
                    let (node, column) = (&graph[id], Column::new(graph[id].ty));
                    // A constant keeps a register of its own, so that it is filled once.
                    let reusable = free.get_mut(&discriminant(&column)).filter(|_| !matches!(node.op, Op::Constant(_)));
                    let out = reusable.and_then(Vec::pop).unwrap_or_else(|| {
                        program.registers.push(column);
                        program.registers.len() - 1
                    });
                    register_of[id.index()] = out;
                    match &node.op {
                        Op::Constant(value) => {
                            program.constants.push((out, value.clone()));
                            None
                        }
                        Op::Input(name) => {
                            program.inputs.push(Input::new(name, node.ty, read));
                            Some(Instruction::Load { input: program.inputs.len() - 1, out })
                        }
                        Op::RowNumber => {
                            program.inputs.push(Input::new("", node.ty, &Read::default()));
                            program.row_number = Some(program.inputs.len() - 1);
                            program.row_number.map(|input| Instruction::Load { input, out })
                        }
                        Op::Call(signature) => {
                            program.calls.push(signature.clone());
                            call_of.insert(id, program.calls.len() - 1);
                            Some(Instruction::Call { call: program.calls.len() - 1, args })
                        }
                        &Op::Returned(column) => {
                            Some(Instruction::Returned { call: call_of[&node.args[0]], column, out })
                        }
                        Op::Curve(curve) => Some(Instruction::Curve { curve: curve.clone(), arg: args[0], out }),
                        op => Some(Instruction::Apply { op: op.clone(), args, out }),
                    }
                }
            };
            program.instructions.extend(instruction);
            reads.sort();
            reads.dedup();
            for node in reads.into_iter().filter(|&node| last_read[node.index()] == at) {
                if !matches!(graph[node].op, Op::Constant(_)) {
                    let register = register_of[node.index()];
                    free.entry(discriminant(&program.registers[register])).or_default().push(register);
                }
            }
        }
        Self { checks: checks.to_vec(), ..program }
    }
}
