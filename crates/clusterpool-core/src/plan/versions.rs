//! Judges a pool's versions: which is the last good one, whether the current one is failing, and which were given up.

use std::collections::{BTreeMap, HashMap};

use crate::{
    Member, Memory, Mode, Observed, Policy, Version, Visibility,
    model::revision::{Failure, Fallback, Revision},
};

pub(crate) struct Versions<'p> {
    /// The pool is valid, its caller stores specs, and no member of the current version has ever been ready.
    pub is_unproven: bool,
    /// The last good version, while new members are built from it.
    pub fallback: Option<&'p Revision>,
    last_good: Option<Revision>,
    unproven: BTreeMap<Version, bool>,
    is_judged: bool,
}

impl<'p> Versions<'p> {
    /// A failure counts from the plan after the one that found it, since it is read from the pool's memory.
    pub fn new(policy: &Policy, observed: &'p Observed<'_>) -> Self {
        let memory = &observed.memory;
        // The version of an invalid pool may not be that of its spec.
        if policy.fallback == Fallback::Unsupported || !policy.is_valid() || policy.visibility != Visibility::Everything
        {
            let (last_good, unproven) = (memory.last_good.clone(), memory.unproven_versions.clone());
            return Self { is_unproven: false, fallback: None, last_good, unproven, is_judged: false };
        }
        let current = policy.revision();
        let is_good = memory.last_good.as_ref() == Some(&current)
            || observed.members.iter().any(|member| member.is_proven() && policy.is_current(member));
        let is_failing = memory.failing.as_ref().is_some_and(|failure| failure.revision == current);
        let falls_back =
            !is_good && policy.fallback == Fallback::Available && (is_failing || policy.mode == Mode::Paused);
        Self {
            is_unproven: !is_good,
            fallback: memory.last_good.as_ref().filter(|_| falls_back),
            unproven: unproven_versions(policy, observed, is_good),
            last_good: if is_good { Some(current) } else { memory.last_good.clone() },
            is_judged: true,
        }
    }

    /// Whether this is the last good version, even if none of its members is left.
    pub fn has_worked(&self, revision: &Revision) -> bool {
        self.last_good.as_ref() == Some(revision)
    }

    /// Whether the member is like those that the pool now builds in place of current ones.
    pub fn is_fallback(&self, policy: &Policy, member: &Member) -> bool {
        self.fallback.is_some_and(|it| member.version.as_ref() == Some(&it.version) && !policy.is_current(member))
    }

    /// Whether the member is unfinished, and its version failed or was undone without ever having worked.
    pub fn is_abandoned(&self, policy: &Policy, member: &Member) -> bool {
        let is_given_up = member.version.as_ref().is_some_and(|version| self.unproven.get(version) == Some(&true));
        self.is_judged && is_given_up && !member.is_proven() && !policy.is_current(member)
    }

    pub fn has_abandoned(&self) -> bool {
        self.unproven.values().any(|is_given_up| *is_given_up)
    }

    /// `found` is what now shows that the current version is failing.
    pub fn remember(&self, policy: &Policy, earlier: &Memory, found: Option<Failure>, memory: &mut Memory) {
        memory.last_good.clone_from(&self.last_good);
        memory.unproven_versions.clone_from(&self.unproven);
        // The member that showed the failure may be gone, and the pool must not go back to building only its like.
        let lasts = |failure: &Failure| {
            failure.revision == policy.revision() && self.last_good.is_some() && policy.fallback != Fallback::Declined
        };
        memory.failing = if !self.is_judged {
            earlier.failing.clone()
        } else if self.is_unproven {
            found.or_else(|| earlier.failing.clone().filter(lasts))
        } else {
            None
        };
    }
}

/// An earlier version is given up if it was failing, or once the current one is good. It is listed only while it has
/// unfinished members.
fn unproven_versions(policy: &Policy, observed: &Observed<'_>, is_good: bool) -> BTreeMap<Version, bool> {
    let (memory, current) = (&observed.memory, policy.revision());
    let mut versions = memory.unproven_versions.clone();
    if let Some(failure) = memory.failing.as_ref().filter(|failure| failure.revision != current) {
        versions.insert(failure.revision.version.clone(), true);
    }
    if memory.last_good.as_ref() != Some(&current) {
        // After an edit of the labels alone, the members of that same version have worked.
        versions.remove(&policy.version);
        if let Some(last_good) = &memory.last_good {
            versions.remove(&last_good.version);
        }
    }
    if !versions.is_empty() {
        let mut has_worked: HashMap<&Version, bool> = HashMap::new();
        for member in observed.members.iter().filter(|member| !policy.is_current(member)) {
            if let Some(version) = member.version.as_ref().filter(|_| member.is_proven() || member.is_in_pool()) {
                *has_worked.entry(version).or_default() |= member.is_proven();
            }
        }
        versions.retain(|version, _| has_worked.get(version) == Some(&false));
    }
    if is_good {
        versions = versions.into_keys().map(|version| (version, true)).collect();
    } else if memory.last_good.is_some() {
        versions.insert(policy.version.clone(), false);
    }
    versions
}
