//! Member kinds that the API server does not serve, or not yet.

use clusterpool_testing::*;

#[tokio::test]
async fn a_member_crd_may_be_installed_after_its_pool() {
    const GADGET: Kind = ("late.example.com/v1", "Gadget");
    let team = Team::new().await;
    let _controller = team.controller().await;
    team.pool("ci", json!({"size": 1, "template": {"apiVersion": GADGET.0, "kind": GADGET.1}})).await;
    team.claim("job", "ci").await;
    assert_eq!(
        team.says("ci", "Valid", "Invalid", "Gadget.late.example.com (v1) is not installed").await["status"],
        "False"
    );
    team.told("job", "PoolInvalid", "").await;
    shared_plane().await.install([open_crd(GADGET)]).await.unwrap();
    team.bound("job").await;
    team.rolled("ci").await;
}

#[tokio::test]
async fn a_deleted_pool_keeps_its_finalizer_while_its_kind_is_served_under_another_version() {
    let team = Team::new().await;
    let kind = json!({"apiVersion": "test.example.com/v0", "kind": "Widget", "ready": "true"});
    let kind = clusterpool::kinds::CelKind::new(serde_json::from_value(kind).unwrap()).unwrap();
    let spec = widgets(1, json!({"template": {"apiVersion": "test.example.com/v0"}}));
    team.create(POOL, "ci", json!({"metadata": {"finalizers": ["clusterpool.rs/members"]}, "spec": spec})).await;
    team.delete(POOL, "ci").await;
    let controller = team.controller_builder().config(|config| config.member_kind(kind)).start().await;
    team.says("ci", "Valid", "Invalid", "is served as v1, and not as v0").await;
    controller.reaches("queue_depth", "", 0).await;
    assert_eq!(team.get(POOL, "ci").await["metadata"]["finalizers"], json!(["clusterpool.rs/members"]));
}
