//! What each pending claim is waiting for.

use super::facts::Facts;
use crate::{
    Claim, Standing, State, Wait,
    model::{
        pending_write::Write,
        preparation::{Verdict, WorkItem},
    },
    plan::{
        collection::Entry,
        members::count::{at_most, is_undeletable},
    },
};

pub(super) fn standings<'a>(facts: &Facts<'a, '_>) -> Vec<(&'a Claim, Standing<'a>)> {
    let Facts { pool, claims, tally, .. } = facts;
    if claims.waiting.is_empty() && claims.half_bound.is_empty() {
        return Vec::new();
    }
    let (policy, counts) = (pool.policy, tally.counts);
    let waking = at_most(counts.standby.into());
    let is_invalid = !policy.is_valid() && !policy.waits_for_answers();
    let cannot_be_prepared =
        |entry: &Entry<'_>| is_invalid && entry.member.work_left.iter().any(|item| *item != WorkItem::Checks);
    let hopeless = facts.members.in_state(State::Provisioning);
    let hopeless = hopeless.filter(|entry| entry.is_trial || is_undeletable(pool, entry) || cannot_be_prepared(entry));
    let being_probed = facts.members.in_state(State::Ready).filter(|entry| entry.verdict().is_some());
    let on_their_way = waking + being_probed.count() + at_most(counts.provisioning.into()) - hopeless.count();
    let giving_way = counts.failed + tally.trials + u32::from(facts.members.kept.is_some());
    let room = at_most(facts.room() + i64::from(giving_way));
    let passes_over_members = (counts.stale > 0 || pool.falls_back()) && policy.keeps_members() && policy.is_valid();
    let throttled = facts.shortage().is_some();
    let failing = facts.failure().is_some();
    let wait_behind = |ahead: usize| {
        if !policy.visibility.has_pool() {
            Wait::NoSuchPool
        } else if policy.is_suspended() {
            Wait::PoolSuspended
        } else if policy.deleting {
            Wait::PoolDeleting
        } else if ahead < waking {
            Wait::MemberWaking
        } else if is_invalid && ahead >= on_their_way {
            Wait::PoolInvalid
        } else if throttled {
            Wait::PoolThrottled
        } else if ahead < on_their_way {
            Wait::MemberProvisioning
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
        let wait = match pool.pending_writes.get(Write::Bind, &claim.name) {
            _ if policy.is_suspended() => Wait::PoolSuspended,
            Some(pending) if pending.cause(pool.monotonic_now).is_some() => Wait::BindRefused,
            // A write to its status now would make the bind under way conflict.
            Some(_) => continue,
            None if claim.current_only && passes_over_members => Wait::NoCurrentMember,
            None => wait_behind(ahead.saturating_sub(claims.half_bound.len())),
        };
        standings.push((claim, Standing::Pending { wait, place: ahead + 1 }));
    }
    standings
}

fn why_none_is_current(facts: &Facts<'_, '_>) -> Option<String> {
    match facts.failing() {
        Some(failure) => Some(format!("the pool's current version is failing: {}", failure.message)),
        None if facts.pool.falls_back() => Some("none is built while the pool's rollout is paused".into()),
        None => facts.full_cap().map(|(_, cap)| cap).filter(|_| facts.lacking > 0),
    }
}

pub(super) fn causes(facts: &Facts<'_, '_>) -> Vec<(Wait, String)> {
    if facts.tally.counts.pending_claims == 0 {
        return Vec::new();
    }
    let troubled_writes =
        |write| facts.troubled_writes(|troubled_writes| troubled_writes == write).map(|(_, message)| message);
    let reported = |state| {
        facts.in_their_words(facts.members.troubled(|entry| {
            entry.reported == state
                && (entry.reports_error() || entry.member.paused || entry.verdict() == Some(Verdict::Failing))
        }))
    };
    let being_deleted = || {
        Some(format!(
            "the provisioner is still deleting {}",
            facts.in_their_words(facts.members.deleting.iter().copied())?
        ))
    };
    // A team may not read the other pools, so its claims are not told their names.
    let has_received = facts.has_been_given_room();
    let with_gift = |cause: String| if has_received { cause + "; another pool has given up a member" } else { cause };
    let shared_limit = facts.full_cap().filter(|(reason, _)| *reason == crate::reasons::SHARED_LIMIT_REACHED);
    let causes = [
        (Wait::PoolInvalid, facts.pool.policy.problems.first().cloned()),
        (Wait::PoolFailing, facts.failure().map(str::to_owned)),
        (Wait::PoolThrottled, facts.shortages().map(|(_, shortages)| with_gift(shortages))),
        (
            Wait::PoolAtCapacity,
            (shared_limit.map(|(_, message)| with_gift(message)))
                .or(troubled_writes(Write::Delete))
                .or(troubled_writes(Write::Complete))
                .or_else(being_deleted),
        ),
        (Wait::MemberWaking, troubled_writes(Write::Power).or_else(|| reported(State::Standby))),
        (
            Wait::MemberProvisioning,
            troubled_writes(Write::Create)
                .or(troubled_writes(Write::Complete))
                .or_else(|| reported(State::Provisioning)),
        ),
        (Wait::BindRefused, troubled_writes(Write::Bind)),
        (Wait::NoCurrentMember, why_none_is_current(facts)),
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
