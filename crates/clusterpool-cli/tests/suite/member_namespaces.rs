//! Members with their own namespaces, under the real namespace controller.

use std::{path::Path, time::Duration};

use clusterpool_local::ControlPlane;
use clusterpool_testing::*;
use futures::StreamExt;
use kube::{
    Api,
    api::{DynamicObject, ListParams},
    runtime::{WatchStreamExt, watcher},
};
use rustix::process::Signal;

use crate::{binary::*, crashes::*, helm::*};

const NAMESPACE: Kind = ("v1", "Namespace");
const DESTROY: &str = "test.example.com/destroy";

async fn plane() -> ControlPlane {
    let mut plane = own_plane().await;
    plane.run_controllers(&["garbagecollector", "namespace"]).await.unwrap();
    plane
}

fn inside(team: &Team, namespace: &str) -> Team {
    Team { namespace: namespace.into(), ..team.clone() }
}

async fn everywhere(team: &Team, kind: Kind, labels: &str) -> Vec<Value> {
    let api = Api::<DynamicObject>::all_with(team.client.clone(), &resource(kind));
    api.list(&ListParams::default().labels(labels)).await.unwrap().iter().map(|it| json!(it)).collect()
}

async fn namespaces_of(pools: &Team) -> Vec<Value> {
    let mut namespaces = everywhere(pools, NAMESPACE, "clusterpool.rs/made-for=ci").await;
    namespaces.retain(|namespace| tag(namespace, "pool-namespace") == pools.namespace);
    namespaces
}

/// Like a cloud's provisioner, it needs the credential in the member's namespace both to build and to destroy. It fails
/// a member whose credential or companion is not there from the start, and never finishes deleting one that has lost them.
fn provisioner(team: &Team) -> Task {
    let api = Api::<DynamicObject>::all_with(team.client.clone(), &resource(WIDGET));
    let (changes, team) = (watcher(api, watcher::Config::default()).default_backoff().applied_objects(), team.clone());
    Task::spawn(changes.for_each_concurrent(16, move |widget| {
        let team = team.clone();
        async move {
            let Ok(widget) = widget.map(|widget| json!(widget)) else { return };
            let (home, name) = (inside(&team, text(&widget["metadata"]["namespace"])), name(&widget));
            let is_deleted = widget["metadata"]["deletionTimestamp"].is_string();
            if !is_deleted && widget["status"].is_object() {
                return;
            }
            if is_deleted {
                // As long as a namespace controller needs to take the credential away, if it was asked to.
                tokio::time::sleep(Duration::from_secs(1)).await;
            }
            let can_work =
                !home.get(SECRET, "cloud").await.is_null() && !home.get(CONFIG_MAP, "values").await.is_null();
            if is_deleted && can_work {
                _ = home.try_patch(WIDGET, name, json!({"metadata": {"finalizers": null}})).await;
            } else if !is_deleted {
                _ = home
                    .try_create(SECRET, &format!("{name}-kubeconfig"), kubeconfig_secret(json!({"token": name})))
                    .await;
                let status = json!({"status": {"phase": if can_work { "Running" } else { "Failed" }}});
                _ = home.api(WIDGET).patch_status(name, &<_>::default(), &kube::api::Patch::Merge(status)).await;
            }
        }
    }))
}

async fn make_pool(pools: &Team, size: u32, fields: Value) {
    let secret = json!({"metadata": {"labels": {"clusterpool.rs/copy": "true"}}, "type": "example.com/cloud", "stringData": {"old": "1"}});
    pools.create(SECRET, "cloud", secret).await;
    let spec = json!({
        "memberNamespace": {"labels": {"team": "ci"}, "copy": [{"kind": "Secret", "name": "cloud"}]},
        "template": {"metadata": {"finalizers": [DESTROY]}},
        "companions": [config_map("values", false)],
    });
    let pool = json!({"metadata": {"labels": {"of": pools.namespace}}, "spec": widgets(size, merged(spec, fields))});
    pools.create(POOL, "ci", pool).await;
}

/// Fills, serves a team's claim, rolls and drains.
async fn life(pools: &Team) {
    let team = Team::with(pools.client.clone(), pools.kubeconfig.clone()).await;
    make_pool(pools, 1, json!({"claimsFrom": [{"namespaces": [team.namespace]}]})).await;
    pools.rolled("ci").await;

    team.create(CLAIM, "job", json!({"spec": {"poolName": "ci", "poolNamespace": pools.namespace}})).await;
    let member = team.bound("job").await;
    assert!(team.run(&["kubeconfig", "job"]).await.ok().contains(&member));
    pools.status("ci", json!({"ready": 1, "claimed": 1})).await;

    pools.edit("ci", image("two")).await;
    assert_eq!(pools.rolled("ci").await["backoff"], Value::Null, "a member lacked its credential or companion");
    assert_eq!(team.bound("job").await, member);

    team.delete(CLAIM, "job").await;
    pools.delete(POOL, "ci").await;
    pools.gone(POOL, "ci").await;
    assert_eq!(namespaces_of(pools).await, [Value::Null; 0]);
    team.count(SECRET, 0).await;
}

