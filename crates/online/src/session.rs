//! A fitted file with its state: requests in, answers out, each recorded once.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use samefit_core::online::{Online, Reply, Request, Runner};
use samefit_core::{Context, Error, History, Result, Settings};

use crate::cache::Cache;
use crate::log::Mark;
use crate::manifest::{self, Intent, Manifest, Materialized};
use crate::model::Model;
use crate::storage::{self, Change, Found, Storage, Write};
use crate::{receipt, unavailable};

const LONGEST_KEY: usize = 255;

/// A transaction that has lost this many races to other processes takes a turn, and gives up after the most.
const RACES_BEFORE_A_TURN: usize = 2;
const MOST_RACES: usize = 10;

#[derive(Clone)]
pub struct Options {
    /// A folder or a `redis://` URL. By default it is a folder beside the fitted file.
    pub state: Option<String>,
    /// Whether an answer waits until its events are on the disk. Otherwise they outlast the process, but not the machine.
    pub sync: bool,
    /// How long an idempotency key is remembered.
    pub key_lifetime: Duration,
    /// The threads and memory for loading, and the functions of `call` steps.
    pub settings: Settings,
}

impl Default for Options {
    fn default() -> Self {
        Self { state: None, sync: true, key_lifetime: Duration::from_secs(86_400), settings: Settings::default() }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Call<'a> {
    pub request: Request<'a>,
    /// A later call with this idempotency key gets this one's answer, and records nothing.
    pub key: Option<String>,
}

#[derive(Clone, Debug)]
pub struct Outcome {
    pub reply: Reply,
    /// Of the fitted file that answered.
    pub version: Arc<str>,
    /// Whether it is the answer to an earlier call with the same key.
    pub is_replay: bool,
}

pub struct Session {
    runner: Runner,
    version: Arc<str>,
    /// There is none if the fitted file reads nothing but the event.
    state: Option<State>,
}

struct State {
    storage: Box<dyn Storage>,
    manifest: Manifest,
    fingerprint: String,
    cache: Cache,
    options: Options,
    /// Whether the user said that the history may start empty.
    may_start_empty: bool,
}

impl Session {
    /// The context's tables are loaded, and so is its history unless the state has one. Also gives what was loaded.
    pub fn open(model: &Model, options: &Options, context: &Context) -> Result<(Self, Option<Materialized>)> {
        Self::open_for(Intent::Start, model, options, context)
    }

    pub(crate) fn open_for(
        intent: Intent,
        model: &Model,
        options: &Options,
        context: &Context,
    ) -> Result<(Self, Option<Materialized>)> {
        let online = Online::new(&model.fitted)?;
        let mut session = Self::stateless(&online, model.version.clone(), &options.settings);
        if !online.has_state() {
            return Ok((session, None));
        }
        let mut storage = storage::open(&model.state(options.state.as_deref())?, options.sync)?;
        let (manifest, loaded) = manifest::prepare(&mut *storage, &online, context, intent, &options.settings)?;
        session.state = Some(State {
            storage,
            manifest,
            fingerprint: online.fingerprint(),
            cache: Cache::new(options.settings.memory.map_or(64 << 20, |memory| memory / 4)),
            options: options.clone(),
            may_start_empty: matches!(context.history, History::None),
        });
        Ok((session, Some(loaded)))
    }

    pub(crate) fn stateless(online: &Online, version: Arc<str>, settings: &Settings) -> Self {
        Self { runner: Runner::new(online, settings.functions.clone()), version, state: None }
    }

    /// Goes on with another fitted file on the same state. If that can't read it, nothing changes.
    pub(crate) fn change(&mut self, model: &Model, context: &Context) -> Result<Materialized> {
        let (online, state) = (Online::new(&model.fitted)?, self.state.as_mut().expect("only a state is taken over"));
        let (storage, settings) = (&mut *state.storage, &state.options.settings);
        let (manifest, loaded) = manifest::prepare(storage, &online, context, Intent::Change, settings)?;
        (self.runner, self.version) = (Runner::new(&online, settings.functions.clone()), model.version.clone());
        (state.manifest, state.fingerprint) = (manifest, online.fingerprint());
        Ok(loaded)
    }

    pub fn online(&self) -> &Online {
        self.runner.online()
    }

    /// Answers a call, and records its events before returning. If it fails with anything but
    /// [`State`](samefit_core::ErrorKind::State), none was recorded.
    pub fn transform(&mut self, call: &Call) -> Result<Outcome> {
        match self.state {
            None => self.runner.run(&call.request, None).map(|reply| fresh(reply, &self.version)),
            Some(_) => self.transform_all(std::slice::from_ref(call))?.remove(0),
        }
    }

