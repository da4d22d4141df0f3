//! The objects of one watch, with the controller's own writes laid over them.
//!
//! resourceVersions are only ever compared for equality. After a reply, the table shows what the reply said, and
//! ignores the watch for that object until the watch delivers that very state. Two rules make that safe: an object
//! has one request in flight at a time, and a reply that overlaps a list is not believed.

use std::{
    collections::{BTreeMap, btree_map::Entry},
    ops::Bound,
    sync::Arc,
};

use super::{ClaimRecord, Record, Scope};
use crate::k8s::Id;

#[derive(Debug, Clone, Default, Hash)]
pub(crate) struct Table {
    phase: WatchPhase,
    records: BTreeMap<Id, Arc<Record>>,
    groups: BTreeMap<Scope, BTreeMap<Arc<str>, Arc<Record>>>,
    /// Claims that have lost the name of their pool. Every pool looks at these, and must not have to search its namespace for them.
    without_pool: BTreeMap<Id, Arc<Record>>,
    /// Objects that the table knows better than the watch does, with the state that the watch must reach.
    ahead: BTreeMap<Id, Stamp>,
    flights: BTreeMap<Id, Flight>,
    /// The list so far. Memory peaks as a list ends, so this is not a map.
    listed: Vec<Arc<Record>>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub(crate) enum WatchPhase {
    /// Waiting for a whole list. No request may start.
    #[default]
    Listing,
    Synced,
    /// The list keeps failing, for this reason.
    Failed(WatchFailure),
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(crate) struct WatchFailure {
    pub message: String,
    /// The API server does not serve the kind, so no such object exists.
    pub not_installed: bool,
    /// The API server was silent, busy or failing, so it has refused nothing.
    pub is_unanswered: bool,
}

/// One state of one object.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
enum Stamp {
    Version(Box<str>),
    Gone { uid: Box<str> },
}

#[derive(Debug, Clone, Hash)]
struct Flight {
    before: Option<Arc<Record>>,
    /// What the watch delivered meanwhile. It may overtake the reply.
    delivered: Vec<Stamp>,
    /// Nothing waits for it any more, not even a list.
    slow: bool,
    overlaps_list: bool,
}

/// What the table showed for an object, and what it shows now.
pub(crate) struct Change {
    pub old: Option<Arc<Record>>,
    pub new: Option<Arc<Record>>,
}

impl Table {
    pub fn get(&self, id: &Id) -> Option<&Arc<Record>> {
        self.records.get(id)
    }

    pub fn records(&self) -> impl ExactSizeIterator<Item = &Arc<Record>> {
        self.records.values()
    }

    /// The records filed under a scope, by name.
    pub fn group(&self, scope: &Scope) -> impl ExactSizeIterator<Item = &Arc<Record>> + use<'_> {
        self.groups.get(scope).map(BTreeMap::values).unwrap_or_default()
    }

    /// The same, less the records of the other namespaces that are not wanted. Those cost nothing, however many they are.
    pub fn group_of_teams<'a>(&'a self, scope: &Scope, is_wanted: impl Fn(&str) -> bool) -> Vec<&'a Arc<Record>> {
        let (Some(group), mut found) = (self.groups.get(scope), Vec::new()) else { return Vec::new() };
        let (mut rest, mut wanted_team) = (group.range::<str, _>(..), None);
        while let Some((name, record)) = rest.next() {
            match name.split_once('/').map(|(team, _)| team) {
                Some(team) if wanted_team != Some(team) && !is_wanted(team) => {
                    // '0' is the character after '/'.
                    rest = group.range::<str, _>((Bound::Included(format!("{team}0").as_str()), Bound::Unbounded));
                }
                team => {
                    wanted_team = team;
                    found.push(record);
                }
            }
        }
        found
    }

    pub fn scopes(&self) -> impl DoubleEndedIterator<Item = &Scope> {
        self.groups.keys()
    }

    pub fn in_namespace(&self, namespace: &Arc<str>) -> impl Iterator<Item = &Arc<Record>> + use<'_> {
        let (following, namespace) = (self.records.range(Id::first_in(namespace)..), namespace.clone());
        following.take_while(move |(id, _)| id.namespace == namespace).map(|(_, record)| record)
    }

    /// The records that are filed under the pools of a namespace, wherever the objects are.
    pub fn of_pools_in(&self, namespace: &Arc<str>) -> impl Iterator<Item = &Arc<Record>> + use<'_> {
        let (following, namespace) = (self.groups.range(Scope::Pool(Id::first_in(namespace))..), namespace.clone());
        let pools = following.take_while(move |(scope, _)| scope.pool().is_some_and(|id| id.namespace == namespace));
        pools.flat_map(|(_, records)| records.values())
    }

    pub fn without_pool_in(&self, namespace: &Arc<str>) -> impl Iterator<Item = &Arc<Record>> + use<'_> {
        let (following, namespace) = (self.without_pool.range(Id::first_in(namespace)..), namespace.clone());
        following.take_while(move |(id, _)| id.namespace == namespace).map(|(_, record)| record)
    }

    pub fn phase(&self) -> &WatchPhase {
        &self.phase
    }

    /// The watch says that the object is now in this state.
    pub fn applied(&mut self, record: Record) -> Option<Change> {
        let (id, stamp) = (record.id.clone(), Stamp::Version(record.resource_version.clone()));
        // Reaching the state that the table already shows changes nothing.
        let was_ahead = self.note_delivery(&id, stamp);
        (!was_ahead).then(|| self.show(&id, Some(Arc::new(record))))
    }

    /// Takes a delivery of the very state that the table shows, as after each of our writes. Returns whether it is one.
    pub fn applied_again(&mut self, id: &Id, resource_version: &str) -> bool {
        let is_shown = self.records.get(id).is_some_and(|record| &*record.resource_version == resource_version);
        if is_shown {
            self.note_delivery(id, Stamp::Version(resource_version.into()));
        }
        is_shown
    }

    /// The watch says that the object is gone, or has lost the label that made it ours.
    pub fn deleted(&mut self, id: &Id, uid: &str) -> Option<Change> {
        self.note_delivery(id, Stamp::Gone { uid: uid.into() });
        let is_shown = self.records.get(id).is_some_and(|record| &*record.uid == uid);
        is_shown.then(|| {
            self.ahead.remove(id);
            self.show(id, None)
        })
    }

    /// Returns whether the table was ahead of the watch before this delivery.
    fn note_delivery(&mut self, id: &Id, stamp: Stamp) -> bool {
        let awaited = self.ahead.get(id).map(|awaited| *awaited == stamp);
        if awaited == Some(true) {
            self.ahead.remove(id);
        }
        if let Some(flight) = self.flights.get_mut(id) {
            flight.delivered.push(stamp);
        }
        awaited.is_some()
    }

    /// Whether a request for the object need not wait: for a list, or for another request for it.
    pub fn admits(&self, id: &Id) -> bool {
        self.phase != WatchPhase::Listing && !self.flights.contains_key(id)
    }

    /// Notes that a request which the table admits is about to be sent.
    pub fn begin_request(&mut self, id: &Id) {
        self.flights.insert(
            id.clone(),
            Flight { before: self.records.get(id).cloned(), delivered: Vec::new(), slow: false, overlaps_list: false },
        );
    }

    pub fn stop_waiting_for(&mut self, id: &Id) {
        if let Some(flight) = self.flights.get_mut(id) {
            flight.slow = true;
            flight.overlaps_list |= self.phase != WatchPhase::Synced;
        }
    }

    pub fn is_slow(&self, id: &Id) -> bool {
        self.flights.get(id).is_some_and(|flight| flight.slow)
    }

    /// Whether a list ran beside the object's request, so that it can't be told which of them is newer.
    pub fn overlaps_list(&self, id: &Id) -> bool {
        self.flights.get(id).is_some_and(|flight| flight.overlaps_list)
    }

    /// Ends a flight whose reply said nothing of the object.
    pub fn abandon_request(&mut self, id: &Id) {
        self.flights.remove(id);
    }

    /// Ends a flight whose reply showed the object, or showed that it is gone.
    pub fn finish_request(&mut self, id: &Id, record: Option<Arc<Record>>) -> Option<Change> {
        let Flight { before, delivered, .. } = self.flights.remove(id)?;
        let stamp = match (&record, before) {
            (Some(record), Some(before)) if record.resource_version == before.resource_version => return None,
            (Some(record), _) => Stamp::Version(record.resource_version.clone()),
            (None, before) => Stamp::Gone { uid: before?.uid.clone() },
        };
        if delivered.contains(&stamp) {
            return None;
        }
        self.ahead.insert(id.clone(), stamp);
        Some(self.show(id, record))
    }

    pub fn begin_list(&mut self) {
        self.listed.clear();
        for flight in self.flights.values_mut().filter(|flight| flight.slow) {
            flight.overlaps_list = true;
        }
        if self.phase == WatchPhase::Synced {
            self.phase = WatchPhase::Listing;
        }
    }

    pub fn clear(&mut self) {
        self.records.clear();
        self.groups.clear();
        self.without_pool.clear();
        self.ahead.clear();
    }

    /// Returns whether that is news.
    pub fn fail_list(&mut self, failure: &WatchFailure) -> bool {
        let failed = WatchPhase::Failed(failure.clone());
        std::mem::replace(&mut self.phase, failed.clone()) != failed
    }

    /// A list that starts now will show the effect of every request so far, but for the slow.
    pub fn may_list(&self) -> bool {
        self.flights.values().all(|flight| flight.slow)
    }

    pub fn add_listed(&mut self, record: Arc<Record>) {
        self.listed.push(record);
    }

    /// What it shows is all there is: no watch fills it, or its watch is proven current.
    pub fn declare_whole(&mut self) {
        self.phase = WatchPhase::Synced;
    }

    /// Replaces everything at once, which also finds the objects that vanished while the watch was away.
    pub fn finish_list(&mut self) -> Vec<Change> {
        let mut listed = std::mem::take(&mut self.listed);
        listed.sort_by(|a, b| a.id.cmp(&b.id));
        let is_listed = |id: &Id| listed.binary_search_by(|record| record.id.cmp(id)).is_ok();
        let vanished: Vec<Id> = self.records.keys().filter(|id| !is_listed(id)).cloned().collect();
        self.ahead.clear();
        self.phase = WatchPhase::Synced;
        let present = listed.into_iter().map(|record| (record.id.clone(), Some(record)));
        let news = vanished.into_iter().map(|id| (id, None)).chain(present);
        news.map(|(id, record)| self.show(&id, record)).collect()
    }

    pub fn show(&mut self, id: &Id, new: Option<Arc<Record>>) -> Change {
        let old = match &new {
            Some(record) => self.records.insert(id.clone(), record.clone()),
            None => self.records.remove(id),
        };
        match new.as_ref().filter(|record| record.as_claim().is_some_and(ClaimRecord::is_without_pool)) {
            Some(record) => self.without_pool.insert(id.clone(), record.clone()),
            None => self.without_pool.remove(id),
        };
        for group in old.iter().flat_map(|old| old.scopes()) {
            let name = group.name_of(id);
            if let Entry::Occupied(mut filed) = self.groups.entry(group) {
                filed.get_mut().remove(&name);
                if filed.get().is_empty() {
                    filed.remove();
                }
            }
        }
        if let Some(record) = &new {
            for group in record.scopes() {
                let name = group.name_of(id);
                self.groups.entry(group).or_default().insert(name, record.clone());
            }
        }
        Change { old, new }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::store::Body;

    fn id() -> Id {
        Id::new("team", "m")
    }

    fn record(uid: &str, version: &str) -> Record {
        Record {
            id: id(),
            uid: uid.into(),
            resource_version: version.into(),
            scope: Scope::Pool(id()),
            body: Body::Quota(Vec::new()),
        }
    }

    fn synced() -> Table {
        Table { phase: WatchPhase::Synced, ..Table::default() }
    }

    fn write(table: &mut Table, reply: Option<Record>) {
        assert!(table.admits(&id()));
        table.begin_request(&id());
        table.finish_request(&id(), reply.map(Arc::new));
    }

    fn shown(table: &Table) -> Option<&str> {
        table.group(&Scope::Pool(id())).next().map(|record| &*record.resource_version)
    }

    #[test]
    fn a_write_shows_at_once_and_a_lagging_watch_cannot_undo_it() {
        let mut table = synced();
        write(&mut table, Some(record("u", "z")));
        write(&mut table, Some(record("u", "y")));
        table.applied(record("u", "z"));
        assert_eq!(shown(&table), Some("y"));
        table.applied(record("u", "y"));
        table.applied(record("u", "x"));
        assert_eq!(shown(&table), Some("x"));
    }

    #[test]
    fn a_watch_may_overtake_a_reply() {
        let mut table = synced();
        table.begin_request(&id());
        assert!(!table.admits(&id()));
        table.applied(record("u", "ours"));
        table.applied(record("u", "later"));
        table.finish_request(&id(), Some(Arc::new(record("u", "ours"))));
        assert_eq!(shown(&table), Some("later"));
    }

    #[test]
    fn a_deleted_object_stays_gone_and_its_name_can_be_used_again() {
        let mut table = synced();
        write(&mut table, Some(record("first", "1")));
        write(&mut table, None);
        table.applied(record("first", "1"));
        assert_eq!(shown(&table), None);
        write(&mut table, Some(record("second", "3")));
        table.deleted(&id(), "first");
        assert_eq!(shown(&table), Some("3"));
    }

    #[test]
    fn a_list_waits_for_flights_and_then_replaces_everything() {
        let mut table = synced();
        assert!(table.admits(&id()));
        table.begin_request(&id());
        table.begin_list();
        assert!(!table.may_list());
        table.finish_request(&id(), Some(Arc::new(record("u", "1"))));
        assert!(table.may_list() && !table.admits(&id()));
        table.finish_list();
        assert_eq!(shown(&table), None);
        table.applied(record("v", "9"));
        assert_eq!(shown(&table), Some("9"));
    }
}
