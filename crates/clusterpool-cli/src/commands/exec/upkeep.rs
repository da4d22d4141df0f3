//! What a running job is told about its cluster: when it will end, and its new credentials.

use std::{convert::Infallible, path::Path, time::Duration};

use clusterpool::{Claim, ClaimError, api::ClusterClaimStatus};

use crate::{connection::Connection, kubeconfig_file::KubeconfigFile, terminal::note};

/// A claim's subjects may `get` its Secret but not watch it, so it is polled.
const POLL: Duration = Duration::from_secs(5);

/// Needs the right to read the pool. Without it, renewal warns once it meets the maximum.
pub async fn warn_of_maximum(connection: &Connection, claim: &Claim, status: &ClusterClaimStatus) {
    let Some(name) = &status.pool else { return };
    let Ok(pool) = connection.call(connection.pools_in(claim.pool_namespace()).get(name)).await else { return };
    if let Some(maximum) = pool.spec.claim_lifetime.and_then(|lifetime| lifetime.maximum) {
        note(&format!(
            "warning: pool {name} has a maximum lifetime of {maximum}, and then deletes the cluster even if the command \
             still runs"
        ));
    }
}

pub fn warn_of_expiry(claim: &Claim, status: &ClusterClaimStatus) {
    if let Some(end) = &status.expires_at {
        note(&format!("warning: claim {} expires at {}, and this command does not renew it", claim.name(), end.0));
    }
}

/// Keeps the file equal to the Secret, until the claim ends. While the Secret can't be used, the file stays as it is.
pub async fn follow_secret(connection: &Connection, claim: &Claim, path: &Path, mut written: String) -> Infallible {
    let mut last_problem = None;
    loop {
        tokio::time::sleep(POLL).await;
        let outcome = match connection.answer(claim.kubeconfig()).await {
            Ok(Ok(current)) if current == written => Ok(()),
            Ok(Ok(current)) => {
                KubeconfigFile::prepare(path).and_then(|file| file.write(&current)).map(|()| written = current)
            }
            Ok(Err(ended @ (ClaimError::Gone(_) | ClaimError::Lost(_)))) => {
                note(&format!("warning: {ended}"));
                return std::future::pending().await;
            }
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
