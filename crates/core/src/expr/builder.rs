//! Adds an expression's nodes to the graph, and keeps track of the rows on which Spark would raise.

use std::borrow::Cow;
use std::collections::HashMap;

use super::kernel::{Function, Nullable};
use super::literal::Unit;
use super::{Compiled, Failure, Scope};
use crate::column::Column;
use crate::error::{Error, Result};
use crate::graph::NodeId;
use crate::ops::Op;
use crate::time::Zone;
use crate::types::{Type, Value};

/// A compiled part of an expression.
#[derive(Clone, Copy)]
pub struct Term {
    pub node: NodeId,
    pub ty: Type,
    /// An interval is an integer of months or microseconds. This is its last field.
    pub interval: Option<Unit>,
    /// A time literal with no zone of its own, which may meet either kind of time.
    pub is_local: bool,
    /// What can go wrong in evaluating it, as a place in `Builder::faults`.
    faults: usize,
    /// Whether it may have a value on a row where a part of it fails.
    hides_failures: bool,
}

impl Term {
    pub fn with_interval(self, interval: Option<Unit>) -> Self {
        Self { interval, ..self }
    }

    pub fn local(self, is_local: bool) -> Self {
        Self { is_local, ..self }
    }
}

/// The two texts of a [`Failure`].
#[derive(Clone, PartialEq)]
pub struct Problem(pub Cow<'static, str>, pub &'static str);

impl Problem {
    pub const fn new(problem: &'static str, advice: &'static str) -> Self {
        Self(Cow::Borrowed(problem), advice)
    }
}

/// Rows where a function gave null for arguments that weren't.
#[derive(Clone)]
struct Fault {
    rows: NodeId,
    /// The problem and an example, if Spark raises there.
    raises: Option<(Problem, NodeId)>,
}

pub struct Builder<'a> {
    scope: &'a mut dyn Scope,
    faults: Vec<Vec<Fault>>,
    columns: HashMap<NodeId, String>,
    /// The function being compiled, for messages.
    pub function: String,
}

impl<'a> Builder<'a> {
    pub fn new(scope: &'a mut dyn Scope) -> Self {
        Self { scope, faults: vec![Vec::new()], columns: HashMap::new(), function: "cast".into() }
    }

    pub fn column(&mut self, name: &str) -> Result<Term> {
        let node = self.scope.column(name)?;
        let term = self.enter(node);
        if term.ty == Type::Other {
            let message = format!("`{name}` is {}, so an expression can't use it.", term.ty);
            return Err(Error::recipe(message).in_column(name));
        }
        if self.value(term).is_none() {
            self.columns.insert(term.node, name.into());
        }
        Ok(term)
    }

    /// A column as an expression sees it.
    pub fn enter(&mut self, column: NodeId) -> Term {
        let term = self.term(column);
        match term.ty {
            Type::Null => self.null(Type::Null),
            Type::Float if !self.is(term, &Function::MissingToNull) => {
                self.call(Function::MissingToNull, &[term], Type::Float)
            }
            _ => term,
        }
    }

    /// An input read as floats, so that it may hold fractions that the fit's didn't.
    pub fn input_as_float(&mut self, term: Term) -> Option<Term> {
        let graph = self.scope.graph();
        let floats = graph[term.node].input().is_some().then(|| graph.float(term.node))?;
        let node = self.enter(floats).node;
        Some(Term { node, ty: Type::Float, ..term })
    }

    fn term(&mut self, node: NodeId) -> Term {
        Term {
            node,
            ty: self.scope.graph()[node].ty,
            interval: None,
            is_local: false,
            faults: 0,
            hides_failures: false,
        }
    }

    fn is(&mut self, term: Term, function: &Function) -> bool {
        matches!(&self.scope.graph()[term.node].op, Op::Function(found) if found == function)
    }

    pub fn constant(&mut self, value: Value) -> Term {
        let ty = value.ty();
        let node = self.scope.graph().constant(value, ty);
        self.term(node)
    }

    pub fn integer(&mut self, n: i64) -> Term {
        self.constant(Value::Integer(n))
    }

    pub fn float(&mut self, x: f64) -> Term {
        self.constant(Value::Float(x))
    }

    pub fn null(&mut self, ty: Type) -> Term {
        let node = self.scope.graph().constant(Value::Null, ty);
        self.term(node)
    }

    /// The term's value, if it is the same on every row.
    pub fn value(&mut self, term: Term) -> Option<Value> {
        self.constant_at(term.node).filter(|_| self.faults[term.faults].iter().all(|fault| fault.raises.is_none()))
    }

    fn constant_at(&mut self, node: NodeId) -> Option<Value> {
        if let Op::Constant(value) = &self.scope.graph()[node].op { Some(value.clone()) } else { None }
    }

    pub fn recipe_zone(&self) -> Option<Zone> {
        self.scope.zone().cloned()
    }

