//! The slots that no member of the pool is on, and that can't be used even so.

use std::collections::BTreeSet;

use clusterpool_core::Slots;

use super::pool::PlanInputs;
use crate::{
    Config,
    k8s::{Id, names::slot_member_name},
    spec::Held,
    store::{Index, Scope, Source},
};

/// More than one pass can create.
const NUMBERED_SLOTS_AHEAD: usize = 512;

/// A member that exists or is being created, as far as other slots are concerned.
pub(crate) struct Holder<'a> {
    pub pool: &'a Scope,
    pub name: &'a str,
    pub slot: Option<&'a str>,
    pub held: &'a [Held],
}

impl PlanInputs<'_> {
    /// Finds the slots whose values some member of the namespace's pools holds.
    pub(super) fn read_occupied_slots(&mut self, index: &Index, pool: &Scope) {
        if !index.has_exclusive_values(pool) {
            return;
        }
        let tables = index.member_sources().filter_map(|source| index.table(source));
        for record in tables.flat_map(|table| table.of_pools_in(pool.namespace())) {
            if let Some(stored) = index.accepted_member(record) {
                let slot = stored.member.slot.as_ref().map(|slot| slot.name.as_str());
                self.add_holder(
                    index,
                    pool,
                    &Holder { pool: &record.scope, name: &record.id.name, slot, held: &stored.held },
                );
            }
        }
    }

    /// Returns whether the holder keeps the pool from a slot.
    pub fn add_holder(&mut self, index: &Index, pool: &Scope, holder: &Holder<'_>) -> bool {
        let find = |scope: &Scope| index.pool(scope.pool()?);
        let Some(compiled) = find(pool).and_then(|pool| pool.compiled.as_ref().ok()) else { return false };
        let is_own = holder.pool == pool;
        let is_related = is_own || find(holder.pool).is_none_or(|other| other.deleting);
        let mut occupies = false;
        for place in holder.held.iter().filter_map(|held| compiled.exclusive_values.slot_of(*held, is_related)) {
            let slot = &compiled.spec.inventory[place].name;
            if !(is_own && holder.slot == Some(slot)) {
                self.observed.occupied_slots.entry(slot.clone()).or_insert_with(|| holder.name.into());
                occupies = true;
            }
        }
        occupies
    }

    /// Finds the slots whose member is absent, but is named by a claim and may yet be restored.
    pub(super) fn read_promised_slots(&mut self, index: &Index, config: &Config, pool: &Id, members: &Source) {
        if self.policy.slots == Slots::None {
            return;
        }
        let named = self
            .observed
            .claims
            .iter()
            .filter(|claim| !claim.is_cross_namespace)
            .filter_map(|claim| claim.pairing())
            .map(|pairing| pairing.member.as_str());
        let is_absent = |name: &&str| index.get(members, &index.member_id(&Scope::Pool(pool.clone()), name)).is_none();
        let absent: BTreeSet<&str> = named.filter(is_absent).collect();
        if absent.is_empty() {
            return;
        }
        let slots: Vec<String> = if let Slots::Inventory(slots) = &self.policy.slots {
            slots.iter().map(|slot| slot.name.clone()).collect()
        } else {
            // The lowest free numbers are used first, so no higher one is about to be.
            let in_reach = self.observed.members.len() + 2 * self.observed.claims.len() + NUMBERED_SLOTS_AHEAD;
            (0..in_reach).map(|number| number.to_string()).collect()
        };
        let is_promised =
            |slot: &String| absent.contains(slot_member_name(config.domain.as_str(), &pool.name, slot).as_str());
        self.observed.promised_slots = slots.into_iter().filter(is_promised).collect();
    }
}
