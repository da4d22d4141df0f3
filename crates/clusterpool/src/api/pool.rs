use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use kube::CustomResource;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{
    Addon, After, Autoscale, ClaimsFrom, ClusterPoolStatus, Duration, HealthCheck, MemberNamespace, ReadinessCheck,
    Schedule, Window, schema::signed_formats,
};

/// The clusters to keep built, and how to replace them.
#[derive(CustomResource, Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "clusterpool.rs",
    version = "v1alpha1",
    kind = "ClusterPool",
    doc = "A pool of clusters built ahead of need.",
    namespaced,
    shortname = "cpool",
    status = "ClusterPoolStatus",
    derive = "PartialEq",
    scale(spec_replicas_path = ".spec.size", status_replicas_path = ".status.size", label_selector_path = ".status.selector"),
    validation = kube::core::Rule::new("size(self.metadata.name) <= 63")
        .message("metadata.name must be at most 63 characters, since it becomes a label value"),
    printcolumn = r#"{"name": "Size", "type": "integer", "jsonPath": ".spec.size"}"#,
    printcolumn = r#"{"name": "Ready", "type": "integer", "jsonPath": ".status.ready"}"#,
    printcolumn = r#"{"name": "Standby", "type": "integer", "jsonPath": ".status.standby"}"#,
    printcolumn = r#"{"name": "Stale", "type": "integer", "jsonPath": ".status.stale"}"#,
    printcolumn = r#"{"name": "Claimed", "type": "integer", "jsonPath": ".status.claimed"}"#,
    printcolumn = r#"{"name": "Pending", "type": "integer", "jsonPath": ".status.pendingClaims"}"#,
    printcolumn = r#"{"name": "Progress", "type": "string", "jsonPath": ".status.conditions[?(@.type==\"Progressing\")].reason"}"#,
    printcolumn = r#"{"name": "Target", "type": "integer", "jsonPath": ".status.targetSize", "priority": 1}"#,
    printcolumn = r#"{"name": "Version", "type": "string", "jsonPath": ".status.version", "priority": 1}"#,
    printcolumn = r#"{"name": "Age", "type": "date", "jsonPath": ".metadata.creationTimestamp"}"#
)]
#[serde(rename_all = "camelCase")]
#[schemars(transform = signed_formats)]
#[schemars(extend("x-kubernetes-validations" = [{
    "rule": "has(self.memberNamespace) == has(oldSelf.memberNamespace)",
    "message": "memberNamespace can't be added to a pool or removed from it: make a new pool",
}]))]
#[non_exhaustive]
pub struct ClusterPoolSpec {
    /// How many unclaimed members to keep, unless a schedule or autoscale sets another target.
    pub size: u32,
    /// Sizes for certain hours. While any is open, the largest replaces size and runningCount.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 32))]
    pub schedules: Vec<Schedule>,
    /// Raises the target above size, or above the open schedule's, to what the pool's own claims need.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub autoscale: Option<Autoscale>,
    /// The most members that the pool may have, claimed and deleting ones included. Unset, there is no cap.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_size: Option<u32>,
    /// A cap on the members of several pools together. A pool with no waiting claim gives up members for the others' claims.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub shared_limit: Option<super::SharedLimit>,
    /// The most members that may be being built or deleted at once. Unset, there is no cap.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_concurrent: Option<u32>,
    /// How many unclaimed members to keep awake. The rest sleep until a claim needs them. Unset, all stay awake.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub running_count: Option<u32>,
    /// A claimed member sleeps this long after its bind or its last wake. Only for a kind of member that can sleep.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hibernate_after: Option<Duration>,
    /// A member that is not ready after this long has failed. Each kind has a default.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub provision_timeout: Option<Duration>,
    /// A member that is not awake this long after being woken has failed. Defaults to provisionTimeout.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub resume_timeout: Option<Duration>,
    /// An unclaimed member that is older than this is replaced.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_age: Option<Duration>,
    /// Keep the latest failed member this long, to look at. It counts only toward maxSize. Unset keeps none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub keep_failed: Option<Duration>,
    /// How long claims may hold members.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub claim_lifetime: Option<ClaimLifetime>,
    /// Other namespaces that may claim from the pool. The first entry that matches applies.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 256))]
    pub claims_from: Vec<ClaimsFrom>,
    /// The keys of labels to copy from a claim to the member that it gets. A label that the member has is not overwritten.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 32))]
    pub claim_labels: Vec<String>,
    /// The object to create for each member. Its group and kind are immutable.
    #[schemars(schema_with = "template_schema")]
    pub template: Value,
    /// If set, each member gets a namespace of its own. It can't be added to a pool, or removed, later.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub member_namespace: Option<MemberNamespace>,
    /// Objects made with each member.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 32))]
    pub companions: Vec<Companion>,
    /// Objects that must exist before members are created.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 32))]
    pub depends_on: Vec<Dependency>,
    /// Manifests applied inside each new member, in order. Their content is a part of the version.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 32))]
    pub addons: Vec<Addon>,
    /// Objects inside each member that must be ready before a claim gets it. They are read after each build and wake.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 32))]
    pub readiness_checks: Vec<ReadinessCheck>,
    /// If set, members that go bad while they wait are passed over and replaced.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub health_check: Option<HealthCheck>,
    /// Slots, such as addresses. Each is held by at most one member.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub inventory: Vec<InventoryEntry>,
    /// How stale members are replaced.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rollout: Option<Rollout>,
    /// Options by name, each "true" or "false". Some need a feature gate.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub policy_options: BTreeMap<String, String>,
    /// If set, the controller keeps a PrometheusRule for the pool.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub alerts: Option<Alerts>,
    /// While this is true, no claim gets a member or expires, and no member is changed. Use it for a move or a restore.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub suspend: bool,
}

