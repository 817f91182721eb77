//! Delta tables. The kernel replays the log; the files that it lists are then read like any others.

use std::sync::Arc;

use arrow_schema::{DataType, Field, FieldRef, Schema};
use delta_kernel::engine::arrow_conversion::TryIntoArrow;
use delta_kernel::scan::state::ScanFile;
use delta_kernel::{Engine, Snapshot};
use delta_kernel_default_engine::DefaultEngineBuilder;
use object_store::ObjectStore;
use object_store::local::LocalFileSystem;
use object_store::path::Path;
use parquet::arrow::PARQUET_FIELD_ID_META_KEY as FIELD_ID;
use samefit_core::{Error, Result};
use url::Url;

use crate::cloud::{Bucket, without_secrets};
use crate::format::Format;
use crate::input::{Input, unreadable};
use crate::listing::Listing;
use crate::location::Location;
use crate::table::Member;

/// The table's files at `version`, or at the latest, oldest first.
pub fn list(location: &str, version: Option<u64>) -> Result<Listing> {
    let (root, bucket) = root(location)?;
    let name = match version {
        Some(version) => format!("version {version} of the Delta table {location}"),
        None => format!("the Delta table {location}"),
    };
    let failed =
        move |error: &dyn ToString| unreadable(&name, without_secrets(&error.to_string()).trim_end_matches('.'));
    let store =
        bucket.as_ref().map_or_else(|| Arc::new(LocalFileSystem::new()) as Arc<dyn ObjectStore>, |b| b.store.clone());
    let engine: Arc<dyn Engine> = Arc::new(DefaultEngineBuilder::new(store).build());

    let builder = Snapshot::builder_for(&root);
    let builder = if let Some(version) = version { builder.at_version(version) } else { builder };
    let snapshot = builder.build(&*engine).map_err(|error| failed(&error))?;
    let scan = snapshot.clone().scan_builder().without_row_transforms().build().map_err(|error| failed(&error))?;
    let mut files = Vec::new();
    for batch in scan.scan_metadata(&*engine).map_err(|error| failed(&error))? {
        let visited =
            batch.and_then(|batch| batch.visit_scan_files(files, |files: &mut Vec<ScanFile>, file| files.push(file)));
        files = visited.map_err(|error| failed(&error))?;
    }
    files.sort_by(|a, b| (a.modification_time, &a.path).cmp(&(b.modification_time, &b.path)));

    let logged: Schema = snapshot.schema().as_ref().try_into_arrow().map_err(|error| failed(&error))?;
    let mode = snapshot.table_properties().column_mapping_mode;
    let naming = match mode {
        Some(delta_kernel::table_features::ColumnMappingMode::Id) => Naming::Numbered,
        Some(delta_kernel::table_features::ColumnMappingMode::Name) => Naming::Physical,
        _ => Naming::Logical,
    };
    let [schema, stored] = [Naming::Logical, naming].map(|naming| {
        Arc::new(Schema::new(Vec::from_iter(logged.fields().iter().map(|field| renamed(field, naming)))))
    });
    let partitioned = snapshot.table_configuration().metadata().partition_columns().to_vec();
    let partitioned = partitioned.iter().map(|name| schema.index_of(name)).collect::<Result<Vec<_>, _>>()?;

    let mut members = Vec::new();
    for file in files {
        let url = root.join(&file.path).map_err(|error| failed(&error))?;
        let elsewhere = || failed(&format!("its file {} is in another store", file.path));
        let input = match &bucket {
            None => Input::logged(&url.to_file_path().map_err(|()| elsewhere())?.to_string_lossy(), file.size as u64),
            Some(_) if url.authority() != root.authority() => return Err(elsewhere()),
            Some(bucket) => {
                bucket.input(Path::from_url_path(url.path()).map_err(|error| failed(&error))?, file.size as u64, None)
            }
        };
        let partition = partitioned.iter().map(|&column| {
            let value = file.partition_values.get(stored.field(column).name()).filter(|value| !value.is_empty());
            // An instant may be logged without its zone, which is then UTC.
            let zoneless = |value: &str| {
                matches!(schema.field(column).data_type(), DataType::Timestamp(_, Some(_))) && !value.contains('T')
            };
            (
                schema.field(column).name().clone(),
                value.map(|value| if zoneless(value) { format!("{value}Z") } else { value.clone() }),
            )
        });
        let mut member = Member::new(input, partition.collect());
        let deleted = file.dv_info.cardinality().map_err(|error| failed(&error))?.unwrap_or(0);
        member.rows = file.stats.and_then(|stats| stats.num_records.checked_sub(deleted));
        if file.dv_info.has_vector() {
            let (engine, root, failed) = (engine.clone(), root.clone(), failed.clone());
            member.deleted = Some(Box::new(move || {
                let rows = file.dv_info.get_row_indexes(&*engine, &root).map_err(|error| failed(&error))?;
                Ok(rows.into_iter().flatten().collect())
            }));
        }
        members.push(member);
    }
    let notes = vec![format!("Read version {} of the Delta table.", snapshot.version())];
    Ok(Listing { format: Format::Parquet, members, logged: Some((schema, stored)), notes })
}

fn root(location: &str) -> Result<(Url, Option<Bucket>)> {
    let malformed = || Error::file(format!("{location} can't be the location of a Delta table."));
    match Location::parse(location)? {
        Location::Remote { bucket, key } => {
            let mut url = Url::parse(bucket).map_err(|_| malformed())?;
            url.path_segments_mut().map_err(|()| malformed())?.extend(key.split_terminator('/')).push("");
            Ok((url, Some(Bucket::open(bucket)?)))
        }
        Location::Path(path) => {
            let folder = std::fs::canonicalize(path).map_err(|error| unreadable(path, error))?;
            Ok((Url::from_directory_path(folder).map_err(|()| malformed())?, None))
        }
        Location::Standard => Err(malformed()),
    }
}

/// With column mapping, files know a column by a name or a number that outlives renaming.
#[derive(Clone, Copy, PartialEq)]
enum Naming {
    Logical,
    Physical,
    Numbered,
}

fn renamed(field: &FieldRef, naming: Naming) -> FieldRef {
    let data_type = match field.data_type() {
        DataType::Struct(fields) => DataType::Struct(fields.iter().map(|field| renamed(field, naming)).collect()),
        DataType::List(item) => DataType::List(renamed(item, naming)),
        DataType::Map(entries, sorted) => DataType::Map(renamed(entries, naming), *sorted),
        other => other.clone(),
    };
    let physical = field.metadata().get("delta.columnMapping.physicalName").filter(|_| naming != Naming::Logical);
    let mut result = Field::new(physical.unwrap_or(field.name()), data_type, field.is_nullable());
    if let Some(id) = field.metadata().get("delta.columnMapping.id").filter(|_| naming == Naming::Numbered) {
        result.metadata_mut().insert(FIELD_ID.to_owned(), id.clone());
    }
    result.into()
}
