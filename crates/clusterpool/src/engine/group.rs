//! Plans the pools that share a limit again, when one of them changes.

use clusterpool_core::unstable::Needs;

use super::{scope_state::ScopeState, state::Engine};
use crate::store::{Record, Scope};

impl Engine {
    /// Stores a pool's needs. If they have changed, the rest of its group is planned again.
    pub(super) fn share_needs(&mut self, scope: &Scope, state: &mut ScopeState, needs: Option<Needs>) {
        if state.needs.as_deref() != needs.as_ref() {
            let earlier = std::mem::replace(&mut state.needs, needs.map(Box::new));
            for needs in earlier.iter().chain(&state.needs) {
                self.touch_group(scope, &needs.limit);
            }
        }
    }

    /// For a change to a pool that its own needs would not show.
    pub(super) fn touch_groups_of(&mut self, old: Option<&Record>, new: Option<&Record>) {
        let [before, after] = [old, new].map(|record| {
            let pool = record?.as_pool()?;
            Some((pool.shared_limit()?, self.serves(pool)))
        });
        let Some(record) = new.or(old).filter(|_| before != after || after.is_some_and(|(_, is_ours)| !is_ours)) else {
            return;
        };
        for ((limit, _), _) in before.into_iter().chain(after) {
            self.touch_group(&record.scope, limit);
        }
    }

    fn touch_group(&mut self, except: &Scope, limit: &str) {
        for (record, _) in self.index.pools_sharing(except.namespace(), limit).filter(|(it, _)| it.scope != *except) {
            self.queue.touch(&record.scope);
        }
    }
}