impl ClusterPoolSpec {
    /// A pool of `size` copies of `template`, with every other field unset.
    ///
    /// ```
    /// use clusterpool::api::{ClusterPool, ClusterPoolSpec};
    ///
    /// let template = serde_json::json!({"apiVersion": "clusterpool.rs/v1alpha1", "kind": "LocalCluster", "spec": {}});
    /// let mut spec = ClusterPoolSpec::new(3, template);
    /// spec.max_size = Some(10);
    /// assert_eq!(ClusterPool::new("ci", spec).spec.size, 3);
    /// ```
    pub fn new(size: u32, template: Value) -> Self {
        Self {
            size,
            schedules: Vec::new(),
            autoscale: None,
            max_size: None,
            shared_limit: None,
            max_concurrent: None,
            running_count: None,
            hibernate_after: None,
            provision_timeout: None,
            resume_timeout: None,
            max_age: None,
            keep_failed: None,
            claim_lifetime: None,
            claims_from: Vec::new(),
            claim_labels: Vec::new(),
            template,
            member_namespace: None,
            companions: Vec::new(),
            depends_on: Vec::new(),
            addons: Vec::new(),
            readiness_checks: Vec::new(),
            health_check: None,
            inventory: Vec::new(),
            rollout: None,
            policy_options: BTreeMap::new(),
            alerts: None,
            suspend: false,
        }
    }
}

/// How long claims may hold members.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct ClaimLifetime {
    /// The lifetime of a claim that asks for none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub default: Option<Duration>,
    /// The longest lifetime of any claim, whatever it asks for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub maximum: Option<Duration>,
}

/// An object made with each member, and removed with it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Companion {
    /// The object. Unless the pool has memberNamespace, its name must contain $(MEMBER_NAME) or a slot placeholder.
    #[schemars(schema_with = "object_schema")]
    pub object: Value,
    /// Hand the object on to the replacement of a stale member that was never claimed.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub retain: bool,
    /// Make it late, and not with the member. It may then use $(KUBECONFIG_SECRET) and $(KUBECONFIG_KEY).
    #[serde(skip_serializing_if = "Option::is_none")]
    pub after: Option<After>,
    /// The member is not ready until this condition is True. It fails if Failed or Stalled is.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 316))]
    pub wait_for: Option<String>,
}

impl Companion {
    /// A companion that is not retained.
    pub fn new(object: Value) -> Self {
        Self { object, retain: false, after: None, wait_for: None }
    }
}

/// An object in the pool's namespace that members need.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Dependency {
    /// Its apiVersion.
    pub api_version: String,
    /// Its kind.
    pub kind: String,
    /// Its name.
    pub name: String,
    /// Replace the unclaimed members when its content changes. A Secret must allow this with the label clusterpool.rs/track=true.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub track_content: bool,
}

impl Dependency {
    /// A dependency whose content is not tracked.
    pub fn new(api_version: impl Into<String>, kind: impl Into<String>, name: impl Into<String>) -> Self {
        Self { api_version: api_version.into(), kind: kind.into(), name: name.into(), track_content: false }
    }
}

/// One slot.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct InventoryEntry {
    /// What $(SLOT) expands to. Unique in the pool.
    #[schemars(length(min = 1, max = 253))]
    pub name: String,
    /// What each $(SLOT.key) expands to.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub values: BTreeMap<String, String>,
}

impl InventoryEntry {
    /// A slot with no values.
    pub fn new(name: impl Into<String>) -> Self {
        Self { name: name.into(), values: BTreeMap::new() }
    }
}

