use clusterpool_core::{Claim, Expiry, Pairing};
use kube::core::Selector;
use serde::Deserialize;
use serde_json::Value;

use super::reading::Reading;
use crate::{
    api::{ClaimPhase, ClusterClaimSpec, ClusterClaimStatus, Duration, Subject},
    error::shorten,
    k8s::Key,
};

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct ClaimRecord {
    pub claim: Claim,
    /// Unset while a claim with a selector waits to be given to a pool.
    pub pool: Option<String>,
    pub selector: Option<Selector>,
    pub subjects: Vec<Subject>,
    pub generation: Option<i64>,
    pub status: ClusterClaimStatus,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Parts {
    spec: Value,
    status: Value,
}

impl ClaimRecord {
    /// Never fails: a claim that dropped out of the index would look released.
    pub(super) fn read(reading: &Reading<'_>) -> Self {
        let Parts { spec: raw_spec, status } = serde_json::from_str(reading.raw.json()).unwrap_or_default();
        let text = |value: &Value| value.as_str().filter(|text| !text.is_empty()).map(String::from);
        let spec =
            serde_path_to_error::deserialize::<_, ClusterClaimSpec>(&raw_spec).map_err(|error| format!("spec.{error}"));
        let selector = spec.as_ref().map_err(Clone::clone).and_then(selector);
        let spec = spec.unwrap_or_default();

        let mut claim = Claim::new(&*reading.id.name, reading.uid(), reading.created());
        claim.priority = spec.priority.unwrap_or_default();
        claim.lifetime = spec.lifetime.map(Into::into);
        claim.pending_timeout = spec.pending_timeout.map(Into::into);
        claim.has_subjects = !spec.subjects.is_empty();
        claim.deleting = reading.raw.is_deleting();
        claim.problem = selector.as_ref().err().cloned().map(shorten);
        claim.bound_at = reading.time(Key::BOUND_AT);
        let token = reading.annotation(Key::TOKEN).map(Into::into);
        claim.named = reading.annotation(Key::MEMBER).map(|member| Pairing::new(member, token));
        claim.shown = text(&status["member"]).map(|member| Pairing::new(member, text(&status["token"])));

        claim.renewal = reading.annotation(Key::RENEWAL).and_then(|text| text.parse::<Duration>().ok()).map(Into::into);
        let phase = ClaimPhase::deserialize(&status["phase"]).ok();
        claim.lost = phase == Some(ClaimPhase::Lost);
        if matches!(phase, Some(ClaimPhase::Bound | ClaimPhase::Lost)) {
            claim.told =
                Some(text(&status["expiresAt"]).and_then(|time| time.parse().ok()).map_or(Expiry::Never, Expiry::At));
        }

        let settled_pool = claim.shown.as_ref().and_then(|_| text(&status["pool"]));
        Self {
            pool: text(&raw_spec["poolName"]).or(settled_pool).or(reading.annotation(Key::POOL).map(Into::into)),
            selector: selector.ok().flatten(),
            subjects: spec.subjects,
            generation: reading.raw.meta.generation,
            status: ClusterClaimStatus::deserialize(status).unwrap_or_default(),
            claim,
        }
    }

    /// Whether it can be given to another pool.
    pub fn may_move(&self) -> bool {
        self.selector.is_some() && !self.claim.deleting && (self.claim.pairing().is_none() || self.pool.is_none())
    }
}

fn selector(spec: &ClusterClaimSpec) -> Result<Option<Selector>, String> {
    if spec.pool_name.is_some() == spec.pool_selector.is_some() {
        return Err("set exactly one of spec.poolName and spec.poolSelector".into());
    }
    spec.pool_selector
        .clone()
        .map(Selector::try_from)
        .transpose()
        .map_err(|error| format!("spec.poolSelector: {error}"))
}
