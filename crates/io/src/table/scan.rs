//! Scans a table's files: skips what can't meet the conditions, and gives every part the table's columns.

use std::collections::HashMap;
use std::sync::Arc;

use arrow_array::{ArrayRef, RecordBatch, RecordBatchOptions, StringArray, UInt32Array, new_null_array};
use arrow_schema::{DataType, SchemaRef};
use arrow_select::take::take;
use samefit_core::read::Inferred;
use samefit_core::{Condition, Error, Part, Parts, Result, Source, Type};

use super::columns::common;
use super::convert::{convert, is_stored_as, position};
use super::{Bounds, Contents, Member, Table};
use crate::format::Format;
use crate::lock;
use crate::parquet::ParquetFile;
use crate::parts::{Weighted, bundle, part_bytes};

/// What the latest scan left out.
#[derive(Default)]
pub struct Skipped {
    files: usize,
    /// Files that were never opened, so that their rows aren't in `rows`.
    uncounted_files: usize,
    groups: usize,
    rows: u64,
}

/// Where a member's values for a column come from.
enum Origin {
    File(usize),
    /// One value, for all rows.
    Partition(ArrayRef),
    Absent,
}

impl Table {
    /// The members that may hold a row which meets the `conditions`, each with those row groups if it is Parquet.
    pub(super) fn select(&self, conditions: &[Condition]) -> Result<Vec<(&Member, Vec<usize>)>> {
        let column = |condition: &Condition| self.layout.schema.index_of(&condition.column).ok();
        let conditions: Vec<_> =
            conditions.iter().filter_map(|condition| Some((column(condition)?, condition))).collect();
        let (mut skipped, mut candidates) = (Skipped::default(), Vec::new());
        for member in &self.members {
            let mut ruled_out = false;
            for &(column, condition) in &conditions {
                let value = self.partition_value(member, column)?;
                ruled_out |= value.is_some_and(|value| !Bounds::constant(&value).may_meet(condition));
            }
            if ruled_out {
                skipped.files += 1;
                skipped.uncounted_files += usize::from(member.known_rows().is_none());
                skipped.rows += member.known_rows().unwrap_or(0);
            } else {
                candidates.push(member);
            }
        }
        self.open_all(&candidates)?;
        if self.layout.format != Format::Parquet {
            *lock(&self.skipped) = skipped;
            return Ok(candidates.into_iter().map(|member| (member, Vec::new())).collect());
        }
        let mut selected = Vec::new();
        for member in candidates {
            let Contents::Parquet(file) = self.contents(member)? else { continue };
            let may_meet = |&group: &usize| {
                conditions
                    .iter()
                    .all(|&(column, condition)| self.bounds(member, file, group, column).may_meet(condition))
            };
            let (groups, others): (Vec<_>, Vec<_>) = member.groups(file).into_iter().partition(may_meet);
            skipped.rows += others.iter().map(|&group| file.rows(group)).sum::<u64>();
            if groups.is_empty() && !others.is_empty() && self.members.len() > 1 {
                skipped.files += 1;
            } else {
                skipped.groups += others.len();
                selected.push((member, groups));
            }
        }
        *lock(&self.skipped) = skipped;
        Ok(selected)
    }

    fn bounds(&self, member: &Member, file: &ParquetFile, group: usize, column: usize) -> Bounds {
        let (schema, wanted) = (file.schema(), self.layout.schema.field(column));
        if member.partition.iter().any(|(name, _)| name == wanted.name()) {
            return Bounds::Unknown;
        }
        let Some(index) = position(schema.fields(), self.layout.stored.field(column)) else {
            return Bounds::AllMissing;
        };
        // Values that are read as another type may sort in another order, or be an error that must be seen.
        let same = Type::of(schema.field(index).data_type()) == Type::of(wanted.data_type());
        if same { file.bounds(group, index) } else { Bounds::Unknown }
    }

    fn partition_value(&self, member: &Member, column: usize) -> Result<Option<ArrayRef>> {
        let field = self.layout.schema.field(column);
        let value = member.partition.iter().find(|(name, _)| name == field.name());
        value
            .map(|(_, text)| self.convert(member, column, &(Arc::new(StringArray::from(vec![text.as_deref()])) as _)))
            .transpose()
    }

    fn convert(&self, member: &Member, column: usize, array: &ArrayRef) -> Result<ArrayRef> {
        let (field, stored) = (self.layout.schema.field(column), self.layout.stored.field(column));
        let name = field.name();
        convert(array, field.data_type(), stored.data_type(), self.layout.read.markers(name)).map_err(|mut error| {
            error.message = format!(
                "`{name}` in {}: {}. Give another type in `read.types`, or list the value in `read.missing`.",
                member.input.name(),
                error.message
            );
            error.in_column(name)
        })
    }

