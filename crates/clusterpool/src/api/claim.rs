use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, LabelSelector, Time};
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::Duration;

/// Which pool to take a cluster from, for how long, and for whom.
#[derive(CustomResource, Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "clusterpool.rs",
    version = "v1alpha1",
    kind = "ClusterClaim",
    doc = "A request for one cluster from a pool. Deleting it deletes the cluster.",
    namespaced,
    shortname = "cclaim",
    status = "ClusterClaimStatus",
    derive = "PartialEq",
    printcolumn = r#"{"name": "Pool", "type": "string", "jsonPath": ".status.pool"}"#,
    printcolumn = r#"{"name": "Phase", "type": "string", "jsonPath": ".status.phase"}"#,
    printcolumn = r#"{"name": "Member", "type": "string", "jsonPath": ".status.member"}"#,
    printcolumn = r#"{"name": "Reason", "type": "string", "jsonPath": ".status.conditions[?(@.type==\"Ready\")].reason"}"#,
    printcolumn = r#"{"name": "Expires", "type": "string", "jsonPath": ".status.expiresAt"}"#,
    printcolumn = r#"{"name": "Age", "type": "date", "jsonPath": ".metadata.creationTimestamp"}"#
)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [
    {"rule": "has(self.poolName) != has(self.poolSelector)", "message": "set exactly one of poolName and poolSelector"},
    immutable("poolNamespace"),
    immutable("poolName"),
    immutable("poolSelector"),
    immutable("subjects"),
]))]
#[non_exhaustive]
pub struct ClusterClaimSpec {
    /// The namespace of the pool, whose claimsFrom must allow the claim's own. Defaults to the claim's. Immutable.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 63))]
    pub pool_namespace: Option<String>,
    /// A pool in that namespace. Immutable.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 63))]
    pub pool_name: Option<String>,
    /// Chooses among that namespace's pools by label, in place of poolName. Immutable.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pool_selector: Option<LabelSelector>,
    /// How long to hold the cluster, from when the claim gets it, within the pool's maximum. A value that is lowered later counts from that edit.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub lifetime: Option<Duration>,
    /// A longer lifetime, which extensions and renewals set. Leave it out of manifests, so that applying one keeps it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub extended_lifetime: Option<Duration>,
    /// A claim with a higher priority is served first. Defaults to 0.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = i32::MIN, max = i32::MAX))]
    pub priority: Option<i32>,
    /// Wait for a member that is not stale.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub current_only: bool,
    /// Delete the claim if it is still unbound this long after its creation.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pending_timeout: Option<Duration>,
    /// Who may read the cluster's kubeconfig Secret while the claim lasts. Immutable.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 64))]
    pub subjects: Vec<Subject>,
}

fn immutable(field: &str) -> Value {
    let rule =
        format!("has(self.{field}) == has(oldSelf.{field}) && (!has(self.{field}) || self.{field} == oldSelf.{field})");
    json!({"rule": rule, "message": format!("{field} is immutable")})
}

impl ClusterClaimSpec {
    /// A claim on the named pool.
    pub fn for_pool(name: impl Into<String>) -> Self {
        Self { pool_name: Some(name.into()), ..Self::default() }
    }

    /// A claim on any pool that matches the selector.
    pub fn for_selector(selector: LabelSelector) -> Self {
        Self { pool_selector: Some(selector), ..Self::default() }
    }

    /// Looks for the pool in another namespace than the claim's own.
    #[must_use]
    pub fn with_pool_namespace(mut self, namespace: impl Into<String>) -> Self {
        self.pool_namespace = Some(namespace.into());
        self
    }

    /// Sets the lifetime, after which the claim and its cluster are deleted.
    #[must_use]
    pub fn with_lifetime(mut self, lifetime: impl Into<Duration>) -> Self {
        self.lifetime = Some(lifetime.into());
        self
    }
}

/// A user, group or service account.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Subject {
    /// ServiceAccount, User or Group.
    pub kind: SubjectKind,
    /// Its name.
    #[schemars(length(min = 1, max = 512))]
    pub name: String,
    /// A service account's namespace. Defaults to the claim's.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 63))]
    pub namespace: Option<String>,
    /// Accepted so that a RoleBinding's subjects can be pasted. The kind decides the group.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 63))]
    pub api_group: Option<String>,
}

