//! Spreads work over threads. They live for one call, so a process may fork between calls.

use std::collections::BTreeMap;
use std::num::NonZero;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Condvar, LazyLock, Mutex, MutexGuard, PoisonError};
use std::thread;

use crate::error::{Error, Result};
use crate::host::Functions;

/// How to run. No limit changes a result.
#[derive(Clone)]
pub struct Settings {
    pub threads: usize,
    /// Bytes. `None` follows the machine or its container.
    pub memory: Option<u64>,
    /// Called now and then on the calling thread. An error stops the work.
    pub watch: Option<Watch>,
    /// What `call` steps run.
    pub functions: Functions,
}

pub type Watch = Arc<dyn Fn(Progress) -> Result<()> + Send + Sync>;

#[derive(Clone, Copy, Debug)]
pub struct Progress {
    /// "reading", "fitting" or "transforming".
    pub stage: &'static str,
    pub rows: u64,
    pub total: Option<u64>,
}

impl Default for Settings {
    fn default() -> Self {
        // Asking reads the container's limits from files, which is slow beside a small table.
        static CORES: LazyLock<usize> = LazyLock::new(|| thread::available_parallelism().map_or(1, NonZero::get));
        Self { threads: *CORES, memory: None, watch: None, functions: Functions::default() }
    }
}

impl Settings {
    pub fn report(&self, progress: Progress) -> Result<()> {
        self.watch.as_ref().map_or(Ok(()), |watch| watch(progress))
    }
}

/// A panic in another worker is passed on when it is joined, so its poison adds nothing.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

struct Queue<U, F> {
    next: usize,
    ready: BTreeMap<usize, Result<U>>,
    /// Absent while a thread is committing.
    commit: Option<F>,
    failure: Option<Error>,
}

/// Runs `work` on each item, on up to `threads` threads with a state each, and hands the results to `commit` in
/// the items' order. Only a few results wait at a time. `tick` runs on the calling thread after each of its items.
/// Returns the states, or the error of the earliest item that failed.
pub fn map_in_order<T: Send, S: Send, U: Send>(
    items: impl Iterator<Item = Result<T>> + Send,
    threads: usize,
    start: impl Fn() -> S + Sync,
    work: impl Fn(&mut S, T) -> Result<U> + Sync,
    commit: impl FnMut(U) -> Result<()> + Send,
    tick: impl Fn() -> Result<()>,
) -> Result<Vec<S>> {
    let items = Mutex::new(items.enumerate().peekable());
    let queue = Mutex::new(Queue { next: 0, ready: BTreeMap::new(), commit: Some(commit), failure: None });
    let (moved, stopped) = (Condvar::new(), AtomicBool::new(false));
    let stop = |failure: Option<Error>| {
        let mut queue = lock(&queue);
        queue.failure = queue.failure.take().or(failure);
        stopped.store(true, Relaxed);
        moved.notify_all();
    };
    let finish = |position: usize, result: Result<U>| -> Result<()> {
        let mut state = lock(&queue);
        state.ready.insert(position, result);
        if let Some(mut commit) = state.commit.take() {
            while let Some(result) = { Some(state.next).and_then(|next| state.ready.remove(&next)) } {
                drop(state);
                commit(result?)?;
                state = lock(&queue);
                state.next += 1;
                moved.notify_all();
            }
            state.commit = Some(commit);
        }
        drop(moved.wait_while(state, |state| position >= state.next + 2 * threads && !stopped.load(Relaxed)));
        Ok(())
    };
    let worker = |mut first: Option<(usize, Result<T>)>, tick: &dyn Fn() -> Result<()>| {
        let _wake_the_others = OnPanic(|| stop(None));
        let mut state = start();
        while !stopped.load(Relaxed) {
            let Some((position, item)) = first.take().or_else(|| lock(&items).next()) else { break };
            let result = item.and_then(|item| work(&mut state, item));
            if let Err(error) = finish(position, result).and_then(|()| tick()) {
                stop(Some(error));
            }
        }
        state
    };
    let first = lock(&items).next();
    let helpers = if lock(&items).peek().is_some() { threads.saturating_sub(1) } else { 0 };
    let states = thread::scope(|scope| {
        let handles: Vec<_> = (0..helpers).map(|_| scope.spawn(|| worker(None, &|| Ok(())))).collect();
        let mut states = vec![worker(first, &tick)];
        states.extend(handles.into_iter().map(|handle| handle.join().unwrap_or_else(|p| std::panic::resume_unwind(p))));
        states
    });
    let failure = lock(&queue).failure.take();
    failure.map_or(Ok(states), Err)
}

/// The results of [`map_in_order`], for work that needs no state and reports no progress.
pub fn map_all<T: Send, U: Send>(
    items: impl Iterator<Item = T> + Send,
    threads: usize,
    work: impl Fn(T) -> Result<U> + Sync,
) -> Result<Vec<U>> {
    let mut results = Vec::new();
    let keep = |result| {
        results.push(result);
        Ok(())
    };
    map_in_order(items.map(Ok), threads, || (), |(), item| work(item), keep, || Ok(()))?;
    Ok(results)
}

struct OnPanic<F: Fn()>(F);

impl<F: Fn()> Drop for OnPanic<F> {
    fn drop(&mut self) {
        if thread::panicking() {
            self.0();
        }
    }
}
