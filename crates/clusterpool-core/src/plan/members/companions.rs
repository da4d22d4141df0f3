//! Companions: finishing those of new members, and removing those that no member will use.

use std::collections::{HashMap, HashSet};

use super::{count::as_count, slots::SlotUse};
use crate::{
    Action, DeleteReason, State,
    model::{pending_write::Write, time::Timer},
    plan::{collection::Collection, context::Context},
};

#[derive(Default)]
pub(crate) struct Tended<'a> {
    pub actions: Vec<Action<'a>>,
    /// Members that lack companions, whether or not these are tried now, unless theirs alone are refused.
    pub incomplete: u32,
}

/// Times out members whose companions are refused. Those that wait for quota, or were never tried, have no limit.
///
/// Returns how many. They count as lacking: the engine drops a refusal when `lacking` is 0, which would make them
/// healthy again.
pub(crate) fn fail_refused_members(pool: &Context<'_, '_>, members: &mut Collection<'_>, timer: &mut Timer) -> u32 {
    let all_are_refused = pool.refusal().is_some_and(|refusal| refusal.throttle.is_none());
    if !all_are_refused && pool.pending_writes.is_empty() {
        return 0;
    }
    let mut failed = 0;
    for entry in members.unclaimed.iter_mut().filter(|entry| entry.troubled && entry.member.is_incomplete()) {
        let (member, timeout) = (entry.member, pool.policy.provision_timeout);
        let is_refused = all_are_refused || pool.pending_writes.has_failed(Write::Complete, &member.name);
        // One that its provisioner can't finish without them would hold its share of maxConcurrent until its timeout.
        let holds_budget = pool.policy.max_concurrent.is_some() && !member.state.is_provisioned();
        if (holds_budget && pool.pending_writes.has_long_failed(Write::Complete, &member.name))
            || (is_refused && timeout.is_some_and(|timeout| timer.has_elapsed(timeout, member.since)))
        {
            entry.state = State::Failed;
            failed += 1;
        }
    }
    failed
}

pub(crate) fn tend<'a>(pool: &Context<'a, '_>, members: &Collection<'a>, slot_use: &SlotUse) -> Tended<'a> {
    if !pool.policy.visibility.sees_members() {
        return Tended::default();
    }
    let mut tended = complete_members(pool, members);
    for member in members
        .deleting()
        .filter(|member| member.state != State::Deleting && pool.pending_writes.may_try(Write::Delete, &member.name))
    {
        // A swap was cut short between withdrawing the member and deleting it.
        let keep = pool.reusable_companions(member);
        tended.actions.push(Action::Delete { member, reason: DeleteReason::Stale, keep, cause: None });
    }
    // An altered member is not among the members, so its companions would look abandoned.
    if !pool.observed.companions.is_empty() && pool.observed.altered.is_empty() {
        tended.actions.extend(sweep(pool, slot_use));
    }
    tended
}

fn complete_members<'a>(pool: &Context<'a, '_>, members: &Collection<'a>) -> Tended<'a> {
    if !pool.policy.is_valid() || pool.policy.deleting || !pool.policy.visibility.has_pool() {
        return Tended::default();
    }
    let unfinished =
        members.in_state(State::Provisioning).filter(|entry| entry.troubled && entry.member.is_incomplete());
    // While refused, retry only the newest, so that one stuck member can't block the others.
    let tries = pool.refusal().map_or(usize::MAX, |refusal| (refusal.retry_at <= pool.monotonic_now).into());
    Tended {
        incomplete: as_count(
            unfinished.clone().filter(|entry| !pool.pending_writes.is_refused(Write::Complete, entry.name())).count(),
        ),
        actions: unfinished
            .rev()
            .filter(|entry| pool.pending_writes.may_try(Write::Complete, entry.name()))
            .take(tries)
            .map(|entry| Action::Complete { member: entry.member })
            .collect(),
    }
}

fn sweep<'a>(pool: &Context<'a, '_>, slot_use: &SlotUse) -> Vec<Action<'a>> {
    let members = pool.observed.members.iter();
    let by_key: HashMap<_, _> =
        members.clone().filter_map(|member| Some((member.companion_key.as_ref()?, *member))).collect();
    // A retiring member uses what was detached from it until it is gone, and its delete may fail for a long time.
    let retiring = members.filter(|member| member.is_retiring() && member.mark.is_none());
    let in_use: HashSet<_> = retiring.filter_map(|member| member.slot_name()).collect();
    // An invalid pool's spec says nothing sure about which spares it will want.
    let judges_spares = (pool.policy.is_valid() && pool.policy.visibility.has_pool()) || pool.policy.deleting;
    let mut actions = Vec::new();
    for &companion in pool.observed.companions.iter().filter(|companion| !companion.deleting && !companion.foreign) {
        let is_wanted = || {
            companion.slot.as_deref().is_some_and(|slot| {
                in_use.contains(slot) || (pool.is_reusable(companion) && slot_use.wants_spares.contains(slot))
            })
        };
        actions.push(match companion.key.as_ref().map(|key| by_key.get(key)) {
            Some(Some(member)) if companion.restored => Action::RestoreCompanion { companion, member },
            Some(None) if !companion.restored => Action::DeleteCompanion { companion },
            None if judges_spares && !is_wanted() => Action::DeleteCompanion { companion },
            _ => continue,
        });
    }
    actions
}

