//! Fitting, as a state machine that any engine can drive: it says what to scan, and takes the merged result.

mod handover;

use std::collections::HashSet;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use arrow_schema::Schema;
use indexmap::IndexSet;
use serde::{Deserialize, Serialize};

pub use self::handover::garbled;
use crate::error::{Error, Result};
use crate::explain::Explanation;
use crate::fitted::Fitted;
use crate::graph::{Graph, NodeId};
use crate::history::{Context, Passes, Planned, Rows, Staged};
use crate::parallel::{Progress, Settings, map_all, map_in_order};
use crate::plan::{self, Check, Effect, Goal, Inputs, Knowledge, Plan, Stage, When};
use crate::recipe::Recipe;
use crate::recipe::read::Inferred;
use crate::run::{Binding, Machine, Program, Purpose, Tally, Want};
use crate::source::{Condition, Part, Source};
use crate::stats::Stat;
use crate::stats::size::{self, MOST_LEVELS};

impl Recipe {
    /// Checks names, types and the order of steps against a table's columns, and says what would come out.
    pub fn check(&self, schema: &Schema, context: &Context) -> Result<Explanation> {
        let fitter = Fitter::new(self, schema, Inferred::default(), context)?;
        Ok(Explanation::new(self, &fitter.plan, &fitter.knowledge.learned, false))
    }

    pub fn fit(&self, source: &dyn Source, settings: &Settings) -> Result<Fitted> {
        self.fit_staged(&mut Staged::new(Rows::Borrowed(source), Context::default()), settings)
    }

    /// Fits on an input that comes with history, tables or a time, and keeps what a transform of it can use again.
    pub fn fit_staged(&self, input: &mut Staged, settings: &Settings) -> Result<Fitted> {
        self.fit_until(Fitter::is_done, input, settings)
    }

    /// For a caller that goes on to transform these rows as [`Purpose::Training`], and keeps the fit only if that
    /// succeeds. It leaves out a last scan that would only look for the invalid values which that transform finds.
    pub fn fit_before_transform(&self, input: &mut Staged, settings: &Settings) -> Result<Fitted> {
        // After `target_encode`, that transform sees other values than the fit's.
        let is_enough =
            |fitter: &Fitter| fitter.is_done() || (fitter.has_learned_all() && fitter.plan.learner.is_none());
        self.fit_until(is_enough, input, settings)
    }

    fn fit_until(&self, is_done: fn(&Fitter) -> bool, input: &mut Staged, settings: &Settings) -> Result<Fitted> {
        let mut fitter = Fitter::new(self, &input.source().schema(), input.source().inferred(), input.context())?;
        fitter.knowledge.settings = settings.clone();
        while !is_done(&fitter) {
            input.run_all(&fitter.passes(), settings)?;
            fitter.advance(fitter.scan(input.source(), settings)?)?;
        }
        fitter.finish()
    }
}

impl Fitted {
    /// What to bind for a transform of `input`, once its passes have run and any [preparation](Fitted::preparation).
    pub fn ready_for(&self, input: &mut Staged, purpose: Purpose, settings: &Settings) -> Result<Self> {
        input.run_all(&self.passes(purpose), settings)?;
        let source = input.source();
        let Some(mut fitter) = self.preparation(&source.schema(), source.rows(), purpose)? else {
            return Ok(self.clone());
        };
        while !fitter.is_done() {
            fitter.advance(fitter.scan(source, settings)?)?;
        }
        fitter.finish()
    }

    /// What must be learned of a table before it is transformed, if a step has learned from the target: out-of-fold
    /// values for the fit's rows, or that new rows aren't those. What it finishes with is bound in this one's place.
    pub fn preparation(&self, schema: &Schema, rows: Option<u64>, purpose: Purpose) -> Result<Option<Fitter>> {
        let (plan, mut knowledge) = (self.plan(), self.knowledge());
        knowledge.goal = match (&plan.learner, purpose) {
            (Some(_), Purpose::Training) => Goal::OutOfFold,
            (Some(learner), Purpose::New) if learner.rows.is_some_and(|fit| rows.is_none_or(|rows| rows == fit)) => {
                Goal::NewRows { labelled: learner.labels.iter().all(|name| schema.column_with_name(name).is_some()) }
            }
            _ => return Ok(None),
        };
        let mut fitter = Fitter::start(self.recipe(), self.fit_inputs(), self.inferred().clone(), knowledge)?;
        fitter.prepare_scan();
        Ok(Some(fitter))
    }
}

