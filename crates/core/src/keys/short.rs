//! A hash table of 16-byte keys. A general table can't look up a block's keys side by side.

use std::hash::BuildHasher;

use foldhash::fast::RandomState;
use prefetch_index::prefetch_index;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::column::Cell;
use crate::simd::map;

/// No key starts with this byte.
const NONE: Cell = Cell::from_halves([u64::MAX; 2]);

/// A table this small stays in the cache while rows stream past it.
const CACHED_SLOTS: usize = 1 << 14;

/// A key's number plus one, or 0 in a slot that is free.
type Place = u32;

/// Open addressing with linear probing. Slots are small and mostly free, so nearly every key is in its first.
#[derive(Clone, Debug, Default)]
pub struct ShortKeys {
    /// None, or a power of two.
    slots: Vec<Place>,
    /// By place.
    keys: Vec<Cell>,
    len: usize,
    seeds: Seeds,
}

/// Chosen at random, so that no set of keys is always slow.
#[derive(Clone, Copy, Debug)]
struct Seeds([u64; 2]);

impl Default for Seeds {
    fn default() -> Self {
        let random = RandomState::default();
        Self([1u8, 2].map(|which| random.hash_one(which)))
    }
}

impl Seeds {
    /// One of this many slots, which are a power of two.
    #[inline(always)]
    fn home(self, key: Cell, slots: usize) -> usize {
        let [low, high] = key.halves();
        let product = u128::from(low ^ self.0[0]) * u128::from(high ^ self.0[1]);
        // A second multiplication spreads similar keys better.
        ((product as u64 ^ (product >> 64) as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32) as usize
            & slots.wrapping_sub(1)
    }
}

impl ShortKeys {
    pub fn len(&self) -> usize {
        self.len
    }

    #[inline(always)]
    fn home(&self, key: Cell) -> usize {
        self.seeds.home(key, self.slots.len())
    }

    /// The key's number, or else the slot where it would go.
    #[inline(always)]
    fn find(&self, key: Cell) -> Result<u32, usize> {
        let mut at = self.home(key);
        while let Some(&place @ 1..) = self.slots.get(at) {
            if self.keys[place as usize] == key {
                return Ok(place - 1);
            }
            at = (at + 1) & (self.slots.len() - 1);
        }
        Err(at)
    }

    #[inline(always)]
    pub fn get(&self, key: Cell) -> Option<u32> {
        self.find(key).ok()
    }

    /// Overwrites `out` with the number in each key's first slot, or `u32::MAX`. In a pass of their own, the reads overlap.
    pub fn guess(&self, keys: &[Cell], out: &mut Vec<u32>) {
        let (seeds, slots) = (self.seeds, if self.slots.is_empty() { &[0] } else { &self.slots[..] });
        out.clear();
        if slots.len() <= CACHED_SLOTS {
            return map(keys, out, move |key| slots[seeds.home(key, slots.len())].wrapping_sub(1));
        }
        // A prefetch holds up no later instruction, so more of them overlap than reads do.
        map(keys, out, move |key| {
            let home = seeds.home(key, slots.len());
            prefetch_index(slots, home);
            home as u32
        });
        for guess in out {
            let place = slots[*guess as usize];
            prefetch_index(&self.keys, place as usize);
            *guess = place.wrapping_sub(1);
        }
    }

    /// The first position, from `start` on, where a guess is wrong.
    #[inline(never)]
    pub fn first_wrong(&self, keys: &[Cell], guesses: &[u32], start: usize) -> Option<usize> {
        let held = self.keys.get(1..).unwrap_or_default();
        let mut pairs = keys[start..].iter().zip(&guesses[start..]);
        pairs.position(|(key, &guess)| held.get(guess as usize) != Some(key)).map(|at| start + at)
    }

    /// A key that is there already keeps its number.
    pub fn insert(&mut self, key: Cell, number: u32) {
        self.reserve(1);
        if let Err(at) = self.find(key) {
            let place = number as usize + 1;
            self.keys.resize(self.keys.len().max(place + 1), NONE);
            (self.slots[at], self.keys[place]) = (number + 1, key);
            self.len += 1;
        }
    }

    #[inline]
    pub fn reserve(&mut self, more: usize) {
        // A collision costs a mispredicted branch, which matters less as the table outgrows each cache.
        let keys = self.len + more;
        let needed = (2 * keys).max((4 * keys).min(1 << 22)).max((8 * keys).min(1 << 17)).max((64 * keys).min(1 << 14));
        if needed > self.slots.len() {
            self.grow(needed.next_power_of_two());
        }
    }

    #[cold]
    fn grow(&mut self, size: usize) {
        self.slots = vec![0; size];
        for (place, &key) in self.keys.iter().enumerate().filter(|(_, key)| **key != NONE) {
            self.keys.get(place + 16).inspect(|&&next| prefetch_index(&self.slots, self.home(next)));
            let mut at = self.home(key);
            while self.slots[at] != 0 {
                at = (at + 1) & (size - 1);
            }
            self.slots[at] = place as Place;
        }
    }

    /// In the order of their numbers.
    pub fn iter(&self) -> impl Iterator<Item = (Cell, u32)> {
        self.keys.iter().skip(1).copied().zip(0..).filter(|&(key, _)| key != NONE)
    }
}

impl Serialize for ShortKeys {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.iter().map(|(key, number)| (key.halves(), number)).collect::<Vec<_>>().serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for ShortKeys {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let (entries, mut keys) = (Vec::<([u64; 2], u32)>::deserialize(deserializer)?, Self::default());
        keys.reserve(entries.len());
        entries.into_iter().for_each(|(halves, number)| keys.insert(Cell::from_halves(halves), number));
        Ok(keys)
    }
}
