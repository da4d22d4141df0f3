//! Looks after a running job's claim and credentials, and says when its cluster will end.

use std::{cell::RefCell, convert::Infallible, time::Duration};

use clusterpool::{
    Claim, ClaimError,
    api::{self, ClusterClaimStatus},
};

use crate::{connection::Connection, kubeconfig_file::JobKubeconfig, terminal::note};

/// A claim's subjects may `get` its Secret but not watch it, so it is polled.
const POLL: Duration = Duration::from_secs(5);

pub fn warn_of_maximum(status: &ClusterClaimStatus) {
    if let Some((name, maximum)) = status.pool.as_ref().zip(status.limits.and_then(|limits| limits.max_lifetime)) {
        note(&format!(
            "warning: pool {name} gives this claim a maximum lifetime of {maximum}, and then deletes the cluster even if \
             the command still runs"
        ));
    }
}

/// Renews the user's own claim. One that never expires is left so, since renewing it would give it a lifetime.
pub async fn renew_if_it_expires(claim: &Claim, lifetime: api::Duration) -> Infallible {
    let expires = tokio::select! {
        status = claim.wait_until(|status| status.expires_at.is_some()) => status.is_ok(),
        () = keep_awake(claim) => false,
    };
    if expires {
        claim.keep_alive(lifetime).await;
    }
    // If the claim ends, the wait or the watch of its health says so.
    std::future::pending().await
}

/// Only renewals hold back `hibernateAfter`, so a claim that can't be renewed has that timer started again in time.
async fn keep_awake(claim: &Claim) {
    let period = |status: &ClusterClaimStatus| status.limits?.hibernate_after.filter(|_| status.is_ready());
    while let Ok(status) = claim.wait_until(|status| period(status).is_some() && status.expires_at.is_none()).await {
        let period = period(&status).map_or(POLL, Duration::from);
        let has_worked = matches!(tokio::time::timeout(period, claim.wake()).await, Ok(Ok(_)));
        tokio::time::sleep(if has_worked { period / 3 } else { POLL.min(period / 3) }).await;
    }
}

/// Keeps the file's credentials current, until the claim ends. While the Secret can't be used, the file stays as it is.
pub async fn follow_secret(connection: &Connection, claim: &Claim, file: &RefCell<JobKubeconfig>) -> Infallible {
    let mut last_problem = None;
    loop {
        tokio::time::sleep(POLL).await;
        let outcome = match connection.answer(claim.kubeconfig()).await {
            Ok(Ok(current)) => file.borrow_mut().refresh(current),
            Ok(Err(ClaimError::Gone(_) | ClaimError::Lost(_))) => return std::future::pending().await,
            Ok(Err(error)) => Err(error.into()),
            Err(silence) => Err(silence),
        };
        let problem = outcome.err().map(|error| format!("{error:#}"));
        if let Some(problem) = problem.as_ref().filter(|_| last_problem.is_none()) {
            note(&format!("warning: cannot refresh the kubeconfig, so the command keeps its present one: {problem}"));
        }
        last_problem = problem;
    }
}
