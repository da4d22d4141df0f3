//! Claims: who holds what, who gets a member now, and whose member is released.

use std::{
    collections::{HashMap, HashSet},
    time::Duration,
};

use super::{Draft, at_most, count};
use crate::{Action, Claim, DeleteReason, ExpireReason, Mark, Member, Scope, Standing, State, Time, time::after};

/// A claim that moved to another pool causes no event here, so its old mark is looked at again after this long.
const MOVED_CLAIM_RECHECK: Duration = Duration::from_secs(30);

#[derive(Default)]
pub(super) struct Ledger<'a> {
    /// Claims still pending after binding, in the order that they are served.
    pub waiting: Vec<&'a Claim>,
    /// Marked members that no claim holds, and that are not safe to delete.
    pub kept: Vec<&'a Member>,
    releasable: Vec<(&'a Member, DeleteReason)>,
}

/// The marked members, found by name and by the name of their claim.
struct Marks<'a> {
    by_name: HashMap<&'a str, &'a Member>,
    by_claim: HashMap<&'a str, Vec<&'a Member>>,
}

impl<'a> Marks<'a> {
    fn new(claimed: &[&'a Member]) -> Self {
        let mut by_claim: HashMap<_, Vec<_>> = HashMap::new();
        for (member, mark) in claimed.iter().filter_map(|member| Some((*member, member.mark.as_ref()?))) {
            by_claim.entry(mark.claim.as_str()).or_default().push(member);
        }
        Self { by_name: claimed.iter().map(|member| (member.name.as_str(), *member)).collect(), by_claim }
    }

    /// The oldest member marked for the claim.
    fn first_for(&self, claim: &Claim) -> Option<&'a Member> {
        self.by_claim.get(claim.name.as_str())?.iter().copied().find(|member| is_marked_for(member, claim))
    }

    /// The marked member that the claim is committed to, whoever it is marked for.
    fn named_by(&self, claim: &Claim) -> Option<&'a Member> {
        let pairing = claim.pairing()?;
        self.by_name.get(pairing.member.as_str()).copied().filter(|member| pairing.names(member))
    }
}

fn is_marked_for(member: &Member, claim: &Claim) -> bool {
    member.mark.as_ref().is_some_and(|mark| !mark.restored && mark.claim == claim.name && mark.claim_uid == claim.uid)
}

fn takes_back(claim: &Claim, mark: &Mark) -> bool {
    let token = claim.pairing().and_then(|pairing| pairing.token.as_ref());
    mark.restored && mark.claim == claim.name && token.is_some() && token == mark.token.as_ref()
}