#[cfg(test)]
mod tests {
    use crate::{Companion, Phase, Slot, Slots, State, model::pending_write::Write, plan::testing::*};

    /// A pool of one with a retained companion `data` on slot 0.
    fn retaining(member: &str) -> Pool {
        let mut pool = Pool::new(1, &[member]);
        pool.policy.slots = Slots::Numbered(Slot { retained: vec!["spec".into()], ..Slot::default() });
        pool.member("m0").companion_key = Some("key".into());
        let (key, slot, retained) = (Some("key".into()), Some("0".into()), Some("spec".into()));
        pool.companions.push(Companion { name: "data".into(), key, slot, retained, ..Companion::default() });
        pool
    }

    #[test]
    fn a_swap_keeps_retained_companions_and_carries_on_from_the_objects_alone() {
        let mut pool = retaining("m0 ready old @0");
        assert_eq!(pool.actions(), ["delete m0 Stale keeping data"]);
        pool.member("m0").phase = Phase::Retiring;
        pool.companions[0].key = None;
        assert_eq!(pool.actions(), ["delete m0 Stale"]);
        pool.member("m0").state = State::Deleting;
        assert!(pool.actions().is_empty());
        pool.members.clear();
        assert_eq!(pool.actions(), ["create @0"]);
    }

    #[test]
    fn a_swap_whose_delete_keeps_failing_still_hands_on_its_companions() {
        let mut pool = retaining("m0 ready old @0");
        pool.policy.max_size = Some(1);
        pool.member("m0").phase = Phase::Retiring;
        pool.companions[0].key = None;
        pool.refuse(Write::Delete, "m0").since = at(NOW - 60);
        assert!(pool.actions().is_empty());
        pool.members.clear();
        pool.pending_writes.clear();
        assert_eq!(pool.actions(), ["create @0"]);
    }

    #[test]
    fn a_spare_that_no_member_will_use_goes_only_after_the_member_that_had_it() {
        let changes: [fn(&mut Pool); 4] = [
            |pool| pool.policy.size = 0,
            |pool| pool.policy.deleting = true,
            |pool| pool.policy.slots = Slots::None,
            |pool| pool.companions[0].retained = Some("earlier spec".into()),
        ];
        for change in changes {
            let mut pool = retaining("m0 ready old @0");
            pool.member("m0").phase = Phase::Retiring;
            pool.companions[0].key = None;
            change(&mut pool);
            let is_deleted = |pool: &Pool| pool.actions().iter().any(|action| action == "delete-companion data");
            assert!(!is_deleted(&pool));
            pool.member("m0").state = State::Deleting;
            assert!(!is_deleted(&pool));
            pool.members.clear();
            assert!(is_deleted(&pool));
        }
    }

    #[test]
    fn the_companions_of_a_claimed_or_failed_member_go_before_its_slot_is_used_again() {
        assert_eq!(retaining("m0 failed old @0").actions(), ["delete m0 Failed"]);
        let mut pool = retaining("m0 ready @0");
        pool.mark("m0", "gone");
        assert_eq!(pool.actions(), ["delete m0 Released", "create @1"]);
        pool.members.clear();
        assert_eq!(pool.actions(), ["create @1", "delete-companion data"]);
    }

    #[test]
    fn a_retained_companion_goes_when_its_own_spec_changes() {
        let mut pool = retaining("m0 ready old @0");
        pool.companions[0].retained = Some("earlier spec".into());
        assert_eq!(pool.actions(), ["delete m0 Stale"]);
    }

    #[test]
    fn a_spare_goes_with_its_slot_or_pool() {
        let changes: [fn(&mut Pool); 3] =
            [|pool| pool.policy.size = 0, |pool| pool.policy.deleting = true, |pool| pool.policy.slots = Slots::None];
        for change in changes {
            let mut pool = retaining("m0 ready @0");
            pool.members.clear();
            pool.companions[0].key = None;
            change(&mut pool);
            assert_eq!(pool.actions().last().unwrap(), "delete-companion data");
        }
    }

    #[test]
    fn a_restored_companion_waits_for_its_member() {
        let mut pool = retaining("m0 ready @0");
        pool.companions[0].restored = true;
        assert_eq!(pool.actions(), ["restore-companion data"]);
        pool.members.clear();
        assert_eq!(pool.actions(), ["create @1"]);
    }

    #[test]
    fn an_unfinished_member_is_completed_before_any_claim_gets_it() {
        let mut pool = Pool::new(0, &["m0 ready"]);
        pool.member("m0").phase = Phase::Incomplete;
        pool.claim("c");
        assert_eq!(pool.actions(), ["complete m0"]);
        pool.policy.version = "v1-next".into();
        assert_eq!(pool.actions(), ["delete m0 Failed"]);
    }
}
