//! The last branch of step 4: which stale members go.

use std::collections::HashSet;

use super::{
    breaker::Breaker,
    count::{Tally, as_count, is_undeletable},
    slots::SlotUse,
};
use crate::{
    Action, DeleteReason, Member, Slots, State, Strategy,
    model::pending_write::Write,
    plan::{
        collection::{Collection, Entry},
        context::Context,
    },
};

#[derive(Default)]
pub(crate) struct Rollout<'a> {
    /// Stale members that may be replaced, in order.
    pub candidates: Vec<Entry<'a>>,
    /// Stale members that wait only because updates are deferred.
    pub deferred: u32,
    /// How far `drift` may exceed zero before members are trimmed.
    pub allowed_surplus: i64,
    /// How far above zero `drift` should be brought.
    pub surge: i64,
    /// A pause, a closed window, a problem with the spec or the breaker stops all stale deletion.
    is_held: bool,
    /// The pool has exactly the members that it wants, and all are known to work.
    is_quiet: bool,
    /// Whether a replacement is built on the slot of the member that it replaces.
    reuses_slots: bool,
    /// How many available members may go without breaking `maxUnavailable`.
    removable: i64,
}

impl<'a> Rollout<'a> {
    pub fn replace_stale(&self, pool: &Context<'a, '_>) -> impl Iterator<Item = Action<'a>> {
        let doomed = match pool.policy.strategy {
            // One stale member per quiet reconcile.
            Strategy::Slow if self.is_quiet && !self.is_held => {
                self.deletable(pool).take(1).map(|entry| entry.member).collect()
            }
            Strategy::Slow => Vec::new(),
            Strategy::Rolling { .. } => self.expendable_stale_members(pool),
        };
        doomed.into_iter().map(|member| {
            let is_swap = self.slot_to_reuse(pool, member).is_some();
            let keep = if is_swap { pool.reusable_companions(member) } else { Vec::new() };
            Action::Delete { member, reason: DeleteReason::Stale, keep, cause: None }
        })
    }

    /// A stale member that holds the values of an empty slot, as after two slots have traded their values. If no other
    /// slot is free, the pool would otherwise stay short, and so never be able to spare this member.
    pub fn member_in_the_way(&self, pool: &Context<'a, '_>) -> Option<&'a Member> {
        let may_be_short = match pool.policy.strategy {
            Strategy::Slow => true,
            Strategy::Rolling { max_unavailable, .. } => max_unavailable.rounded_down(pool.target.size()) > 0,
        };
        if self.is_held || !may_be_short {
            return None;
        }
        let is_empty = |slot: &str| pool.observed.members.iter().all(|member| member.slot_name() != Some(slot));
        let blocks_a_slot = |member: &&Member| {
            pool.observed.occupied_slots.iter().any(|(slot, holder)| **holder == member.name && is_empty(slot))
        };
        self.deletable(pool).map(|entry| entry.member).find(blocks_a_slot)
    }

    /// Under `Rolling`, the stale members that can go without breaking `maxUnavailable`.
    pub fn expendable_stale_members(&self, pool: &Context<'a, '_>) -> Vec<&'a Member> {
        if pool.policy.strategy == Strategy::Slow || self.is_held {
            return Vec::new();
        }
        let (mut removable, mut doomed) = (self.removable, Vec::new());
        for entry in self.deletable(pool) {
            // One that has worked may be unready only for a moment, so it is not free to delete.
            let cost = i64::from(entry.proven || entry.member.is_unreadable());
            if cost == 0 || removable >= cost {
                removable -= cost;
                doomed.push(entry.member);
            }
        }
        doomed
    }

    /// The candidates whose delete can be tried now. Those that were refused go last.
    fn deletable(&self, pool: &Context<'a, '_>) -> impl Iterator<Item = &Entry<'a>> {
        let pending_writes = &pool.pending_writes;
        let has_failed = |entry: &Entry<'_>| pending_writes.has_failed(Write::Delete, entry.name());
        let due = self.candidates.iter().filter(|entry| pending_writes.may_try(Write::Delete, entry.name()));
        due.clone().filter(move |entry| !has_failed(entry)).chain(due.filter(move |entry| has_failed(entry)))
    }

    /// The slot on which a stale member's replacement is to be built, if slots are reused.
    pub fn slot_to_reuse<'m>(&self, pool: &Context<'_, '_>, member: &'m Member) -> Option<&'m str> {
        member.slot_name().filter(|slot| self.reuses_slots && pool.slots.get(slot).is_some())
    }

    pub fn assess(
        pool: &Context<'a, '_>,
        members: &Collection<'a>,
        tally: &Tally,
        breaker: &Breaker,
        slot_use: &SlotUse,
    ) -> Self {
        let (policy, counts) = (pool.policy, tally.counts);
        if counts.stale == 0 {
            return Self::default();
        }
        let is_due = |entry: &Entry<'_>| {
            let asleep = entry.state == State::Standby && !entry.wanted_awake;
            policy.deferred_by.is_none() || asleep || entry.ignores_deferral
        };
        let (candidates, deferred): (Vec<_>, Vec<_>) = replaceable(members, tally.takes_any).partition(is_due);
        let has_slots = !matches!(policy.slots, Slots::None);
        let slow = Self {
            candidates,
            deferred: as_count(deferred.len()),
            is_held: pool.is_paused() || !policy.is_valid() || breaker.holds_rollout() || pool.falls_back(),
            is_quiet: is_quiet(pool, members, tally),
            reuses_slots: has_slots,
            ..Self::default()
        };
        let Strategy::Rolling { max_surge, max_unavailable } = policy.strategy else { return slow };
        if pool.falls_back() {
            return slow;
        }

        let size = pool.target.size();
        let (max_surge, max_unavailable) = (max_surge.rounded_up(size), max_unavailable.rounded_down(size));
        // With slots and a maxUnavailable above zero, a member is replaced on its own slot. Otherwise the pool surges. The two
        // never run at once: a surplus shows a surge under way, and a reserved slot shows a swap.
        let prefers_reuse = has_slots && max_unavailable > 0;
        let finishes_surge = prefers_reuse && tally.drift > 0;
        let surges = !prefers_reuse && slot_use.reserved.is_empty() && !pool.is_paused();

        let fewest_available = (i64::from(size) - if finishes_surge { 0 } else { max_unavailable }).max(0);
        let staying = members.unclaimed.iter().filter(|entry| !may_be_leaving(pool, entry));
        let available = as_count(staying.filter(|entry| entry.is_available()).count()).saturating_sub(tally.takes_any);
        let candidates = as_count(slow.candidates.len());
        Self {
            // A surge member stays while the stale one that it stands in for is deferred.
            allowed_surplus: max_surge.min((candidates + slow.deferred).into()),
            surge: if surges { max_surge.min(candidates.into()) } else { 0 },
            reuses_slots: prefers_reuse && !finishes_surge,
            removable: i64::from(available) - fewest_available,
            ..slow
        }
    }
}

