//! Any statistic, as a scan gathers it.

use serde::{Deserialize, Serialize};

use super::{Fingerprint, Grouped, Moments, Order, Sample, Search, Survey, Variety};
use crate::column::Column;
use crate::ops::Real;
use crate::simd;

/// What a step can ask for. The comments give the columns that each reads; any further ones group the rows.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    /// None.
    Counts,
    /// The values, and a column whose gaps are counted.
    Moments(Order),
    /// The values.
    Quantiles(Vec<Real>),
    /// The values, of any type.
    Variety,
    /// This many features, and then the labels.
    Fingerprint(usize),
    /// All the columns of a sample of this size. There are no groups.
    Sample(usize),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Stat {
    Counts(Grouped<u64>),
    Moments(Order, Grouped<(Moments, u64)>),
    Survey(Vec<f64>, Grouped<Survey>),
    Search(Vec<f64>, Grouped<Search>),
    Variety(Variety),
    Fingerprint(Fingerprint),
    Sample(Sample),
}

impl Stat {
    pub fn new(kind: &Kind) -> Self {
        match kind {
            &Kind::Fingerprint(features) => Self::Fingerprint(Fingerprint::new(features)),
            Kind::Variety => Self::Variety(Variety::default()),
            Kind::Sample(size) => Self::Sample(Sample::new(*size)),
            Kind::Counts => Self::Counts(Grouped::default()),
            &Kind::Moments(order) => Self::Moments(order, Grouped::default()),
            Kind::Quantiles(shares) => Self::Survey(shares.iter().map(|share| share.0).collect(), Grouped::default()),
        }
    }

    pub fn for_quantiles(shares: &[f64]) -> Self {
        Self::new(&Kind::Quantiles(shares.iter().copied().map(Real).collect()))
    }

    /// What a complete statistic of ungrouped quantiles found. Empty if there were no values.
    pub fn quantiles(&self) -> Vec<f64> {
        let Self::Search(shares, groups) = self else { return Vec::new() };
        groups.groups().first().map(|search| search.quantiles(shares)).unwrap_or_default()
    }

    pub fn update(&mut self, columns: &[&Column]) {
        match (self, columns) {
            (Self::Fingerprint(fingerprint), columns) => fingerprint.update(columns),
            (Self::Variety(variety), [values]) => variety.update(values),
            (Self::Sample(sample), columns) => sample.update(columns),
            (Self::Counts(groups), by) => groups.update(
                by,
                || 0,
                #[inline(always)]
                |count, _| *count += 1,
            ),
            (Self::Moments(order, groups), [values, gaps]) => {
                let (moments, missing) = groups.whole(|| (Moments::up_to(*order), 0));
                let gaps = gaps.floats();
                moments.update(values.floats());
                *missing += simd::count(gaps, f64::is_nan) as u64;
            }
            (Self::Moments(order, groups), [values, gaps, by @ ..]) => {
                let (values, gaps) = (values.floats(), gaps.floats());
                groups.update(
                    by,
                    || (Moments::up_to(*order), 0),
                    |(moments, missing), row| {
                        moments.add(values[row], 1);
                        *missing += u64::from(gaps[row].is_nan());
                    },
                );
            }
            (Self::Survey(shares, groups), [values]) => groups.whole(Survey::default).update(shares, values.floats()),
            (Self::Survey(shares, groups), [values, by @ ..]) => {
                let values = values.floats();
                groups.update(by, Survey::default, |survey, row| survey.add(shares, values[row]));
            }
            (Self::Search(_, groups), [values]) => groups.whole(Search::default).update(values.floats()),
            (Self::Search(_, groups), [values, by @ ..]) => {
                groups.update(by, Search::default, |search, row| search.update(&values.floats()[row..=row]));
            }
            _ => unreachable!("a request has the columns that its kind reads"),
        }
    }

    pub fn merge(&mut self, other: Self) {
        match (self, other) {
            (Self::Fingerprint(ours), Self::Fingerprint(theirs)) => ours.merge(theirs),
            (Self::Variety(ours), Self::Variety(theirs)) => ours.merge(theirs),
            (Self::Sample(ours), Self::Sample(theirs)) => ours.merge(theirs),
            (Self::Counts(ours), Self::Counts(theirs)) => ours.merge(theirs, |ours, theirs| *ours += theirs),
            (Self::Moments(_, ours), Self::Moments(_, theirs)) => ours.merge(theirs, |ours, theirs| {
                ours.0.merge(&theirs.0);
                ours.1 += theirs.1;
            }),
            (Self::Survey(shares, ours), Self::Survey(_, theirs)) => {
                ours.merge(theirs, |ours, theirs| ours.merge(shares, theirs));
            }
            (Self::Search(_, ours), Self::Search(_, theirs)) => ours.merge(theirs, Search::merge),
            _ => unreachable!("both come from one scan"),
        }
    }

    /// Closes a scan. Returns whether the statistic is complete; if not, it is ready to start the next scan.
    pub fn finish(&mut self) -> bool {
        match self {
            Self::Counts(_) | Self::Moments(..) | Self::Variety(_) | Self::Fingerprint(_) => return true,
            Self::Sample(sample) => return sample.finish(),
            Self::Survey(shares, groups) => {
                *self = Self::Search(shares.clone(), groups.map(|group| group.finish(shares)))
            }
            Self::Search(_, groups) => groups.groups_mut().iter_mut().for_each(Search::advance),
        }
        matches!(self, Self::Search(_, groups) if groups.groups().iter().all(Search::is_done))
    }
}
