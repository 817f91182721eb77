//! A whole recipe as one query: it reads the table, and checks its rows before each pass and at the end.

use std::collections::{HashMap, HashSet};

use super::dialect::{Dialect, remark};
use super::nodes::Nodes;
use super::scope::Scope;
use super::stages::{self, Ending, Output, Stage};
use super::terms::{Sql, Term, joined};
use crate::error::{Error, Result};
use crate::graph::NodeId;
use crate::plan::{Check, Effect, Keyed, Outcome, Work, is_staged};
use crate::types::Type::{self, Boolean, Integer, Text};

pub struct Query<'a> {
    pub nodes: Nodes<'a>,
    pub scope: &'a Scope<'a>,
    stages: Vec<(String, Stage)>,
    /// The rows' order, where the engine keeps one.
    pub position: Option<Term>,
    /// The columns of the rows as they came in, or as the latest step that made rows gave them.
    pub own: Vec<(String, Term)>,
    /// The checks that have been made, by their step, rows and whether they remove those.
    made: HashSet<(Option<usize>, NodeId, bool)>,
    has_checked_start: bool,
}

pub fn query(scope: &Scope, dialect: Dialect) -> Result<String> {
    let (plan, export) = (scope.fitted.plan(), scope.export);
    let (nodes, stages, own, made) = (Nodes::new(scope, dialect, true), Vec::new(), Vec::new(), HashSet::new());
    let mut query = Query { nodes, scope, stages, position: None, own, made, has_checked_start: false };
    let extras = query.read()?;
    for pass in &plan.passes {
        query.pass(pass).map_err(|error| match error.step {
            None => scope.fitted.recipe().locate(Some(pass.step), error),
            Some(_) => error,
        })?;
    }
    let needed: Vec<_> = scope.outputs.iter().filter_map(|field| query.nodes.needs(field)).collect();
    query.check(&plan.checks, needed)?;

    let mut outputs = Vec::new();
    for field in &scope.outputs {
        let formula = query.nodes.needs(field).map(|_| field.formula.clone());
        outputs.push(Output { name: field.name.clone(), term: query.nodes.output(field), formula });
    }
    outputs.extend(extras.into_iter().map(|(name, term)| Output { name, term, formula: None }));
    let notes = notes(scope, dialect, &outputs);
    let ending = if export.rejects { query.rejects()? } else { Ending::Rows { outputs, order: query.position } };
    Ok(notes + &stages::write(query.sql(), &query.stages, &ending))
}

/// The comment at the top.
fn notes(scope: &Scope, dialect: Dialect, outputs: &[Output]) -> String {
    let (plan, engine) = (scope.fitted.plan(), dialect.pick("Spark 4", "DuckDB 2"));
    let quarantines = plan.checks.iter().any(|check| check.effect == Effect::Rejected) && !scope.export.rejects;
    let notes = [
        Some(format!("Written by samefit {} for {engine}.", env!("CARGO_PKG_VERSION"))),
        quarantines.then(|| {
            "Rows that go to quarantine are left out. Export with --rejects for a query that gives them.".into()
        }),
        plan.learner
            .as_ref()
            .map(|_| "`target_encode` has seen the labels of the fit's rows, so don't train on this for those.".into()),
        alike(outputs.iter().map(|output| &output.name))
            .map(|(a, b)| format!("`{a}` and `{b}` differ only in case, which a table's columns may not.")),
    ];
    notes.into_iter().flatten().map(|note| format!("-- {}\n", remark(&note, 200))).collect()
}

/// Two names that differ only in case.
fn alike<'n>(mut names: impl Iterator<Item = &'n String>) -> Option<(&'n String, &'n String)> {
    let mut seen = HashMap::new();
    names.find_map(|name| Some((seen.insert(name.to_lowercase(), name)?, name)))
}

impl<'a> Query<'a> {
    pub fn sql(&self) -> &Sql {
        &self.nodes.sql
    }

    pub fn add(&mut self, comment: impl Into<String>, stage: Stage) {
        self.stages.push((comment.into(), stage));
        self.nodes.sql.stage.set(self.stages.len());
    }

