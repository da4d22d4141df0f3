use clusterpool_core::MemberNamespace;

use super::reading::Reading;
use crate::{
    Config,
    k8s::{Key, Kind, names::member_namespace},
};

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct NamespaceRecord {
    pub namespace: MemberNamespace,
    /// Where to look for its member, even once the pool is gone.
    pub member_kind: Kind,
}

impl NamespaceRecord {
    /// `None` unless it has the one name that the namespace of the member which it names can have.
    pub(super) fn read(reading: &Reading<'_>, pool_namespace: &str, config: &Config) -> Option<Self> {
        let (member, kind) = (reading.annotation(Key::MEMBER)?, reading.annotation(Key::MEMBER_KIND)?);
        if *reading.id.name != member_namespace(pool_namespace, member) {
            return None;
        }
        let member_kind = config.member_kinds.iter().find(|known| known.kind.to_string() == kind)?.kind.clone();
        let mut namespace = MemberNamespace::new(&*reading.id.name, reading.uid(), member, reading.created());
        namespace.slot = reading.annotation(Key::SLOT).map(Into::into);
        namespace.pool_uid = reading.annotation(Key::POOL_UID).unwrap_or_default().into();
        namespace.deleting = reading.raw.is_deleting();
        namespace.allows_delete = reading.annotation(Key::ALLOW_DELETE) == Some("true");
        Some(Self { namespace, member_kind })
    }
}
