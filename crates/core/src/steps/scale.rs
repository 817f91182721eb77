use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::ranks::Interpolation;
use super::{Step, has_suffix};
use crate::error::{Error, Result, each};
use crate::graph::NodeId;
use crate::math;
use crate::ops::{Curve, Real};
use crate::plan::{Ask, Field, Form, Halt, Suits, Table, When};
use crate::recipe::Columns;
use crate::stats::Order;
use crate::types::{Type, Value};

/// Computes `(x - centre) / spread`. A spread of 0 counts as 1, so a constant column becomes 0.
///
/// Example: `{method: robust}`
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Scale {
    columns: Columns,
    method: Method,
    /// For `standard` and `robust`: whether to subtract the centre. True by default.
    center: Option<bool>,
    /// For `standard` and `robust`: whether to divide by the spread. True by default.
    divide: Option<bool>,
    /// For `standard`: 0 (the default) for the population deviation, 1 for the sample's.
    ddof: Option<u64>,
    /// For `minmax`: what the smallest and largest values become. `[0, 1]` by default.
    range: Option<[f64; 2]>,
    /// For `robust`: the quantiles that the spread lies between. `[0.25, 0.75]` by default.
    quantiles: Option<[f64; 2]>,
    /// For `robust`: where a quantile lies between two values.
    interpolation: Interpolation,
    /// For `robust`: sizes the spread so that normally distributed values get a variance of 1.
    unit_variance: bool,
    /// What a column with no spread gives.
    constant: Constant,
    /// The order of operations, which settles the last bits.
    arithmetic: Arithmetic,
    /// Adds a column with this after its name, and leaves the source as it is.
    suffix: Option<String>,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Method {
    /// By the mean and the standard deviation.
    #[default]
    Standard,
    /// By the minimum and the range.
    Minmax,
    /// By the median and the range between the quartiles.
    Robust,
    /// By the largest magnitude.
    Maxabs,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Constant {
    /// Its spread counts as 1.
    #[default]
    Shift,
    /// 0 for any value or, for `minmax`, the middle of the range.
    Middle,
}

#[derive(Clone, Copy, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Arithmetic {
    /// `(x - centre) / spread`
    #[default]
    Divide,
    /// `(x - centre) * factor`
    Multiply,
    /// `x * factor + offset`
    Line,
}

#[derive(Serialize, Deserialize)]
struct Learned {
    centre: f64,
    spread: f64,
    /// The factor and the offset, where the library that it was imported from had rounded them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    line: Option<[f64; 2]>,
}

/// Some curves in turn, with their formula.
struct Chain(Vec<Curve>, String);

fn stretch(factor: f64, offset: f64) -> Curve {
    Curve::Stretch { factor: Real(factor), offset: Real(offset) }
}

fn shrink(centre: f64, spread: f64) -> Curve {
    Curve::Scale { centre: Real(centre), spread: Real(spread) }
}

/// `operand * factor + offset`
fn line(operand: &str, factor: f64, offset: f64) -> String {
    format!(
        "{operand} * {} {} {}",
        Value::Float(factor),
        if offset < 0.0 { '-' } else { '+' },
        Value::Float(offset.abs())
    )
}

impl Scale {
    fn validate(&self) -> Result<()> {
        use Method::{Minmax, Robust, Standard};
        let mistake = match (self.method, self.range) {
            (method, _) if self.ddof.is_some_and(|ddof| ddof > 0) && method != Standard => {
                "`ddof` needs `method: standard`."
            }
            (Minmax, _) if self.center == Some(false) => "`center` needs `method: standard` or `method: robust`.",
            (Minmax, Some([low, high])) if low >= high => "`range` must rise, as in [0, 1].",
            (Standard | Robust | Method::Maxabs, Some(range)) if range != [0.0, 1.0] => {
                "`range` needs `method: minmax`."
            }
            (Minmax | Method::Maxabs, _) if self.divide == Some(false) => {
                "`divide` needs `method: standard` or `method: robust`."
            }
            (method, _)
                if method != Robust
                    && (self.quantiles.is_some()
                        || self.unit_variance
                        || self.interpolation != Interpolation::Linear) =>
            {
                "`quantiles`, `interpolation` and `unit_variance` need `method: robust`."
            }
            _ if self.quantiles.is_some_and(|[low, high]| !(0.0 <= low && low <= high && high <= 1.0)) => {
                "`quantiles` are rising shares from 0 to 1, as in [0.25, 0.75]."
            }
            _ if self.unit_variance
                && self.quantiles.is_some_and(|[low, high]| low == 0.0 || low == high || high == 1.0) =>
            {
                "`unit_variance` needs `quantiles` that differ, and lie between 0 and 1."
            }
            _ => return Ok(()),
        };
        Err(Error::recipe(mistake))
    }

    fn learn(&self, ask: &mut Ask, x: NodeId) -> Result<Learned, Halt> {
        const ADVICE: &str = "Drop it, or fill it with a constant first.";
        let [lower, upper] = self.quantiles.unwrap_or([0.25, 0.75]);
        let (centre, spread) = if self.method == Method::Robust {
            let mut shares = [lower, 0.5, upper];
            shares.sort_by(f64::total_cmp);
            let found = self.interpolation.quantiles(ask, x, &shares)?;
            if found.is_empty() {
                return Err(ask.no_values(ADVICE));
            }
            let at = |share: f64| found[shares.partition_point(|&other| other < share)];
            (at(0.5), at(upper) - at(lower))
        } else {
            let order = if self.method == Method::Standard { Order::Variance } else { Order::Range };
            let (moments, ddof) = (ask.moments(x, order)?, self.ddof.unwrap_or(0));
            match self.method {
                _ if moments.count() == 0 => return Err(ask.no_values(ADVICE)),
                Method::Minmax => (moments.min(), moments.max() - moments.min()),
                Method::Maxabs => (0.0, moments.max().max(-moments.min())),
                _ => (moments.mean(), if moments.count() > ddof { moments.deviation(ddof) } else { 0.0 }),
            }
        };
        if spread.is_infinite() {
            return Err(Error::data(format!(
                "The spread of `{}` is too large for a float. Take a log first.",
                ask.column
            ))
            .into());
        }
        let centre = if self.center == Some(false) { 0.0 } else { centre };
        let spread = if spread == 0.0 && self.constant == Constant::Shift { 1.0 } else { spread };
        let usual = if self.unit_variance { math::normal_quantile(upper) - math::normal_quantile(lower) } else { 1.0 };
        Ok(Learned { centre, spread: if self.divide == Some(false) { 1.0 } else { spread / usual }, line: None })
    }

    fn forward(&self, field: &Field, &Learned { centre, spread, line: given }: &Learned) -> Chain {
        let ([low, high], operand) = (self.range.unwrap_or([0.0, 1.0]), field.operand());
        let sign = if centre < 0.0 { '+' } else { '-' };
        let shifted =
            if centre == 0.0 { operand.clone() } else { format!("({operand} {sign} {})", Value::Float(centre.abs())) };
        let factor = (high - low) / spread;
        let straight =
            |[factor, offset]: [f64; 2]| Chain(vec![stretch(factor, offset)], line(&operand, factor, offset));
        match self.arithmetic {
            _ if spread == 0.0 => straight([0.0, if self.method == Method::Minmax { low.midpoint(high) } else { 0.0 }]),
            Arithmetic::Line => straight(given.unwrap_or([factor, low - centre * factor])),
            Arithmetic::Multiply => Chain(vec![shrink(centre, 1.0), stretch(factor, low)], line(&shifted, factor, low)),
            Arithmetic::Divide => {
                let (unit, formula) = (shrink(centre, spread), format!("{shifted} / {}", Value::Float(spread)));
                if [low, high] == [0.0, 1.0] {
                    return Chain(vec![unit], formula);
                }
                let formula = format!("{formula} * {} + {}", Value::Float(high - low), Value::Float(low));
                Chain(vec![unit, stretch(high - low, low)], formula)
            }
        }
    }

    fn backward(&self, &Learned { centre, spread, .. }: &Learned) -> Chain {
        let Some([low, high]) = self.range.filter(|&range| range != [0.0, 1.0]) else {
            return Chain(vec![stretch(spread, centre)], line("{}", spread, centre));
        };
        let unit = format!("({{}} - {}) / {}", Value::Float(low), Value::Float(high - low)).replace("- -", "+ ");
        Chain(vec![shrink(low, high - low), stretch(spread, centre)], line(&unit, spread, centre))
    }
}

impl Step for Scale {
    fn plan(&self, table: &mut Table) -> Result<()> {
        self.validate()?;
        let fields = table.choose(&self.columns, Suits::NUMBERS)?;
        let numbers = each(&fields, |field| table.number(field))?;
        let learned =
            each(fields.iter().zip(&numbers), |(field, &x)| table.learn(&field.name, |ask| self.learn(ask, x)))?;
        for ((field, x), learned) in fields.iter().zip(numbers).zip(learned) {
            let (mut y, mut formula) = (table.pending(&[x], Type::Float), format!("scale({})", field.argument()));
            let Chain(inverse, inverse_formula) =
                learned.as_deref().map_or(Chain(Vec::new(), "unscale({})".into()), |learned| self.backward(learned));
            if let Some(Chain(curves, written)) = learned.map(|learned| self.forward(field, &learned)) {
                (y, formula) = (curves.into_iter().fold(x, |y, curve| table.curve(curve, y)), written);
                table.guard(&field.name, When::Transform, x, y, "are too large for a float once scaled", "")?;
            }
            table.put(
                table.made(field, y, Form::Plain, formula).undone_by(inverse, inverse_formula),
                self.suffix.as_deref(),
            )?;
        }
        Ok(())
    }

    fn makes(&self, column: &str) -> bool {
        has_suffix(column, &self.suffix)
    }
}
