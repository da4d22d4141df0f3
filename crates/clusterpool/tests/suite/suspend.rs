//! `spec.suspend`, as in a move of the members to another management cluster.

use clusterpool_testing::*;

#[tokio::test]
async fn a_suspended_pool_touches_no_member_until_it_is_resumed() {
    let team = Team::new().await;
    let proxy = Proxy::new(&team, |_| Fault::None).await;
    let (_controller, _provisioner) = (proxy.controller(&team).await, team.provisioner());
    team.pool("ci", widgets(2, json!({}))).await;
    team.create(CLAIM, "job", json!({"spec": {"poolName": "ci", "subjects": [{"kind": "User", "name": "ada"}]}})).await;
    let held = team.bound("job").await;
    team.status("ci", json!({"ready": 2, "claimed": 1})).await;
    team.edit("ci", merged(image("two"), json!({"suspend": true}))).await;
    team.says("ci", "Progressing", "Suspended", "").await;
    let member_writes = || proxy.count(|call| call.is_write() && call.url.contains("widgets"));
    let before = member_writes();

    team.delete(WIDGET, team.names(WIDGET).await.iter().find(|name| **name != held).unwrap()).await;
    team.create(CLAIM, "waits", json!({"spec": {"poolName": "ci"}})).await;
    team.told("waits", "PoolSuspended", "").await;
    team.delete(CLAIM, "job").await;
    team.count(ROLE_BINDING, 0).await;
    team.status("ci", json!({"ready": 1, "claimed": 1, "pendingClaims": 1})).await;
    assert_eq!(member_writes(), before);

    team.edit("ci", json!({"suspend": false})).await;
    team.bound("waits").await;
    team.gone(WIDGET, &held).await;
    team.rolled("ci").await;

    team.edit("ci", json!({"suspend": true})).await;
    team.delete(CLAIM, "waits").await;
    team.delete(POOL, "ci").await;
    team.says("ci", "Progressing", "Suspended", "deletion waits").await;
    assert_eq!(team.names(WIDGET).await.len(), 3);
    team.edit("ci", json!({"suspend": false})).await;
    team.gone(POOL, "ci").await;
}

#[tokio::test]
async fn a_selector_passes_over_a_suspended_pool() {
    let team = Team::new().await;
    let (_controller, _provisioner) = (team.controller().await, team.provisioner());
    for (name, size) in [("a", 1), ("b", 0)] {
        team.create(POOL, name, json!({"metadata": {"labels": {"any": "yes"}}, "spec": widgets(size, json!({}))}))
            .await;
        team.rolled(name).await;
    }
    team.edit("a", json!({"suspend": true})).await;
    team.says("a", "Progressing", "Suspended", "").await;
    team.create(CLAIM, "job", json!({"spec": {"poolSelector": {"matchLabels": {"any": "yes"}}}})).await;
    assert!(team.bound("job").await.starts_with("b-"));
}
