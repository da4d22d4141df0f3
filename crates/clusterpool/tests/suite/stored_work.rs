//! Work that a release had begun goes on after an upgrade. Each case is a namespace of the stored objects, in which a
//! controller that overlooked the stored field, label or annotation would do something else.

use clusterpool_testing::*;

const FIRST_TWO_RELEASES: [&str; 2] = ["stored-0.1-in-progress.yaml", "stored-0.1.1-in-progress.yaml"];
const SECOND_RELEASE: &str = FIRST_TWO_RELEASES[1];
const THIRD_RELEASE: &str = "stored-0.2.0-in-progress.yaml";

/// No provisioner runs, so new members stay unbuilt.
async fn open(release: &str, case: &str) -> (Team, Stored, Controller) {
    let (team, mut stored) = (Team::new().await, Stored::read(release).in_namespace(case));
    stored.put_in_place(|_| team.clone()).await;
    let controller = team.controller().await;
    team.status("ci", json!({})).await;
    (team, stored, controller)
}

async fn idle(controller: &Controller) {
    controller.reaches("queue_depth", "", 0).await;
}

#[tokio::test]
async fn a_pool_in_backoff_tries_one_member_on_a_slot_that_has_not_failed() {
    for release in FIRST_TWO_RELEASES {
        let (team, stored, controller) = open(release, "backoff").await;
        let status = team.status("ci", json!({"provisioning": 1})).await;
        for field in ["version", "backoff", "failedSlots"] {
            assert_eq!(status[field], stored.only(POOL)["status"][field]);
        }
        idle(&controller).await;
        assert_eq!(tag(&team.count(WIDGET, 1).await[0], "slot"), "c");
    }
}

#[tokio::test]
async fn a_swap_ends_on_the_slot_where_it_began() {
    for release in FIRST_TWO_RELEASES {
        let (team, _stored, _controller) = open(release, "swapping").await;
        assert_eq!(tag(&team.count(WIDGET, 1).await[0], "slot"), "b");
    }
}

#[tokio::test]
async fn a_retiring_member_goes_though_the_rollout_is_paused_and_the_next_gets_its_companion() {
    for release in FIRST_TWO_RELEASES {
        let (team, stored, controller) = open(release, "retiring").await;
        let member = team.until(WIDGET, name(stored.only(WIDGET)), |member| member["spec"]["image"] == "two").await;
        let is_attached = |companion: &Value| tag(companion, "companion-key") == tag(&member, "companion-key");
        let companion = team.until(CONFIG_MAP, "data-0", is_attached).await;
        // A companion that was made again would have lost this.
        assert_eq!(companion["data"]["written"], "by the first member");
        assert_eq!(controller.stale_deletions().await, 1);
    }
}

#[tokio::test]
async fn a_retained_companion_goes_though_only_the_status_still_names_its_kind() {
    for release in FIRST_TWO_RELEASES {
        let (team, _stored, _controller) = open(release, "retained-kinds").await;
        team.gone(SECRET, "data-0").await;
    }
}

#[tokio::test]
async fn an_incomplete_member_gets_its_companion() {
    for release in FIRST_TWO_RELEASES {
        let (team, stored, _controller) = open(release, "incomplete").await;
        let member = stored.only(WIDGET);
        assert_eq!(tag(&team.count(CONFIG_MAP, 1).await[0], "companion-key"), tag(member, "companion-key"));
        team.rolled("ci").await;
        assert_eq!(tag(&team.get(WIDGET, name(member)).await, "incomplete"), "");
    }
}

#[tokio::test]
async fn a_deferred_update_stays_deferred() {
    for release in FIRST_TWO_RELEASES {
        let (team, stored, _controller) = open(release, "deferred").await;
        team.says("ci", "UpdateDeferred", "Deferred", "").await;
        team.status("ci", json!({"stale": 1, "ready": 1})).await;
        assert_eq!(team.names(WIDGET).await, [name(stored.only(WIDGET))]);
    }
}

#[tokio::test]
async fn a_claim_whose_status_alone_names_its_lost_member_gets_no_other() {
    for release in FIRST_TWO_RELEASES {
        let (team, stored, _controller) = open(release, "lost").await;
        team.claim("later", "ci").await;
        assert_eq!(team.bound("later").await, name(stored.only(WIDGET)));
        let lost = team.told("job", "MemberLost", "").await;
        assert_eq!(lost["status"]["member"], stored.only(CLAIM)["status"]["member"]);
    }
}

#[tokio::test]
async fn a_waiting_claim_is_served_once_a_stored_claim_is_released() {
    for release in FIRST_TWO_RELEASES {
        let (team, stored, _controller) = open(release, "waiting").await;
        team.status("ci", json!({"claimed": 1, "pendingClaims": 1})).await;
        let _provisioner = team.provisioner();
        team.delete(CLAIM, "holder").await;
        assert_ne!(team.bound("next").await, name(stored.only(WIDGET)));
    }
}

#[tokio::test]
async fn a_lifetime_counts_from_the_stored_time_of_binding() {
    for release in FIRST_TWO_RELEASES {
        let (team, stored, _controller) = open(release, "expired").await;
        team.gone(CLAIM, "job").await;
        team.gone(WIDGET, name(stored.only(WIDGET))).await;
    }
}

#[tokio::test]
async fn an_expired_claim_whose_holder_renews_it_gets_time_to_do_so() {
    let (team, stored, controller) = open(SECOND_RELEASE, "renewal").await;
    idle(&controller).await;
    assert_eq!(team.get(CLAIM, "job").await["status"]["member"], name(stored.only(WIDGET)));
}

