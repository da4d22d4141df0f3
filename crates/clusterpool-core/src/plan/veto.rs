//! Actions that are right, but not yet safe.

use std::fmt;

use crate::{Action, Claim, DeleteReason, Memory, Plan};

/// What must be stored before an action is carried out.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Veto {
    /// Its member. Until then, the claim's owner can edit which one it names.
    MemberNotShown,
    /// That it is lost, which takes a live read of its member.
    LossNotShown,
    /// The pool's finalizer, which will clean up what is created.
    NoFinalizer,
    /// The pool's memory of why a member is deleted, since nothing else will show that once the member is gone.
    MemoryNotStored,
}

/// What a pool's own object holds, for [`Plan::veto`].
#[derive(Debug, Clone)]
pub struct StoredState {
    /// The memory in its status.
    pub memory: Memory,
    /// Its status names the kind of each retained companion, so that none is forgotten in a swap.
    pub has_retained_kinds: bool,
    /// Writes of its status keep failing.
    pub is_status_refused: bool,
    /// Its finalizer is as it should be.
    pub has_finalizer: bool,
}

impl StoredState {
    /// Whether it holds all that the plan wants remembered.
    pub fn holds(&self, memory: &Memory) -> bool {
        memory.is_stored_as(&self.memory) && (memory.swapping.is_empty() || self.has_retained_kinds)
    }
}

impl Plan<'_> {
    /// Why one of its actions must wait for a write to the pool, if it must.
    pub fn veto(&self, action: &Action<'_>, stored: &StoredState) -> Option<Veto> {
        match action {
            Action::Create { .. } | Action::CreateLastGood { .. } | Action::Complete { .. }
                if !stored.has_finalizer =>
            {
                Some(Veto::NoFinalizer)
            }
            Action::Delete {
                member,
                reason: DeleteReason::Stale | DeleteReason::Failed | DeleteReason::GivenUp,
                ..
            } => {
                // A refused status must not stop the pool. But each restart would then cost another member that has
                // only lost readiness, so that one waits.
                let has_lost_readiness =
                    self.memory.readiness_loss.as_ref().is_some_and(|loss| loss.member == member.name);
                let may_go_unrecorded = stored.is_status_refused
                    && (!has_lost_readiness || stored.memory.readiness_loss == self.memory.readiness_loss);
                (!stored.holds(&self.memory) && !may_go_unrecorded).then_some(Veto::MemoryNotStored)
            }
            _ => None,
        }
    }
}

impl fmt::Display for Veto {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::MemberNotShown => "the claim's status must first show its member",
            Self::LossNotShown => "the claim's status must first show that it is lost",
            Self::NoFinalizer => "the pool must first have the finalizer that will clean up",
            Self::MemoryNotStored => "the pool's status must first record the reason for the deletion",
        })
    }
}

impl Action<'_> {
    /// Why this action must wait for a later plan, if it must. `claim_named` finds a claim in the pool's namespace.
    pub fn veto<'c>(&self, claim_named: impl Fn(&str) -> Option<&'c Claim>) -> Option<Veto> {
        match self {
            Self::Grant { claim, .. } => claim.in_status.is_none().then_some(Veto::MemberNotShown),
            Self::Delete { member, reason: DeleteReason::Duplicate, .. } => {
                let claim = member.mark.as_ref().and_then(|mark| claim_named(&mark.claim));
                let shown = claim.and_then(|claim| claim.in_status.as_ref());
                shown.is_none_or(|shown| shown.names(member)).then_some(Veto::MemberNotShown)
            }
            Self::Revoke { grant } => {
                claim_named(&grant.claim).is_some_and(|claim| grant.is_for(claim)).then_some(Veto::LossNotShown)
            }
            _ => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Grant, plan::testing::Pool};

    fn vetoes(pool: &Pool) -> Vec<Option<Veto>> {
        let claim_named = |name: &str| pool.claims.iter().find(|claim| claim.name == name);
        pool.with_plan(|plan| plan.actions.iter().map(|action| action.veto(claim_named)).collect())
    }

    #[test]
    fn a_grant_and_the_delete_of_a_duplicate_wait_until_the_claim_is_shown_its_member() {
        let mut pool = Pool::new(0, &["m0 ready", "m1 ready"]);
        pool.mark("m0", "c");
        pool.bound("m1", "c").has_subjects = true;
        assert_eq!(vetoes(&pool), [None, None]);
        pool.claims[0].in_status = None;
        assert_eq!(vetoes(&pool), [Some(Veto::MemberNotShown); 2]);
    }

    #[test]
    fn access_is_revoked_only_from_a_claim_that_is_gone_or_shown_as_lost() {
        let mut pool = Pool::new(0, &["m0 ready"]);
        pool.bound("m0", "c");
        pool.members.clear();
        pool.grants.push(Grant { claim: "c".into(), claim_uid: "uid-c".into(), ..Grant::default() });
        assert_eq!(vetoes(&pool), [Some(Veto::LossNotShown)]);
        pool.claims[0].lost = true;
        assert_eq!(vetoes(&pool), [None]);
        pool.claims.clear();
        assert_eq!(vetoes(&pool), [None]);
    }
}
