//! Shares a table out among processes: one lists its pieces, and each of the others opens some.

use std::sync::Arc;

use arrow_schema::{Schema, SchemaRef};
use roaring::RoaringTreemap;
use samefit_core::read::{Inferred, Read};
use samefit_core::{Condition, Error, Result, Settings};
use serde::{Deserialize, Serialize};

use super::{Contents, Member, Table};
use crate::format::Format;
use crate::input::Input;
use crate::listing::Partition;

/// What a table's pieces have in common: its columns, and how its files are read. Send it as JSON.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Layout {
    pub(super) format: Format,
    #[serde(with = "as_ipc")]
    pub(super) schema: SchemaRef,
    /// The same columns under the names that the files use.
    #[serde(with = "as_ipc")]
    pub(super) stored: SchemaRef,
    /// Whether a log lists the columns, so that any others in a file were dropped from the table.
    pub(super) logged: bool,
    pub(super) read: Read,
    pub(super) inferred: Inferred,
}

/// A row group of a Parquet file, or the whole of any other file.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Piece {
    pub location: String,
    pub rows: Option<u64>,
    /// The file's size in bytes, which shows if it was replaced.
    size: u64,
    group: Option<usize>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    partition: Partition,
    /// A Roaring bitmap of the row group's deleted rows.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    deleted: Vec<u8>,
}

impl Layout {
    pub(super) fn new(format: Format, read: Read) -> Self {
        let schema = Arc::new(Schema::empty());
        Self { format, stored: schema.clone(), schema, logged: false, read, inferred: Inferred::default() }
    }
}

impl Table {
    pub fn layout(&self) -> &Layout {
        &self.layout
    }

    /// The pieces that may hold a row which meets the `conditions`, in row order.
    /// Afterwards `rows_skipped` and `notes` tell of the others.
    pub fn pieces(&self, conditions: &[Condition]) -> Result<Vec<Piece>> {
        let mut pieces = Vec::new();
        for (member, groups) in self.select(conditions)? {
            let whole = Piece {
                location: member.input.location()?,
                rows: member.known_rows(),
                size: member.input.size(),
                group: None,
                partition: member.partition.clone(),
                deleted: Vec::new(),
            };
            let Some(Ok(Contents::Parquet(file))) = member.contents.get() else {
                pieces.push(whole);
                continue;
            };
            for group in groups.into_iter().filter(|&group| file.rows(group) > 0) {
                let (positions, mut deleted) =
                    (RoaringTreemap::from_iter(file.deleted(file.positions(group))), Vec::new());
                if !positions.is_empty() {
                    positions.serialize_into(&mut deleted).map_err(|error| member.input.unreadable(error))?;
                }
                pieces.push(Piece { rows: Some(file.rows(group)), group: Some(group), deleted, ..whole.clone() });
            }
        }
        Ok(pieces)
    }

    /// Just these `pieces`, in this order, with the whole table's columns. Nothing is kept between scans.
    pub fn from_pieces(layout: Layout, pieces: &[Piece], settings: &Settings) -> Result<Self> {
        let files = pieces.chunk_by(|a, b| a.location == b.location && a.group.is_some());
        let files: Vec<_> = files.collect();
        let inputs = Input::open_all(files.iter().map(|pieces| pieces[0].location.as_str()))?;
        let members = files.into_iter().zip(inputs).map(|(pieces, input)| {
            let first = &pieces[0];
            if input.size() != first.size {
                return Err(Error::file(format!("{} has changed since its table was listed.", input.name())));
            }
            let mut deleted = RoaringTreemap::new();
            for piece in pieces.iter().filter(|piece| !piece.deleted.is_empty()) {
                deleted |=
                    RoaringTreemap::deserialize_from(&piece.deleted[..]).map_err(|error| input.unreadable(error))?;
            }
            Ok(Member {
                rows: pieces.iter().map(|piece| piece.rows).sum(),
                groups: pieces.iter().map(|piece| piece.group).collect(),
                deleted: Some(Box::new(move || Ok(deleted.clone()))),
                ..Member::new(input, first.partition.clone())
            })
        });
        Ok(Self::new(layout, members.collect::<Result<_>>()?, settings))
    }
}

