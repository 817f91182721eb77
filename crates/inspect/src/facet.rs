//! The segments of `--by` and the periods of `--time`, within which every column is counted exactly.

use samefit_core::time::{self, Civil, DAY, HOUR, MINUTE};
use samefit_core::{Error, Result, Type};

use crate::cells::Cells;
use crate::cut::{Cut, round_edges};
use crate::profile::Draft;
use crate::scan::Job;
use crate::words;

const MOST_SEGMENTS: usize = 100;
const MOST_PERIODS: usize = 60;

/// The columns by which to break a table down.
#[derive(Clone, Copy, Default)]
pub struct Facets<'a> {
    pub by: Option<&'a str>,
    pub time: Option<&'a str>,
}

pub struct Facet {
    pub column: String,
    /// What the column is read as.
    ty: Type,
    pub cut: Cut,
    labels: Vec<String>,
    /// By column, then by this facet's class, then by the class of the column's bins.
    pub counts: Vec<Vec<Vec<u64>>>,
}

impl Facet {
    fn new(column: &str, ty: Type, cut: Cut) -> Self {
        let labels = (0..cut.classes()).map(|class| cut.label(class, ty)).collect();
        Self { column: column.into(), ty, cut, labels, counts: Vec::new() }
    }

    pub fn segments(draft: &Draft) -> Self {
        let cut = if draft.ty.is_number() && draft.distinct() > MOST_SEGMENTS as u64 {
            Cut::evenly(&draft.spread, 10)
        } else {
            let mut levels = draft.commonest(MOST_SEGMENTS);
            levels.sort();
            Cut::Levels(levels)
        };
        Self::new(&draft.name, draft.ty, cut)
    }

    /// `sampled` are some of the column's values.
    pub fn periods(draft: &Draft, sampled: &Cells) -> Result<Self> {
        let (ty, range) = match draft.ty {
            Type::Text => sampled.spelled_times(),
            ty => draft.range().map(|range| (ty, range)),
        }
        .ok_or_else(|| {
            let advice = "Name a column of dates, times or numbers.";
            Error::data(format!("`{}` holds no times to follow a trend by. {advice}", draft.name))
                .in_column(&draft.name)
        })?;
        if ty.is_number() {
            let edges = Cut::Edges(round_edges(range.0, range.1, MOST_PERIODS / 2, 0.0));
            let is_few = draft.distinct() <= MOST_PERIODS as u64;
            return Ok(if is_few { Self::segments(draft) } else { Self::new(&draft.name, ty, edges) });
        }
        let unit = if ty == Type::Date { DAY } else { 1 };
        let micros = |x: f64| (x * unit as f64).clamp(-1e18, 1e18) as i64;
        let (starts, labels): (Vec<_>, Vec<_>) = calendar(micros(range.0), micros(range.1), unit).into_iter().unzip();
        let cut = Cut::Edges(starts[1..].iter().map(|start| (start / unit) as f64).collect());
        let mut facet = Self::new(&draft.name, ty, cut);
        facet.labels.splice(..labels.len(), labels);
        Ok(facet)
    }

    pub fn job(&self) -> Job {
        Job { cuts: vec![self.cut.clone()], ..Job::new(&self.column, self.ty) }
    }

    /// The classes that have rows, each with its label and its number of them.
    pub fn occupied(&self) -> Vec<(usize, &str, u64)> {
        let rows = self.counts.first().into_iter().flatten().map(|counts| counts.iter().sum::<u64>());
        let classes = self.labels.iter().zip(rows).enumerate();
        classes.filter(|(_, (_, rows))| *rows > 0).map(|(class, (label, rows))| (class, label.as_str(), rows)).collect()
    }
}

/// The starts and names of the shortest periods of which few enough cover `first` to `last`, in microseconds.
fn calendar(first: i64, last: i64, shortest: i64) -> Vec<(i64, String)> {
    let most = MOST_PERIODS as i64;
    // 5 January 1970 was a Monday.
    let monday = 4 * DAY;
    for length in [MINUTE, HOUR, DAY, 7 * DAY].into_iter().filter(|&length| length >= shortest) {
        let [first, last] = [first, last].map(|time| (time - monday).div_euclid(length));
        let name = |start: i64| {
            if length < DAY { words::of_type(start as f64, Type::Timestamp) } else { time::format_date(start / DAY) }
        };
        if last - first < if length == 7 * DAY { most / 2 } else { most } {
            return (first..=last).map(|at| at * length + monday).map(|start| (start, name(start))).collect();
        }
    }
    let [first, last] =
        [first, last].map(|time| Civil::of(time.div_euclid(DAY))).map(|day| day.year * 12 + day.month - 1);
    let months = [1, 3].into_iter().find(|months| (last - first) / months < most);
    let months = months.unwrap_or(12 * ((last - first) / 12 / most + 1));
    let period = |at: i64| {
        let (year, month) = ((at * months).div_euclid(12), (at * months).rem_euclid(12) + 1);
        (
            Civil { year, month, day: 1 }.days() * DAY,
            if months < 12 { format!("{year}-{month:02}") } else { year.to_string() },
        )
    };
    (first.div_euclid(months)..=last.div_euclid(months)).map(period).collect()
}
