//! Claims from other namespaces.

use std::sync::Arc;

use serde_json::{Value, json};

use crate::{
    engine::Output,
    requests::request::Verb,
    sim::{
        admission::{DENIAL, Rule},
        fixtures::{CLAIM, COPY, MEMBER, NAMESPACE, ORIGINAL, POOL, kind_of},
        server::HOME,
        stage::Stage,
        teams::{namespace, original},
        world::{Fate, Move},
    },
};

/// The pool `p`, full, which admits `x` and `y` on the given terms.
fn shared(size: u32, terms: &Value, fields: &Value) -> Stage {
    let (mut entry, mut fields) = (json!({"namespaces": ["x", "y"]}), fields.clone());
    json_patch::merge(&mut entry, terms);
    fields["claimsFrom"] = json!([entry]);
    let mut stage = Stage::warm(size, &fields);
    stage.make(&Move::Create(ORIGINAL, original("0000")));
    stage.run(1);
    stage.requests.clear();
    stage.outputs.clear();
    stage
}

fn claim(stage: &mut Stage, name: &str, fields: &Value) {
    let mut spec = json!({"poolNamespace": HOME, "poolName": "p"});
    json_patch::merge(&mut spec, fields);
    stage.make(&Move::claim(name, &spec));
}

fn ready(stage: &Stage, claim: &str) -> String {
    stage.condition(CLAIM, claim, "Ready")
}

#[test]
fn a_bind_from_outside_takes_two_more_requests() {
    let mut stage = shared(2, &json!({}), &json!({"maxSize": 2}));
    let mut requests_for = |name: &str| {
        stage.requests.clear();
        claim(&mut stage, name, &json!({}));
        stage.run(2);
        assert!(ready(&stage, name).starts_with("Bound"));
        stage.requests.iter().filter(|(_, request)| kind_of(&request.source) != POOL).count()
    };
    assert_eq!([requests_for("local"), requests_for("x/job")], [3, 5]);
}

#[test]
fn one_teams_hanging_writes_hold_back_no_other_team() {
    for (verb, kind, most) in [("patch", CLAIM, 1), ("patch status of", CLAIM, 1), ("create", COPY, 60)] {
        let mut stage = shared(3, &json!({"maxClaims": most}), &json!({}));
        let rule = Rule::new(verb, kind, None);
        stage.admit(move |request| (!rule.matches(request) || &*request.id.namespace != "x").then_some(Fate::Answered));
        let any = json!({"poolName": null, "poolSelector": {"matchLabels": {"any": "yes"}}});
        for number in 0..60 {
            claim(&mut stage, &format!("x/{number}"), &if verb == "patch" { any.clone() } else { json!({}) });
        }
        stage.run(8);
        claim(&mut stage, "y/job", &any);
        stage.run(2);
        assert!(ready(&stage, "y/job").starts_with("Bound"), "{verb} {kind}: {}", ready(&stage, "y/job"));
    }
}

#[test]
fn a_copy_that_was_made_immutable_is_replaced_after_a_rotation() {
    let mut stage = shared(1, &json!({}), &json!({}));
    claim(&mut stage, "x/job", &json!({}));
    stage.run(2);
    let first = stage.world.server.of(COPY).next().unwrap().clone();
    stage.make(&Move::Patch(COPY, first.key.1.clone(), json!({"immutable": true})));
    stage.rule(Rule::new("patch", COPY, Some(Fate::Refused(422))));
    stage.make(&Move::Patch(ORIGINAL, "access".into(), original("1111")));
    stage.run(5);
    assert_eq!(stage.get(COPY, first.name())["data"], json!({"config": "1111"}));
}

#[test]
fn teams_take_turns_at_a_single_member() {
    let mut stage = shared(1, &json!({}), &json!({"maxSize": 1}));
    for name in ["x/0", "x/1", "x/2", "x/3", "y/0", "y/1", "own"] {
        claim(&mut stage, name, &json!({}));
        stage.run(1);
    }
    let mut order = Vec::new();
    while let Some(holder) = stage.oldest_first()[0].holder().map(str::to_owned) {
        stage.make(&Move::Delete(CLAIM, holder.as_str().into()));
        order.push(holder);
        stage.run(2);
    }
    assert_eq!(order, ["x/0", "y/0", "own", "x/1", "y/1", "x/2", "x/3"]);
}

