//! Arithmetic and functions of numbers.

use std::f64::consts::{E, PI};

use super::{Entry, time};
use crate::error::Result;
use crate::expr::builder::{Builder, Problem, Term};
use crate::expr::kernel::Arithmetic::{self, Add, Divide, Modulo, Multiply, Quotient, Remainder, Subtract};
use crate::expr::kernel::{Comparison, Function, Math};
use crate::types::{Type, Value};

pub const OVERFLOW: Problem = Problem::new("overflow a 64-bit integer", "cast to double, or use a try_ function");
const BY_ZERO: Problem = Problem::new("are divided by zero", "use try_divide or try_mod");
const NO_QUOTIENT: Problem = Problem::new("are divided by zero, or give too large a quotient", "use try_divide");

pub const ENTRIES: &[Entry] = &[
    Entry("+", 2..=2, |b, args| operator(b, Add, args, false)),
    Entry("-", 2..=2, |b, args| operator(b, Subtract, args, false)),
    Entry("*", 2..=2, |b, args| operator(b, Multiply, args, false)),
    Entry("/", 2..=2, |b, args| operator(b, Divide, args, false)),
    Entry("%,mod", 2..=2, |b, args| operator(b, Remainder, args, false)),
    Entry("div", 2..=2, |b, args| operator(b, Quotient, args, false)),
    Entry("pmod", 2..=2, |b, args| operator(b, Modulo, args, false)),
    Entry("try_add", 2..=2, |b, args| operator(b, Add, args, true)),
    Entry("try_subtract", 2..=2, |b, args| operator(b, Subtract, args, true)),
    Entry("try_multiply", 2..=2, |b, args| operator(b, Multiply, args, true)),
    Entry("try_divide", 2..=2, |b, args| operator(b, Divide, args, true)),
    Entry("try_mod", 2..=2, |b, args| operator(b, Remainder, args, true)),
    Entry("&", 2..=2, |b, args| bitwise(b, Arithmetic::BitAnd, args)),
    Entry("|", 2..=2, |b, args| bitwise(b, Arithmetic::BitOr, args)),
    Entry("^", 2..=2, |b, args| bitwise(b, Arithmetic::BitXor, args)),
    Entry("positive", 1..=1, |b, args| number(b, args[0])),
    Entry("negative", 1..=1, |b, args| signed(b, Math::Negate, args[0])),
    Entry("abs", 1..=1, |b, args| signed(b, Math::Abs, args[0])),
    Entry("sign,signum", 1..=1, |b, args| math(b, Math::Sign, args[0])),
    Entry("round", 1..=2, |b, args| round(b, args, false)),
    Entry("bround", 1..=2, |b, args| round(b, args, true)),
    Entry("rint", 1..=1, |b, args| math(b, Math::Rint, args[0])),
    Entry("floor", 1..=1, |b, args| to_whole(b, Math::Floor, args[0])),
    Entry("ceil,ceiling", 1..=1, |b, args| to_whole(b, Math::Ceil, args[0])),
    Entry("sqrt", 1..=1, |b, args| math(b, Math::Sqrt, args[0])),
    Entry("cbrt", 1..=1, |b, args| math(b, Math::Cbrt, args[0])),
    Entry("pow,power", 2..=2, |b, args| of_floats(b, Arithmetic::Power, args)),
    Entry("hypot", 2..=2, |b, args| of_floats(b, Arithmetic::Hypot, args)),
    Entry("exp", 1..=1, |b, args| math(b, Math::Exp, args[0])),
    Entry("expm1", 1..=1, |b, args| math(b, Math::Expm1, args[0])),
    Entry("ln", 1..=1, |b, args| logarithm(b, Math::Ln, args[0])),
    Entry("log2", 1..=1, |b, args| logarithm(b, Math::Log2, args[0])),
    Entry("log10", 1..=1, |b, args| logarithm(b, Math::Log10, args[0])),
    Entry("log1p", 1..=1, |b, args| logarithm(b, Math::Log1p, args[0])),
    Entry("log", 1..=2, |b, args| {
        let log = logarithm(b, Math::Ln, args[args.len() - 1])?;
        let [base, _] = *args else { return Ok(log) };
        let logs = [log, logarithm(b, Math::Ln, base)?];
        Ok(b.call(Function::Arithmetic(Arithmetic::Ratio), &logs, Type::Float))
    }),
    Entry("sin", 1..=1, |b, args| math(b, Math::Sin, args[0])),
    Entry("cos", 1..=1, |b, args| math(b, Math::Cos, args[0])),
    Entry("tan", 1..=1, |b, args| math(b, Math::Tan, args[0])),
    Entry("asin", 1..=1, |b, args| math(b, Math::Asin, args[0])),
    Entry("acos", 1..=1, |b, args| math(b, Math::Acos, args[0])),
    Entry("atan", 1..=1, |b, args| math(b, Math::Atan, args[0])),
    Entry("atan2", 2..=2, |b, args| of_floats(b, Arithmetic::Atan2, args)),
    Entry("sinh", 1..=1, |b, args| math(b, Math::Sinh, args[0])),
    Entry("cosh", 1..=1, |b, args| math(b, Math::Cosh, args[0])),
    Entry("tanh", 1..=1, |b, args| math(b, Math::Tanh, args[0])),
    Entry("radians", 1..=1, |b, args| scaled(b, args[0], PI / 180.0)),
    Entry("degrees", 1..=1, |b, args| scaled(b, args[0], 180.0 / PI)),
    Entry("pi", 0..=0, |b, _| Ok(b.float(PI))),
    Entry("e", 0..=0, |b, _| Ok(b.float(E))),
    Entry("double", 1..=1, |b, args| b.cast(args[0], Type::Float, false)),
    Entry("float", 1..=1, |b, args| b.cast_to_name(args[0], "float", false)),
    Entry("int,bigint", 1..=1, |b, args| b.cast(args[0], Type::Integer, false)),
    Entry("boolean", 1..=1, |b, args| b.cast(args[0], Type::Boolean, false)),
];

