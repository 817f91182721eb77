//! What a comparison with Spark can't show: refusals, limits, counts and pushdown.

use std::cmp::Ordering::{Equal, Greater, Less};

use super::parse::{MAX_BYTES, MAX_DEPTH};
use super::*;
use crate::column::Column;
use crate::error::Error;
use crate::ops::Op;
use crate::types::Value::{self, Boolean, Float, Integer, Null};

const ROWS: usize = 4;

#[derive(Default)]
struct Table {
    graph: Graph,
    zone: Option<Zone>,
}

fn text(text: &str) -> Value {
    Value::Text(text.into())
}

fn input(name: &str) -> Option<(Type, [Value; ROWS])> {
    let times = |kind: fn(i64) -> Value| [kind(0), kind(i64::MAX), kind(i64::MIN), Null];
    Some(match name {
        "x" | "a.b" | "div" | "1st" | "interval" | "größe" | "a`b" | "v.1" => {
            (Type::Float, [Float(4.0), Float(0.0), Float(-1.0), Float(f64::NAN)])
        }
        "n" => (Type::Integer, [Integer(2), Integer(i64::MIN), Integer(i64::MAX), Null]),
        "s" => (Type::Text, [text("7"), text("é, ß"), text("2024-03-09 10:00:00Z"), Null]),
        "p" => (Type::Boolean, [Boolean(true), Boolean(false), Null, Null]),
        "d" => (Type::Date, [Value::Date(0), Value::Date(i32::MAX.into()), Value::Date(i32::MIN.into()), Null]),
        "ts" => (Type::Timestamp, times(Value::Timestamp)),
        "at" => (Type::Instant, times(Value::Instant)),
        "empty" => (Type::Null, [Null, Null, Null, Null]),
        "tags" => (Type::Other, [Null, Null, Null, Null]),
        _ => return None,
    })
}

impl Scope for Table {
    fn graph(&mut self) -> &mut Graph {
        &mut self.graph
    }

    fn column(&mut self, name: &str) -> Result<NodeId> {
        let (ty, _) = input(name).ok_or_else(|| Error::recipe(format!("no column `{name}`")))?;
        Ok(self.graph.input(name, ty))
    }

    fn zone(&self) -> Option<&Zone> {
        self.zone.as_ref()
    }
}

impl Table {
    fn evaluate(&self) -> Vec<Column> {
        let mut columns: Vec<Column> = Vec::new();
        for node in self.graph.nodes() {
            let mut out = Column::new(node.ty);
            match &node.op {
                Op::Input(name) => input(name).unwrap().1.iter().for_each(|value| out.push(value)),
                Op::Constant(value) => (0..ROWS).for_each(|_| out.push(value)),
                Op::Function(function) => {
                    function.apply(&node.args.iter().map(|arg| &columns[arg.index()]).collect::<Vec<_>>(), &mut out);
                }
                other => panic!("{other:?} in an expression"),
            }
            assert_eq!(out.len(), ROWS);
            columns.push(out);
        }
        columns
    }

    /// Each row's value, or `invalid`, or `lost` if it was made missing.
    fn run(&mut self, expression: &str) -> Result<Vec<String>> {
        let compiled = compile(expression, self)?;
        let columns = self.evaluate();
        let row = |row: usize| {
            let holds = |node: NodeId| columns[node.index()].booleans()[row].get().expect("a flag is never null");
            let value = columns[compiled.value.index()].value(row, self.graph[compiled.value].ty);
            let failures = compiled.failures.iter().filter(|failure| holds(failure.rows)).count();
            match (failures, compiled.made_missing.is_some_and(holds), value) {
                (0, false, value) => value.to_string(),
                (0, true, Null) => "lost".into(),
                (1, false, Null) => "invalid".into(),
                other => panic!("{expression} gives {other:?} in row {row}"),
            }
        };
        Ok((0..ROWS).map(row).collect())
    }
}

fn run(expression: &str) -> String {
    Table::default().run(expression).unwrap().join(" ")
}

fn refusal(expression: &str) -> String {
    Table::default().run(expression).unwrap_err().message.clone()
}

