//! Reads one pool's objects from the cluster, for a [`Snapshot`](clusterpool::Snapshot).

use anyhow::Context;
use clusterpool::api::{ClusterClaim, ClusterPool};
use kube::{
    Api,
    api::{DynamicObject, ListParams},
    core::{ApiResource, GroupVersionKind},
};
use serde_json::Value;

use crate::{connection::Connection, manifest::DOMAIN};

pub struct Live<'a> {
    pub connection: &'a Connection,
    pub namespace: &'a str,
}

impl Live<'_> {
    fn api(&self, resource: &ApiResource) -> Api<DynamicObject> {
        Api::namespaced_with(self.connection.client.clone(), self.namespace, resource)
    }

    pub async fn pool(&self, name: &str) -> anyhow::Result<Option<Value>> {
        Ok(self.list(&ApiResource::erase::<ClusterPool>(&()), named(name)?).await?.pop())
    }

    /// The pool's members, and the claims that it serves or that its members are marked for.
    pub async fn members_and_claims(&self, pool: &Value) -> anyhow::Result<Vec<Value>> {
        let name = crate::args::object_name(pool["metadata"]["name"].as_str().unwrap_or_default())
            .map_err(anyhow::Error::msg)?;
        let mut objects = self.list(&ApiResource::erase::<ClusterClaim>(&()), ListParams::default()).await?;
        objects.retain(|claim| {
            claim["spec"]["poolName"] == name || claim["metadata"]["annotations"][format!("{DOMAIN}/pool")] == name
        });
        objects.extend(
            self.list_like(&pool["spec"]["template"], ListParams::default().labels(&format!("{DOMAIN}/pool={name}")))
                .await?,
        );
        Ok(objects)
    }

    pub async fn dependencies(&self, pool: &Value) -> anyhow::Result<Vec<Value>> {
        let mut objects = Vec::new();
        for dependency in pool["spec"]["dependsOn"].as_array().into_iter().flatten() {
            let name = dependency["name"].as_str().unwrap_or_default();
            let found = async { self.list_like(dependency, named(name)?).await };
            objects.extend(found.await.with_context(|| format!("cannot read the dependency {name}"))?);
        }
        Ok(objects)
    }

    /// Lists objects of the same apiVersion and kind as `sample`. If the kind is not installed, there are none.
    async fn list_like(&self, sample: &Value, params: ListParams) -> anyhow::Result<Vec<Value>> {
        let api_version = sample["apiVersion"].as_str().unwrap_or_default();
        let (group, version) = api_version.rsplit_once('/').unwrap_or(("", api_version));
        let gvk = GroupVersionKind::gvk(group, version, sample["kind"].as_str().unwrap_or_default());
        if api_version.split('/').any(|part| crate::args::object_name(part).is_err()) {
            return Ok(Vec::new());
        }
        let discover = async {
            match kube::discovery::pinned_kind(&self.connection.client, &gvk).await {
                Err(kube::Error::Discovery(_)) => Ok(None),
                Err(kube::Error::Api(status)) if status.code == 404 => Ok(None),
                other => other.map(Some),
            }
        };
        match self.connection.call(discover).await? {
            Some((resource, _)) => self.list(&resource, params).await,
            None => Ok(Vec::new()),
        }
    }

    async fn list(&self, resource: &ApiResource, params: ListParams) -> anyhow::Result<Vec<Value>> {
        let (api, mut params, mut objects) = (self.api(resource), params.limit(500), Vec::new());
        loop {
            let page = self.connection.call(api.list(&params)).await?;
            for mut object in page.items {
                object.types = Some(kube::core::TypeMeta {
                    api_version: resource.api_version.clone(),
                    kind: resource.kind.clone(),
                });
                object.metadata.managed_fields = None;
                objects.push(serde_json::to_value(object)?);
            }
            params.continue_token = page.metadata.continue_.filter(|token| !token.is_empty());
            if params.continue_token.is_none() {
                return Ok(objects);
            }
        }
    }
}

fn named(name: &str) -> anyhow::Result<ListParams> {
    let name = crate::args::object_name(name).map_err(|cause| anyhow::anyhow!("{name:?}: {cause}"))?;
    Ok(ListParams::default().fields(&format!("metadata.name={name}")))
}
