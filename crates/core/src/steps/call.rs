use std::sync::Arc;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;

use super::Step;
use crate::error::{Error, Result, each};
use crate::host::{Format, Signature};
use crate::ops::Op;
use crate::plan::{Computed, Suits, Table};
use crate::recipe::Columns;
use crate::types::Type;

/// Runs a function of yours on batches of rows. The fitted file holds only its name: every call that runs the recipe
/// passes it, as `functions={NAME: f}`. A row's result must depend on that row alone.
///
/// Example: `{function: score, columns: [amount, age], outputs: {risk: float}}`
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Call {
    /// The function's name. It takes one batch, whose columns it finds by name, and returns the `outputs` by name or,
    /// if there is only one, that column.
    function: String,
    #[serde(default)]
    columns: Columns,
    /// What it returns, as `{name: type}`. A column that has such a name already is replaced.
    outputs: IndexMap<String, Type>,
    /// The kind of batch that it takes.
    #[serde(default)]
    format: Format,
}

impl Step for Call {
    fn plan(&self, table: &mut Table) -> Result<()> {
        let planned = self.plan_outputs(table);
        planned.inspect_err(|_| self.outputs.keys().for_each(|name| table.failed_to_make(name)))
    }

    fn makes(&self, column: &str) -> bool {
        self.outputs.contains_key(column)
    }
}

impl Call {
    fn plan_outputs(&self, table: &mut Table) -> Result<()> {
        if self.outputs.is_empty() || self.outputs.values().any(|ty| matches!(ty, Type::Null | Type::Other)) {
            return Err(Error::recipe(
                "`outputs` must give each column that the function returns a type, as in {score: float}.",
            ));
        }
        let fields = table.choose(&self.columns, Suits { marks: true, ..Suits::PLAIN })?;
        if fields.is_empty() {
            return Err(Error::recipe("The function has no columns to work on. Name some in `columns`."));
        }
        let args: Vec<_> = fields.iter().map(|field| table.value(field)).collect();
        let signature = Signature {
            function: self.function.clone(),
            format: self.format,
            inputs: fields.iter().map(|field| field.name.clone()).zip(table.graph.types(&args)).collect(),
            outputs: self.outputs.iter().map(|(name, &ty)| (name.clone(), ty)).collect(),
            step: table.position(),
        };
        let call = table.graph.add(Op::Call(Arc::new(signature)), &args, Type::Boolean);
        let formula = format!(
            "{}({})",
            self.function,
            fields.iter().map(|field| field.argument()).collect::<Vec<_>>().join(", ")
        );
        let mut lineage: Vec<_> = fields.iter().flat_map(|field| field.lineage.clone()).collect();
        lineage.sort();
        lineage.dedup();
        let assigned = each(self.outputs.iter().enumerate(), |(at, (name, &ty))| {
            let formula = if self.outputs.len() == 1 { formula.clone() } else { format!("{formula}.{name}") };
            let node = table.graph.add(Op::Returned(at), &[call], ty);
            table.assign(name, Computed { node, formula, lineage: lineage.clone() })
        });
        assigned.map(drop)
    }
}
