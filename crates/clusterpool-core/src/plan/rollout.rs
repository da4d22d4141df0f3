//! The last branch of step 4: which stale members go.

use std::collections::HashSet;

use super::{Draft, at_most, count};
use crate::{DeleteReason, Member, Slots, State, Strategy, collection::Entry};

#[derive(Default)]
pub(super) struct Rollout<'a> {
    /// Stale members that may be replaced, in order.
    pub candidates: Vec<Entry<'a>>,
    /// Stale members that wait only because updates are deferred.
    pub deferred: u32,
    /// How far `drift` may exceed zero before members are trimmed.
    pub allowance: i64,
    /// How far above zero `drift` should be brought.
    pub surge: i64,
    /// Whether a replacement is built on the slot of the member that it replaces.
    pub reuses_slots: bool,
    /// How many available members may go.
    spare: i64,
}

impl<'a> Draft<'a, '_> {
    pub(super) fn replace_stale(&mut self) {
        let doomed = match self.policy.strategy {
            _ if self.rollout_is_held() => return,
            // One stale member per quiet reconcile.
            Strategy::Slow if self.is_quiet() => self.rollout.candidates.iter().take(1).map(|it| it.member).collect(),
            Strategy::Slow => return,
            Strategy::Rolling { .. } => self.stale_members_to_spare(),
        };
        self.delete(doomed, DeleteReason::Stale);
    }

    fn is_quiet(&self) -> bool {
        self.drift == 0 && self.counts().provisioning == 0
    }

    fn rollout_is_held(&self) -> bool {
        self.policy.paused || !self.policy.is_valid() || self.breaker.holds_rollout
    }

    /// Under `Rolling`, the stale members that can go without breaking `maxUnavailable`.
    pub(super) fn stale_members_to_spare(&self) -> Vec<&'a Member> {
        if self.policy.strategy == Strategy::Slow || self.rollout_is_held() {
            return Vec::new();
        }
        let mut spare = self.rollout.spare;
        let affordable = |entry: &&Entry<'a>| {
            let cost = i64::from(entry.state.is_provisioned());
            let affordable = spare >= cost;
            spare -= if affordable { cost } else { 0 };
            affordable
        };
        self.rollout.candidates.iter().filter(affordable).map(|entry| entry.member).collect()
    }

    pub(super) fn survey_rollout(&mut self) {
        if self.counts().stale == 0 {
            return;
        }
        let waiting = self.claims.waiting.len();
        let spoken_for: HashSet<_> =
            self.members.in_power_order().take(waiting).map(|entry| std::ptr::from_ref(entry.member)).collect();
        let is_free = |entry: &Entry<'_>| waiting == 0 || !spoken_for.contains(&std::ptr::from_ref(entry.member));
        let stale = self.members.stale_entries().filter(|entry| entry.state != State::Failed && is_free(entry));
        let is_due = |entry: &Entry<'_>| {
            let asleep = entry.state == State::Standby && !entry.wanted_awake;
            self.policy.deferred_by.is_none() || asleep || entry.overdue
        };
        let (candidates, deferred): (Vec<Entry<'a>>, Vec<_>) = stale.copied().partition(is_due);
        self.rollout.deferred = count(deferred.len());
        self.rollout.candidates = candidates;

        let has_slots = !matches!(self.policy.slots, Slots::None);
        let Strategy::Rolling { max_surge, max_unavailable } = self.policy.strategy else {
            self.rollout.reuses_slots = has_slots;
            return;
        };
        let size = self.policy.size;
        let max_surge = max_surge.rounded_up(size);
        let mut max_unavailable = max_unavailable.rounded_down(size);
        let prefers_reuse = has_slots && max_unavailable > 0;
        // Reuse and surge never run at once: whichever is under way finishes first.
        if prefers_reuse && self.drift > 0 {
            max_unavailable = 0;
        }
        self.rollout.reuses_slots = prefers_reuse && self.drift <= 0;
        let surges = !prefers_reuse && self.vacancy.reserved.is_empty() && !self.policy.paused;

        let candidates = count(self.rollout.candidates.len());
        self.rollout.allowance = max_surge.min((candidates + self.rollout.deferred).into());
        self.rollout.surge = if surges { max_surge.min(candidates.into()) } else { 0 };
        let available = at_most(self.counts().available().into()).saturating_sub(waiting);
        self.rollout.spare = i64::from(count(available)) - (i64::from(size) - max_unavailable).max(0);
    }
}

#[cfg(test)]
mod tests {
    use super::super::testing::*;
    use crate::{Amount, Slot, Slots, Strategy};

    #[test]
    fn a_quiet_reconcile_deletes_one_stale_member_unknown_first_then_oldest() {
        assert_eq!(Pool::new(2, &["m0 ready old", "m1 ready old"]).actions(), ["delete m0 Stale"]);
        assert_eq!(Pool::new(2, &["m0 ready old", "m1 ready unknown"]).actions(), ["delete m1 Stale"]);
    }

