//! A hash table of 16-byte keys. With many levels, lookups are bound by memory, and a general table can't read a
//! block's slots side by side.

use std::hash::BuildHasher;

use foldhash::fast::RandomState;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

type Key = [u64; 2];

pub const UNSURE: u32 = u32::MAX;

/// Open addressing with linear probing, at most three quarters full.
#[derive(Clone, Debug, Default)]
pub struct ShortKeys {
    /// None, or a power of two.
    slots: Vec<Slot>,
    len: usize,
    hasher: RandomState,
}

#[derive(Clone, Copy, Debug)]
#[repr(align(32))]
struct Slot {
    key: Key,
    number: u32,
}

/// No key starts with this byte.
const EMPTY: Slot = Slot { key: [u64::MAX; 2], number: 0 };

impl ShortKeys {
    pub fn len(&self) -> usize {
        self.len
    }

    #[inline(always)]
    fn home(&self, key: Key) -> usize {
        let hash = self.hasher.hash_one(u128::from(key[1]) << 64 | u128::from(key[0]));
        // The multiplication mixes the high bits of similar keys better than the low ones.
        (hash.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32) as usize & self.slots.len().wrapping_sub(1)
    }

    /// Where the key is, or else where it would go.
    #[inline(always)]
    fn find(&self, key: Key) -> Result<u32, usize> {
        let mut at = self.home(key);
        while let Some(slot) = self.slots.get(at) {
            if (slot.key[0] ^ key[0]) | (slot.key[1] ^ key[1]) == 0 {
                return Ok(slot.number);
            } else if slot.key[0] == EMPTY.key[0] {
                break;
            }
            at = (at + 1) & (self.slots.len() - 1);
        }
        Err(at)
    }

    #[inline(always)]
    pub fn get(&self, key: Key) -> Option<u32> {
        self.find(key).ok()
    }

    /// The key's number if it is in its first slot, as most are, or else [`UNSURE`]. With no branch, the reads for a run
    /// of keys overlap.
    #[inline(always)]
    pub fn guess(&self, key: Key) -> u32 {
        let slot = self.slots.get(self.home(key)).unwrap_or(&EMPTY);
        std::hint::select_unpredictable((slot.key[0] ^ key[0]) | (slot.key[1] ^ key[1]) == 0, slot.number, UNSURE)
    }

    #[inline(always)]
    pub fn prefetch(&self, key: Key) {
        prefetch_index::prefetch_index(&self.slots, self.home(key));
    }

    /// A key that is there already keeps its number.
    pub fn insert(&mut self, key: Key, number: u32) {
        self.reserve(1);
        if let Err(at) = self.find(key) {
            self.slots[at] = Slot { key, number };
            self.len += 1;
        }
    }

    pub fn reserve(&mut self, more: usize) {
        // A small table is kept sparse, since a collision among common keys costs a mispredicted branch.
        // A large one is kept dense, since it is bound by memory.
        let keys = self.len + more;
        let needed = (keys + keys / 3).max((2 * keys).min(1 << 17)).max((32 * keys).min(2048));
        if needed > self.slots.len() {
            // With a new hasher, copying one table into another in slot order can't pile keys up.
            let larger = Self { slots: vec![EMPTY; needed.next_power_of_two()], ..Self::default() };
            let old = std::mem::replace(self, larger);
            old.iter().for_each(|(key, number)| self.insert(key, number));
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = (Key, u32)> {
        self.slots.iter().filter(|slot| slot.key[0] != EMPTY.key[0]).map(|slot| (slot.key, slot.number))
    }
}

impl Serialize for ShortKeys {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.iter().collect::<Vec<_>>().serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for ShortKeys {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let (entries, mut keys) = (Vec::<(Key, u32)>::deserialize(deserializer)?, Self::default());
        keys.reserve(entries.len());
        entries.into_iter().for_each(|(key, number)| keys.insert(key, number));
        Ok(keys)
    }
}
