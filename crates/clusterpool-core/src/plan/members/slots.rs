//! Which slots are free, and which wait for the replacement of their last member.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use super::count::{Tally, as_count};
use crate::{
    Companion, Member, Slots, State, Time,
    model::pending_write::Write,
    plan::{
        collection::{Collection, Staleness},
        context::Context,
        observed::RemovedMember,
    },
};

/// A swap gives up its slot, and what was kept on it, after this many refusals there.
const REFUSALS_TO_END_A_SWAP: u32 = 3;

#[derive(Default)]
pub(crate) struct SlotUse {
    /// How many slots are free. Unset if there is no limit.
    pub free: Option<u32>,
    /// Slots in mid-swap.
    pub reserved: BTreeSet<String>,
    /// Slots whose swap has begun or ended, if a write that is in flight works.
    pub undecided: BTreeSet<String>,
    /// How many reserved slots can't be built on yet.
    pub awaited: i64,
    /// Slots on which a spare companion will be used.
    pub wants_spares: HashSet<String>,
    /// Slots whose last member failed, with that member's creation time.
    pub failed: BTreeMap<String, Time>,
    taken: HashSet<String>,
}

impl SlotUse {
    pub fn assess(pool: &Context<'_, '_>, members: &Collection<'_>, tally: &Tally) -> Self {
        let Context { policy, observed, .. } = pool;
        if matches!(policy.slots, Slots::None) {
            return Self::default();
        }
        let held: HashSet<_> = observed.members.iter().filter_map(|member| member.slot_name()).collect();
        // A replacement does not wait for ever on the slot of a member that can't be deleted.
        let deleting =
            members.deleting().filter(|member| !pool.pending_writes.has_long_failed(Write::Delete, &member.name));
        let being_deleted = observed
            .members
            .iter()
            .copied()
            .filter(|member| pool.pending_writes.is_in_flight(Write::Delete, &member.name));
        let leaving: HashSet<_> = deleting.filter_map(Member::slot_name).collect();
        let may_be_leaving: HashSet<_> = being_deleted.filter_map(Member::slot_name).collect();
        let creating: Vec<_> = pool.creating.iter().filter_map(|create| create.slot.as_deref()).collect();
        let (spares, others): (Vec<&Companion>, Vec<_>) =
            observed.companions.iter().partition(|companion| companion.key.is_none() && pool.is_reusable(companion));

        // A swap is over once its slot has a new member, or the pool no longer needs one.
        let swapping = observed.memory.swapping.iter().chain(spares.iter().filter_map(|spare| spare.slot.as_ref()));
        let is_open = |slot: &&String| {
            let unfilled = leaving.contains(slot.as_str()) || !held.contains(slot.as_str());
            let is_spoken_for = creating.contains(&slot.as_str())
                || observed.promised_slots.contains(slot)
                || observed.occupied_slots.contains_key(*slot);
            unfilled && tally.drift < 0 && !is_spoken_for && pool.slots.get(slot).is_some()
        };
        let reserved: BTreeSet<String> = swapping.clone().filter(is_open).cloned().collect();
        let is_undecided = |slot: &&String| may_be_leaving.contains(slot.as_str()) || creating.contains(&slot.as_str());
        let undecided: BTreeSet<String> = swapping.filter(is_undecided).cloned().collect();

        let companions = others.iter().filter_map(|companion| companion.slot.as_deref());
        let grants = observed.grants.iter().filter_map(|grant| grant.slot.as_deref());
        let namespaces = observed.namespaces.all.iter().filter_map(|namespace| namespace.slot.as_deref());
        let promised = observed.promised_slots.iter().chain(observed.occupied_slots.keys()).map(String::as_str);
        let promised = promised.chain(creating.iter().copied());
        let taken: HashSet<_> = held
            .into_iter()
            .chain(companions)
            .chain(grants)
            .chain(namespaces)
            .chain(promised)
            .map(str::to_owned)
            .collect();
        let unfinished = members.in_state(State::Provisioning).filter(|entry| entry.member.is_incomplete());
        let unfinished = unfinished.filter_map(|entry| entry.member.slot_name()).map(str::to_owned);

        Self {
            free: match &policy.slots {
                Slots::Inventory(slots) => {
                    Some(as_count(slots.iter().filter(|slot| !taken.contains(&slot.name)).count()))
                }
                Slots::None | Slots::Numbered(_) => None,
            },
            awaited: as_count(reserved.iter().filter(|slot| taken.contains(*slot)).count()).into(),
            wants_spares: unfinished.chain(reserved.iter().chain(&undecided).cloned()).collect(),
            undecided,
            failed: failed_slots(pool, members),
            reserved,
            taken,
        }
    }

