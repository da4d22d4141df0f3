use std::{fmt, sync::Arc};

use crate::k8s::Id;

/// What records are filed under, and what is planned as one.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Scope {
    /// A pool. It need not exist: claims may wait under its name.
    Pool(Id),
    /// What belongs to no one pool: quotas, dependencies, and selector claims that may still move.
    Namespace(Arc<str>),
}

impl Scope {
    pub fn namespace_of(id: &Id) -> Self {
        Self::Namespace(id.namespace.clone())
    }

    pub fn namespace(&self) -> &Arc<str> {
        match self {
            Self::Pool(id) => &id.namespace,
            Self::Namespace(namespace) => namespace,
        }
    }

    pub fn pool(&self) -> Option<&Id> {
        match self {
            Self::Pool(id) => Some(id),
            Self::Namespace(_) => None,
        }
    }

    /// The object of this name in the same namespace.
    pub fn id_of(&self, name: &str) -> Id {
        Id { namespace: self.namespace().clone(), name: name.into() }
    }
}

impl fmt::Display for Scope {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Pool(id) => id.fmt(f),
            Self::Namespace(namespace) => write!(f, "{namespace}/"),
        }
    }
}