impl<'a> Draft<'a, '_> {
    /// Step 1: settles every claim, then gives ready members to pending ones.
    pub(super) fn bind(&mut self) {
        let marks = Marks::new(&self.members.claimed);
        let sees_members = matches!(self.policy.scope, Scope::Everything | Scope::Claims);
        let granted: HashSet<_> =
            self.observed.grants.iter().filter(|grant| grant.complete).map(|grant| grant.claim_uid.as_str()).collect();
        for &claim in self.observed.claims.iter().filter(|claim| !claim.deleting) {
            if claim.pairing().is_none() {
                self.settle_unbound(claim, marks.first_for(claim));
            } else if sees_members {
                self.settle_committed(claim, marks.named_by(claim), granted.contains(claim.uid.as_str()));
            } else if let Some(bound_at) = claim.bound_at {
                self.expire_or_wait(claim, bound_at);
            }
        }
        if sees_members {
            self.revoke_grants();
            self.find_releasable(&marks);
        }
        self.claims.waiting.sort_by_key(|claim| claim.queue_key());
        if !self.policy.deleting {
            self.serve_queue();
        }
    }

    fn settle_unbound(&mut self, claim: &'a Claim, half_bound: Option<&'a Member>) {
        if claim.pending_timeout.is_some_and(|timeout| self.members.timer.reached(after(claim.created, timeout))) {
            self.plan.actions.push(Action::Expire { claim, reason: ExpireReason::PendingTimeout });
        } else if let Some(member) = half_bound {
            self.plan.actions.push(Action::Bind { member, claim });
        } else if claim.problem.is_some() {
            self.plan.standings.push((claim, Standing::Pending { wait: crate::Wait::ClaimInvalid, place: 0 }));
        } else {
            self.claims.waiting.push(claim);
        }
    }

    fn settle_committed(&mut self, claim: &'a Claim, named: Option<&'a Member>, granted: bool) {
        if let Some(member) = named.filter(|member| member.mark.as_ref().is_some_and(|mark| takes_back(claim, mark))) {
            return self.plan.actions.push(Action::Restore { member, claim });
        }
        let held = named.filter(|member| is_marked_for(member, claim));
        let bound_at = held.and_then(|member| member.mark.as_ref()?.bound_at).or(claim.bound_at);
        let bound_at = bound_at.unwrap_or(claim.created);
        if self.expire_or_wait(claim, bound_at) {
            return;
        }
        let expires = self.policy.expiry(claim, bound_at);
        match (held, &claim.named) {
            // Its owner stripped its annotations.
            (Some(member), None) => self.plan.actions.push(Action::Bind { member, claim }),
            (Some(member), Some(pairing)) if pairing.names(member) => {
                let granted = granted || !claim.has_subjects;
                if !granted {
                    self.plan.actions.push(Action::Grant { member, claim });
                }
                self.plan.standings.push((claim, Standing::Bound { member, expires, granted }));
            }
            _ => self.plan.standings.push((claim, Standing::Lost { expires })),
        }
    }

    /// Returns whether the claim's lifetime is over.
    fn expire_or_wait(&mut self, claim: &'a Claim, bound_at: Time) -> bool {
        let is_over = self.policy.expiry(claim, bound_at).is_some_and(|expires| self.members.timer.reached(expires));
        self.plan.actions.extend(is_over.then_some(Action::Expire { claim, reason: ExpireReason::Lifetime }));
        is_over
    }

    /// Access ends with the binding, whatever the budget.
    fn revoke_grants(&mut self) {
        if self.observed.grants.is_empty() {
            return;
        }
        let bound = self.plan.standings.iter().filter(|(_, standing)| matches!(standing, Standing::Bound { .. }));
        let bound: HashSet<_> = bound.map(|(claim, _)| claim.uid.as_str()).collect();
        let ended = self.observed.grants.iter().filter(|grant| !bound.contains(grant.claim_uid.as_str()));
        self.plan.actions.extend(ended.map(|grant| Action::Revoke { grant }));
    }

    fn find_releasable(&mut self, marks: &Marks<'a>) {
        let claims = self.observed.claims.iter().chain(&self.observed.moved_claims);
        let claims: HashMap<_, _> = claims.map(|claim| (claim.name.as_str(), *claim)).collect();
        for &member in &self.members.claimed {
            let Some(mark) = &member.mark else { continue };
            match claims.get(mark.claim.as_str()) {
                Some(claim) if is_marked_for(member, claim) => {
                    let holds_another = match &claim.shown {
                        Some(shown) => !shown.names(member),
                        None => {
                            marks.named_by(claim).is_some_and(|it| it.name != member.name && is_marked_for(it, claim))
                        }
                    };
                    if holds_another {
                        self.claims.releasable.push((member, DeleteReason::Duplicate));
                    }
                }
                Some(claim) if takes_back(claim, mark) && claim.pairing().is_some_and(|it| it.names(member)) => {}
                // No live read could confirm that the claim of such a member is gone for good.
                _ if mark.restored || mark.claim.is_empty() || mark.claim_uid.is_empty() => {
                    self.claims.kept.push(member)
                }
                _ => self.claims.releasable.push((member, DeleteReason::Released)),
            }
        }
        if !self.observed.moved_claims.is_empty() {
            self.members.timer.wake_at(after(self.members.timer.now, MOVED_CLAIM_RECHECK));
        }
    }

    fn serve_queue(&mut self) {
        let ready = self.members.in_state(State::Ready);
        let goes_last = |stale: bool| stale && self.policy.options.claim_current_first;
        let first = ready.clone().filter(|entry| !goes_last(entry.stale.is_some()));
        let last = ready.filter(|entry| goes_last(entry.stale.is_some()));
        let taken: Vec<_> = first.chain(last).take(self.claims.waiting.len()).map(|entry| entry.member).collect();

        for (&member, claim) in taken.iter().zip(self.claims.waiting.drain(..taken.len())) {
            self.plan.actions.push(Action::Bind { member, claim });
        }
        self.take_unclaimed(&taken);
        self.members.claimed.extend(taken);
    }

    /// Step 3: deletes members whose claim is gone. A claimed member never returns to the pool.
    pub(super) fn release(&mut self) {
        let releasable = &self.claims.releasable;
        let released = &releasable[..releasable.len().min(at_most(self.budget))];
        self.budget -= i64::from(count(released.len()));
        let deletes = released.iter().map(|&(member, reason)| Action::Delete { member, reason, keep: Vec::new() });
        self.plan.actions.extend(deletes);
        // What a throttled member waits for may be held by the very member that it keeps from being released.
        let is_blocked = released.is_empty() && !releasable.is_empty() && self.members.deleting.is_empty();
        if is_blocked && self.policy.max_concurrent > Some(0) {
            self.delete_stuck(1, DeleteReason::Excess);
        }
    }
}

impl crate::Policy {
    /// When a claim bound at the given time is deleted: after its own lifetime or the default, within the maximum.
    pub fn expiry(&self, claim: &Claim, bound_at: Time) -> Option<Time> {
        let lifetime = claim.lifetime.or(self.default_lifetime).into_iter().chain(self.maximum_lifetime).min()?;
        Some(after(bound_at, lifetime))
    }
}

