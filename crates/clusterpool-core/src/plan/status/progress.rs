//! `Progressing`: true if the pool is done or moving, and false if it needs someone or something outside it.

use super::{facts::Facts, health, steps};
use crate::{
    Action, Condition, DeleteReason, Mode, Scarcity, State, Strategy,
    conditions::PROGRESSING,
    model::{pending_write::Write, preparation::Verdict, status::counted, time::rfc3339},
    plan::collection::Entry,
    reasons,
};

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

pub(super) fn assess(facts: &Facts<'_, '_>) -> Progress {
    let obstacle = obstacle(facts);
    if let Some(failing) = failing_version(facts, obstacle.as_ref()) {
        return failing;
    }
    if let Some(obstacle) = obstacle {
        return obstacle;
    }
    let (mut progress, policy, counts) = (next_step(facts), facts.pool.policy, facts.tally.counts);
    let is_refilling = counts.provisioning > 0 || facts.lacking > 0;
    if policy.strategy == Strategy::Slow && policy.options.claim_current_first && counts.stale > 0 && is_refilling {
        progress.condition.message += "; with claim-current-first, steady claims keep a Slow pool from being quiet, so use the Rolling strategy if the rollout does not end";
    }
    progress
}

/// A failing version stays in the status, whatever else holds the pool back.
fn failing_version(facts: &Facts<'_, '_>, obstacle: Option<&Progress>) -> Option<Progress> {
    let failure = facts.failing().filter(|_| facts.pool.policy.keeps_members())?;
    let obstacle = obstacle.map(|obstacle| &obstacle.condition);
    let is_about_the_failure = |reason| {
        matches!(
            reason,
            reasons::MEMBERS_FAILING
                | reasons::CREATE_REFUSED
                | reasons::PREPARATION_BLOCKED
                | reasons::PROVISIONER_ERROR
        )
    };
    let (reason, cause) = match obstacle {
        _ if facts.pool.falls_back() => {
            (failure.known_reason(), format!("{} ({})", failure.message, facts.next_trial()))
        }
        Some(obstacle) if is_about_the_failure(obstacle.reason) => (obstacle.reason, obstacle.message.clone()),
        _ => (failure.known_reason(), failure.message.clone()),
    };
    let mut message = facts.failing_after_edit(&cause)?;
    if let Some(other) = obstacle.filter(|it| !is_about_the_failure(it.reason) && it.reason != reasons::PAUSED) {
        message = format!("{message}; {}", other.message);
    }
    Some(Progress::blocked(reason, message))
}

