//! Schedules, rollout windows, autoscaling, and the scale subresource.

use chrono::{TimeDelta, Timelike, Utc};
use clusterpool_testing::*;

fn always_open() -> Value {
    json!({"start": "* * * * *", "duration": "1h"})
}

#[tokio::test]
async fn a_schedule_opens_and_closes_a_pool_by_the_clock_of_its_zone() {
    let team = Team::new().await;
    let (controller, _provisioner) = (team.controller().await, team.provisioner());
    let local = Utc::now() + TimeDelta::seconds(70) + TimeDelta::minutes(5 * 60 + 45);
    let schedule = json!({
        "name": "soon", "start": format!("{} {} * * *", local.minute(), local.hour()), "timeZone": "Asia/Kathmandu",
        "duration": "15s", "size": 3, "runningCount": 2,
    });
    team.pool("ci", widgets(1, json!({"runningCount": 0, "schedules": [schedule]}))).await;
    team.status("ci", json!({"targetSize": 1, "standby": 1})).await;

    team.status("ci", json!({"targetSize": 3, "ready": 2, "standby": 1})).await;
    team.says("ci", "Sized", "Schedule", "3, by the schedule soon").await;
    controller.reaches("target_size", "", 3).await;

    team.status("ci", json!({"targetSize": 1, "ready": 0, "standby": 1})).await;
    team.count(WIDGET, 1).await;
    assert_eq!(team.get(POOL, "ci").await["metadata"]["generation"], 1);
}

#[tokio::test]
async fn a_bad_cron_line_or_zone_makes_the_pool_invalid_and_costs_no_member() {
    let day = |fields| json!({"schedules": [merged(merged(always_open(), json!({"name": "day", "size": 2})), fields)]});
    let (team, _controller, _provisioner) = warm(0, day(json!({}))).await;
    let members = team.proven(2).await;
    for (fields, words) in [(json!({"start": "0 25 * * *"}), "not a cron line"), (json!({"timeZone": "Mars"}), "Mars")]
    {
        team.edit("ci", day(fields)).await;
        team.says("ci", "Valid", "Invalid", words).await;
        team.status("ci", json!({"targetSize": 2, "ready": 2})).await;
    }
    team.edit("ci", day(json!({}))).await;
    team.rolled("ci").await;
    assert_eq!(team.proven(2).await, members);
}

#[tokio::test]
async fn a_rollout_waits_for_its_window() {
    let tomorrow = json!({"start": format!("0 {} * * *", (Utc::now().hour() + 12) % 24), "duration": "1h"});
    let (team, controller, _provisioner) =
        warm(2, json!({"rollout": {"strategy": "Rolling", "windows": [tomorrow]}})).await;
    team.edit("ci", image("two")).await;
    team.says("ci", "Progressing", "OutsideWindow", "the next rollout window opens at").await;
    controller.reaches("rollout_held", "", 1).await;
    assert_eq!((controller.stale_deletions().await, team.names(WIDGET).await.len()), (0, 2));

    team.edit("ci", json!({"rollout": {"windows": [always_open()]}})).await;
    team.rolled("ci").await;
    assert_eq!((controller.stale_deletions().await, controller.metric("rollout_held", "").await), (2, Some(0)));
}

#[tokio::test]
async fn an_autoscaled_pool_keeps_its_target_across_a_restart_and_says_if_its_history_is_lost() {
    let team = Team::new().await;
    let controller = team.controller().await;
    team.pool("ci", widgets(1, json!({"autoscale": {"servedAtOnce": "90%", "limit": 10}}))).await;
    team.says("ci", "Sized", "Learning", "the target is 1").await;
    // No member has been built, so the build time is taken to be long enough for these to be one burst.
    for claim in ["a", "b", "c"] {
        team.claim(claim, "ci").await;
    }
    team.status("ci", json!({"targetSize": 3, "pendingClaims": 3})).await;
    let _provisioner = team.provisioner();
    team.status("ci", json!({"targetSize": 3, "ready": 3, "claimed": 3})).await;
    let said = team.says("ci", "Sized", "Learning", "to serve 90% of claims at once; a build takes").await;
    controller.kill().await;

    for claim in ["a", "b", "c"] {
        team.delete(CLAIM, claim).await;
    }
    let controller = team.controller().await;
    team.status("ci", json!({"targetSize": 3, "ready": 3, "claimed": 0})).await;
    assert_eq!(condition(&team.get(POOL, "ci").await, "Sized"), said);
    assert_eq!(controller.metric("members_deleted_total", "Excess").await, Some(0));
    controller.kill().await;

    team.set_status(POOL, "ci", json!({"demandHistory": "v1:damaged"})).await;
    let _controller = team.controller().await;
    team.says("ci", "Sized", "HistoryLost", "the target is 3").await;

    team.edit("ci", json!({"autoscale": null})).await;
    let status = team.status("ci", json!({"targetSize": 1, "ready": 1})).await;
    assert!(status["demandHistory"].is_null() && condition(&json!({"status": status}), "Sized").is_null());
}

#[tokio::test]
async fn the_scale_subresource_selects_the_pools_members() {
    let (team, _controller, _provisioner) = warm(2, json!({})).await;
    team.status("ci", json!({"targetSize": 2, "size": 2})).await;
    let scale = team.api(POOL).get_scale("ci").await.unwrap().status.unwrap();
    let selected = kube::api::ListParams::default().labels(&scale.selector.unwrap());
    assert_eq!((scale.replicas, team.api(WIDGET).list(&selected).await.unwrap().items.len()), (2, 2));
}

#[tokio::test]
async fn the_metrics_count_claims_served_at_once_and_idle_time() {
    let (team, controller, provisioner) = warm(1, json!({})).await;
    eventually(async || {
        let scrape = controller.scrape().await;
        let idle = scrape.lines().find(|line| line.starts_with("clusterpool_idle_member") && line.contains("ready"));
        let seconds = idle.and_then(|line| line.rsplit(' ').next()?.parse::<f64>().ok());
        holds(seconds.is_some_and(|seconds| seconds >= 1.0), seconds)
    })
    .await;

    drop(provisioner);
    team.claim("lucky", "ci").await;
    team.bound("lucky").await;
    team.claim("late", "ci").await;
    next_second(&team.told("late", "MemberProvisioning", "").await).await;
    let _provisioner = team.provisioner();
    controller.reaches("claims_served_total", r#"at_once="false""#, 1).await;
    assert_eq!(controller.metric("claims_served_total", r#"at_once="true""#).await, Some(1));
}
