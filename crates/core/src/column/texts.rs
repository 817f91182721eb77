//! A block of text, and its ways in from and out to Arrow.

use std::hint::select_unpredictable;
use std::ops::Range;

use arrow_array::builder::make_view;
use arrow_array::{Array, GenericStringArray, OffsetSizeTrait, StringViewArray};

use super::{for_each_null, gather, replace};
use crate::simd::{self, vectorised};

/// Text in 16-byte cells. Most levels fit in one, so they are compared and hashed as a single number.
#[derive(Clone, Debug, Default)]
pub struct Texts {
    cells: Vec<Cell>,
    long: String,
}

/// A length, then up to 15 bytes padded with zeros. Or `LONG`, then a start (8 bytes) and a length (7). Or `NULL`.
#[derive(Clone, Copy, Debug, Eq)]
#[repr(align(16))]
pub struct Cell([u64; 2]);

impl PartialEq for Cell {
    #[inline(always)]
    fn eq(&self, other: &Self) -> bool {
        (self.0[0] ^ other.0[0]) | (self.0[1] ^ other.0[1]) == 0
    }
}

impl Cell {
    pub const CAPACITY: usize = 15;
    const LONG: u8 = 16;
    pub const NULL: Self = Self::from_bits(17);
    /// For each length, the bits that hold that many bytes.
    const MASKS: [u128; 16] = {
        let (mut masks, mut length) = ([0; 16], 1);
        while length < 16 {
            masks[length] = masks[length - 1] << 8 | 0xff00;
            length += 1;
        }
        masks
    };

    /// A first byte above `NULL`'s is free for other uses.
    #[inline(always)]
    pub const fn from_halves([low, high]: [u64; 2]) -> Self {
        Self([low.to_le(), high.to_le()])
    }

    #[inline(always)]
    pub fn halves(self) -> [u64; 2] {
        self.0.map(u64::from_le)
    }

    #[inline(always)]
    const fn from_bits(bits: u128) -> Self {
        Self::from_halves([bits as u64, (bits >> 64) as u64])
    }

    #[inline(always)]
    pub fn bits(self) -> u128 {
        let [low, high] = self.halves();
        u128::from(high) << 64 | u128::from(low)
    }

    #[inline(always)]
    pub fn bytes(&self) -> &[u8; 16] {
        bytemuck::cast_ref(&self.0)
    }

    #[inline(always)]
    pub fn is_long(self) -> bool {
        self.halves()[0] as u8 == Self::LONG
    }

    /// Text that doesn't fit goes to `long`.
    #[inline(always)]
    fn of(text: Option<&str>, long: &mut String) -> Self {
        match text {
            None => Self::NULL,
            Some(text) if text.len() <= Self::CAPACITY => Self::short(text),
            Some(text) => {
                let start = long.len();
                long.push_str(text);
                Self::from_bits((text.len() as u128) << 72 | (start as u128) << 8 | u128::from(Self::LONG))
            }
        }
    }

    #[inline(always)]
    fn short(text: &str) -> Self {
        // Two overlapping reads cover any length without a call to memcpy.
        let (bytes, length) = (text.as_bytes(), text.len());
        let content = if let (Some(&head), Some(&tail)) = (bytes.first_chunk::<8>(), bytes.last_chunk::<8>()) {
            u128::from(u64::from_le_bytes(head)) | u128::from(u64::from_le_bytes(tail)) << (8 * (length - 8))
        } else if let (Some(&head), Some(&tail)) = (bytes.first_chunk::<4>(), bytes.last_chunk::<4>()) {
            u128::from(u64::from(u32::from_le_bytes(head)) | u64::from(u32::from_le_bytes(tail)) << (8 * (length - 4)))
        } else {
            bytes.iter().rev().fold(0, |content, &byte| content << 8 | u128::from(byte))
        };
        Self::from_bits(content << 8 | length as u128)
    }
}

impl Texts {
    pub fn cells(&self) -> &[Cell] {
        &self.cells
    }

    pub fn clear(&mut self) {
        self.cells.clear();
        self.long.clear();
    }

    #[inline(always)]
    pub fn push(&mut self, text: Option<&str>) {
        self.cells.push(Cell::of(text, &mut self.long));
    }

    /// Appends an input's value, which is missing if it is blank.
    #[inline(always)]
    pub fn push_input(&mut self, text: Option<&str>) {
        self.push(text.filter(|text| !is_blank(text)));
    }

    /// Appends an input's values. A view of up to 12 bytes is nearly a cell already.
    pub fn extend_from_views(&mut self, array: &StringViewArray, rows: Range<usize>) {
        let (views, start) = (&array.views()[rows.clone()], self.cells.len());
        let is_odd = |view: u128| (view as u64 & 0xffff_ffff > 12) | (view as u64 >> 32 & 0xff == u64::from(b' '));
        let any_odd = self.push_all(views, is_odd, |view| {
            let (head, tail) = (view as u64, (view >> 64) as u64);
            [tail << 40 | head >> 32 << 8 | head & 0xff, tail >> 24]
        });
        for_each_null(array.nulls(), rows.clone(), |at| self.cells[start + at] = Cell::NULL);
        if any_odd {
            for (at, row) in rows.enumerate().filter(|&(at, row)| is_odd(views[at]) && array.is_valid(row)) {
                self.cells[start + at] =
                    Cell::of(Some(array.value(row)).filter(|text| !is_blank(text)), &mut self.long);
            }
        }
    }

