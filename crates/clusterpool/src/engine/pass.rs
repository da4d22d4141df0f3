//! Chooses which of a plan's writes make up the next pass.

use chrono::TimeDelta;
use clusterpool_core::{
    Action, Claim, Member, MonotonicTime, Plan, Standing,
    unstable::{StoredState, Write},
};

use super::scope_state::Pacing;
use crate::{
    requests::task::{Intent, Subject, Task},
    store::Source,
    writes::{Built, DRY_RUN_NAME, LAST_GOOD_NAME, Skip, Writer},
};

/// Passes are kept short, so that a plan is never acted on long after it was made.
const LONGEST_URGENT_PASS: usize = 128;
const LONGEST_BACKGROUND_PASS: usize = 32;
/// Each pass costs a look at every waiting claim, so a long queue gets longer passes, and not more of them.
const MOST_PASSES_FOR_A_QUEUE: usize = 16;
/// Claims go first, but after this many passes the pool is refilled beside them.
const LONGEST_URGENT_STREAK: u8 = 8;
/// Changes to a pool's status within this long are merged into one write.
const STATUS_INTERVAL: TimeDelta = TimeDelta::milliseconds(250);

#[derive(Default)]
pub(super) struct Pass {
    pub tasks: Vec<Task>,
    /// What was left out and why, but for what is already done.
    pub skipped: Vec<Skip>,
    /// The creates, dry runs, companions and binds that could not even be asked for, and why.
    pub unbuildable: Vec<(Subject, String)>,
    /// The subjects of tasks that are wanted, but must wait.
    pub held: Vec<Subject>,
    /// It left out tasks for lack of room.
    pub is_cut_short: bool,
    /// It does nothing but serve claims, so the plan's counts are not yet true.
    pub only_serves_claims: bool,
    /// When to come back for a status that was held over.
    pub wake: Option<MonotonicTime>,
}

impl Pass {
    pub fn for_plan(writer: &mut Writer<'_>, plan: &Plan<'_>, pacing: &mut Pacing) -> Self {
        let mut pass = Self::default();
        for action in plan.actions.iter().filter(|action| action.is_urgent()) {
            if pass.tasks.len() < LONGEST_URGENT_PASS {
                match (action, writer.task_for(action)) {
                    (Action::Bind { claim, .. }, Err(Skip::Unbuildable(cause))) if claim.in_status.is_none() => {
                        let subject = Subject::new(Source::Claims, claim.name.as_str(), Intent::Write(Write::Bind));
                        pass.unbuildable.push((subject, cause))
                    }
                    (_, task) => _ = pass.add(writer, task),
                }
            }
        }
        pass.tell_claims(writer, plan, false, LONGEST_URGENT_PASS);
        pacing.urgent_streak =
            if pass.tasks.is_empty() { 0 } else { (pacing.urgent_streak + 1) % (LONGEST_URGENT_STREAK + 1) };
        pass.only_serves_claims = pacing.urgent_streak > 0 || !pass.unbuildable.is_empty();
        if !pass.only_serves_claims {
            let stored = writer.stored_state(plan);
            if writer.has_pool() && !plan.awaits_group {
                pass.tend_pool(writer, plan, &stored, pacing);
            }
            pass.tend_members(writer, plan, &stored);
            let most_told = LONGEST_BACKGROUND_PASS.max(plan.standings.len() / MOST_PASSES_FOR_A_QUEUE);
            pass.tell_claims(writer, plan, true, if plan.awaits_group { 0 } else { pass.tasks.len() + most_told });
            pass.prepare_members(writer, plan);
            pass.is_cut_short = pass.tasks.len() >= writer.members_at_once().min(LONGEST_BACKGROUND_PASS);
        }
        pass
    }

    /// Gives selector claims to pools.
    pub fn add_moves(&mut self, writer: &Writer<'_>, moves: &[(&Claim, Option<String>)], waiting: usize) {
        let limit = self.tasks.len() + LONGEST_URGENT_PASS.max(waiting / MOST_PASSES_FOR_A_QUEUE);
        self.only_serves_claims |= !moves.is_empty();
        for (claim, pool) in moves {
            if self.tasks.len() < limit {
                self.add(writer, writer.give_to_pool(claim, pool.as_deref()));
            }
        }
    }

