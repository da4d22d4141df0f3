//! Reads one pool's objects from the cluster, for a [`Snapshot`](clusterpool::Snapshot).

use std::collections::BTreeSet;

use anyhow::Context;
use k8s_openapi::api::core::v1::Namespace;
use kube::{
    Api,
    api::{DynamicObject, ListParams},
    core::{ApiResource, GroupVersionKind},
    discovery::Scope,
};
use serde_json::{Value, json};

use crate::connection::Connection;

/// The kinds that give a claim's subjects their access.
pub const GRANT_KINDS: [&str; 2] = ["Role", "RoleBinding"];

/// The kinds that are copied into the namespaces of members.
pub const COPIED_KINDS: [&str; 2] = ["ConfigMap", "Secret"];
const EVERY_NAMESPACE: &str = "";

pub struct Live<'a> {
    pub connection: &'a Connection,
    pub namespace: &'a str,
}

/// A pool's Roles, RoleBindings and companions, and its members' namespaces with the copies in them.
#[derive(Default)]
pub struct Made {
    pub objects: Vec<Value>,
    /// The kinds that the user has no right to list.
    pub unlisted: Vec<String>,
}

impl Live<'_> {
    fn api(&self, resource: &ApiResource) -> Api<DynamicObject> {
        let client = self.connection.client.clone();
        if self.namespace == EVERY_NAMESPACE {
            Api::all_with(client, resource)
        } else {
            Api::namespaced_with(client, self.namespace, resource)
        }
    }

    pub async fn pool(&self, name: &str) -> anyhow::Result<Option<Value>> {
        Ok(self.list(&self.connection.domain.pools(), named(name)?).await?.pop())
    }

    /// The other pools that share a limit with this one.
    pub async fn group_of(&self, pool: &Value) -> anyhow::Result<Vec<Value>> {
        let limit = &pool["spec"]["sharedLimit"]["name"];
        if !limit.is_string() {
            return Ok(Vec::new());
        }
        let mut pools = self.list(&self.connection.domain.pools(), ListParams::default()).await?;
        pools.retain(|other| {
            other["spec"]["sharedLimit"]["name"] == *limit && other["metadata"]["name"] != pool["metadata"]["name"]
        });
        Ok(pools)
    }

    pub async fn claims(&self) -> anyhow::Result<Vec<Value>> {
        self.list(&self.connection.domain.claims(), ListParams::default()).await
    }

    /// The pool's members. The inner error says that the user may not list them.
    pub async fn members(&self, pool: &Value) -> anyhow::Result<kube::Result<Vec<Value>>> {
        let name = crate::args::object_name(pool["metadata"]["name"].as_str().unwrap_or_default())
            .map_err(anyhow::Error::msg)?;
        let params = ListParams::default().labels(&format!("{}/pool={name}", self.connection.domain));
        match self.discover(type_of(&pool["spec"]["template"])).await? {
            Some(resource) => self.try_list_for(pool, &resource, params).await,
            None => Ok(Ok(Vec::new())),
        }
    }

    /// Also looks in the namespaces of the pool's members, if they have their own.
    async fn try_list_for(
        &self,
        pool: &Value,
        resource: &ApiResource,
        params: ListParams,
    ) -> anyhow::Result<kube::Result<Vec<Value>>> {
        if !has_member_namespaces(pool) {
            return self.try_list(resource, params).await;
        }
        let key = format!("{}/pool-namespace", self.connection.domain);
        let is_of_this_namespace = |object: &Value| {
            let metadata = &object["metadata"];
            metadata["annotations"].get(&key).unwrap_or(&metadata["namespace"]) == self.namespace
        };
        let everywhere = Live { namespace: EVERY_NAMESPACE, ..*self }.try_list(resource, params).await?;
        Ok(everywhere.map(|objects| objects.into_iter().filter(is_of_this_namespace).collect()))
    }

    /// The pool's members, and the claims that it serves or that its members are marked for.
    pub async fn members_and_claims(&self, pool: &Value) -> anyhow::Result<Vec<Value>> {
        let name = crate::args::object_name(pool["metadata"]["name"].as_str().unwrap_or_default())
            .map_err(anyhow::Error::msg)?;
        let domain = &self.connection.domain;
        let mut objects = self.members(pool).await?.map_err(|forbidden| self.connection.explain(forbidden.into()))?;
        let claim_ref = format!("{domain}/claim-ref");
        let has_teams = pool["spec"]["claimsFrom"].is_array()
            || objects.iter().any(|member| member["metadata"]["annotations"][&claim_ref].is_string());
        // Without the claims of other namespaces, their members would look released.
        let wider = Live { namespace: if has_teams { EVERY_NAMESPACE } else { self.namespace }, ..*self };
        let mut claims = wider.claims().await?;
        claims.retain(|claim| {
            let place = claim["spec"]["poolNamespace"].as_str().or(claim["metadata"]["namespace"].as_str());
            place == Some(self.namespace)
                && (claim["spec"]["poolName"] == name
                    || claim["metadata"]["annotations"][format!("{domain}/pool")] == name)
        });
        objects.extend(claims);
        let entries = pool["spec"]["claimsFrom"].as_array().into_iter().flatten();
        if entries.into_iter().any(|entry| entry["namespaceSelector"].is_object()) {
            objects.extend(wider.list(&ApiResource::erase::<Namespace>(&()), ListParams::default()).await?);
        }
        Ok(objects)
    }

    /// Addons included.
    pub async fn dependencies(&self, pool: &Value) -> anyhow::Result<Vec<Value>> {
        let mut objects = Vec::new();
        for reference in references(pool) {
            let found = async {
                self.dependency(&reference).await?.map_err(|forbidden| self.connection.explain(forbidden.into()))
            };
            let name = reference["name"].as_str().unwrap_or_default();
            objects.extend(found.await.with_context(|| format!("cannot read the dependency {name}"))?);
        }
        Ok(objects)
    }

    /// One of the pool's [`references`], if it exists. The inner error says that the user may not read it.
    pub async fn dependency(&self, reference: &Value) -> anyhow::Result<kube::Result<Option<Value>>> {
        let name = reference["name"].as_str().unwrap_or_default();
        let params = named(name)?;
        let Some(resource) = self.discover(type_of(reference)).await? else { return Ok(Ok(None)) };
        if let Ok(mut found) = self.try_list(&resource, params).await? {
            return Ok(Ok(found.pop()));
        }
        // A Role may allow `get` and not `list`.
        let api = self.api(&resource);
        match self.connection.call(unless_forbidden(api.get_opt(name))).await? {
            Ok(found) => Ok(Ok(found.map(serde_json::to_value).transpose()?)),
            Err(forbidden) => Ok(Err(forbidden)),
        }
    }

    /// What the controller has made for the pool, as stored and as edited, besides members.
    pub async fn made_for(&self, stored: &Value, edited: &Value) -> anyhow::Result<Made> {
        let name = crate::args::object_name(stored["metadata"]["name"].as_str().unwrap_or_default())
            .map_err(anyhow::Error::msg)?;
        let params = ListParams::default().labels(&format!("{}/made-for={name}", self.connection.domain));
        let companions =
            [stored, edited].into_iter().filter_map(|pool| pool["spec"]["companions"].as_array()).flatten();
        let retained = stored["status"]["retainedKinds"].as_array().into_iter().flatten();
        let kinds: BTreeSet<_> = (companions.map(|companion| type_of(&companion["object"])))
            .chain(retained.filter_map(|kind| kind.as_str()?.rsplit_once('/')))
            .chain(GRANT_KINDS.map(|kind| ("rbac.authorization.k8s.io/v1", kind)))
            .chain(COPIED_KINDS.into_iter().filter(|_| has_member_namespaces(stored)).map(|kind| ("v1", kind)))
            .collect();
        let mut resources = Vec::from_iter(has_member_namespaces(stored).then(|| ApiResource::erase::<Namespace>(&())));
        for kind in kinds {
            resources.extend(self.discover(kind).await?);
        }
        let mut made = Made::default();
        for resource in resources {
            match self.try_list_for(stored, &resource, params.clone()).await? {
                Ok(objects) => made.objects.extend(objects),
                Err(_) => made.unlisted.push(resource.kind),
            }
        }
        Ok(made)
    }

    /// `None` if the kind is not installed, or has no namespace.
    pub async fn discover(&self, (api_version, kind): (&str, &str)) -> anyhow::Result<Option<ApiResource>> {
        let (group, version) = api_version.rsplit_once('/').unwrap_or(("", api_version));
        let gvk = GroupVersionKind::gvk(group, version, kind);
        if api_version.split('/').any(|part| crate::args::object_name(part).is_err()) {
            return Ok(None);
        }
        let discover = async {
            match kube::discovery::pinned_kind(&self.connection.client, &gvk).await {
                Err(kube::Error::Discovery(_)) => Ok(None),
                Err(kube::Error::Api(status)) if status.code == 404 => Ok(None),
                other => other.map(Some),
            }
        };
        let found = self.connection.call(discover).await?;
        Ok(found.filter(|(_, served)| served.scope == Scope::Namespaced).map(|(resource, _)| resource))
    }

    async fn list(&self, resource: &ApiResource, params: ListParams) -> anyhow::Result<Vec<Value>> {
        self.try_list(resource, params).await?.map_err(|forbidden| self.connection.explain(forbidden.into()))
    }

    /// The inner error is a 403.
    async fn try_list(&self, resource: &ApiResource, params: ListParams) -> anyhow::Result<kube::Result<Vec<Value>>> {
        let (api, mut params, mut objects) = (self.api(resource), params.limit(500), Vec::new());
        loop {
            let page = match self.connection.call(unless_forbidden(api.list(&params))).await? {
                Ok(page) => page,
                Err(forbidden) => return Ok(Err(forbidden)),
            };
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
                return Ok(Ok(objects));
            }
        }
    }
}

