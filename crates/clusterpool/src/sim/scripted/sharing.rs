//! Pools that share a limit or a quota. The pool `p` gets the claims, and `q` is idle.

use std::{cell::Cell, rc::Rc};

use serde_json::{Value, json};

use crate::{
    requests::request::Verb,
    sim::{
        admission::{DENIAL, Rule},
        fixtures::{CLAIM, MEMBER, POOL, QUOTA, kind_of},
        node::Shard,
        stage::Stage,
        world::{Fate, Move, World},
    },
};

const OVER_QUOTA: &str = "exceeded quota: q, requested: count/boxes=1, used: count/boxes=3, limited: count/boxes=3";

fn limited(max_size: u32, more: &Value) -> Value {
    let mut spec = json!({
        "sharedLimit": {"name": "aws", "maxSize": max_size},
        "template": {"metadata": {"finalizers": ["example.com/teardown"]}},
    });
    json_patch::merge(&mut spec, more);
    spec
}

/// `q` has all three members that the limit allows.
fn idle_on_the_limit(max_size: u32, of_q: &Value) -> Stage {
    let mut stage = Stage::empty();
    stage.add_pool("q", 3, &limited(max_size, of_q));
    stage.run(5);
    stage.add_pool("p", 0, &limited(max_size, &json!({})));
    stage.run(5);
    stage
}

fn members_of(stage: &Stage, pool: &str) -> usize {
    stage.world.server.of(MEMBER).filter(|member| member.tag("pool") == Some(pool)).count()
}

fn hold_deletions(stage: &mut Stage) {
    stage.provision(|member, _| Move::provision(member).filter(|_| !member.raw.is_deleting()));
}

fn claim(stage: &mut Stage, name: &str, pool: &str, priority: i32) {
    stage.make(&Move::claim(name, &json!({"poolName": pool, "priority": priority})));
}

/// Runs with a quota of three members, whose controller notices a deletion a second late.
fn run_under_quota(stage: &mut Stage, seconds: i64) {
    let room = Rc::new(Cell::new(0));
    let left = room.clone();
    stage.admit(move |request| {
        let is_create = kind_of(&request.source) == MEMBER && matches!(request.verb, Verb::Create(_));
        let is_over = is_create && left.replace(left.get() - 1) <= 0;
        Some(if is_over { Fate::Denied(OVER_QUOTA) } else { Fate::Answered })
    });
    stage.make(&Move::Create(QUOTA, json!({"metadata": {"name": "q"}})));
    for _ in 0..seconds {
        let used = i32::try_from(stage.members().len()).unwrap();
        room.set(3 - used);
        let status = json!({"hard": {"count/boxes": "3"}, "used": {"count/boxes": used.to_string()}});
        stage.world.write(QUOTA, "q", Verb::PatchStatus(status));
        stage.run(1);
    }
}

#[test]
fn a_claim_costs_one_member_however_slow_its_deletion_is_and_across_restarts() {
    let mut stage = idle_on_the_limit(3, &json!({}));
    hold_deletions(&mut stage);
    stage.claim("job");
    stage.run(5);
    stage.assert_says("Progressing", "WaitingForCapacity", "pool q gave up q-");
    assert!(stage.condition(POOL, "q", "Progressing").contains("for a claim of pool p"));
    assert!(stage.condition(CLAIM, "job", "Ready").contains("another pool has given up a member"));
    assert_eq!(stage.pool("p")["sharedLimit"]["members"], 3);
    for _ in 0..3 {
        stage.skip(4000);
        stage.restart();
    }

    stage.fix();
    stage.run(5);
    assert!(stage.member_of("job").is_some());
    assert_eq!((stage.wrote("GivenUp"), members_of(&stage, "q"), &stage.pool("q")["backoff"]), (1, 2, &Value::Null));
    assert_eq!(stage.pool("q")["sharedLimit"]["givenUp"], json!([]));

    stage.make(&Move::Delete(CLAIM, "job".into()));
    stage.run(5);
    assert_eq!((members_of(&stage, "q"), stage.wrote("GivenUp")), (3, 1));
}

#[test]
fn a_deletion_that_is_stuck_does_not_pay_for_a_later_claim() {
    let mut stage = idle_on_the_limit(3, &json!({}));
    hold_deletions(&mut stage);
    stage.claim("first");
    stage.skip(4000);
    stage.make(&Move::Delete(CLAIM, "first".into()));
    stage.claim("second");
    stage.skip(8000);
    assert_eq!(stage.wrote("GivenUp"), 2);
}

