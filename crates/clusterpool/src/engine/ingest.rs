//! Takes in watch events, and works out which pools they concern.

use std::sync::Arc;

use clusterpool_core::MonotonicTime;

use super::{output::Output, state::Engine};
use crate::{
    k8s::{Id, Raw},
    requests::task::{Priority, Task},
    store::{Change, Delivery, Parsed, QuotaLine, Record, Scope, Source, Table, WatchFailure},
};

#[derive(Debug, Clone)]
pub(crate) enum WatchEvent {
    /// A list is about to start. Send it only once [`Engine::may_list`] allows.
    ListBegins,
    Listed(Raw),
    ListEnds,
    ListFails(WatchFailure),
    /// In place of a list, after a takeover: the watch has delivered a write that was made since.
    CaughtUp,
    /// The kind has not been served for long enough to be sure that none of its objects is left.
    KindGone,
    Applied(Raw),
    Deleted(Raw),
}

impl Engine {
    pub fn may_list(&self, source: &Source) -> bool {
        self.index.table(source).is_none_or(Table::may_list)
    }

    pub fn observe(&mut self, source: &Source, event: &WatchEvent, now: MonotonicTime) {
        self.observe_parsed(source, event, None, now);
    }

    /// `parsed` is what the driver has already parsed of the event's object.
    pub fn observe_parsed(&mut self, source: &Source, event: &WatchEvent, parsed: Option<Parsed>, now: MonotonicTime) {
        let Some(table) = self.index.table_mut(source) else { return };
        let change = match event {
            WatchEvent::ListBegins => return table.begin_list(),
            WatchEvent::Listed(raw) => {
                let record = match table.get(&raw.id()) {
                    Some(known) if Some(&*known.resource_version) == raw.meta.resource_version.as_deref() => {
                        Some(known.clone())
                    }
                    known => self
                        .reader
                        .read_as(Delivery { is_news: false, parsed }, source, raw, known.map(Arc::as_ref), now)
                        .map(Arc::new),
                };
                if let Some(record) = record {
                    table.add_listed(record);
                }
                return;
            }
            WatchEvent::ListEnds => {
                for change in table.finish_list() {
                    self.changed(source, &change, now);
                }
                if *source == Source::Claims {
                    (self.claims_listed, self.claims_are_gone) = (Some(now), false);
                }
                self.unwatch_if_empty(source);
                return self.touch_users(source);
            }
            WatchEvent::CaughtUp => {
                table.declare_whole();
                return self.touch_users(source);
            }
            WatchEvent::KindGone => {
                if *source == Source::Claims && !std::mem::replace(&mut self.claims_are_gone, true) {
                    table.clear();
                    self.touch_users(source);
                }
                return;
            }
            WatchEvent::ListFails(failure) => {
                if table.fail_list(failure) {
                    self.claims_are_gone &= *source != Source::Claims;
                    self.touch_users(source);
                }
                return self.unwatch_if_useless(source);
            }
            WatchEvent::Applied(raw) => {
                let id = raw.id();
                let is_same_object = table.get(&id).is_some_and(|known| Some(&*known.uid) == raw.meta.uid.as_deref());
                if is_same_object && table.applied_again(&id, raw.meta.resource_version.as_deref().unwrap_or_default())
                {
                    return;
                }
                match self.reader.read_as(
                    Delivery { is_news: true, parsed },
                    source,
                    raw,
                    table.get(&id).map(Arc::as_ref),
                    now,
                ) {
                    Some(record) => table.applied(record),
                    None => table.deleted(&id, raw.meta.uid.as_deref().unwrap_or_default()),
                }
            }
            WatchEvent::Deleted(raw) => table.deleted(&raw.id(), raw.meta.uid.as_deref().unwrap_or_default()),
        };
        if let Some(change) = change {
            self.make_way_for_claim(&change);
            self.note_if_claim_ended(&change);
            self.changed(source, &change, now);
        }
    }

    pub(super) fn changed(&mut self, source: &Source, Change { old, new }: &Change, now: MonotonicTime) {
        let (old, new) = (old.as_deref(), new.as_deref());
        // Provisioners write far more often than anything that we read changes.
        if old.zip(new).is_some_and(|(old, new)| old.is_equivalent_to(new)) {
            return;
        }
        let Some(record) = new.or(old) else { return };
        self.probes.changed(old, new, &mut self.outputs);
        if let Some(old) = old {
            self.touch_neighbours(old, new);
        }
        match source {
            Source::Quotas => self.quota_changed(&record.id.namespace, old, new, now),
            Source::Dependency(..) | Source::Namespaces | Source::Originals(_) => self.touch_users(source),
            // Telling each of thousands of claims its place must not route them all again.
            Source::Claims if self.concerns_only_its_pool(old, new) => self.queue.touch(&record.scope),
            Source::Claims => old.into_iter().chain(new).for_each(|claim| self.touch_for_claim(claim)),
            _ => old.into_iter().chain(new).flat_map(Record::scopes).for_each(|scope| self.queue.touch(&scope)),
        }
        if let Some(made) = record.as_grant().filter(|_| matches!(record.scope, Scope::Team { .. }))
            && let Some(claim) = self.index.get(&Source::Claims, &record.scope.claim_id(&made.grant.claim)).cloned()
        {
            self.touch_for_claim(&claim);
        }
        if let Some(old) = old.filter(|old| old.scope.pool().is_some() && self.index.admits(old)) {
            let state = self.scopes.entry(old.scope.clone()).or_default();
            // What happens to an object that only looks like a member says nothing about the pool.
            if self.index.accepted_member(old).is_some() {
                state.history.member_changed(old, new, now);
            }
            if new.is_none_or(|new| new.uid != old.uid) {
                match source {
                    Source::Claims | Source::Companions(_) => {
                        state.writes.retries.forget(source, &old.scope.name_of(&old.id))
                    }
                    Source::Members(_) | Source::MemberNamespaces => state.writes.retries.forget(source, &old.id.name),
                    _ => {}
                }
                if *source == Source::MemberNamespaces {
                    state.history.namespace_gone(&old.uid);
                } else if old.as_member().is_some()
                    && let Some(namespace) = self.index.namespace_of_pool(&old.scope, &old.id.namespace)
                {
                    state.history.namespace_vacated(&namespace.uid);
                }
            }
            if let Some(pool) = old.as_pool().filter(|pool| pool.deleting) {
                (state.was_deleting, state.had_member_namespaces) = (true, pool.has_member_namespaces());
            }
        }
        if *source == Source::Pools {
            self.reroute(&record.id);
            self.touch_teams(&record.id, old, new);
            self.touch_groups_of(old, new);
            let is_suspended =
                |record: Option<&Record>| record.and_then(Record::as_pool).is_some_and(|pool| pool.suspended);
            if is_suspended(new) && !is_suspended(old) {
                self.dispatcher.drop_waiting(&record.scope, |_| true);
                self.replan(&record.scope);
            }
        }
        if let Some((old, new)) = old.and_then(Record::as_member).zip(new.and_then(Record::as_member))
            && let Some(pool) = record.scope.pool()
            && new.was_provisioned
            && !old.was_provisioned
            && old.member.mark.is_none()
        {
            self.outputs.push(Output::Provisioned { pool: pool.clone(), created: new.member.created });
        }
    }

