//! Step 4: creates or deletes members, by the first branch that applies.

use super::{
    breaker::Breaker,
    context::Context,
    count::{Budget, Tally, at_most, cap},
    rollout::Rollout,
    slots::Vacancy,
};
use crate::{Action, Collection, DeleteReason, Member, State, collection::Entry};

/// Bounds the memory of one plan, whatever `size` says. The next reconcile creates more.
const MOST_CREATES: usize = 100_000;

pub(super) struct Sizing<'a, 's> {
    pub pool: &'s Context<'a, 's>,
    pub members: &'s Collection<'a>,
    pub tally: &'s Tally,
    pub breaker: &'s Breaker,
    pub vacancy: &'s Vacancy,
    pub rollout: &'s Rollout<'a>,
}

enum Branch {
    WaitForBudget,
    Create(usize),
    DeleteFailed,
    Trim(usize),
    ReplaceStale,
}

impl<'a> Sizing<'a, '_> {
    pub fn resize(&self, budget: &mut Budget) -> Vec<Action<'a>> {
        match self.branch(*budget) {
            Branch::WaitForBudget => Vec::new(),
            Branch::Create(number) => {
                let slots = self.vacancy.choose(self.pool, number.min(budget.left()).min(MOST_CREATES));
                slots.into_iter().map(|slot| Action::Create { slot }).collect()
            }
            Branch::DeleteFailed => {
                let failed = self.members.in_state(State::Failed);
                budget.spend(failed.map(|entry| Action::delete(entry.member, DeleteReason::Failed)))
            }
            Branch::Trim(excess) => {
                let doomed = self.in_trimming_order().take(excess);
                budget.spend(doomed.map(|member| Action::delete(member, DeleteReason::Excess)))
            }
            Branch::ReplaceStale => budget.spend(self.rollout.replace_stale(self.pool, self.tally)),
        }
    }

    fn branch(&self, budget: Budget) -> Branch {
        let room = self.tally.headroom.min(cap(self.vacancy.free)).min(cap(self.breaker.creates_allowed));
        // A member that leaves a slot is replaced on that slot, once it is gone.
        let creatable = (self.lack() - self.vacancy.awaited).min(room);
        let excess = self.tally.drift - self.rollout.allowance;
        if budget.left() == 0 {
            Branch::WaitForBudget
        } else if creatable > 0 {
            Branch::Create(at_most(creatable))
        } else if self.tally.counts.failed > 0 {
            Branch::DeleteFailed
        } else if excess > 0 {
            Branch::Trim(at_most(excess))
        } else {
            Branch::ReplaceStale
        }
    }

    /// How many members the pool is short of, surge included.
    pub fn lack(&self) -> i64 {
        if self.pool.policy.is_valid() { (self.rollout.surge - self.tally.drift).max(0) } else { 0 }
    }

    /// Stale members that a rollout can spare, then what is least use to a claim: provisioning (newest first), then
    /// standby, then ready (oldest first).
    fn in_trimming_order(&self) -> impl Iterator<Item = &'a Member> {
        let mut groups: [Vec<&Entry<'a>>; 3] = [
            self.members.in_state(State::Provisioning).rev().collect(),
            self.members.in_state(State::Standby).collect(),
            self.members.in_state(State::Ready).collect(),
        ];
        // Newest first still breaks ties by name, so the reversed ties are turned back.
        let same_second = |a: &&Entry<'_>, b: &&Entry<'_>| a.member.created.timestamp() == b.member.created.timestamp();
        groups[0].chunk_by_mut(same_second).for_each(<[_]>::reverse);
        if self.pool.policy.options.trim_stale_first {
            for group in &mut groups {
                group.sort_by_key(|entry| entry.stale.is_none());
            }
        }
        let spared = self.rollout.stale_members_to_spare(self.pool);
        let is_spared: std::collections::HashSet<_> = spared.iter().map(|member| member.name.as_str()).collect();
        let others = groups.into_iter().flatten().map(|entry| entry.member);
        spared.into_iter().chain(others.filter(move |member| !is_spared.contains(member.name.as_str())))
    }
}

/// Deletes the unclaimed members of a pool that is being deleted.
pub(super) fn drain<'a>(pool: &Context<'a, '_>, members: &Collection<'a>, budget: &mut Budget) -> Vec<Action<'a>> {
    let delete = |member| Action::delete(member, DeleteReason::PoolDeleted);
    let others = members.unclaimed.iter().filter(|entry| !is_stuck(pool, entry));
    let others = budget.spend(others.map(|entry| delete(entry.member)));
    stuck_members(pool, members).map(delete).chain(others).collect()
}

/// Members that can't finish and never time out, newest first. They would hold their share of the budget for ever.
/// Deleting one spends none, since it only goes from provisioning to deleting.
pub(super) fn stuck_members<'a>(pool: &Context<'a, '_>, members: &Collection<'a>) -> impl Iterator<Item = &'a Member> {
    members.unclaimed.iter().rev().filter(|entry| is_stuck(pool, entry)).map(|entry| entry.member)
}

fn is_stuck(pool: &Context<'_, '_>, Entry { member, state, .. }: &Entry<'_>) -> bool {
    let cannot_complete = pool.observed.refusal.is_some() || !pool.policy.is_valid() || pool.policy.deleting;
    *state == State::Provisioning && (member.throttle.is_some() || (member.incomplete && cannot_complete))
}

#[cfg(test)]
mod tests {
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
        pool.policy.scope = crate::Scope::Claims;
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
}