    /// Answers calls in order, each on its own, and waits for the storage once. The outer error is the storage's.
    pub fn transform_all(&mut self, calls: &[Call]) -> Result<Vec<Result<Outcome>>> {
        let Some(state) = &mut self.state else { return Ok(calls.iter().map(|call| self.transform(call)).collect()) };
        for races in 0..MOST_RACES {
            if races >= RACES_BEFORE_A_TURN {
                state.storage.take_turn()?;
            }
            if let Some(outcomes) = state.transact(&mut self.runner, &self.version, calls)? {
                return Ok(outcomes);
            }
        }
        Err(unavailable(format!("Other servers keep changing the state in {}. Try again.", state.storage.name())))
    }
}

fn fresh(reply: Reply, version: &Arc<str>) -> Outcome {
    Outcome { reply, version: version.clone(), is_replay: false }
}

impl State {
    /// `None` if another process got in between, and nothing happened.
    fn transact(
        &mut self,
        runner: &mut Runner,
        version: &Arc<str>,
        calls: &[Call],
    ) -> Result<Option<Vec<Result<Outcome>>>> {
        let online = runner.online().clone();
        let Some(mut receipts) = self.read_receipts(&online, calls)? else { return Ok(None) };
        let mut changes = vec![Change { key: manifest::KEY.into(), seen: self.manifest.mark, write: Write::Nothing }];
        let mut transaction = self.cache.begin(&mut *self.storage, &online, &self.manifest);
        let mut outcomes = Vec::with_capacity(calls.len());
        for call @ Call { request, key } in calls {
            let receipt_key = receipt_key(&self.manifest, call);
            let outcome = match receipt_key.as_ref().and_then(|key| receipts.get(key)) {
                _ if key.as_ref().is_some_and(|key| !(1..=LONGEST_KEY).contains(&key.len())) => {
                    Err(Error::data(format!("An idempotency key has from 1 to {LONGEST_KEY} bytes.")))
                }
                Some(log) => receipt::replay(request, log),
                None => transaction
                    .attempt(|entities| runner.run(request, Some(entities)))?
                    .map(|reply| fresh(reply, version)),
            };
            // A refusal depends on there being no receipt too: another server may have just recorded this very event.
            if let Some(key) = receipt_key.filter(|key| !receipts.contains_key(key)) {
                let log = outcome.as_ref().ok().map(|outcome| receipt::write(request, outcome));
                receipts.extend(log.clone().map(|log| (key.clone(), log)));
                let write = log.map_or(Write::Nothing, |log| Write::Expiring(log, self.options.key_lifetime));
                changes.push(Change { key, seen: Mark::default(), write });
            }
            outcomes.push(outcome);
        }
        Ok(transaction.commit(changes)?.then_some(outcomes))
    }

    /// The logs of the calls' keys that have one. `None` if the manifest has changed, which it then takes.
    fn read_receipts(&mut self, online: &Online, calls: &[Call]) -> Result<Option<HashMap<Vec<u8>, Vec<u8>>>> {
        let keys: Vec<_> = calls.iter().filter_map(|call| receipt_key(&self.manifest, call)).collect();
        let mut wanted: Vec<_> = keys.iter().map(|key| (&key[..], Mark::default())).collect();
        wanted.extend(self.storage.is_shared().then_some((manifest::KEY, self.manifest.mark)));
        let mut found = self.storage.read(&wanted)?;
        if let Some(Found::Other(log)) = found.drain(keys.len()..).next() {
            return self.take_manifest(online, &log).map(|()| None);
        }
        let logs = keys.into_iter().zip(found.into_iter().map(Found::into_bytes));
        Ok(Some(logs.filter(|(_, log)| !log.is_empty()).collect()))
    }

    fn take_manifest(&mut self, online: &Online, log: &[u8]) -> Result<()> {
        let name = self.storage.name();
        self.manifest = match Manifest::parse(log, name)? {
            Some(manifest) => manifest.check(online, &self.fingerprint, name).map(|()| manifest)?,
            None if self.may_start_empty && online.tables().all(|table| table.is_none()) => {
                let context = Context { as_of: self.manifest.as_of.clone(), ..Context::default() };
                manifest::prepare(&mut *self.storage, online, &context, Intent::Start, &self.options.settings)?.0
            }
            None => {
                return Err(unavailable(format!(
                    "The state in {name} has been lost, and answers without it would be wrong. Load it again with \
                     `samefit store materialize`; to start with no history, give that `--no-history`."
                )));
            }
        };
        Ok(())
    }
}

/// Only a call that records needs a receipt.
fn receipt_key(manifest: &Manifest, call: &Call) -> Option<Vec<u8>> {
    manifest.receipt_key(call.key.as_ref().filter(|key| !call.request.peek && key.len() <= LONGEST_KEY)?)
}
