//! The arithmetic of target encoding.

/// The target's values in some rows.
#[derive(Clone, Copy, Default)]
pub struct Group {
    pub count: f64,
    pub sum: f64,
    /// The squared distances from the mean, summed.
    pub scatter: f64,
}

impl Group {
    /// Of `count` rows, `ones` are 1 and the rest 0.
    pub fn of_flags(count: u64, ones: u64) -> Self {
        let (count, sum) = (count as f64, ones as f64);
        Self { count, sum, scatter: if count == 0.0 { 0.0 } else { sum * (count - sum) / count } }
    }

    pub fn mean(self) -> f64 {
        self.sum / self.count
    }

    pub fn join(self, other: Self) -> Self {
        if self.count == 0.0 || other.count == 0.0 {
            return if self.count == 0.0 { other } else { self };
        }
        let (count, gap) = (self.count + other.count, other.mean() - self.mean());
        let between = gap * gap * (self.count * other.count / count);
        Self { count, sum: self.sum + other.sum, scatter: self.scatter + other.scatter + between }
    }

    pub fn all(groups: impl IntoIterator<Item = Self>) -> Self {
        groups.into_iter().fold(Self::default(), Self::join)
    }

    /// For each group, all the others.
    pub fn others(groups: &[Self]) -> Vec<Self> {
        let (mut others, mut earlier) = (vec![Self::default(); groups.len()], Self::default());
        for at in (1..groups.len()).rev() {
            others[at - 1] = groups[at].join(others[at]);
        }
        for (rest, &group) in others.iter_mut().zip(groups) {
            (*rest, earlier) = (earlier.join(*rest), earlier.join(group));
        }
        others
    }

    /// The mean, as if `smooth` more rows had the `overall` one. Without `smooth`, that is the ratio of this group's
    /// variance to the overall variance, which is the empirical Bayes estimate.
    pub fn shrunk(self, overall: Self, smooth: Option<f64>) -> f64 {
        if self.count == 0.0 || overall.scatter == 0.0 {
            return overall.mean();
        }
        let smooth = smooth.unwrap_or((self.scatter / self.count) / (overall.scatter / overall.count));
        (self.sum + smooth * overall.mean()) / (self.count + smooth)
    }
}