    /// Whether a claim that waits in one of our pools has changed in nothing that routing reads.
    fn concerns_only_its_pool(&self, old: Option<&Record>, new: Option<&Record>) -> bool {
        let Some((old, new)) = old.zip(new) else { return false };
        let pool = new.scope.pool().and_then(|id| self.index.pool(id));
        old.as_claim().zip(new.as_claim()).is_some_and(|(old, new)| new.may_move() && old.is_routed_like(new))
            && pool.is_some_and(|pool| self.serves(pool))
            && self.index.admits(new)
    }

    /// A pool is not planned for a cross-namespace claim that it does not admit.
    fn touch_for_claim(&mut self, claim: &Record) {
        let is_admitted = self.index.admits(claim);
        let team = claim.as_claim().and_then(|stored| stored.claim.team());
        for scope in claim.scopes() {
            let is_concerned = match &scope {
                Scope::Pool(_) => is_admitted,
                Scope::Namespace(_) => team.is_none_or(|team| self.index.deals_with(&scope, team)),
                Scope::Team { .. } => true,
            };
            if is_concerned {
                self.queue.touch(&scope);
            }
        }
    }

    /// Which cross-namespace claims a pool admits depends on its spec and its labels.
    fn touch_teams(&mut self, pool: &Id, old: Option<&Record>, new: Option<&Record>) {
        let [old, new] = [old, new].map(|record| {
            let pool = record?.as_pool()?;
            Some((&record?.uid, pool.generation, &pool.labels, pool.deleting))
        });
        if old != new {
            let is_team = |scope: &&Scope| matches!(scope, Scope::Team { pools, .. } if *pools == pool.namespace);
            self.index
                .scopes(&Source::Claims)
                .rev()
                .take_while(|scope| matches!(scope, Scope::Team { .. }))
                .filter(is_team)
                .for_each(|scope| self.queue.touch(scope));
        }
    }

    /// Only for what a watch or a reply shows. A claim that a list lacks may have been restored in the gap.
    pub(super) fn note_if_claim_ended(&mut self, Change { old, new }: &Change) {
        if let (Some(old), None) = (old, new)
            && old.as_claim().is_some()
            && self.index.admits(old)
        {
            self.scopes.entry(old.scope.clone()).or_default().history.claim_ended(&old.uid);
        }
    }

    /// Cuts a pass short for a new claim, by dropping the background tasks that have no request in flight.
    fn make_way_for_claim(&mut self, change: &Change) {
        if let (None, Some(record)) = (&change.old, &change.new)
            && record.as_claim().is_some()
            && self.index.admits(record)
        {
            let can_wait = |task: &Task| task.priority != Priority::Urgent && !task.has_made_namespace(&record.scope);
            self.dispatcher.drop_waiting(&record.scope, can_wait);
            self.replan(&record.scope);
        }
    }

    fn touch_users(&mut self, source: &Source) {
        if matches!(source, Source::Pools | Source::Claims) {
            let filed = self.index.scopes(&Source::Pools).chain(self.index.scopes(&Source::Claims));
            filed.chain(self.scopes.keys()).for_each(|scope| self.queue.touch(scope));
        } else {
            self.watches.users_of(source).for_each(|scope| self.queue.touch(scope));
        }
    }

    fn quota_changed(&mut self, namespace: &Arc<str>, old: Option<&Record>, new: Option<&Record>, now: MonotonicTime) {
        self.outputs.push(Output::Quotas(namespace.clone()));
        let [old, new] = [old, new].map(|record| record.map(Record::quota_lines).unwrap_or_default());
        let is_no_looser = |before: &QuotaLine| {
            new.iter()
                .any(|line| line.resource == before.resource && line.hard - line.used <= before.hard - before.used)
        };
        // A quota refuses everything until its usage has first been worked out.
        if !old.is_empty() && old.iter().all(is_no_looser) {
            return;
        }
        let following = self.scopes.range_mut(Scope::Pool(Id::first_in(namespace))..);
        for (scope, state) in following.take_while(|(scope, _)| scope.namespace() == namespace) {
            if state.writes.creates.quota_freed(now) {
                self.queue.touch(scope);
            }
        }
    }
}
