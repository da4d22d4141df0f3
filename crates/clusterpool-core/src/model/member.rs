use super::{
    power::ClaimedPower,
    preparation::{Step, WorkItem},
};
use crate::{MonotonicTime, Slot, Throttle, Time, Version};

/// Where a member is in its life.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub enum State {
    /// Being built, or it has lost readiness.
    Provisioning,
    /// Wanted awake and seen awake.
    Ready,
    /// Asleep, or on its way there or back.
    Standby,
    /// Its provisioner gave up, or it timed out.
    Failed,
    /// Deleted, and not yet gone.
    Deleting,
}

impl State {
    /// The word for this state in status and metrics.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Provisioning => "provisioning",
            Self::Ready => "ready",
            Self::Standby => "standby",
            Self::Failed => "failed",
            Self::Deleting => "deleting",
        }
    }

    /// Whether the member is built and sound: ready or standby.
    pub fn is_provisioned(self) -> bool {
        matches!(self, Self::Ready | Self::Standby)
    }
}

/// Whether a member and its companions are whole. Only a whole member goes to a claim.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub enum Phase {
    /// Some of its companions have yet to be made.
    Incomplete,
    /// It has all the companions that are made with it.
    Whole,
    /// It is about to be deleted, and its retained companions go to the next member on its slot.
    Retiring,
}

/// What is wrong with a member that has not failed. Its `message` has the details.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub enum Fault {
    /// Its state could not be read.
    Unreadable,
    /// Its provisioner reports an error that it may yet get over.
    Error,
    /// Its provisioner reports an error that only an edit can fix.
    NeedsEdit,
}

/// The UIDs that a member has recorded, which show whether it came from a backup.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub enum Origin {
    /// The UID that it recorded is its own.
    #[default]
    Confirmed,
    /// It recorded this UID, and now has another.
    OtherUid(Box<str>),
    /// It has yet to record its UID, and was made by the pool with this one.
    MadeBy(Box<str>),
    /// An earlier release made it.
    Unknown,
}

impl Origin {
    /// The UID that the member had before it was restored.
    pub fn earlier_uid(&self) -> Option<&str> {
        if let Self::OtherUid(uid) = self { Some(uid) } else { None }
    }
}

/// What [`plan`](crate::plan()) needs to know about one cluster.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize), serde(rename_all = "camelCase"))]
#[non_exhaustive]
pub struct Member {
    /// Unique in its pool.
    pub name: String,
    /// Compared in whole seconds.
    pub created: Time,
    /// That moment on the caller's own clock, from which its age counts. If unset, the clocks are taken to agree.
    #[cfg_attr(feature = "serde", serde(skip))]
    pub created_locally: Option<MonotonicTime>,
    /// As its provisioner reports it. Timeouts are applied by `plan`.
    pub state: State,
    /// When it began to provision or to wake. Timeouts count from here.
    pub since: MonotonicTime,
    /// False once it has been told to sleep.
    pub wanted_awake: bool,
    /// Whether it has its companions.
    pub phase: Phase,
    /// What is wrong with it, short of failure.
    pub fault: Option<Fault>,
    /// When that fault was first seen. If unset, it is taken to have lasted.
    #[cfg_attr(feature = "serde", serde(skip))]
    pub fault_since: Option<MonotonicTime>,
    /// Whether it has ever been seen ready. If unset, it counts as proven only while it is ready or standby.
    pub proven: Option<bool>,
    /// When it first became ready, if that was seen.
    #[cfg_attr(feature = "serde", serde(skip))]
    pub proven_at: Option<MonotonicTime>,
    /// It has been seen ready, and its object does not record that yet.
    #[cfg_attr(feature = "serde", serde(skip))]
    pub lacks_proof: bool,
    /// Its provisioner shows it ready and awake, and it is whole. It may still have `work_left`.
    pub is_running: bool,
    /// Its provisioner says that its API server answers, though it is still being built.
    #[cfg_attr(feature = "serde", serde(skip))]
    pub answers_early: bool,
    /// Its provisioner has been told to leave it alone, so it can't time out. Only its pool's deletion deletes it.
    pub paused: bool,
    /// It is not fit to hand out, but works well enough for a claim that already holds it.
    pub serves_holder: bool,
    /// It would go on running if it were told to sleep.
    pub cannot_sleep: bool,
    /// It is in a [namespace of its own](crate::MemberNamespace), so every claim needs a copy of its kubeconfig.
    #[cfg_attr(feature = "serde", serde(skip))]
    pub has_own_namespace: bool,
    /// What it was built from, if known.
    pub version: Option<Version>,
    /// The claim that holds it.
    pub mark: Option<Box<Mark>>,
    /// The slot that it holds.
    pub slot: Option<Box<Slot>>,
    /// What holds back its provisioning.
    pub throttle: Option<Box<Throttle>>,
    /// The random key that its companions carry. Unlike a UID, it survives a restore.
    pub companion_key: Option<String>,
    /// The provisioner's own words.
    pub message: Option<String>,
    /// What is left of its preparation. Until that is done it is provisioning, whatever its provisioner says.
    #[cfg_attr(feature = "serde", serde(skip))]
    pub work_left: Box<[WorkItem]>,
    /// Whether it came from a backup.
    #[cfg_attr(feature = "serde", serde(skip))]
    pub origin: Origin,
}

