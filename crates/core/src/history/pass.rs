//! What every pass does: reads its sources, checks that history isn't forgotten, and sorts.

use std::collections::HashSet;
use std::ops::Range;
use std::sync::Mutex;

use super::axis::Axis;
use super::passes::Planned;
use super::reader::{Reader, Words};
use super::shuffle::{Partitions, Route, deal, partitions_for};
use super::sort::{Logic, Sorter, TIME};
use super::sources::{Made, Rows};
use super::staged::{Context, History};
use super::tape::{Store, Tape};
use super::word::{Decoder, Encoder, MISSING, Word, has_gaps, level};
use crate::error::{Error, Result};
use crate::graph::{Graph, NodeId};
use crate::parallel::{Settings, lock};
use crate::plan::{Check, Effect, Keyed, Outcome, When, Work};
use crate::run::Summary;
use crate::simd::vectorised;
use crate::source::Source;
use crate::types::{Type, Value};

/// One pass, ready to run.
pub struct Pass<'p, 'a> {
    pub planned: Planned<'p>,
    pub keyed: &'p Keyed,
    /// Those to compute.
    pub outcomes: Vec<&'p Outcome>,
    pub input: &'p Rows<'a>,
    pub context: &'p Context<'a>,
    /// Whether a later pass reads the history, which then needs this one's columns too.
    pub history_goes_on: bool,
    pub store: &'p Store,
    pub settings: &'p Settings,
}

/// The sources after a pass.
pub struct Passed<'a> {
    pub input: Rows<'a>,
    pub history: Option<Rows<'a>>,
    /// The greatest age of a match, and what the summary says of it.
    pub oldest: Option<(f64, String)>,
}

/// What was seen of one source.
pub struct Seen {
    pub routes: Vec<Route>,
    pub summary: Summary,
    /// The earliest and the latest point, or an empty range.
    pub times: (i64, i64),
}

/// The history's rows and the input's, in partitions.
pub struct Gathered {
    pub partitions: Partitions,
    pub history: Option<Seen>,
    pub input: Seen,
    pub decoder: Decoder,
}

/// Marks the nodes that can't be computed from `source`.
pub fn absent(graph: &Graph, source: &dyn Source) -> Vec<bool> {
    let (schema, mut marks) = (source.schema(), Vec::new());
    let names: HashSet<_> = schema.fields().iter().map(|field| field.name().as_str()).collect();
    graph.spread(&mut marks, |name| !names.contains(name));
    marks
}

pub fn name_entity(keyed: &Keyed, key: &[Value]) -> String {
    let keys = keyed.grouping.by.iter().zip(key);
    let named: Vec<_> = keys.map(|((name, _), value)| format!("`{name}` = {}", value.quoted())).collect();
    if named.is_empty() { "the series".into() } else { named.join(", ") }
}

pub fn in_source(what: &str, mut error: Error) -> Error {
    error.message = format!("In {what}: {}", error.message);
    error
}

impl Planned<'_> {
    /// The checks that decide which rows take part in a pass and whether their `nodes` are valid. If the rows end
    /// there, the other checks too.
    pub fn checks(&self, keyed: &Keyed, absent: &[bool], is_history: bool, nodes: &[Option<NodeId>]) -> Vec<Check> {
        let (graph, skipped, all) = (self.graph, self.skipped(), keyed.reshapes());
        // The history is trimmed as the fit's rows were, or new rows would have another past than training had.
        let trims = |check: &Check| {
            is_history && check.when == When::Fit && check.effect.removes_rows() && !absent[check.rows.index()]
        };
        let checks =
            keyed.checks.iter().filter(|check| (check.when != skipped || trims(check)) && !graph[check.rows].pending);
        let is_rule = |check: &Check| check.effect == Effect::Dropped || (all && check.subject.is_none());
        let live =
            graph.reach(nodes.iter().flatten().copied().chain(checks.clone().filter(|c| is_rule(c)).map(|c| c.rows)));
        let applies = |check: &&Check| {
            let is_live = check.subject.is_some_and(|subject| live[subject.index()]);
            let matters = check.effect == Effect::Rejected || (is_live && (all || check.effect == Effect::Refused));
            is_rule(check) || (matters && !absent[check.rows.index()])
        };
        checks.filter(applies).cloned().collect()
    }
}

