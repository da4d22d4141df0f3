//! Moves a claim's expiry: once, or again and again while a job runs.

use std::time::{Duration, Instant, SystemTime};

use chrono::{DateTime, SecondsFormat, Utc};
use kube::{
    ResourceExt,
    api::{Patch, PatchParams},
};
use serde_json::{Value, json};

use super::{
    claim::Claim,
    error::ClaimError,
    retry::Retry,
    store::{Stored, within},
};
use crate::api;

/// On a claim that is being renewed: the renewal lifetime, which the controller grants it after an outage.
pub(super) const RENEWAL: &str = "renewal";
const BOUND_AT: &str = "bound-at";
/// Stored times, and the server's `Date`, drop their fractions.
const ROUNDING: Duration = Duration::from_secs(1);
/// So that a maximum below a long lifetime is noticed soon after binding.
const POLL_WHILE_PENDING: Duration = Duration::from_secs(5);
const TRIES_ON_CONFLICT: usize = 5;

/// When a claim ends, as the controller has it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct Expiry {
    /// `None` while the claim is pending, and if it has no lifetime.
    pub at: Option<DateTime<Utc>>,
    /// The pool's maximum ends the claim before its own lifetime does.
    pub is_cut_short: bool,
}

/// What a claim says about its lifetime.
struct Terms {
    asked: Option<Duration>,
    bound_at: Option<DateTime<Utc>>,
    expires_at: Option<DateTime<Utc>>,
    /// The controller has seen `asked`.
    is_answered: bool,
    renewal: Option<String>,
}

impl Terms {
    /// From binding to the expiry in the status.
    fn granted(&self) -> Option<Duration> {
        self.held_at(self.expires_at?)
    }

    fn held_at(&self, time: DateTime<Utc>) -> Option<Duration> {
        Some(Duration::from_secs((time.timestamp() - self.bound_at?.timestamp()).try_into().unwrap_or_default()))
    }

    fn expiry(&self) -> Expiry {
        let is_less = self.granted().zip(self.asked).is_some_and(|(granted, asked)| granted + ROUNDING <= asked);
        Expiry { at: self.expires_at, is_cut_short: self.is_answered && is_less }
    }
}

impl Claim {
    /// Sets the lifetime, which counts from binding. Raise it to extend the claim, up to the pool's maximum.
    ///
    /// # Errors
    /// If the claim is gone, or the request fails.
    pub async fn set_lifetime(&self, lifetime: impl Into<api::Duration>) -> Result<(), ClaimError> {
        self.patch(json!({"metadata": {"uid": self.uid}, "spec": {"lifetime": lifetime.into()}})).await
    }

    /// Moves the expiry this much later. A claim that never expires is left so. [`expiry`](Self::expiry) has the result.
    ///
    /// # Errors
    /// If the claim is gone or lost, is pending with no lifetime of its own, or the request fails.
    pub async fn extend(&self, by: impl Into<api::Duration>) -> Result<(), ClaimError> {
        let by = Duration::from(by.into());
        self.edit(|terms, _| {
            // The status has the pool's default, and any grace that the controller gave.
            let granted = terms.granted().filter(|_| terms.is_answered || terms.asked.is_none());
            match terms.asked.max(granted) {
                Some(lifetime) => Ok(Some(lifetime_patch(lifetime.saturating_add(by)))),
                None if terms.bound_at.is_some() => Ok(None),
                None => Err(ClaimError::Pending(self.name.clone())),
            }
        })
        .await
    }

    /// Makes the claim expire this long from now, or from binding if it is pending, and marks it as no longer renewed.
    /// Call it after dropping [`keep_alive`](Self::keep_alive), to leave a cluster for someone to look at.
    ///
    /// # Errors
    /// If the claim is gone or lost, or the request fails.
    pub async fn keep_for(&self, duration: impl Into<api::Duration>) -> Result<(), ClaimError> {
        let duration = Duration::from(duration.into());
        self.edit(|terms, now| {
            let held = terms.held_at(now).map_or(Duration::ZERO, |held| held + ROUNDING);
            let mut patch = lifetime_patch(held.saturating_add(duration));
            patch["metadata"]["annotations"][self.store.key(RENEWAL)] = Value::Null;
            Ok(Some(patch))
        })
        .await
    }

    /// Waits until the controller has seen the claim's present lifetime, and returns what it made of it.
    ///
    /// # Errors
    /// As for [`wait_until`](Self::wait_until).
    pub async fn expiry(&self) -> Result<Expiry, ClaimError> {
        let stored = self.follow(|stored| self.terms(stored).is_answered).await?;
        Ok(self.terms(&stored).expiry())
    }