#[cfg(test)]
mod tests {
    use super::super::testing::*;
    use crate::{Grant, Pairing};

    #[test]
    fn claims_are_served_by_priority_then_age_then_name() {
        let mut pool = Pool::new(0, &["m0 ready", "m1 ready old", "m2 ready"]);
        pool.claim("late").priority = 1;
        pool.claim("b");
        pool.claim("a");
        pool.claim("oldest").created = at(-5);
        assert_eq!(pool.actions(), ["bind m0 late", "bind m1 oldest", "bind m2 a", "create"]);
    }

    #[test]
    fn claim_current_first_passes_over_stale_members() {
        let mut pool = Pool::new(1, &["m0 ready old", "m1 ready"]);
        pool.policy.paused = true;
        pool.policy.options.claim_current_first = true;
        pool.claim("c");
        assert_eq!(pool.actions(), ["bind m1 c"]);
    }

    #[test]
    fn a_half_made_pair_is_completed_with_the_same_member() {
        let mut pool = Pool::new(1, &["m0 ready", "m1 ready"]);
        pool.mark("m1", "c");
        pool.claim("c");
        assert_eq!(pool.actions(), ["bind m1 c"]);
    }

    #[test]
    fn of_two_marked_members_the_one_not_committed_to_goes() {
        let mut pool = Pool::new(0, &["m0 ready", "m1 ready"]);
        pool.mark("m0", "c");
        pool.bound("m1", "c");
        assert_eq!(pool.actions(), ["delete m0 Duplicate"]);
    }

    #[test]
    fn an_edited_claim_never_gains_another_member_or_costs_the_one_it_was_shown() {
        let mut pool = Pool::new(0, &["m0 ready", "m1 ready"]);
        pool.mark("m0", "c");
        pool.bound("m1", "c").named = Some(Pairing::new("m0", None));
        assert_eq!(pool.actions(), ["delete m0 Duplicate"]);
        assert_eq!(pool.standings(), ["c lost"]);
    }

    #[test]
    fn a_later_member_of_the_same_name_is_not_the_one_that_was_shown() {
        let mut pool = Pool::new(0, &["m0 ready"]);
        pool.bound("m0", "c");
        pool.mark("m0", "c").token = Some("another".into());
        assert_eq!(pool.standings(), ["c lost"]);
    }

    #[test]
    fn a_restored_member_is_taken_back_by_its_token_or_else_kept() {
        let mut pool = Pool::new(0, &["m0 ready", "m1 ready"]);
        pool.bound("m0", "c").uid = "new".into();
        pool.mark("m0", "c").restored = true;
        pool.mark("m1", "absent").restored = true;
        assert_eq!(pool.actions(), ["restore m0 c"]);
        assert!(pool.condition("MembersHealthy").message.contains("m1"));
    }

    #[test]
    fn a_lifetime_has_a_default_and_a_maximum() {
        let mut pool = Pool::new(0, &["m0 ready", "m1 ready"]);
        pool.policy.default_lifetime = Some(seconds(NOW + 10));
        pool.policy.maximum_lifetime = Some(seconds(NOW + 20));
        pool.bound("m0", "default");
        pool.bound("m1", "greedy").lifetime = Some(seconds(9999));
        assert_eq!(pool.with_plan(|plan| plan.wake), Some(at(NOW + 10)));
        pool.now = at(NOW + 10);
        assert_eq!(pool.actions(), ["expire default"]);
        pool.now = at(NOW + 20);
        assert_eq!(pool.actions(), ["expire default", "expire greedy"]);
    }

    #[test]
    fn a_claim_expires_even_when_its_pool_is_gone() {
        let mut pool = Pool::new(0, &["m0 ready"]);
        let claim = pool.bound("m0", "c");
        (claim.lifetime, claim.bound_at) = (Some(seconds(1)), Some(at(0)));
        pool.members.clear();
        pool.policy.scope = crate::Scope::NoPool;
        assert_eq!(pool.actions(), ["expire c"]);
    }

    #[test]
    fn access_ends_at_once_while_the_release_waits_for_budget() {
        let mut pool = Pool::new(0, &["m0 ready", "m1 deleting"]);
        pool.policy.max_concurrent = Some(1);
        pool.mark("m0", "gone");
        pool.grants.push(Grant { claim: "gone".into(), claim_uid: "uid-gone".into(), ..Grant::default() });
        assert_eq!(pool.actions(), ["revoke gone"]);
    }

    #[test]
    fn a_deleting_claim_keeps_its_member_until_it_is_gone() {
        let mut pool = Pool::new(0, &["m0 ready"]);
        pool.bound("m0", "c").deleting = true;
        assert!(pool.actions().is_empty());
        pool.claims.clear();
        assert_eq!(pool.actions(), ["delete m0 Released"]);
    }
}