#[test]
fn a_priority_is_lowered_to_the_maximum() {
    let mut stage = shared(1, &json!({"maxPriority": 5}), &json!({"maxSize": 1}));
    for (name, priority) in [("first", 0), ("x/greedy", 100), ("urgent", 6), ("plain", 4)] {
        claim(&mut stage, name, &json!({"priority": priority}));
        stage.run(1);
    }
    for (name, place) in [("urgent", 1), ("x/greedy", 2), ("plain", 3)] {
        assert!(ready(&stage, name).contains(&format!("place {place} ")), "{}", ready(&stage, name));
    }
}

#[test]
fn a_claim_over_its_cap_causes_no_build_no_wake_and_no_growth() {
    let mut stage = shared(
        2,
        &json!({"maxClaims": 0}),
        &json!({"runningCount": 0, "autoscale": {"servedAtOnce": "95%", "limit": 40}}),
    );
    for number in 0..10 {
        claim(&mut stage, &format!("x/{number}"), &json!({}));
    }
    stage.run(600);
    assert!(ready(&stage, "x/9").starts_with("MaxClaimsReached"));
    assert_eq!((stage.creates(), stage.wrote("Resume"), stage.pool("p")["targetSize"].clone()), (0, 0, json!(2)));
}

#[test]
fn a_mark_that_hangs_counts_against_the_cap_though_its_claim_has_gone() {
    let mut stage = shared(2, &json!({"maxClaims": 1}), &json!({}));
    stage.rule(Rule::new("patch", MEMBER, None).only(stage.oldest_first()[0].name()));
    claim(&mut stage, "x/first", &json!({}));
    stage.run(1);
    stage.make(&Move::Delete(CLAIM, "x/first".into()));
    claim(&mut stage, "x/second", &json!({}));
    stage.run(5);
    assert!(ready(&stage, "x/second").starts_with("MaxClaimsReached"));
    stage.fix();
    stage.run(5);
    assert!(ready(&stage, "x/second").starts_with("Bound"));
}

#[test]
fn a_selector_goes_where_its_team_has_room_and_consent() {
    let mut stage = shared(2, &json!({"maxClaims": 1}), &json!({}));
    stage.add_pool("closed", 2, &json!({}));
    stage.add_pool(
        "q",
        1,
        &json!({"claimsFrom": [{"namespaceSelector": {"matchLabels": {"ci": "yes"}}, "maxClaims": 1}]}),
    );
    stage.make(&Move::Create(NAMESPACE, namespace("x", "yes")));
    stage.run(2);
    for name in ["x/0", "x/1", "x/2", "z/0"] {
        claim(&mut stage, name, &json!({"poolName": null, "poolSelector": {"matchLabels": {"any": "yes"}}}));
    }
    stage.run(3);
    assert_eq!(["x/0", "x/1"].map(|name| stage.get(CLAIM, name)["status"]["pool"].clone()), ["p", "q"]);
    assert!(ready(&stage, "x/1").starts_with("Bound") && ready(&stage, "x/2").starts_with("MaxClaimsReached"));
    assert!(
        ready(&stage, "z/0").starts_with("NoSuchPool") && stage.get(CLAIM, "z/0")["metadata"]["annotations"].is_null()
    );
}

#[test]
fn a_namespace_with_no_consent_never_has_the_pool_planned() {
    let mut stage = shared(1, &json!({}), &json!({}));
    claim(&mut stage, "z/job", &json!({}));
    stage.run(2);
    assert!(ready(&stage, "z/job").starts_with("NoSuchPool"));
    stage.make(&Move::Delete(CLAIM, "z/job".into()));
    stage.run(2);
    assert!(!stage.outputs.iter().any(|output| matches!(output, Output::Planned(..))));
}

