//! Members that have their own namespaces.

use serde_json::{Value, json};

use crate::{
    requests::request::Verb,
    sim::{
        admission::{DENIAL, Loss, Rule},
        fixtures::{ADDON, CLAIM, COMPANION, COPIED_SECRET, MEMBER, OWN_NAMESPACE, POOL, kind_of},
        namespaces::{CREDENTIAL, credential, fields},
        stage::Stage,
        world::{Fate, Move},
    },
};

fn stage_with(size: u32, more: &Value) -> Stage {
    let (mut stage, mut spec) = (Stage::empty(), fields());
    json_patch::merge(&mut spec, more);
    stage.make(&Move::Create(ADDON, credential(0)));
    stage.add_pool("p", size, &spec);
    stage
}

fn warm(size: u32, more: &Value) -> Stage {
    let mut stage = stage_with(size, more);
    stage.run(5);
    stage
}

fn count(stage: &Stage, kind: &'static str) -> usize {
    stage.world.server.of(kind).count()
}

fn creates_of(stage: &Stage) -> Vec<&'static str> {
    let creates = stage.requests.iter().filter(|(_, request)| matches!(request.verb, Verb::Create(_)));
    creates.map(|(_, request)| kind_of(&request.source)).collect()
}

#[test]
fn the_namespace_comes_first_then_copies_and_companions_and_last_the_member() {
    let object =
        json!({"apiVersion": "v1", "kind": COMPANION, "metadata": {"name": "values"}, "data": {"in": "$(NAMESPACE)"}});
    let stage = warm(1, &json!({"companions": [{"object": object}]}));

    assert_eq!(creates_of(&stage), [OWN_NAMESPACE, COPIED_SECRET, COMPANION, MEMBER]);
    let member = &stage.oldest_first()[0];
    let companion = stage.world.server.of(COMPANION).next().unwrap();
    assert_eq!(companion.value["data"]["in"], member.own_namespace().unwrap());
}

#[test]
fn a_pool_without_the_field_watches_and_writes_nothing_for_it() {
    let mut stage = Stage::empty();
    stage.add_pool("p", 1, &json!({}));
    stage.claim("job");
    stage.run(5);

    let watched: Vec<_> = stage.world.nodes[0].watches.keys().map(kind_of).collect();
    assert_eq!(watched, [POOL, CLAIM, MEMBER, "Role", "RoleBinding", "ResourceQuota"]);
    assert_eq!(creates_of(&stage), [MEMBER, MEMBER]);
}

#[test]
fn an_empty_namespace_counts_toward_max_size_and_stays_while_its_member_may_arrive() {
    let mut stage = stage_with(1, &json!({"maxSize": 1}));
    stage.rule(Rule::new("create", MEMBER, None));
    stage.run(5);
    let first = stage.world.server.of(OWN_NAMESPACE).next().unwrap().key.1.clone();

    stage.restart();
    stage.fix();
    stage.run(35);
    assert_eq!((count(&stage, OWN_NAMESPACE), count(&stage, MEMBER)), (1, 0));
    stage.assert_says("Progressing", "WaitingForCapacity", &first[1..]);

    stage.run(10);
    assert!(stage.get(OWN_NAMESPACE, &first).is_null());
    assert_eq!((count(&stage, OWN_NAMESPACE), stage.pool("p")["ready"].as_u64()), (1, Some(1)));
}

#[test]
fn the_namespaces_of_refused_members_go_at_once_and_the_tries_back_off_even_on_one_slot() {
    for more in [json!({}), json!({"inventory": [{"name": "a"}]})] {
        let mut stage = stage_with(1, &more);
        stage.rule(Rule::denying("create", MEMBER));
        stage.run(300);

        assert_eq!(count(&stage, OWN_NAMESPACE), 0);
        assert!((3..14).contains(&stage.creates()), "{} creates", stage.creates());
        stage.assert_says("Progressing", "CreateRefused", DENIAL);
    }
}

