//! Any statistic, as a scan gathers it.

use serde::{Deserialize, Serialize};

use super::{Fingerprint, Grouped, Moments, Order, Pooled, Sample, Search, Survey, Variety};
use crate::column::Column;
use crate::ops::Real;
use crate::simd;

/// What a step can ask for. The comments give the columns that each reads; any further ones group the rows.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    /// None.
    Counts,
    /// The values, and a column whose gaps are counted. There are no groups.
    Moments(Order),
    /// The values.
    MomentsBy(Order),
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
    Moments(Moments, u64),
    MomentsBy(Pooled<Moments>),
    Survey(Pooled<Survey>),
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
            &Kind::Moments(order) => Self::Moments(Moments::up_to(order), 0),
            &Kind::MomentsBy(order) => Self::MomentsBy(Pooled::new(Moments::up_to(order))),
            Kind::Quantiles(shares) => {
                Self::Survey(Pooled::new(Survey::new(shares.iter().map(|share| share.0).collect())))
            }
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
            (Self::Moments(moments, missing), [values, gaps]) => {
                moments.update(values.floats());
                *missing += simd::count(gaps.floats(), f64::is_nan) as u64;
            }
            (Self::MomentsBy(groups), [values, by @ ..]) => groups.update(values.floats(), by),
            (Self::Survey(groups), [values, by @ ..]) => groups.update(values.floats(), by),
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
            (Self::Counts(ours), Self::Counts(theirs)) => _ = ours.merge(theirs, |ours, theirs| *ours += theirs),
            (Self::Moments(ours, missing), Self::Moments(theirs, more)) => {
                ours.merge(&theirs);
                *missing += more;
            }
            (Self::MomentsBy(ours), Self::MomentsBy(theirs)) => ours.merge(theirs),
            (Self::Survey(ours), Self::Survey(theirs)) => ours.merge(theirs),
            (Self::Search(_, ours), Self::Search(_, theirs)) => _ = ours.merge(theirs, Search::merge),
            _ => unreachable!("both come from one scan"),
        }
    }

    /// Makes it as small as it can be.
    pub fn settle(&mut self) {
        match self {
            Self::MomentsBy(groups) => groups.settle(),
            Self::Survey(groups) => groups.settle(),
            _ => {}
        }
    }

    /// Closes a scan. Returns whether the statistic is complete; if not, it is ready to start the next scan.
    pub fn finish(&mut self) -> bool {
        self.settle();
        match self {
            Self::Counts(_) | Self::Moments(..) | Self::MomentsBy(_) | Self::Variety(_) | Self::Fingerprint(_) => {
                return true;
            }
            Self::Sample(sample) => return sample.finish(),

            Self::Survey(groups) => {
                let (shares, mut few) = (groups.blank().shares.clone(), Vec::new());
                let searches = groups.finish(|group| {
                    group.map_or_else(
                        |values| {
                            few.clear();
                            few.extend(values.iter().filter(|value| value.is_finite()));
                            Search::among(&shares, &mut few)
                        },
                        Survey::finish,
                    )
                });
                *self = Self::Search(shares, searches);
            }
            Self::Search(_, groups) => groups.groups_mut().iter_mut().for_each(Search::advance),
        }
        let Self::Search(_, groups) = self else { unreachable!("the others are complete") };
        Search::ration(groups.groups_mut());
        groups.groups().iter().all(Search::is_done)
    }
}
