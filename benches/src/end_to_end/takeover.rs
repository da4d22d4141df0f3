//! How soon a standby serves, once it has the Lease.

use std::time::{Duration, SystemTime};

use anyhow::{Context, Result};
use k8s_openapi::api::coordination::v1::Lease;
use kube::Api;

use crate::{
    claims::{new_claim, until_ready},
    median,
    rig::{Rig, Space, until},
    row,
};

/// The space must have a full pool `ci`, and no controller.
pub async fn measure(rig: &Rig, space: &Space) -> Result<()> {
    let election = ["--leader-elect", "--lease-duration=6s", "--lease-name=pools", "--lease-namespace", space.name];
    let replica = || rig.controller_with(&[&["-n", space.name], &election[..]].concat());
    let mut cold = Vec::new();
    for n in 0..3 {
        let mut controller = None;
        let start = async {
            new_claim(space, "ci", &format!("cold-{n}")).await?;
            controller = Some(rig.controller(space)?);
            Ok(())
        };
        cold.push(until_ready(space, 1, start).await?);
    }

    let (mut leader, mut warm) = (replica()?, Vec::new());
    until(async || Ok(leader.metrics(["leader"])?[0] > 0.0)).await?;
    leader.idle().await?;
    for n in 0..3 {
        let standby = replica()?;
        standby.ready().await?;
        drop(std::mem::replace(&mut leader, standby));
        until_ready(space, 1, new_claim(space, "ci", &format!("warm-{n}"))).await?;
        let bound = SystemTime::now();
        warm.push(since_lease_was_taken(rig, space, bound).await?);
        leader.idle().await?;
    }
    let figure = "A standby's takeover with 10,000 members, from the Lease to the first bind";
    row(figure, median(warm), (median(cold), "a cold start"), 0.1);
    Ok(())
}

async fn since_lease_was_taken(rig: &Rig, space: &Space, now: SystemTime) -> Result<Duration> {
    let lease = Api::<Lease>::namespaced(rig.client.clone(), space.name).get("pools").await?;
    let taken = lease.spec.and_then(|spec| spec.acquire_time).context("nobody has the Lease")?;
    Ok(now.duration_since(taken.0.into())?)
}
