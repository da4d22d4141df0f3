//! All of the operator's pooling code: two CRDs, and one trait for each of its three kinds.

use std::time::Duration;

use clusterpool::{
    ClaimKind, MemberKind, Observation, PoolKind,
    api::{ClusterClaimSpec, ClusterClaimStatus, ClusterPoolSpec, ClusterPoolStatus, Subject, SubjectKind},
};
use kube::{CustomResource, core::GroupVersionKind};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::sandboxes::Sandbox;

/// Sandboxes to keep warm.
#[derive(CustomResource, Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[kube(group = "sandboxes.example.com", version = "v1", kind = "Fleet", namespaced, status = "ClusterPoolStatus")]
pub struct FleetSpec {
    /// How many.
    pub warm: u16,
    /// What they run.
    pub image: String,
}

impl PoolKind for Fleet {
    fn pool_spec(&self) -> anyhow::Result<ClusterPoolSpec> {
        anyhow::ensure!(!self.spec.image.is_empty(), "spec.image is empty");
        let template =
            json!({"apiVersion": "sandboxes.example.com/v1", "kind": "Sandbox", "spec": {"image": self.spec.image}});
        let mut spec = ClusterPoolSpec::new(self.spec.warm.into(), template);
        spec.running_count = Some(1);
        Ok(spec)
    }
}

/// One person's turn with a sandbox.
#[derive(CustomResource, Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[kube(group = "sandboxes.example.com", version = "v1", kind = "Ticket", namespaced, status = "TicketStatus")]
pub struct TicketSpec {
    /// Where the sandbox comes from.
    pub fleet: String,
    /// Who may read its kubeconfig.
    pub user: String,
    /// For how long.
    pub hours: u8,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct TicketStatus {
    #[serde(flatten)]
    pub claim: ClusterClaimStatus,
    /// Written by the operator's billing, and left alone by the pool.
    pub invoice: Option<String>,
}

impl ClaimKind for Ticket {
    fn claim_spec(&self) -> anyhow::Result<ClusterClaimSpec> {
        let mut spec =
            ClusterClaimSpec::for_pool(&self.spec.fleet).with_lifetime(Duration::from_hours(self.spec.hours.into()));
        spec.subjects.push(Subject::new(SubjectKind::User, &self.spec.user));
        Ok(spec)
    }
}

pub struct Sandboxes;

impl MemberKind for Sandboxes {
    type Object = Sandbox;

    fn gvk(&self) -> GroupVersionKind {
        GroupVersionKind::gvk("sandboxes.example.com", "v1", "Sandbox")
    }

    fn observe(&self, sandbox: &Sandbox) -> anyhow::Result<Observation> {
        let Some(status) = &sandbox.status else { return Ok(Observation::provisioning()) };
        let observation = if status.running { Observation::ready() } else { Observation::asleep() };
        Ok(observation.told_to_sleep(sandbox.spec.suspended).kubeconfig(&status.secret, "kubeconfig"))
    }

    fn power_patch(&self, awake: bool) -> Option<Value> {
        Some(json!({"spec": {"suspended": !awake}}))
    }
}