    /// The recipe's zone, without which `term` can't be used here.
    pub fn zone(&mut self, term: Term) -> Result<Zone> {
        self.recipe_zone().ok_or_else(|| {
            self.reject(term, "depends on a time zone", " Add one to the recipe, as in `timezone: Asia/Shanghai`.")
        })
    }

    /// "`upper` {complaint}: it is given `tags`, which is empty.{advice}"
    pub fn reject(&mut self, term: Term, complaint: &str, advice: &str) -> Error {
        let given = self.describe(term);
        self.blame(term, format!("`{}` {complaint}: it is given {given}.{advice}", self.function))
    }

    pub fn blame(&self, term: Term, message: String) -> Error {
        let error = Error::recipe(message);
        if let Some(name) = self.columns.get(&term.node) { error.in_column(name) } else { error }
    }

    pub fn describe(&mut self, term: Term) -> String {
        match (term.interval, self.value(term), self.columns.get(&term.node)) {
            (Some(_), ..) => "an interval".into(),
            (_, Some(value), _) => format!("{} ({})", value.quoted(), term.ty),
            (_, _, Some(name)) => format!("`{name}` ({})", term.ty),
            _ if term.ty == Type::Other => format!("a column {}", term.ty),
            _ => term.ty.to_string(),
        }
    }

    /// A node for `function`, or its result if that is known already.
    fn node(&mut self, function: Function, args: &[NodeId], ty: Type) -> NodeId {
        let constants: Vec<_> = args.iter().map(|&arg| self.constant_at(arg)).collect();
        let graph = self.scope.graph();
        if constants.iter().all(Option::is_some) {
            let mut columns: Vec<_> = args.iter().map(|&arg| Column::new(graph[arg].ty)).collect();
            columns.iter_mut().zip(constants.iter().flatten()).for_each(|(column, value)| column.push(value));
            let mut out = Column::new(ty);
            function.apply(&columns.iter().collect::<Vec<_>>(), &mut out);
            let is_nan = matches!(&out, Column::Floats(values) if values[0].is_nan() && !values[0].is_null());
            return graph.constant(if is_nan { Value::Float(f64::NAN) } else { out.value(0, ty) }, ty);
        }
        let decides = function == Function::Or;
        match (&function, &constants[..]) {
            (Function::And | Function::Or, [Some(Value::Boolean(known)), _]) => args[usize::from(*known != decides)],
            (Function::And | Function::Or, [_, Some(Value::Boolean(known))]) => args[usize::from(*known == decides)],
            (Function::If, [Some(known), ..]) => args[if *known == Value::Boolean(true) { 1 } else { 2 }],
            _ => graph.call(function, args, ty),
        }
    }

    fn test(&mut self, function: Function, args: &[NodeId]) -> NodeId {
        self.node(function, args, Type::Boolean)
    }

    /// True where `node` is `truth`, and never null.
    fn holds(&mut self, node: NodeId, truth: bool) -> NodeId {
        let node = if truth { node } else { self.test(Function::Not, &[node]) };
        let no = self.constant(Value::Boolean(false)).node;
        self.test(Function::Coalesce, &[node, no])
    }

    /// Calls a function whose arguments have the types that its kernel takes.
    pub fn call(&mut self, function: Function, args: &[Term], ty: Type) -> Term {
        let nodes: Vec<_> = args.iter().map(|arg| arg.node).collect();
        let mut order = nodes.iter().copied().zip(args.iter().map(|arg| arg.faults)).collect::<Vec<_>>();
        if function.divides() {
            order.reverse();
        }
        let needed = order.iter().rposition(|&(_, faults)| faults != 0).map_or(0, |last| last + 1);
        let (mut faults, mut reached) = (Vec::new(), self.constant(Value::Boolean(true)).node);
        for position in 0..needed {
            if position > 0 {
                reached = self.reaches(&function, position, order[0].0, order[position - 1].0, reached);
            }
            for fault in self.faults[order[position].1].clone() {
                let rows = self.test(Function::And, &[reached, fault.rows]);
                self.merge(&mut faults, Fault { rows, ..fault });
            }
        }
        let can_fail = faults.iter().any(|fault| fault.raises.is_some());
        let hides_failures = can_fail && (!function.is_strict() || args.iter().any(|arg| arg.hides_failures));
        let node = self.node(function, &nodes, ty);
        Term { faults: self.keep(faults), hides_failures, ..self.term(node) }
    }

