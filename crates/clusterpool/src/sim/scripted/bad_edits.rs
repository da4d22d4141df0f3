//! Errors that pass or last, members that are kept, claims that take no stale member, and pools with no fallback.

use serde_json::{Value, json};

use crate::sim::{
    admission::DENIAL,
    fixtures::{ADDON, CLAIM, MEMBER, POOL},
    inside::addon,
    stage::Stage,
    world::{Fate, Move},
};

/// Members with the image 7 report this phase, or nothing.
fn edit_badly(stage: &mut Stage, phase: Option<&'static str>) {
    stage.provision(move |member, _| match member.status("phase") {
        _ if member.value["spec"]["image"] != 7 => Move::provision(member),
        None => Some(Move::Report(member.key.1.clone(), json!({"phase": phase?}))),
        Some(_) => None,
    });
    stage.set_image(7);
}

fn claim_current(stage: &mut Stage, name: &str) {
    stage.make(&Move::claim(name, &json!({"poolName": "p", "currentOnly": true})));
}

fn image_of(stage: &Stage, claim: &str) -> Value {
    stage.member_of(claim).map(|member| stage.get(MEMBER, &member)["spec"]["image"].take()).unwrap_or_default()
}

#[test]
fn an_error_that_passes_costs_nothing_and_shows_nowhere() {
    let mut stage = Stage::warm(2, &json!({"rollout": {"paused": true}}));
    let members = stage.oldest_first();
    stage.set_image(1);
    stage.provision(|_, _| None);
    for member in &members {
        stage.report(&member.key.1, json!({"phase": "Invalid"}));
    }
    stage.run(4);
    stage.assert_says("MembersHealthy", "Healthy", "");
    stage.run(8);
    stage.assert_says("MembersHealthy", "ProvisionerError", "no such class");
    stage.fix();
    stage.run(60);
    assert_eq!(stage.lost(&members), 0);
}

#[test]
fn stale_members_with_a_lasting_error_go_one_at_a_time_until_a_replacement_works() {
    let mut stage = Stage::warm(3, &json!({}));
    let members = stage.oldest_first();
    stage.provision(|_, _| None);
    for member in &members {
        stage.report(&member.key.1, json!({"phase": "Invalid"}));
    }
    stage.run(60);
    stage.assert_says("Stalled", "ProvisionerError", "needs an edit");
    assert_eq!(stage.lost(&members), 0);

    stage.set_image(1);
    stage.run(120);
    assert_eq!(stage.lost(&members), 1);
    stage.provision(|member, _| Move::provision(member).filter(|_| member.value["spec"]["image"] == 1));
    stage.run(20);
    assert_eq!((stage.lost(&members), &stage.pool("p")["ready"]), (3, &json!(3)));
}

#[test]
fn only_the_latest_failure_is_kept_and_a_restart_does_not_keep_it_longer() {
    let mut stage = Stage::warm(2, &json!({"keepFailed": "10m"}));
    edit_badly(&mut stage, Some("Failed"));
    let failed = |stage: &Stage| -> Vec<String> {
        let failed = stage.world.server.of(MEMBER).filter(|member| member.status("phase") == Some("Failed"));
        failed.map(|member| member.name().into()).collect()
    };
    stage.run(2);
    let first = failed(&stage);
    stage.run(30);
    let latest = failed(&stage);
    assert!(first.len() == 1 && latest.len() == 1 && latest != first, "{first:?} {latest:?}");
    stage.assert_says("MembersHealthy", "FailedMemberKept", &format!("{} failed (out of luck)", latest[0]));

    stage.set_image(0);
    stage.skip(400);
    stage.restart();
    stage.skip(100);
    assert_eq!((failed(&stage), &stage.pool("p")["size"]), (latest, &json!(2)));
    stage.skip(110);
    assert_eq!(failed(&stage), [""; 0]);
}

#[test]
fn a_kept_member_gives_way_only_to_a_waiting_claim() {
    for cap in [json!({"maxSize": 1}), json!({"inventory": [{"name": "a"}]})] {
        let mut stage = Stage::warm(1, &cap);
        stage.edit(&json!({"keepFailed": "2h"}));
        let member = stage.oldest_first();
        stage.report(&member[0].key.1, json!({"phase": "Failed"}));
        stage.skip(600);
        assert_eq!(stage.lost(&member), 0);
        stage.claim("c");
        stage.run(10);
        assert!(stage.lost(&member) == 1 && stage.member_of("c").is_some());
    }
}

#[test]
fn a_kept_member_that_comes_to_life_goes_to_no_claim() {
    let mut stage = Stage::warm(0, &json!({"keepFailed": "2h"}));
    stage.provision(|_, _| None);
    stage.claim("c");
    stage.skip(3602);
    let kept = stage.pool("p")["keptMember"]["name"].as_str().unwrap().into();
    stage.report(&kept, json!({"phase": "Running"}));
    stage.restart();
    stage.run(10);
    assert_eq!(stage.member_of("c"), None);
}

#[test]
fn a_claim_for_a_current_member_holds_up_no_other_and_is_served_at_a_cap_or_from_sleep() {
    for fields in [json!({}), json!({"maxSize": 3}), json!({"runningCount": 1})] {
        let mut stage = Stage::warm(3, &fields);
        stage.build_in(20);
        stage.set_image(1);
        claim_current(&mut stage, "a");
        stage.run(2);
        assert!(stage.condition(CLAIM, "a", "Ready").starts_with("NoCurrentMember"));
        stage.claim("b");
        stage.run(2);
        assert!(stage.condition(CLAIM, "b", "MemberStale").contains("built from another version"));
        stage.run(25);
        assert_eq!((image_of(&stage, "a"), image_of(&stage, "b")), (json!(1), json!(0)));
        stage.set_image(2);
        stage.run(2);
        assert_eq!(stage.condition(CLAIM, "a", "MemberStale"), "");
    }
}

