//! When a claim's time is up.

use std::time::Duration;

use super::context::Context;
use crate::{
    Claim, Time,
    time::{Timer, after},
};

pub(super) fn is_over(deadline: Option<Time>, timer: &mut Timer) -> bool {
    deadline.is_some_and(|deadline| timer.reached(deadline))
}

pub(super) fn lifetime_is_over(pool: &Context<'_, '_>, claim: &Claim, bound_at: Time, timer: &mut Timer) -> bool {
    if pool.policy.suspended || !is_over(pool.policy.present_expiry(claim, bound_at, timer.now), timer) {
        return false;
    }
    // Its holder could not renew it while the API was away, and gets one more lifetime in which to.
    let Some((renewal, regained)) = claim.renewal.zip(pool.observed.api_regained) else { return true };
    let longest =
        pool.policy.present_expiry(&Claim { lifetime: Some(Duration::MAX), ..claim.clone() }, bound_at, timer.now);
    timer.reached(after(regained, renewal).min(longest.unwrap_or(Time::MAX_UTC)))
}
