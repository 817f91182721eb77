//! Looks at tables: profiles, suggested recipes, before and after, fills side by side, and drift.
//!
//! Everything here rests on [`examine`](examine::examine), which makes a few [`Scan`]s of a [`Table`].

mod cells;
mod compare;
mod cut;
mod drift;
mod evidence;
mod examine;
mod facet;
mod page;
mod profile;
mod relate;
mod sample;
mod scan;
mod suggest;
mod table;
mod validate;
mod words;

pub use compare::{Comparison, compare};
pub use drift::{Drift, Thresholds, drift};
pub use facet::Facets;
pub use page::{Form, Report};
pub use profile::{Profile, profile};
pub use scan::{Partial, Scan};
pub use suggest::{Suggestion, suggest};
pub use table::{Local, Table, reading};
pub use validate::{Validation, validate, validate_here};
