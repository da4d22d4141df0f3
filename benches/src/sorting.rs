//! Pools in the orders and mixes that a sort is most likely to do well or badly on.

use clusterpool::core::{Member, Policy, Time};

use crate::pool;

/// Rearranges the members of [`pool`].
type Arrange = fn(&Policy, &mut [Member]);

const SHAPES: [(&str, Arrange); 6] = [
    ("random", |_, _| {}),
    ("sorted", |_, members| members.sort_by(|a, b| (a.created, &a.name).cmp(&(b.created, &b.name)))),
    ("reversed", |_, members| members.sort_by(|a, b| (b.created, &b.name).cmp(&(a.created, &a.name)))),
    ("all_tied", |_, members| members.iter_mut().for_each(|member| member.created = Time::UNIX_EPOCH)),
    ("all_unknown", |_, members| members.iter_mut().for_each(|member| member.version = None)),
    ("all_current", |policy, members| {
        for member in members {
            member.version = Some(policy.version.clone());
        }
    }),
];

/// A pool of this many members in each shape, with the shape's name.
pub fn shapes(count: u32) -> impl Iterator<Item = (&'static str, Policy, Vec<Member>)> {
    SHAPES.into_iter().map(move |(shape, arrange)| {
        let (policy, mut members) = pool(count);
        arrange(&policy, &mut members);
        (shape, policy, members)
    })
}

/// The stale members in replacement order, by the standard library's sort. Like a collection, it sorts them all.
pub fn stale_by_std<'a>(policy: &Policy, members: &'a [Member]) -> Vec<&'a Member> {
    let rank = |member: &Member| member.version.as_ref().map(|version| *version == policy.version);
    let mut keyed: Vec<_> = members.iter().map(|member| (member.created.timestamp(), member, rank(member))).collect();
    keyed.sort_unstable_by_key(|&(second, member, _)| (second, &member.name));
    let of_rank = |wanted| keyed.iter().filter(move |(.., rank)| *rank == wanted).map(|(_, member, _)| *member);
    [None, Some(false)].into_iter().flat_map(of_rank).collect()
}