#[test]
fn a_slots_next_member_waits_for_a_new_namespace_and_never_takes_one_that_is_not_ours() {
    let mut stage = warm(1, &json!({"inventory": [{"name": "a"}]}));
    let old = stage.world.server.of(OWN_NAMESPACE).next().unwrap().clone();
    stage.set_image(1);
    stage.run(5);
    assert_ne!(stage.get(OWN_NAMESPACE, old.name())["metadata"]["uid"], old.uid());

    stage.edit(&json!({"size": 0}));
    stage.run(5);
    stage.make(&Move::Create(OWN_NAMESPACE, json!({"metadata": {"name": old.name(), "labels": {"forged": "yes"}}})));
    stage.edit(&json!({"size": 1}));
    stage.run(120);
    assert_eq!((count(&stage, MEMBER), count(&stage, COPIED_SECRET)), (0, 0));
    stage.assert_says("Progressing", "CreateRefused", "409");
}

#[test]
fn copies_outlast_their_original_and_follow_one_that_the_pool_no_longer_lists() {
    let mut stage = warm(1, &json!({}));
    let data = |stage: &Stage| stage.world.server.of(COPIED_SECRET).next().unwrap().value["data"].clone();

    let mut withdrawn = credential(1);
    withdrawn["metadata"]["labels"]["clusterpool.rs/copy"] = Value::Null;
    stage.make(&Move::Patch(ADDON, CREDENTIAL.into(), withdrawn));
    stage.run(5);
    stage.assert_says("Valid", "Invalid", "Secret cloud needs the label clusterpool.rs/copy=true");
    assert_eq!(data(&stage), json!({"key0": "c2VjcmV0"}));

    stage.edit(&json!({"memberNamespace": {"copy": null}}));
    stage.restart();
    stage.run(5);
    stage.make(&Move::Patch(ADDON, CREDENTIAL.into(), credential(2)));
    stage.run(5);
    assert_eq!((data(&stage), stage.creates()), (json!({"key2": "c2VjcmV0"}), 1));
}

#[test]
fn a_claimed_member_that_loses_its_label_or_its_pools_namespace_gets_them_back() {
    for lost in [
        json!({"labels": {"clusterpool.rs/pool": null}}),
        json!({"annotations": {"clusterpool.rs/pool-namespace": null}}),
    ] {
        let mut stage = warm(1, &json!({"maxSize": 1}));
        stage.claim("job");
        stage.run(5);
        let member = stage.oldest_first().remove(0);

        stage.make(&Move::Patch(MEMBER, member.key.1.clone(), json!({"metadata": lost})));
        stage.run(120);
        assert_eq!(stage.lost(&[member]), 0);
        assert!(stage.condition(CLAIM, "job", "Ready").starts_with("Bound"));
    }
}

#[test]
fn an_unclaimed_member_that_is_taken_out_of_the_pool_takes_its_namespace_along() {
    let mut stage = warm(1, &json!({}));
    let member = stage.oldest_first().remove(0);
    stage.make(&Move::Patch(
        MEMBER,
        member.key.1.clone(),
        json!({"metadata": {"labels": {"clusterpool.rs/pool": null}}}),
    ));
    stage.run(5);
    stage.make(&Move::Delete(POOL, "p".into()));
    stage.run(120);

    assert!(stage.get(POOL, "p").is_null());
    assert_eq!((stage.lost(&[member]), count(&stage, OWN_NAMESPACE), count(&stage, COPIED_SECRET)), (0, 1, 1));
}

#[test]
fn a_member_whose_namespace_loses_the_label_is_named_and_its_claim_is_not_called_lost() {
    let mut stage = warm(1, &json!({"maxSize": 1}));
    stage.claim("job");
    stage.run(5);
    stage.edit(&json!({"size": 0}));
    let namespace = stage.world.server.of(OWN_NAMESPACE).next().unwrap().key.1.clone();

    stage.make(&Move::Patch(OWN_NAMESPACE, namespace, json!({"metadata": {"labels": null}})));
    stage.run(120);
    stage.assert_says("MembersHealthy", "NamespaceDisowned", &stage.member_of("job").unwrap());
    assert!(stage.condition(CLAIM, "job", "Ready").starts_with("Bound"));
}

