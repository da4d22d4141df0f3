//! One table for each watch.

use std::{collections::BTreeMap, sync::Arc};

use super::{Failure, Phase, PoolRecord, Record, Source, Table};
use crate::k8s::Id;

#[derive(Debug, Clone, Default, Hash)]
pub(crate) struct Index {
    pub tables: BTreeMap<Source, Table>,
}

impl Index {
    pub fn get(&self, source: &Source, id: &Id) -> Option<&Arc<Record>> {
        self.tables.get(source)?.get(id)
    }

    pub fn group<'a>(&'a self, source: &Source, pool: &Id) -> impl Iterator<Item = &'a Arc<Record>> + use<'a> {
        self.tables.get(source).map(|table| table.group(pool)).into_iter().flatten()
    }

    pub fn in_namespace<'a>(&'a self, source: &Source, of: &Id) -> impl Iterator<Item = &'a Arc<Record>> + use<'a> {
        self.tables.get(source).map(|table| table.in_namespace(of)).into_iter().flatten()
    }

    pub fn pool(&self, id: &Id) -> Option<&PoolRecord> {
        self.get(&Source::Pools, id)?.as_pool()
    }

    pub fn failure(&self, source: &Source) -> Option<&Failure> {
        if let Phase::Failed(failure) = &self.tables.get(source)?.phase { Some(failure) } else { None }
    }

    pub fn is_listing(&self, source: &Source) -> bool {
        self.tables.get(source).is_none_or(|table| table.phase == Phase::Listing)
    }

    pub fn is_synced(&self, source: &Source) -> bool {
        self.tables.get(source).is_some_and(|table| table.phase == Phase::Synced)
    }

    /// The companions filed under a pool, of every kind that any pool has used.
    pub fn companions<'a>(&'a self, pool: &'a Id) -> impl Iterator<Item = (&'a Source, &'a Arc<Record>)> {
        let tables = self.tables.range(..Source::Roles).filter(|(source, _)| matches!(source, Source::Companions(_)));
        tables.flat_map(|(source, table)| table.group(pool).map(move |record| (source, record)))
    }
}
