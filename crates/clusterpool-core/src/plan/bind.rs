//! Step 1: who holds what, who gets a member now, and whose member is released.

use std::{
    collections::{HashMap, HashSet},
    time::Duration,
};

use super::context::Context;
use crate::{
    Action, Claim, Collection, DeleteReason, ExpireReason, Mark, Member, Standing, State, Time, Wait,
    time::{Timer, after},
};

/// A claim that moved to another pool causes no event here, so its old mark is looked at again after this long.
const MOVED_CLAIM_RECHECK: Duration = Duration::from_secs(30);

/// What became of the claims, and of the members marked for them.
#[derive(Default)]
pub(super) struct Ledger<'a> {
    pub actions: Vec<Action<'a>>,
    /// For every claim but those that wait.
    pub standings: Vec<(&'a Claim, Standing<'a>)>,
    /// Claims still pending after binding, in the order that they are served.
    pub waiting: Vec<&'a Claim>,
    /// Marked members that no claim holds, and that are not safe to delete.
    pub kept: Vec<&'a Member>,
    /// Marked members that no claim holds, and why they can go.
    pub releasable: Vec<(&'a Member, DeleteReason)>,
}

/// Settles every claim, then gives ready members to pending ones.
pub(super) fn bind<'a>(pool: &Context<'a, '_>, members: &Collection<'a>, timer: &mut Timer) -> Ledger<'a> {
    let Context { policy, observed, .. } = pool;
    let marks = Marks::new(&members.claimed);
    let complete_grants = observed.grants.iter().filter(|grant| grant.complete);
    let granted: HashSet<_> = complete_grants.map(|grant| grant.claim_uid.as_str()).collect();
    let mut ledger = Ledger::default();
    for &claim in observed.claims.iter().filter(|claim| !claim.deleting) {
        if claim.pairing().is_none() {
            ledger.settle_unbound(claim, marks.first_for(claim), timer);
        } else if policy.scope.sees_members() {
            let has_access = !claim.has_subjects || granted.contains(claim.uid.as_str());
            ledger.settle_committed(pool, claim, marks.named_by(claim), has_access, timer);
        } else if let Some(bound_at) = claim.bound_at
            && is_over(policy.expiry(claim, bound_at), timer)
        {
            ledger.actions.push(Action::Expire { claim, reason: ExpireReason::Lifetime });
        }
    }
    if policy.scope.sees_members() {
        ledger.revoke_grants(pool);
        ledger.find_releasable(pool, members, &marks);
        if !observed.moved_claims.is_empty() {
            timer.wake_at(after(timer.now, MOVED_CLAIM_RECHECK));
        }
    }
    ledger.waiting.sort_by_key(|claim| claim.queue_key());
    if !policy.deleting {
        ledger.serve_queue(pool, members);
    }
    ledger
}

fn is_over(deadline: Option<Time>, timer: &mut Timer) -> bool {
    deadline.is_some_and(|deadline| timer.reached(deadline))
}

impl<'a> Ledger<'a> {
    fn settle_unbound(&mut self, claim: &'a Claim, half_bound: Option<&'a Member>, timer: &mut Timer) {
        if is_over(claim.pending_timeout.map(|timeout| after(claim.created, timeout)), timer) {
            self.actions.push(Action::Expire { claim, reason: ExpireReason::PendingTimeout });
        } else if let Some(member) = half_bound {
            self.actions.push(Action::Bind { member, claim });
        } else if claim.problem.is_some() {
            self.standings.push((claim, Standing::Pending { wait: Wait::ClaimInvalid, place: 0 }));
        } else {
            self.waiting.push(claim);
        }
    }

