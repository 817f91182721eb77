use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Step, has_suffix};
use crate::error::{Error, Result, each};
use crate::graph::NodeId;
use crate::ops::{Curve, Real};
use crate::plan::{Ask, Form, Halt, Suits, Table, When};
use crate::recipe::Columns;
use crate::types::{Type, Value};

/// Computes `(x - centre) / spread`. A spread of 0 counts as 1, so a constant column becomes 0.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Scale {
    columns: Columns,
    method: Method,
    /// For `standard` and `robust`: whether to subtract the centre. True by default.
    center: Option<bool>,
    /// For `standard`: 0 (the default) for the population deviation, 1 for the sample's.
    ddof: Option<u64>,
    /// For `minmax`: what the smallest and largest values become. `[0, 1]` by default.
    range: Option<[f64; 2]>,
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

#[derive(Serialize, Deserialize)]
struct Learned {
    centre: f64,
    spread: f64,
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
            _ => return Ok(()),
        };
        Err(Error::recipe(mistake))
    }

    fn learn(&self, ask: &mut Ask, x: NodeId) -> Result<Learned, Halt> {
        const ADVICE: &str = "Drop it, or fill it with a constant first.";
        let (centre, spread) = if self.method == Method::Robust {
            let [low, median, high] = ask.quantiles(x, &[0.25, 0.5, 0.75])?[..] else {
                return Err(ask.no_values(ADVICE));
            };
            (median, high - low)
        } else {
            let (moments, ddof) = (ask.moments(x)?, self.ddof.unwrap_or(0));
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
        Ok(Learned { centre, spread: if spread == 0.0 { 1.0 } else { spread } })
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
            let (mut inverse, mut inverse_formula) = (Vec::new(), "unscale({})".to_string());
            if let Some(&Learned { centre, spread }) = learned.as_deref() {
                y = table.curve(Curve::Scale { centre: Real(centre), spread: Real(spread) }, x);
                let sign = if centre < 0.0 { '+' } else { '-' };
                let shifted = format!("({} {sign} {})", field.operand(), Value::Float(centre.abs()));
                formula =
                    format!("{} / {}", if centre == 0.0 { field.operand() } else { shifted }, Value::Float(spread));
                inverse.push(Curve::Stretch { factor: Real(spread), offset: Real(centre) });
                inverse_formula =
                    format!("{{}} * {} + {}", Value::Float(spread), Value::Float(centre)).replace("+ -", "- ");
                if let Some([low, high]) = self.range.filter(|&range| range != [0.0, 1.0]) {
                    y = table.curve(Curve::Stretch { factor: Real(high - low), offset: Real(low) }, y);
                    formula = format!("{formula} * {} + {}", Value::Float(high - low), Value::Float(low));
                    inverse.insert(0, Curve::Scale { centre: Real(low), spread: Real(high - low) });
                    let unit =
                        format!("({{}} - {}) / {}", Value::Float(low), Value::Float(high - low)).replace("- -", "+ ");
                    inverse_formula = inverse_formula.replace("{}", &unit);
                }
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
