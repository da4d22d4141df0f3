//! The traits through which an embedder brings its own member kind and pool CRD.

use std::{
    fmt,
    sync::Arc,
    time::{Duration, SystemTime},
};

use clusterpool_core::{Scarcity, State, Throttle, Time};
use kube::core::{GroupVersionKind, NamespaceResourceScope};
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::{
    api::{ClusterPool, ClusterPoolSpec, SecretKeyRef},
    error::guard,
    k8s::{Kind, parse},
};

/// A kind of cluster that can be pooled: how to read its state, build one, and make it sleep.
///
/// The methods must not block. An error or a panic is reported on the pool concerned, and stops no other.
///
/// ```
/// use clusterpool::{MemberKind, Observation};
/// use kube::core::GroupVersionKind;
/// use serde_json::Value;
///
/// struct Sandboxes;
///
/// impl MemberKind for Sandboxes {
///     type Object = Value;
///
///     fn gvk(&self) -> GroupVersionKind {
///         GroupVersionKind::gvk("example.com", "v1", "Sandbox")
///     }
///
///     fn observe(&self, sandbox: &Value) -> anyhow::Result<Observation> {
///         Ok(match sandbox["status"]["secret"].as_str() {
///             Some(secret) => Observation::ready().kubeconfig(secret, "config"),
///             None => Observation::provisioning(),
///         })
///     }
/// }
///
/// let new = Sandboxes.observe(&serde_json::json!({}))?;
/// assert_eq!(new.state(), clusterpool::core::State::Provisioning);
/// # anyhow::Ok(())
/// ```
pub trait MemberKind: Send + Sync + 'static {
    /// What a member is parsed into: its CRD's type, a smaller struct, or `serde_json::Value`.
    type Object: DeserializeOwned;

    /// The group, version and kind. It must be namespaced.
    fn gvk(&self) -> GroupVersionKind;

    /// Reads a member's state. Called once each time the object changes.
    ///
    /// # Errors
    /// A member that can't be read counts as provisioning and is named on its pool. It does not time out.
    fn observe(&self, member: &Self::Object) -> anyhow::Result<Observation>;

    /// Finishes a new member, which is the pool's template with its placeholders expanded.
    ///
    /// What this adds is not part of the version: see [`Config::fingerprint`](crate::Config::fingerprint).
    ///
    /// # Errors
    /// The member is not created, and the pool tries again later.
    fn build(&self, _member: &mut Value) -> anyhow::Result<()> {
        Ok(())
    }

    /// A JSON merge patch that wakes a member or tells it to sleep. `None` means that the kind cannot sleep.
    fn power_patch(&self, _awake: bool) -> Option<Value> {
        None
    }

    /// The `provisionTimeout` of pools that set none.
    fn provision_timeout(&self) -> Duration {
        Duration::from_hours(1)
    }

    /// JSON pointers to the fields that [`observe`](Self::observe) trusts, and that a template therefore can't set.
    ///
    /// A template's `status` is never sent, so only fields outside it must be listed.
    fn reserved_fields(&self) -> Vec<String> {
        Vec::new()
    }
}

/// A pool CRD of your own.
///
/// It needs the status subresource, and its status must hold the fields of
/// [`ClusterPoolStatus`](crate::api::ClusterPoolStatus). `examples/src/operator` has a whole one.
///
/// ```
/// use clusterpool::{PoolKind, api::{ClusterPoolSpec, ClusterPoolStatus}};
///
/// #[derive(kube::CustomResource, Debug, Clone, serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
/// #[kube(group = "example.com", version = "v1", kind = "Fleet", namespaced, status = "ClusterPoolStatus")]
/// struct FleetSpec {
///     warm: u32,
/// }
///
/// impl PoolKind for Fleet {
///     fn pool_spec(&self) -> anyhow::Result<ClusterPoolSpec> {
///         let template = serde_json::json!({"apiVersion": "example.com/v1", "kind": "Sandbox"});
///         Ok(ClusterPoolSpec::new(self.spec.warm, template))
///     }
/// }
///
/// assert_eq!(Fleet::new("ci", FleetSpec { warm: 2 }).pool_spec()?.size, 2);
/// # anyhow::Ok(())
/// ```
pub trait PoolKind: kube::Resource<DynamicType = (), Scope = NamespaceResourceScope> + DeserializeOwned {
    /// Says what this pool asks for. It must give the same answer for the same object.
    ///
    /// # Errors
    /// The pool shows `Valid=False`, and goes on binding and releasing only.
    fn pool_spec(&self) -> anyhow::Result<ClusterPoolSpec>;
}

impl PoolKind for ClusterPool {
    fn pool_spec(&self) -> anyhow::Result<ClusterPoolSpec> {
        Ok(self.spec.clone())
    }
}

/// What a member's own fields say about it. [`MemberKind`] has an example.
#[derive(Debug, Clone, PartialEq)]
#[must_use]
pub struct Observation {
    seen: State,
    pub(crate) told_to_sleep: bool,
    pub(crate) since: Option<Time>,
    pub(crate) message: Option<String>,
    pub(crate) kubeconfig: Option<SecretKeyRef>,
    pub(crate) throttle: Option<Throttle>,
    pub(crate) needs_edit: bool,
    pub(crate) paused: bool,
}

