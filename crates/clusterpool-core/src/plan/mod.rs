//! One reconcile. Each step is a file, and [`plan`] calls them in order.

mod bind;
mod breaker;
mod companions;
mod conditions;
mod power;
mod progress;
mod rollout;
mod size;
mod slots;
#[cfg(test)]
mod testing;

use std::collections::HashSet;

use crate::{
    Action, Claim, Collection, Companion, Counts, DeleteReason, Grant, Member, Memory, Policy, Refusal, Scope,
    Standing, State, Status, Time, policy::SlotIndex,
};

/// Everything seen of one pool. It must include the caller's own earlier writes.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Observed<'a> {
    /// The pool's members, in any order.
    pub members: Vec<&'a Member>,
    /// The pool's claims, in any order.
    pub claims: Vec<&'a Claim>,
    /// Claims that marked a member here and have since moved to another pool.
    pub moved_claims: Vec<&'a Claim>,
    /// The companions of its members, and spare ones.
    pub companions: Vec<&'a Companion>,
    /// The access granted for its claims.
    pub grants: Vec<&'a Grant>,
    /// What the last reconcile stored.
    pub memory: Memory,
    /// Set while creates are refused.
    pub refusal: Option<&'a Refusal>,
}

impl<'a> Observed<'a> {
    /// A pool that has only members and claims.
    pub fn new(members: impl IntoIterator<Item = &'a Member>, claims: impl IntoIterator<Item = &'a Claim>) -> Self {
        Self { members: members.into_iter().collect(), claims: claims.into_iter().collect(), ..Self::default() }
    }
}

/// What one reconcile decided.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Plan<'a> {
    /// What to write. Actions on claims come first.
    pub actions: Vec<Action<'a>>,
    /// What to tell each claim that is not being bound, restored or deleted.
    pub standings: Vec<(&'a Claim, Standing<'a>)>,
    /// What to report on the pool.
    pub status: Status,
    /// What to store, before deleting any member.
    pub memory: Memory,
    /// When to plan again if nothing changes.
    pub wake: Option<Time>,
    /// How many members the pool would create or complete if nothing held it back.
    pub lacking: u32,
    /// The pool is being deleted and nothing of it is left, so its finalizer can go.
    pub drained: bool,
}

/// Decides what one reconcile does. The [crate's front page](crate) has an example.
pub fn plan<'a>(policy: &Policy, observed: &Observed<'a>, now: Time) -> Plan<'a> {
    let mut draft = Draft::new(policy, observed, now);
    draft.fail_members_whose_companions_are_refused();
    draft.bind();
    draft.count();
    draft.release();
    if policy.deleting {
        draft.drain();
    } else if policy.scope == Scope::Everything {
        draft.update_breaker();
        draft.survey_slots();
        draft.survey_rollout();
        draft.resize();
        draft.set_power();
    }
    draft.tend_companions();
    draft.finish()
}

/// A plan in the making. Counts are signed, because caps can already be exceeded.
struct Draft<'a, 'p> {
    policy: &'p Policy,
    observed: &'p Observed<'a>,
    members: Collection<'a>,
    slots: SlotIndex<'p>,
    plan: Plan<'a>,
    claims: bind::Ledger<'a>,
    /// `unclaimed` − `size` − `waiting`.
    drift: i64,
    /// How many more members may be provisioning or deleting.
    budget: i64,
    breaker: breaker::Breaker,
    vacancy: slots::Vacancy,
    rollout: rollout::Rollout<'a>,
}

impl<'a, 'p> Draft<'a, 'p> {
    fn new(policy: &'p Policy, observed: &'p Observed<'a>, now: Time) -> Self {
        Self {
            policy,
            observed,
            members: Collection::new(policy, observed.members.iter().copied(), now),
            slots: SlotIndex::new(&policy.slots),
            plan: Plan { memory: observed.memory.clone(), ..Plan::default() },
            claims: bind::Ledger::default(),
            drift: 0,
            budget: 0,
            breaker: breaker::Breaker::default(),
            vacancy: slots::Vacancy::default(),
            rollout: rollout::Rollout::default(),
        }
    }

    fn counts(&self) -> Counts {
        self.plan.status.counts
    }

    fn count(&mut self) {
        let mut counts = Counts {
            claimed: count(self.members.claimed.len()),
            deleting: count(self.members.deleting.len()),
            pending_claims: count(self.claims.waiting.len()),
            ..Counts::default()
        };
        for entry in &self.members.unclaimed {
            counts.ready += u32::from(entry.state == State::Ready);
            counts.standby += u32::from(entry.state == State::Standby);
            counts.provisioning += u32::from(entry.state == State::Provisioning);
            counts.failed += u32::from(entry.state == State::Failed);
            counts.stale += u32::from(entry.stale.is_some());
        }
        self.drift = i64::from(counts.unclaimed()) - i64::from(self.policy.size) - i64::from(counts.pending_claims);
        self.budget = cap(self.policy.max_concurrent) - i64::from(counts.provisioning) - i64::from(counts.deleting);
        self.plan.status.counts = counts;
    }

    /// Deletes unclaimed members, as many as the budget allows. Later steps no longer see them.
    fn delete(&mut self, mut doomed: Vec<&'a Member>, reason: DeleteReason) {
        doomed.truncate(at_most(self.budget));
        if doomed.is_empty() {
            return;
        }
        self.budget -= i64::from(count(doomed.len()));
        self.take_unclaimed(&doomed);
        for member in doomed {
            let keep = if reason == DeleteReason::Stale { self.begin_swap(member) } else { Vec::new() };
            self.plan.actions.push(Action::Delete { member, reason, keep });
        }
    }

    fn take_unclaimed(&mut self, taken: &[&'a Member]) {
        match taken {
            [] => {}
            [one] => self.members.unclaimed.retain(|entry| !std::ptr::eq(entry.member, *one)),
            _ => {
                let taken: HashSet<_> = taken.iter().copied().map(std::ptr::from_ref).collect();
                self.members.unclaimed.retain(|entry| !taken.contains(&std::ptr::from_ref(entry.member)));
            }
        }
    }

    fn finish(mut self) -> Plan<'a> {
        self.tell_waiting_claims();
        self.plan.status.throttled = self.throttled_members();
        self.plan.status.conditions = self.conditions();
        self.plan.wake = self.members.timer.wake;
        self.plan.drained = self.policy.deleting
            && matches!(self.policy.scope, Scope::Everything | Scope::Claims)
            && self.observed.members.is_empty()
            && self.observed.grants.is_empty()
            && self.observed.companions.iter().all(|companion| companion.restored);
        self.plan
    }
}

/// An unset cap is too high to matter.
fn cap(limit: Option<u32>) -> i64 {
    limit.map_or(i64::MAX / 2, i64::from)
}

fn count(length: usize) -> u32 {
    u32::try_from(length).unwrap_or(u32::MAX)
}

fn at_most(limit: i64) -> usize {
    usize::try_from(limit.max(0)).unwrap_or(usize::MAX)
}
