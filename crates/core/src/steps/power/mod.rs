mod exponent;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Step, has_suffix};
use crate::error::{Result, each};
use crate::graph::NodeId;
use crate::ops::{Curve, Real};
use crate::plan::{Ask, Field, Form, Halt, Problem, Suits, Table, When};
use crate::recipe::Columns;
use crate::stats::Order;
use crate::types::{Type, Value};

/// Raises values to the power that makes them most like a normal distribution. It doesn't standardise: follow it with
/// `scale`. The exponent is the most likely one, held back where it would overflow or make different values equal.
/// Past 32,768 distinct values, it comes from a sample.
///
/// Example: `{columns: amount}`
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Power {
    columns: Columns,
    /// The family of transforms.
    method: Method,
    /// Adds a column with this after its name, and leaves the source as it is.
    suffix: Option<String>,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Method {
    /// Takes any number.
    #[default]
    #[serde(alias = "yeo-johnson")]
    YeoJohnson,
    /// `(x^exponent - 1) / exponent`. A value of 0 or less is invalid.
    #[serde(alias = "box-cox")]
    BoxCox,
}

#[derive(Serialize, Deserialize)]
struct Learned {
    exponent: f64,
}

impl Method {
    fn curve(self, exponent: f64) -> Curve {
        match self {
            Self::YeoJohnson => Curve::YeoJohnson(Real(exponent)),
            Self::BoxCox => Curve::BoxCox(Real(exponent)),
        }
    }

    fn valid_values(self, table: &mut Table, field: &Field) -> Result<NodeId> {
        if self == Self::YeoJohnson {
            return table.number(field);
        }
        let x = table.graph.float(field.node);
        let positive = table.curve(Curve::Above(Real(0.0)), x);
        let what = "are 0 or less, or infinite, and have no Box-Cox transform";
        table.guard(
            &field.name,
            When::Always,
            x,
            positive,
            what,
            "`method: yeo_johnson` takes zeros and negative values.",
        )?;
        Ok(positive)
    }

    fn learn(self, ask: &mut Ask, x: NodeId) -> Result<Learned, Halt> {
        let (moments, sample) = (ask.moments(x, Order::Range), ask.sample_of_numbers(x));
        let (moments, sample) = (moments?, sample?);
        if sample.is_empty() {
            return Err(ask.no_values("Drop it, or fill it with a constant first."));
        }
        let values = [moments.min()].into_iter().chain(sample.iter().map(|&(x, _)| x)).chain([moments.max()]);
        Ok(Learned {
            exponent: exponent::held_back(self, exponent::most_likely(self, &sample), &values.collect::<Vec<_>>()),
        })
    }
}

impl Step for Power {
    fn plan(&self, table: &mut Table) -> Result<()> {
        let (method, fields) = (self.method, table.choose(&self.columns, Suits::NUMBERS)?);
        let numbers = each(&fields, |field| method.valid_values(table, field))?;
        let learned =
            each(fields.iter().zip(&numbers), |(field, &x)| table.learn(&field.name, |ask| method.learn(ask, x)))?;
        for ((field, x), learned) in fields.iter().zip(numbers).zip(learned) {
            let exponent = learned.map(|learned| learned.exponent);
            let mut y = table.pending(&[x], Type::Float);
            if let Some(exponent) = exponent {
                y = table.curve(method.curve(exponent), x);
                let (lost, what) = (table.lost(x, y), "are too large for a float once raised to the fit's power");
                table.invalid(
                    &field.name,
                    When::Transform,
                    lost,
                    y,
                    Problem::new(x, what, "A `clip` step before it would bound them."),
                )?;
            }
            let (name, inverse): (_, fn(Real) -> Curve) = match method {
                Method::YeoJohnson => ("yeo_johnson", Curve::InverseYeoJohnson),
                Method::BoxCox => ("box_cox", Curve::InverseBoxCox),
            };
            let shown = exponent.map_or("?".into(), |exponent| Value::Float(exponent).to_string());
            let made = table.made(field, y, Form::Plain, format!("{name}({}, {shown})", field.argument()));
            let made = made.undone_by(exponent.map(Real).map(inverse), format!("inverse_{name}({{}}, {shown})"));
            table.put(made, self.suffix.as_deref())?;
        }
        Ok(())
    }

    fn makes(&self, column: &str) -> bool {
        has_suffix(column, &self.suffix)
    }
}
