use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::levels::{Counted, Lumping};
use super::{Step, has_suffix};
use crate::error::{Error, Result, each};
use crate::expr::Function;
use crate::levels::Levels;
use crate::plan::{Effect, Form, Suits, Table};
use crate::recipe::Columns;
use crate::types::{Type, Value};

/// Makes rare and unseen levels `other`. The result is text, and missing stays missing. A level stays if it meets
/// every option given, and at least one is needed.
///
/// Example: `{columns: [city, age], coverage: 0.8}`
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Lump {
    columns: Columns,
    /// Lumps levels with fewer rows than this.
    min_count: Option<u64>,
    /// Lumps all but this many of the commonest levels.
    max_levels: Option<usize>,
    /// Lumps all but the fewest levels that cover this share of the rows that have a value.
    coverage: Option<f64>,
    /// Adds a column with this after its name, and leaves the source as it is.
    suffix: Option<String>,
}

#[derive(Serialize, Deserialize)]
struct Learned {
    levels: Levels,
}

impl Step for Lump {
    fn plan(&self, table: &mut Table) -> Result<()> {
        let &Self { min_count, max_levels, coverage, .. } = self;
        let lumping = Lumping { min_count, max_levels, coverage, ..Lumping::default() }.validate()?;
        if !lumping.is_asked_for() {
            return Err(Error::recipe("Say which levels are rare, with `min_count`, `max_levels` or `coverage`."));
        }
        let fields = table.choose(&self.columns, Suits::CATEGORIES)?;
        let keys = each(&fields, |field| table.key(field))?;
        for (field, x) in fields.iter().zip(keys) {
            let learned = table
                .learn(&field.name, |ask| Ok(Learned { levels: Levels::new(lumping.split(Counted::of(ask, x)?).0) }))?;
            let mut y = table.pending(&[x], Type::Text);
            if let Some(learned) = learned {
                let position = table.lookup(&learned.levels, &[x]);
                let (is_rare, other) =
                    (table.lost(x, position), table.graph.constant(Value::Text("other".into()), Type::Text));
                let name = if table.graph[x].ty == Type::Text {
                    x
                } else {
                    let names = learned.levels.values().iter().map(|level| Value::Text(level.to_string()));
                    table.pick(&Levels::new(names.collect()), position, Type::Text)
                };
                y = table.graph.call(Function::If, &[is_rare, other, name], Type::Text);
                table.count(&field.name, Effect::Lumped, is_rare, y);
            }
            let made = table.made(field, y, Form::Plain, format!("lump({})", field.argument()));
            table.put(made.blurred("rare levels stay `other`"), self.suffix.as_deref())?;
        }
        Ok(())
    }

    fn makes(&self, column: &str) -> bool {
        has_suffix(column, &self.suffix)
    }
}