/// Sees every namespace, and serves only the pool in this one.
async fn controller(pools: &Team, kubeconfig: &Path, config: &Path) -> ControllerProcess {
    let mut command = command(env!("CARGO_BIN_EXE_clusterpool"), kubeconfig);
    command.args(["controller", "--log-format=json", "--metrics-addr=127.0.0.1:0", "--config"]).arg(config);
    ControllerProcess::start(command.arg(format!("--selector=of={}", pools.namespace))).await
}

pub fn config_file() -> tempfile::NamedTempFile {
    let file = tempfile::NamedTempFile::new().unwrap();
    let config = merged(read_yaml(test_data("config.yaml")), json!({"memberNamespaces": true}));
    std::fs::write(&file, config.to_string()).unwrap();
    file
}

#[tokio::test]
async fn a_pool_fills_serves_a_team_rolls_and_drains_and_leaves_no_namespace_when_killed_after_any_write() {
    let plane = plane().await;
    let _provisioner = provisioner(&Team::on(&plane).await);
    // Most of each life is spent waiting for namespaces to go.
    at_each_write(8, async |nth| {
        let (pools, config) = (Team::on(&plane).await, config_file());
        let start = async |kubeconfig: &Path| controller(&pools, kubeconfig, config.path()).await;
        kill_after_write(&pools, nth, start, life(&pools)).await
    })
    .await;
}

#[tokio::test]
#[ignore = "needs helm on PATH; .ci/run installs it and runs this"]
async fn with_the_charts_rights_credentials_rotate_and_namespaces_are_guarded_until_their_members_are_gone() {
    let mut plane = ControlPlane::start().await.unwrap();
    plane.install([open_crd(WIDGET)]).await.unwrap();
    let release = Release::new(Team::on(&plane).await);
    let may_make_namespaces = async || {
        let account = format!("--as=system:serviceaccount:{}:{FULL_NAME}", release.home.namespace);
        release.home.kubectl(&["auth", "can-i", "create", "namespaces", &account]).await.code == Some(0)
    };
    release.install(&widget_values(json!({}))).await.ok();
    release.home.kubectl(&["wait", "--for=condition=Established", "crd", "--all"]).await.ok();
    plane.run_controllers(&["garbagecollector", "namespace"]).await.unwrap();
    let (pools, binary) = (Team::on(&plane).await, env!("CARGO_BIN_EXE_clusterpool"));
    let _provisioner = provisioner(&pools);

    let controller = release.start_controller(binary).await;
    make_pool(&pools, 2, json!({"maxSize": 2})).await;
    pools.says("ci", "Valid", "Invalid", "memberNamespaces: true").await;
    assert!(!may_make_namespaces().await);
    signal(&controller.child, Signal::TERM);

    release.upgrade(&widget_values(json!({"memberNamespaces": true}))).await.ok();
    eventually(async || holds(may_make_namespaces().await, "the right is not granted")).await;
    let controller = release.start_controller(binary).await;
    pools.rolled("ci").await;
    let refusal = pools.try_patch(POOL, "ci", json!({"spec": {"memberNamespace": null}})).await.unwrap_err();
    assert!(refusal.contains("make a new pool"), "{refusal}");

    // A claim beside the pool gets a copy of the kubeconfig too, and its subject may read it.
    let subjects = json!([{"kind": "User", "name": "runner"}]);
    pools.create(CLAIM, "job", json!({"spec": {"poolName": "ci", "subjects": subjects}})).await;
    let member = pools.bound("job").await;
    let status = pools.get(CLAIM, "job").await["status"].take();
    let (home, copy) = (inside(&pools, text(&status["memberNamespace"])), text(&status["kubeconfigSecretRef"]["name"]));
    assert_eq!(home.names(WIDGET).await, [member.as_str()]);
    eventually(async || {
        let ran = pools.kubectl(&["get", "secret", copy, "--as=runner"]).await;
        holds(ran.code == Some(0), ran)
    })
    .await;

    let config = config_file();
    let flag = format!("--config={}", config.path().display());
    let shown = pools.run(&["status", "ci", &flag]).await.ok();
    assert!(shown.contains(&format!("{}/{member}", home.namespace)) && !shown.contains("warning"), "{shown}");
    let file = tempfile::NamedTempFile::with_suffix(".json").unwrap();
    std::fs::write(&file, pools.get(POOL, "ci").await.to_string()).unwrap();
    let planned = pools.run(&["plan", "--live", "--check", &flag, "-f", file.path().to_str().unwrap()]).await;
    assert!(planned.code == Some(0) && !planned.err.contains("refused"), "{planned:?}");
    let planned = pools.run(&["plan", "--live", &flag, "-f", file.path().to_str().unwrap()]).await.ok();
    assert!(planned.contains("1 claimed") && planned.contains("Nothing to do"), "{planned}");

    pools.patch(SECRET, "cloud", json!({"data": {"old": null, "new": "Mg=="}})).await;
    let namespaces = namespaces_of(&pools).await;
    assert_eq!(namespaces.len(), 2);
    for namespace in &namespaces {
        assert_eq!(namespace["metadata"]["labels"]["team"], "ci");
        let copy =
            inside(&pools, name(namespace)).until(SECRET, "cloud", |it| it["data"] == json!({"new": "Mg=="})).await;
        assert_eq!(copy["type"], "example.com/cloud");
    }

    for doomed in [format!("namespace/{}", home.namespace), "secret/cloud".into()] {
        eventually(async || {
            let ran = home.kubectl(&["delete", &doomed, "--dry-run=server"]).await;
            holds(ran.err.contains(&format!("holds {member}, a member of the pool {}/ci", pools.namespace)), ran)
        })
        .await;
    }
    pools.delete(CLAIM, "job").await;
    pools.delete(POOL, "ci").await;
    pools.gone(POOL, "ci").await;
    assert_eq!((namespaces_of(&pools).await, pools.names(SECRET).await), (vec![], vec!["cloud".into()]));
    let log = json!(controller.log()).to_string();
    assert!(!log.contains("forbidden: User") && !log.contains("Mg=="), "{log}");
}