#[test]
fn each_row_is_a_value_or_invalid_or_made_missing() {
    for (expression, expected) in [
        ("8 / x", "2 invalid -8 null"),
        ("coalesce(8 / x, 4 / x, 0)", "2 invalid -8 0"),
        ("if(x <> 0, 8 / x, 0)", "2 0 -8 0"),
        ("isnull(n + 1)", "false false invalid true"),
        ("try_divide(8, x)", "2 lost -8 null"),
        ("log2(x)", "2 lost lost null"),
        ("coalesce(log2(x), 0)", "2 0 0 0"),
        ("sqrt(x)", "2 0 lost null"),
        ("isnan(sqrt(x))", "false false true false"),
        ("try_cast(s as int)", "7 lost lost null"),
        ("regexp_extract(s, '^([0-9]+)')", "7 lost 2024 null"),
        ("to_timestamp(s)", "invalid invalid invalid null"),
        ("if(p, 1 / 0, 2)", "invalid 2 2 2"),
        ("length(repeat(s, n))", "2 0 invalid null"),
        ("coalesce(empty + 1, year(empty), length(empty), n)", "2 -9223372036854775808 9223372036854775807 null"),
        ("a.b + div div 1 + 1st + interval + größe + `a``b` + v.1", "28 0 -7 null"),
    ] {
        assert_eq!(run(expression), expected, "{expression}");
    }
}

#[test]
fn what_cannot_fail_has_no_failures() {
    for expression in ["x / 2", "n % 7", "x * x + 1", "split_part(s, ',', 1)", "lpad(s, 5)", "hour(ts)", "d > '2024'"] {
        assert!(compile(expression, &mut Table::default()).unwrap().failures.is_empty(), "{expression}");
    }
}

#[test]
fn refusals_say_why() {
    for (expression, expected) in [
        ("coalese(x, 0)", "Did you mean `coalesce`?"),
        ("rand()", "isn't fixed by the row"),
        ("current_date", "isn't fixed by the row"),
        ("unix_timestamp()", "isn't fixed by the row"),
        ("x - avg(x)", "reads many rows"),
        ("count(*)", "reads many rows"),
        ("lag(x) over (order by ts)", "`window` step"),
        ("x in (select 1)", "subquery"),
        ("(select 1)", "subquery"),
        ("x +", "can't be read"),
        ("x y", "the end of the expression"),
        ("", "can't be read"),
        ("round(x, 1, 2)", "takes 1 to 2 arguments"),
        ("round(x, n)", "whole number"),
        ("sqrt(d)", "`sqrt` needs a number: it is given `d` (a date)"),
        ("s + s", "||"),
        ("x ^ 2", "`pow`"),
        ("p = 1", "can't combine `p` (a boolean) with 1"),
        ("if(x, 1, 2)", "true or false"),
        ("x > 'high'", "'high' can't be read as numbers"),
        ("1 / 0", "divided by zero"),
        ("isnull(tags)", "`tags` is of a type"),
        ("hour(at)", "timezone"),
        ("at > '2024-01-01'", "timezone"),
        ("at > ts", "can't combine"),
        ("ts > '2024-01-01 00:00:00Z'", "no zone"),
        ("ts - ts", "timestampdiff"),
        ("ts + interval 1 month 1 day", "keep years and months apart"),
        ("s rlike '(?=a)'", "look-around"),
        ("s like s", "written in quotes"),
        ("regexp_extract(s, 'a')", "no group 1"),
        ("to_date(s, 'YYYY-MM')", "`YYYY`"),
        ("to_date(s, '%Y-%m')", "`%`"),
        ("date_trunc('fortnight', ts)", "isn't a unit"),
        ("from_utc_timestamp(ts, 'Europe/Pariss')", "`Europe/Paris`"),
        ("cast(x as dubble)", "`double`"),
    ] {
        let message = refusal(expression);
        assert!(message.contains(expected), "{expression}: {message}");
    }
}

