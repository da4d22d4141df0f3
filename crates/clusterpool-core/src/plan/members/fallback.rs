//! A part of step 4, while the current version is failing or paused: the last good version keeps the pool's size, and
//! one member at a time tries the current version.

use super::{
    count::{Budget, as_count, at_most, cap},
    size::Resizer,
};
use crate::{
    Action, DeleteReason, Mode, State,
    model::{
        pending_write::Write,
        revision::{Blame, Failure},
    },
    plan::{
        claims::bind::ClaimsPlan,
        collection::{Collection, Entry},
        context::Context,
    },
    reasons,
};

/// A pool that wants no member tries none. A claim that its team's cap holds back wants none yet.
pub(crate) fn wants_members(pool: &Context<'_, '_>, claims: &ClaimsPlan<'_>) -> bool {
    pool.target.size() > 0 || !claims.waiting.is_empty()
}

/// Marks the members that have yet to show that the current version works.
pub(crate) fn mark_trials(pool: &Context<'_, '_>, members: &mut Collection<'_>, claims: &ClaimsPlan<'_>) {
    if pool.falls_back() && wants_members(pool, claims) {
        for entry in &mut members.unclaimed {
            entry.is_trial = !entry.proven && entry.has_current_version();
        }
    }
}

impl<'a> Resizer<'a, '_> {
    fn trials(&self) -> impl DoubleEndedIterator<Item = &Entry<'a>> {
        self.members.unclaimed.iter().filter(|entry| entry.is_trial && entry.state != State::Failed)
    }

    /// Whether the pool would try the current version if nothing held it back.
    pub fn wants_trial(&self) -> bool {
        self.pool.falls_back()
            && self.pool.policy.mode != Mode::Paused
            && self.tally.wants_members
            && self.trials().next().is_none()
    }

    /// One member's failure may be bad luck, which a refusal or an error that needs an edit is not.
    fn has_failed_only_once(&self) -> bool {
        let failing = self.pool.observed.memory.failing.as_ref();
        self.breaker.backoff.as_ref().is_some_and(|backoff| backoff.failures == 1)
            && failing.is_some_and(|failure| failure.reason == reasons::MEMBERS_FAILING)
    }

    /// Whether the pool may be one member short for the sake of a trial. At its cap it could otherwise never make one.
    fn may_give_room_to_trial(&self) -> bool {
        self.pool.policy.mode != Mode::Paused
            && !self.claims_lack_members(self.tally.takes_any)
            && (self.pool.target.size() > 1 || self.has_failed_only_once())
    }

    fn lack_of_good_members(&self) -> i64 {
        (self.lack() - self.slot_use.awaited).max(0)
    }

    /// Members of the last good version, or else one of the current version.
    pub(super) fn fallback_creates(&self, budget: Budget) -> Vec<Action<'a>> {
        let room = self.room().min(as_count(budget.left()).into());
        let is_due = self.wants_trial() && self.pool.creating.is_empty() && self.breaker.creates_allowed() != Some(0);
        let is_due_soon = self.wants_trial() && self.has_failed_only_once() && self.pool.observed.refusal.is_none();
        let blame = self.pool.observed.refusal.map(|refusal| refusal.blame);
        let takes_turns = matches!(blame, Some(Blame::Both { .. }));
        let goes_first = is_due && matches!(blame, Some(Blame::LastGood | Blame::Both { was_last_good: true }));
        let held_for_trial = i64::from((is_due || is_due_soon) && !takes_turns && self.may_give_room_to_trial());
        let lack = self.lack_of_good_members() - held_for_trial;
        let refills = at_most(lack.min(room).min(cap(self.breaker.last_good_creates_allowed())));
        if refills > 0 && !goes_first {
            self.slots_for(refills).map(|slot| Action::CreateLastGood { slot }).collect()
        } else if is_due && room > 0 && (lack <= 0 || goes_first || self.breaker.holds_last_good()) {
            self.slots_for(1).map(|slot| Action::Create { slot }).collect()
        } else {
            Vec::new()
        }
    }

    /// Deletes the trials that hold the room, slots, budget or quota which the last good version needs.
    pub(super) fn make_room(&self, budget: Budget) -> Vec<Action<'a>> {
        if self.tally.trials == 0 {
            return Vec::new();
        }
        let (pool, members) = (self.pool, self.members);
        let others = || members.unclaimed.iter().filter(|entry| !entry.is_trial);
        let failed = others().filter(|entry| entry.state == State::Failed && !entry.lost_readiness).count();
        let awaits_budget = if budget.left() == 0 { as_count(failed).into() } else { 0 };
        let lack = if self.breaker.holds_last_good() { 0 } else { self.lack_of_good_members() + awaits_budget };
        let is_throttled = others().any(|entry| entry.state == State::Provisioning && entry.member.throttle.is_some());
        let short = if is_throttled || (lack > 0 && self.is_out_of_quota()) {
            lack + i64::from(is_throttled)
        } else {
            lack.min(lack - self.room().min(as_count(budget.left()).into()))
        };

        let is_leaving = |entry: &&Entry<'_>| {
            pool.pending_writes.is_in_flight(Write::Delete, entry.name())
                || (entry.state == State::Failed
                    && !entry.lost_readiness
                    && budget.left() > 0
                    && !pool.pending_writes.has_failed(Write::Delete, entry.name()))
        };
        let leaving = members.unclaimed.iter().filter(is_leaving).count() + members.deleting.len();
        let short = at_most(short).saturating_sub(leaving.saturating_sub(members.stuck_deleting.len()));

        // Deleting a member that is being built spends no budget.
        let building = self.trials().rev().filter(|entry| entry.state == State::Provisioning || budget.left() > 0);
        let mut doomed = pool.pending_writes.deletable(building, |entry| entry.name());
        doomed.sort_by_key(|entry| !is_broken(entry));
        if short <= doomed.len() && self.may_give_room_to_trial() {
            doomed.pop_if(|entry| !is_broken(entry));
        }
        let delete = |entry: &Entry<'a>| {
            if is_broken(entry) {
                self.delete_failed(entry)
            } else {
                Action::delete(entry.member, DeleteReason::Excess)
            }
        };
        let most = if doomed.iter().all(|entry| entry.state == State::Provisioning) { short } else { short.min(1) };
        doomed.into_iter().take(most).map(delete).collect()
    }

    /// What shows at this moment that the current version does not work.
    pub fn failure(&self) -> Option<Failure> {
        let (pool, members) = (self.pool, self.members);
        if !pool.versions.is_unproven {
            return None;
        }
        let current = || members.unclaimed.iter().filter(|entry| entry.troubled && entry.has_current_version());
        let refusal = pool.observed.refusal;
        let refusal = refusal.filter(|it| matches!(it.blame, Blame::Current | Blame::Both { was_last_good: false }));
        let refused_member = refusal.map(|refusal| refusal.message.clone());
        let refused_write = || {
            let dry_run = pool.observed.pending_writes.iter().copied().filter(|it| it.write == Write::DryRun);
            let companions = current().filter_map(|entry| pool.pending_writes.get(Write::Complete, entry.name()));
            let mut definite = dry_run.chain(companions).filter(|it| it.error.is_some() && !it.transient);
            definite.find_map(|pending| pending.describe(pool.monotonic_now))
        };
        let words =
            |entry: &Entry<'_>| format!("{}: {}", entry.name(), members.message(entry.member).unwrap_or_default());
        let (reason, message) = if let Some(entry) = current().find(|entry| entry.is_blocked()) {
            (reasons::PREPARATION_BLOCKED, words(entry))
        } else if let Some(message) = refused_member.or_else(refused_write) {
            (reasons::CREATE_REFUSED, message)
        } else if let Some(entry) = current().find(|entry| entry.needs_edit && entry.state != State::Failed) {
            (reasons::PROVISIONER_ERROR, words(entry))
        } else {
            // A member that had to give up its room leaves the cause as it was.
            let message = self.breaker.backoff.as_ref()?.message.clone();
            let earlier = pool.observed.memory.failing.as_ref().filter(|failure| failure.message == message);
            (earlier.map_or(reasons::MEMBERS_FAILING, Failure::known_reason), message)
        };
        Some(Failure { revision: pool.policy.revision(), reason: reason.into(), message })
    }
}

fn is_broken(entry: &Entry<'_>) -> bool {
    entry.needs_edit || entry.is_blocked()
}
