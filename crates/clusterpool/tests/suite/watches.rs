//! Watches that lag, or have gaps.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use clusterpool_testing::*;

#[tokio::test]
async fn creates_that_are_slow_to_appear_or_lose_their_replies_make_no_extra_member() {
    let team = Team::new().await;
    let (history, _provisioner) = (team.history().await, team.provisioner());
    let mut lose = false;
    let rule = move |call: &Call| {
        if call.is_watch() && call.url.contains("widgets") {
            Fault::Lag(Duration::from_secs(2))
        } else if call.is("POST", "widgets") {
            lose = !lose;
            if lose { Fault::LoseReply(Box::new(|| ())) } else { Fault::None }
        } else {
            Fault::None
        }
    };
    let proxy = Proxy::new(&team, rule).await;
    let controller = proxy.controller(&team).await;
    team.pool("ci", widgets(6, json!({}))).await;
    team.rolled("ci").await;
    assert_eq!((history.judge().await.created, controller.metric("members_created_total", "").await), (6, Some(6)));
}

#[tokio::test]
async fn members_that_vanish_during_a_watch_gap_are_replaced() {
    let (team, controller, _provisioner) = warm(2, json!({})).await;
    controller.kill().await;
    let expire = Arc::new(AtomicBool::new(false));
    let flag = expire.clone();
    let rule = move |call: &Call| {
        if !call.is_watch() || !call.url.contains("widgets") {
            Fault::None
        } else if flag.load(Ordering::Relaxed) {
            Fault::Expired
        } else {
            Fault::Status(500)
        }
    };
    let proxy = Proxy::new(&team, rule).await;
    let controller = proxy.controller(&team).await;
    proxy.sees(1, |call| call.is_watch() && call.url.contains("widgets")).await;
    let vanished = team.names(WIDGET).await;
    for member in &vanished {
        team.delete(WIDGET, member).await;
    }
    expire.store(true, Ordering::Relaxed);
    let replacements = team.count(WIDGET, 2).await;
    assert!(replacements.iter().all(|member| !vanished.iter().any(|gone| gone == name(member))));
    controller.reaches("members_created_total", "", 2).await;
}
