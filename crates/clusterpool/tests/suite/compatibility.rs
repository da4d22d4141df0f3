//! What users stored with each release must open in every later one.

use clusterpool_local::ControlPlane;
use clusterpool_testing::*;

#[tokio::test]
async fn a_controller_that_is_given_stored_objects_replaces_nothing_and_keeps_each_binding() {
    open_stored_objects(shared_plane().await).await;
}

#[tokio::test]
async fn stored_objects_open_under_the_released_crds_too() {
    open_stored_objects(released_plane().await).await;
}

async fn open_stored_objects(plane: &ControlPlane) {
    for release in RELEASES {
        let (team, stored) = (Team::on(plane).await, read_yaml(test_data(release)));
        let of_kind = |kind: Kind| stored["items"].as_array().unwrap().iter().filter(move |it| it["kind"] == kind.1);
        for kind in [SECRET, CONFIG_MAP, WIDGET, CLAIM, POOL] {
            for object in of_kind(kind) {
                let gone = json!({"uid": null, "resourceVersion": null, "namespace": null, "ownerReferences": null});
                team.create(kind, name(object), merged(object.clone(), json!({"metadata": gone}))).await;
                if kind == WIDGET {
                    team.set_status(kind, name(object), object["status"].clone()).await;
                }
            }
        }
        let controller = team.controller().await;
        for claim in of_kind(CLAIM) {
            assert_eq!(team.bound(name(claim)).await, claim["status"]["member"]);
        }
        for pool in of_kind(POOL) {
            assert_eq!(team.rolled(name(pool)).await["version"], pool["status"]["version"]);
            team.says(name(pool), "MembersHealthy", "Healthy", "").await;
        }
        controller.reaches("queue_depth", "", 0).await;
        assert_eq!(team.names(WIDGET).await, of_kind(WIDGET).map(name).collect::<Vec<_>>());
        assert!(!controller.log().iter().any(|line| line["verb"] == "delete" || line["reason"] == "Fill"));
        assert_eq!(team.list(CONFIG_MAP).await.len(), of_kind(CONFIG_MAP).count());
    }
}
