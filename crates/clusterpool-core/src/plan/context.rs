//! What every step may read, and none may change.

use super::target::Target;
use crate::{Companion, Member, Observed, Policy, policy::SlotIndex};

pub(super) struct Context<'a, 'p> {
    pub policy: &'p Policy,
    pub observed: &'p Observed<'a>,
    pub slots: SlotIndex<'p>,
    pub target: Target,
}

impl<'a, 'p> Context<'a, 'p> {
    pub fn new(policy: &'p Policy, observed: &'p Observed<'a>) -> Self {
        Self { policy, observed, slots: SlotIndex::new(&policy.slots), target: Target::of(policy) }
    }

    /// Whether the next member on the companion's slot could use it as it is.
    pub fn is_reusable(&self, companion: &Companion) -> bool {
        let slot = companion.slot.as_ref().and_then(|slot| self.slots.get(slot));
        let current = slot.zip(companion.retained.as_ref()).is_some_and(|(slot, spec)| slot.retained.contains(spec));
        current && !companion.deleting
    }

    pub fn reusable_companions(&self, member: &Member) -> Vec<&'a Companion> {
        let companions = self.observed.companions.iter().copied();
        companions.filter(|companion| companion.belongs_to(member) && self.is_reusable(companion)).collect()
    }
}