#[test]
fn a_lowered_maximum_counts_from_the_edit_across_a_restart_whatever_the_team_writes() {
    let mut stage = shared(1, &json!({}), &json!({}));
    claim(&mut stage, "x/job", &json!({}));
    stage.skip(1000);
    let member = stage.member_of("x/job").unwrap();
    stage.edit(&json!({"claimLifetime": {"maximum": "100s"}}));
    for _ in 0..3 {
        stage.run(30);
        assert!(!stage.get(MEMBER, &member).is_null());
        let annotations = json!({"clusterpool.rs/bound-at": "2100-01-01T00:00:00Z", "clusterpool.rs/renewal": "100h", "clusterpool.rs/member": null});
        let metadata = json!({"metadata": {"annotations": annotations, "finalizers": ["example.com/keep"]}});
        stage.make(&Move::Forge(
            "x/job".into(),
            metadata,
            json!({"member": null, "expiresAt": "2100-01-01T00:00:00Z"}),
        ));
        stage.restart();
    }
    stage.run(11);
    assert!(stage.get(MEMBER, &member).is_null() && stage.world.server.of(COPY).next().is_none());
    assert!(ready(&stage, "x/job").starts_with("MemberLost"));
    let delete =
        stage.requests.iter().find(|(_, sent)| kind_of(&sent.source) == CLAIM && matches!(sent.verb, Verb::Delete));
    assert_eq!(delete.unwrap().1.resource_version, None, "a team that keeps writing could make it conflict");
}

/// Deletes a bound cross-namespace claim and makes it again from a backup. Returns the member that it had.
fn remake_bound_claim(stage: &mut Stage) -> Option<Arc<str>> {
    claim(stage, "x/job", &json!({}));
    stage.run(2);
    let (member, backup) = (stage.member_of("x/job"), stage.get(CLAIM, "x/job"));
    stage.make(&Move::Delete(CLAIM, "x/job".into()));
    let metadata = json!({"name": "x/job", "annotations": backup["metadata"]["annotations"]});
    stage.make(&Move::Create(CLAIM, json!({"metadata": metadata, "spec": backup["spec"]})));
    member
}

#[test]
fn a_team_claim_that_is_restored_takes_its_member_back() {
    let mut stage = shared(1, &json!({}), &json!({}));
    let member = remake_bound_claim(&mut stage);
    // The judge knows nothing of restores.
    stage.world.judge = crate::sim::judge::Judge::default();
    stage.restart();
    stage.run(2);
    assert!(ready(&stage, "x/job").starts_with("Bound"));
    assert_eq!((stage.member_of("x/job"), stage.world.server.of(COPY).count()), (member, 1));
}

#[test]
fn a_team_claim_that_was_seen_deleted_does_not_get_its_member_back_by_its_token() {
    let mut stage = shared(1, &json!({}), &json!({}));
    let member = remake_bound_claim(&mut stage).unwrap();
    stage.run(2);
    assert!(!stage.members().contains(&member) && !ready(&stage, "x/job").starts_with("Bound"));
    assert_eq!((stage.wrote("Released"), stage.world.server.of(COPY).count()), (1, 0));
}

#[test]
fn a_team_claim_whose_member_goes_after_consent_was_withdrawn_is_told_so() {
    let mut stage = shared(1, &json!({}), &json!({}));
    claim(&mut stage, "x/job", &json!({}));
    stage.run(2);
    stage.edit(&json!({"claimsFrom": null}));
    stage.restart();
    stage.run(2);
    assert!(ready(&stage, "x/job").starts_with("Bound"));
    stage.make(&Move::Delete(MEMBER, stage.member_of("x/job").unwrap()));
    stage.run(2);
    assert!(ready(&stage, "x/job").starts_with("MemberLost") && stage.world.server.of(COPY).next().is_none());
}

fn by_selector(priority: i32) -> Value {
    json!({"poolName": null, "poolSelector": {"matchLabels": {"any": "yes"}}, "priority": priority})
}

