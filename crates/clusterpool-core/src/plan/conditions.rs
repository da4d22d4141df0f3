//! The pool's conditions, but for `Progressing`.

use std::collections::{BTreeMap, BTreeSet};

use super::Draft;
use crate::{Condition, Member, Scarcity, Staleness, Throttle, status::some_names};

impl Draft<'_, '_> {
    pub(super) fn conditions(&self) -> Vec<Condition> {
        vec![
            self.ready(),
            self.valid(),
            self.all_members_current(),
            self.progressing(),
            self.capacity_available(),
            self.throttled(),
            self.update_deferred(),
            self.members_healthy(),
        ]
    }

    fn ready(&self) -> Condition {
        let (available, size) = (self.counts().available(), self.policy.size);
        let (status, reason) = match () {
            () if self.policy.deleting => (false, "Deleting"),
            () if !self.policy.is_valid() => (false, "Invalid"),
            () if available < size => (false, "Filling"),
            () => (true, "Filled"),
        };
        Condition::new("Ready", status, reason, format!("{available} of {size} members are available"))
    }

    fn valid(&self) -> Condition {
        match &self.policy.problems[..] {
            [] => Condition::new("Valid", true, "Valid", "the spec can be used"),
            problems => Condition::new("Valid", false, "Invalid", problems[..problems.len().min(10)].join("; ")),
        }
    }

    fn all_members_current(&self) -> Condition {
        const KIND: &str = "AllMembersCurrent";
        let names_of = |staleness| {
            let entries = self.members.unclaimed.iter().filter(|entry| entry.stale == Some(staleness));
            Some(some_names(entries.map(|entry| entry.member.name.as_str()))).filter(|names| !names.is_empty())
        };
        if let Some(names) = names_of(Staleness::OtherVersion) {
            Condition::new(KIND, false, "SomeMembersStale", format!("built from another version: {names}"))
        } else if let Some(names) = names_of(Staleness::UnknownVersion) {
            let message = format!("no version is recorded on: {names}");
            Condition { status: None, ..Condition::new(KIND, false, "SomeVersionsUnknown", message) }
        } else {
            Condition::new(KIND, true, "AllMembersCurrent", "every unclaimed member has the current version")
        }
    }

    /// The cap that leaves no room for another member, if one does.
    pub(super) fn full_cap(&self) -> Option<(&'static str, String)> {
        let counts = self.counts();
        if let Some(max_size) = self.policy.max_size.filter(|_| self.headroom() <= 0) {
            let (claimed, deleting) = (counts.claimed, counts.deleting);
            Some((
                "MaxSizeReached",
                format!("maxSize ({max_size}) is reached, with {claimed} claimed and {deleting} deleting"),
            ))
        } else {
            (self.vacancy.free == Some(0)).then(|| ("NoFreeSlot", "no inventory slot is free".to_owned()))
        }
    }

    /// A clause that names the members still deleting, if there are any.
    pub(super) fn still_deleting(&self) -> String {
        if self.members.deleting.is_empty() {
            return String::new();
        }
        format!("; still deleting: {}", names(self.members.deleting()))
    }

    fn capacity_available(&self) -> Condition {
        let full = self.full_cap();
        let status = full.is_none();
        let (reason, message) = full.unwrap_or(("Available", "there is room for more members".to_owned()));
        Condition::new("CapacityAvailable", status, reason, message + &self.still_deleting())
    }

    /// Each throttle, with the number of members that it holds back.
    fn throttles(&self) -> impl Iterator<Item = (&Throttle, u32)> {
        let refused = self.observed.refusal.and_then(|refusal| refusal.throttle.as_ref());
        let troubled = self.members.unclaimed.iter().filter(|entry| entry.troubled);
        // While creates are refused, an incomplete member is already counted as lacking.
        let troubled = troubled.filter(move |entry| refused.is_none() || !entry.member.incomplete);
        let reported = troubled.filter_map(|entry| Some((entry.member.throttle.as_deref()?, 1)));
        refused.map(|throttle| (throttle, self.plan.lacking)).filter(|(_, held)| *held > 0).into_iter().chain(reported)
    }

    pub(super) fn throttled_members(&self) -> BTreeMap<(Scarcity, String), u32> {
        let mut held_back: BTreeMap<_, u32> = BTreeMap::new();
        for (throttle, members) in self.throttles() {
            for shortage in throttle.shortages() {
                let total = held_back.entry((shortage.scarcity, shortage.resource.clone())).or_default();
                *total = total.saturating_add(members);
            }
        }
        held_back
    }