    fn settle_committed(
        &mut self,
        pool: &Context<'a, '_>,
        claim: &'a Claim,
        named: Option<&'a Member>,
        granted: bool,
        timer: &mut Timer,
    ) {
        if let Some(member) = named.filter(|member| member.mark.as_ref().is_some_and(|mark| takes_back(claim, mark))) {
            return self.actions.push(Action::Restore { member, claim });
        }
        let held = named.filter(|member| is_marked_for(member, claim));
        let bound_at = held.and_then(|member| member.mark.as_ref()?.bound_at).or(claim.bound_at);
        let expires = pool.policy.expiry(claim, bound_at.unwrap_or(claim.created));
        if is_over(expires, timer) {
            return self.actions.push(Action::Expire { claim, reason: ExpireReason::Lifetime });
        }
        match (held, &claim.named) {
            // The claim's owner stripped its annotations.
            (Some(member), None) => self.actions.push(Action::Bind { member, claim }),
            (Some(member), Some(pairing)) if pairing.names(member) => {
                if !granted {
                    self.actions.push(Action::Grant { member, claim });
                }
                self.standings.push((claim, Standing::Bound { member, expires, granted }));
            }
            _ => self.standings.push((claim, Standing::Lost { expires })),
        }
    }

    /// Access ends with the binding, whatever the budget.
    fn revoke_grants(&mut self, pool: &Context<'a, '_>) {
        if pool.observed.grants.is_empty() {
            return;
        }
        let bound = self.standings.iter().filter(|(_, standing)| matches!(standing, Standing::Bound { .. }));
        let bound: HashSet<_> = bound.map(|(claim, _)| claim.uid.as_str()).collect();
        let ended = pool.observed.grants.iter().filter(|grant| !bound.contains(grant.claim_uid.as_str()));
        self.actions.extend(ended.map(|grant| Action::Revoke { grant }));
    }

    fn find_releasable(&mut self, pool: &Context<'a, '_>, members: &Collection<'a>, marks: &Marks<'a>) {
        let claims = pool.observed.claims.iter().chain(&pool.observed.moved_claims);
        let claims: HashMap<_, _> = claims.map(|claim| (claim.name.as_str(), *claim)).collect();
        for member in members.claimed() {
            let Some(mark) = &member.mark else { continue };
            match claims.get(mark.claim.as_str()) {
                Some(claim) if is_marked_for(member, claim) => {
                    if marks.holds_another(claim, member) {
                        self.releasable.push((member, DeleteReason::Duplicate));
                    }
                }
                Some(claim) if takes_back(claim, mark) && claim.pairing().is_some_and(|pair| pair.names(member)) => {}
                // No live read could confirm that the claim of such a member is gone for good.
                _ if mark.restored || mark.claim.is_empty() || mark.claim_uid.is_empty() => self.kept.push(member),
                _ => self.releasable.push((member, DeleteReason::Released)),
            }
        }
    }

    fn serve_queue(&mut self, pool: &Context<'a, '_>, members: &Collection<'a>) {
        let ready = members.in_state(State::Ready);
        let goes_last = |stale: bool| stale && pool.policy.options.claim_current_first;
        let first = ready.clone().filter(|entry| !goes_last(entry.stale.is_some()));
        let last = ready.filter(|entry| goes_last(entry.stale.is_some()));
        let taken: Vec<_> = first.chain(last).take(self.waiting.len()).map(|entry| entry.member).collect();
        for (&member, claim) in taken.iter().zip(self.waiting.drain(..taken.len())) {
            self.actions.push(Action::Bind { member, claim });
        }
    }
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

    /// Whether the claim that `member` is marked for has settled on another member.
    fn holds_another(&self, claim: &Claim, member: &Member) -> bool {
        match &claim.shown {
            Some(shown) => !shown.names(member),
            None => self.named_by(claim).is_some_and(|named| named.name != member.name && is_marked_for(named, claim)),
        }
    }
}

fn is_marked_for(member: &Member, claim: &Claim) -> bool {
    member.mark.as_ref().is_some_and(|mark| !mark.restored && mark.claim == claim.name && mark.claim_uid == claim.uid)
}

fn takes_back(claim: &Claim, mark: &Mark) -> bool {
    let token = claim.pairing().and_then(|pairing| pairing.token.as_ref());
    mark.restored && mark.claim == claim.name && token.is_some() && token == mark.token.as_ref()
}

#[cfg(test)]
mod tests {
    use crate::{Grant, Pairing, plan::testing::*};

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
