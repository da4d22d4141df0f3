//! The simulated member kind, and the pools that are drawn.

use std::sync::{Arc, LazyLock};

use fastrand::Rng;
use kube::core::GroupVersionKind;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{Config, MemberKind, Observation, k8s::Kind, store::Source};

pub const POOL: &str = "ClusterPool";
pub const CLAIM: &str = "ClusterClaim";
pub const MEMBER: &str = "Box";
pub const COMPANION: &str = "ConfigMap";
pub const ADDON: &str = "Addon";
pub const ORIGINAL: &str = "Secret";
pub const COPY: &str = "Copy";
pub const NAMESPACE: &str = "Namespace";
pub const OWN_NAMESPACE: &str = "MemberNamespace";
pub const COPIED_SECRET: &str = "CopiedSecret";
pub const QUOTA: &str = "ResourceQuota";
pub const GRANTS: [&str; 2] = ["Role", "RoleBinding"];
pub const NO_ROOM: &str = "0/3 nodes are available: 3 Insufficient cpu";
pub const TIMEOUT_SECONDS: i64 = 3600;

pub static CONFIG: LazyLock<Arc<Config>> = LazyLock::new(|| {
    Arc::new(
        Config::new("clusterpool.rs")
            .member_kind(Boxes)
            .member_access(true)
            .member_namespaces(true)
            .feature_gates("AllAlpha=true".parse().unwrap()),
    )
});

pub fn kind_of(source: &Source) -> &'static str {
    match source {
        Source::Pools => POOL,
        Source::Claims => CLAIM,
        Source::Members(kind) if *kind == Kind::new("example.com/v1", MEMBER) => MEMBER,
        Source::Companions(kind) if kind.is_secret() => COPIED_SECRET,
        Source::Companions(_) => COMPANION,
        Source::MemberNamespaces => OWN_NAMESPACE,
        Source::Roles => GRANTS[0],
        Source::RoleBindings => GRANTS[1],
        Source::Quotas => QUOTA,
        Source::Originals(_) => ORIGINAL,
        Source::Copies => COPY,
        Source::Namespaces => NAMESPACE,
        Source::Dependency(..) => ADDON,
        _ => "Other",
    }
}

struct Boxes;

#[derive(Default, Deserialize)]
#[serde(default)]
struct Part {
    asleep: bool,
    answers: bool,
    phase: String,
    message: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct SimulatedBox {
    spec: Part,
    status: Part,
}

impl MemberKind for Boxes {
    type Object = SimulatedBox;

    fn gvk(&self) -> GroupVersionKind {
        GroupVersionKind::gvk("example.com", "v1", MEMBER)
    }

    fn observe(&self, member: &SimulatedBox) -> anyhow::Result<Observation> {
        let observation = match member.status.phase.as_str() {
            "Running" => Observation::ready(),
            "Asleep" => Observation::asleep(),
            "Failed" => Observation::failed("out of luck"),
            "Invalid" => Observation::provisioning().needs_edit("no such class"),
            _ => Observation::provisioning().condition("", &member.status.message).reachable(member.status.answers),
        };
        Ok(observation.told_to_sleep(member.spec.asleep).kubeconfig("access", "config"))
    }

    fn power_patch(&self, awake: bool) -> Option<Value> {
        Some(json!({"spec": {"asleep": !awake}}))
    }
}

pub fn plain_spec(size: u32) -> Value {
    json!({"size": size, "template": {"apiVersion": "example.com/v1", "kind": MEMBER, "spec": {"image": 0}}})
}

/// Any mix of strategy, budget, caps, sleep, inventory, companions and options.
pub fn draw_spec(rng: &mut Rng) -> Value {
    let mut spec = plain_spec(rng.u32(0..4));
    if rng.bool() {
        spec["template"]["metadata"] = json!({"finalizers": ["example.com/teardown"]});
    }
    for _ in 0..rng.usize(..8) {
        json_patch::merge(&mut spec, &draw_edit(rng));
    }
    spec
}

/// A merge patch of a pool's spec.
pub fn draw_edit(rng: &mut Rng) -> Value {
    let maybe = |rng: &mut Rng, range: std::ops::Range<u32>| Some(rng.u32(range)).filter(|_| rng.u8(..4) > 0);
    match rng.u8(..16) {
        0 => json!({"size": rng.u32(0..5)}),
        1 => json!({"maxSize": maybe(rng, 1..7)}),
        2 => json!({"maxConcurrent": maybe(rng, 1..4)}),
        3 => json!({"runningCount": maybe(rng, 0..3)}),
        4 | 5 => {
            let budgets =
                [(json!(1), json!(0)), (json!(0), json!(1)), (json!(2), json!(2)), (json!("50%"), json!("34%"))];
            let (surge, unavailable) = rng.choice(budgets).unwrap();
            match rng.u8(..4) {
                0 => json!({"rollout": {"strategy": "Slow", "maxSurge": null, "maxUnavailable": null}}),
                1 => json!({"rollout": {"strategy": null, "maxSurge": surge, "maxUnavailable": unavailable}}),
                _ => json!({"rollout": {"strategy": "Rolling", "maxSurge": surge, "maxUnavailable": unavailable}}),
            }
        }
        6 => {
            let slots = (0..5).map(|n| (n, rng.u8(..8))).filter(|(_, draw)| *draw > 1);
            let slots: Vec<_> = slots
                .map(|(n, draw)| json!({"name": format!("s{n}"), "values": {"v": (draw / 7).to_string()}}))
                .collect();
            json!({"inventory": Some(slots).filter(|_| rng.u8(..5) > 0)})
        }
        7 => {
            let object = json!({"apiVersion": "v1", "kind": COMPANION, "metadata": {"name": "$(MEMBER_NAME)"}, "data": {"v": rng.u8(..5) / 4}});
            json!({"companions": Some([json!({"object": object, "retain": rng.u8(..4) > 0})]).filter(|_| rng.u8(..5) > 0)})
        }
        8 => {
            json!({"policyOptions": {"trim-stale-first": rng.bool().to_string(), "claim-current-first": rng.bool().to_string()}})
        }
        9 => json!({"rollout": {"paused": rng.u8(..3) == 0}}),
        10 => json!({"template": {"metadata": {"labels": {"cni": rng.choice([None, Some("a"), Some("b")])}}}}),
        11 => json!({"keepFailed": rng.choice([None, Some("10s"), Some("30m")])}),
        12 => json!({"rollout": {"onFailure": rng.choice([None, Some("UseLastGood"), Some("Wait")])}}),
        _ => json!({"template": {"spec": {"image": rng.u8(..3)}}}),
    }
}
