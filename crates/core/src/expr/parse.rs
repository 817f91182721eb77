//! From an expression's text to a flat list, so that nothing later needs to recurse.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::thread;

use sqlparser::ast::{self, BinaryOperator, CastKind, Expr, FunctionArg, FunctionArgExpr, FunctionArguments};
use sqlparser::ast::{InTarget, TrimWhereField, UnaryOperator};
use sqlparser::parser::ParserError;

use super::dialect;
use super::literal::{self, Unit};
use crate::error::{Error, Result};
use crate::types::Value;

pub const MAX_BYTES: usize = 500_000;
pub const MAX_DEPTH: usize = 200;
/// How many parsed expressions are kept, and the most bytes of each.
const MOST_CACHED: usize = 1000;

/// Functions whose first argument may be a bare unit: `timestampdiff(hour, a, b)`.
const TAKE_A_UNIT: [&str; 6] = ["timestampadd", "timestampdiff", "dateadd", "datediff", "date_add", "date_diff"];

#[derive(Clone)]
pub enum Item {
    Column(String),
    Literal(Value),
    Interval(i64, Unit),
    /// Casts the value before it to a type, as that was written. The flag is for `try_cast`.
    Cast(String, bool),
    /// Takes so many of the values before it. Operators are calls too.
    Call(String, usize),
}

/// The expression in postfix order.
pub fn parse(text: &str) -> Result<Vec<Item>> {
    // A recipe is planned several times in a fit, and on a small table parsing would take most of the time.
    static RECENT: Mutex<BTreeMap<String, Vec<Item>>> = Mutex::new(BTreeMap::new());
    // No one waits for the lock, which a forked process may find held for good.
    if let Some(items) = RECENT.try_lock().ok().and_then(|recent| recent.get(text).cloned()) {
        return Ok(items);
    }
    let items = parse_anew(text)?;
    if text.len() <= MOST_CACHED
        && let Ok(mut recent) = RECENT.try_lock()
    {
        if recent.len() == MOST_CACHED {
            recent.clear();
        }
        recent.insert(text.into(), items.clone());
    }
    Ok(items)
}

