//! Says what each output column is.

use std::fmt;

use indexmap::IndexMap;
use serde::Serialize;
use serde_json::Value as Json;

use crate::inverse::{Inverse, Route};
use crate::plan::{Field, Form, Plan, Role, Stored, Topic};
use crate::recipe::Recipe;
use crate::types::Type;

#[derive(Clone, Debug, Serialize)]
pub struct Explanation {
    pub columns: Vec<Explained>,
    pub notes: Vec<String>,
    /// The factor that `calibrate` found.
    pub smearing: Option<f64>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Explained {
    /// Before a fit, `city_*` stands for the flags of `city`.
    pub name: String,
    pub role: Role,
    #[serde(rename = "type")]
    pub ty: Type,
    pub formula: String,
    /// What was learned for it. What several columns share is given for the first.
    pub learned: Vec<Lesson>,
    /// `None` for a column that is as it began, or not yet fitted.
    pub inverse: Option<Inverse>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Lesson {
    /// From 1.
    pub step: usize,
    pub name: String,
    /// The column's name at that step.
    pub column: String,
    pub values: Json,
}

impl Explanation {
    pub(crate) fn new(recipe: &Recipe, plan: &Plan, learned: &IndexMap<Topic, Stored>, is_fitted: bool) -> Self {
        let mut unshown = learned.clone();
        let explain = |(field, role): &(Field, Role)| {
            let lesson = |(step, column): &(usize, String)| {
                let values = unshown.swap_remove(&(Some(*step), column.clone()))?.to_json();
                Some(Lesson {
                    step: step + 1,
                    name: recipe.steps()[*step].name.clone(),
                    column: column.clone(),
                    values,
                })
            };
            let name = if field.form == Form::Flags { format!("{}*", field.name) } else { field.name.clone() };
            let learned = field.lineage.iter().filter_map(lesson).collect();
            let inverse = Route::of(field).explain(&name, recipe).filter(|_| is_fitted);
            Explained { name, role: *role, ty: field.ty, formula: field.formula.clone(), learned, inverse }
        };
        Self { columns: plan.outputs.iter().map(explain).collect(), notes: plan.notes.clone(), smearing: None }
    }
}

/// JSON without its punctuation, and with long lists cut short.
fn brief(json: &Json) -> String {
    const MOST_SHOWN: usize = 8;
    match json {
        Json::Array(items) => {
            let shown: Vec<_> = items.iter().take(MOST_SHOWN).map(brief).collect();
            let rest = if items.len() > MOST_SHOWN { format!(", … {} in all", items.len()) } else { String::new() };
            format!("[{}{rest}]", shown.join(", "))
        }
        Json::Object(entries) => {
            entries.iter().map(|(key, value)| format!("{key} {}", brief(value))).collect::<Vec<_>>().join(", ")
        }
        Json::String(text) if text.len() > 1000 => format!("({} kB)", text.len() / 1000),
        other => other.to_string(),
    }
}

impl fmt::Display for Explanation {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        for column in &self.columns {
            let role = match column.role {
                Role::Feature => "",
                Role::Target => "  (target)",
                Role::Kept => "  (kept)",
            };
            writeln!(f, "{} = {}{role}", column.name, column.formula)?;
            for Lesson { step, name, values, .. } in &column.learned {
                writeln!(f, "    step {step} ({name}) learned: {}", brief(values))?;
            }
            column.inverse.iter().try_for_each(|inverse| writeln!(f, "    inverse: {inverse}"))?;
            if let (Role::Target, Some(factor)) = (column.role, self.smearing) {
                writeln!(f, "    predictions are smeared by {factor}")?;
            }
        }
        self.notes.iter().try_for_each(|note| writeln!(f, "{note}"))
    }
}
