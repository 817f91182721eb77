//! The steps' functions from one float to another.

use std::f64::consts::TAU;

use super::terms::{Refusal, Sql, Term, Written};
use crate::expr::{Arithmetic, Math};
use crate::math::{CENTRE, LEAST_SHARE, MOST_TURNS, TAIL};
use crate::ops::{Curve, HUGE, Real};
use crate::types::Type::{Boolean, Float};

impl Sql {
    pub fn is_infinite(&self, x: Term) -> Term {
        term!(self, Boolean, "abs({x}) = double('inf')", "isinf({x})")
    }

    /// Null in place of an infinity or NaN.
    pub fn finite(&self, x: Term) -> Term {
        term!(self, Float, "CASE WHEN abs({x}) < double('inf') THEN {x} END", "CASE WHEN isfinite({x}) THEN {x} END")
    }

    /// `size`, made negative where `x` is.
    fn signed_as(&self, x: Term, size: Term) -> Term {
        term!(self, Float, "CASE WHEN {x} < 0 THEN -{size} ELSE {size} END")
    }

    pub fn curve(&self, curve: &Curve, x: Term) -> Written {
        let (s, size) = (self, || term!(self, Float, "abs({x})"));
        Ok(match *curve {
            Curve::Fill(Real(fill)) => s.formula(Float, format!("coalesce({x}, {})", s.float(fill))),
            Curve::Flag(position) => term!(s, Boolean, "{x} IS NOT DISTINCT FROM {position}"),
            Curve::Finite | Curve::YeoJohnson(Real(1.0)) => s.finite(x),
            Curve::Ln => s.math(Math::Ln, s.finite(x)),
            Curve::Log10 => s.math(Math::Log10, s.finite(x)),
            Curve::Log2 => s.math(Math::Log2, s.finite(x)),
            Curve::Log1p => s.math(Math::Log1p, s.finite(x)),
            Curve::SignedLog => s.signed_as(x, s.math(Math::Log1p, s.finite(size()))),
            Curve::Exp => s.finite(s.math(Math::Exp, x)),
            Curve::Expm1 => s.finite(s.math(Math::Expm1, x)),
            Curve::SignedExp => s.signed_as(x, s.finite(s.math(Math::Expm1, size()))),
            Curve::Raise(Real(base)) => s.finite(s.arithmetic(Arithmetic::Power, s.float(base), x)),
            Curve::Scale { centre: Real(centre), spread: Real(spread) } => {
                let (is_huge, [centre, spread, half]) =
                    (centre.abs() >= HUGE, [centre, spread, 0.5].map(|x| s.float(x)));
                s.finite(if is_huge {
                    term!(s, Float, "({half} * {x} - {half} * {centre}) / {spread} * 2")
                } else {
                    term!(s, Float, "({x} - {centre}) / {spread}")
                })
            }
            Curve::Stretch { factor: Real(factor), offset: Real(offset) } => {
                s.finite(s.formula(Float, format!("{x} * {} + {}", s.float(factor), s.float(offset))))
            }
            Curve::Clip { low: Real(low), high: Real(high) } => {
                let limits = [('<', low), ('>', high)].into_iter().filter(|(_, limit)| limit.is_finite());
                let branches = limits.map(|(side, limit)| format!("WHEN {x} {side} {0} THEN {0} ", s.float(limit)));
                s.formula(Float, format!("CASE {}ELSE {x} END", branches.collect::<String>()))
            }
            Curve::Above(Real(bound)) => {
                s.finite(s.formula(Float, format!("CASE WHEN {x} > {} THEN {x} END", s.float(bound))))
            }
            Curve::Turns { period: Real(period) } => {
                let (period, most) = (s.float(period), s.float(MOST_TURNS));
                let whole = s.math(Math::Rint, term!(s, Float, "{x} / {period}"));
                term!(s, Float, "CASE WHEN abs({whole}) < {most} THEN ({x} - {whole} * {period}) / {period} END")
            }
            Curve::Sine => s.wave(x, 4),
            Curve::Cosine => s.wave(x, 5),
            Curve::BoxCox(Real(exponent)) => s.finite(s.power_of_log(s.math(Math::Ln, x), exponent)),
            Curve::YeoJohnson(Real(exponent)) => {
                let log = s.math(Math::Log1p, size());
                let [below, above] = [2.0 - exponent, exponent].map(|exponent| s.power_of_log(log, exponent));
                s.finite(term!(s, Float, "CASE WHEN {x} < 0 THEN -{below} ELSE {above} END"))
            }
            Curve::NormalQuantile => s.normal_quantile(x),
            Curve::Whole | Curve::InverseBoxCox(_) | Curve::InverseYeoJohnson(_) | Curve::NormalShare => {
                return Err(Refusal { step: "", what: "an inverse".into(), advice: "Export the fitted file itself." });
            }
        })
    }

    fn power_of_log(&self, log: Term, exponent: f64) -> Term {
        if exponent == 0.0 {
            return log;
        }
        let exponent = self.float(exponent);
        let grown = self.math(Math::Expm1, term!(self, Float, "{exponent} * {log}"));
        term!(self, Float, "{grown} / {exponent}")
    }

    /// The sine, so many quarters of a turn on. From the nearest quarter, so that it is exact there.
    fn wave(&self, place: Term, quarters: u8) -> Term {
        let (nearest, tau) = (self.math(Math::Rint, term!(self, Float, "4 * {place}")), self.float(TAU));
        let angle = term!(self, Float, "({place} - {nearest} / 4) * {tau}");
        let branches = format!("WHEN 0 THEN sin({angle}) WHEN 1 THEN cos({angle}) WHEN 2 THEN 0 - sin({angle})");
        term!(self, Float, "CASE (CAST({nearest} AS INT) + {quarters}) % 4 {branches} WHEN 3 THEN -cos({angle}) END")
    }

    fn normal_quantile(&self, share: Term) -> Term {
        let polynomial = |x: Term, coefficients: [f64; 8]| {
            let terms = coefficients.iter().rev().map(|&coefficient| self.float(coefficient).to_string());
            self.formula(Float, terms.reduce(|sum, next| format!("({sum} * {x} + {next})")).unwrap_or_default())
        };
        let [half, square, least, shift, middle] = [0.5, 0.180625, LEAST_SHARE, 1.6, 0.425].map(|x| self.float(x));
        let offset = term!(self, Float, "{share} - {half}");
        let near = term!(self, Float, "{square} - {offset} * {offset}");
        let far = term!(self, Float, "sqrt(-ln(greatest(least({share}, 1 - {share}), {least}))) - {shift}");
        let ([a, b], [c, d]) = (CENTRE.map(|it| polynomial(near, it)), TAIL.map(|it| polynomial(far, it)));
        term!(
            self,
            Float,
            "CASE WHEN abs({offset}) <= {middle} THEN {offset} * {a} / {b} ELSE sign({offset}) * {c} / {d} END"
        )
    }
}
