//! Leader election, and controllers that split pools.

use std::time::{Duration, Instant};

use clusterpool_testing::*;
use rustix::process::Signal;

use crate::binary::*;

#[tokio::test]
async fn killing_the_leader_in_mid_rollout_loses_nothing() {
    let team = Team::new().await;
    let flags = ["--leader-elect", "--lease-duration=12s"];
    let (history, provisioner) = (team.history().await, team.provisioner());
    let first = team.controller_process(&team.kubeconfig, &flags).await;
    team.pool("ci", widgets(4, json!({}))).await;
    team.claim("job", "ci").await;
    let member = team.bound("job").await;
    team.status("ci", json!({"ready": 4, "claimed": 1})).await;
    let second = team.controller_process(&team.kubeconfig, &flags).await;
    eventually(async || holds(second.get("/readyz").await.0 == 200, "the standby is not ready")).await;

    drop(provisioner);
    team.edit("ci", image("two")).await;
    team.status("ci", json!({"provisioning": 1, "stale": 3})).await;
    assert_eq!((second.metric("leader", "").await, second.metric("members", "").await), (Some(0), None));
    first.kill().await;
    let _provisioner = team.provisioner();
    team.rolled("ci").await;

    let summary = history.judge().await;
    assert_eq!((summary.created, summary.fewest_available_after_a_delete), (9, Some(3)));
    assert_eq!((second.stale_deletions().await, team.bound("job").await), (3, member));
}

#[tokio::test]
async fn sigterm_hands_over_at_once() {
    let team = Team::new().await;
    let flags = ["--leader-elect", "--lease-duration=5m"];
    let mut first = team.controller_process(&team.kubeconfig, &flags).await;
    first.reaches("leader", "", 1).await;
    let second = team.controller_process(&team.kubeconfig, &flags).await;
    eventually(async || holds(second.get("/readyz").await.0 == 200, "the standby is not ready")).await;
    let asked = Instant::now();
    signal(&first.child, Signal::TERM);
    assert!(first.child.wait().await.unwrap().success());
    second.reaches("leader", "", 1).await;
    // A standby asks for the Lease every second. The rest is slack for a busy machine.
    assert!(asked.elapsed() < Duration::from_secs(10), "{:?}", asked.elapsed());
}

#[tokio::test]
async fn a_leader_that_cannot_renew_stops_writing_until_it_leads_again() {
    let team = Team::new().await;
    let proxy = Proxy::new(&team, |_| Fault::None).await;
    let controller = team.controller_process(proxy.kubeconfig.path(), &["--leader-elect", "--lease-duration=3s"]).await;
    controller.reaches("leader", "", 1).await;
    proxy.set_rule(|call| if call.url.contains("leases") { Fault::Hang } else { Fault::None });
    controller.reaches("leader", "", 0).await;

    team.pool("ci", widgets(1, json!({}))).await;
    // It has planned the pool, which is what starts the watch of its members, and has asked for the Lease twice since.
    proxy.sees(1, |call| call.is_watch() && call.url.contains("widgets")).await;
    proxy.sees(proxy.count(|call| call.url.contains("leases")) + 2, |call| call.url.contains("leases")).await;
    assert_eq!(proxy.count(|call| call.is_write() && !call.url.contains("leases")), 0);
    proxy.set_rule(|_| Fault::None);
    team.count(WIDGET, 1).await;
}

#[tokio::test]
async fn selectors_split_pools_and_each_shard_has_its_own_lease() {
    let team = Team::new().await;
    let _provisioner = team.provisioner();
    let mut controllers = Vec::new();
    for shard in ["a", "b"] {
        team.create(POOL, shard, json!({"metadata": {"labels": {"shard": shard}}, "spec": widgets(1, json!({}))}))
            .await;
        team.claim(shard, shard).await;
    }
    for shard in ["a", "b"] {
        assert!(team.get(CLAIM, shard).await["status"].is_null(), "the other shard left it alone");
        controllers.push(
            team.controller_process(&team.kubeconfig, &["--leader-elect", &format!("--selector=shard={shard}")]).await,
        );
        team.bound(shard).await;
        team.status(shard, json!({"ready": 1, "claimed": 1})).await;
    }
    for controller in &controllers {
        controller.reaches("members", "", 2).await;
    }
}

#[tokio::test]
async fn readyz_waits_for_the_watches() {
    let team = Team::new().await;
    team.pool("ci", widgets(1, json!({}))).await;
    let proxy = Proxy::new(&team, |call| if call.is("GET", "widgets") { Fault::Hang } else { Fault::None }).await;
    let controller = team.controller_process(proxy.kubeconfig.path(), &["--request-timeout=3s"]).await;
    proxy.sees(1, |call| call.is("GET", "widgets")).await;
    assert_eq!((controller.get("/healthz").await.0, controller.get("/readyz").await.0), (200, 503));
    proxy.set_rule(|_| Fault::None);
    eventually(async || holds(controller.get("/readyz").await.0 == 200, "not ready")).await;
}
