//! Two pools that share a limit, or a real ResourceQuota.

use clusterpool_testing::*;

use crate::binary::*;

fn sharing(size: u32, max_size: u32) -> Value {
    let template = json!({"metadata": {"finalizers": ["test.example.com/hold"]}});
    widgets(size, json!({"sharedLimit": {"name": "aws", "maxSize": max_size}, "template": template}))
}

async fn deleting(team: &Team) -> Vec<String> {
    let widgets = team.list(WIDGET).await;
    widgets.iter().filter(|it| it["metadata"]["deletionTimestamp"].is_string()).map(|it| name(it).into()).collect()
}

async fn finish_deletions(team: &Team) {
    for member in deleting(team).await {
        team.patch(WIDGET, &member, json!({"metadata": {"finalizers": null}})).await;
    }
}

/// There is room for three members, and the pool `idle` has them all.
async fn a_claim_costs_one_member_and_steady_claims_cost_none(team: &Team, max_size: u32) {
    let (controller, _provisioner) = (team.controller().await, team.provisioner());
    team.pool("idle", sharing(3, max_size)).await;
    team.rolled("idle").await;
    team.pool("ci", sharing(0, max_size)).await;
    team.claim("job", "ci").await;
    team.says("idle", "Progressing", "WaitingForCapacity", "for a claim of pool ci").await;
    team.event("DeletedGivenUp", "claim job waits in pool ci").await;
    controller.kill().await;

    // A member that takes this long to go counts as stuck, which is later than any wait for quota ends.
    let controller = team.controller().await;
    team.edit("idle", json!({"provisionTimeout": "6s"})).await;
    team.says("idle", "MembersHealthy", "DeletionStuck", "").await;
    team.edit("idle", json!({"provisionTimeout": "1h"})).await;
    team.told("job", if max_size == 3 { "PoolAtCapacity" } else { "PoolThrottled" }, "has given up a member").await;
    assert_eq!(deleting(team).await.len(), 1);
    assert!(team.run(&["status"]).await.ok().contains(&format!("/aws: 3 of {max_size} members")));
    controller.reaches("shared_limit_members", "clusterpool_name=\"ci\"", 3).await;
    finish_deletions(team).await;
    team.bound("job").await;
    assert!(team.status("idle", json!({"ready": 2, "deleting": 0})).await["backoff"].is_null());

    // From here on, each pool always has a claim that waits.
    let mut queue = std::collections::VecDeque::from(["job".to_owned()]);
    let mut claim = async |number: usize| {
        let name = format!("c{number:02}");
        team.claim(&name, if number < 3 || number.is_multiple_of(2) { "idle" } else { "ci" }).await;
        queue.push_back(name);
        if number > 6 { queue.pop_front() } else { None }
    };
    for number in 0..14 {
        if let Some(oldest) = claim(number).await {
            let member = team.bound(&oldest).await;
            team.delete(CLAIM, &oldest).await;
            team.until(WIDGET, &member, |it| it["metadata"]["deletionTimestamp"].is_string()).await;
            finish_deletions(team).await;
        }
        assert!(team.list(WIDGET).await.len() <= 3);
    }
    assert_eq!(controller.metric("members_deleted_total", "reason=\"GivenUp\"").await, Some(0));
}

#[tokio::test]
async fn with_only_the_shared_limit() {
    a_claim_costs_one_member_and_steady_claims_cost_none(&Team::new().await, 3).await;
}

#[tokio::test]
async fn with_the_real_quota_controller() {
    let team = Team::new().await;
    limit_quota(&team, json!({WIDGET_COUNT: "3"})).await;
    a_claim_costs_one_member_and_steady_claims_cost_none(&team, 100).await;
}

#[tokio::test]
async fn plan_shows_what_is_given_up_and_reads_the_rest_of_the_group_from_the_cluster() {
    let team = Team::new().await;
    let (controller, _provisioner) = (team.controller().await, team.provisioner());
    team.pool("idle", sharing(2, 2)).await;
    team.rolled("idle").await;
    controller.kill().await;
    team.pool("ci", sharing(0, 5)).await;
    team.claim("job", "ci").await;

    let file = tempfile::NamedTempFile::with_suffix(".json").unwrap();
    std::fs::write(&file, team.get(POOL, "idle").await.to_string()).unwrap();
    let config = format!("--config={}", test_data("config.yaml"));
    let shown = team.run(&["plan", "--live", &config, "-f", file.path().to_str().unwrap()]).await.ok();
    assert!(shown.contains("Shared limit aws: 2 of 2 members") && !shown.contains("/ci,"), "{shown}");
    assert_eq!(shown.matches("needs its room: claim job waits in pool ci").count(), 1, "{shown}");
}
