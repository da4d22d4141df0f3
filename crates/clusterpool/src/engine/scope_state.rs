//! What the engine keeps for one scope between plans.

use std::collections::{BTreeMap, BTreeSet};

use clusterpool_core::{MonotonicTime, Observed};

use super::history::History;
use crate::{
    inputs::{PlannedSpec, PoolMemory},
    requests::table::WriteTable,
    store::{Index, Scope, Source},
};

#[derive(Debug, Clone, Default, Hash)]
pub(super) struct ScopeState {
    pub memory: PoolMemory,
    pub writes: WriteTable,
    pub history: History,
    pub pacing: Pacing,
    /// What its last plan told the pools that it shares a limit with.
    pub needs: Option<Box<clusterpool_core::unstable::Needs>>,
    /// The last spec whose member passed a dry run.
    pub accepted: Option<PlannedSpec>,
    /// While there is no such pool: the UIDs of the claims that have been told so.
    pub turned_away: BTreeSet<String>,
    /// While there is no such pool: the members that were last said to be left behind.
    pub orphans: Vec<String>,
    /// It has been kept only by a standby, which can't tell the last leader's deletes from anyone else's.
    pub is_from_standby: bool,
    /// The pool has admitted other namespaces, so it has metrics by namespace.
    pub had_teams: bool,
    /// The pool was being deleted when it was last seen.
    pub was_deleting: bool,
    /// It gave each member a namespace, so an object beside it that has only its label was never its member.
    pub had_member_namespaces: bool,
    /// When a request about one of its claims last went unanswered.
    pub api_lost: Option<MonotonicTime>,
    /// Set if it was answered then, but late or for the first time after an outage.
    pub api_slow: Option<MonotonicTime>,
}

/// What one pass remembers for the next.
#[derive(Debug, Clone, Copy, Default, Hash)]
pub(super) struct Pacing {
    /// Passes in a row that did only urgent work.
    pub urgent_streak: u8,
    pub status_due: Option<MonotonicTime>,
    /// It is not planned before this.
    pub rest_until: Option<MonotonicTime>,
}

impl ScopeState {
    /// The controller of another kind of pool may serve a claim that we can't, and then has the last word.
    pub fn note_turned_away(&mut self, index: &Index, scope: &Scope) {
        let is_team = matches!(scope, Scope::Team { .. });
        let lacks_pool = is_team || scope.pool().is_some_and(|id| index.pool(id).is_none());
        if !lacks_pool {
            return self.turned_away.clear();
        }
        let claims = index.group(&Source::Claims, scope).filter(|record| index.admits(record) != is_team);
        let claims = claims.filter_map(|record| record.as_claim());
        let told =
            claims.filter(|stored| stored.is_told_no_such_pool() || self.turned_away.contains(&stored.claim.uid));
        self.turned_away = told.map(|stored| stored.claim.uid.clone()).collect();
    }
}

/// Once a pool of ours serves a team's claims, a later status of theirs is not another controller's.
pub(super) fn forget_turned_away(scopes: &mut BTreeMap<Scope, ScopeState>, pool: &Scope, observed: &Observed<'_>) {
    for team in observed.team_limits.keys() {
        if let Some(state) = scopes.get_mut(&pool.team_scope(team)).filter(|state| !state.turned_away.is_empty()) {
            for claim in &observed.claims {
                state.turned_away.remove(&claim.uid);
            }
        }
    }
}
