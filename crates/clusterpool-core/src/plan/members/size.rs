//! Step 4: creates or deletes members, by the first branch that applies.

use super::{
    breaker::Breaker,
    count::{Budget, Tally, as_count, at_most, cap},
    kept::Failed,
    rollout::Rollout,
    share::Share,
    slots::SlotUse,
    trim,
};
use crate::{
    Action, DeleteReason, Member, ReadinessLoss, State,
    model::{pending_write::Write, revision::KeptMember},
    plan::{
        collection::{Collection, Entry, Staleness},
        context::Context,
    },
};

/// Bounds the memory of one plan, whatever `size` says. The next reconcile creates more.
const MOST_CREATES: usize = 100_000;

pub(crate) struct Resizer<'a, 's> {
    pub pool: &'s Context<'a, 's>,
    pub members: &'s Collection<'a>,
    pub tally: &'s Tally,
    pub breaker: &'s Breaker,
    pub slot_use: &'s SlotUse,
    pub rollout: &'s Rollout<'a>,
    pub readiness_loss: Option<&'s ReadinessLoss>,
    pub share: Option<&'s Share<'a>>,
}

enum Branch<'a> {
    DeleteStuck(Vec<Entry<'a>>),
    MakeRoom(Vec<Action<'a>>),
    WaitForBudget,
    Create(Vec<Action<'a>>),
    DeleteFailed(Failed<'a>),
    GiveUp(Vec<Action<'a>>),
    Trim(usize),
    FreeSlot(&'a Member),
    TrimStale(&'a Member),
    ReplaceStale,
}

impl<'a> Resizer<'a, '_> {
    /// Also returns the failed member that is to be kept from now on, if there is one.
    pub fn resize(&self, budget: &mut Budget) -> (Vec<Action<'a>>, Option<KeptMember>) {
        let actions = match self.branch(*budget) {
            Branch::WaitForBudget => Vec::new(),
            Branch::Create(actions) | Branch::MakeRoom(actions) | Branch::GiveUp(actions) => actions,
            // That spends no budget, since each only goes from provisioning to deleting.
            Branch::DeleteStuck(stuck) => stuck.iter().map(|entry| self.delete_failed(entry)).collect(),
            Branch::DeleteFailed(Failed { doomed, no_longer_kept, newly_kept }) => {
                let kept = no_longer_kept.map(|member| self.delete_with_cause(member, Some("it is no longer kept")));
                let deletes = kept.into_iter().chain(doomed.iter().map(|entry| self.delete_failed(entry)));
                return (budget.spend(deletes), newly_kept);
            }
            Branch::Trim(excess) => {
                let doomed = trim::choose(self.pool, self.members, self.tally, self.rollout, excess);
                budget.spend(doomed.into_iter().map(|member| Action::delete(member, DeleteReason::Excess)))
            }
            Branch::FreeSlot(member) => vec![Action::delete(member, DeleteReason::Stale)],
            Branch::TrimStale(member) => budget.spend([Action::delete(member, DeleteReason::Excess)]),
            Branch::ReplaceStale => self.replace_stale(budget),
        };
        (actions, None)
    }

    pub(super) fn delete_failed(&self, entry: &Entry<'a>) -> Action<'a> {
        if entry.stale == Some(Staleness::Restored) {
            return Action::delete(entry.member, DeleteReason::Restored);
        }
        self.delete_with_cause(entry.member, (entry.reported != State::Failed).then_some("it was not ready"))
    }

    fn delete_with_cause(&self, member: &'a Member, otherwise: Option<&str>) -> Action<'a> {
        let cause = self.members.message(member).or(otherwise).map(Into::into);
        Action::Delete { member, reason: DeleteReason::Failed, keep: Vec::new(), cause }
    }

    /// A good member is given up only for a replacement that the API server is known to accept.
    fn replace_stale(&self, budget: &mut Budget) -> Vec<Action<'a>> {
        let mut deletes = self.rollout.replace_stale(self.pool).peekable();
        let Some(first) = deletes.peek().and_then(Action::deleted_member) else { return Vec::new() };
        if !self.pool.observed.needs_dry_run || self.has_member_of_this_spec() {
            return budget.spend(deletes);
        }
        if !self.pool.pending_writes.are_all_due(Write::DryRun) {
            return Vec::new();
        }
        let own_slot = first.slot_name().filter(|slot| self.pool.slots.get(slot).is_some());
        vec![Action::DryRun { slot: own_slot.or(self.pool.slots.first_name()).map(Into::into) }]
    }

    fn has_member_of_this_spec(&self) -> bool {
        self.members.unclaimed.iter().any(|entry| matches!(entry.stale, None | Some(Staleness::TooOld)))
    }

    fn branch(&self, budget: Budget) -> Branch<'a> {
        let stuck = self.stuck();
        if !stuck.is_empty() {
            return Branch::DeleteStuck(stuck);
        }
        let creates = if self.pool.falls_back() { self.fallback_creates(budget) } else { self.creates(budget) };
        let (evictions, failed) = (self.make_room(budget), self.keep_latest(self.failed()));
        let has_failed = !failed.doomed.is_empty() || failed.no_longer_kept.is_some() || failed.newly_kept.is_some();
        let excess = self.tally.drift - self.rollout.allowed_surplus - self.unsettled();
        if !creates.is_empty() {
            Branch::Create(creates)
        } else if !evictions.is_empty() {
            Branch::MakeRoom(evictions)
        } else if budget.left() > 0 && has_failed {
            Branch::DeleteFailed(failed)
        } else if let Some(deletes) = self.share.map(Share::deletes).filter(|deletes| !deletes.is_empty()) {
            Branch::GiveUp(deletes)
        } else if budget.left() == 0 {
            Branch::WaitForBudget
        } else if excess > 0 {
            Branch::Trim(at_most(excess))
        } else if let Some(member) = self.member_in_the_way() {
            Branch::FreeSlot(member)
        } else if let Some(member) = self.stale_member_for_nobody() {
            Branch::TrimStale(member)
        } else {
            Branch::ReplaceStale
        }
    }

    fn creates(&self, budget: Budget) -> Vec<Action<'a>> {
        // A member that leaves a slot is replaced on that slot, once it is gone.
        let wanted = (self.lack() - self.slot_use.awaited).min(self.room()).min(cap(self.breaker.creates_allowed()));
        self.slots_for(at_most(wanted).min(budget.left())).map(|slot| Action::Create { slot }).collect()
    }

    pub(super) fn slots_for(&self, members: usize) -> impl Iterator<Item = Option<String>> + use<> {
        if members == 0 { Vec::new() } else { self.slot_use.choose(self.pool, members.min(MOST_CREATES)) }.into_iter()
    }

    /// How many more members `maxSize`, the free slots and a shared limit allow.
    pub(super) fn room(&self) -> i64 {
        self.tally.headroom.min(cap(self.slot_use.free)).min(cap(self.share.map(|share| share.room)))
    }

    pub(super) fn is_out_of_quota(&self) -> bool {
        self.pool.observed.refusal.is_some_and(|refusal| refusal.throttle.is_some())
    }

    /// Whether fewer members are built or on their way than this many claims need.
    pub(super) fn claims_lack_members(&self, claims: u32) -> bool {
        let coming = self.members.unclaimed.iter().filter(|entry| entry.state != State::Failed && !entry.is_trial);
        claims > 0 && claims > as_count(coming.count() + self.pool.creating.len())
    }

    /// Only when the pool is short, and nothing that is under way could change that.
    fn member_in_the_way(&self) -> Option<&'a Member> {
        let counts = self.tally.counts;
        let is_busy = counts.provisioning + counts.deleting > 0 || !self.pool.pending_writes.is_empty();
        if self.tally.drift >= 0 || self.slot_use.free != Some(0) || is_busy {
            return None;
        }
        self.rollout.member_in_the_way(self.pool)
    }

    /// A stale member that is counted for a claim which takes none. While the rollout is held, nothing else would make the
    /// pool build for that claim.
    fn stale_member_for_nobody(&self) -> Option<&'a Member> {
        let (Tally { counts, waiting, takes_any, .. }, pool) = (self.tally, self.pool);
        let is_held = self.breaker.holds_rollout() || pool.is_paused() || self.rollout.deferred > 0;
        if waiting == takes_any || !is_held || !pool.policy.is_valid() || !pool.pending_writes.is_empty() {
            return None;
        }
        let available = self.members.stale_entries().filter(|entry| entry.state.is_provisioned());
        let spare = available.skip(pool.target.size().saturating_add(*takes_any) as usize).map(|entry| entry.member);
        spare.filter(|_| counts.deleting == 0).find(|member| pool.pending_writes.may_try(Write::Delete, &member.name))
    }

    /// Members that count toward `drift`, but that may not exist, or not for long. They are no reason to trim others.
    fn unsettled(&self) -> i64 {
        let Context { observed, creating, pending_writes, .. } = self.pool;
        let leaving =
            self.members.unclaimed.iter().filter(|entry| pending_writes.is_in_flight(Write::Delete, entry.name()));
        let leaving = if pending_writes.is_empty() { 0 } else { leaving.count() };
        as_count(leaving + creating.len() + observed.altered.len()).into()
    }

    /// Stale members that never worked and can't finish. They go at once, unless the rollout is held by its owner. Those
    /// of a version that was given up go even then.
    fn stuck(&self) -> Vec<Entry<'a>> {
        let policy = self.pool.policy;
        if self.tally.counts.provisioning == 0 || !policy.is_valid() {
            return Vec::new();
        }
        let versions = &self.pool.versions;
        self.deletable(|entry| {
            let is_held = self.pool.is_paused() || (policy.deferred_by.is_some() && !entry.ignores_deferral);
            let is_abandoned = || entry.state == State::Provisioning && versions.is_abandoned(policy, entry.member);
            (entry.stuck && !is_held) || (versions.has_abandoned() && is_abandoned())
        })
    }

    fn failed(&self) -> Vec<Entry<'a>> {
        if self.tally.counts.failed == 0 {
            return Vec::new();
        }
        let is_chosen = |entry: &Entry<'_>| self.readiness_loss.is_some_and(|loss| loss.member == entry.name());
        self.deletable(|entry| entry.state == State::Failed && (!entry.lost_readiness || is_chosen(entry)))
    }

    fn deletable(&self, is_doomed: impl Fn(&Entry<'a>) -> bool) -> Vec<Entry<'a>> {
        let doomed = self.members.unclaimed.iter().filter(|entry| is_doomed(entry)).copied();
        self.pool.pending_writes.deletable(doomed, Entry::name)
    }

    /// How many members the pool is short of, surge included.
    pub fn lack(&self) -> i64 {
        if self.pool.policy.is_valid() { (self.rollout.surge - self.tally.drift).max(0) } else { 0 }
    }
}

/// Deletes the unclaimed members of a pool that is being deleted.
pub(crate) fn drain<'a>(pool: &Context<'a, '_>, members: &Collection<'a>, budget: &mut Budget) -> Vec<Action<'a>> {
    let delete = |member| Action::delete(member, DeleteReason::PoolDeleted);
    let others = members.unclaimed.iter().filter(|entry| !is_endless(pool, entry));
    let others = pool.pending_writes.deletable(others, |entry| entry.name());
    let others = budget.spend(others.into_iter().map(|entry| delete(entry.member)));
    endless_members(pool, members).map(delete).chain(others).collect()
}

