//! Step 4: the first branch that applies.

use super::{Draft, at_most, cap, count};
use crate::{Action, DeleteReason, Member, State, collection::Entry};

/// Bounds the memory of one plan, whatever `size` says. The next reconcile creates more.
const MOST_CREATES: i64 = 100_000;

impl<'a> Draft<'a, '_> {
    pub(super) fn resize(&mut self) {
        let lack = if self.policy.is_valid() { (self.rollout.surge - self.drift).max(0) } else { 0 };
        self.plan.lacking = self.plan.lacking.saturating_add(count(at_most(lack)));
        // A member that leaves a slot is replaced on that slot, once it is gone.
        let creatable = (lack - self.vacancy.awaited).min(self.room());
        let excess = self.drift - self.rollout.allowance;

        if self.budget <= 0 {
        } else if creatable > 0 {
            self.create(creatable.min(self.budget).min(MOST_CREATES));
        } else if self.counts().failed > 0 {
            let failed = self.members.in_state(State::Failed).map(|entry| entry.member).collect();
            self.delete(failed, DeleteReason::Failed);
        } else if excess > 0 {
            self.trim(at_most(excess));
        } else {
            self.replace_stale();
        }
    }

    /// How many more members `maxSize` allows.
    pub(super) fn headroom(&self) -> i64 {
        cap(self.policy.max_size) - i64::from(self.counts().total())
    }

    fn room(&self) -> i64 {
        self.headroom().min(cap(self.vacancy.free)).min(cap(self.breaker.creates_allowed))
    }

    fn create(&mut self, number: i64) {
        let slots = self.choose_slots(at_most(number));
        self.plan.actions.extend(slots.into_iter().map(|slot| Action::Create { slot }));
    }

    /// Deletes what is least use to a claim: provisioning (newest first), then standby, then ready (oldest first).
    fn trim(&mut self, excess: usize) {
        let mut doomed = self.stale_members_to_spare();
        doomed.truncate(excess);
        let excess = excess - doomed.len();
        self.delete(doomed, DeleteReason::Excess);

        let mut groups: [Vec<&Entry<'a>>; 3] = [
            self.members.in_state(State::Provisioning).rev().collect(),
            self.members.in_state(State::Standby).collect(),
            self.members.in_state(State::Ready).collect(),
        ];
        // Newest first still breaks ties by name, so the reversed ties are turned back.
        let same_second = |a: &&Entry<'_>, b: &&Entry<'_>| a.member.created.timestamp() == b.member.created.timestamp();
        groups[0].chunk_by_mut(same_second).for_each(<[_]>::reverse);
        if self.policy.options.trim_stale_first {
            for group in &mut groups {
                group.sort_by_key(|entry| entry.stale.is_none());
            }
        }
        let doomed = groups.iter().flatten().take(excess).map(|entry| entry.member).collect();
        self.delete(doomed, DeleteReason::Excess);
    }

    pub(super) fn drain(&mut self) {
        self.delete_stuck(usize::MAX, DeleteReason::PoolDeleted);
        self.delete(self.members.unclaimed.iter().map(|entry| entry.member).collect(), DeleteReason::PoolDeleted);
    }

    /// Deletes members that can't finish and never time out, newest first, since they would hold their share of the
    /// budget for ever. That spends none: each only goes from provisioning to deleting.
    pub(super) fn delete_stuck(&mut self, most: usize, reason: DeleteReason) {
        let cannot_complete = self.observed.refusal.is_some() || !self.policy.is_valid() || self.policy.deleting;
        let members = self.members.in_state(State::Provisioning).rev().map(|entry| entry.member);
        let stuck: Vec<&Member> =
            members.filter(|it| it.throttle.is_some() || (it.incomplete && cannot_complete)).take(most).collect();
        let budget = std::mem::replace(&mut self.budget, count(stuck.len()).into());
        self.delete(stuck, reason);
        self.budget = budget;
    }
}

#[cfg(test)]
mod tests {
    use super::super::testing::*;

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
