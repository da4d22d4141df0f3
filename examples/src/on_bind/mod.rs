//! An operator that acts on a bind: it gives the holder an account, and starts the sandbox's idle timer.
//!
//! The claim is not ready until the account exists, and only the replica that leads runs the provisioner.

#[cfg(test)]
mod tests;

use clusterpool::{Config, Controller, LeaderElection, MemberContext, MemberKind, Observation, core::Binding};
use futures::future::pending;
use kube::{Client, core::GroupVersionKind};
use prometheus::Registry;
use serde_json::{Value, json};

use crate::sandboxes::{Sandbox, provisioner};

const DOMAIN: &str = "desks.sandboxes.example.com";

struct Desks;

impl MemberKind for Desks {
    type Object = Sandbox;

    fn gvk(&self) -> GroupVersionKind {
        GroupVersionKind::gvk("sandboxes.example.com", "v1", "Sandbox")
    }

    fn observe(&self, sandbox: &Sandbox) -> anyhow::Result<Observation> {
        Ok(match &sandbox.status {
            Some(status) if status.owner != sandbox.spec.owner => {
                Observation::provisioning().message("making the holder's account")
            }
            Some(status) if status.running => Observation::ready().kubeconfig(&status.secret, "kubeconfig"),
            _ => Observation::provisioning(),
        })
    }

    /// Labels each sandbox for the cost report.
    fn build_with(&self, sandbox: &mut Value, context: &MemberContext<'_>) -> anyhow::Result<()> {
        sandbox["metadata"]["labels"]["cost.example.com/pool"] = context.pool.into();
        sandbox["metadata"]["annotations"]["cost.example.com/desk"] = context.slot.unwrap_or("none").into();
        sandbox["metadata"]["annotations"]["cost.example.com/build"] = context.version.map(ToString::to_string).into();
        Ok(())
    }

    fn bind_patch(&self, binding: &Binding, _: &MemberContext<'_>) -> anyhow::Result<Option<Value>> {
        anyhow::ensure!(binding.claim != "root", "no account can be named root");
        Ok(Some(json!({"spec": {"owner": binding.claim, "idleSince": binding.bound_at.to_rfc3339()}})))
    }

    fn reserved_fields(&self) -> Vec<String> {
        vec!["/spec/owner".into(), "/spec/idleSince".into()]
    }
}

/// Its pools and claims have the stock shape, in its own domain. `crds` gives their CRDs.
pub fn config() -> Config {
    Config::new(DOMAIN).member_kind(Desks)
}

/// One replica.
pub fn replica(client: &Client) -> Controller {
    Controller::new(client.clone(), config()).leader_election(LeaderElection::new(client.default_namespace(), "desks"))
}

/// Runs a replica until `shutdown` resolves.
///
/// # Errors
/// If the controller or the provisioner cannot start.
pub async fn run(client: Client, controller: Controller, shutdown: impl Future<Output = ()>) -> anyhow::Result<()> {
    let leadership = controller.leadership();
    let provision_while_leading = async {
        loop {
            leadership.gained().await;
            let registry = Registry::new();
            tokio::select! {
                () = leadership.lost() => {}
                ended = provisioner::run(client.clone(), &registry, pending()) => return ended,
            }
        }
    };
    tokio::select! {
        ended = controller.run(shutdown) => Ok(ended?),
        ended = provision_while_leading => ended,
    }
}