    /// Keeps the expiry at least `lifetime` ahead for as long as this is polled, so that the cluster is freed within
    /// that time of a crash. It never brings an expiry forward, and the pool's maximum still applies.
    ///
    /// Returns only when the claim is gone or lost. Any other error is logged and tried again. After an outage of the
    /// API server or the controller, the claim gets one `lifetime` in which to be renewed.
    ///
    /// ```no_run
    /// # async fn example(claims: clusterpool::Claims) -> anyhow::Result<()> {
    /// let lifetime = std::time::Duration::from_secs(120);
    /// let claim = claims.renewed(lifetime).create(clusterpool::api::ClusterClaimSpec::for_pool("ci")).await?;
    /// let test = async {
    ///     claim.ready().await?;
    ///     anyhow::Ok(claim.client().await?.apiserver_version().await?)
    /// };
    /// let outcome = tokio::select! {
    ///     outcome = test => outcome,
    ///     ended = claim.keep_alive(lifetime) => Err(ended.into()),
    /// };
    /// claim.release().await?;
    /// # outcome.map(drop) }
    /// ```
    pub async fn keep_alive(&self, lifetime: impl Into<api::Duration>) -> ClaimError {
        let mut renewal = Renewal { lifetime: lifetime.into(), seen_bound: None, has_warned: false };
        let period = (Duration::from(renewal.lifetime) / 4).max(Duration::from_millis(100));
        let patience = period.clamp(Duration::from_secs(3), Duration::from_secs(15));
        let mut retry = Retry::default();
        loop {
            match within(patience, self.edit(|terms, now| Ok(renewal.next(self, terms, now)))).await {
                Ok(()) => {
                    retry = Retry::default();
                    let is_bound = renewal.seen_bound.is_some();
                    tokio::time::sleep(if is_bound { period } else { period.min(POLL_WHILE_PENDING) }).await;
                }
                Err(error @ ClaimError::Api(_)) => {
                    retry.warn(format!("cannot renew claim {}: {error}", self.name));
                    Retry::pause(period).await;
                }
                Err(ended) => return ended,
            }
        }
    }

    fn terms(&self, stored: &Stored) -> Terms {
        let annotation = |suffix| stored.annotations().get(&self.store.key(suffix));
        let time = |time: &k8s_openapi::apimachinery::pkg::apis::meta::v1::Time| SystemTime::from(time.0).into();
        let status = stored.status.clone().unwrap_or_default();
        // Without the annotation, creation is the earliest that the lifetime can have begun.
        let created = stored.metadata.creation_timestamp.as_ref().map(time);
        let bound_at = annotation(BOUND_AT).and_then(|text| text.parse().ok()).or(created);
        Terms {
            asked: stored.spec.lifetime.map(Into::into),
            bound_at: bound_at.filter(|_| status.member.is_some()),
            expires_at: status.expires_at.as_ref().map(time),
            is_answered: status
                .ready_condition()
                .is_some_and(|ready| ready.observed_generation == stored.metadata.generation),
            renewal: annotation(RENEWAL).cloned(),
        }
    }

    /// Writes the patch that `change` returns, unless the claim has changed since: a renewal must not undo an extension.
    async fn edit(
        &self,
        mut change: impl FnMut(&Terms, DateTime<Utc>) -> Result<Option<Value>, ClaimError>,
    ) -> Result<(), ClaimError> {
        let mut tries_left = TRIES_ON_CONFLICT;
        loop {
            let (stored, now) = self.read().await?;
            let Some(mut patch) = change(&self.terms(&stored), now)? else { return Ok(()) };
            patch["metadata"]["resourceVersion"] = json!(stored.metadata.resource_version);
            patch["metadata"]["uid"] = json!(self.uid);
            match self.patch(patch).await {
                Err(error) if error.code() == Some(409) && tries_left > 0 => tries_left -= 1,
                outcome => return outcome,
            }
        }
    }

    async fn patch(&self, patch: Value) -> Result<(), ClaimError> {
        self.store.api().patch(&self.name, &PatchParams::default(), &Patch::Merge(patch)).await?;
        Ok(())
    }
}

fn lifetime_patch(lifetime: Duration) -> Value {
    // The API server counts nanoseconds in 64 bits.
    let longest = Duration::from_nanos(i64::MAX.unsigned_abs());
    json!({"spec": {"lifetime": api::Duration::from(lifetime.min(longest))}})
}

/// What [`Claim::keep_alive`] remembers.
struct Renewal {
    lifetime: api::Duration,
    seen_bound: Option<Instant>,
    has_warned: bool,
}

impl Renewal {
    fn next(&mut self, claim: &Claim, terms: &Terms, now: DateTime<Utc>) -> Option<Value> {
        if let Expiry { at: Some(end), is_cut_short: true } = terms.expiry()
            && !std::mem::replace(&mut self.has_warned, true)
        {
            let end = end.to_rfc3339_opts(SecondsFormat::Secs, true);
            tracing::warn!("claim {} can't be renewed past {end}, which is its pool's maximum", claim.name);
        }
        let mut wanted = Duration::from(self.lifetime);
        if let Some(held) = terms.held_at(now) {
            // Our own count is a floor, in case the controller's clock is ahead of the API server's.
            let counted = Duration::from_secs(self.seen_bound.get_or_insert_with(Instant::now).elapsed().as_secs());
            wanted = wanted.saturating_add(held.max(counted) + ROUNDING);
        }
        let renewal = self.lifetime.to_string();
        if terms.asked >= Some(wanted) && terms.renewal.as_ref() == Some(&renewal) {
            return None;
        }
        let mut patch = lifetime_patch(wanted.max(terms.asked.unwrap_or_default()));
        patch["metadata"]["annotations"][claim.store.key(RENEWAL)] = renewal.into();
        Some(patch)
    }
}
