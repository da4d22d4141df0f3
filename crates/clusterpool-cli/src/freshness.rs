//! Compares a pool's status with the live objects, since the controller that wrote it may lag or be down.

use chrono::Utc;
use clusterpool::{
    Config, PoolView, Snapshot,
    api::ClusterPoolStatus,
    core::{State, Visibility, conditions, plan, reasons},
    kinds::CelKind,
};
use clusterpool_core::unstable::Collection;
use serde_json::{Value, json};

use crate::{
    connection::Connection,
    live::{Live, references, type_of},
    manifest::identity,
};

/// What the live objects say about a pool's status. Each text is one clause.
#[derive(Default)]
pub struct Freshness {
    /// Why the status is out of date.
    pub outdated: Option<String>,
    /// A difference that could also come from a controller that is configured otherwise than this command.
    pub doubt: Option<String>,
    /// What the user may not read, and so was not compared.
    pub unreadable: Vec<String>,
}

impl Freshness {
    pub fn note_of_unreadable(&self, pool: &str) -> Option<String> {
        if self.unreadable.is_empty() {
            return None;
        }
        let names = self.unreadable.join(", ");
        Some(format!("note: you may not read {names}, so the status of pool {pool} may be older than they are"))
    }
}

pub async fn check(connection: &Connection, config: &Config, pool: &Value) -> anyhow::Result<Freshness> {
    let status: ClusterPoolStatus = serde_json::from_value(pool["status"].clone()).unwrap_or_default();
    let mut freshness = Freshness::default();
    if status.observed_generation != pool["metadata"]["generation"].as_i64() {
        let is_deleted = pool["metadata"]["deletionTimestamp"].is_string();
        freshness.outdated = Some(if is_deleted { "the pool was deleted" } else { "the pool was edited" }.into());
        return Ok(freshness);
    }

    let live = Live { connection, namespace: identity(pool).namespace };
    let (config, is_kind_known) = able_to_read(config, pool);
    let mut snapshot = Snapshot::new(config, Utc::now());
    if snapshot.insert(pool.clone()).is_err() {
        // The controller can't read this spec either, and has said so.
        return Ok(freshness);
    }
    let mut comparison = Comparison {
        status: &status,
        problems_of_spec: snapshot.map_pools(|view| problems_of_spec(&view)).concat(),
        hidden: Vec::new(),
        tracks_content: false,
        sees_members: false,
        is_kind_known,
    };
    let mut objects = Vec::new();
    for reference in references(pool) {
        let is_tracked = reference["trackContent"] == true;
        comparison.tracks_content |= is_tracked;
        if let Ok(found) = live.dependency(&reference).await? {
            objects.extend(found);
            continue;
        }
        let name = format!("{} {}", kind_name(&reference), reference["name"].as_str().unwrap_or_default());
        if is_tracked {
            freshness.unreadable.push(name.clone());
        }
        comparison.hidden.push(name);
    }
    match live.members(pool).await? {
        Ok(members) => {
            comparison.sees_members = true;
            objects.extend(members);
        }
        Err(_) => freshness.unreadable.push("the members".into()),
    }
    for object in objects {
        snapshot.insert(object)?;
    }

    let sees_tracked = freshness.unreadable.is_empty();
    snapshot.map_pools(|view| {
        freshness.outdated = comparison.of_dependencies(&view, sees_tracked);
        // The controller may be unable to read the objects of an invalid pool, and then keeps its last figures.
        if freshness.outdated.is_some() || comparison.invalid().is_some() {
            return;
        }
        freshness.outdated = comparison.of_size(&view);
        if comparison.tracks_content && status.version.as_deref() != Some(view.policy.version.as_str()) {
            if connection.domain.is_stock() {
                freshness.outdated = Some("a tracked object or addon was edited".into());
            } else {
                freshness.doubt =
                    Some("a tracked object or addon was edited, unless the controller sets a fingerprint".into());
            }
        }
        comparison.of_members(&view, &mut freshness);
    });
    Ok(freshness)
}

/// A configuration that reads all of the pool's objects, and whether it can tell when a member is ready.
fn able_to_read(config: &Config, pool: &Value) -> (Config, bool) {
    let config = config.clone().dependency_kinds(references(pool).iter().map(kind_name)).member_namespaces(true);
    let mut snapshot = Snapshot::new(config.clone(), Utc::now());
    _ = snapshot.insert(pool.clone());
    if snapshot.map_pools(|view| view.policy.visibility) == [Visibility::Everything] {
        return (config, true);
    }
    // Members of any kind can be counted, and their versions read.
    let (api_version, kind) = type_of(&pool["spec"]["template"]);
    let spec = serde_json::from_value(json!({"apiVersion": api_version, "kind": kind, "ready": "true"}));
    match spec.ok().and_then(|spec| CelKind::new(spec).ok()) {
        Some(kind) => (config.member_kind(kind), false),
        None => (config, false),
    }
}

