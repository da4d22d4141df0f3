//! One table for each watch.

use std::{collections::BTreeMap, sync::Arc};

use super::{PoolRecord, Record, Scope, Source, Table, WatchFailure, WatchPhase};
use crate::k8s::Id;

#[derive(Debug, Clone, Default, Hash)]
pub(crate) struct Index {
    tables: BTreeMap<Source, Table>,
    /// Apart, because there may be thousands, and no scan needs them.
    dependencies: BTreeMap<Source, Table>,
    /// It has only the objects that a caller had in hand, so a member counts even if its own namespace is not here.
    pub is_partial: bool,
}

impl Index {
    pub fn table(&self, source: &Source) -> Option<&Table> {
        if source.is_dependency() { &self.dependencies } else { &self.tables }.get(source)
    }

    pub fn table_mut(&mut self, source: &Source) -> Option<&mut Table> {
        self.home_of(source).get_mut(source)
    }

    /// The source's table, which is new and listing if there was none.
    pub fn open(&mut self, source: Source) -> &mut Table {
        self.home_of(&source).entry(source).or_default()
    }

    pub fn close(&mut self, source: &Source) {
        self.home_of(source).remove(source);
    }

    pub fn get(&self, source: &Source, id: &Id) -> Option<&Arc<Record>> {
        self.table(source)?.get(id)
    }

    pub fn group<'a>(&'a self, source: &Source, scope: &Scope) -> impl Iterator<Item = &'a Arc<Record>> + use<'a> {
        self.table(source).map(|table| table.group(scope)).into_iter().flatten()
    }

    /// The scopes under which the source has records.
    pub fn scopes<'a>(&'a self, source: &Source) -> impl DoubleEndedIterator<Item = &'a Scope> + use<'a> {
        self.table(source).into_iter().flat_map(Table::scopes)
    }

    pub fn pool(&self, id: &Id) -> Option<&PoolRecord> {
        self.get(&Source::Pools, id)?.as_pool()
    }

    /// Whether the pool has slots whose values a member of another slot or pool could hold.
    pub fn has_exclusive_values(&self, pool: &Scope) -> bool {
        let compiled = pool.pool().and_then(|id| self.pool(id)?.compiled.as_ref().ok());
        compiled.is_some_and(|compiled| !compiled.exclusive_values.is_empty())
    }

    pub fn pools_in<'a>(
        &'a self,
        namespace: &Arc<str>,
    ) -> impl Iterator<Item = (&'a Record, &'a PoolRecord)> + use<'a> {
        let records = self.table(&Source::Pools).map(|table| table.in_namespace(namespace)).into_iter().flatten();
        records.filter_map(|record| Some((&**record, record.as_pool()?)))
    }

    /// The pools that share the named limit.
    pub fn pools_sharing<'a, 'n>(
        &'a self,
        namespace: &Arc<str>,
        limit: &'n str,
    ) -> impl Iterator<Item = (&'a Record, &'a PoolRecord)> + use<'a, 'n> {
        self.pools_in(namespace).filter(move |(_, pool)| pool.shared_limit().is_some_and(|(name, _)| name == limit))
    }

    pub fn failure(&self, source: &Source) -> Option<&WatchFailure> {
        if let WatchPhase::Failed(failure) = self.table(source)?.phase() { Some(failure) } else { None }
    }

    pub fn is_listing(&self, source: &Source) -> bool {
        self.table(source).is_none_or(|table| *table.phase() == WatchPhase::Listing)
    }

    pub fn is_synced(&self, source: &Source) -> bool {
        self.table(source).is_some_and(|table| *table.phase() == WatchPhase::Synced)
    }

    /// The companions filed under a pool, of every kind that is watched.
    pub fn companions<'a>(&'a self, pool: &'a Scope) -> impl Iterator<Item = (&'a Source, &'a Arc<Record>)> {
        let tables = self.tables.iter().filter(|(source, _)| matches!(source, Source::Companions(_)));
        tables.flat_map(|(source, table)| table.group(pool).map(move |record| (source, record)))
    }

    pub fn sources(&self) -> impl Iterator<Item = &Source> {
        self.tables.keys().chain(self.dependencies.keys())
    }

    /// The member kinds that are watched.
    pub fn member_sources(&self) -> impl Iterator<Item = &Source> {
        self.tables.keys().filter(|source| matches!(source, Source::Members(_)))
    }

    fn home_of(&mut self, source: &Source) -> &mut BTreeMap<Source, Table> {
        if source.is_dependency() { &mut self.dependencies } else { &mut self.tables }
    }
}
