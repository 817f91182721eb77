use schemars::JsonSchema;
use serde::Deserialize;

use super::Step;
use crate::error::{Error, Result, each};
use crate::history::{Amount, Length, Periods};
use crate::plan::{Field, Form, Grouping, Rule, Table, Undo, Work};
use crate::recipe::Names;
use crate::time::DAY;
use crate::types::Type;

/// Adds a row for each period in which an entity has none. Its other columns are missing.
///
/// Example: `{by: user, time: day, every: 1d}`
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Complete {
    /// The entity's key. `[]` makes all the rows one series.
    by: Names,
    /// A time, a date or an integer.
    time: String,
    /// The length of a period.
    every: Amount,
    #[serde(default)]
    until: Until,
    /// The most rows that one gap may add, past which it is taken for a mistake. 100,000 by default.
    #[serde(default)]
    limit: Option<u64>,
}

#[derive(Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Until {
    /// The entity's last row.
    #[default]
    Last,
    /// The time that the call gives.
    AsOf,
}

impl Complete {
    fn periods(&self, table: &Table, grouping: &Grouping) -> Result<Periods> {
        let ty = grouping.axis.0;
        let is_fraction = matches!(self.every, Amount::Number(every) if every.fract() != 0.0);
        let mistake = match grouping.axis.length("every", &self.every, f64::round)? {
            Length::Real(_) => {
                format!("`{}` is a float, which has no exact periods. `cast` it to an integer.", self.time)
            }
            Length::Steps(every) if every == 0 || is_fraction => "`every` must be whole, and more than 0.".into(),
            Length::Steps(every) if ty == Type::Date && every % DAY != 0 => {
                format!("`{}` is a date, so `every` must be whole days.", self.time)
            }
            Length::Steps(every) => {
                let zone = table.zone().filter(|_| ty == Type::Instant && every % DAY == 0).cloned();
                let (until_as_of, limit) = (self.until == Until::AsOf, self.limit.unwrap_or(100_000));
                return Ok(Periods { every, zone, until_as_of, limit });
            }
        };
        Err(Error::recipe(mistake))
    }
}

impl Step for Complete {
    fn plan(&self, table: &mut Table) -> Result<()> {
        let grouping = table.grouping(&self.by, std::slice::from_ref(&self.time), true)?;
        let periods = self.periods(table, &grouping)?;
        let fields: Vec<Field> = table.fields().into_iter().cloned().collect();
        let columns = each(&fields, |field| {
            let name = &field.name;
            let (rule, (from, form)) = match grouping.by.iter().position(|(key, _)| key == name) {
                _ if *name == self.time => (Rule::Time, (grouping.order[0].1, Form::Plain)),
                Some(at) if field.form == Form::Plain => (Rule::Key(at), (grouping.by[at].1, Form::Plain)),
                Some(at) => (Rule::Key(at), (field.node, field.form)),
                None if field.ty == Type::Other => {
                    let message = format!("`{name}` is {}, and this step makes new rows. Drop it first.", field.ty);
                    return Err(Error::recipe(message).in_column(name));
                }
                None => (Rule::Carried, table.carried(field)?),
            };
            Ok((table.outcome(name, table.graph[from].ty, rule, Some(from)), form))
        })?;
        let (outcomes, forms): (_, Vec<_>) = columns.into_iter().unzip();
        let nodes = table.keyed(grouping, Work::Complete(periods), outcomes, true)?;
        for ((field, node), form) in fields.iter().zip(nodes).zip(forms) {
            if table.entity_keys.contains(&field.node) {
                table.entity_keys.push(node);
            }
            table.replace(table.made(field, node, form, field.formula.clone()).undone(Undo::Needless));
        }
        Ok(())
    }
}
