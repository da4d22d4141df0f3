//! Slows creation and stops the rollout while new members fail or are refused.

use std::time::Duration;

use chrono::SubsecRound;

use super::{context::Context, count::Tally};
use crate::{
    Backoff, Collection, Member, State, Time, Version,
    time::{Timer, after},
};

const FIRST_DELAY: Duration = Duration::from_secs(5);
const LONGEST_DELAY: Duration = Duration::from_mins(10);
const MOST_JITTER_PERCENT: u32 = 25;
/// After this many rounds, even a version that has worked before is tried one member at a time.
const ROUNDS_BEFORE_PROBING: u32 = 3;

#[derive(Default)]
pub(super) struct Breaker {
    /// Unset if there is no limit.
    pub creates_allowed: Option<u32>,
    pub holds_rollout: bool,
    pub backoff: Option<Backoff>,
}

impl Breaker {
    pub fn assess(pool: &Context<'_, '_>, members: &Collection<'_>, tally: &Tally, timer: &mut Timer) -> Self {
        let mut breaker = Self::after_failures(pool, members, tally, timer);
        if let Some(refusal) = pool.observed.refusal {
            // One create finds out whether the refusal stands, unless an unfinished member can ask instead.
            let unfinished = members.in_state(State::Provisioning).any(|entry| entry.member.incomplete);
            let probes = u32::from(timer.reached(refusal.retry_at) && !unfinished);
            breaker.creates_allowed = Some(breaker.creates_allowed.map_or(probes, |most| most.min(probes)));
            breaker.holds_rollout |= refusal.throttle.is_none();
        }
        breaker
    }

    fn after_failures(pool: &Context<'_, '_>, members: &Collection<'_>, tally: &Tally, timer: &mut Timer) -> Self {
        let version = &pool.policy.version;
        let stored = pool.observed.memory.backoff.clone().filter(|backoff| backoff.version == *version);
        if stored.is_none() && tally.counts.failed == 0 {
            return Self::default();
        }
        let success = newest_success(members, version);
        let stored = stored.filter(|backoff| success <= Some(backoff.newest_failure));
        let failure = members.in_state(State::Failed).rfind(|entry| entry.has_current_version());
        let failure = failure.map(|entry| entry.member).filter(|member| success <= Some(member.created));

        // The reconcile that first sees a failure only records it, and so sizes the pool as usual.
        let tripped_before = stored.is_some();
        let backoff = match (stored, failure) {
            (None, None) => return Self::default(),
            (None, Some(member)) => backoff_after(member, 1, version, timer.now),
            (Some(stored), Some(member)) if member.created > stored.newest_failure => {
                if stored.until <= timer.now {
                    backoff_after(member, stored.failures.saturating_add(1), version, timer.now)
                } else {
                    Backoff { newest_failure: member.created, ..stored }
                }
            }
            (Some(stored), _) => stored,
        };
        let paused = !timer.reached(backoff.until);
        let creates_allowed = if tripped_before && paused {
            Some(0)
        } else if tripped_before && (success.is_none() || backoff.failures >= ROUNDS_BEFORE_PROBING) {
            let mut provisioning = members.in_state(State::Provisioning);
            let probing =
                provisioning.any(|entry| entry.has_current_version() && entry.member.created > backoff.newest_failure);
            Some(u32::from(!probing))
        } else {
            None
        };
        Self { creates_allowed, holds_rollout: success.is_none(), backoff: Some(backoff) }
    }
}

/// The creation time of the newest member of this version that works.
fn newest_success(members: &Collection<'_>, version: &Version) -> Option<Time> {
    let unclaimed = members.unclaimed.iter().filter(|entry| entry.state.is_provisioned()).map(|entry| entry.member);
    let claimed = members.claimed().filter(|member| member.state.is_provisioned());
    let current = unclaimed.chain(claimed).filter(|member| member.version.as_ref() == Some(version));
    current.map(|member| member.created).max()
}

