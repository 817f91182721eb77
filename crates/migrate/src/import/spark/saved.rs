//! Reads the folder that a Spark ML model's `save` writes: JSON for each stage's parameters, and Parquet for what it
//! learned.

use arrow_array::Array;
use arrow_array::cast::AsArray;
use arrow_array::types::Float64Type;
use arrow_schema::DataType;
use samefit_core::read::Read;
use samefit_core::{Error, Result, Settings, Type};
use samefit_io::Request;
use serde::Deserialize;
use serde_json::{Map, Value as Json, json};

use super::{is_pipeline, learns};
use crate::import::Stage;

const MOST_DEPTH: usize = 50;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Metadata {
    class: String,
    uid: String,
    param_map: Map<String, Json>,
    #[serde(default)]
    default_param_map: Map<String, Json>,
}

pub fn read_saved(folder: &str, settings: &Settings) -> Result<Stage> {
    read(folder.trim_end_matches('/'), settings, 0)
}

fn read(folder: &str, settings: &Settings, depth: usize) -> Result<Stage> {
    let not_a_model = |why: &dyn std::fmt::Display| {
        let why = why.to_string();
        Error::file(format!(
            "{folder} isn't a saved Spark ML model: {}. Give the folder that `save` wrote.",
            why.trim_end_matches('.')
        ))
    };
    if depth > MOST_DEPTH {
        return Err(not_a_model(&format!("pipelines can nest up to {MOST_DEPTH} deep")));
    }
    let text = samefit_io::read_text_in(&format!("{folder}/metadata")).map_err(|error| not_a_model(&error))?;
    let Metadata { class, uid, param_map, default_param_map: mut values } =
        serde_json::from_str(&text).map_err(|error| not_a_model(&error))?;
    values.extend(param_map);
    let mut stage = Stage { class, name: uid, values, stages: Vec::new() };
    if is_pipeline(&stage) {
        let uids: Vec<String> = stage.get("stageUids").map_err(|_| not_a_model(&"it lists no stages"))?;
        let digits = uids.len().to_string().len();
        for (at, uid) in uids.iter().enumerate() {
            if uid.contains(['/', '\\']) {
                return Err(not_a_model(&format!("a stage is named `{uid}`")));
            }
            stage.stages.push(read(&format!("{folder}/stages/{at:0digits$}_{uid}"), settings, depth + 1)?);
        }
    } else if learns(&stage) {
        stage.values.insert("data".into(), first_row(&format!("{folder}/data"), settings)?);
    }
    Ok(stage)
}

fn first_row(folder: &str, settings: &Settings) -> Result<Json> {
    let source = samefit_io::open(folder, &Request { read: &Read::default(), fit: None, settings })?;
    for part in source.scan(&Vec::from_iter(0..source.schema().fields().len()), &[])? {
        if let Some(batch) = part?()?.into_iter().find(|batch| batch.num_rows() > 0) {
            return cell(&arrow_array::StructArray::from(batch), 0);
        }
    }
    Err(Error::file(format!("{folder} has no rows. Save the model again.")))
}

fn cell(array: &dyn Array, row: usize) -> Result<Json> {
    let as_type = |ty| arrow_cast::cast(&array.slice(row, 1), ty);
    Ok(match array.data_type() {
        _ if array.is_null(row) => Json::Null,
        DataType::Struct(fields) => {
            let cells = fields.iter().zip(array.as_struct().columns());
            let cells = cells.map(|(field, column)| Ok((field.name().clone(), cell(column, row)?)));
            dense(cells.collect::<Result<_>>()?)
        }
        DataType::List(_) => {
            let items = array.as_list::<i32>().value(row);
            (0..items.len()).map(|at| cell(&items, at)).collect::<Result<_>>()?
        }
        ty if Type::of(ty) == Type::Text => json!(as_type(&DataType::Utf8)?.as_string::<i32>().value(0)),
        _ => match as_type(&DataType::Float64)?.as_primitive::<Float64Type>().value(0) {
            x if x.is_finite() => json!(x),
            x => json!(x.to_string()),
        },
    })
}

/// A Spark vector as a list. Any other record stays one.
fn dense(mut record: Map<String, Json>) -> Json {
    /// Spark's own limit on a scaler's features is memory, and a fitted file's is far lower.
    const MOST_SIZE: f64 = 1e7;
    let Some(Json::Array(values)) = record.get_mut("values").filter(|values| values.is_array()).map(Json::take) else {
        return record.into();
    };
    let Some(Json::Array(indices)) = record.get("indices") else { return values.into() };
    let mut all = vec![json!(0.0); record.get("size").and_then(Json::as_f64).unwrap_or(0.0).min(MOST_SIZE) as usize];
    for (at, value) in indices.iter().filter_map(Json::as_f64).zip(values) {
        all.get_mut(at as usize).into_iter().for_each(|slot| *slot = value.clone());
    }
    all.into()
}
