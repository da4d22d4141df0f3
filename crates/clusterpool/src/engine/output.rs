use std::{collections::BTreeMap, sync::Arc};

use chrono::TimeDelta;
use clusterpool_core::{
    Counts, Observed, Plan, Scarcity, Standing, State, Time, Version, Visibility, Wait,
    unstable::{Refusal, Step},
};

use crate::{
    k8s::Id,
    probe::job::ProbeId,
    requests::{
        request::{Request, RequestError},
        task::Purpose,
    },
    store::{Scope, Source},
    writes::Skip,
};

/// Something for the driver to do or to record.
#[derive(Debug, Clone)]
pub(crate) enum Output {
    Watch(Source),
    Unwatch(Source),
    Planned(Id, Box<Report>),
    PoolGone(Id),
    /// The members that a pool which does not exist has left behind. Sent whenever they change.
    Orphans(Id, Vec<String>),
    /// By the namespace of the claims.
    Teams(Id, BTreeMap<Arc<str>, Usage>),
    /// A write took effect.
    Wrote {
        scope: Scope,
        request: Request,
        purpose: Purpose,
    },
    Failed {
        scope: Scope,
        request: Request,
        purpose: Purpose,
        error: RequestError,
    },
    /// Something that was planned is not being written.
    Skipped {
        scope: Scope,
        why: Skip,
    },
    /// A create was refused, or could not be sent.
    Refused {
        pool: Id,
        refusal: Refusal,
    },
    /// Any other write was refused.
    WriteRefused {
        pool: Id,
        request: Request,
        message: String,
    },
    /// The server accepted a member, with this warning.
    Warned {
        pool: Id,
        message: String,
    },
    Provisioned {
        pool: Id,
        created: Time,
    },
    /// The pool has begun to take its members through steps.
    Prepares(Scope),
    StepEnded {
        pool: Scope,
        step: Step,
        took: TimeDelta,
    },
    StepFailed {
        pool: Scope,
        member: Arc<str>,
        step: Step,
        /// The cause, unless it is the same as last time.
        news: Option<String>,
    },
    /// The probe must end now. No report of it is expected.
    CancelProbe(ProbeId),
    /// The quotas or the pools of this namespace changed.
    Quotas(Arc<str>),
}

/// One plan, for the metrics.
#[derive(Debug, Clone)]
pub(crate) struct Report {
    pub counts: Counts,
    /// False if the counts take binds for done that have yet to be written.
    pub counts_are_true: bool,
    pub members_are_known: bool,
    pub throttled: BTreeMap<(Scarcity, String), u32>,
    pub rollout_held: bool,
    pub shared_use: Option<clusterpool_core::unstable::SharedUse>,
    pub failing: Option<FailingVersion>,
    #[cfg(test)]
    pub falls_back: bool,
    #[cfg(test)]
    pub kept: Option<String>,
    /// Unset if the spec or the members are not known.
    pub target: Option<u32>,
    pub oldest_pending: Option<Time>,
}

#[derive(Debug, Clone)]
pub(crate) struct FailingVersion {
    pub version: Version,
    pub reason: &'static str,
    /// The version that is built in its place, if one is.
    pub fallback: Option<Version>,
}

impl Report {
    pub fn of(plan: &Plan<'_>, counts_are_true: bool, scope: Visibility) -> Self {
        let pending = plan.standings.iter().filter(|(_, standing)| matches!(standing, Standing::Pending { .. }));
        Self {
            oldest_pending: pending.map(|(claim, _)| claim.created).min(),
            rollout_held: plan.rollout_held,
            shared_use: plan.status.shared_use.clone().filter(|_| !plan.awaits_group),
            #[cfg(test)]
            falls_back: plan.falls_back,
            #[cfg(test)]
            kept: plan.memory.kept.as_ref().map(|kept| kept.name.clone()),
            failing: plan.memory.failing.as_ref().map(|failure| FailingVersion {
                version: failure.revision.version.clone(),
                reason: failure.known_reason(),
                fallback: plan.memory.last_good.as_ref().filter(|_| plan.falls_back).map(|it| it.version.clone()),
            }),
            counts: plan.status.counts,
            counts_are_true,
            members_are_known: scope != Visibility::PendingClaims,
            target: (scope == Visibility::Everything).then_some(plan.target),
            throttled: plan.status.throttled.clone(),
        }
    }
}

/// What one namespace has of a pool, and asks of it.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub(crate) struct Usage {
    pub held: u32,
    pub pending: u32,
}

impl Usage {
    pub fn by_namespace(pool: &Id, observed: &Observed<'_>, plan: &Plan<'_>) -> BTreeMap<Arc<str>, Self> {
        let mut usage: BTreeMap<&str, Self> = BTreeMap::new();
        let members = observed.members.iter().filter(|member| member.state != State::Deleting);
        for mark in members.filter_map(|member| member.mark.as_ref()) {
            usage.entry(mark.team().unwrap_or(&pool.namespace)).or_default().held += 1;
        }
        for (claim, standing) in &plan.standings {
            if matches!(standing, Standing::Pending { wait, .. } if *wait != Wait::NoSuchPool) {
                usage.entry(claim.team().unwrap_or(&pool.namespace)).or_default().pending += 1;
            }
        }
        usage.into_iter().map(|(namespace, usage)| (namespace.into(), usage)).collect()
    }
}
