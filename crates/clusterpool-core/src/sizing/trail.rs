//! The claims and decisions of the last build time. Those close together are merged, which bounds their number.

use std::collections::VecDeque;

use super::{
    fields::{Reader, Writer},
    forecast::Prediction,
    stored::Stored,
};

const PARTS: i64 = 64;

/// Whether two times fall in the same part of a span.
fn are_close(one: i64, other: i64, span: i64) -> bool {
    let part = span / PARTS + 1;
    one.div_euclid(part) == other.div_euclid(part)
}

/// How many claims came at each time, oldest first.
#[derive(Debug, Clone, Default)]
pub(super) struct Arrivals(VecDeque<(i64, u32)>);

impl Arrivals {
    /// Adds a claim, and returns its depth.
    pub fn add(&mut self, now: i64, build_time: i64) -> u32 {
        self.0.retain(|(at, _)| *at > now - build_time);
        let merged = self.0.pop_back_if(|(at, _)| are_close(*at, now, build_time));
        self.0.push_back((now, merged.map_or(1, |(_, claims)| claims.saturating_add(1))));
        self.0.iter().fold(0, |depth, (_, claims)| depth.saturating_add(*claims))
    }

    pub fn write(&self, out: &mut Writer) {
        out.list(self.0.iter(), |out, (at, claims)| {
            out.time(*at);
            out.count(*claims);
        });
    }

    pub fn read(input: &mut Reader<'_>) -> Stored<Self> {
        input.list(|input| Ok((input.time()?, input.count()?))).map(Self)
    }
}

#[derive(Debug, Clone, Copy)]
pub(super) struct Decision {
    pub at: i64,
    pub prediction: Prediction,
    /// No member is trimmed from a pool of this size until the hold is over.
    pub worth_keeping: u32,
    pub size: u32,
}

/// Oldest first.
#[derive(Debug, Clone, Default)]
pub(super) struct Decisions(VecDeque<Decision>);

impl Decisions {
    /// Keeps those of the last `span`, and the one that was in force when it began.
    pub fn add(&mut self, mut decision: Decision, span: i64) {
        if let Some(merged) = self.0.pop_back_if(|last| are_close(last.at, decision.at, span)) {
            decision.worth_keeping = decision.worth_keeping.max(merged.worth_keeping);
        }
        self.0.push_back(decision);
        while self.0.get(1).is_some_and(|next| next.at <= decision.at - span) {
            self.0.pop_front();
        }
    }

    pub fn in_force_at(&self, time: i64) -> Option<&Decision> {
        self.0.get(self.0.partition_point(|decision| decision.at <= time).checked_sub(1)?)
    }

    pub fn most_worth_keeping_since(&self, time: i64) -> u32 {
        let recent = self.0.iter().filter(|decision| decision.at >= time);
        recent.map(|decision| decision.worth_keeping).max().unwrap_or(0)
    }
}
