//! The service's OpenAPI document, made from the fitted file.

use samefit_core::online::Online;
use samefit_core::{Role, Type};
use serde_json::{Map, Value as Json, json};

use super::json::MOST_ROWS;

fn schema(ty: Type) -> Json {
    match ty {
        Type::Boolean => json!({"type": ["boolean", "null"]}),
        Type::Integer => json!({"type": ["integer", "null"], "format": "int64"}),
        Type::Float => json!({"type": ["number", "null"], "format": "double"}),
        Type::Text => json!({"type": ["string", "null"]}),
        Type::Date => json!({"type": ["string", "null"], "format": "date"}),
        Type::Timestamp => json!({"type": ["string", "null"], "examples": ["2024-06-30T08:15:00"]}),
        Type::Instant => json!({"type": ["string", "null"], "format": "date-time"}),
        Type::Null | Type::Other => json!({}),
    }
}

fn named(name: &str) -> Json {
    json!({"$ref": format!("#/components/schemas/{name}")})
}

fn content(schema: Json) -> Json {
    json!({"application/json": {"schema": schema}})
}

fn one_or_many(schema: Json) -> Json {
    content(json!({"anyOf": [schema, {"type": "array", "items": schema, "maxItems": MOST_ROWS}]}))
}

fn refusal(description: &str) -> Json {
    json!({"description": description, "content": content(named("Refusal"))})
}

fn parameter(name: &str, place: &str, ty: &str, description: &str) -> Json {
    json!({"name": name, "in": place, "schema": {"type": ty}, "description": description})
}

fn schemas(online: &Online) -> Json {
    let (inputs, columns) = (online.inputs(), online.fitted().explain().columns);
    let given: Map<_, _> = inputs.iter().map(|&(name, ty, _)| (name.into(), schema(ty))).collect();
    let required: Vec<_> = inputs.iter().filter(|(.., is_required)| *is_required).map(|(name, ..)| name).collect();
    let mut row = json!({"type": "object", "properties": given, "required": required});
    if let Some(key) = online.entity_key() {
        row = json!({"anyOf": [row, {"type": "object", "description": "Only the key, to look an entity up", "required": key}]});
    }
    let mut made = Map::new();
    for column in &columns {
        made.entry(&column.name).or_insert(schema(column.ty))["description"] = column.formula.as_str().into();
    }
    let features: Vec<_> =
        columns.iter().filter(|column| column.role == Role::Feature).map(|column| &column.name).collect();
    let [text, count] = ["string", "integer"].map(|ty| json!({"type": [ty, "null"]}));
    let error = json!({"message": {"type": "string"}, "column": text, "row": count, "step": count, "example": text});
    json!({
        "Row": row,
        "Answer": {"type": ["object", "null"], "properties": made, "required": features},
        "Refusal": {"type": "object", "properties": {"error": {"type": "object", "properties": error, "required": ["message"]}}},
    })
}

pub fn document(online: &Online, version: &str, has_token: bool) -> Json {
    let plain = |summary: &str| json!({"summary": summary, "responses": {"200": {"description": "Done"}}});
    let mut reload = plain("Opens the fitted file and the tables again");
    reload["parameters"] = json!([parameter("version", "query", "string", "Another version of the name")]);
    let mut document = json!({
        "openapi": "3.1.0",
        "info": {"title": "samefit", "version": version},
        "paths": {
            "/transform": {"post": {
                "summary": "Gives one row, or each of many, its features",
                "parameters": [
                    parameter("Idempotency-Key", "header", "string", "A retry with the same key gets the first answer"),
                    parameter("record", "query", "boolean", "With false, the rows aren't recorded as events"),
                    parameter("as_of", "query", "string", "The time that an aggregate is read at"),
                ],
                "requestBody": {"required": true, "content": one_or_many(named("Row"))},
                "responses": {
                    "200": {"description": "The rows, with null for one that is dropped", "content": one_or_many(named("Answer"))},
                    "400": refusal("The body isn't JSON rows"),
                    "409": refusal("An event is late"),
                    "413": refusal("The request is too large"),
                    "422": refusal("A row can't be used, or the idempotency key was another request's"),
                    "503": refusal("The state can't be reached. Retry with the same idempotency key"),
                },
            }},
            "/health": {"get": plain("Whether it can answer")},
            "/metrics": {"get": plain("Metrics for Prometheus")},
            "/reload": {"post": reload},
        },
        "components": {"schemas": schemas(online)},
    });
    if has_token {
        document["components"]["securitySchemes"] = json!({"token": {"type": "http", "scheme": "bearer"}});
        document["security"] = json!([{"token": []}]);
        document["paths"]["/health"]["get"]["security"] = json!([]);
    }
    document
}
