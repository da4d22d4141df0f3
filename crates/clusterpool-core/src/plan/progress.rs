//! What the pool, and each pending claim, is waiting for.

use super::{Draft, at_most, conditions::names};
use crate::{Action, Condition, DeleteReason, Scarcity, Scope, Standing, State, Wait, time::rfc3339};

impl Draft<'_, '_> {
    /// True if the pool is done or moving, and False if it needs someone or something outside it.
    pub(super) fn progressing(&self) -> Condition {
        let (status, reason, message) = match self.obstacle() {
            Some((reason, message)) => (false, reason, message),
            None => self.next_step(),
        };
        Condition::new("Progressing", status, reason, message)
    }

    fn obstacle(&self) -> Option<(&'static str, String)> {
        if self.policy.deleting {
            let claimed = self.counts().claimed;
            return Some(("Deleting", format!("claimed members to be released: {claimed}{}", self.still_deleting())));
        }
        if let Some(problem) = self.policy.problems.first() {
            return Some(("Invalid", format!("the pool is invalid: {problem}")));
        }
        let unfinished = self.plan.lacking > 0 || self.counts().provisioning + self.counts().failed > 0;
        if let Some(backoff) = self.plan.memory.backoff.as_ref().filter(|_| unfinished || self.breaker.holds_rollout) {
            let failures = backoff.failures;
            let next = if unfinished {
                format!("no new member before {}", rfc3339(backoff.until))
            } else {
                "the pool is full, so none is tried before a claim, an edit or a restart of the rollout".into()
            };
            return Some(("MembersFailing", format!("{} (failure {failures}; {next})", backoff.message)));
        }
        if let Some((scarcity, shortage)) = self.shortage() {
            let who = if self.rollout.surge > 0 && self.drift >= 0 { "the surge" } else { "the pool" };
            let reason = if scarcity == Scarcity::Quota { "WaitingForQuota" } else { "WaitingForNodes" };
            return Some((reason, format!("{who} is held back: {shortage}")));
        }
        if let Some(refusal) = self.observed.refusal.filter(|_| self.plan.lacking > 0) {
            return Some(("CreateRefused", refusal.message.clone()));
        }
        let stale = self.counts().stale;
        (self.policy.paused && stale > 0).then(|| ("Paused", format!("the rollout is paused; stale members: {stale}")))
    }

    fn next_step(&self) -> (bool, &'static str, String) {
        let counts = self.counts();
        let resizing = |action: &Action<'_>| match action {
            Action::Delete { reason, .. } => !matches!(reason, DeleteReason::Released | DeleteReason::Duplicate),
            action => matches!(action, Action::Create { .. }),
        };
        let has_work = self.plan.lacking > 0
            || counts.failed > 0
            || self.drift > self.rollout.allowance
            || !self.rollout.candidates.is_empty();

        if self.plan.actions.iter().any(resizing) {
            let reason = if counts.stale > 0 { "Replacing" } else { "Resizing" };
            (true, reason, format!("members are being created or deleted; stale members: {}", counts.stale))
        } else if let Some(most) = self.policy.max_concurrent.filter(|_| has_work && self.budget <= 0) {
            let message = format!("maxConcurrent ({most}) is reached, with {} provisioning", counts.provisioning);
            (most > 0, "WaitingForConcurrency", message + &self.still_deleting())
        } else if counts.provisioning > 0 {
            let provisioning = names(self.members.in_state(State::Provisioning).map(|entry| entry.member));
            (true, "WaitingForMembers", format!("waiting for members to be ready: {provisioning}"))
        } else if self.vacancy.awaited > 0 {
            (true, "WaitingForSlot", format!("waiting for a slot to be vacated{}", self.still_deleting()))
        } else if let Some((_, cap)) = self.full_cap().filter(|_| self.plan.lacking > 0) {
            (false, "WaitingForCapacity", format!("waiting for capacity: {cap}{}", self.still_deleting()))
        } else if has_work {
            (false, "NoChangeBudget", "maxSurge and maxUnavailable allow no member to be replaced at this size".into())
        } else if let Some(source) = self.policy.deferred_by.as_ref().filter(|_| self.rollout.deferred > 0) {
            (false, "Deferred", format!("{source} defers updates until members sleep, fail or are claimed"))
        } else if counts.stale > 0 {
            (true, "WaitingForClaims", "the remaining stale members are being woken for claims".into())
        } else {
            (true, "Complete", "the pool has the members that it should".into())
        }
    }

    pub(super) fn tell_waiting_claims(&mut self) {
        let counts = self.counts();
        let waking = at_most(counts.standby.into());
        let on_their_way = waking + at_most(counts.provisioning.into());
        let room = at_most(self.headroom().min(super::cap(self.vacancy.free)) + i64::from(counts.failed));
        let throttled = self.shortage().is_some();
        let failing = self.plan.memory.backoff.is_some() || self.observed.refusal.is_some();
        for (ahead, claim) in self.claims.waiting.iter().enumerate() {
            let wait = match () {
                () if self.policy.scope == Scope::NoPool => Wait::NoSuchPool,
                () if self.policy.deleting => Wait::PoolDeleting,
                () if ahead < waking => Wait::MemberWaking,
                () if throttled => Wait::PoolThrottled,
                () if ahead < on_their_way => Wait::MemberProvisioning,
                () if !self.policy.is_valid() => Wait::PoolInvalid,
                () if ahead - on_their_way >= room => Wait::PoolAtCapacity,
                () if failing => Wait::PoolFailing,
                () => Wait::MemberProvisioning,
            };
            self.plan.standings.push((claim, Standing::Pending { wait, place: ahead + 1 }));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::super::testing::*;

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
