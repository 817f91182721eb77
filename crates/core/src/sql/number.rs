//! Arithmetic and functions of numbers. Each guards what would raise, in either engine and whatever its settings.

use super::terms::{Sql, Term};
use crate::expr::{Arithmetic, Math};
use crate::types::Type::{Boolean, Float, Integer, Text};
use crate::types::Value;

impl Sql {
    /// Of two floats or two integers.
    pub fn arithmetic(&self, arithmetic: Arithmetic, a: Term, b: Term) -> Term {
        let (s, ty) = (self, a.ty);
        let is_safe = s.value(b).and_then(|value| value.as_float()).is_some_and(|b| b != 0.0 && b != -1.0);
        let divisor = || if is_safe { b } else { term!(s, ty, "CASE WHEN {b} <> 0 THEN {b} END") };
        let remainder = |a: Term| match ty {
            // The least integer over -1 would overflow.
            Integer if !is_safe => term!(s, ty, "{a} % CASE WHEN {b} = -1 THEN 1 WHEN {b} <> 0 THEN {b} END"),
            _ => s.formula(ty, format!("{a} % {}", divisor())),
        };
        match arithmetic {
            Arithmetic::Add if ty == Float => term!(s, ty, "{a} + {b}"),
            Arithmetic::Subtract if ty == Float => term!(s, ty, "{a} - {b}"),
            Arithmetic::Multiply if ty == Float => term!(s, ty, "{a} * {b}"),
            Arithmetic::Add => term!(s, ty, "try_add({a}, {b})", "TRY({a} + {b})"),
            Arithmetic::Subtract => term!(s, ty, "try_subtract({a}, {b})", "TRY({a} - {b})"),
            Arithmetic::Multiply => term!(s, ty, "try_multiply({a}, {b})", "TRY({a} * {b})"),
            Arithmetic::Divide => s.formula(ty, format!("{a} / {}", divisor())),
            Arithmetic::Quotient if is_safe => term!(s, ty, "{a} div {b}", "{a} // {b}"),
            Arithmetic::Quotient => {
                let (negated, divide) = (s.math(Math::Negate, a), s.dialect.pick("div", "//"));
                term!(s, ty, "CASE WHEN {b} = -1 THEN {negated} WHEN {b} <> 0 THEN {a} {divide} {b} END")
            }
            Arithmetic::FloorQuotient => {
                let (quotient, rest) = (s.arithmetic(Arithmetic::Quotient, a, b), remainder(a));
                term!(s, ty, "{quotient} - CAST({rest} < 0 AS BIGINT)")
            }
            Arithmetic::Remainder => remainder(a),
            Arithmetic::Modulo => {
                let rest = remainder(a);
                let raised = if ty == Float {
                    remainder(term!(s, ty, "{rest} + {b}"))
                } else {
                    s.wrapped_rest(rest, b, is_safe)
                };
                term!(s, ty, "CASE WHEN {rest} < 0 THEN {raised} ELSE {rest} END")
            }
            Arithmetic::Ratio => {
                let (infinity, divisor) = (s.float(f64::INFINITY), divisor());
                term!(s, ty, "CASE WHEN {b} = 0 THEN {a} * {infinity} ELSE {a} / {divisor} END")
            }
            Arithmetic::Power => {
                let nan = s.float(f64::NAN);
                term!(
                    s,
                    ty,
                    "pow({a}, {b})",
                    "CASE WHEN abs({a}) = 1 AND NOT isfinite({b}) THEN {nan} ELSE pow({a}, {b}) END"
                )
            }
            Arithmetic::Hypot if s.is_spark() => term!(s, ty, "hypot({a}, {b})"),
            Arithmetic::Hypot => {
                let (large, small) =
                    (term!(s, ty, "greatest(abs({a}), abs({b}))"), term!(s, ty, "least(abs({a}), abs({b}))"));
                let infinity = s.float(f64::INFINITY);
                let ends =
                    format!("WHEN {a} IS NULL OR {b} IS NULL THEN NULL WHEN isinf({a}) OR isinf({b}) THEN {infinity}");
                term!(
                    s,
                    ty,
                    "CASE {ends} WHEN {large} = 0 THEN {large} ELSE {large} * sqrt(1 + pow({small} / {large}, 2)) END"
                )
            }
            Arithmetic::Atan2 => term!(s, ty, "atan2({a}, {b})", "atan2({a} + 0e0, {b} + 0e0)"),
            Arithmetic::BitAnd => term!(s, ty, "{a} & {b}"),
            Arithmetic::BitOr => term!(s, ty, "{a} | {b}"),
            Arithmetic::BitXor => term!(s, ty, "{a} ^ {b}", "xor({a}, {b})"),
        }
    }

    /// `(rest + b) % b` for a negative remainder, where the sum wraps round as Spark's does.
    fn wrapped_rest(&self, rest: Term, b: Term, is_safe: bool) -> Term {
        let sum = self.arithmetic(Arithmetic::Add, rest, b);
        if is_safe && self.value(b) > Some(Value::Integer(0)) {
            return sum;
        }
        let (wide, span) = (self.dialect.wide_type(), 1u128 << 64);
        let sum = term!(self, Integer, "coalesce({sum}, try_cast(CAST({rest} AS {wide}) + {b} + {span} AS BIGINT))");
        self.arithmetic(Arithmetic::Remainder, sum, b)
    }

