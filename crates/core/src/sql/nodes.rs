//! Gives each node of the graph its term. Outside expressions, a missing value is always null, and never NaN.

use std::collections::HashMap;

use super::dialect::Dialect;
use super::scope::Scope;
use super::terms::{Refusal, Sql, Term, Written, joined};
use crate::error::{Error, Result};
use crate::expr::{Comparison, Function};
use crate::graph::{Graph, Node, NodeId};
use crate::ops::{Curve, Op};
use crate::plan::{Check, Effect, Field, Form};
use crate::run::{Input, complaint};
use crate::types::Type::{self, Boolean, Float, Integer, Text};
use crate::types::Value;

pub struct Nodes<'a> {
    pub sql: Sql,
    pub scope: &'a Scope<'a>,
    pub graph: &'a Graph,
    /// The table's columns as they are, and those that passes have added.
    pub columns: HashMap<&'a str, Term>,
    /// Whether the table's columns may have other types than the fit's.
    pub checks_types: bool,
    terms: Vec<Option<Term>>,
    /// The [limits](Sql::limits) of each node, by its index.
    pub limits: Vec<(usize, Term, String)>,
}

impl<'a> Nodes<'a> {
    pub fn new(scope: &'a Scope, dialect: Dialect, checks_types: bool) -> Self {
        let (sql, graph) = (Sql::new(dialect), scope.graph);
        let columns = scope.fitted.inputs().iter().map(|(name, &ty)| (name.as_str(), sql.column(ty, name))).collect();
        Self { sql, scope, graph, columns, checks_types, terms: vec![None; graph.len()], limits: Vec::new() }
    }

    /// Makes the terms of `roots`, and of all that they depend on.
    pub fn write(&mut self, roots: impl IntoIterator<Item = NodeId>) -> Result<()> {
        let reached = self.graph.reach(roots);
        for (at, node) in self.graph.nodes().enumerate() {
            if reached[at] && self.terms[at].is_none() {
                self.terms[at] = Some(self.node(node).map_err(|refusal| self.blame(at, &refusal))?);
                self.limits.extend(self.sql.limits.take().into_iter().map(|(rows, why)| (at, rows, why)));
            }
        }
        Ok(())
    }

    /// Names the first column, or else the step, that needs a node.
    fn blame(&self, at: usize, refusal: &Refusal) -> Error {
        let (plan, recipe) = (self.scope.fitted.plan(), self.scope.fitted.recipe());
        let mut needs = vec![false; at];
        needs.push(true);
        self.graph.spread(&mut needs, |_| false);
        let field = self.scope.outputs.iter().find(|field| needs[field.node.index()]);
        let steps = field.iter().flat_map(|field| &field.lineage).map(|(step, _)| *step);
        let step = { steps }.find(|&step| recipe.steps()[step].name == refusal.step);
        let checks = plan.passes.iter().flat_map(|pass| &pass.checks).chain(&plan.checks);
        let step = step.or_else(|| { checks }.find(|check| needs[check.rows.index()])?.step);
        let error = match field {
            Some(Field { name, .. }) => refusal.error(&format!("`{name}`"), self.sql.dialect).in_column(name),
            None => refusal.error("The recipe", self.sql.dialect),
        };
        recipe.locate(step, error)
    }

    /// In whichever type it was made.
    pub fn made(&self, node: NodeId) -> Term {
        self.terms[node.index()].expect("written before it is used")
    }

    /// In the node's own type.
    pub fn term(&self, node: NodeId) -> Term {
        self.sql.convert(self.made(node), self.graph[node].ty)
    }

