//! When a claim's time is up.

use std::time::Duration;

use crate::{
    Claim, Time,
    model::time::{RESTORE_WAIT, Timer, after},
    plan::context::Context,
};

pub(crate) fn is_over(deadline: Option<Time>, timer: &mut Timer) -> bool {
    deadline.is_some_and(|deadline| timer.reached(deadline))
}

/// A holder can't renew its claim while the API is away, so it gets one more renewal's time once the API is back.
pub(crate) fn end_of_outage_grace(pool: &Context<'_, '_>, claim: &Claim, timer: &Timer) -> Option<Time> {
    let (renewal, regained) = claim.renewal.zip(pool.observed.api_regained)?;
    Some(after(timer.wall_time(regained), renewal))
}

pub(crate) fn lifetime_is_over(pool: &Context<'_, '_>, claim: &Claim, bound_at: Time, timer: &mut Timer) -> bool {
    if pool.policy.is_suspended() || !is_over(pool.policy.present_expiry(claim, bound_at, timer.now), timer) {
        return false;
    }
    let Some(grace) = end_of_outage_grace(pool, claim, timer) else { return true };
    let longest =
        pool.policy.present_expiry(&Claim { lifetime: Some(Duration::MAX), ..claim.clone() }, bound_at, timer.now);
    timer.reached(grace.min(longest.unwrap_or(Time::MAX_UTC)))
}

/// As [`lifetime_is_over`], for a claim that has no member marked for it.
///
/// A claim that is younger than its own binding was restored from a backup. If it were deleted before it had taken its
/// member back, nothing would ever release that member.
pub(crate) fn lifetime_is_over_without_member(
    pool: &Context<'_, '_>,
    claim: &Claim,
    bound_at: Time,
    timer: &mut Timer,
) -> bool {
    let is_restored = claim.created > bound_at;
    lifetime_is_over(pool, claim, bound_at, timer)
        && (!is_restored || timer.reached(after(claim.created, RESTORE_WAIT)))
}

pub(crate) fn pending_timeout_is_over(pool: &Context<'_, '_>, claim: &Claim, timer: &mut Timer) -> bool {
    let deadline = claim.pending_timeout.map(|timeout| after(timer.wall_time(claim.age_counts_from()), timeout));
    if pool.policy.is_suspended() || !is_over(deadline, timer) {
        return false;
    }
    // A holder that renews its claim may renew this timeout too.
    end_of_outage_grace(pool, claim, timer).is_none_or(|grace| timer.reached(grace))
}

#[cfg(test)]
mod tests {
    use crate::{Deadline, Standing, Time, Visibility, plan::testing::*};

    /// A claim that was bound at time 0, and whose status gives this expiry.
    fn held(lifetime: Option<i64>, told: i64, is_cross_namespace: bool) -> Pool {
        let mut pool = Pool::new(0, &["m0 ready"]);
        let claim = pool.bound("m0", "c");
        (claim.lifetime, claim.status_expiry, claim.is_cross_namespace) =
            (lifetime.map(seconds), Some(Deadline::At(at(told))), is_cross_namespace);
        pool
    }

    fn expiry(pool: &Pool) -> Option<Time> {
        pool.with_plan(|plan| match plan.standings[..] {
            [(_, Standing::Bound { expires, .. })] => expires,
            _ => panic!("the claim is not bound: {:?}", plan.actions),
        })
    }

    #[test]
    fn a_lowered_lifetime_counts_from_the_edit_and_never_lengthens_the_claim() {
        for is_cross_namespace in [false, true] {
            assert_eq!(expiry(&held(Some(10), NOW + 500, is_cross_namespace)), Some(at(NOW + 10)));
            assert_eq!(expiry(&held(Some(10), NOW + 3, is_cross_namespace)), Some(at(NOW + 3)));
            assert_eq!(held(Some(10), NOW, is_cross_namespace).actions(), ["expire c"]);
        }
    }

