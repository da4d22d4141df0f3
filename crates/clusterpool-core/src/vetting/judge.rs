//! From what is known of one unclaimed member: how `plan` should see it, and what to do for it next.

use std::{collections::BTreeMap, time::Duration};

use super::{Blame, Chore, Findings, Outcome, Stage, Step, Verdict, findings::Failure};
use crate::{Member, State, Time, time::after};

/// What a pool asks of its members, whatever their version.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Rules {
    /// It has readiness checks or a health check.
    pub probes: bool,
    pub health: Option<Health>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Health {
    pub interval: Duration,
    pub failure_threshold: u32,
}

/// One unclaimed member that is not being deleted.
#[derive(Debug, Clone, Copy)]
pub struct Case<'a> {
    /// While it has chores, it is provisioning and not proven.
    pub member: &'a Member,
    pub chores: &'a [Chore],
    /// Its provisioner shows it ready and awake, and it has the companions that are made with it.
    pub is_running: bool,
    pub is_being_visited: bool,
    /// Its awaited and late companions that exist, or that ended before they went, by place.
    pub companions: &'a BTreeMap<u8, Outcome>,
    /// Why the pool can't tell it what its chores are now.
    pub obstacle: Option<&'a str>,
    /// The API server's refusal of its late companions.
    pub refusal: Option<&'a str>,
    /// It was built from another version than the pool's, so its replacement may fare better.
    pub is_outdated: bool,
    /// A member of its version that is no older has been proven.
    pub has_proven_peer: bool,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Ruling {
    /// Unset if `plan` can take the member as it is.
    pub member: Option<Member>,
    pub next: Next,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Next {
    Nothing,
    Visit {
        errand: Errand,
        due: Time,
    },
    /// Make the late companions at these places.
    Make(Vec<u8>),
    /// Store that only these chores are left. With none, the member is proven.
    Record(Vec<Chore>),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Errand {
    ApplyAddons,
    Probe,
}

impl Rules {
    /// Also notes in `findings` when the member was last excused, since its timeout starts again from there.
    pub fn judge(&self, case: &Case<'_>, findings: &mut Findings, now: Time) -> Ruling {
        let mut ruling = match case.chores.first() {
            None => self.judge_proven(case, findings),
            Some(_) => self.judge_unproven(case, findings),
        };
        let may_time_out = case.is_outdated && !case.chores.is_empty();
        let is_blocked = ruling.member.as_ref().is_some_and(Member::is_blocked) && !may_time_out;
        if std::mem::replace(&mut findings.was_blocked, is_blocked) {
            findings.excused = Some(now);
        }
        if let Some(member) = &mut ruling.member {
            member.since = member.since.max(findings.excused.unwrap_or(member.since));
        }
        ruling
    }

    /// When a member that has just passed is next probed.
    pub fn next_probe(&self, findings: &Findings) -> Option<Time> {
        Some(after(findings.passed?, self.health?.interval))
    }

    fn judge_unproven(&self, case: &Case<'_>, findings: &Findings) -> Ruling {
        let is_due_for_checks = case.chores.len() == 1 && case.is_running && case.obstacle.is_none();
        let is_done = |chore: &Chore| match chore {
            Chore::Addons => findings.has_addons,
            Chore::Make(place) => case.companions.contains_key(place),
            Chore::Await(place) => case.companions.get(place) == Some(&Outcome::Finished),
            Chore::Checks => is_due_for_checks && (!self.probes || findings.has_passed()),
        };
        let left: Vec<Chore> = case.chores.iter().copied().filter(|chore| !is_done(chore)).collect();
        let step = left.first().map_or(Step::Checks, |chore| chore.step());
        let failed = left.iter().find_map(|chore| failed_companion(case, *chore));
        let (member, next) = if case.member.state == State::Failed {
            (at(case, Step::Provision, Verdict::Failing, None), Next::Nothing)
        } else if let Some(cause) = failed {
            let member = at(case, Step::Companions, Verdict::Failing, Some(cause));
            (Member { state: State::Failed, ..member }, Next::Nothing)
        } else if left.len() < case.chores.len() {
            (at(case, if case.is_running { step } else { Step::Provision }, Verdict::Pending, None), Next::Record(left))
        } else if !case.is_running {
            (at(case, Step::Provision, Verdict::Pending, None), Next::Nothing)
        } else if let Some(obstacle) = case.obstacle.filter(|_| !case.is_being_visited) {
            (at(case, step, Verdict::Blocked, Some(obstacle.into())), Next::Nothing)
        } else if step == Step::Companions {
            companions(case)
        } else {
            visit(case, findings, step)
        };
        Ruling { member: Some(member), next }
    }

    fn judge_proven(&self, case: &Case<'_>, findings: &Findings) -> Ruling {
        if !self.probes || !case.is_running {
            return Ruling { member: None, next: Next::Nothing };
        }
        let probe_at = |due| Next::Visit { errand: Errand::Probe, due };
        if findings.has_passed() {
            let member = case.is_being_visited.then(|| at(case, Step::Health, Verdict::BeingProbed, None));
            return Ruling { member, next: self.next_probe(findings).map_or(Next::Nothing, probe_at) };
        }
        // A member that is waking has until resumeTimeout, however many probes fail.
        let health = self.health.filter(|_| !findings.has_slept);
        let step = if health.is_some() { Step::Health } else { Step::Checks };
        let unready = if findings.has_slept { State::Standby } else { State::Provisioning };
        let Some(failure) = &findings.failure else {
            let member = if findings.has_slept {
                Member { state: unready, ..at(case, step, Verdict::Pending, None) }
            } else {
                at(case, step, Verdict::Unconfirmed, None)
            };
            return Ruling { member: Some(member), next: probe_at(case.member.created) };
        };
        let is_members_fault = failure.setback.blame == Blame::Member;
        let verdict = match health {
            _ if !is_members_fault => Verdict::Blocked,
            Some(health) if failure.strikes >= health.failure_threshold => Verdict::Unhealthy,
            _ => Verdict::Failing,
        };
        let due = match health {
            Some(health) if is_members_fault && failure.tries > 0 => after(failure.last, health.interval),
            _ => failure.retry_at(),
        };
        let member = at(case, step, verdict, Some(failure.setback.message.clone()));
        Ruling { member: Some(Member { state: unready, since: failure.first, ..member }), next: probe_at(due) }
    }
}

fn at(case: &Case<'_>, step: Step, verdict: Verdict, message: Option<String>) -> Member {
    let mut member = case.member.clone();
    member.stage = Some(Stage { step, verdict });
    member.message = message.or(member.message);
    // A stale member that is blocked goes at once, as when its provisioner asks for an edit.
    member.needs_edit |= verdict == Verdict::Blocked;
    member
}

/// A companion that has gone may have finished, so it is never made again. Nor may it be taken to have worked.
fn failed_companion(case: &Case<'_>, chore: Chore) -> Option<String> {
    let Chore::Await(place) = chore else { return None };
    match case.companions.get(&place) {
        Some(Outcome::Failed(words)) => Some(words.clone()),
        None if case.obstacle.is_none() && !case.member.incomplete && !case.chores.contains(&Chore::Make(place)) => {
            Some(format!("companions[{place}] was deleted before it was seen to finish"))
        }
        _ => None,
    }
}

fn companions(case: &Case<'_>) -> (Member, Next) {
    let at = |verdict, message: Option<&str>| at(case, Step::Companions, verdict, message.map(Into::into));
    let unmade =
        case.chores.iter().filter_map(|chore| if let Chore::Make(place) = chore { Some(*place) } else { None });
    let unmade: Vec<u8> = unmade.collect();
    if unmade.is_empty() {
        let running = case.companions.values().find_map(|outcome| match outcome {
            Outcome::Running(words) => Some(words.as_str()),
            Outcome::Finished | Outcome::Failed(_) => None,
        });
        return (at(Verdict::Pending, running), Next::Nothing);
    }
    let verdict = if case.refusal.is_some() { fault_of_the_pool(case) } else { Verdict::Pending };
    (at(verdict, case.refusal), Next::Make(unmade))
}

fn visit(case: &Case<'_>, findings: &Findings, step: Step) -> (Member, Next) {
    let errand = if step == Step::Addons { Errand::ApplyAddons } else { Errand::Probe };
    let failure = findings.failure.as_ref();
    let verdict = match failure.map(|failure| failure.setback.blame) {
        None => Verdict::Pending,
        Some(Blame::Member) => Verdict::Failing,
        Some(Blame::Addon) => fault_of_the_pool(case),
        Some(Blame::Access) => Verdict::Blocked,
    };
    let member = at(case, step, verdict, failure.map(|failure| failure.setback.message.clone()));
    (member, Next::Visit { errand, due: failure.map_or(case.member.created, Failure::retry_at) })
}

/// What has worked for a newer member is not the pool's fault. A replacement would be the newest, so this starts no loop.
fn fault_of_the_pool(case: &Case<'_>) -> Verdict {
    if case.has_proven_peer { Verdict::Failing } else { Verdict::Blocked }
}