fn obstacle(facts: &Facts<'_, '_>) -> Option<Progress> {
    let Facts { pool, tally, resize, lacking, .. } = facts;
    let (policy, counts) = (pool.policy, tally.counts);
    let blocked = |reason, message: String| Some(Progress::blocked(reason, message));
    if policy.is_suspended() {
        let waiting = if policy.deleting { "the pool's deletion waits, since " } else { "" };
        return blocked(reasons::SUSPENDED, format!("{waiting}spec.suspend is set: no member or claim is changed"));
    }
    if policy.deleting {
        let troubles =
            facts.troubled_writes(|_| true).map(|(_, message)| message).into_iter().chain(health::altered(facts));
        let troubles = troubles.chain(facts.stuck_deleting());
        let waiting = match counts.claimed {
            0 => String::new(),
            claimed => format!(", and waits for the release of {}", counted(claimed, "claimed member")),
        };
        let mut message = format!("the pool is being deleted{waiting}{}", facts.still_deleting());
        for trouble in troubles {
            message = format!("{message}; {trouble}");
        }
        return blocked(reasons::DELETING, message);
    }
    if let Some(problem) = policy.problems.first() {
        if policy.waits_for_answers() {
            return blocked(reasons::WAITING_FOR_API, problem.clone());
        }
        return blocked(reasons::INVALID, format!("the pool is invalid: {problem}"));
    }
    if let Some(message) = health::altered(facts) {
        return blocked(reasons::NOT_STORED, message);
    }
    if let Some((churn, until)) = resize.breaker.churn.as_ref().zip(resize.breaker.churn_until()) {
        let message =
            format!("{} ({} like it; none is replaced before {})", churn.message, churn.members, rfc3339(until));
        return blocked(reasons::MEMBERS_CHURNING, message);
    }
    let unfinished = *lacking > 0 || counts.provisioning + counts.failed > 0;
    if let Some(backoff) = resize.memory.backoff.as_ref().filter(|_| unfinished || resize.breaker.holds_rollout()) {
        let next = if unfinished || facts.pool.versions.has_worked(&policy.revision()) {
            format!("no new member before {}", rfc3339(backoff.until))
        } else {
            "the pool is full, so none is tried before a claim, an edit or a restart of the rollout".into()
        };
        return blocked(
            reasons::MEMBERS_FAILING,
            format!("{} (failure {}; {next})", backoff.message, backoff.failures),
        );
    }
    if let Some((scarcity, shortage)) = facts.shortage() {
        let who = if resize.rollout.surge > 0 && tally.drift >= 0 { "the surge" } else { "the pool" };
        let reason = if scarcity == Scarcity::Quota { reasons::WAITING_FOR_QUOTA } else { reasons::WAITING_FOR_NODES };
        return blocked(reason, format!("{who} is held back: {shortage}"));
    }
    if let Some(refusal) = pool.refusal().filter(|_| *lacking > 0 || !pool.creating.is_empty()) {
        return blocked(
            if refusal.rate_limited { reasons::RATE_LIMITED } else { reasons::CREATE_REFUSED },
            refusal.message.clone(),
        );
    }
    let is_about_new_members = |write| matches!(write, Write::Create | Write::DryRun | Write::Complete);
    if let Some((reason, message)) = facts.troubled_writes(is_about_new_members) {
        return blocked(reason, message);
    }
    if let Some(message) = steps::blocked(facts) {
        return blocked(reasons::PREPARATION_BLOCKED, message);
    }
    let needs_edit = facts.members.troubled(|entry| entry.needs_edit && entry.has_current_version());
    if let Some(erring) = facts.in_their_words(needs_edit) {
        return blocked(
            reasons::PROVISIONER_ERROR,
            format!("the provisioner reports an error that needs an edit: {erring}"),
        );
    }
    if policy.mode == Mode::Paused && (counts.stale > 0 || pool.falls_back()) {
        let trouble = facts.trouble_of_last_good().map(|trouble| format!(", {trouble}")).unwrap_or_default();
        let refill = if pool.falls_back() {
            format!("; new members are built from the last good version{trouble}")
        } else {
            String::new()
        };
        return blocked(reasons::PAUSED, format!("the rollout is paused{}{refill}", with_stale(counts.stale)));
    }
    if pool.is_between_windows && counts.stale > 0 {
        let next = policy.rollout_windows.iter().filter_map(|window| window.next_start(pool.now)).min();
        let next = next.map_or_else(
            || "no rollout window opens again".into(),
            |next| format!("the next rollout window opens at {}", rfc3339(next)),
        );
        return blocked(reasons::OUTSIDE_WINDOW, format!("{next}{}", with_stale(counts.stale)));
    }
    None
}

fn with_stale(stale: u32) -> String {
    if stale == 0 { String::new() } else { format!(", with {} left", counted(stale, "stale member")) }
}

