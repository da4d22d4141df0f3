//! Takes in watch events, and works out which pools they concern.

use std::sync::Arc;

use clusterpool_core::Time;

use super::{Engine, Output, task::Lane};
use crate::{
    cache::{Body, Change, Failure, Phase, QuotaLine, Record, Source},
    k8s::{Id, Raw},
};

#[derive(Debug, Clone)]
pub(crate) enum WatchEvent {
    /// A list is about to start. Send it only once [`Engine::may_list`] allows.
    ListBegins,
    Listed(Raw),
    ListEnds,
    ListFails(Failure),
    Applied(Raw),
    Deleted(Raw),
}

impl Engine {
    pub fn may_list(&self, source: &Source) -> bool {
        self.index.tables.get(source).is_none_or(crate::cache::Table::may_list)
    }

    pub fn observe(&mut self, source: &Source, event: &WatchEvent, now: Time) {
        let Some(table) = self.index.tables.get_mut(source) else { return };
        let change = match event {
            WatchEvent::ListBegins => return table.begin_list(),
            WatchEvent::Listed(raw) => {
                let known = table.get(&raw.id());
                let unchanged = known.filter(|it| Some(&*it.resource_version) == raw.meta.resource_version.as_deref());
                let record = unchanged.cloned();
                let record = record.or_else(|| self.reader.read(source, raw, known.map(|it| &**it), now).map(Arc::new));
                return record.into_iter().for_each(|record| table.add_listed(record));
            }
            WatchEvent::ListEnds => {
                for change in table.finish_list() {
                    self.changed(source, &change, now);
                }
                return self.touch_users(source);
            }
            WatchEvent::ListFails(failure) => {
                let failed = Phase::Failed(failure.clone());
                if std::mem::replace(&mut table.phase, failed.clone()) != failed {
                    self.touch_users(source);
                }
                return;
            }
            WatchEvent::Applied(raw) => {
                match self.reader.read(source, raw, table.get(&raw.id()).map(|it| &**it), now) {
                    Some(record) => table.applied(record),
                    None => table.deleted(&raw.id(), raw.meta.uid.as_deref().unwrap_or_default()),
                }
            }
            WatchEvent::Deleted(raw) => table.deleted(&raw.id(), raw.meta.uid.as_deref().unwrap_or_default()),
        };
        if let Some(change) = change {
            self.make_way_for_claim(&change);
            self.changed(source, &change, now);
        }
    }

    pub(super) fn changed(&mut self, source: &Source, Change { old, new }: &Change, now: Time) {
        let (old, new) = (old.as_deref(), new.as_deref());
        // Provisioners write far more often than anything that we read changes.
        if old.zip(new).is_some_and(|(old, new)| old.uid == new.uid && old.pool == new.pool && old.body == new.body) {
            return;
        }
        let Some(record) = new.or(old) else { return };
        match source {
            Source::Quotas => self.quota_changed(&record.pool, old, new, now),
            Source::Dependency(..) => self.touch_users(source),
            _ => old.into_iter().chain(new).flat_map(Record::groups).for_each(|pool| self.touch(&pool)),
        }
        if *source == Source::Pools {
            self.touch_lobby(&record.id);
        }
        if let Some((old, new)) = old.and_then(Record::as_member).zip(new.and_then(Record::as_member))
            && new.was_provisioned
            && !old.was_provisioned
            && old.member.mark.is_none()
        {
            self.outputs.push(Output::Provisioned { pool: record.pool.clone(), created: new.member.created });
        }
    }

    /// Cuts a pass short for a new claim, by dropping the background tasks that have not begun.
    fn make_way_for_claim(&mut self, change: &Change) {
        let is_new_claim = |record: &&Record| change.old.is_none() && record.as_claim().is_some();
        let Some(claim) = change.new.as_deref().filter(is_new_claim) else { return };
        let Some(state) = self.pools.get_mut(&claim.pool).filter(|it| it.pass.iter().any(|task| task.in_flight)) else {
            return;
        };
        for task in state.pass.iter_mut().filter(|task| task.lane != Lane::Urgent && !task.in_flight) {
            task.steps.clear();
        }
    }

    pub(super) fn touch_lobby(&mut self, of: &Id) {
        let lobby = of.lobby();
        if self.index.group(&Source::Claims, &lobby).next().is_some() {
            self.touch(&lobby);
        }
    }

    fn touch_users(&mut self, source: &Source) {
        let pools: Vec<Id> = match source {
            Source::Pools | Source::Claims => {
                let tables = [Source::Pools, Source::Claims].into_iter().filter_map(|it| self.index.tables.get(&it));
                tables.flat_map(crate::cache::Table::group_ids).chain(self.pools.keys()).cloned().collect()
            }
            _ => self.users.get(source).into_iter().flatten().cloned().collect(),
        };
        for pool in pools {
            self.touch(&pool);
        }
    }

    fn quota_changed(&mut self, lobby: &Id, old: Option<&Record>, new: Option<&Record>, now: Time) {
        fn lines(record: Option<&Record>) -> &[QuotaLine] {
            if let Some(Body::Quota(lines)) = record.map(|record| &record.body) { lines } else { &[] }
        }
        self.outputs.push(Output::Quotas(lobby.clone()));
        let is_no_looser = |before: &QuotaLine| {
            lines(new).iter().any(|it| it.resource == before.resource && it.hard - it.used <= before.hard - before.used)
        };
        // A quota refuses everything until its usage has first been worked out.
        if !lines(old).is_empty() && lines(old).iter().all(is_no_looser) {
            return;
        }
        let neighbours = self.pools.range_mut(lobby.clone()..).take_while(|(id, _)| id.namespace == lobby.namespace);
        let waiting: Vec<Id> =
            neighbours.filter_map(|(id, it)| it.retries.quota_freed(now).then(|| id.clone())).collect();
        for pool in waiting {
            self.touch(&pool);
        }
    }
}
