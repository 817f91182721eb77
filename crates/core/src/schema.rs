//! The JSON Schema of recipes, made from the types that read them.

use schemars::generate::SchemaSettings;
use serde_json::{Value as Json, json};

use crate::recipe::{Document, Invalid};
use crate::steps::{self, Keys};

/// Editors complete and check recipes from it, and the step reference is written from it.
pub fn recipe_schema() -> Json {
    let mut generator = SchemaSettings::draft07().with(|settings| settings.inline_subschemas = true).into_generator();
    let invalid = generator.subschema_for::<Invalid>().to_value();
    let mut step = serde_json::Map::new();
    for (name, mut options) in steps::NAMES.iter().zip(steps::schemas(&mut generator)) {
        allow_invalid(&mut options, &invalid);
        if steps::keys(name) == Keys::ColumnsAndOptions {
            allow_bare_columns(&mut options);
        }
        step.insert((*name).into(), options);
    }
    step.insert("invalid".into(), invalid);
    let mut schema = generator.into_root_schema_for::<Document>().to_value();
    schema["title"] = "samefit recipe".into();
    schema["properties"]["steps"] = json!({
        "description": "The steps, in order. Each is its name with its options.",
        "type": "array",
        "items": {"type": "object", "properties": step, "additionalProperties": false, "minProperties": 1, "maxProperties": 2},
    });
    schema
}

/// Where no other option is required, a name or a list stands for `columns`.
fn allow_bare_columns(options: &mut Json) {
    let needs_more = options
        .get("required")
        .and_then(Json::as_array)
        .is_some_and(|names| names.iter().any(|name| name != "columns"));
    if options.pointer("/properties/columns").is_some() && !needs_more {
        let description = options.as_object_mut().and_then(|options| options.shift_remove("description"));
        let names = json!({"type": ["string", "array"], "items": {"type": "string"}});
        *options = json!({"description": description, "anyOf": [options.take(), names]});
    }
}

/// Every step that has named options takes `invalid` among them.
fn allow_invalid(options: &mut Json, invalid: &Json) {
    if let Some(Json::Array(forms)) = options.get_mut("anyOf") {
        forms.iter_mut().for_each(|form| allow_invalid(form, invalid));
    } else if let Some(Json::Object(properties)) = options.get_mut("properties") {
        properties.insert("invalid".into(), invalid.clone());
    } else if let Some(values) =
        options.get_mut("additionalProperties").filter(|values| values.get("enum").or(values.get("oneOf")).is_some())
    {
        *values = json!({"anyOf": [values, invalid]});
    }
}