/// A fit under way. Until it [is done](Fitter::is_done): [scan](Fitter::scan) every row once, in any parts and in any
/// processes, [merge](Partial::merge) the results, and [advance](Fitter::advance).
pub struct Fitter {
    recipe: Recipe,
    inputs: Inputs,
    inferred: Inferred,
    graph: Graph,
    knowledge: Knowledge,
    plan: Plan,
    /// The tests for invalid values that every row has passed.
    passed: HashSet<NodeId>,
    /// The checks of the plan that the next scan makes.
    checks: Vec<usize>,
    program: Program,
}

/// What a scan found in some of the rows.
#[derive(Serialize, Deserialize)]
pub struct Partial {
    stats: Vec<Stat>,
    tally: Tally,
}

impl Partial {
    pub fn merge(&mut self, other: Self) {
        self.stats.iter_mut().zip(other.stats).for_each(|(ours, theirs)| ours.merge(theirs));
        self.tally.merge(other.tally);
    }

    /// Merges and settles what some threads found, on as many threads.
    fn of_threads(partials: Vec<Self>) -> Result<Self> {
        let (threads, mut tally) = (partials.len(), Tally::default());
        let mut shares = Vec::new();
        for partial in partials {
            tally.merge(partial.tally);
            shares.push(partial.stats.into_iter());
        }
        let items = std::iter::from_fn(|| shares.iter_mut().map(Iterator::next).collect());
        let merge = |mut shares: Vec<Stat>| {
            let mut stat = shares.pop().expect("the calling thread has a share");
            shares.into_iter().for_each(|share| stat.merge(share));
            stat.settle();
            Ok(stat)
        };
        Ok(Self { stats: map_all(items, threads, merge)?, tally })
    }
}

impl Fitter {
    /// Fails with all of the recipe's problems for a table with these columns.
    pub fn new(recipe: &Recipe, schema: &Schema, inferred: Inferred, context: &Context) -> Result<Self> {
        let inputs = Inputs { tables: context.tables_of(recipe)?, ..Inputs::of(schema)? };
        let mut fitter = Self::start(recipe, inputs, inferred, Knowledge::default())?;
        fitter.prepare_scan();
        Ok(fitter)
    }

    fn start(recipe: &Recipe, inputs: Inputs, inferred: Inferred, mut knowledge: Knowledge) -> Result<Self> {
        let mut graph = Graph::default();
        let plan = plan::plan(recipe, &inputs, &mut graph, &mut knowledge)?;
        let (passed, checks, program) = Default::default();
        Ok(Self { recipe: recipe.clone(), inputs, inferred, graph, knowledge, plan, passed, checks, program })
    }

    fn wanted(&self) -> impl Iterator<Item = (&plan::Request, &Stat)> {
        let requests = self.knowledge.requests.iter();
        requests
            .filter_map(|(request, stage)| if let Stage::Wanted(start) = stage { Some((request, start)) } else { None })
    }

    /// Picks the checks that can run: the removals of rows, and the tests for invalid values not yet passed.
    fn prepare_scan(&mut self) {
        self.checks.clear();
        if let Goal::NewRows { .. } = self.knowledge.goal {
            return self.compile();
        }
        for (at, check) in self.plan.checks.iter().enumerate().filter(|(_, check)| check.when != When::Transform) {
            if check.effect.removes_rows() {
                if self.graph[check.rows].pending {
                    break;
                }
                self.checks.push(at);
            } else if check.effect == Effect::Refused && self.knowledge.goal.is_fit() {
                let test = plan::unfilled(&mut self.graph, check.rows);
                if !self.graph[test].pending && !self.passed.contains(&test) {
                    self.checks.push(at);
                }
            }
        }
        self.compile();
    }

    fn compile(&mut self) {
        let mut checks: Vec<Check> = self.checks.iter().map(|&at| self.plan.checks[at].clone()).collect();
        for check in checks.iter_mut().filter(|check| check.effect == Effect::Refused) {
            if self.graph[check.rows].pending {
                check.rows = plan::unfilled(&mut self.graph, check.rows);
                check.problem.iter_mut().for_each(|problem| problem.example = self.graph[check.rows].args[0]);
            }
        }
        let wants: Vec<_> =
            self.wanted().map(|(request, _)| Want { nodes: request.columns.clone(), after: request.after }).collect();
        self.program = Program::new(&self.graph, self.recipe.read(), checks, &wants);
    }

    fn has_learned_all(&self) -> bool {
        self.wanted().next().is_none()
    }

    pub fn is_done(&self) -> bool {
        self.has_learned_all() && self.program.checks.iter().all(|check| check.effect != Effect::Refused)
    }

