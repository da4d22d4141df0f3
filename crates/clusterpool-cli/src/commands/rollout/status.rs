//! `rollout status`.

use std::{
    cell::RefCell,
    time::{Duration, Instant},
};

use anyhow::{anyhow, bail, ensure};
use clusterpool::{
    Config, api,
    core::{conditions, reasons},
};
use futures::StreamExt;
use kube::{ResourceExt, runtime::watcher::watch_object};
use serde_json::json;

use crate::{
    connection::{self, Connection, Pool},
    freshness::{self, Freshness},
    settings::Settings,
    terminal::{Progress, note, plain, with_progress},
};

/// A watch that is silent for this long may be on a dead connection.
const SILENCE: Duration = Duration::from_secs(30);
/// An edit of another object can be undone with no event on the pool, so an outdated status is compared again.
const RECHECK: Duration = Duration::from_secs(2);
/// A controller that is running has caught up by then, so a difference that remains may be one of configuration.
const PATIENCE_WITH_A_DOUBT: Duration = Duration::from_secs(15);

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    pub pool: super::Pool,
    /// With false, say where the rollout stands and exit
    #[arg(short, long, default_value = "true", num_args = 0..=1, require_equals = true, default_missing_value = "true", action = clap::ArgAction::Set)]
    pub watch: bool,
    /// Give up after this long [default: never]
    #[arg(long, value_name = "DURATION")]
    timeout: Option<api::Duration>,
    #[command(flatten)]
    settings: Settings,
}

/// Returns the pool, and a line that says where its rollout stands.
pub async fn run(connection: &Connection, args: &Args) -> anyhow::Result<(Pool, String)> {
    let (config, name) = (args.settings.load_with_local_kind(&connection.domain)?, &args.pool.name.name);
    let unlimited = if args.watch { Duration::MAX } else { Duration::ZERO };
    let patience = args.timeout.map_or(unlimited, Into::into);
    let pool = connection.insist(patience, async || connection.pools().get(name).await).await?;
    if !args.watch {
        let freshness = freshness::check(connection, &config, &json!(pool)).await?;
        warn_of_limits(name, &freshness);
        let message = freshness.outdated.as_deref().map_or_else(|| standing(&pool).1, waiting_for_controller);
        return Ok((pool, message));
    }
    let progress = RefCell::new(Progress::new());
    let mut wait =
        Wait { connection, config, name, uid: pool.uid(), progress: &progress, is_behind: false, doubted_since: None };
    let outcome = tokio::time::timeout(patience, with_progress(&progress, Box::pin(wait.until_complete()))).await;
    let pool = outcome.map_err(|_| anyhow!("timed out ({})", progress.borrow().message()))??;
    let (_, message) = standing(&pool);
    Ok((pool, message))
}

fn waiting_for_controller(change: &str) -> String {
    format!("waiting for the pool's status to catch up: {change}")
}

fn warn_of_limits(pool: &str, freshness: &Freshness) {
    if let Some(unreadable) = freshness.note_of_unreadable(pool) {
        note(&plain(&unreadable));
    }
    if let Some(doubt) = &freshness.doubt {
        note(&plain(&format!("warning: this is the controller's last report, which may be out of date: {doubt}")));
    }
}

/// The reason of `Progressing`, and a line for people.
fn standing(pool: &Pool) -> (&str, String) {
    let status = pool.status.as_ref().filter(|status| status.observed_generation == pool.metadata.generation);
    match status.and_then(|status| Some((status, status.condition(conditions::PROGRESSING)?))) {
        None => ("", "waiting for the controller to see the spec".into()),
        Some((_, progress)) if progress.reason == reasons::COMPLETE => {
            (reasons::COMPLETE, "the rollout is complete".into())
        }
        Some((status, progress)) if status.stale == 0 || progress.message.contains("stale member") => {
            (&progress.reason, progress.message.clone())
        }
        Some((status, progress)) => {
            let left = if status.stale == 1 { "member is" } else { "members are" };
            (&progress.reason, format!("{}; {} stale {left} left", progress.message, status.stale))
        }
    }
}

