//! Hands a block's rows to a host's function, and reads back what it returns.

use std::sync::Arc;

use arrow_array::{Array, ArrayRef, RecordBatch, UInt32Array};
use arrow_schema::{Field, Schema};
use arrow_select::take::{take, take_arrays};

use super::load::load;
use super::program::Input;
use super::store::Builder;
use crate::column::Column;
use crate::error::{Error, Result};
use crate::host::{Functions, Signature};
use crate::recipe::read::Read;
use crate::types::{Type, Value};

/// The function sees only the `survivors`, since a filter may be there to protect it. Other rows' results are missing.
pub fn call(
    signature: &Signature,
    functions: &Functions,
    args: &[&Column],
    survivors: Option<&[u32]>,
) -> Result<Vec<Column>> {
    let (function, rows) = (functions.find(signature)?, args[0].len());
    if survivors.is_some_and(<[u32]>::is_empty) {
        return Ok(signature.outputs.iter().map(|&(_, ty)| missing(ty, rows)).collect());
    }
    let fields: Vec<_> = signature.inputs.iter().map(|(name, ty)| Field::new(name, ty.arrow(), true)).collect();
    let build = |(field, column): (&Field, &&Column)| {
        let mut builder = Builder::new(field.data_type(), rows);
        builder.append(column);
        builder.finish(field)
    };
    let mut arrays = fields.iter().zip(args).map(build).collect::<Result<Vec<_>>>()?;
    if let Some(survivors) = survivors {
        arrays = take_arrays(&arrays, &UInt32Array::from(survivors.to_vec()), None)?;
    }
    let batch = RecordBatch::try_new(Arc::new(Schema::new(fields)), arrays)?;
    let (given, name) = (batch.num_rows(), &signature.function);
    let places = survivors.map(|survivors| {
        (0..rows as u32).map(|row| Some(survivors.binary_search(&row).ok()? as u32)).collect::<UInt32Array>()
    });
    let read = |((output, ty), array): (&(String, Type), ArrayRef)| {
        if array.len() != given {
            let message = format!(
                "`{name}` was given {given} rows, and returned {} for `{output}`. It must return one value for each.",
                array.len()
            );
            return Err(Error::data(message).in_column(output));
        }
        let array = places.as_ref().map_or(Ok(array.clone()), |places| take(&array, places, None))?;
        column(&array, output, *ty).map_err(|example| {
            let (found, example) =
                (Type::of(array.data_type()), example.map(|value| format!(" (such as {value})")).unwrap_or_default());
            Error::data(format!("`{name}` returned {found} for `{output}`{example}, which `outputs` declares as {ty}."))
                .in_column(output)
        })
    };
    let columns = function(signature, batch).and_then(|arrays| {
        if arrays.len() != signature.outputs.len() {
            return Err(Error::data(format!(
                "`{name}` returned {} columns, and `outputs` has {}.",
                arrays.len(),
                signature.outputs.len()
            )));
        }
        signature.outputs.iter().zip(arrays).map(read).collect()
    });
    columns.map_err(|error| signature.locate(error))
}

fn missing(ty: Type, rows: usize) -> Column {
    let mut column = Column::new(ty);
    (0..rows).for_each(|_| column.push(&Value::Null));
    column
}

/// Fails, with an example if there is one, unless every value converts with nothing lost.
fn column(array: &dyn Array, name: &str, ty: Type) -> Result<Column, Option<String>> {
    if Type::of(array.data_type()) == Type::Other {
        return Err(None);
    }
    let mut column = Column::new(ty);
    load(array, 0..array.len(), &Input::new(name, ty, &Read::default()), &mut column)
        .map_err(|error| error.example.clone())?;
    Ok(column)
}
