use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::levels::{Counted, require_categories};
use super::{Step, has_suffix};
use crate::error::{Result, each};
use crate::expr::Function;
use crate::graph::NodeId;
use crate::levels::Levels;
use crate::plan::{Ask, Effect, Form, Halt, Suits, Table};
use crate::recipe::Columns;
use crate::types::{Type, Value};

/// Replaces each level with its share of the fit's rows. An unseen level is 0, and missing stays missing.
///
/// Example: `[city, age]`
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Frequency {
    columns: Columns,
    /// Adds a column with this after its name, and leaves the source as it is.
    suffix: Option<String>,
}

#[derive(Serialize, Deserialize)]
struct Learned {
    levels: Levels,
    shares: Levels,
}

fn learn(ask: &mut Ask, x: NodeId, columns: &Columns) -> Result<Learned, Halt> {
    let Counted { levels, counts, missing, .. } = Counted::of(ask, x)?;
    require_categories(columns, ask.column, &levels, None)?;
    let rows = (counts.iter().sum::<u64>() + missing) as f64;
    let shares = counts.into_iter().map(|count| Value::Float(count as f64 / rows)).collect();
    Ok(Learned { levels: Levels::new(levels), shares: Levels::new(shares) })
}

impl Step for Frequency {
    fn plan(&self, table: &mut Table) -> Result<()> {
        let fields = table.choose(&self.columns, Suits::CATEGORIES)?;
        let keys = each(&fields, |field| table.key(field))?;
        for (field, x) in fields.iter().zip(keys) {
            let mut y = table.pending(&[x], Type::Float);
            if let Some(learned) = table.learn(&field.name, |ask| learn(ask, x, &self.columns))? {
                let position = table.lookup(&learned.levels, &[x]);
                let (unseen, zero) = (table.lost(x, position), table.graph.constant(Value::Float(0.0), Type::Float));
                let share = table.pick(&learned.shares, position, Type::Float);
                y = table.graph.call(Function::If, &[unseen, zero, share], Type::Float);
                table.count(&field.name, Effect::Unseen, unseen, y);
            }
            table.put(
                table.made(field, y, Form::Plain, format!("frequency({})", field.argument())),
                self.suffix.as_deref(),
            )?;
        }
        Ok(())
    }

    fn makes(&self, column: &str) -> bool {
        has_suffix(column, &self.suffix)
    }
}
