//! How long claims take, and what they cost.

use std::{
    collections::HashSet,
    pin::pin,
    time::{Duration, Instant},
};

use anyhow::{Context, Result};
use futures::{TryStreamExt, future::try_join_all};
use kube::{
    ResourceExt,
    api::{DynamicObject, ListParams, Patch, PatchParams, WatchEvent, WatchParams},
};
use serde_json::{Value, json};

use crate::{
    median,
    rig::{Controller, Rig, Space, create, until},
    row, verdict,
};

const SAMPLES: u32 = 41;

async fn new_claim(space: &Space, pool: &str, name: &str) -> Result<DynamicObject> {
    let (metadata, spec) = (json!({"name": name}), json!({"poolName": pool}));
    create(
        &space.claims,
        json!({"apiVersion": "clusterpool.rs/v1alpha1", "kind": "ClusterClaim", "metadata": metadata, "spec": spec}),
    )
    .await
}

/// From before `work` starts until a watch has shown that many claims to be ready.
async fn until_ready<T>(space: &Space, claims: usize, work: impl Future<Output = Result<T>>) -> Result<Duration> {
    let version =
        space.claims.list(&ListParams::default().limit(1)).await?.metadata.resource_version.unwrap_or_default();
    let mut events = pin!(space.claims.watch(&WatchParams::default(), &version).await?);
    // The watch took the idle connection. Opening the next is our cost, and not the controller's.
    space.claims.list(&ListParams::default().limit(1)).await?;
    let started = Instant::now();
    let watch = async {
        let mut ready = HashSet::new();
        while ready.len() < claims {
            if let WatchEvent::Modified(claim) = events.try_next().await?.context("the watch ended")?
                && claim.data["status"]["conditions"][0]["status"] == "True"
            {
                ready.insert(claim.name_any());
            }
        }
        Ok(started.elapsed())
    };
    Ok(futures::future::try_join(work, watch).await?.1)
}

async fn one_claim(space: &Space, pool: &str) -> Result<Duration> {
    until_ready(space, 1, new_claim(space, pool, &format!("c{}", fastrand::u64(..)))).await
}

/// The median for each pool, taken in turns, each claim once the controller has dealt with the last.
pub async fn latencies<const N: usize>(pools: [(&Space, &Controller); N]) -> Result<[Duration; N]> {
    let mut samples = [(); N].map(|()| Vec::new());
    for _ in 0..SAMPLES {
        for ((space, controller), samples) in pools.iter().zip(&mut samples) {
            samples.push(one_claim(space, "ci").await?);
            controller.idle().await?;
        }
    }
    Ok(samples.map(median))
}

async fn patch_latency(space: &Space) -> Result<Duration> {
    let member = space.members.list(&ListParams::default().limit(1)).await?.items[0].name_any();
    let mut samples = Vec::new();
    for n in 0..201 {
        let (patch, started) =
            (Patch::Merge(json!({"metadata": {"annotations": {"n": n.to_string()}}})), Instant::now());
        space.members.patch(&member, &PatchParams::default(), &patch).await?;
        samples.push(started.elapsed());
    }
    Ok(median(samples))
}

/// The four writes of one binding, copied from a real one.
async fn bind_plainly(
    space: &Space,
    (claim, member): &(DynamicObject, DynamicObject),
    name: String,
    to: String,
) -> Result<()> {
    let (params, tags) = (
        PatchParams::default(),
        |object: &DynamicObject| json!({"annotations": object.annotations(), "labels": object.labels()}),
    );
    let merge = |patch: Value| Patch::Merge(patch);
    new_claim(space, "ci", &name).await?;
    space.members.patch(&to, &params, &merge(json!({"metadata": tags(member)}))).await?;
    space.claims.patch(&name, &params, &merge(json!({"metadata": tags(claim)}))).await?;
    space.claims.patch_status(&name, &params, &merge(json!({"status": claim.data["status"]}))).await?;
    Ok(())
}

