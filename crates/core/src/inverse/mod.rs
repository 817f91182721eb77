//! The way back. It is a plan like any other, whose inputs are the recipe's outputs, so every engine can run it.

mod route;
mod smearing;

use std::collections::HashMap;

use indexmap::IndexMap;
use indexmap::map::Entry;
pub use route::{Inverse, Route};
use smearing::{Exponential, is_exponential};

use crate::error::{Error, Result};
use crate::fitted::Fitted;
use crate::graph::{Graph, NodeId};
use crate::levels::Levels;
use crate::ops::{Curve, Op};
use crate::plan::{Check, Effect, Field, Form, Link, Plan, Problem, Role, Trail, Undo, When, identifier};
use crate::recipe::{Invalid, Recipe};
use crate::types::{Type, Value};

impl Fitted {
    /// Learns how much to add to predictions made of a logged target, so that their total is right. `actual` and
    /// `predicted` are as the model saw them. Replaces an earlier calibration.
    pub fn calibrate(&self, actual: &[f64], predicted: &[f64]) -> Result<Self> {
        Ok(self.with_smearing(self.exponential()?.factor(actual, predicted)?))
    }

    fn exponential(&self) -> Result<Exponential> {
        let (target, route) = self.target_route()?;
        Exponential::of(&route).ok_or_else(|| {
            let message = format!(
                "Smearing corrects predictions of a log, so `{}` must go through one `log` step (not `signed`), and \
                 otherwise only be scaled. It is {}.",
                target.name, target.formula
            );
            Error::recipe(message).in_column(&target.name)
        })
    }

    fn target_route(&self) -> Result<(&Field, Route<'_>)> {
        let Some((target, _)) = self.plan().outputs.iter().find(|(_, role)| *role == Role::Target) else {
            return Err(Error::recipe("The recipe has no `target`. Name one, or use `inverse_transform`."));
        };
        let (route, name) = (Route::of(target), &target.name);
        let is_derived = !self.inputs().contains_key(route.origin)
            && route.links.iter().all(|link| matches!(link.undo, Undo::Needless));
        let message = match route.stop {
            Some(link) => {
                format!("Predictions of `{name}` can't be turned back: {} can't be undone.", link.label(self.recipe()))
            }
            None if is_derived => format!("`{name}` is {}, and an expression can't be undone.", target.formula),
            None => return Ok((target, route)),
        };
        Err(Error::recipe(format!("{message} Steps such as `log`, `power` and `scale` can.")).in_column(name))
    }

    /// The plan that undoes the recipe for a table with these columns. Of `predictions`, only the target is undone.
    pub(crate) fn inverse(&self, names: &[&str], predictions: bool) -> Result<(Graph, Plan)> {
        let mut outputs: HashMap<_, _> =
            self.plan().outputs.iter().map(|(field, _)| (field.name.as_str(), field)).collect();
        let mut walk = Walk { recipe: self.recipe(), graph: Graph::default(), checks: Vec::new(), smearing: None };
        if predictions {
            let (target, _) = self.target_route()?;
            outputs.retain(|name, _| *name == target.name);
            walk.smearing =
                self.smearing().map(|factor| self.exponential().map(|way| way.correction(factor))).transpose()?;
        }
        if !names.iter().any(|name| outputs.contains_key(name)) {
            let known = self
                .plan()
                .outputs
                .iter()
                .map(|(field, _)| field.name.as_str())
                .filter(|name| outputs.contains_key(name));
            let known = known.take(8).collect::<Vec<_>>().join(", ");
            return Err(Error::data(format!(
                "The input has none of the columns that the recipe gives, such as {known}. Name each as the recipe does."
            )));
        }
        let start = |(place, &name): (usize, &&'_ str)| {
            let route = outputs.get(name).map(|field| Route::of(field));
            Strand { name: name.into(), node: walk.graph.input(name, Type::Null), route, done: 0, places: vec![place] }
        };
        let strands = names.iter().enumerate().map(start).collect();
        let strands = walk.all(strands);
        walk.finish(strands, names)
    }
}

/// A column on its way back.
struct Strand<'a> {
    name: String,
    node: NodeId,
    /// `None` for a column that the recipe doesn't give.
    route: Option<Route<'a>>,
    /// How many of the route's links are undone.
    done: usize,
    /// The input columns that it has come from.
    places: Vec<usize>,
}

impl<'a> Strand<'a> {
    fn next(&self) -> Option<&'a Link> {
        self.route.as_ref()?.links.get(self.done).copied()
    }
}

struct Walk<'a> {
    recipe: &'a Recipe,
    graph: Graph,
    checks: Vec<Check>,
    smearing: Option<Curve>,
}

