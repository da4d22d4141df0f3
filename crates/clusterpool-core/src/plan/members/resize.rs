//! Step 4 as a whole: what limits it is assessed, and then one branch is taken.

use std::collections::BTreeSet;

use super::{
    breaker::Breaker,
    count::{Budget, as_count, at_most},
    kept,
    needs::{CreateDemand, PoolState},
    readiness_loss,
    rollout::Rollout,
    share::Share,
    size::Resizer,
    slots::SlotUse,
};
use crate::{
    Action, DeleteReason, Memory,
    model::{memory::Recent, time::Timer},
};

/// What step 4 decided, and on what grounds.
pub(crate) struct ResizePlan<'a> {
    pub actions: Vec<Action<'a>>,
    pub memory: Memory,
    /// How many members it would create if nothing held it back.
    pub lacking: u32,
    /// It would also try the current version.
    pub wants_trial: bool,
    pub breaker: Breaker,
    pub slot_use: SlotUse,
    pub rollout: Rollout<'a>,
    /// Set if the pool shares a limit.
    pub share: Option<Share<'a>>,
}

impl<'a> ResizePlan<'a> {
    pub fn resize(pool_state: PoolState<'a, '_>, budget: &mut Budget, timer: &mut Timer) -> Self {
        let PoolState { pool, members, tally, .. } = pool_state;
        let breaker = Breaker::assess(pool, members, tally, timer);
        let slot_use = SlotUse::assess(pool, members, tally);
        let rollout = Rollout::assess(pool, members, tally, &breaker, &slot_use);
        let readiness_loss = readiness_loss::assess(pool, members, tally, timer);
        let alone = Resizer {
            share: None,
            readiness_loss: readiness_loss.as_ref(),
            pool,
            members,
            tally,
            breaker: &breaker,
            slot_use: &slot_use,
            rollout: &rollout,
        };
        let creates = (alone.lack() - slot_use.awaited).min(alone.room());
        let mut share =
            Share::assess(pool_state, Some(CreateDemand { creates, breaker: &breaker, budget: *budget }), timer);
        let resizer = Resizer { share: share.as_ref(), ..alone };
        let ((actions, newly_kept), failure) = (resizer.resize(budget), resizer.failure());
        let (lacking, wants_trial) = (as_count(at_most(resizer.lack())), resizer.wants_trial());
        let still_kept = kept::kept_until(pool, members).and_then(|(_, until)| {
            timer.reached(until);
            pool.observed.memory.kept.clone()
        });

        let mut swapping: BTreeSet<String> = &slot_use.reserved | &slot_use.undecided;
        for action in &actions {
            if let Action::Delete { member, reason: DeleteReason::Stale, .. } = action {
                swapping.extend(rollout.slot_to_reuse(pool, member).map(str::to_owned));
            }
        }
        let recent = Recent { churn: breaker.churn.clone(), ..Recent::default() };
        let mut memory = Memory {
            readiness_loss,
            recent,
            backoff: breaker.backoff.clone(),
            failed_slots: slot_use.failed.clone(),
            swapping,
            last_good_backoff: breaker.last_good_backoff.clone(),
            kept: newly_kept.or(still_kept),
            ..Memory::default()
        };
        pool.versions.remember(pool.policy, &pool.observed.memory, failure, &mut memory);
        if let Some(share) = &mut share {
            share.apply(pool_state, &actions);
            memory.given_up.clone_from(&share.needs.given_up);
            memory.recent.quota_lacking_since = share.quota_lacking_since;
        }
        Self { actions, memory, lacking, wants_trial, breaker, slot_use, rollout, share }
    }

    /// For a pool that is being deleted, is suspended, or is not wholly known. Nothing is assessed, and its memory stays as it is.
    pub fn without_resizing(pool_state: PoolState<'a, '_>, actions: Vec<Action<'a>>, timer: &mut Timer) -> Self {
        let mut share = Share::assess(pool_state, None, timer);
        if let Some(share) = &mut share {
            share.apply(pool_state, &actions);
        }
        Self {
            actions,
            share,
            memory: pool_state.pool.observed.memory.clone(),
            lacking: 0,
            wants_trial: false,
            breaker: Breaker::default(),
            slot_use: SlotUse::default(),
            rollout: Rollout::default(),
        }
    }
}