/// Whether the current version is failing, or the rollout stands still until someone edits something.
fn needs_a_person(pool: &Pool) -> bool {
    match standing(pool).0 {
        "" => false,
        _ if pool.status.as_ref().is_some_and(|status| status.failing.is_some()) => true,
        reasons::PAUSED
        | reasons::SUSPENDED
        | reasons::DEFERRED
        | reasons::INVALID
        | reasons::DELETING
        | reasons::NO_CHANGE_BUDGET => true,
        reasons::WAITING_FOR_CONCURRENCY => pool.spec.max_concurrent == Some(0),
        // A schedule or autoscaling may yet lower the target, and a member that goes makes room.
        reasons::WAITING_FOR_CAPACITY => {
            let has_none_to_go = pool.status.as_ref().is_some_and(|status| status.claimed + status.deleting == 0);
            let is_at_max_size = |most| pool.status.as_ref().is_some_and(|status| status.size >= most);
            let never_has_room = |most| {
                most < pool.spec.size || (has_none_to_go && is_at_max_size(most) && pool.spec.autoscale.is_none())
            };
            pool.spec.schedules.is_empty() && pool.spec.max_size.is_some_and(never_has_room)
        }
        _ => false,
    }
}

struct Wait<'a> {
    connection: &'a Connection,
    config: Config,
    name: &'a str,
    uid: Option<String>,
    progress: &'a RefCell<Progress>,
    /// The status would end the wait, but the live objects have not confirmed it.
    is_behind: bool,
    doubted_since: Option<Instant>,
}

impl Wait<'_> {
    /// Watches while that works, and otherwise polls.
    async fn until_complete(&mut self) -> anyhow::Result<Pool> {
        let (connection, name) = (self.connection, self.name);
        loop {
            let mut changes = Box::pin(watch_object(connection.pools(), name));
            loop {
                let patience = if self.is_behind { RECHECK } else { SILENCE };
                let Ok(Some(Ok(Some(pool)))) = tokio::time::timeout(patience, changes.next()).await else { break };
                if self.is_complete(&pool).await? {
                    return Ok(pool);
                }
            }
            match connection.answer(connection.pools().get(name)).await {
                Ok(Ok(pool)) => {
                    if self.is_complete(&pool).await? {
                        return Ok(pool);
                    }
                }
                Ok(Err(error)) if connection::is_missing_object(&error) => bail!("pool {name} was deleted"),
                Ok(Err(error)) => self.say(&format!("{:#}; trying again", connection.explain(error))),
                Err(silence) => self.say(&format!("{silence}; trying again")),
            }
            tokio::time::sleep(Duration::from_secs(1)).await;
        }
    }

    /// Fails if the rollout can't go on by itself.
    async fn is_complete(&mut self, pool: &Pool) -> anyhow::Result<bool> {
        let (name, (reason, message)) = (self.name, standing(pool));
        ensure!(pool.uid() == self.uid, "pool {name} was deleted, and another now has its name");
        let is_final = reason == reasons::COMPLETE || needs_a_person(pool);
        if !is_final {
            ensure!(pool.metadata.deletion_timestamp.is_none(), "pool {name} is being deleted");
            (self.is_behind, self.doubted_since) = (false, None);
            self.say(&message);
            return Ok(false);
        }
        if let Some(cause) = self.cause_to_wait(pool).await {
            self.is_behind = true;
            self.say(&cause);
            return Ok(false);
        }
        ensure!(reason == reasons::COMPLETE, "pool {name}: {}", plain(&message));
        Ok(true)
    }

    /// Why the status can't be taken as final yet.
    async fn cause_to_wait(&mut self, pool: &Pool) -> Option<String> {
        let freshness = match freshness::check(self.connection, &self.config, &json!(pool)).await {
            Ok(freshness) => freshness,
            Err(error) => return Some(format!("{error:#}; trying again")),
        };
        if let Some(change) = &freshness.outdated {
            return Some(waiting_for_controller(change));
        }
        if let Some(doubt) = &freshness.doubt
            && self.doubted_since.get_or_insert_with(Instant::now).elapsed() < PATIENCE_WITH_A_DOUBT
        {
            return Some(waiting_for_controller(doubt));
        }
        warn_of_limits(self.name, &freshness);
        None
    }

    fn say(&self, message: &str) {
        self.progress.borrow_mut().set(message);
    }
}