/// As in a configuration and in the controller's messages: `Kind.group`, or `Kind` in the core group.
fn kind_name(reference: &Value) -> String {
    let (api_version, kind) = type_of(reference);
    api_version.rsplit_once('/').map_or_else(|| kind.to_owned(), |(group, _)| format!("{kind}.{group}"))
}

/// Of a snapshot that has the pool alone.
fn problems_of_spec(view: &PoolView<'_>) -> Vec<String> {
    view.policy.problems.iter().filter(|problem| !view.missing.contains(problem)).cloned().collect()
}

struct Comparison<'a> {
    status: &'a ClusterPoolStatus,
    /// These depend on the configuration, so only the controller can judge them.
    problems_of_spec: Vec<String>,
    /// The dependencies that the user may not read, as `Kind name`.
    hidden: Vec<String>,
    tracks_content: bool,
    sees_members: bool,
    is_kind_known: bool,
}

impl Comparison<'_> {
    /// Why the controller says that the pool is invalid.
    fn invalid(&self) -> Option<&str> {
        let valid = self.status.condition(conditions::VALID)?;
        (valid.status == "False").then_some(&valid.message)
    }

    fn of_dependencies(&self, view: &PoolView<'_>, sees_tracked: bool) -> Option<String> {
        let names_hidden = |text: &str| self.hidden.iter().any(|name| text.contains(&format!(" {name} ")));
        let mut problems = view.policy.problems.iter();
        let problem = problems.find(|problem| !self.problems_of_spec.contains(problem) && !names_hidden(problem));
        match (problem, self.invalid()) {
            (Some(problem), None) => return Some(format!("the pool has become invalid ({problem})")),
            (None, Some(invalid)) if is_about_a_dependency(invalid) => {
                let is_known_to_be_fixed = sees_tracked && !names_hidden(invalid);
                return is_known_to_be_fixed.then(|| "a dependency or addon was fixed".into());
            }
            _ => {}
        }
        let progress = self.status.condition(conditions::PROGRESSING)?;
        let is_lifted = progress.reason == reasons::DEFERRED && sees_tracked && view.policy.deferred_by.is_none();
        is_lifted.then(|| "updates are no longer deferred".into())
    }

    fn of_size(&self, view: &PoolView<'_>) -> Option<String> {
        let policy = view.policy;
        // Only the controller knows the latest demand.
        if policy.schedules.is_empty() || policy.autoscale.is_some() || !policy.problems.is_empty() {
            return None;
        }
        let target = plan(policy, &view.observed, Utc::now()).target;
        let has_moved = self.status.target_size.is_some_and(|reported| reported != target);
        has_moved.then(|| format!("a schedule has changed the size to {target}"))
    }

    fn of_members(&self, view: &PoolView<'_>, freshness: &mut Freshness) {
        let status = self.status;
        if !self.sees_members || view.policy.visibility != Visibility::Everything || freshness.outdated.is_some() {
            return;
        }
        // The version has been compared already, and only the controller knows when each timeout began.
        let mut policy = view.policy.clone();
        policy.version = status.version.as_deref().map_or(policy.version, Into::into);
        (policy.provision_timeout, policy.resume_timeout) = (None, None);
        let members = Collection::new(&policy, view.observed.members_not_kept(), Utc::now());
        let unclaimed = members.unclaimed().count();
        let available = members.unclaimed().filter(|(_, state)| matches!(state, State::Ready | State::Standby)).count();
        let (claimed, stale) = (members.claimed().count(), members.stale().count());
        let count = |reported: u32| usize::try_from(reported).unwrap_or(usize::MAX);
        let differs = |what, live, reported| Some(format!("the number of {what} members is {live}, not {reported}"));
        if claimed < count(status.claimed) {
            freshness.outdated = differs("claimed", claimed, status.claimed);
        } else if unclaimed < count(status.size) {
            freshness.outdated = differs("unclaimed", unclaimed, status.size);
        } else if stale > count(status.stale) {
            freshness.outdated = differs("stale", stale, status.stale);
        } else if self.is_kind_known && available < count(status.ready + status.standby) {
            freshness.doubt = differs("ready or sleeping", available, status.ready + status.standby);
        }
    }
}

/// Whether an edit of a dependency or addon, and not of the pool, could have fixed this problem.
fn is_about_a_dependency(problem: &str) -> bool {
    let is_in_their_field =
        ["dependsOn: ", "addons: ", "memberNamespace.copy: "].iter().any(|it| problem.starts_with(it));
    is_in_their_field && [" is missing", " needs the label ", ", key "].iter().any(|words| problem.contains(words))
}
