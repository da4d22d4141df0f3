//! Step 1: who holds what, who gets a member now, and whose member is released.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    time::Duration,
};

use super::{
    cross_namespace,
    expiry::{lifetime_is_over, lifetime_is_over_without_member, pending_timeout_is_over},
    marks::{Marks, is_marked_for, takes_back},
    queue, turns,
};
use crate::{
    Action, Claim, DeleteReason, ExpireReason, Mark, Member, Standing, Time, Visibility, Wait,
    model::{
        memory::Starvation,
        pending_write::Write,
        time::{Timer, after},
    },
    plan::{collection::Collection, context::Context},
};

/// A claim that moved to another pool causes no event here, so its old mark is looked at again after this long.
const MOVED_CLAIM_RECHECK: Duration = Duration::from_secs(30);

/// What became of the claims, and of the members marked for them.
#[derive(Default)]
pub(crate) struct ClaimsPlan<'a> {
    pub actions: Vec<Action<'a>>,
    /// For every claim but those that wait.
    pub standings: Vec<(&'a Claim, Standing<'a>)>,
    /// Claims still pending after binding, in the order that they are served.
    pub waiting: Vec<&'a Claim>,
    /// Claims that have a member marked for them, but whose binding is held up.
    pub half_bound: Vec<&'a Claim>,
    /// How many cross-namespace claims wait outside the queue, as for their cap. Nothing is built or woken for them.
    pub held_back: usize,
    pub starvation: Starvation,
    pub turns: BTreeMap<String, Time>,
    /// Marked members that no claim holds, and that are not safe to delete.
    pub kept: Vec<&'a Member>,
    /// Marked members that no claim holds, and why they can go.
    pub releasable: Vec<(&'a Member, DeleteReason)>,
}

/// Settles every claim, then gives ready members to pending ones.
pub(crate) fn bind<'a>(pool: &Context<'a, '_>, members: &Collection<'a>, timer: &mut Timer) -> ClaimsPlan<'a> {
    let Context { policy, observed, .. } = pool;
    let marks = Marks::new(&members.claimed);
    let with_access: HashSet<_> = observed.claims_with_access.iter().copied().collect();
    let mut plan = ClaimsPlan::default();
    for &claim in observed.claims.iter().filter(|claim| !claim.deleting) {
        if claim.is_cross_namespace && (claim.pairing().is_some() || marks.first_for(claim).is_some()) {
            let settled = cross_namespace::settle(pool, claim, &marks, with_access.contains(claim.uid.as_str()), timer);
            plan.actions.extend(settled.action);
            plan.standings.extend(settled.standing.map(|standing| (claim, standing)));
            plan.half_bound.extend(settled.is_half_bound.then_some(claim));
        } else if claim.pairing().is_none() {
            let half_bound = marks.first_for(claim).or_else(|| partly_marked(pool, members, claim));
            plan.settle_unbound(pool, claim, half_bound.filter(|_| policy.visibility.has_pool()), timer);
        } else if policy.visibility.sees_members() && policy.visibility.has_pool() {
            let named = marks.named_by(claim);
            let needs_access = claim.has_subjects || named.is_some_and(|member| member.has_own_namespace);
            let has_access = !needs_access || with_access.contains(claim.uid.as_str());
            plan.settle_committed(pool, claim, named, has_access, timer);
        } else if let Some(bound_at) = claim.bound_at
            && has_expired(pool, claim, marks.first_for(claim), bound_at, timer)
        {
            plan.actions.push(Action::Expire { claim, reason: ExpireReason::Lifetime });
        }
    }
    if policy.visibility.sees_members() || policy.visibility == Visibility::NoPool {
        let leaving = observed
            .claims
            .iter()
            .filter(|claim| claim.is_cross_namespace && claim.deleting && claim.in_status.is_some());
        plan.standings.extend(leaving.map(|&claim| (claim, Standing::Lost { expires: None })));
        plan.revoke_grants(pool);
    }
    if policy.visibility.sees_members() {
        plan.find_releasable(pool, members, &marks);
        plan.actions.extend(cross_namespace::expire_moved(pool, &marks, timer));
        if !observed.moved_claims.is_empty() {
            timer.wake_at(after(timer.now, MOVED_CLAIM_RECHECK));
        }
    }
    let line = turns::line_up(observed, &pool.pending_writes, members, std::mem::take(&mut plan.waiting), pool.now);
    plan.held_back = line.held_back.iter().filter(|(_, wait)| *wait != Wait::NoSuchPool).count();
    plan.standings
        .extend(line.held_back.into_iter().map(|(claim, wait)| (claim, Standing::Pending { wait, place: 0 })));
    (plan.waiting, plan.turns) = (line.queue, line.turns);
    if policy.is_suspended() {
        plan.actions.retain(|action| matches!(action, Action::Revoke { .. }));
    } else if !policy.deleting && policy.visibility.has_pool() {
        let served = queue::serve(pool, members, std::mem::take(&mut plan.waiting));
        plan.actions.extend(served.binds);
        (plan.waiting, plan.starvation) = (served.waiting, served.starvation);
    }
    plan
}

