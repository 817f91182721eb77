//! Comparisons, conditions and missing values.

use super::{Entry, MANY};
use crate::error::Result;
use crate::expr::builder::{Builder, Term};
use crate::expr::kernel::Comparison::{self, Equal, Greater, GreaterOrEqual, Less, LessOrEqual, NotEqual};
use crate::expr::kernel::{Function, Members};
use crate::types::{Type, Value};

pub const ENTRIES: &[Entry] = &[
    Entry("and", 2..=2, |b, args| connective(b, Function::And, args)),
    Entry("or", 2..=2, |b, args| connective(b, Function::Or, args)),
    Entry("not", 1..=1, |b, args| connective(b, Function::Not, args)),
    Entry("=", 2..=2, |b, args| comparison(b, Equal, args[0], args[1])),
    Entry("<>", 2..=2, |b, args| comparison(b, NotEqual, args[0], args[1])),
    Entry("<", 2..=2, |b, args| comparison(b, Less, args[0], args[1])),
    Entry("<=", 2..=2, |b, args| comparison(b, LessOrEqual, args[0], args[1])),
    Entry(">", 2..=2, |b, args| comparison(b, Greater, args[0], args[1])),
    Entry(">=", 2..=2, |b, args| comparison(b, GreaterOrEqual, args[0], args[1])),
    Entry("<=>,equal_null", 2..=2, null_safe_equal),
    Entry("between", 3..=3, |b, args| {
        let ends = [comparison(b, GreaterOrEqual, args[0], args[1])?, comparison(b, LessOrEqual, args[0], args[2])?];
        Ok(b.logic(Function::And, &ends))
    }),
    Entry("in", 2..=MANY, is_in),
    Entry("isnull", 1..=1, |b, args| Ok(b.logic(Function::IsNull, args))),
    Entry("isnotnull", 1..=1, |b, args| Ok(is_not_null(b, args[0]))),
    Entry("isnan", 1..=1, |b, args| {
        let x = b.implicit(args[0], Type::Float)?;
        let tests = [is_nan(b, x), b.constant(Value::Boolean(false))];
        Ok(b.logic(Function::Coalesce, &tests))
    }),
    Entry("if", 3..=3, case),
    Entry("case", 3..=MANY, case),
    Entry("case of", 4..=MANY, |b, args| {
        let mut branches = args[1..].to_vec();
        for pair in branches.chunks_exact_mut(2) {
            pair[0] = comparison(b, Equal, args[0], pair[0])?;
        }
        case(b, &branches)
    }),
    Entry("coalesce", 1..=MANY, coalesce),
    Entry("nvl,ifnull", 2..=2, coalesce),
    Entry("nvl2", 3..=3, |b, args| {
        let is_present = is_not_null(b, args[0]);
        case(b, &[is_present, args[1], args[2]])
    }),
    Entry("zeroifnull", 1..=1, |b, args| {
        let zero = b.integer(0);
        coalesce(b, &[args[0], zero])
    }),
    Entry("nullif", 2..=2, |b, args| null_if(b, args[0], args[1])),
    Entry("nullifzero", 1..=1, |b, args| {
        let zero = b.integer(0);
        null_if(b, args[0], zero)
    }),
    Entry("nanvl", 2..=2, |b, args| {
        let args = b.implicits(args, &[Type::Float; 2])?;
        let is_nan = is_nan(b, args[0]);
        Ok(b.choose(is_nan, args[1], args[0]))
    }),
    Entry("greatest", 2..=MANY, |b, args| extreme(b, Less, args)),
    Entry("least", 2..=MANY, |b, args| extreme(b, Greater, args)),
];

