//! Decodes the commonest columns in one pass: flat numbers, plain or with a dictionary, and text with a dictionary.
//!
//! The library clears its output, fills it, then moves the values apart to make room for nulls, which takes about
//! twice as long. Anything unusual, or wrong, gives `None` here, and the library takes over from that row.

use std::sync::Arc;

use arrow_array::{ArrayRef, GenericStringArray, OffsetSizeTrait, make_array};
use arrow_buffer::{ArrowNativeType, BooleanBuffer, BooleanBufferBuilder, Buffer, NullBuffer, OffsetBuffer};
use arrow_data::ArrayData;
use arrow_schema::DataType;
use bytes::Bytes;
use parquet::basic::{Encoding, Type as Physical};
use parquet::column::page::{Page, PageReader};
use parquet::schema::types::ColumnDescriptor;

use super::runs;

/// A page is unpacked whole, so a larger one is left to the library.
const MOST_PAGE_ROWS: usize = 1 << 22;
/// Text up to this long is copied in one move, whatever its length.
const SHORT: usize = 16;

pub struct Flat {
    pages: Box<dyn PageReader>,
    data_type: DataType,
    optional: bool,
    /// The number of entries, and their bytes.
    dictionary: (usize, Bytes),
    /// For text, where the dictionary's entries are.
    spans: Vec<(u32, u32)>,
    page: Unpacked,
}

/// What is left of the current page.
struct Unpacked {
    present: BooleanBuffer,
    /// Without the missing ones.
    values: Values,
    taken: usize,
}

enum Values {
    Plain(Bytes),
    Codes(Vec<u32>),
}

impl Flat {
    pub fn suits(column: &ColumnDescriptor, data_type: &DataType) -> bool {
        use DataType::{Date32, Float32, Float64, Int32, Int64, LargeUtf8, Timestamp, Utf8};
        let same_bits = match (column.physical_type(), data_type) {
            (Physical::INT32, Int32 | Date32) | (Physical::INT64, Int64 | Timestamp(..)) => true,
            (Physical::FLOAT, Float32) | (Physical::DOUBLE, Float64) => true,
            (physical, logical) => physical == Physical::BYTE_ARRAY && matches!(logical, Utf8 | LargeUtf8),
        };
        same_bits && column.max_rep_level() == 0 && column.max_def_level() <= 1
    }

    pub fn new(pages: Box<dyn PageReader>, column: &ColumnDescriptor, data_type: DataType) -> Self {
        let page = Unpacked { present: BooleanBuffer::new_set(0), values: Values::Codes(Vec::new()), taken: 0 };
        Self {
            pages,
            data_type,
            optional: column.max_def_level() > 0,
            dictionary: (0, Bytes::new()),
            spans: Vec::new(),
            page,
        }
    }

    /// The next `rows` values.
    pub fn read(&mut self, rows: usize) -> Option<ArrayRef> {
        match self.data_type {
            DataType::Utf8 => self.texts::<i32>(rows),
            DataType::LargeUtf8 => self.texts::<i64>(rows),
            DataType::Int32 | DataType::Date32 | DataType::Float32 => self.numbers(rows, u32::from_le_bytes),
            _ => self.numbers(rows, u64::from_le_bytes),
        }
    }

    fn numbers<T: ArrowNativeType, const N: usize>(
        &mut self,
        rows: usize,
        read: impl Fn([u8; N]) -> T,
    ) -> Option<ArrayRef> {
        let (mut out, mut gathered) = (Vec::with_capacity(rows), Vec::new());
        let nulls = self.each_run(rows, |present, values, taken, dictionary| {
            let dense = match values {
                Values::Plain(bytes) => bytes.as_chunks().0.get(taken)?,
                Values::Codes(codes) => {
                    let entries = dictionary.1.as_chunks().0.get(..dictionary.0)?;
                    gathered.clear();
                    gathered.extend(codes[taken].iter().map(|&code| entries[code as usize]));
                    &gathered[..]
                }
            };
            spread(dense, present, &read, &mut out);
            Some(())
        })?;
        let data = ArrayData::builder(self.data_type.clone()).len(rows).add_buffer(Buffer::from_vec(out)).nulls(nulls);
        data.build().ok().map(make_array)
    }

    fn texts<O: OffsetSizeTrait>(&mut self, rows: usize) -> Option<ArrayRef> {
        let mut codes = Vec::with_capacity(rows);
        let nulls = self.each_run(rows, |present, values, taken, _| match values {
            Values::Codes(dense) => {
                spread(&dense[taken], present, |code| code, &mut codes);
                Some(())
            }
            Values::Plain(_) => None,
        })?;
        let (count, source) = (self.dictionary.0, &self.dictionary.1[..]);
        if self.spans.len() != count + 1 {
            self.spans = spans(source, count)?;
        }
        let entries = &self.spans;
        nulls.iter().for_each(|nulls| (!nulls.inner()).set_indices().for_each(|row| codes[row] = count as u32));

        let total: usize = codes.iter().map(|&code| entries[code as usize].1 as usize).sum();
        O::from_usize(total)?;
        let (mut bytes, mut offsets, mut end) = (vec![0; total + SHORT], Vec::with_capacity(rows + 1), 0);
        offsets.push(O::usize_as(0));
        offsets.extend(codes.iter().map(|&code| {
            let (start, length) = entries[code as usize];
            let (text, length) = (&source[start as usize..], length as usize);
            match text.first_chunk::<SHORT>() {
                Some(short) if length <= SHORT => bytes[end..][..SHORT].copy_from_slice(short),
                _ => bytes[end..][..length].copy_from_slice(&text[..length]),
            }
            end += length;
            O::usize_as(end)
        }));
        bytes.truncate(total);
        Some(Arc::new(GenericStringArray::<O>::try_new(OffsetBuffer::new(offsets.into()), bytes.into(), nulls).ok()?))
    }

