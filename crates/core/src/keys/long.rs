//! A hash table of keys of any length. They lie end to end, so that a key costs no allocation and can be fetched early.

use std::hash::BuildHasher;

use foldhash::fast::RandomState;
use prefetch_index::prefetch_index;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// A slot's low bits say where a record ends its header, and the others are those of its hash. A free one is 0.
const PLACE: u64 = (1 << 40) - 1;
/// A key's number (4 bytes) and its length (8).
const HEADER: usize = 12;

/// Open addressing with linear probing.
#[derive(Clone, Debug, Default)]
pub struct LongKeys {
    /// None, or a power of two.
    slots: Vec<u64>,
    /// Each is a header and then the key.
    records: Vec<u8>,
    len: usize,
    hasher: RandomState,
}

impl LongKeys {
    /// How many keys are fetched together.
    pub const AHEAD: usize = 32;

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn bytes(&self) -> usize {
        self.records.len()
    }

    /// Whether it has outgrown a core's own caches.
    pub fn is_large(&self) -> bool {
        self.records.len() > 1 << 19
    }

    #[inline(always)]
    pub fn hash(&self, key: &[u8]) -> u64 {
        self.hasher.hash_one(key)
    }

    #[inline(always)]
    fn home(&self, hash: u64) -> usize {
        hash as usize & self.slots.len().wrapping_sub(1)
    }

    #[inline(always)]
    fn record(&self, place: usize) -> (&[u8], u32) {
        let (header, rest) = self.records[place - HEADER..].split_first_chunk::<HEADER>().expect("a whole record");
        let [a, b, c, d, length @ ..] = *header;
        (&rest[..u64::from_le_bytes(length) as usize], u32::from_le_bytes([a, b, c, d]))
    }

    /// The key's number, or else the slot where it would go.
    #[inline(always)]
    fn find(&self, key: &[u8], hash: u64) -> Result<u32, usize> {
        let mut at = self.home(hash);
        while let Some(&slot @ 1..) = self.slots.get(at) {
            if slot ^ hash <= PLACE
                && let (held, number) = self.record((slot & PLACE) as usize)
                && held == key
            {
                return Ok(number);
            }
            at = (at + 1) & (self.slots.len() - 1);
        }
        Err(at)
    }

    #[inline(always)]
    pub fn get(&self, key: &[u8]) -> Option<u32> {
        self.find(key, self.hash(key)).ok()
    }

    /// Brings in what looking up these keys will read. In passes of their own, the reads overlap.
    pub fn fetch(&self, hashes: &[u64]) {
        hashes.iter().for_each(|&hash| prefetch_index(&self.slots, self.home(hash)));
        for &hash in hashes {
            let mut probed = self.slots.iter().skip(self.home(hash)).take_while(|&&slot| slot != 0);
            let Some(slot) = probed.find(|&&slot| slot ^ hash <= PLACE) else { continue };
            let start = (slot & PLACE) as usize - HEADER;
            [start, start + 63].into_iter().for_each(|byte| prefetch_index(&self.records, byte));
        }
    }

    /// A key that is there already keeps its number.
    pub fn insert(&mut self, key: &[u8], number: u32) {
        // A collision costs a mispredicted branch, so a small table is mostly free.
        let needed = (2 * self.len + 2).max((8 * self.len).min(1 << 15));
        if needed > self.slots.len() {
            self.grow(needed.next_power_of_two());
        }
        let hash = self.hash(key);
        if let Err(at) = self.find(key, hash) {
            self.records.extend(number.to_le_bytes().into_iter().chain((key.len() as u64).to_le_bytes()));
            self.slots[at] = hash & !PLACE | self.records.len() as u64;
            self.records.extend_from_slice(key);
            self.len += 1;
        }
    }

    #[cold]
    fn grow(&mut self, size: usize) {
        let held: Vec<_> = self.places().map(|place| (self.hash(self.record(place).0), place as u64)).collect();
        self.slots = vec![0; size];
        for (done, &(hash, place)) in held.iter().enumerate() {
            held.get(done + 16).inspect(|&&(next, _)| prefetch_index(&self.slots, self.home(next)));
            let mut at = self.home(hash);
            while self.slots[at] != 0 {
                at = (at + 1) & (size - 1);
            }
            self.slots[at] = hash & !PLACE | place;
        }
    }

    fn places(&self) -> impl Iterator<Item = usize> {
        (0..self.len).scan(HEADER, |next, _| Some(std::mem::replace(next, *next + self.record(*next).0.len() + HEADER)))
    }

    /// In the order in which they came.
    pub fn iter(&self) -> impl Iterator<Item = (&[u8], u32)> {
        self.places().map(|place| self.record(place))
    }
}

impl Serialize for LongKeys {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.iter().collect::<Vec<_>>().serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for LongKeys {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let mut keys = Self::default();
        Vec::<(Vec<u8>, u32)>::deserialize(deserializer)?.iter().for_each(|(key, number)| keys.insert(key, *number));
        Ok(keys)
    }
}
