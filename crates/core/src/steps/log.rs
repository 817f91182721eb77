use schemars::JsonSchema;
use serde::Deserialize;

use super::{Step, has_suffix};
use crate::error::{Error, Result};
use crate::expr::Comparison::Equal;
use crate::math;
use crate::ops::{Curve, Real};
use crate::plan::{Effect, Form, Suits, Table, When};
use crate::recipe::Columns;

/// Takes logarithms. A value outside the domain is invalid.
///
/// Example: `{columns: amount, kind: log1p}`
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Log {
    columns: Columns,
    /// Which logarithm. `ln` unless `base` is given.
    kind: Option<Kind>,
    /// Any other base.
    base: Option<f64>,
    /// Nothing is invalid, as in NumPy: the domain's edge gives minus infinity, infinity stays, and a value below the
    /// edge is made missing.
    infinite: bool,
    /// Adds a column with this after its name, and leaves the source as it is.
    suffix: Option<String>,
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Kind {
    Ln,
    Log10,
    Log2,
    /// `ln(1 + x)`, which takes zero.
    Log1p,
    /// `sign(x) * ln(1 + abs(x))`, which takes any number.
    Signed,
}

impl Step for Log {
    fn plan(&self, table: &mut Table) -> Result<()> {
        let (kind, base) = match (self.kind, self.base) {
            (Some(_), Some(_)) => return Err(Error::recipe("Give `kind` or `base`, not both.")),
            (kind, None) => (kind.unwrap_or(Kind::Ln), None),
            (_, Some(2.0)) => (Kind::Log2, None),
            (_, Some(10.0)) => (Kind::Log10, None),
            (_, Some(base)) if base > 0.0 && base != 1.0 => (Kind::Ln, Some(base)),
            (_, Some(base)) => return Err(Error::recipe(format!("`base` must be above 0 and not 1. It is {base}."))),
        };
        if self.infinite && (base.is_some() || matches!(kind, Kind::Signed)) {
            return Err(Error::recipe("`infinite` needs a `kind` of `ln`, `log10`, `log2` or `log1p`."));
        }
        let (what, advice) = match kind {
            Kind::Signed => ("are infinite", ""),
            Kind::Log1p => ("are -1 or less, or infinite, and have no log1p", "`kind: signed` takes negative values."),
            _ => (
                "are 0 or less, or infinite, and have no log",
                "`kind: log1p` takes zeros, and `kind: signed` negative values too.",
            ),
        };
        let (inverse, inverse_formula) = match (kind, base) {
            (_, Some(base)) => (Curve::Raise(Real(base)), format!("pow({base}, {{}})")),
            (Kind::Ln, _) => (Curve::Exp, "exp({})".into()),
            (Kind::Log10, _) => (Curve::Raise(Real(10.0)), "pow(10, {})".into()),
            (Kind::Log2, _) => (Curve::Raise(Real(2.0)), "pow(2, {})".into()),
            (Kind::Log1p, _) => (Curve::Expm1, "expm1({})".into()),
            (Kind::Signed, _) => (Curve::SignedExp, "sign({}) * expm1(abs({}))".into()),
        };
        for field in table.choose(&self.columns, Suits::NUMBERS)? {
            let (x, argument) = (table.graph.float(field.node), field.argument());
            let (curve, mut formula) = match kind {
                Kind::Ln => (Curve::Ln, format!("ln({argument})")),
                Kind::Log10 => (Curve::Log10, format!("log10({argument})")),
                Kind::Log2 => (Curve::Log2, format!("log2({argument})")),
                Kind::Log1p => (Curve::Log1p, format!("log1p({argument})")),
                Kind::Signed => (Curve::SignedLog, format!("sign({argument}) * log1p(abs({argument}))")),
            };
            let mut y = table.curve(curve, x);
            if let Some(base) = base {
                y = table.curve(Curve::Scale { centre: Real(0.0), spread: Real(math::ln(base)) }, y);
                formula = format!("log({base}, {argument})");
            }
            if self.infinite {
                let edge = if matches!(kind, Kind::Log1p) { -1.0 } else { 0.0 };
                for (value, log) in [(edge, f64::NEG_INFINITY), (f64::INFINITY, f64::INFINITY)] {
                    let test = table.compare(x, Equal, value);
                    y = table.unless(y, test, log);
                }
                let lost = table.lost(x, y);
                table.count(&field.name, Effect::MadeMissing, lost, y);
            } else {
                table.guard(&field.name, When::Always, x, y, what, advice)?;
            }
            let made = table.made(&field, y, Form::Plain, formula).undone_by([inverse.clone()], &inverse_formula);
            table.put(made, self.suffix.as_deref())?;
        }
        Ok(())
    }

    fn makes(&self, column: &str) -> bool {
        has_suffix(column, &self.suffix)
    }
}
