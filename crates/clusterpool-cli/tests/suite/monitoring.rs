//! Alerts, metrics and the dashboard.

use std::process::Stdio;

use tokio::process::Command;

use crate::{claims::warm, quota, support::*};

const RULE: &str = "ci.clusterpool.rs";

#[tokio::test]
async fn a_pools_prometheus_rule_follows_its_alerts() {
    let (team, controller, _provisioner) =
        warm(0, json!({"alerts": {"throttledFor": "2m", "labels": {"release": "main"}}})).await;
    team.says("ci", "AlertsConfigured", "RuleKept", RULE).await;
    let waits = |seconds: &'static str| move |rule: &Value| rule["spec"]["groups"][0]["rules"][0]["for"] == seconds;
    let rule = team.until(ALERT_RULE, RULE, waits("120s")).await;
    assert_eq!(rule["metadata"]["labels"]["release"], "main");
    assert_eq!(
        controller.log().iter().filter(|line| line["reason"] == "Alerts").count(),
        1,
        "the schema kept it as written"
    );

    team.edit("ci", json!({"alerts": {"throttledFor": "1h"}})).await;
    team.until(ALERT_RULE, RULE, waits("3600s")).await;
    team.delete(ALERT_RULE, RULE).await;
    team.until(ALERT_RULE, RULE, waits("3600s")).await;
    team.edit("ci", json!({"alerts": {"labels": {"not a name": "x"}}})).await;
    team.says("ci", "AlertsConfigured", "Invalid", "not a name").await;
    team.edit("ci", json!({"alerts": null})).await;
    team.gone(ALERT_RULE, RULE).await;
}

#[tokio::test]
async fn without_the_prometheus_rule_crd_a_pool_says_so_and_carries_on() {
    let team = Team::new().await;
    let proxy =
        Proxy::new(
            &team,
            |call| if call.url.contains("monitoring.coreos.com") { Fault::Status(404) } else { Fault::None },
        )
        .await;
    let (_controller, _provisioner) = (proxy.controller(&team, &[]).await, team.provisioner());
    team.pool("ci", widgets(1, json!({"alerts": {}}))).await;
    team.says("ci", "AlertsConfigured", "CrdMissing", "is not installed").await;
    assert_eq!(team.rolled("ci").await["ready"], 1);
}

#[tokio::test]
#[ignore = "needs promtool on PATH; .ci/run installs it and runs this"]
async fn the_alerts_fire_at_their_thresholds_and_labels_stay_text() {
    let alerts = json!({"throttledFor": "5m", "claimWaitingFor": "10m", "rolloutStalledFor": "20m", "labels": {"team": "{{ $value }}"}});
    let (team, _controller, _provisioner) = warm(0, json!({"alerts": alerts})).await;
    let rules = team.until(ALERT_RULE, RULE, |rule| !rule.is_null()).await["spec"].take();

    let series = |name: &str, values: &str| json!({"series": format!("clusterpool_{name}{{clusterpool_namespace=\"{}\",clusterpool_name=\"ci\"}}", team.namespace), "values": values});
    let expect = |index: usize, at: &str, fires: bool| {
        let rule = &rules["groups"][0]["rules"][index];
        let labels = json!({"clusterpool_namespace": team.namespace, "clusterpool_name": "ci", "severity": "warning", "team": "{{ $value }}"});
        let alerts =
            Vec::from_iter(fires.then(|| json!({"exp_labels": labels, "exp_annotations": rule["annotations"]})));
        json!({"alertname": rule["alert"], "eval_time": at, "exp_alerts": alerts})
    };
    let case = |input: &[Value], expected: &[Value]| json!({"interval": "1m", "input_series": input, "alert_rule_test": expected});
    let rollout = |held, deleted| {
        [series("stale_members", "3x40"), series("rollout_held", held), series("stale_members_deleted_total", deleted)]
    };
    let tests = [
        case(
            &[series("throttled_members", "2x9 0x9")],
            &[expect(0, "4m", false), expect(0, "6m", true), expect(0, "12m", false)],
        ),
        case(
            &[series("oldest_pending_claim_timestamp_seconds", "1x14 0x9")],
            &[expect(1, "9m", false), expect(1, "11m", true), expect(1, "20m", false)],
        ),
        case(&rollout("0x40", "0x40"), &[expect(2, "19m", false), expect(2, "21m", true)]),
        case(&rollout("1x40", "0x40"), &[expect(2, "30m", false)]),
        case(&rollout("0x40", "0x14 1x25"), &[expect(2, "30m", false)]),
    ];
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("rules.json"), rules.to_string()).unwrap();
    std::fs::write(folder.path().join("tests.json"), json!({"rule_files": ["rules.json"], "tests": tests}).to_string())
        .unwrap();
    run(Command::new("promtool").args(["test", "rules", "tests.json"]).current_dir(&folder)).await.ok();
}

#[tokio::test]
#[ignore = "needs prometheus and promtool on PATH; .ci/run installs them and runs this"]
async fn a_real_prometheus_finds_the_metrics_clean_and_data_for_every_dashboard_query() {
    let (team, controller, _provisioner) = warm(1, json!({})).await;
    quota::limit(&team, json!({quota::COUNT: "2"})).await;
    let folder = tempfile::tempdir().unwrap();
    let job = json!({"job_name": "clusterpool", "scrape_interval": "200ms", "static_configs": [{"targets": [controller.address]}]});
    std::fs::write(folder.path().join("prometheus.yml"), json!({"scrape_configs": [job]}).to_string()).unwrap();
    let address = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let mut prometheus = Command::new("prometheus");
    prometheus.args([
        "--config.file=prometheus.yml",
        "--storage.tsdb.path=data",
        &format!("--web.listen-address={address}"),
    ]);
    let _prometheus = prometheus.current_dir(&folder).stderr(Stdio::null()).kill_on_drop(true).spawn().unwrap();
    let has_data = async |query: &str| {
        let encoded: String = query.bytes().map(|byte| format!("%{byte:02x}")).collect::<Vec<_>>().concat();
        eventually(async || {
            let body = http_get(format!("http://{address}/api/v1/query?query={encoded}")).await.1;
            let value =
                serde_json::from_str::<Value>(&body).unwrap_or_default()["data"]["result"][0]["value"][1].clone();
            holds(text(&value).parse::<f64>().is_ok_and(f64::is_finite), (query, body))
        })
        .await;
    };
    has_data("clusterpool_stale_members_deleted_total == 0").await;

    team.edit("ci", image("two")).await;
    team.rolled("ci").await;
    team.claim("job", "ci").await;
    team.bound("job").await;
    team.edit("ci", json!({"size": 3})).await;
    has_data("clusterpool_throttled_members > 0").await;

    let dashboard = read_yaml(in_repository("examples/deploy/grafana-dashboard.json"));
    let targets: Vec<_> =
        dashboard["panels"].as_array().unwrap().iter().flat_map(|panel| panel["targets"].as_array().unwrap()).collect();
    assert_eq!(targets.len(), 10);
    for target in targets {
        has_data(
            &text(&target["expr"]).replace("$namespace", ".+").replace("$pool", ".+").replace("$__rate_interval", "5m"),
        )
        .await;
    }
    std::fs::write(folder.path().join("scrape"), controller.get("/metrics").await.1).unwrap();
    let scrape = std::fs::File::open(folder.path().join("scrape")).unwrap();
    let checked = run(Command::new("promtool").args(["check", "metrics"]).stdin(scrape)).await;
    assert_eq!((checked.code, checked.err.trim()), (Some(0), ""));
}
