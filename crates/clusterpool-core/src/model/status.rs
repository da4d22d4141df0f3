use std::collections::BTreeMap;

use super::{preparation::MemberStep, shared_limit::SharedUse};
use crate::Scarcity;

/// What a pool should report.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize), serde(rename_all = "camelCase"))]
#[non_exhaustive]
pub struct Status {
    /// The members and claims after binding, and before any member is created or deleted.
    pub counts: Counts,
    /// The pool's conditions, always the same types in the same order. Only a pool with schedules or autoscaling
    /// has `Sized`, which comes last.
    pub conditions: Vec<Condition>,
    /// Members held back, created or not, by what they lack.
    #[cfg_attr(feature = "serde", serde(serialize_with = "as_pairs"))]
    pub throttled: BTreeMap<(Scarcity, String), u32>,
    /// The members that have yet to pass a step, those in trouble first.
    #[cfg_attr(feature = "serde", serde(skip))]
    pub steps: Vec<MemberStep>,
    /// Set if the pool shares a limit.
    #[cfg_attr(feature = "serde", serde(skip))]
    pub shared_use: Option<SharedUse>,
}

/// JSON has no map whose keys are pairs.
#[cfg(feature = "serde")]
fn as_pairs<S: serde::Serializer>(map: &BTreeMap<(Scarcity, String), u32>, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(map)
}

impl Status {
    /// The condition of the given type.
    pub fn condition(&self, kind: &str) -> Option<&Condition> {
        self.conditions.iter().find(|condition| condition.kind == kind)
    }
}

/// A pool in numbers.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize), serde(rename_all = "camelCase", default))]
#[non_exhaustive]
pub struct Counts {
    /// Unclaimed and ready.
    pub ready: u32,
    /// Unclaimed and standby.
    pub standby: u32,
    /// Unclaimed and provisioning.
    pub provisioning: u32,
    /// Unclaimed and failed.
    pub failed: u32,
    /// Deleting, whether once claimed or not.
    pub deleting: u32,
    /// Claimed and not deleting.
    pub claimed: u32,
    /// Unclaimed and stale, in any state but deleting.
    pub stale: u32,
    /// Claims with no member.
    pub pending_claims: u32,
}

impl Counts {
    /// Members that count toward `size`.
    pub fn unclaimed(&self) -> u32 {
        self.available() + self.provisioning + self.failed
    }

    /// Unclaimed members that are ready or standby.
    pub fn available(&self) -> u32 {
        self.ready + self.standby
    }

    /// Members that count toward `maxSize`.
    pub fn total(&self) -> u32 {
        self.unclaimed() + self.claimed + self.deleting
    }
}

/// A Kubernetes condition, less its times.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize), serde(rename_all = "camelCase"))]
#[non_exhaustive]
pub struct Condition {
    /// Its type, such as `Ready`.
    pub kind: &'static str,
    /// `None` is `Unknown`.
    pub status: Option<bool>,
    /// One word, for programs.
    pub reason: &'static str,
    /// For people. It never depends on the time of the reconcile.
    pub message: String,
}

impl Condition {
    /// A condition that is true or false.
    pub fn new(kind: &'static str, status: bool, reason: &'static str, message: impl Into<String>) -> Self {
        Self { kind, status: Some(status), reason, message: message.into() }
    }
}

/// At most ten names, sorted, then a count of the rest.
pub(crate) fn some_names<'a>(names: impl IntoIterator<Item = &'a str>) -> String {
    const MOST: usize = 10;
    let mut first: Vec<&str> = Vec::with_capacity(MOST + 1);
    let mut total = 0;
    for name in names {
        total += 1;
        if first.get(MOST - 1).is_none_or(|last| name < *last) {
            first.insert(first.partition_point(|other| *other < name), name);
            first.truncate(MOST);
        }
    }
    match total - first.len() {
        0 => first.join(", "),
        rest => format!("{} and {rest} more", first.join(", ")),
    }
}

/// Such as "1 stale member" or "3 stale members".
pub(crate) fn counted(count: u32, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_message_names_ten_members_sorted_then_a_count() {
        let names: Vec<_> = ('a'..='l').rev().map(String::from).collect();
        assert_eq!(super::some_names(names.iter().map(String::as_str)), "a, b, c, d, e, f, g, h, i, j and 2 more");
        assert_eq!(super::some_names(["b", "a"]), "a, b");
    }
}
