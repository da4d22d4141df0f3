//! All of the operator's pooling code.

use clusterpool::{Config, MemberKind, Observation, PoolKind, api::ClusterPoolSpec};
use kube::core::GroupVersionKind;
use serde_json::{Value, json};

use super::resources::{Fleet, Sandbox};

pub const DOMAIN: &str = "sandboxes.example.com";

pub fn config() -> Config {
    Config::new(DOMAIN).pool_kind::<Fleet>().member_kind(Sandboxes).metric_prefix("fleet")
}

impl PoolKind for Fleet {
    fn pool_spec(&self) -> anyhow::Result<ClusterPoolSpec> {
        anyhow::ensure!(!self.spec.image.is_empty(), "spec.image is empty");
        let template =
            json!({"apiVersion": format!("{DOMAIN}/v1"), "kind": "Sandbox", "spec": {"image": self.spec.image}});
        let mut spec = ClusterPoolSpec::new(self.spec.warm.into(), template);
        spec.running_count = Some(1);
        Ok(spec)
    }
}

pub struct Sandboxes;

impl MemberKind for Sandboxes {
    type Object = Sandbox;

    fn gvk(&self) -> GroupVersionKind {
        GroupVersionKind::gvk(DOMAIN, "v1", "Sandbox")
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
