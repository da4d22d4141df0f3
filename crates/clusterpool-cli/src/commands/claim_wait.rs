//! Waits for a claim's cluster: says what for, and ends on what only a person can fix.

use std::{
    cell::RefCell,
    pin::pin,
    time::{Duration, Instant},
};

use anyhow::{anyhow, bail};
use clusterpool::{
    Claim, ClaimError,
    api::{self, ClusterClaimStatus},
    core::{Wait, reasons},
};

use crate::{
    connection::{self, Connection},
    kubeconfig_file,
    terminal::{Progress, note, plain, with_progress},
};

/// A controller that is running answers a new claim well within this long.
const CONTROLLER_ANSWERS: Duration = Duration::from_secs(20);
/// What needs a person can also show for a moment: while a pool and its Secret are applied, or a selector moves to another pool.
const SETTLING: Duration = Duration::from_secs(2);
/// A new RoleBinding takes a moment to work.
const PATIENCE_WITH_A_REFUSED_SECRET: Duration = Duration::from_secs(5);
/// A provisioner may write the Secret after it says ready, or rotate it by deleting it.
const PATIENCE_WITH_A_MISSING_SECRET: Duration = Duration::from_secs(30);
const PAUSE: Duration = Duration::from_millis(500);

/// One wait, with one deadline and one line of progress.
pub struct Waiter<'a> {
    connection: &'a Connection,
    claim: &'a Claim,
    timeout: api::Duration,
    started: Instant,
    progress: RefCell<Progress>,
}

impl<'a> Waiter<'a> {
    pub fn new(connection: &'a Connection, claim: &'a Claim, timeout: api::Duration) -> Self {
        Self { connection, claim, timeout, started: Instant::now(), progress: RefCell::new(Progress::new()) }
    }

    pub async fn ready(self) -> anyhow::Result<ClusterClaimStatus> {
        self.in_time(self.settle()).await
    }

    /// Asks for a wake even if the cluster is awake, which starts its timer again.
    pub async fn woken(self) -> anyhow::Result<ClusterClaimStatus> {
        self.in_time(async { self.settle_without_waking(self.wake().await?).await }).await
    }

    async fn wake(&self) -> anyhow::Result<ClusterClaimStatus> {
        self.progress.borrow_mut().set_quietly(&format!("claim {}: waiting for the controller", self.claim.name()));
        self.claim.wake().await.map_err(|error| self.connection.explain(error))
    }

    /// The status of the ready claim, and its kubeconfig.
    pub async fn kubeconfig(self) -> anyhow::Result<(ClusterClaimStatus, String)> {
        self.in_time(async { Ok((self.settle().await?, self.fetch(async || self.claim.kubeconfig().await).await?)) })
            .await
    }

    /// The ready claim's credentials, which need not be a kubeconfig.
    pub async fn credentials(self) -> anyhow::Result<Vec<u8>> {
        self.in_time(async {
            self.settle().await?;
            self.fetch(async || self.claim.credentials().await).await
        })
        .await
    }

    async fn in_time<T>(&self, work: impl Future<Output = anyhow::Result<T>>) -> anyhow::Result<T> {
        self.progress.borrow_mut().set_quietly(&format!("claim {}: waiting for the API server", self.claim.name()));
        let left = Duration::from(self.timeout).saturating_sub(self.started.elapsed());
        let outcome = tokio::time::timeout(left, with_progress(&self.progress, Box::pin(work))).await;
        outcome.map_err(|_| anyhow!("timed out after {} ({})", self.timeout, self.progress.borrow().message()))?
    }

    fn say(&self, waits_for: &str) {
        self.progress.borrow_mut().set(&format!("claim {}: {waits_for}", self.claim.name()));
    }

    async fn until(&self, done: impl Fn(&ClusterClaimStatus) -> bool) -> anyhow::Result<ClusterClaimStatus> {
        let settled = self.claim.wait_until(|status| {
            self.say(status.ready_condition().map_or("waiting for the controller", |ready| &ready.message));
            done(status)
        });
        settled.await.map_err(|error| self.connection.explain(error))
    }

    async fn settle(&self) -> anyhow::Result<ClusterClaimStatus> {
        let mut answered = pin!(self.until(|status| status.ready_condition().is_some()));
        let mut status = if let Ok(status) = tokio::time::timeout(CONTROLLER_ANSWERS, &mut answered).await {
            status?
        } else {
            let namespace = self.claim.pool_namespace();
            note(&format!(
                "warning: no controller has answered yet. Check that one is running, and serves namespace {namespace}"
            ));
            answered.await?
        };
        if [reasons::MEMBER_ASLEEP, reasons::WAKE_FAILED].into_iter().any(|reason| has_reason(&status, reason)) {
            status = self.wake().await?;
        }
        self.settle_without_waking(status).await
    }

