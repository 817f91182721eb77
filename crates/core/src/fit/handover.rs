//! What the processes of one fit send each other. It is never stored, so it may change in any version.

use serde::{Deserialize, Serialize};

use super::{Fitter, Partial};
use crate::error::{Error, Result};
use crate::plan::{Goal, Knowledge, Stage, Stored, Topic};
use crate::recipe::Recipe;
use crate::recipe::read::Inferred;

pub fn garbled(error: impl std::fmt::Display) -> Error {
    Error::data(format!(
        "A message between the processes of a job can't be read ({error}). Do all run the same version?"
    ))
}

/// All that another process needs to make the next scan.
#[derive(Serialize, Deserialize)]
struct Handover {
    /// As JSON, since postcard can't describe values whose type varies.
    recipe: String,
    inputs: String,
    learned: Vec<(Topic, String)>,
    stages: Vec<Stage>,
    checks: Vec<usize>,
    goal: Goal,
}

impl Partial {
    /// Only for another process that runs this very version.
    pub fn to_bytes(&self) -> Vec<u8> {
        postcard::to_stdvec(self).expect("statistics are plain data")
    }

    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        postcard::from_bytes(bytes).map_err(garbled)
    }
}

impl Fitter {
    /// For another process of this very version, where [`Fitter::from_bytes`] gives a fitter that can make the next scan.
    pub fn to_bytes(&self) -> Vec<u8> {
        let learned =
            self.knowledge.learned.iter().map(|(topic, stored)| (topic.clone(), stored.to_json().to_string()));
        let handover = Handover {
            recipe: self.recipe.to_json().to_string(),
            inputs: serde_json::to_string(&self.inputs).expect("plain data"),
            learned: learned.collect(),
            stages: self.knowledge.requests.values().cloned().collect(),
            checks: self.checks.clone(),
            goal: self.knowledge.goal,
        };
        postcard::to_stdvec(&handover).expect("a handover is plain data")
    }

    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        let Handover { recipe, inputs, learned, stages, checks, goal } =
            postcard::from_bytes(bytes).map_err(garbled)?;
        let mut knowledge = Knowledge::default();
        knowledge.goal = goal;
        knowledge.handed_over = stages.into();
        for (topic, json) in learned {
            knowledge.learned.insert(topic, Stored::Written(serde_json::from_str(&json).map_err(garbled)?));
        }
        let recipe = Recipe::from_json(serde_json::from_str(&recipe).map_err(garbled)?)?;
        let inputs = serde_json::from_str(&inputs).map_err(garbled)?;
        let mut fitter = Self { checks, ..Self::start(&recipe, inputs, Inferred::default(), knowledge)? };
        fitter.compile();
        Ok(fitter)
    }
}
