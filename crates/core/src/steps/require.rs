use schemars::JsonSchema;
use serde::{Deserialize, Deserializer};

use super::filter::Filter;
use super::{Keys, Step};
use crate::error::Result;
use crate::plan::{Effect, Problem, Suits, Table, Test, When};
use crate::recipe::{Columns, Invalid, options};

/// A rule, as a Spark SQL condition, that every row must meet. A row where it is false or missing is an error or, with
/// `invalid: quarantine`, goes to the rejects. `{present: COLUMNS}` is the rule that none of these is missing.
///
/// Example: `age is null or age < 100`
#[derive(JsonSchema)]
#[serde(untagged)]
pub enum Require {
    Rule(Filter),
    Present(Present),
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Present {
    present: Columns,
}

impl<'de> Deserialize<'de> for Require {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        options::by_key(deserializer, "present", Self::Present, Self::Rule)
    }
}

fn enforce(table: &mut Table, Test { failing, when, read }: Test, condition: &str) -> Result<()> {
    let column = if let [only] = &read[..] { Some(only.name.as_str()) } else { None };
    let example = read.first().map_or(failing, |field| field.node);
    let advice = "Mend those rows, or set `invalid: quarantine` to set them aside.";
    let check = if table.policy() == Invalid::Quarantine {
        table.remove_rows(column, Effect::Rejected, Some(when), failing)?
    } else {
        table.check(column, Effect::Refused, when, failing)
    };
    check.problem = Some(Problem::new(example, format!("break the rule `{condition}`"), advice));
    Ok(())
}

impl Step for Require {
    fn plan(&self, table: &mut Table) -> Result<()> {
        match self {
            Self::Rule(rule) => {
                let (condition, when) = rule.parts();
                let test = table.test(condition, when)?;
                enforce(table, test, condition)
            }
            Self::Present(Present { present }) => {
                table.choose(present, Suits::PLAIN)?.into_iter().try_for_each(|field| {
                    let value = table.for_gaps(&field);
                    let when = if table.is_from_label(value) { When::Fit } else { When::Always };
                    let condition = format!("{} is not null", field.name);
                    let test = Test { failing: table.missing(value), when, read: vec![field] };
                    enforce(table, test, &condition)
                })
            }
        }
    }

    fn keys() -> Keys {
        Keys::Options
    }
}
