//! A whole operator, with its own pool CRD (`Fleet`) and its own member CRD (`Sandbox`).
//!
//! Two controllers share one client, one registry and one shutdown signal: `clusterpool`'s, and the provisioner.

mod pooling;
mod provisioner;
mod resources;
#[cfg(test)]
mod tests;

use futures::{FutureExt, TryFutureExt};
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::{Client, CustomResourceExt};
use prometheus::Registry;

/// The operator's own CRDs, and that of its claims.
pub fn crds() -> Vec<CustomResourceDefinition> {
    [resources::Fleet::crd(), resources::Sandbox::crd()].into_iter().chain(pooling::config().crds()).collect()
}

/// Runs both controllers until `shutdown` resolves.
///
/// # Errors
/// If either cannot start.
pub async fn run(
    client: Client,
    registry: &Registry,
    shutdown: impl Future<Output = ()> + Send + 'static,
) -> anyhow::Result<()> {
    let shutdown = shutdown.boxed().shared();
    let pools = clusterpool::Controller::new(client.clone(), pooling::config()).metrics(registry).run(shutdown.clone());
    futures::future::try_join(pools.err_into(), provisioner::run(client, registry, shutdown)).await?;
    Ok(())
}
