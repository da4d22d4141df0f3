use clusterpool_local::ControlPlane;
use clusterpool_testing::{Kind, Task, Team, condition, text};
use futures::{StreamExt, TryStreamExt, channel::oneshot};
use kube::{
    CustomResourceExt,
    runtime::{WatchStreamExt, watcher},
};

use super::*;

const POOL: Kind = ("desks.sandboxes.example.com/v1alpha1", "ClusterPool");
const CLAIM: Kind = ("desks.sandboxes.example.com/v1alpha1", "ClusterClaim");
const SANDBOX: Kind = ("sandboxes.example.com/v1", "Sandbox");

#[tokio::test]
async fn a_claim_is_ready_only_once_the_leader_has_prepared_its_member() {
    let plane = ControlPlane::start().await.unwrap();
    plane.install(config().crds().into_iter().chain([Sandbox::crd()])).await.unwrap();
    let team = Team::on(&plane).await;
    let start = || {
        let (client, (stop, stopped)) = (team.client.clone(), oneshot::channel::<()>());
        let controller = replica(&client);
        let leadership = controller.leadership();
        (leadership, stop, Task::spawn(async { run(client, controller, async { _ = stopped.await }).await.unwrap() }))
    };
    let (first, stop_first, _first) = start();
    first.gained().await;
    let (second, _stop_second, _second) = start();

    let template = json!({"apiVersion": SANDBOX.0, "kind": SANDBOX.1, "spec": {"image": "one"}});
    team.create(POOL, "ci", json!({"spec": {"size": 1, "template": template, "inventory": [{"name": "window"}]}}))
        .await;
    let pool = team.until(POOL, "ci", |pool| pool["status"]["ready"] == 1).await;
    assert!(first.is_leader() && !second.is_leader());
    drop(stop_first);
    second.gained().await;
    assert!(!first.is_leader());

    team.create(CLAIM, "root", json!({"spec": {"poolName": "ci"}})).await;
    team.until(CLAIM, "root", |claim| text(&condition(claim, "Ready")["message"]).contains("named root")).await;

    team.create(CLAIM, "ada", json!({"spec": {"poolName": "ci"}})).await;
    let changes = watcher(team.api(CLAIM), watcher::Config::default().fields("metadata.name=ada")).applied_objects();
    let mut ready =
        changes.try_filter(|claim| std::future::ready(condition(&json!(claim), "Ready")["status"] == "True")).boxed();
    let claim = tokio::time::timeout(clusterpool_testing::PATIENCE, ready.try_next()).await.unwrap().unwrap();
    let sandbox = team.get(SANDBOX, text(&json!(claim)["status"]["member"])).await;
    assert_eq!(sandbox["status"]["owner"], "ada");
    assert!(sandbox["spec"]["idleSince"].is_string());
    assert_eq!(sandbox["metadata"]["labels"]["cost.example.com/pool"], "ci");
    assert_eq!(sandbox["metadata"]["annotations"]["cost.example.com/desk"], "window");
    assert_eq!(sandbox["metadata"]["annotations"]["cost.example.com/build"], pool["status"]["version"]);
}
