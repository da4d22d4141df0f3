//! A standby that becomes the leader of a large pool.

use std::time::Duration;

use clusterpool::LeaderElection;
use clusterpool_testing::*;
use futures::{StreamExt, stream};
use serde_json::json;

/// More than are listed in one page.
const SIZE: u32 = 210;

/// The leader, and a standby behind the proxy.
async fn replicas(team: &Team, proxy: &Proxy) -> (Controller, Controller) {
    let start = async |builder: ControllerBuilder| {
        let election = LeaderElection::new(&team.namespace, "pools").duration(Duration::from_secs(9));
        let controller = builder.adjust(|controller| controller.leader_election(election)).start().await;
        eventually(async || holds(controller.readiness().is_ready(), "not ready")).await;
        controller
    };
    let leader = start(team.controller_builder()).await;
    team.pool("ci", widgets(SIZE, json!({}))).await;
    let members = team.count(WIDGET, SIZE as usize).await;
    let finish = |member| team.set_status(WIDGET, name(member), json!({"phase": "Running"}));
    stream::iter(&members).for_each_concurrent(8, finish).await;
    team.proven(SIZE as usize).await;
    (leader, start(team.controller_builder().kubeconfig(proxy.kubeconfig.path())).await)
}

fn lists_members(call: &Call) -> bool {
    call.is("GET", "widgets?") && !call.is_watch()
}

#[tokio::test]
async fn a_standby_that_is_up_to_date_serves_without_listing_the_members_again() {
    let team = Team::new().await;
    let proxy = Proxy::new(&team, |_| Fault::None).await;
    let (leader, standby) = replicas(&team, &proxy).await;
    let lists = proxy.count(lists_members);
    leader.kill().await;
    team.claim("job", "ci").await;

    team.bound("job").await;
    standby.reaches("members_created_total", "", 1).await;
    assert_eq!(proxy.count(lists_members), lists);
}

#[tokio::test]
async fn a_standby_whose_watch_has_stalled_lists_before_it_acts() {
    let team = Team::new().await;
    let stall = |call: &Call| call.is_watch() && call.url.contains("widgets");
    let proxy =
        Proxy::new(&team, move |call| if stall(call) { Fault::Lag(Duration::from_hours(1)) } else { Fault::None })
            .await;
    let (leader, standby) = replicas(&team, &proxy).await;
    proxy.sees(1, stall).await;
    proxy.set_rule(|_| Fault::None);
    team.claim("first", "ci").await;
    team.edit("ci", json!({"size": SIZE + 5})).await;
    team.status("ci", json!({"size": SIZE + 5, "claimed": 1})).await;
    let (member, lists) = (team.bound("first").await, proxy.count(lists_members));
    leader.kill().await;
    team.claim("second", "ci").await;

    assert_ne!(team.bound("second").await, member);
    team.status("ci", json!({"size": SIZE + 5, "claimed": 2})).await;
    assert!(proxy.count(lists_members) > lists);
    standby.reaches("members_created_total", "", 1).await;
    assert_eq!((team.bound("first").await, standby.metric("members_deleted_total", "").await), (member, Some(0)));
}