    fn node(&self, node: &Node) -> Written {
        let (s, args) = (&self.sql, node.args.as_slice());
        let (arg, made) = (|at: usize| self.term(args[at]), |at: usize| self.made(args[at]));
        let refuse = |step, what: &str, advice| Err(Refusal { step, what: what.into(), advice });
        Ok(match &node.op {
            Op::Input(name) if self.scope.fitted.inputs().contains_key(name) => {
                self.read(self.columns[name.as_str()], name, node.ty)
            }
            Op::Input(name) => self.columns[name.as_str()],
            Op::Constant(value) => s.constant(value, node.ty),
            Op::Function(function) => self.function(function, args, node.ty)?,
            Op::Curve(Curve::Flag(position)) => self.flag(args[0], *position as usize),
            Op::Curve(curve) => s.curve(curve, arg(0))?,
            Op::ToFloat => made(0),
            Op::ToInteger => s.cast_to(made(0), Integer),
            Op::FillFrom => self.function(&Function::Coalesce, args, Float)?,
            Op::Lookup(levels) => s.lookup(levels.values(), &(0..args.len()).map(arg).collect::<Vec<_>>()),
            Op::Pick(levels) => s.pick(levels.values(), s.convert(made(0), Integer), node.ty),
            Op::Bucket(edges) => self.passed(args[0], edges),
            Op::Polyline(line) => self.polyline(args[0], line),
            &Op::Hash { buckets, .. } => s.hash(arg(0), buckets),
            Op::MoreThan(most) => {
                let count = joined((0..args.len()).map(|at| format!("CAST({} IS TRUE AS INT)", arg(at))), " + ");
                term!(s, Boolean, "{count} > {most}")
            }
            Op::Missing => s.is_null(made(0)),
            Op::Infinite => s.is_infinite(arg(0)),
            Op::Untrue => s.formula(Boolean, format!("{} IS NOT TRUE", arg(0))),
            Op::Lost => s.formula(Boolean, format!("{} IS NOT NULL AND {} IS NULL", made(0), made(1))),
            Op::Forest(forest) => s.forest(forest, arg(0), &(1..args.len()).map(arg).collect::<Vec<_>>()),
            Op::Call(signature) => {
                refuse("call", &format!("the function `{}`", signature.function), "Write it as a `derive` step.")?
            }
            Op::Returned(_) | Op::RowNumber | Op::Fold(_) | Op::Cell(_) | Op::Hot | Op::Pending | Op::PendingFill => {
                refuse("", "an operation of a fit or an inverse", "Export the fitted file itself.")?
            }
        })
    }

    /// A table's column as a `ty`, and null wherever it is missing.
    pub fn read(&self, column: Term, name: &str, ty: Type) -> Term {
        let s = &self.sql;
        if self.checks_types {
            self.check_type(column, name, ty);
        }
        let x = s.cast_to(column, ty);
        let x = match ty {
            Type::Null | Type::Other => column,
            // The column's collation, or the session's, could make different levels equal.
            Text if !s.is_spark() => s.missing_to_null(term!(s, Text, "CAST({column} AS VARCHAR) COLLATE C")),
            Float | Text => s.missing_to_null(x),
            _ => x,
        };
        let markers = Input::new(name, ty, self.scope.fitted.recipe().read()).markers;
        if markers.is_empty() {
            return x;
        }
        let is_marker = s.is_in(x, &markers);
        term!(s, ty, "CASE WHEN NOT {is_marker} THEN {x} END")
    }

    /// A cast would cut off fractions, bring in the session's zone, or spell levels in another way.
    fn check_type(&self, x: Term, name: &str, ty: Type) {
        let s = &self.sql;
        let zoned = s.dialect.pick("'timestamp'", "'TIMESTAMP WITH TIME ZONE'");
        let texts = s.dialect.pick("'stri', 'varc', 'char'", "'VARC', 'ENUM'");
        let is_other = match ty {
            Type::Null | Type::Other | Float => return,
            Text => term!(s, Boolean, "left(typeof({x}), 4) NOT IN ({texts}) AND {x} IS NOT NULL"),
            Type::Instant => term!(s, Boolean, "typeof({x}) <> {zoned} AND {x} IS NOT NULL"),
            Type::Timestamp => term!(s, Boolean, "typeof({x}) = {zoned} AND {x} IS NOT NULL"),
            Integer | Type::Date => s.formula(Boolean, format!("{x} <> {}", s.cast_to(x, ty))),
            Boolean => term!(s, Boolean, "try_cast({x} AS DOUBLE) NOT IN (0, 1)"),
        };
        s.limit(is_other, &format!("`{name}` must be {}, as it was {ty} in the fit", s.dialect.type_name(ty)));
    }

