//! Runs a control plane for each LocalCluster.

use std::{
    collections::HashMap,
    path::PathBuf,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use anyhow::{bail, ensure};
use clusterpool::provisioner::{Credentials, Member, Provisioner, Runner, Seen};
use kube::{Client, core::GroupVersionKind};
use tokio::sync::{Semaphore, SemaphorePermit};

use super::{resource::LocalClusterSpec, volumes::Volumes};
use crate::{control_plane::ControlPlane, error::Error};

/// Each running cluster holds about 300 MB, and a slip in `size` should not take the machine down.
const MOST_RUNNING: usize = 24;
const MOST_STARTING: usize = 2;
const HEALTH_CHECK: Duration = Duration::from_secs(1);
/// A start waits for its turn, and may have to download the programs.
const LONGEST_START: Duration = Duration::from_hours(1);

/// Runs until dropped, which stops every cluster.
pub(crate) async fn provision(client: Client, folder: PathBuf) -> Result<(), clusterpool::Error> {
    let volumes = Arc::new(Volumes::new(client.clone(), folder.clone()));
    let clusters = LocalClusters {
        folder,
        starting: Semaphore::new(MOST_STARTING),
        machines: Mutex::default(),
        volumes: volumes.clone(),
    };
    let runner = Runner::new(client, clusters)
        .finalizer("clusterpool.rs/processes")
        .poll_interval(HEALTH_CHECK)
        .call_timeout(LONGEST_START)
        // Only starts are costly, and `starting` bounds those. Those that wait for it must not delay health checks.
        .concurrency(u16::MAX)
        // A start that is dropped takes its processes with it.
        .create_lands_within(Duration::ZERO);
    runner.run(volumes.forget_deleted()).await
}

pub(super) struct LocalClusters {
    folder: PathBuf,
    starting: Semaphore,
    /// By key. A cluster's entry is taken out while it wakes.
    machines: Mutex<HashMap<String, Machine>>,
    volumes: Arc<Volumes>,
}

enum Machine {
    /// Running or stopped.
    Built(Box<ControlPlane>),
    Failed(String),
}

impl Machine {
    fn after_start(started: Result<Box<ControlPlane>, Error>) -> Self {
        match started {
            Ok(plane) => Self::Built(plane),
            Err(error) => Self::Failed(format!("{:#}", anyhow::Error::new(error))),
        }
    }

    fn is_running(&self) -> bool {
        matches!(self, Self::Built(plane) if plane.is_running())
    }
}

impl LocalClusters {
    fn machines(&self) -> MutexGuard<'_, HashMap<String, Machine>> {
        self.machines.lock().unwrap_or_else(PoisonError::into_inner)
    }

    async fn turn_to_start(&self) -> anyhow::Result<SemaphorePermit<'_>> {
        let turn = self.starting.acquire().await?;
        let running = self.machines().values().filter(|machine| machine.is_running()).count();
        ensure!(running < MOST_RUNNING, "Insufficient memory: about {MOST_RUNNING} local clusters run at once");
        Ok(turn)
    }
}

impl Provisioner for LocalClusters {
    type Spec = LocalClusterSpec;

    const CAN_SLEEP: bool = true;

    fn gvk() -> GroupVersionKind {
        GroupVersionKind::gvk("clusterpool.rs", "v1alpha1", "LocalCluster")
    }

    async fn create(&self, member: &Member<LocalClusterSpec>) -> anyhow::Result<()> {
        if self.machines().contains_key(&member.key) {
            return Ok(());
        }
        let _turn = self.turn_to_start().await?;
        let mut settings = ControlPlane::builder().inside(&self.folder);
        for (gate, on) in &member.spec.feature_gates {
            settings = settings.api_server_flag(format!("--feature-gates={gate}={on}"));
        }
        if let Some(range) = &member.spec.service_cidr {
            settings = settings.api_server_flag(format!("--service-cluster-ip-range={range}"));
        }
        if let Some(claim) = &member.spec.data_volume_claim {
            settings.volume = Some(self.volumes.take(&member.namespace, claim).await?);
        }
        let machine = Machine::after_start(settings.start().await.map(Box::new));
        self.machines().insert(member.key.clone(), machine);
        Ok(())
    }

    async fn observe(&self, member: &Member<LocalClusterSpec>) -> anyhow::Result<Seen> {
        let mut machines = self.machines();
        let Some(machine) = machines.get_mut(&member.key) else { return Ok(Seen::Absent) };
        if let Machine::Built(plane) = machine
            && let Some(last_words) = plane.exited()
        {
            *machine = Machine::Failed(last_words);
        }
        Ok(match machine {
            Machine::Built(plane) if plane.is_running() => {
                Seen::Ready(Credentials::new(plane.kubeconfig()).with_endpoint(plane.url()))
            }
            Machine::Built(_) => Seen::Asleep,
            Machine::Failed(cause) => Seen::Failed(cause.clone()),
        })
    }

    async fn delete(&self, member: &Member<LocalClusterSpec>) -> anyhow::Result<()> {
        self.machines().remove(&member.key);
        Ok(())
    }

    async fn sleep(&self, member: &Member<LocalClusterSpec>) -> anyhow::Result<()> {
        if let Some(Machine::Built(plane)) = self.machines().get_mut(&member.key) {
            plane.stop();
        }
        Ok(())
    }

    async fn wake(&self, member: &Member<LocalClusterSpec>) -> anyhow::Result<()> {
        let _turn = self.turn_to_start().await?;
        let Some(Machine::Built(mut plane)) = self.machines().remove(&member.key) else {
            bail!("the cluster is not asleep");
        };
        let machine = Machine::after_start(plane.resume().await.map(|()| plane));
        self.machines().insert(member.key.clone(), machine);
        Ok(())
    }
}
