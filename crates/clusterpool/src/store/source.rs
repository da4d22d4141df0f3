use std::sync::Arc;

use crate::{
    Config,
    k8s::{Id, Key, Kind},
};

/// One watch, and the table that it fills.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Source {
    Pools,
    Claims,
    Members(Kind),
    Companions(Kind),
    Roles,
    RoleBindings,
    AlertRules,
    Quotas,
    /// Never watched or kept. Only the metadata of single Secrets is read, to find what a slot's last member left.
    Leftovers,
    /// Only while a pool chooses its cross-namespace claims by label.
    Namespaces,
    /// The namespaces that were made for members.
    MemberNamespaces,
    /// The copies of kubeconfigs, for the claims that are in another namespace than their member.
    Copies,
    /// The metadata of the Secrets beside the members of those claims. One is read whole only to be copied.
    Originals(Arc<str>),
    /// Watched by name, so that no other Secret ever reaches the controller.
    Dependency(Kind, Id),
}

impl Source {
    pub fn kind(&self, config: &Config) -> Kind {
        match self {
            Self::Pools => config.pool_kind.clone(),
            Self::Claims => config.claim_kind.clone(),
            Self::Members(kind) | Self::Companions(kind) | Self::Dependency(kind, _) => kind.clone(),
            Self::Roles => Kind::new("rbac.authorization.k8s.io/v1", "Role"),
            Self::RoleBindings => Kind::new("rbac.authorization.k8s.io/v1", "RoleBinding"),
            Self::AlertRules => Kind::new("monitoring.coreos.com/v1", "PrometheusRule"),
            Self::Leftovers | Self::Copies | Self::Originals(_) => Kind::secret(),
            Self::Namespaces | Self::MemberNamespaces => Kind::new("v1", "Namespace"),
            Self::Quotas => Kind::new("v1", "ResourceQuota"),
        }
    }

    /// Whether it serves a few pools, and ends with the last of them.
    pub fn is_dependency(&self) -> bool {
        self.namespace().is_some()
    }

    /// Set if it watches just one.
    pub fn namespace(&self) -> Option<&str> {
        match self {
            Self::Dependency(_, id) => Some(&id.namespace),
            Self::Originals(namespace) => Some(namespace),
            _ => None,
        }
    }

    /// The label that objects of this source carry. Its value names their pool.
    pub fn label(&self) -> Option<Key> {
        match self {
            Self::Members(_) => Some(Key::POOL),
            Self::Companions(_) | Self::MemberNamespaces | Self::Roles | Self::RoleBindings | Self::AlertRules => {
                Some(Key::MADE_FOR)
            }
            Self::Copies => Some(Key::COPY_FOR),
            Self::Pools
            | Self::Claims
            | Self::Quotas
            | Self::Leftovers
            | Self::Namespaces
            | Self::Originals(_)
            | Self::Dependency(..) => None,
        }
    }
}
