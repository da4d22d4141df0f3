use std::{cell::RefCell, time::Duration};

use anyhow::{anyhow, bail};
use chrono::{SecondsFormat, Utc};
use clusterpool::{
    api,
    core::{conditions, reasons},
};
use futures::StreamExt;
use kube::{
    ResourceExt,
    api::{Patch, PatchParams},
    runtime::watcher::watch_object,
};
use serde_json::{Value, json};

use crate::{
    args::{Domain, Global, object_name},
    connection::{self, Connection},
    terminal::{Progress, note, plain, print, print_data, with_progress},
};

/// A watch that is silent for this long may be on a dead connection.
const SILENCE: Duration = Duration::from_secs(30);

#[derive(clap::Subcommand)]
pub enum Command {
    /// Wait until the pool is full and no member is stale. Fails at once if only an edit can move it on, but waits through refusals and failing members
    Status {
        #[command(flatten)]
        pool: Pool,
        /// With false, say where the rollout stands and exit
        #[arg(short, long, default_value = "true", num_args = 0..=1, require_equals = true, default_missing_value = "true", action = clap::ArgAction::Set)]
        watch: bool,
        /// Give up after this long [default: never]
        #[arg(long, value_name = "DURATION")]
        timeout: Option<api::Duration>,
    },
    /// Stop deleting stale members
    Pause(Pool),
    /// Go on deleting stale members
    Resume(Pool),
    /// Make every unclaimed member stale
    Restart(Pool),
}

#[derive(clap::Args)]
pub struct Pool {
    /// The pool
    #[arg(value_parser = object_name, value_name = "POOL")]
    name: String,
}

pub async fn run(global: &Global, command: Command) -> anyhow::Result<()> {
    let connection = match command {
        Command::Status { watch: true, .. } => Connection::open_without_retries(global).await?,
        _ => Connection::open(global).await?,
    };
    let edit = async |name: &str, rollout: Value| {
        let patch = Patch::Merge(json!({"spec": {"rollout": rollout}}));
        connection.call(connection.pools().patch(name, &PatchParams::default(), &patch)).await
    };
    let (mut pool, said) = match command {
        Command::Pause(pool) => (edit(&pool.name, json!({"paused": true})).await?, "paused".into()),
        Command::Resume(pool) => (edit(&pool.name, json!({"paused": null})).await?, "resumed".into()),
        Command::Restart(pool) => {
            let now = Utc::now().to_rfc3339_opts(SecondsFormat::Millis, true);
            let pool = edit(&pool.name, json!({"restartedAt": now})).await?;
            warn_if_held(&global.domain, &pool);
            (pool, "restarted".into())
        }
        Command::Status { pool, watch, timeout } => {
            let patience = if watch { timeout.map_or(Duration::MAX, Into::into) } else { Duration::ZERO };
            let mut pool = connection.insist(patience, async || connection.pools().get(&pool.name).await).await?;
            if watch {
                pool = wait(&connection, &pool.name_any(), timeout).await?;
            }
            let (_, message) = standing(&pool);
            (pool, message)
        }
    };
    pool.metadata.managed_fields = None;
    match global.output {
        Some(format) => print_data(format, &pool),
        None => print(&plain(&format!("pool {}: {said}", pool.name_any()))),
    }
}

fn warn_if_held(domain: &Domain, pool: &connection::Pool) {
    if pool.spec.rollout.as_ref().is_some_and(|rollout| rollout.paused) {
        note("warning: the rollout is paused, so no member is replaced before `clusterpool rollout resume`");
    }
    let deferral = pool
        .status
        .as_ref()
        .and_then(|status| status.condition(conditions::UPDATE_DEFERRED))
        .filter(|condition| condition.reason != reasons::NOT_DEFERRED);
    let is_annotated = pool.annotations().get(&format!("{domain}/deferred")).is_some_and(|value| value != "false");
    if is_annotated || deferral.is_some() {
        note(&format!("warning: updates are deferred by the annotation {domain}/deferred, so running members stay"));
    }
}

/// The reason of `Progressing`, and a line for people.
fn standing(pool: &connection::Pool) -> (&str, String) {
    let status = pool.status.as_ref().filter(|status| status.observed_generation == pool.metadata.generation);
    match status.and_then(|status| Some((status, status.condition(conditions::PROGRESSING)?))) {
        None => ("", "waiting for the controller to see the spec".into()),
        Some((_, progress)) if progress.reason == reasons::COMPLETE => {
            (reasons::COMPLETE, "the rollout is complete".into())
        }
        Some((status, progress)) => (&progress.reason, format!("{} stale; {}", status.stale, progress.message)),
    }
}

/// Whether the rollout stands still until someone edits something. Every other reason can pass by itself.
fn needs_a_person(pool: &connection::Pool) -> bool {
    match standing(pool).0 {
        reasons::PAUSED
        | reasons::SUSPENDED
        | reasons::DEFERRED
        | reasons::INVALID
        | reasons::DELETING
        | reasons::NO_CHANGE_BUDGET => true,
        reasons::WAITING_FOR_CONCURRENCY => pool.spec.max_concurrent == Some(0),
        // A schedule may yet lower the target.
        reasons::WAITING_FOR_CAPACITY => {
            pool.spec.schedules.is_empty() && pool.spec.max_size.is_some_and(|most| most < pool.spec.size)
        }
        _ => false,
    }
}

async fn wait(connection: &Connection, name: &str, timeout: Option<api::Duration>) -> anyhow::Result<connection::Pool> {
    let progress = RefCell::new(Progress::new());
    let is_complete = |pool: &connection::Pool| match standing(pool) {
        (reasons::COMPLETE, _) => Ok(true),
        (_, message) if needs_a_person(pool) => bail!("pool {name}: {}", plain(&message)),
        (_, message) => {
            progress.borrow_mut().set(&message);
            Ok(false)
        }
    };
    // Watches while that works, and otherwise polls.
    let follow = async {
        loop {
            let mut changes = Box::pin(watch_object(connection.pools(), name));
            while let Ok(Some(Ok(Some(pool)))) = tokio::time::timeout(SILENCE, changes.next()).await {
                if is_complete(&pool)? {
                    return Ok(pool);
                }
            }
            match connection.answer(connection.pools().get(name)).await {
                Ok(Ok(pool)) if is_complete(&pool)? => return Ok(pool),
                Ok(Ok(_)) => {}
                Ok(Err(error)) if connection::is_missing_object(&error) => bail!("pool {name} was deleted"),
                Ok(Err(error)) => progress.borrow_mut().set(&format!("{:#}; trying again", connection.explain(error))),
                Err(silence) => progress.borrow_mut().set(&format!("{silence}; trying again")),
            }
            tokio::time::sleep(Duration::from_secs(1)).await;
        }
    };
    let outcome =
        tokio::time::timeout(timeout.map_or(Duration::MAX, Into::into), with_progress(&progress, follow)).await;
    outcome.map_err(|_| anyhow!("timed out ({})", progress.borrow().message()))?
}