fn next_step(facts: &Facts<'_, '_>) -> Progress {
    let Facts { pool, members, tally, budget, releases, resize, lacking, .. } = facts;
    let (policy, counts, rollout) = (pool.policy, tally.counts, &resize.rollout);
    let makes_way = |action: &Action<'_>| matches!(action, Action::Delete { reason: DeleteReason::Excess, .. });
    let finishes_swap = policy.visibility.sees_members()
        && members
            .deleting()
            .any(|member| member.state != State::Deleting && pool.pending_writes.may_try(Write::Delete, &member.name));
    let has_work =
        *lacking > 0 || counts.failed > 0 || tally.drift > rollout.allowed_surplus || !rollout.candidates.is_empty();

    // Another try at what was refused is no sign of progress.
    let is_fresh = |action: &Action<'_>| {
        action.deleted_member().is_none_or(|member| !pool.pending_writes.has_failed(Write::Delete, &member.name))
    };
    let is_release_held_back = facts.troubled_writes(|write| write == Write::Delete).is_some();
    let is_awaited = |entry: &&Entry<'_>| {
        entry.state == State::Provisioning || (entry.state == State::Standby && !entry.proven && entry.wanted_awake)
    };
    let mut awaited: Vec<_> =
        members.unclaimed.iter().filter(is_awaited).filter(|entry| !entry.member.paused).collect();
    awaited.sort_by_key(|entry| !entry.reports_error());
    let resizing = if counts.stale > 0 { reasons::REPLACING } else { reasons::RESIZING };

    if resize.actions.iter().any(is_fresh) || releases.iter().any(makes_way) || finishes_swap {
        let is_create = |action: &Action<'_>| matches!(action, Action::Create { .. } | Action::CreateLastGood { .. });
        let doing = match (resize.actions.iter().any(is_create), counts.stale) {
            (true, _) => "members are being created",
            (false, 0) => "members are being deleted",
            (false, _) => "members are being replaced",
        };
        Progress::moving(resizing, format!("{doing}{}", with_stale(counts.stale)))
    } else if let Some(most) = policy.max_concurrent.filter(|_| has_work && budget.left() == 0 && !is_release_held_back)
    {
        let message = format!("maxConcurrent ({most}) is reached, with {} provisioning", counts.provisioning);
        let progress = if most > 0 { Progress::moving } else { Progress::blocked };
        progress(reasons::WAITING_FOR_CONCURRENCY, message + &facts.still_deleting())
    } else if let Some(awaited) = facts.in_their_words(awaited.iter().map(|entry| entry.member)) {
        Progress::moving(reasons::WAITING_FOR_MEMBERS, format!("waiting for members to be ready: {awaited}"))
    } else if let Some((reason, message)) = facts.troubled_writes(|_| true).filter(|_| has_work || is_release_held_back)
    {
        Progress::blocked(reason, message)
    } else if !pool.creating.is_empty()
        || (has_work && pool.observed.pending_writes.iter().any(|pending| pending.in_flight))
    {
        Progress::moving(resizing, "waiting for the API server")
    } else if let Some(message) = facts.paused() {
        Progress::blocked(reasons::MEMBER_PAUSED, message)
    } else if let Some(message) = facts.stuck_deleting() {
        Progress::blocked(reasons::DELETION_STUCK, message)
    } else if resize.slot_use.awaited > 0 {
        Progress::moving(
            reasons::WAITING_FOR_SLOT,
            format!("waiting for a slot to be vacated{}", facts.still_deleting()),
        )
    } else if let Some((_, cap)) = facts.full_cap().filter(|_| *lacking > 0) {
        Progress::blocked(
            reasons::WAITING_FOR_CAPACITY,
            format!("waiting for capacity: {cap}{}", facts.still_deleting()),
        )
    } else if members.unclaimed.iter().any(|entry| entry.lost_readiness) {
        Progress::blocked(reasons::MEMBERS_FAILING, "members that timed out are kept until a replacement has worked")
    } else if has_work && members.unclaimed.iter().any(|entry| entry.verdict() == Some(Verdict::Unconfirmed)) {
        Progress::moving(reasons::WAITING_FOR_MEMBERS, "waiting for the first probe of each member")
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
    use crate::model::memory::Refusal;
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
        pool.refusal = Some(Refusal::new("exceeded quota: q", at(NOW + 9)));
        assert_waits(&pool, "WaitingForQuota", "the surge is held back");
    }
}
