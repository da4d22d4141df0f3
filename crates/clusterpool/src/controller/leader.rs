//! Leader election on a Lease. Written here because a leader must stop writing before its Lease can be taken,
//! and the crates for this spawn a task and trust other machines' clocks.

use std::{
    sync::{Arc, Mutex, PoisonError},
    time::Duration,
};

use k8s_openapi::{
    api::coordination::v1::{Lease, LeaseSpec},
    apimachinery::pkg::apis::meta::v1::MicroTime,
    jiff::Timestamp,
};
use kube::{Api, Client, api::PostParams, core::ObjectMeta};
use tokio::time::{Instant, sleep, timeout, timeout_at};
use tracing::{info, warn};

use crate::{
    Error,
    error::describe,
    k8s::names::{is_dns_subdomain, random_letters},
};

/// Which Lease the replicas of a controller compete for.
///
/// ```
/// use std::time::Duration;
///
/// # fn replica(client: kube::Client) -> clusterpool::Controller {
/// let election = clusterpool::LeaderElection::new("operators", "fleet-pools").duration(Duration::from_secs(30));
/// clusterpool::Controller::new(client, clusterpool::Config::default()).leader_election(election)
/// # }
/// ```
#[derive(Debug, Clone)]
#[must_use]
pub struct LeaderElection {
    namespace: String,
    name: String,
    identity: String,
    duration: Duration,
}

impl LeaderElection {
    /// Controllers that serve different pools need different Leases.
    pub fn new(namespace: impl Into<String>, name: impl Into<String>) -> Self {
        Self {
            namespace: namespace.into(),
            name: name.into(),
            identity: "clusterpool".into(),
            duration: Duration::from_secs(15),
        }
    }

    /// Names this replica in the Lease, such as by its pod. Random letters are added to keep it unique.
    pub fn identity(self, identity: impl Into<String>) -> Self {
        Self { identity: identity.into(), ..self }
    }

    /// How long others wait for a silent leader, which stops writing after two thirds of this. The default is 15 s.
    pub fn duration(self, duration: Duration) -> Self {
        Self { duration, ..self }
    }
}

/// The time until which this replica may write.
#[derive(Debug, Clone)]
pub(super) struct Fence(Arc<Mutex<Instant>>);

impl Fence {
    pub fn is_open(&self) -> bool {
        Instant::now() < self.deadline()
    }

    pub fn deadline(&self) -> Instant {
        *self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

pub(super) struct Elector {
    api: Api<Lease>,
    election: LeaderElection,
    seconds: i32,
    fence: Fence,
    /// The Lease as last seen, and when it was first seen so. Other machines' clocks are never trusted.
    seen: Option<(Lease, Instant)>,
}

impl Elector {
    pub fn new(client: &Client, mut election: LeaderElection) -> Result<Self, Error> {
        let LeaderElection { namespace, name, duration, .. } = &election;
        if !is_dns_subdomain(namespace) || !is_dns_subdomain(name) {
            return Err(Error::Config(format!("{namespace:?} and {name:?} do not name a Lease")));
        }
        let seconds = i32::try_from(duration.as_millis().div_ceil(1000)).ok().filter(|_| duration.as_secs() > 0);
        let seconds =
            seconds.ok_or_else(|| Error::Config(format!("a Lease must last a second or more, not {duration:?}")))?;
        let api = Api::namespaced(client.clone(), namespace);
        election.identity = format!("{}_{}", election.identity, random_letters(&mut fastrand::Rng::new(), 8));
        Ok(Self { api, election, seconds, fence: Fence(Arc::new(Mutex::new(Instant::now()))), seen: None })
    }

    pub fn fence(&self) -> Fence {
        self.fence.clone()
    }

    pub async fn acquire(&mut self) {
        while self.attempt().await != Some(true) {
            sleep((self.election.duration / 10).min(Duration::from_secs(1))).await;
        }
        info!(lease = self.election.name, identity = self.election.identity, "leading");
    }

    /// Renews the Lease, and returns once it is lost or could not be renewed in time.
    pub async fn keep(&mut self) {
        loop {
            let deadline = self.fence.deadline();
            let renewal = async {
                sleep(self.election.duration / 8).await;
                self.attempt().await
            };
            if matches!(timeout_at(deadline, renewal).await, Err(_) | Ok(Some(false))) {
                return warn!(lease = self.election.name, "lost the Lease; writing nothing until it is won again");
            }
        }
    }

    /// Lets another replica take over at once.
    pub async fn release(&mut self) {
        let release = async {
            let mut lease = self.api.get(&self.election.name).await?;
            let holder = &mut lease.spec.get_or_insert_default().holder_identity;
            if holder.take_if(|holder| *holder == self.election.identity).is_some() {
                self.api.replace(&self.election.name, &PostParams::default(), &lease).await?;
            }
            kube::Result::<()>::Ok(())
        };
        if !matches!(timeout(Duration::from_secs(3), release).await, Ok(Ok(()))) {
            warn!(lease = self.election.name, "could not give up the Lease; it will expire");
        }
    }

    /// Whether we hold the Lease now. `None` if that could not be found out.
    async fn attempt(&mut self) -> Option<bool> {
        let started = Instant::now();
        let outcome = timeout(self.election.duration / 3, self.take_or_renew()).await;
        let outcome =
            outcome.map_or_else(|_| Err("no answer".into()), |answer| answer.map_err(|error| describe(&error)));
        let holds =
            outcome.inspect_err(|error| warn!(lease = self.election.name, error, "cannot update the Lease")).ok()?;
        if holds {
            *self.fence.0.lock().unwrap_or_else(PoisonError::into_inner) = started + self.election.duration * 2 / 3;
        }
        Some(holds)
    }

    async fn take_or_renew(&mut self) -> kube::Result<bool> {
        let name = &self.election.name;
        let Some(mut lease) = self.api.get_opt(name).await? else {
            let metadata = ObjectMeta { name: Some(name.clone()), ..ObjectMeta::default() };
            let lease = Lease { metadata, spec: Some(self.held(LeaseSpec::default())) };
            return self.api.create(&PostParams::default(), &lease).await.map(|_| true);
        };
        let unchanged_since = self.seen.take().filter(|(seen, _)| seen.spec == lease.spec).map(|(_, since)| since);
        let since = self.seen.insert((lease.clone(), unchanged_since.unwrap_or_else(Instant::now))).1;
        let spec = lease.spec.take().unwrap_or_default();
        let is_theirs =
            spec.holder_identity.as_ref().is_some_and(|holder| !holder.is_empty() && *holder != self.election.identity);
        let lasts = Duration::from_secs(spec.lease_duration_seconds.unwrap_or(self.seconds).unsigned_abs().into());
        if is_theirs && since.elapsed() < lasts {
            return Ok(false);
        }
        lease.spec = Some(self.held(spec));
        self.api.replace(name, &PostParams::default(), &lease).await.map(|_| true)
    }

    fn held(&self, mut spec: LeaseSpec) -> LeaseSpec {
        let now = Some(MicroTime(Timestamp::now()));
        if spec.holder_identity.replace(self.election.identity.clone()) != spec.holder_identity {
            spec.acquire_time.clone_from(&now);
            spec.lease_transitions = Some(spec.lease_transitions.map_or(0, |count| count.saturating_add(1)));
        }
        LeaseSpec { renew_time: now, lease_duration_seconds: Some(self.seconds), ..spec }
    }
}
