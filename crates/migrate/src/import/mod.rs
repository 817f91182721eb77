//! Turns another library's fitted pipeline into a fitted file of ordinary steps.
//!
//! A pipeline arrives as [`Stage`]s, which are plain data: Python reads them from live objects, and [`read_saved`] from
//! Spark's files. Each library's module adds steps, with what the stage learned, to a `Draft`.

mod draft;
mod sklearn;
mod spark;
mod stage;

use std::fmt;

use samefit_core::Fitted;
use serde::Serialize;
pub use sklearn::from_sklearn;
pub use spark::{from_spark, read_saved};
pub use stage::Stage;

#[derive(Serialize)]
pub struct Imported {
    #[serde(skip)]
    pub fitted: Fitted,
    pub features: Vec<String>,
    /// What was left out or assumed, as sentences.
    pub notes: Vec<String>,
}

impl fmt::Display for Imported {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "Imported {} features.", self.features.len())?;
        self.notes.iter().try_for_each(|note| write!(f, "\n{note}"))
    }
}

/// Some names, for a sentence.
fn listed<'a>(names: impl IntoIterator<Item = &'a String>) -> String {
    const MOST: usize = 8;
    let names: Vec<_> = names.into_iter().map(|name| format!("`{name}`")).collect();
    let more = if names.len() > MOST { format!(" and {} more", names.len() - MOST) } else { String::new() };
    names[..names.len().min(MOST)].join(", ") + &more
}