impl Walk<'_> {
    /// Takes each strand as far as it goes. A flag waits for the rest of its group, and they go on as one.
    fn all<'a>(&mut self, mut moving: Vec<Strand<'a>>) -> Vec<Strand<'a>> {
        let (mut arrived, mut groups) = (Vec::new(), IndexMap::<_, IndexMap<usize, Strand>>::new());
        moving.reverse();
        while let Some(mut strand) = moving.pop() {
            let Some(link) = strand.next() else {
                arrived.push(strand);
                continue;
            };
            let x = if matches!(link.undo, Undo::Needless) { strand.node } else { self.graph.float(strand.node) };
            match &link.undo {
                Undo::Needless | Undo::Impossible => {}
                Undo::Floats(ops, _) => strand.node = self.floats(&strand.name, link, x, ops),
                Undo::Codes(levels, others) => strand.node = self.codes(&strand.name, link, x, levels, others),
                Undo::Flag(meanings, at) => {
                    let key = (link.step, &link.column);
                    let group = groups.entry(key).or_default();
                    // A flag may have a copy, made by a later step's `suffix`.
                    arrived.extend(group.insert(*at, Strand { node: x, ..strand }));
                    if group.len() + 1 == meanings.len() {
                        group.sort_unstable_keys();
                        moving.push(self.flags(link, std::mem::take(group).into_values().collect(), meanings));
                    }
                    continue;
                }
            }
            strand.done += 1;
            moving.push(strand);
        }
        arrived.extend(groups.into_values().flat_map(IndexMap::into_values));
        arrived
    }

    fn curve(&mut self, curve: Curve, x: NodeId) -> NodeId {
        self.graph.add(Op::Curve(curve), &[x], Type::Float)
    }

    fn floats(&mut self, name: &str, link: &Link, x: NodeId, ops: &[Op]) -> NodeId {
        let y = ops.iter().fold(x, |x, op| {
            let y = self.graph.add(op.clone(), &[x], Type::Float);
            self.smearing.clone().filter(|_| is_exponential(op)).map_or(y, |correction| self.curve(correction, y))
        });
        let lost = self.graph.add(Op::Lost, &[x, y], Type::Boolean);
        self.invalid(
            name,
            link,
            lost,
            y,
            Problem::new(
                x,
                "lie outside what this step can give",
                "Give them as the recipe did, not in their first units.",
            ),
        );
        y
    }

    fn codes(&mut self, name: &str, link: &Link, x: NodeId, levels: &Levels, others: &[i32]) -> NodeId {
        let codes = (0..levels.len() as i32).chain(others.iter().copied()).map(|code| Value::Float(code.into()));
        let (codes, whole) = (Levels::new(codes.collect()), self.curve(Curve::Whole, x));
        codes.index(&[Type::Float]);
        let position = self.graph.add(Op::Lookup(codes), &[whole], Type::Float);
        let (y, lost) = (self.pick(link, levels, position), self.graph.add(Op::Lost, &[x, position], Type::Boolean));
        let advice = format!("The codes are the whole numbers from 0 to {}.", levels.len().saturating_sub(1));
        self.invalid(name, link, lost, y, Problem::new(x, "aren't the code of any level", advice));
        self.count_unknown(name, link, position, levels.len(), y);
        y
    }

    fn flags<'a>(&mut self, link: &Link, mut group: Vec<Strand<'a>>, meanings: &Levels) -> Strand<'a> {
        let flags: Vec<_> = group.iter().map(|strand| self.curve(Curve::Whole, strand.node)).collect();
        let position = self.graph.add(Op::Hot, &flags, Type::Float);
        let (y, lost) = (self.pick(link, meanings, position), self.graph.add(Op::Missing, &[position], Type::Boolean));
        let problem = Problem::new(group[0].node, "aren't one-hot", "A row's flags must be 0 but for at most one 1.");
        self.invalid(&format!("{}_*", link.column), link, lost, y, problem);
        if meanings.values().last() == Some(&Value::Null) {
            self.count_unknown(&link.column, link, position, flags.len(), y);
        }
        let places = group.iter().flat_map(|strand| strand.places.clone()).collect();
        let first = group.swap_remove(0);
        Strand { name: link.column.clone(), node: y, done: first.done + 1, places, ..first }
    }

    fn pick(&mut self, link: &Link, levels: &Levels, position: NodeId) -> NodeId {
        let ty = link.levels_type();
        self.graph.add(Op::Pick(levels.as_type(ty)), &[position], ty)
    }

    /// A level that the fit didn't see comes back missing.
    fn count_unknown(&mut self, name: &str, link: &Link, position: NodeId, unknown: usize, subject: NodeId) {
        let unknown = Levels::new(vec![Value::Float(unknown as f64)]);
        unknown.index(&[Type::Float]);
        let found = self.graph.add(Op::Lookup(unknown), &[position], Type::Float);
        let is_known = self.graph.add(Op::Missing, &[found], Type::Boolean);
        let rows = self.graph.add(Op::Untrue, &[is_known], Type::Boolean);
        self.check(name, link, Effect::MadeMissing, rows, subject);
    }

    /// There are no rejects on the way back, so only `invalid: missing` lets such rows by.
    fn invalid(&mut self, name: &str, link: &Link, rows: NodeId, subject: NodeId, problem: Problem) {
        let effect =
            if self.recipe.invalid(link.step) == Invalid::Missing { Effect::MadeMissing } else { Effect::Refused };
        self.check(name, link, effect, rows, subject).problem = Some(problem);
    }

    fn check(&mut self, name: &str, link: &Link, effect: Effect, rows: NodeId, subject: NodeId) -> &mut Check {
        let (step, column, subject) = (link.step, Some(name.into()), Some(subject));
        self.checks.push(Check { step, column, effect, when: When::Always, rows, subject, problem: None });
        self.checks.last_mut().expect("just pushed")
    }

    /// Names the columns. Of several that lead to the same one, that which loses least is used.
    fn finish(mut self, strands: Vec<Strand>, names: &[&str]) -> Result<(Graph, Plan)> {
        let (mut ends, mut notes) = (Vec::new(), IndexMap::<String, Vec<String>>::new());
        for strand in strands {
            let Some(link) = strand.next() else {
                ends.push(strand);
                continue;
            };
            for &place in &strand.places {
                let (name, note) =
                    (names[place], format!("{} is undone only from all of its flags", link.label(self.recipe)));
                notes.entry(note).or_default().push(name.into());
                ends.push(Strand {
                    name: name.into(),
                    node: self.graph.input(name, Type::Null),
                    route: None,
                    done: 0,
                    places: vec![place],
                });
            }
        }
        ends.sort_by_key(|strand| strand.places.iter().min().copied());
        let mut chosen = IndexMap::<String, Strand>::new();
        for strand in ends {
            let whole = strand.route.as_ref().filter(|route| route.stop.is_none());
            let mut rival = match chosen.entry(whole.map_or(&*strand.name, |route| route.origin).into()) {
                Entry::Vacant(free) => {
                    free.insert(strand);
                    continue;
                }
                Entry::Occupied(taken) => taken,
            };
            let cost = |route: &Route| (route.stop.is_some(), route.losses(self.recipe).len(), route.links.len());
            match (&strand.route, &rival.get().route) {
                (Some(ours), Some(theirs)) if std::ptr::eq(ours.origin, theirs.origin) => {
                    if cost(ours) < cost(theirs) {
                        rival.insert(strand);
                    }
                }
                _ => {
                    let (first, second, name) = (&rival.get().name, &strand.name, rival.key());
                    let message = format!("Both `{first}` and `{second}` would come back as `{name}`. Leave one out.");
                    return Err(Error::data(message).in_column(name));
                }
            }
        }
        let output = |(place, (name, strand)): (usize, (String, Strand))| {
            let inverse = strand.route.as_ref().and_then(|route| route.explain(names[strand.places[0]], self.recipe));
            let (formula, losses) =
                inverse.map_or_else(|| (identifier(&name), Vec::new()), |found| (found.formula, found.losses));
            losses.into_iter().for_each(|loss| notes.entry(loss).or_default().push(name.clone()));
            let (node, trail) = (strand.node, Trail::Start(name.as_str().into()));
            let (ty, form, lineage) = (self.graph[node].ty, Form::Plain, Vec::new());
            (Field { name, node, ty, form, formula, lineage, trail, place: (place, 0) }, Role::Kept)
        };
        let outputs = chosen.into_iter().enumerate().map(output).collect();
        let notes = notes.iter().map(|(loss, columns)| format!("{}: {loss}.", listed(columns))).collect();
        Ok((self.graph, Plan { outputs, checks: self.checks, notes, ..Plan::default() }))
    }
}

fn listed(names: &[String]) -> String {
    const MOST_NAMED: usize = 6;
    let named: Vec<_> = names.iter().take(MOST_NAMED).map(|name| format!("`{name}`")).collect();
    let more = if names.len() > MOST_NAMED { format!(" and {} more", names.len() - MOST_NAMED) } else { String::new() };
    format!("{}{more}", named.join(", "))
}
