//! How often, and when, one client asked for one name.

use hostintel_model::Time;

use super::formats::Evidence;

#[derive(Debug, Clone, Default)]
pub struct Tally {
    /// `None` if no line had a time that can be read.
    pub first: Option<Time>,
    pub last: Option<Time>,
    /// By [`Evidence`].
    lines: [u64; 3],
}

impl Tally {
    pub(super) fn add(&mut self, evidence: Evidence, time: Option<Time>) {
        self.lines[evidence as usize] += 1;
        self.first = self.first.into_iter().chain(time).min();
        self.last = self.last.max(time);
    }

    /// A query, its reply and the rule that blocked it are three lines and one query.
    pub fn queries(&self) -> u64 {
        self.lines.into_iter().max().unwrap_or(0)
    }
}
