//! What one stage knows of one key.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::stage::Stage;
use crate::error::{Error, ErrorKind, Result};
use crate::history::Feature;
use crate::history::saved::{Loader, Saver, Texts, append, number, typed_list};
use crate::history::state::State;
use crate::history::word::{self, MISSING, Word};
use crate::plan::{Rule, Work};
use crate::types::{Type, Value};

/// Where an event comes among its entity's: its time, then the columns that break ties.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Place {
    pub time: i64,
    #[serde(with = "typed_list")]
    pub ties: Vec<Value>,
}

/// What a stage reads of an event, beside its key.
#[derive(Default, Serialize, Deserialize)]
pub struct Event {
    pub place: Place,
    #[serde(with = "typed_list")]
    pub values: Vec<Value>,
}

/// The row of a joined table that a key gets, from the time that it is `known` until the next one is.
#[derive(Clone, Serialize, Deserialize)]
pub struct Match {
    pub known: i64,
    pub own: i64,
    #[serde(with = "typed_list")]
    pub values: Vec<Value>,
}

/// It is kept as a [snapshot](Entity::snapshot), and a journal of the events since.
#[derive(Clone)]
pub struct Entity {
    stage: Arc<Stage>,
    latest: Option<Place>,
    /// One for each of the stage's features.
    states: Vec<Box<dyn State>>,
    texts: Texts,
    /// For a join, in order of time.
    matches: Vec<Match>,
}

/// A value that isn't text, as a word.
pub fn plain_word(value: &Value) -> Word {
    match *value {
        Value::Float(x) => x.to_bits(),
        Value::Boolean(b) => b.into(),
        _ => value.as_count().map_or(MISSING, |count| count as Word),
    }
}

fn damaged() -> Error {
    Error::new(ErrorKind::State, "An entity's state is damaged. Load it again with `samefit store materialize`.")
}

impl Entity {
    pub(super) fn new(stage: &Arc<Stage>) -> Self {
        let states = stage.features.iter().map(|&(feature, value, _)| {
            let series = feature.series(stage.values[value].1, stage.keyed.grouping.axis, 0);
            series.into_state().expect("a feature that reads later rows isn't served")
        });
        let (stage, states) = (stage.clone(), states.collect());
        Self { stage, latest: None, states, texts: Texts::default(), matches: Vec::new() }
    }

    pub fn clear(&mut self) {
        self.states.iter_mut().for_each(|state| state.clear());
        (self.latest, self.texts, self.matches) = Default::default();
    }

    /// Makes it the entity that a snapshot was taken of.
    pub fn restore(&mut self, mut snapshot: &[u8]) -> Result<()> {
        self.clear();
        let mut head = Loader { bytes: &mut snapshot, texts: None };
        if self.stage.table().is_some() {
            return head.take().map(|matches| self.matches = matches).ok_or_else(damaged);
        }
        self.latest = head.take().ok_or_else(damaged)?;
        for (state, &(_, value, _)) in self.states.iter_mut().zip(&self.stage.features) {
            let texts = (self.stage.values[value].1 == Type::Text).then_some(&mut self.texts);
            state.load(&mut Loader { bytes: &mut snapshot, texts }).ok_or_else(damaged)?;
        }
        if snapshot.is_empty() { Ok(()) } else { Err(damaged()) }
    }

    /// Takes the events that a [`Runner`](super::Runner) wrote in a journal.
    pub fn replay(&mut self, mut journal: &[u8]) -> Result<()> {
        while !journal.is_empty() {
            let event = Loader { bytes: &mut journal, texts: None }.take::<Event>();
            self.take(&event.filter(|event| event.values.len() == self.stage.values.len()).ok_or_else(damaged)?);
        }
        Ok(())
    }

    /// All that its frames still need. It also lets go of the texts that have left them.
    pub fn snapshot(&mut self) -> Vec<u8> {
        let bytes = self.save();
        if !self.texts.is_empty() {
            self.restore(&bytes).expect("it was just saved");
        }
        bytes
    }

    pub(super) fn save(&self) -> Vec<u8> {
        let mut bytes = Vec::new();
        append(&mut bytes, &self.latest);
        for (state, &(_, value, _)) in self.states.iter().zip(&self.stage.features) {
            let texts = (self.stage.values[value].1 == Type::Text).then_some(&self.texts);
            state.save(&mut Saver { bytes: &mut bytes, texts });
        }
        bytes
    }

    pub(super) fn latest(&self) -> Option<&Place> {
        self.latest.as_ref()
    }

    /// Takes an event that isn't before the latest, and gives each feature's word for it.
    pub(super) fn take(&mut self, event: &Event) -> Vec<Word> {
        self.latest = Some(event.place.clone());
        let take = |(state, &(feature, value, _)): (&mut Box<dyn State>, &(Feature, usize, _))| {
            let word = match &event.values[value] {
                Value::Text(text) => number(&mut self.texts, text),
                other => plain_word(other),
            };
            feature.view.take(&mut **state, event.place.time, word)
        };
        self.states.iter_mut().zip(&self.stage.features).map(take).collect()
    }

    /// Each aggregate's word at a time that isn't before the latest event's.
    pub(super) fn read(&mut self, time: i64) -> Vec<Word> {
        // Reading lets rows leave their frames, which an event before `time` would still need.
        if self.latest.as_ref().is_some_and(|latest| latest.time == time) {
            self.states.iter_mut().map(|state| state.read(time)).collect()
        } else {
            self.states.iter().map(|state| state.clone().read(time)).collect()
        }
    }

    /// Appends the stage's outcomes, given the features' words.
    pub(super) fn outcomes(&self, key: &[Value], words: Vec<Word>, out: &mut Vec<Value>) {
        let mut words = words.into_iter();
        out.extend(self.stage.outcomes.iter().map(|outcome| match outcome.rule {
            Rule::Key(at) => key[at].clone(),
            _ => {
                let word = words.next().unwrap_or(MISSING);
                word::value(word, outcome.ty, || self.texts[word as usize].clone())
            }
        }));
    }

    /// Appends a join's outcomes at this time.
    pub(super) fn look_up(&self, time: i64, out: &mut Vec<Value>) {
        let Work::Join(lookup) = &self.stage.keyed.work else { unreachable!("only a join looks up") };
        let known = &self.matches[..self.matches.partition_point(|found| found.known <= time)];
        match known.last().filter(|found| lookup.reaches(found.own, time)) {
            Some(found) => out.extend_from_slice(&found.values),
            None => out.extend(self.stage.outcomes.iter().map(|outcome| match outcome.rule {
                Rule::Unmatched => Value::Boolean(true),
                _ => Value::Null,
            })),
        }
    }
}
