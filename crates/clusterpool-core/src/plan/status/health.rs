//! `MembersHealthy`: everything that needs a person's attention, whether or not it holds the pool back.

use super::{
    facts::{Facts, names},
    steps,
};
use crate::{
    Condition,
    conditions::MEMBERS_HEALTHY,
    model::{pending_write::Write, status::some_names, time::rfc3339},
    plan::members::kept::kept_until,
    reasons,
};

pub(super) fn members_healthy(facts: &Facts<'_, '_>) -> Condition {
    let Facts { pool, members, claims, .. } = facts;
    let unreadable: Vec<_> =
        members.troubled(|_| true).chain(members.claimed()).filter(|member| member.is_unreadable()).collect();
    let mut troubles = Vec::new();
    if let Some(first) = unreadable.first() {
        let cause = first.message.as_deref().unwrap_or_default();
        troubles.push((reasons::UNREADABLE, format!("cannot read {} ({cause})", names(unreadable.iter().copied()))));
    }
    troubles.extend(altered(facts).map(|message| (reasons::NOT_STORED, message)));
    troubles.extend(facts.troubled_writes(|write| !matches!(write, Write::Create | Write::DryRun)));
    troubles.extend(steps::blocked(facts).map(|message| (reasons::PREPARATION_BLOCKED, message)));
    troubles.extend(steps::failing_probes(facts).map(|message| (reasons::PROBE_FAILED, message)));

    let lost_readiness = members.unclaimed.iter().filter(|entry| entry.lost_readiness).map(|entry| entry.member);
    let ownerless = pool.observed.companions.iter().filter(|companion| companion.restored);
    let kept = [
        (
            reasons::READINESS_LOST,
            "members that timed out are kept until a replacement has worked",
            names(lost_readiness),
        ),
        (
            reasons::CLAIM_MISSING,
            "members are kept because their claims may yet be restored",
            names(claims.kept.iter().copied()),
        ),
        (
            reasons::MARK_MISSING,
            "members are kept because claims name them, though they do not name those claims",
            names(pool.observed.named_members.iter().copied()),
        ),
        (
            reasons::MEMBER_MISSING,
            "companions are kept because their members may yet be restored",
            some_names(ownerless.map(|companion| companion.name.as_str())),
        ),
        (
            reasons::NAMESPACE_DISOWNED,
            "the pool no longer counts, serves or deletes these clusters, since their namespaces have lost the label made-for or the \
             annotations that the controller gave them",
            some_names(pool.observed.namespaces.disowned_members.iter().copied()),
        ),
    ];
    for (reason, why, names) in kept.into_iter().filter(|(.., names)| !names.is_empty()) {
        troubles.push((reason, format!("{why}: {names}")));
    }

    troubles.extend(facts.stuck_deleting().map(|message| (reasons::DELETION_STUCK, message)));
    troubles.extend(facts.paused().map(|message| (reasons::MEMBER_PAUSED, message)));
    let erring = facts.in_their_words(members.troubled(|entry| entry.shows_error && !entry.is_blocked()));
    troubles.extend(
        erring.map(|erring| (reasons::PROVISIONER_ERROR, format!("the provisioner reports an error: {erring}"))),
    );

    troubles.extend(kept_until(pool, members).map(|(member, until)| {
        let cause = members.message(member).map(|cause| format!(" ({cause})")).unwrap_or_default();
        let message = format!("{} failed{cause}, and is kept until {} for you to look at", member.name, rfc3339(until));
        (reasons::FAILED_MEMBER_KEPT, message)
    }));

    let Some((reason, _)) = troubles.first() else {
        return Condition::new(MEMBERS_HEALTHY, true, reasons::HEALTHY, "no member needs attention");
    };
    let messages: Vec<_> = troubles.iter().map(|(_, message)| message.as_str()).collect();
    Condition::new(MEMBERS_HEALTHY, false, reason, messages.join("; "))
}

pub(super) fn altered(facts: &Facts<'_, '_>) -> Option<String> {
    let altered = &facts.pool.observed.altered;
    let names = some_names(altered.iter().map(|altered| altered.name.as_str()));
    Some(format!("{}; no member is built until these are fixed or deleted: {names}", altered.first()?.message))
}

