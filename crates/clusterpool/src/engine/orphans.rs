//! Members whose pool is gone, as when its finalizer was removed by hand. They are kept, since a restore that is under
//! way looks the same, but they cost money, so they are named.

use clusterpool_core::{Member, Observed, Policy, State, Visibility};

use super::state::Engine;
use crate::store::Source;

impl Engine {
    /// Lists the kinds of member that no pool uses, once.
    pub(super) fn seek_orphans(&mut self) {
        if self.is_standby || std::mem::replace(&mut self.has_sought_orphans, true) {
            return;
        }
        for kind in &self.reader.config.clone().member_kinds {
            self.watch(&Source::Members(kind.kind.clone()));
        }
    }

    /// Ends a watch that [`seek_orphans`](Self::seek_orphans) began, if its list found nothing.
    pub(super) fn unwatch_if_empty(&mut self, source: &Source) {
        let is_empty = self.index.table(source).is_some_and(|table| table.records().len() == 0);
        if matches!(source, Source::Members(_)) && is_empty && !self.relies_on(source) {
            self.unwatch(source);
        }
    }
}

/// The members of a missing pool that no claim will release.
pub(super) fn orphan_names(policy: &Policy, observed: &Observed<'_>) -> Vec<String> {
    if policy.visibility != Visibility::Orphans {
        return Vec::new();
    }
    let is_kept =
        |member: &&&Member| member.state != State::Deleting && member.mark.as_ref().is_none_or(|mark| mark.restored);
    let kept = observed.members.iter().filter(|_| !policy.deleting).filter(is_kept).map(|member| member.name.as_str());
    kept.chain(observed.namespaces.disowned_members.iter().copied()).map(String::from).collect()
}
