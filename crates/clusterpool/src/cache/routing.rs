//! Gathers what `route` needs for one namespace.

use std::{collections::BTreeSet, sync::Arc};

use clusterpool_core::{Offer, Slots, State, route};
use kube::core::SelectorExt;

use super::Index;
use crate::{
    cache::{PoolRecord, Record, Source},
    k8s::Id,
};

impl Index {
    /// The claims in a lobby that should be given to another pool, or to none.
    pub fn moves(&self, lobby: &Id) -> Vec<(&Arc<Record>, Option<String>)> {
        let waiting = self.group(&Source::Claims, lobby).filter_map(|record| record.as_claim());
        let waiting: Vec<_> = waiting.filter(|claim| claim.may_move()).collect();
        let selects = |claim: &str, pool: &PoolRecord| {
            let selector =
                self.get(&Source::Claims, &lobby.sibling(claim)).and_then(|it| it.as_claim()?.selector.as_ref());
            selector.is_some_and(|selector| selector.matches(&pool.labels))
        };
        let pools = self.in_namespace(&Source::Pools, lobby).filter_map(|record| Some((&record.id, record.as_pool()?)));
        let pools = pools.filter(|(_, pool)| !pool.deleting && waiting.iter().any(|it| selects(&it.claim.name, pool)));

        let mut marked_for = BTreeSet::new();
        let offers = pools.map(|(id, pool)| self.offer(id, pool, &mut marked_for)).collect();
        // A claim that has a member marked for it is about to be bound there.
        let movable = waiting.iter().filter(|it| it.pool.is_none() || !marked_for.contains(it.claim.uid.as_str()));
        let claims = movable.map(|it| (&it.claim, it.pool.as_deref())).collect();
        let moves = route(offers, claims, |claim, pool| {
            self.pool(&lobby.sibling(pool)).is_some_and(|pool| selects(&claim.name, pool))
        });
        let record = |name: &str| self.get(&Source::Claims, &lobby.sibling(name));
        moves.into_iter().filter_map(|(claim, pool)| Some((record(&claim.name)?, pool))).collect()
    }

    fn offer<'a>(&'a self, id: &Id, pool: &PoolRecord, marked_for: &mut BTreeSet<&'a str>) -> Offer {
        let (mut total, mut ready, mut coming) = (0_i64, 0, 0);
        let records = pool.member_source().into_iter().flat_map(|source| self.group(&source, id));
        for member in records.filter_map(|record| Some(&record.as_member()?.member)) {
            total += 1;
            match (&member.mark, member.state) {
                (Some(mark), _) => _ = marked_for.insert(&mark.claim_uid),
                (None, State::Deleting) => {}
                (None, State::Ready) if !member.incomplete && !member.retiring => ready += 1,
                (None, _) => coming += 1,
            }
        }
        let named = self.group(&Source::Claims, id).filter_map(|record| record.as_claim());
        let queued = named.filter(|it| it.selector.is_none() && it.claim.pairing().is_none()).map(|_| 1).sum::<i64>();

        let is_invalid = pool.status.condition("Valid").is_some_and(|valid| valid.status == "False");
        let policy =
            pool.compiled.as_ref().ok().map(|it| &it.policy).filter(|it| it.problems.is_empty() && !is_invalid);
        let cap = policy.map_or(0, |policy| {
            let slots =
                if let Slots::Inventory(slots) = &policy.slots { u32::try_from(slots.len()).ok() } else { None };
            policy.max_size.into_iter().chain(slots).min().unwrap_or(u32::MAX)
        });
        Offer::new(&*id.name, ready - queued, coming + (i64::from(cap) - total).max(0))
    }
}
