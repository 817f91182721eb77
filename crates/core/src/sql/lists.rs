//! Lists, and the functions that go through them.

use std::fmt::Display;

use super::terms::{Kind, Sql, Term, joined};
use crate::types::Type::{self, Float, Integer, Text};
use crate::types::Value;

/// The type of a list's items. Times and booleans go by their counts.
pub fn listed(ty: Type) -> Type {
    if matches!(ty, Float | Text) { ty } else { Integer }
}

impl Sql {
    /// A constant list, named after `x`. Its type is that of its items.
    pub fn list(&self, values: &[Value], ty: Type, x: Term, what: &str) -> Term {
        let (ty, name) = (listed(ty), self.dialect.type_name(listed(ty)));
        let item = |value: &Value| value.as_count().filter(|_| ty == Integer).map(Value::Integer).or(value.to_type(ty));
        let items: Vec<_> = values.iter().map(|value| item(value).unwrap_or_default()).collect();
        // One text folds to a constant, and is much quicker to compile than so many literals.
        let json = || self.dialect.text(&serde_json::to_string(&items).expect("plain data"));
        let text = match ty {
            _ if self.is_spark() => format!("from_json({}, 'ARRAY<{name}>')", json()),
            Text => format!("[{}]", joined(items.iter().filter_map(|item| self.dialect.literal(item, ty)), ", ")),
            _ => format!("CAST({} AS {name}[])", json()),
        };
        self.named(self.verbatim(ty, Kind::List, text), &format!("{} {what}", self.stem_of(x)))
    }

    pub fn array(&self, items: &str) -> String {
        self.dialect.pick(format!("array({items})"), format!("[{items}]"))
    }

    /// The integers from one to another, both included.
    pub fn sequence(&self, first: impl Display, last: impl Display) -> String {
        format!("{}({first}, {last})", self.dialect.pick("sequence", "generate_series"))
    }

    /// A row for each item.
    pub fn unnest(&self, ty: Type, list: &str) -> Term {
        self.staged(ty, format!("{}({list})", self.dialect.pick("explode", "unnest")))
    }

    /// The item at a position from 0. Null past the end.
    pub fn item(&self, list: Term, at: impl Display) -> String {
        self.dialect.pick(format!("get({list}, {at})"), format!("{list}[{at} + 1]"))
    }

    /// What `body` makes of each `_item`.
    pub fn map(&self, list: impl Display, body: &str) -> String {
        format!("{}({list}, {} {body})", self.dialect.pick("transform", "list_transform"), self.dialect.lambda("_item"))
    }

    /// Folds a list into `start`, by a `step` from `_sum` and `_next`.
    pub fn fold(&self, list: &str, start: &str, step: &str) -> String {
        let lambda = self.dialect.lambda("_sum, _next");
        self.dialect.pick(
            format!("aggregate({list}, {start}, {lambda} {step})"),
            format!("list_reduce({list}, {lambda} {step}, {start})"),
        )
    }
}
