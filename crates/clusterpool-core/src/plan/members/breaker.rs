//! Slows creation and stops the rollout while new members fail or are refused.

use std::time::Duration;

use chrono::SubsecRound;

use super::{churn, count::Tally};
use crate::{
    Action, DeleteReason, FailureBackoff, Member, State, Time,
    model::{
        backoff::Backoff,
        memory::Churn,
        pending_write::Write,
        preparation::Verdict,
        revision::{Blame, Revision},
        time::{Timer, after},
    },
    plan::{
        collection::{Collection, Entry, Staleness},
        context::Context,
    },
};

const LONGEST_DELAY: Duration = Duration::from_mins(10);
const BACKOFF: Backoff = Backoff::new(Duration::from_secs(5), LONGEST_DELAY);
const MOST_JITTER_PERCENT: u32 = 25;
/// After this many rounds, even a version that has worked before is tried one member at a time.
const ROUNDS_BEFORE_SINGLE_CREATES: u32 = 3;

/// Why a pool can't build as it would, and what it remembers of that.
#[derive(Default)]
pub(crate) struct Breaker {
    /// The most telling first.
    causes: Vec<Cause>,
    pub backoff: Option<FailureBackoff>,
    pub last_good_backoff: Option<FailureBackoff>,
    pub churn: Option<Churn>,
}

/// One reason to hold back.
struct Cause {
    kind: CauseKind,
    /// Unset if it sets no limit.
    creates_allowed: Option<u32>,
    holds_rollout: bool,
    /// Why members can't be built, if that is what it means.
    message: Option<String>,
}

#[derive(Clone, Copy)]
enum CauseKind {
    /// The API server did not store a member as it was sent.
    AlteredMembers,
    /// The API server refuses creates.
    Refusal(Blame),
    /// Members are lost soon after they become ready.
    Churn { until: Time },
    /// Members of the current version fail.
    Failures,
    /// Members of the last good version, which are built in their place, fail too.
    FailuresOfLastGood,
}

impl CauseKind {
    fn concerns_current(self) -> bool {
        !matches!(self, Self::FailuresOfLastGood | Self::Refusal(Blame::LastGood))
    }

    fn concerns_last_good(self) -> bool {
        !matches!(self, Self::Failures | Self::Refusal(Blame::Current))
    }
}

/// One of the versions that the pool builds.
struct Built<'b> {
    kind: CauseKind,
    revision: Revision,
    stored: Option<&'b FailureBackoff>,
    includes: &'b dyn Fn(&Member) -> bool,
}

impl Breaker {
    pub fn assess(pool: &Context<'_, '_>, members: &Collection<'_>, tally: &Tally, timer: &mut Timer) -> Self {
        let (policy, memory, churn) = (pool.policy, &pool.observed.memory, churn::count(pool));
        let current = Built {
            kind: CauseKind::Failures,
            revision: policy.revision(),
            stored: memory.backoff.as_ref(),
            includes: &|member| policy.is_current(member),
        };
        let (failures, backoff) = Self::after_failures(&current, pool, members, tally, timer).unzip();
        let of_last_good = pool.versions.fallback.and_then(|revision| {
            let last_good = Built {
                kind: CauseKind::FailuresOfLastGood,
                revision: revision.clone(),
                stored: memory.last_good_backoff.as_ref(),
                includes: &|member| pool.versions.is_fallback(policy, member),
            };
            Self::after_failures(&last_good, pool, members, tally, timer)
        });
        let (failures_of_last_good, last_good_backoff) = of_last_good.unzip();
        let causes = [
            Self::after_altered_members(pool),
            Self::after_refusal(pool, members, timer),
            churn.as_ref().and_then(|churn| Self::after_churn(pool, churn, timer)),
            failures,
            failures_of_last_good,
        ];
        Self { causes: causes.into_iter().flatten().collect(), backoff, last_good_backoff, churn }
    }

    fn causes(&self, is_wanted: fn(CauseKind) -> bool) -> impl Iterator<Item = &Cause> {
        self.causes.iter().filter(move |cause| is_wanted(cause.kind))
    }

    /// Unset if there is no limit.
    pub fn creates_allowed(&self) -> Option<u32> {
        self.causes(CauseKind::concerns_current).filter_map(|cause| cause.creates_allowed).min()
    }

