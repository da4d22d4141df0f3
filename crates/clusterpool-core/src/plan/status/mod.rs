//! Step 6: what the pool and its pending claims are told. Nothing here changes a decision.

mod claims;
mod conditions;
mod findings;
mod health;
mod progress;
mod sized;
mod steps;

pub(super) use self::findings::Findings;
use crate::{Claim, Standing, Status, Wait};

pub(super) struct Report<'a> {
    pub status: Status,
    pub pending_claims: Vec<(&'a Claim, Standing<'a>)>,
    pub causes: Vec<(Wait, String)>,
    pub cannot_build: bool,
    /// Something that no size could mend keeps members from claims.
    pub is_hindered: bool,
    pub rollout_held: bool,
}

pub(super) fn report<'a>(findings: &Findings<'a, '_>) -> Report<'a> {
    let progress = progress::assess(findings);
    let policy = findings.pool.policy;
    let cannot_build =
        findings.failure().is_some() || findings.shortage().is_some() || steps::blocked(findings).is_some();
    let is_at_cap = findings.tally.headroom <= 0 || findings.upkeep.vacancy.free == Some(0);
    Report {
        is_hindered: cannot_build || is_at_cap || policy.suspended || !policy.is_valid(),
        rollout_held: findings.pool.is_paused() || policy.suspended || progress.is_deferred,
        causes: claims::causes(findings),
        cannot_build,
        pending_claims: claims::standings(findings),
        status: Status {
            counts: findings.tally.counts,
            conditions: conditions::all(findings, progress.condition),
            throttled: findings.throttled_members(),
            steps: steps::list(findings),
        },
    }
}
