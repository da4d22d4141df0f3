//! The health checks that we ship for Flux and Argo CD, on statuses that the controller wrote.

use clusterpool_testing::*;

/// One pool through its life, each time with the health that it should show.
async fn pool_through_its_life() -> Vec<(&'static str, Value)> {
    let team = Team::new().await;
    let _controller = team.controller().await;
    let pool = team.create(POOL, "ci", json!({"spec": widgets(1, json!({}))})).await;
    let mut seen = vec![("Progressing", merged(pool, json!({"status": {}})))];
    let mut note = async |health, reason| {
        team.says("ci", "Progressing", reason, "").await;
        seen.push((health, team.get(POOL, "ci").await));
    };
    note("Progressing", "WaitingForMembers").await;
    team.set_status(WIDGET, name(&team.count(WIDGET, 1).await[0]), json!({"phase": "Running"})).await;
    note("Healthy", "Complete").await;
    team.claim("job", "ci").await;
    note("Healthy", "WaitingForMembers").await;
    team.edit("ci", image("two")).await;
    note("Progressing", "WaitingForMembers").await;
    team.edit("ci", json!({"rollout": {"paused": true}})).await;
    note("Suspended", "Paused").await;
    team.edit("ci", json!({"policyOptions": {"no-such-option": "true"}})).await;
    note("Degraded", "Invalid").await;
    seen
}

#[cfg(feature = "cel")]
#[tokio::test]
async fn flux_sees_a_pool_as_healthy_through_a_claim_and_as_failed_when_it_is_invalid() {
    let check = read_yaml(in_repository("examples/deploy/gitops/flux.yaml"))["healthCheckExprs"][0].take();
    for (wanted, pool) in pool_through_its_life().await {
        let holds = |expression: &&str| {
            let mut context = cel::Context::default();
            for field in ["metadata", "status"] {
                context.add_variable(field, &pool[field]).unwrap();
            }
            cel::Program::compile(text(&check[expression])).unwrap().execute(&context).unwrap() == true.into()
        };
        let verdict = ["inProgress", "failed", "current"].into_iter().find(holds).unwrap_or("inProgress");
        let expected = match wanted {
            "Progressing" => "inProgress",
            "Degraded" => "failed",
            _ => "current",
        };
        assert_eq!(verdict, expected, "{pool}");
    }
}

fn as_lua(value: &Value) -> String {
    let table = |entries: Vec<String>| format!("{{{}}}", entries.join(", "));
    match value {
        Value::Null => "nil".into(),
        Value::Array(items) => table(items.iter().map(as_lua).collect()),
        Value::Object(fields) => {
            table(fields.iter().map(|(key, field)| format!("[{}] = {}", json!(key), as_lua(field))).collect())
        }
        other => other.to_string(),
    }
}

#[tokio::test]
#[ignore = "needs lua5.1 on PATH; .ci/run installs it and runs this"]
async fn argo_cd_sees_a_pool_as_healthy_through_a_claim_and_as_degraded_when_it_is_invalid() {
    let settings = read_yaml(in_repository("examples/deploy/gitops/argocd.yaml"));
    let script = text(&settings["data"]["resource.customizations.health.clusterpool.rs_ClusterPool"]);
    for (wanted, pool) in pool_through_its_life().await {
        let program = format!("obj = {}\nprint((function()\n{script}\nend)().status)", as_lua(&pool));
        let ran = tokio::process::Command::new("lua5.1").args(["-e", &program]).output().await.unwrap();
        assert_eq!(String::from_utf8_lossy(&ran.stdout).trim(), wanted, "{ran:?}");
    }
}
