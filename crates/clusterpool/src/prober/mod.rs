//! The only code that connects to members. It carries out the engine's visits, and decides nothing.

mod access;
mod addons;
mod checks;
mod member_api;

use std::{panic::AssertUnwindSafe, sync::Arc, time::Duration};

use clusterpool_core::vetting::{Blame, Setback};
use futures::FutureExt;
use kube::Client;
use tokio::{sync::Semaphore, time::timeout};

use self::member_api::{MOST_BYTES_HELD, MemberApi};
use crate::{
    engine::{Job, Visit, VisitReport},
    error::shorten,
};

const LONGEST_PROBE: Duration = Duration::from_secs(20);

#[derive(Clone)]
pub(crate) struct Prober {
    management: Client,
    /// The bytes of large replies that all visits may hold at once.
    memory: Arc<Semaphore>,
}

impl Prober {
    pub fn new(management: Client) -> Self {
        Self { management, memory: Arc::new(Semaphore::new(MOST_BYTES_HELD)) }
    }

    /// Dropping the future ends the visit: no further request starts.
    pub async fn visit(self, visit: &Visit) -> VisitReport {
        let mut applied = if let Job::Apply { applied, .. } = visit.job { applied } else { 0 };
        // rustls panics if a program has two providers and chooses neither.
        let result = AssertUnwindSafe(self.carry_out(visit, &mut applied)).catch_unwind().await;
        let panicked =
            |_| Err(Setback::new(Blame::Access, "the client for the member panicked: is a TLS provider chosen?"));
        let result = result.unwrap_or_else(panicked);
        VisitReport { applied, result: result.map_err(|it| Setback { message: shorten(it.message), ..it }) }
    }

    async fn carry_out(&self, visit: &Visit, applied: &mut usize) -> Result<(), Setback> {
        let access = access::open(&self.management, visit.ticket.pool.namespace(), visit.kubeconfig.as_ref()).await?;
        let mut member = MemberApi::new(access, self.memory.clone());
        match &visit.job {
            Job::Apply { manifests, .. } => addons::apply(&mut member, manifests, applied).await,
            Job::Probe(checks) => {
                timeout(LONGEST_PROBE, checks::probe(&mut member, checks)).await.unwrap_or_else(|_| {
                    Err(Setback::new(Blame::Member, format!("the checks took longer than {LONGEST_PROBE:?}")))
                })
            }
        }
    }
}
