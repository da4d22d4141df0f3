//! `claim` and `release`.

use std::{ops::ControlFlow, path::PathBuf, process::ExitCode};

use anyhow::ensure;
use clusterpool::api::{ClusterClaimSpec, ClusterClaimStatus, Duration};
use kube::{Api, core::Object};

use super::{
    claim_request::{BRIEF_PATIENCE, Request, give_back},
    claim_wait::Waiter,
    extend::confirmed_expiry,
    kubeconfig::destination,
};
use crate::{
    args::{Global, Plugins},
    connection::Connection,
    signals::{Signals, exit_code},
    terminal::{note, plain, print, print_data},
};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    request: Request,
    /// How long to hold the cluster [default: the pool's]
    #[arg(long, value_name = "DURATION")]
    lifetime: Option<Duration>,
    /// Write the cluster's kubeconfig here, with mode 0600
    #[arg(long, value_name = "FILE")]
    write_kubeconfig: Option<PathBuf>,
    /// Print the claim's name at once. `kubeconfig` or `exec --claim` can wait for it later
    #[arg(long, conflicts_with = "write_kubeconfig")]
    no_wait: bool,
    #[command(flatten)]
    plugins: Plugins,
}

pub async fn run(global: &Global, args: Args) -> anyhow::Result<ExitCode> {
    let file = args.write_kubeconfig.as_deref().map(|path| destination(global, path)).transpose()?;
    let connection = Connection::open_without_retries(global).await?;
    let mut signals = Signals::ending()?;
    let claims = args.plugins.allow_on(connection.claims());
    let claim = match args.request.create(&connection, &claims, args.lifetime, &mut signals).await? {
        ControlFlow::Continue(claim) => claim,
        ControlFlow::Break(code) => return Ok(code),
    };
    let deliver = async {
        if !args.no_wait {
            let waiter = Waiter::new(&connection, &claim, args.request.timeout);
            let status = match file {
                Some(file) => {
                    let (status, kubeconfig) = waiter.kubeconfig().await?;
                    file.write(&kubeconfig)?;
                    status
                }
                None => waiter.ready().await?,
            };
            if args.lifetime.is_some() {
                // That only warns, so its failure must not cost the cluster.
                _ = confirmed_expiry(&connection, &claim).await;
            }
            let member = plain(&status.member.unwrap_or_default());
            note(&format!(
                "got {member}; release it with `clusterpool release {}{}`",
                claim.name(),
                global.domain.as_flag()
            ));
        }
        let Some(format) = global.output else { return print(claim.name()) };
        let claims: Api<Object<ClusterClaimSpec, ClusterClaimStatus>> =
            Api::namespaced_with(connection.client.clone(), &connection.namespace, &global.domain.claims());
        let mut stored = connection.insist(BRIEF_PATIENCE, async || claims.get(claim.name()).await).await?;
        stored.metadata.managed_fields = None;
        print_data(format, &stored)
    };
    let outcome = tokio::select! {
        delivered = deliver => match delivered {
            Ok(()) => return Ok(ExitCode::SUCCESS),
            Err(error) => Err(error),
        },
        signal = signals.next() => Ok(exit_code(signal.as_raw())),
    };
    give_back(&connection, &claim).await;
    outcome
}

pub async fn release(global: &Global, names: &[String]) -> anyhow::Result<()> {
    let connection = Connection::open_without_retries(global).await?;
    let mut failures = Vec::new();
    for name in names {
        let release = async {
            let claim = connection.insist(BRIEF_PATIENCE, async || connection.claims().get(name).await).await?;
            connection.insist(BRIEF_PATIENCE, async || claim.release().await).await
        };
        match release.await {
            Ok(()) => note(&format!("released {name}")),
            Err(error) => failures.push(format!("{error:#}")),
        }
    }
    ensure!(failures.is_empty(), "{}", failures.join("; "));
    Ok(())
}
