//! `claim` and `release`.

use std::{
    path::{Path, PathBuf},
    process::ExitCode,
};

use anyhow::ensure;
use clusterpool::api::{ClusterClaim, Duration};

use super::claim_request::{Request, give_back};
use crate::{
    args::Global,
    connection::Connection,
    kubeconfig_file::KubeconfigFile,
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
}

pub async fn run(global: &Global, args: Args) -> anyhow::Result<ExitCode> {
    if let Some(path) = &args.write_kubeconfig {
        ensure!(!is_in_use(global, path), "{} is the kubeconfig in use; write to another file", path.display());
    }
    let file = args.write_kubeconfig.as_deref().map(KubeconfigFile::prepare).transpose()?;
    let connection = Connection::open(global).await?;
    let mut signals = Signals::ending()?;
    let claim = args.request.create(&connection, args.lifetime).await?;
    let deliver = async {
        let status = args.request.wait(&connection, &claim).await?;
        if let Some(file) = file {
            file.write(&connection.call(claim.kubeconfig()).await?)?;
        }
        note(&format!(
            "got {}; release it with `clusterpool release {}`",
            plain(&status.member.unwrap_or_default()),
            claim.name()
        ));
        let Some(format) = global.output else { return print(claim.name()) };
        let claims = kube::Api::<ClusterClaim>::namespaced(connection.client.clone(), &connection.namespace);
        let mut stored = connection.call(claims.get(claim.name())).await?;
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
    let connection = Connection::open(global).await?;
    let mut failures = Vec::new();
    for name in names {
        match connection.call(async { connection.claims().get(name).await?.release().await }).await {
            Ok(()) => note(&format!("released {name}")),
            Err(error) => failures.push(format!("{error:#}")),
        }
    }
    ensure!(failures.is_empty(), "{}", failures.join("; "));
    Ok(())
}

fn is_in_use(global: &Global, path: &Path) -> bool {
    let listed = std::env::var_os("KUBECONFIG").unwrap_or_default();
    let home = std::env::home_dir().map(|home| home.join(".kube/config"));
    let mut in_use = std::env::split_paths(&listed).chain(global.kubeconfig.clone()).chain(home);
    path.canonicalize().is_ok_and(|path| in_use.any(|used| used.canonicalize().is_ok_and(|used| used == path)))
}