    /// Appends a cell for each view, and says whether any `is_odd`. Empty text becomes null.
    #[inline(always)]
    fn push_all(&mut self, views: &[u128], is_odd: impl Fn(u128) -> bool, halves: impl Fn(u128) -> [u64; 2]) -> bool {
        let start = self.cells.len();
        self.cells.resize(start + views.len(), Cell::NULL);
        let cells = &mut self.cells[start..];
        vectorised(
            #[inline(always)]
            move || {
                let mut odd = 0;
                for (cell, &view) in cells.iter_mut().zip(views) {
                    let [low, high] = halves(view);
                    odd |= u64::from(is_odd(view));
                    *cell = Cell::from_halves([if low == 0 { Cell::NULL.halves()[0] } else { low }, high]);
                }
                odd != 0
            },
        )
    }

    /// Appends an input's values, which lie in `bytes` from each offset to the next.
    pub fn extend_from_offsets<O: OffsetSizeTrait>(&mut self, array: &GenericStringArray<O>, rows: Range<usize>) {
        let (bytes, start) = (array.value_data(), self.cells.len());
        self.cells.resize(start + rows.len(), Cell::NULL);
        let (offsets, cells, long) =
            (&array.value_offsets()[rows.start..=rows.end], &mut self.cells[start..], &mut self.long);
        for (at, (cell, ends)) in cells.iter_mut().zip(offsets.windows(2)).enumerate() {
            let (from, length) = (ends[0].as_usize(), (ends[1] - ends[0]).as_usize());
            // One read from the byte before, cut to length, needs no shift and no branch on that.
            *cell = match bytes.get(from.wrapping_sub(1)..).and_then(<[u8]>::first_chunk::<16>) {
                Some(next @ &[_, first, ..]) if length <= Cell::CAPACITY && first != b' ' => {
                    let content = u128::from_le_bytes(*next) & Cell::MASKS[length];
                    Cell::from_bits(content | select_unpredictable(length == 0, Cell::NULL.bits(), length as u128))
                }
                // What lies beneath a null needn't be text.
                _ if array.is_null(rows.start + at) => Cell::NULL,
                _ => Cell::of(Some(array.value(rows.start + at)).filter(|text| !is_blank(text)), long),
            };
        }
        for_each_null(array.nulls(), rows, |at| self.cells[start + at] = Cell::NULL);
    }

    /// Appends `yes` where `test` holds of the condition, and `no` elsewhere.
    #[inline(always)]
    pub fn choose<C: Copy>(&mut self, conditions: &[C], test: impl Fn(C) -> bool, yes: &Self, no: &Self) {
        // Cells can be copied as they are while their long texts have one home.
        if !(self.has_long() || yes.has_long() && no.has_long()) {
            self.long.extend([&*yes.long, &*no.long]);
            return simd::choose(conditions, test, [&yes.cells, &no.cells], &mut self.cells);
        }
        conditions.iter().enumerate().for_each(|(row, &c)| self.push(if test(c) { yes } else { no }.get(row)));
    }

    /// Overwrites these with the texts in some rows of `others`.
    pub fn gather(&mut self, others: &Self, rows: &[u32]) {
        self.clear();
        self.long.push_str(&others.long);
        gather(&others.cells, rows, &mut self.cells);
    }

    pub(super) fn repeat(&mut self, rows: usize) {
        self.cells.resize(rows, self.cells[0]);
    }

    pub(super) fn blank(&mut self, marker: &str) {
        if marker.len() <= Cell::CAPACITY {
            return replace(&mut self.cells, Cell::short(marker), Cell::NULL);
        }
        for row in 0..self.cells.len() {
            if self.get(row) == Some(marker) {
                self.cells[row] = Cell::NULL;
            }
        }
    }

    /// False if every text is in its cell.
    pub fn has_long(&self) -> bool {
        !self.long.is_empty()
    }

    #[inline(always)]
    pub fn get(&self, row: usize) -> Option<&str> {
        let cell = &self.cells[row];
        match cell.bytes()[0] {
            length @ ..Cell::LONG => {
                let bytes = &cell.bytes()[1..][..length.into()];
                // SAFETY: a short cell is only ever made from the whole of a `str`.
                Some(unsafe { str::from_utf8_unchecked(bytes) })
            }
            Cell::LONG => Some(&self.long[(cell.bits() >> 8) as u64 as usize..][..(cell.bits() >> 72) as usize]),
            _ => None,
        }
    }

    /// Appends a row's bytes, if it has any.
    #[inline(always)]
    pub fn write(&self, row: usize, out: &mut Vec<u8>) {
        let [length, content @ ..] = self.cells[row].bytes();
        if *length >= Cell::LONG {
            return out.extend_from_slice(self.get(row).unwrap_or_default().as_bytes());
        }
        // Copying a fixed length needs no call and no branch.
        let end = out.len() + usize::from(*length);
        out.extend_from_slice(content);
        out.truncate(end);
    }

    /// Appends Arrow's view of each text. Those of over 12 bytes go to `buffer`, which is the views' first.
    pub fn write_views(&self, views: &mut Vec<u128>, buffer: &mut Vec<u8>) {
        views.extend(self.cells.iter().enumerate().map(|(row, cell)| match cell.bytes()[0] {
            length @ ..=12 => cell.bits() >> 8 << 32 | u128::from(length),
            _ => {
                let (text, start) = (self.get(row).unwrap_or_default().as_bytes(), buffer.len() as u32);
                buffer.extend_from_slice(text);
                make_view(text, 0, start)
            }
        }));
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = Option<&str>> {
        (0..self.cells.len()).map(|row| self.get(row))
    }
}

/// Text that is empty or all spaces is missing.
#[inline(always)]
pub fn is_blank(text: &str) -> bool {
    text.bytes().all(|byte| byte == b' ')
}
