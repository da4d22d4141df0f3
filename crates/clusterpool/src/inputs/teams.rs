//! What `plan` needs to know of claims from other namespaces.

use std::collections::BTreeMap;

use clusterpool_core::{Visibility, unstable::TeamLimits};
use kube::core::SelectorExt;

use super::pool::PlanInputs;
use crate::{
    Config,
    spec::ClaimsFromRule,
    store::{ClaimRecord, Index, MemberRecord, PoolRecord, Record, Scope, Source},
};

impl<'a> PlanInputs<'a> {
    /// For a pool: its cross-namespace claims' limits and copies, and the watches that those rest on.
    pub(super) fn read_teams(&mut self, index: &'a Index, config: &Config, scope: &'a Scope, pool: &PoolRecord) {
        let claims_from = pool.claims_from();
        if !config.serves_teams()
            || (claims_from.is_empty() && !self.observed.claims.iter().any(|claim| claim.is_cross_namespace))
        {
            return;
        }
        let labels = claims_from.iter().any(ClaimsFromRule::reads_labels).then_some(Source::Namespaces);
        let needed = [Source::Copies, Source::Originals(scope.namespace().clone())].into_iter().chain(labels);
        let failure = needed.clone().find_map(|source| index.failure(&source)).filter(|_| !claims_from.is_empty());
        if let Some(failure) = failure {
            let problem = format!("claimsFrom: {}", failure.message);
            self.policy.unanswered.extend(failure.is_unanswered.then(|| problem.clone()));
            self.policy.problems.push(problem);
        }
        self.sources.extend(needed);

        let mut teams: Vec<_> = self.observed.claims.iter().filter_map(|claim| claim.team()).collect();
        teams.dedup();
        let moved = self.observed.moved_claims.iter().filter_map(|claim| claim.team());
        for team in teams.iter().copied().chain(moved) {
            if let Some(maximum) = index.rule_for(pool, team).and_then(|rule| rule.max_lifetime) {
                self.policy.team_maximum_lifetimes.insert(team.into(), maximum);
            }
        }
        for team in teams {
            if let Some(&ClaimsFromRule { max_claims, max_priority, .. }) = index.rule_for(pool, team) {
                self.observed
                    .team_limits
                    .insert(team, TeamLimits { max_claims, max_priority, is_servable: failure.is_none() });
            }
            for held in index.held_by(scope, team) {
                self.note_if_copy_is_current(index, scope, held);
            }
        }
    }

    /// For a member whose claim, if it has one, is in another namespace than the member.
    pub(super) fn note_if_copy_is_current(&mut self, index: &'a Index, scope: &Scope, held: &MemberRecord) {
        let claim = held.member.mark.as_ref().and_then(|mark| index.get(&Source::Claims, &scope.claim_id(&mark.claim)));
        let named = claim.and_then(|claim| claim.as_claim()?.claim.in_annotation.as_ref());
        if let Some(claim) = claim.filter(|_| named.is_some_and(|named| named.names(&held.member))) {
            let copy = index.kubeconfig_copy(claim, held);
            self.observed.claims_with_access.extend((copy.is_usable && !copy.needs_copying).then_some(&*claim.uid));
        }
    }

    /// For a team: its claims that no pool admits, and what was made for claims that have ended.
    pub(super) fn read_unadmitted(&mut self, index: &'a Index, config: &Config, scope: &'a Scope) {
        self.policy.visibility = Visibility::NoPool;
        let pools = || index.pools_in(scope.namespace()).map(|(_, pool)| pool);
        let mut claims = index.group(&Source::Claims, scope).peekable();
        if claims.peek().is_some() && pools().any(|pool| pool.claims_from().iter().any(ClaimsFromRule::reads_labels)) {
            self.sources.push(Source::Namespaces);
        }
        let mut was_served = false;
        for record in claims.filter(|record| !index.admits(record)) {
            let Some(stored) = record.as_claim().filter(|stored| !stored.is_foreign) else { continue };
            if is_left_to_another_shard(index, config, record, stored) {
                continue;
            }
            // If the team was removed before a restart, no pool asks for the watches that show what the claim was given.
            was_served |= stored.claim.pairing().is_some() || stored.claim.lost;
            // It may hold a member after all, if those are not listed yet.
            let members = stored.claim.pairing().and_then(|_| index.pool(record.scope.pool()?)?.member_source());
            let has_none = |members: &Source| {
                index.is_synced(members) || index.failure(members).is_some_and(|it| it.not_installed)
            };
            let has_pool = record.scope.pool().is_some_and(|id| index.pool(id).is_some());
            let is_known = stored.claim.in_status.is_none() || members.as_ref().map_or(!has_pool, has_none);
            self.sources.extend(members.filter(|members| !self.sources.contains(members)));
            // A pool that lost its finalizer may have left the member behind, and nothing says of which kind it is.
            let has_lost_its_pool = record.scope.pool().is_some() && !has_pool;
            if has_lost_its_pool && stored.claim.in_status.is_some() && !stored.claim.lost {
                let kinds = config.member_kinds.iter().map(|known| Source::Members(known.kind.clone()));
                self.sources.extend(kinds.clone());
                // Another shard may know more kinds.
                if config.shard.is_some() || !kinds.into_iter().all(|members| has_none(&members)) {
                    continue;
                }
            }
            let is_being_routed = stored.may_move() && index.has_pool_for(stored, scope.namespace());
            if is_known && !is_being_routed {
                self.observed.claims.push(&stored.claim);
            }
        }

        let made_for_claims = [Source::Copies, Source::Roles, Source::RoleBindings];
        // A standby that never saw the claim must still come back to what was made for it, once it has taken over.
        let is_needed = |source: &Source| was_served || index.group(source, scope).next().is_some();
        self.sources
            .extend(made_for_claims.iter().filter(|source| config.serves_teams() && is_needed(source)).cloned());
        let made = made_for_claims.into_iter().flat_map(|source| index.group(&source, scope));
        let mut ended = BTreeMap::new();
        for grant in made.filter_map(|record| record.as_grant()).filter(|made| !made.deleting).map(|made| &made.grant) {
            let claim = index.get(&Source::Claims, &scope.claim_id(&grant.claim)).and_then(|record| record.as_claim());
            if !claim.is_some_and(|stored| grant.is_for(&stored.claim)) {
                ended.insert(&grant.claim_uid, grant);
            }
        }
        self.observed.grants = ended.into_values().collect();
    }
}

/// Only its pool's controller answers a claim. A shard that can't read namespaces can't tell whose a selector claim is.
fn is_left_to_another_shard(index: &Index, config: &Config, record: &Record, stored: &ClaimRecord) -> bool {
    let is_foreign = |pool: &PoolRecord| !config.serves_pool(&pool.labels);
    if let Some(id) = record.scope.pool() {
        return index.pool(id).is_some_and(is_foreign);
    }
    let may_admit = |pool: &PoolRecord| {
        stored.selector.as_ref().is_some_and(|selector| selector.matches(&pool.labels))
            && pool.claims_from().iter().any(ClaimsFromRule::reads_labels)
    };
    index.failure(&Source::Namespaces).is_some()
        && index.pools_in(record.scope.namespace()).any(|(_, pool)| is_foreign(pool) && may_admit(pool))
}
