//! `sleep` and `wake`.

use anyhow::{Context, ensure};
use clusterpool::{
    Claim,
    api::{ClusterClaimStatus, Duration},
};
use serde_json::json;

use super::{claim_request::BRIEF_PATIENCE, claim_wait::Waiter};
use crate::{
    args::{Global, Name},
    connection::Connection,
    terminal::{plain, print, print_data},
};

#[derive(clap::Args)]
pub struct SleepArgs {
    /// The claim, as NAME or NAMESPACE/NAME
    name: Name,
}

#[derive(clap::Args)]
pub struct WakeArgs {
    /// The claim, as NAME or NAMESPACE/NAME
    name: Name,
    /// Give up waiting after this long. The cluster goes on waking
    #[arg(long, value_name = "DURATION", default_value = "2h")]
    timeout: Duration,
}

pub async fn sleep(global: &Global, SleepArgs { name }: SleepArgs) -> anyhow::Result<()> {
    let (connection, claim) = find(global, &name).await?;
    let answer = connection.answer(claim.sleep()).await;
    let status = answer
        .context("the controller has not answered, and may yet put the cluster to sleep. Check that it is running")?
        .map_err(|error| connection.explain(error))?;
    ensure!(!status.is_ready(), "the cluster of claim {} was told to sleep, but is still awake", claim.name());
    report(global, &claim, &status, "is going to sleep")
}

pub async fn wake(global: &Global, WakeArgs { name, timeout }: WakeArgs) -> anyhow::Result<()> {
    let (connection, claim) = find(global, &name).await?;
    let status = Waiter::new(&connection, &claim, timeout).woken().await?;
    report(global, &claim, &status, "is awake")
}

async fn find(global: &Global, name: &Name) -> anyhow::Result<(Connection, Claim)> {
    let connection = Connection::open_without_retries(global).await?.at(name);
    let claim = connection.insist(BRIEF_PATIENCE, async || connection.claims().get(&name.name).await).await?;
    Ok((connection, claim))
}

fn report(global: &Global, claim: &Claim, status: &ClusterClaimStatus, outcome: &str) -> anyhow::Result<()> {
    match global.output {
        Some(format) => {
            print_data(format, &json!({"claim": claim.name(), "member": status.member, "ready": status.is_ready()}))
        }
        None => print(&plain(&format!("the cluster of claim {} {outcome}", claim.name()))),
    }
}
