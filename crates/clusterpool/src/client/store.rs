//! Where a namespace's claims are stored, and one live read of one.

use std::time::Duration;

use chrono::{DateTime, Utc};
use kube::{
    Api, Client, Resource,
    api::{GetParams, PostParams},
    core::{ApiResource, Object, Status},
};

use super::{error::ClaimError, plugin::AllowedPlugin};
use crate::{
    api::{ClusterClaimSpec, ClusterClaimStatus},
    k8s::strictly,
};

pub(super) type Stored = Object<ClusterClaimSpec, ClusterClaimStatus>;

#[derive(Clone)]
pub(super) struct Store {
    pub client: Client,
    pub namespace: String,
    pub resource: ApiResource,
    pub allowed_plugins: Vec<AllowedPlugin>,
}

impl std::fmt::Debug for Store {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Claims({}, {})", self.resource.group, self.namespace)
    }
}

impl Store {
    pub fn api(&self) -> Api<Stored> {
        Api::namespaced_with(self.client.clone(), &self.namespace, &self.resource)
    }

    /// An annotation's key in the claims' domain.
    pub fn key(&self, suffix: &str) -> String {
        format!("{}/{suffix}", self.resource.group)
    }

    /// An older CRD would drop `poolNamespace` in silence, and a local pool of that name would serve the claim.
    pub async fn create(&self, claim: &Stored) -> Result<Stored, ClaimError> {
        let body = serde_json::to_vec(claim).map_err(kube::Error::SerdeError)?;
        let request = kube::core::Request::new(self.api().resource_url()).create(&PostParams::default(), body);
        let request = if claim.spec.pool_namespace.is_some() { request.and_then(strictly) } else { request };
        Ok(self.client.request(request.map_err(kube::Error::BuildRequest)?).await?)
    }

    /// The claim, and the time by the API server's clock, since a runner's own may be hours out.
    pub async fn read(&self, name: &str) -> Result<(Stored, DateTime<Utc>), ClaimError> {
        let path = Stored::url_path(&self.resource, Some(&self.namespace));
        let request = kube::core::Request::new(path).get(name, &GetParams::default());
        let (head, body) =
            self.client.send(request.map_err(kube::Error::BuildRequest)?.map(Into::into)).await?.into_parts();
        let body = body.collect_bytes().await?;
        if !head.status.is_success() {
            let status = serde_json::from_slice(&body);
            let status = status.unwrap_or_else(|_| Status::failure(String::from_utf8_lossy(&body).trim(), ""));
            let status = status.with_code(head.status.as_u16());
            let error = if is_missing(&status, name) {
                ClaimError::Gone(name.into())
            } else {
                kube::Error::Api(status.boxed()).into()
            };
            return Err(error);
        }
        let date = head.headers.get(http::header::DATE).and_then(|date| date.to_str().ok());
        let now = date.and_then(|date| DateTime::parse_from_rfc2822(date).ok()).map_or_else(Utc::now, Into::into);
        Ok((serde_json::from_slice(&body).map_err(kube::Error::SerdeError)?, now))
    }
}

/// A 404 that names nothing comes from a gateway, a server that is starting or a missing CRD, and proves nothing.
pub(super) fn is_missing(status: &Status, name: &str) -> bool {
    status.code == 404 && status.details.as_ref().is_some_and(|details| details.name == name)
}

/// kube sets no deadline, and a connection to a server that has vanished stays silent.
pub(super) async fn within<T>(
    limit: Duration,
    request: impl Future<Output = Result<T, ClaimError>>,
) -> Result<T, ClaimError> {
    let silence = |_| kube::Error::Service(format!("no answer within {limit:?}").into());
    tokio::time::timeout(limit, request).await.map_err(silence)?
}
