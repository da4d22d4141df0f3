//! Step 6: what the pool and its pending claims are told. Nothing here changes a decision.

mod claims;
mod conditions;
mod facts;
mod failing;
mod health;
mod progress;
mod sharing;
mod sized;
mod steps;
mod summary;

pub(super) use self::facts::Facts;
use crate::{Claim, Standing, Status, Wait};

pub(super) struct Report<'a> {
    pub status: Status,
    pub pending_claims: Vec<(&'a Claim, Standing<'a>)>,
    pub causes: Vec<(Wait, String)>,
    pub cannot_build: bool,
    /// Something that no size could fix keeps members from claims.
    pub is_held_back: bool,
    pub rollout_held: bool,
}

pub(super) fn report<'a>(facts: &Facts<'a, '_>) -> Report<'a> {
    let mut progress = progress::assess(facts);
    for clause in facts.members_given_up() {
        progress.condition.message = format!("{}; {clause}", progress.condition.message);
    }
    let policy = facts.pool.policy;
    let is_blocked = facts.members.troubled(|entry| entry.is_blocked() && !entry.is_trial).next().is_some();
    // A pool that has no room to try again has not failed again, and would otherwise pass its claims back and forth.
    let is_failing = facts.failure().is_some() && facts.full_shared_limit().is_none();
    let cannot_build = is_failing || facts.shortage().is_some() || is_blocked;
    let is_at_cap = facts.room() <= 0 || !facts.resize.memory.given_up.is_empty();
    Report {
        is_held_back: cannot_build
            || is_at_cap
            || facts.pool.target.is_capped
            || policy.is_suspended()
            || !policy.is_valid(),
        rollout_held: facts.pool.is_paused() || policy.is_suspended() || progress.is_deferred,
        causes: claims::causes(facts),
        cannot_build,
        pending_claims: claims::standings(facts),
        status: Status {
            counts: facts.tally.counts,
            conditions: conditions::all(facts, progress.condition),
            throttled: facts.throttled_members(),
            steps: steps::list(facts),
            shared_use: facts.resize.share.as_ref().map(|share| share.usage.clone()),
        },
    }
}
