use clusterpool_core::Time;

use crate::k8s::{
    Domain, Id, Key, Raw, from_api_time,
    names::{is_like_member_namespace, member_namespace},
};

/// One object being read.
pub(super) struct Reading<'a> {
    pub raw: &'a Raw,
    pub id: &'a Id,
    pub domain: &'a Domain,
    pub now: Time,
}

impl<'a> Reading<'a> {
    pub fn label(&self, key: Key) -> Option<&'a str> {
        self.domain.find(self.raw.meta.labels.as_ref(), key).filter(|value| !value.is_empty())
    }

    pub fn annotation(&self, key: Key) -> Option<&'a str> {
        self.domain.find(self.raw.meta.annotations.as_ref(), key).filter(|value| !value.is_empty())
    }

    pub fn time(&self, key: Key) -> Option<Time> {
        self.annotation(key)?.parse().ok()
    }

    /// Of the pool that the member, or an object made for it, belongs to. `None` if the object is not where it would
    /// then have been made, or is in a member's namespace and no longer says whose.
    pub fn pool_namespace(&self, member: &str) -> Option<&'a str> {
        let own = &*self.id.namespace;
        match self.annotation(Key::POOL_NAMESPACE) {
            Some(pools) => (own == member_namespace(pools, member)).then_some(pools),
            None => (!is_like_member_namespace(own, member)).then_some(own),
        }
    }

    pub fn is_deferred(&self) -> bool {
        self.domain.find(self.raw.meta.annotations.as_ref(), Key::DEFERRED).is_some_and(|value| value != "false")
    }

    pub fn uid(&self) -> &'a str {
        self.raw.meta.uid.as_deref().unwrap_or_default()
    }

    pub fn created(&self) -> Time {
        self.raw.meta.creation_timestamp.as_ref().map_or(self.now, from_api_time)
    }
}
