use std::{collections::BTreeMap, sync::Arc};

use clusterpool_core::FeatureGates;
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::core::{ApiResource, GroupVersionKind, Selector, SelectorExt};

use crate::{
    ClaimKind, Error, MemberKind, PoolKind,
    api::{ClusterClaim, ClusterClaimSpec, ClusterPool, ClusterPoolSpec, crd_in, rules},
    embed::{DynMemberKind, Provisioning},
    k8s::{Domain, Kind, STOCK_DOMAIN, names::is_dns_subdomain, parse},
    kinds::{ClusterApi, Hive, Kamaji},
};

const API_VERSION: &str = "v1alpha1";

/// What a controller pools, and what it lets pools ask for.
///
/// ```
/// use clusterpool::{Config, kinds::Hive};
///
/// let config = Config::new("pools.example.com").member_kind(Hive::default()).fingerprint("installer-4.20");
/// let crds: Vec<_> = config.crds().into_iter().filter_map(|crd| crd.metadata.name).collect();
/// assert_eq!(crds, ["clusterpools.pools.example.com", "clusterclaims.pools.example.com"]);
/// ```
#[derive(Debug, Clone)]
#[must_use]
pub struct Config {
    pub(crate) domain: Domain,
    pub(crate) pool_kind: Kind,
    pool_kind_name: String,
    pub(crate) claim_kind: Kind,
    pub(crate) claims: ClaimApi,
    pub(crate) read_pool: fn(&str) -> anyhow::Result<ClusterPoolSpec>,
    pub(crate) member_kinds: Vec<Arc<DynMemberKind>>,
    pub(crate) provisioners: Vec<Arc<dyn Provisioning>>,
    pub(crate) companion_kinds: Vec<String>,
    pub(crate) dependency_kinds: Vec<String>,
    pub(crate) max_pool_size: u32,
    pub(crate) member_access: bool,
    pub(crate) member_namespaces: bool,
    /// Unset, pools may use any key that Kubernetes and OpenShift don't reserve.
    pub(crate) member_namespace_labels: Option<Vec<String>>,
    /// Its controller sees only one namespace.
    pub(crate) is_confined: bool,
    /// Pools whose labels don't match belong to another controller.
    pub(crate) shard: Option<Selector>,
    pub(crate) gates: FeatureGates,
    pub(crate) fingerprint: String,
    pub(crate) metric_prefix: String,
    own_pool_resource: Option<ApiResource>,
}

/// Whose CRD claims have.
#[derive(Debug, Clone)]
pub(crate) enum ClaimApi {
    Stock,
    Own { kind_name: String, read: fn(&str) -> anyhow::Result<ClusterClaimSpec> },
    None,
}

impl ClaimApi {
    pub fn exists(&self) -> bool {
        !matches!(self, Self::None)
    }

    pub fn own_kind_name(&self) -> Option<&str> {
        if let Self::Own { kind_name, .. } = self { Some(kind_name) } else { None }
    }
}

/// The stock configuration: the domain `clusterpool.rs` and the built-in member kinds.
impl Default for Config {
    fn default() -> Self {
        Self::new(STOCK_DOMAIN).member_kind(ClusterApi).member_kind(Hive).member_kind(Kamaji::default())
    }
}

impl Config {
    /// A configuration with no member kinds yet.
    ///
    /// `domain` prefixes every label and annotation, and is the API group of the ClusterPool and ClusterClaim CRDs.
    /// Controllers of different domains never see each other's objects. It must not change once pools exist.
    ///
    /// Choose one that nothing else uses, such as `pools.example.com`, and not your operator's own API group: any object
    /// of a member kind with the label `DOMAIN/pool` is taken for a member, and may be deleted.
    pub fn new(domain: impl Into<String>) -> Self {
        let domain = Domain::new(domain);
        let api_version = format!("{}/{API_VERSION}", domain.as_str());
        Self {
            pool_kind: Kind::new(&api_version, "ClusterPool"),
            pool_kind_name: format!("ClusterPool.{}", domain.as_str()),
            claim_kind: Kind::new(&api_version, "ClusterClaim"),
            claims: ClaimApi::Stock,
            domain,
            read_pool: |json| parse::<SpecOnly>(json).map(|pool| pool.spec),
            member_kinds: Vec::new(),
            provisioners: Vec::new(),
            companion_kinds: ["ConfigMap", "Secret", "PersistentVolumeClaim"].map(String::from).into(),
            dependency_kinds: ["ConfigMap", "Secret", "ClusterClass.cluster.x-k8s.io"].map(String::from).into(),
            max_pool_size: 50_000,
            member_access: false,
            member_namespaces: false,
            member_namespace_labels: None,
            is_confined: false,
            shard: None,
            gates: FeatureGates::default(),
            fingerprint: String::new(),
            metric_prefix: "clusterpool".into(),
            own_pool_resource: None,
        }
    }

