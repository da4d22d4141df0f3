//! Webhooks and admission policies that refuse, hang or alter writes.

use clusterpool_testing::*;

#[tokio::test]
async fn a_webhook_that_replaces_labels_on_create_stops_the_pool_within_its_caps_until_it_goes() {
    labels_are_replaced_on(&["CREATE"]).await;
}

#[tokio::test]
async fn a_webhook_that_replaces_labels_on_every_write_stops_the_pool_within_its_caps_until_it_goes() {
    labels_are_replaced_on(&["CREATE", "UPDATE"]).await;
}

async fn labels_are_replaced_on(operations: &[&str]) {
    let team = Team::new().await;
    let (history, _provisioner, _controller) = (team.history().await, team.provisioner(), team.controller().await);
    let webhook = team.webhook(operations, &["widgets"], |_| Verdict::replace_labels()).await;
    team.pool("ci", widgets(2, json!({"maxSize": 3, "maxConcurrent": 2}))).await;
    assert_eq!(team.says("ci", "Progressing", "NotStored", "clusterpool.rs/pool").await["status"], "False");
    team.claim("job", "ci").await;
    team.told("job", "PoolFailing", "not stored as sent").await;
    webhook.sees(webhook.requests() + 2).await;
    assert!(history.judge().await.created <= 2);

    webhook.remove().await;
    team.bound("job").await;
    team.status("ci", json!({"ready": 2, "claimed": 1})).await;
    team.says("ci", "MembersHealthy", "Healthy", "").await;
    assert_eq!(history.judge().await.created, 3);
}

#[tokio::test]
async fn a_member_whose_mark_is_undone_is_shown_to_no_claim() {
    let (team, _controller, _provisioner) = warm(3, json!({"maxSize": 3})).await;
    team.proven(3).await;
    let history = team.history().await;
    let webhook = team.webhook(&["UPDATE"], &["widgets"], Verdict::undo_metadata).await;
    let claims = ["a", "b", "c"];
    for claim in claims {
        team.claim(claim, "ci").await;
    }
    for claim in claims {
        let status = team.told(claim, "BindRefused", "not stored as sent").await["status"].take();
        assert!(matches(&status, &json!({"phase": "Pending", "member": null})), "{status}");
    }
    team.status("ci", json!({"claimed": 0, "pendingClaims": 3})).await;

    webhook.remove().await;
    for claim in claims {
        assert_eq!(tag(&team.get(WIDGET, &team.bound(claim).await).await, "claim"), claim);
    }
    assert!(history.judge().await.deleted.is_empty());
}

#[tokio::test]
async fn a_claim_passes_over_a_member_that_cannot_be_marked() {
    let (team, _controller, _provisioner) = warm(3, json!({})).await;
    let members = team.proven(3).await;
    let _policy = team.refuse(&["UPDATE"], &["widgets"], &format!("request.name == '{}'", members[0])).await;
    team.claim("job", "ci").await;
    assert_eq!(team.bound("job").await, members[1]);
    let health = team.says("ci", "MembersHealthy", "WriteRefused", PROTECTED).await;
    assert!(text(&health["message"]).contains(&members[0]), "{health}");
    team.status("ci", json!({"claimed": 1, "pendingClaims": 0})).await;
}

#[tokio::test]
async fn a_claim_for_which_no_member_can_be_marked_is_pending_with_the_error_and_is_counted() {
    let (team, controller, _provisioner) = warm(2, json!({})).await;
    team.proven(2).await;
    let history = team.history().await;
    let policy = team.refuse(&["UPDATE"], &["widgets"], "true").await;
    team.claim("job", "ci").await;
    assert_eq!(team.told("job", "BindRefused", PROTECTED).await["status"]["phase"], "Pending");
    team.status("ci", json!({"claimed": 0, "pendingClaims": 1})).await;
    controller.reaches("pending_claims", "", 1).await;
    controller.reaches("members", "claimed", 0).await;
    assert!(controller.metric("oldest_pending_claim_timestamp_seconds", "").await > Some(0));

    policy.remove().await;
    team.bound("job").await;
    controller.reaches("pending_claims", "", 0).await;
    team.status("ci", json!({"ready": 2, "claimed": 1})).await;
    assert_eq!(history.judge().await.created, 3, "only the claimed member was replaced");
}

