//! The pool's conditions, but for `Progressing`.

use super::{
    facts::{Facts, names},
    health::members_healthy,
    sized::sized,
};
use crate::{
    Condition, Scarcity, Visibility,
    conditions::{ALL_MEMBERS_CURRENT, CAPACITY_AVAILABLE, READY, THROTTLED, UPDATE_DEFERRED, VALID},
    model::status::counted,
    plan::collection::Staleness,
    reasons,
};

const MEMBERS_UNKNOWN: &str = "the members can't be listed, so the counts are the last that were known";

pub(super) fn all(facts: &Facts<'_, '_>, progressing: Condition) -> Vec<Condition> {
    let if_known = |condition: Condition| {
        if facts.pool.policy.visibility != Visibility::PendingClaims {
            return condition;
        }
        Condition { status: None, reason: reasons::MEMBERS_UNKNOWN, message: MEMBERS_UNKNOWN.into(), ..condition }
    };
    let mut conditions = vec![
        ready(facts),
        valid(facts),
        if_known(all_members_current(facts)),
        progressing,
        if_known(capacity_available(facts)),
        if_known(throttled(facts)),
        update_deferred(facts),
        if_known(members_healthy(facts)),
    ];
    conditions.extend(sized(facts));
    conditions
}

fn ready(Facts { pool, tally, .. }: &Facts<'_, '_>) -> Condition {
    let (available, size) = (tally.counts.available(), pool.target.size());
    let (status, reason) = if pool.policy.deleting {
        (false, reasons::DELETING)
    } else if pool.policy.waits_for_answers() {
        (false, reasons::WAITING_FOR_API)
    } else if !pool.policy.is_valid() {
        (false, reasons::INVALID)
    } else if available < size {
        (false, reasons::FILLING)
    } else {
        (true, reasons::FILLED)
    };
    let counted = format!("{available} of {size} members are available");
    Condition::new(
        READY,
        status,
        reason,
        if pool.policy.visibility == Visibility::PendingClaims { MEMBERS_UNKNOWN.into() } else { counted },
    )
}

fn valid(facts: &Facts<'_, '_>) -> Condition {
    match &facts.pool.policy.problems[..] {
        [] => {
            let warnings = warnings(facts);
            let but = if warnings.is_empty() { "" } else { ", but " };
            Condition::new(VALID, true, reasons::VALID, format!("the spec can be used{but}{}", warnings.join("; ")))
        }
        [first, ..] if facts.pool.policy.waits_for_answers() => {
            Condition { kind: VALID, status: None, reason: reasons::WAITING_FOR_API, message: first.clone() }
        }
        problems => Condition::new(VALID, false, reasons::INVALID, problems[..problems.len().min(10)].join("; ")),
    }
}

fn warnings(Facts { pool, members, .. }: &Facts<'_, '_>) -> Vec<String> {
    let mut warnings = pool.policy.warnings.clone();
    if pool.target.running_count.is_some() && members.unclaimed.iter().any(|entry| entry.member.cannot_sleep) {
        warnings.push("runningCount has no effect, since the members' platform cannot sleep".into());
    }
    if pool.policy.hibernate_after.is_some() && pool.observed.members.iter().any(|member| member.cannot_sleep) {
        warnings.push("hibernateAfter has no effect, since the members' platform cannot sleep".into());
    }
    warnings.extend(pool.observed.warning.map(|warning| format!("the API server warns: {warning}")));
    warnings
}

fn all_members_current(facts: &Facts<'_, '_>) -> Condition {
    let names_of = |staleness| {
        let entries = facts.members.unclaimed.iter().filter(|entry| entry.stale == Some(staleness));
        Some(names(entries.map(|entry| entry.member))).filter(|names| !names.is_empty())
    };
    let (status, reason, message) = if let Some(names) = names_of(Staleness::OtherVersion) {
        (Some(false), reasons::SOME_MEMBERS_STALE, format!("some members were built from another version: {names}"))
    } else if let Some(names) = names_of(Staleness::OtherLabels) {
        (
            Some(false),
            reasons::SOME_MEMBERS_STALE,
            format!("some members were built with other labels than the template has: {names}"),
        )
    } else if let Some(names) = names_of(Staleness::Restored) {
        (
            Some(false),
            reasons::SOME_MEMBERS_STALE,
            format!("some members came from a backup, and may have been used since: {names}"),
        )
    } else if let Some(names) = names_of(Staleness::UnknownVersion) {
        (None, reasons::SOME_VERSIONS_UNKNOWN, format!("no version is recorded on: {names}"))
    } else {
        (Some(true), reasons::ALL_MEMBERS_CURRENT, "every unclaimed member has the current version".into())
    };
    Condition { kind: ALL_MEMBERS_CURRENT, status, reason, message }
}

fn capacity_available(facts: &Facts<'_, '_>) -> Condition {
    let full = facts.full_cap();
    let status = full.is_none();
    let (reason, message) = full.unwrap_or((reasons::AVAILABLE, "there is room for more members".to_owned()));
    Condition::new(CAPACITY_AVAILABLE, status, reason, message + &facts.still_deleting())
}

fn throttled(facts: &Facts<'_, '_>) -> Condition {
    match facts.shortage() {
        Some((Scarcity::Quota, message)) => Condition::new(THROTTLED, true, reasons::QUOTA_EXCEEDED, message),
        Some((Scarcity::Node, message)) => Condition::new(THROTTLED, true, reasons::NODE_SHORTAGE, message),
        None => Condition::new(THROTTLED, false, reasons::NOT_THROTTLED, "no member is held back"),
    }
}

fn update_deferred(facts: &Facts<'_, '_>) -> Condition {
    let Some(source) = &facts.pool.policy.deferred_by else {
        return Condition::new(UPDATE_DEFERRED, false, reasons::NOT_DEFERRED, "updates are immediate");
    };
    let waiting = facts.resize.rollout.deferred;
    let reason = if waiting > 0 { reasons::DEFERRED } else { reasons::NOTHING_WAITING };
    Condition::new(
        UPDATE_DEFERRED,
        waiting > 0,
        reason,
        format!("{source} defers updates, which holds back {}", counted(waiting, "stale member")),
    )
}

#[cfg(test)]
mod tests {
    use crate::plan::testing::*;

    #[test]
    fn all_members_current_shows_the_state_after_this_reconcile() {
        let status = |members: &[&str]| Pool::new(2, members).condition("AllMembersCurrent").status;
        assert_eq!(status(&["m0 ready old", "m1 ready"]), Some(true));
        assert_eq!(status(&["m0 ready old", "m1 ready unknown"]), Some(false));
        assert_eq!(status(&["m0 ready unknown", "m1 provisioning"]), None);
    }

    #[test]
    fn a_member_stuck_deleting_counts_against_the_cap_and_is_named() {
        let mut pool = Pool::new(1, &["stuck deleting"]);
        pool.policy.max_size = Some(1);
        assert!(pool.actions().is_empty());
        let condition = pool.condition("CapacityAvailable");
        assert_eq!(condition.status, Some(false));
        assert!(condition.message.ends_with("still deleting: stuck"));
    }
}
