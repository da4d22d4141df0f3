//! An embedder's own claims or none, and its say in a bind.

use clusterpool::Config;
use clusterpool_testing::*;

use crate::host::*;

async fn ready(team: &Team, ticket: &str) -> Value {
    team.until(TICKET, ticket, |ticket| condition(ticket, "Ready")["status"] == "True").await
}

#[tokio::test]
async fn the_first_pool_selector_and_subjects_hold_through_edits_and_a_restart() {
    let team = host_team().await;
    let start = async || host_controller(&team, Config::claim_kind::<sound::Ticket>).await;
    let first = start().await;
    team.pool("ci", gadgets(0, json!({"maxSize": 1}))).await;
    team.create(POOL, "other", json!({"metadata": {"labels": {"any": "yes"}}, "spec": gadgets(1, json!({}))})).await;
    let user = |name| json!([{"kind": "User", "name": name}]);
    team.create(TICKET, "bound", json!({"spec": {"poolName": "ci"}})).await;
    let member = ready(&team, "bound").await["status"]["member"].take();
    team.create(TICKET, "waiting", json!({"spec": {"poolName": "ci", "subjects": user("ada")}})).await;
    team.until(TICKET, "waiting", |ticket| ticket["status"]["phase"] == "Pending").await;
    first.kill().await;

    team.patch(TICKET, "bound", json!({"spec": {"poolName": "other", "subjects": user("eve")}})).await;
    let by_selector =
        json!({"poolName": null, "poolSelector": {"matchLabels": {"any": "yes"}}, "subjects": user("eve")});
    team.patch(TICKET, "waiting", json!({"spec": by_selector})).await;
    let _second = start().await;
    for (name, wanted) in
        [("bound", json!({"phase": "Bound", "member": member})), ("waiting", json!({"phase": "Pending"}))]
    {
        let ticket = team.until(TICKET, name, |ticket| condition(ticket, "EditIgnored")["reason"] == "Immutable").await;
        assert!(matches(&ticket["status"], &merged(wanted, json!({"pool": "ci"}))), "{ticket}");
    }

    team.delete(TICKET, "bound").await;
    assert_eq!(ready(&team, "waiting").await["status"]["pool"], "ci");
    assert_eq!(team.count(ROLE_BINDING, 1).await[0]["subjects"][0]["name"], "ada");
}

#[tokio::test]
async fn what_the_stock_claim_crd_refuses_gets_no_member_and_ends_no_binding() {
    let team = host_team().await;
    let _controller = host_controller(&team, Config::claim_kind::<sound::Ticket>).await;
    team.pool("ci", gadgets(1, json!({}))).await;
    for (name, spec, words) in [
        ("zero", json!({"poolName": "ci", "zero": true}), "lifetime"),
        ("both", json!({"poolName": "ci", "poolSelector": {}}), "exactly one"),
        ("nameless", json!({"poolName": "ci", "subjects": [{"kind": "User", "name": ""}]}), "subjects[0].name"),
    ] {
        team.create(TICKET, name, json!({"spec": spec})).await;
        let ticket = team.until(TICKET, name, |ticket| condition(ticket, "Ready")["reason"] == "ClaimInvalid").await;
        assert!(text(&condition(&ticket, "Ready")["message"]).contains(words), "{ticket}");
    }
    team.patch(TICKET, "zero", json!({"spec": {"zero": false}})).await;
    let member = ready(&team, "zero").await["status"]["member"].take();
    team.patch(TICKET, "zero", json!({"spec": {"zero": true}})).await;
    let ticket = team.until(TICKET, "zero", |ticket| condition(ticket, "Ready")["observedGeneration"] == 3).await;
    assert!(matches(&ticket["status"], &json!({"phase": "Bound", "member": member})), "{ticket}");
}

#[tokio::test]
async fn a_change_of_claim_kind_releases_no_member() {
    let team = host_team().await;
    let stock = host_controller(&team, |stock| stock).await;
    team.pool("ci", gadgets(0, json!({}))).await;
    team.claim("job", "ci").await;
    let member = team.bound("job").await;
    stock.kill().await;

    let _own = host_controller(&team, Config::claim_kind::<sound::Ticket>).await;
    team.says("ci", "MembersHealthy", "ClaimMissing", &member).await;
    assert_eq!(team.names(GADGET).await, [member]);
}

