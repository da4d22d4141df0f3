//! An operator with its own pool CRD (`Fleet`), claim CRD (`Ticket`) and member CRD (`Sandbox`).
//!
//! Two controllers share one client, one registry and one shutdown signal: `clusterpool`'s, and the provisioner.

mod kinds;
#[cfg(test)]
mod tests;

use clusterpool::{Config, Controller};
use futures::{FutureExt, TryFutureExt};
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::{Client, CustomResourceExt};
use prometheus::Registry;

pub(crate) use self::kinds::{Fleet, Sandboxes};
use crate::sandboxes::{Sandbox, provisioner};

/// Not the operator's API group, whose labels are its own.
pub(crate) const DOMAIN: &str = "pools.sandboxes.example.com";

/// All the CRDs that it needs.
pub fn crds() -> Vec<CustomResourceDefinition> {
    vec![Fleet::crd(), kinds::Ticket::crd(), Sandbox::crd()]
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
    let config = Config::new(DOMAIN)
        .pool_kind::<Fleet>()
        .claim_kind::<kinds::Ticket>()
        .member_kind(Sandboxes)
        .metric_prefix("fleet");
    let shutdown = shutdown.boxed().shared();
    let pools = Controller::new(client.clone(), config).metrics(registry).run(shutdown.clone());
    futures::future::try_join(pools.err_into(), provisioner::run(client, registry, shutdown)).await?;
    Ok(())
}
