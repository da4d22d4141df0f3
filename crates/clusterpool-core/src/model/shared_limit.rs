//! A limit that several pools share, and what each of them tells the others.

use std::collections::BTreeMap;

use crate::{Member, Time};

/// A pool's part in a group whose members are capped together.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct SharedLimit {
    /// The group's name.
    pub name: String,
    /// The cap that this pool asks for. The smallest in the group holds.
    pub max_size: u32,
    /// The unclaimed members that this pool never gives up.
    pub keep: u32,
}

/// How much of a shared limit is in use.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct SharedUse {
    /// The group's name.
    pub name: String,
    /// The cap that holds.
    pub max_size: u32,
    /// The members of all its pools.
    pub members: u32,
}

/// A member that was deleted for the sake of another pool's claim.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize), serde(rename_all = "camelCase"))]
pub struct GivenUp {
    /// Its name.
    pub member: String,
    /// Its creation time, which tells it from a later member on the same slot.
    pub created: Time,
    /// The claim.
    pub claim_uid: String,
    /// The claim lacked room under a quota.
    pub for_quota: bool,
}

impl GivenUp {
    pub(crate) fn is(&self, member: &Member) -> bool {
        self.member == member.name && self.created.timestamp() == member.created.timestamp()
    }
}

/// The pools that share a limit, as one of them sees them.
#[derive(Debug, Clone, Default)]
pub struct Group<'a> {
    /// The name of the pool that is being planned.
    pub pool: &'a str,
    /// The rest of the group.
    pub others: Vec<Neighbour<'a>>,
}

/// Another pool of the group.
#[derive(Debug, Clone)]
pub struct Neighbour<'a> {
    /// Its name.
    pub pool: &'a str,
    /// The cap that it asks for.
    pub max_size: u32,
    /// From its latest plan. While it has had none, no pool of the group builds or gives up a member.
    pub needs: Option<Needs>,
}

/// The sorts of member that a pool can give up, in the order in which they go.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum SpareSort {
    /// Also a failed member that was kept for people to look at.
    Stale,
    Asleep,
    BeingBuilt,
    Ready,
    /// An earlier delete of it has failed.
    HardToDelete,
}

/// How many members of each sort a pool can give up.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub(crate) struct Spare(BTreeMap<SpareSort, u32>);

impl Spare {
    pub fn add(&mut self, sort: SpareSort) {
        *self.0.entry(sort).or_default() += 1;
    }

    pub fn remove(&mut self, sort: SpareSort) {
        if let Some(count) = self.0.remove(&sort).filter(|count| *count > 1) {
            self.0.insert(sort, count - 1);
        }
    }

    pub fn total(&self) -> u32 {
        self.0.values().sum()
    }

    pub fn first_to_go(&self) -> Option<SpareSort> {
        self.0.keys().next().copied()
    }
}

/// What one pool has and wants, once its latest plan is carried out. Hand it to the next plans of the other pools.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub struct Needs {
    /// The name of the group that this was worked out for.
    pub limit: String,
    /// Its members that exist.
    pub members: u32,
    /// Those, and the members that it is about to create.
    pub total: u32,
    /// Its members can't be listed, so the caller must supply both counts.
    pub members_unknown: bool,
    /// Its waiting claims, as far as they can matter.
    pub claims: Vec<WaitingClaim>,
    /// Members that are on their way out, and were not given up.
    pub(crate) leaving: u32,
    /// Members that it gave up, and that are on their way out.
    pub(crate) given_up_leaving: u32,
    /// Members that it gave up, and whose deletion is stuck.
    pub(crate) given_up_stuck: u32,
    pub(crate) given_up: Vec<GivenUp>,
    /// The members that it would create beyond those for its claims.
    pub(crate) refills: u32,
    pub(crate) unclaimed: u32,
    pub(crate) keep: u32,
    pub(crate) spare: Spare,
    /// How many more it could give up, were it not for `maxConcurrent`.
    pub(crate) spare_later: u32,
}

/// A claim that waits in one pool of a group.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct WaitingClaim {
    /// Its name, as its pool knows it.
    pub name: String,
    /// Its UID.
    pub uid: String,
    pub(crate) priority: i32,
    pub(crate) created: Time,
    pub(crate) need: Need,
    /// A quota refuses its member, or holds it back.
    pub(crate) lacks_quota: bool,
}

/// What a waiting claim needs of the shared limit.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Need {
    /// Its member is on its way, or its own pool's caps hold it back.
    Nothing,
    Room,
    /// Its pool is backing off. Free room is kept for it, but none is made.
    RoomLater,
}
