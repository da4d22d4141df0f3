//! The I/O around the engine: watches, requests, leadership, metrics and Events.

mod clock;
mod crd_check;
mod driver;
mod echoes;
mod events;
mod leader;
mod leadership;
mod pages;
mod parsing;
mod probes;
mod readiness;
mod resend;
mod transport;
mod watch;

use std::{pin::pin, sync::Arc, time::Duration};

use futures::{FutureExt, StreamExt, future::try_join_all, stream};
use kube::{Client, core::Selector};
use prometheus::Registry;

use self::{
    driver::{Driver, Setup},
    leader::Elector,
    leadership::Role,
};
use crate::{Config, Error, embed::Host, k8s::names::is_dns_subdomain, metrics::Metrics};

pub(crate) use self::transport::Transport;
pub use self::{leader::LeaderElection, leadership::Leadership, readiness::Readiness};

/// Keeps pools filled, serves their claims and replaces their stale members.
///
/// It spawns no task but those of its HTTP clients, and parses specs and addons on threads of its own. It installs no
/// logger, signal handler or global. It needs a Tokio runtime with timers.
///
/// ```
/// use clusterpool::{Config, Controller};
///
/// # tokio::runtime::Runtime::new()?.block_on(async {
/// let plane = clusterpool_local::ControlPlane::start().await?;
/// plane.install(Config::default().crds()).await?;
///
/// let registry = prometheus::Registry::new();
/// let controller = Controller::new(plane.client()?, Config::default()).metrics(&registry);
/// let readiness = controller.readiness();
///
/// // Any future can be the shutdown signal. This one ends as soon as the watches are up.
/// let shutdown = async {
///     while !readiness.is_ready() {
///         tokio::time::sleep(std::time::Duration::from_millis(10)).await;
///     }
///     assert!(registry.gather().iter().any(|family| family.name() == "clusterpool_leader"));
/// };
/// controller.run(shutdown).await?;
/// # anyhow::Ok(()) })?;
/// # anyhow::Ok(())
/// ```
#[must_use]
pub struct Controller {
    setup: Setup,
    registry: Registry,
    election: Option<LeaderElection>,
}

impl std::fmt::Debug for Controller {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Controller").field("config", &self.setup.config).finish_non_exhaustive()
    }
}

impl Controller {
    /// A controller for every pool in every namespace.
    ///
    /// Any client will do. One with `default_retry` off reports trouble sooner, since the controller retries by itself.
    pub fn new(client: Client, config: Config) -> Self {
        Self {
            setup: Setup {
                transport: Transport { client, namespace: None, timeout: Duration::from_secs(30) },
                config: Arc::new(config),

                readiness: Readiness::default(),
                leadership: Leadership::new(),
            },
            registry: Registry::new(),
            election: None,
        }
    }

    /// Watches and acts in one namespace only, so that a Role is enough. It can then serve no pool's `claimsFrom`.
    pub fn namespace(mut self, namespace: impl Into<String>) -> Self {
        self.setup.transport.namespace = Some(namespace.into());
        Arc::make_mut(&mut self.setup.config).is_confined = true;
        self
    }

    /// Serves only the pools whose labels match, and leaves the others to other controllers.
    pub fn selector(mut self, selector: Selector) -> Self {
        Arc::make_mut(&mut self.setup.config).shard = Some(selector);
        self
    }

    /// Registers the metrics here for as long as the controller runs.
    pub fn metrics(self, registry: &Registry) -> Self {
        Self { registry: registry.clone(), ..self }
    }

    /// Writes only while holding a Lease, so that replicas can stand by.
    pub fn leader_election(self, election: LeaderElection) -> Self {
        Self { election: Some(election), ..self }
    }

    /// Gives up on a request after this long, and finds out by a read whether it worked. The default is 30 s.
    pub fn request_timeout(mut self, timeout: Duration) -> Self {
        self.setup.transport.timeout = timeout;
        self
    }

    /// A handle for a readiness probe.
    pub fn readiness(&self) -> Readiness {
        self.setup.readiness.clone()
    }

    /// A handle that says whether this replica leads.
    pub fn leadership(&self) -> Leadership {
        self.setup.leadership.clone()
    }

    /// Runs until `shutdown` resolves, then waits for the requests in flight and gives up the Lease.
    /// The configuration's [provisioners](Config::provisioner) run for as long as it leads.
    ///
    /// Dropping the future is safe too: the next run starts from what is in the API server.
    ///
    /// # Errors
    /// Only at start-up: a bad setting, an API server that can't be reached, or a CRD of pools or claims that is missing or unfit.
    /// Later errors are logged, counted and retried.
    pub async fn run(self, shutdown: impl Future<Output = ()>) -> Result<(), Error> {
        // On the heap, or its size would be added to that of every future which awaits it.
        Box::pin(self.start_and_run(shutdown)).await
    }

    async fn start_and_run(self, shutdown: impl Future<Output = ()>) -> Result<(), Error> {
        self.setup.config.check()?;
        if let Some(namespace) = self.setup.transport.namespace.as_ref().filter(|name| !is_dns_subdomain(name)) {
            return Err(Error::Config(format!("{namespace:?} is not a namespace name")));
        }
        let elector =
            self.election.clone().map(|election| Elector::new(&self.setup.transport.client, election)).transpose()?;
        let mut metrics = Metrics::register(&self.registry, &self.setup.config.metric_prefix)?;
        let mut shutdown = pin!(shutdown.fuse());
        let checks = async {
            self.setup.transport.check_access(&self.setup.config).await?;
            crd_check::check(&self.setup.transport, &self.setup.config).await
        };
        tokio::select! {
            checked = checks => checked?,
            () = &mut shutdown => return Ok(()),
        }

        let provisioners = self.setup.config.provisioners.iter().map(|provisioner| provisioner.serve(self.host()));
        let provisioning = async {
            try_join_all(provisioners).await?;
            std::future::pending().await
        };
        tokio::select! {
            biased;
            failed = provisioning => failed,
            () = self.serve(elector, &mut metrics, shutdown) => Ok(()),
        }
    }

    fn host(&self) -> Host {
        let terms = stream::unfold(self.leadership(), async |leadership| {
            leadership.gained().await;
            let term = leadership.clone();
            Some((async move { term.lost().await }.boxed(), leadership))
        });
        Host {
            client: self.setup.transport.client.clone(),
            namespace: self.setup.transport.namespace.clone(),
            registry: self.registry.clone(),
            metric_prefix: self.setup.config.metric_prefix.clone(),
            terms: terms.boxed(),
        }
    }

    async fn serve(
        &self,
        elector: Option<Elector>,
        metrics: &mut Metrics,
        mut shutdown: impl Future<Output = ()> + Unpin,
    ) {
        let _running = self.setup.readiness.until_dropped();
        match elector {
            None => Driver::new(&self.setup, metrics, Role::Leader(None)).run(shutdown).await,
            Some(mut elector) => loop {
                let mut driver = Driver::new(&self.setup, metrics, Role::Standby);
                tokio::select! {
                    () = elector.acquire() => {}
                    () = driver.run(&mut shutdown) => break,
                }
                driver.take_over(Role::Leader(Some(elector.fence())));
                tokio::select! {
                    biased;
                    () = elector.keep() => continue,
                    () = driver.run(&mut shutdown) => {}
                }
                elector.release().await;
                break;
            },
        }
    }
}