/// `p` and `q`, whose members are built only when the test says so.
fn two_slow_pools(size: u32, terms: &Value) -> Stage {
    let mut stage = shared(0, terms, &json!({}));
    stage.provision(|_, _| None);
    let claims_from = stage.get(POOL, "p")["spec"]["claimsFrom"].take();
    stage.add_pool("q", size, &json!({"claimsFrom": claims_from}));
    stage.edit(&json!({"size": size}));
    stage.run(1);
    stage
}

fn finish_one_of_q(stage: &mut Stage) {
    let members = stage.oldest_first();
    let member = members.iter().find(|member| member.name().starts_with('q') && member.status("phase").is_none());
    stage.report(&member.unwrap().key.1, json!({"phase": "Running"}));
    stage.run(1);
}

#[test]
fn selectors_keep_to_the_maximum_priority_and_take_turns() {
    let mut stage = two_slow_pools(4, &json!({}));
    let claims = [("x/0", 1000), ("x/1", 1000), ("y/0", 0), ("own", 1)];
    for (name, priority) in claims {
        claim(&mut stage, name, &by_selector(priority));
        stage.run(1);
    }
    for next in ["own", "x/0", "y/0"] {
        finish_one_of_q(&mut stage);
        assert!(stage.member_of(next).is_some() && stage.member_of("x/1").is_none(), "{next}");
    }
}

#[test]
fn selectors_spread_over_the_pools_where_their_team_has_room() {
    let mut stage = two_slow_pools(0, &json!({"maxClaims": 1}));
    for name in ["x/0", "x/1"] {
        claim(&mut stage, name, &by_selector(0));
    }
    stage.run(2);
    assert!(["x/0", "x/1"].iter().all(|name| ready(&stage, name).starts_with("MemberProvisioning")));
}

#[test]
fn a_claim_that_cannot_be_written_to_holds_back_no_other_and_still_times_out() {
    for mut spec in [by_selector(0), json!({})] {
        let mut stage = shared(2, &json!({}), &json!({}));
        stage.rule(Rule::denying("patch", CLAIM).only("x/stuck"));
        spec["pendingTimeout"] = "60s".into();
        claim(&mut stage, "x/stuck", &spec);
        stage.run(10);
        claim(&mut stage, "y/job", &by_selector(0));
        claim(&mut stage, "unmatched", &json!({"poolName": null, "poolSelector": {"matchLabels": {"no": "such"}}}));
        stage.run(2);
        assert!(ready(&stage, "y/job").starts_with("Bound") && ready(&stage, "unmatched").starts_with("NoSuchPool"));
        assert!(ready(&stage, "x/stuck").starts_with("BindRefused") && ready(&stage, "x/stuck").contains(DENIAL));
        stage.run(60);
        assert_eq!((stage.get(CLAIM, "x/stuck"), stage.pool("p")["claimed"].clone()), (Value::Null, json!(1)));
    }
}

#[test]
fn a_copy_ends_though_its_claim_hides_that_it_lost_its_member() {
    let mut stage = shared(1, &json!({}), &json!({}));
    claim(&mut stage, "x/job", &json!({}));
    stage.run(2);
    assert_eq!(stage.world.server.of(COPY).count(), 1);
    let member = stage.member_of("x/job").unwrap();
    let annotations = json!({"clusterpool.rs/member": null, "clusterpool.rs/token": null});
    stage.make(&Move::Patch(POOL, "p".into(), json!({"spec": {"claimsFrom": null}})));
    stage.make(&Move::Delete(MEMBER, member));
    let status = json!({"phase": null, "member": null, "token": null});
    stage.make(&Move::Forge("x/job".into(), json!({"metadata": {"annotations": annotations}}), status));
    stage.run(5);
    assert_eq!(stage.world.server.of(COPY).count(), 0);
}

#[test]
fn a_copy_ends_though_consent_and_member_went_while_the_controller_was_down() {
    let mut stage = shared(1, &json!({}), &json!({}));
    claim(&mut stage, "x/job", &json!({}));
    stage.run(2);
    assert_eq!(stage.world.server.of(COPY).count(), 1);
    let member = stage.member_of("x/job").unwrap();
    stage.make(&Move::Patch(POOL, "p".into(), json!({"spec": {"claimsFrom": null}})));
    stage.make(&Move::Delete(MEMBER, member));
    stage.restart();
    stage.run(5);
    assert_eq!(stage.world.server.of(COPY).count(), 0);
}