#[test]
fn under_a_quota_a_claim_costs_one_member_and_the_giver_does_not_take_the_room_back() {
    let mut stage = idle_on_the_limit(100, &json!({}));
    hold_deletions(&mut stage);
    stage.claim("job");
    run_under_quota(&mut stage, 60);
    stage.restart();
    run_under_quota(&mut stage, 60);
    assert!(stage.condition(CLAIM, "job", "Ready").starts_with("PoolThrottled"));
    stage.restart();
    stage.provision(|member, _| Move::provision(member));
    run_under_quota(&mut stage, 30);

    assert!(stage.member_of("job").is_some());
    assert_eq!((stage.wrote("GivenUp"), members_of(&stage, "q")), (1, 2));
}

#[test]
fn a_quota_that_no_deletion_frees_costs_one_member_and_no_more() {
    let mut stage = idle_on_the_limit(100, &json!({}));
    stage.rule(Rule::new("create", MEMBER, Some(Fate::Denied(OVER_QUOTA))));
    stage.claim("job");
    stage.skip(2000);
    stage.restart();
    stage.skip(2000);
    assert_eq!(stage.wrote("GivenUp"), 1);
}

#[test]
fn the_givers_own_throttled_members_go_first_so_that_they_cannot_take_the_quota() {
    let mut stage = idle_on_the_limit(100, &json!({}));
    stage.provision(|member, _| match member.status("phase").or(member.status("message")) {
        None => Some(Move::Report(member.key.1.clone(), json!({"message": OVER_QUOTA}))),
        Some(_) => Move::provision(member).filter(|_| member.raw.is_deleting()),
    });
    stage.make(&Move::Patch(POOL, "q".into(), json!({"spec": {"size": 5}})));
    stage.run(5);
    stage.claim("job");
    stage.run(60);
    assert_eq!((&stage.pool("q")["ready"], members_of(&stage, "q")), (&json!(2), 2));
}

#[test]
fn freed_room_goes_to_claims_by_priority_and_then_age_under_a_limit_and_under_a_quota() {
    for (max_size, priority, winner) in [(3, 0, "old"), (3, 1, "new"), (100, 0, "old"), (100, 1, "new")] {
        let mut stage = idle_on_the_limit(max_size, &json!({"sharedLimit": {"keep": 3}}));
        stage.add_pool("a", 0, &limited(max_size, &json!({})));
        claim(&mut stage, "old", "p", 0);
        run_under_quota(&mut stage, 2);
        claim(&mut stage, "new", "a", priority);
        run_under_quota(&mut stage, 20);
        stage.make(&Move::Delete(MEMBER, stage.members().remove(0)));
        run_under_quota(&mut stage, 20);

        let served: Vec<_> = ["old", "new"].into_iter().filter(|claim| stage.member_of(claim).is_some()).collect();
        assert_eq!((served, stage.wrote("GivenUp")), (vec![winner], 0), "{max_size} {priority}");
    }
}

#[test]
fn a_stale_member_goes_before_a_sleeping_one_and_that_before_a_ready_one_and_keep_stays() {
    let mut stage = Stage::empty();
    stage.add_pool("ready", 2, &limited(4, &json!({"sharedLimit": {"keep": 1}})));
    stage.add_pool("sleepy", 1, &limited(4, &json!({"runningCount": 0})));
    stage.add_pool("stale", 1, &limited(9, &json!({"rollout": {"paused": true}})));
    stage.add_pool("p", 0, &limited(4, &json!({})));
    stage.run(5);
    stage.make(&Move::Patch(POOL, "stale".into(), json!({"spec": {"template": {"spec": {"image": 1}}}})));
    for (name, left) in [("a", [2, 1, 0]), ("b", [2, 0, 0]), ("c", [1, 0, 0]), ("d", [1, 0, 0])] {
        stage.claim(name);
        stage.run(5);
        assert_eq!(["ready", "sleepy", "stale"].map(|pool| members_of(&stage, pool)), left, "{name}");
    }
    assert!(
        stage
            .condition(CLAIM, "d", "Ready")
            .contains("the shared limit aws (4) is reached; pool ready gives up no more")
    );
    assert!(stage.condition(POOL, "stale", "CapacityAvailable").contains("sets that maxSize"));
}