/// Members that can't finish and never time out, newest first. They would hold their share of the budget for ever.
/// Deleting one spends none, since it only goes from provisioning to deleting.
pub(crate) fn endless_members<'a>(
    pool: &Context<'a, '_>,
    members: &Collection<'a>,
) -> impl Iterator<Item = &'a Member> {
    let stuck = members.unclaimed.iter().rev().filter(|entry| is_endless(pool, entry)).map(|entry| entry.member);
    pool.pending_writes.deletable(stuck, |member| &member.name).into_iter()
}

fn is_endless(pool: &Context<'_, '_>, entry @ Entry { member, state, proven, .. }: &Entry<'_>) -> bool {
    let cannot_complete = pool.refusal().is_some() || !pool.policy.is_valid() || pool.policy.deleting;
    let is_abandoned = pool.policy.deleting && (member.is_unreadable() || member.paused || entry.stage.is_some());
    *state == State::Provisioning
        && (member.throttle.is_some()
            || is_abandoned
            || (entry.is_blocked() && !proven)
            || (member.is_incomplete() && cannot_complete))
}

#[cfg(test)]
mod tests {
    use crate::Fault;
    use crate::model::pending_write::Write;
    use crate::plan::testing::*;

    #[test]
    fn trim_stale_first_reorders_within_each_group_only() {
        let mut pool = Pool::new(1, &["m0 ready", "m1 ready old", "m2 standby"]);
        assert_eq!(pool.actions(), ["delete m2 Excess", "delete m0 Excess"]);
        pool.policy.options.trim_stale_first = true;
        assert_eq!(pool.actions(), ["delete m2 Excess", "delete m1 Excess"]);
    }

