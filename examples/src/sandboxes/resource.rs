use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// One cluster.
#[derive(CustomResource, Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[kube(group = "sandboxes.example.com", version = "v1", kind = "Sandbox", namespaced, status = "SandboxStatus")]
#[serde(rename_all = "camelCase")]
pub struct SandboxSpec {
    /// What it runs.
    pub image: String,
    /// Stops it, and keeps its data.
    #[serde(default)]
    pub suspended: bool,
    /// Who gets an account in it.
    pub owner: Option<String>,
    /// When its idle timer started.
    pub idle_since: Option<String>,
}

/// What its provisioner has done.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct SandboxStatus {
    /// Whether it can be used.
    pub running: bool,
    /// The Secret with its kubeconfig.
    pub secret: String,
    /// Who has an account in it.
    pub owner: Option<String>,
}
