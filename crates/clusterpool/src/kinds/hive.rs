use std::time::Duration;

use kube::core::GroupVersionKind;
use serde::Deserialize;
use serde_json::{Value, json};

use super::conditions::Conditions;
use crate::{MemberKind, Observation};

/// OpenShift Hive's `ClusterDeployment`, v1. It is ready when installed and running, and sleeps by hibernating.
#[derive(Debug, Clone, Copy, Default)]
#[non_exhaustive]
pub struct Hive;

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct ClusterDeployment {
    spec: Spec,
    status: Status,
}

#[derive(Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct Spec {
    installed: bool,
    power_state: String,
    cluster_metadata: Value,
}

#[derive(Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct Status {
    power_state: String,
    conditions: Conditions,
}

impl MemberKind for Hive {
    type Object = ClusterDeployment;

    fn gvk(&self) -> GroupVersionKind {
        GroupVersionKind::gvk("hive.openshift.io", "v1", "ClusterDeployment")
    }

    fn observe(&self, ClusterDeployment { spec, status }: &ClusterDeployment) -> anyhow::Result<Observation> {
        let raised = |kind| {
            status.conditions.get(kind).filter(|condition| condition.is_true()).map(|condition| &condition.message)
        };
        // ProvisionStopped says only that Hive gave up. ProvisionFailed has the cause.
        let cause = ["ProvisionStopped", "ProvisionFailed"].into_iter().filter_map(raised).map(String::as_str);
        let cause = cause.collect::<Vec<_>>().join(": ");
        let observation = match (spec.installed, status.power_state.as_str()) {
            (true, "Running") => Observation::ready(),
            (true, _) => Observation::asleep(),
            (false, _) if raised("ProvisionStopped").is_some() => Observation::failed(cause),
            (false, _) => status.conditions.note_throttling(Observation::provisioning().message(cause)),
        };
        let observation = observation.told_to_sleep(spec.power_state == "Hibernating");
        Ok(match spec.cluster_metadata["adminKubeconfigSecretRef"]["name"].as_str() {
            Some(secret) => observation.kubeconfig(secret, "kubeconfig"),
            None => observation,
        })
    }

    fn power_patch(&self, awake: bool) -> Option<Value> {
        Some(json!({"spec": {"powerState": if awake { "Running" } else { "Hibernating" }}}))
    }

    fn provision_timeout(&self) -> Duration {
        Duration::from_hours(3)
    }

    fn reserved_fields(&self) -> Vec<String> {
        ["/spec/installed", "/spec/powerState", "/spec/clusterMetadata", "/status/powerState", "/status/conditions"]
            .map(String::from)
            .into()
    }
}