impl<'a> Pass<'_, 'a> {
    pub fn history(&self) -> Option<&Rows<'a>> {
        if let History::Earlier(rows) = &self.context.history { Some(rows) } else { None }
    }

    pub fn locate(&self, error: Error) -> Error {
        if error.step.is_some() { error } else { self.planned.recipe.locate(Some(self.keyed.step), error) }
    }

    /// Whether a tie that would change a result is an error.
    pub fn minds_ties(&self) -> bool {
        self.context.unordered && !self.keyed.grouping.any_ties
    }

    pub fn axis(&self) -> Axis {
        self.keyed.grouping.axis
    }

    /// There is always one key column, even for a single series.
    pub fn keys(&self) -> Range<usize> {
        TIME + 1..TIME + 1 + self.keyed.grouping.by.len().max(1)
    }

    pub fn key_types(&self) -> Vec<Type> {
        self.keyed.grouping.by.iter().map(|&(_, node)| self.planned.graph[node].ty).collect()
    }

    /// The node of the time, of each key, and of each column that breaks ties.
    pub fn leading(&self) -> Vec<Option<NodeId>> {
        let (grouping, node) = (&self.keyed.grouping, |&(_, node): &(String, NodeId)| Some(node));
        let mut nodes = vec![grouping.order.first().and_then(node)];
        nodes.extend(grouping.by.iter().map(node));
        nodes.resize(self.keys().end, None);
        nodes.extend(grouping.order.iter().skip(1).map(node));
        nodes
    }

    /// As a message names an entity.
    pub fn entity(&self, key: &[Word], decoder: &Decoder) -> String {
        name_entity(self.keyed, &self.key_values(key, decoder))
    }

    pub fn key_values(&self, key: &[Word], decoder: &Decoder) -> Vec<Value> {
        self.key_types().into_iter().zip(key).map(|(ty, &word)| decoder.value(word, ty)).collect()
    }

    pub fn as_of(&self) -> Result<i64> {
        self.axis().given_as_of(self.context.as_of.as_deref(), self.planned.recipe.zone())
    }

    /// Reads `nodes`, with the checks that they need.
    pub fn reader<'r>(&'r self, graph: &Graph, source: &'r dyn Source, nodes: &[Option<NodeId>]) -> Result<Reader<'r>> {
        let is_history = self.history().is_some_and(|rows| std::ptr::addr_eq(&**rows, source));
        let checks = Planned { graph, ..self.planned }.checks(self.keyed, &absent(graph, source), is_history, nodes);
        Reader::new(self.planned.recipe, graph, source, checks, nodes)
    }

    /// Makes times into points and equal keys into equal words. A row that lacks either gets no key at all.
    pub fn settle(&self, words: &mut Words, axis: Axis) -> (i64, i64) {
        let (keys, len) = (self.keys(), words.len);
        words.columns[..keys.end].iter_mut().for_each(|column| _ = column.get_or_insert_with(|| vec![0; len]));
        let mut columns = words.columns[..keys.end].iter_mut().flatten();
        let (times, mut keys) = (columns.next().expect("a time"), columns.collect::<Vec<_>>());
        axis.place(times);
        let range = vectorised(
            #[inline(always)]
            || {
                let or = |time: Word, otherwise| if time == MISSING { otherwise } else { time as i64 };
                let (mut low, mut high) = (i64::MAX, i64::MIN);
                for &time in times.iter() {
                    (low, high) = (low.min(or(time, i64::MAX)), high.max(or(time, i64::MIN)));
                }
                (low, high)
            },
        );
        for (key, ty) in keys.iter_mut().zip(self.key_types()).filter(|(_, ty)| *ty == Type::Float) {
            key.iter_mut().for_each(|word| *word = level(*word, ty));
        }
        if has_gaps(times) || keys.iter().any(|key| has_gaps(key)) {
            for (row, time) in times.iter_mut().enumerate() {
                if *time == MISSING || keys.iter().any(|key| key[row] == MISSING) {
                    *time = 0;
                    keys.iter_mut().for_each(|key| key[row] = MISSING);
                }
            }
        }
        range
    }

    /// Adds a source's rows to the partitions, less those after `until`. `prepare` settles each part.
    pub fn add(
        &self,
        partitions: &mut Partitions,
        (reader, encoder): (&Reader, &Encoder),
        until: i64,
        prepare: impl Fn(&mut Words) -> (i64, i64) + Sync,
    ) -> Result<Seen> {
        let (count, times, mut routes) = (partitions.count(), Mutex::new((i64::MAX, i64::MIN)), Vec::new());
        let work = |mut words: Words| {
            widen(&times, prepare(&mut words));
            deal(words, self.keys(), until, count, self.store)
        };
        let summary = reader.read(encoder, self.settings, work, |dealt| {
            routes.push(partitions.add(dealt));
            Ok(())
        })?;
        Ok(Seen { routes, summary, times: *lock(&times) })
    }

    /// The readers of the history and of the input. A label that only the history has is missing in the input.
    pub fn readers(&self, values: &[NodeId]) -> Result<(Option<Reader<'_>>, Reader<'_>)> {
        let (graph, mut nodes) = (self.planned.graph, self.leading());
        let first = nodes.len();
        nodes.extend(values.iter().copied().map(Some));
        let history = self.history().map(|rows| self.reader(graph, &**rows, &nodes)).transpose();
        let history = history.map_err(|error| in_source("the history", error))?;
        let absent = absent(graph, &**self.input);
        for node in &mut nodes[first..] {
            let mut readers = self.outcomes.iter().filter(|outcome| outcome.from == *node);
            if readers.all(|outcome| outcome.is_delayed) && !matches!(self.context.history, History::Unsaid) {
                node.take_if(|node| absent[node.index()] && self.lacks_only_labels(*node));
            }
        }
        Ok((history, self.reader(graph, &**self.input, &nodes)?))
    }

    fn lacks_only_labels(&self, node: NodeId) -> bool {
        let (Planned { graph, plan, .. }, schema) = (self.planned, self.input.schema());
        let is_known =
            |name: &str| schema.index_of(name).is_ok() || plan.label_inputs.iter().any(|label| label == name);
        graph.inputs(&graph.reach([node])).all(is_known)
    }

    /// Reads the history, then the input, with these `values` after the [leading](Pass::leading) columns.
    pub fn gather(&self, values: &[NodeId], until: i64) -> Result<Gathered> {
        let rows = self.history().into_iter().chain([self.input]).map(|rows| rows.rows()).sum();
        let mut partitions = Partitions::new(partitions_for(rows), self.leading().len() + values.len());
        let (encoder, (history, input)) = (Encoder::default(), self.readers(values)?);
        let mut add =
            |reader| self.add(&mut partitions, (&reader, &encoder), until, |words| self.settle(words, self.axis()));
        let history = history.map(&mut add).transpose().map_err(|error| in_source("the history", error))?;
        let input = add(input)?;
        self.refuse_a_late_start(input.times)?;
        Ok(Gathered { partitions, history, input, decoder: encoder.finish() })
    }

    pub fn refuse_a_late_start(&self, (earliest, latest): (i64, i64)) -> Result<()> {
        let (Some(start), History::Unsaid, true) = (&self.keyed.start, &self.context.history, earliest <= latest)
        else {
            return Ok(());
        };
        // The fit's start was learned as a float.
        let number = |value: &Value| value.as_float().or(value.as_count().map(|count| count as f64));
        let (earliest, time) = (self.axis().value(earliest), &self.keyed.grouping.order[0].0);
        if number(&earliest) <= number(start) {
            return Ok(());
        }
        Err(Error::data(format!(
            "This step reads earlier rows, but `{time}` starts at {earliest} here and at {start} in the fit. Pass the earlier \
             rows as `history=` (`--history FILE`), or say that there are none with `history=False` (`--no-history`)."
        ))
        .in_column(time))
    }

    /// What the summary says if the history isn't all earlier than the input, as when it holds the input's rows too.
    pub fn overlap(&self, history: Option<&Seen>, input: &Seen) -> Vec<String> {
        let latest = history.map(|history| history.times.1).filter(|&latest| latest > input.times.0);
        let note = |latest| {
            let (step, [latest, start]) =
                (self.keyed.step + 1, [latest, input.times.0].map(|at| self.axis().value(at)));
            format!(
                "Step {step}: the history runs to {latest}, past the input's start at {start}. A row in both counts twice."
            )
        };
        latest.map(note).into_iter().collect()
    }

    /// Feeds each partition, in order, to a `logic` that gives `width` columns.
    pub fn sort<L: Logic>(
        &self,
        partitions: Partitions,
        decoder: &Decoder,
        (width, per_row): (usize, bool),
        logic: impl Fn() -> L + Sync,
    ) -> Result<Partitions> {
        let ties = self.leading().into_iter().enumerate().skip(self.keys().end);
        let ties: Vec<_> = ties.filter_map(|(at, node)| Some((at, self.planned.graph[node?].ty))).collect();
        let room = self.context.memory(self.settings) / 4 / self.settings.threads.max(1) as u64;
        self.store.start_new_file();
        let sorted = partitions.map(self.settings, |tapes, tick| {
            // Each column twice, the results, and what the sort itself needs.
            let row_bytes = 8 * (2 * tapes.len() + width + 4) as u64;
            let run_rows = (room / row_bytes).clamp(4096, 1 << 30) as usize;
            let (keys, ties, store) = (self.keys(), ties.clone(), self.store);
            let sorter = Sorter { keys, ties, reversed_from: None, decoder, store, run_rows, width, per_row, tick };
            if self.minds_ties() && !matches!(self.keyed.work, Work::Join(_)) {
                return self.run_both_ways(sorter, tapes, &logic);
            }
            sorter.run(tapes, &mut logic())
        });
        self.store.start_new_file();
        sorted
    }

    /// Takes tied rows in the order of their values, then in the opposite one, and fails if that changes a result.
    fn run_both_ways<L: Logic>(
        &self,
        mut sorter: Sorter,
        tapes: Vec<Tape>,
        logic: impl Fn() -> L,
    ) -> Result<Vec<Tape>> {
        let named = sorter.ties.len();
        sorter.ties.extend((self.leading().len()..tapes.len()).map(|column| (column, Type::Integer)));
        let results = sorter.run(tapes.clone(), &mut logic())?;
        sorter.reversed_from = Some(named);
        for ((ours, other), outcome) in results.iter().zip(sorter.run(tapes.clone(), &mut logic())?).zip(&self.outcomes)
        {
            let (ours, other) = (ours.read(0..ours.len())?, other.read(0..other.len())?);
            let Some(row) = ours.iter().zip(&other).position(|(a, b)| a != b) else { continue };
            let keys = if sorter.per_row { &tapes[self.keys()] } else { &results[..self.key_types().len()] };
            let key = keys.iter().map(|key| Ok(key.read(row..row + 1)?[0])).collect::<Result<Vec<_>>>()?;
            let (name, entity) = (&outcome.column, self.entity(&key, sorter.decoder));
            let option = if sorter.per_row { "order_by" } else { "time" };
            return Err(Error::data(format!(
                "`{name}` depends on the order of rows that are tied (for {entity}), and this table has no order. Add a \
                 column that tells them apart to `{option}`, or set `ties: any`."
            ))
            .in_column(name));
        }
        Ok(results)
    }

    /// The outcomes, given a tape for each. Where the rows are new, they also go by the names that the recipe gave them.
    pub fn made(&self, tapes: Vec<Tape>, decoder: &Decoder) -> Made {
        let named = |name: fn(&Outcome) -> &String| {
            self.outcomes
                .iter()
                .zip(&tapes)
                .map(move |(outcome, tape)| (name(outcome).clone(), outcome.ty, tape.clone()))
        };
        let shown = named(|outcome| &outcome.column).filter(|_| self.keyed.reshapes());
        Made { columns: shown.chain(named(|outcome| &outcome.name)).collect(), decoder: decoder.clone() }
    }

    /// What has become of the input's rows by the end of this pass, given what its own checks counted.
    pub fn account(&self, summary: Summary) -> Summary {
        Summary { notes: self.input.notes(), ..summary.after(self.input.earlier()) }
    }
}

pub fn widen(range: &Mutex<(i64, i64)>, (low, high): (i64, i64)) {
    let mut range = lock(range);
    *range = (range.0.min(low), range.1.max(high));
}
