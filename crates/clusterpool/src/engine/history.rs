//! What happened to one pool's objects, which the objects themselves no longer show.

use std::collections::{BTreeMap, BTreeSet};

use clusterpool_core::{DeleteReason, Member, MonotonicTime, State, unstable::RemovedMember};

use crate::store::Record;

#[derive(Debug, Clone, Default, Hash)]
pub(super) struct History {
    /// Why we asked for members to be deleted, by UID.
    deletes: BTreeMap<Box<str>, DeleteReason>,
    removed_members: Vec<RemovedMember>,
    ended_claims: BTreeSet<Box<str>>,
    /// The UIDs of the namespaces whose member has gone, or was certainly never made.
    vacated_namespaces: BTreeSet<Box<str>>,
}

fn is_leaving(member: &Member) -> bool {
    member.state == State::Deleting || member.is_retiring()
}

impl History {
    pub fn deleting(&mut self, uid: &str, reason: DeleteReason) {
        self.deletes.insert(uid.into(), reason);
    }

    pub fn member_changed(&mut self, old: &Record, new: Option<&Record>, now: MonotonicTime) {
        let (Some(before), after) = (old.as_member(), new.filter(|new| new.uid == old.uid).and_then(Record::as_member))
        else {
            return;
        };
        if after.is_some_and(|after| !is_leaving(&after.member)) {
            return;
        }
        let reason = self.deletes.remove(&old.uid);
        if !is_leaving(&before.member) && before.member.mark.is_none() {
            let mut removed = RemovedMember::new(before.member.clone());
            removed.reason = reason;
            removed.proven_for = before.member.proven_at.and_then(|proven| (now - proven).to_std().ok());
            self.removed_members.push(removed);
        }
    }

    pub fn note_removed(&mut self, member: Member) {
        self.removed_members.push(RemovedMember::new(member));
    }

    pub fn claim_ended(&mut self, uid: &str) {
        self.ended_claims.insert(uid.into());
    }

    pub fn namespace_vacated(&mut self, uid: &str) {
        self.vacated_namespaces.insert(uid.into());
    }

    pub fn namespace_gone(&mut self, uid: &str) {
        self.vacated_namespaces.remove(uid);
    }

    pub fn vacated_namespaces(&self) -> impl Iterator<Item = &str> {
        self.vacated_namespaces.iter().map(|uid| &**uid)
    }

    pub fn removed_members(&self) -> impl Iterator<Item = &RemovedMember> {
        self.removed_members.iter()
    }

    pub fn ended_claims(&self) -> impl Iterator<Item = &str> {
        self.ended_claims.iter().map(|uid| &**uid)
    }

    /// Forgets what a plan has seen, and the ended claims that no member is marked for.
    pub fn planned<'a>(&mut self, members: impl Iterator<Item = &'a Member>) {
        self.removed_members = Vec::new();
        if !self.ended_claims.is_empty() {
            let marked_for: BTreeSet<&str> =
                members.filter_map(|member| Some(member.mark.as_ref()?.claim_uid.as_str())).collect();
            self.ended_claims.retain(|uid| marked_for.contains(&**uid));
        }
    }
}
