//! Chooses how to encode numbers: flags take a bit each, values that repeat get a dictionary, and the rest are written
//! as they lie in memory.

use arrow_array::{Array, ArrayRef};
use arrow_buffer::{ArrowNativeType, Buffer, ScalarBuffer};
use arrow_schema::DataType;
use bytes::Bytes;
use parquet::file::statistics::{Statistics, ValueStatistics};

/// Each page's values, without its missing ones.
pub struct Body {
    /// The number of entries, and their bytes.
    pub dictionary: Option<(usize, Bytes)>,
    pub pages: Vec<Bytes>,
}

/// Takes the number of missing values.
type Summarise = Box<dyn FnOnce(u64) -> Statistics>;

/// Encodes each of `slices` as a page.
pub fn encode(slices: &[ArrayRef]) -> (Body, Summarise) {
    match slices.first().map(|slice| slice.data_type()) {
        Some(DataType::Int8) => bytes(slices),
        Some(DataType::Int32 | DataType::Date32) => numbers::<i32>(slices.iter().map(present).collect()),
        Some(DataType::Float32) => numbers::<f32>(slices.iter().map(present).collect()),
        Some(DataType::Float64) => numbers::<f64>(slices.iter().map(present).collect()),
        _ => numbers::<i64>(slices.iter().map(present).collect()),
    }
}

trait Number: ArrowNativeType + PartialOrd {
    const EXTREMES: (Self, Self);

    fn bits(self) -> u64;

    fn statistics(ends: Option<(Self, Self)>, nulls: u64) -> Statistics;
}

macro_rules! integers {
    ($($type:ty: $variant:ident),*) => {$(
        impl Number for $type {
            const EXTREMES: (Self, Self) = (Self::MIN, Self::MAX);

            fn bits(self) -> u64 {
                self as u64
            }

            fn statistics(ends: Option<(Self, Self)>, nulls: u64) -> Statistics {
                let (min, max) = ends.unzip();
                Statistics::$variant(ValueStatistics::new(min, max, None, Some(nulls), false))
            }
        }
    )*};
}

macro_rules! floats {
    ($($type:ty: $variant:ident),*) => {$(
        impl Number for $type {
            const EXTREMES: (Self, Self) = (Self::NEG_INFINITY, Self::INFINITY);

            fn bits(self) -> u64 {
                self.to_bits().into()
            }

            fn statistics(ends: Option<(Self, Self)>, nulls: u64) -> Statistics {
                // The format asks that a zero at either end covers both zeros.
                let min = ends.map(|(min, _)| if min == 0.0 { -0.0 } else { min });
                let max = ends.map(|(_, max)| if max == 0.0 { 0.0 } else { max });
                let statistics = ValueStatistics::new(min, max, None, Some(nulls), false);
                Statistics::$variant(statistics.with_nan_count(ends.map(|_| 0)))
            }
        }
    )*};
}

integers!(i32: Int32, i64: Int64);
floats!(f32: Float, f64: Double);

/// The values that aren't null.
fn present<T: ArrowNativeType>(array: &ArrayRef) -> ScalarBuffer<T> {
    let data = array.to_data();
    let values = ScalarBuffer::<T>::new(data.buffers()[0].clone(), data.offset(), data.len());
    let Some(nulls) = array.nulls().filter(|nulls| nulls.null_count() > 0) else { return values };
    let mut present = Vec::with_capacity(values.len() - nulls.null_count());
    present.extend(nulls.valid_indices().map(|row| values[row]));
    present.into()
}

fn bytes(slices: &[ArrayRef]) -> (Body, Summarise) {
    let pages: Vec<_> = slices.iter().map(present::<i8>).collect();
    let (any, all) = pages.iter().fold((0, 1), |seen, page| page.iter().fold(seen, |(a, b), x| (a | x, b & x)));
    if !matches!(any, 0 | 1) || all > any {
        return numbers(pages.iter().map(|page| page.iter().map(|&x| i32::from(x)).collect()).collect());
    }
    let pages = pages.iter().map(|page| {
        let mut out = packed_header(1, page.len());
        let (eights, rest) = page.inner().as_slice().as_chunks::<8>();
        // The product gathers each byte's low bit in its top byte.
        out.extend(
            eights.iter().map(|&eight| (u64::from_le_bytes(eight).wrapping_mul(0x0102_0408_1020_4080) >> 56) as u8),
        );
        out.extend(rest.iter().rev().copied().reduce(|bits, flag| bits << 1 | flag));
        out.into()
    });
    let body = Body { dictionary: Some((2, shared(Buffer::from_vec(vec![0i32, 1])))), pages: pages.collect() };
    (body, Box::new(move |nulls| i32::statistics(Some((all.into(), any.into())), nulls)))
}

