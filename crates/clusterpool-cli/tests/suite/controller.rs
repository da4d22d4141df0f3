//! What `controller` adds to the library: flags, logs, and messages when it can't start.

use clusterpool_testing::*;

use crate::binary::*;

#[tokio::test]
async fn feature_gates_reach_the_controller() {
    let team = Team::new().await;
    team.pool("ci", widgets(0, json!({"policyOptions": {"claim-current-first": "true"}}))).await;
    let _controller = team.controller_process(&team.kubeconfig, &["--feature-gates=PoolPolicyAlphaOptions=true"]).await;
    team.says("ci", "Valid", "Valid", "").await;
}

#[tokio::test]
async fn the_most_detailed_log_holds_no_secret() {
    let team = Team::new().await;
    let (controller, _provisioner) =
        (team.controller_process(&team.kubeconfig, &["--log-level=trace"]).await, team.provisioner());
    let tracked = json!({"metadata": {"labels": {"clusterpool.rs/track": "true"}}, "stringData": {"key": "hunter2"}});
    team.create(SECRET, "install", tracked).await;
    let dependency = json!({"apiVersion": "v1", "kind": "Secret", "name": "install", "trackContent": true});
    team.pool("ci", widgets(1, json!({"dependsOn": [dependency]}))).await;
    team.rolled("ci").await;
    team.patch(SECRET, "install", json!({"stringData": {"another": "key"}})).await;
    controller.logs(json!({"verb": "delete", "reason": "Stale"})).await;
    let log = json!(controller.log()).to_string();
    assert!(!log.contains("hunter2") && !log.contains("aHVudGVyMg"));
}

#[tokio::test]
async fn an_unreachable_server_or_a_missing_crd_gives_a_clear_message() {
    let team = Team::new().await;
    let closed = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let closed = Proxy::kubeconfig_for(&format!("http://{closed}"));
    let (silent, empty) = (Proxy::new(&team, |_| Fault::Hang).await, Proxy::new(&team, |_| Fault::Status(404)).await);
    for (kubeconfig, words) in [
        (&closed, "Connection refused"),
        (&silent.kubeconfig, " 500ms"),
        (&empty.kubeconfig, "clusterpool crds | kubectl apply"),
    ] {
        for command in [&["controller"][..], &["claim", "ci"], &["status"], &["release", "job"]] {
            let timeout = if kubeconfig.path() == silent.kubeconfig.path() {
                "--request-timeout=500ms"
            } else {
                "--request-timeout=30s"
            };
            run(team.command(command).arg(timeout).env("KUBECONFIG", kubeconfig.path())).await.fails_with(words);
        }
    }
    run(clusterpool(&["status"]).env("KUBECONFIG", "/no/such/file")).await.fails_with("/no/such/file");
}

#[tokio::test]
async fn bad_settings_are_refused_by_name_before_anything_starts() {
    let file = tempfile::NamedTempFile::new().unwrap();
    for (config, words) in [
        (
            "memberKinds: [{apiVersion: a.io/v1, kind: Box, ready: 'self.status =='}]",
            "expression ready of member kind Box",
        ),
        ("memberKind: []", "unknown field `memberKind`"),
        ("builtInKinds: [Hive]", "ClusterDeployment.hive.openshift.io"),
    ] {
        std::fs::write(&file, config).unwrap();
        run(clusterpool(&["controller", "--config"]).arg(file.path())).await.fails_with(words);
    }
    run(&mut clusterpool(&["controller", "--feature-gates=AllAlfa=true"])).await.fails_with("did you mean AllAlpha");
}

#[tokio::test]
async fn it_listens_on_both_families_and_raises_its_limit_on_open_files() {
    let team = Team::new().await;
    // Each dependency is a watch, and so a connection.
    let mut dependencies = Vec::new();
    for name in (0..40).map(|number| format!("d{number}")) {
        team.create(CONFIG_MAP, &name, json!({})).await;
        dependencies.push(json!({"apiVersion": "v1", "kind": "ConfigMap", "name": name}));
    }
    for (pool, dependencies) in ["a", "b", "c"].into_iter().zip(dependencies.chunks(14)) {
        team.pool(pool, widgets(0, json!({"dependsOn": dependencies}))).await;
    }
    let command =
        team.command(&["controller", "--log-format=json", "--metrics-addr=:0", "--config", &test_data("config.yaml")]);
    let controller = ControllerProcess::start(&mut after_shell("ulimit -S -n 32", &command)).await;
    for pool in ["a", "b", "c"] {
        team.says(pool, "Valid", "Valid", "").await;
    }
    let port = controller.address.rsplit(':').next().unwrap();
    assert_eq!(http_get(format!("http://127.0.0.1:{port}/healthz")).await.0, 200);
    let host_has_ipv6 = std::net::TcpListener::bind("[::1]:0").is_ok();
    assert_eq!(http_get(format!("http://[::1]:{port}/healthz")).await.0 == 200, host_has_ipv6);
}
