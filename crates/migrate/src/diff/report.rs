//! How two tables differ. Wherever there is a pair, the first is A's and the second B's.

use std::fmt;

use samefit_core::{Type, Value, amount, grouped, printable};
use serde::Serialize;

use super::SIDES;
use super::cause::Cause;

/// The text names no more columns than this in one list. The JSON has them all.
const MOST_NAMED: usize = 30;

#[derive(Debug, Default, Serialize)]
pub struct TableDifference {
    pub same: bool,
    pub tolerance: f64,
    pub key: Vec<String>,
    pub rows: [u64; 2],
    pub rows_compared: u64,
    pub columns_compared: usize,
    pub columns_only_in: [Vec<String>; 2],
    pub columns_in_same_order: bool,
    pub types: Vec<Retyped>,
    pub keys_only_in: [Keys; 2],
    /// The rows after the first that has each key. They aren't compared.
    pub keys_repeated_in: [Keys; 2],
    /// Those that aren't equal, but agree.
    pub cells_within_tolerance: u64,
    pub columns: Vec<ColumnDifference>,
    /// The first, in A's order.
    pub cells: Vec<CellDifference>,
}

#[derive(Debug, Serialize)]
pub struct Retyped {
    pub column: String,
    pub types: [Type; 2],
    /// One kind of number for another is noted, and is no finding.
    pub matters: bool,
}

#[derive(Debug, Default, Serialize)]
pub struct Keys {
    pub rows: u64,
    pub first: Vec<Vec<Value>>,
}

#[derive(Debug, Serialize)]
pub struct ColumnDifference {
    pub column: String,
    pub cells: u64,
    pub missing_only_in: [u64; 2],
    /// The largest gap between two numbers.
    pub largest: Option<f64>,
    pub causes: Vec<Cause>,
    /// The straight line from A to B, if there is one.
    pub relation: Option<String>,
}

#[derive(Debug, Serialize)]
pub struct CellDifference {
    pub column: String,
    /// From 1.
    pub rows: [u64; 2],
    pub key: Vec<Value>,
    pub values: [Value; 2],
}

/// On one line, whatever it holds.
pub fn shown(value: &Value) -> String {
    if *value == Value::Null { "missing".into() } else { printable(&value.quoted()) }
}

/// To so many significant digits.
pub fn rounded(x: f64, digits: usize) -> Value {
    Value::Float(format!("{x:.0$e}", digits - 1).parse().unwrap_or(x))
}

/// The first few of `count` items.
pub fn some(items: impl Iterator<Item = String>, count: u64) -> String {
    let items: Vec<_> = items.take(MOST_NAMED).collect();
    match count - items.len() as u64 {
        0 => items.join(", "),
        _ if items.is_empty() => "…".into(),
        more => format!("{} and {} more", items.join(", "), grouped(more)),
    }
}

fn key(values: &[Value]) -> String {
    let values = values.iter().map(shown).collect::<Vec<_>>();
    if values.len() == 1 { values.concat() } else { format!("({})", values.join(", ")) }
}

impl fmt::Display for ColumnDifference {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "`{}` differs in {}", printable(&self.column), amount(self.cells, "row"))?;
        self.largest.iter().try_for_each(|largest| write!(f, ", by up to {}", rounded(*largest, 3)))?;
        for (count, side) in self.missing_only_in.into_iter().zip(SIDES).filter(|(count, _)| *count > 0) {
            write!(f, "; {} missing only in {side}", grouped(count))?;
        }
        self.relation.iter().try_for_each(|relation| write!(f, "\n    {relation}"))?;
        self.causes.iter().try_for_each(|cause| write!(f, "\n    Likely cause: {}.", printable(&cause.words)))
    }
}

impl fmt::Display for TableDifference {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let (rows, columns) = (amount(self.rows_compared, "row"), amount(self.columns_compared as u64, "column"));
        let by = if self.key.is_empty() { "position".into() } else { printable(&self.key.join(", ")) };
        writeln!(
            f,
            "The tables {}. Compared {rows} and {columns}, by {by}.",
            if self.same { "agree" } else { "differ" }
        )?;
        if self.rows[0] != self.rows[1] {
            writeln!(f, "A has {}, and B has {}.", amount(self.rows[0], "row"), grouped(self.rows[1]))?;
        }
        for (names, side) in self.columns_only_in.iter().zip(SIDES).filter(|(names, _)| !names.is_empty()) {
            writeln!(
                f,
                "Columns only in {side}: {}.",
                some(names.iter().map(|name| format!("`{}`", printable(name))), names.len() as u64)
            )?;
        }
        if !self.columns_in_same_order {
            writeln!(f, "The columns are in another order, and were matched by name.")?;
        }
        if !self.types.is_empty() {
            let (serious, slight): (Vec<_>, Vec<_>) = self.types.iter().partition(|retyped| retyped.matters);
            let words = |Retyped { column, types: [a, b], .. }: &Retyped| {
                format!("`{}` ({a} in A, {b} in B)", printable(column))
            };
            writeln!(
                f,
                "Other types: {}.",
                some(serious.into_iter().chain(slight).map(words), self.types.len() as u64)
            )?;
        }
        for (sides, what) in [(&self.keys_only_in, "Keys only"), (&self.keys_repeated_in, "Keys repeated")] {
            for (Keys { rows, first }, side) in sides.iter().zip(SIDES).filter(|(keys, _)| keys.rows > 0) {
                writeln!(
                    f,
                    "{what} in {side} ({}): {}.",
                    amount(*rows, "row"),
                    some(first.iter().map(|it| key(it)), *rows)
                )?;
            }
        }
        if self.cells_within_tolerance > 0 {
            let (cells, tolerance) = (amount(self.cells_within_tolerance, "cell"), Value::Float(self.tolerance));
            writeln!(f, "Within the tolerance of {tolerance}, but not equal: {cells}.")?;
        }
        self.columns.iter().take(MOST_NAMED).try_for_each(|column| write!(f, "\n{column}"))?;
        if self.columns.len() > MOST_NAMED {
            write!(
                f,
                "\nAnd {} more, which --json lists.",
                amount((self.columns.len() - MOST_NAMED) as u64, "column")
            )?;
        }
        if !self.cells.is_empty() {
            write!(f, "\n\nThe first cells that differ:")?;
        }
        for CellDifference { column, rows, key: values, values: [a, b] } in &self.cells {
            let row =
                if values.is_empty() { format!("row {}", grouped(rows[0])) } else { format!("key {}", key(values)) };
            write!(f, "\n  {row}, `{}`: {} in A, {} in B", printable(column), shown(a), shown(b))?;
        }
        Ok(())
    }
}
