//! One write that is refused, hangs or is not stored holds back no other.

use serde_json::json;

use crate::{
    requests::request::Verb,
    sim::{
        admission::{DENIAL, Loss, Rule},
        fixtures::{CLAIM, COMPANION, MEMBER, POOL, kind_of},
        stage::Stage,
        world::{Fate, Move},
    },
};

#[test]
fn members_that_lose_their_label_count_against_the_caps_across_a_restart() {
    let mut stage = Stage::warm(0, &json!({"maxSize": 3}));
    stage.rule(Rule::new("create", MEMBER, Some(Fate::Altered(Loss::Labels))));
    stage.edit(&json!({"size": 2}));
    stage.run(60);
    stage.assert_says("Progressing", "NotStored", "label clusterpool.rs/pool");
    stage.restart();
    stage.run(60);
    assert_eq!((stage.creates(), stage.members().len()), (2, 2));

    stage.fix();
    for altered in stage.members() {
        stage.make(&Move::Delete(MEMBER, altered));
    }
    stage.run(60);
    stage.assert_says("Progressing", "Complete", "");
}

#[test]
fn an_altered_member_is_fixed_once_the_webhook_is_and_is_deleted_with_its_pool() {
    for deletes_pool in [false, true] {
        let mut stage = Stage::warm(0, &json!({}));
        stage.rule(Rule::new("create", MEMBER, Some(Fate::Altered(Loss::Metadata))));
        stage.edit(&json!({"size": 1}));
        stage.run(10);
        if deletes_pool {
            stage.make(&Move::Delete(POOL, "p".into()))
        } else {
            stage.fix()
        }
        stage.run(40);
        assert_eq!((stage.creates(), stage.members().len()), (1, usize::from(!deletes_pool)));
        assert_eq!(stage.pool("p")["ready"], if deletes_pool { json!(null) } else { json!(1) });
    }
}

#[test]
fn a_mark_that_is_half_stored_is_shown_to_no_claim_and_spoils_one_member() {
    for loss in [Loss::Labels, Loss::Annotations] {
        let mut stage = Stage::warm(3, &json!({}));
        stage.rule(Rule::new("patch", MEMBER, Some(Fate::Altered(loss))));
        stage.claim("c");
        stage.run(60);
        assert_eq!((stage.member_of("c"), &stage.pool("p")["claimed"]), (None, &json!(1)));
        assert!(stage.condition(CLAIM, "c", "Ready").contains("not stored as sent"));
        stage.fix();
        stage.run(5);
        assert!(stage.member_of("c").is_some());
    }
}

#[test]
fn a_claim_whose_own_writes_are_refused_is_told_so_and_holds_back_no_other() {
    let mut stage = Stage::warm(1, &json!({}));
    stage.rule(Rule::denying("patch", CLAIM).only("a"));
    stage.claim("a");
    stage.claim("b");
    stage.run(3);
    assert!(stage.condition(CLAIM, "a", "Ready").starts_with("BindRefused") && stage.member_of("b").is_some());
    assert_eq!(stage.pool("p")["pendingClaims"], 1);
}

#[test]
fn a_refused_delete_spends_no_budget_and_is_named() {
    let mut stage = Stage::warm(2, &json!({"maxConcurrent": 1}));
    stage.claim("a");
    stage.run(1);
    stage.rule(Rule::denying("delete", MEMBER).only(&stage.member_of("a").unwrap()));
    stage.make(&Move::Delete(CLAIM, "a".into()));
    for claim in ["b", "c", "d"] {
        stage.claim(claim);
    }
    stage.run(3);
    assert!(stage.member_of("d").is_some() && stage.pool("p")["ready"] == 2);
    stage.assert_says("MembersHealthy", "DeleteRefused", DENIAL);
}

