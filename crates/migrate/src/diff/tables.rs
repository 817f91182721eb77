//! Matches two tables' columns by name, and compares their rows.

use std::collections::{BTreeMap, HashMap};

use arrow_array::RecordBatch;
use arrow_schema::Schema;
use indexmap::IndexMap;
use samefit_core::{Error, Progress, Result, Settings, Source, Type, Value, did_you_mean};

use super::cause::{Cause, CauseKind, explain};
use super::cells::{Cells, Form, is_numeric};
use super::evidence::Evidence;
use super::keyed::Matcher;
use super::report::{CellDifference, ColumnDifference, Retyped, TableDifference};
use super::rows::{Batches, positions, read};
use super::{Options, SIDES};

/// The comparison so far. The key's columns come first.
pub struct Comparison<'a> {
    pub options: &'a Options,
    pub settings: &'a Settings,
    columns: Vec<(&'a str, Form)>,
    evidence: Vec<Evidence>,
    /// The first differing cells, by their row in A and their column.
    cells: BTreeMap<(i64, usize), CellDifference>,
    pub report: TableDifference,
}

fn names<'s>(schema: &'s Schema, side: &str) -> Result<IndexMap<&'s str, usize>> {
    let mut names = IndexMap::new();
    for (at, name) in schema.fields().iter().map(|field| field.name()).enumerate() {
        if names.insert(name.as_str(), at).is_some() {
            return Err(Error::data(format!("{side} has two columns named `{name}`. Rename one.")).in_column(name));
        }
    }
    Ok(names)
}

pub fn compare(sources: [&dyn Source; 2], options: &Options, settings: &Settings) -> Result<TableDifference> {
    let schemas = sources.map(|source| source.schema());
    let sides = [names(&schemas[0], SIDES[0])?, names(&schemas[1], SIDES[1])?];
    for (at, key) in options.key.iter().enumerate() {
        if let Some((names, side)) = sides.iter().zip(SIDES).find(|(names, _)| !names.contains_key(key.as_str())) {
            let hint = did_you_mean(key, names.keys().copied());
            return Err(Error::data(format!("{side} has no column `{key}` for the key.{hint}")).in_column(key));
        } else if options.key[..at].contains(key) {
            return Err(Error::recipe(format!("The key names `{key}` twice.")).in_column(key));
        }
    }
    let shared = |side: usize, is_shared| {
        let other = &sides[1 - side];
        sides[side].keys().copied().filter(move |name| other.contains_key(name) == is_shared)
    };
    let mut report = TableDifference {
        tolerance: options.tolerance,
        key: options.key.clone(),
        columns_only_in: [0, 1].map(|side| shared(side, false).map(String::from).collect()),
        columns_in_same_order: shared(0, true).eq(shared(1, true)),
        ..TableDifference::default()
    };
    let others = shared(0, true).filter(|name| !options.key.iter().any(|key| key == name));
    let mut columns = Vec::new();
    for name in options.key.iter().map(String::as_str).chain(others) {
        let [a, b] = [0, 1].map(|side| schemas[side].field(sides[side][name]).data_type());
        let types = [a, b].map(Type::of);
        if types[0] != types[1] {
            let matters = !(types.contains(&Type::Null) || types.into_iter().all(is_numeric));
            report.types.push(Retyped { column: name.into(), types, matters });
        }
        columns.push((name, Form::of(a, b)));
    }
    let evidence = columns.iter().map(|&(_, form)| Evidence::new(form, columns.len())).collect();
    let mut comparison = Comparison { options, settings, columns, evidence, cells: BTreeMap::new(), report };
    std::thread::scope(|scope| {
        let batches = [0, 1].map(|side| {
            let columns = comparison.columns.iter().map(|&(name, form)| (sides[side][name], form));
            read(scope, sources[side], columns.collect(), settings)
        });
        if options.key.is_empty() {
            comparison.by_position(batches)
        } else {
            Matcher::new(&mut comparison).run(batches)
        }
    })?;
    Ok(comparison.finish())
}

