//! The Helm chart. No kubelet runs here, so the test starts the binary with the Deployment's own arguments and token.

use clusterpool_testing::*;

use crate::binary::*;

#[tokio::test]
async fn the_charts_crds_are_those_of_the_code() {
    let stored = std::fs::read_to_string(in_repository("examples/deploy/chart/crds/crds.yaml")).unwrap();
    let current = run(&mut clusterpool(&["crds"])).await.ok();
    assert!(
        stored == current,
        "the CRDs have changed. If the change breaks nobody, write `clusterpool crds` to the chart"
    );
}

#[tokio::test]
#[ignore = "needs helm on PATH; .ci/run installs it and runs this"]
async fn the_chart_installs_and_its_rights_are_enough_in_both_modes() {
    let plane = clusterpool_local::ControlPlane::start().await.unwrap();
    plane.install([WIDGET, ("monitoring.coreos.com/v1", "ServiceMonitor")].map(open_crd)).await.unwrap();
    let (chart, folder) = (in_repository("examples/deploy/chart"), tempfile::tempdir().unwrap());
    let widget = merged(read_yaml(test_data("config.yaml"))["memberKinds"][0].take(), json!({"resource": "widgets"}));

    for single in [true, false] {
        let (home, other) = (Team::on(&plane).await, Team::on(&plane).await);
        let values = json!({"singleNamespace": single, "builtInKinds": ["Cluster.cluster.x-k8s.io"], "memberKinds": [widget], "serviceMonitor": {"enabled": true}, "maxPoolSize": single.then_some(1_000_000)});
        let [values_file, config, kubeconfig] =
            ["values.json", "config.yaml", "kubeconfig"].map(|name| folder.path().join(name));
        std::fs::write(&values_file, values.to_string()).unwrap();
        home.kubectl(&["label", "namespace", &home.namespace, "pod-security.kubernetes.io/warn=restricted"]).await.ok();
        for arguments in [&["lint", "--strict"][..], &["install", "pools"]] {
            let ran = run(home
                .tool("helm")
                .env("HOME", folder.path())
                .args(arguments)
                .arg(&chart)
                .arg("-f")
                .arg(&values_file))
            .await;
            assert!(ran.code == Some(0) && !ran.err.contains("PodSecurity"), "{ran:?}");
        }
        home.count(("monitoring.coreos.com/v1", "ServiceMonitor"), 1).await;

        let deployment = home.get(("apps/v1", "Deployment"), "pools-clusterpool").await;
        assert_eq!(deployment["spec"]["replicas"], 2);
        std::fs::write(&config, text(&home.get(CONFIG_MAP, "pools-clusterpool").await["data"]["config.yaml"])).unwrap();
        home.delete(CONFIG_MAP, "pools-clusterpool").await;
        let token = home.kubectl(&["create", "token", "pools-clusterpool"]).await.ok();
        let mut access = read_yaml(plane.kubeconfig_path());
        access["users"][0]["user"] = json!({"token": token.trim()});
        std::fs::write(&kubeconfig, access.to_string()).unwrap();

        let arguments = deployment["spec"]["template"]["spec"]["containers"][0]["args"].as_array().unwrap().iter();
        let arguments = arguments.map(|it| {
            text(it).replace("/etc/clusterpool/config.yaml", config.to_str().unwrap()).replace(":8080", "127.0.0.1:0")
        });
        let controller =
            ControllerProcess::start(clusterpool(&[]).args(arguments).env("KUBECONFIG", &kubeconfig)).await;
        lifecycle(if single { &home } else { &other }, async {}).await;
        home.pool("huge", widgets(1_000_001, json!({}))).await;
        home.says("huge", "Valid", "Invalid", if single { "maxPoolSize (1000000)" } else { "maxPoolSize (50000)" })
            .await;
        let log = json!(controller.log()).to_string();
        assert!(!log.contains("forbidden"), "{log}");

        let account = Team { kubeconfig, ..other };
        let can = async |what: &str| {
            account.kubectl(&[&["auth", "can-i"], &what.split(' ').collect::<Vec<_>>()[..]].concat()).await.out.trim()
                == "yes"
        };
        assert_eq!(can("create widgets").await, !single);
        assert!(
            !can("create pods").await
                && !can("delete clusterpools").await
                && !can("create clusterdeployments.hive.openshift.io").await
        );
    }
}

async fn render(values: &str) -> Ran {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("values.yaml"), values).unwrap();
    let mut helm = command("helm", "/dev/null".as_ref());
    helm.args(["template", "-f", "values.yaml"]).arg(in_repository("examples/deploy/chart"));
    run(helm.current_dir(&folder).env("HOME", folder.path())).await
}

#[tokio::test]
#[ignore = "needs helm on PATH; .ci/run installs it and runs this"]
async fn the_chart_keeps_a_numeric_tag_whole_and_adds_to_kubernetes_own_roles() {
    let rendered = render("{image: {tag: 20261225}, kamajiSleeps: true}").await.ok();
    for words in ["clusterpool:20261225\"", "kamajiSleeps: true", "aggregate-to-view", "aggregate-to-edit"] {
        assert!(rendered.contains(words), "{words} is not in {rendered}");
    }
    assert!(!rendered.contains("aggregate-to-admin") && !rendered.contains("memberAccess"));
    let least = "subjects: false, companionKinds: [], dependencyKinds: []";
    assert!(!render(&format!("{{{least}}}")).await.ok().contains("secrets"));
    let with_access = render(&format!("{{{least}, memberAccess: true}}")).await.ok();
    assert!(!with_access.contains("namespaces") && !with_access.contains("claimer"));
    render("{claimsFrom: true, singleNamespace: true}").await.fails_with("unset singleNamespace");
    assert!(with_access.contains("secrets") && with_access.contains("memberAccess: true"));
    assert!(render("aggregateRoles: {adminWritesPools: true}").await.ok().contains("aggregate-to-admin"));
    assert!(!render("singleNamespace: true").await.ok().contains("ClusterRole"));
    render("image: {tag: 1.10}").await.fails_with("tag");
}

#[tokio::test]
#[ignore = "needs helm on PATH; .ci/run installs it and runs this"]
async fn the_chart_names_a_value_that_is_misspelt_or_of_the_wrong_type() {
    for (values, words) in [
        ("replica: 3", "replica"),
        ("replicas: two", "replicas"),
        ("maxPoolSize: -1", "maxPoolSize"),
        ("image: {repo: example.com/pools}", "repo"),
        ("builtInKinds: [Cluster]", "builtInKinds"),
        ("companionKinds: [{apiGroup: apps, kind: Deployment, resource: deployments}]", "apiGroup"),
        ("memberKinds: [{apiVersion: example.com/v1, kind: Widget, ready: 'true'}]", "resource"),
        ("serviceMonitor: {interval: 30}", "interval"),
        ("resources: {limit: {memory: 1Gi}}", "limit"),
        ("nodeSelector: {spot: true}", "spot"),
    ] {
        render(values).await.fails_with(words);
    }
    assert!(render("{global: {team: a}, enabled: true, replicas: '3'}").await.ok().contains("replicas: 3"));
}
