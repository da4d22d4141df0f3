//! Views that are missing, old or forbidden, and watches that are no longer needed.

use std::{path::Path, time::Duration};

use clusterpool::{LeaderElection, kinds::CelKind};
use clusterpool_testing::*;
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::{Api, api::DeleteParams};

async fn readiness_becomes(controller: &Controller, wanted: bool) {
    eventually(async || holds(controller.readiness().is_ready() == wanted, ("readiness is not", wanted))).await;
}

#[tokio::test]
async fn a_running_controller_follows_a_restore_of_etcd() {
    let mut plane = own_plane().await;
    let team = Team::on(&plane).await;
    let (controller, provisioner) = (team.controller().await, team.provisioner());
    team.pool("ci", widgets(2, json!({}))).await;
    team.rolled("ci").await;
    let (data, folder) = (plane.kubeconfig_path().with_file_name("etcd"), tempfile::tempdir().unwrap());
    let snapshot = folder.path().join("etcd");
    let copy =
        async |from: &Path, to: &Path| run(command("cp", &team.kubeconfig).arg("-R").args([from, to])).await.ok();
    plane.stop();
    copy(&data, &snapshot).await;
    plane.resume().await.unwrap();

    // These put the controller's resourceVersions far beyond the snapshot's.
    for number in 0..300 {
        team.create(CONFIG_MAP, &format!("c{number}"), json!({})).await;
    }
    team.claim("undone", "ci").await;
    let member = team.bound("undone").await;
    plane.stop();
    drop(provisioner);
    readiness_becomes(&controller, false).await;
    std::fs::remove_dir_all(&data).unwrap();
    copy(&snapshot, &data).await;
    plane.resume().await.unwrap();

    let _provisioner = team.provisioner();
    team.claim("after", "ci").await;
    assert_ne!(team.bound("after").await, member, "it has had a holder, though the snapshot has no mark");
    team.gone(WIDGET, &member).await;
    team.status("ci", json!({"ready": 2, "claimed": 1})).await;
    team.count(WIDGET, 3).await;
    readiness_becomes(&controller, true).await;
}

#[tokio::test]
async fn pools_drain_when_the_crds_are_deleted() {
    let plane = own_plane().await;
    let team = Team::on(&plane).await;
    let (_controller, _provisioner) = (team.controller().await, team.provisioner());
    team.pool("ci", widgets(2, json!({"template": {"metadata": {"finalizers": ["example.com/teardown"]}}}))).await;
    team.claim("job", "ci").await;
    team.bound("job").await;
    team.status("ci", json!({"ready": 2, "claimed": 1})).await;

    let crds = Api::<CustomResourceDefinition>::all(team.client.clone());
    let gone = async |crd| eventually(async || holds(crds.get_opt(crd).await.unwrap().is_none(), crd)).await;
    let (pools, claims) = ("clusterpools.clusterpool.rs", "clusterclaims.clusterpool.rs");
    for crd in [pools, claims] {
        crds.delete(crd, &DeleteParams::default()).await.unwrap();
    }
    gone(claims).await;
    for member in team.names(WIDGET).await {
        team.until(WIDGET, &member, |member| member["metadata"]["deletionTimestamp"].is_string()).await;
        team.patch(WIDGET, &member, json!({"metadata": {"finalizers": null}})).await;
    }
    gone(pools).await;
    assert!(team.list(WIDGET).await.is_empty());
}

#[tokio::test]
async fn a_standby_keeps_no_watch_for_a_pool_that_has_gone() {
    let team = Team::new().await;
    let replica = |identity| {
        let election = LeaderElection::new(&team.namespace, "lease").identity(identity).duration(PATIENCE);
        team.controller_builder().adjust(|controller| controller.leader_election(election))
    };
    let leader = replica("leader").start().await;
    leader.reaches("leader", "", 1).await;
    let proxy = Proxy::new(&team, |_| Fault::None).await;
    let standby = replica("standby").kubeconfig(proxy.kubeconfig.path()).start().await;
    let watches = async |wanted| {
        let open = || proxy.count(|call| call.is_watch() && call.is_open() && call.url.contains("configmaps"));
        eventually(async || holds(open() == wanted, ("open watches", open()))).await;
    };
    let pools = ["a", "b", "c"];
    for pool in pools {
        team.pool(pool, widgets(0, json!({"dependsOn": [{"apiVersion": "v1", "kind": "ConfigMap", "name": pool}]})))
            .await;
    }
    watches(3).await;
    for pool in pools {
        team.delete(POOL, pool).await;
    }
    watches(0).await;
    assert_eq!(standby.metric("leader", "").await, Some(0));
}

