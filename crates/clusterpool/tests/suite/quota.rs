//! With the real quota controller.

use clusterpool_testing::*;

#[tokio::test]
async fn a_pool_shows_each_resource_that_limits_it_and_fills_once_the_last_is_raised() {
    let team = Team::new().await;
    limit_quota(&team, json!({WIDGET_COUNT: "1", "requests.storage": "2Gi"})).await;
    let proxy = Proxy::new(&team, |_| Fault::None).await;
    let (controller, _provisioner) = (proxy.controller(&team).await, team.provisioner());
    let volume = json!({"spec": {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}});
    team.pool(
        "ci",
        widgets(
            4,
            json!({"provisionTimeout": "5s", "companions": [{"object": object(VOLUME, "$(MEMBER_NAME)", volume)}]}),
        ),
    )
    .await;

    let throttled = team
        .says(
            "ci",
            "Throttled",
            "QuotaExceeded",
            &format!("quota q limits {WIDGET_COUNT} (requested 1, used 1, limited to 1)"),
        )
        .await;
    assert_eq!(throttled["status"], "True");
    team.status("ci", json!({"ready": 1})).await;
    controller.reaches("throttled_members", &format!("reason=\"quota\",resource=\"{WIDGET_COUNT}\""), 3).await;
    controller.reaches("quota_hard", "requests.storage", 2 << 30).await;
    controller.reaches("quota_used", WIDGET_COUNT, 1).await;

    team.patch(QUOTA, "q", json!({"spec": {"hard": {WIDGET_COUNT: "9"}}})).await;
    team.says("ci", "Throttled", "QuotaExceeded", "requests.storage (requested 1Gi, used 2Gi, limited to 2Gi)").await;
    controller.reaches("throttled_members", "requests.storage", 2).await;
    controller.reaches("throttled_members", WIDGET_COUNT, 0).await;

    let refusals = proxy.count(|call| call.is("POST", "persistentvolumeclaims"));
    assert!(refusals < 20 && controller.metric("quota_refusals_total", "requests.storage").await > Some(0));
    team.patch(QUOTA, "q", json!({"spec": {"hard": {"requests.storage": "9Gi"}}})).await;
    let status = team.rolled("ci").await;
    assert!(status["backoff"].is_null() && controller.metric("members_deleted_total", "").await == Some(0));
    team.says("ci", "Throttled", "NotThrottled", "").await;
}

#[tokio::test]
async fn a_members_own_conditions_show_throttling_and_stop_its_timeout() {
    let (team, controller, provisioner) = warm(0, json!({})).await;
    drop(provisioner);
    controller.kill().await;
    let version = team.get(POOL, "ci").await["status"]["version"].take();
    team.member("held", text(&version), "", None).await;
    let message = "0/3 nodes are available: 3 Insufficient nvidia.com/gpu, 1 Insufficient memory.";
    team.set_status(
        WIDGET,
        "held",
        json!({"conditions": [{"type": "Scheduled", "status": "False", "message": message}]}),
    )
    .await;
    team.member("idle", "", "", None).await;
    team.edit("ci", json!({"size": 2, "provisionTimeout": "1s", "maxSize": 1})).await;
    let controller = team.controller().await;

    team.gone(WIDGET, "idle").await;
    team.says("ci", "Throttled", "NodeShortage", "nodes lack nvidia.com/gpu; nodes lack memory").await;
    controller.reaches("throttled_members", "reason=\"node\",resource=\"nvidia.com/gpu\"", 1).await;
    assert_eq!((controller.stale_deletions().await, team.names(WIDGET).await), (0, vec!["held".into()]));

    // Once it is stale, there is nothing to wait for.
    team.edit("ci", image("two")).await;
    controller.logs(json!({"verb": "delete", "name": "held", "reason": "Failed"})).await;
    assert_eq!(controller.stale_deletions().await, 0);
}

#[tokio::test]
async fn a_blocked_surge_says_so_and_a_failed_member_gives_up_the_last_of_the_quota() {
    let team = Team::new().await;
    team.member("old", "v1-old", "Running", None).await;
    limit_quota(&team, json!({WIDGET_COUNT: "1"})).await;
    // The quota controller counts from a cache, which may lack so new a member, and it does not recount on a create.
    team.set_status(QUOTA, "q", json!({"used": {WIDGET_COUNT: "1"}})).await;
    team.pool("ci", widgets(1, json!({"rollout": {"strategy": "Rolling"}}))).await;
    let _controller = team.controller().await;
    team.says("ci", "Progressing", "WaitingForQuota", "the surge is held back").await;

    team.set_status(WIDGET, "old", json!({"phase": "Failed"})).await;
    team.gone(WIDGET, "old").await;
    team.status("ci", json!({"provisioning": 1, "stale": 0})).await;
}