#[test]
fn a_rollout_passes_over_a_member_that_cannot_be_deleted() {
    for rollout in [json!({}), json!({"strategy": "Rolling"})] {
        let mut stage = Stage::warm(3, &json!({"rollout": rollout}));
        stage.rule(Rule::denying("delete", MEMBER).only(stage.oldest_first()[0].name()));
        stage.set_image(1);
        stage.run(10);
        assert_eq!((stage.wrote("Stale"), &stage.pool("p")["stale"]), (2, &json!(1)));
        stage.assert_says("Progressing", "DeleteRefused", DENIAL);
        stage.fix();
        stage.run(30);
        stage.assert_says("Progressing", "Complete", "");
    }
}

#[test]
fn a_refused_delete_is_named_only_while_the_pool_still_wants_it() {
    let changes_of_mind: [fn(&mut Stage); 4] = [
        |stage| stage.rule(Rule::denying("delete", MEMBER).only(stage.oldest_first()[0].name())),
        |stage| stage.edit(&json!({"size": 2})),
        |stage| stage.claim("c"),
        |stage| {
            stage.edit(&json!({"size": 2}));
            stage.set_image(1);
            stage.run(5);
            stage.assert_says("Progressing", "DeleteRefused", DENIAL);
            stage.set_image(0);
        },
    ];
    for change_of_mind in changes_of_mind {
        let mut stage = Stage::warm(2, &json!({}));
        stage.rule(Rule::denying("delete", MEMBER));
        stage.edit(&json!({"size": 1}));
        stage.run(1);
        stage.assert_says("Progressing", "DeleteRefused", DENIAL);
        change_of_mind(&mut stage);
        stage.run(5);
        stage.assert_says("Progressing", "Complete", "");
        stage.assert_says("MembersHealthy", "Healthy", "");
    }
}

#[test]
fn other_slots_are_used_while_one_slots_companion_is_in_the_way() {
    let inventory: Vec<_> = (0..10).map(|slot| json!({"name": format!("s{slot}")})).collect();
    let companion = json!({"object": {"apiVersion": "v1", "kind": COMPANION, "metadata": {"name": "net-$(SLOT)"}}});
    let mut stage = Stage::warm(0, &json!({"inventory": inventory, "companions": [companion]}));
    stage.rule(Rule::denying("create", COMPANION).only("net-s1"));
    stage.edit(&json!({"size": 2}));
    for claim in ["a", "b", "c"] {
        stage.claim(claim);
    }
    stage.run(5);
    assert!(stage.member_of("c").is_some() && stage.pool("p")["ready"] == 2);
    stage.assert_says("MembersHealthy", "CreateRefused", DENIAL);
}

#[test]
fn a_slot_that_is_refused_stays_last() {
    let mut stage = Stage::warm(0, &json!({"inventory": [{"name": "a"}, {"name": "b"}, {"name": "c"}, {"name": "d"}]}));
    stage
        .admit(|request| Some(if request.id.name.starts_with("p-a-") { Fate::Denied(DENIAL) } else { Fate::Answered }));
    for claim in ["x", "y", "z"] {
        stage.claim(claim);
        stage.run(2);
    }
    assert_eq!((stage.creates(), &stage.pool("p")["claimed"]), (4, &json!(3)));
}

#[test]
fn creates_that_hang_are_bounded_and_named_and_delay_no_claim() {
    let mut stage = Stage::warm(2, &json!({}));
    stage.rule(Rule::new("create", MEMBER, None));
    stage.edit(&json!({"size": 100}));
    stage.run(4);
    stage.assert_says("Progressing", "WaitingForApi", "cannot create");
    assert!(stage.world.nodes[0].flights.len() <= 12);
    stage.claim("c");
    stage.run(1);
    assert!(stage.member_of("c").is_some());
}

