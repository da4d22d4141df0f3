//! Gathers what `route` needs for one namespace.

use std::{collections::BTreeSet, sync::Arc};

use clusterpool_core::{Member, Offer, Policy, conditions, route};
use kube::core::SelectorExt;

use super::{Index, PoolRecord, Record, Scope, Source};

/// The selector claims of a namespace that should be given to another pool, or to none.
pub(crate) fn moves<'a>(index: &'a Index, namespace: &Arc<str>) -> Vec<(&'a Arc<Record>, Option<String>)> {
    let scope = Scope::Namespace(namespace.clone());
    let record = |claim: &str| index.get(&Source::Claims, &scope.id_of(claim));
    let waiting = index.group(&Source::Claims, &scope).filter_map(|record| record.as_claim());
    let waiting: Vec<_> = waiting.filter(|claim| claim.may_move()).collect();
    let selects = |claim: &str, pool: &PoolRecord| {
        let selector = record(claim).and_then(|record| record.as_claim()?.selector.as_ref());
        selector.is_some_and(|selector| selector.matches(&pool.labels))
    };

    let (mut offers, mut marked_for) = (Vec::new(), BTreeSet::new());
    for (record, pool) in index.pools_in(namespace) {
        if !pool.deleting && waiting.iter().any(|stored| selects(&stored.claim.name, pool)) {
            let members = pool.member_source().into_iter().flat_map(|source| index.group(&source, &record.scope));
            let members: Vec<_> = members.filter_map(|record| Some(&record.as_member()?.member)).collect();
            marked_for.extend(members.iter().filter_map(|member| Some(member.mark.as_ref()?.claim_uid.as_str())));
            offers.push(offer(index, record, pool, members));
        }
    }
    // A claim that has a member marked for it is about to be bound there.
    let movable =
        waiting.iter().filter(|stored| stored.pool.is_none() || !marked_for.contains(stored.claim.uid.as_str()));
    let claims = movable.map(|stored| (&stored.claim, stored.pool.as_deref())).collect();
    let moves = route(offers, claims, |claim, pool| {
        index.pool(&scope.id_of(pool)).is_some_and(|pool| selects(&claim.name, pool))
    });
    moves.into_iter().filter_map(|(claim, pool)| Some((record(&claim.name)?, pool))).collect()
}

fn offer(index: &Index, record: &Record, pool: &PoolRecord, members: Vec<&Member>) -> Offer {
    let claims = index.group(&Source::Claims, &record.scope).filter_map(|record| record.as_claim());
    let queued = claims.filter(|stored| stored.selector.is_none() && stored.claim.pairing().is_none()).count();
    let mut policy = pool.compiled.as_ref().map_or_else(|_| Policy::new(0, ""), |compiled| compiled.policy.clone());
    policy.problems.extend(pool.compiled.as_ref().err().cloned());
    let invalid = pool.status.condition(conditions::VALID).filter(|valid| valid.status == "False");
    policy.problems.extend(invalid.map(|valid| valid.message.clone()));
    Offer::of(&record.id.name, &policy, members, u32::try_from(queued).unwrap_or(u32::MAX))
}
