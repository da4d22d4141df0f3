//! Step 2: the pool in numbers. They are signed, because caps can already be exceeded.

use super::fallback::wants_members;
use crate::{
    Counts, State,
    model::pending_write::Write,
    plan::{
        claims::bind::ClaimsPlan,
        collection::{Collection, Entry},
        context::Context,
    },
};

/// The pool after binding, and before any member is created or deleted.
#[derive(Clone, Copy)]
pub(crate) struct Tally {
    pub counts: Counts,
    /// Pending claims that have no member marked for them yet.
    /// While the pool is refilled from its last good version, those that take no stale member are left out.
    pub waiting: u32,
    /// Those of them that would take a stale member.
    pub takes_any: u32,
    /// Its target is above zero, or some claim waits for a member.
    pub wants_members: bool,
    /// Unclaimed members that try a failing or paused version.
    pub trials: u32,
    /// Unclaimed members that have been replaced already, since they can be neither used nor deleted.
    pub written_off: u32,
    /// Negative if the pool is short. It counts the creates in flight.
    pub drift: i64,
    /// All that counts toward `maxSize`, with the members that may yet arrive.
    pub total: u32,
    /// How many more members `maxSize` allows.
    pub headroom: i64,
}

impl Tally {
    /// `awaited` is the number of empty namespaces whose members may yet arrive.
    pub fn new(pool: &Context<'_, '_>, members: &Collection<'_>, claims: &ClaimsPlan<'_>, awaited: u32) -> Self {
        let mut counts = Counts {
            claimed: as_count(members.claimed.len()),
            deleting: as_count(members.deleting.len()),
            pending_claims: as_count(claims.waiting.len() + claims.half_bound.len() + claims.held_back),
            ..Counts::default()
        };
        for entry in &members.unclaimed {
            counts.ready += u32::from(entry.state == State::Ready);
            counts.standby += u32::from(entry.state == State::Standby);
            counts.provisioning += u32::from(entry.state == State::Provisioning);
            counts.failed += u32::from(entry.state == State::Failed);
            counts.stale += u32::from(entry.stale.is_some());
        }
        let takes_any = as_count(claims.waiting.iter().filter(|claim| !claim.current_only).count());
        let (waiting, trials) = if pool.falls_back() {
            (takes_any, as_count(members.unclaimed.iter().filter(|entry| entry.is_trial).count()))
        } else {
            (as_count(claims.waiting.len()), 0)
        };
        let unseen = as_count(pool.creating.len() + pool.observed.altered.len());
        // Bounded, or a refusal that applies to every member would have the pool build without end.
        let most_written_off = pool.target.size().saturating_add(waiting).max(1);
        let undeletable = members.unclaimed.iter().filter(|entry| !entry.is_trial && is_undeletable(pool, entry));
        let written_off =
            if pool.pending_writes.is_empty() { 0 } else { as_count(undeletable.count()).min(most_written_off) };
        let total = counts.total() + unseen + awaited + u32::from(members.kept.is_some());
        Self {
            counts,
            total,
            waiting,
            takes_any,
            wants_members: wants_members(pool, claims),
            trials,
            written_off,
            drift: pool.target.drift(counts.unclaimed() - trials - written_off + unseen, waiting),
            headroom: cap(pool.policy.max_size) - i64::from(total),
        }
    }

    /// Whether the pool lacks no member, except for claims that take no stale one. If there is no room to build for those,
    /// only the rollout can serve them.
    pub fn is_full(&self) -> bool {
        self.drift + i64::from(self.waiting - self.takes_any) >= 0
    }
}

/// Whether the member will never serve a claim, and the API server keeps the pool from doing anything about it.
pub(crate) fn is_undeletable(pool: &Context<'_, '_>, entry: &Entry<'_>) -> bool {
    if entry.state == State::Failed || entry.stuck {
        pool.pending_writes.is_refused(Write::Delete, entry.name())
    } else {
        entry.troubled && entry.member.is_incomplete() && pool.pending_writes.is_refused(Write::Complete, entry.name())
    }
}

/// How many more members `maxConcurrent` allows to be provisioning or deleting.
#[derive(Clone, Copy)]
pub(crate) struct Budget(i64);

impl Budget {
    pub fn unlimited() -> Self {
        Self(cap(None))
    }

    pub fn new(pool: &Context<'_, '_>, members: &Collection<'_>, counts: Counts) -> Self {
        let Some(most) = pool.policy.max_concurrent else { return Self::unlimited() };
        let pending_writes = &pool.pending_writes;
        // These count as provisioning or deleting, but no work is being done on them, and they may stay so for ever.
        let is_idle = |entry: &&Entry<'_>| {
            entry.member.paused
                || ((entry.member.is_unreadable() || entry.is_blocked()) && entry.proven)
                || (entry.member.state.is_provisioned() && is_undeletable(pool, entry))
        };
        let idle = members.in_state(State::Provisioning).filter(is_idle).count();
        let cannot_go = |member: &&crate::Member| {
            member.paused
                || (member.state != State::Deleting && pending_writes.has_long_failed(Write::Delete, &member.name))
        };
        let undeletable = members.deleting().filter(cannot_go).count();

        let others =
            members.unclaimed.iter().filter(|entry| entry.state != State::Provisioning).map(|entry| entry.member);
        let being_deleted = others
            .chain(members.claimed())
            .chain(members.kept)
            .filter(|member| pending_writes.is_in_flight(Write::Delete, &member.name));
        let unseen = being_deleted.count() + pool.creating.len();
        let busy = counts.provisioning + counts.deleting + as_count(unseen) - as_count(idle + undeletable);
        Self(i64::from(most) - i64::from(busy))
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
pub(crate) fn cap(limit: Option<u32>) -> i64 {
    limit.map_or(i64::MAX / 2, i64::from)
}

pub(crate) fn as_count(length: usize) -> u32 {
    u32::try_from(length).unwrap_or(u32::MAX)
}

pub(crate) fn at_most(limit: i64) -> usize {
    usize::try_from(limit.max(0)).unwrap_or(usize::MAX)
}