#[test]
fn nothing_is_given_up_for_a_refill_and_refills_share_what_is_freed() {
    let mut stage = idle_on_the_limit(3, &json!({"size": 9}));
    stage.edit(&json!({"size": 9}));
    stage.skip(4000);
    assert_eq!((members_of(&stage, "p"), stage.wrote("GivenUp")), (0, 0));

    for pool in ["p", "q"] {
        stage.make(&Move::Patch(POOL, pool.into(), json!({"spec": {"sharedLimit": {"maxSize": 8}}})));
    }
    stage.run(5);
    assert_eq!(["p", "q"].map(|pool| members_of(&stage, pool)), [4, 4]);
}

#[test]
fn while_both_pools_have_waiting_claims_nothing_passes_between_them() {
    let mut stage = idle_on_the_limit(3, &json!({}));
    stage.edit(&json!({"size": 3}));
    stage.build_in(10);
    let mut given_up_at_the_start = 0;
    for round in 0..12 {
        for pool in ["p", "q"] {
            let names = (0..4).map(|number| format!("{pool}{number}"));
            for name in names {
                if stage.member_of(&name).is_some() {
                    stage.make(&Move::Delete(CLAIM, name.as_str().into()));
                }
                claim(&mut stage, &name, pool, 0);
            }
        }
        stage.run(15);
        given_up_at_the_start = if round == 0 { stage.wrote("GivenUp") } else { given_up_at_the_start };
    }
    assert!(given_up_at_the_start <= 3 && stage.wrote("Bound") > 25, "{}", stage.wrote("Bound"));
    assert_eq!(stage.wrote("GivenUp"), given_up_at_the_start);
}

#[test]
fn a_pool_that_keeps_failing_costs_its_neighbour_one_member() {
    let mut stage = idle_on_the_limit(3, &json!({}));
    stage.provision(|member, _| match member.status("phase") {
        None if member.tag("pool") == Some("p") => Some(Move::Report(member.key.1.clone(), json!({"phase": "Failed"}))),
        _ => Move::provision(member),
    });
    stage.claim("job");
    stage.skip(3000);
    assert!(stage.wrote("Failed") > 4);
    assert_eq!(stage.wrote("GivenUp"), 1);
}

#[test]
fn a_member_whose_delete_is_refused_is_passed_over() {
    let mut stage = idle_on_the_limit(3, &json!({}));
    let protected = stage.oldest_first()[0].key.1.clone();
    stage.rule(Rule { name: Some(protected), ..Rule::new("delete", MEMBER, Some(Fate::Denied(DENIAL))) });
    stage.claim("job");
    stage.run(60);
    assert!(stage.member_of("job").is_some());
    assert_eq!(stage.wrote("GivenUp"), 1);
}

#[test]
fn a_group_that_two_controllers_serve_says_so_and_builds_nothing() {
    let mut stage = Stage::on(World::sharded([Shard::of("p"), Shard::of("q")]));
    for pool in ["p", "q"] {
        stage.add_pool(pool, 3, &limited(3, &json!({})));
    }
    stage.run(5);
    stage.assert_says("Valid", "Invalid", "does not match the pool q");
    assert!(stage.condition(POOL, "q", "Valid").contains("one controller must serve"));
    assert!(stage.members().len() <= 3);

    stage.make(&Move::Delete(POOL, "q".into()));
    stage.run(5);
    assert_eq!(members_of(&stage, "p"), 3);
}

#[test]
fn a_group_above_its_limit_makes_room_no_faster_than_max_concurrent_allows() {
    let mut stage = idle_on_the_limit(3, &json!({}));
    let lowered = json!({"spec": {"maxConcurrent": 1, "sharedLimit": {"maxSize": 1}}});
    stage.make(&Move::Patch(POOL, "q".into(), lowered));
    stage.claim("job");
    stage.run(60);
    assert_eq!(["p", "q"].map(|pool| members_of(&stage, pool)), [1, 0]);
}

fn claim_from_any_pool(stage: &mut Stage) {
    stage.make(&Move::claim("any", &json!({"poolSelector": {"matchLabels": {"any": "yes"}}})));
}

#[test]
fn a_claim_with_a_selector_goes_to_a_pool_with_room_before_one_whose_shared_limit_is_reached() {
    let mut stage = idle_on_the_limit(3, &json!({}));
    for name in ["a", "b", "c"] {
        claim(&mut stage, name, "q", 0);
    }
    stage.add_pool("r", 0, &json!({}));
    stage.run(5);
    claim_from_any_pool(&mut stage);
    stage.run(5);
    let claim = stage.world.server.get(CLAIM, "any").unwrap();
    assert_eq!((claim.status("pool"), claim.status("phase")), (Some("r"), Some("Bound")));
}
