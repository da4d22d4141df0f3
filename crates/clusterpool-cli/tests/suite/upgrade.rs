//! This binary takes over from that of the first release.

use clusterpool_local::ControlPlane;
use clusterpool_testing::*;

use crate::binary::*;

const FLAGS: [&str; 3] = ["--leader-elect", "--lease-namespace=default", "--lease-name=upgraded"];

#[derive(Clone, Copy, PartialEq)]
enum Crds {
    Upgraded,
    LeftAlone,
}

#[tokio::test]
#[ignore = "needs the first release's binary; .ci/upgrade builds it and runs this"]
async fn the_documented_steps_lose_and_rebuild_nothing_in_mid_rollout() {
    Box::pin(upgrade(Crds::Upgraded)).await;
}

#[tokio::test]
#[ignore = "needs the first release's binary; .ci/upgrade builds it and runs this"]
async fn nothing_is_lost_or_rebuilt_under_the_old_crds_either() {
    Box::pin(upgrade(Crds::LeftAlone)).await;
}

async fn apply_crds(team: &Team, crds: String) {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, crds).unwrap();
    let path = file.path().to_str().unwrap();
    team.kubectl(&["apply", "-f", path]).await.ok();
    team.kubectl(&["wait", "--for=condition=Established", "-f", path]).await.ok();
}

async fn uids(team: &Team, kind: Kind) -> Vec<Value> {
    team.list(kind).await.iter().map(|object| object["metadata"]["uid"].clone()).collect()
}

/// Stands in for the provisioner, so that the test decides when a member is built.
async fn build(team: &Team, count: usize) {
    for member in team.count(WIDGET, count).await {
        team.set_status(WIDGET, name(&member), json!({"phase": "Running"})).await;
    }
}

async fn upgrade(crds: Crds) {
    let old_binary = std::env::var_os("CLUSTERPOOL_FIRST_RELEASE").expect("run .ci/upgrade");
    let mut plane = ControlPlane::start().await.unwrap();
    plane.install([open_crd(WIDGET)]).await.unwrap();
    let team = Team::on(&plane).await;
    apply_crds(&team, run(team.tool(&old_binary).arg("crds")).await.ok()).await;
    plane.run_controllers(&["garbagecollector"]).await.unwrap();
    let (history, config) = (team.history().await, test_data("config.yaml"));
    let mut old = team.tool(&old_binary);
    old.args(["controller", "--log-format=json", "--metrics-addr=127.0.0.1:0", "--config", &config]).args(FLAGS);
    let mut old = ControllerProcess::start(&mut old).await;

    team.pool("ci", widgets(3, json!({"maxSize": 4, "companions": [config_map("data-$(SLOT)", true)]}))).await;
    build(&team, 3).await;
    let subjects = json!([{"kind": "User", "name": "runner"}]);
    team.create(CLAIM, "held", json!({"spec": {"poolName": "ci", "lifetime": "2h", "subjects": subjects}})).await;
    team.bound("held").await;
    build(&team, 4).await;
    team.rolled("ci").await;
    team.edit("ci", image("two")).await;
    team.status("ci", json!({"stale": 2, "provisioning": 1})).await;

    team.create(POOL, "busy", json!({"metadata": {"labels": {"os": "linux"}}, "spec": widgets(0, json!({}))})).await;
    team.claim("by-name", "busy").await;
    team.create(CLAIM, "by-selector", json!({"spec": {"poolSelector": {"matchLabels": {"os": "linux"}}}})).await;
    team.status("busy", json!({"pendingClaims": 2, "provisioning": 2})).await;
    let members = team.count(WIDGET, 6).await;
    team.count(CONFIG_MAP, 4).await;
    let lasting = async || {
        let held = team.get(CLAIM, "held").await;
        let binding = ["member", "token", "expiresAt", "phase"].map(|field| held["status"][field].clone());
        let versions: Vec<_> = team.list(POOL).await.iter().map(|pool| pool["status"]["version"].clone()).collect();
        json!([binding, versions, uids(&team, CONFIG_MAP).await, uids(&team, ROLE_BINDING).await])
    };
    let before = lasting().await;

    let pools = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&pools, team.kubectl(&["get", "cpool", "-o", "yaml"]).await.ok()).unwrap();
    team.run(&["plan", "--live", "--check", "--config", &config, "-f", pools.path().to_str().unwrap()]).await.ok();
    if crds == Crds::Upgraded {
        apply_crds(&team, team.run(&["crds"]).await.ok()).await;
    }
    let new = team.controller_process(&team.kubeconfig, &FLAGS).await;
    eventually(async || holds(new.get("/readyz").await.0 == 200, "the new controller is not ready")).await;
    signal(&old.child, rustix::process::Signal::TERM);
    assert!(old.child.wait().await.unwrap().success());
    new.reaches("stale_members", r#"clusterpool_name="ci""#, 2).await;
    new.reaches("queue_depth", "", 0).await;
    assert_eq!(
        json!(uids(&team, WIDGET).await),
        members.iter().map(|it| it["metadata"]["uid"].clone()).collect::<Value>()
    );

    let _provisioner = team.provisioner();
    for claim in ["by-name", "by-selector"] {
        let member = team.bound(claim).await;
        assert!(members.iter().any(|earlier| name(earlier) == member), "{claim} got a new member");
    }
    assert_eq!(team.rolled("ci").await["stale"], 0);
    assert_eq!(lasting().await, before);
    new.reaches("stale_members_deleted_total", r#"clusterpool_name="ci""#, 2).await;
    // Four of the first version, three of the second, and two for the claims that waited.
    let summary = history.judge().await;
    assert_eq!((summary.created, summary.deleted.len()), (9, 3));

    team.delete(CLAIM, "held").await;
    team.gone(WIDGET, text(&before[0][0])).await;
    team.count(ROLE_BINDING, 0).await;
}