    pub fn last_good_creates_allowed(&self) -> Option<u32> {
        self.causes(CauseKind::concerns_last_good).filter_map(|cause| cause.creates_allowed).min()
    }

    /// Whether the last good version's own failures allow no member of it now.
    pub fn holds_last_good(&self) -> bool {
        self.causes(|kind| !kind.concerns_current()).any(|cause| cause.creates_allowed == Some(0))
    }

    pub fn holds_rollout(&self) -> bool {
        self.causes(CauseKind::concerns_current).any(|cause| cause.holds_rollout)
    }

    /// Why the members that keep the pool's size can't be built.
    pub fn message(&self, falls_back: bool) -> Option<&str> {
        let concerns = if falls_back { CauseKind::concerns_last_good } else { CauseKind::concerns_current };
        self.causes(concerns).find_map(|cause| cause.message.as_deref())
    }

    /// Set while churn makes the pool wait.
    pub fn churn_until(&self) -> Option<Time> {
        self.causes
            .iter()
            .find_map(|cause| if let CauseKind::Churn { until } = cause.kind { Some(until) } else { None })
    }

    fn after_altered_members(pool: &Context<'_, '_>) -> Option<Cause> {
        let message = Some(pool.observed.altered.first()?.message.clone());
        Some(Cause { kind: CauseKind::AlteredMembers, creates_allowed: Some(0), holds_rollout: true, message })
    }

    /// One create finds out whether the refusal stands, unless an unfinished member can ask instead.
    fn after_refusal(pool: &Context<'_, '_>, members: &Collection<'_>, timer: &mut Timer) -> Option<Cause> {
        let refusal = pool.observed.refusal?;
        let can_ask = |entry: &Entry<'_>| {
            entry.member.is_incomplete() && !pool.pending_writes.has_failed(Write::Complete, entry.name())
        };
        let is_asking = !pool.creating.is_empty() || members.in_state(State::Provisioning).any(can_ask);
        Some(Cause {
            kind: CauseKind::Refusal(refusal.blame),
            creates_allowed: Some(u32::from(timer.is_due(refusal.retry_at) && !is_asking)),
            holds_rollout: refusal.throttle.is_none() && !refusal.rate_limited,
            message: Some(refusal.message.clone()),
        })
    }

    fn after_churn(pool: &Context<'_, '_>, churn: &Churn, timer: &mut Timer) -> Option<Cause> {
        let rounds = churn::rounds(pool, churn);
        let until = timer.wall_time(BACKOFF.retry_at(rounds, churn.latest));
        if rounds == 0 || timer.reached(until) {
            return None;
        }
        let (creates_allowed, message) =
            if churn.by_rollout { (None, None) } else { (Some(0), Some(churn.message.clone())) };
        Some(Cause { kind: CauseKind::Churn { until }, creates_allowed, holds_rollout: true, message })
    }

    fn after_failures(
        built: &Built<'_>,
        pool: &Context<'_, '_>,
        members: &Collection<'_>,
        tally: &Tally,
        timer: &mut Timer,
    ) -> Option<(Cause, FailureBackoff)> {
        let revision = &built.revision;
        let is_for_this_spec = |backoff: &&FailureBackoff| {
            backoff.version == revision.version
                && (backoff.template_labels.is_none() || backoff.template_labels == revision.template_labels)
        };
        let stored = built.stored.filter(is_for_this_spec).cloned();
        let vanished = newest_lost_member(built, pool);
        if stored.is_none() && tally.counts.failed == 0 && vanished.is_none() {
            return None;
        }
        // No pause is this long, so the clock has stepped back.
        let stored = stored.map(|backoff| {
            if backoff.until > after(timer.now, LONGEST_DELAY * 2) {
                FailureBackoff { until: timer.now.trunc_subsecs(0), ..backoff }
            } else {
                backoff
            }
        });
        let success = newest_success(members, built);
        let is_built = |entry: &&Entry<'_>| (built.includes)(entry.member) && entry.stale != Some(Staleness::Restored);
        let stored = stored.filter(|backoff| success <= Some(backoff.newest_failure));
        let failure = members.in_state(State::Failed).rfind(is_built);
        let failure = failure.map(|entry| FailedMember::of(entry, members)).into_iter().chain(vanished);
        let failure = failure
            .max_by_key(|failure| failure.member.created)
            .filter(|failure| success <= Some(failure.member.created));

        // The reconcile that first sees a failure only records it, and so sizes the pool as usual.
        let tripped_before = stored.is_some();
        let backoff = match (stored, failure) {
            (None, None) => return None,
            (None, Some(failure)) => backoff_after(failure, 1, revision, timer.now),
            (Some(stored), Some(failure)) if failure.member.created.timestamp() > stored.newest_failure.timestamp() => {
                if stored.until <= timer.now {
                    backoff_after(failure, stored.failures.saturating_add(1), revision, timer.now)
                } else {
                    FailureBackoff { newest_failure: failure.member.created.trunc_subsecs(0), ..stored }
                }
            }
            (Some(stored), _) => stored,
        };
        let paused = !timer.reached(backoff.until);
        let is_trial = pool.falls_back() && built.kind.concerns_current();
        let creates_allowed = if (tripped_before || is_trial) && paused {
            Some(0)
        } else if tripped_before && (success.is_none() || backoff.failures >= ROUNDS_BEFORE_SINGLE_CREATES) {
            let mut unproven = members.unclaimed.iter().filter(|entry| !entry.proven && entry.state != State::Failed);
            let has_trial_member = !pool.creating.is_empty()
                || unproven.any(|entry| is_built(&entry) && entry.member.created > backoff.newest_failure);
            Some(u32::from(!has_trial_member))
        } else {
            None
        };
        let message = Some(backoff.message.clone());
        // A full pool builds nothing, so only the rollout can try again a version that has worked before.
        let is_full = tally.is_full() && tally.counts.provisioning + tally.counts.failed == 0;
        let holds_rollout = success.is_none() && (paused || !is_full || !pool.versions.has_worked(revision));
        Some((Cause { kind: built.kind, creates_allowed, holds_rollout, message }, backoff))
    }
}