    #[test]
    fn a_reconcile_that_is_not_quiet_deletes_nothing_as_stale() {
        assert!(Pool::new(2, &["m0 ready old", "m1 provisioning"]).actions().is_empty());
        assert_eq!(Pool::new(3, &["m0 ready old", "m1 ready"]).actions(), ["create"]);
    }

    #[test]
    fn a_member_past_max_age_goes_after_other_versions() {
        let mut pool = Pool::new(2, &["m0 ready", "m1 ready old"]);
        pool.policy.max_age = Some(seconds(NOW));
        assert_eq!(pool.actions(), ["delete m1 Stale"]);
        pool.member("m1").version = Some(CURRENT.into());
        assert_eq!(pool.actions(), ["delete m0 Stale"]);
        assert_eq!(pool.with_plan(|plan| plan.wake), Some(at(NOW + 1)));
    }

    #[test]
    fn a_surge_member_is_ready_before_a_stale_one_goes() {
        assert_eq!(Pool::new(1, &["m0 ready old"]).rolling(1, 0).actions(), ["create"]);
        assert!(Pool::new(1, &["m0 ready old", "m1 provisioning"]).rolling(1, 0).actions().is_empty());
        assert_eq!(Pool::new(1, &["m0 ready old", "m1 ready"]).rolling(1, 0).actions(), ["delete m0 Stale"]);
    }

    #[test]
    fn a_percentage_rounds_up_for_surge_and_down_for_unavailable() {
        let mut pool = Pool::new(3, &["m0 ready old", "m1 ready old", "m2 ready old"]);
        pool.policy.strategy = Strategy::Rolling { max_surge: Amount::Percent(50), max_unavailable: Amount::Count(0) };
        assert_eq!(pool.actions(), ["create", "create"]);
        pool.policy.strategy = Strategy::Rolling { max_surge: Amount::Count(0), max_unavailable: Amount::Percent(50) };
        assert_eq!(pool.actions(), ["delete m0 Stale"]);
    }

    #[test]
    fn a_rolling_pool_that_shrinks_trims_stale_members_first() {
        let pool = Pool::new(1, &["m0 ready", "m1 ready", "m2 ready old"]).rolling(1, 0);
        assert_eq!(pool.actions(), ["delete m2 Excess"]);
    }

    #[test]
    fn pausing_stops_all_stale_deletion_and_keeps_a_surge_member() {
        for mut pool in
            [Pool::new(1, &["m0 standby old"]), Pool::new(1, &["m0 standby old", "m1 standby"]).rolling(1, 0)]
        {
            pool.policy.running_count = Some(0);
            pool.policy.max_age = Some(seconds(1));
            pool.policy.paused = true;
            assert!(pool.actions().is_empty());
            assert_eq!(pool.condition("Progressing").reason, "Paused");
        }
    }

    fn deferred(size: u32, members: &[&str]) -> Pool {
        let mut pool = Pool::new(size, members);
        pool.policy.deferred_by = Some("Secret install".into());
        pool
    }

    #[test]
    fn a_deferred_edit_disturbs_no_running_member_and_says_who_waits() {
        for pool in [
            deferred(2, &["m0 ready old", "m1 ready old"]),
            deferred(2, &["m0 ready old", "m1 ready old"]).rolling(1, 1),
        ] {
            assert!(pool.actions().is_empty());
            let condition = pool.condition("UpdateDeferred");
            assert_eq!(condition.status, Some(true));
            assert_eq!(condition.message, "Secret install defers updates; stale members waiting: 2");
        }
    }

    #[test]
    fn a_deferred_member_is_replaced_when_it_is_asleep_failed_or_claimed() {
        let mut pool = deferred(2, &["m0 ready old", "m1 standby old"]);
        pool.policy.running_count = Some(1);
        assert_eq!(pool.actions(), ["delete m1 Stale"]);
        assert_eq!(deferred(1, &["m0 failed old"]).actions(), ["delete m0 Failed"]);
        let mut pool = deferred(1, &["m0 ready old"]);
        pool.claim("c");
        assert_eq!(pool.actions(), ["bind m0 c", "create"]);
    }

    #[test]
    fn deferral_holds_back_neither_max_age_nor_a_withdrawn_slot() {
        let mut pool = deferred(1, &["m0 ready old"]);
        pool.policy.max_age = Some(seconds(1));
        assert_eq!(pool.actions(), ["delete m0 Stale"]);
        let mut pool = deferred(1, &["m0 ready old @a"]);
        pool.policy.slots = Slots::Inventory(vec![Slot::new("a", "edited")]);
        assert!(pool.actions().is_empty());
        pool.policy.slots = Slots::Inventory(vec![Slot::new("b", "")]);
        assert_eq!(pool.actions(), ["delete m0 Stale"]);
    }
}
