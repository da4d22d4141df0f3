//! Waits on a claim, through any error that can pass.

use std::time::{Duration, Instant};

use futures::StreamExt;
use kube::runtime::watcher::watch_object;
use tokio::time::timeout;

use super::{
    claim::Claim,
    error::ClaimError,
    retry::Retry,
    store::{Stored, within},
};
use crate::api::ClusterClaimStatus;

/// A watch that is silent for this long may be on a dead connection.
const SILENCE: Duration = Duration::from_secs(30);
const READ_TIMEOUT: Duration = Duration::from_secs(15);
/// A server that is starting refuses everyone, but not for this long.
const LASTING_REFUSAL: Duration = Duration::from_secs(20);

impl Claim {
    /// Waits until the claim holds a cluster that can be used. One that is asleep needs [`wake`](Self::wake) first.
    ///
    /// # Errors
    /// As for [`wait_until`](Self::wait_until).
    pub async fn ready(&self) -> Result<ClusterClaimStatus, ClaimError> {
        self.wait_until(ClusterClaimStatus::is_ready).await
    }

    /// Shows `done` each new status, until it returns true. Outages and refusals are logged and waited out.
    ///
    /// # Errors
    /// If the claim is deleted or lost first, or if every read since the call has been refused for 20 seconds.
    pub async fn wait_until(
        &self,
        mut done: impl FnMut(&ClusterClaimStatus) -> bool,
    ) -> Result<ClusterClaimStatus, ClaimError> {
        let unset = ClusterClaimStatus::default();
        let stored = self.follow(|stored| done(stored.status.as_ref().unwrap_or(&unset))).await?;
        Ok(stored.status.unwrap_or_default())
    }

    /// Watches while that works, and otherwise polls.
    pub(super) async fn follow(&self, mut done: impl FnMut(&Stored) -> bool) -> Result<Stored, ClaimError> {
        let (mut retry, mut shown, mut refused_since) = (Retry::default(), None, None);
        loop {
            let mut show = |stored: &Stored| {
                let version = stored.metadata.resource_version.clone().unwrap_or_default();
                shown.replace(version.clone()) != Some(version) && done(stored)
            };
            let mut changes = Box::pin(watch_object(self.store.api(), &self.name));
            while let Ok(Some(Ok(Some(stored)))) = timeout(SILENCE, changes.next()).await
                && self.check(&stored).is_ok()
            {
                if show(&stored) {
                    return Ok(stored);
                }
            }
            // Only a live read may say that the claim is gone or lost.
            match within(READ_TIMEOUT, self.read()).await {
                Ok((stored, _)) if show(&stored) => return Ok(stored),
                Ok(_) => retry = Retry::default(),
                Err(error @ ClaimError::Api(_)) => {
                    let may_lack_rights = shown.is_none() && matches!(error.code(), Some(401 | 403 | 404));
                    refused_since = may_lack_rights.then(|| refused_since.unwrap_or_else(Instant::now));
                    if refused_since.is_some_and(|since| since.elapsed() > LASTING_REFUSAL) {
                        return Err(error);
                    }
                    retry.warn(format!("cannot read claim {}: {error}", self.name));
                }
                Err(ended) => return Err(ended),
            }
            Retry::pause(Duration::MAX).await;
        }
    }
}
