//! Step 5: which members are awake.

use super::{
    context::Context,
    count::{Tally, at_most, cap},
};
use crate::{Action, Collection};

pub(super) fn set_power<'a>(pool: &Context<'a, '_>, members: &Collection<'a>, tally: &Tally) -> Vec<Action<'a>> {
    let awake = at_most(cap(pool.policy.running_count) + i64::from(tally.counts.pending_claims));
    let mut actions = Vec::new();
    for (place, entry) in members.in_power_order().enumerate() {
        let member = entry.member;
        if place < awake && !entry.wanted_awake {
            actions.push(Action::Resume { member });
        } else if place >= awake && entry.wanted_awake && entry.state.is_provisioned() {
            actions.push(Action::Hibernate { member });
        }
    }
    actions
}

#[cfg(test)]
mod tests {
    use crate::plan::testing::*;

    #[test]
    fn a_waiting_claim_wakes_the_oldest_sleeper_and_new_members_sleep_once_built() {
        let mut pool = Pool::new(2, &["m0 provisioning", "m1 standby", "m2 standby"]);
        pool.policy.running_count = Some(0);
        pool.claim("c");
        assert_eq!(pool.actions(), ["resume m1"]);
        assert_eq!(pool.standings(), ["c MemberWaking 1"]);
    }

    #[test]
    fn a_member_that_never_wakes_fails_and_the_next_is_woken() {
        let mut pool = Pool::new(1, &["m0 standby", "m1 standby"]);
        pool.policy.running_count = Some(0);
        pool.policy.resume_timeout = Some(seconds(60));
        pool.member("m0").wanted_awake = true;
        pool.claim("c");
        assert_eq!(pool.actions(), ["delete m0 Failed", "resume m1"]);
    }
}
