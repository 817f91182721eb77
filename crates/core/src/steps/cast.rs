use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Keys, Step};
use crate::error::{Error, Result, each};
use crate::plan::{Form, Table, Undo};
use crate::types::Type;

/// Changes types, as `{column: type}`, by Spark SQL's rules. A value that can't be cast is invalid.
///
/// Example: `{age: float, ts: date}`
#[derive(Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct Cast(IndexMap<String, Type>);

impl Step for Cast {
    fn plan(&self, table: &mut Table) -> Result<()> {
        let cast = each(&self.0, |(name, &ty)| {
            let spelling = match ty {
                Type::Boolean => "boolean",
                Type::Integer => "bigint",
                Type::Float => "double",
                Type::Text => "string",
                Type::Date => "date",
                Type::Timestamp => "timestamp_ntz",
                Type::Instant => "timestamp_ltz",
                Type::Null | Type::Other => return Err(Error::recipe(format!("`{name}` can't be cast to that type."))),
            };
            let field = table.field(name)?;
            let node = table.cast(&field, ty).map_err(|error| error.about(name))?;
            let made = table.made(&field, node, Form::Plain, format!("cast({} as {spelling})", field.argument()));
            table.note_change(&made);
            table.replace(match (field.ty, ty) {
                (Type::Float, Type::Integer) => made.blurred("fractions don't come back"),
                (Type::Timestamp | Type::Instant, Type::Date) => made.blurred("times of day don't come back"),
                (Type::Float | Type::Integer, Type::Boolean) => made,
                _ => made.undone(Undo::Needless),
            });
            Ok(())
        });
        cast.map(drop)
    }

    fn keys() -> Keys {
        Keys::Columns
    }
}
