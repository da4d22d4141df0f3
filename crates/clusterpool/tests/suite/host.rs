//! An embedder's own kinds, whose specs say in JSON what the library is to be told.

use std::time::Duration;

use clusterpool::{
    ClaimKind, Config, MemberContext, MemberKind, Observation, PoolKind,
    api::{ClusterClaimSpec, ClusterPoolSpec},
    core::Binding,
};
use clusterpool_testing::*;
use kube::core::GroupVersionKind;
use serde::{Deserialize, Serialize};

pub const GADGET: Kind = ("test.example.com/v1", "Gadget");
pub const FLEET: Kind = ("host.example.com/v1", "Fleet");
pub const TICKET: Kind = ("host.example.com/v1", "Ticket");

/// Declares a pool kind and a claim kind in a group.
macro_rules! own_kinds {
    ($module:ident, $group:literal) => {
        pub mod $module {
            use super::*;

            #[derive(kube::CustomResource, Debug, Clone, Serialize, Deserialize)]
            #[kube(group = $group, version = "v1", kind = "Fleet", namespaced, schema = "disabled")]
            pub struct FleetSpec(Value);

            impl PoolKind for Fleet {
                fn pool_spec(&self) -> anyhow::Result<ClusterPoolSpec> {
                    pool_spec(&self.spec.0)
                }
            }

            #[derive(kube::CustomResource, Debug, Clone, Serialize, Deserialize)]
            #[kube(group = $group, version = "v1", kind = "Ticket", namespaced, schema = "disabled")]
            pub struct TicketSpec(Value);

            impl ClaimKind for Ticket {
                fn claim_spec(&self) -> anyhow::Result<ClusterClaimSpec> {
                    let spec: ClusterClaimSpec = serde_json::from_value(self.spec.0.clone())?;
                    Ok(if self.spec.0["zero"] == true { spec.with_lifetime(Duration::ZERO) } else { spec })
                }
            }
        }
    };
}

own_kinds!(sound, "host.example.com");
own_kinds!(lacking, "lacking.example.com");
own_kinds!(statusless, "statusless.example.com");

fn pool_spec(given: &Value) -> anyhow::Result<ClusterPoolSpec> {
    anyhow::ensure!(given["fails"] != true, "the host cannot say");
    let mut spec: ClusterPoolSpec = serde_json::from_value(given.clone())?;
    let zero = Some(Duration::ZERO.into());
    match text(&given["zero"]) {
        "maxAge" => spec.max_age = zero,
        "provisionTimeout" => spec.provision_timeout = zero,
        "claimLifetime.maximum" => spec.claim_lifetime.get_or_insert_default().maximum = zero,
        _ => {}
    }
    Ok(spec)
}

/// Ready as soon as it exists. One with the image `prepared` is unready from its bind until its status says otherwise.
pub struct Gadgets;

impl MemberKind for Gadgets {
    type Object = Value;

    fn gvk(&self) -> GroupVersionKind {
        GroupVersionKind::gvk("test.example.com", "v1", GADGET.1)
    }

    fn observe(&self, gadget: &Value) -> anyhow::Result<Observation> {
        Ok(if gadget["spec"]["image"] == "prepared" && gadget["spec"]["holder"] != gadget["status"]["holder"] {
            Observation::provisioning().message("warming the seat")
        } else {
            Observation::ready().kubeconfig("access", "config")
        })
    }

    fn bind_patch(&self, binding: &Binding, context: &MemberContext<'_>) -> anyhow::Result<Option<Value>> {
        assert!(binding.claim != "panics", "a bug in bind_patch");
        Ok(Some(json!({"spec": {"holder": binding.claim, "from": context.pool}})))
    }
}

pub fn gadgets(size: u32, fields: Value) -> Value {
    merged(widgets(size, json!({"template": {"kind": GADGET.1}})), fields)
}

/// A namespace on a server that has the host's CRDs, none of which has any rule.
pub async fn host_team() -> Team {
    static INSTALLED: tokio::sync::OnceCell<()> = tokio::sync::OnceCell::const_new();
    INSTALLED
        .get_or_init(async || shared_plane().await.install([GADGET, FLEET, TICKET].map(open_crd)).await.unwrap())
        .await;
    Team::new().await
}

pub async fn host_controller(team: &Team, change: impl FnOnce(Config) -> Config) -> Controller {
    team.controller_builder().config(|config| change(config.member_kind(Gadgets))).start().await
}
