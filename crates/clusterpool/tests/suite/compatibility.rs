//! What users stored with each release must open in every later one.

use clusterpool_local::ControlPlane;
use clusterpool_testing::*;

#[tokio::test]
async fn a_controller_that_is_given_stored_objects_replaces_nothing_and_keeps_each_binding() {
    open_first_release(shared_plane().await).await;
}

#[tokio::test]
async fn stored_objects_open_under_the_released_crds_too() {
    open_first_release(released_plane().await).await;
}

async fn open_first_release(plane: &ControlPlane) {
    let (team, stored) = (Team::on(plane).await, read_yaml(test_data(RELEASES[0])));
    restore(&stored, |_| team.clone()).await;
    assert_opens(&stored, &team, &team.controller().await, |_| team.clone()).await;
    assert_eq!(team.list(CONFIG_MAP).await.len(), of_kind(&stored, CONFIG_MAP).count());
}

#[tokio::test]
async fn stored_guests_schedules_and_half_prepared_members_open() {
    let (plane, stored) = (own_plane().await, read_yaml(test_data(RELEASES[1])));
    let any = Team::on(&plane).await;
    let [pools, guests] = ["stored-pools", "stored-team"].map(|name| Team { namespace: name.into(), ..any.clone() });
    for team in [&pools, &guests] {
        any.kubectl(&["create", "namespace", &team.namespace]).await.ok();
    }
    let home_of = |object: &Value| Team { namespace: text(&object["metadata"]["namespace"]).into(), ..any.clone() };
    restore(&stored, home_of).await;
    let insides = Insides::new(pools.client.clone()).await;
    let _provisioner = [insides.issue_kubeconfigs(&pools), pools.provisioner()];
    let builder = pools.controller_builder().every_namespace().config(|config| config.member_access(true));

    assert_opens(&stored, &pools, &builder.start().await, home_of).await;
    assert_ne!(condition(&pools.get(POOL, "shared").await, "Sized")["reason"], "HistoryLost");
    let guest = guests.get(CLAIM, "guest").await;
    assert_eq!(guest["status"]["expiresAt"], of_kind(&stored, CLAIM).last().unwrap()["status"]["expiresAt"]);
    assert_eq!(guests.count(SECRET, 1).await[0]["metadata"]["name"], guest["status"]["kubeconfigSecretRef"]["name"]);
    let prepared = insides.knocks(|knock| knock.method == "PATCH");
    assert!(matches!(&prepared[..], [knock] if tag(&pools.get(WIDGET, &knock.member).await, "claim").is_empty()));
}

fn of_kind(stored: &Value, kind: Kind) -> impl Iterator<Item = &Value> {
    stored["items"].as_array().unwrap().iter().filter(move |object| object["kind"] == kind.1)
}

/// As a backup tool would: each object gets a new UID, and only members get their status.
async fn restore(stored: &Value, home_of: impl Fn(&Value) -> Team) {
    let gone = json!({"metadata": {"uid": null, "resourceVersion": null, "namespace": null, "ownerReferences": null}});
    for kind in [SECRET, CONFIG_MAP, WIDGET, CLAIM, POOL] {
        for object in of_kind(stored, kind) {
            home_of(object).create(kind, name(object), merged(object.clone(), gone.clone())).await;
            if kind == WIDGET {
                home_of(object).set_status(kind, name(object), object["status"].clone()).await;
            }
        }
    }
}

async fn assert_opens(stored: &Value, pools: &Team, controller: &Controller, home_of: impl Fn(&Value) -> Team) {
    for claim in of_kind(stored, CLAIM) {
        assert_eq!(home_of(claim).bound(name(claim)).await, claim["status"]["member"]);
    }
    for pool in of_kind(stored, POOL) {
        assert_eq!(pools.rolled(name(pool)).await["version"], pool["status"]["version"]);
        pools.says(name(pool), "MembersHealthy", "Healthy", "").await;
    }
    controller.reaches("queue_depth", "", 0).await;
    assert_eq!(pools.names(WIDGET).await, of_kind(stored, WIDGET).map(name).collect::<Vec<_>>());
    // A restored guest has a new UID, and so a new copy of its kubeconfig.
    let is_rebuild = |line: &Value| line["verb"] == "delete" && line["reason"] != "Revoke" || line["reason"] == "Fill";
    assert!(!controller.log().iter().any(is_rebuild));
}
