//! Brings expressions into the table.

use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::{Effect, Field, Problem, Table, When};
use crate::error::{Error, Result};
use crate::expr::{self, Compiled, Function, Scope};
use crate::graph::{Graph, NodeId};
use crate::ops::Op;
use crate::time::Zone;
use crate::types::Type;

/// An expression's result.
pub struct Computed {
    pub node: NodeId,
    pub formula: String,
    pub lineage: Vec<(usize, String)>,
}

/// A condition on rows.
pub struct Test {
    /// True where the condition is false or missing.
    pub failing: NodeId,
    pub when: When,
    pub read: Vec<Field>,
}

/// The table, and the columns that an expression has read from it.
struct Reader<'t, 'a> {
    table: &'t mut Table<'a>,
    read: Vec<Field>,
}

impl Scope for Reader<'_, '_> {
    fn graph(&mut self) -> &mut Graph {
        self.table.graph
    }

    fn column(&mut self, name: &str) -> Result<NodeId> {
        let field = self.table.field(name)?;
        self.table.refuse_ambiguous(&field)?;
        let node = self.table.value(&field);
        self.read.push(field);
        Ok(node)
    }

    fn zone(&self) -> Option<&Zone> {
        self.table.recipe.zone()
    }
}

impl Table<'_> {
    /// Compiles `text`, whose invalid values are reported under `name`.
    pub fn compute(&mut self, name: &str, text: &str, when: When) -> Result<Computed> {
        self.compute_where(name, text, when, None)
    }

    /// Given the rows on which its result is `used`, invalid values on the others don't count.
    pub fn compute_where(&mut self, name: &str, text: &str, when: When, used: Option<NodeId>) -> Result<Computed> {
        let mut reader = Reader { table: self, read: Vec::new() };
        let mut compiled = expr::compile(text, &mut reader)?;
        let read = reader.read;
        if let Some(used) = used {
            for rows in compiled.failures.iter_mut().map(|failure| &mut failure.rows).chain(&mut compiled.made_missing)
            {
                *rows = self.graph.call(Function::And, &[*rows, used], Type::Boolean);
            }
        }
        let mut lineage: Vec<_> = read.iter().flat_map(|field| field.lineage.clone()).collect();
        lineage.sort();
        lineage.dedup();
        Ok(Computed { node: self.accept(name, compiled, when)?, formula: substitute(text, &read), lineage })
    }

    pub fn type_of(&mut self, text: &str) -> Result<Type> {
        let compiled = expr::compile(text, &mut Reader { table: self, read: Vec::new() })?;
        Ok(self.graph[compiled.value].ty)
    }

    /// Compiles a condition. One on the target applies only at fit, unless `when` says otherwise.
    pub fn test(&mut self, condition: &str, when: Option<When>) -> Result<Test> {
        let mut reader = Reader { table: self, read: Vec::new() };
        let compiled = expr::compile(condition, &mut reader)?;
        let mut read = reader.read;
        read.dedup_by(|a, b| a.name == b.name);
        let ty = self.graph[compiled.value].ty;
        if ty != Type::Boolean {
            return Err(Error::recipe(format!(
                "`{condition}` is {ty}, and a condition is needed. Compare it with something."
            )));
        }
        let when = when.unwrap_or(if self.is_from_label(compiled.value) { When::Fit } else { When::Always });
        let holds = self.accept(condition, compiled, when)?;
        Ok(Test { failing: self.graph.add(Op::Untrue, &[holds], Type::Boolean), when, read })
    }

    pub fn cast(&mut self, field: &Field, ty: Type) -> Result<NodeId> {
        if field.ty == Type::Null || (field.ty, ty) == (Type::Integer, Type::Float) {
            return Ok(if ty == Type::Float {
                self.graph.float(field.node)
            } else {
                self.graph.retype(field.node, ty)
            });
        }
        if ty != Type::Text {
            self.refuse_ambiguous(field)?;
        }
        let value = self.value(field);
        let compiled = expr::cast(value, ty, &mut Reader { table: self, read: Vec::new() })?;
        self.count_already_missing(&field.name, value, compiled.value);
        self.accept(&field.name, compiled, When::Always)
    }

    fn accept(&mut self, name: &str, compiled: Compiled, when: When) -> Result<NodeId> {
        for failure in compiled.failures {
            let advice = if failure.advice.is_empty() {
                String::new()
            } else {
                format!("In an expression, {}.", failure.advice)
            };
            self.invalid(
                name,
                when,
                failure.rows,
                compiled.value,
                Problem::new(failure.example, failure.problem, advice),
            )?;
        }
        if let Some(rows) = compiled.made_missing {
            self.check(Some(name), Effect::MadeMissing, when, rows).subject = Some(compiled.value);
        }
        Ok(compiled.value)
    }
}

/// Writes out the columns that earlier steps changed, so that a formula speaks only of the input.
fn substitute(text: &str, read: &[Field]) -> String {
    static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|`((?:[^`]|``)*)`|([[:word:][^[:ascii:]]]+) *\(|([[:word:][^[:ascii:]]]+)"#)
            .expect("a valid pattern")
    });
    let text = text.trim();
    if read.iter().all(|field| field.formula.trim_matches('`') == field.name) {
        return text.into();
    }
    let formula = |token: &Captures| {
        let name = token.get(1).or(token.get(3)).map(|name| name.as_str().replace("``", "`"));
        read.iter().find(|field| Some(&field.name) == name.as_ref()).map_or_else(|| token[0].into(), Field::operand)
    };
    TOKEN.replace_all(text, formula).into()
}
