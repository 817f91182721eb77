//! An input, what a call gives beside it, and the passes that have been run on them.

use indexmap::IndexMap;

use super::pass::{Pass, Passed, in_source};
use super::passes::Passes;
use super::sources::Rows;
use super::spread::{Findings, Next, Spread};
use super::tape::Store;
use crate::error::{Error, Result};
use crate::parallel::Settings;
use crate::plan::{Inputs, Tables, Work, is_staged, no_table};
use crate::recipe::Recipe;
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
    /// Whether the rows' order is an accident, so that a tie which would change a result is an error.
    pub unordered: bool,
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

    /// What to bind and transform, once the passes have run.
    pub fn source(&self) -> &(dyn Source + 'a) {
        &*self.rows
    }

    /// Its history is that which later passes need, with the columns that earlier ones added.
    pub fn context(&self) -> &Context<'a> {
        &self.context
    }

    pub(crate) fn run_all(&mut self, passes: &Passes, settings: &Settings) -> Result<()> {
        while self.next(passes).is_some() {
            if self.store.is_none() {
                refuse_reserved_names(self.source().schema().fields().iter().map(|field| field.name().as_str()))?;
            }
            self.run_next(passes, settings)?;
        }
        Ok(())
    }

    /// The pass to run next, which follows from the columns that are there.
    pub fn next(&self, passes: &Passes) -> Option<Next> {
        let (at, _) = passes.next(self.source(), |name| self.context.tables.contains_key(name))?;
        let keyed = &passes.planned.plan.passes[at];
        let lookup = if let Work::Join(lookup) = &keyed.work { Some(lookup) } else { None };
        Some(Next {
            table: lookup.map(|lookup| lookup.table.clone()),
            reshapes: keyed.reshapes(),
            checks_start: keyed.start.is_some() && matches!(self.context.history, History::Unsaid),
            reports: keyed.reshapes() || lookup.is_some_and(|lookup| lookup.as_of.is_some()),
        })
    }

    /// Says which rows the next pass needs together.
    pub fn spread(&mut self, passes: &Passes, settings: &Settings) -> Result<Spread> {
        let pass = self.pass(passes, settings)?;
        pass.spread().map_err(|error| pass.locate(error))
    }

    pub fn run_next(&mut self, passes: &Passes, settings: &Settings) -> Result<Findings> {
        let pass = self.pass(passes, settings)?;
        let keyed = pass.keyed;
        let passed = match &keyed.work {
            Work::Window => pass.window(),
            Work::Join(lookup) => pass.join(lookup),
            Work::Aggregate => pass.aggregate(),
            Work::Complete(periods) => pass.complete(periods),
        };
        let Passed { input, history, oldest } = passed.map_err(|error| pass.locate(error))?;
        let mut findings = Findings::default();
        (findings.oldest, findings.earlier) = (oldest, input.earlier().filter(|_| keyed.reshapes()).cloned());
        self.rows = input;
        if !matches!(self.context.history, History::Unsaid) {
            self.context.history = history.map_or(History::None, History::Earlier);
        }
        Ok(findings)
    }

    pub(super) fn pass<'p>(&'p mut self, passes: &Passes<'p>, settings: &'p Settings) -> Result<Pass<'p, 'a>> {
        let (input, context, planned) = (&self.rows, &self.context, passes.planned);
        let next = passes.next(&**input, |name| context.tables.contains_key(name));
        let (at, outcomes) = next.ok_or_else(|| Error::data("Every pass has been run."))?;
        let (keyed, later) = (&planned.plan.passes[at], &planned.plan.passes[at + 1..]);
        let history_goes_on = later.iter().any(|pass| !matches!(pass.work, Work::Join(_)));
        // Readers keep two fifths of the memory, and sorting takes a quarter.
        let store = self.store.get_or_insert_with(|| Store::new(context.memory(settings) / 5));
        Ok(Pass { planned, keyed, outcomes, input, context, history_goes_on, store, settings })
    }
}

pub(super) fn refuse_reserved_names<'n>(mut names: impl Iterator<Item = &'n str>) -> Result<()> {
    names.find(|name| is_staged(name)).map_or(Ok(()), |name| {
        Err(Error::data(format!("The name `{name}` begins as samefit's own columns do. Rename it.")).in_column(name))
    })
}