#[test]
fn long_expressions_work_and_deep_ones_are_refused() {
    let join = |count, part: fn(usize) -> String, separator| (0..count).map(part).collect::<Vec<_>>().join(separator);
    assert_eq!(run(&join(10_000, |_| "x".into(), "+")), "40000 0 -10000 null");
    assert_eq!(run(&join(2_000, |_| "n".into(), "+")), "4000 invalid invalid null");
    assert_eq!(run(&format!("n in ({})", join(10_000, |n| n.to_string(), ","))), "true false false null");
    let branches = join(500, |n| format!("when n = {n} then {n} / x"), " ");
    assert_eq!(run(&format!("case {branches} else 1 / x end")), "0.5 invalid -1 null");
    assert!(refusal(&format!("{})", "x+".repeat(MAX_BYTES / 2 - 1))).contains("can't be read"));
    assert!(refusal(&"x".repeat(MAX_BYTES + 1)).contains("limit"));

    let layers = [("(", ")"), ("abs(", ")"), ("- ", ""), ("cast(", " as double)"), ("case when p then ", " end")];
    for (open, close) in layers.into_iter().chain([("if(p, 1, ", ")"), ("trim(", ")"), ("substr(", ", 1)")]) {
        let nested = |depth| format!("{}x{}", open.repeat(depth), close.repeat(depth));
        assert!(run(&nested(MAX_DEPTH)).starts_with(['4', '1']), "{open}");
        assert!(refusal(&nested(10_000)).contains("nested"), "{open}");
    }
    for open in ["not ", "!", "x in (", "x in ((", "(select ", "extract(day from ", "x between ", "x[", "x::array<"] {
        refusal(&open.repeat(10_000));
    }
}

/// Overflow checks are on in tests, so the extreme inputs would show any unchecked arithmetic.
#[test]
fn no_function_panics_on_any_arguments() {
    let some = ["x", "n", "s", "d", "at", "empty", "interval 25 hours"];
    let more = ["p", "ts", "-3", "'month'", "'yyyy D X'", "'Asia/Tokyo'", "interval 1 month"];
    let all = [some, more].concat();
    let mut lists: Vec<_> = all.iter().map(|a| a.to_string()).collect();
    lists.extend(all.iter().flat_map(|a| all.iter().map(move |b| format!("{a}, {b}"))));
    lists.extend(
        ["s, n, n", "s, s, n", "s, n, s", "n, n, n", "month, n, at", "hour, n, ts", "year, d, at"].map(Into::into),
    );
    let mut table = Table { zone: Zone::new("America/New_York").ok(), ..Table::default() };
    let lists: Vec<_> = lists.iter().map(|list| parse::parse(&format!("dateadd({list})")).unwrap()).collect();
    let mut compiled = 0;
    for name in functions::names().filter(|name| !name.starts_with("case")) {
        for mut items in lists.iter().cloned() {
            let Some(Item::Call(_, count)) = items.pop() else { unreachable!() };
            items.extend([Item::Call(name.into(), count), Item::Call("isnull".into(), 1)]);
            compiled += usize::from(lower(items, &mut table).is_ok());
        }
    }
    assert!(compiled > 3_000, "{compiled}");
    table.evaluate();
}

#[test]
fn the_manual_lists_every_function() {
    let manual = include_str!("../../../../docs/expressions.md");
    for name in functions::names().filter(|name| name.starts_with(char::is_alphabetic) && !name.starts_with("case")) {
        assert!(manual.contains(&format!("`{name}(")) || manual.contains(&format!("`{name}`")), "{name}");
    }
}

#[test]
fn plain_comparisons_are_pushed_down() {
    let pushed = |expression| {
        let mut table = Table::default();
        let condition = compile(expression, &mut table).unwrap().value;
        let found = conditions(&table.graph, condition, |node| table.graph[node].input().map(Into::into));
        found.into_iter().map(|condition| (condition.column, condition.any_of)).collect::<Vec<_>>()
    };
    let on = |column: &str, any_of: &[_]| (column.to_string(), any_of.to_vec());
    assert_eq!(
        pushed("s in ('b', 'a') and 1.5 < n and x between 0 and 2 and x + 1 > 0 and d = '1970-01-02'"),
        [
            on("s", &[(Equal, text("a")), (Equal, text("b"))]),
            on("n", &[(Greater, Float(1.5))]),
            on("x", &[(Equal, Float(0.0)), (Greater, Float(0.0)), (Equal, Float(-0.0))]),
            on("x", &[(Less, Float(2.0)), (Equal, Float(2.0))]),
            on("d", &[(Equal, Value::Date(1))]),
        ]
    );
    for doubtful in
        ["x > 1 or n > 1", "not x > 1", "n = 1e17", "x < double('nan')", "x = null", "s > 1", "1 / x > 0 and n > 1"]
    {
        assert_eq!(pushed(doubtful), [], "{doubtful}");
    }
}