    #[test]
    fn provisioning_members_of_one_second_are_trimmed_by_name() {
        let mut pool = Pool::new(1, &["a provisioning", "b provisioning", "c provisioning"]);
        pool.member("c").created = at(1);
        assert_eq!(pool.actions(), ["delete b Excess", "delete c Excess"]);
    }

    #[test]
    fn an_invalid_pool_binds_and_releases_but_neither_creates_nor_rolls() {
        let mut pool = Pool::new(1, &["m0 ready old", "m1 ready old", "m2 ready"]);
        pool.policy.problems.push("a dependency is missing".into());
        pool.mark("m2", "gone");
        pool.claim("c");
        assert_eq!(pool.actions(), ["bind m0 c", "delete m2 Released"]);
        pool.policy.size = 5;
        assert_eq!(pool.actions(), ["bind m0 c", "delete m2 Released"]);
    }

    #[test]
    fn a_deleted_pool_drains_within_budget_and_waits_for_its_claims() {
        let mut pool = Pool::new(5, &["m0 ready", "m1 ready", "m2 ready"]);
        pool.policy.deleting = true;
        pool.policy.max_concurrent = Some(1);
        pool.bound("m0", "holder");
        pool.claim("late");
        assert_eq!(pool.actions(), ["delete m1 PoolDeleted"]);
        pool.members.truncate(1);
        assert!(!pool.with_plan(|plan| plan.drained));
        pool.members.clear();
        assert!(pool.with_plan(|plan| plan.drained));
    }

