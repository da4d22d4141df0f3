//! Making a claim, waiting for it and giving it back, for `claim` and `exec`.

use std::cell::RefCell;

use anyhow::{anyhow, ensure};
use clusterpool::{
    Claim,
    api::{ClusterClaimSpec, ClusterClaimStatus, Duration, Subject, SubjectKind},
    core::Wait,
};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;

use crate::{
    args::object_name,
    connection::Connection,
    terminal::{Progress, note, with_progress},
};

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
        let has_no_pool = |status: &ClusterClaimStatus| {
            status.ready_condition().is_some_and(|ready| ready.reason == Wait::NoSuchPool.as_str())
        };
        let settled = claim.wait_until(|status| {
            let waits_for = status.ready_condition().map_or("waiting for the controller", |ready| &ready.message);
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