    async fn settle_without_waking(&self, mut status: ClusterClaimStatus) -> anyhow::Result<ClusterClaimStatus> {
        loop {
            if !status.is_ready() {
                status = self.until(|status| status.is_ready() || remedy(status).is_some()).await?;
            }
            if status.is_ready() {
                return Ok(status);
            }
            match tokio::time::timeout(SETTLING, self.until(|status| remedy(status).is_none())).await {
                Ok(moved) => status = moved?,
                Err(_) => bail!("{}. {}", self.progress.borrow().message(), remedy(&status).unwrap_or_default()),
            }
        }
    }

    /// Whether the claim's Secret holds something that is no kubeconfig at all.
    async fn has_other_credentials(&self) -> bool {
        let credentials = self.connection.answer(self.claim.credentials()).await;
        matches!(credentials, Ok(Ok(bytes)) if kubeconfig_file::parse(&bytes).is_err())
    }

    async fn fetch<T>(&self, read: impl AsyncFn() -> Result<T, ClaimError>) -> anyhow::Result<T> {
        let mut failing: Option<(Duration, Instant)> = None;
        loop {
            let (patience, error) = match self.connection.answer(read()).await {
                Ok(Ok(kubeconfig)) => return Ok(kubeconfig),
                Ok(Err(error @ ClaimError::Kubeconfig(_))) if self.has_other_credentials().await => {
                    bail!("{error}. For other credentials, use `clusterpool claim` and `clusterpool credentials`");
                }
                Ok(Err(error)) => (patience_with(&error), self.connection.explain(error)),
                Err(silence) => (Duration::MAX, silence),
            };
            let since = failing.filter(|(last, _)| *last == patience).map_or_else(Instant::now, |(_, since)| since);
            failing = Some((patience, since));
            if since.elapsed() >= patience && patience == PATIENCE_WITH_A_REFUSED_SECRET {
                bail!("{error:#}. Only a claim's subjects may read its kubeconfig, so make a new claim with --subject");
            }
            if since.elapsed() >= patience {
                return Err(error);
            }
            self.say(&format!("cannot read the kubeconfig yet: {error:#}"));
            tokio::time::sleep(PAUSE).await;
        }
    }
}

pub fn note_if_stale(status: &ClusterClaimStatus) {
    if let Some(staleness) = status.staleness() {
        note(&plain(&format!("note: {staleness}. To wait for a current cluster, claim with --current-only")));
    }
}

fn has_reason(status: &ClusterClaimStatus, reason: &str) -> bool {
    status.ready_condition().is_some_and(|ready| ready.reason == reason)
}

/// What to do about a wait that can't end by itself. A reason that this version does not know may pass.
fn remedy(status: &ClusterClaimStatus) -> Option<&'static str> {
    let is = |wait: Wait| has_reason(status, wait.as_str());
    let may_hold_none = status.limits.is_some_and(|limits| limits.max_claims == Some(0));
    let remedies = [
        (
            is(Wait::NoSuchPool),
            "Check the pool's name or selector, and its namespace, which NAMESPACE/NAME or --pool-namespace gives. \
             The owner of a pool in another namespace must list yours in claimsFrom",
        ),
        (is(Wait::PoolDeleting), "Claim from another pool"),
        (is(Wait::PoolSuspended), "Try again when the pool's owner has removed spec.suspend"),
        (is(Wait::PoolInvalid), "The pool's owner must fix that, and its Valid condition lists every problem"),
        (is(Wait::ClaimInvalid), "Correct the claim, and make it again"),
        (has_reason(status, reasons::MEMBER_ASLEEP), "It was put to sleep during this wait, so run `clusterpool wake`"),
        (has_reason(status, reasons::WAKE_FAILED), "The cluster is kept, and the pool's owner can look at it"),
        (is(Wait::MaxClaimsReached) && may_hold_none, "Ask the pool's owner to raise it"),
    ];
    remedies.into_iter().find_map(|(applies, remedy)| applies.then_some(remedy))
}

/// The claim is read first, so a server that answers for the Secret is up, and means what it says.
fn patience_with(error: &ClaimError) -> Duration {
    let about_secret =
        |status: &&kube::core::Status| status.details.as_ref().is_some_and(|about| about.kind == "secrets");
    match (error, connection::status(error).filter(about_secret).map(|status| status.code)) {
        (_, Some(403)) => PATIENCE_WITH_A_REFUSED_SECRET,
        (_, Some(404)) => PATIENCE_WITH_A_MISSING_SECRET,
        (ClaimError::Api(_), _) => Duration::MAX,
        _ => Duration::ZERO,
    }
}