    #[test]
    fn a_deleted_pool_drains_even_if_its_spec_cannot_be_read() {
        let mut pool = Pool::new(0, &["m0 ready"]);
        pool.policy.visibility = crate::Visibility::Claims;
        assert!(pool.actions().is_empty());
        pool.policy.deleting = true;
        assert_eq!(pool.actions(), ["delete m0 PoolDeleted"]);
    }

    #[test]
    fn a_throttled_member_makes_way_for_the_release_that_it_may_be_waiting_for() {
        let mut pool = Pool::new(1, &["m0 ready", "m1 provisioning"]);
        pool.policy.max_concurrent = Some(1);
        pool.mark("m0", "gone");
        assert!(pool.actions().is_empty());
        pool.member("m1").throttle = crate::Throttle::parse("exceeded quota").map(Box::new);
        assert_eq!(pool.actions(), ["delete m1 Excess"]);
        pool.members.pop();
        assert_eq!(pool.actions(), ["delete m0 Released"]);
    }

    #[test]
    fn a_timeout_counts_from_the_loss_of_readiness_and_not_while_throttled() {
        let mut pool = Pool::new(1, &["m0 provisioning"]);
        pool.policy.provision_timeout = Some(seconds(60));
        assert_eq!(pool.actions(), ["delete m0 Failed"]);
        pool.member("m0").since = at(NOW - 10);
        assert_eq!(pool.with_plan(|plan| (plan.actions.len(), plan.wake)), (0, Some(at(NOW + 50))));
        pool.member("m0").since = at(0);
        pool.member("m0").throttle = crate::Throttle::parse("exceeded quota").map(Box::new);
        assert!(pool.actions().is_empty());
    }

    #[test]
    fn a_create_in_flight_counts_toward_size_and_the_caps_but_not_in_the_status() {
        let mut pool = Pool::new(2, &[]);
        pool.in_flight(Write::Create, "m0");
        assert_eq!((pool.actions(), pool.with_plan(|plan| plan.status.counts.total())), (vec!["create".into()], 0));
        pool.policy.max_size = Some(1);
        assert!(pool.actions().is_empty());
    }

    #[test]
    fn failed_members_that_cannot_be_deleted_are_replaced_but_only_up_to_the_size() {
        let mut pool = Pool::new(1, &["m0 failed old"]);
        pool.refuse(Write::Delete, "m0");
        assert_eq!(pool.actions(), ["create"]);
        let mut pool = Pool::new(1, &["m0 failed old", "m1 failed old"]);
        pool.refuse(Write::Delete, "m0");
        pool.refuse(Write::Delete, "m1");
        assert!(pool.actions().is_empty());
    }

    #[test]
    fn a_member_that_cannot_be_read_never_times_out() {
        let mut pool = Pool::new(1, &["m0 provisioning"]);
        pool.policy.provision_timeout = Some(seconds(1));
        pool.member("m0").fault = Some(Fault::Unreadable);
        assert!(pool.actions().is_empty());
    }
}