#[test]
fn nothing_is_built_from_the_last_good_version_for_a_claim_that_would_not_take_it() {
    let mut stage = Stage::warm(2, &json!({}));
    edit_badly(&mut stage, Some("Failed"));
    stage.run(30);
    claim_current(&mut stage, "c");
    stage.run(30);
    assert!(stage.condition(CLAIM, "c", "Ready").contains("current version is failing"));
    assert_eq!(stage.pool("p")["ready"], 2);
    stage.fix();
    stage.skip(200);
    assert_eq!(image_of(&stage, "c"), 7);
}

#[test]
fn a_selector_claim_for_a_current_member_goes_to_a_pool_that_has_one() {
    let mut stage = Stage::warm(2, &json!({}));
    stage.add_pool("q", 1, &json!({}));
    edit_badly(&mut stage, Some("Failed"));
    stage.run(30);
    stage.make(&Move::claim("c", &json!({"poolSelector": {}, "currentOnly": true})));
    stage.run(2);
    assert_eq!(stage.get(CLAIM, "c")["status"]["pool"], "q");
}

#[test]
fn an_addon_that_was_edited_in_place_leaves_no_fallback_and_the_status_says_so() {
    let mut stage = Stage::empty();
    stage.make(&Move::Create(ADDON, addon(0)));
    stage.add_pool("p", 2, &json!({"addons": [{"kind": "ConfigMap", "name": "base"}]}));
    stage.run(5);
    stage.provision(|member, _| {
        member.status("phase").is_none().then(|| Move::Report(member.key.1.clone(), json!({"phase": "Failed"})))
    });
    stage.make(&Move::Patch(ADDON, "base".into(), addon(1)));
    stage.run(30);
    stage.assert_says("Stalled", "MembersFailing", "since ConfigMap base has changed, and the old content is gone");
    assert_eq!(stage.pool("p")["ready"], 1);
}

#[test]
fn a_pool_that_would_rather_wait_builds_only_its_current_version() {
    let mut stage = Stage::warm(2, &json!({"rollout": {"onFailure": "Wait"}}));
    edit_badly(&mut stage, Some("Failed"));
    stage.run(60);
    stage.assert_says("Stalled", "MembersFailing", "rollout.onFailure is Wait");
    assert_eq!(stage.pool("p")["ready"], 1);
}

#[test]
fn an_undo_does_not_wait_for_members_that_hang() {
    let mut stage = Stage::warm(2, &json!({}));
    edit_badly(&mut stage, None);
    stage.claim("c");
    stage.run(10);
    stage.restart();
    stage.set_image(0);
    stage.run(5);
    stage.assert_says("Progressing", "Complete", "");
}

#[test]
fn a_last_good_version_that_is_refused_does_not_keep_the_current_one_from_being_tried() {
    let mut stage = Stage::warm(3, &json!({}));
    let refuse = |stage: &mut Stage, images: &'static [u8]| {
        stage.admit(move |request| {
            let image = request.verb.metadata_sent().map(|body| &body["spec"]["image"]);
            Some(if images.iter().any(|it| image == Some(&json!(it))) { Fate::Denied(DENIAL) } else { Fate::Answered })
        });
    };
    refuse(&mut stage, &[0, 1]);
    stage.set_image(1);
    stage.members().into_iter().for_each(|member| stage.make(&Move::Delete(MEMBER, member)));
    stage.run(300);
    assert!(stage.creates() < 20, "{} creates", stage.creates());
    refuse(&mut stage, &[0]);
    stage.run(130);
    stage.assert_says("Progressing", "Complete", "");
    assert_eq!(stage.get(POOL, "p")["status"]["lastGoodVersion"], stage.pool("p")["version"]);
}

#[test]
fn a_claim_that_takes_no_stale_member_is_built_for_though_the_rollout_is_held() {
    let mut stage = Stage::warm(1, &json!({"rollout": {"paused": true, "onFailure": "Wait"}}));
    stage.make(&Move::claim("job", &json!({"poolName": "p", "currentOnly": true})));
    let first = stage.members().remove(0);
    stage.edit(&json!({"size": 0, "template": {"spec": {"image": 1}}}));
    stage.restart();
    stage.run(5);
    assert!(stage.member_of("job").is_some_and(|member| member != first));
}

#[test]
fn claims_that_prefer_current_members_get_a_stale_one_before_they_starve_a_rollout() {
    let fields = json!({"rollout": {"maxSurge": 1}, "policyOptions": {"claim-current-first": "true"}});
    let mut stage = Stage::warm(2, &fields);
    let members = stage.oldest_first();
    stage.build_in(10);
    stage.set_image(1);
    stage.run(13);
    assert_eq!(stage.lost(&members), 1);
    // Each claim comes just before the member that would let the last stale one go.
    for _ in 0..8 {
        stage.claim("c");
        stage.run(8);
        stage.make(&Move::Delete(CLAIM, "c".into()));
        stage.run(1);
    }
    assert_eq!(stage.lost(&members), 2);
}
