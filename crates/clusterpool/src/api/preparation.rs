//! The parts of a pool that prepare its members and prove them.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Duration;

/// Manifests to apply inside each new member, from an object in the pool's namespace.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Addon {
    /// Its kind.
    pub kind: AddonKind,
    /// Its name. It needs the label clusterpool.rs/addon=true. Every key is applied, in order of name.
    #[schemars(length(min = 1, max = 253))]
    pub name: String,
    /// Go on to the next addon, and call the member ready, only when this addon's objects are ready.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub wait: bool,
}

impl Addon {
    /// The manifests in the object of this kind and name.
    pub fn new(kind: AddonKind, name: impl Into<String>) -> Self {
        Self { kind, name: name.into(), wait: false }
    }
}

/// What can hold an addon.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub enum AddonKind {
    /// A ConfigMap.
    ConfigMap,
    /// A Secret. Errors then never quote its manifests.
    Secret,
}

/// Objects that must exist inside a member before it is ready.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct ReadinessCheck {
    /// Their apiVersion.
    pub api_version: String,
    /// Their kind.
    pub kind: String,
    /// Their namespace. Unset, it is default with a name, and every namespace without one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub namespace: Option<String>,
    /// The one object to read. Unset, all of the kind count.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// A condition that must be True. Unset, the object must be ready by the rules of kstatus.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub condition: Option<String>,
    /// Without a name: how many objects must pass. Defaults to 1.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub at_least: Option<u32>,
}

impl ReadinessCheck {
    /// Names the check on members. It is stored, so it must not change.
    pub(crate) fn digest(&self) -> String {
        clusterpool_core::digest(&serde_json::json!(self))[..8].into()
    }

    /// A check that at least one object of the kind exists.
    pub fn new(api_version: impl Into<String>, kind: impl Into<String>) -> Self {
        Self {
            api_version: api_version.into(),
            kind: kind.into(),
            namespace: None,
            name: None,
            condition: None,
            at_least: None,
        }
    }
}

/// Probes of /readyz and the readiness checks, on unclaimed members that are awake.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct HealthCheck {
    /// From the end of one probe of a member to the start of the next. Defaults to 30s, and is at least 100ms.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub interval: Option<Duration>,
    /// A member that fails this many probes in a row is replaced. Defaults to 3.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub failure_threshold: Option<u32>,
}

/// Make the companion late, once the member's API server answers and its addons are applied.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub enum After {
    /// The member's API server answers, and its addons are applied.
    Provisioned,
}

/// An unclaimed member that has yet to pass a step.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct MemberStep {
    /// Its name.
    pub name: String,
    /// Provision, Addons, Companions, Checks or Health.
    pub step: String,
    /// What it waits for, or why the last try failed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
}
