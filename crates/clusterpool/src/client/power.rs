//! Puts a claim's member to sleep, and wakes it.

use clusterpool_core::unstable::asks_to_wake;
use kube::ResourceExt;
use serde_json::json;

use super::{Claim, ClaimError, store::Stored};
use crate::{
    api::ClusterClaimStatus,
    k8s::{Key, names::random_letters},
};

pub(super) const POWER: &str = Key::POWER.suffix();

impl Claim {
    /// Puts the cluster to sleep, and returns once its provisioner has been told. The claim's lifetime runs on.
    ///
    /// # Errors
    /// [`ClaimError::PowerRefused`] if the claim has no cluster yet, or its cluster cannot sleep. Also if the claim is gone
    /// or lost, or a request fails.
    pub async fn sleep(&self) -> Result<ClusterClaimStatus, ClaimError> {
        self.request_power("sleep").await
    }

    /// Wakes the cluster, and returns once its provisioner has been told. [`ready`](Self::ready) then waits until it can be
    /// used. For a cluster that is awake, this starts the pool's `hibernateAfter` again.
    ///
    /// # Errors
    /// As for [`sleep`](Self::sleep).
    pub async fn wake(&self) -> Result<ClusterClaimStatus, ClaimError> {
        self.request_power("wake").await
    }

    async fn request_power(&self, verb: &'static str) -> Result<ClusterClaimStatus, ClaimError> {
        let key = self.store.key(POWER);
        let refused = |cause: &str| ClaimError::PowerRefused { claim: self.name.clone(), verb, cause: cause.into() };
        let request = format!("{verb}-{}", random_letters(&mut fastrand::Rng::new(), 8));
        self.edit(|terms, _| match terms.bound_at {
            Some(_) => Ok(Some(json!({"metadata": {"annotations": {&key: request}}}))),
            None => Err(refused("it has no cluster yet")),
        })
        .await?;

        let is_answered = |stored: &Stored| {
            let answer = stored.status.as_ref().and_then(|status| status.power.as_ref());
            stored.annotations().get(&key).is_none_or(|latest| answer.is_some_and(|answer| answer.request == *latest))
        };
        // A watch may begin with a state from before the request.
        let stored = loop {
            self.follow(is_answered).await?;
            let (stored, _) = self.read().await?;
            if is_answered(&stored) {
                break stored;
            }
        };
        let latest = stored.annotations().get(&key).cloned().unwrap_or_default();
        let status = stored.status.unwrap_or_default();
        if asks_to_wake(&latest) != asks_to_wake(verb) {
            return Err(refused("someone else has made another request since"));
        }
        let Some(cause) = status.power.as_ref().and_then(|answer| answer.error.as_ref()) else { return Ok(status) };
        // Otherwise it would be carried out whenever that became possible, long after the caller was told no.
        let withdrawal = json!({"metadata": {"annotations": {&key: null}}});
        self.edit(|terms, _| Ok((terms.power_request.as_ref() == Some(&request)).then(|| withdrawal.clone()))).await?;
        Err(refused(cause))
    }
}
