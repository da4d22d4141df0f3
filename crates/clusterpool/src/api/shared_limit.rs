//! The parts of a pool that concern a limit which it shares with other pools.

use clusterpool_core::unstable::{GivenUp, SharedUse};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::k8s::{from_api_time, to_api_time};

/// A cap on the members of several pools together.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct SharedLimit {
    /// The pools of this namespace that give the same name form one group.
    #[schemars(length(min = 1, max = 63))]
    pub name: String,
    /// Cap on all members of the group, claimed and deleting included. If its pools differ, the smallest holds.
    pub max_size: u32,
    /// Unclaimed members that this pool never gives up for another pool's claim. Defaults to 0.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub keep: Option<u32>,
}

impl SharedLimit {
    /// A limit under which the pool may give up all its unclaimed members.
    pub fn new(name: impl Into<String>, max_size: u32) -> Self {
        Self { name: name.into(), max_size, keep: None }
    }
}

/// How much of a shared limit is in use.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct SharedLimitStatus {
    /// The group's name.
    pub name: String,
    /// The smallest maxSize in the group.
    pub max_size: u32,
    /// The members of all its pools.
    pub members: u32,
    /// The members that this pool gave up for claims of the others, while either the member exists or the claim waits.
    #[serde(default)]
    pub given_up: Vec<GivenUpStatus>,
}

/// A member that was deleted for the sake of another pool's claim.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct GivenUpStatus {
    /// Its name.
    pub member: String,
    /// Its creation time.
    pub created: Time,
    /// The UID of the claim.
    pub claim_uid: String,
    /// The claim lacked room under a quota.
    pub for_quota: bool,
}

impl SharedLimitStatus {
    pub(crate) fn of(usage: &SharedUse, given_up: &[GivenUp]) -> Self {
        let stored = |it: &GivenUp| GivenUpStatus {
            member: it.member.clone(),
            created: to_api_time(it.created),
            claim_uid: it.claim_uid.clone(),
            for_quota: it.for_quota,
        };
        let SharedUse { name, max_size, members } = usage.clone();
        Self { name, max_size, members, given_up: given_up.iter().map(stored).collect() }
    }

    pub(super) fn read_given_up(&self) -> Vec<GivenUp> {
        let read = |it: &GivenUpStatus| GivenUp {
            member: it.member.clone(),
            created: from_api_time(&it.created),
            claim_uid: it.claim_uid.clone(),
            for_quota: it.for_quota,
        };
        self.given_up.iter().map(read).collect()
    }
}