#[test]
fn a_selector_that_no_pool_would_have_is_told_so_though_the_reply_to_its_move_was_lost() {
    let mut stage = two_slow_pools(0, &json!({}));
    claim(&mut stage, "x/job", &by_selector(0));
    stage.run(2);
    stage.rule(Rule::new("patch", CLAIM, Some(Fate::ReplyLost)));
    for pool in ["p", "q"] {
        stage.make(&Move::Patch(POOL, pool.into(), json!({"spec": {"claimsFrom": null}})));
    }
    stage.run(300);
    assert!(ready(&stage, "x/job").starts_with("NoSuchPool"), "{}", ready(&stage, "x/job"));
}

#[test]
fn a_claim_that_is_turned_away_is_told_so_again_once_it_stops_naming_a_member() {
    let mut stage = shared(1, &json!({}), &json!({}));
    claim(&mut stage, "z/job", &json!({}));
    stage.run(2);
    for (member, reason) in [(json!("another"), "MemberLost"), (Value::Null, "NoSuchPool")] {
        let annotations = json!({"clusterpool.rs/member": member});
        stage.make(&Move::Patch(CLAIM, "z/job".into(), json!({"metadata": {"annotations": annotations}})));
        stage.run(2);
        assert!(ready(&stage, "z/job").starts_with(reason), "{}", ready(&stage, "z/job"));
    }
}

#[test]
fn a_teams_member_goes_with_its_claim_after_the_pool_has_lost_its_finalizer() {
    let mut stage = shared(1, &json!({}), &json!({"maxSize": 1}));
    claim(&mut stage, "x/job", &json!({}));
    stage.run(2);
    stage.make(&Move::Delete(POOL, "p".into()));
    stage.make(&Move::Patch(POOL, "p".into(), json!({"metadata": {"finalizers": null}})));
    stage.restart();
    stage.run(2);
    assert!(ready(&stage, "x/job").starts_with("Bound"));
    assert_eq!(stage.world.server.of(COPY).count(), 1);
    stage.make(&Move::Delete(CLAIM, "x/job".into()));
    stage.run(2);
    assert!(stage.members().is_empty());
}

#[test]
fn a_claim_that_its_cap_holds_back_makes_no_pool_try_a_failing_version() {
    let mut stage = shared(1, &json!({"maxClaims": 0}), &json!({}));
    stage.provision(|member, _| match member.status("phase") {
        None => Some(Move::Report(member.key.1.clone(), json!({"phase": "Failed"}))),
        Some(_) => None,
    });
    stage.set_image(7);
    stage.run(3);
    stage.edit(&json!({"size": 0}));
    claim(&mut stage, "x/c", &json!({}));
    stage.run(3);
    assert_eq!(stage.pool("p")["usesLastGood"], true);
    let creates = stage.creates();
    stage.skip(3600);
    assert_eq!(stage.creates(), creates);
}

#[test]
fn a_member_is_released_though_a_new_claim_for_another_pool_has_its_claims_name_and_token() {
    let mut stage = shared(1, &json!({}), &json!({}));
    stage.add_pool("q", 0, &json!({"claimsFrom": [{"namespaces": ["x"]}]}));
    claim(&mut stage, "x/c", &json!({}));
    stage.run(2);
    let (member, earlier) = (stage.member_of("x/c").unwrap(), stage.get(CLAIM, "x/c"));
    stage.make(&Move::Delete(CLAIM, "x/c".into()));
    let metadata = json!({"name": "x/c", "annotations": earlier["metadata"]["annotations"]});
    stage.make(&Move::Create(CLAIM, json!({"metadata": metadata, "spec": {"poolNamespace": HOME, "poolName": "q"}})));
    stage.restart();
    stage.run(60);
    assert!(!stage.members().contains(&member));
}
