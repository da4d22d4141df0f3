//! Step 2: the pool in numbers. They are signed, because caps can already be exceeded.

use super::context::Context;
use crate::{Collection, Counts, Policy, State};

/// The pool after binding, and before any member is created or deleted.
#[derive(Clone, Copy)]
pub(super) struct Tally {
    pub counts: Counts,
    /// Negative if the pool is short.
    pub drift: i64,
    /// How many more members `maxSize` allows.
    pub headroom: i64,
}

impl Tally {
    pub fn new(pool: &Context<'_, '_>, members: &Collection<'_>, waiting_claims: usize) -> Self {
        let mut counts = Counts {
            claimed: as_count(members.claimed.len()),
            deleting: as_count(members.deleting.len()),
            pending_claims: as_count(waiting_claims),
            ..Counts::default()
        };
        for entry in &members.unclaimed {
            counts.ready += u32::from(entry.state == State::Ready);
            counts.standby += u32::from(entry.state == State::Standby);
            counts.provisioning += u32::from(entry.state == State::Provisioning);
            counts.failed += u32::from(entry.state == State::Failed);
            counts.stale += u32::from(entry.stale.is_some());
        }
        Self {
            counts,
            drift: pool.target.drift(counts),
            headroom: cap(pool.policy.max_size) - i64::from(counts.total()),
        }
    }
}

/// How many more members `maxConcurrent` allows to be provisioning or deleting.
#[derive(Clone, Copy)]
pub(super) struct Budget(i64);

impl Budget {
    pub fn new(policy: &Policy, counts: Counts) -> Self {
        Self(cap(policy.max_concurrent) - i64::from(counts.provisioning) - i64::from(counts.deleting))
    }

    pub fn left(self) -> usize {
        at_most(self.0)
    }

    /// Pays for as many of these deletes as it can, and returns those.
    pub fn spend<T>(&mut self, wanted: impl IntoIterator<Item = T>) -> Vec<T> {
        let afforded: Vec<T> = wanted.into_iter().take(self.left()).collect();
        self.0 -= i64::from(as_count(afforded.len()));
        afforded
    }
}

/// An unset cap is too high to matter.
pub(super) fn cap(limit: Option<u32>) -> i64 {
    limit.map_or(i64::MAX / 2, i64::from)
}

pub(super) fn as_count(length: usize) -> u32 {
    u32::try_from(length).unwrap_or(u32::MAX)
}

pub(super) fn at_most(limit: i64) -> usize {
    usize::try_from(limit.max(0)).unwrap_or(usize::MAX)
}
