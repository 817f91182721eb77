//! Computes some nodes for every row of a source, as words.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::word::{Encoder, Word};
use crate::error::Result;
use crate::graph::{Graph, NodeId};
use crate::parallel::{Progress, Settings, map_in_order};
use crate::plan::Check;
use crate::recipe::Recipe;
use crate::run::{Binding, Machine, Program, Summary, Tally, Want};
use crate::source::{Part, Source};

/// One part of a source, less the rows that checks removed.
pub struct Words {
    /// The part's position.
    pub part: usize,
    /// `None` where no node was given.
    pub columns: Vec<Option<Vec<Word>>>,
    pub len: usize,
    /// How many rows were read and, if any can be removed, which are left.
    pub rows_read: usize,
    pub survivors: Option<Vec<u32>>,
}

pub struct Reader<'a> {
    recipe: &'a Recipe,
    source: &'a dyn Source,
    program: Program,
    binding: Binding,
    /// For each of the program's wants, its column.
    wanted: Vec<usize>,
    width: usize,
}

impl<'a> Reader<'a> {
    pub fn new(
        recipe: &'a Recipe,
        graph: &Graph,
        source: &'a dyn Source,
        checks: Vec<Check>,
        nodes: &[Option<NodeId>],
    ) -> Result<Self> {
        let wants: Vec<_> = nodes.iter().flatten().copied().map(Want::last).collect();
        let program = Program::new(graph, recipe.read(), checks, &wants);
        let binding = Binding::new(&program, &source.schema(), [])?;
        let wanted = (0..nodes.len()).filter(|&at| nodes[at].is_some()).collect();
        Ok(Self { recipe, source, program, binding, wanted, width: nodes.len() })
    }

    /// Refuses times in these columns that rounding down would move.
    pub fn needing_every_digit(mut self, names: &[&String]) -> Self {
        self.program.inputs.iter_mut().for_each(|input| input.needs_every_digit = names.contains(&&input.name));
        self
    }

    /// `work` runs on the parts side by side, and `commit` takes its results in order. Gives what the checks counted.
    pub fn read<T: Send>(
        &self,
        encoder: &Encoder,
        settings: &Settings,
        work: impl Fn(Words) -> Result<T> + Sync,
        commit: impl FnMut(T) -> Result<()> + Send,
    ) -> Result<Summary> {
        self.program.require(&settings.functions)?;
        let rows = AtomicU64::new(0);
        let work = |machine: &mut Machine, (position, part): (usize, Part)| {
            let words = self.compute(machine, encoder, position, part)?;
            rows.fetch_add(words.rows_read as u64, Relaxed);
            work(words)
        };
        let tick =
            || settings.report(Progress { stage: "grouping", rows: rows.load(Relaxed), total: self.source.rows() });
        let parts = self.binding.scan(self.source, &[])?.enumerate().map(|(at, part)| Ok((at, part?)));
        let machines =
            map_in_order(parts, settings.threads, || self.program.machine(&settings.functions), work, commit, tick)?;
        let mut tally = Tally::default();
        machines.into_iter().for_each(|machine| tally.merge(machine.tally));
        tally.verdict(self.recipe, &self.program.checks, true)?;
        Ok(tally.summary(self.recipe, &self.program.checks))
    }

    fn compute(&self, machine: &mut Machine, encoder: &Encoder, position: usize, part: Part) -> Result<Words> {
        let batches = part()?;
        let rows_read = batches.iter().map(|batch| batch.num_rows()).sum();
        let mut computed: Vec<_> = self.wanted.iter().map(|_| Vec::with_capacity(rows_read)).collect();
        let mut survivors = self.program.checks.iter().any(|check| check.effect.removes_rows()).then(Vec::new);
        let (mut start, mut failure) = (0, None);
        for block in batches.iter().flat_map(|batch| self.program.blocks(batch)) {
            let end = start + block.1.len() as u32;
            self.binding.run(&self.program, machine, block, |want, columns| {
                failure = failure.take().or(encoder.append(columns[0], &mut computed[want]).err());
            })?;
            match (&mut survivors, machine.survivors()) {
                (Some(all), Some(rows)) => all.extend(rows.iter().map(|row| start + row)),
                (Some(all), None) => all.extend(start..end),
                (None, _) => {}
            }
            start = end;
        }
        let mut columns = vec![None; self.width];
        self.wanted.iter().zip(computed).for_each(|(&at, words)| columns[at] = Some(words));
        let len = survivors.as_ref().map_or(rows_read, Vec::len);
        failure.map_or(Ok(Words { part: position, columns, len, rows_read, survivors }), Err)
    }
}