impl Member {
    /// An unclaimed member of unknown version. A standby one is taken to be asleep.
    pub fn new(name: impl Into<String>, state: State, created: Time) -> Self {
        Self {
            name: name.into(),
            created,
            state,
            since: created,
            created_locally: None,
            wanted_awake: state != State::Standby,
            phase: Phase::Whole,
            fault: None,
            fault_since: None,
            proven: None,
            proven_at: None,
            lacks_proof: false,
            is_running: state == State::Ready,
            answers_early: false,
            paused: false,
            serves_holder: false,
            cannot_sleep: false,
            has_own_namespace: false,
            version: None,
            mark: None,
            slot: None,
            throttle: None,
            companion_key: None,
            message: None,
            work_left: Box::default(),
            origin: Origin::Confirmed,
        }
    }

    /// Sets the version that it was built from.
    #[must_use]
    pub fn with_version(mut self, version: impl Into<Version>) -> Self {
        self.version = Some(version.into());
        self
    }

    /// Marks it as held by a claim.
    #[must_use]
    pub fn with_mark(mut self, mark: Mark) -> Self {
        self.mark = Some(Box::new(mark));
        self
    }

    /// Whether it is known to have worked.
    pub fn is_proven(&self) -> bool {
        let works = !self.is_incomplete()
            && (self.state == State::Ready || (self.state == State::Standby && self.proven.is_none()));
        works || self.proven == Some(true) || self.mark.is_some()
    }

    /// Whether some of its companions have yet to be made.
    pub fn is_incomplete(&self) -> bool {
        self.phase == Phase::Incomplete
    }

    /// Whether it has been withdrawn from claims, and not yet deleted.
    pub fn is_retiring(&self) -> bool {
        self.phase == Phase::Retiring
    }

    /// Whether it is unclaimed, and came from a backup or from another management cluster.
    pub fn is_restored(&self, pool_uid: &str) -> bool {
        self.mark.is_none()
            && match &self.origin {
                Origin::OtherUid(_) => true,
                Origin::MadeBy(maker) => !pool_uid.is_empty() && **maker != *pool_uid,
                Origin::Confirmed | Origin::Unknown => false,
            }
    }

    /// The step of its preparation that it has yet to pass, as far as its object shows.
    pub fn next_step(&self) -> Option<Step> {
        let next = self.work_left.first()?;
        match self.state {
            State::Deleting => None,
            _ if self.is_reachable() => Some(next.step()),
            _ => Some(Step::Provision),
        }
    }

    /// Whether the claim that holds it can use it.
    pub(crate) fn works_for_holder(&self) -> bool {
        self.wanted_awake && (self.state == State::Ready || (self.serves_holder && self.state != State::Deleting))
    }

    pub(crate) fn is_reachable(&self) -> bool {
        self.is_running || self.answers_early
    }

    /// Addons need only an API server that answers. Checks wait until the provisioner says that it is ready.
    pub fn can_be_probed(&self) -> bool {
        self.is_running || (self.answers_early && self.work_left.contains(&WorkItem::Addons))
    }

    pub(crate) fn age_counts_from(&self) -> MonotonicTime {
        self.created_locally.unwrap_or(self.created)
    }

    /// Whether it is neither claimed nor on its way out.
    pub(crate) fn is_in_pool(&self) -> bool {
        self.mark.is_none() && !self.is_retiring() && self.state != State::Deleting
    }

    pub(crate) fn is_unreadable(&self) -> bool {
        self.fault == Some(Fault::Unreadable)
    }

    pub(crate) fn reports_error(&self) -> bool {
        matches!(self.fault, Some(Fault::Error | Fault::NeedsEdit))
    }

    pub(crate) fn slot_name(&self) -> Option<&str> {
        self.slot.as_ref().map(|slot| slot.name.as_str())
    }
}

/// A member's half of a binding. A mark is never removed.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize), serde(rename_all = "camelCase"))]
#[non_exhaustive]
pub struct Mark {
    /// The claim's name.
    pub claim: String,
    /// The claim's UID.
    pub claim_uid: String,
    /// Shared with the claim, so that the pair can find each other after a restore.
    pub token: Option<String>,
    /// When the claim's lifetime began.
    pub bound_at: Option<Time>,
    /// The member's UID is not the one recorded with the mark.
    pub restored: bool,
    /// Its holder is not one of the pool's claims, and deletes the member itself.
    pub external: bool,
    /// Its claim is in another namespace, and `claim` is `NAMESPACE/NAME`.
    #[cfg_attr(feature = "serde", serde(skip))]
    pub is_cross_namespace: bool,
    /// For such a claim: when the pool's maximum ends it.
    #[cfg_attr(feature = "serde", serde(skip))]
    pub deadline: Option<Time>,
    /// The job that made its claim, such as the URL of a CI run. It is only ever shown to people.
    #[cfg_attr(feature = "serde", serde(skip))]
    pub job: Option<String>,
    /// Whether the member has slept or woken under this claim.
    #[cfg_attr(feature = "serde", serde(skip))]
    pub power: ClaimedPower,
    /// The claim's latest request to sleep or wake that has been carried out.
    #[cfg_attr(feature = "serde", serde(skip))]
    pub power_request: Option<String>,
}

impl Mark {
    /// A mark with no token and no time. To bind, use [`Binding`](crate::Binding), which has both.
    pub fn new(claim: impl Into<String>, claim_uid: impl Into<String>) -> Self {
        Self {
            claim: claim.into(),
            claim_uid: claim_uid.into(),
            token: None,
            bound_at: None,
            restored: false,
            external: false,
            is_cross_namespace: false,
            deadline: None,
            job: None,
            power: ClaimedPower::NeverSlept,
            power_request: None,
        }
    }
}
