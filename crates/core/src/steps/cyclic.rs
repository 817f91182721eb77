use schemars::JsonSchema;
use serde::Deserialize;

use super::Step;
use crate::error::{Error, Result};
use crate::ops::{Curve, Real};
use crate::plan::{Form, Suits, Table, When};
use crate::recipe::Columns;
use crate::types::Value;

/// Replaces a place in a cycle, such as an hour or a bearing, with `<column>_sin` and `<column>_cos`, so that the end
/// of the cycle lies next to its start. Quarter turns give exactly 0, 1 or -1.
///
/// Example: `{columns: [age, change], period: 12}`
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Cyclic {
    #[serde(default)]
    columns: Columns,
    /// The length of one cycle: 24 for hours (not 23, the largest of them), 7 for weekdays, 360 for degrees.
    period: f64,
    /// Puts this before `_sin` and `_cos`, and leaves the source as it is.
    #[serde(default)]
    suffix: Option<String>,
}

impl Step for Cyclic {
    fn plan(&self, table: &mut Table) -> Result<()> {
        let shown = Value::Float(self.period);
        if self.period <= 0.0 {
            return Err(Error::recipe(format!("`period` must be above 0. It is {shown}.")));
        }
        for field in table.choose(&self.columns, Suits::NUMBERS)? {
            let x = table.graph.float(field.node);
            let place = table.curve(Curve::Turns { period: Real(self.period) }, x);
            table.guard(
                &field.name,
                When::Always,
                x,
                place,
                "are infinite, or too large to have a place in the cycle",
                "",
            )?;
            for (name, curve) in [("sin", Curve::Sine), ("cos", Curve::Cosine)] {
                let y = table.curve(curve, place);
                let made =
                    table.made(&field, y, Form::Plain, format!("{name}(2 * pi() * {} / {shown})", field.operand()));
                table.add(format!("{}{}_{name}", field.name, self.suffix.as_deref().unwrap_or_default()), made)?;
            }
            if self.suffix.is_none() && !table.is_kept(&field.name) {
                table.remove(&field.name);
            }
        }
        Ok(())
    }

    fn makes(&self, column: &str) -> bool {
        column.ends_with("_sin") || column.ends_with("_cos")
    }
}
