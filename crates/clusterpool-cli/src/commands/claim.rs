//! `claim` and `release`.

use std::{ops::ControlFlow, process::ExitCode, time};

use anyhow::{Context, ensure};
use clusterpool::{
    Claim,
    api::{ClusterClaimSpec, ClusterClaimStatus, Duration},
};
use kube::{Api, core::Object};

use super::{
    claim_request::{BRIEF_PATIENCE, Hold, Request, give_back, while_renewing},
    claim_wait::{Waiter, note_if_stale},
    extend::confirmed_expiry,
};
use crate::{
    args::{Global, Name, Plugins},
    connection::Connection,
    kubeconfig_file::{Destination, KubeconfigFile},
    signals::{Signals, exit_code},
    terminal::{Format, deliver, format_data, note, plain, print_data, shell_word},
};

/// If the command is killed while it waits, its claim ends within this long.
const LIFETIME_WHILE_WAITING: time::Duration = time::Duration::from_mins(1);

#[derive(clap::Args)]
#[command(mut_arg("allowed_plugins", |flag| flag.requires("write_kubeconfig")))]
pub struct Args {
    #[command(flatten)]
    request: Request,
    /// How long to hold the cluster [default: the pool's]
    #[arg(long, value_name = "DURATION")]
    lifetime: Option<Duration>,
    #[command(flatten)]
    destination: Destination,
    /// Print the claim's name at once. `kubeconfig` or `exec --claim` can wait for it later
    #[arg(long, conflicts_with = "write_kubeconfig")]
    no_wait: bool,
    #[command(flatten)]
    plugins: Plugins,
}

pub async fn run(global: &Global, args: Args) -> anyhow::Result<ExitCode> {
    let file = args.destination.prepare(global)?;
    if let Some(file) = &file {
        file.ensure_replaceable()?;
    }
    let connection = Connection::open_without_retries(global).await?;
    let connection = args.request.name.as_ref().map(|name| connection.at(name)).unwrap_or(connection);
    let mut signals = Signals::ending()?;
    let claims = args.plugins.allow_on(connection.claims());
    let hold = if args.no_wait { Hold::Fixed(args.lifetime) } else { Hold::Renewed(LIFETIME_WHILE_WAITING.into()) };
    let claim = match Box::pin(args.request.create(&connection, &claims, hold, &mut signals)).await? {
        ControlFlow::Continue(claim) => claim,
        ControlFlow::Break(code) => return Ok(code),
    };
    let hand_over = async {
        if !args.no_wait {
            let wait = wait_for_cluster(&connection, &claim, &args, file);
            let member = while_renewing(&claim, LIFETIME_WHILE_WAITING.into(), Box::pin(wait)).await?;
            set_users_lifetime(&connection, &claim, args.lifetime).await?;
            let flag = format!(" -n {}{}", shell_word(&connection.namespace), global.domain.as_flag());
            note(&format!("got {member}; release it with `clusterpool release {}{flag}`", claim.name()));
        }
        let answer = match global.output {
            Some(format) => whole_claim(&connection, &claim, format, args.no_wait).await?,
            None => claim.name().to_owned(),
        };
        deliver(&answer).with_context(|| format!("cannot print claim {}, so it is released", claim.name()))
    };
    let outcome = tokio::select! {
        handed_over = hand_over => handed_over.map(|()| None),
        signal = signals.next() => Ok(Some(exit_code(signal.as_raw()))),
    };
    if let Some(failure) = outcome.transpose() {
        give_back(&connection, &claim).await;
        return failure;
    }
    if !args.no_wait && args.lifetime.is_some() && global.output.is_none() {
        // The claim is the user's by now. This only warns, so nothing that happens here may cost the cluster.
        tokio::select! {
            _ = confirmed_expiry(&connection, &claim) => {}
            _ = signals.next() => {}
        }
    }
    Ok(ExitCode::SUCCESS)
}

/// Returns the member's name.
async fn wait_for_cluster(
    connection: &Connection,
    claim: &Claim,
    args: &Args,
    file: Option<KubeconfigFile>,
) -> anyhow::Result<String> {
    let waiter = Waiter::new(connection, claim, args.request.timeout);
    let status = match file {
        Some(file) => {
            let (status, kubeconfig) = waiter.kubeconfig().await?;
            file.write(claim.uid(), &kubeconfig)?;
            status
        }
        None => waiter.ready().await?,
    };
    note_if_stale(&status);
    Ok(plain(&status.member.unwrap_or_default()))
}

/// Replaces the short lifetime that the claim had during the wait.
async fn set_users_lifetime(connection: &Connection, claim: &Claim, lifetime: Option<Duration>) -> anyhow::Result<()> {
    let set = async || {
        claim.stop_renewing().await?;
        match lifetime {
            Some(lifetime) => claim.set_lifetime(lifetime).await,
            None => claim.use_default_lifetime().await,
        }
    };
    connection.insist(BRIEF_PATIENCE, set).await
}

async fn whole_claim(connection: &Connection, claim: &Claim, format: Format, at_once: bool) -> anyhow::Result<String> {
    if !at_once {
        // Until the controller answers, the status has the expiry of the wait.
        confirmed_expiry(connection, claim).await?;
    }
    let claims: Api<Object<ClusterClaimSpec, ClusterClaimStatus>> =
        Api::namespaced_with(connection.client.clone(), &connection.namespace, &connection.domain.claims());
    let mut stored = connection.insist(BRIEF_PATIENCE, async || claims.get(claim.name()).await).await?;
    ensure!(stored.metadata.uid.as_deref() == Some(claim.uid()), "claim {} was replaced by another", claim.name());
    stored.metadata.managed_fields = None;
    format_data(format, &stored)
}

pub async fn release(global: &Global, names: &[Name]) -> anyhow::Result<()> {
    let connection = Connection::open_without_retries(global).await?;
    let (mut released, mut failures) = (Vec::new(), Vec::new());
    for named in names {
        let (connection, name) = (connection.at(named), &named.name);
        let release = async {
            let claim = connection.insist(BRIEF_PATIENCE, async || connection.claims().get(name).await).await?;
            connection.insist(BRIEF_PATIENCE, async || claim.release().await).await
        };
        match release.await {
            Ok(()) => {
                note(&format!("released {name}"));
                released.push(name);
            }
            Err(error) => failures.push(format!("{error:#}")),
        }
    }
    if let Some(format) = global.output {
        print_data(format, &serde_json::json!({"released": released}))?;
    }
    ensure!(failures.is_empty(), "{}", failures.join("; "));
    Ok(())
}
