//! Writes to the pool itself: its finalizer, its annotations and its status.

use clusterpool_core::{
    Plan, Visibility,
    unstable::{StoredState, Write},
};
use serde_json::json;

use super::{
    Built, Skip, Writer, add_demand_history, member_selector, pool_status, status_body::timed, with_foreign_conditions,
};
use crate::{
    api::ClusterPoolStatus,
    k8s::Key,
    requests::{
        request::{Request, Verb},
        task::{Intent, Priority, Purpose, Subject, Task},
    },
    store::Source,
};

impl Writer<'_> {
    pub fn finalizer(&self, plan: &Plan<'_>) -> Built {
        let (pool, ours) = (self.pool()?.1, self.config.domain.key(Key::FINALIZER));
        let failure = self.members().ok().and_then(|members| self.index.failure(&members));
        let has_no_members = pool.deleting && failure.is_some_and(|failure| failure.not_installed);
        let has_namespaces = self.index.group(&Source::MemberNamespaces, self.scope).next().is_some();
        let nothing_is_left = plan.drained || (has_no_members && !has_namespaces);
        let mut finalizers = pool.finalizers.clone();
        let reason = match (finalizers.contains(&ours), pool.deleting) {
            // The finalizer would tell the next plan that the pool had been accepted.
            (false, false) if self.policy.warnings.iter().any(|it| self.policy.problems.contains(it)) => {
                return Err(Skip::Done);
            }
            (false, false) if self.policy.visibility != Visibility::PendingClaims => {
                finalizers.push(ours);
                "AddFinalizer"
            }
            (true, true) if nothing_is_left => {
                finalizers.retain(|finalizer| *finalizer != ours);
                "Drained"
            }
            _ => return Err(Skip::Done),
        };
        self.on_pool(Verb::Patch(json!({"metadata": {"finalizers": finalizers}})), reason, Intent::Finalizer)
    }

    pub fn stored_state(&self, plan: &Plan<'_>) -> StoredState {
        let status = self.pool().ok().map(|(_, pool)| &pool.status);
        let is_refused = |name| {
            self.table
                .retries
                .has_long_failed(&Subject::new(Source::Pools, name, Intent::PoolStatus), self.monotonic_now)
        };
        let names_retained_kinds =
            |status: &ClusterPoolStatus| self.retained_kinds().iter().all(|kind| status.retained_kinds.contains(kind));
        StoredState {
            memory: status.map(ClusterPoolStatus::memory).unwrap_or_default(),
            has_retained_kinds: status.is_some_and(names_retained_kinds),
            is_status_refused: self.pool_name().is_ok_and(is_refused),
            has_finalizer: matches!(self.finalizer(plan), Err(Skip::Done)),
        }
    }

    /// Keeps the annotation of a suspended pool, and removes those whose content the status now has.
    pub fn annotate_pool(&self, has_stored_memory: bool) -> Built {
        let (pool, suspended_uid) = (self.pool()?.1, self.suspended_uid()?);
        let mut annotations = Vec::new();
        if pool.suspended_uid.as_deref() != suspended_uid {
            annotations.push((Key::SUSPENDED_UID, suspended_uid));
        }
        if pool.memory_in_annotations.is_some() && has_stored_memory {
            annotations.extend([(Key::READINESS_LOSS, None), (Key::ALTERED_MEMBERS, None)]);
        }
        if annotations.is_empty() {
            return Err(Skip::Done);
        }
        self.on_pool(Verb::Patch(self.annotate(annotations)), "Annotate", Intent::Write(Write::Other))
    }

    /// A suspended pool vouches for its unclaimed members, unless some came from a backup. One that was moved goes on
    /// doing so until they have all recorded their new UIDs.
    fn suspended_uid(&self) -> Built<Option<&str>> {
        let (record, pool) = self.pool()?;
        let stored = pool.suspended_uid.as_deref();
        if self.policy.visibility == Visibility::PendingClaims || (!pool.suspended && stored.is_none()) {
            return Ok(stored);
        }
        let mut members = self.index.members_of(&self.members()?, self.scope);
        let has_restored = members.any(|stored| stored.member.is_restored(&record.uid));
        Ok(match (pool.was_moved, pool.suspended, has_restored) {
            (true, true, _) | (true, _, true) => stored,
            (false, true, false) => Some(&record.uid),
            _ => None,
        })
    }

    pub fn status(&self, plan: &Plan<'_>) -> Built {
        let pool = self.pool()?.1;
        let earlier = &pool.status;
        let selector = member_selector(self.config, self.pool_name()?);
        let mut status = pool_status(selector, plan, self.policy, earlier, pool.generation, self.now);
        // An embedder's own CRD may well have a `Reconciling` and a `Stalled` of its own.
        let summary = if self.config.has_own_pool_kind() { Vec::new() } else { plan.status.summary() };
        let further = self.alerts_condition().into_iter().chain(summary);
        status.conditions.extend(further.map(|new| timed(&new, &earlier.conditions, pool.generation, self.now)));
        if self.policy.visibility != Visibility::PendingClaims {
            status.retained_kinds = self.retained_kinds();
        }
        let is_known = self.policy.visibility == Visibility::Everything && self.policy.problems.is_empty();
        if is_known && plan.memory.last_good == Some(self.policy.revision()) {
            status.last_good_spec.clone_from(&self.compiled()?.packed);
        }
        add_demand_history(&mut status, earlier, plan);
        if status == *earlier {
            return Err(Skip::Done);
        }
        let mut patch = with_foreign_conditions(&status, &pool.foreign_conditions)?;
        // It may be large, and seldom changes.
        if let Some(fields) = patch.as_object_mut().filter(|_| status.last_good_spec == earlier.last_good_spec) {
            fields.remove("lastGoodSpec");
        }
        self.on_pool(Verb::PatchStatus(patch), "Status", Intent::PoolStatus)
    }

    fn retained_kinds(&self) -> Vec<String> {
        let retained = self
            .index
            .companions(self.scope)
            .filter(|(_, record)| record.as_companion().is_some_and(|stored| stored.companion.retained.is_some()));
        let mut sources: Vec<_> = retained.map(|(source, _)| source).collect();
        sources.dedup();
        sources
            .into_iter()
            .map(|source| source.kind(self.config))
            .map(|kind| format!("{}/{}", kind.api_version(), kind.name()))
            .collect()
    }

    fn on_pool(&self, verb: Verb, reason: &'static str, intent: Intent) -> Built {
        Ok(Task::new(Priority::Background, Request::on(Source::Pools, self.pool()?.0, verb), Purpose::Routine(reason))
            .about(intent))
    }
}
