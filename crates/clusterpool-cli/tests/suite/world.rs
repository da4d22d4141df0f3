//! Lag, blips, lost replies and bad neighbours.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use crate::{claims::warm, support::*};

#[tokio::test]
async fn creates_that_are_slow_to_appear_or_lose_their_replies_make_no_extra_member() {
    let team = Team::new().await;
    let (history, _provisioner) = (team.history().await, team.provisioner());
    let mut lose = false;
    let rule = move |call: &Call| match () {
        () if call.is_watch() && call.url.contains("widgets") => Fault::Lag(Duration::from_secs(2)),
        () if call.is("POST", "widgets") => {
            lose = !lose;
            if lose { Fault::LoseReply(Box::new(|| ())) } else { Fault::None }
        }
        () => Fault::None,
    };
    let proxy = Proxy::new(&team, rule).await;
    let controller = proxy.controller(&team, &[]).await;
    team.pool("ci", widgets(6, json!({}))).await;
    team.rolled("ci").await;
    assert_eq!((history.judge().await.created, controller.metric("members_created_total", "").await), (6, Some(6)));
}

#[tokio::test]
async fn members_that_vanish_during_a_watch_gap_are_replaced() {
    let (team, controller, _provisioner) = warm(2, json!({})).await;
    controller.kill().await;
    let expire = Arc::new(AtomicBool::new(false));
    let flag = expire.clone();
    let rule = move |call: &Call| match () {
        () if !call.is_watch() || !call.url.contains("widgets") => Fault::None,
        () if flag.load(Ordering::Relaxed) => Fault::Expired,
        () => Fault::Status(500),
    };
    let proxy = Proxy::new(&team, rule).await;
    let controller = proxy.controller(&team, &[]).await;
    proxy.sees(1, |call| call.is_watch() && call.url.contains("widgets")).await;
    let vanished = team.names(WIDGET).await;
    for member in &vanished {
        team.delete(WIDGET, member).await;
    }
    expire.store(true, Ordering::Relaxed);
    let replacements = team.count(WIDGET, 2).await;
    assert!(replacements.iter().all(|member| !vanished.iter().any(|gone| gone == name(member))));
    controller.reaches("members_created_total", "", 2).await;
}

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
    let config = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&config, "memberKinds: [{apiVersion: test.example.com/v0, kind: Widget, ready: 'true'}]").unwrap();
    let spec = widgets(1, json!({"template": {"apiVersion": "test.example.com/v0"}}));
    team.create(POOL, "ci", json!({"metadata": {"finalizers": ["clusterpool.rs/members"]}, "spec": spec})).await;
    team.delete(POOL, "ci").await;
    let mut command = team.command(&["controller", "--log-format=json", "--metrics-addr=127.0.0.1:0", "--config"]);
    let controller = Controller::start(command.arg(config.path())).await;
    team.says("ci", "Valid", "Invalid", "is served as v1, and not as v0").await;
    controller.reaches("queue_depth", "", 0).await;
    assert_eq!(team.get(POOL, "ci").await["metadata"]["finalizers"], json!(["clusterpool.rs/members"]));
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
