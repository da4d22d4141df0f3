//! The metrics and the dashboard, as a real Prometheus sees them.

use std::process::Stdio;

use clusterpool_testing::*;
use tokio::process::Command;

use crate::binary::*;

#[tokio::test]
#[ignore = "needs prometheus and promtool on PATH; .ci/run installs them and runs this"]
async fn a_real_prometheus_finds_the_metrics_clean_and_data_for_every_dashboard_query() {
    let team = Team::new().await;
    let (controller, _provisioner) = (team.controller_process(&team.kubeconfig, &[]).await, team.provisioner());
    team.pool("ci", widgets(1, json!({"sharedLimit": {"name": "aws", "maxSize": 9}}))).await;
    team.rolled("ci").await;
    limit_quota(&team, json!({WIDGET_COUNT: "2"})).await;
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

    team.edit("ci", merged(image("broken"), json!({"size": 1}))).await;

    let dashboard = read_yaml(in_repository("examples/deploy/grafana-dashboard.json"));
    let targets: Vec<_> =
        dashboard["panels"].as_array().unwrap().iter().flat_map(|panel| panel["targets"].as_array().unwrap()).collect();
    assert_eq!(targets.len(), 17);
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
