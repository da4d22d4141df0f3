//! Step 6: what the pool and its pending claims are told. Nothing here changes a decision.

mod claims;
mod conditions;
mod findings;
mod health;
mod progress;
mod steps;

pub(super) use self::findings::Findings;
use crate::{Claim, Standing, Status, Wait};

pub(super) struct Report<'a> {
    pub status: Status,
    pub pending_claims: Vec<(&'a Claim, Standing<'a>)>,
    pub causes: Vec<(Wait, String)>,
    pub cannot_build: bool,
    pub rollout_held: bool,
}

pub(super) fn report<'a>(findings: &Findings<'a, '_>) -> Report<'a> {
    let progress = progress::assess(findings);
    Report {
        rollout_held: findings.pool.policy.paused || findings.pool.policy.suspended || progress.is_deferred,
        causes: claims::causes(findings),
        cannot_build: findings.failure().is_some()
            || findings.shortage().is_some()
            || steps::blocked(findings).is_some(),
        pending_claims: claims::standings(findings),
        status: Status {
            counts: findings.tally.counts,
            conditions: conditions::all(findings, progress.condition),
            throttled: findings.throttled_members(),
            steps: steps::list(findings),
        },
    }
}
