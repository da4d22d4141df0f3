//! What is sent, and in which order.

use serde_json::json;

use crate::{
    cache::Source,
    engine::request::Verb,
    sim::{
        fixtures::{CLAIM, kind_of},
        stage::Stage,
        world::{Fate, Move},
    },
};

fn sent(stage: &Stage) -> Vec<String> {
    stage
        .requests
        .iter()
        .map(|(_, request)| format!("{} {}", request.verb.as_str(), kind_of(&request.source)))
        .collect()
}

#[test]
fn a_bind_is_three_requests_which_go_before_the_refill() {
    let mut stage = Stage::warm(1, &json!({}));
    stage.claim("c");
    stage.run(1);
    assert_eq!(
        sent(&stage)[..4],
        ["patch Box", "patch ClusterClaim", "patch status of ClusterClaim", "patch status of ClusterPool"]
    );
    assert_eq!(stage.wrote("Fill"), 1);
}

#[test]
fn a_pool_at_rest_sends_nothing_even_after_a_restart() {
    let mut stage = Stage::warm(2, &json!({}));
    stage.restart();
    stage.run(600);
    assert_eq!(sent(&stage), [""; 0]);
}

#[test]
fn the_finalizer_comes_before_the_first_member() {
    let mut stage = Stage::empty();
    stage.add_pool("p", 1, &json!({}));
    stage.run(1);
    assert_eq!((&*sent(&stage)[0], stage.members().len()), ("patch ClusterPool", 1));
}

#[test]
fn a_release_follows_a_live_read_of_the_claim() {
    let mut stage = Stage::warm(1, &json!({}));
    stage.claim("c");
    stage.run(1);
    stage.requests.clear();
    stage.make(&Move::Delete(CLAIM, "c".into()));
    stage.run(1);
    let steps: Vec<_> = sent(&stage).into_iter().filter(|step| !step.ends_with("Pool")).collect();
    assert_eq!(steps, ["get ClusterClaim", "delete Box"]);
}

#[test]
fn a_stale_delete_whose_reply_is_lost_is_counted_once() {
    let mut stage = Stage::warm(2, &json!({}));
    stage.admit(|request| match (&request.source, &request.verb) {
        (Source::Members(_), Verb::Delete) => Some(Fate::ReplyLost),
        _ => Some(Fate::Answered),
    });
    stage.set_image(1);
    stage.run(5);
    assert_eq!((stage.wrote("Stale"), &stage.pool("p")["stale"]), (2, &json!(0)));
}
