use clusterpool::api::ClusterPoolStatus;
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Sandboxes to keep warm.
#[derive(CustomResource, Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[kube(group = "sandboxes.example.com", version = "v1", kind = "Fleet", namespaced, status = "ClusterPoolStatus")]
pub struct FleetSpec {
    /// How many.
    pub warm: u16,
    /// What they run.
    pub image: String,
}

/// One cluster.
#[derive(CustomResource, Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[kube(group = "sandboxes.example.com", version = "v1", kind = "Sandbox", namespaced, status = "SandboxStatus")]
pub struct SandboxSpec {
    /// What it runs.
    pub image: String,
    /// Stops it, and keeps its data.
    #[serde(default)]
    pub suspended: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct SandboxStatus {
    /// Whether it can be used.
    pub running: bool,
    /// The Secret with its kubeconfig.
    pub secret: String,
}
