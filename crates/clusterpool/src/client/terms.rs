//! Reads what a claim says about its lifetime, and writes changes to it.

use std::time::{Duration, SystemTime};

use chrono::{DateTime, Utc};
use kube::{
    ResourceExt,
    api::{Patch, PatchParams},
};
use serde_json::{Value, json};

use super::{claim::Claim, error::ClaimError, lifetime::Expiry, store::Stored};
use crate::{api, k8s::Key};

/// On a claim that is being renewed: the renewal lifetime, which the controller grants it after an outage.
pub(super) const RENEWAL: &str = Key::RENEWAL.suffix();
const BOUND_AT: &str = Key::BOUND_AT.suffix();
/// The field for extensions. No manifest owns it, so applying one again leaves it alone.
pub(super) const EXTENDED_LIFETIME: &str = "extendedLifetime";
/// Stored times, and the server's `Date`, drop their fractions.
pub(super) const ROUNDING: Duration = Duration::from_secs(1);
const TRIES_ON_CONFLICT: usize = 5;

/// What a claim says about its lifetime.
pub(super) struct Terms {
    pub lifetime: Option<Duration>,
    pub extended: Option<Duration>,
    pub pending_timeout: Option<Duration>,
    pub created: Option<DateTime<Utc>>,
    pub bound_at: Option<DateTime<Utc>>,
    pub expires_at: Option<DateTime<Utc>>,
    pub maximum: Option<api::Duration>,
    /// The controller has seen the present spec.
    pub is_answered: bool,
    pub renewal: Option<String>,
    pub power_request: Option<String>,
}

impl Terms {
    pub fn asked(&self) -> Option<Duration> {
        self.lifetime.max(self.extended)
    }

    /// From binding to the expiry in the status.
    pub fn granted(&self) -> Option<Duration> {
        self.held_at(self.expires_at?)
    }

    pub fn held_at(&self, time: DateTime<Utc>) -> Option<Duration> {
        Some(whole_seconds(self.bound_at?, time))
    }

    /// From binding to the present expiry, with any change that the controller has yet to see. `None` if there is none.
    pub fn present(&self) -> Option<Duration> {
        if self.is_answered && self.bound_at.is_some() {
            return self.granted();
        }
        let base = self.lifetime.max(self.granted())?;
        Some(base.max(self.extended.unwrap_or_default()))
    }

    pub fn expiry(&self) -> Expiry {
        let is_less = self.granted().zip(self.asked()).is_some_and(|(granted, asked)| granted + ROUNDING <= asked);
        Expiry { at: self.expires_at, is_cut_short: self.is_answered && is_less, maximum: self.maximum }
    }

    /// A patch that asks for this long from binding.
    pub fn extension(&self, mut lifetime: Duration) -> Value {
        // The controller answers each request once, so one that it refused must differ to be considered again.
        if self.extended == Some(lifetime) {
            lifetime += Duration::from_nanos(1);
        }
        json!({"spec": {EXTENDED_LIFETIME: api_duration(lifetime)}})
    }
}

pub(super) fn whole_seconds(from: DateTime<Utc>, to: DateTime<Utc>) -> Duration {
    Duration::from_secs((to.timestamp() - from.timestamp()).try_into().unwrap_or_default())
}

pub(super) fn api_duration(duration: Duration) -> Value {
    // The API server counts nanoseconds in 64 bits.
    let longest = Duration::from_nanos(i64::MAX.unsigned_abs());
    json!(api::Duration::from(duration.min(longest)))
}

impl Claim {
    pub(super) fn terms(&self, stored: &Stored) -> Terms {
        let annotation = |suffix| stored.annotations().get(&self.store.key(suffix));
        let time = |time: &k8s_openapi::apimachinery::pkg::apis::meta::v1::Time| SystemTime::from(time.0).into();
        let status = stored.status.clone().unwrap_or_default();
        // Without the annotation, creation is the earliest that the lifetime can have begun.
        let created = stored.metadata.creation_timestamp.as_ref().map(time);
        let bound_at = annotation(BOUND_AT).and_then(|text| text.parse().ok()).or(created);
        Terms {
            lifetime: stored.spec.lifetime.map(Into::into),
            extended: stored.spec.extended_lifetime.map(Into::into),
            pending_timeout: stored.spec.pending_timeout.map(Into::into),
            created,
            bound_at: if status.member.is_some() { bound_at } else { None },
            expires_at: status.expires_at.as_ref().map(time),
            maximum: status.limits.and_then(|limits| limits.max_lifetime),
            is_answered: status
                .ready_condition()
                .is_some_and(|ready| ready.observed_generation == stored.metadata.generation),
            renewal: annotation(RENEWAL).cloned(),
            power_request: annotation(super::power::POWER).cloned(),
        }
    }

    /// Writes the patch that `change` returns, unless the claim has changed since: a renewal must not undo an extension.
    pub(super) async fn edit(
        &self,
        mut change: impl FnMut(&Terms, DateTime<Utc>) -> Result<Option<Value>, ClaimError>,
    ) -> Result<(), ClaimError> {
        let mut tries_left = TRIES_ON_CONFLICT;
        loop {
            let (stored, now) = self.read().await?;
            let terms = self.terms(&stored);
            let Some(mut patch) = change(&terms, now)? else { return Ok(()) };
            patch["metadata"]["resourceVersion"] = json!(stored.metadata.resource_version);
            patch["metadata"]["uid"] = json!(self.uid);
            let mut outcome = self.patch(&patch).await;
            if outcome.as_ref().is_err_and(|error| error.is_unknown_field(EXTENDED_LIFETIME)) {
                outcome = self.patch(&as_plain_lifetime(patch, &terms)).await;
            }
            match outcome {
                Err(error) if error.code() == Some(409) && tries_left > 0 => tries_left -= 1,
                outcome => return outcome,
            }
        }
    }

    async fn patch(&self, patch: &Value) -> Result<(), ClaimError> {
        // Otherwise a CRD that lacks a field would drop it in silence.
        let params = PatchParams::default().validation_strict();
        self.store.api().patch(&self.name, &params, &Patch::Merge(patch)).await?;
        Ok(())
    }
}

/// Where the CRD has no field for extensions yet, a running job must still keep its cluster.
fn as_plain_lifetime(mut patch: Value, terms: &Terms) -> Value {
    let Some(spec) = patch["spec"].as_object_mut() else { return patch };
    let extended = spec.remove(EXTENDED_LIFETIME).and_then(|text| serde_json::from_value::<api::Duration>(text).ok());
    if let Some(extended) = extended.map(Duration::from) {
        let may_shorten = spec.contains_key("lifetime");
        let lifetime = if may_shorten { extended } else { extended.max(terms.present().unwrap_or_default()) };
        spec.insert("lifetime".into(), api_duration(lifetime));
    }
    patch
}