impl Observation {
    fn new(seen: State) -> Self {
        Self {
            seen,
            told_to_sleep: false,
            since: None,
            message: None,
            kubeconfig: None,
            throttle: None,
            needs_edit: false,
            paused: false,
        }
    }

    /// It is being built, or has lost readiness.
    pub fn provisioning() -> Self {
        Self::new(State::Provisioning)
    }

    /// It is running and can be used.
    pub fn ready() -> Self {
        Self::new(State::Ready)
    }

    /// It is built but not running: asleep, or on its way there or back.
    pub fn asleep() -> Self {
        Self::new(State::Standby)
    }

    /// Its provisioner has given up.
    pub fn failed(message: impl Into<String>) -> Self {
        Self::new(State::Failed).message(message)
    }

    /// Says whether its spec asks for sleep. If so, no claim gets it, even while it still reports running.
    pub fn told_to_sleep(self, told_to_sleep: bool) -> Self {
        Self { told_to_sleep, ..self }
    }

    /// Says when it lost readiness. A [`Snapshot`](crate::Snapshot) counts timeouts from then. A controller counts
    /// from when it first saw the loss.
    pub fn since(self, time: impl Into<SystemTime>) -> Self {
        Self { since: Some(time.into().into()), ..self }
    }

    /// Adds the provisioner's own words, which the pool shows if the member fails.
    pub fn message(self, message: impl Into<String>) -> Self {
        Self { message: Some(message.into()).filter(|message| !message.is_empty()).or(self.message), ..self }
    }

    /// Says which Secret, in the member's namespace, holds its kubeconfig.
    pub fn kubeconfig(self, secret: impl Into<String>, key: impl Into<String>) -> Self {
        Self { kubeconfig: Some(SecretKeyRef { name: secret.into(), key: key.into() }), ..self }
    }

    /// Reads one of the member's conditions for signs that quota or node resources hold it back.
    pub fn condition(self, reason: &str, message: &str) -> Self {
        let by_reason = || match reason {
            "QuotaExceeded" | "ExceededQuota" | "InsufficientQuota" => Some(Throttle::unknown(Scarcity::Quota)),
            "Unschedulable" => Some(Throttle::unknown(Scarcity::Node)),
            _ => None,
        };
        match Throttle::parse(message).or_else(by_reason) {
            Some(throttle) => self.with_throttle(throttle, message),
            None => self,
        }
    }

    /// Says that the member is held back, in words that need not be Kubernetes' own. It then can't time out.
    pub fn throttled(self, message: &str) -> Self {
        self.with_throttle(Throttle::parse(message).unwrap_or_else(|| Throttle::unknown(Scarcity::Quota)), message)
    }

    /// Reports an error that only an edit can mend. If the member never was ready, it is replaced as soon as it is stale.
    pub fn needs_edit(self, message: impl Into<String>) -> Self {
        Self { needs_edit: true, ..self }.message(message)
    }

    /// Says whether its provisioner has been told to leave it alone. If so, it can't time out.
    pub fn paused(self, paused: bool) -> Self {
        Self { paused, ..self }
    }

    fn with_throttle(self, throttle: Throttle, message: &str) -> Self {
        match (self.seen, self.throttle.clone()) {
            (State::Ready | State::Failed, _) => self,
            (_, Some(earlier)) => Self { throttle: Some(earlier.and(throttle)), ..self },
            (_, None) => Self { throttle: Some(throttle), ..self }.message(message),
        }
    }

    /// The state that the pool will count it in, before timeouts.
    pub fn state(&self) -> State {
        if self.seen == State::Ready && self.told_to_sleep { State::Standby } else { self.seen }
    }

    /// Whether it was seen running, whatever it has been told.
    pub fn is_running(&self) -> bool {
        self.seen == State::Ready
    }

    /// Whether its spec asks for sleep.
    pub fn is_told_to_sleep(&self) -> bool {
        self.told_to_sleep
    }
}

type Observe = dyn Fn(&str) -> Result<Observation, String> + Send + Sync;
type Build = dyn Fn(&mut Value) -> Result<(), String> + Send + Sync;

/// A [`MemberKind`] with its type erased, its constants read once, and its errors and panics caught.
pub(crate) struct DynMemberKind {
    pub kind: Kind,
    pub observe: Box<Observe>,
    pub build: Box<Build>,
    /// The patches to sleep and to wake.
    pub power: Option<(Value, Value)>,
    pub provision_timeout: Duration,
    pub reserved_fields: Vec<String>,
}

impl DynMemberKind {
    pub fn new<K: MemberKind>(kind: K) -> Self {
        let gvk = kind.gvk();
        let builder = Arc::new(kind);
        let observer = builder.clone();
        Self {
            kind: Kind::new(&gvk.api_version(), &gvk.kind),
            power: builder
                .power_patch(false)
                .zip(builder.power_patch(true))
                .filter(|(a, b)| a.is_object() && b.is_object()),
            provision_timeout: builder.provision_timeout(),
            reserved_fields: builder.reserved_fields(),
            observe: Box::new(move |json| guard(|| observer.observe(&parse(json)?))),
            build: Box::new(move |member| guard(|| builder.build(member))),
        }
    }
}

impl fmt::Debug for DynMemberKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.kind.fmt(f)
    }
}
