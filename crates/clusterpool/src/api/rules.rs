//! What our CRDs refuse, for specs that come from an embedder's own CRD.

use std::ops::RangeInclusive;

use anyhow::{Context, Result, ensure};
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;

use super::{ClusterClaimSpec, ClusterPoolSpec, Duration};

const MOST_COMPANIONS: usize = 32;
const MOST_DEPENDENCIES: usize = 32;
const MOST_SUBJECTS: usize = 64;

pub(crate) fn check_pool(spec: &ClusterPoolSpec) -> Result<()> {
    for (field, count) in [
        ("size", Some(spec.size)),
        ("maxSize", spec.max_size),
        ("maxConcurrent", spec.max_concurrent),
        ("runningCount", spec.running_count),
        ("sharedLimit.maxSize", spec.shared_limit.as_ref().map(|limit| limit.max_size)),
        ("sharedLimit.keep", spec.shared_limit.as_ref().and_then(|limit| limit.keep)),
    ] {
        ensure!(count.is_none_or(|count| i32::try_from(count).is_ok()), "{field}: must be at most {}", i32::MAX);
    }
    let (lifetime, alerts) = (spec.claim_lifetime.as_ref(), spec.alerts.as_ref());
    durations(&[
        ("provisionTimeout", spec.provision_timeout),
        ("resumeTimeout", spec.resume_timeout),
        ("hibernateAfter", spec.hibernate_after),
        ("maxAge", spec.max_age),
        ("keepFailed", spec.keep_failed),
        ("claimLifetime.default", lifetime.and_then(|lifetime| lifetime.default)),
        ("claimLifetime.maximum", lifetime.and_then(|lifetime| lifetime.maximum)),
        ("alerts.throttledFor", alerts.and_then(|alerts| alerts.throttled_for)),
        ("alerts.claimWaitingFor", alerts.and_then(|alerts| alerts.claim_waiting_for)),
        ("alerts.rolloutStalledFor", alerts.and_then(|alerts| alerts.rollout_stalled_for)),
    ])?;
    for entry in &spec.claims_from {
        durations(&[("claimsFrom.maxLifetime", entry.max_lifetime)])?;
    }
    ensure!(spec.companions.len() <= MOST_COMPANIONS, "companions: at most {MOST_COMPANIONS} are allowed");
    ensure!(spec.depends_on.len() <= MOST_DEPENDENCIES, "dependsOn: at most {MOST_DEPENDENCIES} are allowed");
    for (index, entry) in spec.inventory.iter().enumerate() {
        length(&entry.name, 1..=253).with_context(|| format!("inventory[{index}].name"))?;
    }
    let Some(rollout) = &spec.rollout else { return Ok(()) };
    for (field, amount) in [("maxSurge", &rollout.max_surge), ("maxUnavailable", &rollout.max_unavailable)] {
        ensure!(
            amount.as_ref().is_none_or(is_amount),
            "rollout.{field}: must be a number that is not negative, or a percentage such as 25%"
        );
    }
    if let Some(time) = &rollout.restarted_at {
        chrono::DateTime::parse_from_rfc3339(time)
            .context("rollout.restartedAt: must be a time such as 2030-01-31T08:00:00Z")?;
    }
    Ok(())
}

pub(crate) fn check_claim(spec: &ClusterClaimSpec) -> Result<()> {
    if let Some(pool) = &spec.pool_name {
        length(pool, 1..=63).context("poolName")?;
    }
    durations(&[("lifetime", spec.lifetime), ("pendingTimeout", spec.pending_timeout)])?;
    ensure!(spec.subjects.len() <= MOST_SUBJECTS, "subjects: at most {MOST_SUBJECTS} are allowed");
    for (index, subject) in spec.subjects.iter().enumerate() {
        length(&subject.name, 1..=512).with_context(|| format!("subjects[{index}].name"))?;
        for (field, text) in [("namespace", &subject.namespace), ("apiGroup", &subject.api_group)] {
            length(text.as_deref().unwrap_or_default(), 0..=63)
                .with_context(|| format!("subjects[{index}].{field}"))?;
        }
    }
    Ok(())
}

fn durations(fields: &[(&'static str, Option<Duration>)]) -> Result<()> {
    for (field, duration) in fields {
        duration.map(|duration| duration.to_string().parse::<Duration>()).transpose().context(*field)?;
    }
    Ok(())
}

fn length(text: &str, allowed: RangeInclusive<usize>) -> Result<()> {
    ensure!(allowed.contains(&text.chars().count()), "must have {} to {} characters", allowed.start(), allowed.end());
    Ok(())
}

fn is_amount(amount: &IntOrString) -> bool {
    match amount {
        IntOrString::Int(count) => *count >= 0,
        IntOrString::String(text) => {
            text.len() <= 8
                && text.trim_end_matches('%').parse::<u32>().is_ok_and(|percent| format!("{percent}%") == *text)
        }
    }
}
