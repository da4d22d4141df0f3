//! `exec`.

mod child;
mod collect;
mod endpoint;
mod health;
mod job;
mod kept;
mod local;
mod upkeep;

use std::{cell::RefCell, ops::ControlFlow, path::Path, process::ExitCode, time::Duration};

use anyhow::{anyhow, ensure};
use clusterpool::{Claim, api};
use kube::{Api, api::DynamicObject, config::Kubeconfig};
use rustix::process::Signal;
use serde_json::{Value, json};

use self::{
    child::{Ending, Environment},
    health::Health,
    job::Job,
};
use super::{
    claim_request::{Hold, Request, give_back, while_renewing},
    claim_wait::{Waiter, note_if_stale},
};
use crate::{
    args::{Global, Name, Plugins},
    connection::Connection,
    kubeconfig_file::JobKubeconfig,
    signals::{Signals, exit_code},
};

/// The exit code when the failure is not the command's. `docker run` and `timeout` use it for the same.
pub const OWN_FAILURE: u8 = 125;

#[derive(clap::Args)]
#[command(mut_arg("pool", |pool| pool.index(1).required_unless_present_any(["claim", "local"])))]
pub struct Args {
    #[command(flatten)]
    request: Request,
    /// Use this claim in place of a new one, and leave it afterwards. It is renewed while the command runs
    #[arg(long, value_name = "NAME")]
    #[arg(conflicts_with_all = ["pool", "pool_namespace", "selector", "name", "priority", "current_only", "subjects", "labels", "annotations", "keep_on_failure"])]
    claim: Option<Name>,
    /// How far ahead to renew the claim. If this process is killed, a claim that it made ends within this long
    #[arg(long, value_name = "DURATION", default_value = "2m")]
    lifetime: api::Duration,
    /// If the command fails, keep the cluster this long, and say how to reach it
    #[arg(long, value_name = "DURATION")]
    keep_on_failure: Option<api::Duration>,
    #[command(flatten)]
    plugins: Plugins,
    #[command(flatten)]
    job: Job,
    #[command(flatten)]
    local: local::Args,
}

impl Args {
    pub fn is_local(&self) -> bool {
        self.local.local
    }
}

pub async fn run(global: &Global, args: Args) -> anyhow::Result<ExitCode> {
    ensure!(
        Duration::from(args.lifetime).as_secs() >= 1,
        "--lifetime must be a second or more, to leave time to renew it"
    );
    if args.local.local {
        let mut signals = Signals::ending()?.and(&[Signal::USR1, Signal::USR2])?;
        return local::run(global, args.local, args.request.timeout.into(), &args.job, &mut signals).await;
    }
    let folder = tempfile::Builder::new().prefix("clusterpool-").tempdir()?;
    let path = folder.path().join("kubeconfig");
    let connection = Connection::open_without_retries(global).await?;
    let connection =
        args.claim.as_ref().or(args.request.name.as_ref()).map(|name| connection.at(name)).unwrap_or(connection);
    let mut signals = Signals::ending()?.and(&[Signal::USR1, Signal::USR2])?;
    let claims = args.plugins.allow_on(connection.claims());

    if let Some(Name { name, .. }) = &args.claim {
        let claim = tokio::select! {
            claim = connection.insist(args.request.timeout.into(), async || claims.get(name).await) => claim?,
            signal = signals.next() => return Ok(exit_code(signal.as_raw())),
        };
        let ending = tokio::select! {
            ending = use_cluster(&connection, &claim, &args, &path, &mut signals) => ending,
            never = upkeep::renew_if_it_expires(&claim, args.lifetime) => match never {},
        };
        // If this fails, the only cost is one more lifetime of grace after an outage.
        _ = connection.call(claim.stop_renewing()).await;
        return ending.map(Ending::code);
    }

    let claim =
        match Box::pin(args.request.create(&connection, &claims, Hold::Renewed(args.lifetime), &mut signals)).await? {
            ControlFlow::Continue(claim) => claim,
            ControlFlow::Break(code) => return Ok(code),
        };
    let job = use_cluster(&connection, &claim, &args, &path, &mut signals);
    let ending = while_renewing(&claim, args.lifetime, Box::pin(job)).await;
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
        let file = JobKubeconfig::create(path, kubeconfig)?;
        note_if_stale(&status);
        upkeep::warn_of_maximum(&status);
        anyhow::Ok((RefCell::new(file), Health::of(claim, status)))
    };
    let (file, health) = tokio::select! {
        prepared = prepare => prepared?,
        signal = signals.next() => return Ok(Ending::Cancelled(exit_code(signal.as_raw()))),
    };
    let management = Some(connection.management(path));
    let environment = Environment { kubeconfig: path, claim: claim.name(), management, programs: None };
    let client = async {
        // A parse error would quote the credentials.
        let kubeconfig =
            Kubeconfig::from_yaml(file.borrow().source()).map_err(|_| anyhow!("the kubeconfig can't be read"))?;
        let mut config = clusterpool::client_config(&kubeconfig)?;
        config.default_retry = false;
        clusterpool::reloading_client(move || std::future::ready(Ok(config.clone()))).await
    };
    let evidence = (stored_claim(connection, claim, &health), client);
    tokio::select! {
        ending = Box::pin(args.job.run(&environment, Some(&health), evidence, signals)) => ending,
        never = upkeep::follow_secret(connection, claim, &file) => match never {},
    }
}

/// The whole claim, or else what was last seen of it.
async fn stored_claim(connection: &Connection, claim: &Claim, health: &Health<'_>) -> Value {
    let claims = Api::<DynamicObject>::namespaced_with(
        connection.client.clone(),
        &connection.namespace,
        &connection.domain.claims(),
    );
    match tokio::time::timeout(Duration::from_secs(3), claims.get(claim.name())).await {
        Ok(Ok(mut stored)) if stored.metadata.uid.as_deref() == Some(claim.uid()) => {
            stored.metadata.managed_fields = None;
            json!(stored)
        }
        _ => json!({"metadata": {"name": claim.name()}, "status": health.last_status()}),
    }
}