/// A delete or a mark that has had no answer may yet land.
fn may_be_leaving(pool: &Context<'_, '_>, entry: &Entry<'_>) -> bool {
    [Write::Delete, Write::Mark].into_iter().any(|write| pool.pending_writes.is_in_flight(write, entry.name()))
}

fn is_quiet(pool: &Context<'_, '_>, members: &Collection<'_>, tally: &Tally) -> bool {
    let is_settled = |entry: &Entry<'_>| {
        // A stale member that was put to sleep before it ever ran is not worth waking to find out.
        let works = entry.is_available() || (entry.state == State::Standby && entry.stale.is_some());
        (works && !may_be_leaving(pool, entry)) || is_undeletable(pool, entry)
    };
    let undeletable = members.unclaimed.iter().filter(|entry| is_undeletable(pool, entry));
    tally.is_full()
        && tally.drift <= 0
        && pool.creating.is_empty()
        && members.unclaimed.iter().all(is_settled)
        && (pool.pending_writes.is_empty() || as_count(undeletable.count()) == tally.written_off)
}

/// Stale members in replacement order, less the failed ones and those that pending claims are about to get.
fn replaceable<'a>(members: &Collection<'a>, pending_claims: u32) -> impl Iterator<Item = Entry<'a>> {
    let spoken_for = members.in_power_order().take(pending_claims as usize);
    let spoken_for: HashSet<_> = spoken_for.map(|entry| std::ptr::from_ref(entry.member)).collect();
    let is_free =
        move |entry: &Entry<'_>| spoken_for.is_empty() || !spoken_for.contains(&std::ptr::from_ref(entry.member));
    members.stale_entries().copied().filter(move |entry| entry.state != State::Failed && is_free(entry))
}

