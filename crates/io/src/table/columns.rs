//! Settles a table's columns from its files' own, its partitions and the recipe's `read.types`.

use std::collections::HashSet;
use std::sync::Arc;

use arrow_schema::{DataType, Field, SchemaRef};
use indexmap::IndexMap;
use parquet::arrow::PARQUET_FIELD_ID_META_KEY as FIELD_ID;
use samefit_core::{Error, Result, Type, Value, did_you_mean};

use super::Member;
use crate::Request;

const MOST_COLUMNS: usize = 100_000;

/// Every column of the named `files`, in the order first met, in a type that holds each file's values.
pub fn unite<'a>(files: &[(&'a str, SchemaRef)], types: &IndexMap<String, Type>) -> Result<IndexMap<String, Field>> {
    let mut columns = IndexMap::<String, (Field, &'a str)>::new();
    for (file, schema) in files {
        let mut names = HashSet::new();
        for field in schema.fields() {
            let name = field.name();
            if !names.insert(name) {
                return Err(Error::data(format!("{file} has two columns named `{name}`. Rename one.")).in_column(name));
            }
            let (known, first) = columns.entry(name.clone()).or_insert_with(|| (without_id(field), file));
            let (held, found) = (known.data_type(), field.data_type());
            match common(held, found) {
                Some(both) => known.set_data_type(both),
                None if types.contains_key(name) => known.set_data_type(DataType::Null),
                None => {
                    let (held, found) = match (Type::of(held), Type::of(found)) {
                        (Type::Other, _) | (_, Type::Other) => (held.to_string(), found.to_string()),
                        (held, found) => (held.to_string(), found.to_string()),
                    };
                    return Err(Error::data(format!(
                        "`{name}` is {held} in {first} but {found} in {file}. \
                         Say which it is with `read: {{types: {{{name}: ...}}}}`."
                    ))
                    .in_column(name));
                }
            }
        }
        if columns.len() > MOST_COLUMNS {
            return Err(Error::data(format!(
                "{file} brings the table to over {MOST_COLUMNS} columns, which is the limit."
            )));
        }
    }
    let nullable = |field: Field| if files.len() > 1 { field.with_nullable(true) } else { field };
    Ok(columns.into_iter().map(|(name, (field, _))| (name, nullable(field))).collect())
}

/// Sentences on the first few columns that aren't alike in all of the `files`.
pub fn differences(
    files: &[(&str, SchemaRef)],
    columns: &IndexMap<String, Field>,
    types: &IndexMap<String, Type>,
) -> Vec<String> {
    let mut found = vec![(0, false); columns.len()];
    for field in files.iter().flat_map(|(_, schema)| schema.fields()) {
        if let Some((index, _, united)) = columns.get_full(field.name()) {
            let retyped = !field.data_type().is_null() && !field.data_type().equals_datatype(united.data_type());
            found[index] = (found[index].0 + 1, found[index].1 || retyped);
        }
    }
    let notes = columns.iter().zip(found).flat_map(|((name, field), (count, retyped))| {
        let lacking =
            (count < files.len()).then(|| format!("Some files lack `{name}`, so it is missing in their rows."));
        let retyped = (retyped && !types.contains_key(name))
            .then(|| format!("The files store `{name}` in different types; it is read as {}.", field.data_type()));
        lacking.into_iter().chain(retyped)
    });
    notes.take(10).collect()
}

/// A file's numbering of its columns means nothing in another file.
fn without_id(field: &Field) -> Field {
    let mut field = field.clone();
    field.metadata_mut().remove(FIELD_ID);
    field
}

/// A type that holds the values of both.
pub fn common(a: &DataType, b: &DataType) -> Option<DataType> {
    let both = |a: &Field, b: &Field| {
        let nullable = a.is_nullable() || b.is_nullable();
        Some(Arc::new(a.clone().with_data_type(common(a.data_type(), b.data_type())?).with_nullable(nullable)))
    };
    match (a, b) {
        _ if a == b => Some(a.clone()),
        (DataType::Null, other) | (other, DataType::Null) => Some(other.clone()),
        (DataType::List(a), DataType::List(b)) => both(a, b).map(DataType::List),
        (DataType::LargeList(a), DataType::List(b) | DataType::LargeList(b))
        | (DataType::List(a), DataType::LargeList(b))
            if a.data_type() == b.data_type() =>
        {
            both(a, b).map(DataType::LargeList)
        }
        (DataType::Struct(a), DataType::Struct(b)) => {
            let optional = |field: &Field| Arc::new(field.clone().with_nullable(true));
            let known = a.iter().map(|a| b.find(a.name()).map_or_else(|| Some(optional(a)), |(_, b)| both(a, b)));
            let added = b.iter().filter(|b| a.find(b.name()).is_none()).map(|b| Some(optional(b)));
            known.chain(added).collect::<Option<_>>().map(DataType::Struct)
        }
        (DataType::Map(..), DataType::Map(..)) => a.equals_datatype(b).then(|| a.clone()),
        (DataType::Timestamp(a, zone), DataType::Timestamp(b, other)) if zone.is_some() == other.is_some() => {
            Some(DataType::Timestamp(*a.max(b), zone.clone()))
        }
        _ => match (Type::of(a), Type::of(b)) {
            (Type::Other, _) => None,
            (a, b) if a == b => Some(a.arrow()),
            (a, b) => (a.is_number() && b.is_number()).then_some(DataType::Float64),
        },
    }
}

/// Adds the columns that folders such as `day=2024-03-09` name.
pub fn add_partitions(columns: &mut IndexMap<String, Field>, members: &[Member], request: &Request) {
    let mut values = IndexMap::<&str, Vec<&str>>::new();
    for (name, value) in members.iter().flat_map(|member| &member.partition) {
        values.entry(name).or_default().extend(value.as_deref());
    }
    for (name, values) in values {
        let markers = Vec::from_iter(request.read.markers(name).iter().map(Value::to_string));
        let values: Vec<_> = values.into_iter().filter(|value| !markers.iter().any(|m| m == value)).collect();
        let of_fit =
            request.fit.and_then(|fit| fit.types.get(name)).filter(|ty| !matches!(ty, Type::Null | Type::Other));
        let ty = request.read.types.get(name).or(of_fit).copied().unwrap_or_else(|| type_of(&values));
        columns.entry(name.into()).or_insert_with(|| Field::new(name, ty.arrow(), true)).set_nullable(true);
    }
}

/// Leading zeros keep a partition as text, as they do a column of a text file, unless it is a calendar's `month=03`.
fn type_of(values: &[&str]) -> Type {
    let digits = |text: &str| !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit());
    let whole = |text: &str| {
        let unsigned = text.strip_prefix('-').unwrap_or(text);
        digits(unsigned) && (unsigned.len() <= 2 || !unsigned.starts_with('0')) && text.parse::<i64>().is_ok()
    };
    let fits = |text: &&str, ty| match ty {
        Type::Integer => whole(text),
        Type::Float => text.split_once('.').map_or_else(|| whole(text), |(a, b)| whole(a) && digits(b)),
        Type::Boolean => text.eq_ignore_ascii_case("true") || text.eq_ignore_ascii_case("false"),
        _ => Value::Text((*text).into()).to_type(ty).is_some(),
    };
    let candidates = [Type::Integer, Type::Float, Type::Boolean, Type::Date, Type::Timestamp, Type::Instant];
    let found = candidates.into_iter().find(|&ty| !values.is_empty() && values.iter().all(|text| fits(text, ty)));
    found.unwrap_or(Type::Text)
}

/// Applies `read.types`. If not every file was seen, a name that the others lack adds its column.
pub fn retype(columns: &mut IndexMap<String, Field>, request: &Request, all_seen: bool) -> Result<()> {
    for (name, &ty) in &request.read.types {
        match columns.get_mut(name) {
            Some(field) if ty == Type::Integer && field.data_type().is_decimal() => field.set_data_type(ty.arrow()),
            Some(field) if Type::of(field.data_type()) == ty && all_seen => {}
            Some(field) => *field = field.clone().with_data_type(ty.arrow()).with_nullable(true),
            None if !all_seen => drop(columns.insert(name.clone(), Field::new(name, ty.arrow(), true))),
            // A later table may lack the target, or a column that no feature needs.
            None if request.fit.is_some() => {}
            None => {
                let hint = did_you_mean(name, columns.keys().map(String::as_str));
                return Err(
                    Error::recipe(format!("`read.types` names `{name}`, which isn't a column.{hint}")).in_column(name)
                );
            }
        }
    }
    Ok(())
}
