//! Claim a cluster, wait for it, use it and release it.

mod kubeconfig;

use std::pin::pin;

use futures::StreamExt;
use k8s_openapi::api::core::v1::Secret;
use kube::{
    Api, Client,
    api::{DeleteParams, Patch, PatchParams, PostParams, Preconditions},
    config::{KubeConfigOptions, Kubeconfig},
    core::{ApiResource, Object},
    runtime::{WatchStreamExt, watcher},
};
use serde_json::json;

use crate::{
    api::{ClaimPhase, ClusterClaim, ClusterClaimSpec, ClusterClaimStatus, Duration},
    error::describe,
    k8s::names::{is_dns_subdomain, random_member_name},
};

type Stored = Object<ClusterClaimSpec, ClusterClaimStatus>;

/// Why a claim did not give a cluster.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ClaimError {
    /// A request failed.
    #[error("{}", describe(.0))]
    Api(Box<kube::Error>),
    /// The name is not one that a claim can have.
    #[error("{0:?} is not a valid name for a claim")]
    InvalidName(String),
    /// The claim does not exist: it was released, or it expired.
    #[error("claim {0} does not exist; it may have expired or been released")]
    Gone(String),
    /// The claim's cluster is gone, and it will get no other.
    #[error("claim {0} has lost its cluster")]
    Lost(String),
    /// The cluster's kubeconfig is missing or unsafe.
    #[error("the cluster's kubeconfig can't be used: {0}")]
    Kubeconfig(String),
}

impl From<kube::Error> for ClaimError {
    fn from(error: kube::Error) -> Self {
        Self::Api(Box::new(error))
    }
}

/// The claims of one namespace.
///
/// No method has a deadline, so wrap calls in `tokio::time::timeout`. Dropping a [`Claim`] does not release it:
/// give it a lifetime, so that a crash can't leak a cluster.
///
/// ```
/// use clusterpool::{Claims, api::ClusterClaimSpec};
///
/// # tokio::runtime::Runtime::new()?.block_on(async {
/// # let dev = clusterpool_local::Dev::start().await?;
/// # dev.create_pool("ci", 0).await?;
/// # let client = dev.plane().client()?;
/// let spec = ClusterClaimSpec::for_pool("ci").with_lifetime(std::time::Duration::from_secs(600));
/// let claim = Claims::new(client, "default").create(spec).await?;
/// claim.ready().await?;
///
/// let cluster = claim.client().await?;
/// assert_eq!(cluster.apiserver_version().await?.major, "1");
/// claim.release().await?;
/// # anyhow::Ok(()) })?;
/// # anyhow::Ok(())
/// ```
#[derive(Clone)]
pub struct Claims {
    client: Client,
    namespace: String,
    resource: ApiResource,
}

impl std::fmt::Debug for Claims {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Claims({}, {})", self.resource.group, self.namespace)
    }
}

impl Claims {
    /// Claims on the stock controller's pools.
    pub fn new(client: Client, namespace: impl Into<String>) -> Self {
        Self { client, namespace: namespace.into(), resource: ApiResource::erase::<ClusterClaim>(&()) }
    }

    /// Claims on an embedder's pools: see [`Config::new`](crate::Config::new).
    #[must_use]
    pub fn domain(mut self, domain: &str) -> Self {
        self.resource.api_version = format!("{domain}/{}", self.resource.version);
        self.resource.group = domain.into();
        self
    }

    fn api(&self) -> Api<Stored> {
        Api::namespaced_with(self.client.clone(), &self.namespace, &self.resource)
    }

    /// Creates a claim with a random name.
    ///
    /// # Errors
    /// If the API server refuses it.
    pub async fn create(&self, spec: ClusterClaimSpec) -> Result<Claim, ClaimError> {
        let stem = format!("{}-claim", spec.pool_name.as_deref().unwrap_or("any"));
        let name = random_member_name(&stem, &mut fastrand::Rng::new());
        match self.create_named(&name, spec).await {
            // The reply may have been lost. Nobody else has this name, so a claim that bears it is ours.
            Err(error) => self.get(&name).await.map_err(|_| error),
            created => created,
        }
    }

    /// Creates a claim with the given name.
    ///
    /// # Errors
    /// If the name is taken, or the API server refuses the claim.
    pub async fn create_named(&self, name: &str, spec: ClusterClaimSpec) -> Result<Claim, ClaimError> {
        let claim = Stored::new(valid(name)?, &self.resource, spec);
        Ok(self.handle(self.api().create(&PostParams::default(), &claim).await?))
    }

    /// A claim that already exists.
    ///
    /// # Errors
    /// [`ClaimError::Gone`] if there is none of that name.
    pub async fn get(&self, name: &str) -> Result<Claim, ClaimError> {
        match self.api().get(valid(name)?).await {
            // A 404 that names nothing means that the CRD is missing.
            Err(kube::Error::Api(status))
                if status.is_not_found() && status.details.as_ref().is_some_and(|details| details.name == name) =>
            {
                Err(ClaimError::Gone(name.into()))
            }
            stored => Ok(self.handle(stored?)),
        }
    }

