//! Whether a bound claim's cluster can be used.

use crate::{Condition, Member, State, conditions, model::power::ClaimedPower, reasons};

/// Whether a bound claim's subjects can read its member's kubeconfig.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Access<'a> {
    /// They can, or it has none.
    Granted,
    /// The grant has yet to be made.
    Pending,
    /// The member names no Secret to grant.
    NoSecret,
    /// The API server refused the grant, in these words.
    Refused(&'a str),
}

impl Condition {
    /// The `Ready` condition of a claim that holds this member.
    pub fn of_bound_claim(member: &Member, access: Access<'_>) -> Self {
        let name = &member.name;
        let unready = |reason, message: String| Self::new(conditions::READY, false, reason, message);
        if !member.works_for_holder() {
            let cause = member.message.as_ref().map(|cause| format!(": {cause}")).unwrap_or_default();
            let has_slept = member
                .mark
                .as_ref()
                .is_some_and(|mark| matches!(mark.power, ClaimedPower::Asleep | ClaimedPower::Waking(_)));
            let is_sound = !matches!(member.state, State::Failed | State::Deleting);
            return if is_sound && !member.wanted_awake {
                unready(reasons::MEMBER_ASLEEP, format!("{name} is asleep"))
            } else if is_sound && has_slept {
                unready(reasons::MEMBER_WAKING, format!("{name} is waking{cause}"))
            } else {
                unready(reasons::MEMBER_NOT_READY, format!("{name} is {}{cause}", member.state.as_str()))
            };
        }
        match access {
            Access::Granted => Self::new(conditions::READY, true, reasons::BOUND, format!("{name} is ready")),
            Access::Pending => unready(reasons::GRANTING_ACCESS, "letting the subjects read the kubeconfig".into()),
            Access::NoSecret => unready(reasons::GRANTING_ACCESS, format!("{name} names no kubeconfig Secret")),
            Access::Refused(message) => unready(reasons::GRANTING_ACCESS, message.into()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bound_claim_is_ready_only_with_a_ready_member_and_access() {
        let read = |state, access| {
            let ready = Condition::of_bound_claim(&Member::new("m", state, crate::Time::UNIX_EPOCH), access);
            (ready.status, ready.reason)
        };
        assert_eq!(read(State::Ready, Access::Granted), (Some(true), "Bound"));
        assert_eq!(read(State::Ready, Access::Refused("no")), (Some(false), "GrantingAccess"));
        assert_eq!(read(State::Provisioning, Access::Granted), (Some(false), "MemberNotReady"));
    }

    #[test]
    fn a_member_that_is_only_unfit_to_hand_out_still_serves_its_holder() {
        let is_ready = |state| {
            let member = Member { serves_holder: true, ..Member::new("m", state, crate::Time::UNIX_EPOCH) };
            Condition::of_bound_claim(&member, Access::Granted).status
        };
        assert_eq!((is_ready(State::Provisioning), is_ready(State::Deleting)), (Some(true), Some(false)));
    }
}
