//! When a claimed member sleeps and wakes. No outcome here deletes a member.

use std::collections::BTreeMap;

use chrono::SubsecRound;

use super::expiry::end_of_outage_grace;
use crate::{
    Action, Claim, Mark, Member, Standing, State, Visibility,
    model::{
        pending_write::Write,
        power::{ClaimedPower, PowerReport, asks_to_wake},
        time::{Timer, after},
    },
    plan::context::Context,
};

/// Also returns what to tell the claims, by UID.
pub(crate) fn set_power<'a>(
    pool: &Context<'a, '_>,
    standings: &[(&'a Claim, Standing<'a>)],
    timer: &mut Timer,
) -> (Vec<Action<'a>>, BTreeMap<&'a str, PowerReport>) {
    let (mut actions, mut reports) = (Vec::new(), BTreeMap::new());
    for &(claim, standing) in standings {
        let Standing::Bound { member, .. } = standing else { continue };
        let Some(mark) = member.mark.as_deref() else { continue };
        if claim.power_request.is_none()
            && pool.policy.hibernate_after.is_none()
            && mark.power == ClaimedPower::NeverSlept
        {
            continue;
        }
        let held = Held { pool, claim, member, mark };
        let (change, refusal) = held.decide(timer);
        if let Some((power, request)) = change.filter(|_| pool.pending_writes.may_try(Write::Power, &member.name)) {
            actions.push(Action::SetClaimedPower { member, claim, power, request });
        }
        let request = claim.power_request.clone().filter(|_| refusal.is_some() || held.new_request().is_none());
        reports.insert(claim.uid.as_str(), PowerReport { request, refusal, wake_failure: held.wake_failure(timer) });
    }
    (actions, reports)
}

struct Held<'a, 'h> {
    pool: &'h Context<'a, 'h>,
    claim: &'a Claim,
    member: &'a Member,
    mark: &'a Mark,
}

/// What to store on the member: its power, and the request that is answered.
type Change<'a> = (ClaimedPower, Option<&'a str>);

impl<'a> Held<'a, '_> {
    fn new_request(&self) -> Option<&'a str> {
        self.claim.power_request.as_deref().filter(|_| self.claim.power_request != self.mark.power_request)
    }

    /// Also returns why a new request is not carried out, if it is not.
    fn decide(&self, timer: &mut Timer) -> (Option<Change<'a>>, Option<String>) {
        let request = self.new_request();
        if let Some(obstacle) = self.obstacle() {
            return (None, request.map(|_| obstacle.into()));
        }
        let now = self.pool.now.trunc_subsecs(0);
        let power = match request.map(asks_to_wake) {
            None => return (self.unasked_change(timer), None),
            Some(None) => return (self.unasked_change(timer), Some("a request must begin with sleep or wake".into())),
            Some(Some(false)) => ClaimedPower::Asleep,
            Some(Some(true)) if self.member.works_for_holder() => ClaimedPower::Awake(now),
            Some(Some(true)) => ClaimedPower::Waking(now),
        };
        let (writes, name) = (&self.pool.pending_writes, &self.member.name);
        let refused = writes.get(Write::Power, name).filter(|_| writes.is_refused(Write::Power, name));
        (Some((power, request)), refused.and_then(|write| write.describe(self.pool.monotonic_now)))
    }

    fn obstacle(&self) -> Option<&'static str> {
        let (policy, member) = (self.pool.policy, self.member);
        if policy.is_suspended() {
            Some("the pool is suspended")
        } else if policy.visibility != Visibility::Everything {
            Some("the pool's spec can't be read")
        } else if !policy.can_sleep {
            Some("the pool's kind of member cannot sleep")
        } else if member.cannot_sleep && member.wanted_awake {
            Some("the member's platform cannot sleep")
        } else {
            (member.state == State::Deleting).then_some("the member is being deleted")
        }
    }

    /// Follows a wake to its end, notes what someone else has done to the member, and runs the timer.
    fn unasked_change(&self, timer: &mut Timer) -> Option<Change<'a>> {
        let (member, now) = (self.member, self.pool.now.trunc_subsecs(0));
        let power = match self.mark.power {
            _ if !member.wanted_awake => ClaimedPower::Asleep,
            ClaimedPower::Asleep => ClaimedPower::Waking(now),
            ClaimedPower::Waking(_) if member.works_for_holder() => ClaimedPower::Awake(now),
            ClaimedPower::NeverSlept | ClaimedPower::Awake(_) if self.is_due_to_sleep(timer) => ClaimedPower::Asleep,
            unchanged => unchanged,
        };
        // Once a request is withdrawn, the same words can be used again.
        let request = self.mark.power_request.as_deref().filter(|_| self.claim.power_request.is_some());
        ((power, request) != (self.mark.power, self.mark.power_request.as_deref())).then_some((power, request))
    }

    fn is_due_to_sleep(&self, timer: &mut Timer) -> bool {
        let Some(period) = self.pool.policy.hibernate_after.filter(|_| self.member.works_for_holder()) else {
            return false;
        };
        let bound_at = self.mark.bound_at.unwrap_or(self.claim.created);
        let since = if let ClaimedPower::Awake(since) = self.mark.power { since } else { bound_at };
        // A holder that crashed leaves its claim marked as renewed, so each renewal counts only for as long as it asked.
        let renewed_until = self.claim.renewal.map(|renewal| {
            let by_holder = after(bound_at, renewal.max(self.claim.extended_lifetime.unwrap_or_default()));
            end_of_outage_grace(self.pool, self.claim, timer).map_or(by_holder, |grace| grace.max(by_holder))
        });
        timer.reached(after(since, period)) && renewed_until.is_none_or(|until| timer.reached(until))
    }

    fn wake_failure(&self, timer: &mut Timer) -> Option<String> {
        let (member, ClaimedPower::Waking(since)) = (self.member, self.mark.power) else { return None };
        let what = match member.state {
            _ if !member.wanted_awake || member.works_for_holder() => return None,
            State::Deleting => return None,
            State::Failed => "failed as it woke",
            _ if timer.reached(after(since, self.pool.policy.resume_timeout?)) => "did not wake within resumeTimeout",
            _ => return None,
        };
        let cause = member.message.as_ref().map(|cause| format!(": {cause}")).unwrap_or_default();
        Some(format!("{} {what}{cause}", member.name))
    }
}
