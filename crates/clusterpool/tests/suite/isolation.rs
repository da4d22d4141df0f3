//! One bad or busy object does not hold up the others.

use clusterpool_testing::*;

#[tokio::test]
async fn a_member_stuck_deleting_counts_against_its_own_pool_only() {
    let (team, _controller, _provisioner) =
        warm(1, json!({"maxSize": 1, "template": {"metadata": {"finalizers": ["example.com/hold"]}}})).await;
    let stuck = team.names(WIDGET).await.remove(0);
    team.delete(WIDGET, &stuck).await;
    team.says("ci", "CapacityAvailable", "MaxSizeReached", &stuck).await;
    team.pool("other", widgets(1, json!({}))).await;
    team.rolled("other").await;
    assert_eq!(team.list(WIDGET).await.len(), 2);
    team.patch(WIDGET, &stuck, json!({"metadata": {"finalizers": null}})).await;
    team.status("ci", json!({"ready": 1, "deleting": 0})).await;
}

#[tokio::test]
async fn a_small_pool_binds_and_refills_while_a_large_one_is_still_filling() {
    let (team, controller, _provisioner) = warm(1, json!({})).await;
    team.pool("large", widgets(20_000, image("endless"))).await;
    eventually(async || holds(controller.metric("members_created_total", "large").await > Some(50), "not busy yet"))
        .await;
    team.claim("job", "ci").await;
    team.bound("job").await;
    team.status("ci", json!({"ready": 1, "claimed": 1})).await;
    assert!(controller.metric("members_created_total", "large").await < Some(2000));
}

#[tokio::test]
async fn a_malformed_pool_member_or_claim_is_reported_alone() {
    let (team, _controller, provisioner) = warm(2, json!({})).await;
    team.pool("bad", widgets(1, json!({"template": {"metadata": "text"}}))).await;
    team.pool("forbidden", json!({"size": 1, "template": {"apiVersion": "v1", "kind": "Pod"}})).await;
    let selector = json!({"matchExpressions": [{"key": "a", "operator": "Resembles"}]});
    team.create(CLAIM, "odd", json!({"spec": {"poolSelector": selector}})).await;
    team.says("bad", "Valid", "Invalid", "metadata must be a map").await;
    team.says("forbidden", "Valid", "Invalid", "Pod is not an allowed member kind").await;
    team.told("odd", "ClaimInvalid", "poolSelector").await;

    drop(provisioner);
    let members = team.names(WIDGET).await;
    team.set_status(WIDGET, &members[0], json!({"message": 7})).await;
    team.says("ci", "MembersHealthy", "Unreadable", &members[0]).await;
    team.claim("job", "ci").await;
    assert_eq!(team.bound("job").await, members[1]);
    team.delete(POOL, "forbidden").await;
    team.gone(POOL, "forbidden").await;
}
