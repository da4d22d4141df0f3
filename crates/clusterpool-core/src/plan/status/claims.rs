//! What each pending claim is waiting for.

use super::findings::{Findings, in_their_words};
use crate::{
    Claim, Standing, State, Wait, Write,
    plan::count::{at_most, cap, is_dead_weight},
    vetting::Verdict,
};

pub(super) fn standings<'a>(findings: &Findings<'a, '_>) -> Vec<(&'a Claim, Standing<'a>)> {
    let Findings { pool, claims, tally, upkeep, .. } = findings;
    if claims.waiting.is_empty() && claims.half_bound.is_empty() {
        return Vec::new();
    }
    let (policy, counts) = (pool.policy, tally.counts);
    let waking = at_most(counts.standby.into());
    let hopeless = findings.members.in_state(State::Provisioning).filter(|entry| is_dead_weight(pool, entry));
    let being_probed = findings.members.in_state(State::Ready).filter(|entry| entry.verdict().is_some());
    let on_their_way = waking + being_probed.count() + at_most(counts.provisioning.into()) - hopeless.count();
    let room = at_most(tally.headroom.min(cap(upkeep.vacancy.free)) + i64::from(counts.failed));
    let throttled = findings.shortage().is_some();
    let failing = findings.failure().is_some();
    let wait_behind = |ahead: usize| {
        if !policy.scope.has_pool() {
            Wait::NoSuchPool
        } else if policy.suspended {
            Wait::PoolSuspended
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
    let mut standings = Vec::new();
    for (ahead, &claim) in claims.half_bound.iter().chain(&claims.waiting).enumerate() {
        let wait = match pool.hindrances.get(Write::Bind, &claim.name) {
            _ if policy.suspended => Wait::PoolSuspended,
            Some(hindrance) if hindrance.cause(pool.now).is_some() => Wait::BindRefused,
            // A write to its status now would make the bind under way conflict.
            Some(_) => continue,
            None => wait_behind(ahead.saturating_sub(claims.half_bound.len())),
        };
        standings.push((claim, Standing::Pending { wait, place: ahead + 1 }));
    }
    standings
}

pub(super) fn causes(findings: &Findings<'_, '_>) -> Vec<(Wait, String)> {
    if findings.tally.counts.pending_claims == 0 {
        return Vec::new();
    }
    let hindered = |write| findings.hindered(|hindered| hindered == write).map(|(_, message)| message);
    let reported = |state| {
        let in_state = findings.members.troubled().filter(|member| member.state == state);
        in_their_words(
            in_state
                .filter(|member| member.reports_error() || member.paused || member.verdict() == Some(Verdict::Failing)),
        )
    };
    let causes = [
        (Wait::PoolInvalid, findings.pool.policy.problems.first().cloned()),
        (Wait::PoolFailing, findings.failure().map(str::to_owned)),
        (Wait::PoolThrottled, findings.shortages().map(|(_, shortages)| shortages)),
        (Wait::PoolAtCapacity, hindered(Write::Delete).or(hindered(Write::Complete))),
        (Wait::MemberWaking, hindered(Write::Power).or_else(|| reported(State::Standby))),
        (
            Wait::MemberProvisioning,
            hindered(Write::Create).or(hindered(Write::Complete)).or_else(|| reported(State::Provisioning)),
        ),
        (Wait::BindRefused, hindered(Write::Bind)),
    ];
    causes.into_iter().filter_map(|(wait, cause)| Some((wait, cause?))).collect()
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
