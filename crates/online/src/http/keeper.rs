//! The thread that has the state. The calls that come while it waits for the storage share its next wait.

use std::sync::mpsc::{Receiver, Sender, channel};
use std::thread::{self, JoinHandle};

use samefit_core::{Context, Error, Result};
use tokio::sync::oneshot;

use super::Log;
use crate::manifest::Materialized;
use crate::model::Model;
use crate::session::{Call, Outcome, Session};
use crate::unavailable;

/// A transaction takes no further call once it has this many rows.
const MOST_ROWS: usize = 2000;

enum Job {
    Call(Call<'static>, oneshot::Sender<Result<Outcome>>),
    Change(Box<(Model, Context<'static>)>, oneshot::Sender<Result<Materialized>>),
    Stop,
}

pub struct Keeper {
    pub location: String,
    jobs: Sender<Job>,
    thread: Option<JoinHandle<()>>,
}

fn stopped<T>(_: T) -> Error {
    unavailable("The state's thread has stopped. Restart the server.")
}

impl Keeper {
    pub fn start(session: Session, location: String, log: Log) -> Self {
        let (jobs, queue) = channel();
        Self { location, jobs, thread: Some(thread::spawn(move || work(session, &queue, &log))) }
    }

    pub async fn transform(&self, call: Call<'static>) -> Result<Outcome> {
        let (reply, outcome) = oneshot::channel();
        self.jobs.send(Job::Call(call, reply)).map_err(stopped)?;
        outcome.await.map_err(stopped)?
    }

    pub fn change(&self, model: Model, context: Context<'static>) -> Result<Materialized> {
        let (reply, loaded) = oneshot::channel();
        self.jobs.send(Job::Change((model, context).into(), reply)).map_err(stopped)?;
        loaded.blocking_recv().map_err(stopped)?
    }
}

/// Waits until the state is closed, so that it can be opened again.
impl Drop for Keeper {
    fn drop(&mut self) {
        let _ = self.jobs.send(Job::Stop);
        self.thread.take().map(JoinHandle::join);
    }
}

/// A reply that can't be sent was for a client that has gone.
fn work(mut session: Session, queue: &Receiver<Job>, log: &Log) {
    let mut was_down = false;
    while let Ok(first) = queue.recv() {
        let (mut calls, mut replies, mut rows, mut other) = (Vec::new(), Vec::new(), 0, None);
        for job in std::iter::once(first).chain(queue.try_iter()) {
            let Job::Call(call, reply) = job else {
                other = Some(job);
                break;
            };
            rows += call.request.rows.len();
            calls.push(call);
            replies.push(reply);
            if rows >= MOST_ROWS {
                break;
            }
        }
        if !calls.is_empty() {
            let outcomes = session.transform_all(&calls);
            match (std::mem::replace(&mut was_down, outcomes.is_err()), &outcomes) {
                (false, Err(error)) => log(&format!("Requests get 503 for now. {error}")),
                (true, Ok(_)) => log("The state is back."),
                _ => {}
            }
            let outcomes = outcomes.unwrap_or_else(|error| vec![Err(error); calls.len()]);
            replies.into_iter().zip(outcomes).for_each(|(reply, outcome)| _ = reply.send(outcome));
        }
        match other {
            Some(Job::Change(change, reply)) => _ = reply.send(session.change(&change.0, &change.1)),
            Some(_) => return,
            None => {}
        }
    }
}
