//! What waiting claims cost when they choose their pool by a selector.

use std::time::Duration;

use anyhow::Result;
use futures::{StreamExt, TryStreamExt, stream};
use kube::api::{ListParams, Patch, PatchParams};
use serde_json::{Value, json};

use crate::{
    rig::{Rig, until},
    row,
};

const POOLS: u32 = 200;

pub async fn measure() -> Result<()> {
    for (claims, figure) in [(1000, "1,000"), (10_000, "10,000")] {
        let rig = Rig::start().await?;
        let by_name = cpu_to_tell(&rig, "named", claims, |n| json!({"poolName": format!("p{}", n % POOLS)})).await?;
        let rig = Rig::start().await?;
        let by_selector =
            cpu_to_tell(&rig, "selected", claims, |_| json!({"poolSelector": {"matchLabels": {"os": "linux"}}}))
                .await?;
        let figure = format!("CPU until {figure} waiting selector claims over 200 pools have a status");
        row(&figure, by_selector, (by_name, "claims by name"), 2.0);
    }
    Ok(())
}

async fn cpu_to_tell(rig: &Rig, name: &'static str, claims: u32, spec: impl Fn(u32) -> Value) -> Result<Duration> {
    let space = rig.space(name).await?;
    let full = Patch::Merge(json!({"metadata": {"labels": {"os": "linux"}}, "spec": {"maxSize": 0}}));
    for pool in (0..POOLS).map(|n| format!("p{n}")) {
        space.pool(&pool, 0, 0, 2000).await?;
        space.pools.patch(&pool, &PatchParams::default(), &full).await?;
    }
    let claim = async |n: u32| space.claim(&format!("c{n}"), spec(n)).await;
    stream::iter(0..claims).map(claim).buffer_unordered(16).try_for_each(async |_| Ok(())).await?;

    // The API server is asked, since scrapes would cost the controller time.
    let controller = rig.controller(&space)?;
    until(async || Ok(rig.claim_statuses().await? >= claims.into())).await?;
    until(async || {
        let claims = space.claims.list(&ListParams::default()).await?;
        Ok(claims.iter().all(|claim| claim.data["status"]["pool"].is_string()))
    })
    .await?;
    controller.cpu()
}
