//! What a row group's statistics say about a column.

use arrow_array::ArrayRef;
use parquet::arrow::arrow_reader::statistics::StatisticsConverter;
use parquet::basic::{SortOrder, Type as Physical};

use super::file::ParquetFile;
use crate::guard::decoding;
use crate::table::Bounds;

impl ParquetFile {
    pub fn bounds(&self, group: usize, column: usize) -> Bounds {
        let (field, leaf) = (self.footer.schema().field(column), self.leaves[column].start);
        let (group, chunk) = (self.metadata(group), self.metadata(group).column(leaf));
        let Some(statistics) = chunk.statistics().filter(|_| !field.data_type().is_nested()) else {
            return Bounds::Unknown;
        };
        if statistics.null_count_opt() == Some(group.num_rows() as u64) {
            return Bounds::AllMissing;
        }
        // Old writers compared everything as signed, and INT96 in no agreed way.
        let trusted = match chunk.column_type() {
            Physical::INT96 => false,
            Physical::BYTE_ARRAY | Physical::FIXED_LEN_BYTE_ARRAY => !statistics.is_min_max_deprecated(),
            _ => !statistics.is_min_max_deprecated() || chunk.column_descr().sort_order() != SortOrder::UNSIGNED,
        };
        let ends = decoding(self.input.name(), "Parquet", || -> parquet::errors::Result<(ArrayRef, ArrayRef)> {
            let converter = StatisticsConverter::from_column_index(leaf, field, self.footer.parquet_schema())?;
            Ok((converter.row_group_mins([group])?, converter.row_group_maxes([group])?))
        });
        ends.ok().filter(|_| trusted).map_or(Bounds::Unknown, |(min, max)| Bounds::between(&min, &max))
    }
}