/// A refusal ends if no create is wanted, or none is planned though one is due, unless one is in flight or soon will be.
pub(crate) fn refusal_is_over(
    pool: &Context<'_, '_>,
    actions: &[Action<'_>],
    lacking: u32,
    waits_to_retry: bool,
) -> bool {
    let Some(refusal) = pool.observed.refusal else { return false };
    let mut writes = pool.observed.pending_writes.iter();
    let is_asking = writes.any(|pending| pending.in_flight && matches!(pending.write, Write::Create | Write::Complete));
    let tries_again = actions.iter().any(|action| {
        matches!(action, Action::Create { .. } | Action::CreateLastGood { .. } | Action::Complete { .. })
    });
    !is_asking && (lacking == 0 || (refusal.retry_at <= pool.monotonic_now && !tries_again && !waits_to_retry))
}

/// The creation time of the newest member of this version that works.
fn newest_success(members: &Collection<'_>, built: &Built<'_>) -> Option<Time> {
    let unclaimed =
        members.unclaimed.iter().filter(|entry| entry.proven && entry.state.is_provisioned()).map(|entry| entry.member);
    let claimed = members.claimed().filter(|member| member.state.is_provisioned());
    let current = unclaimed.chain(claimed).filter(|member| (built.includes)(member));
    current.map(|member| member.created).max()
}

/// The newest member that has just gone before it was ready, unless the pool merely had no use for it.
fn newest_lost_member<'a>(built: &Built<'_>, pool: &Context<'a, '_>) -> Option<FailedMember<'a>> {
    // A trial that had to give up its room must not be followed by another at once.
    let is_trial = pool.falls_back() && built.kind.concerns_current();
    let removed = pool
        .observed
        .removed_members
        .iter()
        .filter(|removed| removed.reason.is_none_or(|reason| is_trial && reason != DeleteReason::GivenUp));
    let unfinished = removed.filter(|removed| !removed.member.is_proven() && (built.includes)(&removed.member));
    let removed = unfinished.max_by_key(|removed| removed.member.created)?;
    let member = &removed.member;
    Some(match pool.observed.memory.failing.as_ref().filter(|_| removed.reason.is_some()) {
        Some(failure) => FailedMember { member, message: failure.message.clone() },
        None if removed.reason.is_some() => return None,
        None => {
            FailedMember::new(member, "was deleted by something else before it was ready", member.message.as_deref())
        }
    })
}

