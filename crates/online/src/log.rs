//! What is stored under a key: pieces, end to end. An entity's first is a snapshot, and the others are journals.
//!
//! A piece is its payload's length (4 bytes), the payload, and a hash (8 bytes) that is seeded with the piece before's.
//! So the last hash stands for the whole log: it finds damage, and tells whether a copy is still current.

use samefit_core::Result;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::unavailable;

/// The end of a log. The default is that of none.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Mark {
    pub pieces: u32,
    pub bytes: u64,
    pub hash: u64,
    /// The bytes of the first piece.
    pub first: u64,
}

impl Mark {
    /// Moves past a payload, and gives it as a piece.
    pub fn write(&mut self, payload: &[u8]) -> Vec<u8> {
        self.pass(payload);
        [&(payload.len() as u32).to_le_bytes(), payload, &self.hash.to_le_bytes()].concat()
    }

    /// Moves past the pieces that follow, and gives their payloads.
    pub fn read<'a>(&mut self, mut pieces: &'a [u8]) -> Result<Vec<&'a [u8]>> {
        let mut next = |pieces: &mut &'a [u8]| {
            let length = u32::from_le_bytes(pieces.split_off(..4)?.try_into().ok()?);
            let payload = pieces.split_off(..length as usize)?;
            self.pass(payload);
            (pieces.split_off(..8)? == self.hash.to_le_bytes()).then_some(payload)
        };
        let payloads = std::iter::from_fn(|| (!pieces.is_empty()).then(|| next(&mut pieces)));
        payloads.collect::<Option<_>>().ok_or_else(|| {
            unavailable(
                "Some of the state is damaged, or isn't samefit's. Load it again with `samefit store materialize`.",
            )
        })
    }

    fn pass(&mut self, payload: &[u8]) {
        self.hash = xxh3_64_with_seed(payload, self.hash);
        self.bytes += payload.len() as u64 + 12;
        self.first = if self.pieces == 0 { self.bytes } else { self.first };
        self.pieces += 1;
    }
}

/// A log of one piece.
pub fn single(payload: &[u8]) -> Vec<u8> {
    Mark::default().write(payload)
}