#[tokio::test]
async fn with_no_claims_a_host_takes_members_itself_and_no_claim_or_role_is_asked_for() {
    let team = host_team().await;
    let proxy = Proxy::new(&team, |_| Fault::None).await;
    let builder = team.controller_builder().kubeconfig(proxy.kubeconfig.path());
    let _controller = builder.config(|config| config.member_kind(Gadgets).without_claims()).start().await;
    team.pool("ci", gadgets(1, json!({}))).await;
    team.rolled("ci").await;
    let taken = team.names(GADGET).await.remove(0);
    team.patch(GADGET, &taken, json!({"metadata": {"annotations": {"clusterpool.rs/claim": "order 17"}}})).await;
    team.status("ci", json!({"ready": 1, "claimed": 1})).await;
    team.edit("ci", image("two")).await;
    team.rolled("ci").await;
    team.says("ci", "MembersHealthy", "Healthy", "").await;

    team.delete(POOL, "ci").await;
    assert_eq!(name(&team.count(GADGET, 1).await[0]), taken);
    team.delete(GADGET, &taken).await;
    team.gone(POOL, "ci").await;
    assert_eq!(proxy.count(|call| call.url.contains("clusterclaims") || call.url.contains("rbac")), 0);
    assert_eq!(Config::default().without_claims().crds().len(), 1);
}

#[tokio::test]
async fn a_member_that_its_mark_makes_unready_is_never_shown_ready() {
    let team = host_team().await;
    let proxy = Proxy::new(&team, |_| Fault::None).await;
    let builder = team.controller_builder().kubeconfig(proxy.kubeconfig.path());
    let _controller = builder.config(|config| config.member_kind(Gadgets)).start().await;
    team.pool("ci", gadgets(1, merged(image("prepared"), json!({"maxSize": 1})))).await;
    team.status("ci", json!({"ready": 1})).await;
    team.claim("job", "ci").await;
    let claim = team.told("job", "MemberNotReady", "warming the seat").await;
    assert_eq!(proxy.count(|call| call.is("PATCH", "clusterclaims/job/status")), 1, "another status came first");

    let member = text(&claim["status"]["member"]);
    assert!(matches(&team.get(GADGET, member).await["spec"], &json!({"holder": "job", "from": "ci"})));
    team.set_status(GADGET, member, json!({"holder": "job"})).await;
    assert_eq!(team.bound("job").await, member);
}

#[tokio::test]
async fn a_panic_in_a_bind_patch_is_shown_on_its_claim_and_holds_back_no_other() {
    let team = host_team().await;
    let _controller = host_controller(&team, |stock| stock).await;
    team.pool("ci", gadgets(1, json!({"maxSize": 1}))).await;
    team.claim("panics", "ci").await;
    team.told("panics", "BindRefused", "panicked: a bug in bind_patch").await;
    team.claim("sound", "ci").await;
    team.bound("sound").await;
    team.status("ci", json!({"claimed": 1, "pendingClaims": 1})).await;
}

#[tokio::test]
async fn readiness_and_leadership_end_when_the_future_is_dropped() {
    let team = Team::new().await;
    let controller = clusterpool::Controller::new(team.client.clone(), Config::default()).namespace(&team.namespace);
    let (readiness, leadership) = (controller.readiness(), controller.leadership());
    assert!(!leadership.is_leader());
    tokio::select! {
        ended = controller.run(std::future::pending()) => panic!("{ended:?}"),
        () = eventually(async || holds(readiness.is_ready() && leadership.is_leader(), "starting")) => {}
    }
    assert!(!readiness.is_ready() && !leadership.is_leader());
    leadership.lost().await;
}

#[tokio::test]
async fn leadership_ends_on_time_though_the_controller_has_stalled() {
    let team = Team::new().await;
    let election =
        clusterpool::LeaderElection::new(&team.namespace, "pools").duration(std::time::Duration::from_secs(6));
    let controller = clusterpool::Controller::new(team.client.clone(), Config::default()).namespace(&team.namespace);
    let leadership = controller.leadership();
    let mut stalled = Box::pin(controller.leader_election(election).run(std::future::pending()));
    tokio::select! {
        ended = &mut stalled => panic!("{ended:?}"),
        () = leadership.gained() => {}
    }
    tokio::time::timeout(PATIENCE, leadership.lost()).await.unwrap();
    assert!(!leadership.is_leader());
}