    #[test]
    fn an_extension_only_ever_lengthens_a_claim() {
        for (lifetime, default, wanted) in [
            (Some(10), None, Some(NOW + 50)),
            (None, Some(10), Some(NOW + 50)),
            (Some(NOW + 90), None, Some(NOW + 90)),
            (None, Some(NOW + 90), Some(NOW + 90)),
            (None, None, None),
        ] {
            let mut pool = held(lifetime, NOW + 1, false);
            pool.policy.default_lifetime = default.map(seconds);
            pool.claims[0].extended_lifetime = Some(seconds(NOW + 50));
            assert_eq!(expiry(&pool), wanted.map(at), "{lifetime:?} {default:?}");
        }
    }

    #[test]
    fn an_extension_counts_while_the_pools_default_is_unknown() {
        let mut pool = held(None, NOW + 1, false);
        pool.policy.visibility = Visibility::Claims;
        pool.claims[0].extended_lifetime = Some(seconds(NOW + 50));
        assert_eq!(expiry(&pool), Some(at(NOW + 50)));
    }

    #[test]
    fn what_the_maximum_refused_is_not_granted_when_it_is_raised() {
        let mut pool = held(Some(10), NOW + 1, false);
        pool.policy.maximum_lifetime = Some(seconds(NOW + 20));
        pool.claims[0].extended_lifetime = Some(seconds(NOW + 50));
        assert_eq!(expiry(&pool), Some(at(NOW + 20)));
        (pool.claims[0].status_expiry, pool.claims[0].is_extension_answered) = (Some(Deadline::At(at(NOW + 20))), true);
        pool.policy.maximum_lifetime = None;
        assert_eq!(expiry(&pool), Some(at(NOW + 20)));
    }

    #[test]
    fn a_cross_namespace_claim_ends_at_the_maximum_whatever_it_says() {
        let mut pool = held(Some(9999), 9999, true);
        pool.policy.maximum_lifetime = Some(seconds(NOW));
        pool.claims[0].extended_lifetime = Some(seconds(9999));
        let mark = pool.mark("m0", "c");
        (mark.bound_at, mark.deadline) = (Some(at(0)), Some(at(NOW)));
        assert_eq!(pool.actions(), ["expire c"]);
    }

    #[test]
    fn an_expired_claim_from_a_backup_takes_its_member_back_before_it_ends() {
        for (is_cross_namespace, scope) in
            [(false, Visibility::Everything), (true, Visibility::Everything), (false, Visibility::NoPool)]
        {
            let mut pool = held(Some(10), 10, is_cross_namespace);
            (pool.claims[0].bound_at, pool.claims[0].created) = (Some(at(0)), at(NOW - 5));
            pool.mark("m0", "c").restored = true;
            let member = pool.members.remove(0);
            pool.policy.visibility = scope;
            assert!(pool.actions().is_empty(), "{:?}", pool.actions());

            pool.now = at(NOW) + super::RESTORE_WAIT;
            assert_eq!(pool.actions(), ["expire c"], "it must not wait for ever");

            (pool.now, pool.policy.visibility) = (at(NOW), Visibility::Everything);
            pool.members.push(member);
            assert_eq!(pool.actions(), ["restore m0 c"]);
            pool.mark("m0", "c").bound_at = Some(at(0));
            assert_eq!(pool.actions(), ["expire c"]);
        }
    }

    #[test]
    fn a_member_that_comes_back_after_its_teams_maximum_is_released() {
        let mut pool = held(Some(10), 10, true);
        (pool.claims[0].bound_at, pool.claims[0].created) = (Some(at(0)), at(NOW - 5));
        let mark = pool.mark("m0", "c");
        (mark.restored, mark.deadline) = (true, Some(at(20)));
        assert_eq!(pool.actions(), ["delete m0 Released"]);
    }

    #[test]
    fn a_waiting_claim_that_is_renewed_outlasts_an_outage() {
        let mut pool = Pool::new(0, &[]);
        (pool.api_regained, pool.policy.max_size) = (Some(at(NOW - 1)), Some(0));
        pool.claim("plain").pending_timeout = Some(seconds(10));
        let renewed = pool.claim("renewed");
        (renewed.pending_timeout, renewed.renewal) = (Some(seconds(10)), Some(seconds(10)));
        assert_eq!(pool.actions(), ["expire plain"]);
        pool.now = at(NOW + 9);
        assert_eq!(pool.actions(), ["expire plain", "expire renewed"]);
    }
}
