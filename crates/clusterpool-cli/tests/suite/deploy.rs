//! The Helm chart.

use clusterpool_local::ControlPlane;
use clusterpool_testing::*;

use crate::{binary::*, helm::*};

const BINARY: &str = env!("CARGO_BIN_EXE_clusterpool");
const SERVICE_MONITOR: Kind = ("monitoring.coreos.com/v1", "ServiceMonitor");

async fn can(team: &Team, what: &str) -> bool {
    let arguments: Vec<_> = ["auth", "can-i"].into_iter().chain(what.split(' ')).collect();
    team.kubectl(&arguments).await.out.trim() == "yes"
}

#[tokio::test]
#[ignore = "needs helm on PATH; .ci/run installs it and runs this"]
async fn the_chart_installs_and_its_rights_are_enough_in_both_modes() {
    let plane = ControlPlane::start().await.unwrap();
    plane.install([WIDGET, SERVICE_MONITOR].map(open_crd)).await.unwrap();

    // The second release finds the CRDs of the first.
    for single in [true, false] {
        let (release, other) = (Release::new(Team::on(&plane).await), Team::on(&plane).await);
        let home = &release.home;
        let values = widget_values(json!({"singleNamespace": single, "maxPoolSize": single.then_some(1_000_000)}));
        home.kubectl(&["label", "namespace", &home.namespace, "pod-security.kubernetes.io/warn=restricted"]).await.ok();
        release.with_chart(&["lint", "--strict"], &chart(), &values).await.ok();
        let ran = release.install(&values).await;
        assert!(ran.code == Some(0) && !ran.err.contains("PodSecurity"), "{ran:?}");
        home.count(SERVICE_MONITOR, 1).await;
        assert_eq!(home.get(DEPLOYMENT, FULL_NAME).await["spec"]["replicas"], 2);

        let controller = release.start_controller(BINARY).await;
        home.delete(CONFIG_MAP, FULL_NAME).await;
        lifecycle(if single { home } else { &other }, async {}).await;
        home.pool("huge", widgets(1_000_001, json!({}))).await;
        home.says("huge", "Valid", "Invalid", if single { "maxPoolSize (1000000)" } else { "maxPoolSize (50000)" })
            .await;
        let log = json!(controller.log()).to_string();
        assert!(!log.contains("forbidden"), "{log}");

        let account = Team { kubeconfig: release.kubeconfig().await, ..other };
        assert_eq!(can(&account, "create widgets").await, !single);
        for what in ["create pods", "delete clusterpools", "create clusterdeployments.hive.openshift.io"] {
            assert!(!can(&account, what).await, "the controller can {what}");
        }
    }
}

#[tokio::test]
#[ignore = "needs helm on PATH; .ci/run installs it and runs this"]
async fn the_chart_takes_over_and_upgrades_older_crds_and_never_deletes_them() {
    let plane = ControlPlane::start().await.unwrap();
    let (release, defaults) = (Release::new(Team::on(&plane).await), json!({}));
    let (team, older_crds) = (&release.home, std::fs::read_to_string(test_data("crds-0.1.1.yaml")).unwrap());
    apply_crds(team, &older_crds).await;
    team.pool("ci", widgets(1, json!({}))).await;

    release.install(&json!({"installCRDs": false})).await.ok();
    release.upgrade(&defaults).await.fails_with("clusterpools.clusterpool.rs");
    assert!(!has_current_crds(team).await);
    release.upgrade_and_take_crds(&defaults).await.ok();
    assert!(has_current_crds(team).await);
    release.upgrade(&defaults).await.ok();
    assert!(release.helm(&["get", "manifest", "pools"]).await.ok().contains("CustomResourceDefinition"));

    release.upgrade(&json!({"installCRDs": false})).await.ok();
    release.upgrade(&defaults).await.ok();
    release.helm(&["uninstall", "pools"]).await.ok();
    assert_eq!(team.names(POOL).await, ["ci"]);
    Release::new(Team::on(&plane).await).install(&defaults).await.ok();
}

