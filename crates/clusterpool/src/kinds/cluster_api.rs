use kube::core::GroupVersionKind;
use serde::Deserialize;

use super::conditions::{Condition, Conditions};
use crate::{MemberKind, Observation};

/// Cluster API's `Cluster`, v1beta2. It is ready when `Available` is true, and cannot sleep.
#[derive(Debug, Clone, Copy, Default)]
#[non_exhaustive]
pub struct ClusterApi;

#[derive(Debug, Deserialize)]
pub struct Cluster {
    metadata: Metadata,
    #[serde(default)]
    status: Status,
}

#[derive(Debug, Deserialize)]
struct Metadata {
    name: String,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
struct Status {
    conditions: Conditions,
}

impl MemberKind for ClusterApi {
    type Object = Cluster;

    fn gvk(&self) -> GroupVersionKind {
        GroupVersionKind::gvk("cluster.x-k8s.io", "v1beta2", "Cluster")
    }

    fn observe(&self, cluster: &Cluster) -> anyhow::Result<Observation> {
        let conditions = &cluster.status.conditions;
        let observation = match conditions.get("Available") {
            Some(available) if available.is_true() => Observation::ready(),
            Some(unavailable) => {
                let observation = Observation::provisioning().message(&unavailable.message);
                match unavailable.last_transition_time {
                    Some(time) => observation.since(time),
                    None => observation,
                }
            }
            None => Observation::provisioning(),
        };
        let observation = match conditions.get("TopologyReconciled") {
            // Such as a ClusterClass that does not exist.
            Some(topology) if topology.reason == "ReconcileFailed" && !observation.is_running() => {
                observation.needs_edit(&topology.message)
            }
            _ => observation,
        };
        let observation = observation.paused(conditions.get("Paused").is_some_and(Condition::is_true));
        Ok(conditions.note_throttling(observation).kubeconfig(format!("{}-kubeconfig", cluster.metadata.name), "value"))
    }

    fn reserved_fields(&self) -> Vec<String> {
        vec!["/status/conditions".into()]
    }
}