    /// Starts on a table that had the columns `known` at the fit.
    pub fn start<'n>(
        &mut self,
        table: &str,
        known: impl Iterator<Item = &'n String>,
        columns: Vec<(String, Term)>,
    ) -> Result<()> {
        // DuckDB renames the second, and then gives the first for both. Spark raises, unless it is told to mind case.
        if let Some((a, b)) = alike(known).filter(|_| !self.sql().is_spark()) {
            let message = format!(
                "`{a}` and `{b}` differ only in case, so DuckDB can't tell them apart. Rename one, and fit again."
            );
            return Err(Error::recipe(message).in_column(b));
        }
        self.add("", Stage::Read { table: self.sql().dialect.table(table)?, columns });
        Ok(())
    }

    /// Gives the columns that the fit didn't have.
    fn read(&mut self) -> Result<Vec<(String, Term)>> {
        let (fitted, export) = (self.scope.fitted, self.scope.export);
        let (inputs, plan) = (fitted.inputs(), fitted.plan());
        let is_taken = |name: &&String| inputs.contains_key(*name) || fitted.outputs().any(|(made, _)| made == *name);
        if let Some(name) = export.keep.iter().find(|name| is_taken(name) || !plan.passes_extras) {
            let message = format!(
                "`keep` is for a column that the fit didn't have and the recipe lets through, which `{name}` isn't."
            );
            return Err(Error::recipe(message).in_column(name));
        }
        if let Some((name, _)) = export.tables.iter().find(|(name, _)| fitted.table(name).is_none()) {
            return Err(Error::recipe(format!("No step joins a table `{name}`.")));
        }
        let extras: Vec<_> =
            export.keep.iter().map(|name| (name.clone(), self.sql().column(Type::Other, name))).collect();
        let given = inputs.keys().filter(|name| !export.without.contains(name));
        self.own =
            given.clone().map(|name| (name.clone(), self.nodes.columns[name.as_str()])).chain(extras.clone()).collect();
        self.start(export.table(), given.chain(&export.keep), self.own.clone())?;
        if !plan.passes.is_empty() && !self.sql().is_spark() {
            self.position = Some(self.number_rows());
        }
        Ok(extras)
    }

    /// A different number for each row, which rises with the table's order if it has one.
    pub fn number_rows(&mut self) -> Term {
        let s = self.sql();
        let text = s.dialect.pick("monotonically_increasing_id()", "row_number() OVER ()");
        let position = s.named(s.staged(Integer, text.into()), "position");
        self.add("", Stage::Compute(vec![position]));
        position
    }

    fn pass(&mut self, pass: &'a Keyed) -> Result<()> {
        let outcomes: Vec<_> = pass.outcomes.iter().filter(|outcome| self.scope.can_give(pass, outcome)).collect();
        if outcomes.is_empty() {
            return Ok(());
        }
        self.check(&pass.checks, pass.grouping.nodes().chain(outcomes.iter().filter_map(|it| it.from)).collect())?;
        self.check_start(pass);
        let terms = match &pass.work {
            Work::Window => self.window(pass, &outcomes)?,
            Work::Join(lookup) => self.join(pass, lookup, &outcomes)?,
            Work::Aggregate => self.aggregate(pass, &outcomes)?,
            Work::Complete(periods) => self.complete(pass, periods, &outcomes)?,
        };
        if pass.reshapes() {
            let typed =
                |(outcome, &term): (&&Outcome, &Term)| (outcome.column.clone(), self.sql().convert(term, outcome.ty));
            self.own = outcomes.iter().zip(&terms).map(typed).collect();
        }
        self.nodes.columns.extend(outcomes.iter().map(|outcome| outcome.name.as_str()).zip(terms));
        Ok(())
    }

    /// History isn't forgotten quietly. Later passes read the same rows, so one check serves them all.
    fn check_start(&mut self, pass: &Keyed) {
        let is_due = !self.has_checked_start && !self.scope.export.no_history;
        let Some(start) = pass.start.as_ref().filter(|_| is_due) else { return };
        let (s, (name, node)) = (self.sql(), &pass.grouping.order[0]);
        let time = self.nodes.term(*node);
        let earliest = s.named(s.staged(time.ty, format!("(SELECT min({time}) FROM @)")), "earliest");
        // The fit's start was learned as a float.
        let [from, fit] = [earliest, s.constant(start, time.ty)].map(|time| s.convert(time, Type::Float));
        let step = self.scope.step_name(pass.step);
        let message = format!(
            "{step} reads earlier rows, but `{name}` starts later here than in the fit ({start}). Put the earlier \
             rows in the table, or export with --no-history"
        );
        let branch = self.nodes.failure(term!(s, Boolean, "{from} > {fit}"), &message, None);
        self.has_checked_start = true;
        self.judge("Fails if the earlier rows are absent.", vec![branch], false);
    }

    /// Writes the `needed` nodes, and makes those of `checks` that haven't been made and can be.
    fn check(&mut self, checks: &[Check], needed: Vec<NodeId>) -> Result<()> {
        let mut is_early = Vec::new();
        self.scope.graph.spread(&mut is_early, |name| is_staged(name) && !self.nodes.columns.contains_key(name));
        let due = checks.iter().filter(|check| self.scope.applies(check) && !is_early[check.rows.index()]);
        let due: Vec<_> = due.filter(|it| self.made.insert((it.step, it.rows, it.effect.removes_rows()))).collect();
        self.nodes.write(due.iter().flat_map(|check| Nodes::reads(check)).chain(needed))?;

        let limits = std::mem::take(&mut self.nodes.limits);
        let mut branches: Vec<_> = limits.iter().map(|(_, rows, why)| self.nodes.failure(*rows, why, None)).collect();
        let mut seen = HashSet::new();
        for check in due.iter().filter(|check| seen.insert(self.nodes.term(check.rows).id)) {
            let rows = self.nodes.term(check.rows);
            branches.push(match check.effect {
                Effect::Refused => self.nodes.refusal(check),
                Effect::Rejected => format!("WHEN {rows} THEN {}", self.sql().string(&self.nodes.reason(check))),
                _ => format!("WHEN {rows} THEN 'drop'"),
            });
        }
        let rejects = self.scope.export.rejects && due.iter().any(|check| check.effect == Effect::Rejected);
        self.judge("Judges each row by the first rule that it breaks.", branches, rejects);
        Ok(())
    }

    /// Keeps the rows that take none of the `branches`.
    ///
    /// The verdict is a list of one, unnested. No optimiser can skip that, as it could a column that nothing reads, or
    /// push it down through the layers, which would copy each shared term into every place that uses it.
    pub fn judge(&mut self, comment: &str, branches: Vec<String>, rejects: bool) {
        if branches.is_empty() {
            return;
        }
        let (s, case) =
            (self.sql(), format!("CASE\n      {}\n      ELSE 'keep'\n    END", joined(branches, "\n      ")));
        let verdict = s.named(s.unnest(Text, &s.array(&case)), "verdict");
        let columns = self.own.iter().map(|(_, term)| *term).chain([verdict]);
        let rejects = rejects.then(|| (format!("{verdict} NOT IN ('keep', 'drop')"), columns.collect()));
        self.add(comment, Stage::Keep { condition: format!("{verdict} = 'keep'"), rejects });
    }

    fn rejects(&self) -> Result<Ending> {
        if !self.stages.iter().any(|(_, stage)| matches!(stage, Stage::Keep { rejects: Some(_), .. })) {
            return Err(Error::recipe("No step puts new rows in quarantine, so there are no rejects to give."));
        }
        let (mut names, mut reason): (Vec<_>, _) =
            (self.own.iter().map(|(name, _)| name.clone()).collect(), "reason".to_string());
        while names.contains(&reason) {
            reason.insert(0, '_');
        }
        names.push(reason);
        Ok(Ending::Rejects(names))
    }

    /// The point that the export is as of.
    pub fn as_of(&self, pass: &Keyed) -> Result<i64> {
        pass.grouping.axis.given_as_of(self.scope.export.as_of.as_deref(), self.scope.fitted.recipe().zone())
    }
}