impl Builder<'_> {
    pub fn logic(&mut self, function: Function, args: &[Term]) -> Term {
        self.call(function, args, Type::Boolean)
    }

    /// Compares two terms of one type.
    pub fn compare(&mut self, comparison: Comparison, a: Term, b: Term) -> Term {
        self.logic(Function::Compare(comparison), &[a, b])
    }

    /// Chooses between two terms of one type.
    pub fn choose(&mut self, condition: Term, yes: Term, no: Term) -> Term {
        self.call(Function::If, &[condition, yes, no], yes.ty).with_interval(yes.interval)
    }
}

fn connective(b: &mut Builder, function: Function, args: &[Term]) -> Result<Term> {
    let args = b.implicits(args, &[Type::Boolean; 2])?;
    Ok(b.logic(function, &args))
}

fn comparison(b: &mut Builder, comparison: Comparison, left: Term, right: Term) -> Result<Term> {
    let (left, right) = b.unify_pair(left, right)?;
    Ok(b.compare(comparison, left, right))
}

fn is_not_null(b: &mut Builder, term: Term) -> Term {
    let is_null = b.logic(Function::IsNull, &[term]);
    b.logic(Function::Not, &[is_null])
}

fn is_nan(b: &mut Builder, x: Term) -> Term {
    let nan = b.float(f64::NAN);
    b.compare(Equal, x, nan)
}

fn null_safe_equal(b: &mut Builder, args: &[Term]) -> Result<Term> {
    let (left, right) = b.unify_pair(args[0], args[1])?;
    let nulls = [left, right].map(|side| b.logic(Function::IsNull, &[side]));
    let answers = [b.compare(Equal, left, right), b.compare(Equal, nulls[0], nulls[1])];
    Ok(b.logic(Function::Coalesce, &answers))
}

fn is_in(b: &mut Builder, args: &[Term]) -> Result<Term> {
    let args = b.unify(args)?;
    let (mut constants, mut tests) = (Vec::new(), Vec::new());
    for &member in &args[1..] {
        match b.value(member) {
            None | Some(Value::Null) => tests.push(b.compare(Equal, args[0], member)),
            Some(value) => constants.push(value),
        }
    }
    let listed = (!constants.is_empty()).then(|| b.logic(Function::In(Members::of(constants)), &args[..1]));
    Ok(listed.into_iter().chain(tests).reduce(|any, test| b.logic(Function::Or, &[any, test])).expect("a member"))
}

/// `args` are pairs of a condition and a result, then the result for other rows.
fn case(b: &mut Builder, args: &[Term]) -> Result<Term> {
    let results: Vec<_> = args.iter().skip(1).step_by(2).chain(args.last()).copied().collect();
    let mut results = b.unify(&results)?;
    let mut result = results.pop().expect("a last result");
    for (&condition, yes) in args.iter().step_by(2).zip(results).rev() {
        if !matches!(condition.ty, Type::Boolean | Type::Null) {
            return Err(b.reject(condition, "needs a condition that is true or false", ""));
        }
        result = b.choose(condition, yes, result);
    }
    Ok(result)
}

fn coalesce(b: &mut Builder, args: &[Term]) -> Result<Term> {
    let args = b.unify(args)?;
    Ok(b.call(Function::Coalesce, &args, args[0].ty).with_interval(args[0].interval))
}

fn null_if(b: &mut Builder, value: Term, unwanted: Term) -> Result<Term> {
    let is_unwanted = comparison(b, Equal, value, unwanted)?;
    let null = b.null(value.ty).with_interval(value.interval);
    let result = b.choose(is_unwanted, null, value);
    Ok(b.watch(result, &[value], None))
}

/// The argument that `loses` to no other. Nulls are skipped.
fn extreme(b: &mut Builder, loses: Comparison, args: &[Term]) -> Result<Term> {
    let best = b.unify(args)?.into_iter().reduce(|best, next| {
        let (is_beaten, present) = (b.compare(loses, best, next), b.call(Function::Coalesce, &[best, next], best.ty));
        b.choose(is_beaten, next, present)
    });
    Ok(best.expect("two or more arguments"))
}