/// The inner error is a 403.
async fn unless_forbidden<T>(request: impl Future<Output = kube::Result<T>>) -> kube::Result<kube::Result<T>> {
    match request.await {
        Err(kube::Error::Api(status)) if status.code == 403 => Ok(Err(kube::Error::Api(status))),
        other => other.map(Ok),
    }
}

fn has_member_namespaces(pool: &Value) -> bool {
    pool["spec"]["memberNamespace"].is_object()
}

/// The pool's `dependsOn`, and its addons and objects to copy in the same form.
pub fn references(pool: &Value) -> Vec<Value> {
    let addons = pool["spec"]["addons"].as_array().into_iter().flatten();
    let addons = addons
        .map(|addon| json!({"apiVersion": "v1", "kind": addon["kind"], "name": addon["name"], "trackContent": true}));
    let copied = pool["spec"]["memberNamespace"]["copy"].as_array().into_iter().flatten();
    let copied = copied.map(|copied| json!({"apiVersion": "v1", "kind": copied["kind"], "name": copied["name"]}));
    pool["spec"]["dependsOn"].as_array().into_iter().flatten().cloned().chain(addons).chain(copied).collect()
}

pub fn type_of(object: &Value) -> (&str, &str) {
    (object["apiVersion"].as_str().unwrap_or_default(), object["kind"].as_str().unwrap_or_default())
}

fn named(name: &str) -> anyhow::Result<ListParams> {
    let name = crate::args::object_name(name).map_err(|cause| anyhow::anyhow!("{name:?}: {cause}"))?;
    Ok(ListParams::default().fields(&format!("metadata.name={name}")))
}
