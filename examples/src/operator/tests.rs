use std::time::Duration;

use clusterpool::{
    Claims,
    api::{ClusterClaimSpec, ClusterPoolStatus},
};
use clusterpool_local::{Conformance, ControlPlane};
use kube::{
    Api,
    api::{Patch, PatchParams, PostParams},
    runtime::wait::await_condition,
};
use serde_json::json;

use super::{
    pooling::{DOMAIN, Sandboxes},
    resources::{Fleet, FleetSpec},
    *,
};

async fn until(fleets: &Api<Fleet>, name: &str, done: impl Fn(&ClusterPoolStatus) -> bool) {
    let holds = |fleet: Option<&Fleet>| {
        fleet.is_some_and(|fleet| {
            fleet.status.iter().any(|status| status.observed_generation == fleet.metadata.generation && done(status))
        })
    };
    tokio::time::timeout(Duration::from_mins(1), await_condition(fleets.clone(), name, holds)).await.unwrap().unwrap();
}

#[tokio::test]
async fn the_operator_fills_binds_rolls_and_releases_beside_its_provisioner() {
    let plane = ControlPlane::start().await.unwrap();
    plane.install(crds()).await.unwrap();
    let (client, registry) = (plane.client().unwrap(), Registry::new());
    let (stop, stopped) = futures::channel::oneshot::channel::<()>();
    let fleets = Api::<Fleet>::default_namespaced(client.clone());

    let story = async {
        for (name, image) in [("broken", ""), ("ci", "one")] {
            fleets
                .create(&PostParams::default(), &Fleet::new(name, FleetSpec { warm: 2, image: image.into() }))
                .await
                .unwrap();
        }
        until(&fleets, "broken", |status| {
            status.condition("Valid").is_some_and(|valid| valid.message == "spec.image is empty")
        })
        .await;
        until(&fleets, "ci", |status| (status.ready, status.standby) == (1, 1)).await;

        let claim = Claims::new(client.clone(), "default")
            .domain(DOMAIN)
            .create(ClusterClaimSpec::for_pool("ci"))
            .await
            .unwrap();
        until(&fleets, "ci", |status| (status.ready, status.standby, status.claimed) == (1, 1, 1)).await;
        fleets.patch("ci", &PatchParams::default(), &Patch::Merge(json!({"spec": {"image": "two"}}))).await.unwrap();
        until(&fleets, "ci", |status| (status.ready, status.standby, status.stale, status.claimed) == (1, 1, 0, 1))
            .await;
        claim.release().await.unwrap();
        until(&fleets, "ci", |status| status.claimed == 0).await;

        let scrape = prometheus::TextEncoder::new().encode_to_string(&registry.gather()).unwrap();
        assert!(
            scrape.contains(
                r#"fleet_stale_members_deleted_total{clusterpool_name="ci",clusterpool_namespace="default"} 2"#
            )
        );
        assert!(scrape.contains("sandbox_reconciles_total"));

        Conformance::new(Sandboxes, json!({"spec": {"image": "one"}})).run(client.clone()).await.unwrap();
        drop(stop);
    };
    // `run` returns only if both controllers obey the one signal.
    let (ran, ()) = tokio::join!(run(client.clone(), &registry, async { _ = stopped.await }), story);
    ran.unwrap();
}