fn has_expired(
    pool: &Context<'_, '_>,
    claim: &Claim,
    held: Option<&Member>,
    bound_at: Time,
    timer: &mut Timer,
) -> bool {
    match held {
        Some(_) => lifetime_is_over(pool, claim, bound_at, timer),
        None => lifetime_is_over_without_member(pool, claim, bound_at, timer),
    }
}

/// The member on which only half of the claim's mark was stored. The claim stays with it, or it would spoil them all.
fn partly_marked<'a>(pool: &Context<'a, '_>, members: &Collection<'a>, claim: &Claim) -> Option<&'a Member> {
    pool.pending_writes.get(Write::Bind, &claim.name)?;
    let is_half = |mark: &Mark| {
        (mark.claim == claim.name && mark.claim_uid.is_empty())
            || (mark.claim.is_empty() && mark.claim_uid == claim.uid)
    };
    members.claimed().find(|member| {
        member.mark.as_deref().is_some_and(is_half) && pool.pending_writes.has_failed(Write::Mark, &member.name)
    })
}

impl<'a> ClaimsPlan<'a> {
    fn settle_unbound(
        &mut self,
        pool: &Context<'a, '_>,
        claim: &'a Claim,
        half_bound: Option<&'a Member>,
        timer: &mut Timer,
    ) {
        let may_write = !pool.policy.is_suspended();
        if pending_timeout_is_over(pool, claim, timer) {
            self.actions.push(Action::Expire { claim, reason: ExpireReason::PendingTimeout });
        } else if let Some(member) = half_bound {
            if may_write
                && pool.pending_writes.is_due(Write::Bind, &claim.name)
                && !pool.pending_writes.is_busy(&member.name)
            {
                self.actions.push(Action::Bind { member, claim });
            } else {
                self.half_bound.push(claim);
            }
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
        if let Some(member) =
            named.filter(|member| member.mark.as_ref().is_some_and(|mark| takes_back(pool, claim, mark)))
        {
            return self.actions.push(Action::Restore { member, claim });
        }
        let held = named.filter(|member| is_marked_for(member, claim));
        let bound_at = held.and_then(|member| member.mark.as_ref()?.bound_at).or(claim.bound_at);
        let bound_at = bound_at.unwrap_or(claim.created);
        let expires = pool.policy.present_expiry(claim, bound_at, timer.now);
        if has_expired(pool, claim, held, bound_at, timer) {
            return self.actions.push(Action::Expire { claim, reason: ExpireReason::Lifetime });
        }
        // Something stripped the member's mark. Only the status, which its owner can't edit, earns the claim another.
        if let Some(member) = named.filter(|member| member.mark.is_none() && claim.in_status.is_some()) {
            return self.actions.push(Action::Bind { member, claim });
        }
        match (held, &claim.in_annotation) {
            // The claim's owner stripped its annotations.
            (Some(member), None) => self.actions.push(Action::Bind { member, claim }),
            (Some(member), Some(pairing)) if pairing.names(member) => {
                if !granted && member.has_own_namespace {
                    self.actions.push(Action::CopyKubeconfig { member, claim });
                } else if !granted {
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
        // A cross-namespace claim's owner could keep its member for ever with a finalizer.
        let claims = pool
            .observed
            .claims
            .iter()
            .chain(&pool.observed.moved_claims)
            .filter(|claim| !(claim.is_cross_namespace && claim.deleting));
        let moved: HashSet<_> = pool.observed.moved_claims.iter().map(|claim| claim.name.as_str()).collect();
        let claims: HashMap<_, _> = claims.map(|claim| (claim.name.as_str(), *claim)).collect();
        for member in members.claimed() {
            let Some(mark) = member.mark.as_ref().filter(|mark| !mark.external) else { continue };
            match claims.get(mark.claim.as_str()) {
                Some(claim) if is_marked_for(member, claim) => {
                    let is_duplicate = if claim.is_cross_namespace && !moved.contains(claim.name.as_str()) {
                        marks.held_by(claim).is_none_or(|held| held.name != member.name)
                    } else {
                        marks.holds_another(claim, member)
                    };
                    if is_duplicate {
                        self.releasable.push((member, DeleteReason::Duplicate));
                    }
                }
                // A team's claim for another pool was not restored from this one's, whatever it names.
                Some(claim)
                    if takes_back(pool, claim, mark)
                        && claim.pairing().is_some_and(|pair| pair.names(member))
                        && !(claim.is_cross_namespace && moved.contains(claim.name.as_str())) => {}
                // No claim can take a member back once the pool's maximum has passed.
                _ if mark.deadline.is_some_and(|deadline| deadline <= pool.now) => {
                    self.releasable.push((member, DeleteReason::Released));
                }
                // No live read could confirm that the claim of such a member is gone for good.
                _ if mark.restored || mark.claim.is_empty() || mark.claim_uid.is_empty() => self.kept.push(member),
                _ => self.releasable.push((member, DeleteReason::Released)),
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use crate::Mode;
    use crate::model::pending_write::Write;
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
        pool.policy.mode = Mode::Paused;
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
        pool.bound("m1", "c").in_annotation = Some(Pairing::new("m0", None));
        assert_eq!(pool.actions(), ["delete m0 Duplicate"]);
        assert_eq!(pool.standings(), ["c lost"]);
    }

    #[test]
    fn a_claim_that_lost_its_member_is_not_shown_a_duplicate() {
        for is_cross_namespace in [false, true] {
            let mut pool = Pool::new(0, &["m0 ready", "m1 ready"]);
            pool.mark("m0", "c");
            pool.bound("m1", "c").is_cross_namespace = is_cross_namespace;
            pool.members.pop();
            assert_eq!(pool.actions(), ["delete m0 Duplicate"]);
            assert_eq!(pool.standings(), ["c lost"]);
        }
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
        pool.policy.visibility = crate::Visibility::NoPool;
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

    #[test]
    fn a_new_limit_counts_from_the_edit_and_never_lengthens_a_claim() {
        let expiry = |told| {
            let mut pool = Pool::new(0, &["m0 ready"]);
            pool.policy.maximum_lifetime = Some(seconds(10));
            pool.bound("m0", "c").status_expiry = Some(told);
            pool.with_plan(|plan| plan.wake)
        };
        assert_eq!(expiry(crate::Deadline::Never), Some(at(NOW + 10)));
        assert_eq!(expiry(crate::Deadline::At(at(NOW + 99))), Some(at(NOW + 10)));
        assert_eq!(expiry(crate::Deadline::At(at(NOW + 3))), Some(at(NOW + 3)));
    }

    #[test]
    fn a_claim_whose_mark_was_refused_takes_another_member_or_is_told_why() {
        let mut pool = Pool::new(1, &["m0 ready", "m1 ready"]);
        pool.claim("c");
        pool.refuse(Write::Mark, "m0");
        pool.refuse(Write::Bind, "c").retry_at = at(NOW);
        assert_eq!(pool.actions(), ["bind m1 c"]);
        pool.refuse(Write::Mark, "m1");
        assert_eq!(pool.standings(), ["c BindRefused 1"]);
        pool.claim("untried");
        assert_eq!(pool.actions()[0], "bind m0 untried");
    }

    #[test]
    fn a_renewed_claim_gets_one_lifetime_of_grace_after_an_outage_but_none_past_the_maximum() {
        let mut pool = Pool::new(0, &["m0 ready", "m1 ready"]);
        pool.api_regained = Some(at(NOW - 1));
        pool.bound("m0", "plain").lifetime = Some(seconds(10));
        let renewed = pool.bound("m1", "renewed");
        (renewed.lifetime, renewed.renewal) = (Some(seconds(10)), Some(seconds(10)));
        assert_eq!(
            (pool.actions(), pool.with_plan(|plan| plan.wake)),
            (vec!["expire plain".into()], Some(at(NOW + 9)))
        );
        pool.policy.maximum_lifetime = Some(seconds(NOW));
        assert_eq!(pool.actions(), ["expire plain", "expire renewed"]);
    }
}
