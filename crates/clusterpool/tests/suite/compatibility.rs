//! The pools and claims that each release stored must open in every later one, after an upgrade or a restore.

use clusterpool_local::ControlPlane;
use clusterpool_testing::*;

const FIRST_RELEASE: &str = RELEASES[0];
const SECOND_RELEASE: &str = RELEASES[1];

#[tokio::test]
async fn the_first_releases_objects_open_in_place() {
    let (team, mut stored) = (Team::new().await, Stored::read(FIRST_RELEASE));
    stored.put_in_place(|_| team.clone()).await;
    let controller = team.controller().await;

    assert_unchanged(&stored, &team, &controller, |_| team.clone()).await;
    // These members are from before the annotation, and get it.
    team.proven(2).await;

    // The label `made-for` ties a companion and a grant to the pool, so both go with the claim.
    team.delete(CLAIM, "by-label").await;
    team.count(ROLE_BINDING, 0).await;
    let old_key = tag(stored.all(CONFIG_MAP).next().unwrap(), "companion-key");
    team.until(CONFIG_MAP, "data-a", |companion| tag(companion, "companion-key") != old_key).await;
}

#[tokio::test]
async fn the_second_releases_objects_open_in_place() {
    let (plane, mut stored) = (own_plane().await, Stored::read(SECOND_RELEASE));
    let pools = create_namespaces(&plane).await;
    let home_of = |object: &Value| home_of(&pools, object);
    let original = create_original_kubeconfig(&pools, &stored).await;
    stored.replace("kubeconfig@364", &format!("kubeconfig@{}", text(&original["metadata"]["resourceVersion"])));
    stored.put_in_place(home_of).await;
    let copy = stored.only(SECRET);
    let copy_before = home_of(copy).get(SECRET, name(copy)).await;

    let insides = Insides::new(pools.client.clone()).await;
    let _provisioner = [insides.issue_kubeconfigs(&pools), pools.provisioner()];
    let controller =
        pools.controller_builder().every_namespace().config(|config| config.member_access(true)).start().await;

    assert_unchanged(&stored, &pools, &controller, home_of).await;
    assert_eq!(home_of(copy).get(SECRET, name(copy)).await, copy_before);
    // No member of this pool has been built here, so only `demandHistory` can tell how long that takes.
    let sized = condition(&pools.get(POOL, "shared").await, "Sized");
    assert!(text(&sized["message"]).contains("a build takes 6s"), "{sized}");
    // The member that was half prepared gets its addon and its late companion, and the claimed one is left alone.
    let applied = insides.knocks(|knock| knock.method == "PATCH");
    assert!(matches!(&applied[..], [knock] if knock.member == "prepared-ccrrtg"), "{applied:?}");
    assert_eq!(tag(&pools.get(CONFIG_MAP, "prepared-ccrrtg-setup").await, "member"), "prepared-ccrrtg");

    // A stale member is probed only with the checks that its annotation `checks` lists.
    let checks = || insides.knocks(|knock| knock.url == "/api/v1/namespaces/default").len();
    let stale = merged(image("two"), json!({"rollout": {"paused": true}}));
    pools.edit("prepared", stale).await;
    pools.status("prepared", json!({"stale": 1})).await;
    controller.kill().await;
    let checks_before = checks();
    let _controller =
        pools.controller_builder().every_namespace().config(|config| config.member_access(true)).start().await;
    eventually(async || holds(checks() > checks_before, insides.knocks(|_| true))).await;
}

#[tokio::test]
async fn the_third_releases_objects_open_in_place() {
    const NAMESPACE: Kind = ("v1", "Namespace");
    let (plane, mut stored) = (own_plane().await, Stored::read(RELEASES[2]));
    let pools = create_namespaces(&plane).await;
    let apart = name(stored.only(NAMESPACE)).to_owned();
    pools.kubectl(&["create", "namespace", &apart]).await.ok();
    stored.put_in_place(|object| home_of(&pools, object)).await;
    let metadata = &stored.only(NAMESPACE)["metadata"];
    let recorded = json!({"metadata": {"labels": metadata["labels"], "annotations": metadata["annotations"]}});
    pools.kubectl(&["patch", "namespace", &apart, "--type=merge", "-p", &recorded.to_string()]).await.ok();
    let controller =
        pools.controller_builder().every_namespace().config(|config| config.member_namespaces(true)).start().await;

    for pool in stored.all(POOL) {
        let status = pools.rolled(name(pool)).await;
        for field in ["version", "ready", "claimed", "stale", "sharedLimit"] {
            assert_eq!(status[field], pool["status"][field], "{field} of {}", name(pool));
        }
    }
    controller.reaches("queue_depth", "", 0).await;
    for member in stored.all(WIDGET) {
        let now = home_of(&pools, member).get(WIDGET, name(member)).await;
        assert!(matches(&now["metadata"]["annotations"], &member["metadata"]["annotations"]), "{member} became {now}");
        assert_eq!(now["spec"], member["spec"]);
    }
    pools.told("overnight", "MemberAsleep", "").await;
    let sized = condition(&pools.get(POOL, "sleepy").await, "Sized");
    assert!(text(&sized["message"]).contains("a build takes 1s"), "{sized}");
    assert_eq!(controller.log().iter().find(|line| line["verb"] == "delete" || line["verb"] == "create"), None);
}