    fn handle(&self, stored: Stored) -> Claim {
        Claim { claims: self.clone(), name: stored.metadata.name.unwrap_or_default(), uid: stored.metadata.uid }
    }
}

fn valid(name: &str) -> Result<&str, ClaimError> {
    if is_dns_subdomain(name) { Ok(name) } else { Err(ClaimError::InvalidName(name.into())) }
}

/// One claim. It never stands for a later claim of the same name. [`Claims`] has an example.
#[derive(Debug, Clone)]
pub struct Claim {
    claims: Claims,
    name: String,
    uid: Option<String>,
}

impl Claim {
    /// The ClusterClaim's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Waits until the claim holds a cluster that can be used.
    ///
    /// # Errors
    /// As for [`wait_until`](Self::wait_until).
    pub async fn ready(&self) -> Result<ClusterClaimStatus, ClaimError> {
        self.wait_until(ClusterClaimStatus::is_ready).await
    }

    /// Shows `done` each new status, until it returns true. Outages of the API server are waited out.
    ///
    /// # Errors
    /// If the claim is deleted or lost first, or may not be watched.
    pub async fn wait_until(
        &self,
        mut done: impl FnMut(&ClusterClaimStatus) -> bool,
    ) -> Result<ClusterClaimStatus, ClaimError> {
        let mut changes = pin!(watcher::watch_object(self.claims.api(), &self.name).default_backoff());
        while let Some(change) = changes.next().await {
            match change {
                Ok(stored) => {
                    let status = self.status_of(stored)?;
                    if done(&status) {
                        return Ok(status);
                    }
                }
                Err(
                    watcher::Error::InitialListFailed(kube::Error::Api(status))
                    | watcher::Error::WatchStartFailed(kube::Error::Api(status)),
                ) if matches!(status.code, 401 | 403 | 404) => return Err(kube::Error::Api(status).into()),
                Err(error) => tracing::warn!(claim = self.name, error = describe(&error), "watch failed; retrying"),
            }
        }
        Err(ClaimError::Gone(self.name.clone()))
    }

    fn status_of(&self, stored: Option<Stored>) -> Result<ClusterClaimStatus, ClaimError> {
        let stored =
            stored.filter(|claim| claim.metadata.uid == self.uid && claim.metadata.deletion_timestamp.is_none());
        let status = stored.ok_or_else(|| ClaimError::Gone(self.name.clone()))?.status.unwrap_or_default();
        if status.phase == Some(ClaimPhase::Lost) { Err(ClaimError::Lost(self.name.clone())) } else { Ok(status) }
    }

    /// The cluster's kubeconfig, as YAML.
    ///
    /// # Errors
    /// If the claim is not bound, the Secret can't be read, or the kubeconfig names a program or a file.
    pub async fn kubeconfig(&self) -> Result<String, ClaimError> {
        let status = self.status_of(self.claims.api().get_opt(&self.name).await?)?;
        let unusable = ClaimError::Kubeconfig;
        let place = status.kubeconfig_secret_ref.filter(|place| is_dns_subdomain(&place.name));
        let place = place.ok_or_else(|| unusable(format!("claim {} names no Secret", self.name)))?;
        let secrets = Api::<Secret>::namespaced(self.claims.client.clone(), &self.claims.namespace);
        let bytes = secrets.get(&place.name).await?.data.unwrap_or_default().remove(&place.key);
        let bytes = bytes.ok_or_else(|| unusable(format!("Secret {} has no key {:?}", place.name, place.key)))?;
        kubeconfig::vet(&bytes.0).map_err(unusable)
    }

    /// A client for the cluster.
    ///
    /// # Errors
    /// As for [`kubeconfig`](Self::kubeconfig).
    pub async fn client(&self) -> Result<Client, ClaimError> {
        let unreadable = |_| ClaimError::Kubeconfig("it has no usable current context".into());
        let kubeconfig = Kubeconfig::from_yaml(&self.kubeconfig().await?).map_err(unreadable)?;
        let config = kube::Config::from_custom_kubeconfig(kubeconfig, &KubeConfigOptions::default()).await;
        Ok(Client::try_from(config.map_err(unreadable)?)?)
    }

    /// Sets the lifetime, which counts from binding. Raise it to extend the claim, up to the pool's maximum.
    ///
    /// # Errors
    /// If the claim is gone, or the request fails.
    pub async fn set_lifetime(&self, lifetime: impl Into<Duration>) -> Result<(), ClaimError> {
        let patch = Patch::Merge(json!({"metadata": {"uid": self.uid}, "spec": {"lifetime": lifetime.into()}}));
        self.claims.api().patch(&self.name, &PatchParams::default(), &patch).await?;
        Ok(())
    }

    /// Deletes the claim, and with it the cluster. Releasing twice is no error.
    ///
    /// # Errors
    /// If the request fails.
    pub async fn release(&self) -> Result<(), ClaimError> {
        let only_ours = Preconditions { uid: self.uid.clone(), resource_version: None };
        match self.claims.api().delete(&self.name, &DeleteParams::default().preconditions(only_ours)).await {
            Err(kube::Error::Api(status)) if status.is_not_found() || status.is_conflict() => Ok(()),
            other => other.map(drop).map_err(Into::into),
        }
    }
}
