//! Decides which passes a call needs, and runs each of them once.

use std::collections::HashSet;

use indexmap::IndexMap;

use super::pass::{Pass, Passed, absent, in_source};
use super::sources::Rows;
use super::tape::Store;
use crate::error::{Error, Result};
use crate::fit::Fitter;
use crate::fitted::Fitted;
use crate::graph::{Graph, NodeId};
use crate::parallel::Settings;
use crate::plan::{Check, Effect, Inputs, Keyed, Outcome, Plan, Role, Tables, When, Work, is_staged, no_table};
use crate::recipe::Recipe;
use crate::run::Purpose;
use crate::source::Source;

/// The rows that came before the input's.
#[derive(Clone, Default)]
pub enum History<'a> {
    /// It is an error if a step reads earlier rows and the input starts later than the fit's did.
    #[default]
    Unsaid,
    None,
    Earlier(Rows<'a>),
}

/// What a call gives beside its input.
#[derive(Clone, Default)]
pub struct Context<'a> {
    pub history: History<'a>,
    pub tables: IndexMap<String, Rows<'a>>,
    /// A time, a date or a number.
    pub as_of: Option<String>,
    /// The bytes to stay within if the settings name no limit. With neither, nothing is spilled.
    pub default_memory: Option<u64>,
}

impl Context<'_> {
    /// The columns of the tables that `recipe` joins.
    pub(crate) fn tables_of(&self, recipe: &Recipe) -> Result<Tables> {
        let names = recipe.steps().iter().filter_map(|entry| entry.step.as_ref().ok()?.table());
        let columns = |name: &str| {
            let table = self.tables.get(name).ok_or_else(|| no_table(name, self.tables.keys()))?;
            let inputs =
                Inputs::of(&table.schema()).map_err(|error| in_source(&format!("the table `{name}`"), error))?;
            Ok((name.to_string(), inputs.types))
        };
        names.map(columns).collect()
    }

    pub(super) fn memory(&self, settings: &Settings) -> u64 {
        settings.memory.or(self.default_memory).unwrap_or(u64::MAX)
    }
}

/// A plan, as far as it is known, and which rows it is run on.
#[derive(Clone, Copy)]
pub struct Planned<'p> {
    pub recipe: &'p Recipe,
    pub graph: &'p Graph,
    pub plan: &'p Plan,
    pub purpose: Purpose,
}

/// An input with the results of the passes run so far. The fit's scans and the transform of its rows share them.
pub struct Staged<'a> {
    rows: Rows<'a>,
    context: Context<'a>,
    store: Option<Store>,
}

impl<'a> Staged<'a> {
    pub fn new(rows: impl Into<Rows<'a>>, context: Context<'a>) -> Self {
        Self { rows: rows.into(), context, store: None }
    }

    /// What to bind and transform, once it is [prepared](Staged::prepare).
    pub fn source(&self) -> &(dyn Source + 'a) {
        &*self.rows
    }