#[tokio::test]
async fn a_copy_that_cannot_be_made_holds_back_no_other_and_a_disowned_member_is_reported_once_its_pool_is_gone() {
    let (plane, config) = (plane().await, config_file());
    let pools = Team::on(&plane).await;
    let (_provisioner, _controller) = (provisioner(&pools), controller(&pools, &pools.kubeconfig, config.path()).await);
    make_pool(&pools, 1, json!({})).await;
    pools.rolled("ci").await;
    let namespace = namespaces_of(&pools).await.remove(0);
    let (home, member) = (inside(&pools, name(&namespace)), tag(&namespace, "member"));

    home.create(SECRET, "a-taken", json!({})).await;
    pools.create(SECRET, "a-taken", json!({"metadata": {"labels": {"clusterpool.rs/copy": "true"}}})).await;
    let copy = ["a-taken", "cloud"].map(|name| json!({"kind": "Secret", "name": name}));
    pools.edit("ci", json!({"memberNamespace": {"copy": copy}})).await;
    pools.rolled("ci").await;
    pools.patch(SECRET, "cloud", json!({"data": {"old": null, "new": "Mg=="}})).await;
    home.until(SECRET, "cloud", |it| it["data"] == json!({"new": "Mg=="})).await;

    pools.kubectl(&["label", "namespace", &home.namespace, "clusterpool.rs/made-for-"]).await.ok();
    pools.says("ci", "MembersHealthy", "NamespaceDisowned", member).await;
    pools.delete(POOL, "ci").await;
    pools.event("MembersOrphaned", member).await;
    assert_eq!(home.names(WIDGET).await, [member]);
}

#[tokio::test]
async fn a_deleted_pool_waits_for_its_namespaces_though_the_kind_of_its_members_is_gone() {
    let (plane, config) = (plane().await, config_file());
    let pools = Team::on(&plane).await;
    let first = controller(&pools, &pools.kubeconfig, config.path()).await;
    make_pool(&pools, 1, json!({"template": {"metadata": {"finalizers": null}}})).await;
    pools.status("ci", json!({"size": 1})).await;
    drop(first);
    let crd = open_crd(WIDGET).metadata.name.unwrap();
    pools.kubectl(&["delete", "crd", &crd]).await.ok();
    pools.delete(POOL, "ci").await;

    let _second = controller(&pools, &pools.kubeconfig, config.path()).await;
    pools.says("ci", "Valid", "Invalid", "is not installed").await;
    assert_eq!(namespaces_of(&pools).await.len(), 1);
    pools.kubectl(&["delete", "namespace", name(&namespaces_of(&pools).await[0])]).await.ok();
    pools.gone(POOL, "ci").await;
}