    /// Lets pools hold members of this kind. It replaces an earlier kind of the same group and name.
    pub fn member_kind(mut self, kind: impl MemberKind) -> Self {
        let member_kind = DynMemberKind::new(kind);
        self.member_kinds.retain(|known| !known.kind.is_same_resource(&member_kind.kind));
        self.member_kinds.push(Arc::new(member_kind));
        self
    }

    /// Serves pools of your own CRD, in place of ClusterPools.
    pub fn pool_kind<P: PoolKind>(self) -> Self {
        let pool_kind = Kind::new(&P::api_version(&()), &P::kind(&()));
        let (pool_kind_name, own_pool_resource) = (pool_kind.to_string(), Some(ApiResource::erase::<P>(&())));
        Self { pool_kind, pool_kind_name, read_pool: read_own_pool::<P>, own_pool_resource, ..self }
    }

    /// Serves claims of your own CRD, in place of ClusterClaims.
    pub fn claim_kind<C: ClaimKind>(self) -> Self {
        let claim_kind = Kind::new(&C::api_version(&()), &C::kind(&()));
        Self {
            claims: ClaimApi::Own { kind_name: claim_kind.to_string(), read: read_own_claim::<C> },
            claim_kind,
            ..self
        }
    }

    /// Keeps pools with no claims at all, and so needs no claim CRD and no rights on Roles.
    ///
    /// To take a member, set its annotation `DOMAIN/claim` to any text, under the resourceVersion at which you saw it
    /// ready. The pool then counts it as claimed, replaces it, and never deletes it: you do.
    pub fn without_claims(self) -> Self {
        Self { claims: ClaimApi::None, ..self }
    }

    /// Replaces the kinds that may be companions, each as `Kind` or `Kind.group`.
    ///
    /// The default is ConfigMap, Secret and PersistentVolumeClaim. RBAC kinds and Secrets of a token type are
    /// always refused.
    pub fn companion_kinds(self, kinds: impl IntoIterator<Item: Into<String>>) -> Self {
        Self { companion_kinds: kinds.into_iter().map(Into::into).collect(), ..self }
    }

    /// Replaces the kinds that pools may depend on, each as `Kind` or `Kind.group`.
    ///
    /// The default is ConfigMap, Secret and Cluster API's ClusterClass.
    pub fn dependency_kinds(self, kinds: impl IntoIterator<Item: Into<String>>) -> Self {
        Self { dependency_kinds: kinds.into_iter().map(Into::into).collect(), ..self }
    }

    /// Sets the largest `size` that a pool may ask for. A larger pool is invalid. The default is 50,000.
    pub fn max_pool_size(self, max_pool_size: u32) -> Self {
        Self { max_pool_size, ..self }
    }

    /// Lets the controller connect to unclaimed members, for addons, readiness checks and health checks. Off by default.
    ///
    /// It then needs `get` on Secrets, for their kubeconfigs, and `list` and `watch` on ConfigMaps and Secrets.
    pub fn member_access(self, member_access: bool) -> Self {
        Self { member_access, ..self }
    }

    /// Lets pools give each member a namespace of its own. Off by default.
    ///
    /// The controller then needs `get`, `list`, `watch`, `create`, `patch` and `delete` on namespaces, Secrets and
    /// ConfigMaps. Such members are outside the ResourceQuota and the policies of their pool's namespace.
    pub fn member_namespaces(self, member_namespaces: bool) -> Self {
        Self { member_namespaces, ..self }
    }

    /// Lists the only label keys that pools may put on their members' namespaces.
    ///
    /// By default any key is allowed, except those of Kubernetes and OpenShift, such as the keys of Pod Security.
    pub fn member_namespace_labels(self, keys: impl IntoIterator<Item: Into<String>>) -> Self {
        Self { member_namespace_labels: Some(keys.into_iter().map(Into::into).collect()), ..self }
    }

    /// Says which maturities of policy option pools may ask for.
    pub fn feature_gates(self, gates: FeatureGates) -> Self {
        Self { gates, ..self }
    }

