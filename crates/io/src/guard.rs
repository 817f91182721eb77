//! Decoders of binary formats may panic on damaged bytes. Here that is an error like any other.

use std::cell::Cell;
use std::fmt::Display;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Once;

use samefit_core::{Error, Result};

thread_local!(static DECODING: Cell<bool> = const { Cell::new(false) });

/// Runs `decode` on the file `name`, which should be in `format`. After an error, don't use the decoder again.
pub fn decoding<T, E: Into<Box<dyn std::error::Error>>>(
    name: &str,
    format: &str,
    decode: impl FnOnce() -> Result<T, E>,
) -> Result<T> {
    static QUIETEN: Once = Once::new();
    QUIETEN.call_once(|| {
        let report = panic::take_hook();
        panic::set_hook(Box::new(move |panic| {
            if !DECODING.get() {
                report(panic);
            }
        }));
    });
    let outer = DECODING.replace(true);
    let outcome = panic::catch_unwind(AssertUnwindSafe(decode));
    DECODING.set(outer);
    match outcome {
        Ok(result) => result.map_err(|error| damaged(name, format, error.into())),
        Err(_) => Err(damaged(name, format, "its contents contradict each other")),
    }
}

pub fn damaged(name: &str, format: &str, reason: impl Display) -> Error {
    let reason = reason.to_string();
    let reason = reason.trim_end_matches('.');
    Error::file(format!(
        "Can't read {name} as {format}: {reason}. It may be cut off or damaged; copy or write it again."
    ))
}
