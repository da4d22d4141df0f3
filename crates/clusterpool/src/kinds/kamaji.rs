use kube::core::GroupVersionKind;
use serde::Deserialize;
use serde_json::Value;

use super::conditions::Conditions;
use crate::{MemberKind, Observation};

/// Kamaji's `TenantControlPlane`, v1alpha1. It is ready when its version's status is `Ready`, and cannot sleep.
#[derive(Debug, Clone, Copy, Default)]
#[non_exhaustive]
pub struct Kamaji;

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct TenantControlPlane {
    status: Status,
}

#[derive(Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct Status {
    kubernetes_resources: Resources,
    kubeconfig: Value,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
struct Resources {
    version: Value,
    deployment: Deployment,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
struct Deployment {
    conditions: Conditions,
}

impl MemberKind for Kamaji {
    type Object = TenantControlPlane;

    fn gvk(&self) -> GroupVersionKind {
        GroupVersionKind::gvk("kamaji.clastix.io", "v1alpha1", "TenantControlPlane")
    }

    fn observe(&self, TenantControlPlane { status }: &TenantControlPlane) -> anyhow::Result<Observation> {
        let resources = &status.kubernetes_resources;
        let observation = match resources.version["status"].as_str().unwrap_or_default() {
            "Ready" => Observation::ready(),
            // Kamaji copies the conditions of the control plane's Deployment, which cite quota.
            other => resources.deployment.conditions.note_throttling(Observation::provisioning().message(other)),
        };
        Ok(match status.kubeconfig["admin"]["secretName"].as_str() {
            Some(secret) => observation.kubeconfig(secret, "admin.conf"),
            None => observation,
        })
    }

    fn reserved_fields(&self) -> Vec<String> {
        vec!["/status/kubernetesResources".into(), "/status/kubeconfig".into()]
    }
}
