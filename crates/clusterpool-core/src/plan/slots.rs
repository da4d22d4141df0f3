//! Which slots are free, and which wait for the replacement of their last member.

use std::collections::{BTreeSet, HashSet};

use super::{Draft, count};
use crate::{Companion, Member, Slots, State};

#[derive(Default)]
pub(super) struct Vacancy {
    /// How many slots are free. Unset if there is no limit.
    pub free: Option<u32>,
    /// Slots in mid-swap.
    pub reserved: BTreeSet<String>,
    /// How many of those can't be built on yet.
    pub awaited: i64,
    /// Slots on which a spare companion will be used.
    pub wants_spares: HashSet<String>,
    taken: HashSet<String>,
}

impl<'a> Draft<'a, '_> {
    pub(super) fn survey_slots(&mut self) {
        if matches!(self.policy.slots, Slots::None) {
            self.plan.memory.swapping.clear();
            self.plan.memory.failed_slots.clear();
            return;
        }
        self.remember_failed_slots();
        let observed = self.observed;
        let held: HashSet<_> = observed.members.iter().filter_map(|member| member.slot_name()).collect();
        let leaving: HashSet<_> = self.members.deleting().filter_map(Member::slot_name).collect();
        let (spares, others): (Vec<&Companion>, Vec<_>) =
            observed.companions.iter().partition(|companion| companion.key.is_none() && self.is_reusable(companion));

        // A swap is over once its slot has a new member, or the pool no longer needs one.
        let swapping = observed.memory.swapping.iter().chain(spares.iter().filter_map(|spare| spare.slot.as_ref()));
        let is_open = |slot: &&String| {
            let unfilled = leaving.contains(slot.as_str()) || !held.contains(slot.as_str());
            unfilled && self.drift < 0 && self.slots.get(slot).is_some()
        };
        let reserved: BTreeSet<String> = swapping.filter(is_open).cloned().collect();

        let companions = others.iter().filter_map(|companion| companion.slot.as_deref());
        let grants = observed.grants.iter().filter_map(|grant| grant.slot.as_deref());
        let taken: HashSet<_> = held.into_iter().chain(companions).chain(grants).map(str::to_owned).collect();
        let unfinished = self.members.in_state(State::Provisioning).filter(|entry| entry.member.incomplete);
        let unfinished = unfinished.filter_map(|entry| entry.member.slot_name()).map(str::to_owned);

        self.plan.memory.swapping.clone_from(&reserved);
        self.vacancy = Vacancy {
            free: match &self.policy.slots {
                Slots::Inventory(slots) => Some(count(slots.iter().filter(|slot| !taken.contains(&slot.name)).count())),
                _ => None,
            },
            awaited: count(reserved.iter().filter(|slot| taken.contains(*slot)).count()).into(),
            wants_spares: unfinished.chain(reserved.iter().cloned()).collect(),
            reserved,
            taken,
        };
    }

    fn remember_failed_slots(&mut self) {
        let failed_slots = &mut self.plan.memory.failed_slots;
        for entry in &self.members.unclaimed {
            match entry.member.slot_name() {
                Some(slot) if entry.state == State::Failed => {
                    _ = failed_slots.insert(slot.into(), entry.member.created)
                }
                Some(slot) if entry.state.is_provisioned() => _ = failed_slots.remove(slot),
                _ => {}
            }
        }
        // Numbered slots are all alike, so none is to blame.
        let is_inventory = matches!(self.policy.slots, Slots::Inventory(_));
        failed_slots.retain(|slot, _| is_inventory && self.slots.get(slot).is_some());
    }

    /// Whether the next member on the companion's slot could use it as it is.
    pub(super) fn is_reusable(&self, companion: &Companion) -> bool {
        let slot = companion.slot.as_ref().and_then(|slot| self.slots.get(slot));
        let current = slot.zip(companion.retained.as_ref()).is_some_and(|(slot, spec)| slot.retained.contains(spec));
        current && !companion.deleting
    }

    /// The best free slots: those in mid-swap first, and those whose members fail or are refused last.
    pub(super) fn choose_slots(&self, number: usize) -> Vec<Option<String>> {
        let refused = self.observed.refusal.map_or(&[][..], |refusal| &refusal.slots);
        let is_free = |slot: &String| !self.vacancy.taken.contains(slot);
        let mut free: Vec<String> = match &self.policy.slots {
            Slots::None => return vec![None; number],
            Slots::Inventory(slots) => slots.iter().map(|slot| slot.name.clone()).filter(is_free).collect(),
            Slots::Numbered(_) => {
                let fresh = (0_u32..).map(|n| n.to_string()).filter(|slot| !self.vacancy.reserved.contains(slot));
                let slots = self.vacancy.reserved.iter().cloned().chain(fresh);
                slots.filter(is_free).take(number + refused.len()).collect()
            }
        };
        free.sort_by_cached_key(|slot| {
            let last_failure = self.plan.memory.failed_slots.get(slot).copied();
            (!self.vacancy.reserved.contains(slot), refused.iter().position(|it| it == slot), last_failure)
        });
        free.into_iter().take(number).map(Some).collect()
    }

    /// Pairs a stale member with its replacement, if slots are reused. Returns the companions to keep for it.
    pub(super) fn begin_swap(&mut self, member: &Member) -> Vec<&'a Companion> {
        let Some(slot) = member.slot_name().filter(|slot| self.rollout.reuses_slots && self.slots.get(slot).is_some())
        else {
            return Vec::new();
        };
        self.plan.memory.swapping.insert(slot.to_owned());
        self.reusable_companions(member)
    }

    pub(super) fn reusable_companions(&self, member: &Member) -> Vec<&'a Companion> {
        let is_its = |companion: &&Companion| companion.key.is_some() && companion.key == member.companion_key;
        self.observed.companions.iter().copied().filter(is_its).filter(|it| self.is_reusable(it)).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::super::testing::*;
    use crate::{Grant, State};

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
