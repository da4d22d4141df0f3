use clusterpool_local::{Conformance, ControlPlane};
use clusterpool_testing::*;

use super::*;

const FLEET: Kind = ("sandboxes.example.com/v1", "Fleet");
const SANDBOX: Kind = ("sandboxes.example.com/v1", "Sandbox");
const TICKET: Kind = ("sandboxes.example.com/v1", "Ticket");

#[tokio::test]
async fn the_operator_fills_binds_rolls_and_releases_with_its_own_crds() {
    let plane = ControlPlane::start().await.unwrap();
    plane.install(crds()).await.unwrap();
    let team = Team { namespace: "default".into(), ..Team::on(&plane).await };
    let (registry, (stop, stopped)) = (Registry::new(), futures::channel::oneshot::channel::<()>());
    let story = async {
        tell_story(&team, &registry).await;
        drop(stop);
    };
    // `run` returns only if both controllers obey the one signal.
    let (ran, ()) =
        tokio::join!(super::run(team.client.clone(), &registry, async { _ = stopped.await }), Box::pin(story));
    ran.unwrap();
}

async fn tell_story(team: &Team, registry: &Registry) {
    let counts = async |wanted: Value| {
        let is_current = |fleet: &Value| fleet["status"]["observedGeneration"] == fleet["metadata"]["generation"];
        team.until(FLEET, "ci", |fleet| is_current(fleet) && matches(&fleet["status"], &wanted)).await
    };
    for (name, image) in [("broken", ""), ("ci", "one")] {
        team.create(FLEET, name, json!({"spec": {"warm": 2, "image": image}})).await;
    }
    team.until(FLEET, "broken", |fleet| condition(fleet, "Valid")["message"] == "spec.image is empty").await;
    counts(json!({"ready": 1, "standby": 1})).await;

    team.create(TICKET, "job", json!({"spec": {"fleet": "ci", "user": "ada", "hours": 1}})).await;
    let ticket = team.until(TICKET, "job", |ticket| condition(ticket, "Ready")["status"] == "True").await;
    team.set_status(TICKET, "job", json!({"invoice": "17"})).await;
    team.patch(TICKET, "job", json!({"spec": {"hours": 2}})).await;
    let extended = team.until(TICKET, "job", |now| now["status"]["expiresAt"] != ticket["status"]["expiresAt"]).await;
    assert_eq!(extended["status"]["invoice"], "17");

    team.patch(FLEET, "ci", json!({"spec": {"image": "two"}})).await;
    counts(json!({"ready": 1, "standby": 1, "stale": 0, "claimed": 1})).await;
    team.delete(TICKET, "job").await;
    team.gone(SANDBOX, text(&ticket["status"]["member"])).await;

    let scrape = prometheus::TextEncoder::new().encode_to_string(&registry.gather()).unwrap();
    let stale_deleted = r#"fleet_stale_members_deleted_total{clusterpool_name="ci",clusterpool_namespace="default"} 2"#;
    assert!(scrape.contains(stale_deleted), "{scrape}");
    assert!(scrape.contains("sandbox_reconciles_total"));
    Conformance::new(Sandboxes, json!({"spec": {"image": "one"}})).run(team.client.clone()).await.unwrap();
}