#[tokio::test]
#[ignore = "needs helm on PATH; .ci/run installs it and runs this"]
async fn a_namespaces_admin_can_install_a_release_with_no_cluster_wide_objects() {
    let team = Team::new().await;
    let admin = team.account("admin", all_rights_to(&["*"])).await;
    let release = Release::new(Team { kubeconfig: admin.path().into(), ..team });
    let values = json!({"singleNamespace": true, "installCRDs": false, "protectCredentials": false});
    release.install(&values).await.ok();
    release.upgrade(&values).await.ok();
}

#[tokio::test]
#[ignore = "needs helm on PATH; .ci/run installs it and runs this"]
async fn beside_hive_the_chart_needs_a_domain_that_leaves_hive_its_names() {
    let plane = ControlPlane::start().await.unwrap();
    plane.install([WIDGET, (HIVE.0, "ClusterClaim"), (HIVE.0, "ClusterPool")].map(open_crd)).await.unwrap();
    let release = Release::new(Team::on(&plane).await);
    let team = &release.home;
    for values in [json!({}), json!({"domain": "example.com"}), json!({"domain": "hive.openshift.io"})] {
        release.install(&values).await.fails_with("Set the value domain");
    }
    release.install(&widget_values(json!({"domain": "pools.example.com"}))).await.ok();
    assert!(!release.helm(&["get", "manifest", "pools"]).await.ok().contains("clusterpool.rs"));

    let (_controller, _provisioner) = (release.start_controller(BINARY).await, team.provisioner());
    team.create(("pools.example.com/v1alpha1", "ClusterPool"), "ci", json!({"spec": widgets(1, json!({}))})).await;
    team.run(&["--domain=pools.example.com", "claim", "ci", "--name", "ours"]).await.ok();
    team.create((HIVE.0, "ClusterClaim"), "hives", json!({})).await;
    let listed = team.kubectl(&["get", "clusterclaims", "-oname"]).await.ok();
    assert_eq!(listed.trim(), "clusterclaim.hive.openshift.io/hives");

    // An upgrade that forgets the value would abandon the pool, and take Hive's names after all.
    release.upgrade(&widget_values(json!({}))).await.fails_with("Set domain=pools.example.com");
}

#[tokio::test]
#[ignore = "needs helm on PATH; .ci/run installs it and runs this"]
async fn a_release_from_before_hive_came_can_be_upgraded_and_only_readers_of_secrets_read_pools() {
    let mut plane = ControlPlane::start().await.unwrap();
    plane.run_controllers(&["clusterrole-aggregation"]).await.unwrap();
    let release = Release::new(Team::on(&plane).await);
    release.install(&json!({})).await.ok();
    plane.install([open_crd((HIVE.0, "ClusterClaim"))]).await.unwrap();
    release.upgrade(&json!({"claimsFrom": true})).await.ok();

    let team = &release.home;
    let claimer = format!("{}:{FULL_NAME}:claimer", team.namespace);
    for (user, role, reads_secrets) in
        [("admin", "admin", true), ("editor", "edit", true), ("viewer", "view", false), ("job", &claimer, false)]
    {
        team.kubectl(&["create", "rolebinding", user, "--clusterrole", role, "--user", user]).await.ok();
        let may_list = async |what: &str| can(team, &format!("list {what} --as {user}")).await;
        eventually(async || holds(may_list("clusterclaims.clusterpool.rs").await, user)).await;
        eventually(async || holds(may_list("clusterpools.clusterpool.rs").await == reads_secrets, user)).await;
        assert_eq!(may_list("secrets").await, reads_secrets, "{user}");
    }
}

