//! Companions: finishing those of new members, and removing those that no member will use.

use std::collections::HashMap;

use super::{Draft, count};
use crate::{Action, DeleteReason, Scope, State, time::after};

impl Draft<'_, '_> {
    /// A member whose companions wait for quota, or were never tried, has all the time it needs.
    pub(super) fn fail_members_whose_companions_are_refused(&mut self) {
        let refused = self.observed.refusal.is_some_and(|refusal| refusal.throttle.is_none());
        let Some(timeout) = self.policy.provision_timeout.filter(|_| refused) else { return };
        for entry in self.members.unclaimed.iter_mut().filter(|entry| entry.member.incomplete) {
            if self.members.timer.reached(after(entry.member.since, timeout)) {
                entry.state = State::Failed;
                // It still counts, so that the refusal which fails it stands until it is deleted.
                self.plan.lacking += 1;
            }
        }
    }

    pub(super) fn tend_companions(&mut self) {
        if !matches!(self.policy.scope, Scope::Everything | Scope::Claims) {
            return;
        }
        self.complete_members();
        for member in self.members.deleting().filter(|member| member.state != State::Deleting) {
            // A swap was cut short between withdrawing the member and deleting it.
            let keep = self.reusable_companions(member);
            self.plan.actions.push(Action::Delete { member, reason: DeleteReason::Stale, keep });
        }
        if !self.observed.companions.is_empty() {
            self.sweep_companions();
        }
    }

    fn complete_members(&mut self) {
        if !self.policy.is_valid() || self.policy.deleting {
            return;
        }
        let unfinished = self.members.in_state(State::Provisioning).filter(|entry| entry.member.incomplete);
        let unfinished: Vec<_> = unfinished.map(|entry| Action::Complete { member: entry.member }).collect();
        self.plan.lacking = self.plan.lacking.saturating_add(count(unfinished.len()));
        // The newest goes first, so that one member that can never be finished does not stand for them all.
        let tries = self.observed.refusal.map_or(usize::MAX, |it| (it.retry_at <= self.members.timer.now).into());
        self.plan.actions.extend(unfinished.into_iter().rev().take(tries));
    }

    fn sweep_companions(&mut self) {
        if self.observed.companions.is_empty() {
            return;
        }
        let members = self.observed.members.iter();
        let by_key: HashMap<_, _> =
            members.filter_map(|member| Some((member.companion_key.as_ref()?, *member))).collect();
        // An invalid pool's spec says nothing sure about which spares it will want.
        let judges_spares = self.policy.is_valid() || self.policy.deleting;
        for &companion in self.observed.companions.iter().filter(|companion| !companion.deleting) {
            let is_wanted = || {
                self.is_reusable(companion)
                    && companion.slot.as_ref().is_some_and(|slot| self.vacancy.wants_spares.contains(slot))
            };
            let action = match companion.key.as_ref().map(|key| by_key.get(key)) {
                Some(Some(member)) if companion.restored => Action::RestoreCompanion { companion, member },
                Some(None) if !companion.restored => Action::DeleteCompanion { companion },
                None if judges_spares && !is_wanted() => Action::DeleteCompanion { companion },
                _ => continue,
            };
            self.plan.actions.push(action);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::super::testing::*;
    use crate::{Companion, Slot, Slots, State};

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
        pool.member("m0").retiring = true;
        pool.companions[0].key = None;
        assert_eq!(pool.actions(), ["delete m0 Stale"]);
        pool.member("m0").state = State::Deleting;
        assert!(pool.actions().is_empty());
        pool.members.clear();
        assert_eq!(pool.actions(), ["create @0"]);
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
        pool.member("m0").incomplete = true;
        pool.claim("c");
        assert_eq!(pool.actions(), ["complete m0"]);
        pool.policy.version = "v1-next".into();
        assert_eq!(pool.actions(), ["delete m0 Failed"]);
    }
}