#[test]
fn a_restored_namespace_waits_a_day_for_its_member() {
    let mut stage = warm(1, &json!({}));
    let mut saved = stage.world.server.of(OWN_NAMESPACE).next().unwrap().value.clone();
    stage.edit(&json!({"size": 0}));
    stage.run(5);
    saved["metadata"]["annotations"]["clusterpool.rs/pool-uid"] = "that-of-the-saved-pool".into();
    saved["metadata"]["name"] = format!("/{}", saved["metadata"]["name"].as_str().unwrap()).into();

    stage.make(&Move::Create(OWN_NAMESPACE, saved));
    stage.skip(23 * 3600);
    assert_eq!(count(&stage, OWN_NAMESPACE), 1);
    stage.skip(2 * 3600);
    assert_eq!(count(&stage, OWN_NAMESPACE), 0);
}

#[test]
fn the_namespace_of_a_released_member_goes_even_if_the_pool_has_lost_its_finalizer() {
    let mut stage = warm(1, &json!({"maxSize": 1}));
    stage.claim("job");
    stage.run(5);
    stage.make(&Move::Delete(POOL, "p".into()));
    stage.make(&Move::Patch(POOL, "p".into(), json!({"metadata": {"finalizers": null}})));
    stage.restart();
    stage.run(120);
    assert_eq!((count(&stage, MEMBER), count(&stage, OWN_NAMESPACE)), (1, 1));

    stage.make(&Move::Delete(CLAIM, "job".into()));
    stage.run(5);
    assert_eq!((count(&stage, MEMBER), count(&stage, OWN_NAMESPACE)), (0, 0));
}

#[test]
fn nothing_is_leaked_when_a_webhook_strips_what_makes_a_namespace_or_member_ours() {
    for (kind, loss) in [(OWN_NAMESPACE, Loss::Labels), (OWN_NAMESPACE, Loss::Annotations), (MEMBER, Loss::Annotations)]
    {
        let mut stage = stage_with(1, &json!({}));
        stage.rule(Rule::new("create", kind, Some(Fate::Altered(loss))));
        stage.run(120);
        assert!(count(&stage, OWN_NAMESPACE) <= 1, "{kind} {loss:?}");

        stage.fix();
        stage.run(120);
        assert_eq!((count(&stage, OWN_NAMESPACE), stage.pool("p")["ready"].as_u64()), (1, Some(1)), "{kind} {loss:?}");
    }
}

#[test]
fn steady_claims_waste_no_namespace() {
    let mut stage = stage_with(8, &json!({}));
    for claim in 0..8 {
        stage.claim(&format!("c{claim}"));
        stage.run(1);
    }
    stage.run(5);
    let made = creates_of(&stage).into_iter().filter(|kind| *kind == OWN_NAMESPACE).count();
    assert_eq!((made, count(&stage, MEMBER)), (16, 16));
}

#[test]
fn a_spec_that_asks_for_too_much_is_invalid_and_says_why() {
    let retained =
        json!({"object": {"apiVersion": "v1", "kind": COMPANION, "metadata": {"name": "data"}}, "retain": true});
    let label = |key: &str| json!({"memberNamespace": {"labels": {key: "privileged"}}});
    for (more, words) in [
        (json!({"companions": [retained]}), "retain can't be used with memberNamespace"),
        (label("pod-security.kubernetes.io/enforce"), "memberNamespaceLabels"),
        (label("openshift.io/run-level"), "memberNamespaceLabels"),
        (label("clusterpool.rs/made-for"), "belongs to the controller"),
        (json!({"memberNamespace": {"labels": {"of": "$(POOL_NAME)"}}}), "no placeholder is expanded"),
        (
            json!({"memberNamespace": {"copy": [{"kind": "ConfigMap", "name": "absent"}]}}),
            "ConfigMap absent is missing",
        ),
    ] {
        let stage = warm(1, &more);
        stage.assert_says("Valid", "Invalid", words);
        assert_eq!(creates_of(&stage), [""; 0]);
    }
    assert_eq!(warm(1, &label("app.kubernetes.io/part-of")).pool("p")["ready"], 1);

    let mut stage = stage_with(1, &json!({}));
    stage.make(&Move::Patch(ADDON, CREDENTIAL.into(), json!({"type": "kubernetes.io/service-account-token"})));
    stage.run(5);
    stage.assert_says("Valid", "Invalid", "is never copied");
}
