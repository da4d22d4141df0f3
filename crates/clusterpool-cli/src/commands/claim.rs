//! `claim` and `release`, and the waiting that `exec` shares.

use std::{
    cell::RefCell,
    io::Write,
    path::{Path, PathBuf},
    process::ExitCode,
};

use anyhow::{Context, anyhow, bail, ensure};
use clusterpool::{
    Claim,
    api::{ClusterClaim, ClusterClaimSpec, ClusterClaimStatus, Duration, Subject, SubjectKind},
};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use tempfile::NamedTempFile;

use crate::{
    args::{Global, object_name},
    connection::Connection,
    signals::{Signals, exit_code},
    terminal::{Progress, note, plain, print, print_data, with_progress},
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

/// What to claim.
#[derive(clap::Args)]
pub struct Request {
    /// The pool
    #[arg(value_parser = object_name, required_unless_present = "selector")]
    pool: Option<String>,
    /// Take from any pool whose labels match, in place of POOL
    #[arg(short = 'l', long, value_parser = crate::args::selector::parse, conflicts_with = "pool")]
    selector: Option<LabelSelector>,
    /// The claim's name [default: a random one]
    #[arg(long, value_parser = object_name)]
    name: Option<String>,
    /// Higher is served first
    #[arg(long, allow_negative_numbers = true)]
    priority: Option<i32>,
    /// Let user:NAME, group:NAME or serviceaccount:[NAMESPACE:]NAME read the kubeconfig
    #[arg(long = "subject", value_name = "SUBJECT", value_parser = subject)]
    subjects: Vec<Subject>,
    /// Give up, and delete the claim, after this long
    #[arg(long, value_name = "DURATION", default_value = "2h")]
    timeout: Duration,
}

fn subject(text: &str) -> Result<Subject, &'static str> {
    match text.split_once(':').filter(|(_, name)| !name.is_empty()) {
        Some(("user", name)) => Ok(Subject::new(SubjectKind::User, name)),
        Some(("group", name)) => Ok(Subject::new(SubjectKind::Group, name)),
        Some(("serviceaccount", account)) => {
            let (namespace, name) =
                account.split_once(':').map_or((None, account), |(space, name)| (Some(space), name));
            let mut subject = Subject::new(SubjectKind::ServiceAccount, name);
            subject.namespace = namespace.map(Into::into);
            Ok(subject)
        }
        _ => Err("use user:NAME, group:NAME or serviceaccount:[NAMESPACE:]NAME"),
    }
}

impl Request {
    pub async fn create(&self, connection: &Connection, lifetime: Option<Duration>) -> anyhow::Result<Claim> {
        let mut spec = ClusterClaimSpec::default();
        (spec.pool_name, spec.pool_selector) = (self.pool.clone(), self.selector.clone());
        (spec.lifetime, spec.priority, spec.subjects) = (lifetime, self.priority, self.subjects.clone());
        // The controller cleans up if this process is killed while it waits. The margin lets our own timeout speak first.
        spec.pending_timeout =
            Some((std::time::Duration::from(self.timeout) + std::time::Duration::from_secs(5)).into());
        match &self.name {
            Some(name) => connection.call(connection.claims().create_named(name, spec)).await,
            None => connection.call(connection.claims().create(spec)).await,
        }
    }

    pub async fn wait(&self, connection: &Connection, claim: &Claim) -> anyhow::Result<ClusterClaimStatus> {
        let progress = RefCell::new(Progress::new());
        let has_no_pool =
            |status: &ClusterClaimStatus| status.ready_condition().is_some_and(|it| it.reason == "NoSuchPool");
        let settled = claim.wait_until(|status| {
            let waits_for = status.ready_condition().map_or("waiting for the controller", |it| &it.message);
            progress.borrow_mut().set(&format!("claim {}: {waits_for}", claim.name()));
            status.is_ready() || has_no_pool(status)
        });
        let settled = tokio::time::timeout(self.timeout.into(), with_progress(&progress, settled)).await;
        let last = progress.borrow().message().to_owned();
        let status = settled.map_err(|_| anyhow!("timed out after {} ({last})", self.timeout))?;
        let status = status.map_err(|error| connection.explain(error))?;
        ensure!(status.is_ready(), "{last}, in namespace {}", connection.namespace);
        Ok(status)
    }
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

/// Releases a claim on the way out, when there is another result to report.
pub async fn give_back(connection: &Connection, claim: &Claim) {
    for tries_left in (0..3).rev() {
        match connection.call(claim.release()).await {
            Ok(()) => return,
            Err(error) if tries_left == 0 => {
                note(&format!("warning: claim {} was not released: {error:#}", claim.name()))
            }
            Err(_) => tokio::time::sleep(std::time::Duration::from_secs(1)).await,
        }
    }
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

/// A file that appears whole and with mode 0600. It is made ready first, so that a bad path costs no cluster.
pub struct KubeconfigFile {
    path: PathBuf,
    draft: NamedTempFile,
}

impl KubeconfigFile {
    pub fn prepare(path: &Path) -> anyhow::Result<Self> {
        if path.symlink_metadata().is_ok_and(|existing| !existing.is_file()) {
            bail!("cannot write {}: it is not a plain file", path.display());
        }
        let path = std::path::absolute(path)?;
        let draft = NamedTempFile::new_in(path.parent().unwrap_or(&path));
        let draft = draft.map_err(|error| anyhow!("cannot write {}: {}", path.display(), error.kind()))?;
        Ok(Self { path, draft })
    }

    pub fn write(mut self, kubeconfig: &str) -> anyhow::Result<()> {
        self.draft.write_all(kubeconfig.as_bytes())?;
        self.draft.persist(&self.path).map(drop).with_context(|| format!("cannot write {}", self.path.display()))
    }
}
