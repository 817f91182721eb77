//! Serves fitted files: per-entity state, the versioned store and the HTTP service.
//!
//! A [`Session`] answers events in process, and a [`Server`] over HTTP. The rules of history are the core's; here is
//! where entities are kept, and how a request becomes one atomic, durable change to them.

mod cache;
mod catalog;
mod http;
mod log;
mod manifest;
mod model;
mod receipt;
mod session;
mod storage;

use std::time::Duration;

pub use catalog::{Catalog, Published, list, publish};
pub use http::{Config, Limits, Server};
pub use manifest::{Materialized, materialize};
pub use model::{Model, Origin};
pub use samefit_core::online::{Answer, Cell, Datum, Reply, Request, Row};
use samefit_core::{Error, ErrorKind, Result};
pub use session::{Call, Options, Outcome, Session};

/// A time that a user gave in seconds.
pub fn seconds(seconds: f64) -> Result<Duration> {
    let is_sane = (0.001..=1e9).contains(&seconds);
    is_sane
        .then(|| Duration::from_secs_f64(seconds))
        .ok_or_else(|| Error::data("Give a number of seconds, from 0.001."))
}

fn unavailable(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::State, message)
}

/// Not for secrets.
fn random() -> u64 {
    use std::hash::{BuildHasher, RandomState};
    RandomState::new().hash_one((std::time::SystemTime::now(), std::process::id()))
}
