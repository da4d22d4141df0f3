//! The LocalCluster resource, and how a pool reads it.

mod provisioner;

use std::{collections::BTreeMap, time::Duration};

use clusterpool::{MemberKind, Observation};
use kube::{CustomResource, core::GroupVersionKind};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

pub(crate) use self::provisioner::provision;

const KUBECONFIG_KEY: &str = "kubeconfig";

/// What to run. It can't name a program or a path, and an empty one is valid.
#[derive(CustomResource, Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "clusterpool.rs",
    version = "v1alpha1",
    kind = "LocalCluster",
    doc = "An etcd and a kube-apiserver on loopback.",
    namespaced,
    status = "LocalClusterStatus",
    printcolumn = r#"{"name": "Phase", "type": "string", "jsonPath": ".status.phase"}"#,
    printcolumn = r#"{"name": "Endpoint", "type": "string", "jsonPath": ".status.endpoint"}"#,
    printcolumn = r#"{"name": "Age", "type": "date", "jsonPath": ".metadata.creationTimestamp"}"#
)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct LocalClusterSpec {
    /// Running, the default, or Hibernating: the processes stop and the data stays.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub power_state: Option<PowerState>,
    /// The range of Service addresses. Read when the cluster is first started.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(pattern(r"^[0-9a-fA-F.:]+/[0-9]{1,3}$"))]
    pub service_cidr: Option<String>,
    /// The API server's feature gates. Read when the cluster is first started.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub feature_gates: BTreeMap<String, bool>,
    /// A PersistentVolumeClaim in the same namespace. The data lasts as long as that object, and not as this one.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(pattern(r"^[a-z0-9][-a-z0-9.]{0,252}$"))]
    pub data_volume_claim: Option<String>,
}

/// Whether a cluster should run.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub enum PowerState {
    /// Its processes run.
    Running,
    /// Its processes are stopped.
    Hibernating,
}

/// What is running.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct LocalClusterStatus {
    /// The generation that this status describes.
    pub observed_generation: Option<i64>,
    /// Pending, Running, Hibernating or Failed.
    pub phase: Option<Phase>,
    /// Why it is pending, or has failed.
    pub message: Option<String>,
    /// The API server's address.
    pub endpoint: Option<String>,
    /// The Secret that holds an administrator's kubeconfig, under the key `kubeconfig`.
    pub kubeconfig_secret: Option<String>,
}

/// Where a local cluster is in its life.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub enum Phase {
    /// It waits for something.
    Pending,
    /// Its API server is ready.
    Running,
    /// Its processes are stopped.
    Hibernating,
    /// A process would not start, or has died.
    Failed,
}

/// The member kind of [`LocalCluster`]s. Only [`Dev`](crate::Dev) provisions them.
#[derive(Debug, Clone, Copy, Default)]
#[non_exhaustive]
pub struct LocalKind;

impl MemberKind for LocalKind {
    type Object = LocalCluster;

    fn gvk(&self) -> GroupVersionKind {
        GroupVersionKind::gvk("clusterpool.rs", "v1alpha1", "LocalCluster")
    }

    fn observe(&self, cluster: &LocalCluster) -> anyhow::Result<Observation> {
        let status = cluster.status.clone().unwrap_or_default();
        let message = status.message.unwrap_or_default();
        let observation = match status.phase {
            Some(Phase::Running) if status.observed_generation == cluster.metadata.generation => Observation::ready(),
            // If it was told to sleep and then to wake, it may yet stop.
            Some(Phase::Running | Phase::Hibernating) => Observation::asleep().condition("", &message),
            Some(Phase::Failed) => Observation::failed(message),
            Some(Phase::Pending) | None => Observation::provisioning().condition("", &message).message(message),
        };
        let observation = observation.told_to_sleep(cluster.spec.power_state == Some(PowerState::Hibernating));
        Ok(status.kubeconfig_secret.into_iter().fold(observation, |it, secret| it.kubeconfig(secret, KUBECONFIG_KEY)))
    }

    fn build(&self, member: &mut Value) -> anyhow::Result<()> {
        if member["spec"].is_null() {
            member["spec"] = json!({});
        }
        Ok(())
    }

    fn power_patch(&self, awake: bool) -> Option<Value> {
        Some(json!({"spec": {"powerState": if awake { PowerState::Running } else { PowerState::Hibernating }}}))
    }

    fn provision_timeout(&self) -> Duration {
        Duration::from_mins(10)
    }

    fn reserved_fields(&self) -> Vec<String> {
        ["/spec/powerState", "/status/phase", "/status/kubeconfigSecret"].map(String::from).into()
    }
}