impl Comparison<'_> {
    /// Counts rows that have been read, and lets the caller stop the work.
    pub fn count(&mut self, side: usize, rows: usize) -> Result<()> {
        self.report.rows[side] += rows as u64;
        self.settings.report(Progress { stage: "comparing", rows: self.report.rows[0], total: None })
    }

    fn by_position(&mut self, mut sides: [Batches; 2]) -> Result<()> {
        let mut held = [None, None];
        loop {
            for side in 0..2 {
                if held[side].as_ref().is_none_or(|batch: &RecordBatch| batch.num_rows() == 0) {
                    held[side] = sides[side].next().transpose()?;
                    self.count(side, held[side].as_ref().map_or(0, RecordBatch::num_rows))?;
                }
            }
            match &mut held {
                [Some(a), Some(b)] => {
                    let rows = a.num_rows().min(b.num_rows());
                    self.compare([&a.slice(0, rows), &b.slice(0, rows)]);
                    [*a, *b] = [&*a, &*b].map(|batch| batch.slice(rows, batch.num_rows() - rows));
                }
                [None, None] => return Ok(()),
                _ => held = [None, None],
            }
        }
    }

    pub fn key_at(&self, batch: &RecordBatch, row: usize) -> Vec<Value> {
        (0..self.options.key.len()).map(|at| Cells::of(batch.column(at)).get(row).value(self.columns[at].1)).collect()
    }

    /// Compares rows that have been matched up.
    pub fn compare(&mut self, batches: [&RecordBatch; 2]) {
        let places = batches.map(positions);
        self.report.rows_compared += places[0].len() as u64;
        for at in self.options.key.len()..self.columns.len() {
            let ((name, form), cells) = (self.columns[at], batches.map(|batch| Cells::of(batch.column(at))));
            for (row, &place) in places[0].iter().enumerate() {
                let pair = cells.map(|cells| cells.get(row));
                let is_early = |cells: &BTreeMap<_, _>| {
                    cells.len() < self.options.show
                        || cells.last_key_value().is_some_and(|(last, _)| (place, at) < *last)
                };
                if !self.evidence[at].add(pair, place, self.options) && is_early(&self.cells) {
                    let (rows, values) =
                        (places.map(|places| places[row] as u64 + 1), pair.map(|cell| cell.value(form)));
                    let cell = CellDifference { column: name.into(), rows, key: self.key_at(batches[0], row), values };
                    self.cells.insert((place, at), cell);
                    if self.cells.len() > self.options.show {
                        self.cells.pop_last();
                    }
                }
            }
        }
    }

    fn finish(self) -> TableDifference {
        let Self { columns, evidence, cells, mut report, options, .. } = self;
        let differing = || columns.iter().map(|(name, _)| *name).zip(&evidence).filter(|(_, it)| it.differing > 0);
        let in_a: HashMap<_, _> = differing().map(|(name, evidence)| (evidence.sides[0].sequence, name)).collect();
        let is_shuffled =
            options.key.is_empty() && differing().all(|(_, it)| it.sides[0].contents == it.sides[1].contents);
        for (name, evidence) in differing() {
            let (mut causes, relation) = explain(evidence);
            if let Some(other) = in_a.get(&evidence.sides[1].sequence) {
                let words =
                    format!("B's holds the values of A's `{other}`, as when levels or columns go in another order");
                causes = vec![Cause { kind: CauseKind::OtherColumn, words }];
            } else if is_shuffled && causes.is_empty() {
                let words = "the same values in another order of rows: match them by a key".into();
                causes.push(Cause { kind: CauseKind::RowOrder, words });
            }
            report.columns.push(ColumnDifference {
                column: name.into(),
                cells: evidence.differing,
                missing_only_in: evidence.missing_only,
                largest: Some(evidence.largest).filter(|&largest| largest > 0.0 && largest.is_finite()),
                causes,
                relation,
            });
        }
        report.columns_compared = columns.len();
        report.cells_within_tolerance = evidence.iter().map(|evidence| evidence.close).sum();
        report.cells = cells.into_values().collect();
        report.same = report.columns.is_empty()
            && report.rows == [report.rows_compared; 2]
            && report.columns_only_in.iter().all(Vec::is_empty)
            && !report.types.iter().any(|retyped| retyped.matters);
        report
    }
}
