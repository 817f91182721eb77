//! Keeps statistics that grow with their levels or groups inside the memory limit.

use super::Stat;

/// The most levels or groups of one statistic.
pub const MOST_LEVELS: usize = 20_000_000;

/// No memory limit refuses statistics smaller than this.
const ALWAYS_ALLOWED: u64 = 256 << 20;

impl Stat {
    /// How many levels or groups it has after `rows` rows, and about how many bytes they take at their peak.
    fn size(&self, rows: u64) -> (usize, u64) {
        let ((groups, key_bytes), each, kept) = match self {
            Self::Counts(groups) => (groups.size(), 200, 0),
            Self::MomentsBy(pooled) => (pooled.groups().size(), 350, 32),
            Self::Survey(pooled) => (pooled.groups().size(), 350, 4096),
            _ => ((0, 0), 0, 0),
        };
        // A key is held again as a learned value, in that one's index, and in the fitted file's text.
        (groups, groups as u64 * each + 4 * key_bytes as u64 + 12 * rows.min(groups as u64 * kept))
    }
}

/// If one thread's statistics have outgrown a limit: the largest, and its number of levels or groups.
pub fn outgrown(stats: &[Stat], rows: u64, memory: Option<u64>, threads: usize) -> Option<(usize, usize)> {
    let sizes = stats.iter().map(|stat| stat.size(rows));
    let bytes: u64 = sizes.clone().map(|(_, bytes)| bytes).sum();
    let (at, (levels, _)) = sizes.enumerate().max_by_key(|&(_, size)| size)?;
    let is_too_large = memory.is_some_and(|memory| bytes * threads as u64 > memory.max(ALWAYS_ALLOWED));
    (levels > MOST_LEVELS || (levels > 1 && is_too_large)).then_some((at, levels))
}
