//! Functions of text.

use super::{Entry, MANY};
use crate::error::{Error, Result};
use crate::expr::builder::{Builder, Problem, Term};
use crate::expr::kernel::{Comparison, Function, Pattern, Replacement, Text};
use crate::types::Type::{self, Boolean, Integer};
use crate::types::Value;

const TEXT: Type = Type::Text;
const TOO_LONG: Problem = Problem::new("would grow past a million characters", "ask for fewer");

pub const ENTRIES: &[Entry] = &[
    Entry("string", 1..=1, |b, args| b.cast(args[0], TEXT, false)),
    Entry("upper,ucase", 1..=1, |b, args| call(b, Text::Upper, args, &[TEXT], TEXT)),
    Entry("lower,lcase", 1..=1, |b, args| call(b, Text::Lower, args, &[TEXT], TEXT)),
    Entry("initcap", 1..=1, |b, args| call(b, Text::Capitalise, args, &[TEXT], TEXT)),
    Entry("reverse", 1..=1, |b, args| call(b, Text::Reverse, args, &[TEXT], TEXT)),
    Entry("length,len,char_length,character_length", 1..=1, |b, args| call(b, Text::Length, args, &[TEXT], Integer)),
    Entry("trim", 1..=2, |b, args| trim(b, true, true, args.iter().rev())),
    Entry("ltrim", 1..=2, |b, args| trim(b, true, false, args.iter().rev())),
    Entry("rtrim", 1..=2, |b, args| trim(b, false, true, args.iter().rev())),
    Entry("btrim", 1..=2, |b, args| trim(b, true, true, args.iter())),
    Entry("substring,substr", 2..=3, |b, args| {
        let args = with_default(b, args, 3, Value::Integer(i32::MAX.into()));
        call(b, Text::Substring, &args, &[TEXT, Integer, Integer], TEXT)
    }),
    Entry("left", 2..=2, |b, args| {
        let args = [args[0], b.integer(1), args[1]];
        call(b, Text::Substring, &args, &[TEXT, Integer, Integer], TEXT)
    }),
    Entry("right", 2..=2, |b, args| call(b, Text::Right, args, &[TEXT, Integer], TEXT)),
    Entry("concat", 1..=MANY, |b, args| call(b, Text::Concat, args, &vec![TEXT; args.len()], TEXT)),
    Entry("concat_ws", 1..=MANY, |b, args| call(b, Text::Join, args, &vec![TEXT; args.len()], TEXT)),
    Entry("replace", 2..=3, |b, args| {
        let args = with_default(b, args, 3, Value::Text(String::new()));
        call(b, Text::Replace, &args, &[TEXT; 3], TEXT)
    }),
    Entry("translate", 3..=3, |b, args| call(b, Text::Translate, args, &[TEXT; 3], TEXT)),
    Entry("split_part", 3..=3, |b, args| {
        let problem = Problem::new("are asked for part 0", "count parts from 1, or from -1 at the end");
        checked(b, Text::SplitPart, args, &[TEXT, TEXT, Integer], 2, |part| part != 0, problem)
    }),
    Entry("substring_index", 3..=3, |b, args| call(b, Text::SubstringIndex, args, &[TEXT, TEXT, Integer], TEXT)),
    Entry("lpad", 2..=3, |b, args| pad(b, Text::PadStart, args)),
    Entry("rpad", 2..=3, |b, args| pad(b, Text::PadEnd, args)),
    Entry("repeat", 2..=2, |b, args| checked(b, Text::Repeat, args, &[TEXT, Integer], 1, |times| times <= 1, TOO_LONG)),
    Entry("startswith", 2..=2, |b, args| call(b, Text::StartsWith, args, &[TEXT; 2], Boolean)),
    Entry("endswith", 2..=2, |b, args| call(b, Text::EndsWith, args, &[TEXT; 2], Boolean)),
    Entry("contains", 2..=2, |b, args| {
        let (position, absent) = (find(b, args)?, b.integer(0));
        Ok(b.compare(Comparison::Greater, position, absent))
    }),
    Entry("instr", 2..=2, find),
    Entry("locate,position", 2..=3, |b, args| find(b, &[&[args[1], args[0]], &args[2..]].concat())),
    Entry("like", 2..=3, |b, args| like(b, args, false)),
    Entry("ilike", 2..=3, |b, args| like(b, args, true)),
    Entry("rlike,regexp,regexp_like", 2..=2, |b, args| {
        let (text, pattern) = with_pattern(b, args)?;
        Ok(b.call(Function::Matches(pattern), &[text], Boolean))
    }),
    Entry("regexp_extract", 2..=3, |b, args| {
        let (text, pattern) = with_pattern(b, args)?;
        let group = args.get(2).map_or(Ok(1), |&group| b.constant_integer(group, "group"))?;
        let group = pattern.group(group)?;
        Ok(b.call(Function::Extract(pattern, group), &[text], TEXT))
    }),
    Entry("regexp_replace", 3..=3, |b, args| {
        let (text, pattern) = with_pattern(b, args)?;
        let replacement = Replacement::new(&b.constant_text(args[2], "replacement")?, &pattern)?;
        Ok(b.call(Function::Substitute(pattern, replacement), &[text], TEXT))
    }),
];