/// How stale members are replaced.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [{
    "rule": format!("!({}) || (!has(self.strategy) && oldSelf.hasValue() && {})", allows_no_change("self"), allows_no_change("oldSelf.value()")),
    "optionalOldSelf": true,
    "message": "maxSurge and maxUnavailable cannot both be zero",
}, {
    "rule": format!("!({}) || (oldSelf.hasValue() && {})", is_slow_with_limits("self"), is_slow_with_limits("oldSelf.value()")),
    "optionalOldSelf": true,
    "message": "the Slow strategy takes no maxSurge or maxUnavailable: remove them, or use the Rolling strategy",
}]))]
#[non_exhaustive]
pub struct Rollout {
    /// Slow replaces one member at a time. Rolling works within maxSurge and maxUnavailable. Defaults to Rolling if
    /// either of those is set, and otherwise to Slow.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub strategy: Option<RolloutStrategy>,
    /// Rolling only: members above size, as a number or a percentage, rounded up. Defaults to 1.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "amount_schema")]
    pub max_surge: Option<IntOrString>,
    /// Rolling only: available members below size, as a number or a percentage, rounded down. Defaults to 0.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "amount_schema")]
    pub max_unavailable: Option<IntOrString>,
    /// What to build while the current version is failing or paused. Defaults to UseLastGood.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub on_failure: Option<OnFailure>,
    /// While this is true, no stale member is deleted. Until the current version has worked, new members are built from the last good one.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub paused: bool,
    /// If there are any, stale members are deleted only while one is open.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 32))]
    pub windows: Vec<Window>,
    /// Change it to replace every unclaimed member.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(extend("format" = "date-time"))]
    pub restarted_at: Option<String>,
    /// Which edits of the template's metadata replace members. Unset, edits of its labels do. If true, its labels and
    /// annotations are a part of the version. If false, no such edit does.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub track_metadata: Option<bool>,
}

// The rules of a rollout, in CEL. A pool that was stored before a rule existed can still be edited.

fn allows_no_change(rollout: &str) -> String {
    format!(
        "(!has({rollout}.strategy) || {rollout}.strategy == 'Rolling') \
         && has({rollout}.maxSurge) && string({rollout}.maxSurge) in ['0', '0%'] \
         && (!has({rollout}.maxUnavailable) || string({rollout}.maxUnavailable) in ['0', '0%'])"
    )
}

fn is_slow_with_limits(rollout: &str) -> String {
    format!(
        "has({rollout}.strategy) && {rollout}.strategy == 'Slow' \
         && (has({rollout}.maxSurge) || has({rollout}.maxUnavailable))"
    )
}

/// A way to replace stale members.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub enum RolloutStrategy {
    /// One per quiet reconcile.
    Slow,
    /// As many as maxSurge and maxUnavailable allow.
    Rolling,
}

/// What a pool builds while its current version is failing.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub enum OnFailure {
    /// Keep the pool's size from the last good version, and try the current one with one member at a time.
    UseLastGood,
    /// Build only the current version.
    Wait,
}

/// Thresholds for the pool's alerts.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Alerts {
    /// Alert when members have been held back this long. Defaults to 15m.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub throttled_for: Option<Duration>,
    /// Alert when a claim has waited this long. Defaults to 10m.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub claim_waiting_for: Option<Duration>,
    /// Alert when a rollout has deleted no stale member for this long. Defaults to 6h.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rollout_stalled_for: Option<Duration>,
    /// Labels for each alert, and for the PrometheusRule where Kubernetes allows them.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub labels: BTreeMap<String, String>,
}

/// Not an embedded resource, since the API server would refuse placeholders in its metadata.
fn object_schema(_: &mut SchemaGenerator) -> Schema {
    let name = json!({"type": "string", "minLength": 1, "maxLength": 320});
    json_schema!({
        "type": "object",
        "required": ["apiVersion", "kind"],
        "properties": {"apiVersion": name, "kind": name},
        "x-kubernetes-preserve-unknown-fields": true,
    })
}

fn template_schema(generator: &mut SchemaGenerator) -> Schema {
    let group = |of| format!("({of}.apiVersion.contains('/') ? {of}.apiVersion.split('/')[0] : '')");
    let rule = format!("self.kind == oldSelf.kind && {} == {}", group("self"), group("oldSelf"));
    let mut schema = object_schema(generator);
    schema
        .insert("x-kubernetes-validations".into(), json!([{"rule": rule, "message": "group and kind are immutable"}]));
    schema
}

fn amount_schema(_: &mut SchemaGenerator) -> Schema {
    json_schema!({
        "x-kubernetes-int-or-string": true,
        "maxLength": 8,
        "x-kubernetes-validations": [{
            "rule": "type(self) == int ? self >= 0 && self <= 2147483647 : self.matches('^(0|[1-9][0-9]*)%$')",
            "message": "must be a number that is not negative, or a percentage such as 25%",
        }],
    })
}
