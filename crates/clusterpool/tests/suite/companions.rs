//! Placeholders, companions and slots. The controller removes companions itself, so these need no garbage collector.

use clusterpool_testing::*;

#[tokio::test]
async fn placeholders_expand_as_text_in_members_and_companions() {
    let value = "1.2.3.4\", \"admin\": true\n$(NAMESPACE)";
    let fields = json!({
        "inventory": [{"name": "Rack 1", "values": {"vip": value}}],
        "template": {"spec": {"vip": "$(SLOT.vip)", "script": "$(hostname) $$(SLOT) $(SLOT) $(POOL_NAME)"}, "status": {"note": "dropped"}},
        "companions": [config_map("$(MEMBER_NAME)-x", false)],
    });
    let (team, _controller, _provisioner) = warm(1, fields).await;
    let member = team.list(WIDGET).await.remove(0);
    assert_eq!(member["spec"], json!({"image": "one", "vip": value, "script": "$(hostname) $(SLOT) Rack 1 ci"}));
    assert_eq!(team.get(CONFIG_MAP, &format!("{}-x", name(&member))).await["data"]["for"], name(&member));
    team.edit("ci", json!({"size": 0})).await;
    team.count(CONFIG_MAP, 0).await;
}

#[tokio::test]
async fn a_member_is_completed_after_a_crash_and_no_claim_gets_it_sooner() {
    let team = Team::new().await;
    let _provisioner = team.provisioner();
    let proxy =
        Proxy::new(&team, |call| if call.is("POST", "secrets") { Fault::Status(500) } else { Fault::None }).await;
    let controller = proxy.controller(&team).await;
    let companions =
        json!([config_map("$(MEMBER_NAME)", false), {"object": object(SECRET, "$(MEMBER_NAME)", json!({}))}]);
    team.pool("ci", widgets(0, json!({"companions": companions}))).await;
    team.claim("job", "ci").await;
    let member = team.count(CONFIG_MAP, 1).await.remove(0);
    team.until(WIDGET, name(&member), |it| it["status"]["phase"] == "Running").await;
    proxy.sees(3, |call| call.is("POST", "secrets")).await;
    assert_eq!(team.get(CLAIM, "job").await["status"]["phase"], "Pending");
    controller.kill().await;

    let _controller = team.controller().await;
    assert_eq!(team.bound("job").await, name(&member));
    assert_eq!(team.names(SECRET).await, [name(&member)]);
}

#[tokio::test]
async fn an_object_that_the_controller_did_not_make_is_never_adopted_overwritten_or_deleted() {
    let team = Team::new().await;
    let (controller, _provisioner) = (team.controller().await, team.provisioner());
    let theirs = team.create(CONFIG_MAP, "data-0", json!({"data": {"precious": "yes"}})).await;
    team.pool("ci", widgets(1, json!({"companions": [config_map("data-$(SLOT)", true)]}))).await;
    team.says("ci", "Progressing", "CreateRefused", "\"data-0\" already exists").await;
    // Its member can never be finished, so it fails at its timeout like any other.
    team.edit("ci", json!({"provisionTimeout": "2s"})).await;
    controller.reaches("members_deleted_total", "Failed", 1).await;
    assert!(controller.metric("errors_total", "").await < Some(20), "the refusals did not back off");
    team.delete(POOL, "ci").await;
    team.gone(POOL, "ci").await;
    assert_eq!(team.get(CONFIG_MAP, "data-0").await, theirs);
}

#[tokio::test]
async fn a_swap_keeps_the_slot_and_its_companion_across_a_restart_but_a_claim_does_not() {
    let fields = json!({
        "inventory": [{"name": "a"}, {"name": "b"}],
        "companions": [config_map("data-$(SLOT)", true)],
        "template": {"metadata": {"finalizers": ["example.com/hold"]}},
    });
    let (team, controller, _provisioner) = warm(1, fields).await;
    let (member, uid) =
        (team.names(WIDGET).await.remove(0), async || team.get(CONFIG_MAP, "data-a").await["metadata"]["uid"].take());
    let (first, let_go) = (uid().await, json!({"metadata": {"finalizers": null}}));

    team.edit("ci", image("two")).await;
    team.says("ci", "Progressing", "WaitingForSlot", &member).await;
    controller.kill().await;
    team.patch(WIDGET, &member, let_go.clone()).await;
    let _controller = team.controller().await;
    team.status("ci", json!({"ready": 1, "deleting": 0})).await;
    assert_eq!((team.names(WIDGET).await, uid().await), (vec![member.clone()], first));

    team.claim("job", "ci").await;
    team.bound("job").await;
    team.delete(CLAIM, "job").await;
    team.status("ci", json!({"deleting": 1})).await;
    team.patch(WIDGET, &member, let_go).await;
    team.gone(CONFIG_MAP, "data-a").await;
}

#[tokio::test]
async fn a_failed_member_on_the_last_slot_is_deleted_then_replaced() {
    let (team, _controller, provisioner) = warm(1, json!({"inventory": [{"name": "only"}]})).await;
    drop(provisioner);
    let failed = team.list(WIDGET).await.remove(0);
    team.set_status(WIDGET, name(&failed), json!({"phase": "Failed"})).await;
    let next = team
        .until(WIDGET, name(&failed), |it| !it.is_null() && it["metadata"]["uid"] != failed["metadata"]["uid"])
        .await;
    assert_eq!(tag(&next, "slot"), "only");
}