#[cfg(test)]
mod tests {
    use crate::Fault;
    use crate::Mode;
    use crate::model::pending_write::Write;
    use crate::{Amount, Slot, Slots, Strategy, plan::testing::*};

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
            pool.policy.mode = Mode::Paused;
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
            assert_eq!(condition.message, "Secret install defers updates, which holds back 2 stale members");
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

    #[test]
    fn a_stale_member_that_never_worked_and_is_stuck_goes_at_once_unless_the_rollout_is_held() {
        let mut pool = Pool::new(2, &["m0 provisioning old", "m1 provisioning old"]);
        pool.policy.max_concurrent = Some(1);
        assert!(pool.actions().is_empty());
        pool.member("m0").throttle = crate::Throttle::parse("0/3 nodes are available: 3 had taints").map(Box::new);
        pool.member("m1").fault = Some(Fault::NeedsEdit);
        assert_eq!(pool.actions(), ["delete m0 Failed", "delete m1 Failed"]);
        assert_eq!(pool.with_plan(|plan| plan.memory.backoff.clone()), None);
        pool.policy.mode = Mode::Paused;
        assert!(pool.actions().is_empty());
    }

    #[test]
    fn only_members_that_never_worked_go_at_no_cost() {
        let members = ["m0 provisioning old", "m1 provisioning old proven", "m2 provisioning old proven", "m3 ready"];
        assert_eq!(Pool::new(3, &members).rolling(1, 0).actions(), ["delete m0 Stale"]);
    }

    #[test]
    fn a_replacement_that_has_never_run_is_woken_and_counts_only_once_it_has() {
        for mut pool in [
            Pool::new(2, &["m0 standby old", "m1 standby unproven"]),
            Pool::new(1, &["m0 standby old", "m1 standby unproven"]).rolling(1, 0),
        ] {
            pool.policy.running_count = Some(0);
            assert_eq!(pool.actions(), ["resume m1"]);
            pool.member("m1").proven = Some(true);
            assert_eq!(pool.actions(), ["delete m0 Stale"]);
        }
    }

    #[test]
    fn no_member_is_too_old_before_it_has_worked() {
        let mut pool = Pool::new(1, &["m0 provisioning"]).rolling(1, 1);
        pool.policy.max_age = Some(seconds(1));
        assert!(pool.actions().is_empty());
    }

    #[test]
    fn a_refused_delete_is_passed_over_and_one_in_flight_is_waited_for() {
        let mut pool = Pool::new(2, &["m0 ready old", "m1 ready old"]);
        pool.refuse(Write::Delete, "m0");
        assert_eq!(pool.actions(), ["delete m1 Stale"]);
        pool.pending_writes.clear();
        pool.in_flight(Write::Delete, "m0");
        assert!(pool.actions().is_empty() && pool.rolling(0, 1).actions().is_empty());
    }
}