    /// Calls `take` with the share of `rows` in each page: which have a value, and where those are among its values.
    fn each_run(
        &mut self,
        rows: usize,
        mut take: impl FnMut(&BooleanBuffer, &Values, std::ops::Range<usize>, &(usize, Bytes)) -> Option<()>,
    ) -> Option<Option<NullBuffer>> {
        let mut validity = BooleanBufferBuilder::new(rows);
        while validity.len() < rows {
            while self.page.present.is_empty() {
                self.next_page()?;
            }
            let page = &mut self.page;
            let count = page.present.len().min(rows - validity.len());
            let present = page.present.slice(0, count);
            let taken = page.taken..page.taken + present.count_set_bits();
            (page.taken, page.present) = (taken.end, page.present.slice(count, page.present.len() - count));
            take(&present, &page.values, taken, &self.dictionary)?;
            validity.append_buffer(&present);
        }
        Some(Some(NullBuffer::new(validity.finish())).filter(|nulls| nulls.null_count() > 0))
    }

    fn next_page(&mut self) -> Option<()> {
        let page = self.pages.get_next_page().ok()??;
        let (bytes, rows) = (page.buffer(), page.num_values() as usize);
        let levels = match page {
            Page::DictionaryPage { encoding: Encoding::PLAIN | Encoding::PLAIN_DICTIONARY, .. } => {
                return (std::mem::replace(&mut self.dictionary, (rows, bytes.clone())).0 == 0).then_some(());
            }
            _ if rows > MOST_PAGE_ROWS => return None,
            Page::DataPage { .. } if !self.optional => 0..0,
            Page::DataPage { def_level_encoding: Encoding::RLE, .. } => {
                4..4 + u32::from_le_bytes(*bytes.first_chunk()?) as usize
            }
            Page::DataPageV2 { def_levels_byte_len, rep_levels_byte_len: 0, .. } => 0..def_levels_byte_len as usize,
            _ => return None,
        };
        let body = bytes.get(levels.end..)?;
        let present = if self.optional { runs::bits(&bytes[levels], rows)? } else { BooleanBuffer::new_set(rows) };
        let values = match page.encoding() {
            Encoding::PLAIN => Values::Plain(bytes.slice_ref(body)),
            Encoding::RLE_DICTIONARY | Encoding::PLAIN_DICTIONARY => {
                let codes = runs::codes(body, present.count_set_bits())?;
                let known = codes.iter().copied().max().is_none_or(|code| (code as usize) < self.dictionary.0);
                Values::Codes(known.then_some(codes)?)
            }
            _ => return None,
        };
        self.page = Unpacked { present, values, taken: 0 };
        Some(())
    }
}

/// The start and length of each entry of a dictionary of text, then an empty one for missing values.
fn spans(dictionary: &[u8], count: usize) -> Option<Vec<(u32, u32)>> {
    let (mut spans, mut end) = (Vec::with_capacity(count.min(dictionary.len()) + 1), 0);
    for _ in 0..count {
        let length = u32::from_le_bytes(*dictionary[end..].first_chunk()?);
        spans.push((end as u32 + 4, length));
        end = Some(end + 4 + length as usize).filter(|&end| end <= dictionary.len())?;
    }
    spans.push((0, 0));
    Some(spans)
}

/// Appends a value for each bit of `present`: the next of `dense` where it is set, and any value where it isn't.
fn spread<S: Copy, T: Copy + Default>(
    mut dense: &[S],
    present: &BooleanBuffer,
    read: impl Fn(S) -> T,
    out: &mut Vec<T>,
) {
    if dense.len() == present.len() {
        return out.extend(dense.iter().map(|&value| read(value)));
    }
    let end = out.len() + present.len();
    for word in present.bit_chunks().iter_padded() {
        let mut next = 0;
        let mut position = |bit: usize| {
            let position = next;
            next += (word >> bit & 1) as usize;
            position & 63
        };
        match dense.first_chunk::<64>() {
            Some(window) => out.extend((0..64).map(|bit| read(window[position(bit)]))),
            None => {
                let bits = 0..(end - out.len()).min(64);
                out.extend(bits.map(|bit| dense.get(position(bit)).map_or(T::default(), |&value| read(value))));
            }
        }
        dense = &dense[word.count_ones() as usize..];
    }
}