    fn function(&self, function: &Function, nodes: &[NodeId], ty: Type) -> Written {
        let (s, made) = (&self.sql, |&node: &NodeId| self.made(node));
        let args: Vec<_> = nodes.iter().map(|&node| self.term(node)).collect();
        let x = args[0];
        Ok(match function {
            Function::And => s.formula(ty, joined(&args, " AND ")),
            Function::Or => s.formula(ty, joined(&args, " OR ")),
            Function::Not => term!(s, ty, "NOT {x}"),
            Function::IsNull => s.is_null(made(&nodes[0])),
            Function::Coalesce => s.formula(ty, format!("coalesce({})", joined(&args, ", "))),
            Function::If => s.formula(ty, format!("CASE WHEN {x} THEN {} ELSE {} END", args[1], args[2])),
            Function::MissingToNull if !matches!(self.graph[nodes[0]].op, Op::Function(_) | Op::Constant(_)) => x,
            Function::MissingToNull => s.missing_to_null(x),
            Function::MadeNull => {
                let given = nodes[1..].iter().map(made).filter(|&arg| s.value(arg).is_none_or(|it| it == Value::Null));
                let given = given.map(|arg| format!(" AND {arg} IS NOT NULL"));
                s.formula(ty, format!("{} IS NULL{}", made(&nodes[0]), given.collect::<String>()))
            }
            Function::Compare(comparison) => {
                let operator = match comparison {
                    Comparison::Equal => "=",
                    Comparison::NotEqual => "<>",
                    Comparison::Less => "<",
                    Comparison::LessOrEqual => "<=",
                    Comparison::Greater => ">",
                    Comparison::GreaterOrEqual => ">=",
                };
                s.formula(ty, format!("{x} {operator} {}", args[1]))
            }
            Function::In(members) => s.is_in(x, members.source()),
            &Function::Arithmetic(arithmetic) => {
                let [a, b] = [0, 1].map(|at| s.convert(made(&nodes[at]), if ty == Float { Float } else { Integer }));
                s.arithmetic(arithmetic, a, b)
            }
            &Function::Math(math) => s.math(math, x),
            &Function::Round { places, to_even } => s.round(x, places, to_even),
            &Function::Cast { from, to } => s.cast(made(&nodes[0]), from, to),
            &Function::Text(text) => s.text(text, &args),
            Function::Matches(pattern) => s.matches(x, s.regex(pattern.source())?),
            Function::Extract(pattern, group) => s.extract(x, pattern, *group)?,
            Function::Substitute(pattern, with) => s.substitute(x, pattern, with)?,
            Function::Time(time) => s.time(time, &nodes.iter().map(made).collect::<Vec<_>>()),
            Function::ReadTime(format, reading) => s.read_time(x, format.as_ref(), reading)?,
            Function::WriteTime(format) => s.write_time(format, made(&nodes[0]), made(&nodes[1])),
        })
    }

    /// The node that an output needs written, unless it comes out as it went in.
    pub fn needs(&self, field: &Field) -> Option<NodeId> {
        let markers = |name| Input::new(name, field.ty, self.scope.fitted.recipe().read()).markers;
        field.untouched(self.graph).is_none_or(|name| !markers(name).is_empty()).then_some(field.node)
    }

    pub fn output(&self, field: &Field) -> Term {
        let s = &self.sql;
        if let Some(column) = field.untouched(self.graph).map(|name| self.columns[name]) {
            return self.needs(field).map_or(column, |node| s.only_if(s.is_there(self.made(node)), column));
        }
        let (x, name) = (self.made(field.node), self.output_type(field));
        match field.form {
            Form::Plain if s.value(x).is_none() => self.term(field.node),
            _ => term!(s, field.ty, "CAST({x} AS {name})"),
        }
    }

    pub fn output_type(&self, field: &Field) -> &'static str {
        match field.form {
            Form::Plain => self.sql.dialect.type_name(field.ty),
            Form::Flag | Form::Flags => "TINYINT",
            Form::Code => "INT",
        }
    }

    /// The nodes that a check needs written.
    pub fn reads(check: &Check) -> impl Iterator<Item = NodeId> {
        let example = check.problem.as_ref().filter(|_| check.effect == Effect::Refused).map(|problem| problem.example);
        [check.rows].into_iter().chain(example)
    }

    /// What is wrong with the rows that a check refuses or rejects.
    pub fn reason(&self, check: &Check) -> String {
        let step = check.step.map(|step| self.scope.step_name(step) + ": ");
        step.unwrap_or_default() + &complaint(check)
    }

    /// A branch of a `CASE` that fails on `rows`.
    pub fn failure(&self, rows: Term, message: &str, example: Option<Term>) -> String {
        let (s, text) = (&self.sql, self.sql.dialect.type_name(Text));
        let message = match example.filter(|&example| s.value(example).is_none()) {
            Some(example) => {
                let message = s.message(&format!("{message}, such as "));
                format!("{message} || coalesce(CAST({example} AS {text}), 'null')")
            }
            None => s.message(message).to_string(),
        };
        format!("WHEN {rows} THEN {}", s.dialect.raise(message))
    }

    /// The branch of a check that refuses.
    pub fn refusal(&self, check: &Check) -> String {
        let example = check.problem.as_ref().map(|problem| self.term(problem.example));
        self.failure(self.term(check.rows), &self.reason(check), example)
    }
}

impl Sql {
    fn missing_to_null(&self, x: Term) -> Term {
        match x.ty {
            Float => term!(self, Float, "nanvl({x}, NULL)", "CASE WHEN NOT isnan({x}) THEN {x} END"),
            _ => term!(
                self,
                Text,
                "CASE WHEN btrim({x}, ' ') <> '' THEN {x} END",
                "CASE WHEN trim({x}, ' ') <> '' THEN {x} END"
            ),
        }
    }

    pub fn is_in(&self, x: Term, values: &[Value]) -> Term {
        let values = joined(values.iter().map(|value| self.constant(value, x.ty)), ", ");
        term!(self, Boolean, "{x} IN ({values})")
    }
}
