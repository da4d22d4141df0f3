//! What the controller in `clusterpool` needs beyond the crate's root. Any release may change it.

pub use crate::{
    model::{
        backoff::Backoff,
        companion::CompanionFit,
        json_size::JsonSize,
        member::Origin,
        memory::{Recent, Refusal},
        namespace::Namespaces,
        pending_write::{PendingWrite, Write},
        power::{ClaimedPower, PowerReport, asks_to_wake},
        preparation::{MemberStep, Outcome, ProbeKind, Stage, Step, Verdict, WorkItem},
        revision::{Blame, Failure, Fallback, KeptMember, Revision},
        shared_limit::{GivenUp, Group, Needs, Neighbour, SharedLimit, SharedUse, WaitingClaim},
        sighting::Sighting,
        teams::TeamLimits,
    },
    plan::{
        claims::readiness::Access,
        collection::{Collection, Staleness},
        observed::{AlteredMember, RemovedMember},
        veto::{StoredState, Veto},
    },
    prepare::{
        inside::Object,
        member::{Assessment, Checks},
        pool::Preparation,
        probe_state::{Cause, ProbeError, ProbeState},
    },
    route::{Offer, Outlook, Reported, SelectorClaim, Share, route},
};
