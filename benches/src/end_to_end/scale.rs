//! Time and memory with ten thousand members.

use std::{
    hint::black_box,
    time::{Duration, Instant},
};

use anyhow::Result;
use clusterpool::core::Time;
use clusterpool_benches::{pairs, pool};
use clusterpool_core::unstable::Collection;
use kube::api::ListParams;
use serde_json::json;

use crate::{
    claims::latencies,
    median,
    rig::{Controller, Rig, Space, until},
    row, takeover, verdict,
};

/// How much n log n grows from 1,000 to 10,000.
const TEN_TIMES: f64 = 13.3;

/// The medians of a plain sort and of the collection, taken in turns.
fn sorts() -> [Duration; 2] {
    let (pairs, (policy, members)) = (pairs(10_000), pool(10_000));
    let sample = |_| {
        let (mut shuffled, started) = (pairs.clone(), Instant::now());
        black_box(&mut shuffled).sort_unstable();
        let (plain, started) = (started.elapsed(), Instant::now());
        black_box(Collection::new(&policy, &members, Time::UNIX_EPOCH).stale().count());
        (plain, started.elapsed())
    };
    let (plain, ours) = (0..501).map(sample).unzip();
    [median(plain), median(ours)]
}

async fn plain_list(space: &Space) -> Result<Duration> {
    let (started, mut params) = (Instant::now(), ListParams::default().limit(500));
    loop {
        params.continue_token = space.members.list(&params).await?.metadata.continue_.filter(|token| !token.is_empty());
        if params.continue_token.is_none() {
            return Ok(started.elapsed());
        }
    }
}

struct Start {
    controller: Controller,
    took: Duration,
    plain_list: Duration,
    /// MiB, now and at the peak.
    memory: [f64; 2],
}

/// Medians of three starts, after one that writes each pool's finalizer and status.
async fn start(rig: &Rig, space: &Space) -> Result<Start> {
    let mut controller = rig.controller(space)?;
    controller.idle().await?;
    let (mut ours, mut plain, mut memory) = (Vec::new(), Vec::new(), [0.0; 2]);
    for _ in 0..3 {
        plain.push(plain_list(space).await?);
        controller = rig.controller(space)?;
        controller.ready().await?;
        ours.push(controller.started.elapsed());
        memory = controller.memory()?;
    }
    Ok(Start { controller, took: median(ours), plain_list: median(plain), memory })
}

/// The controller's own timing of a reconcile that a label on the pool sets off.
async fn quiet_reconcile(space: &Space, controller: &Controller) -> Result<Duration> {
    let mut samples = Vec::new();
    for n in 0..41 {
        let read = || controller.metrics(["reconcile_seconds_sum", "reconcile_seconds_count"]);
        let [sum, count] = read()?;
        space.label("ci", json!({"n": n.to_string()})).await?;
        until(async || Ok(read()?[1] > count)).await?;
        let after = read()?;
        samples.push(Duration::from_secs_f64((after[0] - sum) / (after[1] - count)));
    }
    Ok(median(samples))
}

fn memory_limit_row(figure: &str, [now, peak]: [f64; 2], target: f64) {
    println!("| {figure} | {now:.1} MiB (peak {peak:.1}) | | | {} |", verdict(now, target));
}

fn memory_row(figure: &str, [now, peak]: [f64; 2], (baseline, what): (f64, &str), target: f64) {
    println!(
        "| {figure} | {now:.1} MiB (peak {peak:.1}) | {baseline:.1} MiB, {what} | {:.2} | {} |",
        now / baseline,
        verdict(now / baseline, target)
    );
}

pub async fn measure(rig: &Rig, with_large_members: bool) -> Result<()> {
    let (small, medium, large) = (rig.space("small").await?, rig.space("medium").await?, rig.space("large").await?);
    for (space, size) in [(&small, 50), (&medium, 1000), (&large, 10_000)] {
        space.pool("ci", size, size, 2000).await?;
    }
    let (few, tenth, whole) = (rig.controller(&small)?, start(rig, &medium).await?, start(rig, &large).await?);
    let [sort, collection] = sorts();
    let sort = (sort, "sorting 10,000 integer pairs");
    let reconcile = quiet_reconcile(&large, &whole.controller).await?;
    row("Group and sort 10,000 members", collection, sort, 2.0);
    let smaller = quiet_reconcile(&medium, &tenth.controller).await?;
    row("A reconcile of 10,000 that changes nothing", reconcile, (smaller, "with 1,000"), TEN_TIMES);
    row("Start to first reconcile, 10,000 members", whole.took, (whole.plain_list, "a plain paged list"), 1.5);
    row("The same", whole.took, (tenth.took, "with 1,000"), TEN_TIMES);
    let [resident, _] = whole.memory;
    memory_limit_row("Resident memory, 10,000 members of 2 KB", whole.memory, 28.0);
    memory_row("The same", whole.memory, (tenth.memory[0], "with 1,000"), TEN_TIMES);

    let [in_small, in_large] = latencies([(&small, &few), (&large, &whole.controller)]).await?;
    row("Claim created to Ready in a pool of 10,000", in_large, (in_small, "in a pool of 50"), 1.5);
    drop((few, tenth, whole));
    takeover::measure(rig, &large).await?;

    if with_large_members {
        let rig = Rig::start().await?;
        let space = rig.space("heavy").await?;
        space.pool("ci", 10_000, 10_000, 20_000).await?;
        let controller = rig.controller(&space)?;
        controller.idle().await?;
        memory_row("Resident memory, 10,000 members of 20 KB", controller.memory()?, (resident, "with 2 KB"), 1.5);
    }
    Ok(())
}

pub async fn many_pools(rig: &Rig) -> Result<()> {
    let (space, mut starts) = (rig.space("many").await?, Vec::new());
    for pools in [0..100, 100..1000] {
        for n in pools {
            space.pool(&format!("p{n}"), 10, 10, 2000).await?;
        }
        let Start { took, memory, controller, .. } = start(rig, &space).await?;
        controller.idle().await?;
        starts.push((took, memory, controller.memory()?));
    }
    row("Start to first reconcile, 1,000 pools of ten", starts[1].0, (starts[0].0, "with 100 pools"), TEN_TIMES);
    memory_limit_row("Resident memory, 1,000 pools of ten", starts[1].1, 45.0);
    memory_row("The same", starts[1].1, (starts[0].1[0], "with 100 pools"), TEN_TIMES);
    memory_row("The same, after a scrape", starts[1].2, (starts[0].2[0], "with 100 pools"), TEN_TIMES);
    Ok(())
}