pub async fn measure(rig: &Rig) -> Result<()> {
    let (space, plain) = (rig.space("claims").await?, rig.space("plain").await?);
    space.pool("ci", 150, 150, 2000).await?;
    space.pool("burst", 500, 500, 2000).await?;
    plain.pool("ci", 541, 541, 2000).await?;
    let controller = rig.controller(&space)?;
    controller.idle().await?;

    let before = rig.requests(&["clusterclaims", "clusters"]).await?;
    let [alone] = latencies([(&space, &controller)]).await?;
    // Each sample is also two lists and one create of ours.
    let writes = (rig.requests(&["clusterclaims", "clusters"]).await? - before) / f64::from(SAMPLES) - 3.0;
    let [created] = controller.metrics(["members_created_total"])?;
    row("Claim created to Ready, median", alone, (patch_latency(&plain).await?, "one PATCH"), 5.0);

    let claim = space.claims.list(&ListParams::default().limit(1)).await?.items.remove(0);
    let member = space.members.get(claim.data["status"]["member"].as_str().unwrap_or_default()).await?;
    let (model, mut unused) = (
        (claim, member),
        plain.members.list(&ListParams::default()).await?.into_iter().map(|member| member.name_any()),
    );
    let mut samples = Vec::new();
    for (n, member) in (0..SAMPLES).zip(unused.by_ref()) {
        samples.push(until_ready(&plain, 1, bind_plainly(&plain, &model, format!("single-{n}"), member)).await?);
    }
    let floor = median(samples);
    println!(
        "| The same | {alone:.2?} | {floor:.2?}, a plain client making the same four writes | {:.2} | none |",
        alone.div_duration_f64(floor)
    );

    let (mut ours, mut theirs) = (Vec::new(), Vec::new());
    for round in 0..5 {
        let names: Vec<_> = (0..100).map(|n| format!("burst-{round}-{n}")).collect();
        ours.push(
            until_ready(&space, 100, try_join_all(names.iter().map(|name| new_claim(&space, "burst", name)))).await?,
        );
        controller.idle().await?;
        let bindings =
            names.into_iter().zip(unused.by_ref()).map(|(name, member)| bind_plainly(&plain, &model, name, member));
        theirs.push(until_ready(&plain, 100, try_join_all(bindings)).await?);
    }
    row(
        "100 claims at once, until all are Ready",
        median(ours),
        (median(theirs), "a plain client making the same writes"),
        1.5,
    );

    let per_member = created / f64::from(SAMPLES);
    println!("| Requests to bind a claim | {:.2} | | | {} |", writes - per_member, verdict(writes - per_member, 3.0));
    costs(rig, &space, &controller).await?;

    beside_a_busy_pool(&space, &controller).await
}

/// The other pool is held and let go in turns, since a shared machine changes speed.
async fn beside_a_busy_pool(space: &Space, controller: &Controller) -> Result<()> {
    let limit = async |most: Option<u32>| {
        let patch = Patch::Merge(json!({"spec": {"maxConcurrent": most}}));
        space.pools.patch("busy", &PatchParams::default(), &patch).await
    };
    let sample = async |samples: &mut Vec<Duration>| {
        for _ in 0..10 {
            samples.push(one_claim(space, "ci").await?);
            // Long enough for the other pool to be back at full speed.
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
        anyhow::Ok(())
    };
    space.pool("busy", 1_000_000, 0, 2000).await?;
    let (mut beside, mut alone) = (Vec::new(), Vec::new());
    for _ in 0..4 {
        let [created] = controller.metrics(["members_created_total"])?;
        limit(None).await?;
        until(async || Ok(controller.metrics(["members_created_total"])?[0] > created + 200.0)).await?;
        sample(&mut beside).await?;
        limit(Some(1)).await?;
        controller.idle().await?;
        sample(&mut alone).await?;
    }
    row("A claim beside a pool that creates as fast as it can", median(beside), (median(alone), "a claim alone"), 2.0);
    Ok(())
}

async fn costs(rig: &Rig, space: &Space, controller: &Controller) -> Result<()> {
    let (before, [created]) = (rig.requests(&["clusters"]).await?, controller.metrics(["members_created_total"])?);
    space.pool("fill", 100, 0, 2000).await?;
    until(async || Ok(controller.metrics(["members_created_total"])?[0] >= created + 100.0)).await?;
    let each = (rig.requests(&["clusters"]).await? - before) / 100.0;
    println!("| Requests to add a member | {each:.2} | | | {} |", verdict(each, 1.0));

    until(async || Ok(space.pools.get("fill").await?.data["status"]["size"] == 100)).await?;
    let kinds = ["clusterclaims", "clusters", "clusterpools", "roles", "rolebindings"];
    let before = rig.requests(&kinds).await?;
    tokio::time::sleep(Duration::from_secs(10)).await;
    let at_rest = rig.requests(&kinds).await? - before;
    println!("| Requests in 10 s at rest, watches aside | {at_rest} | | | {} |", verdict(at_rest, 0.0));
    Ok(())
}