fn numbers<T: Number>(pages: Vec<ScalarBuffer<T>>) -> (Body, Summarise) {
    let (body, ends) = match dictionary(&pages) {
        Some((entries, codes)) => {
            let width = (usize::BITS - (entries.len() - 1).leading_zeros()).max(1);
            let pages = codes.iter().map(|codes| pack(codes, width).into()).collect();
            let ends = ends([&entries[..]]);
            (Body { dictionary: Some((entries.len(), shared(Buffer::from_vec(entries)))), pages }, ends)
        }
        None => {
            let ends = ends(pages.iter().map(|page| &page[..]));
            (Body { dictionary: None, pages: pages.into_iter().map(|page| shared(page.into_inner())).collect() }, ends)
        }
    };
    (body, Box::new(move |nulls| T::statistics(ends, nulls)))
}

/// The least and the greatest. None beside a NaN, since readers disagree on where it sorts.
fn ends<'a, T: Number>(pages: impl IntoIterator<Item = &'a [T]>) -> Option<(T, T)> {
    const LANES: usize = 8;
    let (mut min, mut max, mut unordered) = ([T::EXTREMES.1; LANES], [T::EXTREMES.0; LANES], [0u64; LANES]);
    for page in pages {
        let (groups, rest) = page.as_chunks::<LANES>();
        let rest: Vec<_> = rest.iter().map(|&x| [x; LANES]).collect();
        for groups in [groups, &rest] {
            for group in groups {
                for (lane, &x) in group.iter().enumerate() {
                    min[lane] = if x < min[lane] { x } else { min[lane] };
                    max[lane] = if x > max[lane] { x } else { max[lane] };
                    unordered[lane] |= if x.partial_cmp(&x).is_none() { u64::MAX } else { 0 };
                }
            }
        }
    }
    let min = min.into_iter().reduce(|a, b| if b < a { b } else { a })?;
    let max = max.into_iter().reduce(|a, b| if b > a { b } else { a })?;
    (min <= max && unordered == [0; LANES]).then_some((min, max))
}

/// The distinct values and each page's codes, unless there turn out to be too many.
fn dictionary<T: Number>(pages: &[ScalarBuffer<T>]) -> Option<(Vec<T>, Vec<Vec<u16>>)> {
    const BLOCK: usize = 4096;
    let count: usize = pages.iter().map(|page| page.len()).sum();
    let most = (count / 4).min(1 << 15);
    let slots = (4 * (most + BLOCK.min(count))).next_power_of_two().max(2);
    let shift = u64::BITS - slots.trailing_zeros();
    // A slot holds an entry's position plus one.
    let (mut table, mut entries, mut codes) = (vec![0u16; slots], Vec::<T>::new(), Vec::new());
    let (mut seen, mut collisions) = (0, 0);
    for page in pages {
        let mut page_codes = Vec::with_capacity(page.len());
        for block in page.chunks(BLOCK) {
            page_codes.extend(block.iter().map(|&x| {
                let mut slot = ((x.bits() ^ x.bits() >> 29).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> shift) as usize;
                loop {
                    match table[slot].checked_sub(1) {
                        Some(code) if entries[usize::from(code)].bits() == x.bits() => return code,
                        Some(_) => (slot, collisions) = ((slot + 1) & (slots - 1), collisions + 1),
                        None => {
                            entries.push(x);
                            table[slot] = entries.len() as u16;
                        }
                    }
                }
            }));
            seen += block.len();
            let hopeless = seen >= BLOCK && entries.len() > seen / 4 * 3;
            if entries.len() > most || hopeless || collisions > 8 * seen {
                return None;
            }
        }
        codes.push(page_codes);
    }
    (!entries.is_empty()).then_some((entries, codes))
}

/// A dictionary page's bit width, and the start of one bit-packed run of `count` codes.
fn packed_header(width: u32, count: usize) -> Vec<u8> {
    let mut out = Vec::with_capacity(32 + count.div_ceil(8) * width as usize);
    out.push(width as u8);
    varint(count.div_ceil(8) << 1 | 1, &mut out);
    out
}

fn pack(codes: &[u16], width: u32) -> Vec<u8> {
    let mut out = packed_header(width, codes.len());
    let (eights, rest) = codes.as_chunks::<8>();
    let last = (!rest.is_empty()).then(|| std::array::from_fn(|i| rest.get(i).copied().unwrap_or(0)));
    for eight in eights.iter().chain(&last) {
        let four =
            |codes: &[u16]| u128::from(codes.iter().rev().fold(0, |bits, &code| bits << width | u64::from(code)));
        // A copy of fixed length is quicker than one of just the bytes needed.
        out.extend((four(&eight[..4]) | four(&eight[4..]) << (4 * width)).to_le_bytes());
        out.truncate(out.len() - (16 - width as usize));
    }
    out
}

pub fn varint(mut value: usize, out: &mut Vec<u8>) {
    while value >= 0x80 {
        out.push(value as u8 | 0x80);
        value >>= 7;
    }
    out.push(value as u8);
}

fn shared(buffer: Buffer) -> Bytes {
    struct Owner(Buffer);

    impl AsRef<[u8]> for Owner {
        fn as_ref(&self) -> &[u8] {
            &self.0
        }
    }

    Bytes::from_owner(Owner(buffer))
}
