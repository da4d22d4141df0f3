//! `sleep`, `wake` and `hibernateAfter`.

use clusterpool_local::{ControlPlane, Dev, LocalKind};
use clusterpool_testing::*;

use crate::binary::*;

const LOCAL_CLUSTER: Kind = ("clusterpool.rs/v1alpha1", "LocalCluster");

#[tokio::test]
async fn a_local_cluster_keeps_its_holders_data_through_a_sleep_and_a_restart_of_the_controller() {
    // Only its provisioner is wanted here, so its own controller serves another namespace.
    let plane = ControlPlane::start().await.unwrap();
    let dev =
        Dev::on(plane, clusterpool::Config::default(), |controller| controller.namespace("default")).await.unwrap();
    let team = Team::on(dev.plane()).await;
    let start = async || team.controller_builder().config(|it| it.member_kind(LocalKind::default())).start().await;
    let template = json!({"apiVersion": LOCAL_CLUSTER.0, "kind": LOCAL_CLUSTER.1, "spec": {}});
    let controller = start().await;
    team.pool("ci", json!({"size": 0, "template": template})).await;
    team.claim("job", "ci").await;
    let folder = tempfile::tempdir().unwrap();
    let kubectl = async |arguments: &[&str]| {
        let path = folder.path().join("kubeconfig");
        std::fs::write(&path, team.run(&["kubeconfig", "job"]).await.ok()).unwrap();
        Team { kubeconfig: path, namespace: "default".into(), ..team.clone() }.kubectl(arguments).await.ok()
    };
    kubectl(&["create", "configmap", "work", "--from-literal=state=half done"]).await;
    let member = team.bound("job").await;
    let has_stopped = async || team.until(LOCAL_CLUSTER, &member, |it| it["status"]["phase"] == "Hibernating").await;

    assert!(team.run(&["sleep", "job"]).await.ok().contains("going to sleep"));
    team.told("job", "MemberAsleep", &member).await;
    has_stopped().await;
    controller.kill().await;
    let _controller = start().await;
    assert!(team.run(&["wake", "job"]).await.ok().contains("is awake"));
    assert_eq!(kubectl(&["get", "configmap", "work", "-o=jsonpath={.data.state}"]).await, "half done");

    // This time the timer puts it to sleep, and `kubeconfig` wakes it.
    team.edit("ci", json!({"hibernateAfter": "1s"})).await;
    has_stopped().await;
    team.edit("ci", json!({"hibernateAfter": "1h"})).await;
    assert_eq!(kubectl(&["get", "configmap", "work", "-o=jsonpath={.data.state}"]).await, "half done");
    dev.stop().await;
}

#[tokio::test]
async fn a_claim_never_sleeps_under_exec_whether_or_not_it_expires() {
    let fields = merged(kubeconfig_companion(json!({"token": "t"})), json!({"hibernateAfter": "4s"}));
    let (team, controller, _provisioner) = warm(0, fields).await;
    let job = async |name: &str, lifetime: Option<&str>| {
        team.create(CLAIM, name, json!({"spec": {"poolName": "ci", "lifetime": lifetime}})).await;
        team.told(name, "MemberAsleep", "").await;
        let member = team.get(CLAIM, name).await["status"]["member"].take();
        let ran = team.run(&["exec", "--claim", name, "--", "sleep", "9"]).await;
        assert!(ran.code == Some(0) && !ran.err.contains("no longer ready"), "{ran:?}");
        team.told(name, "MemberAsleep", "").await;
        controller.logs(json!({"name": member, "reason": "Resume"})).await;
    };
    tokio::join!(job("lasting", None), job("expiring", Some("1h")));
}

#[tokio::test]
async fn a_kind_that_cannot_sleep_refuses_the_field_and_the_command() {
    let team = Team::new().await;
    let _controller = team.controller().await;
    team.pool(
        "ci",
        json!({"size": 1, "template": {"apiVersion": CLUSTER_API.0, "kind": CLUSTER_API.1, "spec": {"paused": false}}}),
    )
    .await;
    team.claim("job", "ci").await;
    team.run(&["sleep", "job"]).await.fails_with("claim job cannot sleep: it has no cluster yet");
    let available = json!({"type": "Available", "status": "True", "reason": "Test", "message": "", "lastTransitionTime": "2026-01-01T00:00:00Z"});
    let member = team.count(CLUSTER_API, 2).await.remove(0);
    team.set_status(CLUSTER_API, name(&member), json!({"conditions": [available]})).await;
    team.bound("job").await;

    team.run(&["sleep", "job"]).await.fails_with("claim job cannot sleep: the pool's kind of member cannot sleep");
    team.until(CLAIM, "job", |claim| tag(claim, "power").is_empty() && claim["status"]["power"].is_null()).await;
    team.edit("ci", json!({"hibernateAfter": "8h"})).await;
    team.says("ci", "Valid", "Invalid", "hibernateAfter: a Cluster cannot sleep here").await;
    team.bound("job").await;
}
