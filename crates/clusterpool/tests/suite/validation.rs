//! What the API server refuses.

use clusterpool_testing::*;

#[tokio::test]
async fn the_api_server_refuses_a_bad_pool_and_names_the_field() {
    let team = Team::new().await;
    for (name, fields, words) in [
        ("a", json!({"size": -1}), "spec.size"),
        ("a", json!({"size": null}), "spec.size"),
        ("a", json!({"template": null}), "spec.template"),
        ("a", json!({"template": {"kind": null}}), "spec.template.kind"),
        ("a", json!({"maxAge": "3 days"}), "spec.maxAge"),
        ("a", json!({"provisionTimeout": "-5m"}), "spec.provisionTimeout"),
        ("a", json!({"resumeTimeout": "9999999999h"}), "spec.resumeTimeout"),
        ("a", json!({"claimLifetime": {"default": "0s"}}), "spec.claimLifetime.default"),
        ("a", json!({"rollout": {"strategy": "Fast"}}), "spec.rollout.strategy"),
        ("a", json!({"rollout": {"maxSurge": "many"}}), "spec.rollout.maxSurge"),
        ("a", json!({"rollout": {"strategy": "Rolling", "maxSurge": 0}}), "cannot both be zero"),
        (&"a".repeat(64), json!({}), "metadata.name"),
    ] {
        let refusal = team.try_create(POOL, name, json!({"spec": widgets(1, fields)})).await.unwrap_err();
        assert!(refusal.contains(words), "{refusal}");
    }
    let rollout = json!({"strategy": "Rolling", "maxSurge": 0, "maxUnavailable": "25%"});
    team.pool(&"a".repeat(63), widgets(1, json!({"maxAge": "15m0s", "rollout": rollout}))).await;
}

#[tokio::test]
async fn kinds_pools_and_subjects_are_immutable_and_size_scales() {
    let team = Team::new().await;
    team.pool("ci", widgets(1, json!({}))).await;
    team.claim("job", "ci").await;
    for (kind, name, spec) in [
        (POOL, "ci", json!({"template": {"kind": "Other"}})),
        (POOL, "ci", json!({"template": {"apiVersion": "other.example.com/v1"}})),
        (CLAIM, "job", json!({"poolName": "other"})),
        (CLAIM, "job", json!({"subjects": [{"kind": "User", "name": "u"}]})),
    ] {
        let refusal = team.try_patch(kind, name, json!({"spec": spec})).await.unwrap_err();
        assert!(refusal.contains("immutable"), "{refusal}");
    }
    team.edit("ci", json!({"template": {"apiVersion": "test.example.com/v2"}})).await;
    assert!(team.try_create(CLAIM, "neither", json!({"spec": {}})).await.unwrap_err().contains("exactly one"));

    team.kubectl(&["scale", "cpool/ci", "--replicas=7"]).await.ok();
    let table = team.kubectl(&["get", "cpool"]).await.ok();
    assert!(table.contains("SIZE") && table.lines().nth(1).unwrap().contains(" 7 "), "{table}");
}