#[tokio::test]
async fn the_right_to_list_without_the_right_to_watch_backs_off() {
    let team = Team::new().await;
    let is_watch = |call: &Call| call.is_watch() && call.url.contains("widgets");
    let proxy = Proxy::new(&team, move |call| if is_watch(call) { Fault::Status(403) } else { Fault::None }).await;
    let _controller = proxy.controller(&team).await;
    team.pool("ci", widgets(0, json!({}))).await;
    team.says("ci", "Valid", "Invalid", "cannot watch Widget").await;
    let writes = proxy.count(Call::is_write);
    proxy.sees(5, is_watch).await;

    let tries = proxy.times(is_watch);
    assert!(tries[4] - tries[3] >= Duration::from_secs(2), "{tries:?}");
    assert_eq!(proxy.count(|call| call.is("GET", "widgets?") && !call.is_watch()), 1, "lists");
    assert!(proxy.count(Call::is_write) <= writes + 1, "the status flaps");
}

#[tokio::test]
async fn revoked_rights_keep_the_counts_and_end_readiness() {
    let team = Team::new().await;
    let (history, _provisioner) = (team.history().await, team.provisioner());
    let account = team.account("controller", all_rights_to(&["*"])).await;
    // Rights are checked as a watch is renewed, which a short timeout makes frequent.
    let builder = team.controller_builder().adjust(|controller| controller.request_timeout(Duration::from_secs(2)));
    let controller = builder.kubeconfig(account.path()).start().await;
    team.pool("ci", widgets(2, json!({}))).await;
    team.claim("job", "ci").await;
    let member = team.bound("job").await;
    let counts = json!({"size": 2, "ready": 2, "claimed": 1});
    team.status("ci", counts.clone()).await;

    let own = ["clusterpools", "clusterpools/status", "clusterclaims", "clusterclaims/status"];
    team.patch(ROLE, "controller", json!({"rules": all_rights_to(&own)})).await;
    assert_eq!(team.says("ci", "MembersHealthy", "MembersUnknown", "").await["status"], "Unknown");
    team.says("ci", "Valid", "Invalid", "forbidden").await;
    let status = team.get(POOL, "ci").await["status"].take();
    assert!(matches(&status, &counts), "{status}");
    assert_ne!(controller.metric("members", "claimed").await, Some(0));

    team.patch(ROLE, "controller", json!({"rules": []})).await;
    readiness_becomes(&controller, false).await;
    team.patch(ROLE, "controller", json!({"rules": all_rights_to(&["*"])})).await;
    readiness_becomes(&controller, true).await;
    team.rolled("ci").await;
    assert_eq!(team.bound("job").await, member);
    let summary = history.judge().await;
    assert_eq!((summary.created, summary.deleted.len()), (3, 0));
}

#[tokio::test]
async fn a_create_that_is_rate_limited_waits_as_long_as_it_is_told() {
    const WAIT: Duration = Duration::from_secs(6);
    let team = Team::new().await;
    let is_create = |call: &Call| call.is("POST", "widgets");
    let mut limit = Some(Fault::RetryAfter(WAIT));
    let proxy = Proxy::new(&team, move |call| limit.take_if(|_| is_create(call)).unwrap_or(Fault::None)).await;
    let (_controller, _provisioner) = (proxy.controller(&team).await, team.provisioner());
    team.pool("ci", widgets(1, json!({}))).await;
    team.says("ci", "Progressing", "RateLimited", "Too many requests").await;
    team.rolled("ci").await;
    let tries = proxy.times(is_create);
    assert!(tries.len() == 2 && tries[1] - tries[0] >= WAIT, "{tries:?}");
}

#[tokio::test]
async fn the_search_for_a_kind_that_is_not_installed_ends_with_its_last_pool() {
    let team = Team::new().await;
    let (member, clock, companion, rule) = ("absent.example.com/v1", "clock.example.com/v1", "/api/v2", ALERT_RULE.0);
    let proxy =
        Proxy::new(&team, move |call| if call.url.contains(rule) { Fault::Status(404) } else { Fault::None }).await;
    let template = |api_version| json!({"apiVersion": api_version, "kind": "Widget"});
    let kind = |api_version| {
        CelKind::new(serde_json::from_value(merged(template(api_version), json!({"ready": "true"}))).unwrap()).unwrap()
    };
    let builder = team.controller_builder().config(|config| config.member_kind(kind(member)).member_kind(kind(clock)));
    let _controller = builder.kubeconfig(proxy.kubeconfig.path()).start().await;
    let mistyped = merged(config_map("$(MEMBER_NAME)", false), json!({"object": {"apiVersion": "v2"}}));
    team.pool("clock", json!({"size": 0, "template": template(clock)})).await;
    team.pool("member", json!({"size": 0, "template": template(member)})).await;
    team.pool("others", widgets(0, json!({"companions": [mistyped], "alerts": {}}))).await;
    for sought in [member, companion, rule] {
        proxy.sees(2, |call| call.url.contains(sought)).await;
    }
    for pool in ["member", "others"] {
        team.delete(POOL, pool).await;
        team.gone(POOL, pool).await;
    }

    // The search that goes on began first, so it is about as slow as any that should have ended.
    let is_tick = |call: &Call| call.url.contains(clock);
    let searches = || [member, companion, rule].map(|sought| proxy.count(|call| call.url.contains(sought)));
    proxy.sees(proxy.count(is_tick) + 2, is_tick).await;
    let before = searches();
    proxy.sees(proxy.count(is_tick) + 4, is_tick).await;
    assert_eq!(searches(), before);
}
