//! How a pool reads a LocalCluster.

use std::time::Duration;

use clusterpool::{MemberKind, Observation};
use kube::core::GroupVersionKind;
use serde_json::{Value, json};

use super::resource::{KUBECONFIG_KEY, LocalCluster, Phase, PowerState};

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
            // Running, but for an older spec: a cluster told to sleep and then to wake may yet stop.
            Some(Phase::Running | Phase::Hibernating) => Observation::asleep().condition("", &message),
            Some(Phase::Failed) => Observation::failed(message),
            Some(Phase::Pending) | None => Observation::provisioning().condition("", &message).message(message),
        };
        let observation = observation.told_to_sleep(cluster.spec.power_state == Some(PowerState::Hibernating));
        Ok(match status.kubeconfig_secret {
            Some(secret) => observation.kubeconfig(secret, KUBECONFIG_KEY),
            None => observation,
        })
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
