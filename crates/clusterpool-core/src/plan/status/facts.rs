//! The results of the earlier steps, and what several conditions say about them.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use crate::{
    Action, Demand, Member, Scarcity, Throttle,
    model::{
        pending_write::{PendingWrite, Write},
        status::{counted, some_names},
    },
    plan::{
        claims::bind::ClaimsPlan,
        collection::Collection,
        context::Context,
        members::{
            count::{Budget, Tally, cap},
            namespaces::NamespacesPlan,
            resize::ResizePlan,
        },
    },
    reasons,
};

pub(in crate::plan) struct Facts<'a, 'f> {
    pub pool: &'f Context<'a, 'f>,
    /// Less those that this plan binds or deletes.
    pub members: &'f Collection<'a>,
    pub claims: &'f ClaimsPlan<'a>,
    pub tally: Tally,
    /// What is left after this plan's deletes.
    pub budget: Budget,
    pub releases: &'f [Action<'a>],
    pub resize: &'f ResizePlan<'a>,
    pub namespaces: &'f NamespacesPlan<'a>,
    pub demand: Option<&'f Demand>,
    pub lacking: u32,
}

impl Facts<'_, '_> {
    /// How many more members all the caps allow.
    pub(super) fn room(&self) -> i64 {
        let shared = self.resize.share.as_ref().map(|share| share.room);
        self.tally.headroom.min(cap(self.resize.slot_use.free)).min(cap(shared))
    }

    /// The cap that leaves no room for another member, if one does: a reason and a message.
    pub(super) fn full_cap(&self) -> Option<(&'static str, String)> {
        let (claimed, deleting) = (self.tally.counts.claimed, self.tally.counts.deleting);
        if let Some(max_size) = self.pool.policy.max_size.filter(|_| self.tally.headroom <= 0) {
            let kept = if self.members.kept.is_some() { ", and a failed member that is kept" } else { "" };
            let message =
                format!("maxSize ({max_size}) is reached, with {claimed} claimed and {deleting} deleting{kept}");
            return Some((reasons::MAX_SIZE_REACHED, message));
        }
        if self.resize.slot_use.free != Some(0) {
            return Some((reasons::SHARED_LIMIT_REACHED, self.full_shared_limit()?));
        }
        let promised = some_names(self.pool.observed.promised_slots.iter().map(String::as_str));
        let kept = if promised.is_empty() {
            promised
        } else {
            format!("; kept for claims whose members are absent: {promised}")
        };
        let occupied = self.pool.observed.occupied_slots.iter().take(3);
        let occupied = occupied.map(|(slot, member)| format!("; member {member} holds the values of slot {slot}"));
        Some((reasons::NO_FREE_SLOT, format!("no inventory slot is free{kept}{}", occupied.collect::<String>())))
    }

    /// Why members can't be built, if quota is not the cause.
    pub(super) fn failure(&self) -> Option<&str> {
        self.resize.breaker.message(self.pool.falls_back()).or_else(|| {
            let counts = self.tally.counts;
            if counts.available() > 0 || self.tally.written_off < counts.provisioning {
                return None;
            }
            let writes = self.pool.observed.pending_writes.iter();
            let mut refused =
                writes.filter(|pending| self.pool.pending_writes.is_refused(Write::Complete, &pending.name));
            refused.find_map(|pending| pending.error.as_deref())
        })
    }

