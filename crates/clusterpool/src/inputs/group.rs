//! What `plan` needs to know of the pools that share a limit.

use std::sync::Arc;

use clusterpool_core::unstable::{Needs, Neighbour, SharedLimit, WaitingClaim};

use super::pool::PlanInputs;
use crate::{
    Config,
    k8s::Id,
    store::{Index, PoolRecord, Scope, Source},
};

impl<'a> PlanInputs<'a> {
    /// Finds the rest of the group. [`add_needs`](Self::add_needs) then adds what their plans said.
    pub(super) fn read_group(&mut self, index: &'a Index, config: &Config, id: &'a Id, pool: &PoolRecord) {
        let Some((name, max_size)) = pool.shared_limit() else { return };
        self.policy.shared_limit.get_or_insert_with(|| SharedLimit { name: name.into(), max_size, keep: 0 });
        self.observed.group.pool = &id.name;
        let mut foreign = Vec::new();
        for (record, other) in index.pools_sharing(&id.namespace, name).filter(|(record, _)| record.id != *id) {
            let is_foreign = !config.serves_pool(&other.labels);
            foreign.extend(is_foreign.then_some(&*record.id.name));
            self.observed.group.others.push(Neighbour {
                pool: &record.id.name,
                max_size: other.shared_limit().map_or(max_size, |(_, max_size)| max_size),
                needs: is_foreign.then(|| with_reported_counts(Needs::default(), other)),
            });
        }
        if let Some(first) = foreign.first() {
            self.policy.problems.push(format!(
                "sharedLimit: one controller must serve every pool that shares {name}, but this controller's selector \
                 does not match the pool {first}"
            ));
        }
    }

    /// `latest` gives the needs from a pool's latest plan.
    pub fn add_needs<'n>(&mut self, index: &Index, scope: &Scope, latest: impl Fn(&Scope) -> Option<&'n Needs>) {
        let Some(limit) = &self.policy.shared_limit else { return };
        // Its pool may not have been planned since the claim ended or its team was shut out. No member goes for it then.
        let still_waits = |pool: &Id, waiting: &WaitingClaim| {
            let admits = |team| index.pool(pool).is_some_and(|pool| index.rule_for(pool, team).is_some());
            let stored = index.get(&Source::Claims, &scope.claim_id(&waiting.name)).and_then(|it| it.as_claim());
            stored.map(|it| &it.claim).is_some_and(|claim| {
                claim.uid == waiting.uid
                    && !claim.deleting
                    && claim.pairing().is_none()
                    && claim.team().is_none_or(admits)
            })
        };
        for other in self.observed.group.others.iter_mut().filter(|other| other.needs.is_none()) {
            let id = scope.id_of(other.pool);
            let Some(mut needs) = latest(&Scope::Pool(id.clone())).filter(|it| it.limit == limit.name).cloned() else {
                continue;
            };
            needs.claims.retain(|waiting| still_waits(&id, waiting));
            other.needs = Some(match index.pool(&id) {
                Some(pool) if needs.members_unknown => with_reported_counts(needs, pool),
                _ => needs,
            });
        }
    }
}

/// Counted from the index, so that all the pools of a group are seen to reach their limit at the same moment.
pub(super) fn is_limit_reached(index: &Index, namespace: &Arc<str>, name: &str) -> bool {
    let (mut members, mut max_size) = (0, u32::MAX);
    for (record, pool) in index.pools_sharing(namespace, name) {
        members += pool.member_source().map_or(0, |source| index.members_of(&source, &record.scope).count());
        max_size = pool.shared_limit().map_or(max_size, |(_, own)| own.min(max_size));
    }
    members >= max_size as usize
}

/// For a pool whose members this controller can't see.
fn with_reported_counts(mut needs: Needs, PoolRecord { status, .. }: &PoolRecord) -> Needs {
    let counts = [status.size, status.claimed, status.deleting, status.kept_member.is_some().into()];
    needs.members = counts.into_iter().fold(0, u32::saturating_add);
    needs.total = needs.total.max(needs.members);
    needs
}