#[tokio::test]
#[ignore = "needs helm on PATH; .ci/run installs it and runs this"]
async fn the_chart_makes_a_service_monitor_where_that_kind_exists_unless_told_otherwise() {
    let has_monitor =
        async |values: &str, flags: &[&str]| render_with(values, flags).await.ok().contains("kind: ServiceMonitor");
    let with_operator = ["--api-versions=monitoring.coreos.com/v1/ServiceMonitor"];
    assert!(has_monitor("{}", &with_operator).await);
    assert!(!has_monitor("{}", &[]).await);
    assert!(has_monitor("serviceMonitor: {enabled: true}", &[]).await);
    assert!(!has_monitor("serviceMonitor: {enabled: false}", &with_operator).await);
}

async fn render(values: &str) -> Ran {
    render_with(values, &[]).await
}

async fn render_with(values: &str, flags: &[&str]) -> Ran {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("values.yaml"), values).unwrap();
    let mut helm = command("helm", "/dev/null".as_ref());
    helm.args(["template", "-f", "values.yaml"]).arg(chart()).args(flags);
    run(helm.current_dir(&folder).env("HOME", folder.path())).await
}

#[tokio::test]
#[ignore = "needs helm on PATH; .ci/run installs it and runs this"]
async fn the_chart_keeps_a_numeric_tag_whole_and_adds_to_kubernetes_own_roles() {
    let rendered = render("{image: {tag: 20261225}, kamajiSleeps: true}").await.ok();
    for words in ["clusterpool:20261225\"", "kamajiSleeps: true", "aggregate-to-view", "aggregate-to-edit"] {
        assert!(rendered.contains(words), "{words} is not in {rendered}");
    }
    assert!(!rendered.contains("aggregate-to-admin") && !rendered.contains("memberAccess:"));
    let least =
        "installCRDs: false, protectCredentials: false, subjects: false, companionKinds: [], dependencyKinds: []";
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
        ("domain: Pools", "domain"),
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

#[tokio::test]
#[ignore = "needs helm on PATH; .ci/run installs it and runs this"]
async fn the_values_for_the_pod_reach_it_as_they_were_typed_and_the_notes_say_what_comes_next() {
    const BUDGET: Kind = ("policy/v1", "PodDisruptionBudget");
    let release = Release::new(Team::new().await);
    let (home, odd) = (&release.home, json!({"example.com/note": "a: {{ .b }}\n\"c\""}));
    let env = json!([{"name": "HTTPS_PROXY", "value": "http://127.0.0.1:1"}]);
    let term = json!({"matchExpressions": [{"key": "zone", "operator": "Exists"}]});
    let affinity =
        json!({"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [term]}}});
    let confined = json!({"singleNamespace": true, "installCRDs": false, "protectCredentials": false});
    let values = json!({
        "env": env, "podAnnotations": odd, "serviceAccount": {"annotations": odd}, "affinity": affinity,
        "priorityClassName": "high", "logLevel": "debug",
    });
    let notes = release.install(&merged(confined.clone(), values)).await.ok();

    assert!(notes.contains(&format!("clusterpool exec -n {} ci", home.namespace)), "{notes}");
    let pod = home.get(DEPLOYMENT, FULL_NAME).await["spec"]["template"].take();
    let wanted = json!({"metadata": {"annotations": odd}, "spec": {"affinity": affinity, "priorityClassName": "high"}});
    assert!(matches(&pod, &wanted) && pod["spec"]["containers"][0]["env"] == env, "{pod}");
    assert!(pod["metadata"]["annotations"]["checksum/config"].is_string());
    assert!(release.arguments().await.contains(&"--log-level=debug".into()));
    assert!(matches(&home.get(("v1", "ServiceAccount"), FULL_NAME).await["metadata"]["annotations"], &odd));
    assert_eq!(home.get(BUDGET, FULL_NAME).await["spec"]["selector"]["matchLabels"], pod["metadata"]["labels"]);

    release.upgrade(&merged(confined, json!({"replicas": 1}))).await.ok();
    home.gone(BUDGET, FULL_NAME).await;
}
