use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Step, has_suffix};
use crate::error::{Error, Result, each};
use crate::graph::NodeId;
use crate::ops::Curve;
use crate::plan::{Ask, Form, Halt, Suits, Table};
use crate::recipe::Columns;
use crate::types::{Type, Value};

/// Moves values that lie beyond a limit to that limit. Give `min`, `max` or both, or else `quantiles`.
///
/// Example: `{columns: amount, quantiles: [0.01, 0.99]}`
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Clip {
    columns: Columns,
    /// The lower limit.
    min: Option<f64>,
    /// The upper limit.
    max: Option<f64>,
    /// Learns the limits as these quantiles of the fit, such as `[0.01, 0.99]`. A `null` leaves that side open.
    quantiles: Option<[Option<f64>; 2]>,
    /// Adds a column with this after its name, and leaves the source as it is.
    suffix: Option<String>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
struct Limits {
    min: Option<f64>,
    max: Option<f64>,
}

impl Clip {
    fn validate(&self) -> Result<()> {
        let is_share = |share: &f64| (0.0..=1.0).contains(share);
        let mistake = match (self.min, self.max, self.quantiles) {
            (None, None, None | Some([None, None])) => "Say where to clip, with `min`, `max` or `quantiles`.",
            (Some(_), _, Some(_)) | (_, Some(_), Some(_)) => "Give `min` and `max`, or `quantiles`, not both.",
            (Some(min), Some(max), _) if min > max => "`min` is above `max`.",
            (.., Some(shares)) if !shares.iter().flatten().all(is_share) => {
                "`quantiles` are shares from 0 to 1, as in [0.01, 0.99]."
            }
            (.., Some([Some(low), Some(high)])) if low >= high => "`quantiles` must rise, as in [0.01, 0.99].",
            _ => return Ok(()),
        };
        Err(Error::recipe(mistake))
    }
}

fn learn(ask: &mut Ask, x: NodeId, shares: [Option<f64>; 2]) -> Result<Limits, Halt> {
    let found = ask.quantiles(x, &shares.into_iter().flatten().collect::<Vec<_>>())?;
    let (Some(&min), Some(&max)) = (found.first(), found.last()) else {
        return Err(ask.no_values("Drop it, or give `min` and `max`."));
    };
    Ok(Limits { min: shares[0].and(Some(min)), max: shares[1].and(Some(max)) })
}

impl Step for Clip {
    fn plan(&self, table: &mut Table) -> Result<()> {
        self.validate()?;
        let fields = table.choose(&self.columns, Suits::NUMBERS)?;
        let numbers = each(&fields, |field| table.number(field))?;
        let limits = each(fields.iter().zip(&numbers), |(field, &x)| match self.quantiles {
            Some(shares) => Ok(table.learn(&field.name, |ask| learn(ask, x, shares))?.as_deref().copied()),
            None => Ok(Some(Limits { min: self.min, max: self.max })),
        })?;
        for ((field, x), limits) in fields.iter().zip(numbers).zip(limits) {
            let y = match limits {
                Some(Limits { min, max }) => table.curve(Curve::clip(min, max), x),
                None => table.pending(&[x], Type::Float),
            };
            let shown = |limit: Option<f64>| limit.map_or(Value::Null, Value::Float).literal();
            let ends = limits.map_or("?, ?".into(), |Limits { min, max }| format!("{}, {}", shown(min), shown(max)));
            let made = table.made(field, y, Form::Plain, format!("clip({}, {ends})", field.argument()));
            table.put(made.blurred("values beyond the limits come back as the limits"), self.suffix.as_deref())?;
        }
        Ok(())
    }

    fn makes(&self, column: &str) -> bool {
        has_suffix(column, &self.suffix)
    }
}
