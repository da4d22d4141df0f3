//! The namespaces of members: their copies are kept current, and each is deleted once its member is gone.

use std::{
    collections::{BTreeMap, HashSet},
    time::Duration,
};

use crate::{
    Action, MemberNamespace, MonotonicTime,
    model::time::{RESTORE_WAIT, Timer, after},
    plan::context::Context,
};

/// The API server gives up on a create after 34 seconds, so a member that was sent can arrive no later than this.
const WAIT_FOR_A_CREATE: Duration = Duration::from_secs(40);
/// A namespace that takes this long to go needs a person.
const LONGEST_DELETION: Duration = Duration::from_mins(10);

#[derive(Default)]
pub(crate) struct NamespacesPlan<'a> {
    pub actions: Vec<Action<'a>>,
    /// The namespaces that have no member.
    pub empty: Vec<&'a MemberNamespace>,
    /// How many of those may get their member at any moment. They count toward `maxSize`.
    pub awaited: u32,
    /// Those that were deleted long ago, and are still there.
    pub stuck: Vec<&'a MemberNamespace>,
    /// When each was first seen without a member, by UID.
    pub empty_since: BTreeMap<String, MonotonicTime>,
}

pub(crate) fn tend<'a>(pool: &Context<'a, '_>, timer: &mut Timer) -> NamespacesPlan<'a> {
    let Context { policy, observed, .. } = pool;
    let mut plan = NamespacesPlan::default();
    if observed.namespaces.all.is_empty() || !policy.visibility.sees_members() {
        return plan;
    }
    let members = observed.members.iter().map(|member| &member.name);
    let unseen = observed.altered.iter().map(|it| &it.name).chain(pool.creating.iter().map(|it| &it.name));
    let present: HashSet<_> = members.chain(unseen).collect();
    let vacated: HashSet<_> = observed.namespaces.vacated.iter().copied().collect();

    for &namespace in observed.namespaces.all.iter().filter(|it| !present.contains(&it.member)) {
        let since = observed.memory.recent.empty_since.get(&namespace.uid).copied().unwrap_or(pool.monotonic_now);
        plan.empty.push(namespace);
        plan.empty_since.insert(namespace.uid.clone(), since);

        let is_unneeded = if namespace.deleting || vacated.contains(namespace.uid.as_str()) {
            true
        } else if !policy.visibility.has_pool() {
            false
        } else if timer.has_elapsed(WAIT_FOR_A_CREATE, since) {
            let is_restored = namespace.pool_uid != policy.uid && !policy.deleting;
            !is_restored || timer.reached(after(namespace.created, RESTORE_WAIT))
        } else {
            plan.awaited += 1;
            false
        };
        if is_unneeded && !(namespace.deleting && namespace.allows_delete) {
            plan.actions.push(Action::DeleteNamespace { namespace });
        }
        if namespace.deleting && policy.visibility.has_pool() && timer.has_elapsed(LONGEST_DELETION, since) {
            plan.stuck.push(namespace);
        }
    }

    // A member that is being deleted needs current credentials too.
    let in_use = observed.namespaces.with_outdated_copies.iter().filter(|it| present.contains(&it.member));
    plan.actions.extend(in_use.filter(|it| !it.deleting).map(|&namespace| Action::UpdateCopies { namespace }));
    if policy.is_suspended() {
        plan.actions.clear();
    }
    plan
}