    /// The best free slots: those in mid-swap first, and those whose members fail or are refused last.
    pub fn choose(&self, pool: &Context<'_, '_>, number: usize) -> Vec<Option<String>> {
        let keeps_swap = |(slot, refusals): &&(String, u32)| {
            *refusals < REFUSALS_TO_END_A_SWAP && pool.observed.memory.swapping.contains(slot)
        };
        let refused: Vec<_> =
            pool.observed.refused_slots.iter().filter(|it| !keeps_swap(it)).map(|(slot, _)| slot).collect();
        let is_free = |slot: &String| !self.taken.contains(slot);
        let mut free: Vec<String> = match &pool.policy.slots {
            Slots::None => return vec![None; number],
            Slots::Inventory(slots) => slots.iter().map(|slot| slot.name.clone()).filter(is_free).collect(),
            Slots::Numbered(_) => {
                let fresh = (0_u32..).map(|n| n.to_string()).filter(|slot| !self.reserved.contains(slot));
                let slots = self.reserved.iter().cloned().chain(fresh);
                slots.filter(is_free).take(number + refused.len()).collect()
            }
        };
        free.sort_by_cached_key(|slot| {
            let last_refusal = refused.iter().rposition(|refused| *refused == slot);
            // A swap keeps its slot, unless the server has refused that very slot.
            let is_swap = self.reserved.contains(slot) && last_refusal.is_none();
            (!is_swap, last_refusal, self.failed.get(slot).copied())
        });
        free.into_iter().take(number).map(Some).collect()
    }
}

fn failed_slots(pool: &Context<'_, '_>, members: &Collection<'_>) -> BTreeMap<String, Time> {
    // Numbered slots are all alike, so none is to blame.
    if !matches!(pool.policy.slots, Slots::Inventory(_)) {
        return BTreeMap::new();
    }
    let mut failed = pool.observed.memory.failed_slots.clone();
    for entry in &members.unclaimed {
        let Some(slot) = entry.member.slot_name() else { continue };
        if entry.state == State::Failed {
            if entry.stale != Some(Staleness::Restored) {
                failed.insert(slot.into(), entry.member.created);
            }
        } else if entry.is_available() {
            failed.remove(slot);
        }
    }
    for RemovedMember { member, reason, .. } in &pool.observed.removed_members {
        if let Some(slot) = member.slot_name().filter(|_| reason.is_none() && !member.is_proven()) {
            failed.insert(slot.into(), member.created);
        }
    }
    failed.retain(|slot, _| pool.slots.get(slot).is_some());
    failed
}

#[cfg(test)]
mod tests {
    use crate::{Grant, State, plan::testing::*};

    #[test]
    fn a_stale_member_is_replaced_on_its_own_slot_once_it_is_gone() {
        let mut pool = Pool::new(1, &["m0 ready old @b"]).inventory(&["a", "b"]);
        assert_eq!(pool.actions(), ["delete m0 Stale"]);
        pool.remember();
        pool.member("m0").state = State::Deleting;
        assert!(pool.actions().is_empty());
        pool.remember();
        pool.members.clear();
        assert_eq!(pool.actions(), ["create @b"]);
    }

    #[test]
    fn a_surge_member_takes_a_fresh_slot_and_never_during_a_swap() {
        let members = ["m0 ready old @a", "m1 ready old @b"];
        assert_eq!(Pool::new(2, &members).inventory(&["a", "b", "c"]).rolling(1, 0).actions(), ["create @c"]);

        let mut pool = Pool::new(2, &members).inventory(&["a", "b", "c"]).rolling(1, 1);
        assert_eq!(pool.actions(), ["delete m0 Stale"]);
        pool.remember();
        pool.member("m0").state = State::Deleting;
        assert!(pool.rolling(1, 0).actions().is_empty());
    }

    #[test]
    fn a_failed_member_on_the_last_slot_is_deleted_and_its_slot_is_tried_last() {
        assert_eq!(Pool::new(2, &["m0 failed old @a"]).inventory(&["a"]).actions(), ["delete m0 Failed"]);
        let mut pool = Pool::new(1, &["m0 failed old @a"]).inventory(&["a", "b"]);
        pool.remember();
        pool.members.clear();
        pool.policy.size = 2;
        assert_eq!(pool.actions(), ["create @b", "create @a"]);
    }

    #[test]
    fn a_slot_stays_taken_until_the_last_holder_has_lost_access() {
        let mut pool = Pool::new(1, &[]).inventory(&["a"]);
        pool.grants.push(Grant { claim: "c".into(), slot: Some("a".into()), ..Grant::default() });
        assert_eq!(pool.actions(), ["revoke c"]);
    }
}
