//! Numbers the entities in some rows.

use super::sort::Columns;
use super::word::Word;

#[inline(always)]
pub fn mix(hash: u64, word: Word) -> u64 {
    let product = u128::from(hash ^ word) * 0x9e37_79b9_7f4a_7c15;
    (product as u64 ^ (product >> 64) as u64).wrapping_mul(0xd6e8_feb8_6659_fd93)
}

pub struct Entity {
    /// Its first row.
    pub first: usize,
    pub rows: usize,
    /// The first word of its key.
    word: Word,
}

/// Gives each row's entity, and the entities in the order that they first come.
pub fn group(keys: &Columns) -> (Vec<u32>, Vec<Entity>) {
    if keys.len() == 1 { number(&keys[0], &[]) } else { number(&keys[0], &keys[1..]) }
}

/// The table is kept mostly empty, so that a row's first probe nearly always settles it and is predicted.
#[inline(always)]
fn number(first: &[Word], others: &Columns) -> (Vec<u32>, Vec<Entity>) {
    const FREE: u32 = u32::MAX;
    const SLOTS_PER_ENTITY: usize = 8;
    // Another start than the partitions', whose rows share the top of their hash.
    let hash = |row: usize| others.iter().fold(mix(!0, first[row]), |hash, key| mix(hash, key[row])).rotate_left(32);
    let (mut slots, mut entities, mut numbers) = (vec![FREE; 1024], Vec::<Entity>::new(), vec![0; first.len()]);
    for (row, (&word, number)) in first.iter().zip(&mut numbers).enumerate() {
        let mut slot = hash(row) as usize & (slots.len() - 1);
        *number = loop {
            let Some(entity) = entities.get_mut(slots[slot] as usize) else {
                slots[slot] = entities.len() as u32;
                entities.push(Entity { first: row, rows: 1, word });
                break slots[slot];
            };
            if entity.word == word && others.iter().all(|key| key[entity.first] == key[row]) {
                entity.rows += 1;
                break slots[slot];
            }
            slot = (slot + 1) & (slots.len() - 1);
        };
        if entities.len() * SLOTS_PER_ENTITY > slots.len() {
            slots = vec![FREE; slots.len() * 2];
            for (number, entity) in entities.iter().enumerate() {
                let mut slot = hash(entity.first) as usize & (slots.len() - 1);
                while slots[slot] != FREE {
                    slot = (slot + 1) & (slots.len() - 1);
                }
                slots[slot] = number as u32;
            }
        }
    }
    (numbers, entities)
}
