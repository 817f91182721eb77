use schemars::JsonSchema;
use serde::Deserialize;

use super::Step;
use super::filter::Filter;
use crate::error::Result;
use crate::plan::{Effect, Problem, Table};
use crate::recipe::Invalid;

/// A rule, as a Spark SQL condition, that every row must meet. A row where it is false or missing is an error or, with
/// `invalid: quarantine`, goes to the rejects.
#[derive(Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct Require(Filter);

impl Step for Require {
    fn plan(&self, table: &mut Table) -> Result<()> {
        let (condition, when) = self.0.parts();
        let test = table.test(condition, when)?;
        let column = if let [only] = &test.read[..] { Some(only.name.as_str()) } else { None };
        let example = test.read.first().map_or(test.failing, |field| field.node);
        let advice = "Mend those rows, or set `invalid: quarantine` to set them aside.";
        let check = if table.policy() == Invalid::Quarantine {
            table.remove_rows(column, Effect::Rejected, Some(test.when), test.failing)?
        } else {
            table.check(column, Effect::Refused, test.when, test.failing)
        };
        check.problem = Some(Problem::new(example, format!("break the rule `{condition}`"), advice));
        Ok(())
    }
}
