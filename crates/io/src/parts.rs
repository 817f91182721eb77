//! How much of a table a thread takes at a time.

use samefit_core::{Part, Parts, Result, Settings};

use crate::memory_limit;

/// Parts, each with about how many bytes it decodes to.
pub type Weighted<'a> = Box<dyn Iterator<Item = Result<(u64, Part<'a>)>> + Send + 'a>;

/// Each thread has a few parts in hand or waiting, each with its output and that output's encoding.
pub fn part_bytes(settings: &Settings) -> u64 {
    (memory_limit(settings) / (16 * settings.threads.max(1) as u64)).clamp(1 << 20, 32 << 20)
}

/// Joins small parts until they weigh `enough`.
pub fn bundle(mut parts: Weighted, enough: u64) -> Parts {
    Box::new(std::iter::from_fn(move || {
        let (mut bundle, mut total) = (Vec::new(), 0);
        while total < enough {
            match parts.next() {
                Some(Ok((weight, part))) => {
                    bundle.push(part);
                    total += weight;
                }
                Some(Err(error)) => return Some(Err(error)),
                None if bundle.is_empty() => return None,
                None => break,
            }
        }
        Some(Ok(
            Box::new(move || Ok(bundle.into_iter().map(|part| part()).collect::<Result<Vec<_>>>()?.concat())) as Part
        ))
    }))
}