fn parse_anew(text: &str) -> Result<Vec<Item>> {
    if text.len() > MAX_BYTES {
        return Err(Error::recipe(format!("The expression is over the limit of {MAX_BYTES} bytes. Split it up.")));
    }
    // `sqlparser` recurses, with large frames, once for each level of nesting, and to drop each link of a chain.
    let stack = MAX_DEPTH * (256 << 10) + text.len() * 512;
    thread::scope(|scope| {
        let parser = thread::Builder::new().stack_size(stack).spawn_scoped(scope, || flatten(tree(text)?));
        let parser = parser.map_err(|error| Error::recipe(format!("The expression's parser can't start: {error}.")))?;
        parser.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}

fn tree(text: &str) -> Result<Expr> {
    dialect::parse(text, MAX_DEPTH + 2).map_err(|error| match error {
        ParserError::RecursionLimitExceeded => {
            Error::recipe(format!("The expression is nested past the limit of {MAX_DEPTH} levels. Split it up."))
        }
        ParserError::TokenizerError(problem) | ParserError::ParserError(problem) => Error::recipe(format!(
            "The expression {} can't be read. {}. It is Spark SQL: text goes in 'quotes', and a name with spaces \
             or signs in `backticks`.",
            Value::Text(text.into()).quoted(),
            problem.replace("EOF", "the end").replace("Line: 1, Column:", "character"),
        )),
    })
}

fn flatten(root: Expr) -> Result<Vec<Item>> {
    let (mut items, mut waiting) = (Vec::new(), vec![root]);
    while let Some(expr) = waiting.pop() {
        waiting.extend(split(expr, &mut items)?);
    }
    items.reverse();
    Ok(items)
}

fn refuse<T>(what: &str) -> Result<T> {
    Err(Error::recipe(format!("An expression can't hold {what}.")))
}

fn text(text: impl ToString) -> Expr {
    Expr::value(ast::Value::SingleQuotedString(text.to_string()))
}

/// Appends the top of `expr` to `items`, outermost first, and returns its arguments.
fn split(expr: Expr, items: &mut Vec<Item>) -> Result<Vec<Expr>> {
    let call = |name: &str, args: Vec<Expr>| (Item::Call(name.into(), args.len()), args);
    let boolean = |value| Expr::value(ast::Value::Boolean(value));
    let with = |first: Vec<Expr>, more: Option<Box<Expr>>| first.into_iter().chain(more.map(|arg| *arg)).collect();
    if is_negated(&expr) {
        items.push(Item::Call("not".into(), 1));
    }
    let (item, args) = match expr {
        Expr::Nested(inner) => return Ok(vec![*inner]),
        Expr::Identifier(name) => (Item::Column(name.value), vec![]),
        Expr::Value(value) => (Item::Literal(constant(value.value)?), vec![]),
        Expr::Prefixed { prefix, value } => {
            let Expr::Value(written) = *value else { return refuse("this kind of literal") };
            let written = written.value.into_string().unwrap_or_default();
            match prefix.value.to_lowercase().as_str() {
                "r" => (Item::Literal(Value::Text(written)), vec![]),
                "interval" => literal::interval(&written).map(|(size, unit)| (Item::Interval(size, unit), vec![]))?,
                ty => (Item::Cast(ty.into(), false), vec![text(written)]),
            }
        }
        Expr::Cast { kind, expr, data_type, format: None } => {
            (Item::Cast(data_type.to_string().to_lowercase(), kind == CastKind::TryCast), vec![*expr])
        }
        Expr::UnaryOp { op, expr } => match (op, *expr) {
            // The least integer has no positive twin.
            (UnaryOperator::Minus, Expr::Value(ast::ValueWithSpan { value: ast::Value::Number(digits, long), .. })) => {
                return Ok(vec![Expr::value(ast::Value::Number(format!("-{digits}"), long))]);
            }
            (UnaryOperator::Minus, arg) => call("negative", vec![arg]),
            (UnaryOperator::Plus, arg) => call("positive", vec![arg]),
            (UnaryOperator::Not | UnaryOperator::BangNot, arg) => call("not", vec![arg]),
            (op, arg) => call(&op.to_string(), vec![arg]),
        },
        Expr::BinaryOp { left, op: BinaryOperator::StringConcat, right } => call("concat", vec![*left, *right]),
        Expr::BinaryOp { left, op, right } => call(&op.to_string().to_lowercase(), vec![*left, *right]),
        Expr::IsNull(arg) | Expr::IsNotNull(arg) | Expr::IsUnknown(arg) | Expr::IsNotUnknown(arg) => {
            call("isnull", vec![*arg])
        }
        Expr::IsTrue(arg) | Expr::IsNotTrue(arg) => call("<=>", vec![*arg, boolean(true)]),
        Expr::IsFalse(arg) | Expr::IsNotFalse(arg) => call("<=>", vec![*arg, boolean(false)]),
        Expr::IsDistinctFrom(a, b) | Expr::IsNotDistinctFrom(a, b) => call("<=>", vec![*a, *b]),
        Expr::Between { expr, low, high, .. } => call("between", vec![*expr, *low, *high]),
        Expr::In { expr, target: InTarget::List(list), .. } => call("in", [*expr].into_iter().chain(list).collect()),
        Expr::Like { any: false, expr, pattern, escape_char, .. } => {
            call("like", with(vec![*expr, *pattern], escape_char))
        }
        Expr::ILike { any: false, expr, pattern, escape_char, .. } => {
            call("ilike", with(vec![*expr, *pattern], escape_char))
        }
        Expr::RLike { expr, pattern, .. } => call("rlike", vec![*expr, *pattern]),
        Expr::Case { operand, conditions, else_result, .. } => {
            let name = if operand.is_some() { "case of" } else { "case" };
            let branches = conditions.into_iter().flat_map(|branch| [branch.condition, branch.result]);
            let otherwise = else_result.map_or(Expr::value(ast::Value::Null), |result| *result);
            call(name, operand.map(|operand| *operand).into_iter().chain(branches).chain([otherwise]).collect())
        }
        Expr::Extract { field, expr, .. } => call("extract", vec![text(field), *expr]),
        Expr::Substring { expr, substring_from, substring_for, .. } => {
            call("substring", with(with(vec![*expr], substring_from), substring_for))
        }
        Expr::Trim { trim_where, trim_what, expr, .. } => {
            let name = match trim_where {
                Some(TrimWhereField::Leading) => "ltrim",
                Some(TrimWhereField::Trailing) => "rtrim",
                _ => "trim",
            };
            call(name, trim_what.into_iter().chain([expr]).map(|arg| *arg).collect())
        }
        Expr::Function(function) => {
            let name = function.name.to_string().to_lowercase();
            call(&name, arguments(&name, function)?)
        }
        Expr::Subquery(_) | Expr::Exists { .. } | Expr::In { .. } => {
            return refuse("a subquery: it sees one row. To look in another table, use the `join` step");
        }
        _ => return refuse("this part of SQL. It takes columns, literals, operators, `case`, casts and functions"),
    };
    items.push(item);
    Ok(args)
}

fn is_negated(expr: &Expr) -> bool {
    matches!(
        expr,
        Expr::IsNotNull(_)
            | Expr::IsNotUnknown(_)
            | Expr::IsNotTrue(_)
            | Expr::IsNotFalse(_)
            | Expr::IsDistinctFrom(..)
            | Expr::Between { negated: true, .. }
            | Expr::In { negated: true, .. }
            | Expr::Like { negated: true, .. }
            | Expr::ILike { negated: true, .. }
            | Expr::RLike { negated: true, .. }
    )
}

fn constant(value: ast::Value) -> Result<Value> {
    match value {
        ast::Value::Null => Ok(Value::Null),
        ast::Value::Boolean(value) => Ok(Value::Boolean(value)),
        ast::Value::Number(digits, long) => literal::number(&if long { digits + "L" } else { digits }),
        ast::Value::SingleQuotedString(written) => Ok(Value::Text(literal::unescape(&written, '\''))),
        ast::Value::DoubleQuotedString(written) => Ok(Value::Text(literal::unescape(&written, '"'))),
        other => refuse(&format!("the literal {other}")),
    }
}

fn arguments(name: &str, function: ast::Function) -> Result<Vec<Expr>> {
    if function.over.is_some() {
        return refuse("`over`: it sees one row. For a row's history, use the `window` step");
    }
    let FunctionArguments::List(list) = function.args else { return refuse("a subquery: it sees one row") };
    let is_plain = list.duplicate_treatment.is_none() && list.clauses.is_empty() && function.within_group.is_empty();
    let takes_a_unit = TAKE_A_UNIT.contains(&name) && list.args.len() == 3;
    let args = list.args.into_iter().enumerate().map(|(position, arg)| match arg {
        FunctionArg::Unnamed(FunctionArgExpr::Expr(Expr::Identifier(unit))) if takes_a_unit && position == 0 => {
            Ok(text(unit))
        }
        FunctionArg::Unnamed(FunctionArgExpr::Expr(arg)) if is_plain && function.null_treatment.is_none() => Ok(arg),
        _ => Err(super::functions::find(name).err().unwrap_or_else(|| {
            Error::recipe(format!("`{name}` takes plain arguments, in order and divided by commas."))
        })),
    });
    args.collect()
}