    pub fn math(&self, math: Math, x: Term) -> Term {
        let (s, nan) = (self, self.float(f64::NAN));
        let plain = |name: &str| term!(s, Float, "{name}({x})");
        // Outside a function's domain DuckDB raises, where Spark gives NaN or, for a log, null.
        let within = |name: &str, outside: String| {
            term!(s, Float, "{name}({x})", "{name}(CASE WHEN {outside} THEN {nan} ELSE {x} END)")
        };
        let log = |name: &str| term!(s, Float, "{name}({x})", "{name}(CASE WHEN {x} > 0 THEN {x} END)");
        let whole = |name: &str| {
            let (low, high) = (s.float(i64::MIN as f64), s.float(i64::MAX as f64));
            term!(
                s,
                Integer,
                "CASE WHEN isnan({x}) THEN 0 WHEN {x} >= {low} AND {x} < {high} THEN CAST({name}({x}) AS BIGINT) END"
            )
        };
        match math {
            Math::Negate if x.ty == Integer => s.arithmetic(Arithmetic::Subtract, s.integer(0), x),
            Math::Abs if x.ty == Integer => {
                s.formula(Integer, format!("CASE WHEN {x} < 0 THEN {} ELSE {x} END", s.math(Math::Negate, x)))
            }
            Math::Negate => term!(s, Float, "-{x}"),
            Math::Abs => plain("abs"),
            Math::Sign => term!(s, Float, "sign({x})", "CASE WHEN isnan({x}) OR {x} = 0 THEN {x} ELSE sign({x}) END"),
            Math::Floor => whole("floor"),
            Math::Ceil => whole("ceil"),
            Math::Rint => term!(
                s,
                Float,
                "rint({x})",
                "CASE WHEN abs({x} - trunc({x})) = 0.5e0 THEN 2 * round({x} / 2) ELSE round({x}) END"
            ),
            Math::Single => {
                let infinity = s.float(f64::INFINITY);
                term!(
                    s,
                    Float,
                    "CAST(CAST({x} AS FLOAT) AS DOUBLE)",
                    "coalesce(CAST(try_cast({x} AS FLOAT) AS DOUBLE), {x} * {infinity})"
                )
            }
            Math::Sqrt => within("sqrt", format!("{x} < 0")),
            Math::Cbrt => plain("cbrt"),
            Math::Exp => plain("exp"),
            Math::Expm1 if s.is_spark() => plain("expm1"),
            // The rounding of `exp` cancels in the ratio, as does that of the sum for `log1p`.
            Math::Expm1 => {
                let grown = plain("exp");
                term!(
                    s,
                    Float,
                    "CASE WHEN {grown} = 1 THEN {x} \
                     WHEN abs({x}) < 1 THEN ({grown} - 1) * {x} / ln({grown}) ELSE {grown} - 1 END"
                )
            }
            Math::Ln => log("ln"),
            Math::Log2 => log("log2"),
            Math::Log10 => log("log10"),
            Math::Log1p if s.is_spark() => plain("log1p"),
            Math::Log1p => {
                let sum = term!(s, Float, "1 + {x}");
                term!(
                    s,
                    Float,
                    "CASE WHEN {sum} IN (1, 'inf') AND {x} > -1 THEN {x} \
                     WHEN {sum} > 0 THEN ln({sum}) * ({x} / ({sum} - 1)) END"
                )
            }
            Math::Sin => within("sin", format!("isinf({x})")),
            Math::Cos => within("cos", format!("isinf({x})")),
            Math::Tan => within("tan", format!("isinf({x})")),
            Math::Asin => within("asin", format!("abs({x}) > 1")),
            Math::Acos => within("acos", format!("abs({x}) > 1")),
            Math::Atan => plain("atan"),
            Math::Sinh => plain("sinh"),
            Math::Cosh => plain("cosh"),
            Math::Tanh => plain("tanh"),
        }
    }

    pub fn round(&self, x: Term, places: i32, to_even: bool) -> Term {
        let (s, name) = (self, if to_even { "bround" } else { "round" });
        if x.ty == Integer {
            let (wide, step) = (s.dialect.wide_type(), 10u128.pow(places.unsigned_abs().min(20)));
            let rounded = s.round_to_multiple(term!(s, Integer, "CAST({x} AS {wide})"), step, to_even);
            return term!(s, Integer, "try_cast({rounded} AS BIGINT)");
        } else if s.is_spark() {
            return term!(s, Float, "{name}({x}, {places})");
        }
        // A float is rounded as it is written, so 2.675 is a tie. The point is moved in that text.
        let written = term!(s, Text, "CAST({x} AS VARCHAR)");
        let exponent = format!("coalesce(try_cast(split_part({written}, 'e', 2) AS INTEGER), 0) + {places}");
        let moved =
            term!(s, Float, "try_cast(split_part({written}, 'e', 1) || 'e' || ({exponent}) AS DECIMAL(38, 19))");
        let (rounded, back) = (s.round_to_multiple(moved, 1, to_even), -places);
        term!(s, Float, "coalesce(CAST(CAST({rounded} AS HUGEINT) || 'e{back}' AS DOUBLE), {x})")
    }

    /// Of an exact number.
    fn round_to_multiple(&self, x: Term, step: u128, to_even: bool) -> Term {
        let (rest, half) =
            (term!(self, x.ty, "{x} % {step}"), format!("{}{}", step / 2, if step == 1 { ".5" } else { "" }));
        let twice = 2 * step;
        let goes_up = if to_even {
            term!(self, Boolean, "abs({rest}) > {half} OR (abs({rest}) = {half} AND ({x} - {rest}) % {twice} <> 0)")
        } else {
            term!(self, Boolean, "abs({rest}) >= {half}")
        };
        let away = term!(self, Integer, "CASE WHEN NOT {goes_up} THEN 0 WHEN {x} < 0 THEN -{step} ELSE {step} END");
        term!(self, x.ty, "{x} - {rest} + {away}")
    }
}
