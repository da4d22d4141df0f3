use std::{fmt, sync::Arc};

/// A namespace and a name. Cheap to clone.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Id {
    pub namespace: Arc<str>,
    pub name: Arc<str>,
}

impl Id {
    pub fn new(namespace: &str, name: &str) -> Self {
        Self { namespace: namespace.into(), name: name.into() }
    }

    pub fn sibling(&self, name: &str) -> Self {
        Self { namespace: self.namespace.clone(), name: name.into() }
    }

    /// Sorts before every object of the namespace, for ranges.
    pub fn first_in(namespace: &Arc<str>) -> Self {
        Self { namespace: namespace.clone(), name: Arc::default() }
    }
}

/// Escaped, since a claim can give any text as the name of its pool.
impl fmt::Display for Id {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.namespace, self.name.escape_debug())
    }
}