    /// Names the members, and adds what is known of the first that has a message. `None` if there are none.
    pub(super) fn in_their_words<'m>(&self, members: impl Iterator<Item = &'m Member> + Clone) -> Option<String> {
        let first_words = members.clone().find_map(|member| Some((&member.name, self.members.message(member)?)));
        let Some((first, message)) = first_words else { return Some(names(members)).filter(|names| !names.is_empty()) };
        Some(match names(members.filter(|member| member.name != *first)).as_str() {
            "" => format!("{first} ({message})"),
            others => format!("{first} ({message}), and also {others}"),
        })
    }

    /// The writes that have failed or are slow, among those of interest: a reason, and the first few in words.
    pub(super) fn troubled_writes(&self, is_of_interest: impl Fn(Write) -> bool) -> Option<(&'static str, String)> {
        const MOST_NAMED: usize = 3;
        let now = self.pool.monotonic_now;
        let pending_writes = self.pool.observed.pending_writes.iter().filter(|pending| is_of_interest(pending.write));
        let mut pending_writes: Vec<_> = pending_writes.filter(|pending| pending.cause(now).is_some()).collect();
        // A delete that failed is remembered for a while, but holds nothing back once the pool wants the member.
        let is_failed_delete = |pending: &PendingWrite| pending.write == Write::Delete && !pending.in_flight;
        if pending_writes.iter().any(|pending| is_failed_delete(pending)) {
            let kept = self.members_to_keep();
            pending_writes.retain(|pending| !(is_failed_delete(pending) && kept.contains(pending.name.as_str())));
        }
        pending_writes.sort_by_key(|pending| {
            (pending.error.is_none(), pending.write != Write::Delete, &pending.name, pending.write)
        });
        let first = pending_writes.first()?;
        let reason = match first.write {
            _ if first.error.is_none() => reasons::WAITING_FOR_API,
            Write::Delete => reasons::DELETE_REFUSED,
            Write::Create | Write::DryRun | Write::Complete => reasons::CREATE_REFUSED,
            _ => reasons::WRITE_REFUSED,
        };
        let (named, others) = pending_writes.split_at(pending_writes.len().min(MOST_NAMED));
        let mut parts: Vec<_> = named.iter().filter_map(|pending| pending.describe(now)).collect();
        if !others.is_empty() {
            parts.push(format!("likewise {}", some_names(others.iter().map(|pending| pending.name.as_str()))));
        }
        Some((reason, parts.join("; ")))
    }

    /// The members that the pool has no reason to delete.
    fn members_to_keep(&self) -> HashSet<&str> {
        let rollout = &self.resize.rollout;
        let needs_all = !self.pool.policy.deleting && self.tally.drift <= rollout.allowed_surplus;
        let needed = self.members.unclaimed.iter().filter(|entry| needs_all && entry.state.is_provisioned());
        let kept = needed.map(|entry| entry.member).chain(self.members.claimed());
        let mut kept: HashSet<_> = kept.map(|member| member.name.as_str()).collect();
        let released = self.claims.releasable.iter().map(|(member, _)| *member);
        for doomed in rollout.candidates.iter().map(|entry| entry.member).chain(released) {
            kept.remove(doomed.name.as_str());
        }
        kept
    }

    /// Names the paused members that are unclaimed or released, if there are any.
    pub(super) fn paused(&self) -> Option<String> {
        let released = self.claims.releasable.iter().map(|(member, _)| *member);
        let paused = names(self.members.troubled(|_| true).chain(released).filter(|member| member.paused));
        (!paused.is_empty()).then(|| format!("no member is handed out or deleted while it is paused: {paused}"))
    }

    /// Names the members, or else the namespaces, whose deletion needs a person, if there are any.
    pub(super) fn stuck_deleting(&self) -> Option<String> {
        if let Some(stuck) = self.in_their_words(self.members.stuck_deleting.iter().copied()) {
            return Some(format!("the provisioner has not finished deleting {stuck}"));
        }
        let stuck = some_names(self.namespaces.stuck.iter().map(|namespace| namespace.name.as_str()));
        (!stuck.is_empty())
            .then(|| format!("these namespaces do not finish terminating, and their conditions say why: {stuck}"))
    }

    /// Clauses that name the members still deleting and the empty namespaces, if there are any.
    pub(super) fn still_deleting(&self) -> String {
        let empty = some_names(self.namespaces.empty.iter().map(|namespace| namespace.name.as_str()));
        let clauses = [("still deleting", names(self.members.deleting())), ("empty namespaces still to go", empty)];
        let clauses = clauses.into_iter().filter(|(_, names)| !names.is_empty());
        clauses.map(|(what, names)| format!("; {what}: {names}")).collect::<Vec<_>>().concat()
    }

    /// Each throttle, with the number of members that it holds back.
    fn throttles(&self) -> impl Iterator<Item = (&Throttle, u32)> {
        let refused = self.pool.observed.refusal.and_then(|refusal| refusal.throttle.as_ref());
        let troubled = self.members.unclaimed.iter().filter(|entry| entry.troubled);
        // While creates are refused, an incomplete member is already counted as lacking.
        let troubled = troubled.filter(move |entry| refused.is_none() || !entry.member.is_incomplete());
        let reported = troubled.filter_map(|entry| Some((entry.member.throttle.as_deref()?, 1)));
        refused.map(|throttle| (throttle, self.lacking)).filter(|(_, held)| *held > 0).into_iter().chain(reported)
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
        let (scarcity, shortages) = self.shortages()?;
        let members = self.throttles().fold(0_u32, |sum, (_, members)| sum.saturating_add(members));
        Some((scarcity, format!("{shortages}; this holds back {}", counted(members, "member"))))
    }

    /// What is short, and by how much.
    pub(super) fn shortages(&self) -> Option<(Scarcity, String)> {
        const MOST_NAMED: usize = 10;
        let (mut named, mut shortages) = (BTreeSet::new(), Vec::new());
        for shortage in self.throttles().flat_map(|(throttle, _)| throttle.shortages()) {
            if shortages.len() < MOST_NAMED && named.insert((shortage.scarcity, &shortage.resource)) {
                shortages.push(shortage);
            }
        }
        let scarcity = shortages.iter().map(|shortage| shortage.scarcity).min()?;
        let mut parts: Vec<_> = shortages.iter().map(ToString::to_string).collect();
        // Without figures, the source's own words are the only clue.
        if shortages.iter().any(|shortage| shortage.limited.is_none()) {
            let refusal = self.pool.observed.refusal.filter(|refusal| refusal.throttle.is_some());
            let reported = self.members.unclaimed.iter().find(|entry| entry.member.throttle.is_some());
            let reported = reported.and_then(|entry| entry.member.message.as_ref());
            parts.extend(refusal.map(|refusal| &refusal.message).or(reported).cloned());
        }
        Some((scarcity, parts.join("; ")))
    }
}

pub(super) fn names<'a>(members: impl IntoIterator<Item = &'a Member>) -> String {
    some_names(members.into_iter().map(|member| member.name.as_str()))
}
