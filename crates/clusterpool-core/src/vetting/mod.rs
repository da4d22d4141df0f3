//! Prepared and proven members: what a member must still pass, and what that makes of it for [`plan`](crate::plan()).
//!
//! Only the controller in `clusterpool` uses this, and it may change in any release.

mod chore;
mod findings;
mod judge;
#[cfg(test)]
mod tests;

pub use self::{
    chore::{Chore, Outcome},
    findings::{Blame, Findings, Setback},
    judge::{Case, Errand, Health, Next, Rules, Ruling},
};

/// A step on a member's way to a claim, in order.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Step {
    Provision,
    Addons,
    Companions,
    Checks,
    /// It has passed them all, and is probed while it waits.
    Health,
}

impl Step {
    pub const ALL: [Self; 5] = [Self::Provision, Self::Addons, Self::Companions, Self::Checks, Self::Health];

    /// The word for this step in status and metrics.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Provision => "Provision",
            Self::Addons => "Addons",
            Self::Companions => "Companions",
            Self::Checks => "Checks",
            Self::Health => "Health",
        }
    }
}

/// How a member fares at its step.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Verdict {
    /// The step is under way.
    Pending,
    /// The last try failed. The member's timeout runs.
    Failing,
    /// It can't pass until someone mends the pool or the controller's rights. A new member would fare no better, so
    /// it never times out.
    Blocked,
    /// It has failed as many probes as the pool allows, which counts as a timeout.
    Unhealthy,
    /// It was ready, but has not been probed since the controller started or the checks changed.
    Unconfirmed,
    /// It is ready, and a probe is under way. No claim gets it before that has ended.
    BeingProbed,
}

/// Where a member stands, unless it is free to go to a claim.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Stage {
    pub step: Step,
    pub verdict: Verdict,
}

/// A line of the pool's status.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct MemberStep {
    pub member: String,
    pub step: Step,
    pub message: Option<String>,
}