struct FailedMember<'a> {
    member: &'a Member,
    message: String,
}

impl<'a> FailedMember<'a> {
    fn new(member: &'a Member, what: &str, why: Option<&str>) -> Self {
        let why = why.map(|message| format!(": {message}")).unwrap_or_default();
        Self { member, message: format!("{} {what}{why}", member.name) }
    }

    fn of(entry: &Entry<'a>, members: &Collection<'_>) -> Self {
        let what = match entry.reported {
            _ if entry.member.is_incomplete() => "could not get its companions",
            State::Failed => "failed",
            _ if entry.verdict() == Some(Verdict::Unhealthy) => "failed its health check",
            State::Standby => "did not wake within resumeTimeout",
            _ => "was not ready within provisionTimeout",
        };
        Self::new(entry.member, what, members.message(entry.member))
    }
}

fn backoff_after(
    FailedMember { member: failed, message }: FailedMember<'_>,
    failures: u32,
    revision: &Revision,
    now: Time,
) -> FailureBackoff {
    let delay = BACKOFF.delay(failures);
    // Names end in random letters or a hash, which is all the jitter that a pure function needs.
    let noise = failed.name.bytes().fold(failures, |sum, byte| sum.wrapping_mul(31).wrapping_add(byte.into()));
    FailureBackoff {
        version: revision.version.clone(),
        template_labels: revision.template_labels.clone(),
        failures,
        // Whole seconds, as they will be stored. No stale member is deleted while the stored memory differs.
        until: after(now, delay + delay * (noise % MOST_JITTER_PERCENT) / 100).round_subsecs(0),
        newest_failure: failed.created.trunc_subsecs(0),
        message,
    }
}

#[cfg(test)]
mod tests {
    use crate::model::{memory::Refusal, revision::Fallback};
    use crate::{Member, State, plan::testing::*};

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
    fn a_full_pool_goes_on_with_its_rollout_after_the_pause_only_if_the_version_has_worked() {
        for (has_worked, actions) in [(false, &[][..]), (true, &["delete m0 Stale"][..])] {
            let mut pool = Pool::new(2, &["m0 ready old", "m1 ready old", "m2 failed unproven"]);
            pool.policy.fallback = Fallback::Available;
            pool.member("m2").proven = Some(has_worked);
            pool.remember();
            pool.members.pop();
            assert!(pool.actions().is_empty());
            pool.now = pool.with_plan(|plan| plan.wake).unwrap();
            assert_eq!(pool.actions(), actions);

            // The one member that this costs is the last, until another works.
            pool.members.remove(0);
            assert_eq!(pool.actions(), ["create"]);
        }
    }

    #[test]
    fn a_claim_that_takes_no_stale_member_does_not_keep_a_full_pool_from_trying_again() {
        for (max_size, has_worked, actions) in
            [(2, true, &["delete m0 Stale"][..]), (2, false, &[][..]), (3, true, &["create"][..])]
        {
            let mut pool = Pool::new(2, &["m0 ready old", "m1 ready old", "m2 failed unproven"]);
            pool.policy.max_size = Some(max_size);
            pool.policy.fallback = Fallback::Available;
            pool.member("m2").proven = Some(has_worked);
            pool.remember();
            pool.members.pop();
            pool.claim("c").current_only = true;
            assert!(pool.actions().is_empty());
            pool.now = pool.with_plan(|plan| plan.wake).unwrap();
            assert_eq!(pool.actions(), actions);

            // Either way, a pool that is one member short gives up no other.
            pool.members.remove(0);
            assert_eq!(pool.actions(), ["create"]);
        }
    }

    #[test]
    fn a_new_version_resets_the_backoff() {
        let mut pool = tripped();
        pool.policy.version = "v1-fixed".into();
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

    #[test]
    fn a_backoff_has_only_what_a_status_can_store() {
        let mut pool = Pool::new(1, &["m0 failed"]);
        pool.member("m0").created = at(5) + std::time::Duration::from_millis(100);
        assert_eq!(pool.with_plan(|plan| plan.memory.backoff.clone()).unwrap().newest_failure, at(5));
    }
}
