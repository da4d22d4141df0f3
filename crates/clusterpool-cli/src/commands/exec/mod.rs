//! `exec`.

mod child;
mod kept;
mod upkeep;

use std::{ffi::OsString, ops::ControlFlow, path::Path, process::ExitCode, time::Duration};

use anyhow::ensure;
use clusterpool::{Claim, api};
use rustix::process::Signal;

use self::child::Ending;
use super::{
    claim_request::{Request, give_back},
    claim_wait::Waiter,
};
use crate::{
    args::{Global, Plugins, object_name},
    connection::Connection,
    kubeconfig_file::KubeconfigFile,
    signals::{Signals, exit_code},
};

#[derive(clap::Args)]
#[command(mut_arg("pool", |pool| pool.index(1).required_unless_present("claim")))]
pub struct Args {
    #[command(flatten)]
    request: Request,
    /// Use this claim in place of a new one, and neither renew nor release it
    #[arg(long, value_name = "NAME", value_parser = object_name)]
    #[arg(conflicts_with_all = ["pool", "pool_namespace", "selector", "name", "priority", "subjects", "lifetime", "keep_on_failure"])]
    claim: Option<String>,
    /// Renewed while the command runs. If this process is killed, the cluster is freed within this long
    #[arg(long, value_name = "DURATION", default_value = "2m")]
    lifetime: api::Duration,
    /// If the command fails, keep the cluster this long, and say how to reach it
    #[arg(long, value_name = "DURATION")]
    keep_on_failure: Option<api::Duration>,
    #[command(flatten)]
    plugins: Plugins,
    /// The command, which gets the cluster's kubeconfig in KUBECONFIG
    #[arg(index = 2, last = true, required = true)]
    command: Vec<OsString>,
}

pub async fn run(global: &Global, args: Args) -> anyhow::Result<ExitCode> {
    ensure!(
        Duration::from(args.lifetime).as_secs() >= 1,
        "--lifetime must be a second or more, to leave time to renew it"
    );
    let folder = tempfile::Builder::new().prefix("clusterpool-").tempdir()?;
    let path = folder.path().join("kubeconfig");
    let connection = Connection::open_without_retries(global).await?;
    let mut signals = Signals::ending()?.and(&[Signal::USR1, Signal::USR2])?;
    let claims = args.plugins.allow_on(connection.claims());

    if let Some(name) = &args.claim {
        let claim = tokio::select! {
            claim = connection.insist(args.request.timeout.into(), async || claims.get(name).await) => claim?,
            signal = signals.next() => return Ok(exit_code(signal.as_raw())),
        };
        return use_cluster(&connection, &claim, &args, &path, &mut signals).await.map(Ending::code);
    }

    let claims = claims.renewed(args.lifetime);
    let claim = match args.request.create(&connection, &claims, None, &mut signals).await? {
        ControlFlow::Continue(claim) => claim,
        ControlFlow::Break(code) => return Ok(code),
    };
    let renew = async {
        // If the claim ends, the wait or the upkeep of the kubeconfig says so.
        claim.keep_alive(args.lifetime).await;
        std::future::pending::<std::convert::Infallible>().await
    };
    let ending = tokio::select! {
        ending = use_cluster(&connection, &claim, &args, &path, &mut signals) => ending,
        never = renew => match never {},
    };
    match (&ending, args.keep_on_failure) {
        (Ok(Ending::Failed(_)), Some(duration)) => {
            kept::keep(global, &args.plugins, &connection, &claim, duration).await
        }
        _ => give_back(&connection, &claim).await,
    }
    ending.map(Ending::code)
}

async fn use_cluster(
    connection: &Connection,
    claim: &Claim,
    args: &Args,
    path: &Path,
    signals: &mut Signals,
) -> anyhow::Result<Ending> {
    let prepare = async {
        let (status, kubeconfig) = Waiter::new(connection, claim, args.request.timeout).kubeconfig().await?;
        KubeconfigFile::prepare(path)?.write(&kubeconfig)?;
        if args.claim.is_some() {
            upkeep::warn_of_expiry(claim, &status);
        } else {
            upkeep::warn_of_maximum(connection, claim, &status).await;
        }
        anyhow::Ok(kubeconfig)
    };
    let kubeconfig = tokio::select! {
        prepared = prepare => prepared?,
        signal = signals.next() => return Ok(Ending::Cancelled(exit_code(signal.as_raw()))),
    };
    tokio::select! {
        ending = child::supervise(&args.command, path, claim.name(), signals) => ending,
        never = upkeep::follow_secret(connection, claim, path, kubeconfig) => match never {},
    }
}
