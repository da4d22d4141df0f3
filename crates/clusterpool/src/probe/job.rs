//! All that the engine asks of a member, and all that it can hear back.

use std::sync::Arc;

use clusterpool_core::unstable::ProbeError;

use crate::{
    api::{ReadinessCheck, SecretKeyRef},
    spec::{Manifest, Wait},
    store::Scope,
};

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(crate) struct ProbeId {
    pub pool: Scope,
    pub member: Arc<str>,
    /// Tells it from a probe to the same member that was cancelled.
    pub(crate) number: u64,
}

#[derive(Debug, Clone)]
pub(crate) struct Probe {
    pub ticket: ProbeId,
    /// The member's, where its kubeconfig is.
    pub namespace: Arc<str>,
    pub kubeconfig: Option<SecretKeyRef>,
    pub job: ProbeJob,
}

#[derive(Debug, Clone)]
pub(crate) enum ProbeJob {
    /// It goes on from the progress of earlier probes.
    Apply { manifests: Arc<[Manifest]>, waits: Arc<[Wait]>, progress: Progress },
    /// Each with its place in the spec.
    Check(Vec<(usize, ReadinessCheck)>),
}

#[derive(Debug, Clone)]
pub(crate) struct ProbeReport {
    pub progress: Progress,
    pub result: Result<(), ProbeError>,
}

/// How far the addons of one member have come.
#[derive(Debug, Clone, Default)]
pub(crate) struct Progress {
    /// For each manifest. Empty before the first probe.
    pub done: Vec<Done>,
    /// Where to go on, if the last probe ran out of time.
    pub next: usize,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Done {
    Nothing,
    Applied,
    /// It is ready, and if it is a CRD its kind is served.
    Everything,
}
