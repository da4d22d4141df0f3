//! Where a real operator builds its clusters. This one builds none: it writes a Secret and reports success.

use std::{sync::Arc, time::Duration};

use futures::StreamExt;
use k8s_openapi::api::core::v1::Secret;
use kube::{
    Api, Client, Resource, ResourceExt,
    api::{Patch, PatchParams},
    runtime::{Controller, controller::Action, watcher},
};
use prometheus::{IntCounter, Registry};
use serde_json::json;

use super::resource::{Sandbox, SandboxStatus};

/// Runs until `shutdown` resolves.
///
/// # Errors
/// If its metric can't be registered.
pub async fn run(
    client: Client,
    registry: &Registry,
    shutdown: impl Future<Output = ()> + Send + Sync + 'static,
) -> anyhow::Result<()> {
    let reconciles = IntCounter::new("sandbox_reconciles_total", "Sandboxes reconciled.")?;
    registry.register(Box::new(reconciles.clone()))?;
    Controller::new(Api::all(client.clone()), watcher::Config::default())
        .graceful_shutdown_on(shutdown)
        .run(reconcile, |_, _, _| Action::requeue(Duration::from_secs(1)), Arc::new(client))
        .for_each(async |_| reconciles.inc())
        .await;
    Ok(())
}

async fn reconcile(sandbox: Arc<Sandbox>, client: Arc<Client>) -> kube::Result<Action> {
    let (name, namespace) = (sandbox.name_any(), sandbox.namespace().unwrap_or_default());
    let status = SandboxStatus {
        running: !sandbox.spec.suspended,
        secret: format!("{name}-access"),
        owner: sandbox.spec.owner.clone(),
    };
    if sandbox.status.as_ref() != Some(&status) {
        let metadata = json!({"name": status.secret, "ownerReferences": [sandbox.controller_owner_ref(&())]});
        let secret =
            json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": {"kubeconfig": "{}"}});
        let secrets = Api::<Secret>::namespaced((*client).clone(), &namespace);
        secrets.patch(&status.secret, &PatchParams::apply("sandbox-operator"), &Patch::Apply(secret)).await?;
        let sandboxes = Api::<Sandbox>::namespaced((*client).clone(), &namespace);
        sandboxes.patch_status(&name, &PatchParams::default(), &Patch::Merge(json!({"status": status}))).await?;
    }
    Ok(Action::await_change())
}