#[tokio::test]
async fn a_second_member_that_lost_readiness_stays_until_the_first_has_a_working_replacement() {
    let (team, stored, controller) = open(SECOND_RELEASE, "lapse").await;
    let survivor = stored.all(WIDGET).find(|member| tag(member, "proven") == "true").unwrap();
    // The stored replacement times out together with the survivor, and the next is built after a pause.
    let replacement = stored.all(WIDGET).find(|member| tag(member, "proven") == "false").unwrap();
    team.gone(WIDGET, name(replacement)).await;
    let status = team.status("ci", json!({"provisioning": 1, "failed": 1})).await;
    let (member, time) = tag(stored.only(POOL), "lapse").split_once('@').unwrap();
    assert!(status["readinessLoss"]["member"] == member && status["readinessLoss"]["newestProven"] == time, "{status}");
    team.until(POOL, "ci", |pool| tag(pool, "lapse").is_empty()).await;
    idle(&controller).await;
    assert!(team.names(WIDGET).await.iter().any(|member| member == name(survivor)));

    let _provisioner = team.provision(WIDGET, |member| match member["status"]["phase"].as_str() {
        Some("Starting") => json!({}),
        _ => json!({"status": {"phase": "Running"}}),
    });
    team.gone(WIDGET, name(survivor)).await;
}

#[tokio::test]
async fn a_pool_builds_nothing_while_a_member_that_lost_its_labels_exists() {
    let (team, stored, controller) = open(SECOND_RELEASE, "strays").await;
    team.status("ci", json!({"alteredMembers": [name(stored.only(WIDGET))]})).await;
    team.until(POOL, "ci", |pool| tag(pool, "strays").is_empty()).await;
    controller.kill().await;
    let controller = team.controller().await;
    team.says("ci", "Progressing", "NotStored", "").await;
    idle(&controller).await;
    assert_eq!(team.names(WIDGET).await, [name(stored.only(WIDGET))]);
}

#[tokio::test]
async fn a_member_goes_on_waiting_for_its_companions_condition() {
    let (team, stored, _controller) = open(SECOND_RELEASE, "wait-for").await;
    let earlier = &stored.only(POOL)["status"]["memberSteps"][0];
    assert!(text(&earlier["message"]).contains("to be Complete"));
    let status = |pool: &Value| {
        let step = &pool["status"]["memberSteps"][0];
        let waits = step["message"].as_str().is_some_and(|message| message.contains("to be Complete, but it"));
        pool["status"]["ready"] == 0 && waits && (&step["name"], &step["step"]) == (&earlier["name"], &earlier["step"])
    };
    team.until(POOL, "ci", status).await;
}

#[tokio::test]
async fn a_label_that_the_pool_no_longer_asks_for_leaves_its_prometheus_rule() {
    let (team, stored, _controller) = open(SECOND_RELEASE, "rule-labels").await;
    let is_labelled = |rule: &Value| rule["metadata"]["labels"]["app.kubernetes.io/part-of"] == "ci";
    assert!(is_labelled(stored.only(ALERT_RULE)));
    team.until(ALERT_RULE, "ci.clusterpool.rs", |rule| !rule.is_null() && !is_labelled(rule)).await;
}

#[tokio::test]
async fn members_of_an_embedders_kinds_of_pool_and_claim_are_left_alone() {
    let (team, stored, controller) = open(SECOND_RELEASE, "other-kinds").await;
    team.says("ci", "MembersHealthy", "ClaimMissing", "").await;
    team.status("ci", json!({"claimed": 1, "size": 0})).await;
    idle(&controller).await;
    assert_eq!(team.names(WIDGET).await, stored.all(WIDGET).map(name).collect::<Vec<_>>());
}

#[tokio::test]
async fn a_pool_with_a_bad_edit_is_refilled_from_its_stored_spec_and_keeps_its_failed_member() {
    let (team, stored, _controller) = open(THIRD_RELEASE, "bad-edit").await;
    let earlier = &stored.only(POOL)["status"];
    let _provisioner = team.provisioner();
    for claim in ["stored", "built-since"] {
        team.claim(claim, "ci").await;
        assert_eq!(team.get(WIDGET, &team.bound(claim).await).await["spec"]["image"], "one");
    }
    let status = team.status("ci", json!({"usesLastGood": true, "claimed": 2})).await;
    assert_eq!(status["lastGoodVersion"], earlier["lastGoodVersion"]);
    // A later failure may take its place, and is kept only once it has gone.
    team.until(POOL, "ci", |pool| pool["status"]["keptMember"]["name"].is_string()).await;
}

#[tokio::test]
async fn a_member_that_was_given_up_still_stands_for_its_claim_once_its_deletion_is_stuck() {
    let (team, stored, controller) = open(THIRD_RELEASE, "given-up").await;
    let leaving = name(stored.all(WIDGET).find(|it| it["metadata"]["deletionTimestamp"].is_string()).unwrap());
    team.edit("idle", json!({"provisionTimeout": "1s"})).await;
    team.says("idle", "MembersHealthy", "DeletionStuck", leaving).await;
    idle(&controller).await;
    team.status("idle", json!({"ready": 1, "deleting": 1})).await;

    team.edit("idle", json!({"provisionTimeout": "1h"})).await;
    let _provisioner = team.provisioner();
    team.patch(WIDGET, leaving, json!({"metadata": {"finalizers": null}})).await;
    team.bound("job").await;
}

#[tokio::test]
async fn a_wake_that_was_under_way_ends_with_the_same_member() {
    let (team, stored, _controller) = open(THIRD_RELEASE, "waking").await;
    let (member, _provisioner) = (name(stored.only(WIDGET)), team.provisioner());
    team.until(WIDGET, member, |it| tag(it, "power-state").starts_with("awake@")).await;
    assert_eq!(team.bound("job").await, member);
}
