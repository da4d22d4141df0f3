use crate::Time;

/// A namespace that was made for one member. It is made before the member, and deleted after it.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize), serde(rename_all = "camelCase"))]
#[non_exhaustive]
pub struct MemberNamespace {
    /// Its name.
    pub name: String,
    /// Tells it from an earlier namespace of the same name.
    pub uid: String,
    /// The name of its member.
    pub member: String,
    /// That member's slot. Every member of a slot has the same name, so the slot stays taken until the namespace is gone.
    pub slot: Option<String>,
    /// The UID of the pool that made it. If that is not the present pool's, it came from a backup.
    pub pool_uid: String,
    /// When it was made or restored.
    pub created: Time,
    /// It has been deleted, and is not yet gone.
    pub deleting: bool,
    /// It has the annotation by which the chart's admission policy lets it, and its copies, be deleted.
    pub allows_delete: bool,
}

impl MemberNamespace {
    /// The namespace of the named member.
    pub fn new(name: impl Into<String>, uid: impl Into<String>, member: impl Into<String>, created: Time) -> Self {
        Self {
            name: name.into(),
            uid: uid.into(),
            member: member.into(),
            slot: None,
            pool_uid: String::new(),
            created,
            deleting: false,
            allows_delete: false,
        }
    }
}

/// What is known of the namespaces of a pool's members.
#[derive(Debug, Clone, Default)]
pub struct Namespaces<'a> {
    /// All of them, whether or not their members exist.
    pub all: Vec<&'a MemberNamespace>,
    /// The UIDs of those whose member was seen to go, or was certainly never made.
    pub vacated: Vec<&'a str>,
    /// Those in which a copy is missing, or differs from its original.
    pub with_outdated_copies: Vec<&'a MemberNamespace>,
    /// The objects that would be members, if their namespaces still had the pool's label and annotations.
    pub disowned_members: Vec<&'a str>,
}
