//! Draws real rollouts: members by version, over time.

use std::{
    collections::HashMap,
    fmt::Write,
    pin::pin,
    time::{Duration, Instant},
};

use anyhow::{Context, Result};
use futures::{StreamExt, TryStreamExt, stream::FuturesUnordered};
use kube::{
    ResourceExt,
    api::{Patch, PatchParams},
    runtime::watcher::{self, Event, watcher},
};
use serde_json::{Value, json};

use crate::rig::{Rig, Space, available};

const SIZE: u32 = 8;
const INSTALL: Duration = Duration::from_millis(500);
const LAYERS: [(&str, &str); 3] =
    [("old version, ready", "#9aa5b1"), ("new version, ready", "#2b7bba"), ("new version, being built", "#f2c14e")];

/// Seconds since the edit, and the members in each layer.
type Samples = Vec<(f64, [u32; 3])>;

async fn roll(space: &Space, pool: &str, rollout: Value) -> Result<Samples> {
    let mut events =
        pin!(watcher(space.members.clone(), watcher::Config::default().labels(&format!("clusterpool.rs/pool={pool}"))));
    let (params, mut edited) = (PatchParams::default(), None);
    let (mut layers, mut samples, mut installs) = (HashMap::new(), Samples::new(), FuturesUnordered::new());

    let install = async |name: String| {
        tokio::time::sleep(INSTALL).await;
        space.members.patch(&name, &params, &Patch::Merge(json!({"status": available()}))).await
    };
    while samples.last().is_none_or(|(_, counts)| *counts != [0, SIZE, 0]) {
        let event = tokio::select! {
            event = events.try_next() => event?.context("the watch ended")?,
            Some(installed) = installs.next() => {
                installed?;
                continue;
            }
        };
        match event {
            Event::Init => {}
            Event::InitApply(member) => _ = layers.insert(member.name_any(), 0),
            Event::InitDone => {
                let edit = json!({"spec": {"rollout": rollout, "template": {"spec": {"image": "new"}}}});
                space.pools.patch(pool, &params, &Patch::Merge(edit)).await?;
                edited = Some(Instant::now());
            }
            Event::Apply(member) => {
                let is_building = member.data["status"].is_null();
                if is_building {
                    installs.push(install(member.name_any()));
                }
                layers.insert(member.name_any(), 1 + usize::from(is_building));
            }
            Event::Delete(member) => _ = layers.remove(&member.name_any()),
        }
        let counts = [0, 1, 2].map(|layer| layers.values().map(|member_layer| u32::from(*member_layer == layer)).sum());
        if let Some(edited) = edited {
            samples.push((edited.elapsed().as_secs_f64(), counts));
        }
    }
    Ok(samples)
}

pub async fn draw(rig: &Rig, path: &str) -> Result<()> {
    let space = rig.space("picture").await?;
    let strategies = [
        ("slow", "Slow", json!({})),
        ("rolling", "Rolling, maxSurge: 25%", json!({"strategy": "Rolling", "maxSurge": "25%"})),
    ];
    for (pool, ..) in &strategies {
        space.pool(pool, SIZE, SIZE, 2000).await?;
    }
    let controller = rig.controller(&space)?;
    controller.idle().await?;

    let mut svg = String::from(
        r#"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 760 250" font-family="sans-serif" font-size="12">"#,
    );
    writeln!(svg, "\n<rect width=\"760\" height=\"250\" fill=\"white\"/>")?;
    for ((pool, title, rollout), left) in strategies.into_iter().zip([30.0, 410.0]) {
        panel(&mut svg, title, left, &roll(&space, pool, rollout).await?)?;
    }
    for ((name, colour), x) in LAYERS.into_iter().zip([130, 300, 470]) {
        writeln!(
            svg,
            r#"<rect x="{x}" y="230" width="12" height="12" fill="{colour}"/><text x="{}" y="240">{name}</text>"#,
            x + 17
        )?;
    }
    Ok(std::fs::write(path, svg + "</svg>\n")?)
}

fn panel(svg: &mut String, title: &str, left: f64, samples: &Samples) -> Result<()> {
    const SECONDS: u32 = 5;
    let (x, y) = (|seconds: f64| left + 64.0 * (seconds + 0.2).min(5.2), |members: u32| 195 - 16 * members);
    writeln!(svg, r#"<text x="{left}" y="20" font-weight="bold">{title}: members over time</text>"#)?;
    // The tallest stack first, so that each layer covers the foot of the last.
    for (layer, (_, colour)) in LAYERS.iter().enumerate().rev() {
        write!(svg, r#"<path fill="{colour}" d="M{left} {}V{}"#, y(0), y(SIZE))?;
        for (seconds, counts) in samples {
            write!(svg, "H{:.1}V{}", x(*seconds), y(counts[..=layer].iter().sum()))?;
        }
        writeln!(svg, r#"H{}V{}z"/>"#, x(SECONDS.into()), y(0))?;
    }
    for members in [0, SIZE / 2, SIZE] {
        writeln!(svg, r#"<text x="{}" y="{}" text-anchor="end">{members}</text>"#, left - 6.0, y(members) + 4)?;
    }
    for second in 0..=SECONDS {
        writeln!(svg, r#"<text x="{:.1}" y="212" text-anchor="middle">{second} s</text>"#, x(second.into()))?;
    }
    Ok(())
}