    /// Where each of `columns` comes from, and the file's own columns to read, in rising order.
    fn origins(&self, member: &Member, found: &SchemaRef, columns: &[usize]) -> Result<(Vec<Origin>, Vec<usize>)> {
        if !self.layout.logged {
            self.check_foreseen(member, found)?;
        }
        let mut origins = Vec::new();
        for &column in columns {
            let stored = self.layout.stored.field(column);
            let in_place = found.fields().get(column).is_some_and(|field| is_stored_as(field, stored));
            let index = if in_place { Some(column) } else { position(found.fields(), stored) };
            origins.push(match self.partition_value(member, column)? {
                Some(value) => Origin::Partition(value),
                None => index.map_or(Origin::Absent, Origin::File),
            });
        }
        let read =
            origins.iter().filter_map(|origin| if let Origin::File(index) = origin { Some(*index) } else { None });
        let mut read: Vec<_> = read.collect();
        read.sort_unstable();
        Ok((origins, read))
    }

    /// A file that wasn't surveyed may have a column that the table lacks, or another kind of value in one.
    fn check_foreseen(&self, member: &Member, found: &SchemaRef) -> Result<()> {
        let known: HashMap<_, _> = self.layout.schema.fields().iter().map(|f| (f.name(), f.data_type())).collect();
        for field in found.fields().iter().filter(|field| !self.layout.read.types.contains_key(field.name())) {
            let (name, data_type) = (field.name(), field.data_type());
            let holds = |known: &DataType| {
                common(known, data_type).is_some_and(|both| both == *known || !(both.is_nested() || known.is_null()))
            };
            let problem = match known.get(name) {
                Some(known) if holds(known) => continue,
                Some(known) => format!("`{name}` as {data_type}, where the table's first and last files have {known}"),
                None => format!("a column `{name}`, which the table's first and last files lack"),
            };
            let advice = format!("Give its type with `read: {{types: {{{name}: ...}}}}`.");
            return Err(Error::data(format!("{} has {problem}. {advice}", member.input.name())).in_column(name));
        }
        Ok(())
    }

    fn member_parts<'a>(&'a self, member: &'a Member, groups: Vec<usize>, scan: Arc<Scan>) -> Result<Weighted<'a>> {
        let contents = self.contents(member)?;
        let (origins, read) = self.origins(member, &contents.schema(), &scan.columns)?;
        let (origins, read, part_bytes) = (Arc::new(origins), Arc::<[usize]>::from(read), scan.part_bytes);
        let parts: Weighted = match contents {
            Contents::Parquet(file) => {
                let read = read.clone();
                Box::new(groups.into_iter().flat_map(move |group| {
                    flatten(file.parts(group, &read, part_bytes).map(|parts| Box::new(parts.map(Ok)) as Weighted))
                }))
            }
            Contents::Rows(source) => Box::new(source.scan(&read, &[])?.map(move |part| Ok((part_bytes, part?)))),
        };
        let conform = Arc::new(move |batch: RecordBatch| {
            let rows = batch.num_rows();
            let arrays = origins.iter().zip(&scan.columns).map(|(origin, &column)| match origin {
                Origin::File(index) => self.convert(member, column, batch.column(read.partition_point(|c| c < index))),
                Origin::Partition(value) => Ok(take(value, &UInt32Array::from(vec![0; rows]), None)?),
                Origin::Absent => Ok(new_null_array(self.layout.schema.field(column).data_type(), rows)),
            });
            let options = RecordBatchOptions::new().with_row_count(Some(rows));
            Ok(RecordBatch::try_new_with_options(scan.schema.clone(), arrays.collect::<Result<_>>()?, &options)?)
        });
        Ok(Box::new(parts.map(move |part| {
            let ((weight, part), conform) = (part?, conform.clone());
            Ok((weight, Box::new(move || part()?.into_iter().map(&*conform).collect()) as Part))
        })))
    }
}

struct Scan {
    columns: Vec<usize>,
    schema: SchemaRef,
    part_bytes: u64,
}

fn flatten(parts: Result<Weighted>) -> Weighted {
    parts.unwrap_or_else(|error| Box::new(std::iter::once(Err(error))))
}

impl Source for Table {
    fn schema(&self) -> SchemaRef {
        self.layout.schema.clone()
    }

    fn scan(&self, columns: &[usize], conditions: &[Condition]) -> Result<Parts<'_>> {
        let part_bytes = part_bytes(&self.settings);
        let schema = self.layout.schema.project(columns)?.into();
        let scan = Arc::new(Scan { columns: columns.to_vec(), schema, part_bytes });
        let members = self.select(conditions)?.into_iter();
        let parts = members.flat_map(move |(member, groups)| flatten(self.member_parts(member, groups, scan.clone())));
        Ok(bundle(Box::new(parts), part_bytes / 2))
    }

    fn rows(&self) -> Option<u64> {
        self.members.iter().map(Member::known_rows).sum()
    }

    fn rows_skipped(&self) -> u64 {
        lock(&self.skipped).rows
    }

    fn inferred(&self) -> Inferred {
        self.layout.inferred.clone()
    }

    fn notes(&self) -> Vec<String> {
        let Skipped { files, uncounted_files, groups, .. } = *lock(&self.skipped);
        let mut notes = self.notes.clone();
        if files > 0 {
            notes.push(format!("Skipped {files} of {} files, in which no row meets the filter.", self.members.len()));
        }
        if uncounted_files > 0 {
            notes.push(format!("{uncounted_files} of them weren't opened, so their rows aren't counted."));
        }
        if groups > 0 {
            let plural = if groups == 1 { "" } else { "s" };
            notes.push(format!("Skipped {groups} row group{plural}, in which no row meets the filter."));
        }
        notes
    }
}
