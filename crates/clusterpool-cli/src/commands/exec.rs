use std::{
    ffi::OsString,
    io::{ErrorKind, IsTerminal},
    os::unix::process::ExitStatusExt,
    path::Path,
    process::ExitCode,
    time::{Duration, Instant},
};

use anyhow::ensure;
use clusterpool::{Claim, api};
use rustix::process::{Pid, Signal, kill_process};

use super::claim_request::{Request, give_back};
use crate::{
    args::Global,
    connection::Connection,
    kubeconfig_file::KubeconfigFile,
    signals::{Signals, exit_code},
    terminal::note,
};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    request: Request,
    /// Renewed while the command runs. If this process is killed, the cluster is freed within this long
    #[arg(long, value_name = "DURATION", default_value = "2m")]
    lifetime: api::Duration,
    /// The command, which gets the cluster's kubeconfig in KUBECONFIG
    #[arg(last = true, required = true)]
    command: Vec<OsString>,
}

pub async fn run(global: &Global, args: Args) -> anyhow::Result<ExitCode> {
    ensure!(
        Duration::from(args.lifetime).as_secs() >= 1,
        "--lifetime must be a second or more, to leave time to renew it"
    );
    let folder = tempfile::Builder::new().prefix("clusterpool-").tempdir()?;
    let path = folder.path().join("kubeconfig");
    let file = KubeconfigFile::prepare(&path)?;
    let connection = Connection::open(global).await?;
    let mut signals = Signals::ending()?.and(&[Signal::USR1, Signal::USR2])?;
    let claim = args.request.create(&connection, Some(args.lifetime)).await?;

    let use_cluster = async {
        let fetch = async {
            args.request.wait(&connection, &claim).await?;
            file.write(&connection.call(claim.kubeconfig()).await?)
        };
        tokio::select! {
            fetched = fetch => fetched?,
            signal = signals.next() => return Ok(exit_code(signal.as_raw())),
        }
        supervise(&args.command, &path, &claim, &mut signals).await
    };
    let outcome = tokio::select! {
        outcome = use_cluster => outcome,
        never = keep(&connection, &claim, args.lifetime.into()) => match never {},
    };
    give_back(&connection, &claim).await;
    outcome
}

async fn supervise(
    command: &[OsString],
    kubeconfig: &Path,
    claim: &Claim,
    signals: &mut Signals,
) -> anyhow::Result<ExitCode> {
    let mut child = tokio::process::Command::new(&command[0]);
    let mut child =
        match child.args(&command[1..]).env("KUBECONFIG", kubeconfig).env("CLUSTERPOOL_CLAIM", claim.name()).spawn() {
            Ok(child) => child,
            Err(error) => {
                note(&format!("error: cannot run {}: {error}", command[0].display()));
                return Ok(ExitCode::from(if error.kind() == ErrorKind::NotFound { 127 } else { 126 }));
            }
        };
    let status = loop {
        let signal = tokio::select! {
            status = child.wait() => break status?,
            signal = signals.next() => signal,
        };
        // A terminal sends INT and QUIT to the command too, and many commands abort on a second one.
        let came_to_both = matches!(signal, Signal::INT | Signal::QUIT) && std::io::stdin().is_terminal();
        if !came_to_both && let Some(pid) = child.id().and_then(|id| Pid::from_raw(id.try_into().ok()?)) {
            _ = kill_process(pid, signal);
        }
    };
    let code = status.code().and_then(|code| u8::try_from(code).ok()).map(ExitCode::from);
    Ok(code.or(status.signal().map(exit_code)).unwrap_or(ExitCode::FAILURE))
}

/// From the moment of binding, keeps the claim's expiry `ahead` in the future, by our own clock alone.
async fn keep(connection: &Connection, claim: &Claim, ahead: Duration) -> std::convert::Infallible {
    if claim.wait_until(|status| status.member.is_some()).await.is_ok() {
        let bound = Instant::now();
        let renew = async {
            loop {
                tokio::time::sleep(ahead / 4).await;
                let lifetime = ahead.saturating_add(Duration::from_secs(bound.elapsed().as_secs() + 1));
                if let Err(error) = connection.call(claim.set_lifetime(lifetime)).await {
                    note(&format!("warning: cannot renew claim {}: {error:#}", claim.name()));
                }
            }
        };
        tokio::select! {
            () = renew => {}
            Err(error) = claim.wait_until(|_| false) => note(&format!("warning: {error}")),
        }
    }
    std::future::pending().await
}