    /// The input columns that the next scan reads.
    pub fn columns(&self) -> Vec<&str> {
        let read: HashSet<_> = self.program.inputs.iter().map(|input| &input.name).collect();
        let staged = self.plan.passes.iter().flat_map(|pass| &pass.outcomes).map(|outcome| &outcome.name);
        self.inputs.types.keys().chain(staged).filter(|name| read.contains(name)).map(String::as_str).collect()
    }

    /// What must be added to the input before the next scan.
    pub fn passes(&self) -> Passes<'_> {
        let planned =
            Planned { recipe: &self.recipe, graph: &self.graph, plan: &self.plan, purpose: Purpose::Training };
        Passes::for_scan(planned, &self.columns())
    }

    /// The next scan may leave out rows that fail any of these.
    pub fn conditions(&self, schema: &Schema) -> Vec<Condition> {
        let before_any_statistic = self.wanted().map(|(request, _)| request.after).min().unwrap_or(usize::MAX);
        plan::conditions(
            &self.graph,
            &self.program.checks[..before_any_statistic.min(self.program.checks.len())],
            schema,
        )
    }

    /// Makes the next scan over `source`, which may be any part of the table and need hold only [`Fitter::columns`].
    pub fn scan(&self, source: &dyn Source, settings: &Settings) -> Result<Partial> {
        let (program, schema, rows) = (&self.program, source.schema(), AtomicU64::new(0));
        let binding = Binding::new(program, &schema, [])?;
        program.require(&settings.functions)?;
        let start = || {
            (program.machine(&settings.functions), self.wanted().map(|(_, start)| start.clone()).collect::<Vec<_>>())
        };
        let work = |(machine, stats): &mut (Machine, Vec<Stat>), part: Part| {
            for block in part()?.iter().flat_map(|batch| program.blocks(batch)) {
                rows.fetch_add(block.1.len() as u64, Relaxed);
                binding.run(program, machine, block, |want, columns| stats[want].update(columns))?;
            }
            let outgrown = size::outgrown(stats, machine.tally.rows_in, settings.memory, settings.threads);
            outgrown.map_or(Ok(()), |(stat, levels)| Err(self.too_many_levels(stat, levels)))
        };
        let tick = || settings.report(Progress { stage: "fitting", rows: rows.load(Relaxed), total: source.rows() });
        let parts = binding.scan(source, &self.conditions(&schema))?;
        let states = map_in_order(parts, settings.threads, start, work, Ok, tick)?;
        let partials = states.into_iter().map(|(machine, stats)| Partial { stats, tally: machine.tally });
        let mut all = Partial::of_threads(partials.collect())?;
        all.tally.rows_in += source.rows_skipped();
        Ok(all)
    }

    fn too_many_levels(&self, stat: usize, levels: usize) -> Error {
        let reached =
            self.graph.reach(self.wanted().nth(stat).into_iter().flat_map(|(request, _)| request.columns.clone()));
        let names: IndexSet<_> = self.graph.inputs(&reached).collect();
        let limit =
            if levels > MOST_LEVELS { format!("the limit of {MOST_LEVELS}") } else { "fit in the memory limit".into() };
        let message = format!(
            "There are at least {levels} levels or groups in `{}`, more than {limit}. If it is an id, list it in `keep` or use \
             `hash`; or group by fewer columns, or allow more memory.",
            names.iter().copied().collect::<Vec<_>>().join("`, `")
        );
        Error::data(message).in_column(names.first().unwrap_or(&""))
    }

    /// Takes the merged result of scanning every row.
    pub fn advance(&mut self, found: Partial) -> Result<()> {
        if let Some((stat, levels)) = size::outgrown(&found.stats, found.tally.rows_in, None, 1) {
            return Err(self.too_many_levels(stat, levels));
        }
        found.tally.verdict(&self.recipe, &self.program.checks, true)?;
        if found.tally.rows_in == 0 && !found.stats.is_empty() && self.knowledge.goal.is_fit() {
            return Err(Error::data("The table has no rows, so there is nothing to learn from."));
        }
        for &at in &self.checks {
            self.passed.insert(plan::unfilled(&mut self.graph, self.plan.checks[at].rows));
        }
        let wanted = self.knowledge.requests.values_mut().filter(|stage| matches!(stage, Stage::Wanted(_)));
        for (stage, mut stat) in wanted.zip(found.stats) {
            *stage = if stat.finish() { Stage::Known(stat) } else { Stage::Wanted(stat) };
        }
        self.plan = plan::plan(&self.recipe, &self.inputs, &mut self.graph, &mut self.knowledge)?;
        self.prepare_scan();
        Ok(())
    }

    pub fn finish(self) -> Result<Fitted> {
        Fitted::new(self.recipe, self.inputs, self.inferred, self.graph, self.plan, self.knowledge)
    }
}