#[tokio::test]
async fn the_first_releases_claims_take_back_their_members_after_a_restore() {
    let (team, stored) = (Team::new().await, Stored::read(FIRST_RELEASE));
    stored.restore(|_| team.clone()).await;
    let _controller = team.controller().await;

    assert_taken_back(&stored, &team, |_| team.clone()).await;
    let member = team.get(WIDGET, &team.bound("by-label").await).await;
    let is_owned = |companion: &Value| companion["metadata"]["ownerReferences"][0]["uid"] == member["metadata"]["uid"];
    team.until(CONFIG_MAP, "data-a", is_owned).await;
}

#[tokio::test]
async fn the_second_releases_claims_take_back_their_members_after_a_restore() {
    let (plane, stored) = (own_plane().await, Stored::read(SECOND_RELEASE));
    let pools = create_namespaces(&plane).await;
    create_original_kubeconfig(&pools, &stored).await;
    stored.restore(|object| home_of(&pools, object)).await;
    let _controller = pools.controller_builder().every_namespace().start().await;

    assert_taken_back(&stored, &pools, |object| home_of(&pools, object)).await;
    // The copy is named after the claim's UID, so the restored one gives way to a new one.
    let team = home_of(&pools, stored.only(SECRET));
    team.gone(SECRET, name(stored.only(SECRET))).await;
    assert_eq!(
        team.names(SECRET).await,
        [text(&team.get(CLAIM, "guest").await["status"]["kubeconfigSecretRef"]["name"])]
    );
}

#[tokio::test]
async fn a_claim_that_stayed_takes_back_a_member_that_was_restored_alone() {
    let (team, mut stored) = (Team::new().await, Stored::read(FIRST_RELEASE));
    let saved = stored.all(WIDGET).find(|member| tag(member, "claim") == "by-name").unwrap().clone();
    stored.put_in_place(|_| team.clone()).await;
    let saved_uid = json!({"clusterpool.rs/member-uid": tag(&saved, "member-uid")});
    team.patch(WIDGET, name(&saved), json!({"metadata": {"annotations": saved_uid}})).await;
    let _controller = team.controller().await;

    team.until(WIDGET, name(&saved), |member| tag(member, "member-uid") == member["metadata"]["uid"]).await;
    assert_eq!(team.bound("by-name").await, name(&saved));
}

/// Makes the namespaces of the second release's objects, and returns that of the pools.
async fn create_namespaces(plane: &ControlPlane) -> Team {
    let any = Team::on(plane).await;
    for namespace in ["stored-pools", "stored-team"] {
        any.kubectl(&["create", "namespace", namespace]).await.ok();
    }
    Team { namespace: "stored-pools".into(), ..any }
}

fn home_of(any: &Team, object: &Value) -> Team {
    Team { namespace: text(&object["metadata"]["namespace"]).into(), ..any.clone() }
}

/// The provisioner's Secret, from which the stored copy was made.
async fn create_original_kubeconfig(pools: &Team, stored: &Stored) -> Value {
    pools.create(SECRET, "shared-f9rvh8-kubeconfig", json!({"data": stored.only(SECRET)["data"]})).await
}

/// Each pool keeps its version, each claim its status, and each object what was recorded on it.
async fn assert_unchanged(stored: &Stored, pools: &Team, controller: &Controller, home_of: impl Fn(&Value) -> Team) {
    for pool in stored.all(POOL) {
        let status = pools.rolled(name(pool)).await;
        for field in ["version", "claimed", "stale"] {
            assert_eq!(status[field], pool["status"][field], "{field} of {}", name(pool));
        }
        pools.says(name(pool), "MembersHealthy", "Healthy", "").await;
        pools.says(name(pool), "AllMembersCurrent", "AllMembersCurrent", "").await;
    }
    controller.reaches("queue_depth", "", 0).await;

    for (kind, object) in stored.each() {
        let now = home_of(object).get(kind, name(object)).await;
        let is_finished_now = !tag(object, "preparing").is_empty();
        for field in ["labels", "annotations", "finalizers"] {
            let recorded = &object["metadata"][field];
            let is_kept = recorded.is_null() || matches(&now["metadata"][field], recorded);
            assert!(is_kept || is_finished_now, "{object} became {now}");
        }
        if kind == CLAIM {
            let binding = merged(object["status"].clone(), json!({"conditions": null}));
            assert!(matches(&now["status"], &binding), "{object} became {now}");
            assert_eq!(condition(&now, "Ready")["status"], "True", "{now}");
        }
    }
    assert_eq!(pools.names(WIDGET).await, stored.all(WIDGET).map(name).collect::<Vec<_>>());
    // A member on a slot would come back under the same name, and a grant too.
    let is_rebuild = |line: &&Value| line["verb"] == "delete" || line["reason"] == "Fill";
    assert_eq!(controller.log().iter().find(is_rebuild), None);
}

async fn assert_taken_back(stored: &Stored, pools: &Team, home_of: impl Fn(&Value) -> Team) {
    for claim in stored.all(CLAIM) {
        let member = home_of(claim).bound(name(claim)).await;
        let now = home_of(claim).get(CLAIM, name(claim)).await;
        for field in ["member", "pool", "token", "version", "expiresAt"] {
            assert_eq!(now["status"][field], claim["status"][field], "{field} of {}", name(claim));
        }
        let member = pools.get(WIDGET, &member).await;
        assert_eq!(member["metadata"]["labels"]["clusterpool.rs/claim-uid"], now["metadata"]["uid"]);
        assert_eq!(tag(&member, "member-uid"), member["metadata"]["uid"]);
    }
}