mod as_ipc {
    use arrow_ipc::reader::StreamReader;
    use arrow_ipc::writer::StreamWriter;
    use arrow_schema::SchemaRef;
    use serde::{Deserialize, Deserializer, Serialize, Serializer, de, ser};

    pub fn serialize<S: Serializer>(schema: &SchemaRef, serializer: S) -> Result<S::Ok, S::Error> {
        let bytes = StreamWriter::try_new(Vec::new(), schema).and_then(StreamWriter::into_inner);
        bytes.map_err(ser::Error::custom)?.serialize(serializer)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<SchemaRef, D::Error> {
        let bytes = Vec::<u8>::deserialize(deserializer)?;
        Ok(StreamReader::try_new(&bytes[..], None).map_err(de::Error::custom)?.schema())
    }
}

#[cfg(test)]
mod tests {
    use std::cmp::Ordering::Greater;

    use arrow_array::cast::AsArray;
    use arrow_array::types::Int64Type;
    use arrow_array::{ArrayRef, Int64Array, RecordBatch};
    use parquet::arrow::ArrowWriter;
    use parquet::file::properties::WriterProperties;
    use samefit_core::{Source, Value};

    use super::*;
    use crate::Request;

    #[test]
    fn pieces_sent_as_json_give_the_rows_that_were_left() {
        let folder = tempfile::tempdir().unwrap();
        for part in 0..2 {
            let path = folder.path().join(format!("part={part}"));
            std::fs::create_dir(&path).unwrap();
            let ids: ArrayRef = Arc::new(Int64Array::from_iter_values(6 * part..6 * part + 6));
            let batch = RecordBatch::try_from_iter([("id", ids)]).unwrap();
            let properties = WriterProperties::builder().set_max_row_group_row_count(Some(3)).build();
            let file = std::fs::File::create(path.join("0.parquet")).unwrap();
            let mut writer = ArrowWriter::try_new(file, batch.schema(), Some(properties)).unwrap();
            writer.write(&batch).unwrap();
            writer.close().unwrap();
        }
        let settings = Settings::default();
        let mut listing = crate::listing::list(folder.path().to_str().unwrap()).unwrap();
        listing.members[1].deleted = Some(Box::new(|| Ok([0, 4].into())));
        let table =
            Table::listed(listing, &Request { read: &Read::default(), fit: None, settings: &settings }).unwrap();
        let pieces =
            table.pieces(&[Condition { column: "id".into(), any_of: vec![(Greater, Value::Integer(2))] }]).unwrap();
        assert_eq!(Vec::from_iter(pieces.iter().map(|piece| piece.rows)), [Some(3), Some(2), Some(2)]);
        assert_eq!(table.rows_skipped(), 3);

        let sent = serde_json::to_string(&(table.layout(), [&pieces[0], &pieces[2]])).unwrap();
        let (layout, pieces): (Layout, Vec<Piece>) = serde_json::from_str(&sent).unwrap();
        let some = Table::from_pieces(layout, &pieces, &settings).unwrap();
        assert_eq!((some.schema(), some.rows()), (table.schema(), Some(5)));
        let batches: Vec<_> = some.scan(&[0, 1], &[]).unwrap().flat_map(|part| part.unwrap()().unwrap()).collect();
        let column = |index| {
            Vec::from_iter(
                batches.iter().flat_map(|batch| batch.column(index).as_primitive::<Int64Type>().values().to_vec()),
            )
        };
        assert_eq!((column(0), column(1)), (vec![3, 4, 5, 9, 11], vec![0, 0, 0, 1, 1]));
    }
}