impl Builder<'_> {
    /// Arithmetic on two floats or two integers, unchecked. The result has the first one's type.
    pub fn compute(&mut self, arithmetic: Arithmetic, a: Term, b: Term) -> Term {
        self.call(Function::Arithmetic(arithmetic), &[a, b], a.ty)
    }

    pub fn compute_with(&mut self, arithmetic: Arithmetic, a: Term, n: i64) -> Term {
        let n = self.integer(n);
        self.compute(arithmetic, a, n)
    }
}

fn operator(b: &mut Builder, arithmetic: Arithmetic, args: &[Term], lenient: bool) -> Result<Term> {
    if args.iter().any(|arg| arg.ty.is_time() || arg.interval.is_some()) {
        return time::operator(b, arithmetic, args[0], args[1], lenient);
    }
    let (left, right) = b.unify_pair(args[0], args[1])?;
    let ty = match left.ty {
        Type::Text if arithmetic != Divide => return Err(b.mismatch(left, right)),
        Type::Integer if arithmetic != Divide => Type::Integer,
        _ => Type::Float,
    };
    let args = b.implicits(&[left, right], &[ty; 2])?;
    let divisor = b.value(args[1]).and_then(|value| value.to_type(Type::Integer).or(Some(Value::Integer(1))));
    let may_be = |n| divisor.as_ref().is_none_or(|divisor| *divisor == Value::Integer(n));
    let problem = match arithmetic {
        Quotient => (may_be(0) || may_be(-1) || ty == Type::Float).then_some(NO_QUOTIENT),
        Divide | Remainder | Modulo => may_be(0).then_some(BY_ZERO),
        _ => (ty == Type::Integer).then_some(OVERFLOW),
    };
    let result = match (arithmetic, ty) {
        (Quotient, Type::Float) => {
            let ratio = b.compute(Divide, args[0], args[1]);
            b.call(Function::Cast { from: Type::Float, to: Type::Integer }, &[ratio], Type::Integer)
        }
        // The try_ forms stop at a divisor of zero, so the dividend can't fail there.
        (Divide | Remainder, _) if lenient && problem.is_some() => {
            let (zero, null) = (if ty == Type::Float { b.float(0.0) } else { b.integer(0) }, b.null(ty));
            let is_zero = b.compare(Comparison::Equal, args[1], zero);
            let divisor = b.choose(is_zero, null, args[1]);
            b.compute(arithmetic, args[0], divisor)
        }
        _ => b.compute(arithmetic, args[0], args[1]),
    };
    Ok(if problem.is_some() { b.watch(result, &args, problem.filter(|_| !lenient)) } else { result })
}

fn bitwise(b: &mut Builder, arithmetic: Arithmetic, args: &[Term]) -> Result<Term> {
    if let Some(&float) = args.iter().find(|arg| arg.ty == Type::Float) {
        return Err(b.reject(float, "works on the bits of integers", " For a power, use `pow`."));
    }
    let args = b.implicits(args, &[Type::Integer; 2])?;
    Ok(b.compute(arithmetic, args[0], args[1]))
}

fn of_floats(b: &mut Builder, arithmetic: Arithmetic, args: &[Term]) -> Result<Term> {
    let args = b.implicits(args, &[Type::Float; 2])?;
    Ok(b.compute(arithmetic, args[0], args[1]))
}

fn scaled(b: &mut Builder, x: Term, factor: f64) -> Result<Term> {
    let factor = b.float(factor);
    of_floats(b, Multiply, &[x, factor])
}

/// An integer or an interval as it is, and anything else as a float.
fn number(b: &mut Builder, term: Term) -> Result<Term> {
    if term.ty == Type::Integer { Ok(term) } else { b.implicit(term, Type::Float) }
}

fn signed(b: &mut Builder, function: Math, term: Term) -> Result<Term> {
    if term.ty != Type::Integer {
        return math(b, function, term);
    }
    Ok(b.checked(Function::Math(function), &[term], Type::Integer, OVERFLOW).with_interval(term.interval))
}

fn math(b: &mut Builder, function: Math, term: Term) -> Result<Term> {
    let x = b.implicit(term, Type::Float)?;
    Ok(b.call(Function::Math(function), &[x], Type::Float))
}

fn logarithm(b: &mut Builder, function: Math, term: Term) -> Result<Term> {
    let x = b.implicit(term, Type::Float)?;
    let log = math(b, function, x)?;
    Ok(b.watch(log, &[x], None))
}

fn to_whole(b: &mut Builder, function: Math, term: Term) -> Result<Term> {
    if term.ty == Type::Integer {
        return b.implicit(term, Type::Integer);
    }
    let x = b.implicit(term, Type::Float)?;
    let problem = Problem::new("don't fit a 64-bit integer", "use rint, which gives a float");
    Ok(b.checked(Function::Math(function), &[x], Type::Integer, problem))
}

fn round(b: &mut Builder, args: &[Term], to_even: bool) -> Result<Term> {
    let places = args.get(1).map_or(Ok(0), |&places| b.constant_integer(places, "number of places"))?;
    // No float has a digit further out than this.
    let function = Function::Round { places: places.clamp(-400, 400) as i32, to_even };
    let x = b.implicit(args[0], if args[0].ty == Type::Integer { Type::Integer } else { Type::Float })?;
    Ok(match x.ty {
        Type::Float => b.call(function, &[x], Type::Float),
        _ if places < 0 => b.checked(function, &[x], Type::Integer, OVERFLOW),
        _ => x,
    })
}
