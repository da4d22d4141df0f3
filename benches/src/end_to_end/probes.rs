//! What health checks cost a claim.

use std::{collections::HashSet, time::Duration};

use anyhow::{Context, Result};
use clusterpool_testing::{Fault, Insides, SECRET, member_kubeconfig, resource};
use futures::{StreamExt, TryStreamExt, stream};
use kube::{
    Api, ResourceExt,
    api::{ListParams, Patch, PatchParams},
};
use serde_json::json;

use crate::{
    claims::latencies,
    rig::{Rig, create, until},
    row, verdict,
};

const MEMBERS: u32 = 1000;
const INTERVAL: Duration = Duration::from_secs(30);

pub async fn measure(rig: &Rig) -> Result<()> {
    let (probed, plain) = (rig.space("probed").await?, rig.space("unprobed").await?);
    for space in [&probed, &plain] {
        space.pool("ci", MEMBERS, MEMBERS, 2000).await?;
    }
    // The members answer on a thread of their own, or they would delay the client that times the claims.
    let members_side = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build()?;
    let insides = members_side.spawn(Insides::new(rig.client.clone())).await?;
    let names: Vec<_> = probed.members.list(&ListParams::default()).await?.iter().map(ResourceExt::name_any).collect();
    let hanging: HashSet<_> = names.iter().step_by(10).cloned().collect();
    insides.set_rule(
        move |knock| if hanging.contains(&knock.member) { Fault::Hang } else { Fault::Reply(200, json!("ok")) },
    );
    let secrets = Api::namespaced_with(rig.client.clone(), probed.name, &resource(SECRET));
    let secret = |name: &String| {
        let data = json!({"value": member_kubeconfig(&insides.cluster, name)});
        create(&secrets, json!({"metadata": {"name": format!("{name}-kubeconfig")}, "stringData": data}))
    };
    stream::iter(&names).map(secret).buffer_unordered(16).try_for_each(async |_| Ok(())).await?;
    // The members that hang must stay for the whole run.
    let health = json!({"interval": format!("{INTERVAL:?}"), "failureThreshold": 1000});
    probed.pools.patch("ci", &PatchParams::default(), &Patch::Merge(json!({"spec": {"healthCheck": health}}))).await?;

    let config = tempfile::NamedTempFile::new()?;
    std::fs::write(&config, "memberAccess: true")?;
    let checking = rig.controller_with(&probed, &["--config".as_ref(), config.path().as_os_str()])?;
    let other = rig.controller(&plain)?;
    until(async || Ok(probed.pools.get("ci").await?.data["status"]["provisioning"] == MEMBERS / 10)).await?;
    checking.idle().await?;
    other.idle().await?;

    let version = async || probed.pools.get("ci").await?.resource_version().context("the pool has no version");
    let (before, requests) = (version().await?, rig.requests(&["clusters"]).await?);
    let earlier = insides.knocks(|_| true).len();
    tokio::time::sleep(INTERVAL).await;
    let knocks = insides.knocks(|_| true).len() - earlier;
    let writes = rig.requests(&["clusters"]).await? - requests + f64::from(version().await? != before);

    let [with_probes, without] = latencies([(&probed, &checking), (&plain, &other)]).await?;
    row(
        "A claim, with health checks on 1,000 members, a tenth of which hang",
        with_probes,
        (without, "with none"),
        1.2,
    );
    println!("| Writes to the pool and its members in {knocks} probes | {writes} | | | {} |", verdict(writes, 0.0));
    members_side.shutdown_background();
    Ok(())
}
