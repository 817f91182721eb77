//! What is remembered under an idempotency key, so that a retry gets the first answer.

use std::sync::Arc;

use indexmap::IndexSet;
use samefit_core::online::{Answer, Cell, Reply, Request};
use samefit_core::{Error, Result};
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_128;

use crate::log::{Mark, single};
use crate::session::Outcome;
use crate::unavailable;

#[derive(Serialize, Deserialize)]
struct Receipt {
    /// Of the request.
    digest: u128,
    version: Arc<str>,
    /// The answers' different lists of names.
    names: IndexSet<Arc<[String]>>,
    answers: Vec<Option<(usize, Vec<Cell>)>>,
}

fn digest(request: &Request) -> u128 {
    xxh3_128(&postcard::to_stdvec(&(&request.rows, &request.as_of)).expect("plain data"))
}

/// The log that remembers an outcome.
pub fn write(request: &Request, outcome: &Outcome) -> Vec<u8> {
    let (mut names, mut latest) = (IndexSet::<Arc<[String]>>::new(), 0);
    let mut keep = |answer: &Answer| {
        if names.get_index(latest).is_none_or(|known| !Arc::ptr_eq(known, &answer.names)) {
            latest = names.insert_full(answer.names.clone()).0;
        }
        (latest, answer.cells.clone())
    };
    let answers = outcome.reply.answers.iter().map(|answer| answer.as_ref().map(&mut keep)).collect();
    let receipt = Receipt { digest: digest(request), version: outcome.version.clone(), names, answers };
    single(&postcard::to_stdvec(&receipt).expect("plain data"))
}

/// The outcome that a log remembers, if it was this request's.
pub fn replay(request: &Request, log: &[u8]) -> Result<Outcome> {
    let receipt = Mark::default().read(log)?.pop().and_then(|payload| postcard::from_bytes(payload).ok());
    let Receipt { digest: first, version, names, answers } =
        receipt.ok_or_else(|| unavailable("What was kept for this idempotency key is damaged."))?;
    if first != digest(request) {
        return Err(Error::data("This idempotency key was used for another request. Give each request its own."));
    }
    let answer = |(at, cells)| Some(Answer { names: names.get_index(at)?.clone(), cells });
    let answers = answers.into_iter().map(|kept| kept.and_then(answer)).collect();
    Ok(Outcome { reply: Reply { answers, counts: Vec::new() }, version, is_replay: true })
}