    /// What is short, by how much, and for how many members.
    pub(super) fn shortage(&self) -> Option<(Scarcity, String)> {
        let mut named = BTreeSet::new();
        let shortages = self.throttles().flat_map(|(throttle, _)| throttle.shortages());
        let shortages: Vec<_> = shortages.filter(|it| named.insert((it.scarcity, &it.resource))).take(10).collect();
        let scarcity = shortages.iter().map(|shortage| shortage.scarcity).min()?;
        let mut parts: Vec<_> = shortages.iter().map(ToString::to_string).collect();
        // Without figures, the source's own words are the only clue.
        if shortages.iter().any(|shortage| shortage.limited.is_none()) {
            let refusal = self.observed.refusal.filter(|refusal| refusal.throttle.is_some()).map(|it| &it.message);
            let reported = self.members.unclaimed.iter().find(|entry| entry.member.throttle.is_some());
            parts.extend(refusal.or(reported.and_then(|entry| entry.member.message.as_ref())).cloned());
        }
        let members = self.throttles().fold(0_u32, |sum, (_, members)| sum.saturating_add(members));
        Some((scarcity, format!("{}; members held back: {members}", parts.join("; "))))
    }

    fn throttled(&self) -> Condition {
        match self.shortage() {
            Some((Scarcity::Quota, message)) => Condition::new("Throttled", true, "QuotaExceeded", message),
            Some((Scarcity::Node, message)) => Condition::new("Throttled", true, "NodeShortage", message),
            None => Condition::new("Throttled", false, "NotThrottled", "no member is held back"),
        }
    }

    fn update_deferred(&self) -> Condition {
        const KIND: &str = "UpdateDeferred";
        match (&self.policy.deferred_by, self.rollout.deferred) {
            (None, _) => Condition::new(KIND, false, "NotDeferred", "updates are immediate"),
            (Some(source), waiting) => {
                let reason = if waiting > 0 { "Deferred" } else { "NothingWaiting" };
                let message = format!("{source} defers updates; stale members waiting: {waiting}");
                Condition::new(KIND, waiting > 0, reason, message)
            }
        }
    }

    fn members_healthy(&self) -> Condition {
        let troubled = self.members.unclaimed.iter().filter(|entry| entry.troubled).map(|entry| entry.member);
        let unreadable: Vec<_> = troubled.chain(self.members.claimed()).filter(|member| member.unreadable).collect();
        let strays: Vec<_> =
            self.observed.companions.iter().filter(|it| it.restored).map(|it| it.name.as_str()).collect();
        let mut findings = Vec::new();
        if let Some(first) = unreadable.first() {
            let cause = first.message.as_deref().unwrap_or_default();
            findings.push(("Unreadable", format!("cannot read {} ({cause})", names(unreadable.iter().copied()))));
        }
        if !self.claims.kept.is_empty() {
            let kept = names(self.claims.kept.iter().copied());
            findings.push(("ClaimMissing", format!("kept, since their claims may yet be restored: {kept}")));
        }
        if !strays.is_empty() {
            findings.push((
                "MemberMissing",
                format!("companions kept, since their members may yet be restored: {}", some_names(strays)),
            ));
        }
        match findings.first() {
            None => Condition::new("MembersHealthy", true, "Healthy", "no member needs attention"),
            Some((reason, _)) => {
                let messages: Vec<_> = findings.iter().map(|(_, message)| message.as_str()).collect();
                Condition::new("MembersHealthy", false, reason, messages.join("; "))
            }
        }
    }
}

pub(super) fn names<'a>(members: impl Iterator<Item = &'a Member>) -> String {
    some_names(members.map(|member| member.name.as_str()))
}

#[cfg(test)]
mod tests {
    use super::super::testing::*;

    #[test]
    fn all_members_current_shows_the_state_after_this_reconcile() {
        let status = |members: &[&str]| Pool::new(2, members).condition("AllMembersCurrent").status;
        assert_eq!(status(&["m0 ready old", "m1 ready"]), Some(true));
        assert_eq!(status(&["m0 ready old", "m1 ready unknown"]), Some(false));
        assert_eq!(status(&["m0 ready unknown", "m1 provisioning"]), None);
    }

    #[test]
    fn a_member_stuck_deleting_counts_against_the_cap_and_is_named() {
        let mut pool = Pool::new(1, &["stuck deleting"]);
        pool.policy.max_size = Some(1);
        assert!(pool.actions().is_empty());
        let condition = pool.condition("CapacityAvailable");
        assert_eq!(condition.status, Some(false));
        assert!(condition.message.ends_with("still deleting: stuck"));
    }
}