#[test]
fn a_write_that_cannot_be_confirmed_freezes_nothing() {
    let mut stage = Stage::warm(2, &json!({}));
    stage.admit(|request| match request.verb.as_str() {
        "get" => Some(Fate::Denied(DENIAL)),
        "create" => Some(Fate::ReplyLost),
        _ => Some(Fate::Answered),
    });
    for claim in ["a", "b", "c"] {
        stage.claim(claim);
        stage.run(10);
    }
    assert_eq!(
        (stage.wrote("Fill"), &stage.pool("p")["ready"], &stage.pool("p")["claimed"]),
        (3, &json!(2), &json!(3))
    );
}

#[test]
fn a_refused_finalizer_is_named_and_nothing_is_built() {
    let mut stage = Stage::empty();
    stage.rule(Rule::denying("patch", POOL));
    stage.add_pool("p", 1, &json!({}));
    stage.run(5);
    stage.assert_says("Valid", "Invalid", DENIAL);
    assert_eq!(stage.creates(), 0);
    stage.fix();
    stage.run(10);
    stage.assert_says("Progressing", "Complete", "");
}

#[test]
fn a_write_that_landed_unseen_is_not_named_as_refused() {
    let companion = json!({"object": {"apiVersion": "v1", "kind": COMPANION, "metadata": {"name": "$(MEMBER_NAME)"}}});
    for kind in [MEMBER, CLAIM] {
        let mut stage = Stage::warm(0, &json!({"companions": [companion], "runningCount": 0}));
        stage.rule(Rule::new("patch", kind, Some(Fate::ReplyLost)));
        stage.edit(&json!({"size": 1}));
        stage.run(2);
        stage.claim("c");
        stage.run(2);
        if kind == MEMBER {
            // Each try at a bind marks the member again, so it needs one answer.
            stage.fix();
            stage.run(3);
        }
        stage.assert_says("Progressing", "Complete", "");
        stage.assert_says("MembersHealthy", "Healthy", "");
    }
}

#[test]
fn a_companion_or_grant_that_loses_its_labels_is_discarded_and_made_again() {
    let companion = json!({"object": {"apiVersion": "v1", "kind": COMPANION, "metadata": {"name": "$(MEMBER_NAME)"}}});
    for kind in [COMPANION, "Role", "RoleBinding"] {
        let mut stage = Stage::warm(0, &json!({"companions": [companion], "maxSize": 1}));
        stage.admit(move |request| match request.verb.as_str() {
            "create" if kind_of(&request.source) == kind => Some(Fate::Altered(Loss::Labels)),
            _ => Some(Fate::Answered),
        });
        stage.make(&Move::claim("c", &json!({"poolName": "p", "subjects": [{"kind": "User", "name": "u"}]})));
        stage.run(5);
        assert!(
            stage.condition(CLAIM, "c", "Ready").contains("not stored as sent")
                && stage.world.server.of(kind).count() == 0
        );
        stage.fix();
        stage.run(10);
        assert!(stage.condition(CLAIM, "c", "Ready").starts_with("Bound"));
    }
}

#[test]
fn a_full_quota_does_not_hold_the_delete_that_makes_room() {
    let mut stage = Stage::warm(1, &json!({}));
    let first = stage.oldest_first();
    stage.admit(|request| {
        Some(if matches!(request.verb, Verb::DryRun(_)) { Fate::Denied("exceeded quota: q") } else { Fate::Answered })
    });
    stage.set_image(1);
    stage.run(5);
    assert_eq!((stage.lost(&first), &stage.pool("p")["ready"]), (1, &json!(1)));
}

#[test]
fn a_mark_that_lands_after_its_member_has_failed_binds_nothing() {
    let mut stage = Stage::warm(1, &json!({}));
    let failed = stage.members().remove(0);
    stage.rule(Rule::new("patch", MEMBER, None));
    stage.claim("c");
    stage.run(1);
    stage.report(&failed, json!({"phase": "Failed"}));
    stage.fix();
    stage.run(60);
    assert!(stage.member_of("c").is_some_and(|member| member != failed));
}
