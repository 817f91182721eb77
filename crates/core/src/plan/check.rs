//! What is counted, refused or removed as rows pass through.

use arrow_schema::Schema;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Table;
use crate::error::Result;
use crate::graph::{Graph, NodeId};
use crate::ops::Op;
use crate::recipe::Invalid;
use crate::source::Condition;
use crate::types::Type;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Effect {
    /// The row was left out.
    Dropped,
    /// The row went to the rejects.
    Rejected,
    Filled,
    AlreadyMissing,
    MadeMissing,
    /// The level is one that the fit didn't see.
    Unseen,
    /// The level is rare or unseen, and became `other`.
    Lumped,
    /// The joined table has no row for it.
    Unmatched,
    /// The row stands for a period that had none.
    Added,
    /// The run fails.
    Refused,
}

impl Effect {
    pub fn removes_rows(self) -> bool {
        matches!(self, Self::Dropped | Self::Rejected)
    }

    /// Whether the row goes on as it is.
    pub fn only_counts(self) -> bool {
        !self.removes_rows() && self != Self::Refused
    }
}

/// Which rows a step applies to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum When {
    /// All rows.
    Always,
    /// Only those of the fit.
    Fit,
    /// Only those of a transform, as it needs what the fit learns.
    #[serde(skip)]
    Transform,
}

#[derive(Clone, Debug)]
pub struct Check {
    pub step: Option<usize>,
    pub column: Option<String>,
    pub effect: Effect,
    pub when: When,
    /// True on the rows that it applies to.
    pub rows: NodeId,
    /// The values that it is about. It lapses if nothing uses them.
    pub subject: Option<NodeId>,
    pub problem: Option<Problem>,
}

/// What is wrong with some values.
#[derive(Clone, Debug)]
pub struct Problem {
    pub example: NodeId,
    /// As in "3 values {}".
    pub what: String,
    /// What to try, as whole sentences.
    pub advice: String,
}

impl Problem {
    pub fn new(example: NodeId, what: impl Into<String>, advice: impl Into<String>) -> Self {
        Self { example, what: what.into(), advice: advice.into() }
    }
}

/// What a row must meet to get past the filters that come before anything else is counted.
pub fn conditions(graph: &Graph, checks: &[Check], schema: &Schema) -> Vec<Condition> {
    let leading =
        checks.iter().take_while(|check| check.effect == Effect::Dropped && graph[check.rows].op == Op::Untrue);
    let input = |node: NodeId| {
        let (name, ty) = (graph[node].input()?, graph[node].ty);
        let actual = Type::of(schema.field_with_name(name).ok()?.data_type());
        (actual == ty || (actual.is_number() && ty.is_number())).then(|| name.to_string())
    };
    leading.flat_map(|check| crate::expr::conditions(graph, graph[check.rows].args[0], input)).collect()
}

impl Table<'_> {
    pub fn policy(&self) -> Invalid {
        self.recipe.invalid(self.step)
    }

    pub fn check(&mut self, column: Option<&str>, effect: Effect, when: When, rows: NodeId) -> &mut Check {
        if effect.removes_rows() && when != When::Transform {
            self.removals.push(rows);
        }
        let (step, column) = (self.step, column.map(String::from));
        self.checks.push(Check { step, column, effect, when, rows, subject: None, problem: None });
        self.checks.last_mut().expect("just pushed")
    }

    /// Counts `rows` in the summary, while `subject` is in use.
    pub fn count(&mut self, column: &str, effect: Effect, rows: NodeId, subject: NodeId) {
        self.check(Some(column), effect, When::Always, rows).subject = Some(subject);
    }

    /// Fails the run on `rows`, whatever the policy for invalid values.
    pub fn refuse(&mut self, column: &str, when: When, rows: NodeId, subject: NodeId, problem: Problem) {
        let check = self.check(Some(column), Effect::Refused, when, rows);
        (check.subject, check.problem) = (Some(subject), Some(problem));
    }

    /// Deals with `rows`, on which `subject` is invalid, as the policy says. Unless that is to fail, `subject` must be
    /// missing there.
    pub fn invalid(
        &mut self,
        column: &str,
        when: When,
        rows: NodeId,
        subject: NodeId,
        mut problem: Problem,
    ) -> Result<()> {
        match self.policy() {
            Invalid::Error => {
                let ways_out = "set `invalid: missing` to make such values missing, or `invalid: quarantine` to set their rows aside.";
                problem.advice = format!(
                    "{} You can {}{ways_out}",
                    problem.advice,
                    if problem.advice.is_empty() { "" } else { "also " }
                );
                self.refuse(column, when, rows, subject, problem);
            }
            Invalid::Missing => self.check(Some(column), Effect::MadeMissing, when, rows).subject = Some(subject),
            Invalid::Quarantine => {
                self.remove_rows(Some(column), Effect::Rejected, Some(when), rows)?.problem = Some(problem)
            }
        }
        Ok(())
    }

    /// Drops or rejects `rows`. Those that the target decides go only from the fit, unless `when` says otherwise.
    pub fn remove_rows(
        &mut self,
        column: Option<&str>,
        effect: Effect,
        when: Option<When>,
        rows: NodeId,
    ) -> Result<&mut Check> {
        let by_label = self.is_from_label(rows);
        if by_label {
            self.record_labels()?;
        }
        let when = when.unwrap_or(if by_label { When::Fit } else { When::Always });
        Ok(self.check(column, effect, when, rows))
    }
}
