//! Runs a control plane for each LocalCluster.

use std::{
    collections::HashMap,
    path::PathBuf,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use futures::StreamExt;
use k8s_openapi::api::core::v1::{PersistentVolumeClaim, Secret};
use kube::{
    Api, Client, Resource, ResourceExt,
    api::{DeleteParams, Patch, PatchParams},
    runtime::{
        Controller, WatchStreamExt,
        controller::Action,
        finalizer::{self, finalizer},
        watcher,
    },
};
use serde_json::json;
use tokio::sync::Semaphore;

use super::resource::{KUBECONFIG_KEY, LocalCluster, LocalClusterStatus, Phase, PowerState};
use crate::{
    control_plane::{ControlPlane, ControlPlaneBuilder},
    error::Error,
    process::Scratch,
};

/// Each running cluster holds about 300 MB, and a slip in `size` should not take the machine down.
const MOST_RUNNING: usize = 24;
const MOST_STARTING: usize = 2;
const HEALTH_CHECK: Duration = Duration::from_secs(1);

struct Provisioner {
    client: Client,
    folder: PathBuf,
    starting: Semaphore,
    /// By UID. A cluster's entry is taken out while it is reconciled.
    machines: Mutex<HashMap<String, Machine>>,
    /// By the UID of their PersistentVolumeClaim.
    volumes: Mutex<HashMap<String, Arc<Scratch>>>,
}

#[derive(Default)]
struct Machine {
    plane: Option<ControlPlane>,
    /// The address in its kubeconfig Secret.
    published: Option<String>,
    failure: Option<String>,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Runs until dropped, which stops every cluster.
pub(crate) async fn provision(client: Client, folder: PathBuf) {
    let (machines, volumes) = Default::default();
    let this = Arc::new(Provisioner {
        client: client.clone(),
        folder,
        starting: Semaphore::new(MOST_STARTING),
        machines,
        volumes,
    });
    let retry = |_, error: &finalizer::Error<kube::Error>, _| {
        tracing::debug!(%error, "a LocalCluster will be tried again");
        Action::requeue(HEALTH_CHECK)
    };
    let clusters =
        Controller::new(Api::all(client.clone()), watcher::Config::default()).run(reconcile, retry, this.clone());
    let claims = watcher(Api::<PersistentVolumeClaim>::all(client), watcher::Config::default()).default_backoff();
    let forget_volumes = claims.for_each(|event| {
        if let Ok(watcher::Event::Delete(claim)) = event {
            lock(&this.volumes).remove(&claim.uid().unwrap_or_default());
        }
        std::future::ready(())
    });
    futures::future::join(clusters.for_each(|_| std::future::ready(())), forget_volumes).await;
}

async fn reconcile(
    cluster: Arc<LocalCluster>,
    this: Arc<Provisioner>,
) -> Result<Action, finalizer::Error<kube::Error>> {
    let api = this.api::<LocalCluster>(&cluster);
    finalizer(&api, "clusterpool.rs/processes", cluster, async |event| match event {
        finalizer::Event::Apply(cluster) => {
            let uid = cluster.uid().unwrap_or_default();
            let mut machine = lock(&this.machines).remove(&uid).unwrap_or_default();
            let status = this.tend(&cluster, &mut machine).await;
            lock(&this.machines).insert(uid, machine);
            let status = status?;
            if cluster.status.as_ref() != Some(&status) {
                let patch = json!({"metadata": {"uid": cluster.uid()}, "status": status});
                api.patch_status(&cluster.name_any(), &PatchParams::default(), &Patch::Merge(patch)).await?;
            }
            Ok(Action::requeue(HEALTH_CHECK))
        }
        finalizer::Event::Cleanup(cluster) => {
            let machine = lock(&this.machines).remove(&cluster.uid().unwrap_or_default());
            drop(machine);
            if this.owns_secret(&cluster).await? == Some(true) {
                this.api::<Secret>(&cluster).delete(&secret_name(&cluster), &DeleteParams::default()).await?;
            }
            Ok(Action::await_change())
        }
    })
    .await
}

fn secret_name(cluster: &LocalCluster) -> String {
    format!("{}-kubeconfig", cluster.name_any())
}

impl Provisioner {
    fn api<K: Resource<DynamicType = (), Scope = kube::core::NamespaceResourceScope>>(
        &self,
        beside: &LocalCluster,
    ) -> Api<K> {
        Api::namespaced(self.client.clone(), &beside.namespace().unwrap_or_default())
    }

    async fn tend(&self, cluster: &LocalCluster, machine: &mut Machine) -> kube::Result<LocalClusterStatus> {
        if machine.failure.is_none() {
            machine.failure = machine.plane.as_mut().and_then(ControlPlane::exited);
        }
        let should_run = machine.failure.is_none() && cluster.spec.power_state != Some(PowerState::Hibernating);
        let mut waits_for = None;
        if !should_run {
            if let Some(plane) = &mut machine.plane {
                plane.stop();
            }
        } else if !machine.plane.as_ref().is_some_and(ControlPlane::is_running) {
            waits_for = self.start(cluster, machine).await?;
        }
        self.publish(cluster, machine).await?;
        Ok(LocalClusterStatus {
            observed_generation: cluster.metadata.generation,
            phase: Some(match &machine.plane {
                _ if machine.failure.is_some() => Phase::Failed,
                Some(plane) if plane.is_running() => Phase::Running,
                None if should_run => Phase::Pending,
                _ => Phase::Hibernating,
            }),
            message: machine.failure.clone().or(waits_for),
            kubeconfig_secret: machine.published.as_ref().map(|_| secret_name(cluster)),
            endpoint: machine.published.clone(),
        })
    }

    /// Returns what the cluster waits for, if it can't be started yet.
    async fn start(&self, cluster: &LocalCluster, machine: &mut Machine) -> kube::Result<Option<String>> {
        let _turn = self.starting.acquire().await;
        let running = lock(&self.machines)
            .values()
            .filter(|other| other.plane.as_ref().is_some_and(ControlPlane::is_running))
            .count();
        if running >= MOST_RUNNING {
            return Ok(Some(format!("Insufficient memory: about {MOST_RUNNING} local clusters run at once")));
        }
        let started = match &mut machine.plane {
            Some(plane) => plane.resume().await,
            None => match self.settings(cluster).await? {
                Ok(settings) => settings.start().await.map(|plane| machine.plane = Some(plane)),
                Err(waits_for) => return Ok(Some(waits_for)),
            },
        };
        machine.failure = started.err().map(|error: Error| format!("{:#}", anyhow::Error::new(error)));
        Ok(None)
    }

    async fn settings(&self, cluster: &LocalCluster) -> kube::Result<Result<ControlPlaneBuilder, String>> {
        let spec = &cluster.spec;
        let gates = spec.feature_gates.iter().map(|(gate, on)| format!("--feature-gates={gate}={on}"));
        let flags = gates.chain(spec.service_cidr.iter().map(|range| format!("--service-cluster-ip-range={range}")));
        let mut settings =
            flags.fold(ControlPlane::builder().inside(&self.folder), ControlPlaneBuilder::api_server_flag);
        let Some(name) = &spec.data_volume_claim else { return Ok(Ok(settings)) };

        let claim = self.api::<PersistentVolumeClaim>(cluster).get_opt(name).await?;
        let Some(uid) = claim.filter(|claim| claim.metadata.deletion_timestamp.is_none()).and_then(|claim| claim.uid())
        else {
            return Ok(Err(format!("waiting for PersistentVolumeClaim {name}")));
        };
        let mut volumes = lock(&self.volumes);
        let volume = match volumes.get(&uid).cloned().map_or_else(|| Scratch::new(&self.folder).map(Arc::new), Ok) {
            Ok(volume) => volumes.entry(uid).or_insert(volume),
            Err(error) => return Ok(Err(error.to_string())),
        };
        if Arc::strong_count(volume) > 1 {
            return Ok(Err(format!("another cluster is using PersistentVolumeClaim {name}")));
        }
        settings.volume = Some(volume.clone());
        Ok(Ok(settings))
    }

    /// `None` if no Secret has the name of the cluster's.
    async fn owns_secret(&self, cluster: &LocalCluster) -> kube::Result<Option<bool>> {
        let secret = self.api::<Secret>(cluster).get_metadata_opt(&secret_name(cluster)).await?;
        Ok(secret.map(|secret| {
            secret.owner_references().iter().any(|owner| Some(&owner.uid) == cluster.metadata.uid.as_ref())
        }))
    }

    async fn publish(&self, cluster: &LocalCluster, machine: &mut Machine) -> kube::Result<()> {
        let is_news = |plane: &&ControlPlane| machine.failure.is_none() && machine.published != Some(plane.url());
        let Some(plane) = machine.plane.as_ref().filter(is_news) else { return Ok(()) };
        let name = secret_name(cluster);
        if self.owns_secret(cluster).await? == Some(false) {
            machine.failure = Some(format!("Secret {name} already exists, and is not this cluster's"));
            return Ok(());
        }
        let secret = json!({
            "apiVersion": "v1",
            "kind": "Secret",
            "metadata": {"name": name, "ownerReferences": [cluster.controller_owner_ref(&())]},
            "stringData": {KUBECONFIG_KEY: plane.kubeconfig()},
        });
        self.api::<Secret>(cluster)
            .patch(&name, &PatchParams::apply("clusterpool-local").force(), &Patch::Apply(secret))
            .await?;
        machine.published = Some(plane.url());
        Ok(())
    }
}
