//! A pool's members, and the order in which they are replaced.

use clusterpool::{
    PoolView,
    api::ClusterPoolStatus,
    core::{Member, State, Time, Visibility},
};
use clusterpool_core::unstable::{Collection, Staleness};
use serde::Serialize;

use crate::terminal::{age, plain, short_version, table, time, words};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct MemberRow {
    name: String,
    /// Set if it has a namespace of its own.
    #[serde(skip_serializing_if = "Option::is_none")]
    namespace: Option<String>,
    state: &'static str,
    version: Option<String>,
    created: Time,
    claim: Option<String>,
    /// Its place in the replacement order, from 1.
    replacement_place: Option<usize>,
    /// The step that it has yet to pass, in a pool with addons, late companions or checks.
    step: Option<String>,
    message: Option<String>,
    /// For a member that is being built for the first time. A restart of the controller makes it later.
    times_out_at: Option<Time>,
}

/// `None` if members of this kind can't be read here.
pub fn member_rows(view: &PoolView<'_>, status: &ClusterPoolStatus, now: Time) -> Option<Vec<MemberRow>> {
    // Take the version from the status and apply no timeout: only the controller has read the pool's dependencies, and
    // knows when each timeout began.
    let mut policy = Some(view.policy.clone()).filter(|policy| policy.visibility == Visibility::Everything)?;
    policy.version = status.version.as_deref().map_or(policy.version, Into::into);
    (policy.provision_timeout, policy.resume_timeout) = (None, None);
    let members = Collection::new(&policy, view.observed.members_not_kept(), now);
    let is_kept = |member: &&Member| view.observed.memory.kept.as_ref().is_some_and(|kept| kept.is(member));
    let kept = view.observed.members.iter().copied().filter(is_kept).map(|member| (member, "kept"));

    let order: std::collections::HashMap<_, _> = members.stale().map(|(member, _)| &member.name).zip(1..).collect();
    let unclaimed = members.unclaimed().map(|(member, state)| (member, state.as_str()));
    let all = unclaimed
        .chain(kept)
        .chain(members.claimed().map(|member| (member, "claimed")))
        .chain(members.deleting().map(|member| (member, "deleting")));
    let row = |(member, state): (&Member, _)| {
        // Only the controller knows what probes have found.
        let probed =
            status.member_steps.iter().flatten().find(|line| line.name == member.name && member.mark.is_none());
        MemberRow {
            name: member.name.clone(),
            namespace: member.has_own_namespace.then(|| view.namespace_of(member)),
            state: if probed.is_some() && state == State::Ready.as_str() { "unready" } else { state },
            version: member.version.as_ref().map(ToString::to_string),
            created: member.created,
            times_out_at: view
                .policy
                .provision_timeout
                .filter(|_| state == State::Provisioning.as_str() && member.proven != Some(true))
                .map(|timeout| member.created + timeout),
            claim: member.mark.as_ref().map(|mark| mark.claim.clone()),
            replacement_place: order.get(&member.name).copied(),
            step: probed.map(|line| line.step.clone()).or(member.next_step().map(|step| step.as_str().into())),
            message: if policy.may_have_been_used(member) {
                Some(Staleness::Restored.to_string())
            } else {
                probed.and_then(|line| line.message.clone()).or(member.message.clone())
            },
        }
    };
    Some(all.map(row).collect())
}

pub fn member_table(members: &[MemberRow], now: Time) -> String {
    let row = |member: &MemberRow| {
        vec![
            member.namespace.as_ref().map_or(member.name.clone(), |namespace| format!("{namespace}/{}", member.name)),
            member.state.into(),
            short_version(member.version.as_deref()),
            age(now - member.created),
            member.claim.clone().unwrap_or("-".into()),
            member.replacement_place.map_or("-".into(), |place| place.to_string()),
            member.step.iter().chain(&member.message).cloned().collect::<Vec<_>>().join(": "),
        ]
    };
    let heading = words("MEMBER STATE VERSION AGE CLAIM REPLACE MESSAGE");
    let rows = table("", &[heading].into_iter().chain(members.iter().map(row)).collect::<Vec<_>>());
    let mut unfinished = members.iter().filter(|member| member.replacement_place.is_some());
    let Some((name, end)) = unfinished.find_map(|member| Some((plain(&member.name), time(member.times_out_at?))))
    else {
        return rows;
    };
    format!(
        "{rows}\n{name} is stale, and is left to finish building. It times out at {end} at the earliest. If it hangs, delete it with kubectl, and the pool builds another.\n"
    )
}
