//! Fills a gap with what an expression gives for its row.

use super::{Filled, Job, fill_from};
use crate::error::{Error, Result};
use crate::plan::{Field, Table, When};
use crate::types::Type;

/// The type of `field` once `expression` has filled it.
pub fn result_type(table: &mut Table, field: &Field, expression: &str) -> Result<Type> {
    match (field.ty, table.type_of(expression).map_err(|error| error.about("expr"))?) {
        (Type::Null, Type::Null | Type::Integer) | (Type::Integer, Type::Float) => Ok(Type::Float),
        (ty @ Type::Float, Type::Integer) | (ty, Type::Null) | (Type::Null, ty) => Ok(ty),
        (ty, given) if ty == given => Ok(ty),
        (ty, given) => {
            let message = format!("`{}` is {ty}, and `expr` gives {given}. Cast one of them.", field.name);
            Err(Error::recipe(message).in_column(&field.name))
        }
    }
}

pub fn fill(table: &mut Table, job: &Job, expression: &str) -> Result<Filled> {
    let (gaps, ty) = (table.missing(job.x), table.graph[job.x].ty);
    let computed = table.compute_where(&job.field.name, expression, When::Always, Some(gaps))?;
    let fills = match table.graph[computed.node].ty {
        Type::Null => table.graph.retype(computed.node, ty),
        _ if ty == Type::Float => table.graph.float(computed.node),
        _ => computed.node,
    };
    let mut filled = Filled { node: fill_from(table, job.x, fills), sources: vec![computed.formula] };
    if let Some(fallback) = &job.given {
        filled.node = super::fill_with(table, filled.node, fallback);
        filled.sources.push(fallback.literal());
    }
    Ok(filled)
}
