//! Everything that the controller knows, as small records filed by pool. It decides nothing.

mod index;
mod namespaces;
mod records;
mod scope;
mod source;
mod table;
mod teams;

pub(crate) use self::{
    index::Index,
    namespaces::{OutdatedCopy, has_more_than_the_pool_label},
    records::*,
    scope::Scope,
    source::Source,
    table::{Change, Table, WatchFailure, WatchPhase},
    teams::KubeconfigCopy,
};
