//! Objects that the controller keeps beside members and claims.

/// An object made with a member. It goes with that member unless a swap detaches it first.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Companion {
    /// Its kind.
    pub kind: String,
    /// Its name.
    pub name: String,
    /// Its member's [`companion_key`](crate::Member::companion_key). Unset while it is spare, between two members.
    pub key: Option<String>,
    /// The slot that it occupies.
    pub slot: Option<String>,
    /// A digest of its spec, if it is to be retained.
    pub retained: Option<String>,
    /// It has lost its owner, as in a restore. Its member may yet come back, so it is kept.
    pub restored: bool,
    /// Deleted, and not yet gone.
    pub deleting: bool,
}

/// The Role and RoleBinding that let a claim's subjects read one Secret.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Grant {
    /// The claim's name.
    pub claim: String,
    /// The claim's UID.
    pub claim_uid: String,
    /// The member's slot. The next member there may use the same Secret name, so the slot stays taken.
    pub slot: Option<String>,
    /// Both objects exist, and name the member's present Secret.
    pub complete: bool,
}