    /// Returns whether the task joined the pass.
    fn add(&mut self, writer: &Writer<'_>, task: Built) -> bool {
        let before = self.tasks.len();
        let subject = task.as_ref().ok().map(|task| task.subject.clone());
        match task.and_then(|task| writer.unless_held(task)) {
            Ok(task) => self.tasks.push(task),
            Err(Skip::Done) => {}
            Err(skip) => {
                self.held.extend(subject);
                self.skipped.push(skip);
            }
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

    /// Makes at most one write to the pool, since a second would conflict.
    fn tend_pool(&mut self, writer: &mut Writer<'_>, plan: &Plan<'_>, stored: &StoredState, pacing: &mut Pacing) {
        let has_stored_memory = stored.holds(&plan.memory);
        if !self.add(writer, writer.finalizer(plan)) && !self.add(writer, writer.annotate_pool(has_stored_memory)) {
            let status = writer.status(plan);
            self.wake =
                pacing.status_due.filter(|due| *due > writer.monotonic_now && status.is_ok() && has_stored_memory);
            if self.wake.is_none() && self.add(writer, status) {
                pacing.status_due = Some(writer.monotonic_now + STATUS_INTERVAL);
            }
        }
        self.add(writer, writer.alert_rule());
        for task in writer.repair_altered_members() {
            self.add(writer, task);
        }
    }

    fn tend_members(&mut self, writer: &mut Writer<'_>, plan: &Plan<'_>, stored: &StoredState) {
        let most = writer.members_at_once().min(LONGEST_BACKGROUND_PASS);
        let limit = self.tasks.len() + most;
        let mut creates_left = if writer.needs_companion_dry_run() { 1 } else { most };
        let mut refills_left = true;
        for action in plan.actions.iter().filter(|action| !action.is_urgent() && prepared_member(action).is_none()) {
            if self.tasks.len() >= limit {
                break;
            }
            match action {
                Action::Create { .. } if creates_left == 0 => continue,
                Action::CreateLastGood { .. } if !refills_left => continue,
                _ => {}
            }
            let task = match plan.veto(action, stored) {
                Some(veto) => Err(Skip::Waiting(veto.to_string())),
                None => writer.task_for(action),
            };
            match (action, task) {
                (Action::Create { .. }, Err(Skip::Unbuildable(cause))) => {
                    self.cannot_build(writer, Write::Create, "", cause);
                    creates_left = 0;
                }
                (Action::CreateLastGood { .. }, Err(Skip::Unbuildable(cause))) => {
                    self.cannot_build(writer, Write::Create, LAST_GOOD_NAME, cause);
                    refills_left = false;
                }
                (Action::CreateLastGood { .. }, task) => refills_left = self.add(writer, task),
                (Action::DryRun { .. }, Err(Skip::Unbuildable(cause))) => {
                    self.cannot_build(writer, Write::DryRun, DRY_RUN_NAME, cause)
                }
                (Action::Create { .. }, task) => {
                    creates_left = if self.add(writer, task) { creates_left - 1 } else { 0 }
                }
                (Action::Complete { member }, Err(Skip::Unbuildable(cause))) => {
                    self.cannot_build(writer, Write::Complete, &member.name, cause)
                }
                (_, task) => _ = self.add(writer, task),
            }
        }
    }

    fn prepare_members(&mut self, writer: &mut Writer<'_>, plan: &Plan<'_>) {
        let limit = self.tasks.len() + writer.members_at_once().min(LONGEST_BACKGROUND_PASS);
        for (action, member) in plan.actions.iter().filter_map(|action| Some((action, prepared_member(action)?))) {
            if self.tasks.len() >= limit {
                break;
            }
            match (action, writer.task_for(action)) {
                (_, Err(Skip::Done)) => {}
                (Action::CreateLateCompanions { .. }, Err(Skip::Unbuildable(cause))) => {
                    self.cannot_build(writer, Write::Complete, &member.name, cause)
                }
                (_, task) => self.add_unless_busy(writer, member, task),
            }
        }
    }

    fn cannot_build(&mut self, writer: &Writer<'_>, write: Write, name: &str, cause: String) {
        if let Some(members) = writer.members.clone() {
            self.unbuildable.push((Subject::new(members, name, Intent::Write(write)), cause));
        }
    }

    /// A member that this pass already writes to waits for the next, or one of the two writes would conflict.
    fn add_unless_busy(&mut self, writer: &Writer<'_>, member: &Member, task: Built) {
        let id = writer.member_id(&member.name);
        if writer.members.iter().any(|members| self.tasks.iter().any(|other| other.touches(members, &id))) {
            self.held.extend(task.map(|task| task.subject));
        } else {
            self.add(writer, task);
        }
    }
}

/// The member of an action that only takes it on its way to being ready. These go last.
fn prepared_member<'a>(action: &Action<'a>) -> Option<&'a Member> {
    match action {
        Action::Probe { member, .. }
        | Action::CreateLateCompanions { member, .. }
        | Action::RecordProgress { member, .. }
        | Action::RecordReady { member } => Some(member),
        _ => None,
    }
}