fn call(b: &mut Builder, function: Text, args: &[Term], takes: &[Type], gives: Type) -> Result<Term> {
    let args = b.implicits(args, takes)?;
    Ok(b.call(Function::Text(function), &args, gives))
}

/// Calls a function that can fail, unless the argument at `position` is a constant that `is_safe`.
fn checked(
    b: &mut Builder,
    function: Text,
    args: &[Term],
    takes: &[Type],
    position: usize,
    is_safe: fn(i64) -> bool,
    problem: Problem,
) -> Result<Term> {
    let args = b.implicits(args, takes)?;
    Ok(match b.value(args[position]) {
        Some(Value::Integer(n)) if is_safe(n) => b.call(Function::Text(function), &args, TEXT),
        _ => b.checked(Function::Text(function), &args, TEXT, problem),
    })
}

/// `count` arguments, of which the last may have been left out.
fn with_default(b: &mut Builder, args: &[Term], count: usize, default: Value) -> Vec<Term> {
    args.iter().copied().chain([b.constant(default)]).take(count).collect()
}

fn trim<'a>(b: &mut Builder, start: bool, end: bool, args: impl Iterator<Item = &'a Term>) -> Result<Term> {
    let args = with_default(b, &args.copied().collect::<Vec<_>>(), 2, Value::Text(" ".into()));
    call(b, Text::Trim { start, end }, &args, &[TEXT; 2], TEXT)
}

fn pad(b: &mut Builder, function: Text, args: &[Term]) -> Result<Term> {
    let args = with_default(b, args, 3, Value::Text(" ".into()));
    checked(b, function, &args, &[TEXT, Integer, TEXT], 1, |length| length <= Text::MAX_GROWTH, TOO_LONG)
}

fn find(b: &mut Builder, args: &[Term]) -> Result<Term> {
    let args = with_default(b, args, 3, Value::Integer(1));
    let args = b.implicits(&args, &[TEXT, TEXT, Integer])?;
    // With no place to start from, Spark finds nothing, even in a null.
    let (position, absent) = (b.call(Function::Text(Text::Find), &args, Integer), b.integer(0));
    let has_no_start = b.logic(Function::IsNull, &args[2..]);
    Ok(b.choose(has_no_start, absent, position))
}

fn with_pattern(b: &mut Builder, args: &[Term]) -> Result<(Term, Pattern)> {
    Ok((b.implicit(args[0], TEXT)?, Pattern::regex(&b.constant_text(args[1], "pattern")?)?))
}

fn like(b: &mut Builder, args: &[Term], ignore_case: bool) -> Result<Term> {
    let (mut text, mut pattern) = (b.implicit(args[0], TEXT)?, b.constant_text(args[1], "pattern")?);
    let escape = args.get(2).map_or(Ok("\\".into()), |&escape| b.constant_text(escape, "escape character"))?;
    let escape = escape.parse().map_err(|_| Error::recipe(format!("The escape '{escape}' isn't one character.")))?;
    if ignore_case {
        (text, pattern) = (b.call(Function::Text(Text::Lower), &[text], TEXT), pattern.to_lowercase());
    }
    Ok(b.call(Function::Matches(Pattern::like(&pattern, escape)?), &[text], Boolean))
}