#[cfg(test)]
mod tests {
    use crate::Fault;
    use crate::{Throttle, plan::testing::*};

    #[track_caller]
    fn assert_says(pool: &Pool, kind: &str, reason: &str, words: &str) {
        let condition = pool.condition(kind);
        assert!(condition.reason == reason && condition.message.contains(words), "{condition:?}");
    }

    #[test]
    fn a_paused_member_is_named_and_is_not_deleted_as_stale_excess_failed_or_released() {
        let stale = Pool::new(1, &["m0 provisioning old proven", "m1 ready"]).rolling(1, 1);
        let excess = Pool::new(1, &["m0 provisioning", "m1 ready"]);
        let failed = Pool::new(1, &["m0 failed old"]);
        let mut released = Pool::new(0, &["m0 provisioning"]);
        released.mark("m0", "gone");
        for mut pool in [stale, excess, failed, released] {
            assert!(pool.actions().iter().any(|action| action.starts_with("delete m0")));
            pool.member("m0").paused = true;
            assert_eq!(pool.actions(), [""; 0]);
            assert_says(&pool, "MembersHealthy", "MemberPaused", "m0");
            assert_says(&pool, "Progressing", "MemberPaused", "m0");
        }
    }

    #[test]
    fn paused_members_spend_none_of_max_concurrent() {
        let mut pool = Pool::new(2, &["m0 provisioning", "m1 deleting"]);
        pool.policy.max_concurrent = Some(1);
        pool.members.iter_mut().for_each(|member| member.paused = true);
        assert_eq!(pool.actions(), ["create"]);
    }

    #[test]
    fn a_deletion_is_stuck_at_once_if_paused_or_in_error_and_otherwise_after_the_timeout() {
        let mut pool = Pool::new(0, &["m0 deleting"]);
        pool.policy.provision_timeout = Some(seconds(NOW + 1));
        assert_says(&pool, "MembersHealthy", "Healthy", "");
        assert_eq!(pool.with_plan(|plan| plan.wake), Some(at(NOW + 1)));
        for (paused, has_error, now) in [(true, false, NOW), (false, true, NOW), (false, false, NOW + 1)] {
            let member = pool.member("m0");
            (member.paused, member.fault, member.message) =
                (paused, has_error.then_some(Fault::Error), Some("why".into()));
            pool.now = at(now);
            assert_says(&pool, "MembersHealthy", "DeletionStuck", "m0 (why)");
            assert_says(&pool, "Progressing", "DeletionStuck", "m0 (why)");
        }
    }

    #[test]
    fn a_provisioners_error_reaches_the_pool_and_the_waiting_claim_before_any_timeout() {
        let mut pool = Pool::new(1, &["m0 provisioning", "m1 provisioning"]);
        pool.claim("c");
        pool.member("m0").message = Some("step 1 of 4".into());
        assert_says(&pool, "Progressing", "WaitingForMembers", "m0 (step 1 of 4)");
        assert_says(&pool, "MembersHealthy", "Healthy", "");

        let member = pool.member("m1");
        (member.fault, member.message) = (Some(Fault::Error), Some("bad key".into()));
        assert_says(&pool, "Progressing", "WaitingForMembers", "m1 (bad key)");
        assert_says(&pool, "MembersHealthy", "ProvisionerError", "m1 (bad key)");
        assert_eq!(pool.with_plan(|plan| plan.causes[0].1.clone()), "m1 (bad key)");
    }

    #[test]
    fn a_throttle_that_failed_an_attempt_is_shown_but_does_not_stop_the_timeout() {
        let mut pool = Pool::new(1, &["m0 provisioning"]);
        pool.member("m0").throttle = Throttle::parse("quota exceeded").map(Box::new);
        pool.member("m0").fault = Some(Fault::Error);
        assert_says(&pool, "Throttled", "QuotaExceeded", "");
        pool.policy.provision_timeout = Some(seconds(60));
        assert_eq!(pool.actions(), ["delete m0 Failed"]);
    }
}
