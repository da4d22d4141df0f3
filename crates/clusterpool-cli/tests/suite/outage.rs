//! Jobs keep their clusters while the API server and the controller come and go.

use std::time::Duration;

use clusterpool_testing::*;
use rustix::process::Signal;

use crate::{binary::*, job::*};

const JOBS: usize = 20;
/// It must cover the end of an API server's start, when the controller is let in and service accounts are not yet.
const LIFETIME: Duration = Duration::from_secs(15);

/// Waits until each job has renewed its claim once more. Panics if a claim is gone.
async fn all_renew(team: &Team) {
    let lifetimes = async || {
        let claims =
            team.api(CLAIM).list(&kube::api::ListParams::default()).await.map_err(|error| error.to_string())?;
        assert_eq!(claims.items.len(), JOBS, "a running job lost its claim");
        Ok(claims.iter().map(|claim| lifetime_seconds(&json!(claim))).collect::<Vec<_>>())
    };
    let before = eventually(lifetimes).await;
    eventually(async || {
        let now = lifetimes().await?;
        holds(now.iter().zip(&before).all(|(now, before)| now > before), (&before, &now))
    })
    .await;
}

#[tokio::test]
async fn twenty_jobs_keep_their_clusters_through_restarts_and_an_outage() {
    let mut plane = own_plane().await;
    let team = Team::on(&plane).await;
    let (controller, _provisioner) = (team.controller_process(&team.kubeconfig, &[]).await, team.provisioner());
    team.pool("ci", widgets(0, kubeconfig_companion(json!({"token": "abc"})))).await;
    let account = runner(&team).await;
    let start = |number| {
        let mut command = team.command(&["exec", "ci", "--subject=serviceaccount:runner"]);
        command.args([format!("--name=job-{number}"), format!("--lifetime={}s", LIFETIME.as_secs())]);
        Job::spawn(command.args(["--", "sh", "-c", HOLD]).env("KUBECONFIG", account.path()))
    };
    let mut jobs: Vec<_> = (0..JOBS).map(start).collect();
    for job in &mut jobs {
        job.prints("started").await;
    }
    let members = team.names(WIDGET).await;

    for _ in 0..2 {
        plane.resume().await.unwrap();
        all_renew(&team).await;
    }
    controller.kill().await;
    plane.resume().await.unwrap();
    let _controller = team.controller_process(&team.kubeconfig, &[]).await;
    all_renew(&team).await;

    plane.stop();
    // The length of the outage is the input here, not a wait for anything.
    tokio::time::sleep(LIFETIME + Duration::from_secs(2)).await;
    plane.resume().await.unwrap();
    all_renew(&team).await;
    assert_eq!(team.names(WIDGET).await, members);

    // Once this claim has expired, the controller is at work again and any grace is over.
    let freed = team.bound("job-0").await;
    signal(&jobs[0].child, Signal::KILL);
    team.gone(WIDGET, &freed).await;
    assert_eq!(team.names(WIDGET).await, members.into_iter().filter(|member| *member != freed).collect::<Vec<_>>());
    for ran in futures::future::join_all(jobs.into_iter().map(Job::finish)).await.into_iter().skip(1) {
        ran.ok();
    }
    team.count(WIDGET, 0).await;
}