fn backoff_after(failed: &Member, failures: u32, version: &Version, now: Time) -> Backoff {
    let delay = FIRST_DELAY.saturating_mul(2_u32.saturating_pow(failures - 1)).min(LONGEST_DELAY);
    // Names end in random letters or a hash, which is all the jitter that a pure function needs.
    let noise = failed.name.bytes().fold(failures, |sum, byte| sum.wrapping_mul(31).wrapping_add(byte.into()));
    let what = match failed.state {
        State::Failed => "failed",
        State::Standby => "did not wake within resumeTimeout",
        _ => "was not ready within provisionTimeout",
    };
    let why = failed.message.as_ref().map(|message| format!(": {message}")).unwrap_or_default();
    Backoff {
        version: version.clone(),
        failures,
        // Whole seconds, as it will be stored.
        until: after(now, delay + delay * (noise % MOST_JITTER_PERCENT) / 100).round_subsecs(0),
        newest_failure: failed.created,
        message: format!("{} {what}{why}", failed.name),
    }
}

#[cfg(test)]
mod tests {
    use crate::{Member, Refusal, State, plan::testing::*};

    /// A pool of three whose one replacement has failed and is gone.
    fn tripped() -> Pool {
        let mut pool = Pool::new(3, &["m0 ready old", "m1 ready old", "m2 failed"]);
        pool.member("m2").message = Some("no such image".into());
        assert_eq!(pool.actions(), ["delete m2 Failed"]);
        pool.remember();
        pool.members.pop();
        pool
    }

    #[test]
    fn creation_backs_off_exponentially_up_to_a_cap_and_claims_still_bind() {
        let mut pool = tripped();
        let mut delays = Vec::new();
        for round in 0..10 {
            assert!(pool.actions().is_empty());
            let until = pool.with_plan(|plan| plan.wake).unwrap();
            delays.push((until - pool.now).num_seconds());
            pool.now = until;
            assert_eq!(pool.actions(), ["create"]);
            pool.members.push(Member::new(format!("try-{round}"), State::Failed, until).with_version(CURRENT));
            pool.remember();
            pool.members.pop();
        }
        let floors = [5, 10, 20, 40, 80, 160, 320, 600, 600, 600];
        assert!(
            delays.iter().zip(floors).all(|(delay, floor)| (floor..=floor * 5 / 4 + 1).contains(delay)),
            "{delays:?}"
        );
        assert_ne!(delays[8], delays[9], "jitter");
        pool.claim("c");
        assert_eq!(pool.actions(), ["bind m0 c"]);
    }

    #[test]
    fn no_stale_member_goes_until_one_of_the_new_version_is_ready() {
        let mut pool = tripped().rolling(0, 3);
        assert!(pool.actions().is_empty());
        let progressing = pool.condition("Progressing");
        assert_eq!(progressing.status, Some(false));
        assert!(progressing.message.contains("m2 failed: no such image"), "{}", progressing.message);

        pool.members.push(Member::new("m3", State::Ready, at(NOW)).with_version(CURRENT));
        assert_eq!(pool.actions(), ["delete m0 Stale", "delete m1 Stale"]);
        assert_eq!(pool.with_plan(|plan| plan.memory.backoff.clone()), None);
    }

    #[test]
    fn a_new_version_resets_the_backoff() {
        let mut pool = tripped();
        pool.policy.version = "v1-mended".into();
        assert_eq!(pool.actions(), ["create"]);
    }

    #[test]
    fn a_version_that_never_worked_is_tried_one_member_at_a_time() {
        let mut pool = tripped();
        pool.policy.size = 9;
        pool.now = at(NOW + 60);
        assert_eq!(pool.actions(), ["create"]);
        pool.members.push(Member::new("probe", State::Provisioning, pool.now).with_version(CURRENT));
        assert!(pool.actions().is_empty());
    }

    #[test]
    fn a_refusal_allows_one_create_when_due_and_does_not_trip_the_breaker() {
        let mut pool = Pool::new(3, &[]);
        pool.refusal =
            Some(Refusal::new("exceeded quota: q, requested: pods=1, used: pods=2, limited: pods=2", at(NOW + 1)));
        assert!(pool.actions().is_empty());
        assert!(
            pool.condition("Throttled").message.contains("quota q limits pods (requested 1, used 2, limited to 2)")
        );
        assert_eq!(pool.with_plan(|plan| plan.status.throttled.values().copied().collect::<Vec<_>>()), [3]);
        assert_eq!(pool.with_plan(|plan| plan.memory.backoff.clone()), None);
        pool.now = at(NOW + 1);
        assert_eq!(pool.actions(), ["create"]);
    }
}
