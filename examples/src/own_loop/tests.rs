use std::future::pending;

use clusterpool_local::ControlPlane;
use clusterpool_testing::{Kind, Task, Team, Value, condition, eventually, holds, matches, text};
use kube::CustomResourceExt;

use super::*;
use crate::sandboxes::provisioner;

const FLEET: Kind = ("sandboxes.example.com/v1", "Fleet");
const SANDBOX: Kind = ("sandboxes.example.com/v1", "Sandbox");
const BOOKING: Kind = ("sandboxes.example.com/v1", "Booking");

fn start(team: &Team) -> (Registry, Task) {
    let (client, registry) = (team.client.clone(), Registry::new());
    (registry.clone(), Task::spawn(async move { run(client, &registry, pending()).await.unwrap() }))
}

#[tokio::test]
async fn the_loop_fills_binds_rolls_counts_and_drains_across_a_restart() {
    let plane = ControlPlane::start().await.unwrap();
    plane.install([Fleet::crd(), Booking::crd(), Sandbox::crd()]).await.unwrap();
    let team = Team { namespace: "default".into(), ..Team::on(&plane).await };
    let client = team.client.clone();
    let _provisioner = Task::spawn(async { provisioner::run(client, &Registry::new(), pending()).await.unwrap() });
    let counts = async |wanted: Value| {
        let is_current = |fleet: &Value| fleet["status"]["observedGeneration"] == fleet["metadata"]["generation"];
        team.until(FLEET, "ci", |fleet| is_current(fleet) && matches(&fleet["status"], &wanted)).await
    };

    let first_run = start(&team);
    for (name, image) in [("broken", ""), ("ci", "one")] {
        team.create(FLEET, name, json!({"spec": {"warm": 2, "image": image}})).await;
    }
    team.until(FLEET, "broken", |fleet| condition(fleet, "Valid")["message"] == "spec.image is empty").await;
    team.create(BOOKING, "job", json!({"spec": {"fleet": "ci"}})).await;
    let booking = team.until(BOOKING, "job", |booking| booking["status"].is_object()).await;
    let member = text(&booking["status"]["binding"]["member"]);
    counts(json!({"ready": 1, "standby": 1, "claimed": 1})).await;
    drop(first_run);

    let (registry, _running) = start(&team);
    team.patch(FLEET, "ci", json!({"spec": {"image": "two"}})).await;
    counts(json!({"ready": 1, "standby": 1, "stale": 0, "claimed": 1})).await;
    assert_eq!(team.get(BOOKING, "job").await["status"], booking["status"]);
    let scrape = prometheus::TextEncoder::new().encode_to_string(&registry.gather()).unwrap();
    let stale_deleted = r#"fleet_stale_members_deleted_total{clusterpool_name="ci",clusterpool_namespace="default"} 2"#;
    assert!(scrape.contains(stale_deleted), "{scrape}");

    team.create(BOOKING, "unlucky", json!({"spec": {"fleet": "ci"}})).await;
    let unlucky = team.until(BOOKING, "unlucky", |booking| booking["status"].is_object()).await;
    team.delete(SANDBOX, text(&unlucky["status"]["binding"]["member"])).await;
    let lost = team.until(BOOKING, "unlucky", |booking| booking["status"]["lost"] == true).await;
    assert_eq!(lost["status"]["binding"], unlucky["status"]["binding"]);

    team.delete(FLEET, "ci").await;
    assert_eq!(team.count(SANDBOX, 1).await[0]["metadata"]["name"], member, "a booked sandbox outlives its fleet");
    team.delete(BOOKING, "job").await;
    team.gone(FLEET, "ci").await;
    team.count(SANDBOX, 0).await;
    eventually(async || {
        let scrape = prometheus::TextEncoder::new().encode_to_string(&registry.gather()).unwrap();
        holds(!scrape.contains(r#"clusterpool_name="ci""#), scrape)
    })
    .await;
}
