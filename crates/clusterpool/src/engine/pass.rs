//! Chooses which of a plan's writes make up the next pass.

use chrono::TimeDelta;
use clusterpool_core::{Action, DeleteReason, Plan, Standing, Time};

use super::{
    task::Task,
    write::{Built, Skip, Writer},
};

/// Passes are kept short, so that a plan is never acted on long after it was made.
const LONGEST_URGENT_PASS: usize = 128;
const LONGEST_BACKGROUND_PASS: usize = 32;
/// Claims go first, but after this many passes the pool is refilled beside them.
const LONGEST_URGENT_STREAK: u8 = 8;
/// Changes to a pool's status within this long are merged into one write.
const STATUS_INTERVAL: TimeDelta = TimeDelta::milliseconds(250);

/// What one pass remembers for the next.
#[derive(Debug, Clone, Default, Hash)]
pub(super) struct Pacing {
    /// Passes in a row that did only urgent work.
    urgent_streak: u8,
    status_due: Option<Time>,
}

#[derive(Default)]
pub(super) struct Pass {
    pub tasks: Vec<Task>,
    /// What was left out and why, but for what is already done.
    pub skipped: Vec<Skip>,
    /// Why a member or companion could not even be asked for.
    pub cannot_create: Option<String>,
    /// When to come back for a status that was held over.
    pub wake: Option<Time>,
}

impl Pass {
    pub fn for_plan(writer: &mut Writer<'_>, plan: &Plan<'_>, pacing: &mut Pacing) -> Self {
        let mut pass = Self::default();
        for action in plan.actions.iter().filter(|action| action.is_urgent()) {
            if pass.tasks.len() < LONGEST_URGENT_PASS {
                let task = writer.task_for(action);
                pass.add(writer, task);
            }
        }
        pass.tell_claims(writer, plan, false, LONGEST_URGENT_PASS);
        pacing.urgent_streak =
            if pass.tasks.is_empty() { 0 } else { (pacing.urgent_streak + 1) % (LONGEST_URGENT_STREAK + 1) };
        if pacing.urgent_streak == 0 {
            if writer.has_pool() {
                pass.tend_pool(writer, plan, pacing);
            }
            pass.tell_claims(writer, plan, true, pass.tasks.len() + LONGEST_BACKGROUND_PASS);
        }
        pass
    }

    /// Gives selector claims to pools.
    pub fn for_moves(writer: &Writer<'_>, moves: Vec<Task>) -> Self {
        let mut pass = Self::default();
        for task in moves {
            if pass.tasks.len() < LONGEST_URGENT_PASS {
                pass.add(writer, Ok(task));
            }
        }
        pass
    }

    /// Returns whether the task joined the pass.
    fn add(&mut self, writer: &Writer<'_>, task: Built) -> bool {
        let before = self.tasks.len();
        match task.and_then(|task| writer.unless_backing_off(task)) {
            Ok(task) => self.tasks.push(task),
            Err(Skip::Done) => {}
            Err(skip) => self.skipped.push(skip),
        }
        self.tasks.len() > before
    }

    fn tell_claims(&mut self, writer: &Writer<'_>, plan: &Plan<'_>, pending: bool, limit: usize) {
        for (claim, standing) in &plan.standings {
            if self.tasks.len() < limit && matches!(standing, Standing::Pending { .. }) == pending {
                self.add(writer, writer.tell(claim, standing));
            }
        }
    }

    fn tend_pool(&mut self, writer: &mut Writer<'_>, plan: &Plan<'_>, pacing: &mut Pacing) {
        let finalizer = writer.finalizer(plan);
        let (has_finalizer, has_stored) = (matches!(finalizer, Err(Skip::Done)), writer.has_stored(&plan.memory));
        if has_finalizer {
            let status = writer.status(plan);
            self.wake = pacing.status_due.filter(|due| *due > writer.now && has_stored && status.is_ok());
            if self.wake.is_none() && self.add(writer, status) {
                pacing.status_due = Some(writer.now + STATUS_INTERVAL);
            }
        } else {
            self.add(writer, finalizer);
        }
        self.add(writer, writer.alert_rule());

        let limit = self.tasks.len() + LONGEST_BACKGROUND_PASS;
        for action in plan.actions.iter().filter(|action| !action.is_urgent()) {
            let creates = matches!(action, Action::Create { .. } | Action::Complete { .. });
            let is_remembered =
                matches!(action, Action::Delete { reason: DeleteReason::Stale | DeleteReason::Failed, .. });
            let task = if self.tasks.len() >= limit {
                break;
            } else if creates && !has_finalizer {
                Err(Skip::Waiting("nothing is created before the finalizer that will clean it up".into()))
            } else if is_remembered && !has_stored {
                Err(Skip::Waiting("nothing is deleted before the pool's memory of it is stored".into()))
            } else {
                writer.task_for(action)
            };
            match task {
                Err(Skip::Unbuildable(cause)) if creates => return self.cannot_create = Some(cause),
                task => _ = self.add(writer, task),
            }
        }
    }
}
