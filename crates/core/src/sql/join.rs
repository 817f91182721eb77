//! Joins, by key and as of a time.

use super::query::Query;
use super::stages::Stage;
use super::terms::{Term, joined};
use crate::error::Result;
use crate::history::{AsOf, Lookup};
use crate::plan::{Keyed, Outcome, Rule};
use crate::types::Type::{self, Boolean, Integer};
use crate::types::Value;

/// The columns of a joined table, as they are read.
struct Table {
    keys: Vec<Term>,
    /// As points: its time, and when the row was written.
    times: Vec<Term>,
    values: Vec<Term>,
}

impl Query<'_> {
    /// Starts on the table, and keeps its rows that can be matched.
    fn read_table(&mut self, pass: &Keyed, lookup: &Lookup, outcomes: &[&Outcome]) -> Result<Table> {
        let (s, export) = (self.sql(), self.scope.export);
        let known = self.scope.fitted.table(&lookup.table).expect("the fit had the table");
        let columns: indexmap::IndexMap<_, _> =
            known.iter().map(|(name, &ty)| (name.clone(), s.column(ty, name))).collect();
        let read = |name: &String, ty: Type| self.nodes.read(columns[name], name, ty);
        let keys: Vec<_> = lookup.keys.iter().map(|(name, ty)| read(name, *ty)).collect();
        let times = lookup.as_of.iter().flat_map(|as_of| [&as_of.time].into_iter().chain(&as_of.known_at));
        let times: Vec<_> = times.map(|(name, ty)| s.point(read(name, *ty), *ty)).collect();
        let value = |outcome: &&Outcome| {
            if let Rule::Joined(name) = &outcome.rule { Some(read(name, outcome.ty)) } else { None }
        };
        let values = outcomes.iter().filter_map(value).collect();

        let mut branches: Vec<_> =
            s.limits.take().iter().map(|(rows, why)| self.nodes.failure(*rows, why, None)).collect();
        branches.push(format!(
            "WHEN {} THEN 'drop'",
            joined(keys.iter().chain(&times).map(|&term| s.is_null(term)), " OR ")
        ));
        if lookup.as_of.is_none() {
            let (rows, step) = (
                s.staged(Integer, format!("count(*) OVER (PARTITION BY {})", joined(&keys, ", "))),
                self.scope.step_name(pass.step),
            );
            let message = format!("{step}: the table `{}` has more than one row for some keys", lookup.table);
            branches.push(self.nodes.failure(term!(s, Boolean, "{rows} > 1"), &message, Some(keys[0])));
        }
        let given = export.tables.iter().find(|(name, _)| *name == lookup.table).map(|(_, table)| table.clone());
        let table = given.unwrap_or_else(|| s.dialect.quoted(&lookup.table));
        self.start(&table, known.keys(), columns.into_iter().collect())?;
        self.judge(&self.describe(pass), branches, false);
        Ok(Table { keys, times, values })
    }

    pub fn join(&mut self, pass: &Keyed, lookup: &Lookup, outcomes: &[&Outcome]) -> Result<Vec<Term>> {
        let keys: Vec<_> = pass.grouping.by.iter().map(|&(_, node)| self.nodes.term(node)).collect();
        let time =
            pass.grouping.order.first().map(|&(_, node)| self.sql().point(self.nodes.made(node), pass.grouping.axis.0));
        // These mustn't be computed on the table's rows, and the rows that wait need a column.
        let is_ours = self.sql().named(self.sql().staged(Boolean, "true".into()), "is input");
        self.add("", Stage::Compute(keys.iter().copied().chain(time).chain(time.map(|_| is_ours)).collect()));
        let table = self.read_table(pass, lookup, outcomes)?;
        let mut terms = match (&lookup.as_of, time) {
            (Some(as_of), Some(time)) => self.join_as_of(pass, as_of, outcomes, &table, (&keys, time, is_ours)),
            _ => {
                let mut columns = table.values.clone();
                columns.sort_by_key(|term| term.id);
                columns.dedup();
                self.add("", Stage::Join { on: keys.into_iter().zip(table.keys).collect(), columns });
                table.values
            }
        };
        // Whether a row has a match is only ever counted.
        terms.resize(outcomes.len(), self.sql().constant(&Value::Null, Boolean));
        Ok(terms)
    }

    /// The table's rows go in among the input's, each at the time that it became known. A join on a range of times
    /// would compare every pair of an entity's rows.
    fn join_as_of(
        &mut self,
        pass: &Keyed,
        as_of: &AsOf,
        outcomes: &[&Outcome],
        table: &Table,
        ours: (&[Term], Term, Term),
    ) -> Vec<Term> {
        let ((keys, time, is_ours), position) = (ours, self.number_rows());
        let (s, own, written) = (self.sql(), table.times[0], table.times[table.times.len() - 1]);
        let partition = |keys: Vec<String>| {
            if keys.is_empty() { String::new() } else { format!("PARTITION BY {} ", keys.join(", ")) }
        };
        let theirs = partition(table.keys.iter().map(Term::to_string).collect());
        // Of duplicates it takes the last or, in a table that has no order, the latest written.
        let latest = if self.position.is_none() && written != own { format!("{written} ASC, ") } else { String::new() };
        let directions = if self.minds_ties(pass, None) { &["ASC", "DESC"][..] } else { &["ASC"] };
        let rank = |direction| {
            s.named(
                s.staged(
                    Integer,
                    format!("row_number() OVER ({theirs}ORDER BY {own} ASC, {latest}{position} {direction})"),
                ),
                "rank",
            )
        };
        let ranks: Vec<_> = directions.iter().map(rank).collect();
        let mut columns = [&table.keys[..], &table.times, &table.values, &ranks].concat();
        columns.sort_by_key(|term| term.id);
        columns.dedup();
        self.add("", Stage::Append { columns });

        let s = self.sql();
        let either = |ours: &Term, theirs: &str| format!("CASE WHEN {is_ours} THEN {ours} ELSE {theirs} END");
        let entity =
            partition(keys.iter().zip(&table.keys).map(|(ours, theirs)| either(ours, &theirs.to_string())).collect());
        let known = if written == own { own.to_string() } else { format!("greatest({own}, {written})") };
        let over = format!("OVER ({entity}ORDER BY {} ASC NULLS FIRST)", either(&time, &known));
        let best = |x: Term, rank: Term| {
            s.staged(x.ty, format!("{}({x}, {rank}) {over}", s.dialect.pick("max_by", "arg_max_null")))
        };
        let is_recent = as_of.tolerance.map(|tolerance| s.is_within(best(own, ranks[0]), time, tolerance));
        let (mut terms, mut failures) = (Vec::new(), Vec::new());
        for (outcome, &value) in outcomes.iter().zip(&table.values) {
            let matched = |&rank: &Term| {
                s.named(is_recent.map_or(best(value, rank), |it| s.only_if(it, best(value, rank))), &outcome.column)
            };
            terms.push(matched(&ranks[0]));
            failures.extend(ranks.get(1).map(|turned| (outcome, matched(&ranks[0]), matched(turned))));
        }
        let computed = terms.iter().copied().chain(failures.iter().map(|&(.., turned)| turned)).collect();
        let failures = failures.into_iter().map(|(outcome, a, b)| self.tie_failure(pass, outcome, a, b)).collect();
        self.add("", Stage::Compute(computed));
        self.add("", Stage::Keep { condition: is_ours.to_string(), rejects: None });
        self.judge_ties(failures);
        terms
    }
}
