//! A pool's status, from its plan.

use clusterpool_core::{Condition, Plan, Policy, Time, Visibility};
use k8s_openapi::apimachinery::pkg::apis::meta::v1 as meta;
use serde::Serialize;
use serde_json::Value;

use crate::{
    Config,
    api::{
        BackoffStatus, ClusterPoolStatus, FailedSlot, FailingStatus, KeptMemberStatus, MemberStep, ReadinessLossStatus,
        UnprovenVersion,
    },
    k8s::{Key, names::is_label_value, to_api_time},
};

/// All but the alerts' condition, the retained kinds and the last good spec, which no plan knows, and the history of demand.
pub(crate) fn pool_status(
    selector: Option<String>,
    plan: &Plan<'_>,
    policy: &Policy,
    earlier: &ClusterPoolStatus,
    generation: Option<i64>,
    now: Time,
) -> ClusterPoolStatus {
    let (counts, memory) = (plan.status.counts, &plan.memory);
    let always_known = ClusterPoolStatus {
        observed_generation: generation,
        version: Some(policy.version.to_string()).filter(|version| !version.is_empty()),
        selector,
        target_size: if policy.visibility == Visibility::Everything { Some(plan.target) } else { earlier.target_size },
        pending_claims: counts.pending_claims,
        conditions: plan.status.conditions.iter().map(|new| timed(new, &earlier.conditions, generation, now)).collect(),
        ..earlier.clone()
    };
    // Unknown is not zero.
    if policy.visibility == Visibility::PendingClaims {
        return always_known;
    }
    let steps = plan.status.steps.iter().map(|line| MemberStep {
        name: line.member.clone(),
        step: line.step.as_str().into(),
        message: line.message.clone(),
    });
    ClusterPoolStatus {
        member_steps: (!plan.status.steps.is_empty()).then(|| steps.collect()),
        size: counts.unclaimed(),
        ready: counts.ready,
        standby: counts.standby,
        provisioning: counts.provisioning,
        failed: counts.failed,
        deleting: counts.deleting,
        stale: counts.stale,
        claimed: counts.claimed,
        backoff: memory.backoff.as_ref().map(BackoffStatus::of),
        failing: memory.failing.as_ref().map(|failure| FailingStatus {
            version: failure.revision.version.to_string(),
            template_labels: failure.revision.template_labels.clone(),
            reason: failure.reason.clone(),
            message: failure.message.clone(),
        }),
        last_good_version: memory.last_good.as_ref().map(|revision| revision.version.to_string()),
        last_good_labels: memory.last_good.as_ref().and_then(|revision| revision.template_labels.clone()),
        uses_last_good: plan.falls_back,
        last_good_backoff: memory.last_good_backoff.as_ref().map(BackoffStatus::of),
        unproven_versions: (memory.unproven_versions.iter())
            .map(|(version, abandoned)| UnprovenVersion { version: version.to_string(), abandoned: *abandoned })
            .collect(),
        kept_member: memory.kept.as_ref().map(|kept| KeptMemberStatus {
            name: kept.name.clone(),
            created: to_api_time(kept.created),
            since: to_api_time(kept.since),
        }),
        failed_slots: (memory.failed_slots.iter())
            .map(|(name, created)| FailedSlot { name: name.clone(), member_created: to_api_time(*created) })
            .collect(),
        swapping_slots: memory.swapping.iter().cloned().collect(),
        readiness_loss: memory.readiness_loss.as_ref().map(|readiness_loss| ReadinessLossStatus {
            member: readiness_loss.member.clone(),
            newest_proven: to_api_time(readiness_loss.newest_proven),
        }),
        altered_members: memory.altered_members.clone(),
        shared_limit: plan
            .status
            .shared_use
            .as_ref()
            .map(|usage| crate::api::SharedLimitStatus::of(usage, &memory.given_up)),
        ..always_known
    }
}

/// The label selector of a pool's members, unless its name can't be a label's value.
pub(crate) fn member_selector(config: &Config, pool: &str) -> Option<String> {
    is_label_value(pool).then(|| format!("{}={pool}", config.domain.key(Key::POOL)))
}

/// The history changes all the time, so it goes only with a status that is being written anyway. Every claim and every
/// change of the target causes one.
pub(crate) fn add_demand_history(status: &mut ClusterPoolStatus, earlier: &ClusterPoolStatus, plan: &Plan<'_>) {
    if status != earlier || plan.demand.is_some() != earlier.demand_history.is_some() {
        status.demand_history = plan.demand.as_ref().map(ToString::to_string);
    }
}

/// Gives a condition its times. The transition time moves only when the status does.
pub(crate) fn timed(
    condition: &Condition,
    earlier: &[meta::Condition],
    generation: Option<i64>,
    now: Time,
) -> meta::Condition {
    let status = condition.status.map_or("Unknown", |status| if status { "True" } else { "False" });
    let unchanged = earlier.iter().find(|earlier| earlier.type_ == condition.kind && earlier.status == status);
    meta::Condition {
        type_: condition.kind.into(),
        status: status.into(),
        reason: condition.reason.into(),
        message: condition.message.clone(),
        observed_generation: generation,
        last_transition_time: unchanged
            .map_or_else(|| to_api_time(now), |earlier| earlier.last_transition_time.clone()),
    }
}

/// A merge patch replaces a whole list, so the conditions of others are sent back just as they were.
pub(crate) fn with_foreign_conditions(status: &impl Serialize, foreign: &[Value]) -> serde_json::Result<Value> {
    let mut status = serde_json::to_value(status)?;
    if let Some(conditions) = status["conditions"].as_array_mut() {
        conditions.extend_from_slice(foreign);
    }
    Ok(status)
}
