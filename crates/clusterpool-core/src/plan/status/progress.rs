//! `Progressing`: true if the pool is done or moving, and false if it needs someone or something outside it.

use super::findings::{Findings, names};
use crate::{Action, Condition, DeleteReason, Scarcity, State, conditions::PROGRESSING, reasons, time::rfc3339};

pub(super) struct Progress {
    pub condition: Condition,
    /// Only a deferral stands between the pool and its goal.
    pub is_deferred: bool,
}

impl Progress {
    fn moving(reason: &'static str, message: impl Into<String>) -> Self {
        Self { condition: Condition::new(PROGRESSING, true, reason, message), is_deferred: false }
    }

    fn blocked(reason: &'static str, message: impl Into<String>) -> Self {
        Self { condition: Condition::new(PROGRESSING, false, reason, message), is_deferred: false }
    }
}

pub(super) fn assess(findings: &Findings<'_, '_>) -> Progress {
    obstacle(findings).unwrap_or_else(|| next_step(findings))
}

fn obstacle(findings: &Findings<'_, '_>) -> Option<Progress> {
    let Findings { pool, tally, upkeep, lacking, .. } = findings;
    let (policy, counts) = (pool.policy, tally.counts);
    let blocked = |reason, message: String| Some(Progress::blocked(reason, message));
    if policy.deleting {
        let message = format!("claimed members to be released: {}{}", counts.claimed, findings.still_deleting());
        return blocked(reasons::DELETING, message);
    }
    if let Some(problem) = policy.problems.first() {
        return blocked(reasons::INVALID, format!("the pool is invalid: {problem}"));
    }
    let unfinished = *lacking > 0 || counts.provisioning + counts.failed > 0;
    if let Some(backoff) = upkeep.memory.backoff.as_ref().filter(|_| unfinished || upkeep.breaker.holds_rollout) {
        let next = if unfinished {
            format!("no new member before {}", rfc3339(backoff.until))
        } else {
            "the pool is full, so none is tried before a claim, an edit or a restart of the rollout".into()
        };
        return blocked(
            reasons::MEMBERS_FAILING,
            format!("{} (failure {}; {next})", backoff.message, backoff.failures),
        );
    }
    if let Some((scarcity, shortage)) = findings.shortage() {
        let who = if upkeep.rollout.surge > 0 && tally.drift >= 0 { "the surge" } else { "the pool" };
        let reason = if scarcity == Scarcity::Quota { reasons::WAITING_FOR_QUOTA } else { reasons::WAITING_FOR_NODES };
        return blocked(reason, format!("{who} is held back: {shortage}"));
    }
    if let Some(refusal) = pool.observed.refusal.filter(|_| *lacking > 0) {
        return blocked(reasons::CREATE_REFUSED, refusal.message.clone());
    }
    if policy.paused && counts.stale > 0 {
        return blocked(reasons::PAUSED, format!("the rollout is paused; stale members: {}", counts.stale));
    }
    None
}

fn next_step(findings: &Findings<'_, '_>) -> Progress {
    let Findings { pool, members, tally, budget, releases, upkeep, lacking, .. } = findings;
    let (policy, counts, rollout) = (pool.policy, tally.counts, &upkeep.rollout);
    let makes_way = |action: &Action<'_>| matches!(action, Action::Delete { reason: DeleteReason::Excess, .. });
    let finishes_swap = policy.scope.sees_members() && members.deleting().any(|member| member.state != State::Deleting);
    let has_work =
        *lacking > 0 || counts.failed > 0 || tally.drift > rollout.allowance || !rollout.candidates.is_empty();

    if !upkeep.actions.is_empty() || releases.iter().any(makes_way) || finishes_swap {
        let reason = if counts.stale > 0 { reasons::REPLACING } else { reasons::RESIZING };
        Progress::moving(reason, format!("members are being created or deleted; stale members: {}", counts.stale))
    } else if let Some(most) = policy.max_concurrent.filter(|_| has_work && budget.left() == 0) {
        let message = format!("maxConcurrent ({most}) is reached, with {} provisioning", counts.provisioning);
        let progress = if most > 0 { Progress::moving } else { Progress::blocked };
        progress(reasons::WAITING_FOR_CONCURRENCY, message + &findings.still_deleting())
    } else if counts.provisioning > 0 {
        let provisioning = names(members.in_state(State::Provisioning).map(|entry| entry.member));
        Progress::moving(reasons::WAITING_FOR_MEMBERS, format!("waiting for members to be ready: {provisioning}"))
    } else if upkeep.vacancy.awaited > 0 {
        Progress::moving(
            reasons::WAITING_FOR_SLOT,
            format!("waiting for a slot to be vacated{}", findings.still_deleting()),
        )
    } else if let Some((_, cap)) = findings.full_cap().filter(|_| *lacking > 0) {
        Progress::blocked(
            reasons::WAITING_FOR_CAPACITY,
            format!("waiting for capacity: {cap}{}", findings.still_deleting()),
        )
    } else if has_work {
        Progress::blocked(
            reasons::NO_CHANGE_BUDGET,
            "maxSurge and maxUnavailable allow no member to be replaced at this size",
        )
    } else if let Some(source) = policy.deferred_by.as_ref().filter(|_| rollout.deferred > 0) {
        let message = format!("{source} defers updates until members sleep, fail or are claimed");
        Progress { is_deferred: true, ..Progress::blocked(reasons::DEFERRED, message) }
    } else if counts.stale > 0 {
        Progress::moving(reasons::WAITING_FOR_CLAIMS, "the remaining stale members are being woken for claims")
    } else {
        Progress::moving(reasons::COMPLETE, "the pool has the members that it should")
    }
}

#[cfg(test)]
mod tests {
    use crate::plan::testing::*;

    #[track_caller]
    fn assert_waits(pool: &Pool, reason: &str, words: &str) {
        let condition = pool.condition("Progressing");
        assert!(condition.reason == reason && condition.message.contains(words), "{condition:?}");
    }

    #[test]
    fn progressing_names_the_cap_that_blocks() {
        let mut pool = Pool::new(2, &["m0 ready old", "m1 ready old"]);
        pool.policy.max_size = Some(2);
        pool.bound("m0", "c");
        assert_waits(&pool, "WaitingForCapacity", "maxSize (2)");

        let pool = Pool::new(1, &["m0 ready old @a"]).inventory(&["a"]).rolling(1, 0);
        assert_waits(&pool, "WaitingForCapacity", "inventory");

        let mut pool = Pool::new(1, &["m0 ready old", "m1 deleting"]).rolling(1, 0);
        pool.policy.max_concurrent = Some(1);
        assert_waits(&pool, "WaitingForConcurrency", "maxConcurrent (1)");

        assert_waits(&Pool::new(1, &["m0 ready old"]).rolling(0, 0), "NoChangeBudget", "maxSurge");
    }

    #[test]
    fn a_surge_that_quota_blocks_says_so() {
        let mut pool = Pool::new(1, &["m0 ready old"]).rolling(1, 0);
        pool.refusal = Some(crate::Refusal::new("exceeded quota: q", at(NOW + 9)));
        assert_waits(&pool, "WaitingForQuota", "the surge is held back");
    }
}
