//! A table's profile, and the file that holds it.

mod column;
mod draft;
mod gaps;
mod segments;
mod sentinels;
mod show;

use indexmap::IndexMap;
use samefit_core::read::Read;
use samefit_core::{Error, Fitted, Frame, Result, Settings, Type};
use serde::{Deserialize, Serialize};

pub use self::column::{Column, Kind, SHARES};
pub use self::draft::Draft;
pub use self::gaps::{Gap, Verdict};
use self::gaps::{Patterns, Predictors, Together};
pub use self::segments::Segments;
pub use self::show::{chart, facts};
use crate::cells::is_ordered;
use crate::cut::Cut;
use crate::examine::{Examined, Request, examine, map};
use crate::facet::{Facet, Facets};
use crate::page::Finding;
use crate::table::{Table, reading};

/// The version of the file's format.
const FORMAT: u64 = 1;

/// The same for the same rows, whatever their order, split or engine. It holds counts, and no rows.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Profile {
    samefit_profile: u64,
    pub(crate) rows: u64,
    /// How many rows the figures about several columns come from.
    sampled: u64,
    read: Read,
    findings: Vec<Finding>,
    pub(crate) columns: Vec<Column>,
    together: Vec<Together>,
    patterns: Patterns,
    by: Option<Breakdown>,
    time: Option<Breakdown>,
    pub(crate) segments: Vec<Segments>,
    /// How the input was read, which another copy of the same rows needn't share.
    #[serde(skip)]
    notes: Vec<String>,
}

/// Exact counts in each segment or period.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct Breakdown {
    column: String,
    labels: Vec<String>,
    rows: Vec<u64>,
    /// For each column that has gaps.
    missing: IndexMap<String, Vec<u64>>,
}

impl Breakdown {
    fn new(facet: &Facet, columns: &[Column]) -> Self {
        let classes = facet.occupied();
        let gaps =
            |counts: &[Vec<u64>]| classes.iter().filter_map(|&(class, ..)| counts[class].last().copied()).collect();
        let gappy = columns.iter().zip(&facet.counts).filter(|(column, _)| column.missing > 0);
        Self {
            column: facet.column.clone(),
            labels: classes.iter().map(|&(_, label, _)| label.into()).collect(),
            rows: classes.iter().map(|&(.., rows)| rows).collect(),
            missing: gappy.map(|(column, counts)| (column.name.clone(), gaps(counts))).collect(),
        }
    }
}

pub fn profile(table: &dyn Table, read: &Read, facets: Facets) -> Result<Profile> {
    let mut examined = examine(table, &Request { facets, ..Request::reading(read) })?;
    test_gaps(&mut examined, table.settings())?;
    let breakdown = |facet: &Option<Facet>| facet.as_ref().map(|facet| Breakdown::new(facet, &examined.columns));
    let mut profile = Profile {
        samefit_profile: FORMAT,
        rows: examined.rows,
        sampled: examined.sample.rows,
        read: read.clone(),
        findings: Vec::new(),
        together: gaps::together(&examined),
        patterns: gaps::patterns(&examined),
        by: breakdown(&examined.by),
        time: breakdown(&examined.time),
        segments: segments::choose(&examined),
        columns: examined.columns,
        notes: table.notes(),
    };
    profile.findings = profile.find();
    Ok(profile)
}

/// Gives each column that has gaps its verdict.
pub fn test_gaps(examined: &mut Examined, settings: &Settings) -> Result<()> {
    let predictors = Predictors::of(examined);
    let gaps = map(0..examined.columns.len(), settings, |at| predictors.test(examined, at))?;
    examined.columns.iter_mut().zip(gaps).for_each(|(column, gap)| column.gap = gap);
    Ok(())
}

fn damaged(why: impl std::fmt::Display) -> Error {
    Error::file(format!("This isn't a whole profile: {why}. Restore it, or profile the table again."))
}

impl Profile {
    /// So many of a file's first bytes tell [whether it is a profile](Profile::starts).
    pub const TELLING_BYTES: u64 = 1 << 16;

    pub fn starts(bytes: &[u8]) -> bool {
        let text = String::from_utf8_lossy(bytes);
        let inside = text.trim_start_matches('\u{feff}').trim_start().strip_prefix('{');
        // A tool that sorts keys moves the version to the end.
        inside.is_some_and(|inside| inside.contains("\"samefit_profile\"") || inside.contains("\"cover_80\""))
    }

    pub fn from_json(text: &str) -> Result<Self> {
        #[derive(Deserialize)]
        struct Version {
            samefit_profile: u64,
        }

        let Version { samefit_profile: version } = serde_json::from_str(text).map_err(damaged)?;
        if version > FORMAT {
            return Err(Error::file(format!(
                "This profile has format version {version}, from a newer samefit; this one reads up to {FORMAT}. Upgrade samefit."
            )));
        }
        let profile: Self = serde_json::from_str(text).map_err(damaged)?;
        let is_whole = |column: &&Column| {
            let suits = match &column.bins.cut {
                Cut::Edges(edges) => edges.is_sorted() && is_ordered(column.ty),
                Cut::Levels(_) => true,
            };
            let is_small = column.bins.cut.classes().max(column.levels.len()) < usize::from(u16::MAX / 2);
            let has_range =
                column.numbers.as_ref().is_none_or(|numbers| numbers.min <= numbers.max && is_ordered(column.ty));
            let counted = column.bins.counts.iter().try_fold(0u64, |sum, &count| sum.checked_add(count));
            let adds_up = [counted, column.missing.checked_add(column.present)] == [Some(profile.rows); 2];
            suits && is_small && has_range && adds_up && column.bins.counts.len() == column.bins.cut.classes()
        };
        if let Some(column) = profile.columns.iter().find(|column| !is_whole(column)) {
            return Err(damaged(format!("the figures of `{}` don't agree", column.name)));
        }
        if !profile.segments.iter().all(|segments| segments.suits(&profile.columns)) {
            return Err(damaged("its segments don't match its columns"));
        }
        Ok(profile)
    }

    pub fn read(&self) -> &Read {
        &self.read
    }

    /// A fit that reads a later file as this table was read: text stays text, even if all of a batch's looks like numbers.
    pub fn reader(&self, read: &Read) -> Result<Fitted> {
        let is_named = |name: &str| read.types.contains_key(name) || !read.markers(name).is_empty();
        let field = |column: &Column| {
            let ty =
                if column.ty == Type::Text { Some(Type::Text) } else { is_named(&column.name).then_some(Type::Null) };
            Some(arrow_schema::Field::new(&column.name, ty?.arrow(), true))
        };
        let fields: Vec<_> = self.columns.iter().filter_map(field).collect();
        reading(read)?.fit(&Frame::new(arrow_schema::Schema::new(fields).into(), Vec::new()), &Settings::default())
    }
}
