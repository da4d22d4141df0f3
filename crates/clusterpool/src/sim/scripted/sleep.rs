//! Claimed members that sleep.

use serde_json::{Value, json};

use crate::sim::{
    admission::{DENIAL, Rule},
    fixtures::{CLAIM, MEMBER},
    stage::Stage,
    world::{Fate, Move},
};

fn held(fields: &Value) -> Stage {
    let mut stage = Stage::warm(1, fields);
    stage.claim("job");
    stage.run(1);
    stage
}

fn annotate(stage: &mut Stage, key: &str, value: &str) {
    let annotations = json!({format!("clusterpool.rs/{key}"): value});
    stage.make(&Move::Patch(CLAIM, "job".into(), json!({"metadata": {"annotations": annotations}})));
    stage.run(1);
}

#[track_caller]
fn assert_after(stage: &mut Stage, seconds: i64, reason: &str) {
    stage.skip(seconds);
    let ready = stage.condition(CLAIM, "job", "Ready");
    assert!(ready.starts_with(reason), "{ready}");
}

#[test]
fn it_sleeps_after_its_bind_and_after_each_wake_whatever_restarts_come_between() {
    let mut stage = held(&json!({"hibernateAfter": "8h"}));
    for request in ["wake-1", "wake-2"] {
        assert_after(&mut stage, 4 * 3600, "Bound");
        stage.restart();
        assert_after(&mut stage, 4 * 3600 - 10, "Bound");
        assert_after(&mut stage, 20, "MemberAsleep");
        stage.restart();
        assert_after(&mut stage, 86_400, "MemberAsleep");
        annotate(&mut stage, "power", request);
        assert_eq!(stage.get(CLAIM, "job")["status"]["power"], json!({"request": request}));
    }
    assert_eq!(stage.pool("p")["ready"], 1, "the unclaimed member slept too");
}

#[test]
fn a_claim_that_is_renewed_stays_awake_until_its_holder_stops() {
    let mut stage = held(&json!({"hibernateAfter": "1m", "claimLifetime": {"default": "24h"}}));
    annotate(&mut stage, "renewal", "2m");
    for minutes in 3..13 {
        stage.make(&Move::Patch(CLAIM, "job".into(), json!({"spec": {"extendedLifetime": format!("{minutes}m")}})));
        assert_after(&mut stage, 60, "Bound");
    }
    assert_after(&mut stage, 180, "MemberAsleep");
}

#[test]
fn its_lifetime_runs_on_while_it_sleeps() {
    let mut stage = held(&json!({"claimLifetime": {"default": "1h"}}));
    annotate(&mut stage, "power", "Sleep");
    assert_after(&mut stage, 3500, "MemberAsleep");
    stage.skip(200);
    assert_eq!((stage.get(CLAIM, "job"), stage.members().len()), (Value::Null, 1));
}

#[test]
fn a_wake_that_fails_is_reported_and_the_member_is_kept() {
    let mut stage = held(&json!({"resumeTimeout": "5m", "hibernateAfter": "1m"}));
    let member = stage.member_of("job").unwrap();
    assert_after(&mut stage, 70, "MemberAsleep");
    stage.provision(|_, _| None);
    annotate(&mut stage, "power", "wake");
    assert_after(&mut stage, 200, "MemberWaking");
    stage.restart();
    assert_after(&mut stage, 110, "WakeFailed");
    stage.report(&member, json!({"phase": "Failed"}));
    assert_after(&mut stage, 86_400, &format!("WakeFailed: {member} failed as it woke: out of luck"));

    stage.report(&member, json!({"phase": "Running"}));
    assert_after(&mut stage, 50, "Bound");
}

#[test]
fn a_member_that_someone_wakes_by_hand_gets_the_whole_period() {
    let mut stage = held(&json!({"hibernateAfter": "1h"}));
    assert_after(&mut stage, 4000, "MemberAsleep");
    stage.make(&Move::Patch(MEMBER, stage.member_of("job").unwrap(), json!({"spec": {"asleep": false}})));
    assert_after(&mut stage, 3500, "Bound");
    assert_after(&mut stage, 200, "MemberAsleep");
}

#[test]
fn a_request_that_is_not_carried_out_says_why() {
    let mut stage = held(&json!({}));
    let error = |stage: &Stage| stage.get(CLAIM, "job")["status"]["power"]["error"].to_string();
    annotate(&mut stage, "power", "nap");
    assert!(error(&stage).contains("must begin with sleep or wake"));
    stage.rule(Rule::new("patch", MEMBER, Some(Fate::Denied(DENIAL))));
    annotate(&mut stage, "power", "sleep");
    assert!(error(&stage).contains(DENIAL), "{}", error(&stage));
    stage.edit(&json!({"suspend": true}));
    stage.fix();
    assert_after(&mut stage, 60, "Bound");
    assert!(error(&stage).contains("suspended"));
}