impl Subject {
    /// A subject. A service account is taken to be in the claim's namespace.
    pub fn new(kind: SubjectKind, name: impl Into<String>) -> Self {
        Self { kind, name: name.into(), namespace: None, api_group: None }
    }
}

/// The kinds of subject.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub enum SubjectKind {
    /// A service account.
    ServiceAccount,
    /// A user.
    User,
    /// A group.
    Group,
}

/// What a claim holds, or waits for.
// Every field is always written, so that a merge patch of the whole status also clears what is unset.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct ClusterClaimStatus {
    /// Pending, Bound or Lost.
    pub phase: Option<ClaimPhase>,
    /// The pool that serves it.
    pub pool: Option<String>,
    /// The member that it was given. Once set, this never changes.
    pub member: Option<String>,
    /// The namespace of that member, if it has one of its own.
    pub member_namespace: Option<String>,
    /// Tells that member from a later one of the same name. It is no secret.
    pub token: Option<String>,
    /// The version that the member was built from.
    pub version: Option<String>,
    /// Where the member's kubeconfig is, in the claim's namespace.
    pub kubeconfig_secret_ref: Option<SecretKeyRef>,
    /// When the claim will be deleted.
    pub expires_at: Option<Time>,
    /// What the pool allows the claims of this namespace, if it sets any limit.
    pub limits: Option<ClaimLimits>,
    /// What became of the claim's latest request that its member sleep or wake.
    pub power: Option<ClaimPower>,
    /// Only for an embedder's own kind of claim: what it first asked for, which no edit changes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub terms: Option<ClaimTerms>,
    /// Ready, and MemberStale if the member was stale when the claim got it.
    #[serde(default)]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["type"]))]
    pub conditions: Vec<Condition>,
}

impl ClusterClaimStatus {
    /// The `Ready` condition, which says what a pending claim waits for.
    pub fn ready_condition(&self) -> Option<&Condition> {
        self.conditions.iter().find(|condition| condition.type_ == clusterpool_core::conditions::READY)
    }

    /// If the claim was given a stale member, a sentence that says why it was stale.
    pub fn staleness(&self) -> Option<&str> {
        let stale = self.conditions.iter().find(|it| it.type_ == clusterpool_core::conditions::MEMBER_STALE);
        stale.map(|condition| condition.message.as_str())
    }

    /// Whether the claim holds a cluster that can be used.
    pub fn is_ready(&self) -> bool {
        self.ready_condition().is_some_and(|condition| condition.status == "True")
    }
}

/// What a pool allows the claims of one namespace.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct ClaimLimits {
    /// How many members the namespace may hold at once.
    pub max_claims: Option<u32>,
    /// A claim with a higher priority is served as if it had this one.
    pub max_priority: Option<i32>,
    /// The longest that a claim may hold its member.
    pub max_lifetime: Option<Duration>,
    /// The member sleeps this long after its bind or its last wake, unless its claim is being renewed.
    pub hibernate_after: Option<Duration>,
}

/// The answer to a request that a claim's member sleep or wake.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct ClaimPower {
    /// The request, as the claim's annotation has it.
    pub request: String,
    /// Why it is not carried out.
    pub error: Option<String>,
}

/// The immutable part of a claim's spec.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct ClaimTerms {
    /// The pool's namespace.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pool_namespace: Option<String>,
    /// The pool.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pool_name: Option<String>,
    /// The selector.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pool_selector: Option<LabelSelector>,
    /// The subjects.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub subjects: Vec<Subject>,
}

impl ClaimTerms {
    pub(crate) fn of(spec: &ClusterClaimSpec) -> Self {
        Self {
            pool_namespace: spec.pool_namespace.clone(),
            pool_name: spec.pool_name.clone(),
            pool_selector: spec.pool_selector.clone(),
            subjects: spec.subjects.clone(),
        }
    }
}

/// Where a claim is in its life.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub enum ClaimPhase {
    /// It has no member yet.
    Pending,
    /// It holds a member.
    Bound,
    /// Its member is gone, or is not marked for it. It gets no other.
    Lost,
}

/// One key of a Secret.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct SecretKeyRef {
    /// The Secret's name.
    pub name: String,
    /// The key.
    pub key: String,
}