    /// The rows on which Spark evaluates an argument, given those on which it evaluates the one before.
    fn reaches(&mut self, function: &Function, position: usize, first: NodeId, last: NodeId, before: NodeId) -> NodeId {
        let stops = match function {
            Function::If if position == 1 => return self.holds(first, true),
            Function::If => return self.test(Function::Not, &[before]),
            Function::And => self.holds(last, false),
            Function::Or => self.holds(last, true),
            Function::Coalesce => {
                let goes_on = self.test(Function::IsNull, &[last]);
                return self.test(Function::And, &[before, goes_on]);
            }
            _ if function.is_eager() => return before,
            _ => self.test(Function::IsNull, &[last]),
        };
        let goes_on = self.test(Function::Not, &[stops]);
        self.test(Function::And, &[before, goes_on])
    }

    /// Faults of one kind become one, so that a long expression has no more of them than a short one.
    fn merge(&mut self, faults: &mut Vec<Fault>, new: Fault) {
        if self.constant_at(new.rows) == Some(Value::Boolean(false)) {
            return;
        }
        let graph = self.scope.graph();
        let kind =
            |fault: &Fault| fault.raises.as_ref().map(|(problem, example)| (problem.clone(), graph[*example].ty));
        let Some(old) = faults.iter_mut().find(|old| kind(old) == kind(&new)) else { return faults.push(new) };
        if let (Some((_, example)), Some((_, other))) = (&mut old.raises, new.raises)
            && *example != other
        {
            let ty = graph[other].ty;
            *example = self.node(Function::If, &[old.rows, *example, other], ty);
        }
        if old.rows != new.rows {
            old.rows = self.test(Function::Or, &[old.rows, new.rows]);
        }
    }

    fn keep(&mut self, faults: Vec<Fault>) -> usize {
        if faults.is_empty() {
            return 0;
        }
        self.faults.push(faults);
        self.faults.len() - 1
    }

    /// Marks the rows where `result` is null though no `input` is. With a `problem` they fail, and the first input is
    /// the example. With none they are counted as made missing.
    pub fn watch(&mut self, result: Term, inputs: &[Term], problem: Option<Problem>) -> Term {
        let nodes: Vec<_> = [result].iter().chain(inputs).map(|term| term.node).collect();
        let rows = self.test(Function::MadeNull, &nodes);
        let mut faults = self.faults[result.faults].clone();
        self.merge(&mut faults, Fault { rows, raises: problem.map(|problem| (problem, inputs[0].node)) });
        Term { faults: self.keep(faults), ..result }
    }

    /// [`Self::call`], for a function that gives null where Spark raises.
    pub fn checked(&mut self, function: Function, args: &[Term], ty: Type, problem: Problem) -> Term {
        let result = self.call(function, args, ty);
        self.watch(result, args, Some(problem))
    }

    /// Fails if `term` does so on every row.
    pub fn check_constant(&mut self, term: Term) -> Result<Term> {
        for Fault { rows, raises } in self.faults[term.faults].clone() {
            if let Some((Problem(problem, advice), example)) = raises
                && self.constant_at(rows) == Some(Value::Boolean(true))
                && let Some(example) = self.constant_at(example)
            {
                let example = example.quoted();
                return Err(Error::recipe(format!("Constants such as {example} {problem}. Correct it, or {advice}.")));
            }
        }
        Ok(term)
    }

    pub fn finish(mut self, mut term: Term) -> Result<Compiled> {
        self.check_constant(term)?;
        if term.interval.is_some() {
            return Err(Error::recipe(
                "The expression gives an interval, which a column can't hold. For a number, use `datediff(end, start)` \
                 or `timestampdiff(second, start, end)`.",
            ));
        }
        let is_clean = self.is(term, &Function::MissingToNull) || self.columns.contains_key(&term.node);
        if matches!(term.ty, Type::Float | Type::Text) && !is_clean {
            let cleaned = self.call(Function::MissingToNull, &[term], term.ty);
            term = self.watch(cleaned, &[term], None);
        }
        let (mut failures, mut lost, mut failed) = (Vec::new(), None, self.constant(Value::Boolean(false)).node);
        for Fault { rows, raises } in std::mem::take(&mut self.faults[term.faults]) {
            let Some((Problem(problem, advice), example)) = raises else {
                lost = Some(rows);
                continue;
            };
            // Spark stops at a row's first failure.
            let is_first = self.test(Function::Not, &[failed]);
            let first = self.test(Function::And, &[is_first, rows]);
            failures.push(Failure { rows: first, example, problem: problem.into(), advice: advice.into() });
            failed = self.test(Function::Or, &[failed, rows]);
        }
        let null = self.null(term.ty).node;
        let value =
            if term.hides_failures { self.node(Function::If, &[failed, null, term.node], term.ty) } else { term.node };
        let made_missing = lost.map(|lost| {
            let (is_null, succeeded) = (self.test(Function::IsNull, &[value]), self.test(Function::Not, &[failed]));
            let lost = self.test(Function::And, &[lost, succeeded]);
            self.test(Function::And, &[lost, is_null])
        });
        Ok(Compiled { value, failures, made_missing })
    }
}