    /// Joins text to the version of every pool. Change it, and every unclaimed member is replaced.
    pub fn fingerprint(self, fingerprint: impl Into<String>) -> Self {
        Self { fingerprint: fingerprint.into(), ..self }
    }

    /// Replaces `clusterpool` at the start of every metric name. Two controllers that share a registry need two.
    pub fn metric_prefix(self, prefix: impl Into<String>) -> Self {
        Self { metric_prefix: prefix.into(), ..self }
    }

    /// The CRDs to install, besides your own. Those of its [provisioners](Self::provisioner) are among them.
    pub fn crds(&self) -> Vec<CustomResourceDefinition> {
        let pools = self.own_pool_resource.is_none().then(|| crd_in::<ClusterPool>(&self.domain));
        let claims = matches!(self.claims, ClaimApi::Stock).then(|| crd_in::<ClusterClaim>(&self.domain));
        pools.into_iter().chain(claims).chain(self.provisioners.iter().map(|it| it.crd().clone())).collect()
    }

    /// Where this configuration's pools are served, for `kube::Api::namespaced_with`.
    ///
    /// `Api<ClusterPool>` always means the stock domain. For another, use this with `DynamicObject`, or with
    /// `kube::core::Object<ClusterPoolSpec, ClusterPoolStatus>`.
    pub fn pool_resource(&self) -> ApiResource {
        let gvk = GroupVersionKind::gvk(self.domain.as_str(), API_VERSION, "ClusterPool");
        self.own_pool_resource.clone().unwrap_or_else(|| ApiResource::from_gvk(&gvk))
    }

    pub(crate) fn serves_pool(&self, labels: &BTreeMap<String, String>) -> bool {
        self.shard.as_ref().is_none_or(|shard| shard.matches(labels))
    }

    pub(crate) fn serves_teams(&self) -> bool {
        !self.is_confined && self.claims.exists()
    }

    pub(crate) fn makes_namespaces(&self) -> bool {
        self.member_namespaces && !self.is_confined
    }

    pub(crate) fn has_own_pool_kind(&self) -> bool {
        self.own_pool_resource.is_some()
    }

    /// As `Kind.group`.
    pub(crate) fn pool_kind_name(&self) -> &str {
        &self.pool_kind_name
    }

    pub(crate) fn check(&self) -> Result<(), Error> {
        let domain = self.domain.as_str();
        if !is_dns_subdomain(domain) || !domain.contains('.') {
            return Err(Error::Config(format!(
                "the domain {domain:?} must be a DNS name with a dot, like example.com"
            )));
        }
        if self.shard.is_some() && !self.provisioners.is_empty() {
            return Err(Error::Config(
                "a controller with a selector can't run provisioners, since each of its peers would run them too"
                    .into(),
            ));
        }
        if self.member_kinds.is_empty() {
            return Err(Error::Config("no member kind is allowed, so no pool could work".into()));
        }
        Ok(())
    }

    /// The member kind of this group and name, whatever version is asked for.
    pub(crate) fn find_member_kind(&self, kind: &Kind) -> Option<&Arc<DynMemberKind>> {
        self.member_kinds.iter().find(|member_kind| member_kind.kind.is_same_resource(kind))
    }
}

/// A pool's `managedFields` can be as large as its spec.
#[derive(serde::Deserialize)]
struct SpecOnly {
    spec: ClusterPoolSpec,
}

fn read_own_pool<P: PoolKind>(json: &str) -> anyhow::Result<ClusterPoolSpec> {
    const MOST_COPIES: usize = 24;
    const BYTES_TO_COMPARE: usize = 1 << 20;
    let read = || parse::<P>(json)?.pool_spec();
    let spec = read()?;
    // Each new order of a `HashSet` would be a new version, and the pool would be rebuilt without end.
    for _ in 0..(BYTES_TO_COMPARE / json.len().max(1)).clamp(1, MOST_COPIES) {
        anyhow::ensure!(
            read()? == spec,
            "pool_spec gives different specs for the same object: it must not use the time, chance, or the order of a HashSet or HashMap"
        );
    }
    rules::check_pool(&spec)?;
    Ok(spec)
}

fn read_own_claim<C: ClaimKind>(json: &str) -> anyhow::Result<ClusterClaimSpec> {
    let spec = parse::<C>(json)?.claim_spec()?;
    rules::check_claim(&spec)?;
    Ok(spec)
}
