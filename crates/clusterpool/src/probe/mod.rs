//! The only code that connects to members. It carries out the engine's probes, and decides nothing.

mod access;
mod addons;
mod apply;
mod checks;
pub mod job;
mod member_api;
mod memory;

use std::{panic::AssertUnwindSafe, sync::Arc, time::Duration};

use clusterpool_core::unstable::{Cause, ProbeError};
use futures::FutureExt;
use kube::Client;
use tokio::time::timeout;

use self::job::Progress;
use self::{
    job::{Probe, ProbeJob, ProbeReport},
    member_api::MemberApi,
    memory::Memory,
};
use crate::{error::shorten, spec::Manifest, store::Scope};
use std::time::Instant;

const LONGEST_PROBE: Duration = Duration::from_secs(20);

/// Applies manifests with no pool. It tries again until nothing has changed for `patience`.
pub(crate) async fn apply_all(client: Client, manifests: &[Manifest], patience: Duration) -> Result<(), String> {
    let memory = Memory::new().share_of(&Scope::Namespace(Arc::default()));
    let mut member = MemberApi::new(access::Access { client, credentials: Vec::new() }, memory);
    let (mut progress, mut last) = (Progress::default(), (None, Instant::now()));
    while let Err(error) = addons::apply(&mut member, manifests, &[], &mut progress).await {
        if error.topic != last.0 {
            last = (error.topic, Instant::now());
        } else if last.1.elapsed() >= patience {
            return Err(error.message);
        }
        tokio::time::sleep(Duration::from_millis(200)).await;
    }
    Ok(())
}

#[derive(Clone)]
pub(crate) struct Prober {
    management: Client,
    memory: Arc<Memory>,
}

impl Prober {
    pub fn new(management: Client) -> Self {
        Self { management, memory: Arc::new(Memory::new()) }
    }

    /// Dropping the future ends the probe: no further request starts.
    pub async fn probe(self, probe: &Probe) -> ProbeReport {
        let mut progress =
            if let ProbeJob::Apply { progress, .. } = &probe.job { progress.clone() } else { Progress::default() };
        // rustls panics if a program has two providers and chooses neither.
        let result = AssertUnwindSafe(self.carry_out(probe, &mut progress)).catch_unwind().await;
        let panicked =
            |_| Err(ProbeError::new(Cause::Access, "the client for the member panicked: is a TLS provider chosen?"));
        let result = result.unwrap_or_else(panicked);
        ProbeReport { progress, result: result.map_err(|it| ProbeError { message: shorten(it.message), ..it }) }
    }

    async fn carry_out(&self, probe: &Probe, progress: &mut Progress) -> Result<(), ProbeError> {
        let access = access::open(&self.management, &probe.namespace, probe.kubeconfig.as_ref()).await?;
        let mut member = MemberApi::new(access, self.memory.share_of(&probe.ticket.pool));
        match &probe.job {
            ProbeJob::Apply { manifests, waits, .. } => addons::apply(&mut member, manifests, waits, progress).await,
            ProbeJob::Check(checks) => {
                timeout(LONGEST_PROBE, checks::probe(&mut member, checks)).await.unwrap_or_else(|_| {
                    Err(ProbeError::new(Cause::Member, format!("the checks took longer than {LONGEST_PROBE:?}")))
                })
            }
        }
    }
}