    pub(crate) fn context(&self) -> &Context<'a> {
        &self.context
    }

    /// Runs the passes that a transform needs.
    pub fn prepare(&mut self, fitted: &Fitted, purpose: Purpose, settings: &Settings) -> Result<()> {
        let planned = Planned { recipe: fitted.recipe(), graph: fitted.graph(), plan: fitted.plan(), purpose };
        let (used, required) = (planned.read(true), planned.read(false));
        let passes = &planned.plan.passes;
        for at in self.first_to_run(passes)..passes.len() {
            let (keyed, absent) = (&passes[at], absent(planned.graph, self.source()));
            let has_table =
                !matches!(&keyed.work, Work::Join(lookup) if !self.context.tables.contains_key(&lookup.table));
            // As elsewhere, the target and kept columns go quietly when what they are made from is absent.
            let is_possible = |outcome: &Outcome| {
                has_table && !keyed.grouping.nodes().chain(outcome.from).any(|node| absent[node.index()])
            };
            let is_wanted = |outcome: &Outcome| {
                let name = outcome.name.as_str();
                required.contains(name) || outcome.is_key() || (used.contains(name) && is_possible(outcome))
            };
            self.run(planned, at, is_wanted, settings)?;
        }
        Ok(())
    }

    /// Runs the passes that the fit's next scan needs.
    pub(crate) fn prepare_scan(&mut self, fitter: &Fitter, settings: &Settings) -> Result<()> {
        let (planned, read) = fitter.next_scan();
        let passes = &planned.plan.passes;
        let is_read = |pass: &Keyed| pass.outcomes.iter().any(|outcome| read.contains(&outcome.name.as_str()));
        let last = passes.iter().rposition(|pass| pass.is_ready && (pass.reshapes() || is_read(pass)));
        (self.first_to_run(passes)..last.map_or(0, |last| last + 1))
            .try_for_each(|at| self.run(planned, at, |_| true, settings))
    }

    /// Passes up to one that has already given other rows are done with.
    fn first_to_run(&self, passes: &[Keyed]) -> usize {
        let is_done = |pass: &Keyed| pass.reshapes() && pass.outcomes.iter().any(|outcome| self.has(outcome));
        passes.iter().rposition(is_done).map_or(0, |at| at + 1)
    }

    fn has(&self, outcome: &Outcome) -> bool {
        self.rows.schema().index_of(&outcome.name).is_ok()
    }

    fn run(
        &mut self,
        planned: Planned,
        at: usize,
        is_wanted: impl Fn(&Outcome) -> bool,
        settings: &Settings,
    ) -> Result<()> {
        let (keyed, later) = (&planned.plan.passes[at], &planned.plan.passes[at + 1..]);
        let outcomes: Vec<_> =
            keyed.outcomes.iter().filter(|outcome| is_wanted(outcome) && !self.has(outcome)).collect();
        if outcomes.is_empty() {
            return Ok(());
        }
        if self.store.is_none() {
            refuse_reserved_names(self.source())?;
        }
        // Readers keep two fifths of the memory, and sorting takes a quarter.
        let store = self.store.get_or_insert_with(|| Store::new(self.context.memory(settings) / 5));
        let history_goes_on = later.iter().any(|pass| !matches!(pass.work, Work::Join(_)));
        let (input, context) = (&self.rows, &self.context);
        let pass = Pass { planned, keyed, outcomes, input, context, history_goes_on, store, settings };
        let passed = match &keyed.work {
            Work::Window => pass.window(),
            Work::Join(lookup) => pass.join(lookup),
            Work::Aggregate => pass.aggregate(),
            Work::Complete(periods) => pass.complete(periods),
        };
        let locate =
            |error: Error| if error.step.is_some() { error } else { planned.recipe.locate(Some(keyed.step), error) };
        let Passed { input, history } = passed.map_err(locate)?;
        self.rows = input;
        match history {
            Some(rows) => self.context.history = History::Earlier(rows),
            None if matches!(keyed.work, Work::Aggregate) => self.context.history = History::None,
            None => {}
        }
        Ok(())
    }
}

fn refuse_reserved_names(source: &dyn Source) -> Result<()> {
    source.schema().fields().iter().map(|field| field.name()).find(|name| is_staged(name)).map_or(Ok(()), |name| {
        Err(Error::data(format!("The name `{name}` begins as samefit's own columns do. Rename it.")).in_column(name))
    })
}

impl<'p> Planned<'p> {
    /// The inputs, those that passes add among them, that the features and the rules about rows depend on. With
    /// `all`, those of the other outputs and the counts too.
    fn read(&self, all: bool) -> HashSet<&'p str> {
        let Self { graph, plan, .. } = *self;
        let skipped = if self.purpose == Purpose::Training { When::Transform } else { When::Fit };
        let rules = |checks: &[Check]| -> Vec<NodeId> {
            let on = checks.iter().filter(|check| check.when != skipped);
            on.filter(|check| all || (check.subject.is_none() && check.effect != Effect::Rejected))
                .map(|check| check.rows)
                .collect()
        };
        let mut roots = rules(&plan.checks);
        roots
            .extend(plan.outputs.iter().filter(|(_, role)| all || *role == Role::Feature).map(|(field, _)| field.node));
        let names = |roots: &[NodeId]| -> HashSet<&'p str> {
            let reached = graph.reach(roots.iter().copied());
            graph.nodes().zip(reached).filter(|(_, reached)| *reached).filter_map(|(node, _)| node.input()).collect()
        };
        for pass in plan.passes.iter().rev() {
            let read = names(&roots);
            let used: Vec<_> = pass.outcomes.iter().filter(|outcome| read.contains(outcome.name.as_str())).collect();
            if !used.is_empty() || pass.reshapes() {
                roots.extend(pass.grouping.nodes().chain(rules(&pass.checks)));
                roots.extend(used.iter().filter_map(|outcome| outcome.from));
            }
        }
        names(&roots)
    }
}
