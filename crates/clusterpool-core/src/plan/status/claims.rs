//! What each pending claim is waiting for.

use super::findings::Findings;
use crate::{
    Claim, Scope, Standing, Wait,
    plan::count::{at_most, cap},
};

pub(super) fn standings<'a>(findings: &Findings<'a, '_>) -> Vec<(&'a Claim, Standing<'a>)> {
    let Findings { pool, claims, tally, upkeep, .. } = findings;
    if claims.waiting.is_empty() {
        return Vec::new();
    }
    let (policy, counts) = (pool.policy, tally.counts);
    let waking = at_most(counts.standby.into());
    let on_their_way = waking + at_most(counts.provisioning.into());
    let room = at_most(tally.headroom.min(cap(upkeep.vacancy.free)) + i64::from(counts.failed));
    let throttled = findings.shortage().is_some();
    let failing = upkeep.memory.backoff.is_some() || pool.observed.refusal.is_some();
    let wait_behind = |ahead: usize| {
        if policy.scope == Scope::NoPool {
            Wait::NoSuchPool
        } else if policy.deleting {
            Wait::PoolDeleting
        } else if ahead < waking {
            Wait::MemberWaking
        } else if throttled {
            Wait::PoolThrottled
        } else if ahead < on_their_way {
            Wait::MemberProvisioning
        } else if !policy.is_valid() {
            Wait::PoolInvalid
        } else if ahead - on_their_way >= room {
            Wait::PoolAtCapacity
        } else if failing {
            Wait::PoolFailing
        } else {
            Wait::MemberProvisioning
        }
    };
    let queue = claims.waiting.iter().enumerate();
    queue.map(|(ahead, claim)| (*claim, Standing::Pending { wait: wait_behind(ahead), place: ahead + 1 })).collect()
}

#[cfg(test)]
mod tests {
    use crate::plan::testing::*;

    #[test]
    fn each_pending_claim_hears_what_it_waits_for_and_its_place() {
        let mut pool = Pool::new(0, &["m0 standby", "m1 provisioning"]);
        pool.policy.max_size = Some(2);
        for name in ["a", "b", "c"] {
            pool.claim(name);
        }
        assert_eq!(pool.standings(), ["a MemberWaking 1", "b MemberProvisioning 2", "c PoolAtCapacity 3"]);
    }
}