#[tokio::test]
async fn a_refused_delete_is_named_and_spends_no_budget() {
    let (team, _controller, _provisioner) = warm(2, json!({"maxConcurrent": 1})).await;
    team.claim("first", "ci").await;
    let protected = team.bound("first").await;
    let policy = team.refuse(&["DELETE"], &["widgets"], &format!("request.name == '{protected}'")).await;
    team.delete(CLAIM, "first").await;
    let health = team.says("ci", "MembersHealthy", "DeleteRefused", PROTECTED).await;
    assert!(health["status"] == "False" && text(&health["message"]).contains(&protected), "{health}");
    assert_eq!(team.event("DeleteRefused", PROTECTED).await["type"], "Warning");

    for claim in ["a", "b", "c"] {
        team.claim(claim, "ci").await;
        assert_ne!(team.bound(claim).await, protected);
    }
    team.status("ci", json!({"ready": 2})).await;
    policy.remove().await;
    team.gone(WIDGET, &protected).await;
    team.says("ci", "MembersHealthy", "Healthy", "").await;
}

#[tokio::test]
async fn claims_bind_while_a_webhook_hangs_on_creates() {
    let team = Team::new().await;
    let patient = team.controller_builder().adjust(|controller| controller.request_timeout(PATIENCE));
    let (controller, _provisioner) = (patient.start().await, team.provisioner());
    team.pool("ci", widgets(3, json!({}))).await;
    team.proven(3).await;
    let webhook = team.webhook(&["CREATE"], &["widgets"], |_| Verdict::Hang(PATIENCE)).await;
    team.claim("a", "ci").await;
    team.bound("a").await;
    webhook.sees(1).await;
    team.claim("b", "ci").await;
    team.bound("b").await;
    assert_eq!(controller.metric("errors_total", "unanswered").await, Some(0), "the first create still hangs");
    team.says("ci", "Progressing", "WaitingForApi", "has not answered").await;

    webhook.remove().await;
    team.status("ci", json!({"ready": 3, "claimed": 2})).await;
    controller.reaches("members_created_total", "", 5).await;
}

#[tokio::test]
async fn an_event_gives_the_new_text_when_the_error_changes() {
    let team = Team::new().await;
    let _controller = team.controller().await;
    let webhook = team.webhook(&["CREATE"], &["widgets"], |_| Verdict::Refuse("the region is closed")).await;
    team.pool("ci", widgets(1, json!({}))).await;
    team.event("CreateRefused", "the region is closed").await;
    webhook.set_judge(|_| Verdict::Refuse("the image is unsigned"));
    team.says("ci", "Progressing", "CreateRefused", "the image is unsigned").await;
    assert_eq!(team.event("CreateRefused", "the image is unsigned").await["type"], "Warning");
}

#[tokio::test]
async fn a_warning_on_a_create_is_shown_until_a_create_has_none() {
    let team = Team::new().await;
    let (_controller, _provisioner) = (team.controller().await, team.provisioner());
    let warning = r#"the class "smal" does not exist"#;
    let judge = move |request: &Value| {
        if request["object"]["spec"]["image"] == "one" { Verdict::Warn(warning) } else { Verdict::Allow }
    };
    let _webhook = team.webhook(&["CREATE"], &["widgets"], judge).await;
    team.pool("ci", widgets(1, json!({}))).await;
    assert_eq!(team.says("ci", "Valid", "Valid", warning).await["status"], "True");
    team.event("TemplateWarning", warning).await;

    team.edit("ci", image("two")).await;
    team.rolled("ci").await;
    team.until(POOL, "ci", |pool| condition(pool, "Valid")["message"] == "the spec can be used").await;
}

#[tokio::test]
async fn no_member_is_created_while_its_companion_fails_a_dry_run() {
    let team = Team::new().await;
    let (history, _provisioner) = (team.history().await, team.provisioner());
    let proxy = Proxy::new(&team, |_| Fault::None).await;
    let _controller = proxy.controller(&team).await;
    let sound = config_map("$(MEMBER_NAME)-data", false);
    let unsound = merged(sound.clone(), json!({"object": {"data": {"not a key": ""}}}));
    let is_dry_run = |call: &Call| call.is("POST", "dryRun=All");
    team.pool("ci", widgets(1, json!({"companions": [unsound]}))).await;
    team.claim("job", "ci").await;
    team.says("ci", "Progressing", "CreateRefused", "not a key").await;
    team.told("job", "PoolFailing", "not a key").await;
    proxy.sees(proxy.count(is_dry_run) + 1, is_dry_run).await;
    assert_eq!(history.judge().await.created, 0);

    team.edit("ci", json!({"companions": [sound]})).await;
    team.bound("job").await;
    team.rolled("ci").await;
    let dry_runs = proxy.count(is_dry_run);
    team.edit("ci", json!({"size": 3})).await;
    team.rolled("ci").await;
    assert_eq!(proxy.count(is_dry_run), dry_runs, "a version that has passed is not tried again");
}
